"""The tilted distribution of expectation propagation (§10.7): a Gaussian times p(t | a)^power.

Its mean and variance follow from the derivatives of its normaliser,
Z(m) = ∫ p(t | a)^power N(a | m, v) da, as m + v (ln Z)′ and v + v² (ln Z)″. Unlike the moments
themselves, the derivatives keep their digits when one row hardly moves a narrow Gaussian.
"""

from functools import singledispatch

import numpy as np
from scipy.special import logsumexp, softmax

from bayeslin._util.arrays import Array, row_slices
from bayeslin.likelihoods.binary import BinaryLikelihood, sign
from bayeslin.likelihoods.logistic import Logistic, probit_mixture
from bayeslin.likelihoods.probit import Probit, log_ndtr_terms

_NODES = 128
# Where the integrand has fallen this far in ln, the rest is rounding.
_NEGLIGIBLE = 36.0
_MAX_ZOOMS = 12
_WIDE = 25.0
# A Gaussian is narrow if its variance times 1 + (the slope of ln p)² is under this.
_NARROW = 0.1
_NARROW_NODES, _NARROW_SHARES = np.polynomial.hermite_e.hermegauss(10)


def tilted_terms(
    likelihood: BinaryLikelihood, mean: Array, variance: Array, labels: Array, power: Array
) -> Array:
    """ln Z, its slope in the mean and minus its second derivative, shaped (3, rows)."""
    terms = np.empty((3, len(mean)))
    whole, part = np.flatnonzero(power == 1), np.flatnonzero(power != 1)
    for rows in (whole[block] for block in row_slices(len(whole), 32)):
        terms[:, rows] = whole_row(likelihood, mean[rows], variance[rows], labels[rows])
    for rows in (part[block] for block in row_slices(len(part), _NODES)):
        terms[:, rows] = by_quadrature(
            likelihood, mean[rows], variance[rows], labels[rows], power[rows]
        )
    return terms


def log_expected_by_quadrature(
    likelihood: BinaryLikelihood, mean: Array, variance: Array, labels: Array
) -> Array:
    """ln Z alone, for whole rows. Under a narrow Gaussian a few Gauss–Hermite nodes give it."""
    a = mean[:, None] + np.sqrt(variance)[:, None] * _NARROW_NODES
    shares = _NARROW_SHARES / _NARROW_SHARES.sum()
    result = logsumexp(likelihood.log_p(a, labels[:, None]), axis=1, b=shares)
    wide = variance * (1 + likelihood.terms(mean, labels)[1] ** 2) > _NARROW
    power = np.ones(wide.sum())
    result[wide] = tilted_terms(likelihood, mean[wide], variance[wide], labels[wide], power)[0]
    return result


@singledispatch
def whole_row(likelihood: BinaryLikelihood, mean: Array, variance: Array, labels: Array) -> Array:
    return by_quadrature(likelihood, mean, variance, labels, np.ones_like(mean))


@whole_row.register
def _(likelihood: Probit, mean: Array, variance: Array, labels: Array) -> Array:
    value, slope, curvature = _convolved_probit(sign(labels) * mean, 1 + variance)
    return np.array([value, sign(labels) * slope, curvature])


@whole_row.register
def _(likelihood: Logistic, mean: Array, variance: Array, labels: Array) -> Array:
    # The slope of ln σ is at most 1, and Gauss–Hermite nodes cost a third of what Φs do.
    terms, narrow = np.empty((3, len(mean))), variance < 2 * _NARROW
    a = mean[narrow] + np.sqrt(variance[narrow]) * _NARROW_NODES[:, None]
    value, slope, curvature = likelihood.terms(a, labels[narrow])
    value += np.log(_NARROW_SHARES / _NARROW_SHARES.sum())[:, None]
    terms[:, narrow] = _log_sum(value.T, slope.T, curvature.T)
    terms[:, ~narrow] = _by_probits(mean[~narrow], variance[~narrow], labels[~narrow])
    return terms


