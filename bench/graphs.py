"""`auto` on wide rows, where its neighbour graph is approximate, beside EVoC."""

from pathlib import Path

import numpy as np
import peers
import trees
from numpy.typing import NDArray
from tool import Tool, Words

Labels = NDArray[np.int64]
# The rows whose links are compared with those of all pairs.
SAMPLE = 200


def score(labels: Labels, topics: Labels | None) -> str:
    """The adjusted Rand index, in brackets."""
    if topics is None or not peers.has("sklearn", []):
        return ""
    from sklearn.metrics import adjusted_rand_score

    return f" ({adjusted_rand_score(topics, labels):.2f})"


def recall(tool: Tool, words: Words, path: Path, output: Path) -> float:
    """The share of the saved links that lead to one of the row's nearest rows."""
    saved = tool.scratch / "graph"
    tool.run([*words, "--out-dir", saved], output)
    points, links = np.load(path, "r"), np.load(saved / "neighbors.npy", "r")
    rows = np.linspace(0, len(points) - 1, SAMPLE).astype(int)
    parts = np.array_split(points, len(points) // 10_000 + 1)
    asking = points[rows].astype(float)
    squares = np.hstack([(part**2.0).sum(1) - 2 * asking @ part.T for part in parts])
    cores = np.partition(squares, links.shape[1], axis=1)[:, [links.shape[1]]]
    return float(np.mean(np.take_along_axis(squares, links[rows].astype(int), 1) <= cores))


def evoc(path: Path, topics: Labels | None) -> str:
    """`fit_predict`, after a call that compiles it."""
    from evoc import EVoC

    points, found = np.load(path), list[Labels]()
    EVoC().fit_predict(points[:5000])
    times = trees.timed(lambda: found.append(EVoC().fit_predict(points)), 1)
    return f"{times}{score(found[0], topics)}"
