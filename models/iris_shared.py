"""Iris: three Gaussian classes with one covariance, so with linear boundaries.

The prior is conjugate and the fit is exact. Any gap from NUTS is therefore Monte Carlo error, and
the report shows what agreement looks like.
"""

import numpy as np

import bayeslin as bl


def data():
    return bl.datasets.load("iris")


def classifier():
    return bl.GaussianClassifier(covariance="shared")


def pymc_model(X, y):
    import pymc as pm
    import pytensor.tensor as pt

    species, labels = np.unique(y, return_inverse=True)
    d = X.shape[1]
    with pm.Model(coords={"species": species, "feature": X.columns}) as model:
        shares = pm.Dirichlet("shares", np.ones(len(species)), dims="species")
        pm.Categorical("y", shares, observed=labels)

        # Σ ~ inverse-Wishart(d + 2, a tenth of each column's variance), as Bartlett builds it.
        diagonal = pm.ChiSquared("diagonal", 3.0 + np.arange(d))
        below = pm.Normal("below", shape=d * (d - 1) // 2)
        bartlett = pt.diag(pt.sqrt(diagonal))[np.tril_indices(d, -1)].set(below)
        inverse = pt.linalg.solve_triangular(bartlett, np.eye(d), lower=True)
        chol = np.sqrt(X.var(ddof=0).to_numpy() / 10)[:, None] * inverse

        # kappa = 0.01, so the means spread ten times as far as the rows.
        means = pm.MvNormal(
            "means", X.mean().to_numpy(), chol=10 * chol, dims=("species", "feature")
        )
        pm.MvNormal("X", means[labels], chol=chol, observed=X.to_numpy())
    return model
