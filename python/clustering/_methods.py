"""The four methods."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np

from ._call import Path
from ._convert import Floats
from ._estimator import Estimator, read_directory
from ._functions import Device, Metric, Period, Radius, Scale
from ._rows import PerRow, Rows


def refuse_unless(estimator: Estimator, **supported: tuple[object, ...]) -> None:
    """For scikit-learn's arguments that would change the answer, and that we lack."""
    for name, values in supported.items():
        if (value := getattr(estimator, name)) not in values:
            raise ValueError(f"{name}={value!r} is not supported: leave it at {values[0]!r}.")


def with_our_metric(arguments: dict[str, Any]) -> dict[str, Any]:
    is_euclidean = arguments["metric"] in ("l2", "minkowski")
    return arguments | {"metric": "euclidean"} if is_euclidean else arguments


class DBSCAN(Estimator):
    """DBSCAN, with scikit-learn's arguments and attributes.

    Parameters
    ----------
    eps : float or str
        The radius. "auto" takes the knee of the distances to the `min_samples`-th nearest row.
    min_samples : int
        The rows within the radius, itself included, that make a row a core row.
    metric, period, scale, device
        As in `pops`.
    algorithm, leaf_size, n_jobs
        Accepted, and without effect.
    metric_params, p
        Refused, unless they leave the metric as it is.

    Attributes
    ----------
    labels_ : ndarray of shape (rows,)
        From 0 by falling size; noise is -1.
    core_sample_indices_ : ndarray
        The core rows, rising.
    components_ : ndarray of shape (core rows, columns)
        Their coordinates.
    populations_ : ndarray of shape (rows,)
        The rows within the radius, or their weight.
    shares_, n_clusters_, n_features_in_, feature_names_in_, chosen_params_
        As in `AutoCluster`.
    """

    __module__ = "clustering"
    _METHOD = "dbscan"
    _FROM_DATA: ClassVar = {"eps": "auto"}
    _SETTINGS: ClassVar = {"eps": "radius", "min_samples": "min_points"}
    _COLUMNS = ("core", "density")

    def __init__(
        self,
        eps: Radius = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric | Literal["l2", "minkowski"] = "euclidean",
        metric_params: None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        period: Period = None,
        scale: Scale = None,
        device: Device = "auto",
    ) -> None:
        self.eps, self.min_samples, self.p = eps, min_samples, p
        self.metric, self.metric_params = metric, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.period, self.scale, self.device = period, scale, device

    def _arguments(self) -> dict[str, Any]:
        refuse_unless(self, metric_params=(None, {}, {"p": 2}), p=(None, 2))
        return with_our_metric(super()._arguments())

    def _adopt_results(self, found: dict[str, Any], rows: Rows, has_nan: Any) -> None:
        self.core_sample_indices_: PerRow = rows.numbers(np.flatnonzero(found["core"]))
        self.populations_: PerRow = rows.spread(found["density"])

    @property
    def components_(self) -> Floats:
        """The coordinates of the core rows, copied at each use."""
        self._ensure_fitted()
        self._fit.ensure_unchanged()
        return np.asarray(self._fit.given[self._fit.columns(["core"])["core"] == 1])


