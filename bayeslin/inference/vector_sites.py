"""EP's three steps (§10.7) for rows with several scores, as softmax's and ordinal rows are.

Each row is handled in coordinates x in which q's marginal of its scores is N(0, I). The tilted
distribution is that marginal times the likelihood over the site, and importance sampling (§11.1.4)
on fixed points gives its moments. The same points also measure q's moments, which are known, so
only the difference carries their error. It shrinks as EP settles.

Most rows say little, and all of it about a tail: where some other class overtakes their own. Plain
points would never get there, so each of the nearest such boundaries has points spread towards it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.threads import fold_blocks
from bayeslin.inference.sites import Cumulants, LatentGaussian, Product
from bayeslin.likelihoods.softmax_integral import cholesky_root, normal_points

# So many of a row's boundaries get so many points each.
BOUNDARIES, POINTS = 3, 256
# In sds: the points' least spread across a boundary, and the furthest boundary that they aim for.
_SPREAD, _FURTHEST = 1.5, 6.0
# A row's third cumulants are kept as so many cubes of directions, each found in so many steps.
_MOST_DIRECTIONS, _POWER_STEPS = 4, 6


class _Tilted(NamedTuple):
    """Some rows' tilted distributions. The scores are their mean under q plus `root` @ x.

    `dual` takes a slope in x to one in the scores.
    """

    root: Array
    dual: Array
    # Points x, as (rows, scores, points), and each one's share of the tilted less its share of q.
    x: Array
    excess: Array
    # ln of the average of likelihood over site, under q.
    log_mass: Array

    def moments(self) -> tuple[Array, Array]:
        weighted = self.x * self.excess[:, None]
        mean = weighted.sum(axis=-1)
        return mean, np.eye(mean.shape[1]) + weighted @ self.x.mT - mean[:, :, None] * mean[:, None]


@dataclass(frozen=True, eq=False)
class VectorSites:
    """Sites are held as (rows, scores, scores + 1): the matrix τ, and then the column ν."""

    model: LatentGaussian
    power: Array

    def at_mode(self) -> Array:
        mode = self.model.at_mode()
        _, slope, curvature = self.model.likelihood.expand(mode, self.model.labels)
        return np.dstack([curvature, slope + np.matvec(curvature, mode)])

    def product(self, sites: Array) -> Product:
        return self.model.product(sites[..., :-1], sites[..., -1])

    def has_settled(self, q: Product, before: Product, step: float) -> bool:
        """The points' error grows with the model, and it is no use to settle closer than that."""
        move = np.linalg.solve(q.posterior.root, q.posterior.centre - before.posterior.centre)
        enough = min(0.0007 * np.sqrt(len(move)), 0.02)
        return np.sqrt(np.mean(move**2)) < step * enough and q.distance(before) < step * 20 * enough

    def refined(self, q: Product, sites: Array) -> tuple[Array, Array]:
        """Each row's new site, and the ln of the constant that its present site lacks."""

        def moments(tilted: _Tilted) -> tuple[Array, ...]:
            return tilted.root, tilted.dual, tilted.log_mass, *tilted.moments()

        root, dual, log_mass, mean, cov = self._of_tilted(moments, q, sites)
        identity = np.eye(mean.shape[1])
        # Far from q the points say little, so no variance is more than halved at once.
        lowest = np.linalg.eigvalsh(cov)[:, :1, None]
        precision = np.linalg.inv(identity + (cov - identity) / np.maximum(2 - 2 * lowest, 1))
        # Step 3: the site that gives the cavity those moments (10.207).
        tau, power = sites[..., :-1], self.power[:, None, None]
        curvatures, axes = np.linalg.eigh(root.mT @ tau @ root + (precision - identity) / power)
        # A log-concave likelihood's site has no negative curvature, but for the points' error.
        half = dual @ axes * np.sqrt(np.maximum(curvatures, 0))[:, None]
        change, pull = half @ half.mT - tau, np.matvec(dual @ precision / power, mean)
        return sites + np.dstack([change, pull + np.matvec(change, q.mean)]), log_mass / self.power

    def cumulants(self, q: Product, sites: Array) -> Cumulants:
        def cubes(tilted: _Tilted) -> tuple[Array, ...]:
            directions, sizes = zip(*_cubes(tilted.x, tilted.excess), strict=True)
            return (tilted.dual @ np.dstack(directions)).mT, np.column_stack(sizes)

        mixes, third = self._of_tilted(cubes, q, sites)
        rows = np.repeat(np.arange(len(third)), third.shape[1])
        return Cumulants(rows, mixes.reshape(len(rows), -1), third.ravel())

    @cached_property
    def _boundaries(self) -> Array:
        """Each row's nearest, in Laplace's sds. They are chosen once, so that the sweeps settle."""
        q = self.product(self.at_mode())
        every = self.model.likelihood.boundaries(self.model.labels)
        sds = np.sqrt(1 + np.vecdot(every @ q.variance, every))
        nearest = np.argsort(-np.matvec(every, q.mean) / sds, kind="stable")[:, :BOUNDARIES]
        return np.take_along_axis(every, nearest[:, :, None], axis=1)

    def _of_tilted(
        self, summary: Callable[[_Tilted], tuple[Array, ...]], q: Product, sites: Array
    ) -> list[Array]:
        """Each part of `summary`, for all the rows."""
        runs = list(row_slices(len(sites), POINTS * self._boundaries[0].size))
        found = fold_blocks(lambda rows: [summary(self._tilted(q, sites, rows))], runs, add)
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]

    def _tilted(self, q: Product, sites: Array, rows: slice) -> _Tilted:
        """Steps 1 and 2: take each site out of q, and put its likelihood in (10.205, 10.206)."""
        mean, variance, power = q.mean[rows], q.variance[rows], self.power[rows]
        tau, nu, boundaries = sites[rows, :, :-1], sites[rows, :, -1], self._boundaries[rows]
        likelihood, labels = self.model.likelihood, self.model.labels[rows]
        root, dual = _roots(variance, likelihood.rests_on(labels))
        x, shares = _points(boundaries @ root, np.matvec(boundaries, mean))
        slope, bend = nu - np.matvec(tau, mean), root.mT @ tau @ root
        log_site = np.vecmat(np.vecmat(slope, root), x) - np.einsum("nms,nms->ns", bend / 2 @ x, x)
        log_p = likelihood.log_likelihood(root @ x + mean[:, :, None], labels)
        log_ratio = power[:, None] * (log_p - log_site)
        top = log_ratio.max(axis=1)
        tilted = shares * np.exp(log_ratio - top[:, None])
        total = tilted.sum(axis=1)
        log_mass = top + np.log(total) - power * np.vecdot(nu + slope, mean) / 2
        return _Tilted(root, dual, x, tilted / total[:, None] - shares, log_mass)


