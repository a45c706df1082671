"""Separable data: setosa against versicolor irises, by the size of the sepal.

A line splits the classes without error, so maximum likelihood has no answer and only the prior
holds the weights back. The posterior is one-sided, and no Gaussian at its mode can follow it.
"""

import bayeslin as bl


def data():
    X, y = bl.datasets.load("iris")
    kept = y != "virginica"
    return X.loc[kept, ["sepal length (cm)", "sepal width (cm)"]], y[kept]


def classifier():
    return bl.LogisticRegression(prior=bl.GaussianPrior(mean=0, cov=25, standardize=True))


def pymc_model(X, y):
    import pymc as pm

    standardised = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    with pm.Model(coords={"feature": X.columns}) as model:
        intercept = pm.Normal("intercept", mu=0, sigma=5)
        coef = pm.Normal("coef", mu=0, sigma=5, dims="feature")
        pm.Bernoulli("y", logit_p=intercept + standardised @ coef, observed=y == "versicolor")
    return model
