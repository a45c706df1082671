"""Many rows, few columns: 4,000 simulated rows of four overlapping features.

With hundreds of rows for each weight the posterior is all but Gaussian. Laplace then gives what
NUTS gives, in a fraction of the time.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeslin as bl


def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((4000, 4)), columns=["a", "b", "c", "d"])
    return X, rng.random(len(X)) < expit(X @ [1.0, -0.7, 0.3, 0.0] - 0.5)


def classifier():
    return bl.LogisticRegression(prior=bl.GaussianPrior(mean=0, cov=4), inference="laplace")


def pymc_model(X, y):
    import pymc as pm

    with pm.Model(coords={"feature": X.columns}) as model:
        intercept = pm.Normal("intercept", mu=0, sigma=2)
        coef = pm.Normal("coef", mu=0, sigma=2, dims="feature")
        pm.Bernoulli("y", logit_p=intercept + X.to_numpy() @ coef, observed=y)
    return model
