"""The peers of `knn` and `hdbscan`, where installed. Each checks our answer against its own."""

import importlib.util
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from peers import THREADS
from tool import Times, require

Floats = NDArray[np.float64]
K = 16
MIN_CLUSTER_SIZE = 100
# Beyond this scikit-learn needs hours.
MOST_ROWS_FOR_SKLEARN = 200_000


def timed(work: Callable[[], object], runs: int) -> Times:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return Times(seconds)


def scipy_knn(points: Floats, distances: Floats, runs: int) -> Times:
    from scipy.spatial import cKDTree

    def search() -> Floats:
        return cKDTree(points).query(points, K + 1, workers=THREADS)[0][:, 1:]

    require(np.allclose(search(), distances, rtol=1e-12, atol=0), "knn")
    return timed(search, runs)


def quitefastmst_tree(points: Floats, heights: Floats, runs: int) -> Times | None:
    if not importlib.util.find_spec("quitefastmst"):
        return None
    from quitefastmst import mst_euclid

    # It does not count the row itself, and lifts equal heights apart a little.
    theirs = np.sort(mst_euclid(points, K - 1)[0])
    require(np.allclose(theirs, heights, rtol=1e-5, atol=0), "the spanning tree")
    return timed(lambda: mst_euclid(points, K - 1), runs)


def sklearn_hdbscan(points: Floats, labels: NDArray[np.int64]) -> Times | None:
    if not importlib.util.find_spec("sklearn") or len(points) > MOST_ROWS_FOR_SKLEARN:
        return None
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import adjusted_rand_score

    peer = HDBSCAN(min_cluster_size=MIN_CLUSTER_SIZE, min_samples=K, n_jobs=THREADS, copy=True)
    times = timed(lambda: peer.fit(points), 1)
    # Rows that hang on links of equal height may differ.
    require(adjusted_rand_score(peer.labels_, labels) > 0.99, "hdbscan")
    return times
