"""The marginal likelihood by adaptive Gauss–Hermite quadrature, for one factor with one term.

Each group's integral is over one number u. Its nodes are û + s x, where û and s are the mean and
sd of Laplace's Gaussian and x are the nodes for a standard normal.
"""

from functools import cache

import numpy as np
from scipy.special import roots_hermitenorm

from bayeslin._util.arrays import Array
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.laplace import ConditionalEffects, EffectMode, Integral
from bayeslin.latent.terms.groups.model import MixedModel, summed


@cache
def hermite_rule(count: int) -> tuple[Array, Array]:
    """Nodes x and log weights, such that ∫ g(x) dx / √(2π) ≈ Σ weight g(x)."""
    x, weights = roots_hermitenorm(count)
    return x, np.log(weights / weights.sum()) + x**2 / 2


def quadrature_integral(model: MixedModel, mode: EffectMode, nodes: int) -> Integral:
    codes, by_group = model.groupings[0].codes, model.membership
    v, laplace_variance = mode.loadings[:, 0], mode.inverse.first[:, 0, 0]
    x, log_weights = hermite_rule(nodes)
    steps = np.sqrt(laplace_variance)[:, None] * x
    u = mode.u[:, None] + steps
    values, slopes, curvatures = model.row_terms(mode.scores[..., None], v[:, None] * steps[codes])

    log_terms = by_group @ values - u**2 / 2 + log_weights
    top = log_terms.max(axis=1)
    shares = np.exp(log_terms - top[:, None])
    totals = shares.sum(axis=1)
    shares /= totals[:, None]  # Each group's posterior over its nodes.
    value = (top + np.log(totals)).sum() - mode.inverse.log_det / 2

    # With the nodes held still, the gradient is the posterior mean of the rows' own gradients.
    mean_slope, information, gradients = model.over_nodes(model.phi, slopes, curvatures, shares)
    slope_by_step = np.vecdot((shares * steps)[codes], slopes[0])
    # The nodes follow û and s. That would change nothing if the rule were exact.
    by_mode = by_group @ (v * mean_slope[0]) - np.vecdot(shares, u)
    by_log_sd = 1 + by_group @ (v * slope_by_step) - np.vecdot(shares, u * steps)
    by_precision = (-by_log_sd * laplace_variance / 2)[codes]
    pull = -by_precision * v**2 * model.third_derivative(mode.scores)
    shift = (laplace_variance * (by_mode + by_group @ (v * pull[0])))[codes]
    by_score = mean_slope + pull - mode.curvature[0] * v * shift
    by_loading = (
        by_score[0] * mode.u[codes]
        + slope_by_step
        + mode.slope[0] * shift
        + 2 * by_precision * mode.curvature[0, 0] * v
    )

    # ∂E[u]/∂w is the covariance of u with the gradient in w.
    mean = np.vecdot(shares, u)
    effects = _moments(mean, u - mean[:, None], shares, np.vecdot(gradients, shares * u).T)
    root_gradient = model.terms.T @ by_loading[:, None]
    return Integral(float(value), summed(by_score, model.phi), root_gradient, information, effects)


def _moments(mean: Array, deviations: Array, shares: Array, slope: Array) -> ConditionalEffects:
    squares = deviations**2
    variance = np.vecdot(shares, squares)
    return ConditionalEffects(
        mean,
        slope,
        BlockInverse.block_diagonal(variance[:, None, None]),
        skewness=np.vecdot(shares * deviations, squares) / variance**1.5,
        excess_kurtosis=np.vecdot(shares * squares, squares) / variance**2 - 3,
    )
