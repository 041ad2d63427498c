"""The other neighbour counters, where installed. Each builds an index, and gives a way to ask it."""

import importlib.util
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numpy.typing import NDArray
from tool import Times

Points = NDArray[np.float32]
Counts = NDArray[np.int64]
Ask = Callable[[Points], Counts]
Peer = Callable[[Points, float], Ask]

THREADS = len(os.sched_getaffinity(0))


def plain_loop(points: Points, row: int, radius: float) -> int:
    """The contract, for one row."""
    total = np.zeros(len(points))
    for column in points.T:
        step = column.astype(np.float64) - float(column[row])
        total = total + step * step
    return int(np.sum(total <= radius * radius))


def scipy_tree(points: Points, radius: float) -> Ask:
    from scipy.spatial import cKDTree

    tree = cKDTree(points)
    return lambda rows: tree.query_ball_point(rows, radius, return_length=True, workers=THREADS)


# Forked workers find the latest tree here. Threads would fight over the interpreter's lock.
inherited: dict[str, Ask] = {}


def ask_inherited(rows: Points) -> Counts:
    return inherited["tree"](rows)


def sklearn_tree(points: Points, radius: float) -> Ask:
    from sklearn.neighbors import KDTree

    tree = KDTree(points)
    inherited["tree"] = lambda rows: tree.query_radius(rows, radius, count_only=True)
    pool = ProcessPoolExecutor(THREADS, multiprocessing.get_context("fork"))

    def ask(rows: Points) -> Counts:
        parts = np.array_split(rows, min(len(rows), 4 * THREADS))
        return np.concatenate(list(pool.map(ask_inherited, parts)))

    ask(points[:1])  # Starts the workers.
    return ask


def torch_tiles(points: Points, radius: float) -> Ask:
    """All pairs by matrix products in single precision, so not exact."""
    import torch

    centre = points.mean(axis=0)
    known = torch.from_numpy(points - centre).cuda()
    norms = (known * known).sum(dim=1)

    def ask(rows: Points) -> Counts:
        found = []
        for tile in torch.from_numpy(rows - centre).cuda().split(max(1, 2**29 // len(points))):
            partial = torch.addmm(norms, tile, known.T, alpha=-2)
            found.append((partial <= radius * radius - (tile * tile).sum(1, keepdim=True)).sum(1))
        return np.asarray(torch.cat(found).cpu())

    return ask


def installed(skip: list[str]) -> dict[str, tuple[Peer, bool]]:
    """By name: the peer, and whether it should be exact."""
    peers: dict[str, tuple[Peer, bool]] = {}

    def has(name: str) -> bool:
        return name not in skip and importlib.util.find_spec(name) is not None

    if has("torch") and importlib.import_module("torch").cuda.is_available():
        # Its context is made now, as ours is before the compute time starts.
        torch_tiles(np.ones((9, 2), np.float32), 1)(np.ones((9, 2), np.float32))
        peers["PyTorch, tiled brute force, GPU"] = (torch_tiles, False)
    if has("scipy"):
        peers["SciPy cKDTree, all cores"] = (scipy_tree, True)
    if has("sklearn"):
        peers["scikit-learn KDTree, all cores"] = (sklearn_tree, True)
    return peers


def measure(
    peer: Peer, points: Points, radius: float, runs: int, patience: float
) -> tuple[Times, NDArray[np.int64], Counts]:
    """One build, and `runs` times as many evenly spaced rows as take about `patience` seconds.

    Gives the time for all rows, the rows asked and their counts.
    """
    start = time.perf_counter()
    ask = peer(points, radius)
    build = time.perf_counter() - start
    size, seconds = 4 * THREADS, list[float]()
    while True:
        rows = np.linspace(0, len(points) - 1, min(size, len(points))).astype(np.int64)
        sample, start = points[rows], time.perf_counter()
        counts = ask(sample)
        took = time.perf_counter() - start
        if not seconds and took < patience / 2 and size < len(points):
            size = int(size * min(16, patience / took))
            continue
        seconds.append(took)
        if len(seconds) == runs:
            return Times(seconds).scaled(len(points) / len(rows), plus=build), rows, counts
