#!/usr/bin/env python3
"""Compare `clustering project --method map` with umap-learn on labelled sets.

    bench/maps.py target/release/clustering SET.npz...

A set holds the rows as `x` and their classes as `y`, with 0 for none. Ours is timed as a whole
process, and umap-learn's `fit_transform` after a call that compiles it. Needs scikit-learn.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import peers
from numpy.typing import NDArray
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors
from tool import Tool, print_table

Floats = NDArray[np.float32]
NEIGHBORS = 10


def scores(rows: Floats, classes: NDArray[np.int64], places: Floats) -> list[float]:
    """The trustworthiness, and how often a row's neighbours on the map vote for its class."""
    near = NearestNeighbors(n_neighbors=NEIGHBORS).fit(places).kneighbors()[1]
    votes = np.array([np.bincount(own).argmax() for own in classes[near]])
    accuracy = np.mean((votes == classes)[classes > 0])
    return [trustworthiness(rows, places, n_neighbors=NEIGHBORS), accuracy]


def umap_places(rows: Floats) -> tuple[Floats, float]:
    from umap import UMAP

    # Each kind of input makes it compile other code.
    UMAP(n_epochs=11).fit_transform(rows)
    start = time.perf_counter()
    return UMAP().fit_transform(rows), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--skip", nargs="+", default=[], choices=["umap"])
    args = parser.parse_args()
    has_umap = peers.has("umap", args.skip)
    table: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        tool = Tool(args.binary.resolve(), Path(), Path(scratch), 1)
        given, output = tool.scratch / "rows.npy", tool.scratch / "map.npy"
        for path in args.sets:
            rows, classes = np.load(path)["x"].astype(np.float32), np.load(path)["y"].astype(int)
            np.save(given, rows)
            seconds = tool.whole(["project", given, "--method", "map"], output).median
            table[path.stem] = [*scores(rows, classes, np.load(output)), seconds]
            if has_umap:
                places, seconds = umap_places(rows)
                table[path.stem] += [*scores(rows, classes, places), seconds]
    table["mean"] = list(np.mean(list(table.values()), axis=0))
    names = ["trustworthiness", "accuracy", "seconds"]
    print_table(
        ["", *names, *(f"umap-learn's {name}" for name in names if has_umap)],
        {name: [f"{value:.3f}" for value in row] for name, row in table.items()},
    )


if __name__ == "__main__":
    main()
