"""A smooth: which penguins are Chinstraps, from the length of the flipper alone.

Chinstraps are the middle species, so the curve rises and falls. None has a flipper over 212 mm, and
there the data bound the curve from above only. Its posterior has a long tail downwards, which
Laplace's method lacks: it puts the curve too high at the long flippers, and the top of its band a
whole sd too high. The default fit, skew EP, follows that tail and agrees with NUTS.
"""

import numpy as np
from scipy import linalg
from scipy.interpolate import CubicSpline

import bayeslin as bl

# Those that s(flipper_length_mm, k=6) chooses.
KNOTS = [172, 185, 196, 208, 219, 231]


def data():
    X, y = bl.datasets.load("penguins")
    return X[["flipper_length_mm"]], (y == "Chinstrap").rename("chinstrap")


def classifier():
    return bl.LogisticRegression(formula="~ s(flipper_length_mm, k=6)")


def bends(x):
    """The curves that are orthonormal under ∫f″g″, less their lines, and uncorrelated over x."""
    splines = CubicSpline(KNOTS, np.eye(len(KNOTS)), bc_type="natural")
    second = splines(np.linspace(KNOTS[0], KNOTS[-1], 100_001), nu=2)
    sizes, axes = linalg.eigh(second.T @ second)
    # The last two rows are at the first knot and the middle one, which settle each sign.
    at = np.append(x, [KNOTS[0], KNOTS[3]])
    curves, lines = splines(at) @ axes[:, 2:] / np.sqrt(sizes[2:]), np.vander(at, 2)
    curves -= lines @ linalg.lstsq(lines[:-2], curves[:-2])[0]
    variances, turn = linalg.eigh(np.cov(curves[:-2].T, bias=True))
    curves = curves @ turn / np.sqrt(variances.sum())
    return curves[:-2] * np.sign(curves[-2] - curves[-1])


def pymc_model(X, y):
    import pymc as pm

    x = X.flipper_length_mm.to_numpy(float)
    with pm.Model() as model:
        # The average score, the line's slope per sd, and the four bends.
        beta = pm.Normal("beta", mu=0, sigma=np.array([5, 2.5, 1, 1, 1, 1]))
        sd = pm.HalfStudentT("sd", nu=3, sigma=2.5)
        scores = beta[0] + beta[1] * (x - x.mean()) / x.std() + sd * (bends(x) @ beta[2:])
        pm.Bernoulli("y", logit_p=scores, observed=y)
    return model
