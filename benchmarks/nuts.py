"""The NUTS reference against the same model written plainly, and the cost of a whole report."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import arviz_stats
import numpy as np
import nutpie
import pymc as pm
from harness import best_seconds, logistic_data, record
from threadpoolctl import threadpool_limits

import bayeslin as bl

PLAIN_SCRIPT = """
import pymc as pm
from sklearn.datasets import load_breast_cancer

X, y = load_breast_cancer(return_X_y=True)
X = (X - X.mean(axis=0)) / X.std(axis=0)
with pm.Model():
    intercept = pm.Normal("intercept", 0, 5)
    coef = pm.Normal("coef", 0, 2.5, shape=30)
    pm.Bernoulli("y", logit_p=intercept + X @ coef, observed=y)
    pm.sample(1000, chains=4, cores=2, nuts_sampler="pymc", random_seed=0, progressbar=False)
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


def plain_rate(compiled, seed):
    start = time.perf_counter()
    # As for ours: the chains already fill the cores.
    with threadpool_limits(1, "blas"):
        trace = nutpie.sample(compiled, draws=1000, chains=4, seed=seed, progress_bar=False)
    seconds = time.perf_counter() - start
    found = trace["posterior"]
    weights = np.concatenate([found["intercept"].values[:, :, None], found["coef"].values], axis=2)
    if weights.ndim == 4:
        # Only the weights centred over classes are identified, and only those are reported.
        weights = weights - weights.mean(axis=-1, keepdims=True)
    return smallest_ess(weights.reshape(4, 1000, -1)) / seconds


def our_rates(X, y, seed):
    """For the Laplace fit, tuning and sampling; and for `fit`, which adds ArviZ's diagnostics."""
    model = bl.LogisticRegression(inference=bl.NUTS(progress=False), random_state=seed)
    sampling, whole = best_seconds(
        lambda: model.inference.fit(model._describe(model._read_training(X, y)), seed),
        lambda: model.fit(X, y),
        repeats=1,
    )
    ess = smallest_ess(model.posterior_.draws)
    return ess / sampling, ess / whole


def ess_per_second(name, X, y, target, seeds=5):
    compiled = nutpie.compile_pymc_model(plain_model(X, y))
    our_rates(X, y, 0)
    rates = [(*our_rates(X, y, seed), plain_rate(compiled, seed)) for seed in range(seeds)]
    ours, with_diagnostics, plain = np.median(rates, axis=0)
    record(
        f"NUTS, {name}: smallest bulk ESS per second over the plain model's",
        ours / plain,
        at_least=target,
        detail=f"{ours:,.0f} against {plain:,.0f}",
    )
    record("the same, with the time of our diagnostics added", with_diagnostics / plain)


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
        peak_bytes("-c", PLAIN_SCRIPT)
        peak = peak_bytes(*report)
        ours, plain = best_seconds(
            lambda: peak_bytes(*report), lambda: peak_bytes("-c", PLAIN_SCRIPT), repeats=2
        )
        size = out.stat().st_size
    detail = f"{ours:.0f} s against {plain:.0f} s"
    record("wdbc report: time over a bare `pm.sample`", ours / plain, at_most=1.5, detail=detail)
    record("wdbc report: peak memory, GB", peak / 1e9, at_most=1.5)
    record("wdbc report: size, MB", size / 1e6, at_most=2)


if __name__ == "__main__":
    whole_report()
    ess_per_second("wdbc", *bl.datasets.load("wdbc"), target=10)
    ess_per_second("5,000 × 30", *logistic_data(5000, 30), target=10, seeds=1)
    ess_per_second("wine", *bl.datasets.load("wine"), target=5)
