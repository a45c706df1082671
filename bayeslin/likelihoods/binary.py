"""Two classes: p(C₂ | a) = F(a) for an increasing distribution function F (4.111).

The methods that take a score `a` and a label `t` of 0 or 1 work entry by entry, and broadcast.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.base import Likelihood, RowTerms, average_with_error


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
        return -sign(labels)[:, None, None]

    def third_order(self, scores: Array, labels: Array, cov: Array) -> Array:
        return self.third_derivative(scores[:, 0], labels)[:, None] * cov[:, 0]

    def log_proba(self, scores: Array) -> Array:
        rarer = scores[:, 0] <= self.median
        return _both_classes(self.log_p(scores[:, 0], rarer), rarer)

    def proba(self, scores: Array) -> Array:
        # NumPy is quicker with the short axis first.
        return self.p(scores[:, 0], np.arange(2).reshape(2, *[1] * (scores.ndim - 1))).swapaxes(
            0, 1
        )

    def log_integral(self, mean: Array, cov: Array) -> Array:
        rarer = mean[:, 0] <= self.median
        return _both_classes(self.log_expected(mean[:, 0], cov[:, 0, 0], rarer), rarer)

    def interval(self, mean: Array, cov: Array, levels: Array) -> Array:
        # F is increasing, so it carries the score's quantiles over: reversed, for the first class.
        spread = ndtri(levels)[:, None, None] * np.sqrt(cov[:, 0])
        return self.p(mean + spread * [-1.0, 1.0], np.arange(2))

    def weighted_average(self, scores: Array, shares: Array) -> tuple[Array, Array]:
        rarer = (scores[:, 0] @ shares <= self.median)[:, None]
        mean, error = average_with_error(self.p(scores[:, 0], rarer)[:, None], shares)
        return np.where(rarer == [False, True], mean, 1 - mean), np.hstack([error, error])


def sign(t: Array) -> Array:
    return 2.0 * t - 1


def _both_classes(log_p: Array, t: Array) -> Array:
    """Both log probabilities, from that of the less likely class `t`.

    Going from the small probability to the large one keeps the digits of both.
    """
    log_other = np.log1p(-np.exp(log_p))
    return np.stack([np.where(t, log_other, log_p), np.where(t, log_p, log_other)], 1)
