"""A posterior that is Gaussian in the coefficients at each of many values of the sds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.skew_normal import MIXED, SkewNormal
from bayeslin.inference.skewness import Skewness
from bayeslin.latent.scores import MixtureScores, Scoring, mixture_scores, scores_under
from bayeslin.latent.terms.base import Block

# Where a row's cells are cut into pieces, by their mass. A large sd's long tail gets the most.
_PIECES = np.array([0, 0.3, 0.6, 0.8, 0.92, 0.975, 0.995, 1])


@dataclass(frozen=True, eq=False, repr=False)
class MixturePosterior(Posterior):
    """The coefficients, then the variance parameters, which take the values `points`.

    Point m has the probability `weights[m]` and lies in the cell k = `cells[m]`. There the
    coefficients are `centres[k] + slope @ offsets[m] + roots[k] @ z`, for standard normal z, or
    for z with that `skewness`. `components` add any group effects, at a few values of θ. `error`
    estimates how far the mean is from the true one, where the method can tell.
    """

    points: Array
    weights: Array
    cells: Array
    offsets: Array
    centres: Array
    slope: Array
    roots: Array
    skewness: Skewness | None = None
    components: tuple[Any, ...] = ()
    error: Array | None = None

    source = "an approximation: Gaussian coefficients at each of many values of the sds"

    @cached_property
    def _means(self) -> Array:
        """Every parameter's mean at each point."""
        return np.hstack([self.centres[self.cells] + self.offsets @ self.slope.T, self.points])

    @property
    def mean(self) -> Array:
        return self.weights @ self._means

    @property
    def cov(self) -> Array:
        deviations = self._means - self.mean
        cov = (deviations.T * self.weights) @ deviations
        shares = np.bincount(self.cells, self.weights, len(self.roots))
        width = len(self.slope)
        cov[:width, :width] += np.tensordot(shares, self.roots @ self.roots.mT, axes=1)
        return cov

    def quantile(self, levels: ArrayLike) -> Array:
        levels = np.atleast_1d(levels)
        coefficients = [*map(self.marginals(np.eye(len(self.slope)), False).quantile, levels)]
        others = [weighted_quantile(values, self.weights, levels) for values in self.points.T]
        return np.column_stack([np.array(coefficients), *others])

    def sample(self, n: int, random_state: Seed = None) -> Array:
        rng = generator(random_state)
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        draws, cells = self._means[chosen], self.cells[chosen]
        z = rng.standard_normal((n, self.roots.shape[-1]))
        z = z if self.skewness is None else self.skewness.bend(z)
        for cell in np.unique(cells):
            draws[cells == cell, : len(self.slope)] += z[cells == cell] @ self.roots[cell].T
        return draws

    def mapped(
        self,
        linear: Callable[[Array], Array],
        names: Array,
        function: Callable[[Array], Array] = np.asarray,
    ) -> "MixturePosterior":
        """With `linear` applied to the coefficients and any `function` to the other parameters."""
        return replace(
            self,
            names=names,
            points=function(self.points),
            centres=linear(self.centres),
            slope=linear(self.slope.T).T,
            roots=linear(self.roots.mT).mT,
            components=(),
            error=None,
        )

    def marginals(self, phi: Array, merged: bool) -> MixtureScores:
        """Of each row of `phi` times the coefficients.

        Each cell is a skew-normal. If `merged`, like cells make one, with their three moments.
        """
        shares, offsets, scatter = self._by_cell
        by_offset, width = phi @ self.slope, self.roots.shape[-1]
        means = phi @ self.centres.T + by_offset @ offsets.T
        loadings = (phi @ self.roots).swapaxes(0, 1)
        within = np.tensordot(by_offset[:, :, None] * by_offset[:, None], scatter, ((1, 2), (1, 2)))
        variances = np.vecdot(loadings, loadings) + within
        third = np.zeros(1)
        if merged:
            shares, mix = np.diff(_PIECES), _into_pieces(shares, variances)
            gaps = means[:, None] - (means := np.matvec(mix, means))[..., None]
            third = np.vecdot(mix, gaps * (gaps**2 + 3 * variances[:, None]))
            variances, loadings = np.vecdot(mix, variances[:, None] + gaps**2), mix @ loadings
        sds = np.sqrt(variances).clip(min=1e-100)
        if self.skewness is not None:
            third = third + self.skewness.along(loadings.reshape(-1, width)).reshape(sds.shape)
        parts, means, sds = SkewNormal(means, sds, third / sds**3).as_mixture()
        flat = len(means), len(shares) * MIXED
        return MixtureScores(*(v.reshape(flat) for v in (shares[:, None] * parts, means, sds**2)))

    @cached_property
    def _by_cell(self) -> tuple[Array, Array, Array]:
        """Each cell's share, and the mean and covariance of its offsets."""
        weights = self.weights + 1e-300
        shares = np.bincount(self.cells, weights)
        places = self.cells, np.arange(len(weights))
        average = sparse.csr_array((weights / shares[self.cells], places))
        gaps = self.offsets - (means := average @ self.offsets)[self.cells]
        return shares, means, np.stack([average @ (gaps * own[:, None]) for own in gaps.T], axis=1)


def _into_pieces(shares: Array, variances: Array) -> Array:
    """Each cell's share of each piece, as (functions, pieces, cells).

    Every function has pieces of its own, in order of its variance. Among several smooths, pieces
    that all rows shared would mix a row's narrow cells with its wide ones.
    """
    order, ends = np.argsort(variances), np.empty(variances.shape)
    np.put_along_axis(ends, order, shares[order].cumsum(axis=1), axis=1)
    below = (_PIECES[:, None] - (ends - shares)[:, None]).clip(0, shares)
    return np.diff(below, axis=1) / np.diff(_PIECES)[:, None]


@scores_under.register
def _(posterior: MixturePosterior, term: Any) -> Scoring:
    if posterior.components:
        return term.scoring(posterior)
    to_phi = term.scorer(np.eye(len(posterior.slope)))

    def of(block: Block) -> Any:
        by_cut = to_phi(block.features).swapaxes(0, 1)
        return mixture_scores(block, [posterior.marginals(phi, merged=True) for phi in by_cut])

    # A middle level's probability rests on two scores together.
    return Scoring(of, posterior.centres.size, has_quantiles=len(to_phi.offset) == 1)


def cell_means(values: Array, weights: Array, cells: Array) -> Array:
    """The weighted mean of each cell's rows of `values`."""
    shares = np.bincount(cells, weights)
    return np.array([np.bincount(cells, weights * own) / shares for own in values.T]).T


def weighted_quantile(values: Array, weights: Array, levels: Array) -> Array:
    order = np.argsort(values)
    return np.interp(levels, np.cumsum(weights[order]) - weights[order] / 2, values[order])
