"""Timing and reporting shared by the benchmarks. Every figure is a ratio within one run.

On a busy machine, set CLOCK=cpu to compare processor time in place of the time on the wall.
"""

import os
import subprocess
import tarfile
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy.special import expit

ROOT = Path(__file__).resolve().parents[1]
# For the top of an R script, which is then timed by the same clock as we are.
R_SECONDS = """
seconds <- function(job) sum(system.time(job)[if (Sys.getenv("CLOCK") == "cpu") 1:2 else 3])
"""


def clock():
    """Seconds. Processor time includes that of any child processes that have ended."""
    if os.environ.get("CLOCK") == "cpu":
        return time.process_time() + sum(os.times()[2:4])
    return time.perf_counter()


@contextmanager
def source_at(commit):
    """A folder that holds the package as it was at a commit."""
    archive = subprocess.check_output(["git", "archive", commit, "bayeslin"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        yield folder


def best_seconds(*jobs, repeats=3):
    """The best time of each job. They take turns, so that a busy spell hits them alike."""
    best = [np.inf] * len(jobs)
    for _ in range(repeats):
        for place, job in enumerate(jobs):
            start = clock()
            job()
            best[place] = min(best[place], clock() - start)
    return best


def extra_bytes(job):
    """The most memory that `job` holds at once, beyond what was held before it."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def record(work, figure, *, at_least=None, at_most=None, detail=""):
    """Print one row of the results table, and whether it meets its target."""
    target = outcome = ""
    if at_least is not None:
        target, outcome = f"≥ {at_least:g}", "met" if figure >= at_least else "**missed**"
    if at_most is not None:
        target, outcome = f"≤ {at_most:g}", "met" if figure <= at_most else "**missed**"
    print(f"| {work} | {figure:.3g} | {target} | {outcome} | {detail} |", flush=True)


def correlated_columns(rows, columns, seed=0):
    """Unit-variance columns, each correlated 0.9 with its neighbours."""
    X = np.random.default_rng(seed).standard_normal((rows, columns))
    for j in range(1, columns):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    return X


def logistic_data(rows, columns, seed=0):
    X = correlated_columns(rows, columns, seed)
    rng = np.random.default_rng(seed + 1)
    weights = rng.standard_normal(columns) * 2 / np.sqrt(columns)
    return X, (rng.random(rows) < expit(X @ weights - 0.5)).astype(int)