class HDBSCAN(Estimator):
    """HDBSCAN on the exact tree, with scikit-learn's arguments and attributes.

    Parameters
    ----------
    min_cluster_size : int
        The rows that a cluster needs.
    min_samples : int, optional
        The nearest rows, itself included, whose farthest gives a row's core distance. By default
        `min_cluster_size`. The time grows with it, so set it beside a large one.
    cluster_selection_epsilon : float or str
        Clusters that part below this distance stay together.
    max_cluster_size : int, optional
        "eom" chooses no larger cluster.
    cluster_selection_method : "eom" or "leaf"
        By excess of mass, or the finest clusters.
    allow_single_cluster : bool
        Whether the root may be the cluster.
    metric, period, scale, device
        As in `pops`.
    algorithm, leaf_size, n_jobs, copy
        Accepted, and without effect. X is never changed.
    prediction_data, core_dist_n_jobs, approx_min_span_tree, gen_min_span_tree, memory
        Arguments of the `hdbscan` package, likewise. Its `min_samples` is ours less 1.
    branch_detection_data
        Likewise.
    metric_params, alpha, store_centers
        Refused, unless they have their defaults.

    Attributes
    ----------
    labels_ : ndarray of shape (rows,)
        From 0 by falling size. Noise is -1, a row with infinity -2, and one with NaN -3.
    probabilities_ : ndarray of shape (rows,)
        How firmly each row belongs to its cluster, from 0 to 1.
    outlier_scores_ : ndarray of shape (rows,)
        GLOSH, from 0 to 1.
    shares_, n_clusters_, n_features_in_, feature_names_in_, chosen_params_
        As in `AutoCluster`.
    """

    __module__ = "clustering"
    _METHOD = "hdbscan"
    _FROM_DATA: ClassVar = {"min_samples": None}
    _SETTINGS: ClassVar = {
        "min_cluster_size": "min_cluster_size",
        "min_samples": "min_samples",
        "cluster_selection_epsilon": "selection_epsilon",
        "max_cluster_size": "max_cluster_size",
        "cluster_selection_method": "selection",
        "allow_single_cluster": "allow_single_cluster",
    }
    _COLUMNS = ("probability", "outlier")
    _LABELS_ROWS_THAT_ARE_NOT_FINITE = True

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: Radius = 0.0,
        max_cluster_size: int | None = None,
        metric: Metric | Literal["l2", "minkowski"] = "euclidean",
        metric_params: None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: Literal["eom", "leaf"] = "eom",
        allow_single_cluster: bool = False,
        store_centers: None = None,
        copy: bool | str = "warn",
        *,
        prediction_data: bool = False,
        core_dist_n_jobs: int = 4,
        approx_min_span_tree: bool = True,
        gen_min_span_tree: bool = False,
        memory: object = None,
        branch_detection_data: bool = False,
        period: Period = None,
        scale: Scale = None,
        device: Device = "auto",
    ) -> None:
        self.min_cluster_size, self.max_cluster_size = min_cluster_size, max_cluster_size
        self.min_samples, self.alpha, self.store_centers = min_samples, alpha, store_centers
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.metric, self.metric_params = metric, metric_params
        self.algorithm, self.leaf_size, self.n_jobs, self.copy = algorithm, leaf_size, n_jobs, copy
        self.prediction_data, self.branch_detection_data = prediction_data, branch_detection_data
        self.approx_min_span_tree, self.gen_min_span_tree = approx_min_span_tree, gen_min_span_tree
        self.core_dist_n_jobs, self.memory = core_dist_n_jobs, memory
        self.period, self.scale, self.device = period, scale, device

    def _arguments(self) -> dict[str, Any]:
        refuse_unless(self, metric_params=(None, {}, {"p": 2}), alpha=(1.0,), store_centers=(None,))
        return with_our_metric(super()._arguments())

    def _adopt_results(self, found: dict[str, Any], rows: Rows, has_nan: Any) -> None:
        self.probabilities_: PerRow = rows.spread(
            found["probability"], np.where(has_nan, np.nan, 0)
        )
        self.outlier_scores_: PerRow = rows.spread(found["outlier"], np.nan)


