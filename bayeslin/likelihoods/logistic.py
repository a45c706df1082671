"""The logistic likelihood (§4.3.2) and its predictive (§4.5.2)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import log_ndtr

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.binary import BinaryLikelihood, sign

# Up to each variance, this many Gauss–Hermite nodes hold the relative error under 1e-9.
_NODES_BY_VARIANCE = ((0.008, 4), (0.15, 8), (1.0, 20))


def kappa(variance: Array) -> Array:
    """κ(σ²) of (4.154), from σ(a) ≈ Φ(λa) with λ² = π/8."""
    return 1 / np.sqrt(1 + np.pi * variance / 8)


@dataclass(frozen=True)
class Logistic(BinaryLikelihood):
    """p(t | a) = σ(z), for the margin z = a if t is 1, and else −a."""

    formula = "Logistic regression: p(second class | x) = σ(wᵀφ)"
    has_closed_form = in_log_odds = True

    def p(self, a: Array, t: Array) -> Array:
        # (4.59). SciPy's `expit` is the same formula, and several times slower.
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-sign(t) * a))

    def log_p(self, a: Array, t: Array) -> Array:
        z = sign(t) * a
        return np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))

    def terms(self, a: Array, t: Array) -> tuple[Array, Array, Array]:
        # ln σ(z), t − σ(a) and σ(1 − σ) of (4.90), (4.91) and (4.98), all from one exponential.
        towards = sign(t)
        z = towards * a
        odds = np.exp(-np.abs(z))
        likelier = 1 / (1 + odds)
        miss = np.maximum(odds, z < 0) * likelier
        return np.minimum(z, 0) - np.log1p(odds), towards * miss, odds * likelier**2

    def third_derivative(self, a: Array, t: Array) -> Array:
        # σ(1 − σ)(2σ − 1), whatever the label.
        odds = np.exp(-np.abs(a))
        likelier = 1 / (1 + odds)
        return np.copysign(odds * likelier**2 * (2 * likelier - 1), a)

    def total(self, scores: Array, labels: Array, weights: Array) -> Array:
        # ln σ(z) = min(z, 0) − ln(1 + exp(−|z|)), in place.
        z = np.multiply(scores[:, 0], sign(labels[:, None]), out=scores[:, 0])
        losses = weights @ np.minimum(z, 0)
        odds = np.exp(np.negative(np.abs(z, out=z), out=z), out=z)
        return losses - weights @ np.log1p(odds, out=odds)

    def log_closed_form(self, mean: Array, cov: Array) -> Array:
        return self.log_proba(kappa(cov[:, 0]) * mean)  # (4.155)

    def log_expected(self, mean: Array, variance: Array, t: Array) -> Array:
        """By a few nodes where the Gaussian is narrow. A wide one would step over σ's rise."""
        mean = sign(t) * mean
        result, left = np.empty(len(mean)), np.ones(len(mean), dtype=bool)
        for most, nodes in _NODES_BY_VARIANCE:
            rows = left & (variance <= most) & (mean <= 0)
            if rows.all():
                return _by_nodes(mean, variance, nodes)
            if rows.any():
                result[rows] = _by_nodes(mean[rows], variance[rows], nodes)
                left &= ~rows
        if left.any():
            result[left] = _by_mixture(mean[left], variance[left])
        return result


def _by_nodes(mean: Array, variance: Array, count: int) -> Array:
    # σ(μ + sx) = e^μ / (e^μ + e^−sx). With e^μ taken out, no tail underflows.
    odds, sd, total = np.exp(mean), np.sqrt(variance), np.zeros(len(mean))
    for node, share in _positive_nodes(count):
        factor = np.exp(node * sd)
        total += share * (1 / (odds + factor) + factor / (odds * factor + 1))
    return mean + np.log(total)


@cache
def _positive_nodes(count: int) -> list[tuple[float, float]]:
    nodes, shares = np.polynomial.hermite_e.hermegauss(count)
    return list(zip(nodes[count // 2 :], shares[count // 2 :] / shares.sum(), strict=True))


def _by_mixture(mean: Array, variance: Array) -> Array:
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
