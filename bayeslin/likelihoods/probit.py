"""The probit likelihood (§4.3.5), whose predictive has an exact closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.binary import BinaryLikelihood, sign


@dataclass(frozen=True)
class Probit(BinaryLikelihood):
    """p(t | a) = Φ(z), for the margin z = a if t is 1, and else −a."""

    formula = "Probit regression: p(second class | x) = Φ(wᵀφ)"
    formula_name = "probit formula"
    logits_per_unit = 1.6
    has_closed_form = True

    def p(self, a: Array, t: Array) -> Array:
        return ndtr(sign(t) * a)

    def log_p(self, a: Array, t: Array) -> Array:
        return log_ndtr(sign(t) * a)

    def terms(self, a: Array, t: Array) -> tuple[Array, Array, Array]:
        value, slope, curvature = log_ndtr_terms(sign(t) * a)
        return value, sign(t) * slope, curvature

    def third_derivative(self, a: Array, t: Array) -> Array:
        _, ratio, curvature = log_ndtr_terms(z := sign(t) * a)
        # The asymptotic series takes over where the difference loses its digits.
        inverse = 1 / np.minimum(z, -40.0)
        square = inverse**2
        series = -(2 - 24 * square + 300 * square**2) * square * inverse
        return sign(t) * np.where(z < -40, series, curvature * (2 * ratio + z) - ratio)

    def log_expected(self, mean: Array, variance: Array, t: Array) -> Array:
        return self.log_p(mean / np.sqrt(1 + variance), t)  # (4.152) with λ = 1

    def log_closed_form(self, mean: Array, cov: Array) -> Array:
        return self.log_integral(mean, cov)


def log_ndtr_terms(z: Array) -> tuple[Array, Array, Array]:
    """ln Φ(z), its slope, and minus its second derivative."""
    # N(z) / Φ(z), with the exponential that both share cancelled.
    ratio = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
    # Far to the left, ratio + z loses its digits and the asymptotic series takes over.
    inverse_square = 1 / np.minimum(z, -100.0) ** 2
    series = 1 - inverse_square + 6 * inverse_square**2
    return log_ndtr(z), ratio, np.where(z < -100, series, ratio * (ratio + z))