class AutoCluster(Estimator):
    """The clusters that stand out from chance. It needs no parameter.

    Rows of up to five columns are clustered by their density, and wider ones by the links between
    neighbours. Repeated rows, rounded columns and frames that are close in time make no clusters.

    Parameters
    ----------
    n_clusters : int, optional
        Find this many clusters.
    k : int, optional
        The neighbours that give a row's density. Larger is smoother.
    min_population : int or str, optional
        The rows that a cluster needs, or a share such as "1%".
    min_barrier : float, optional
        Take exactly the basins of the density behind a barrier of this many kT.
    noise : bool
        Leave the rows between the clusters, and any even background, as noise.
    search : {"exact", "approximate"}, optional
        How to find the neighbours of wide rows. By default it is approximate above 30,000 rows
        and 16 columns, unless `k` is large.
    scale : str or None
        As in `pops`. "auto" standardises named columns if their units are plainly unlike.
    metric : str, optional
        As in `pops`. By default Euclidean, but two columns that are named as a latitude and a
        longitude are places, in degrees.
    period, device
        As in `pops`.

    Attributes
    ----------
    labels_ : ndarray of shape (rows,)
        From 0 by falling size; noise is -1.
    probabilities_ : ndarray of shape (rows,)
        How firmly each row belongs to its cluster, from 0 to 1.
    stabilities_ : ndarray of shape (clusters,)
        How sure each cluster is, from 0 to 1. A lone cluster has NaN.
    other_n_clusters_ : list of int
        Other numbers of clusters that the data supports.
    free_energies_ : ndarray of shape (rows,)
        In kT, from the densest row.
    barriers_ : ndarray of shape (clusters,)
        In kT. A lone cluster has NaN, and so have those of wide rows.
    shares_ : ndarray of shape (clusters,)
        Each cluster's part of all rows, or of all their weight.
    n_clusters_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns have names.
    chosen_params_ : dict
        The parameters of the fit, with those that were taken from the data.
    """

    __module__ = "clustering"
    _METHOD = "auto"
    _FROM_DATA: ClassVar = {"scale": "auto"} | dict.fromkeys(
        ("k", "min_population", "search", "metric")
    )
    _SETTINGS: ClassVar = {"n_clusters": "clusters"} | {
        name: name for name in ("k", "min_population", "min_barrier", "noise", "search")
    }
    _COLUMNS = ("free_energy", "probability")

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        k: int | None = None,
        min_population: int | str | None = None,
        min_barrier: float | None = None,
        noise: bool = False,
        search: Literal["exact", "approximate"] | None = None,
        metric: Metric | None = None,
        period: Period = None,
        scale: Scale = "auto",
        device: Device = "auto",
    ) -> None:
        self.n_clusters, self.k, self.min_population = n_clusters, k, min_population
        self.min_barrier, self.noise, self.search = min_barrier, noise, search
        self.metric, self.period, self.scale, self.device = metric, period, scale, device

    def _adopt_results(self, found: dict[str, Any], rows: Rows, has_nan: Any) -> None:
        self.free_energies_: PerRow = rows.spread(found["free_energy"], np.nan)
        self.barriers_: Floats = found["cluster barrier"]
        self.other_n_clusters_ = self._fit.model.other_cluster_counts
        # Directories up to format 4 lack these two.
        probabilities = found.get("probability", np.full(len(found["label"]), np.nan))
        self.probabilities_: PerRow = rows.spread(probabilities, np.nan)
        self.stabilities_: Floats = found.get(
            "cluster stability", np.full(self.n_clusters_, np.nan)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A pickle that holds a directory up to format 4 lacks the newer attributes.
        if self.__sklearn_is_fitted__() and not hasattr(self, "stabilities_"):
            self._adopt_results(self._fit.columns(self._COLUMNS), self._fit.rows, True)


class DensityCluster(Estimator):
    """The robust density-based clustering of Sittel and Stock, as the command `cluster` has it.

    Parameters
    ----------
    radius : float or str, optional
        For counting and linking. By default the lumping radius.
    link_radius : float or str, optional
        Sets the linking radius apart. "auto" is the lumping radius.
    min_population : int or str, optional
        The rows that a cluster needs, or a share such as "1%".
    step : float, optional
        Between thresholds of free energy, in kT. Lower barriers may be missed.
    core : int, optional
        A change of cluster counts only if it lasts this many frames, within each trajectory.
    metric, period, scale, device
        As in `pops`.

    Attributes
    ----------
    populations_ : ndarray of shape (rows,)
        The rows within the radius, or their weight.
    labels_, free_energies_, shares_, n_clusters_, n_features_in_, feature_names_in_, chosen_params_
        As in `AutoCluster`.
    """

    __module__ = "clustering"
    _METHOD = "cluster"
    _FROM_DATA: ClassVar = dict.fromkeys(("radius", "link_radius", "min_population"))
    _SETTINGS: ClassVar = {
        name: name for name in ("radius", "link_radius", "min_population", "step", "core")
    }
    _COLUMNS = ("density", "free_energy")

    def __init__(
        self,
        radius: Radius | None = None,
        *,
        link_radius: Radius | None = None,
        min_population: int | str | None = None,
        step: float | None = None,
        core: int | None = None,
        metric: Metric = "euclidean",
        period: Period = None,
        scale: Scale = None,
        device: Device = "auto",
    ) -> None:
        self.radius, self.link_radius = radius, link_radius
        self.min_population, self.step, self.core = min_population, step, core
        self.metric, self.period, self.scale, self.device = metric, period, scale, device

    def _adopt_results(self, found: dict[str, Any], rows: Rows, has_nan: Any) -> None:
        self.populations_: PerRow = rows.spread(found["density"])
        self.free_energies_: PerRow = rows.spread(found["free_energy"], np.nan)


def load(directory: Path) -> DBSCAN | HDBSCAN | AutoCluster | DensityCluster:
    """Open what `save` or the command's `--out-dir` wrote, as a fitted estimator."""
    model, rows = read_directory(directory)
    kinds: list[type[DBSCAN | HDBSCAN | AutoCluster | DensityCluster]]
    kinds = [DBSCAN, HDBSCAN, AutoCluster, DensityCluster]
    kind = next(kind for kind in kinds if model.method == kind._METHOD)
    return kind._from_directory(model, rows)
