"""A regression's log posterior and its derivatives (§4.5), as plain sums over the rows.

These serve any number of classes. The other solvers take the same sums faster, and are tested
against these.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, LARGE_BLOCK_CELLS, Array, name_array, row_slices
from bayeslin.data.design import Design
from bayeslin.data.matrices import stored_width
from bayeslin.data.products import (
    SparseScoreCovariance,
    Standardiser,
    on_weights,
    precision_on_weights,
    scores_of,
)
from bayeslin.data.rows import Rows
from bayeslin.inference.density import Density
from bayeslin.inference.newton import Expansion
from bayeslin.latent.terms.priors import StudentTPrior, WeightPrior
from bayeslin.likelihoods.base import Likelihood

# Rows with under one entry in this many columns are quicker taken pair by pair.
_SPARSITY = 16


@dataclass(frozen=True, eq=False)
class DenseSolver(Density):
    """The coordinates are the weights on `design`, score after score.

    With `prior=None` the density is the likelihood alone.
    """

    likelihood: Likelihood
    prior: WeightPrior | None
    design: Design
    classes: Array
    rows: Rows

    def __post_init__(self) -> None:
        if self.rows.offset is not None and self.score_count > 1:
            raise ValueError(f"An offset needs two classes, and y has {len(self.classes)}.")

    @cached_property
    def score_count(self) -> int:
        return self.likelihood.contrasts.shape[1]

    @property
    def row_scores(self) -> int:
        """How many scores a row has, which is more where they share their weights."""
        return self.score_count

    @property
    def standardiser(self) -> Standardiser:
        return self.design.standardiser

    def prior_rows(self) -> list[Rows]:
        """Rows whose likelihood is the part of the prior that is not Gaussian, for EP."""
        return []

    @cached_property
    def size(self) -> int:
        return self.score_count * self.design.width

    @property
    def names(self) -> Array:
        return name_array(f"w{j}" for j in range(self.size))

    def phi(self, rows: Rows) -> Array:
        """Φ for some of the rows, as `scores_of` takes it."""
        return self.design.matrix(rows.X)

    def start(self) -> Array:
        if self.rows.offset is None:
            return np.zeros(self.size)

        def sums(block: Rows) -> tuple[Array]:
            return ((block.weights * block.offset) @ self.phi(block),)

        # The weights that best cancel the offset, which may put every row far out in a tail.
        return -np.linalg.lstsq(self.gram(), self.rows.total(sums)[0], rcond=1e-10)[0]

    def log_density(self, point: Array) -> float:
        """ln p(t | w) + ln p(w) (4.142), with every constant."""
        return float(self.log_likelihood(point) + self.log_prior(point))

    def log_densities(self, points: Array) -> Array:
        return self.log_likelihood(points) + self.log_prior(points)

    @property
    def cost_per_point(self) -> float:
        return len(self.rows) * self.score_count * (1 + self.design.width / 200)

    def expand(self, point: Array) -> Expansion:
        return self.expand_likelihood(point).plus(self.expand_prior(point))

    def log_likelihood(self, points: Array) -> Array:
        """ln p(t | w) at one point, or at each row of `points`."""

        def sums(block: Rows) -> tuple[Array]:
            scores = block.add_offset(scores_of(self.phi(block), points))
            return (block.weights @ self.likelihood.log_likelihood(scores, block.labels),)

        return self.rows.total(sums, made=points.size // self.design.width)[0]

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        width = max(len(points) * len(self.classes), self.design.width)
        for rows in row_slices(len(self.rows), width, LARGE_BLOCK_CELLS):
            block = self.rows.take(rows)
            scores = block.add_offset(scores_of(self.phi(block), points))
            yield self.likelihood.log_likelihood(scores, block.labels)

    def gram(self) -> Array:
        """ΦᵀΦ, counting each row by its weight."""

        def sums(block: Rows) -> tuple[Array]:
            phi = self.phi(block)
            return ((phi.T * block.weights) @ phi,)

        return self.rows.total(sums)[0]

    def expand_likelihood(self, point: Array) -> Expansion:
        def sums(block: Rows) -> Expansion:
            phi = self.phi(block)
            scores = block.add_offset(scores_of(phi, point))
            value, slope, curvature = self.likelihood.expand(scores, block.labels)
            gradient = on_weights(phi, block.weights[:, None] * slope)  # (4.96)
            precision = precision_on_weights(phi, block.weights[:, None, None] * curvature)
            return Expansion(float(block.weights @ value), gradient, precision)

        cells, made = 4 * BLOCK_CELLS, self.score_count**2
        return Expansion(*self.rows.total(sums, cells, made, least=self.design.width))

    def log_prior(self, points: Array) -> Array:
        """ln p(w) at one point, or at each row of `points`."""
        if self.prior is None:
            return np.zeros(points.shape[:-1])
        matrix, offset, log_jacobian = self._prior_whitening
        u = points.reshape(*points.shape[:-1], self.score_count, -1) @ matrix.T - offset
        return self.prior.unit_terms(u)[0].sum(axis=(-2, -1)) + self.score_count * log_jacobian

    def expand_prior(self, point: Array) -> Expansion:
        precision = np.zeros((self.score_count, self.design.width) * 2)
        gradient = np.zeros(self.size)
        if self.prior is not None:
            matrix, offset, _ = self._prior_whitening
            u = point.reshape(self.score_count, -1) @ matrix.T - offset
            _, slope, curvature = self.prior.unit_terms(u)
            gradient = (slope @ matrix).ravel()
            for j in range(self.score_count):
                precision[j, :, j] = (matrix.T * curvature[j]) @ matrix
        return Expansion(float(self.log_prior(point)), gradient, precision.reshape(self.size, -1))

    def prior_third_order(self, point: Array, root: Array) -> Array:
        """Σⱼₖ (∂³ ln p(w) / ∂wᵢ∂wⱼ∂wₖ) Sⱼₖ for each weight i, where S = root rootᵀ."""
        if not isinstance(self.prior, StudentTPrior):
            return np.zeros(self.size)
        matrix, offset, _ = self._prior_whitening
        u = point.reshape(self.score_count, -1) @ matrix.T - offset
        spread = matrix @ root.reshape(*u.shape, -1)
        return ((self.prior.third_derivative(u) * np.vecdot(spread, spread)) @ matrix).ravel()

    @cached_property
    def _prior_whitening(self) -> tuple[Array, Array, float]:
        """R, r and ln |R|, where Rw − r has the prior's independent unit entries."""
        assert self.prior is not None
        location, matrix = self.prior.whitening()
        # A location that all classes share drops out of their contrasts.
        offset = matrix @ location * (self.score_count == 1)
        log_jacobian = np.log(np.diag(matrix)).sum()
        if not self.prior.standardize:
            matrix = matrix @ self.design.to_user_units(np.eye(self.design.width)).T
            log_jacobian -= np.log(self.design.scale).sum()
        return matrix, offset, log_jacobian

    def score_covariance(self, root: Array) -> Callable[[Any], Array]:
        """From a block's moved features to each row's φᵀSφ, by the quicker way for these rows."""
        loadings, rows = self.standardiser.scorer(root.T), self.rows
        is_sparse = rows.is_sparse and self.design.width > _SPARSITY * stored_width(rows.X)
        by_pairs = is_sparse and len(rows) > self.size
        return SparseScoreCovariance.of(loadings) if by_pairs else loadings.covariance
