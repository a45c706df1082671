"""Probit regression: is a penguin an Adelie, going by its flipper and its weight?

For probit regression the closed-form predictive is exact under a Gaussian posterior. Whatever gap
remains is therefore the Laplace approximation's own. A third of the birds are held out for scoring.
"""

import numpy as np

import bayeslin as bl


def _birds(held_out):
    X, species = bl.datasets.load("penguins")
    chosen = (np.arange(len(X)) % 3 == 0) == held_out
    y = species.where(species == "Adelie", "other")
    return X.loc[chosen, ["flipper_length_mm", "body_mass_g"]], y[chosen]


def data():
    return _birds(held_out=False)


def test_data():
    return _birds(held_out=True)


def classifier():
    return bl.ProbitRegression(inference="laplace")


def pymc_model(X, y):
    import pymc as pm

    standardised = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    with pm.Model(coords={"feature": X.columns}) as model:
        # A probit weight is about 1.6 times smaller than the logistic one for the same effect.
        intercept = pm.Normal("intercept", mu=0, sigma=5 / 1.6)
        coef = pm.Normal("coef", mu=0, sigma=2.5 / 1.6, dims="feature")
        p = pm.math.invprobit(intercept + standardised @ coef)
        pm.Bernoulli("y", p=p, observed=y == "other")
    return model
