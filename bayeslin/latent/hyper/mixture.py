"""A posterior that is Gaussian in the coefficients at each of many values of the sds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from scipy.special import softmax

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin.inference.posterior import GaussianPosterior, Posterior
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.skew_posterior import SkewPosterior
from bayeslin.inference.skewness import Skewness
from bayeslin.latent.scores import MixtureScores, ScoresInParts, Scoring, scores_under

# A piece is cut if its share times the variance of its means, in sds, is over this.
_MOST_PARTS, _LEAST_SPREAD = 16, 0.01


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
        # Within a cell each coefficient is all but Gaussian, so a cell is one component.
        weights = self.weights + 1e-300
        by_cell = sparse.csr_array((weights, (self.cells, np.arange(len(weights)))))
        shares, moves = by_cell.sum(axis=1), self.offsets @ self.slope.T
        moved = by_cell @ moves / shares[:, None]
        within = by_cell @ (moves - moved[self.cells]) ** 2 / shares[:, None]
        means, sds = (self.centres + moved).T, np.sqrt(np.square(self.roots).sum(-1) + within).T
        weights = np.broadcast_to(shares, means.shape)
        if self.skewness is not None:
            loadings = self.roots.swapaxes(0, 1) / np.maximum(sds, 1e-150)[..., None]
            skews = self.skewness.along(loadings.reshape(sds.size, -1)).reshape(sds.shape)
            parts, means, sds = SkewNormal(means, sds, skews).as_mixture(8)
            mixture = weights[..., None] * parts, means, sds
            weights, means, sds = (values.reshape(len(values), -1) for values in mixture)
        coefficients = [MixtureScores(weights, means, sds**2).quantile(level) for level in levels]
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

    def in_pieces(self, count: int = 16) -> tuple[Array, list[GaussianPosterior]]:
        """Shares of Gaussians, each fitted to an overlapping stretch of the first entry of θ."""
        theta = self.points[:, 0]
        low, high = weighted_quantile(theta, self.weights, np.array([1e-3, 1 - 1e-4]))
        middles, step = np.linspace(low, high, count, retstep=True)
        parts = self.weights * softmax(-(((theta - middles[:, None]) / step) ** 2), axis=0)
        pieces = [replace(self, weights=part / part.sum()).as_gaussian() for part in parts]
        # The tails get more than their share, which keeps importance weights even there.
        shares = parts.sum(axis=1) ** 0.7
        return shares / shares.sum(), pieces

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

    @cached_property
    def few_parts(self) -> tuple[Array, list[Posterior]]:
        """With θ left out: a few pieces and their shares. The least Gaussian is cut in turn."""
        usual = np.tensordot(np.bincount(self.cells, self.weights), self.roots, axes=1)
        own = replace(self, names=self.names[: len(usual)], points=self.points[:, :0])
        z = linalg.lstsq(usual, own._means.T)[0].T

        def piece(mass: Array) -> tuple[float, Array, Array]:
            deviations = z - mass @ z / mass.sum()
            spreads, axes = linalg.eigh((deviations.T * mass) @ deviations)
            return spreads[-1], mass, deviations @ axes[:, -1] > 0

        pieces = [piece(self.weights)]
        while len(pieces) < _MOST_PARTS and pieces[-1][0] > _LEAST_SPREAD:
            _, mass, side = pieces.pop()
            pieces = sorted([*pieces, piece(mass * side), piece(mass * ~side)], key=itemgetter(0))
        masses = np.array([mass for _, mass, _ in pieces])
        parts: list[Posterior] = []
        for mass in masses:
            q = replace(own, weights=mass / mass.sum()).as_gaussian()
            # Of all its roots, the one whose z is nearest to that of the skewness.
            q = replace(q, root=q.root @ linalg.orthogonal_procrustes(q.root, usual)[0])
            parts.append(q if self.skewness is None else SkewPosterior(q.names, q, self.skewness))
        return masses.sum(axis=1), parts


@scores_under.register
def _(posterior: MixturePosterior, term: Any) -> Scoring:
    if posterior.components:
        return term.scoring(posterior)
    shares, parts = posterior.few_parts
    each = [scores_under(part, term) for part in parts]
    return Scoring(
        lambda block: ScoresInParts(shares, [own.of(block) for own in each]),
        len(each) * each[0].cells_per_row,
        # With several scores each part would need points of its own, where one set of draws serves.
        has_quantiles=term.scorer(posterior.mean).offset.size == 1,
    )


def weighted_quantile(values: Array, weights: Array, levels: Array) -> Array:
    order = np.argsort(values)
    return np.interp(levels, np.cumsum(weights[order]) - weights[order] / 2, values[order])


def representative_points(points: Array, weights: Array) -> tuple[Array, Array]:
    """A few weighted points with the mean and covariance of many.

    On a line they are the five of Gauss's rule, which match nine moments. Otherwise they are a
    pair on each principal axis.
    """
    size, mean = points.shape[1], weights @ points
    variances, axes = linalg.eigh(((points - mean).T * weights) @ (points - mean))
    scales = np.sqrt(variances)
    chosen, shares = [], []
    for axis, scale in zip(axes.T, scales, strict=True):
        x, share = _gauss_rule((points - mean) @ axis / scale, weights, 5 if size == 1 else 2)
        chosen.append(mean + np.outer(x, axis) * scale * np.sqrt(size))
        shares.append(share / size)
    return np.concatenate(chosen), np.concatenate(shares)


def _gauss_rule(x: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The nodes are the eigenvalues of multiplication by x, among polynomials of low degree."""
    basis = linalg.qr(np.sqrt(weights)[:, None] * np.vander(x, count, True), mode="economic")[0]
    nodes, vectors = linalg.eigh((basis.T * x) @ basis)
    return nodes, vectors[0] ** 2
