"""The calls on state trajectories."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import perform
from ._estimator import INFINITE_LABEL, MISSING_LABEL
from ._rows import Data, PerRow, Rows, Table, unpacked


def as_column(states: Any) -> NDArray[Any]:
    array = np.asarray(states)
    if array.dtype.kind == "i":
        array = np.where(np.isin(array, [INFINITE_LABEL, MISSING_LABEL]), -1, array)
    return array[:, None] if array.ndim == 1 else array


def rows_of(states: Data) -> Rows:
    states = unpacked(states)
    if isinstance(states, list | tuple) and states and np.ndim(states[0]) > 0:
        states = [as_column(part) for part in states]
    elif not isinstance(states, Table):
        states = as_column(states)
    rows = Rows.of(states, "states")
    if rows.values.shape[1] != 1:
        raise ValueError(
            f"`states` must have one state per frame, but has {rows.values.shape[1]} columns. "
            "Pass list(states) if its rows are trajectories."
        )
    return rows


def lump(
    states: Data,
    lag: int,
    *,
    min_share: float | None = None,
    min_metastability: float | None = None,
) -> PerRow:
    """Join microstates into metastable macrostates.

    Parameters
    ----------
    states : array of shape (frames,), Table, or list of arrays
        Whole numbers from 0; -1 is noise, as are -2 and -3. A list holds trajectories, and gets a list back.
    lag : int
        Transitions are counted between frames this far apart, within one trajectory.
    min_share : float, default 0.005
        A macrostate holds more than this share of the frames.
    min_metastability : float, default 0.5
        Two groups stay apart if both last a lag with a probability above this.

    Returns
    -------
    ndarray of int64, of shape (frames,)
        From 0 by falling size; noise is -1.
    """
    rows = rows_of(states)
    arguments = {"lag": lag, "min_share": min_share, "min_metastability": min_metastability}
    return rows.spread(perform(lambda call: call.lump(rows), arguments))


def timescales(
    states: Data,
    lag: int | Sequence[int] | NDArray[Any],
    *,
    count: int = 3,
    reversible: bool = False,
) -> NDArray[np.float64]:
    """Compute the implied timescales of a Markov model on the largest connected set of states.

    Parameters
    ----------
    states
        As in `lump`.
    lag : int, or a sequence of them
        In frames.
    count : int
        How many timescales.
    reversible : bool
        Take the likeliest model in detailed balance.

    Returns
    -------
    ndarray of shape (count,), or (lags, count) for a sequence of lags
        In frames, falling. Beyond the last there is NaN.
    """
    rows, arguments = rows_of(states), {"lag": lag, "count": count, "reversible": reversible}
    found = perform(lambda call: call.timescales(rows), arguments)
    return found.reshape(-1, count) if np.ndim(lag) > 0 else found


def transition_matrix(
    states: Data, lag: int, *, reversible: bool = False
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Give the model of `timescales` at one lag.

    Returns
    -------
    matrix : ndarray of shape (n, n)
        The probability of each column's state, a lag after each row's.
    kept : ndarray of int64, of shape (n,)
        Those states, rising.
    """
    rows, arguments = rows_of(states), {"lag": lag, "reversible": reversible}
    matrix, kept = perform(lambda call: call.transition_matrix(rows), arguments)
    return matrix.reshape(len(kept), -1), kept
