"""Proportional odds as rows of one score each, which is what group effects are fitted on.

    σ(upper) − σ(lower) = σ(upper) σ(−lower) (1 − exp(−δ)),    where δ = upper − lower.

So a row is two logistic rows, and a factor in its level's gap δ that no group moves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.tilted import log_expected_by_quadrature, tilted_terms, whole_row

# Beside the logistic's 0 and 1, the labels of rows whose score is δ: that factor, and the prior's.
GAP, PRIOR = 2, 3
# Under this gap each carries on as its Taylor parabola, so that a search can find its way back.
_LEAST_GAP = 1e-4
_NODES, _SHARES = np.polynomial.legendre.leggauss(48)


@dataclass(frozen=True)
class StackedLogistic(BinaryLikelihood):
    """The prior's factor is δ times `prior_constant`."""

    prior_constant: float

    def log_p(self, a: Array, t: Array) -> Array:
        a, t = np.broadcast_arrays(a, t)
        value, gaps = Logistic().log_p(a, t), t >= GAP
        value[gaps] = self._gap_terms(a[gaps], t[gaps])[0]
        return value

    def terms(self, a: Array, t: Array) -> tuple[Array, Array, Array]:
        found = Logistic().terms(a, t == 1)
        if (t >= GAP).any():
            a, t = np.broadcast_arrays(a, t)
            gaps = t >= GAP
            for whole, own in zip(found, self._gap_terms(a[gaps], t[gaps]), strict=False):
                whole[gaps] = own
        return found

    def third_derivative(self, a: Array, t: Array) -> Array:
        return np.where(t >= GAP, self._gap_terms(a, t)[3], Logistic().third_derivative(a, t))

    def log_expected(self, mean: Array, variance: Array, t: Array) -> Array:
        return log_expected_by_quadrature(self, mean, variance, t)

    def _gap_terms(self, a: Array, t: Array) -> tuple[Array, Array, Array, Array]:
        gap, below, is_data = a.clip(_LEAST_GAP, 700), (a - _LEAST_GAP).clip(max=0), t == GAP
        value = np.log(np.where(is_data, -np.expm1(-gap), gap * self.prior_constant))
        slope = 1 / np.where(is_data, np.expm1(gap), gap)
        curvature = slope * (is_data + slope)
        value += below * (slope - curvature * below / 2)
        third = curvature * (is_data + 2 * slope) * (below == 0)
        return value, slope - curvature * below, curvature, third


@whole_row.register
def _(likelihood: StackedLogistic, mean: Array, variance: Array, labels: Array) -> Array:
    terms, gaps = tilted_terms(Logistic(), mean, variance, labels == 1, 1 + 0 * mean), labels >= GAP
    # A gap's integral stops at zero, and Gauss–Legendre nodes respect that edge.
    m, v = mean[gaps, None], variance[gaps, None]
    low, high = (m - 8 * np.sqrt(v)).clip(min=0), m.clip(min=0) + 8 * np.sqrt(v)
    moves = low + (high - low) * (_NODES + 1) / 2 - m
    heights = likelihood.log_p(m + moves, labels[gaps, None]) - moves**2 / (2 * v)
    heights += np.log(_SHARES * (high - low) / np.sqrt(8 * np.pi * v))
    shares, v = softmax(heights, axis=1), v[:, 0]
    shift = np.vecdot(shares, moves)
    bend = (v + shift**2 - np.vecdot(shares, moves**2)) / v**2
    terms[:, gaps] = np.logaddexp.reduce(heights, axis=1), shift / v, bend
    return terms
