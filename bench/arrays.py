#!/usr/bin/env python3
"""Check the array kernels against the native path, and time both.

Exits with 1 if any result differs. With --text, races awk and datamash instead.
"""

import argparse
import math
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

EXACT = "--op sum,count,mean,min,max,argmin,argmax,norm1,norminf"
INEXACT = "--op var,std,norm2,prod"
# The arguments, and the relative difference that is allowed.
CHECKS = [
    ("sum plain.npy", 0.0),
    ("sum hostile.npy", 0.0),
    ("sum --per cell plain.npy hostile.npy plain.npy", 0.0),
    (f"reduce {EXACT} plain.npy", 0.0),
    (f"reduce {EXACT} --per column hostile.npy", 0.0),
    (f"reduce {EXACT} --per row hostile.npy --rows :200003", 0.0),
    (f"reduce {EXACT} --per column wide.npy --device-memory 4M", 0.0),
    (f"reduce {EXACT} --per row wide.npy", 0.0),
    (f"reduce {EXACT} plain.npy --tune group_size=97,fetch=contiguous", 0.0),
    (f"reduce {INEXACT} --per column plain.npy", 1e-11),
    (f"reduce {INEXACT} --per row wide.npy", 1e-11),
    ("reduce --op sum,count --per column -e x*y+row -e sqrt(x) plain.npy", 0.0),
    ("window --op sum,count,mean --size 100 --center plain.npy", 1e-14),
    ("window --op sum --size 100003 --leading plain.npy", 1e-14),
    ("window --op count,sum --size 3 -e x*x -e sqrt(y) hostile.npy", 1e-14),
    ("window --op mean --to-end plain.npy", 1e-14),
    ("transform -e x*y+z/x -e isnan(x)?row:sqrt(abs(x))%y hostile.npy", 0.0),
    ("transform -e sin(x)*exp(y) -e atan2(y,x) -e abs(z)^x plain.npy", 1e-14),
]
TUNINGS = [
    "fetch=strided",
    "vector_width=1",
    "vector_width=4",
    "group_size=128,groups=1056",
    "groups=660",
    "groups=1056",
    "fetch=contiguous",
]


@dataclass
class Run:
    seconds: float
    stdout: str
    stderr: str


def run(command: Sequence[str], folder: Path) -> Run:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return Run(time.perf_counter() - start, done.stdout, done.stderr)


