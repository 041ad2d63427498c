"""Threads, signals, forks and memory."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import ROOT, python, script

import clustering

# Noise in many columns costs all pairs.
ENDLESS = "clustering.pops(np.random.default_rng(1).random((500_000, 64)), 3, device='cpu')"


def test_findings_are_warnings_in_the_callers_words(X):
    with pytest.warns(clustering.ClusteringWarning, match="`eps`.*`min_samples`") as caught:
        clustering.DBSCAN(1e-9).fit(X)
    assert (caught[0].message.kind, caught[0].filename) == ("AllNoise", __file__)


def test_threads_call_at_once(X):
    def work(size):
        return clustering.HDBSCAN(size).fit_predict(X), clustering.pops(X, size / 20)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal([*pool.map(work, range(3, 20))], [*map(work, range(3, 20))])


def test_progress_shows_in_a_notebook_and_ctrl_c_ends_the_work():
    # The signal comes from Python code, which cannot run while the GIL is held.
    done = script(f"""
        import io, os, signal, sys, threading, types
        class Notebook(io.StringIO):
            def write(self, text):
                if "%" in text:
                    os.kill(os.getpid(), signal.SIGINT)
                return super().write(text)
        sys.modules["ipykernel"], sys.stderr = types.ModuleType("ipykernel"), Notebook()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {ENDLESS}
        except KeyboardInterrupt:
            sys.stderr = sys.__stderr__
            print(clustering.pops([[0], [1], [3]], 1))
    """)
    assert done.stdout == "[2 2 1]\n"


def test_a_forked_child_computes_or_says_why_not():
    done = script("""
        import os
        X = np.random.default_rng(1).random((20_000, 3))
        expected = clustering.pops(X, 0.1, device="opencl")
        if os.fork() == 0:
            print((clustering.pops(X, 0.1) == expected).all())
            try:
                clustering.pops(X, 0.1, device="opencl")
            except RuntimeError as error:
                print(error)
        else:
            assert os.wait()[1] == 0
    """)
    assert re.match(r'(?s)True\na forked process.*device="cpu"', done.stdout)


def test_too_little_memory_is_an_exception():
    done = script("""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        X = np.random.default_rng(1).random((100_000, 2))
        try:
            clustering.knn(X, 16_000)
        except MemoryError as error:
            print(error, clustering.knn(X, 1)[1].shape)
    """)
    assert re.search(r"(?s)needs .* GiB.*\(100000, 1\)", done.stdout)


def test_it_needs_only_numpy_and_leaves_the_process_alone(monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", "none")
    code = """if True:
        import logging, signal, sys
        def handlers():
            caught = [line for line in open("/proc/self/status") if line.startswith("SigCgt")]
            return int(caught[0].split()[1], 16) % 2**31, signal.getsignal(2), logging.root.handlers[:]
        before = handlers()
        sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "subprocess"]))
        import clustering
        assert "numpy" not in sys.modules
        assert clustering.devices() == []
        assert clustering.AutoCluster().fit(clustering.read("data/coords.txt")).n_clusters_ == 3
        try:
            clustering.DBSCAN().predict([[1]])
        except ValueError as error:
            print(type(error).__name__, handlers() == before)
    """
    done = python("-c", code)
    assert (done.stdout, done.stderr) == ("NotFittedError True\n", "")


def test_all_that_is_public_has_a_docstring():
    for name in clustering.__all__:
        public = getattr(clustering, name)
        members = [getattr(public, own) for own in dir(public) if not own.startswith("_")]
        assert all(own.__doc__ for own in [public, *filter(callable, members)]), name


@pytest.mark.filterwarnings("ignore::clustering.ClusteringWarning")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manual_shows_what_happens(page, capsys):
    """A comment after `print` is what it prints."""
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text()))
    exec(code, {})  # noqa: S102
    shown = re.findall(r"print\(.*  # (.*)", code)
    assert shown and capsys.readouterr().out.splitlines() == shown
