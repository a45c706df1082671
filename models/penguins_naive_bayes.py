"""Penguins: naive Bayes with three families in one model.

The bill's measurements are normal, body mass is gamma, and the flipper is known only as long or
not. The gamma has no conjugate prior, so its part is a Laplace fit and the others are exact.
"""

import numpy as np

import bayeslin as bl

BILL = ["bill_length_mm", "bill_depth_mm"]


def data():
    X, y = bl.datasets.load("penguins")
    return X[BILL].assign(mass_kg=X["body_mass_g"] / 1000, long=X["flipper_length_mm"] > 195), y


def classifier():
    mass = bl.families.Gamma(prior=bl.families.GammaPrior(shape=[1, 2], rate=[0.005, 0.5]))
    return bl.NaiveBayes(family={tuple(BILL): "normal", "mass_kg": mass, "long": "bernoulli"})


def pymc_model(X, y):
    import pymc as pm

    species, labels = np.unique(y, return_inverse=True)
    bill = X[BILL].to_numpy()
    with pm.Model(coords={"species": species, "bill": BILL}) as model:
        pm.Categorical("y", pm.Dirichlet("shares", np.ones(len(species))), observed=labels)

        dims = ("species", "bill")
        variance = pm.InverseGamma("variance", 1.5, bill.var(axis=0) / 20, dims=dims)
        mean = pm.Normal("mean", bill.mean(axis=0), 10 * variance**0.5, dims=dims)
        pm.Normal("bill_mm", mean[labels], variance[labels] ** 0.5, observed=bill)

        shape = pm.Gamma("shape", 1, np.float64(0.005), dims="species")
        mean_mass = pm.Gamma("mean_mass", 2, 0.5, dims="species")
        pm.Gamma("mass_kg", shape[labels], (shape / mean_mass)[labels], observed=X["mass_kg"])

        chance = pm.Beta("chance", 1, 1, dims="species")
        pm.Bernoulli("long", chance[labels], observed=X["long"].astype(int))
    return model
