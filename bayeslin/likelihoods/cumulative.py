"""Ordered classes: P(y ≤ k) = F(cₖ − a), for rising cut points c and any two-class link's F.

A row has a score a − cₖ for each cut. Its likelihood is F(upper) − F(lower) at the two cuts around
its level, and is log-concave in that pair. `Interval` has its derivatives.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.base import Likelihood, RowTerms
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.interval import HIGHEST, LOWEST, MIDDLE, PRIOR, Interval, log_difference


@dataclass(frozen=True)
class Cumulative(Likelihood):
    """`ranks` has each class's place in the order.

    A row labelled k − K stands for the prior of class k: its likelihood is the gap between that
    class's cuts. EP gives it a site as it does any row, which keeps the cuts in order.
    """

    link: BinaryLikelihood
    ranks: tuple[int, ...]

    @property
    def formula(self) -> str:  # type: ignore[override]
        name = self.link.formula.partition(" regression")[0].lower()
        return f"Ordinal regression: p(level k or lower | x) = F(cₖ − wᵀφ), with the {name} link"

    @property
    def logits_per_unit(self) -> float:  # type: ignore[override]
        return self.link.logits_per_unit

    @property
    def in_log_odds(self) -> bool:  # type: ignore[override]
        return self.link.in_log_odds

    def odds_in_words(self, classes: list[str]) -> str:
        return "lying above any cut point"

    @property
    def contrasts(self) -> Array:
        """The scores share one set of weights."""
        return np.ones((1, 1))

    @cached_property
    def _ranks(self) -> Array:
        return np.array(self.ranks)

    def intervals(self, labels: Array) -> tuple[Array, Array]:
        """What takes a row's scores to `Interval`'s two, as (rows, 2, M), and its label there."""
        rank, last = self._ranks[labels], len(self.ranks) - 1
        kinds = np.where(rank == 0, LOWEST, np.where(rank == last, HIGHEST, MIDDLE))
        return self._mixes[rank], np.where(labels < 0, PRIOR, kinds)

    @cached_property
    def _mixes(self) -> Array:
        cuts = np.eye(len(self.ranks) - 1)
        lower, upper = np.vstack([cuts[:1], cuts]), np.vstack([cuts, cuts[-1:]])
        return np.stack([(lower + upper) / 2, lower - upper], axis=1)

    def log_likelihood(self, scores: Array, labels: Array) -> Array:
        mixes, kinds = self.intervals(labels)
        a, gap = (mixes @ scores.reshape(*scores.shape[:2], -1)).swapaxes(0, 1)
        value = np.where(gap < 0, -np.inf, Interval(self.link).log_p(a, gap, kinds[:, None]))
        return value.reshape(len(scores), *scores.shape[2:])

    def expand(self, scores: Array, labels: Array) -> RowTerms:
        mixes, kinds = self.intervals(labels)
        a, gap = np.matvec(mixes, scores).T
        value, slope, curvature = Interval(self.link).terms(a, gap, kinds)
        value[gap < 0] = -np.inf
        return RowTerms(value, np.vecmat(slope.T, mixes), mixes.mT @ curvature.T @ mixes)

    def third_order(self, scores: Array, labels: Array, cov: Array) -> Array:
        mixes, kinds = self.intervals(labels)
        (a, gap), cov = np.matvec(mixes, scores).T, (mixes @ cov @ mixes.mT).T
        return np.vecmat(Interval(self.link).third_derivative(a, gap, kinds, cov).T, mixes)

    def boundaries(self, labels: Array) -> Array:
        """The lead of the levels above and below a row's, as slopes in the scores: (rows, 2, M)."""
        rank, last = self._ranks[labels, None], len(self.ranks) - 1
        cuts = (rank - [0, 1]).clip(0, last - 1)
        return np.where(cuts < rank, -1.0, 1.0)[:, :, None] * np.eye(last)[cuts]

    def log_proba(self, scores: Array) -> Array:
        z = _rising(-scores)
        return self._log_steps(*(self.link.log_p(z, np.array(t)) for t in (True, False)))

    def proba(self, scores: Array) -> Array:
        z = _rising(-scores)
        below, above = (self.link.p(z, np.array(t)) for t in (True, False))
        steps = np.where(below[:, :-1] < 0.5, np.diff(below, axis=1), -np.diff(above, axis=1))
        return np.hstack([below[:, :1], steps, above[:, -1:]])[:, self._ranks]

    def log_integral(self, mean: Array, cov: Array) -> Array:
        """Each cut's own average is a two-class integral."""
        variances = np.einsum("nmm->nm", cov).reshape(-1, 1, 1)
        both = self.link.log_integral(-mean.reshape(-1, 1), variances)
        return self.from_cuts(both.reshape(*mean.shape, 2))

    def from_cuts(self, both: Array) -> Array:
        """Each class's ln probability, from the link's two at each cₖ − a: (rows, cuts, 2, ...)."""
        above, below = np.moveaxis(both, 2, 0)
        return log_softmax(self._log_steps(_rising(below), -_rising(-above)), axis=1)

    def _log_steps(self, below: Array, above: Array) -> Array:
        """Each class's ln probability, from those of lying below each cut and above it."""
        is_low = below[:, :-1] < above[:, :-1]
        near = np.where(is_low, below[:, 1:], above[:, :-1])
        steps = log_difference(near, np.where(is_low, below[:, :-1], above[:, 1:]))
        return np.hstack([below[:, :1], steps, above[:, -1:]])[:, self._ranks]


def _rising(values: Array) -> Array:
    """A Gaussian over the cuts has a tail in which they cross. There they are sorted."""
    return np.sort(values, axis=1) if (values[:, 1:] < values[:, :-1]).any() else values
