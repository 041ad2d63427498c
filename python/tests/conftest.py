import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import clustering

ROOT = Path(__file__).parents[2]
KINDS = [clustering.DBSCAN, clustering.HDBSCAN, clustering.AutoCluster, clustering.DensityCluster]


@pytest.fixture(autouse=True)
def in_a_directory_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")


@pytest.fixture
def X():
    """Three blobs of unlike size, shuffled."""
    rng = np.random.default_rng(1)
    centres = np.array([[0, 0, 3], [4, 0, 3], [0, 4, 3]])
    return centres[rng.choice(3, 600, p=[0.5, 0.3, 0.2])] + rng.normal(0, 0.4, (600, 3))


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def python(*arguments):
    words = [sys.executable, *arguments]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done


def command(words):
    return python("-m", "clustering", *words.split()).stdout


def numbers(words):
    return np.loadtxt(command(words).splitlines())


def script(code):
    """In an interpreter of its own."""
    return python("-c", "import numpy as np, clustering\n" + textwrap.dedent(code))
