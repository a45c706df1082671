"""What a regression likelihood provides.

A row has M scores a = Wφ: one for two classes, more for softmax. Arrays put rows first, then
scores or classes, then any draws.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.likelihoods.softmax_integral import normal_points, principal_roots

_INTERVAL_POINTS = 2**14


class RowTerms(NamedTuple):
    """Per row: ln p(t | a), its gradient (rows, M) and minus its Hessian (rows, M, M) in a."""

    value: Array
    slope: Array
    curvature: Array


class Likelihood(Stored, ABC):
    """Subclasses are frozen dataclasses."""

    formula: ClassVar[str]
    # Whether it has a "probit" predictive, and what that is called.
    has_closed_form: ClassVar[bool] = False
    formula_name: ClassVar[str] = "κ formula"
    # How much larger a logistic weight is than this likelihood's for the same effect.
    logits_per_unit: ClassVar[float] = 1.0
    # Whether a weight is the log of an odds ratio.
    in_log_odds: ClassVar[bool] = False

    @property
    def predictives(self) -> tuple[str, ...]:
        return ("plugin", "probit", "integral") if self.has_closed_form else ("plugin", "integral")

    def odds_in_words(self, classes: list[str]) -> str:
        """Whose odds those are."""
        return f"{'each class' if len(classes) > 2 else classes[1]} against {classes[0]}"

    @property
    @abstractmethod
    def contrasts(self) -> Array:
        """The matrix that takes the M working scores to the scores that users see."""

    @abstractmethod
    def log_likelihood(self, scores: Array, labels: Array) -> Array:
        """ln p(t | a) for each row, and for each draw if `scores` has a third axis."""

    @abstractmethod
    def expand(self, scores: Array, labels: Array) -> RowTerms: ...

    @abstractmethod
    def third_order(self, scores: Array, labels: Array, cov: Array) -> Array:
        """Σⱼₖ (∂³ ln p(t | a) / ∂aᵢ∂aⱼ∂aₖ) covⱼₖ for each row and score i."""

    @abstractmethod
    def log_proba(self, scores: Array) -> Array:
        """ln p(Cₖ | a), with classes in place of scores on the second axis."""

    def log_closed_form(self, mean: Array, cov: Array) -> Array:
        """The "probit" predictive for a ~ N(mean, cov), with `cov` shaped (rows, M, M)."""
        raise TypeError(f"{type(self).__name__} has no closed-form predictive.")

    @abstractmethod
    def log_integral(self, mean: Array, cov: Array) -> Array:
        """ln ∫ p(Cₖ | a) N(a | mean, cov) da (4.145)."""

    def likeliest(self, mean: Array, cov: Array) -> Array:
        """The class for which `log_integral` is largest. Subclasses can do less work."""
        return self.log_integral(mean, cov).argmax(axis=1)

    def interval(self, mean: Array, cov: Array, levels: Array) -> Array:
        """Quantiles of p(Cₖ | a) for a ~ N(mean, cov), shaped (levels, rows, classes)."""
        ends = np.empty((len(levels), *self.proba(mean).shape))
        roots, half = principal_roots(cov), normal_points(mean.shape[1], _INTERVAL_POINTS)
        points = np.hstack([half, -half])
        for block in row_slices(len(mean), points.size):
            scores = mean[block, :, None] + roots[block] @ points
            ends[:, block] = np.quantile(self.proba(scores), levels, axis=-1)
        return ends

    def total_and_slopes(self, scores: Array, labels: Array, weights: Array) -> tuple[float, Array]:
        """The weighted sum of `expand`'s values, and its slopes. Subclasses can do less work."""
        value, slope, _ = self.expand(scores, labels)
        return float(weights @ value), slope

    def total(self, scores: Array, labels: Array, weights: Array) -> Array:
        """The weighted sum of `log_likelihood` over rows, for each draw. May overwrite `scores`."""
        return weights @ self.log_likelihood(scores, labels)

    def proba(self, scores: Array) -> Array:
        """p(Cₖ | a), with classes in place of scores on the second axis."""
        return np.exp(self.log_proba(scores))

    def weighted_average(self, scores: Array, shares: Array) -> tuple[Array, Array]:
        """p(Cₖ | a) averaged over weighted draws on the last axis (4.145), and its error."""
        return average_with_error(self.proba(scores), shares)


def average_with_error(values: Array, shares: Array) -> tuple[Array, Array]:
    """The weighted average along the last axis and its standard error. Overwrites `values`."""
    average = values @ shares
    values -= average[..., None]
    return average, np.sqrt(np.square(values, out=values) @ shares**2)
