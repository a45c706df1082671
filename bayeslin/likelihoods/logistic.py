"""The logistic likelihood (§4.3.2) and its predictive (§4.5.2)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import log_expit, log_ndtr

from bayeslin._util.arrays import Array
from bayeslin.likelihoods import shortcuts
from bayeslin.likelihoods.binary import SymmetricLikelihood


def kappa(variance: Array) -> Array:
    """κ(σ²) of (4.154), from σ(a) ≈ Φ(λa) with λ² = π/8."""
    return 1 / np.sqrt(1 + np.pi * variance / 8)


@dataclass(frozen=True)
class Logistic(SymmetricLikelihood):
    formula = "Logistic regression: p(second class | x) = σ(wᵀφ)"
    in_log_odds = True

    def cdf(self, z: Array) -> Array:
        # (4.59). SciPy's `expit` is the same formula, and several times slower.
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-z))

    def log_cdf(self, z: Array) -> Array:
        return log_expit(z)

    def margin_terms(self, z: Array) -> tuple[Array, Array, Array]:
        # ln σ(z), 1 − σ(z) and σ(1 − σ) of (4.90), (4.91) and (4.98), all from one exponential.
        odds = np.exp(-np.abs(z))
        likelier = 1 / (1 + odds)
        miss = np.maximum(odds, z < 0) * likelier
        return np.minimum(z, 0) - np.log1p(odds), miss, odds * likelier**2

    def margin_third_derivative(self, z: Array) -> Array:
        # σ(1 − σ)(2σ − 1)
        odds = np.exp(-np.abs(z))
        likelier = 1 / (1 + odds)
        return np.copysign(odds * likelier**2 * (2 * likelier - 1), z)

    def total(self, scores: Array, labels: Array, weights: Array) -> Array:
        return shortcuts.total(scores[:, 0], labels, weights)

    def total_and_slopes(self, scores: Array, labels: Array, weights: Array) -> tuple[float, Array]:
        return shortcuts.total_and_slopes(scores[:, 0], labels, weights)

    def moderated(self, mean: Array, variance: Array) -> Array:
        return kappa(variance) * mean  # (4.155)

    def log_expected_cdf(self, mean: Array, variance: Array) -> Array:
        return shortcuts.log_expected_sigmoid(mean, variance, otherwise=self.by_mixture)

    def by_mixture(self, mean: Array, variance: Array) -> Array:
        """`log_expected_cdf` for any variance."""
        # σ(z) = eᶻ σ(−z) gives p(μ) = exp(μ + σ²/2) p(−μ − σ²), which moves a far tail inwards.
        far = mean < -variance / 2
        factor = np.where(far, mean + variance / 2, 0.0)
        mean = np.where(far, -mean - variance, mean)
        # Each Φ of the mixture convolves with the Gaussian exactly (4.152).
        widths, log_shares = probit_mixture()
        terms = log_shares + log_ndtr(mean / np.sqrt(widths**2 + variance))
        top = terms.max(axis=0)
        return factor + top + np.log(np.exp(terms - top).sum(axis=0))


@cache
def probit_mixture() -> tuple[Array, Array]:
    """Widths s and log shares, as columns, such that σ(z) = Σ share Φ(z / s).

    The book's κ uses one Φ. The sigmoid is exactly a continuous mixture of them, in which s/2 has
    Kolmogorov's distribution, and the trapezoid rule in ln s converges exponentially.
    """
    from scipy.stats import kstwobign

    widths = np.geomspace(0.5, 8.0, 18)[:, None]
    shares = widths * kstwobign.pdf(widths / 2)
    return widths, np.log(shares / shares.sum())
