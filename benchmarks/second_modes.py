"""Verdicts on posteriors with a known second mode: python benchmarks/second_modes.py [COUNT]

Each has one to five parameters under a Gaussian prior, and a second mode with 1% to 50% of the
mass. The truth comes from exact draws. Half the models have an initval at the heavier mode. The
numbers are data, so each of the fifteen graphs is compiled once.
"""

import contextlib
import io
import sys
import warnings
from collections import Counter
from functools import cache

import numpy as np
import pymc as pm
from harness import record
from scipy import optimize, special, stats

import bayeslin as bl
from bayeslin.inference import tolerances

DRAWS = 400_000
KINDS = ("square", "outlier", "mixture")


@cache
def graph(kind, size):
    def data(name, *shape):
        return pm.Data(name, np.ones(shape))

    with pm.Model() as model:
        x = pm.Normal("x", data("centre", size), data("spread", size), shape=size)
        if kind == "mixture":
            z = (data("whiten", 2, size, size) * (x - data("means", 2, size))[:, None]).sum(axis=2)
            pm.Potential("y", pm.math.logsumexp(data("logs", 2) - (z**2).sum(axis=1) / 2))
        elif kind == "square":
            pm.Normal("y", (data("a", size) * x).sum() ** 2, data("noise"), observed=data("seen"))
        else:
            pm.StudentT(
                "y",
                nu=4,
                mu=(data("a", size) * x).sum(),
                sigma=data("noise"),
                observed=data("seen"),
            )
    return model


def projected(kind, size, mass, rng):
    """One datum on u = a·x, whose prior is N(c, 1): its square, or u itself with t noise."""
    u = np.linspace(-16, 16, 320_001)
    if kind == "square":
        root = rng.uniform(0.3, 3)
        seen, noise = root**2, 2 * root**2 * 10 ** rng.uniform(-2, -0.7)
        likelihood, bracket = stats.norm.logpdf(seen, u**2, noise), (0, 10)
        valley = 0.0
    else:
        seen, noise = 0.0, 10 ** rng.uniform(-2.5, -1.3)
        likelihood, bracket = stats.t.logpdf(seen, 4, u, noise), (4.6, 11)
        valley = 0.8

    def weights(c):
        return special.softmax(likelihood - (u - c) ** 2 / 2)

    if mass:
        # Either side may be the lighter, but mirror images need only one of them tried.
        below = mass if kind == "square" or rng.random() < 0.5 else 1 - mass
        c = optimize.brentq(lambda c: weights(c)[u < valley].sum() - below, *bracket, xtol=1e-4)
    else:
        c = 12 / root if kind == "square" else rng.uniform(0, 2)
    spread, unit = 10 ** rng.uniform(-1, 1, size), rng.standard_normal(size)
    unit /= np.linalg.norm(unit)
    offset, z = rng.normal(size=size), rng.standard_normal((DRAWS, size))
    offset += (c - offset @ unit) * unit
    z += offset
    z += np.outer(rng.choice(u, DRAWS, p=weights(c)) - z @ unit, unit)
    numbers = {"centre": offset * spread, "spread": spread, "a": unit / spread}
    return numbers | {"seen": seen, "noise": noise}, z * spread


def mixture(size, mass, rng):
    """Two Gaussians of unlike shapes, 5 to 60 sds apart. Either may be twice as wide."""
    spread = 10 ** rng.uniform(-1, 1, size)
    width = 10 ** rng.uniform(-1.7, -0.7)
    way = rng.standard_normal(size)
    way *= width * min(5 * 12 ** rng.random(), 3 / width) / np.linalg.norm(way)
    means = rng.normal(0, 0.7, size) + np.outer([0, 1], way)
    turns = [np.linalg.qr(rng.standard_normal((size, size)))[0] for _ in means]
    widths = width * 2 ** rng.uniform(-0.5, 0.5, (2, size))
    widths[1] *= 2 ** rng.uniform(-1, 1)
    whiten = turns / widths[:, :, None]
    logs, parts = [], []
    for share, mean, matrix in zip([1 - mass, mass], means, whiten, strict=True):
        precision = matrix.T @ matrix
        cov = np.linalg.inv(precision + np.eye(size))
        centre = cov @ precision @ mean
        evidence = np.linalg.slogdet(cov)[1] - (mean - centre) @ precision @ mean
        logs.append(np.log(share) - evidence / 2 if share else -1e9)
        parts.append(rng.multivariate_normal(centre, cov, round(share * DRAWS)))
    numbers = {"centre": np.zeros(size), "spread": spread, "logs": np.array(logs)}
    numbers |= {"means": means * spread, "whiten": whiten / spread}
    return numbers, rng.permutation(np.vstack(parts)) * spread


def truly_agrees(fit, exact):
    """By question."""
    mean, sd, levels = exact.mean(axis=0), exact.std(axis=0), [0.025, 0.975]
    ends = abs(fit.quantile(levels) - np.quantile(exact, levels, axis=0)) / sd
    return {
        "coefficients": (abs(fit.mean - mean) / sd).max() <= tolerances.SHIFT
        and abs(fit.sd / sd - 1).max() <= tolerances.SD_RATIO,
        "intervals": ends.max() <= tolerances.INTERVAL,
    }


def run(number, has_second):
    rng = np.random.default_rng([number, has_second])
    kind, size = KINDS[number % 3], 1 + number % 5
    mass = 0.01 * 50 ** rng.random() * has_second
    numbers, exact = (
        mixture(size, mass, rng) if kind == "mixture" else projected(kind, size, mass, rng)
    )
    model = graph(kind, size)
    pm.set_data(numbers, model=model)
    model.set_initval(model["x"], np.median(exact, axis=0) if number % 2 else None)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        result = bl.compare(model, random_state=number)
    found = Counter({"untrusted": not result.trusted, "found": result.second_mode is not None})
    for question, agrees in truly_agrees(result.records["laplace"].posterior, exact).items():
        verdict = result.verdict(question)
        found[question, verdict] += 1
        if verdict == ("differs" if agrees else "agrees"):
            found[f"false {verdict}"] += 1
            print(f"False {verdict}: {number}, {kind}, {size}, {mass:.1%}, {question}", flush=True)
    return found


def verdicts(found):
    return "; ".join(
        f"{question}: "
        + ", ".join(f"{found[question, v]} {v}" for v in ("differs", "inconclusive", "agrees"))
        for question in ("coefficients", "intervals")
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    two = sum((run(number, True) for number in range(count)), Counter())
    detail = f"second mode found in {two['found']}; {verdicts(two)}"
    record(f"False “agrees” on {count} posteriors", two["false agrees"], at_most=0, detail=detail)
    record(f"False “differs” on {count} posteriors", two["false differs"], at_most=0)
    one = sum((run(number, False) for number in range(count // 10)), Counter())
    work = f"Untrusted references on {count // 10} posteriors with no second mode that matters"
    record(work, one["untrusted"], at_most=0, detail=verdicts(one))
