"""How far `partial_fit` ever leaves a default regression from one fit to the rows so far.

A stream's figure is its worst coefficient at its worst time, in posterior sds, up to any refusal.
The seeds are not those on which the rule for refusing was tuned.
"""

import argparse
import warnings

import numpy as np
from harness import record

import bayeslin as bl

# What the stream is like, its columns, its rows, and the rows of a batch.
STREAMS = [
    ("ordinary", 3, 40, 1),
    ("ordinary", 3, 300, 25),
    ("ordinary", 10, 300, 25),
    ("ordinary", 10, 2000, 200),
    ("ordinary", 25, 200, 25),
    ("ordinary", 50, 1000, 200),
    ("correlated", 10, 400, 50),
    ("flags", 8, 400, 50),
    ("levels", 40, 3000, 500),
    ("constant at first", 3, 300, 25),
    ("three classes", 3, 150, 25),
    ("rare", 3, 100, 1),
    ("rare", 3, 500, 25),
    ("rare", 3, 2000, 200),
    ("rare", 5, 500, 25),
    ("rare", 10, 300, 25),
    ("rare", 10, 2000, 200),
    ("rare, skewed columns", 3, 300, 25),
    ("rare, skewed columns", 10, 300, 25),
    ("rare, skewed columns", 10, 1000, 100),
    ("sorted by a column", 3, 300, 25),
    ("sorted by label", 3, 300, 25),
    ("sorted by label", 5, 2000, 200),
    ("sorted by label", 10, 12_000, 1000),
    ("flags, sorted by label", 8, 1200, 100),
    ("drifting", 3, 500, 50),
    ("drifting", 3, 8000, 1000),
]


def stream(kind, columns, rows, seed):
    rng = np.random.default_rng(seed + 2000)
    X = rng.standard_normal((rows, columns))
    X = np.expm1(0.7 * X) if "skewed" in kind else X
    if "correlated" in kind:
        X[:, 2:] = X[:, 2:] / 4 + X[:, :1]
    if "levels" in kind:
        X[:, 2:] = rng.zipf(1.3, (rows, 1)) % (columns - 1) == np.arange(1, columns - 1)
    if "flags" in kind:
        X[:, 2:] = X[:, 2:] > np.linspace(0, 2, columns - 2)
    X[: rows // 5 * ("constant" in kind), 1] = 0
    slope = 1 + np.linspace(-2, 2, rows) * (kind == "drifting")
    scores = slope * X[:, 0] + X[:, 1] / 2 - 4 * ("rare" in kind)
    y = (scores + rng.logistic(size=rows) > 0).astype(int)
    if kind == "three classes":
        y = (np.column_stack([scores, 0 * scores, X[:, 2]]) + rng.gumbel(size=(rows, 3))).argmax(1)
    key = {"sorted by a column": X[:, 0], "sorted by label": y}.get(
        kind.split(", ")[-1], np.arange(rows)
    )
    order = key.argsort(kind="stable")
    return X[order], y[order]


def worst_shift(X, y, size, inference):
    """And whether the stream was refused."""
    model, classes, worst = bl.LogisticRegression(inference=inference), np.unique(y), 0.0
    for end in range(size, len(y) + 1, size):
        try:
            model.partial_fit(X[end - size : end], y[end - size : end], classes)
        except ValueError:
            return worst, True
        has_all = len(set(y[:end])) == len(classes) and X[:end].std(axis=0).all()
        if has_all and end % 5 == 0:
            whole = bl.LogisticRegression(prior="weak", inference=inference).fit(X[:end], y[:end])
            gaps = (model.posterior_.mean - whole.posterior_.mean) / whole.posterior_.sd
            worst = max(worst, abs(gaps).max())
    return worst, False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--inference", choices=["ep", "laplace"], default="ep")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for kind, columns, rows, size in STREAMS:
        tables = (stream(kind, columns, rows, seed) for seed in range(options.seeds))
        found = [worst_shift(X, y, size, options.inference) for X, y in tables if y.any()]
        shifts, refused = np.transpose(found)
        detail = (
            f"median {np.median(shifts):.1f}; of {len(shifts)}, {(shifts > 1).sum()} over an sd"
        )
        work = f"partial_fit, {kind}, {columns} columns, batches of {size}: worst shift in sds"
        record(work, shifts.max(), at_most=1, detail=f"{detail} and {refused.sum():.0f} refused")
