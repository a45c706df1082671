"""Regression on a further batch of rows: the last posterior is the next prior (§3.3.1).

Each earlier batch lives on as a Gaussian, fitted where the posterior then lay. It is right only
near there, so the fit keeps track of how far it has since moved.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslin._util.arrays import Array, is_rounding
from bayeslin._util.pickling import Stored
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.model import Regression
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.solvers.dense import DenseSolver

# From a drift to the worst error that it leaves, as measured on sorted and shuffled streams.
_ERROR_PER_DRIFT = 0.25


@dataclass(frozen=True, eq=False)
class PastBatches(Stored):
    """Enough to sum (w − m)ᵀΛ(w − m) over the batches, for any w.

    Λ is the precision that a batch added, and m the mean after it. `pull` is ΣΛm, and `level` is
    Σ mᵀΛm less what the batch's moments allowed for.
    """

    pull: Array
    level: float


@dataclass(frozen=True, eq=False)
class ContinuedRegression(Regression):
    """`earlier` stands in for `prior` and for all earlier rows. It ties the classes together."""

    earlier: GaussianPosterior

    @property
    def may_be_multimodal(self) -> bool:
        return False

    def obstacle_to_sites(self) -> None:
        return None

    def start(self) -> Array:
        return self.earlier.centre

    @cached_property
    def gaussian_prior(self) -> Quadratic:
        return Quadratic.of(self.earlier.centre, np.linalg.inv(self.earlier.root))

    def log_prior(self, points: Array) -> Array:
        return self.gaussian_prior.log_densities(points)

    @cached_property
    def _first_precision(self) -> Array:
        """That of `prior`, before any rows."""
        first = DenseSolver(self.likelihood, self.prior, self.design, self.classes, self.rows)
        return first.expand_prior(np.zeros(self.size)).precision

    def with_first_spreads(self) -> Self:
        """Scale the columns that have been constant until these rows, so that their prior fits.

        No row has informed their weights, so nothing learned is lost.
        """
        design, first, before = self.design, self._first_precision, self.gaussian_prior.precision
        is_new = np.isclose(np.diag(before), np.diag(first), rtol=1e-9, atol=0)
        is_new &= np.count_nonzero(first, axis=1) == 1
        places = np.flatnonzero(is_new[int(design.intercept) : design.width] & (design.scale == 1))
        if not (len(places) and self.prior and self.prior.standardize):
            return self
        blocks = (design.matrix(block.X) for block in self.rows.blocks())
        away = np.vstack([phi[:, places + design.intercept] for phi in blocks])
        furthest = away[abs(away).argmax(axis=0), range(len(places))]
        # As in the default prior, a column of two values is scaled by their difference.
        has_two = ((away == 0) | (away == furthest)).all(axis=0)
        spread = np.sqrt(np.average(away**2, axis=0, weights=self.rows.weights))
        spread = np.where(has_two, abs(furthest), spread)
        scale = design.scale.copy()
        scale[places] = np.where(is_rounding(spread, design.centre[places]), 1.0, spread)
        return replace(self, design=replace(design, scale=scale))

    def with_batch(
        self, past: PastBatches | None, q: GaussianPosterior, at_mode: bool, rows: float
    ) -> PastBatches:
        """`past`, of so many `rows`, and this batch. Refuses a fit `q` that is over one sd off.

        A row's Gaussian errs in its slope by about its curvature times the square of how far its
        score has moved. Matching moments allows for the moves that shuffled rows bring.
        """

        def plus(past: PastBatches, added: Array, fit: GaussianPosterior) -> PastBatches:
            allowed = 0.0 if at_mode else np.vdot(added @ fit.root, fit.root)
            level = past.level + fit.centre @ added @ fit.centre - allowed
            return PastBatches(past.pull + added @ fit.centre, float(level))

        before, inverse = self.gaussian_prior.precision, np.linalg.inv(q.root)
        now, origin = inverse.T @ inverse, np.zeros(self.size)
        prior, nothing = self._first_precision, PastBatches(origin, 0.0)
        past = plus(past or plus(nothing, before - prior, self.earlier), now - before, q)
        unmoved = plus(nothing, now - prior, q)
        squares = past.level - unmoved.level - 2 * (past.pull - unmoved.pull) @ q.centre
        error = _ERROR_PER_DRIFT * squares / np.sqrt(np.diag(now).mean())
        if at_mode:
            # A mode far out in a tail leaves its rows less curvature than they would now have.
            each = np.trace(now - before) / self.rows.weights.sum()
            error *= np.sqrt(max(each * rows / max(np.trace(before - prior), 1e-12), 4) / 4)
        if error > 1:
            raise ValueError(
                f"This batch would leave the fit an estimated {error:.1f} sds from one fit to all "
                "the rows, so it is refused, and the fit is as it was. The weights have moved too "
                "far from where earlier batches put them, as when rows are sorted or drift, or "
                "early batches are small for so many columns. Shuffle the rows and start again "
                "with larger batches, or use fit."
            )
        return past
