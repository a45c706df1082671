"""Ordered classes: P(y ≤ k) = F(cₖ − a), for rising cut points c and any two-class link's F.

A row has a score a − cₖ for each cut. Its likelihood is F(upper) − F(lower) at the two cuts around
its level, and is log-concave in that pair.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.base import Likelihood, RowTerms
from bayeslin.likelihoods.binary import BinaryLikelihood

# Far out in a tail two cuts can round to one. Their ln F then differ by this much.
_TINY = 1e-100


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

    def _ends(self, scores: Array, labels: Array) -> tuple[Array, Array, Array, Array]:
        """The likelihood is P(near) − P(far), where P is F or 1 − F, whichever keeps more digits.

        These are the two cuts and their cₖ − a, whether P is F, and whether the level has two cuts.
        """
        rank, last = self._ranks[labels], len(self.ranks) - 1
        cuts = (rank[:, None] - [0, 1]).clip(0, last - 1)
        z = -scores[np.arange(len(rank))[:, None], cuts]
        rank, labels = (v.reshape(-1, *[1] * (z.ndim - 1)) for v in (rank, labels))
        is_low = (rank == 0) | (labels < 0) | ((rank < last) & (z[:, 1:] <= self.link.median))
        return cuts, np.where(is_low, z, z[:, ::-1]), is_low, (rank > 0) & (rank < last)

    def log_likelihood(self, scores: Array, labels: Array) -> Array:
        _, z, is_low, is_middle = self._ends(scores, labels)
        near, far = self.link.log_p(z, is_low).swapaxes(0, 1)
        value = np.where(is_middle[:, 0], _log_difference(near, far), near)
        gap = np.where(is_low[:, 0], 1.0, -1.0) * (z[:, 0] - z[:, 1])
        value[labels < 0] = np.log(gap[labels < 0].clip(min=_TINY))
        return np.where(gap < 0, -np.inf, value)

    def _derivatives(self, scores: Array, labels: Array) -> tuple[Array, ...]:
        """ln p = ln P(near) + g(D), where D = ln P(near) − ln P(far) and g′ = 1 / (exp D − 1).

        First comes the matrix that takes the pair to the scores, and last g′ and 1 + g′. A prior's
        row has ln P(z) = z, no first term, and g′ = 1 / D.
        """
        cuts, z, is_low, is_middle = self._ends(scores, labels)
        is_row = labels[:, None] >= 0
        value, slope, curvature = self.link.terms(z, is_low)
        fall = -np.diff(np.where(is_row, value, z)).clip(max=-_TINY)
        rise = is_middle / np.where(is_row, np.expm1(fall.clip(max=700)), fall)
        to_scores = -np.eye(scores.shape[1])[np.where(is_low, cuts, cuts[:, ::-1])]
        return to_scores, np.where(is_row, slope, 1.0), is_row * curvature, rise, is_row + rise

    def expand(self, scores: Array, labels: Array) -> RowTerms:
        to_scores, slope, curvature, rise, whole = self._derivatives(scores, labels)
        shares, along = np.hstack([whole, -rise]), slope * [1, -1]
        bend = (rise * whole * along)[:, None] * along[:, :, None]
        bend[:, [0, 1], [0, 1]] += shares * curvature
        value = self.log_likelihood(scores, labels)
        return RowTerms(
            value, np.vecmat(shares * slope, to_scores), to_scores.mT @ bend @ to_scores
        )

    def third_order(self, scores: Array, labels: Array, cov: Array) -> Array:
        to_scores, slope, curvature, rise, whole = self._derivatives(scores, labels)
        _, z, is_low, _ = self._ends(scores, labels)
        cov = to_scores @ cov @ to_scores.mT
        along, second, own = slope * [1, -1], curvature * [-1, 1], np.einsum("njj->nj", cov)
        moved, bend = np.matvec(cov, along), rise * whole
        terms = np.hstack([whole, -rise]) * self.link.third_derivative(z, is_low) * own
        terms -= bend * (along * np.vecdot(second, own)[:, None] + 2 * second * moved)
        terms += bend * (rise + whole) * along * np.vecdot(along, moved)[:, None]
        return np.vecmat(terms * (labels[:, None] >= 0), to_scores)

    def boundaries(self, labels: Array) -> Array:
        """The lead of the levels above and below a row's, as slopes in the scores: (rows, 2, M).

        A prior's row has one boundary, where its gap closes.
        """
        rank, last = self._ranks[labels, None], len(self.ranks) - 1
        cuts = (rank - [0, 1]).clip(0, last - 1)
        leads = np.where(cuts < rank, -1.0, 1.0)[:, :, None] * np.eye(last)[cuts]
        return np.where(labels[:, None, None] < 0, leads.sum(axis=1, keepdims=True), leads)

    def rests_on(self, labels: Array) -> Array:
        """The cuts above and below a row's level. At an end of the scale one is all zeros.

        So is one for a prior's row, which rests on their difference alone.
        """
        rank = self._ranks[labels, None, None]
        cuts = 1.0 * (rank - [[0], [1]] == np.arange(len(self.ranks) - 1))
        return np.where(labels[:, None, None] < 0, np.diff(cuts, axis=1) * [[1], [0]], cuts)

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
        steps = _log_difference(near, np.where(is_low, below[:, :-1], above[:, 1:]))
        return np.hstack([below[:, :1], steps, above[:, -1:]])[:, self._ranks]


def _log_difference(near: Array, far: Array) -> Array:
    return near + np.log(-np.expm1((far - near).clip(max=-_TINY)))


def _rising(values: Array) -> Array:
    """A Gaussian over the cuts has a tail in which they cross. There they are sorted."""
    return np.sort(values, axis=1) if (values[:, 1:] < values[:, :-1]).any() else values
