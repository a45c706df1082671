"""Challenger: O-ring damage against launch temperature, on the 23 flights before the accident.

Even with two weights, 23 rows leave the posterior lopsided. Laplace then understates how steeply
the risk rises in the cold.
"""

import bayeslin as bl


def data():
    return bl.datasets.load("challenger")


def classifier():
    return bl.LogisticRegression(inference="laplace")


def pymc_model(X, y):
    import pymc as pm

    temperature = X["temperature"].to_numpy()
    standardised = (temperature - temperature.mean()) / temperature.std()
    with pm.Model() as model:
        intercept = pm.Normal("intercept", mu=0, sigma=5)
        slope = pm.Normal("slope", mu=0, sigma=2.5)
        pm.Bernoulli("y", logit_p=intercept + slope * standardised, observed=y == "damaged")
    return model
