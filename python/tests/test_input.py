"""What is taken as rows and as arguments, and what is refused."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

import clustering
from clustering import DBSCAN, HDBSCAN, AutoCluster, ClusteringWarning, DensityCluster, knn, pops

NAMES = ["a", "b", "c"]
FORMS = {
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "read-only": lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
    "unaligned": lambda X: np.frombuffer(b"0" + X.tobytes(), offset=1).reshape(X.shape),
    "big-endian": lambda X: X.astype(">f4"),
    "halves": lambda X: X.astype(np.float16),
    "integers": lambda X: X.astype(np.int8),
    "objects": lambda X: X.astype(object),
    "masked": np.ma.array,
    "lists": np.ndarray.tolist,
    "list of rows": list,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64"}),
    "Polars": lambda X: pl.DataFrame(X, NAMES),
}
GOOD = np.arange(12.0).reshape(6, 2)
BAD_ROWS = [
    (np.where(GOOD == 7, np.nan, GOOD), ValueError, r"X\[3, 1\].*NaN"),
    (np.where(GOOD == 4, np.inf, GOOD), ValueError, r"X\[2, 0\].*inf"),
    (np.ma.masked_equal(GOOD, 7), ValueError, r"X\[3, 1\].*NaN"),
    (pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([1, None])}), ValueError, r"X\[1, 1\].*NaN"),
    ([GOOD, np.where(GOOD == 7, np.nan, GOOD)], ValueError, r"X\[1\]\[3, 1\].*NaN"),
    ([GOOD, GOOD[:, :1]], ValueError, r"columns of X\[1\]"),
    (GOOD[:0], ValueError, r"0 sample"),
    (GOOD[:, :0], ValueError, r"0 feature"),
    (GOOD[0], ValueError, r"Reshape your data"),
    (GOOD[None], ValueError, r"dim 3"),
    ([[1, 2], [3]], ValueError, r"equal length"),
    (GOOD.astype(str), ValueError, r"X holds text"),
    (GOOD.astype("datetime64[s]"), ValueError, r"X holds datetime"),
    (pd.DataFrame({"a": [1, 2], "b": ["3", "x"]}), ValueError, r"X\[1, 1\].*'x'"),
    (GOOD * 1j, ValueError, r"Complex"),
    (sparse.csr_array(GOOD), TypeError, r"toarray"),
]
BAD_ARGUMENTS = [
    (DBSCAN(-1), "eps=-1"),
    (DBSCAN(None), "eps"),
    (DBSCAN(min_samples=2.5), "min_samples=2.5"),
    (DBSCAN(metric="manhattan"), "metric='manhattan'"),
    (DBSCAN(metric="precomputed"), "metric='precomputed'"),
    (DBSCAN(metric="minkowski", p=1), "p=1"),
    (DBSCAN(metric_params={"w": 1}), "metric_params"),
    (DBSCAN(metric="haversine"), r"X\[1, 0\] is no latitude"),
    (DBSCAN(metric="cosine", period=1), "period"),
    (DBSCAN(period=[1, 2, 3]), "period"),
    (DBSCAN(device="tpu"), "device='tpu'"),
    (HDBSCAN(1), "min_cluster_size=1"),
    (HDBSCAN(min_samples=7), "min_samples"),
    (HDBSCAN(alpha=2), "alpha=2"),
    (HDBSCAN(store_centers="medoid"), "store_centers"),
    (HDBSCAN(cluster_selection_method="best"), "cluster_selection_method='best'"),
    (AutoCluster(k=0), "k=0"),
    (AutoCluster(noise=3), "noise=3: give True or False"),
    (DensityCluster(scale="log"), "scale='log'"),
]


@pytest.mark.parametrize("form", FORMS)
def test_whatever_numpy_converts(X, form):
    whole = np.round(X * 5)
    assert_equal(knn(FORMS[form](whole), 3), knn(whole, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_in_c_order_are_not_copied(dtype):
    X = np.tile(np.random.default_rng(1).random((300, 2)), 500).astype(dtype)
    tracemalloc.start()
    pops(X, 1)
    HDBSCAN().fit(X).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


def test_trajectories_get_lists_back(X):
    parts, ends = [X[:100], X[:0], X[100:]], [100, 100]
    assert_equal(pops(parts, 0.5), np.split(pops(X, 0.5), ends))
    assert_equal(knn(parts, 2)[1], np.split(knn(X, 2)[1], ends))
    assert_equal(pops([X], 0.5), [pops(X, 0.5)])
    apart, whole = DBSCAN(0.3).fit(parts), DBSCAN(0.3).fit(X)
    assert_equal(apart.labels_, np.split(whole.labels_, ends))
    assert_equal(whole.predict(parts), np.split(whole.predict(X), ends))
    cores = [part[rows] for part, rows in zip(parts, apart.core_sample_indices_, strict=True)]
    assert_array_equal(np.vstack(cores), whole.components_)
    assert_array_equal(apart.components_, whole.components_)


@pytest.mark.parametrize("form", ["pandas", "Polars"])
def test_names_are_kept_and_checked(X, form):
    frame = FORMS[form](np.round(X * 5))
    fitted = AutoCluster().fit(frame)
    assert fitted.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[NAMES[::-1]])
    with pytest.warns(ClusteringWarning, match="no column names"):
        fitted.predict(X)
    with pytest.raises(ValueError, match="X has 2 features, but AutoCluster is expecting 3"):
        fitted.predict(X[:, :2])
    assert not hasattr(fitted.fit(X), "feature_names_in_")


@pytest.mark.parametrize("rows, error, message", BAD_ROWS)
def test_bad_rows(rows, error, message):
    for use in (lambda: pops(rows, 1), lambda: DBSCAN().fit(rows)):
        with pytest.raises(error, match=message):
            use()


@pytest.mark.parametrize("estimator, message", BAD_ARGUMENTS, ids=repr)
def test_bad_arguments(estimator, message):
    with pytest.raises(ValueError, match=message) as caught:
        estimator.fit(GOOD)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    "weights, words",
    [(np.ones(5), "sample_weight.shape"), ([1, 1, -1, 1, 1, 1], r"X\[2\] is -1"), (0, "zero")],
)
def test_bad_weights(weights, words):
    with pytest.raises(ValueError, match=words):
        DBSCAN().fit(GOOD, sample_weight=weights)


def test_a_fit_outlives_new_parameters_but_not_new_rows(X):
    model = DBSCAN().fit([X, X[:0]]).set_params(p=1)
    assert_array_equal(pickle.loads(pickle.dumps(model)).components_, model.components_)
    model = DBSCAN().fit(X)
    X *= 100
    for use in (lambda: model.predict(X[:3]), lambda: model.components_):
        with pytest.raises(ValueError, match="has changed"):
            use()


@pytest.mark.filterwarnings("ignore::clustering.ClusteringWarning")
def test_tables_masked_weights_and_labels_of_rows_that_are_not_finite(X):
    table = clustering.read_table("data/coords.txt")
    assert np.asarray(table).shape == (len(table), 3)
    with pytest.raises(ValueError, match=r"X\[4\] is missing"):
        clustering.pops(X, 1, sample_weight=np.ma.masked_greater(np.arange(600.0), 3))
    assert clustering.lump([0, 0, 0, -3, -2, 0], 1).tolist() == [0, 0, 0, -1, -1, 0]
