"""A basis expansion: one class inside a ring of the other, with nine Gaussian bumps as features.

The model is still linear in its weights, so every method applies, while its boundary in the two
original features is a closed curve.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.pipeline import make_pipeline

import bayeslin as bl

CENTRES = [[a, b] for a in (-1.5, 0.0, 1.5) for b in (-1.5, 0.0, 1.5)]


def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (150, 2)), columns=["x1", "x2"])
    outside = rng.random(len(X)) < expit(6 * (np.hypot(X["x1"], X["x2"]) - 1.3))
    return X, np.where(outside, "outside", "inside")


def classifier():
    return make_pipeline(
        bl.GaussianBasis(centres=CENTRES, widths=1.0),
        bl.LogisticRegression(prior=bl.GaussianPrior(mean=0, cov=25)),
    )


def pymc_model(X, y):
    import pymc as pm

    phi = np.exp(-((X.to_numpy()[:, None] - CENTRES) ** 2).sum(axis=2) / 2)
    with pm.Model() as model:
        intercept = pm.Normal("intercept", mu=0, sigma=5)
        coef = pm.Normal("coef", mu=0, sigma=5, shape=len(CENTRES))
        pm.Bernoulli("y", logit_p=intercept + phi @ coef, observed=y == "outside")
    return model
