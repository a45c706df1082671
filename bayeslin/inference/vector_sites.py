"""EP's three steps (§10.7) for softmax's rows, which have several scores.

Each row is handled in coordinates x in which q's marginal of its scores is N(0, I). The tilted
distribution is that marginal times the likelihood over the site, and importance sampling (§11.1.4)
on fixed points gives its moments. The same points also measure q's moments, which are known, so
only the difference carries their error. It shrinks as EP settles.

Most rows say little, and all of it about a tail: where some other class overtakes their own. Plain
points would never get there, so each of the nearest such boundaries has points spread towards it.
The first axes of x span those. Along the others, the points' own scatter would swamp what little a
far class says, so the moments come from slopes instead, by Stein's identity.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.threads import fold_blocks
from bayeslin.inference.sites import Cumulants, Product, Sites
from bayeslin.likelihoods.logistic import kappa
from bayeslin.likelihoods.softmax_integral import cholesky_root, normal_points

# So many of a row's boundaries get points of their own: in the sweeps, and once for the skew.
BOUNDARIES, SKEWED_BOUNDARIES = 3, 6
# Each gets so many on average, within these limits. Past so many rows, and so many scores in all,
# the rows share what that number would have had.
POINTS, _LIMITS, _ROWS, _SCORES = 128, (32, 2048), 512, 4608
# In sds: the points' least spread across a boundary, and the furthest boundary that they aim for.
_SPREAD, _FURTHEST = 1.5, 6.0
_POWER_STEPS = 6
# How far from Laplace's fit the sweeps may begin, as a `_whitened_move`.
_FURTHEST_START = 2.0


class _Tilted(NamedTuple):
    """Some rows' tilted distributions. The scores are their mean under q plus `root` @ x.

    `dual` takes a slope in x to one in the scores.
    """

    root: Array
    dual: Array
    # ln of the average of likelihood over site, under q.
    log_mass: Array
    mean: Array
    cov: Array
    # Points along the first axes, as (rows, axes, points), and each one's share of the tilted
    # distribution less its share of q.
    near: Array
    excess: Array


@dataclass(eq=False)
class VectorSites(Sites):
    aims: int = BOUNDARIES
    # So that the sweeps settle, boundaries keep their first order, and no row's points grow fewer.
    _boundaries: Array = field(init=False)
    _counts: Array | None = None
    # Whole steps would leave the variances swinging to and fro.
    largest_step = 0.85

    def at_mode(self) -> Array:
        """Laplace's sites, blurred by its own uncertainty. That spares up to half of the sweeps."""
        q = self.product(sites := super().at_mode())
        # Laplace's wide q shows best which boundaries matter.
        self._aim(q, sites)
        shrink = kappa(np.mean(q.sd**2, axis=1, keepdims=True))  # (4.154)
        # The mean lies further out than the mode, by about half of what κ then takes back.
        mean = q.mean / np.sqrt(shrink)
        blurred = np.dstack(self.model.likelihood.blurred_sites(mean, shrink, self.model.labels))
        # One κ for a row blurs its sharp boundaries too, and heavy weights magnify that. EP may
        # not find its way back from far off, so only a share of such a move is taken.
        far = _whitened_move(q, self.product(blurred)) / _FURTHEST_START
        return sites + (blurred - sites) / max(far, 1.0)

    def has_settled(self, q: Product, before: Product, step: float) -> bool:
        """The points' error grows with the model, and it is no use to settle closer than that."""
        size = len(q.posterior.centre)
        typical, worst = min(0.0015 * np.sqrt(size), 0.04), np.clip(size / 1500, 0.03, 0.4)
        return _whitened_move(q, before) < step * typical and q.distance(before) < step * worst

    def refined(self, q: Product, sites: Array) -> tuple[Array, Array]:
        """Each row's new site, and the ln of the constant that its present site lacks."""
        root, dual, log_mass, mean, cov = self._of_tilted(lambda tilted: tilted[:5], q, sites)
        identity = np.eye(mean.shape[1])
        # Far from q the points say little, so no variance is more than halved at once.
        is_far, lowest = np.linalg.matrix_norm(cov - identity) > 0.5, np.ones((len(cov), 1, 1))
        lowest[is_far] = np.linalg.eigvalsh(cov[is_far])[:, :1, None]
        precision = np.linalg.inv(identity + (cov - identity) / np.maximum(2 - 2 * lowest, 1))
        # Step 3: the site that gives the cavity those moments (10.207).
        tau, power = sites[..., :-1], self.power[:, None, None]
        curvatures, axes = np.linalg.eigh(root.mT @ tau @ root + (precision - identity) / power)
        # A log-concave likelihood's site has no negative curvature, but for the points' error.
        half = dual @ axes * np.sqrt(np.maximum(curvatures, 0))[:, None]
        change, pull = half @ half.mT - tau, np.matvec(dual @ precision / power, mean)
        return sites + np.dstack([change, pull + np.matvec(change, q.mean)]), log_mass / self.power

    def cumulants(self, q: Product, sites: Array) -> Cumulants:
        def tensor(tilted: _Tilted) -> tuple[Array, Array]:
            x, identity = tilted.near, np.eye(tilted.near.shape[1])
            # Hermite's x³ − 3x takes out what is left of the mean.
            cubed = (x[:, None] * (x * tilted.excess[:, None])[:, :, None]) @ x.mT[:, None]
            mean = np.matvec(x, tilted.excess)[:, :, None, None] * identity
            cubed -= mean + mean.swapaxes(1, 2) + mean.swapaxes(1, 3)
            return tilted.dual[:, :, : len(identity)], cubed

        wider = VectorSites(self.model, self.power, SKEWED_BOUNDARIES)
        dual, cubed = wider._of_tilted(tensor, q, sites)
        directions, third = _cubes(cubed)
        mixes = directions @ dual.mT
        rows = np.repeat(np.arange(len(third)), third.shape[1])
        return Cumulants(rows, mixes.reshape(len(rows), -1), third.ravel())

    def _aim(self, q: Product, sites: Array) -> Array:
        """Sort each row's boundaries, nearest first, and share out the points by leverage."""
        if self._counts is None:
            every = self.model.likelihood.boundaries(self.model.labels)
            lead, v = np.matvec(every, q.mean), np.vecdot(every @ q.variance, every) + 1e-100
            # A boundary skews by the mass beyond it, if q is wide enough to feel it as an edge.
            nearness = 3 * np.log(v / (v + 8)) - lead.clip(max=0) ** 2 / (1 + v)
            nearest = np.argsort(-nearness, kind="stable")
            self._boundaries = np.take_along_axis(every, nearest[:, :, None], axis=1)
        leverage = self.power * np.einsum("nmk,nmk->n", sites[..., :-1], q.variance) + 1e-12
        copies = self.model.weights / self.power
        rows = min(copies.sum(), max(_ROWS, _SCORES / q.mean.shape[1]))
        wanted = POINTS * rows * leverage / (copies @ leverage)
        counts = 2 ** np.log2(wanted.clip(*_LIMITS)).round().astype(int)
        self._counts = counts if self._counts is None else np.maximum(counts, self._counts)
        return self._counts

    def _of_tilted(
        self, summary: Callable[[_Tilted], tuple[Array, ...]], q: Product, sites: Array
    ) -> list[Array]:
        """Each part of `summary`, for all the rows."""
        counts, width = self._aim(q, sites), self._boundaries[0, : self.aims].size
        runs = [
            (alike[run], count)
            for count in np.unique(counts).tolist()
            for alike in [np.flatnonzero(counts == count)]
            for run in row_slices(len(alike), count * width)
        ]
        found = fold_blocks(lambda run: [summary(self._tilted(q, sites, *run))], runs, add)
        order = np.concatenate([rows for rows, _ in runs]).argsort()
        return [np.concatenate(parts)[order] for parts in zip(*found, strict=True)]

    def _tilted(self, q: Product, sites: Array, rows: Array, count: int) -> _Tilted:
        """Steps 1 and 2: take each site out of q, and put its likelihood in (10.205, 10.206)."""
        mean, power = q.mean[rows], self.power[rows]
        variance = q.variance[rows] + 1e-20 * np.eye(mean.shape[1])
        tau, nu, boundaries = sites[rows, :, :-1], sites[rows, :, -1], self._boundaries[rows]
        # The first axes of x span the first boundaries.
        dual = np.linalg.solve(cholesky_root(boundaries @ variance @ boundaries.mT), boundaries).mT
        root, aims = variance @ dual, self.aims
        leads, heights = boundaries @ root, np.matvec(boundaries, mean)
        x, shares = _points(leads[:, :aims], heights[:, :aims], count)
        slope, bend = np.vecmat(nu - np.matvec(tau, mean), root), root.mT @ tau @ root
        log_site = np.vecmat(slope, x) - np.einsum("nms,nms->ns", bend / 2 @ x, x)
        log_p, rivals = self.model.likelihood.from_leads(leads @ x + heights[:, :, None])
        log_ratio = power[:, None] * (log_p - log_site)
        top = log_ratio.max(axis=1)
        tilted = shares * np.exp(log_ratio - top[:, None])
        total = tilted.sum(axis=1)
        log_mass = top + np.log(total) + power * np.vecdot(np.matvec(tau, mean) / 2 - nu, mean)
        tilted /= total[:, None]

        centre, cov = np.zeros(slope.shape), np.zeros(bend.shape)
        if x.shape[1] > aims:
            # With r for the log ratio, E[x] = E[∇r] and cov(x) = I + cov(x, ∇r). Of each pair of
            # axes, the later takes the slope, since only further rivals move along it.
            middle, scale = np.matvec(x, tilted), power[:, None, None]
            weighted = (x - middle[:, :, None]) * tilted[:, None]
            centre = np.matvec(bend, middle) - slope - np.vecmat(np.matvec(rivals, tilted), leads)
            cov = scale * (weighted @ x.mT @ bend - weighted @ rivals.mT @ leads)
            centre, cov = power[:, None] * centre, np.where(np.tri(len(cov.T)), cov.mT, cov)
        near, excess = x[:, :aims], tilted - shares
        centre[:, :aims] = shift = np.matvec(near, excess)
        moved = (near * excess[:, None]) @ near.mT - shift[:, :, None] * shift[:, None]
        cov[:, :aims, :aims] = moved
        return _Tilted(root, dual, log_mass, centre, cov + np.eye(x.shape[1]), near, excess)


