"""An interaction and a spline: low birth weight in 300 simulated pregnancies.

Smoking matters more with age, and the risk is highest at both ends of the mother's weight. Few
rows lie at those ends, so the spline's outer weights are skewed, and Laplace misplaces them.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeslin as bl


def data(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    age, kilos = rng.uniform(16, 42, rows).round(), rng.triangular(42, 60, 100, rows).round()
    smoke = rng.random(rows) < 0.4
    score = -2 + smoke * (1 + 0.1 * (age - 29)) + ((kilos - 68) / 15) ** 2
    low = rng.random(rows) < expit(score)
    return pd.DataFrame({"age": age, "smoke": smoke, "kilos": kilos, "low": low}), None


def classifier():
    return bl.LogisticRegression(formula="low ~ age * smoke + bs(kilos, df=4)", inference="laplace")


def pymc_model(X, y):
    import pymc as pm
    from scipy.interpolate import BSpline

    kilos = X["kilos"].to_numpy()
    knots = [kilos.min()] * 4 + [np.median(kilos)] + [kilos.max()] * 4
    splines = BSpline.design_matrix(kilos, knots, 3).toarray()[:, 1:]
    # A number's prior is per sd, and smoking's on the difference that it makes.
    age, smoke = (X["age"] - X["age"].mean()) / X["age"].std(ddof=0), X["smoke"] - X["smoke"].mean()
    features = np.column_stack([age, smoke, splines / splines.std(axis=0), age * smoke])
    centred = features - features.mean(axis=0)
    with pm.Model() as model:
        intercept = pm.Normal("intercept", mu=0, sigma=5)
        slopes = pm.Normal("slopes", mu=0, sigma=2.5, shape=7)
        pm.Bernoulli("low", logit_p=intercept + centred @ slopes, observed=X["low"])
    return model
