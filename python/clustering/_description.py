"""What `describe` gives, and the columns that it and `report` take beside the fitted ones."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """Says what each cluster is. Print it, or pass its `table` to `pandas.DataFrame`.

    Attributes
    ----------
    text : str
        A short profile of each of the largest clusters.
    table : dict of ndarray
        A line for each cluster and column, the most telling first: "state", which counts from 0 as
        `labels_` does, "column", "mean", "std", "median", "effect", "all_mean", "all_std",
        "all_median" and "rows".
    """

    __module__ = "clustering"

    text: str
    table: dict[str, NDArray[Any]]

    def __repr__(self) -> str:
        return self.text


def as_cell(value: object) -> str:
    text = str(value)
    if not isinstance(value, str) and text in ("None", "nan", "<NA>", "NaT"):
        return ""
    # A lone surrogate is no UTF-8.
    return text.encode(errors="replace").decode()


def kept_columns(keep: Any) -> list[tuple[str, list[str]]]:
    """From a data frame, a dict of columns, or one column."""
    if keep is None:
        return []
    if isinstance(keep, str):
        raise TypeError(f"`keep` takes values, not a name. Pass keep=frame[[{keep!r}]].")
    if hasattr(keep, "to_pydict"):
        keep = keep.to_pydict()
    if isinstance(keep, dict) or hasattr(keep, "columns"):
        columns = [(name, keep[name]) for name in getattr(keep, "columns", keep)]
    else:
        columns = [(getattr(keep, "name", None) or "kept", keep)]
    return [(as_cell(name), [as_cell(value) for value in values]) for name, values in columns]
