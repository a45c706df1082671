"""Scores of rows to be predicted: wᵀφ, plus any offset and the noise of a level with no weight.

Both ride along as further columns of the features, with weights that are not learned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayeslin._util.arrays import Array
from bayeslin.data.design import Design
from bayeslin.data.products import ScoreCovariance, Scorer
from bayeslin.inference.joint import JointScores, Request
from bayeslin.likelihoods.base import Likelihood


@dataclass(frozen=True, eq=False)
class Scoring:
    design: Design

    def inputs(self, X: Array) -> Any:
        """`Design.moved_features` and, if this design has any, its `extras`."""
        u = self.design.moved_features(X)
        return np.hstack([u, self.design.extras(X)]) if self.design.has_extras else u

    def scorer(self, weights: Array) -> Scorer:
        """From `inputs` to scores, under one vector of weights or a row of them per draw."""
        plain = self.design.standardiser.scorer(weights)
        if not self.design.has_extras:
            return plain
        noise = np.zeros(plain.offset.shape)
        if weights.ndim == 2:
            # Each draw takes one of the normal's quantiles, in a fixed shuffled order.
            noise += ndtri((np.arange(len(weights)) + 0.5) / len(weights))
            noise = np.random.default_rng(0).permuted(noise, axis=1)
        return Scorer(plain.offset, np.vstack([plain.slopes, np.ones(noise.size), noise.ravel()]))

    def joint(
        self, likelihood: Likelihood, request: Request, report: Callable[[Array], Array]
    ) -> JointScores:
        """Under the request's points, which are weights."""

        def features(X: Array) -> tuple[Array, Array]:
            return np.column_stack([np.ones(len(X)), self.inputs(X)]), np.empty((len(X), 0))

        def stacked(points: Array) -> Array:
            scorer = self.scorer(points)
            return np.vstack([scorer.offset[None], scorer.slopes.reshape(-1, *scorer.offset.shape)])

        weights = stacked(points := request.points)
        if request.spread < 1:
            # The noise of a level with no weight is narrowed as the points were.
            noise = stacked(0 * points)
            weights -= (1 - request.spread) * (noise - noise.mean(axis=-1, keepdims=True))
        return JointScores(
            likelihood, features, weights, np.empty((0, len(points))), points, report
        )

    def covariance(self, root: Array) -> Any:
        """From `inputs` to the covariance of each row's scores, under Gaussian weights."""
        plain: ScoreCovariance = self.design.standardiser.score_covariance(root)
        if not self.design.has_extras:
            return plain
        identity = np.eye(len(root) // self.design.width)
        return lambda u: plain(u[:, :-2]) + u[:, -1, None, None] ** 2 * identity
