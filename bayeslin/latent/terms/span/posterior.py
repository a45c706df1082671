"""Posteriors over all of a wide regression's weights, held as posteriors in the rows' span.

Each is of the same kind as the `inner` one that it lifts. Whatever is as large as the weights
squared, or the weights times the draws, is built only on request.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, Seed, generator, name_array, row_slices
from bayeslin.inference.posterior import (
    DrawnPosterior,
    GaussianPosterior,
    Posterior,
    SampledPosterior,
)
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.skew_posterior import SkewPosterior, skew_normals
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.terms.span.lift import Lift

# Where the span holds less than this share of a weight's variance, the weight keeps under a
# thirtieth of the span's skewness. Its quantiles are then the Gaussian's, to 0.03 sds at worst.
_NEARLY_GAUSSIAN = 0.1
# So many of the weights that lie most in the span are diagnosed, beside its own coordinates.
_WATCHED = 32
_AT_ONCE = 64


class Lifted(Posterior):
    """What the kinds share. They are not dataclasses, so that a field can wait to be built."""

    # What lifting does not change.
    shared: ClassVar[tuple[str, ...]] = ()

    def __init__(self, inner: Any, lift: Lift) -> None:
        vars(self).update({name: getattr(inner, name) for name in self.shared}, names=lift.names)
        self.inner, self.lift = inner, lift

    @cached_property
    def mean(self) -> Array:
        return self.lift.centre + self.lift.moved(self.inner.mean)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        rng = generator(random_state)
        return self.lift.sample(self.inner.sample(n, rng), rng)

    def combined(self, matrix: Array, names: Array) -> Self:
        return type(self)(self.inner, self.lift.combined(matrix, names))


class LiftedGaussian(Lifted, GaussianPosterior):
    inner: GaussianPosterior

    @property
    def centre(self) -> Array:
        return self.mean

    @cached_property
    def root(self) -> Array:
        return self.lift.root(self.inner.root)

    @cached_property
    def sd(self) -> Array:
        return np.sqrt(self.lift.explained(self.inner.root) + self.lift.remainder)

    def root_of(self, places: Array) -> Array:
        linear = self.lift.loadings(places) @ self.inner.root
        return np.hstack([linear, self.lift.remainder_root(places)])

    def mapped(self, linear: Callable[[Array], Array], names: Array) -> Any:
        return GaussianPosterior(self.names, self.centre, self.root).mapped(linear, names)


class LiftedSkew(Lifted, SkewPosterior):
    inner: SkewPosterior
    shared = ("skewness",)

    @cached_property
    def gaussian(self) -> LiftedGaussian:
        return LiftedGaussian(self.inner.gaussian, self.lift)

    @cached_property
    def _marginals(self) -> SkewNormal:
        q, root = self.gaussian, self.lift.moved(self.inner.gaussian.root.T).T
        return skew_normals(self.inner.skewness.along, q.centre, root, q.sd)


class LiftedDraws(Lifted, DrawnPosterior):
    """The remainders are known exactly, so only the linear parts carry Monte Carlo error."""

    inner: SampledPosterior | WeightedPosterior

    @property
    def cov(self) -> Array:
        root = self.lift.root(self._inner_root)
        return root @ root.T

    @cached_property
    def sd(self) -> Array:
        return np.sqrt(self._explained + self.lift.remainder)

    def moment_errors(self) -> tuple[Array, Array]:
        """Every linear part is taken to be as noisy, for its sd, as the worst of `underlying`."""
        of_mean, of_sd = self._relative_errors
        return of_mean * np.sqrt(self._explained), of_sd * self._explained / self.sd

    def quantile(self, levels: ArrayLike) -> Array:
        found = self.mean + np.outer(ndtri(levels), self.sd)
        for places, drawn in self._far_from_gaussian():
            found[:, places] = drawn.quantile(levels)
        return found

    def quantile_with_error(self, levels: Array) -> Array:
        (of_mean, of_sd), z = self.moment_errors(), ndtri(levels)[:, None]
        found = np.array([self.mean + z * self.sd, np.hypot(of_mean, z * of_sd)])
        for places, drawn in self._far_from_gaussian():
            found[..., places] = drawn.quantile_with_error(levels)
        return found

    def share_between(self, lower: Array, upper: Array) -> Array:
        found = ndtr((upper - self.mean) / self.sd) - ndtr((lower - self.mean) / self.sd)
        for places, drawn in self._far_from_gaussian():
            found[places] = drawn.share_between(lower[places], upper[places])
        return found

    def draws_of(self, places: Array) -> Array:
        return self.lift.sample_of(places, self.inner.pooled)

    def mapped(self, function: Callable[[Array], Array], names: Array) -> Any:
        def in_blocks(z: Array) -> Array:
            flat, rng = z.reshape(-1, z.shape[-1]), generator(0)
            runs = row_slices(len(flat), len(self.names), LARGE_BLOCK_CELLS)
            found = np.vstack([function(self.lift.sample(flat[run], rng)) for run in runs])
            return found.reshape(*z.shape[:-1], -1)

        return self.inner.mapped(in_blocks, names)

    @cached_property
    def watched(self) -> Array:
        return np.argsort(-self._share_in_span, kind="stable")[:_WATCHED]

    @cached_property
    def underlying(self) -> Any:
        """The draws without the remainders, whose independent noise would hide a slow chain."""
        informed = self.watched[self._explained[self.watched] > 0]
        slopes = self.lift.loadings(informed).T
        names = name_array([*self.inner.names, *self.names[informed]])
        return self.inner.mapped(lambda z: np.concatenate([z, z @ slopes], axis=-1), names)

    @cached_property
    def _relative_errors(self) -> Array:
        return np.max(self.underlying.moment_errors() / self.underlying.sd, axis=1)

    @cached_property
    def _inner_root(self) -> Array:
        return self.inner.as_gaussian().root

    @cached_property
    def _explained(self) -> Array:
        return self.lift.explained(self._inner_root)

    @property
    def _share_in_span(self) -> Array:
        return self._explained / self.sd**2

    def _far_from_gaussian(self) -> Iterator[tuple[Array, DrawnPosterior]]:
        """The parameters that need draws of their own, and those draws, a few at a time."""
        places = np.flatnonzero(self._share_in_span > _NEARLY_GAUSSIAN)
        for run in row_slices(len(places), 1, _AT_ONCE):
            few = places[run]
            yield few, self.inner.mapped(partial(self.lift.sample_of, few), self.names[few])


class LiftedChains(LiftedDraws, SampledPosterior):
    inner: SampledPosterior
    shared = ("stats",)

    @cached_property
    def draws(self) -> Array:
        return self.lift.sample(self.inner.pooled, generator(0)).reshape(*self.shape, -1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape


class LiftedWeighted(LiftedDraws, WeightedPosterior):
    inner: WeightedPosterior
    shared = ("weights", "diagnostics")

    @cached_property
    def points(self) -> Array:
        return self.lift.sample(self.inner.points, generator(0))

    @cached_property
    def pooled(self) -> Array:
        return self.lift.sample(self.inner.pooled, generator(0))

    def thinned(self, most: int) -> Self:
        return type(self)(self.inner.thinned(most), self.lift)

    def without_strays(self) -> Self:
        return type(self)(self.inner.without_strays(), self.lift)


LIFTED: dict[type[Posterior], type[Lifted]] = {
    GaussianPosterior: LiftedGaussian,
    SkewPosterior: LiftedSkew,
    SampledPosterior: LiftedChains,
    WeightedPosterior: LiftedWeighted,
}