def _by_probits(mean: Array, variance: Array, labels: Array) -> Array:
    mean = sign(labels) * mean
    # Z(m) = exp(m + v/2) Z(−m − v) brings a far tail in to where the mixture of Φs is exact.
    far = mean < -variance / 2
    widths, log_shares = probit_mixture()
    value, slope, curvature = _convolved_probit(
        np.where(far, -mean - variance, mean), widths**2 + variance
    )
    value, slope, curvature = _log_sum((value + log_shares).T, slope.T, curvature.T)
    value, slope = np.where(far, [value + mean + variance / 2, 1 - slope], [value, slope])
    return np.array([value, sign(labels) * slope, curvature])


def _convolved_probit(mean: Array, total_variance: Array) -> Array:
    """The terms of ∫ Φ(z/s) N(z | m, v) dz = Φ(m / √(s² + v)) (4.152)."""
    width = np.sqrt(total_variance)
    value, slope, curvature = log_ndtr_terms(mean / width)
    return np.array([value, slope / width, curvature / total_variance])


def _log_sum(value: Array, slope: Array, curvature: Array) -> Array:
    """The terms of ln Σ exp(value) over the last axis, from those of each summand."""
    top = value.max(axis=1)
    shares = np.exp(value - top[:, None])
    total = shares.sum(axis=1)
    mean_slope = np.vecdot(shares, slope) / total
    bend = np.vecdot(shares, curvature - (slope - mean_slope[:, None]) ** 2) / total
    return np.array([top + np.log(total), mean_slope, bend])


def by_quadrature(
    likelihood: BinaryLikelihood, mean: Array, variance: Array, labels: Array, power: Array
) -> Array:
    """The trapezoid rule in u, where a = sinh u.

    The nodes crowd where the link bends and thin out beyond, so a Gaussian may be thousands of
    times as wide as that bend. Gauss–Hermite nodes would step over it.
    """
    mean, labels, power = mean[:, None], labels[:, None], power[:, None]
    sd = np.sqrt(np.maximum(variance, 1e-12))[:, None]
    # The likelihood pulls the mode towards its label, by no more than its slope at the mean allows.
    pull = sd**2 * power * likelihood.terms(mean, labels)[1]
    ends = np.arcsinh(mean + np.hstack([pull.clip(max=0) - 9 * sd, pull.clip(min=0) + 9 * sd]))
    for _ in range(_MAX_ZOOMS):
        u, step = np.linspace(ends[:, 0], ends[:, 1], _NODES, axis=1, retstep=True)
        a = np.sinh(u)
        value, slope, curvature = likelihood.terms(a, labels)
        height = power * value - ((a - mean) / sd) ** 2 / 2
        # The integrand has one peak, so the nodes that matter are one run. Zoom in on it.
        matters = height >= height.max(axis=1, keepdims=True) - _NEGLIGIBLE
        if matters.sum(axis=1).min() > 0.7 * _NODES:
            break
        first = matters.argmax(axis=1)
        beyond = np.column_stack([first - 1, first + matters.sum(axis=1)])
        ends = np.take_along_axis(u, beyond.clip(0, _NODES - 1), axis=1)
    # Far out in a tail, the peak can be narrower than the gap between two floats.
    step = np.maximum(np.reshape(step, (-1, 1)), 1e-100)
    height += np.log(np.cosh(u) * step / (sd * np.sqrt(2 * np.pi)))
    terms = _log_sum(height, power * slope, power * curvature)
    # Under a wide Gaussian the moments lose no digits, and need fewer nodes than the derivatives.
    wide = variance > _WIDE
    shares, moved, v = softmax(height[wide], axis=1), (a - mean)[wide], variance[wide]
    shift = np.vecdot(shares, moved)
    terms[1:, wide] = shift / v, (v - np.vecdot(shares, (moved - shift[:, None]) ** 2)) / v**2
    return terms
