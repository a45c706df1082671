"""What every fitted probabilistic classifier keeps."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, Array, Seed, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.reported import Reported


class Average(NamedTuple):
    """A predictive over draws, its error were they independent, and the draws that carry a row."""

    value: Array
    error: Array
    effective: Array


class Predictor(Stored, Reported):
    """A posterior and its model, without the training rows.

    Subclasses are frozen dataclasses of arrays and plain values, so they pickle and save.
    Each `X` below comes from `Columns.read`, and may have any numeric dtype.
    """

    @property
    def dimension(self) -> int:
        """How many parameters a sampler has to cover, at most."""
        return len(self.posterior.names)

    @property
    @abstractmethod
    def predictives(self) -> tuple[str, ...]:
        """Which of "plugin", "probit" and "integral" suit this posterior, and so are compared."""

    @property
    def allowed_predictives(self) -> tuple[str, ...]:
        """Those that a user may ask for. The κ formula needs only a score's mean and variance."""
        return self.predictives

    @property
    def working_draws(self) -> SampledPosterior:
        """For a sampled posterior, its draws in the description's working coordinates."""
        raise TypeError("Only a sampled posterior has draws.")

    @abstractmethod
    def log_proba(self, X: Array, predictive: str) -> Array:
        """ln p(Cₖ | x), shaped (rows, classes), in bounded memory."""

    def likeliest(self, X: Array, predictive: str) -> Array:
        """The class for which `log_proba` is largest. Subclasses can do less work."""
        return self.log_proba(X, predictive).argmax(axis=1)

    @abstractmethod
    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        """The central interval of p(Cₖ | x, θ) over the posterior, each end (rows, classes)."""

    def log_terms(self, X: Array) -> Array:
        """For a sampled posterior, what its predictive averages: (rows, classes, pooled draws).

        That is ln p(Cₖ | x, θ) for regression and ln p(x, Cₖ | θ) for generative models. The
        predictive is the average of their exponentials, normalised over classes.
        """
        raise TypeError("Only a sampled posterior has draws to average over.")

    @abstractmethod
    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        """ln p(Cₖ | x, θ) under n draws of θ from the posterior: (rows, classes, n)."""

    def boundary(self) -> tuple[Array, Array] | None:
        """The plug-in `(coef_, intercept_)`, or None where the boundary is not linear in x."""
        return None

    def average_over_draws(self, X: Array) -> Average:
        """For a sampled posterior, the "integral" predictive."""
        _, classes, count = self.log_terms(X[:1]).shape
        value, squares = np.empty((2, X.shape[0], classes))
        effective = np.empty(X.shape[0])
        for rows in row_slices(X.shape[0], classes * count, 4 * BLOCK_CELLS):
            value[rows], effects, effective[rows] = ratio_of_averages(self.log_terms(X[rows]))
            squares[rows] = np.vecdot(effects, effects)
        return Average(value, np.sqrt(squares) / count, effective)

    def thinned(self, most: int) -> "Predictor":
        """This predictor with at most about `most` draws, for a picture."""
        return self

    def with_moments_of(self, reference: "Predictor") -> "list[Predictor] | None":
        """For a Gaussian fit, itself with the reference's mean, its covariance, and both."""
        return None


def ratio_of_averages(log_terms: Array) -> tuple[Array, Array, Array]:
    """The predictive as pₖ = mean(termₖ) / mean(Σⱼ termⱼ), over the draws on the last axis.

    Also each draw's first-order effect on it, whose average has the ratio's error, and the number
    of draws that carry each row. In regression the terms sum to one, and these are plain averages.
    """
    terms = np.exp(log_terms - log_terms.max(axis=(1, 2), keepdims=True))
    terms /= terms.sum(axis=(1, 2), keepdims=True) / terms.shape[-1]
    value, total = terms.mean(axis=-1), terms.sum(axis=1)
    terms -= value[:, :, None] * total[:, None, :]
    return value, terms, total.shape[-1] ** 2 / np.vecdot(total, total)
