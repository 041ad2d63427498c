#!/usr/bin/env python3
"""Write the samples beside this script: `python3 data/make.py` (needs NumPy). All are synthetic."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def hopping(rng: np.random.Generator, wells: Floats, shares: list[float], frames: int) -> Floats:
    """A trajectory that stays 40 frames at a time in a well. A well's last number is its width."""
    visits = wells[np.repeat(rng.choice(len(wells), frames // 40, p=shares), 40)]
    return visits[:, :-1] + visits[:, -1:] * rng.standard_normal((frames, wells.shape[1] - 1))


def main() -> None:
    here, rng = Path(__file__).parent, np.random.default_rng(2)

    wells = np.array([[0, 0, 0, 0.1], [1, 0.3, 0, 0.12], [0.3, 1, 0.5, 0.15]])
    np.savetxt(here / "coords.txt", hopping(rng, wells, [0.5, 0.3, 0.2], 4000), fmt="%.4f")

    # The first well lies across the border at psi = pi.
    wells = np.array([[-2.5, 2.9, 0.22], [-1.3, 1.2, 0.2], [-1.2, -0.7, 0.2], [1.1, -0.8, 0.17]])
    angles = (hopping(rng, wells, [0.4, 0.28, 0.2, 0.12], 6000) + np.pi) % (2 * np.pi) - np.pi
    bounds = [
        f"#! SET {end}_{angle} {sign}pi"
        for angle in ("phi", "psi")
        for end, sign in (("min", "-"), ("max", ""))
    ]
    np.savetxt(
        here / "COLVAR",
        np.column_stack([0.5 * np.arange(len(angles)), angles]),
        fmt=["%.1f", "%.4f", "%.4f"],
        header="\n".join(["#! FIELDS time phi psi", *bounds]),
        comments="",
    )


if __name__ == "__main__":
    main()