def make_matrices(folder: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    plain = random.normal(size=(rows, 3))
    plain[random.random(plain.shape) < 0.01] = np.nan
    np.save(folder / "plain.npy", plain)
    hostile = plain.copy()
    hostile[:, 1] = np.round(hostile[:, 1])
    hostile[::1009, 0], hostile[5::1009, 0] = 1e100, -1e100
    hostile[:5000, 2] *= 10.0 ** random.integers(-140, 140, min(rows, 5000))
    np.save(folder / "hostile.npy", hostile)
    np.save(folder / "wide.npy", 1e9 + random.normal(size=(max(rows // 2000, 2), 3001)))


def check_kernels(binary: str, device: str, folder: Path) -> tuple[list[str], bool]:
    """Builds and checks all programs side by side, then times each run alone."""

    def command(index: int, where: str) -> list[str]:
        words = CHECKS[index][0].split()
        return [binary, *words, "--device", where, "-o", f"{index}-{where}.npy"]

    def agrees(index: int) -> bool:
        log = run(command(index, device), folder).stderr
        run(command(index, "cpu"), folder)
        found, expected = (np.load(folder / f"{index}-{where}.npy") for where in (device, "cpu"))
        if "warning" in log or found.shape != expected.shape:
            print(log)
            return False
        same = np.isclose(found, expected, rtol=CHECKS[index][1], atol=0, equal_nan=True)
        if not same.all():
            print(CHECKS[index][0], "gives", found[~same][:4], "for", expected[~same][:4])
        return bool(same.all())

    with ThreadPoolExecutor(6) as pool:
        verdicts = list(pool.map(agrees, range(len(CHECKS))))
    lines = [f"{'':9}{device + ' s':>9}{'cpu s':>7}"]
    for index, verdict in enumerate(verdicts):
        on_device, on_cpu = (run(command(index, at), folder).seconds for at in (device, "cpu"))
        words = CHECKS[index][0].replace(EXACT, "EXACT").replace(INEXACT, "INEXACT")
        lines.append(
            f"{'agrees' if verdict else 'DIFFERS':9}{on_device:9.2f}{on_cpu:7.2f}  {words}"
        )
    return lines, all(verdicts)


def measure_bandwidth(binary: str, device: str, folder: Path, count: int) -> tuple[list[str], bool]:
    """Sums three chunks of `count` values, and takes the median of the kernels' event times."""
    values = np.random.default_rng(2).normal(size=count // 16)
    np.save(folder / "long.npy", values)
    expected = math.fsum(np.concatenate([16 * values, 32 * values]))
    lines, all_right = [], True
    for tuning in TUNINGS:
        flags = ["--device", device, "-v", "--tune", f"chunk={count},{tuning}"]
        done = run([binary, "sum", *["long.npy"] * 48, *flags], folder)
        launches = re.findall(r"kernels read (\d+) bytes in (\d+) ns", done.stderr)
        rates = [int(size) / int(nanoseconds) for size, nanoseconds in launches]
        is_right = float(done.stdout) == expected and "redoing" not in done.stderr
        all_right &= is_right
        lines.append(
            f"{'agrees' if is_right else 'DIFFERS':9}sum kernel {statistics.median(rates):7.1f} GB/s"
            f" (best {max(rates):7.1f}) on {count * 8 >> 20} MiB, --tune {tuning}"
        )
    heavy = ["reduce", "--op", "sum", "-e", "sin(x)^3*exp(cos(x))+erf(x)*atan(x)"]
    for words in (["sum"], heavy):
        command = [binary, *words, *["long.npy"] * 16, "--device"]
        run([*command, device, "--rows", ":1"], folder)
        times = (f"{at} {run([*command, at], folder).seconds:.2f} s" for at in (device, "cpu"))
        lines.append(f"{', '.join(times)}: {' '.join(words)} on {count} values")
    return lines, all_right


def race_text_tools(binary: str, folder: Path, megabytes: int) -> list[str]:
    """Gives the best of three runs of ours, and one run of each other tool."""
    part = folder / "part.txt"
    np.savetxt(part, np.random.default_rng(3).normal(size=(100_000, 4)), fmt="%.6f")
    text = part.read_bytes()
    with (folder / "big.txt").open("wb") as big:
        for _ in range(math.ceil(megabytes * 1e6 / len(text))):
            big.write(text)
    lines = []
    for command in [
        f"{shlex.quote(binary)} sum big.txt",
        "awk '{ s += $1 + $2 + $3 + $4 } END { print s }' big.txt",
        "datamash -t ' ' sum 1-4 < big.txt",
        f"{shlex.quote(binary)} transform -e 'sqrt(x^2 + y^2)' -e 'z * $4' big.txt",
        "awk '{ print sqrt($1^2 + $2^2), $3 * $4 }' big.txt",
    ]:
        tool = shlex.split(command)[0]
        if shutil.which(tool):
            shell = ["sh", "-c", f"{command} > /dev/null"]
            seconds = min(run(shell, folder).seconds for _ in range(3 if tool == binary else 1))
            lines.append(f"{seconds:7.2f} s  {command}")
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--rows", type=int, default=1_000_003, help="rows of each checked matrix")
    parser.add_argument("--chunk", type=int, default=1 << 27, help="values per bandwidth launch")
    parser.add_argument("--text", type=int, metavar="MB", help="race awk on a file of this size")
    arguments = parser.parse_args()
    binary = str(arguments.binary.resolve())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.text:
            print(*race_text_tools(binary, folder, arguments.text), sep="\n")
            return 0
        make_matrices(folder, arguments.rows)
        checks, agree = check_kernels(binary, arguments.device, folder)
        print(*checks, sep="\n", flush=True)
        rates, are_right = measure_bandwidth(binary, arguments.device, folder, arguments.chunk)
        print(*rates, sep="\n")
    return 0 if agree and are_right else 1


if __name__ == "__main__":
    sys.exit(main())
