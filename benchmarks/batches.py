"""How far `partial_fit` leaves Laplace regression from one fit to all the rows.

The prior is N(0, 2.5²) on every weight, so that freezing "auto" plays no part. Each figure is the
worst over the weights, or over the rows, and the median over five data sets.
"""

import warnings

import numpy as np
from harness import logistic_data, record

import bayeslin as bl

ROWS, COLUMNS = 10_000, 10


def errors(seed, size, by_label):
    X, y = logistic_data(ROWS, COLUMNS, seed)
    if by_label:
        X, y = X[y.argsort()], np.sort(y)
    whole, pieces = (
        bl.LogisticRegression(prior=bl.GaussianPrior(0, 2.5**2), inference="laplace")
        for _ in range(2)
    )
    whole.fit(X, y)
    for start in range(0, ROWS, size):
        pieces.partial_fit(X[start : start + size], y[start : start + size], classes=[0, 1])
    found, expected = pieces.posterior_, whole.posterior_
    return (
        np.abs((found.mean - expected.mean) / expected.sd).max(),
        np.abs(found.sd / expected.sd - 1).max(),
        np.abs(pieces.predict_proba(X) - whole.predict_proba(X)).max(),
        abs(pieces.log_evidence_ - whole.log_evidence_),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for size, by_label in [(5000, False), (1000, False), (100, False), (10, False), (1000, True)]:
        shift, sd, gap, evidence = np.median(
            [errors(s, size, by_label) for s in range(0, 10, 2)], 0
        )
        order = "sorted by label" if by_label else "shuffled"
        detail = f"sd off by {sd:.1%}, probability by {gap:.2g}, ln evidence by {evidence:.2g}"
        record(f"partial_fit, batches of {size:,}, {order}: shift in sds", shift, detail=detail)
