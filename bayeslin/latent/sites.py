"""The Gaussian over a regression's weights that EP's or the variational bound's sites feed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._util.arrays import Array, row_slices
from bayeslin.data.products import scores_of
from bayeslin.inference.model import Expansion
from bayeslin.inference.sites import Product, linear_product
from bayeslin.likelihoods.base import Likelihood

if TYPE_CHECKING:
    from bayeslin.latent.model import Regression

# A design of up to this many numbers is built once. A larger one is rebuilt block by block.
_KEPT_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class LinearScores:
    """The `LatentGaussian` of a regression: a = Wφ + offset, for the rows of `model`.

    `prior` is the Gaussian that their sites multiply, expanded about zero.
    """

    model: "Regression"
    prior: Expansion
    mode: Array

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
            value, nu = value + offset @ (nu - tau * offset / 2), nu - tau * offset
        q = linear_product(self, Expansion(value, gradient, precision), self._names, tau, nu)
        return replace(q, mean=self.model.rows.add_offset(q.mean))

    def at_mode(self) -> Array:
        scores = np.vstack([scores_of(phi, self.mode) for _, phi in self.blocks()])
        return self.model.rows.add_offset(scores if scores.shape[1] > 1 else scores[:, 0])

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        if len(self.labels) * self.model.size <= _KEPT_CELLS:
            return iter([(slice(None), self._whole)])
        # Each block makes a matrix of weights by weights, so it should have at least as many rows.
        slices = row_slices(len(self.labels), 1, max(1024, self.model.size))
        return ((rows, self._design(rows)) for rows in slices)

    def _design(self, index: slice) -> Array:
        return self.model.design.matrix(self.model.rows.take(index).X)

    @cached_property
    def _whole(self) -> Array:
        return self._design(slice(None))

    @cached_property
    def _names(self) -> Array:
        return self.model.names
