"""Writes rows.txt, and expected.txt from scikit-learn 1.9 and the hdbscan package, under NumPy 2.2.

With 2 samples no two links are equally high, so the three programs must agree on every row.
"""

import hdbscan
import numpy as np
from sklearn.cluster import HDBSCAN

rng = np.random.default_rng(3)
centres = np.repeat([[0, 0], [2, 0], [9, 1], [9, 5], [30, 9]], [40, 30, 30, 15, 5], axis=0)
rows = (centres + 0.5 * rng.standard_normal(centres.shape)).round(6)
np.savetxt("rows.txt", rows, fmt="%.6f")
OPTIONS = [
    (4, "eom", 0.0, 999, False),
    (4, "leaf", 0.0, 999, False),
    (4, "leaf", 0.4, 999, False),
    (4, "eom", 3.0, 999, False),
    (4, "eom", 0.0, 29, False),
    (4, "eom", 25.0, 999, True),
    (9, "leaf", 9.0, 999, True),
    (9, "eom", 9.0, 999, False),
    (60, "eom", 0.0, 999, True),
]
with open("expected.txt", "w") as out:
    for size, method, epsilon, most, is_single in OPTIONS:
        found = HDBSCAN(
            size,
            min_samples=2,
            cluster_selection_method=method,
            cluster_selection_epsilon=epsilon,
            max_cluster_size=most,
            allow_single_cluster=is_single,
            copy=True,
        ).fit(rows)
        scored = hdbscan.HDBSCAN(size, min_samples=1, algorithm="generic").fit(rows)
        flags = f"--min-cluster-size {size} --selection {method} --selection-epsilon {epsilon}"
        print(
            f"{flags} --max-cluster-size {most}" + " --allow-single-cluster" * is_single, file=out
        )
        cells = np.column_stack([found.labels_, found.probabilities_, scored.outlier_scores_])
        print(*(f"{cell:.6g}" for cell in cells.flat), file=out)
