"""The peers of `knn` and `hdbscan`, where installed. Each checks our answer against its own."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from peers import THREADS, Points, keops_squares, torch_products
from tool import Times, require

Floats = NDArray[np.float64]
K = 16
MIN_CLUSTER_SIZE = 100
# Beyond this scikit-learn needs hours.
MOST_ROWS_FOR_SKLEARN = 200_000
# And so does quitefastmst beyond this, with millions of rows.
MOST_COLUMNS_FOR_TREES = 5


def timed(work: Callable[[], object], runs: int) -> Times:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return Times(seconds)


def scipy_knn(points: Points) -> Callable[[Points], Floats]:
    from scipy.spatial import cKDTree

    tree = cKDTree(points)
    return lambda rows: tree.query(rows, K + 1, workers=THREADS)[0][:, 1:]


def torch_knn(points: Points) -> Callable[[Points], Floats]:
    """In half precision, so not exact."""
    import torch

    tiles = torch_products(points, "float16")

    def ask(rows: Points) -> Floats:
        found = [own + rest.topk(K + 1, largest=False).values for own, rest in tiles(rows)]
        return np.asarray(torch.cat(found)[:, 1:].clamp(min=0).sqrt().double().cpu())

    return ask


def keops_knn(points: Points) -> Callable[[Points], Floats]:
    """In single precision, so not exact."""
    squares = keops_squares(points)
    return lambda rows: np.asarray(squares(rows).Kmin(K + 1, 1)[:, 1:].sqrt().double().cpu())


def quitefastmst_tree(points: Floats, heights: Floats) -> Times:
    from quitefastmst import mst_euclid

    # It does not count the row itself, and lifts equal heights apart a little.
    found: list[Floats] = []
    times = timed(lambda: found.append(mst_euclid(points, K - 1)[0]), 1)
    require(np.allclose(np.sort(found[0]), heights, rtol=1e-5, atol=0), "the spanning tree")
    return times


def sklearn_hdbscan(points: Floats, labels: NDArray[np.int64]) -> Times:
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import adjusted_rand_score

    peer = HDBSCAN(min_cluster_size=MIN_CLUSTER_SIZE, min_samples=K, n_jobs=THREADS, copy=True)
    times = timed(lambda: peer.fit(points), 1)
    # Rows that hang on links of equal height may differ.
    require(adjusted_rand_score(peer.labels_, labels) > 0.99, "hdbscan")
    return times