def _whitened_move(q: Product, other: Product) -> float:
    """The root mean square of the distance between their centres, along each of q's sds."""
    move = np.linalg.solve(q.posterior.root, q.posterior.centre - other.posterior.centre)
    return float(np.sqrt(np.mean(move**2)))


def _points(slopes: Array, heights: Array, count: int) -> tuple[Array, Array]:
    """Points x and their shares of N(0, I), for boundaries where `heights` + `slopes` @ x is 0."""
    aims = slopes.shape[1]
    slopes, (across, rest) = slopes[:, :, :aims], _unit_points(*slopes.shape[1:], count)
    steepness = np.linalg.norm(slopes, axis=2, keepdims=True)
    normals = slopes / steepness
    # A soft boundary is felt sooner: where the Gaussian falls as fast as the rival's odds rise.
    distance = np.clip(-heights[:, :, None] / steepness, 0, np.minimum(steepness, _FURTHEST))
    centre, spread = distance / 2, np.hypot(_SPREAD, distance / 2)
    moves = centre + spread * across - np.vecmat(normals, rest[:aims].swapaxes(0, 1))
    x = np.tile(rest, (len(slopes), 1, 1, 1))
    x[:, :aims] += normals.mT[..., None] * moves[:, None]
    x = x.reshape(*x.shape[:2], -1)
    # Each point may have come from any boundary's set.
    along = normals @ x[:, :aims]
    ratios = np.exp(np.minimum(along**2 - ((along - centre) / spread) ** 2, 600) / 2)
    shares = 1 / np.vecmat(1 / spread[:, :, 0], ratios)
    return x, shares / shares.sum(axis=1, keepdims=True)


