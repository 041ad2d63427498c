#!/usr/bin/env python3
"""Time Parquet against pyarrow, and the cosine metric against the Euclidean one.

python3 bench/tables.py target/release/clustering [--rows N] [--runs N] [--device WHICH]
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
COLUMNS = 384


def unit_rows(count: int) -> Singles:
    """Topics on a manifold of 24 dimensions, with noise in all."""
    rng = np.random.default_rng(1)
    latent = rng.normal(size=(200, 24))[rng.integers(200, size=count)]
    latent += rng.normal(0, 0.4, latent.shape)
    rows = latent.astype(np.float32) @ rng.normal(size=(24, COLUMNS)).astype(np.float32)
    rows += 0.5 * rng.standard_normal(rows.shape, np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def medians(runs: int, *measures: Callable[[], float]) -> list[float]:
    """They take turns, so that a machine whose speed drifts favours none."""
    rounds = [[measure() for measure in measures] for _ in range(runs)]
    return [statistics.median(own) for own in zip(*rounds, strict=True)]


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def loading(binary: Path, path: Path) -> float:
    """Up to the matrix in row order, as -v tells it. The work after that is not waited for."""
    words = [str(binary), "pops", str(path), "-r", "0", "-v", "--device", "cpu"]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        found = (re.match(r"reading .*: (\S+) s", line) for line in run.stderr or [])
        taken = float(next(filter(None, found))[1])
        run.kill()
    return taken


def pyarrow_loading(path: Path) -> float:
    """In a new process, like ours: one that has read before has its memory at hand."""
    timed = "t = time.time(); pq.read_table(sys.argv[1]); print(time.time() - t)"
    script = f"import sys, time, pyarrow.dataset, pyarrow.parquet as pq; {timed}"
    return float(subprocess.check_output([sys.executable, "-c", script, path]))


def compare_parquet(binary: Path, rows: Singles, path: Path, runs: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    shapes = {
        "a list column": lambda: {"v": pa.FixedSizeListArray.from_arrays(rows.ravel(), COLUMNS)},
        f"{COLUMNS} columns": lambda: {f"c{at}": rows[:, at] for at in range(COLUMNS)},
    }
    for name, columns in shapes.items():
        pq.write_table(pa.table(columns()), path)
        ours, theirs, again = medians(
            runs,
            partial(loading, binary, path),
            partial(pyarrow_loading, path),
            partial(seconds, pq.read_table, path),
        )
        peer = f"pyarrow {pa.__version__} {theirs:.2f} s, or {again:.2f} s when it reads again"
        print(f"{name}: {ours:.2f} s, {peer}", flush=True)


def compare_metrics(binary: Path, rows: Singles, path: Path, runs: int, device: str) -> None:
    def run(flags: str) -> None:
        words = [str(binary), *flags.split(), str(path), "--device", device, "-q"]
        subprocess.run([*words, "-o", str(path.with_name("out.npy"))], check=True)

    np.save(path, rows)
    for plain, cosine in [("pops -r 0.4", "pops -r 0.08"), ("knn -k 16", "knn -k 16")]:
        both = (plain, f"{cosine} --metric cosine")
        times = medians(runs, *(partial(seconds, run, flags) for flags in both))
        print(f"{plain}: {times[0]:.2f} s, cosine {times[1]:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", choices=["parquet", "metrics"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    rows = unit_rows(given.rows)
    with tempfile.TemporaryDirectory() as directory:
        if given.only != "metrics":
            compare_parquet(given.binary, rows, Path(directory) / "rows.parquet", given.runs)
        if given.only != "parquet":
            compare_metrics(
                given.binary, rows, Path(directory) / "rows.npy", given.runs, given.device
            )


if __name__ == "__main__":
    main()
