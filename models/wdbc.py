"""Breast cancer: logistic regression on 30 measurements of cell nuclei.

With 569 rows the classes are still separable. The posterior is then skewed, its mode is not its
mean, and a Gaussian at the mode misplaces both the weights and the probabilities.
"""

import bayeslin as bl


def data():
    return bl.datasets.load("wdbc")


def classifier():
    return bl.LogisticRegression()


def pymc_model(X, y):
    import pymc as pm

    standardised = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    with pm.Model(coords={"feature": X.columns}) as model:
        intercept = pm.Normal("intercept", mu=0, sigma=5)
        coef = pm.Normal("coef", mu=0, sigma=2.5, dims="feature")
        pm.Bernoulli("y", logit_p=intercept + standardised @ coef, observed=y == "malignant")
    return model