@cache
def _unit_points(boundaries: int, dimensions: int, count: int) -> tuple[Array, Array]:
    """For each boundary, normal values at even quantiles, each with a normal vector of its own."""
    half = normal_points(dimensions + 1, count * 2 ** (boundaries - 1).bit_length())
    half = half.reshape(dimensions + 1, -1, count // 2)[:, :boundaries]
    both = np.dstack([half, -half])
    return ndtri((both[0].argsort().argsort() + 0.5) / count), both[1:]


def _cubes(tensor: Array) -> tuple[Array, Array]:
    """Directions d and sizes c for each row, such that its `tensor` is about Σ c d ⊗ d ⊗ d.

    The power method finds the most skewed direction, which is then taken out.
    """
    directions, sizes = [], []
    for _ in range(tensor.shape[1] + 1):
        towards = np.einsum("nijj->ni", tensor)
        for _ in range(_POWER_STEPS):
            d = towards / np.linalg.norm(towards, axis=1, keepdims=True).clip(min=1e-150)
            towards = np.matvec(np.matvec(tensor, d[:, None]), d)
        directions.append(d)
        sizes.append(np.vecdot(towards, d))
        tensor = tensor - np.einsum("ni,nj,nk->nijk", sizes[-1][:, None] * d, d, d)
    return np.stack(directions, axis=1), np.column_stack(sizes)
