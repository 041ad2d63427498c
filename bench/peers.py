"""The other neighbour counters, where installed. Each builds an index, and gives a way to ask it."""

import importlib.util
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from tool import Times

Points = NDArray[np.float32]
Counts = NDArray[np.int64]
T = TypeVar("T", bound=np.generic)
Ask = Callable[[Points], Counts]
Peer = Callable[..., Ask]  # takes the points, and a radius

THREADS = len(os.sched_getaffinity(0))
# KeOps gives each row a thread, so with fewer a GPU is partly idle.
ROWS_FOR_KEOPS = 2**17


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


def torch_products(points: Points, precision: str) -> Callable[[Points], Iterator[tuple[Any, Any]]]:
    """All pairs by matrix products, so not exact. For each tile of the rows asked: their squared
    norms, and their squared distances less those."""
    import torch

    dtype, known = getattr(torch, precision), torch.from_numpy(points).cuda()
    centre = known.mean(0)
    known -= centre
    norms, known = (known * known).sum(1).to(dtype), known.to(dtype)

    def tiles(rows: Points) -> Iterator[tuple[Any, Any]]:
        for tile in (torch.from_numpy(rows).cuda() - centre).split(max(1, 2**30 // len(points))):
            rest = torch.addmm(norms, tile.to(dtype), known.T, alpha=-2)
            yield (tile * tile).sum(1, keepdim=True), rest

    return tiles


def torch_counts(precision: str, points: Points, radius: float) -> Ask:
    import torch

    tiles = torch_products(points, precision)

    def count(own: Any, rest: Any) -> Any:
        # In place and with no wider copy: a sum of truth values would take eight bytes for each.
        return rest.le_((radius * radius - own).to(rest.dtype)).sum(1, dtype=torch.float32).long()

    return lambda rows: np.asarray(torch.cat([count(*tile) for tile in tiles(rows)]).cpu())


def keops_squares(points: Points) -> Callable[[Points], Any]:
    """All pairs by differences in single precision, so not exact."""
    import torch
    from pykeops.torch import LazyTensor

    known = LazyTensor(torch.from_numpy(points).cuda()[None])
    return lambda rows: LazyTensor(torch.from_numpy(rows).cuda()[:, None]).sqdist(known)


def keops_counts(points: Points, radius: float) -> Ask:
    squares = keops_squares(points)
    return lambda rows: np.asarray((radius**2 - squares(rows)).step().sum(1)[:, 0].long().cpu())


def numpy_products(points: Points, radius: float) -> Ask:
    """All pairs by blocked `sgemm`, so not exact."""
    norms = (points * points).sum(1)

    def count(tile: Points) -> Counts:
        limits = (radius * radius - (tile * tile).sum(1, keepdims=True)) / -2
        blocks = (slice(start, start + 4096) for start in range(0, len(points), 4096))
        found = [(tile @ points[at].T - norms[at] / 2 >= limits).sum(1) for at in blocks]
        return np.asarray(np.sum(found, axis=0))

    return lambda rows: np.concatenate([*map(count, np.array_split(rows, len(rows) // 1024 + 1))])


def has(name: str, skip: list[str]) -> bool:
    if name in skip or importlib.util.find_spec(name) is None:
        return False
    return name != "torch" or bool(importlib.import_module("torch").cuda.is_available())


def installed(skip: list[str]) -> dict[str, tuple[Peer, bool]]:
    """By name: the peer, and whether it should be exact."""
    peers: dict[str, tuple[Peer, bool]] = {}
    if has("torch", skip):
        peers["PyTorch, half precision, GPU"] = (partial(torch_counts, "float16"), False)
        peers["PyTorch, single precision, GPU"] = (partial(torch_counts, "float32"), False)
        if has("pykeops", skip):
            peers["KeOps, GPU"] = (keops_counts, False)
    if has("numpy", skip):
        peers["NumPy `sgemm`, all cores"] = (numpy_products, False)
    if has("scipy", skip):
        peers["SciPy cKDTree, all cores"] = (scipy_tree, True)
    if has("sklearn", skip):
        peers["scikit-learn KDTree, all cores"] = (sklearn_tree, True)
    return peers


def measure(
    build: Callable[[Points], Callable[[Points], NDArray[T]]],
    points: Points,
    runs: int,
    patience: float,
    least_rows: int = 0,
) -> tuple[Times, NDArray[np.int64], NDArray[T]]:
    """One build, and `runs` times as many evenly spaced rows as take about `patience` seconds.

    Gives the time for all rows, the rows asked and their answers.
    """
    # Contexts and programs are made now, as ours are before the compute time starts.
    build(points[:1024])(points[:64])
    start = time.perf_counter()
    ask = build(points)
    built = time.perf_counter() - start
    size, seconds = max(least_rows, 4 * THREADS), list[float]()
    is_warm = least_rows > 0
    while True:
        rows = np.linspace(0, len(points) - 1, min(size, len(points))).astype(np.int64)
        sample, start = points[rows], time.perf_counter()
        found = ask(sample)
        took = time.perf_counter() - start
        if not seconds and took < patience / 2 and size < len(points):
            size, is_warm = int(size * min(16, patience / took)), least_rows > 0
            continue
        if not is_warm:
            # A new size may load other kernels.
            is_warm = True
            continue
        seconds.append(took)
        if len(seconds) == runs:
            return Times(seconds).scaled(len(points) / len(rows), plus=built), rows, found
