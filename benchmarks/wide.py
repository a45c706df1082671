"""A Laplace fit with its sds on far more columns than rows, against scikit-learn's point estimate.

Both put N(0, 1) on each coefficient, which is scikit-learn's default, and it runs at its default
tolerance. Each column is a noisy reading of a few hidden factors, as a gene's expression is.
"""

import warnings

import numpy as np
from harness import best_seconds, extra_bytes, record
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import bayeslin as bl

ROWS, COLUMNS, FACTORS = 120, 30_000, 5


def factor_data():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((ROWS, FACTORS))
    X = rng.standard_normal((ROWS, COLUMNS)) + factors @ rng.normal(0, 0.3, (FACTORS, COLUMNS))
    return X, rng.random(ROWS) < expit(3 * factors[:, 0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    X, y = factor_data()
    model = bl.LogisticRegression(prior=bl.GaussianPrior(0, 1), inference="laplace")

    def ours():
        return model.fit(X, y).posterior_.sd

    own, peer = best_seconds(ours, lambda: LogisticRegression().fit(X, y), repeats=5)
    work = f"Laplace with sds on {ROWS} × {COLUMNS:,}"
    record(f"{work}, over `lbfgs`", own / peer, at_most=3, detail=f"{own:.2f} s, {peer:.2f} s")
    record(f"{work}: memory, over X's", extra_bytes(ours) / X.nbytes, at_most=10)
