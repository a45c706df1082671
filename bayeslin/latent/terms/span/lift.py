"""From coordinates z in the span of the rows to all the weights, in the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.inference.posterior import covariance_root
from bayeslin.latent.limits import require_memory
from bayeslin.latent.terms.span.basis import CANCELLED, Span


@dataclass(frozen=True, eq=False)
class Lift:
    """The parameters are `centre` + `moved(z)` + a Gaussian remainder that is independent of z.

    They run class after class, and `contrasts` takes the scores to those classes.
    """

    span: Span
    contrasts: Array
    names: Array

    @property
    def centre(self) -> Array:
        # Past two classes, a span's prior has a mean of zero.
        return np.tile(self.span.user_location, len(self.contrasts))

    def combined(self, matrix: Array, names: Array) -> Self:
        return replace(self, contrasts=matrix @ self.contrasts, names=names)

    def moved(self, z: Array) -> Array:
        """The linear part, along the last axis."""
        by_class = self.contrasts @ z.reshape(-1, self.contrasts.shape[1], len(self.span.loadings))
        flat = by_class.reshape(-1, len(self.span.loadings)) @ self.span.loadings
        return flat.reshape(*z.shape[:-1], -1)

    def loadings(self, places: Array) -> Array:
        """The slopes of these parameters in z, as (places, z)."""
        classes, terms = np.divmod(places, self.span.design.width)
        slopes = self.contrasts[classes, :, None] * self.span.loadings.T[terms, None]
        return slopes.reshape(len(places), -1)

    def explained(self, root: Array) -> Array:
        """The variance of each parameter's linear part, if z has the covariance root rootᵀ."""
        by_score = root.reshape(self.contrasts.shape[1], len(self.span.loadings), -1)
        found = []
        for contrast in self.contrasts:
            # A square root of this class's covariance that is no wider than it is long.
            narrow = np.linalg.qr(np.tensordot(contrast, by_score, axes=1).T, mode="r")
            for terms in row_slices(self.span.design.width, len(narrow)):
                spread = narrow @ self.span.loadings[:, terms]
                found.append(np.einsum("ij,ij->j", spread, spread))
        return np.concatenate(found)

    @cached_property
    def remainder(self) -> Array:
        """The variance of each parameter's remainder."""
        whole = self.span.prior_variances
        left = whole - np.einsum("ij,ij->j", self.span.loadings, self.span.loadings)
        within = np.flatnonzero(left < CANCELLED * whole)
        left[within] = np.square(self.span.outside(self.span.directions(within))).sum(axis=1)
        return np.outer(np.square(self.contrasts).sum(axis=1), left).ravel()

    def remainder_root(self, places: Array) -> Array:
        """A square root of the covariance of these few parameters' remainders."""
        classes, terms = np.divmod(places, self.span.design.width)
        outside, contrasts = self.span.outside(self.span.directions(terms)), self.contrasts[classes]
        return covariance_root((outside @ outside.T) * (contrasts @ contrasts.T))

    def root(self, root: Array) -> Array:
        """A square root of the parameters' covariance, given one of z's."""
        require_memory("its covariance", len(self.names), 4 * len(self.names))
        return self._of_whole(self.span.whole_root(root)).T

    def sample(self, z: Array, rng: np.random.Generator) -> Array:
        """For each row of z, the parameters with a remainder drawn from the prior."""
        require_memory(f"a set of {len(z):,} draws", len(self.names), len(z))
        found, centre = np.empty((len(z), len(self.names))), self.centre
        for rows in row_slices(len(z), len(self.names), LARGE_BLOCK_CELLS):
            found[rows] = centre + self._of_whole(self.span.completed(z[rows], rng))
        return found

    def sample_of(self, places: Array, z: Array) -> Array:
        """The same for a few parameters, along z's last axis. The remainders have a fixed seed."""
        noise = np.random.default_rng(places).standard_normal((*z.shape[:-1], len(places)))
        linear = self.centre[places] + z @ self.loadings(places).T
        return linear + noise @ self.remainder_root(places).T

    def _of_whole(self, u: Array) -> Array:
        return (self.contrasts @ self.span.user_weights(u)).reshape(len(u), -1)
