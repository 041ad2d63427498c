#!/usr/bin/env python3
"""Score clusters against known labels, beside the peers that are installed.

    python3 bench/quality.py target/release/clustering FOLDER [--methods NAME ...] [--jobs N]

FOLDER has an .npz file for each set, with the rows as `x` and the labels as `y`. A label of 0 is
none, and `y` may hold several labellings, of which the best counts. The rows of a file whose name
starts with `text` get unit length, so that the Euclidean distance ranks them as the cosine does.
The score is the adjusted Rand index; what a method calls noise is one more cluster.

The peers need scikit-learn, umap-learn, igraph and evoc.
"""

import argparse
import importlib.util
import random
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

Labels = NDArray[np.int64]


@dataclass(frozen=True)
class Task:
    binary: Path
    rows: NDArray[np.floating]
    classes: int


def command(words: str, task: Task) -> Labels:
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, task.rows)
        line = [str(task.binary), *words.format(task.classes).split(), "-q", file.name]
        return np.array(subprocess.check_output(line).split(), np.int64)


def leiden(resolution: float, task: Task) -> Labels:
    """Leiden's method on UMAP's graph of 15 neighbours, as Scanpy runs it."""
    import igraph
    from umap.umap_ import fuzzy_simplicial_set

    links = fuzzy_simplicial_set(task.rows, 15, np.random.RandomState(0), "euclidean")[0].tocoo()
    is_first = links.row < links.col
    graph = igraph.Graph(len(task.rows), np.c_[links.row, links.col][is_first].tolist())
    random.seed(0)
    found = graph.community_leiden("modularity", links.data[is_first].tolist(), resolution)
    return np.array(found.membership)


def umap_and_hdbscan(task: Task) -> Labels:
    """UMAP to 5 columns, then HDBSCAN with a least size of 10, as BERTopic runs them."""
    from umap import UMAP

    places = UMAP(n_components=5, min_dist=0, random_state=0).fit_transform(task.rows)
    return np.asarray(HDBSCAN(min_cluster_size=10).fit_predict(places))


def evoc(task: Task) -> Labels:
    from evoc import EVoC

    return np.asarray(EVoC(random_state=0).fit_predict(task.rows))


def k_means(task: Task) -> Labels:
    return np.asarray(KMeans(task.classes, n_init=10, random_state=0).fit_predict(task.rows))


# By name: the modules that a method needs, and the method. Those with an N are told the classes.
METHODS: dict[str, tuple[list[str], Callable[[Task], Labels]]] = {
    "auto": ([], partial(command, "auto")),
    "hdbscan": ([], partial(command, "hdbscan")),
    "leiden": (["umap", "igraph"], partial(leiden, 1.0)),
    "leiden-0.3": (["umap", "igraph"], partial(leiden, 0.3)),
    "umap-hdbscan": (["umap"], umap_and_hdbscan),
    "evoc": (["evoc"], evoc),
    "auto-N": ([], partial(command, "auto --clusters {}")),
    "k-means-N": ([], k_means),
}


def scores_of(binary: Path, methods: list[str], path: Path) -> list[float]:
    warnings.simplefilter("ignore")
    stored = np.load(path)
    rows = stored["x"].astype(np.result_type(stored["x"], np.float32))
    if path.name.startswith("text"):
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    truths = np.atleast_2d(stored["y"])
    task = Task(binary, rows, int(truths[0].max()))
    return [
        max(adjusted_rand_score(truth[truth > 0], found[truth > 0]) for truth in truths)
        for found in (METHODS[name][1](task) for name in methods)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--jobs", type=int, default=1, help="sets to work on at once")
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*.npz"))
    if not paths:
        sys.exit(f"{args.folder} has no .npz files")
    methods = [
        name for name in args.methods if all(map(importlib.util.find_spec, METHODS[name][0]))
    ]
    if missing := [name for name in args.methods if name not in methods]:
        print(f"not installed: {', '.join(missing)}", file=sys.stderr)

    def show(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    show("set", *methods)
    show(*["---"] * (len(methods) + 1))
    table = []
    with ProcessPoolExecutor(args.jobs) as pool:
        all_scores = pool.map(partial(scores_of, args.binary.resolve(), methods), paths)
        for path, scores in zip(paths, all_scores, strict=True):
            show(path.stem, *(f"{score:.2f}" for score in scores))
            table.append(scores)
    show("mean", *(f"{mean:.3f}" for mean in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
