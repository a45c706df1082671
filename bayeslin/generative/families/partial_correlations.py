"""Unconstrained coordinates for a covariance matrix Σ = LLᵀ.

They are the log standard deviations and then, for each pair of columns j < i in turn, Fisher's
z = atanh r of their correlation r given the columns before j. Plain correlations constrain one
another. These partial ones do not: every real vector gives a positive definite Σ.
"""

import numpy as np
from scipy.special import softmax

from bayeslin._util.arrays import Array, row_slices


def split(theta: Array, size: int) -> tuple[Array, Array, Array]:
    """θ as the means (…, classes, size), a number for each column, and one for each pair."""
    start = theta.shape[-1] - size * (size + 1) // 2
    means, log_sd, z = np.split(theta, [start, start + size], axis=-1)
    return means.reshape(*theta.shape[:-1], -1, size), log_sd, z


def log_sech(z: Array) -> Array:
    """ln √(1 − r²) for r = tanh z."""
    return np.log(2) - np.logaddexp(z, -z)


def to_cholesky(log_sd: Array, z: Array) -> Array:
    """The Cholesky factor L, from the log sds and Fisher's z of the partial correlations.

    Row i of L has length σᵢ. Each entry is r times the length that the earlier entries leave.
    """
    size = log_sd.shape[-1]
    square = np.zeros((*log_sd.shape, size))
    square[..., *np.tril_indices(size, -1)] = z
    logs = log_sech(square)
    left = np.exp(log_sd[..., None] + np.cumsum(logs, axis=-1) - logs)
    return left * (np.tanh(square) + np.eye(size))


def from_cholesky(lower: Array) -> tuple[Array, Array]:
    """The inverse of `to_cholesky`: `(log_sd, z)`."""
    left = np.sqrt(np.cumsum(lower[..., ::-1] ** 2, axis=-1)[..., ::-1])
    i, j = np.tril_indices(lower.shape[-1], -1)
    return np.log(left[..., 0]), np.arcsinh(lower[..., i, j] / left[..., i, j + 1])


def fisher_moments(centre: Array, df: Array) -> tuple[Array, Array]:
    """The mean and sd of atanh r, for the r of a 2 × 2 Wishart whose scale has z = `centre`."""
    mean, sd = np.empty((2, len(centre)))
    for pairs in row_slices(len(centre), 81):
        z, mass = _fisher_grid(centre[pairs], df[pairs], 81)
        mean[pairs] = (mass * z).sum(axis=1)
        sd[pairs] = np.sqrt((mass * (z - mean[pairs, None]) ** 2).sum(axis=1))
    return mean, sd


def fisher_quantiles(centre: Array, df: Array, levels: Array) -> Array:
    """The quantiles of the same atanh r, as (levels, pairs), to a ten-thousandth of an sd."""
    found = np.empty((len(centre), len(levels)))
    for pairs in row_slices(len(centre), 1601):
        grids, masses = _fisher_grid(centre[pairs], df[pairs], 1601)
        below = np.cumsum(masses, axis=1) - masses / 2
        found[pairs] = [np.interp(levels, cdf, z) for cdf, z in zip(below, grids, strict=True)]
    return found.T


def _fisher_grid(centre: Array, df: Array, points: int) -> tuple[Array, Array]:
    """Points z and their probabilities, by the trapezoid rule on a grid that widens outwards.

    The density of z is proportional to
    cosh(z)^½ cosh(z − centre)^(½ − df) ₂F₁(½, ½; df + ½; (1 + tanh z tanh centre)/2).
    """
    centre, df, t = centre[:, None], df[:, None], np.linspace(-4, 4, points)
    gap = np.sinh(t) / np.sqrt(df - 1)
    z = centre + gap
    x = (1 + np.tanh(z) * np.tanh(centre)) / 2
    # Summed here because SciPy's hyp2f1 overflows for a large df.
    term, series = np.ones(z.shape), np.ones(z.shape)
    for k in range(200):
        term *= x * ((k + 0.5) ** 2 / ((k + df + 0.5) * (k + 1)))
        series += term
        if term.max() < 1e-9:
            break
    log_cosh = np.log1p(2 * np.sinh(np.clip(gap, -600, 600) / 2) ** 2)
    logs = -log_sech(z) / 2 - (df - 0.5) * log_cosh + np.log(series * np.cosh(t))
    return z, softmax(logs, axis=1)
