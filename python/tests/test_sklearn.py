"""Changing the import is the whole migration."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import base, cluster, exceptions, metrics, pipeline, preprocessing
from sklearn.utils import estimator_checks

from clustering import DBSCAN, HDBSCAN

# Its checks cluster a few random rows.
pytestmark = pytest.mark.filterwarnings("ignore::clustering.ClusteringWarning")


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_its_checks_pass(kind):
    outcomes = estimator_checks.check_estimator(kind(), on_fail=None, on_skip=None)
    assert len(outcomes) > 35
    others = {own["check_name"]: own["exception"] for own in outcomes if own["status"] == "failed"}
    # The manual says why.
    exceptions = {
        "AutoCluster": [],
        "DBSCAN": [],
        "DensityCluster": ["check_sample_weights_not_overwritten", "check_sample_weights_shape"],
    }.get(kind.__name__, ["check_sample_weight_equivalence_on_dense_data"])
    assert sorted(others) == exceptions, others
    # It runs these only on its own subclasses.
    estimator_checks.check_clustering(kind.__name__, kind())
    estimator_checks.check_clustering(kind.__name__, kind(), readonly_memmap=True)


@pytest.mark.parametrize("ours, theirs", [(DBSCAN, cluster.DBSCAN), (HDBSCAN, cluster.HDBSCAN)])
def test_the_arguments_are_its_own(ours, theirs):
    ours, theirs = (
        [(own.name, own.kind, own.default) for own in inspect.signature(kind).parameters.values()]
        for kind in (ours, theirs)
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    "metric, eps", [("euclidean", 0.3), ("l2", 0.2), ("cosine", 0.001), ("haversine", 0.02)]
)
def test_dbscan(X, metric, eps):
    X = X[:, :2] / 5 if metric == "haversine" else X
    ours, theirs = (kind(eps, metric=metric, n_jobs=1).fit(X) for kind in (DBSCAN, cluster.DBSCAN))
    cores = theirs.core_sample_indices_
    assert_array_equal(ours.core_sample_indices_, cores, strict=True)
    assert_array_equal(ours.components_, theirs.components_, strict=True)
    assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    assert metrics.adjusted_rand_score(ours.labels_[cores], theirs.labels_[cores]) == 1


def test_dbscan_with_weights(X):
    weights = np.random.default_rng(2).integers(0, 8, len(X)) / 4
    ours, theirs = (kind(0.3).fit(X, sample_weight=weights) for kind in (DBSCAN, cluster.DBSCAN))
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    assert_array_equal(ours.components_, theirs.components_)
    assert_allclose(ours.shares_, np.bincount(ours.labels_ + 1, weights)[1:] / weights.sum())


def test_hdbscan_with_rows_that_are_not_finite(X):
    X[3, 1], X[4, 0], X[599, 2] = np.nan, np.inf, -np.inf
    ours, theirs = (kind(40, 5, copy=True).fit(X) for kind in (HDBSCAN, cluster.HDBSCAN))
    assert metrics.adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_array_equal(np.minimum(ours.labels_, 0), np.minimum(theirs.labels_, 0))
    assert_allclose(ours.probabilities_, theirs.probabilities_)
    assert ours.predict(X[2:5]).tolist() == [ours.labels_[2], -3, -2]
    assert ours.predict(X[3:5]).tolist() == [-3, -2]


def test_in_a_pipeline(X, kind):
    steps = base.clone(pipeline.make_pipeline(preprocessing.StandardScaler(), kind()))
    steps.set_params(**{f"{kind.__name__.lower()}__device": "cpu"})
    labels = steps.fit_predict(X)
    assert_array_equal(labels, kind(scale="standard").fit_predict(X))
    assert_array_equal(steps.predict(X), labels)
    assert repr(steps[-1]) == f"{kind.__name__}(device='cpu')"
    assert kind.__name__ in steps._repr_html_()
    assert base.is_clusterer(steps[-1])


def test_use_before_fit(X, kind):
    for use in (lambda: kind().predict(X), lambda: kind().save("saved"), kind().report):
        with pytest.raises(exceptions.NotFittedError, match=kind.__name__):
            use()
