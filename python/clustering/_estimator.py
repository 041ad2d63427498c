"""What the four estimators share: scikit-learn's protocol, without scikit-learn."""

from __future__ import annotations

import functools
import html
import inspect
import operator
import pathlib
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _native
from ._call import Path, Result, from_flag, perform
from ._convert import Floats
from ._description import Description, kept_columns
from ._rows import Data, PerRow, Rows, Table, Weights, table_of

if TYPE_CHECKING:
    from typing_extensions import Self

# As scikit-learn's HDBSCAN has them.
INFINITE_LABEL, MISSING_LABEL = -2, -3


@dataclass(frozen=True)
class Report:
    """A page that needs no other file. It shows itself in a notebook.

    Attributes
    ----------
    html : str
        The whole page.
    """

    __module__ = "clustering"

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        # A frame keeps its styles and scripts apart from the notebook's.
        return (
            '<iframe title="Clustering report" style="width:100%;height:800px;border:0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


class NotFittedError(ValueError, AttributeError):
    """Stands in where scikit-learn is not installed."""


class Fit:
    """What an estimator keeps for later calls."""

    def __init__(self, model: _native.Model, rows: Rows, given: Floats | None) -> None:
        self.model = model
        self.rows = rows
        self.metric = dict(model.settings)["metric"]
        if given is None:
            given = np.radians(rows.values) if self.metric == "haversine" else rows.values
        # The rows as the caller has them.
        self.given = given
        self.sampled = self.sample()

    def sample(self) -> bytes:
        return self.given[:: 1 + self.given.size // 4096].tobytes()

    def columns(self, names: Sequence[str]) -> dict[str, Any]:
        """Gives the "label" and these columns for each row, and those such as "cluster share"."""
        return perform(lambda call: call.columns(self.model, list(names)), {})

    def ensure_unchanged(self) -> None:
        if self.sample() != self.sampled:
            raise ValueError("The array that was fitted has changed since. Fit X.copy() instead.")


def read_directory(directory: Path) -> tuple[_native.Model, Rows]:
    pathlib.Path(directory).stat()  # A missing one is a FileNotFoundError, as in `read`.
    model, fields = perform(lambda call: call.load(directory), {})
    if model.method == "lump":
        raise ValueError(f"{directory} is from lump, which has no estimator\n  Read its states.npy")
    return model, Rows.of_table(table_of(fields), skipped_rows=fields["skipped_rows"])


class Estimator:
    """A subclass names its method, and takes its parameters in `__init__`."""

    _METHOD: ClassVar[str]
    # The library's name for each parameter of the method.
    _SETTINGS: ClassVar[dict[str, str]]
    # The library's columns that become attributes.
    _COLUMNS: ClassVar[Sequence[str]]
    _LABELS_ROWS_THAT_ARE_NOT_FINITE: ClassVar[bool] = False
    # The parameters that the command takes from the data by default, with the value that says so.
    _FROM_DATA: ClassVar[dict[str, Any]] = {}
    # Places that were known by their names alone are in degrees, as the command takes them.
    _takes_radians = True

    labels_: PerRow
    n_clusters_: int
    shares_: Floats
    n_features_in_: int
    chosen_params_: dict[str, Any]

    def fit(self, X: Data, y: object = None, sample_weight: Weights = None) -> Self:
        """Cluster the rows. X is kept, not copied: leave it as it is while you use the estimator.

        Parameters
        ----------
        X : array of shape (rows, columns), data frame, Table, or list of arrays
            A list holds trajectories. They are clustered together, and get lists back.
        y : ignored
        sample_weight : array of shape (rows,), or list of them, optional
            What each row counts for in a population, and in `shares_`. It must not be negative. The
            labels of `HDBSCAN` and `AutoCluster` do not depend on it.
        """
        arguments = self._arguments()
        given, has_nan = self._rows_of(X)
        if len(given.values) == 0:
            raise ValueError("Every row of X holds NaN or infinity.")
        if isinstance(X, Table) and X.biases and sample_weight is None:
            raise ValueError(
                "The run is biased, so its shares and free energies would be wrong\n  Pass "
                f"sample_weight=numpy.exp(read_table(path, columns={list(X.biases)}).values.sum(1) "
                "/ kT); to take the rows as they were sampled, sample_weight=1"
            )
        radians = arguments["metric"] is not None
        if not radians:
            is_plain = arguments["period"] is None and arguments["scale"] in (None, "auto")
            are_places = is_plain and _native.are_places(given.names or [])
            arguments["metric"] = "haversine" if are_places else "euclidean"
        rows = given.under(arguments["metric"], radians=radians).weighted(sample_weight)
        arguments["period"] = rows.or_declared(arguments["period"])
        settings = list(self._SETTINGS.values())
        written = repr(self)
        try:
            model = perform(
                lambda call: call.fit(self._METHOD, settings, rows, written),
                arguments,
                self._SETTINGS,
            )
        except ValueError as error:
            if len(rows.values) > 1:
                raise
            raise ValueError(f"{error} (n_samples=1)") from None
        self._adopt(model, rows, has_nan, given.values)
        self._takes_radians = radians
        if given.names:
            self.feature_names_in_ = np.array(given.names, object)
        return self

    def fit_predict(self, X: Data, y: object = None, sample_weight: Weights = None) -> PerRow:
        """Do as `fit` does, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: Data) -> PerRow:
        """Give each new row the label of its nearest fitted row, or -1 if it is out of reach."""
        self._ensure_fitted()
        new, has_nan = self._rows_of(X)
        if new.names is None and hasattr(self, "feature_names_in_"):
            # The fitted rows may have been swapped, so that their latitude is first.
            as_given = replace(self._fit.rows, names=list(self.feature_names_in_))
            new.ensure_columns_of(as_given, "X", type(self).__name__)
            new = replace(new, names=as_given.names)
        new = new.under(self._fit.metric, self._fit.rows, radians=self._takes_radians)
        new.ensure_columns_of(self._fit.rows, "X", type(self).__name__)
        labels = np.zeros(0, np.int64)
        if len(new.values):
            labels = self._use(lambda call: call.predict(self._fit.model, self._fit.rows, new))
        return new.spread(labels, self._labels_of_skipped_rows(has_nan))

    def save(self, directory: Path) -> None:
        """Write the directory of the command's `--out-dir`, which `clustering.load` opens too."""
        self._use(lambda call: call.save(self._fit.model, self._fit.rows, directory))

    def describe(self, keep: Any = None, *, top: int = 20) -> Description:
        """Say what each cluster is, as `clustering describe` does.

        Parameters
        ----------
        keep : data frame, dict of columns, or one column, optional
            Labels, text or other values for each row of X, as the command's `--keep` gives them.
        top : int
            How many of the largest clusters get a profile in the text. The table has all.
        """
        if operator.index(top) < 0:
            raise ValueError(f"top={top}: give a whole number, at least 0")
        kept = kept_columns(keep)
        text, labels, table = self._use(
            lambda call: call.describe(self._fit.model, self._fit.rows, kept, top)
        )
        return Description(text, table | {"column": np.array(labels, object)[table["column"]]})

    def report(self, path: Path | None = None, *, keep: Any = None, rows: bool = True) -> Report:
        """Draw the results as a page, and write it to `path` if that is given.

        `keep` is as in `describe`. The page holds a sample of the rows, unless `rows` is False.
        """
        kept = kept_columns(keep)
        return Report(
            self._use(lambda call: call.report(self._fit.model, self._fit.rows, kept, path, rows))
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments of the constructor, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor, for the next `fit`."""
        if unknown := params.keys() - self._defaults():
            raise ValueError(
                f"Invalid parameter {min(unknown)!r} for estimator {self}. "
                f"Valid parameters are: {sorted(self._defaults())}."
            )
        vars(self).update(params)
        return self

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: own.default for name, own in inspect.signature(cls).parameters.items()}

    def _arguments(self) -> dict[str, Any]:
        names = [*self._SETTINGS, "metric", "period", "scale", "device"]
        return {name: getattr(self, name) for name in names}

    def _rows_of(self, X: Data) -> tuple[Rows, Any]:
        rows = Rows.of(X)
        return rows.only_finite() if self._LABELS_ROWS_THAT_ARE_NOT_FINITE else (rows, True)

    def _labels_of_skipped_rows(self, has_nan: Any) -> Any:
        if not self._LABELS_ROWS_THAT_ARE_NOT_FINITE:
            return -1
        return np.where(has_nan, MISSING_LABEL, INFINITE_LABEL)

    def _use(self, work: Callable[[_native.Call], Result]) -> Result:
        self._ensure_fitted()
        self._fit.ensure_unchanged()
        # Parameters that were set since the fit are for the next one.
        return perform(work, Estimator._arguments(self), self._SETTINGS)

    def _ensure_fitted(self) -> None:
        if self.__sklearn_is_fitted__():
            return
        try:
            from sklearn.exceptions import NotFittedError as Error
        except ImportError:
            Error = NotFittedError
        raise Error(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _adopt(self, model: _native.Model, rows: Rows, has_nan: Any, given: Floats | None) -> None:
        self._fit = Fit(model, rows, given)
        found = self._fit.columns(self._COLUMNS)
        names = {setting: name for name, setting in self._SETTINGS.items()}
        self.chosen_params_ = {
            names.get(setting, setting): from_flag(text) for setting, text in model.settings
        }
        self.labels_ = rows.spread(found["label"], self._labels_of_skipped_rows(has_nan))
        self.n_clusters_ = int(found["label"].max()) + 1
        self.shares_ = found["cluster share"]
        self.n_features_in_ = rows.values.shape[1]
        vars(self).pop("feature_names_in_", None)
        if rows.names:
            self.feature_names_in_ = np.array(rows.names, object)
        self._adopt_results(found, rows, has_nan)

    def _adopt_results(self, found: dict[str, Any], rows: Rows, has_nan: Any) -> None:
        """Sets the attributes that are particular to the method."""
        raise NotImplementedError

    @classmethod
    def _from_directory(cls, model: _native.Model, rows: Rows) -> Self:
        estimator = cls()
        estimator._adopt(model, rows, has_nan=True, given=None)
        # A call in Python leaves out the arguments that have their defaults.
        is_call = "".join(model.command).startswith(f"{cls.__name__}(")
        unsaid = cls._defaults() if is_call else cls._FROM_DATA
        flags = " ".join(
            word for word in model.command if is_call or word[:1] == "-" or word == "auto"
        )
        params = {"scale": None} | estimator.chosen_params_
        for name in cls._FROM_DATA:
            setting = cls._SETTINGS.get(name, name).replace("_", "-")
            short = {"k": "|-k", "radius": "|-r"}.get(setting, "")
            said = re.search(rf"(?<![^ (])(?:{name}=|--{setting}\b{short})[ =']*(auto)?", flags)
            if not said or said[1]:
                params[name] = "auto" if said else unsaid[name]
        estimator._takes_radians = params["metric"] is not None
        return estimator.set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        """The model travels as its directory, which later releases keep opening."""
        state = {name: value for name, value in vars(self).items() if name != "_fit"}
        if self.__sklearn_is_fitted__():
            with tempfile.TemporaryDirectory() as directory:
                self.save(directory)
                files = sorted(pathlib.Path(directory).iterdir())
                state["_files"] = {file.name: file.read_bytes() for file in files}
            is_own = self._fit.given is self._fit.rows.values
            state["_given"] = None if is_own else self._fit.given
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(self._defaults() | state)
        if files := vars(self).pop("_files", None):
            with tempfile.TemporaryDirectory() as directory:
                for name, content in files.items():
                    pathlib.Path(directory, name).write_bytes(content)
                model, rows = read_directory(directory)
            self._fit = Fit(model, rows, vars(self).pop("_given"))

    def __repr__(self) -> str:
        given = {name: repr(value) for name, value in self.get_params().items()}
        defaults = self._defaults()
        changed = (f"{name}={text}" for name, text in given.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=self._LABELS_ROWS_THAT_ARE_NOT_FINITE)
        return Tags("clusterer", TargetTags(required=False), input_tags=inputs)
