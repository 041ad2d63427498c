"""Runs `clustering`, and times it from outside and by its own log."""

import hashlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Words = list[str | float | Path]
LONG_SECONDS = 6


@dataclass(frozen=True)
class Times:
    seconds: list[float]
    is_scaled: bool = False  # from a sample of the query rows

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def scaled(self, factor: float, plus: float = 0.0) -> "Times":
        return Times([plus + factor * seconds for seconds in self.seconds], factor > 1)

    def __str__(self) -> str:
        """The median, and half the range."""
        spread = 50 * (max(self.seconds) - min(self.seconds)) / self.median
        figure = f"{self.median:.3g}" if self.median < 999 else f"{self.median:.0f}"
        figure = f"~{figure}" if self.is_scaled else figure
        return f"{figure} ±{spread:.0f}%" if len(self.seconds) > 1 else figure


@dataclass(frozen=True)
class Tool:
    binary: Path
    timer: Path
    scratch: Path
    runs: int

    def run(self, words: Words, output: Path, **variables: str) -> tuple[float, str]:
        """The wall time and the log. Replacing an old output would add a wait for the disk."""
        output.unlink(missing_ok=True)
        command = [str(word) for word in (self.binary, *words, "-o", output)]
        start = time.perf_counter()
        done = subprocess.run(
            command, check=False, stderr=subprocess.PIPE, text=True, env=os.environ | variables
        )
        seconds = time.perf_counter() - start
        if done.returncode or "goes elsewhere" in done.stderr:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        return seconds, done.stderr

    def whole(self, words: Words, output: Path) -> Times:
        """Whole processes, after one that fills the caches. If that is long, only one follows."""
        runs = 1 if self.run(words, output)[0] > LONG_SECONDS else self.runs
        return Times([self.run(words, output)[0] for _ in range(runs)])

    def cold(self, words: Words, output: Path) -> Times:
        """Whole processes that find no kernel in our cache or in the driver's."""
        seconds = []
        for _ in range(self.runs):
            with tempfile.TemporaryDirectory() as empty:
                caches = {"XDG_CACHE_HOME": empty, "CUDA_CACHE_PATH": empty}
                seconds.append(self.run(words, output, **caches)[0])
        return Times(seconds)

    def require_same_another_way(
        self, words: Words, output: Path, what: str, suits_cpu: bool = True
    ) -> None:
        """Compares `output`, which `words` have just written, with that of other code.

        A GPU's answer is compared with the CPU's, or if that would take too long, with that of the
        portable kernels on the host's tree. The CPU's is compared with that of its plainest
        instructions, on another number of threads.
        """
        found, at = digest(output), words.index("--device") + 1
        other: Words = ["cpu"]
        if words[at] == "cpu" or not self.has_gpu():
            other += ["--tune", "simd=baseline,mirror=0", "--threads", (os.cpu_count() or 1) + 1]
        elif not suits_cpu:
            other = ["gpu", "--tune", "ptx=0,tensor=0,sort=host"]
        self.run([*words[:at], *other, *words[at + 1 :]], output)
        require(digest(output) == found, what)

    def phases(self, words: Words, output: Path) -> dict[str, Times]:
        """The phases of the library doing what `pops` or `knn` does, with its programs ready."""
        self.run(words, output)
        command = [str(word) for word in (self.timer, *words[1:], "--runs", self.runs + 2)]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        found = np.load(output)
        check = (
            np.bitwise_xor.reduce(found[:, -1].view(np.uint64)) if "-k" in words else found.sum()
        )
        agrees = set(done.stdout.split()) == {str(check)}
        require(agrees and "goes elsewhere" not in done.stderr, " ".join(command))
        # While the driver starts, the host sorts. So it takes two runs to ready all programs.
        return phases_in(done.stderr, warm_ups=2)

    def logged_phases(self, words: Words, output: Path) -> dict[str, Times]:
        """The phases of whole processes, for what only the command can do."""
        seconds, logs = zip(
            *(self.run([*words, "-v"], output) for _ in range(self.runs + 1)), strict=True
        )
        return phases_in("".join(logs), warm_ups=1) | {"whole": Times([*seconds[1:]])}

    def peak_bytes(self, words: Words, output: Path) -> int:
        """Of resident memory. A child starts with its parent's peak, so a small one is the parent."""
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = (sys.executable, "-c", script, self.binary, *words, "-q", "-o", output)
        return 1024 * int(subprocess.check_output([str(word) for word in command]))

    def has_gpu(self) -> bool:
        listing = subprocess.run(
            [self.binary, "devices"], check=True, capture_output=True, text=True
        ).stdout
        return any(": GPU," in line and "passed over" not in line for line in listing.splitlines())


def phases_in(log: str, warm_ups: int) -> dict[str, Times]:
    """Of each further run. Of the kernels of devices that work side by side, the slowest count."""
    found: dict[str, list[float]] = {}
    for run in log.split("sorting:")[1 + warm_ups :]:
        sums: dict[tuple[str, str], float] = {}
        pattern = r"^(.*\d launches, )?.*?(\w+):? ([\d.]+) s$"
        for device, name, seconds in re.findall(pattern, "sorting:" + run, re.MULTILINE):
            key = (device.rpartition(":")[0], name)
            sums[key] = sums.get(key, 0.0) + float(seconds)
        for name in {name for _, name in sums}:
            longest = max(total for (_, own), total in sums.items() if own == name)
            found.setdefault(name, []).append(longest)
    return {name: Times(seconds) for name, seconds in found.items()}


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def require(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"WRONG ANSWER: {what}")


def print_table(header: list[str], rows: dict[str, list[object]]) -> None:
    lines: list[Sequence[object]] = [
        header,
        ["---"] * len(header),
        *([name, *row] for name, row in rows.items()),
    ]
    print(*("| " + " | ".join(map(str, line)) + " |" for line in lines), "", sep="\n", flush=True)
