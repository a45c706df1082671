"""Joint draws of any rows' scores: all that averages, contrasts and effects ask of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bayeslin._util.arrays import Array
from bayeslin.inference.posterior import Posterior
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.binary import BinaryLikelihood

_MODERATE_SD, _SCORE_STEP = 5.0, 0.4


class Request(NamedTuple):
    """Scores are wanted under `points`, which are draws of a predictor's `unknowns`."""

    points: Array
    # The rows that will be scored, in each scenario. Whatever they share must be drawn once.
    scenarios: Sequence[Array]
    rng: np.random.Generator
    # Whether to average over the population of groups, in place of each row's own.
    population: bool = False
    # For the delta method, what the points' distances from their centre were multiplied by.
    spread: float = 1.0
    # The posterior of the weights, for a term that draws more given them.
    source: Posterior | None = None


@dataclass(frozen=True, eq=False)
class JointScores:
    """Under each draw, rows have the scores Z @ `weights`, plus noise of variance V @ `variances`.

    `features` takes rows to Z, which may be sparse, and V. The noise is what no two rows share.
    `weights` is (features, scores, draws). `report` takes `points` to the posterior's parameters.
    """

    likelihood: Likelihood
    features: Callable[[Array], tuple[Any, Array]]
    weights: Array
    variances: Array
    points: Array
    report: Callable[[Array], Array]
    # From rows and their scores, to scores with any skew that the weights do not carry.
    bend: Callable[[Array, Array], Array] | None = None

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def parameters(self) -> Array:
        return self.report(self.points)

    def take(self, draws: Array) -> Self:
        weights, variances = self.weights.take(draws, -1), self.variances.take(draws, -1)
        return replace(self, weights=weights, variances=variances, points=self.points[draws])

    def __call__(self, X: Array) -> tuple[Array, Array | None]:
        """The scores as (rows, scores, draws), and the variance of their noise if they have any."""
        Z, V = self.features(X)
        if isinstance(Z, np.ndarray) and 20 * np.count_nonzero(Z) < Z.size:
            Z = sparse.csr_array(Z)
        scores = Z @ self.weights.reshape(len(self.weights), -1)
        noise = (V @ self.variances).clip(min=0)[:, None] if V.any() else None
        scores = scores.reshape(len(X), -1, len(self))
        return self.bend(X, scores) if self.bend else scores, noise

    def proba(self, scores: Array, noise: Array | None) -> Array:
        """Of the second of two classes, or else of each, averaged over the noise."""
        if not isinstance(self.likelihood, BinaryLikelihood):
            sds = 0.0 if noise is None else np.sqrt(noise)
            # The trapezoid rule, over noise that a row's scores share.
            count = 0 if noise is None else int(6 * max(np.max(sds), 1))
            x = np.arange(-count, count + 1) * 6 / max(count, 1)
            nodes = zip(x, softmax(-(x**2) / 2), strict=True)
            proba: Any = sum(share * self.likelihood.proba(scores + z * sds) for z, share in nodes)
            return proba[:, 1:] if proba.shape[1] == 2 else proba
        if noise is None:
            return self.likelihood.p(scores, np.array(1))
        return mean_probability(self.likelihood, scores, noise)


def mean_probability(likelihood: Likelihood, means: Array, variances: Array) -> Array:
    """The second class's probability, averaged over each Gaussian score.

    A link with no closed form has an adaptive integral, which is too slow for every row at every
    draw. The trapezoid rule is as good for a moderate sd, since the integrand is smooth.
    """
    sds, result = np.sqrt(variances), np.empty(means.shape)
    plain = (sds <= _MODERATE_SD) & (not likelihood.has_closed_form)
    centres, spreads = means[plain, None], sds[plain, None]
    widest = spreads.max(initial=0.5)
    # A rare event's integrand peaks `widest` sds above the mean.
    x = np.arange(-7, 7 + widest, _SCORE_STEP / widest)
    result[plain] = sum(
        share * likelihood.proba(centres + node * spreads)[:, 1]
        for node, share in zip(x, softmax(-(x**2) / 2), strict=True)
    )
    others = likelihood.log_integral(means[~plain, None], variances[~plain, None, None])
    result[~plain] = np.exp(others[:, 1])
    return result
