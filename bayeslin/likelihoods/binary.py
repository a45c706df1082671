"""Two classes: p(C₂ | a) = F(a) for an increasing distribution function F (4.111).

The methods that take a score `a` and a label `t` of 0 or 1 work entry by entry, and broadcast.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.base import UNDERFLOW, Likelihood, RowTerms, average_with_error


class BinaryLikelihood(Likelihood):
    """A link defines the four abstract methods. It must be log-concave, but need not be even."""

    # The score at which the two classes are equally likely.
    median: ClassVar[float] = 0.0

    @abstractmethod
    def log_p(self, a: Array, t: Array) -> Array:
        """ln p(t | a)."""

    @abstractmethod
    def terms(self, a: Array, t: Array) -> tuple[Array, Array, Array]:
        """ln p(t | a), its slope in a, and minus its second derivative."""

    @abstractmethod
    def third_derivative(self, a: Array, t: Array) -> Array:
        """The third derivative of ln p(t | a)."""

    @abstractmethod
    def log_expected(self, mean: Array, variance: Array, t: Array) -> Array:
        """ln ∫ p(t | a) N(a | mean, variance) da, with a small relative error however small."""

    def p(self, a: Array, t: Array) -> Array:
        """p(t | a)."""
        return np.exp(self.log_p(a, t))

    @property
    def contrasts(self) -> Array:
        return np.ones((1, 1))

    def log_likelihood(self, scores: Array, labels: Array) -> Array:
        return self.log_p(scores[:, 0].T, labels).T

    def expand(self, scores: Array, labels: Array) -> RowTerms:
        value, slope, curvature = self.terms(scores[:, 0], labels)
        return RowTerms(value, slope[:, None], curvature[:, None, None])

    def boundaries(self, labels: Array) -> Array:
        """The other class's lead over a row's own, as a slope in the score."""
        return (1.0 - 2 * labels)[:, None, None]

    def third_order(self, scores: Array, labels: Array, cov: Array) -> Array:
        return self.third_derivative(scores[:, 0], labels)[:, None] * cov[:, 0]

    def log_proba(self, scores: Array) -> Array:
        rarer = scores[:, 0] <= self.median
        return _both_classes(self.log_p(scores[:, 0], rarer), rarer)

    def proba(self, scores: Array) -> Array:
        return self.p(scores, np.arange(2).reshape(2, *[1] * (scores.ndim - 2)))

    def log_integral(self, mean: Array, cov: Array) -> Array:
        rarer = mean[:, 0] <= self.median
        return _both_classes(self.log_expected(mean[:, 0], cov[:, 0, 0], rarer), rarer)

    def interval(self, mean: Array, cov: Array, levels: Array) -> Array:
        # F is increasing, so it carries the score's quantiles over: reversed, for the first class.
        spread = ndtri(levels)[:, None, None] * np.sqrt(cov[:, 0])
        return self.p(mean + spread * [-1.0, 1.0], np.arange(2))

    def log_average(self, scores: Array) -> Array:
        rarer = scores[:, 0].mean(axis=-1) <= self.median
        average = self.p(scores[:, 0], rarer[:, None]).mean(axis=-1)
        result = _both_classes(np.log(np.maximum(average, UNDERFLOW)), rarer)
        if (tiny := average < UNDERFLOW).any():
            result[tiny] = super().log_average(scores[tiny])
        return result

    def average_and_sd(self, scores: Array) -> tuple[Array, Array]:
        rarer = scores[:, 0].mean(axis=-1, keepdims=True) <= self.median
        p = self.p(scores[:, 0], rarer)
        mean = p.mean(axis=-1, keepdims=True)
        p -= mean
        sd = np.sqrt(np.vecdot(p, p) / p.shape[-1])
        return np.where(rarer == [False, True], mean, 1 - mean), np.column_stack([sd, sd])

    def weighted_average(self, scores: Array, shares: Array) -> tuple[Array, Array]:
        rarer = (scores[:, 0] @ shares <= self.median)[:, None]
        mean, error = average_with_error(self.p(scores[:, 0], rarer)[:, None], shares)
        return np.where(rarer == [False, True], mean, 1 - mean), np.hstack([error, error])


class SymmetricLikelihood(BinaryLikelihood):
    """Where F(−a) = 1 − F(a), p(t | a) = F(z) for the margin z = a if t is 1, and else −a."""

    has_closed_form = True

    @abstractmethod
    def cdf(self, z: Array) -> Array: ...

    @abstractmethod
    def log_cdf(self, z: Array) -> Array: ...

    @abstractmethod
    def margin_terms(self, z: Array) -> tuple[Array, Array, Array]:
        """ln F(z), its slope, and minus its second derivative."""

    @abstractmethod
    def margin_third_derivative(self, z: Array) -> Array:
        """The third derivative of ln F(z)."""

    @abstractmethod
    def moderated(self, mean: Array, variance: Array) -> Array:
        """The score at which F gives the closed-form predictive (§4.5.2)."""

    @abstractmethod
    def log_expected_cdf(self, mean: Array, variance: Array) -> Array:
        """ln ∫ F(z) N(z | mean, variance) dz."""

    def p(self, a: Array, t: Array) -> Array:
        return self.cdf((2.0 * t - 1) * a)

    def log_p(self, a: Array, t: Array) -> Array:
        return self.log_cdf((2.0 * t - 1) * a)

    def terms(self, a: Array, t: Array) -> tuple[Array, Array, Array]:
        sign = 2.0 * t - 1
        value, slope, curvature = self.margin_terms(sign * a)
        return value, sign * slope, curvature

    def third_derivative(self, a: Array, t: Array) -> Array:
        sign = 2.0 * t - 1
        return sign * self.margin_third_derivative(sign * a)

    def log_expected(self, mean: Array, variance: Array, t: Array) -> Array:
        return self.log_expected_cdf((2.0 * t - 1) * mean, variance)

    def log_closed_form(self, mean: Array, cov: Array) -> Array:
        return self.log_proba(self.moderated(mean, cov[:, 0]))


def _both_classes(log_p: Array, t: Array) -> Array:
    """Both log probabilities, from that of the less likely class `t`.

    Going from the small probability to the large one keeps the digits of both.
    """
    log_other = np.log1p(-np.exp(log_p))
    return np.stack([np.where(t, log_other, log_p), np.where(t, log_p, log_other)], 1)
