"""The NUTS reference against the same model written plainly, and the time to a verdict.

Name any of `PARTS` as arguments to run only those.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import arviz_stats
import numpy as np
import nutpie
import pymc as pm
from harness import ROOT, best_seconds, clock, logistic_data, record
from threadpoolctl import threadpool_limits

import bayeslin as bl

PLAIN_SCRIPT = """
import sys

import pymc as pm
from sklearn.datasets import load_breast_cancer

X, y = load_breast_cancer(return_X_y=True)
X = (X - X.mean(axis=0)) / X.std(axis=0)
with pm.Model():
    intercept = pm.Normal("intercept", 0, 5)
    coef = pm.Normal("coef", 0, 2.5, shape=30)
    pm.Bernoulli("y", logit_p=intercept + X @ coef, observed=y)
    steps = int(sys.argv[1])
    pm.sample(
        steps, tune=steps, chains=4, cores=2, nuts_sampler="pymc", random_seed=0, progressbar=False
    )
"""


def plain_model(X, y):
    X = np.asarray(X)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    classes, labels = np.unique(y, return_inverse=True)
    per_class = (len(classes),) if len(classes) > 2 else ()
    with pm.Model() as model:
        intercept = pm.Normal("intercept", 0, 5, shape=per_class)
        coef = pm.Normal("coef", 0, 2.5, shape=(X.shape[1], *per_class))
        observed = pm.Categorical if per_class else pm.Bernoulli
        observed("y", logit_p=intercept + X @ coef, observed=labels)
    return model


def smallest_ess(draws):
    """Of an array shaped (chain, draw, parameter)."""
    return arviz_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min()


def plain_rate(compiled, draws, seed):
    start = clock()
    # As for ours: the chains already fill the cores.
    with threadpool_limits(1, "blas"):
        trace = nutpie.sample(compiled, draws=draws, chains=4, seed=seed, progress_bar=False)
    seconds = clock() - start
    found = trace["posterior"]
    weights = np.concatenate([found["intercept"].values[:, :, None], found["coef"].values], axis=2)
    if weights.ndim == 4:
        # Only the weights centred over classes are identified, and only those are reported.
        weights = weights - weights.mean(axis=-1, keepdims=True)
    return smallest_ess(weights.reshape(4, draws, -1)) / seconds


def our_rate(X, y, draws, seed):
    """Of the whole fit: Laplace's, tuning, sampling and the diagnostics."""
    model = bl.LogisticRegression(inference=bl.NUTS(draws=draws, progress=False), random_state=seed)
    (seconds,) = best_seconds(lambda: model.fit(X, y), repeats=1)
    return smallest_ess(model.posterior_.draws) / seconds


def ess_per_second(name, X, y, target, draws=1000, seeds=3):
    compiled = nutpie.compile_pymc_model(plain_model(X, y))
    our_rate(X, y, 1000, 0)  # This compiles.
    rates = [(our_rate(X, y, draws, s), plain_rate(compiled, draws, s)) for s in range(seeds)]
    ours, plain = np.median(rates, axis=0)
    record(
        f"NUTS, {name}, 4 × {draws:,} draws: smallest bulk ESS per second over the plain model's",
        ours / plain,
        at_least=target,
        detail=f"{ours:,.0f} against {plain:,.0f}",
    )


def in_new_process(job, *arguments):
    """The seconds that a function of this file takes in a process that has only imported it."""
    script = (
        f"import sys; sys.path += [{str(ROOT / 'benchmarks')!r}, {str(ROOT)!r}]; import nuts;"
        f"start = nuts.clock(); nuts.{job.__name__}(*{arguments!r}); print(nuts.clock() - start)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return float(run.stdout.split()[-1])


def compare_small(seed):
    bl.compare(
        bl.LogisticRegression(inference="laplace"), *logistic_data(100, 7, seed), random_state=0
    )


def sample_small_plainly():
    compiled = nutpie.compile_pymc_model(plain_model(*logistic_data(100, 7)))
    nutpie.sample(compiled, draws=1000, chains=4, seed=0, progress_bar=False)


def first_compare(tables=5):
    # These first runs warm the compile cache.
    in_new_process(compare_small, 0), in_new_process(sample_small_plainly)
    plain = in_new_process(sample_small_plainly)
    # A table with a gap near its tolerance takes 16 times the draws.
    ours = [in_new_process(compare_small, seed) for seed in range(tables)]
    record(
        f"a first `compare` on 100 × 7, over nutpie's plain compile and run; median of {tables}",
        np.median(ours) / plain,
        at_most=0.6,
        detail=f"{min(ours):.1f} to {max(ours):.1f} s against {plain:.1f} s",
    )
    record("the same, for the slowest of those tables", max(ours) / plain)


def peak_bytes(*arguments):
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return usage.ru_maxrss * 1024


def whole_report():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "wdbc.html")
        report = ("-m", "bayeslin", "report", "wdbc", "--methods", "laplace", "--out", out)
        # These first runs warm the compile cache.
        peak_bytes("-c", PLAIN_SCRIPT, "10")
        peak = peak_bytes(*report)
        ours, plain = best_seconds(
            lambda: peak_bytes(*report), lambda: peak_bytes("-c", PLAIN_SCRIPT, "1000"), repeats=3
        )
        size = out.stat().st_size
    detail = f"{ours:.0f} s against {plain:.0f} s"
    record("wdbc report: time over a bare `pm.sample`", ours / plain, at_most=0.3, detail=detail)
    record("wdbc report: peak memory, GB", peak / 1e9, at_most=1.5)
    record("wdbc report: size, MB", size / 1e6, at_most=2)


PARTS = {
    "compare": first_compare,
    "report": whole_report,
    "wdbc": lambda: ess_per_second("wdbc", *bl.datasets.load("wdbc"), 12),
    "wine": lambda: ess_per_second("wine", *bl.datasets.load("wine"), 6),
    "long": lambda: ess_per_second("wdbc", *bl.datasets.load("wdbc"), 12, 16_000, seeds=1),
    "tall": lambda: ess_per_second("5,000 × 30", *logistic_data(5000, 30), 10, seeds=1),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
