"""EP's three steps (§10.7) for ordinal rows, whose likelihood rests on a score a and a gap δ.

Each row is handled in coordinates x in which q's marginal of the pair is N(0, I), and δ rests on
x₁ alone. The tilted distribution is that marginal times the likelihood over the site, and sums over
a grid give its moments.
"""

from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayeslin._util.arrays import Array, row_slices
from bayeslin.inference.sites import Cumulants, Product, Sites, TwoClassRows, score_loadings
from bayeslin.likelihoods.interval import LOWEST, MIDDLE, Interval

_REACH = 6.5
# Four Gauss–Hermite nodes serve a gap whose sd is under this share of itself, and of five logits.
_NARROW = 0.2
_LEAST_GAP = 0.02  # In its sds.
# The powers of x₀ and x₁ whose averages are kept.
_POWERS = np.array([[1, 0, 2, 1, 1, 0, 3, 2, 1, 0, 4], [0, 1, 0, 1, 1, 2, 0, 1, 2, 3, 0]])


def normal_grid(widest: float) -> tuple[Array, Array]:
    """The trapezoid rule for N(0, 1), in steps that resolve a bend 1 / `widest` logits wide."""
    step = np.clip(1.7 / (widest + 1e-9), 0.2, 1.0)
    z = step * np.arange(-(_REACH // step), _REACH // step + 1)
    return z, np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()


class IntervalSites(Sites):
    @cached_property
    def _intervals(self) -> tuple[Array, Array]:
        return self.model.likelihood.intervals(self.model.labels)

    @cached_property
    def _was_wide(self) -> Array:
        """So that the sweeps settle, a gap that has had the finer grid keeps it."""
        return np.zeros(len(self.power), bool)

    def refined(self, q: Product, sites: Array) -> tuple[Array, Array]:
        """Each row's new site, and the ln of the constant that its present site lacks."""
        to_x, log_mass, excess = self._tilted(q, sites)
        mean = excess[:, :2]
        change = excess[:, 2:6].reshape(-1, 2, 2) - mean[:, :, None] * mean[:, None]
        # Far from q the grid says little, so no variance is more than halved at once.
        change /= np.maximum(2 * np.linalg.norm(change, axis=(1, 2), keepdims=True), 1)
        # Step 3: the site that gives the cavity those moments (10.207).
        pulled = to_x.mT @ _inverse(np.eye(2) + change) / self.power[:, None, None]
        tau = -pulled @ change @ to_x
        nu = np.matvec(pulled, mean) + np.matvec(tau, q.mean)
        return sites + np.dstack([tau, nu]), log_mass / self.power

    def third_and_fourth(self, q: Product, sites: Array) -> Array:
        """The standardised cumulants of a, given δ."""
        return self._tilted(q, sites)[2][:, [6, 10]].T

    def two_class_rows(self, q: Product, sites: Array, shares: Array) -> TwoClassRows:
        """A row at an end of the scale only says on which side of one cut it lies."""
        mixes, kinds = self._intervals
        rows = np.flatnonzero(kinds < MIDDLE)
        # The link's score is c − a. That is minus one of the row's own, so its mix has length 1.
        mix = -np.broadcast_to(mixes, (len(kinds), *mixes.shape[-2:]))[rows, 0]
        site, is_low = np.vecmat(mix, sites[rows]), kinds[rows] == LOWEST
        below = np.where(is_low, shares[0], 1 - shares[-1])
        return TwoClassRows(
            rows,
            self.model.likelihood.link,
            sign=-1,
            labels=is_low.astype(int),
            mean=np.vecdot(mix, q.mean[rows]),
            variance=np.vecdot(mix, np.matvec(q.variance[rows], mix)),
            sites=np.array([np.vecdot(site[:, :-1], mix), site[:, -1]]),
            shares=np.column_stack([1 - below, below]),
        )

    def cumulants(self, q: Product, sites: Array) -> Cumulants:
        """Four cubes make any cubic in two variables. They are spread evenly among the weights."""
        to_x, _, excess = self._tilted(q, sites)
        rows = np.arange(len(to_x))
        lengths = np.linalg.norm(to_x @ score_loadings(self.model, q.posterior, rows), axis=2)
        lengths = np.maximum(lengths, 1e-9)
        aaa, aag, agg, ggg = (excess[:, 6:10] * (lengths[:, None] ** _POWERS.T[6:10]).prod(2)).T
        directions = np.array([[1, 0], [0, 1], [1, 1] / np.sqrt(2), [1, -1] / np.sqrt(2)])
        third = [aaa - agg, ggg - aag, np.sqrt(2) * (agg + aag), np.sqrt(2) * (agg - aag)]
        mixes = (directions @ (to_x / lengths[:, :, None])).reshape(4 * len(rows), -1)
        return Cumulants(rows.repeat(4), mixes, np.column_stack(third).ravel())

    def _tilted(self, q: Product, sites: Array) -> tuple[Array, Array, Array]:
        """Steps 1 and 2: take each site out of q, and put its likelihood in (10.205, 10.206).

        `to_x` takes the scores, less their mean, to x. With that come the ln of the average of
        likelihood over site, and how far the average of each of `_POWERS` exceeds q's.
        """
        likelihood, (mixes, labels) = Interval(self.model.likelihood.link), self._intervals
        mean, variance = np.matvec(mixes, q.mean), mixes @ q.variance @ mixes.mT
        # The pair is `mean` + `root` @ x. A score that no weight moves has a trace of variance.
        root = np.zeros_like(variance)
        root[:, :, 1] = variance[:, 1] / np.sqrt(variance[:, 1, 1:] + 1e-30)
        root[:, 0, 0] = np.sqrt(variance[:, 0, 0] - root[:, 0, 1] ** 2 + 1e-12)
        root[:, 1, 1] += 1e-12
        to_x, tau = _inverse(root) @ mixes, sites[..., :-1]
        slope, moves = sites[..., -1] - np.matvec(tau, q.mean), q.variance @ to_x.mT
        bend = moves.mT @ tau @ moves
        log_site = np.hstack([np.vecmat(slope, moves), -bend.reshape(-1, 4) / 2])
        log_mass = -self.power * np.vecdot(sites[..., -1] + slope, q.mean) / 2
        excess = np.empty((len(root), _POWERS.shape[1]))

        # In whole quarters, so that few grids are made.
        widest = np.ceil(4 * root[:, 0, 0].max() * likelihood.logits_per_unit) / 4
        narrow = _NARROW * np.minimum(mean[:, 1], 5 / likelihood.logits_per_unit)
        self._was_wide[root[:, 1, 1] > narrow] = True
        kinds = (labels >= MIDDLE) * (1 + self._was_wide)
        # The prior's row forbids a closed gap. If a row of tiny weight did too, it would count in
        # full, and q would jump whenever a node crossed zero.
        least = np.where(labels == MIDDLE, _LEAST_GAP * root[:, 1, 1], -np.inf)
        for kind in np.unique(kinds):
            along, across, shares, powers = _grid(widest, kind)
            every = np.flatnonzero(kinds == kind)
            for rows in (every[run] for run in row_slices(len(every), len(shares))):
                a, gap = mean[rows].T[..., None] + root[rows, :, 1].T[..., None] * across
                gap = np.maximum(gap, least[rows, None])
                a = a[..., None] + root[rows, :1, :1] * along
                log_p = likelihood.log_p(a, gap[..., None], labels[rows, None, None])
                heights = log_p.reshape(len(rows), -1) - log_site[rows] @ powers[:6]
                heights = self.power[rows, None] * heights + np.log(shares)
                top = heights.max(axis=1)
                tilted = np.exp(heights - top[:, None])
                total = tilted.sum(axis=1)
                log_mass[rows] += top + np.log(total)
                excess[rows] = tilted @ powers.T / total[:, None] - powers @ shares
        return to_x, log_mass, excess


@lru_cache(64)
def _grid(widest: float, kind: int) -> tuple[Array, Array, Array, Array]:
    """The nodes of x₀ and of x₁, and each pair's share and `_POWERS`.

    The three kinds are for a row with no gap, with a narrow one, and with a wide one.
    """
    along, shares = normal_grid(widest)
    across, others = normal_grid(2.5) if kind == 2 else hermegauss(4 if kind else 1)
    x = np.reshape(np.meshgrid(along, across), (2, 1, -1))
    shares = np.outer(others / others.sum(), shares).ravel()
    return along, across, shares, (x ** _POWERS[:, :, None]).prod(axis=0)


def _inverse(matrices: Array) -> Array:
    """Of 2 × 2 matrices, for which a call to LAPACK costs more than the arithmetic."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    return (np.array([[d, -b], [-c, a]]) / (a * d - b * c)).transpose(2, 0, 1)
