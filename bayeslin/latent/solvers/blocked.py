"""The sums of `DenseSolver`, taken fast: without forming Φ, on dense, sparse or Dask rows.

Nothing here changes an answer. The functions that run on a block hold no rows of their own, so
Dask can send them to its workers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.data.matrices import stored_width
from bayeslin.data.products import gram_with_one, sums_with_one
from bayeslin.data.rows import Rows, rows_per_large_sum
from bayeslin.inference.newton import Expansion
from bayeslin.latent.irls import TwoClassData
from bayeslin.latent.solvers import many_classes
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.latent.terms.priors import GaussianPrior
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

    def expand(self, point: Array) -> Expansion:
        # With `dot`, since the overhead of `@` shows in a fit of a millisecond.
        u = point.reshape(self.repeats, -1).dot(self.matrix.T) - self.offset
        value = self.at_mean - float(np.vdot(u, u)) / 2
        return Expansion(value, -u.dot(self.matrix).ravel(), self.precision)


@dataclass(frozen=True, eq=False)
class BlockedSolver(DenseSolver):
    def total(self, sums: Callable, made: int, least: int = 1, cells: int = 0) -> tuple:
        """`Rows.total`, where `sums` takes a block and its moved features."""
        moved, cells = self.design.moved_features, cells or 4 * BLOCK_CELLS
        return self.rows.total(lambda block: sums(block, moved(block.X)), cells, made, least)

    def log_likelihood(self, points: Array) -> Array:
        stacked = np.atleast_2d(points)
        runs = row_slices(len(stacked), 1, _POINTS_AT_ONCE)
        scorers = [self.standardiser.scorer(stacked[run]) for run in runs]
        likelihood = self.likelihood

        def sums(block: Rows, u: Any) -> tuple[Array]:
            each = (block.add_offset(scores(u)) for scores in scorers)
            return (np.hstack([likelihood.total(a, block.labels, block.weights) for a in each]),)

        made = self.row_scores * min(len(stacked), _POINTS_AT_ONCE)
        return self.total(sums, made, cells=BLOCK_CELLS)[0].reshape(points.shape[:-1])[()]

    def slope(self, point: Array) -> tuple[float, Array]:
        """The log density and its gradient, at a fraction of the cost of `expand`."""
        likelihood, scores = self.likelihood, self.standardiser.scorer(point)

        def sums(block: Rows, u: Any) -> tuple:
            a = block.add_offset(scores(u))
            value, slope = likelihood.total_and_slopes(a, block.labels, block.weights)
            return value, sums_with_one(u, block.weights * slope.T)

        (value, gradient), prior = self.total(sums, self._made), self.expand_prior(point)
        return value + prior[0], self.standardiser.on_design(gradient).ravel() + prior[1]

    @cached_property
    def gaussian_prior(self) -> Quadratic | None:
        if not isinstance(self.prior, GaussianPrior):
            return None
        matrix, offset, log_jacobian = self._prior_whitening
        at_mean = self.score_count * log_jacobian - self.size / 2 * np.log(2 * np.pi)
        return Quadratic(matrix, offset, float(at_mean), self.score_count)

    def log_prior(self, points: Array) -> Array:
        prior = self.gaussian_prior
        return prior.log_densities(points) if prior else super().log_prior(points)

    def expand_prior(self, point: Array) -> Expansion:
        prior = self.gaussian_prior
        return prior.expand(point) if prior else super().expand_prior(point)

    @cached_property
    def small(self) -> TwoClassData | None:
        """The rows as the book's IRLS takes them, if they are few and of two classes."""
        is_small = self.rows.is_array and len(self.rows) * self.size <= _KEPT_CELLS
        if not (is_small and isinstance(self.likelihood, BinaryLikelihood)):
            return None
        rows = self.rows.whole()
        phi = np.asfortranarray(self.phi(rows))
        return TwoClassData(self.likelihood, phi, rows.labels == 1, rows.weights, rows.offset)

    def expand_likelihood(self, point: Array) -> Expansion:
        if self.small is not None:
            gradient, hessian = self.small.gradient_and_hessian(point)
            return Expansion(-self.small.error(point), -gradient, hessian)
        if many_classes.has_many_classes(self):
            return many_classes.expand_likelihood(self, point)
        likelihood, standardiser = self.likelihood, self.standardiser
        pairs = list(combinations_with_replacement(range(self.score_count), 2))
        scores = standardiser.scorer(point)

        def sums(block: Rows, u: Any) -> tuple:
            value, slope, curvature = likelihood.expand(block.add_offset(scores(u)), block.labels)
            grams = (gram_with_one(u, block.weights * curvature[:, j, k]) for j, k in pairs)
            return block.weights @ value, sums_with_one(u, block.weights * slope.T), *grams

        value, gradient, *grams = self._total_of_grams(sums)
        precision = np.empty((self.score_count, self.design.width) * 2)
        for (j, k), gram in zip(pairs, grams, strict=True):
            precision[j, :, k] = precision[k, :, j] = standardiser.gram(gram)
        gradient = standardiser.on_design(gradient).ravel()
        return Expansion(value, gradient, precision.reshape(self.size, self.size))

    def largest_score(self, point: Array) -> float:
        """The largest |wᵀφ| of any row."""
        scores = self.standardiser.scorer(point)
        # Adding lists joins them.
        return max(self.total(lambda _, u: ([abs(scores(u)).max()],), self._made)[0])

    def gram(self) -> Array:
        (gram,) = self._total_of_grams(lambda block, u: (gram_with_one(u, block.weights),))
        return self.design.standardiser.gram(gram)

    def _total_of_grams(self, sums: Callable) -> tuple:
        # With few rows to a block, adding the matrices up would cost more than making them.
        least = max(4 * self.design.width, self.size**2 // 64)
        stored = stored_width(self.rows.X) if self.rows.is_sparse else self.design.width
        most = 8 * LARGE_BLOCK_CELLS // max(stored, 4 * self.score_count**2)
        least = max(min(least, most), rows_per_large_sum(self.size))
        return self.total(sums, max(self._made, self.score_count**2), least)

    @property
    def _made(self) -> int:
        """About how many numbers the likelihood makes for a row."""
        return 16 * self.row_scores
