"""The sums of `DenseSolver`, taken fast: without forming Φ, on dense, sparse or Dask rows.

Nothing here changes an answer. The functions that run on a block hold no rows of their own, so
Dask can send them to its workers.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.data.design import Design
from bayeslin.data.matrices import stored_width
from bayeslin.data.products import Scorer, gram_with_one, sums_with_one
from bayeslin.data.rows import Rows, rows_per_large_sum
from bayeslin.inference.newton import Expansion, Mode
from bayeslin.latent.irls import TwoClassData, irls
from bayeslin.latent.solvers import many_classes, warm_start
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.binary import BinaryLikelihood

_POINTS_AT_ONCE = 256
# Up to this many numbers, Python's overhead is the whole cost, and Φ is simply kept.
_KEPT_CELLS = 2**14


@dataclass(frozen=True, eq=False)
class Quadratic:
    """A Gaussian's log density, `at_mean` − ½|Rw − r|², where R and r repeat for each score."""

    matrix: Array
    offset: Array
    at_mean: float
    repeats: int = 1

    @classmethod
    def of(cls, mean: Array, matrix: Array) -> "Quadratic":
        at_mean = np.linalg.slogdet(matrix)[1] - len(mean) / 2 * np.log(2 * np.pi)
        return cls(matrix, matrix @ mean, float(at_mean))

    def log_densities(self, points: Array) -> Array:
        """For each point along the last axis."""
        u = points.reshape(-1, len(self.matrix)) @ self.matrix.T - self.offset
        return self.at_mean - np.square(u).reshape(*points.shape[:-1], -1).sum(axis=-1) / 2

    @cached_property
    def precision(self) -> Array:
        diagonal = np.diag(self.matrix)
        if np.count_nonzero(self.matrix) == np.count_nonzero(diagonal):
            return np.diag(np.tile(diagonal**2, self.repeats))
        block = self.matrix.T @ self.matrix
        return block if self.repeats == 1 else np.kron(np.eye(self.repeats), block)

    def slope(self, point: Array) -> tuple[float, Array]:
        u = point.reshape(-1, len(self.matrix)) @ self.matrix.T - self.offset
        return self.at_mean - float(np.vdot(u, u)) / 2, -(u @ self.matrix).ravel()

    def expand(self, point: Array) -> Expansion:
        if self.repeats > 1:
            return Expansion(*self.slope(point), self.precision)
        # `slope` without its reshaping, whose overhead shows in a fit of a millisecond.
        u = self.matrix.dot(point) - self.offset
        return Expansion(self.at_mean - float(u.dot(u)) / 2, -u.dot(self.matrix), self.precision)


