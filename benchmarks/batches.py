"""How far `partial_fit` leaves a regression from one fit to all the rows.

The prior is N(0, 2.5²) on every weight, so that freezing "auto" plays no part. Each figure is the
worst over the weights, or over the rows, and the median over five data sets.
"""

import numpy as np
from harness import logistic_data, record

import bayeslin as bl

ROWS, COLUMNS = 10_000, 10
PRIOR = bl.GaussianPrior(0, 2.5**2)


def errors(seed, size):
    X, y = logistic_data(ROWS, COLUMNS, seed)
    whole, pieces = bl.LogisticRegression(prior=PRIOR).fit(X, y), bl.LogisticRegression(prior=PRIOR)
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
    for size in 5000, 1000, 100:
        shift, sd, gap, evidence = np.median([errors(s, size) for s in range(0, 10, 2)], 0)
        detail = f"sd off by {sd:.1%}, probability by {gap:.2g}, ln evidence by {evidence:.2g}"
        record(f"partial_fit, batches of {size:,}: shift in sds", shift, detail=detail)