def _roots(variance: Array, mixes: Array | None) -> tuple[Array, Array]:
    """`root` and `dual`, for an x that spans these mixes of each row's scores, or else them all."""
    if mixes is None:
        root = cholesky_root(variance)
        return root, np.linalg.inv(root).mT
    # A mix of zeros has an x that moves nothing.
    unused = np.eye(mixes.shape[1]) * ~mixes.any(axis=2, keepdims=True)
    dual = np.linalg.solve(cholesky_root(mixes @ variance @ mixes.mT + unused), mixes).mT
    return variance @ dual, dual


def _points(slopes: Array, heights: Array) -> tuple[Array, Array]:
    """Points x and their shares of N(0, I), for boundaries where `heights` + `slopes` @ x is 0."""
    steepness = np.linalg.norm(slopes, axis=2, keepdims=True)
    normals = slopes / steepness
    # A soft boundary is felt sooner: where the Gaussian falls as fast as the rival's odds rise.
    distance = np.clip(-heights[:, :, None] / steepness, 0, np.minimum(steepness, _FURTHEST))
    centre, spread = distance / 2, np.hypot(_SPREAD, distance / 2)
    across, rest = _unit_points(*slopes.shape[1:])
    moves = centre + spread * across - np.vecmat(normals, rest.swapaxes(0, 1))
    x = normals.mT[..., None] * moves[:, None]
    x += rest
    x = x.reshape(*x.shape[:2], -1)
    # Each point may have come from any boundary's set.
    along = normals @ x
    ratios = np.exp(np.minimum(along**2 - ((along - centre) / spread) ** 2, 600) / 2)
    shares = 1 / np.vecmat(1 / spread[:, :, 0], ratios)
    return x, shares / shares.sum(axis=1, keepdims=True)


@cache
def _unit_points(boundaries: int, dimensions: int) -> tuple[Array, Array]:
    """For each boundary, normal values at even quantiles, each with a normal vector of its own."""
    half = normal_points(dimensions + 1, POINTS * 2 ** (boundaries - 1).bit_length())
    half = half.reshape(dimensions + 1, -1, POINTS // 2)[:, :boundaries]
    both = np.dstack([half, -half])
    return ndtri((both[0].argsort().argsort() + 0.5) / POINTS), both[1:]


def _cubes(x: Array, shares: Array) -> list[tuple[Array, Array]]:
    """Directions d and sizes c for each row, such that E[x ⊗ x ⊗ x] is about Σ c d ⊗ d ⊗ d.

    The power method finds the most skewed direction, which is then taken out.
    """
    found: list[tuple[Array, Array]] = []
    # What is left of the mean is taken out, as in Hermite's x³ − 3x.
    mean = np.matvec(x, shares)
    trace = np.matvec(x, shares * np.einsum("nms,nms->ns", x, x)) - (x.shape[1] + 2) * mean

    def twice(direction: Array) -> Array:
        whole = np.matvec(x, shares * np.vecmat(direction, x) ** 2)
        whole -= mean + 2 * direction * np.vecdot(direction, mean)[:, None]
        return whole - sum(d * (c * np.vecdot(d, direction) ** 2)[:, None] for d, c in found)

    for _ in range(min(x.shape[1] + 1, _MOST_DIRECTIONS)):
        towards = trace - sum(d * c[:, None] for d, c in found)
        for _ in range(_POWER_STEPS):
            direction = towards / np.maximum(np.linalg.norm(towards, axis=1, keepdims=True), 1e-150)
            towards = twice(direction)
        found.append((direction, np.vecdot(towards, direction)))
    return found
