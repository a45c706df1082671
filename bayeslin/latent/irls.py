"""Iteratively reweighted least squares for two classes, as the book writes it (§4.3.3, §4.5.1).

Small fits run this file. `solvers/` takes the same sums for large ones, and is tested against it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit

from bayeslin._util.arrays import Array
from bayeslin.inference.newton import TOLERANCE, Expansion, Mode
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.logistic import Logistic

_MAX_STEPS = 50


class TwoClassData(NamedTuple):
    """The design matrix Φ and targets t of 0 or 1. A row counts `counts` times."""

    likelihood: BinaryLikelihood
    phi: Array
    t: Array
    counts: Array
    offset: Array | None

    def scores(self, w: Array) -> Array:
        a = self.phi.dot(w)
        return a if self.offset is None else a + self.offset

    def error(self, w: Array) -> float:
        """E(w) = −ln p(t | w), the cross-entropy (4.90)."""
        return -float(self.counts.dot(self.likelihood.log_p(self.scores(w), self.t)))

    def gradient_and_hessian(self, w: Array) -> tuple[Array, Array]:
        """∇E = Φᵀ(y − t) (4.96) and H = ΦᵀRΦ (4.97), where R is diagonal."""
        a, t, phi = self.scores(w), self.t, self.phi
        if isinstance(self.likelihood, Logistic):
            # y = σ(a) (4.87). As σ(−a), 1 − y keeps its digits where y is nearly 1.
            y, one_minus_y = expit(a), expit(-a)
            y_minus_t = np.where(t, -one_minus_y, y)
            R = y * one_minus_y  # (4.98)
        else:
            # Under another link, a row's own slope and curvature take those places (§4.3.5).
            _, slope, R = self.likelihood.terms(a, t)
            y_minus_t = -slope
        return phi.T.dot(self.counts * y_minus_t), (phi.T * (self.counts * R)).dot(phi)


def irls(data: TwoClassData, gaussian_prior: Callable[[Array], Expansion], w: Array) -> Mode | None:
    """w_MAP and S_N⁻¹, by whole Newton steps from `w`. None if those overshoot, which is rare.

    `gaussian_prior(w)` gives ln N(w | m₀, S₀), its gradient −S₀⁻¹(w − m₀), and S₀⁻¹.
    """
    previous = np.inf
    for steps in range(_MAX_STEPS):
        log_prior, prior_gradient, S0_inverse = gaussian_prior(w)
        gradient, H = data.gradient_and_hessian(w)
        gradient -= prior_gradient
        SN_inverse = S0_inverse + H  # (4.143)
        _, step, singular = dposv(SN_inverse, gradient, lower=True)  # S_N ∇E, by Cholesky
        # The step's length, in sds of N(w, S_N).
        distance = abs(step.dot(gradient)) ** 0.5
        if singular or not distance < previous:
            break
        if distance < TOLERANCE:
            # The Laplace approximation is q(w) = N(w_MAP, S_N) (4.144).
            return Mode(w, Expansion(log_prior - data.error(w), -gradient, SN_inverse), True, steps)
        # Newton's step (4.92). With no prior it is w ← (ΦᵀRΦ)⁻¹ΦᵀRz (4.99): least squares,
        # reweighted by R, on the targets z = Φw − R⁻¹(y − t) (4.100).
        w, previous = w - step, distance
    return None
