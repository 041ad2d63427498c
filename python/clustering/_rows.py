"""The caller's rows as the library takes them, and results in the shape of those rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._call import warn
from ._convert import Floats, as_matrix, column_names, in_degrees


@dataclass(frozen=True, eq=False)
class Table:
    """Rows with what their files say about them. It can be passed for any `X`.

    Attributes
    ----------
    values : ndarray of shape (rows, columns)
        The rows of all files, stacked.
    names : list of str, or None
        Those of the columns.
    periods : list of float
        One for each column; 0 is none. They apply unless a call gives `period`.
    lengths : list of int
        The rows of each trajectory. Several get lists back.
    time_steps : list of float or None
        The time between the rows of each trajectory, where the files have times, and 0 if it is
        uneven. Frames are paired only if all are the same.
    biases : list of str
        The columns of a bias that the files have. An estimator then needs `sample_weight`.
    """

    __module__ = "clustering"

    values: Floats
    names: list[str] | None
    periods: list[float]
    lengths: list[int]
    time_steps: Sequence[float | None] = ()
    biases: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)


# An array, or for a list of trajectories a list of them.
PerRow: TypeAlias = NDArray[Any] | Any
Weights: TypeAlias = ArrayLike | Sequence[ArrayLike] | None
Data: TypeAlias = ArrayLike | Sequence[ArrayLike] | Table


@dataclass(frozen=True, eq=False)
class Rows:
    """The native module reads the first six fields."""

    values: Floats
    names: list[str] | None
    # The name and the length of each trajectory.
    inputs: list[tuple[str, int]]
    # Those of their rows that `values` leaves out.
    skipped_rows: list[int] = field(default_factory=list)
    weights: NDArray[np.float64] | None = None
    time_steps: Sequence[float | None] = ()
    is_list: bool = False
    periods: list[float] | None = None

    @classmethod
    def of(cls, X: Any, name: str = "X") -> "Rows":
        X = unpacked(X)
        if isinstance(X, Table):
            rows = cls.of_table(X, name)
        elif isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2:
            rows = cls.of_trajectories(X, name)
        else:
            values = as_matrix(X, name)
            rows = cls(values, names_of(X, values), [(name, len(values))])
        if len(rows.values) == 0:
            raise ValueError(
                f"Found array with 0 sample(s) (shape={rows.values.shape}) while a minimum of 1 "
                f"is required for {name}."
            )
        return rows

    @classmethod
    def of_table(cls, table: Table, name: str = "X", skipped_rows: Sequence[int] = ()) -> "Rows":
        values, lengths = as_matrix(table.values, name), table.lengths
        if sum(lengths) != len(values) + len(skipped_rows) or min(lengths, default=0) < 0:
            raise ValueError(f"{name}.lengths must add up to its {len(values)} rows.")
        is_list = len(lengths) > 1
        inputs = [(f"{name}[{at}]" if is_list else name, rows) for at, rows in enumerate(lengths)]
        periods = table.periods if any(table.periods) else None
        rows = cls(values, table.names, inputs, list(skipped_rows), time_steps=table.time_steps)
        return replace(rows, is_list=is_list, periods=periods)

    @classmethod
    def of_trajectories(cls, X: Sequence[Any], name: str) -> "Rows":
        parts = [as_matrix(part, f"{name}[{at}]") for at, part in enumerate(X)]
        columns = [
            column_names(given) or part.shape[1] for given, part in zip(X, parts, strict=True)
        ]
        for at, own in enumerate(columns):
            if own != columns[0]:
                raise ValueError(
                    f"The columns of {name}[{at}] ({own}) are not those of {name}[0] "
                    f"({columns[0]})."
                )
        inputs = [(f"{name}[{at}]", len(part)) for at, part in enumerate(parts)]
        values = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return cls(values, names_of(X[0], values), inputs, is_list=True)

    def under(self, metric: object, known: "Rows | None" = None, *, radians: bool = True) -> "Rows":
        """The library takes places in degrees, with the latitude first, or in the `known` order."""
        if metric != "haversine":
            return self
        is_known = known is not None and known.names == self.names
        if self.names and not is_known and _native.is_longitude_first(self.names):
            swapped = np.ascontiguousarray(self.values[:, ::-1])
            return replace(self, values=swapped, names=self.names[::-1]).under(
                metric, radians=radians
            )
        if not radians:
            return self
        degrees = in_degrees(self.values)
        if degrees.shape[1] == 2 and (beyond := np.flatnonzero(np.abs(degrees[:, 0]) > 90)).size:
            name, row = self.origin(int(beyond[0]))
            raise ValueError(
                f"{name}[{row}, 0] is no latitude, which lies between -pi/2 and pi/2\n"
                "  Give radians, as numpy.radians makes them, with the latitude first"
            )
        return replace(self, values=degrees)

    def origin(self, row: int) -> tuple[str, int]:
        """The trajectory that holds a row of `values`, and the row's number within it."""
        line = int(
            np.delete(np.arange(len(self.values) + len(self.skipped_rows)), self.skipped_rows)[row]
        )
        at = int(np.searchsorted(self.starts(), line, "right"))
        return self.inputs[at][0], line - sum(length for _, length in self.inputs[:at])

    def or_declared(self, period: object) -> object:
        return self.periods if period is None else period

    def weighted(self, given: Any) -> "Rows":
        """Takes a weight for each of the caller's rows, or one for all."""
        if given is None:
            return self
        count = len(self.values) + len(self.skipped_rows)
        is_list = (
            self.is_list and isinstance(given, list | tuple) and given and np.ndim(given[0]) > 0
        )
        parts = [np.asanyarray(part) for part in (given if is_list else [given])]
        if not is_list and parts[0].ndim == 0:
            parts = [np.full(count, parts[0])]
        expected = [(length,) for _, length in self.inputs] if is_list else [(count,)]
        if (shapes := [part.shape for part in parts]) != expected:
            raise ValueError(
                f"sample_weight.shape == {', '.join(map(str, shapes))}, but one weight for each "
                f"row is expected: {', '.join(map(str, expected))}."
            )
        weights = np.concatenate(
            [as_matrix(part[:, None], "sample_weight")[:, 0] for part in parts]
        )
        return replace(
            self, weights=np.delete(weights, self.skipped_rows).astype(np.float64, copy=False)
        )

    def only_finite(self) -> tuple["Rows", NDArray[np.bool_]]:
        """Also tells which of the rows that it leaves out hold NaN."""
        if np.isfinite([self.values.min(), self.values.max()]).all():
            return self, np.zeros(0, bool)
        is_finite = np.isfinite(self.values).all(axis=1)
        skipped_rows = np.flatnonzero(~is_finite)
        has_nan = np.asarray(np.isnan(self.values[skipped_rows]).any(axis=1))
        return replace(
            self, values=self.values[is_finite], skipped_rows=skipped_rows.tolist()
        ), has_nan

    def ensure_columns_of(self, known: "Rows", name: str, owner: str) -> None:
        if self.names and known.names and self.names != known.names:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order: {name} has {self.names}, but {owner} is expecting {known.names}."
            )
        own, expected = self.values.shape[1], known.values.shape[1]
        if own != expected:
            raise ValueError(
                f"{name} has {own} features, but {owner} is expecting {expected} features as input."
            )
        if known.names and not self.names:
            warn(f"{name} has no column names, so they are taken to be {known.names}", "Reading")

    def starts(self) -> NDArray[np.intp]:
        """The row at which each trajectory after the first starts."""
        return np.cumsum([length for _, length in self.inputs[:-1]], dtype=np.intp)

    def spread(self, results: NDArray[Any], fill: ArrayLike = -1) -> Any:
        """From a result for each row of `values` to one for each of the caller's."""
        if self.skipped_rows:
            results = np.insert(
                results, self.skipped_rows - np.arange(len(self.skipped_rows)), fill
            )
        return np.split(results, self.starts()) if self.is_list else results

    def numbers(self, rows: NDArray[np.int64]) -> Any:
        """From rising rows of `values` to the caller's, which count within each trajectory."""
        if self.skipped_rows:
            rows = rows + np.searchsorted(
                self.skipped_rows - np.arange(len(self.skipped_rows)), rows, "right"
            )
        if not self.is_list:
            return rows
        parts = np.split(rows, np.searchsorted(rows, self.starts()))
        return [part - start for part, start in zip(parts, [0, *self.starts()], strict=True)]


def names_of(X: Any, values: Floats) -> list[str] | None:
    """The one name of a column of vectors does not name their elements."""
    names = column_names(X)
    return names if names and len(names) == values.shape[1] else None


def unpacked(X: Any) -> Any:
    """What `numpy.load` makes of a saved list is that list."""
    names = getattr(X, "files", None)
    is_list = isinstance(names, list) and names == [f"arr_{at}" for at in range(len(names))]
    return list(X.values()) if is_list else X


def table_of(fields: dict[str, Any]) -> Table:
    """Its lengths count the skipped rows too."""
    values = fields["values"].reshape(-1, len(fields["periods"]))
    return Table(
        values,
        fields["names"],
        *(fields[name] for name in ("periods", "lengths", "time_steps", "biases")),
    )
