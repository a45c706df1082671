"""Dose and response: deaths among 20 animals at each of six doses, in a made-up table.

The counts are fitted as they stand, with no row for each animal. With 120 trials for two weights,
the posterior is only a little skewed. Laplace gets the probabilities right, and still misplaces the
ends of the intervals.
"""

import pandas as pd

import bayeslin as bl


def data():
    return pd.DataFrame({"dose": range(1, 7), "dead": [2, 4, 9, 11, 15, 18], "n": 20}), None


def classifier():
    return bl.LogisticRegression(formula="cbind(dead, n - dead) ~ log(dose)", inference="laplace")


def pymc_model(X, y):
    import numpy as np
    import pymc as pm
    from scipy.special import comb

    log_dose = np.log(X["dose"].to_numpy())
    standardised = (log_dose - log_dose.mean()) / log_dose.std()
    with pm.Model() as model:
        intercept = pm.Normal("intercept", mu=0, sigma=5)
        slope = pm.Normal("slope", mu=0, sigma=2.5)
        pm.Binomial("dead", n=X["n"], logit_p=intercept + slope * standardised, observed=X["dead"])
        # bayeslin's likelihood is that of the single trials. This constant is all that differs.
        pm.Potential("orderings", pm.math.constant(-np.log(comb(X["n"], X["dead"])).sum()))
    return model
