"""Small groups: 300 simulated patients, each seen four times, who differ a great deal.

Most patients have the same outcome at every visit, so the posterior of a patient's own effect is
lopsided. Laplace's method takes it for a Gaussian, and misplaces the intercept and the sd between
patients. Quadrature integrates the same effects properly, and agrees with NUTS.
"""

import numpy as np
import pandas as pd

import bayeslin as bl


def data():
    rng = np.random.default_rng(0)
    patient, visit = np.divmod(np.arange(1200), 4)
    X = pd.DataFrame({"visit": visit, "treated": patient % 2, "patient": patient})
    scores = -2.5 - 0.2 * X.visit - 0.5 * X.treated + rng.normal(0, 2.2, 300)[patient]
    return X, (rng.logistic(size=len(X)) < scores).rename("symptoms")


def classifier():
    return bl.LogisticRegression(formula="~ visit + treated + (1 | patient)", inference="laplace")


def pymc_model(X, y):
    import pymc as pm

    columns = X[["visit", "treated"]].to_numpy()
    columns = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    with pm.Model() as model:
        # Treatment has an sd of 2.5 on its difference, which is two sds of its column.
        beta = pm.Normal("beta", mu=0, sigma=np.array([5, 2.5, 1.25]))
        sd = pm.HalfNormal("sd", sigma=2.5)
        unit = pm.Normal("unit", shape=X.patient.nunique())
        scores = beta[0] + columns @ beta[1:] + sd * unit[X.patient.to_numpy()]
        pm.Bernoulli("y", logit_p=scores, observed=y)
    return model
