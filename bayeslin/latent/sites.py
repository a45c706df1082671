"""The Gaussian over a regression's weights that EP's or the variational bound's sites feed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin._util.progress import counted
from bayeslin.data.products import scores_of
from bayeslin.inference.newton import Expansion
from bayeslin.inference.sites import Product, linear_product
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.binary import BinaryLikelihood


@dataclass(frozen=True, eq=False)
class LinearScores:
    """The `LatentGaussian` of a regression: a = Wφ + offset, for the rows of `model`.

    `prior` is the Gaussian that their sites multiply, expanded about zero.
    """

    model: DenseSolver
    prior: Expansion
    # The posterior's mode, where `model` has only some of the rows.
    mode: Array | None = None
    # EP's sites, where a search has already found them.
    start: Array | None = None

    @property
    def likelihood(self) -> Likelihood:
        return self.model.likelihood

    @property
    def labels(self) -> Array:
        return self.model.rows.labels

    @property
    def weights(self) -> Array:
        return self.model.rows.weights

    def product(self, tau: Array, nu: Array) -> Product:
        value, gradient, precision = self.prior
        tau, nu = (self.weights * tau.T).T, (self.weights * nu.T).T
        if (offset := self.model.rows.offset) is not None:
            # A site in Φw + offset is a constant times another site in Φw.
            pull = ((tau if tau.ndim == 1 else tau.sum(axis=2)).T * offset).T
            value, nu = value + np.sum(offset @ (nu - pull / 2)), nu - pull
        q = linear_product(self, Expansion(value, gradient, precision), self._names, tau, nu)
        return replace(q, mean=self.model.rows.add_offset(q.mean))

    def at_mode(self) -> Array:
        mode = self.model.quick_mode().point if self.mode is None else self.mode
        scores = np.vstack([scores_of(phi, mode) for _, phi in self.blocks()])
        has_one_score = isinstance(self.likelihood, BinaryLikelihood)
        return self.model.rows.add_offset(scores[:, 0] if has_one_score else scores)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        # A small design is built once, and a larger one again for each block.
        if len(self.labels) * self.model.size <= 2 * LARGE_BLOCK_CELLS:
            return iter([(slice(None), self._whole)])
        # Each block makes a matrix of weights by weights, so it should have at least as many rows.
        slices = list(row_slices(len(self.labels), 1, max(1024, self.model.size)))
        return ((rows, self._design(rows)) for rows in counted(slices, len(slices)))

    def _design(self, index: slice) -> Array:
        return self.model.phi(self.model.rows.take(index))

    @cached_property
    def _whole(self) -> Array:
        return self._design(slice(None))

    @cached_property
    def _names(self) -> Array:
        return self.model.names