@dataclass(frozen=True, eq=False)
class BlockedSolver(DenseSolver):
    def log_likelihood(self, points: Array) -> Array:
        stacked = np.atleast_2d(points)
        runs = row_slices(len(stacked), 1, _POINTS_AT_ONCE)
        scorers = [self.standardiser.scorer(stacked[run]) for run in runs]
        sums = partial(_values, self.design, self.likelihood, scorers)
        made = self.row_scores * min(len(stacked), _POINTS_AT_ONCE)
        return self.rows.total(sums, BLOCK_CELLS, made)[0].reshape(points.shape[:-1])[()]

    def slope(self, point: Array) -> tuple[float, Array]:
        """The log density and its gradient, at a fraction of the cost of `expand`."""
        sums = partial(_slope, self.design, self.likelihood, self.standardiser.scorer(point))
        value, gradient = self.rows.total(sums, 4 * BLOCK_CELLS, self._made)
        prior = (
            self.gaussian_prior.slope(point) if self.gaussian_prior else self.expand_prior(point)
        )
        return value + prior[0], self.standardiser.on_design(gradient).ravel() + prior[1]

    @cached_property
    def gaussian_prior(self) -> Quadratic | None:
        if not isinstance(self.prior, GaussianPrior):
            return None
        matrix, offset, log_jacobian = self._prior_whitening
        at_mean = self.score_count * log_jacobian - self.size / 2 * np.log(2 * np.pi)
        return Quadratic(matrix, offset, float(at_mean), self.score_count)

    def log_prior(self, points: Array) -> Array:
        if self.gaussian_prior is None:
            return super().log_prior(points)
        return self.gaussian_prior.log_densities(points)

    def expand_prior(self, point: Array) -> Expansion:
        if self.gaussian_prior is None:
            return super().expand_prior(point)
        return self.gaussian_prior.expand(point)

    @cached_property
    def small(self) -> TwoClassData | None:
        """The rows as the book's IRLS takes them, if they are few and of two classes."""
        is_small = self.rows.is_array and len(self.rows) * self.size <= _KEPT_CELLS
        if not (is_small and isinstance(self.likelihood, BinaryLikelihood)):
            return None
        rows = self.rows.whole()
        phi = np.asfortranarray(self.phi(rows))
        return TwoClassData(self.likelihood, phi, rows.labels == 1, rows.weights, rows.offset)

    def quick_mode(self) -> Mode:
        return self._mode

    @cached_property
    def _mode(self) -> Mode:
        mode = None
        if self.small is not None and self.gaussian_prior is not None:
            mode = irls(self.small, self.gaussian_prior.expand, self.start())
        return mode or warm_start.quick_mode(self)

    def expand_likelihood(self, point: Array) -> Expansion:
        if self.small is not None:
            gradient, hessian = self.small.gradient_and_hessian(point)
            return Expansion(-self.small.error(point), -gradient, hessian)
        if many_classes.has_many_classes(self):
            return many_classes.expand_likelihood(self, point)
        standardiser = self.design.standardiser
        sums = partial(_expansion, self.design, self.likelihood, standardiser.scorer(point))
        value, gradient, *grams = self._total_of_grams(sums)
        precision = np.empty((self.score_count, self.design.width) * 2)
        for (j, k), gram in zip(_pairs(self.score_count), grams, strict=True):
            precision[j, :, k] = precision[k, :, j] = standardiser.gram(gram)
        gradient = standardiser.on_design(gradient).ravel()
        return Expansion(value, gradient, precision.reshape(self.size, self.size))

    def largest_score(self, point: Array) -> float:
        """The largest |wᵀφ| of any row."""
        sums = partial(_largest, self.design, self.standardiser.scorer(point))
        return max(self.rows.total(sums, 4 * BLOCK_CELLS, self._made)[0])

    def gram(self) -> Array:
        return self.design.standardiser.gram(self._total_of_grams(partial(_gram, self.design))[0])

    def _total_of_grams(self, sums: partial) -> tuple:
        # With few rows to a block, adding the matrices up would cost more than making them.
        least = max(4 * self.design.width, self.size**2 // 64)
        stored = stored_width(self.rows.X) if self.rows.is_sparse else self.design.width
        most = 8 * LARGE_BLOCK_CELLS // max(stored, 4 * self.score_count**2)
        least = max(min(least, most), rows_per_large_sum(self.size))
        return self.rows.total(sums, 4 * BLOCK_CELLS, max(self._made, self.score_count**2), least)

    @property
    def _made(self) -> int:
        """About how many numbers the likelihood makes for a row."""
        return 16 * self.row_scores


def _pairs(count: int) -> list[tuple[int, ...]]:
    return list(combinations_with_replacement(range(count), 2))


def _values(
    design: Design, likelihood: Likelihood, scorers: list[Scorer], block: Rows
) -> tuple[Array]:
    u = design.moved_features(block.X)
    totals = [
        likelihood.total(block.add_offset(scores(u)), block.labels, block.weights)
        for scores in scorers
    ]
    return (np.concatenate(totals),)


def _slope(design: Design, likelihood: Likelihood, scores: Scorer, block: Rows) -> tuple:
    u = design.moved_features(block.X)
    value, slope = likelihood.total_and_slopes(
        block.add_offset(scores(u)), block.labels, block.weights
    )
    return value, sums_with_one(u, block.weights * slope.T)


def _expansion(design: Design, likelihood: Likelihood, scores: Scorer, block: Rows) -> tuple:
    u = design.moved_features(block.X)
    value, slope, curvature = likelihood.expand(block.add_offset(scores(u)), block.labels)
    pairs = _pairs(slope.shape[1])
    return (
        block.weights @ value,
        sums_with_one(u, block.weights * slope.T),
        *(gram_with_one(u, block.weights * curvature[:, j, k]) for j, k in pairs),
    )


def _largest(design: Design, scores: Scorer, block: Rows) -> tuple[list[float]]:
    # Adding lists joins them.
    return ([np.abs(scores(design.moved_features(block.X))).max()],)


def _gram(design: Design, block: Rows) -> tuple[Array]:
    return (gram_with_one(design.moved_features(block.X), block.weights),)
