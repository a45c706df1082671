"""What a default fit keeps of its skew, so that its rows cannot be solved for.

The third cumulants are a sum of one cube for each row. A tensor of few cubes can be taken apart
again, and the parts are the rows. Where rows are that few, only the skewness of each reported
parameter is kept.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.ep import FixedPoint
from bayeslin.inference.sites import LatentGaussian
from bayeslin.inference.skew_ep import EPRun
from bayeslin.inference.skewness import MOST_AXES, Skewness, SkewnessByRow

# A variable with this share of its variance in the coordinates has no remainder.
_WHOLE = 0.9999


@dataclass(frozen=True, eq=False)
class MarginalSkewness(SkewnessByRow):
    """Here the `directions` are the parameters', which the covariance tells anyway.

    In a wide table a new row's score is close to Gaussian, but a training row's is cut off by its
    own label. Only training rows have no remainder, and one vector `in_span` gives all their skews.
    """

    in_span: Array

    def of_scores(self, rho: Array) -> Array:
        return self.along(rho) + self._of_training_rows(rho)

    def by_own_label(self, rho: Array) -> Array:
        part = self._of_training_rows(rho)[:, :, None, None] * np.eye(rho.shape[1])
        return (part + part.swapaxes(1, 2) + part.swapaxes(1, 3)) / 3

    def _of_training_rows(self, rho: Array) -> Array:
        return rho @ self.in_span * (np.vecdot(rho, rho) > _WHOLE)


def kept_skewness(run: EPRun, model: Any) -> Skewness:
    """Of the `run`'s skewness by row. `model` reports its parameters."""
    skewed = run.corrected
    by_row, predictor = cast(SkewnessByRow, skewed.skewness), model.predictor(skewed.gaussian)
    # Each parameter's direction, which is shorter than 1 where a wide table leaves a remainder.
    parameters = predictor.to_user_units(skewed.gaussian.root.T).T / predictor.posterior.sd[:, None]
    size, shares = parameters.shape[1], np.vecdot(parameters, parameters)
    is_wide = shares.min() < _WHOLE
    # With more cubes than this, they have more unknowns than the tensor has entries.
    if not is_wide and _cubes(run.scores, run.ep) > (size + 1) * (min(size, MOST_AXES) + 2) / 6:
        return by_row.summed()
    # Of a wide table's many parameters, all but those most in the span are as good as Gaussian.
    axes = _unit(parameters[np.argsort(-shares, kind="stable")[: 3 * size]])
    sizes = _ridge((axes @ axes.T) ** 3, by_row.along(axes), 1e-6)
    in_span = np.zeros(size)
    if is_wide:
        rows = _unit(by_row.directions)
        left = by_row.along(rows) - SkewnessByRow(axes, sizes).along(rows)
        weighted = rows.T * abs(by_row.sizes)
        in_span = _ridge(weighted @ rows, weighted @ left, 0.01)
    return MarginalSkewness(axes, sizes, in_span)


def _cubes(model: LatentGaussian, ep: FixedPoint) -> float:
    """One for each score of each row. Copies that share one label may be one person's."""
    scores = ep.q.mean.reshape(len(model.labels), -1)
    _, first, kinds = np.unique(scores.round(9), axis=0, return_index=True, return_inverse=True)
    is_mixed = np.bincount(kinds, model.labels != model.labels[first][kinds]) > 0
    return scores.shape[1] * np.where(is_mixed, np.bincount(kinds, model.weights), 1).sum()


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-150)


def _ridge(gram: Array, target: Array, penalty: float) -> Array:
    return linalg.cho_solve(linalg.cho_factor(gram + penalty * np.eye(len(gram))), target)
