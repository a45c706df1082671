"""Softmax regression: three cultivars of wine, by alcohol and flavanoids.

The data speak only of differences between the classes' weights, so the weights are compared
centred. Laplace places the boundaries well, and is too unsure away from them.
"""

import numpy as np

import bayeslin as bl


def data():
    X, y = bl.datasets.load("wine")
    return X[["alcohol", "flavanoids"]], y


def classifier():
    return bl.LogisticRegression(inference="laplace")


def pymc_model(X, y):
    import pymc as pm

    cultivars, labels = np.unique(y, return_inverse=True)
    design = np.column_stack([np.ones(len(X)), (X - X.mean()) / X.std(ddof=0)])
    with pm.Model(coords={"cultivar": cultivars, "term": ["intercept", *X.columns]}) as model:
        w = pm.Normal("w", mu=0, sigma=[5, 2.5, 2.5], dims=("cultivar", "term"))
        pm.Categorical("y", logit_p=design @ w.T, observed=labels)
    return model
