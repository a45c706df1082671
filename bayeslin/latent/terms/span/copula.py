"""A proposal for importance sampling that follows the skew of every row's score.

Wide rows are nearly independent, and each label cuts off one side of its own row's score. A
Gaussian proposal wastes a share of its draws on every row, and over a hundred rows next to none are
left. This one gives each score the marginal that EP implies, and joins them by EP's correlations.
"""

import numpy as np
from scipy import linalg
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtri, softmax

from bayeslin.data.rows import Rows
from bayeslin.inference.ep import FixedPoint
from bayeslin.inference.proposals import Copula
from bayeslin.inference.scalar_sites import cavities
from bayeslin.likelihoods.binary import BinaryLikelihood

# The normal scores at which each marginal's quantiles are tabulated.
_KNOTS = np.linspace(-4.5, 4.5, 181)
# A marginal is integrated over so many of its sds, and more finely where the link bends.
_SDS, _BEND = np.linspace(-14, 14, 1401), np.linspace(-20, 20, 401)


def copula_of_scores(likelihood: BinaryLikelihood, rows: Rows, ep: FixedPoint) -> Copula:
    """The rows' features are square, so that the scores determine the weights."""
    q = ep.q
    sd, cavity = np.sqrt(q.variance), cavities(q.mean, q.variance, rows.weights * ep.sites)
    quantiles = np.empty((len(rows), len(_KNOTS)))
    for n, (label, weight) in enumerate(zip(rows.labels, rows.weights, strict=True)):
        a = np.union1d(q.mean[n] + sd[n] * _SDS, _BEND)
        # The tilted distribution (10.206): the cavity times the row's own likelihood.
        log_density = -((a - cavity.mean[n]) ** 2) / (2 * cavity.variance[n])
        log_density += weight * likelihood.log_p(a, np.full(len(a), label))
        mass = cumulative_trapezoid(softmax(log_density), a, initial=0)
        quantiles[n] = np.interp(_KNOTS, ndtri((mass / mass[-1]).clip(1e-15, 1 - 1e-15)), a)
    if rows.offset is not None:
        quantiles -= rows.offset[:, None]
    # Only the part of a score that is linear in its g is correlated with the others.
    linear = quantiles @ (_KNOTS * softmax(-(_KNOTS**2) / 2))
    spread = rows.X @ q.posterior.root / linear[:, None]
    variances, axes = linalg.eigh(spread @ spread.T)
    variances = np.maximum(variances - np.mean(variances) + 1, variances / 2).clip(min=1e-12)
    # The symmetric root is the same whatever signs the eigenvectors came with.
    return Copula(axes * np.sqrt(variances) @ axes.T, _KNOTS, quantiles, rows.X)
