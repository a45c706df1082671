"""Ordinal regression: the bitterness of 72 glasses of wine, rated from 1 to 5.

Only five glasses are rated 1 and seven are rated 5, so the data bound the outer cut points better
from inside than from outside. That skew puts the mode nearer the middle of the scale than the mean.
Laplace's method sits at the mode: its top cut point is a third of an sd too low, and the upper end
of that interval half an sd. The default fit, skew EP, agrees with NUTS. It finds that warm crushing
multiplies the odds of a more bitter rating by 13 (4.8 to 38).
"""

import numpy as np
import pandas as pd

import bayeslin as bl

# How often each rating was given, by whether the crushing was warm and the juice met the skins.
# From Randall (1989), as R's ordinal package has it.
COUNTS = {
    (False, False): [4, 9, 5, 0, 0],
    (False, True): [1, 7, 8, 2, 0],
    (True, False): [0, 5, 8, 3, 2],
    (True, True): [0, 1, 5, 7, 5],
}


def data():
    rows = [(*key, y) for key, counts in COUNTS.items() for y in np.repeat(range(1, 6), counts)]
    table = pd.DataFrame(rows, columns=["warm", "contact", "rating"])
    return table[["warm", "contact"]], table["rating"]


def classifier():
    return bl.OrdinalRegression()


def pymc_model(X, y):
    import pymc as pm

    standardised = ((X - X.mean()) / X.std(ddof=0)).to_numpy(float)
    with pm.Model() as model:
        # The average score, measured from the average cut point, and the two slopes per sd. A
        # column's two values are two sds apart, so their difference has the weak prior's 2.5.
        beta = pm.Normal("beta", mu=0, sigma=np.array([5, 1.25, 1.25]))
        # Rayleigh's distribution of scale 5. Positive gaps keep the cut points in order.
        gaps = pm.Weibull("gaps", alpha=2, beta=5 * np.sqrt(2), shape=3)
        cuts = pm.math.concatenate([np.zeros(1), gaps.cumsum()])
        scores = beta[0] + standardised @ beta[1:]
        pm.OrderedLogistic("y", eta=scores, cutpoints=cuts - cuts.mean(), observed=y - 1)
    return model
