"""Makes a matrix of floats from whatever NumPy can convert, with scikit-learn's exceptions."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]


def column_names(X: object) -> list[str] | None:
    names = list(getattr(X, "columns", []))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_matrix(X: Any, name: str) -> Floats:
    """X itself, if it holds singles or doubles in C order."""
    if hasattr(type(X), "toarray"):
        raise TypeError(
            f"Sparse data was passed for {name}, but dense data is required. Use {name}.toarray()."
        )
    # Polars would give times as plain numbers.
    is_polars = isinstance(X, getattr(sys.modules.get("polars"), "DataFrame", ()))
    if is_polars and any(kind.is_temporal() for kind in X.dtypes):
        raise TypeError(f"{name} has a column of times. Convert it, or leave it out.")
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} is no table of rows of equal length: {error}") from None
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds {array.dtype}.")
    array = stacked_vectors(array, name)
    ensure_two_dimensions(array, name)
    if array.dtype.kind == "O":
        array = numbers_of(array, name)
    elif array.dtype.kind not in "biuf":
        what = "text" if array.dtype.kind in "SUT" else array.dtype
        raise ValueError(f"{name} holds {what}, not numbers. Convert it, or leave the columns out.")
    is_single = array.dtype.kind == "f" and array.itemsize <= 4
    matrix = np.require(array, np.float32 if is_single else np.float64, ["C", "A"])
    # `asarray` has dropped the mask.
    return np.where(X.mask, np.nan, matrix) if is_masked(X) else matrix


def stacked_vectors(array: NDArray[Any], name: str) -> NDArray[Any]:
    """A column that holds a vector in each cell, as pandas reads embeddings, is a matrix."""
    is_column = array.dtype.kind == "O" and array.size > 0 and array.shape[1:] in ((), (1,))
    if not is_column or not isinstance(array.flat[0], np.ndarray | list | tuple):
        return array
    try:
        return np.stack(list(array.flat))
    except ValueError:
        raise ValueError(
            f"The vectors in {name} differ in their length, or some are missing."
        ) from None


def is_masked(X: object) -> bool:
    return type(X) is not np.ndarray and isinstance(X, np.ndarray) and np.ma.is_masked(X)


def ensure_two_dimensions(array: NDArray[Any], name: str) -> None:
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise ValueError(
            f"Expected 2D array for {name}, got {type(array.item()).__name__} instead. "
            "Pass the rows themselves; `read` gives those of a file."
        )
    if array.ndim < 2:
        raise ValueError(
            f"Expected 2D array for {name}, got {'1D' if array.ndim else 'scalar'} array instead. "
            f"Reshape your data: {name}.reshape(-1, 1) is one column, and {name}.reshape(1, -1) "
            "one row."
        )
    if array.ndim > 2:
        raise ValueError(
            f"Found array with dim {array.ndim} for {name}, while dim <= 2 is required. "
            f"Pass {name}.reshape(len({name}), -1), or list({name}) if these are trajectories."
        )
    if array.shape[1] == 0:
        raise ValueError(
            f"Found array with 0 feature(s) (shape={array.shape}) while a minimum of 1 is "
            f"required for {name}."
        )


def numbers_of(objects: NDArray[np.object_], name: str) -> Floats:
    if pandas := sys.modules.get("pandas"):
        objects = np.where(pandas.isna(objects), np.nan, objects)
    try:
        return objects.astype(np.float64, order="C")
    except (ValueError, TypeError, OverflowError):
        for (row, column), value in np.ndenumerate(objects):
            try:
                float(0 if value is None else value)  # type: ignore[arg-type]
            except (ValueError, TypeError, OverflowError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"{name}[{row}, {column}] is no number: {error}") from None
        raise


def in_degrees(radians: Floats) -> Floats:
    degrees = np.degrees(radians, dtype=np.float64)
    # In single precision, a pole rounds to just beyond itself.
    is_polar = np.abs(radians[:, 0]) == np.float32(np.pi / 2)
    degrees[is_polar, 0] = np.copysign(90, radians[is_polar, 0])
    return degrees
