"""Regression on a further batch of rows: the last posterior is the next prior (§3.3.1).

Each earlier batch lives on as a Gaussian, fitted where the posterior then lay. It is right only
near there. So stand-ins follow how it would change, and the fit counts how far it has moved.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayeslin._util.arrays import Array, is_rounding
from bayeslin._util.pickling import Stored
from bayeslin.data.centred_design import CentredDesign
from bayeslin.data.design import Design, moments
from bayeslin.data.ends import value_ranges
from bayeslin.data.rows import Rows
from bayeslin.inference.newton import Expansion
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.sites import complete_square
from bayeslin.latent.model import Regression
from bayeslin.latent.sites import LinearScores
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.latent.stand_ins import StandIns
from bayeslin.latent.terms.default_priors import COEFFICIENT_SD, DefaultPrior, has_few_rows
from bayeslin.latent.terms.priors import GaussianPrior

# From `_estimated_error`'s measures to the worst error, on the streams of `benchmarks/batches.py`.
_PER_SCATTER, _PER_DRIFT, _PER_DRIFT_OF_MODES, _PER_CORRECTION = 0.24, 0.12, 0.7, 0.5
# The columns are standardised anew once a mean is so many sds off, or an sd off by this in its log.
_STALE_MEAN, _STALE_SD = 0.5, 0.25


@dataclass(frozen=True, eq=False)
class PastBatches(Stored):
    """Each column's `mean` and `variance`, and enough to sum (w − m)ᵀΛ(w − m) over the batches.

    Λ is the precision that a batch added, and m the mean after it. `pull` is ΣΛm, and `level` is
    Σ mᵀΛm. `kurtosis` is the columns' average, or 0 at first.
    """

    pull: Array
    level: float
    mean: Array
    variance: Array
    kurtosis: float = 0.0

    def plus(self, added: Array, m: Array) -> Self:
        return replace(self, pull=self.pull + added @ m, level=self.level + float(m @ added @ m))


@dataclass(frozen=True, eq=False)
class ContinuedRegression(Regression):
    """`earlier` replaces `prior` and `count` earlier rows. It ties the classes together."""

    earlier: GaussianPosterior
    count: float
    # None after a single batch.
    batches: PastBatches | None
    # What a change of the prior has added to the earlier rows' ln evidence.
    log_gain: float = 0.0

    @property
    def may_be_multimodal(self) -> bool:
        return False

    def obstacle_to_sites(self) -> None:
        return None

    def start(self) -> Array:
        return self.earlier.centre

    @cached_property
    def gaussian_prior(self) -> Quadratic:
        plain = Quadratic.of(self.earlier.centre, np.linalg.inv(self.earlier.root))
        return replace(plain, at_mean=plain.at_mean + self.log_gain)

    def log_prior(self, points: Array) -> Array:
        return self.gaussian_prior.log_densities(points)

    def latent_gaussian(self, every_row: bool = True) -> LinearScores:
        return self._refreshed

    @cached_property
    def _refreshed(self) -> LinearScores:
        offset = 0.0 if self.rows.offset is None else self.rows.offset.mean()
        mean, cov = self._spread_of_rows(self._learned, self._past)
        rows = StandIns.of(self.likelihood, mean, cov, offset, self.count, self.earlier)
        return rows.refresh(super().latent_gaussian(every_row=False), self.earlier)

    def _spread_of_rows(self, learned: Array, past: PastBatches) -> tuple[Array, Array]:
        """The mean and covariance of φ, over rows that gave the precision `learned`."""
        design, ones = self.design, np.ones(int(self.design.intercept))
        mean = design.to_user_units(np.eye(design.width)) @ np.append(ones, past.mean)
        # That precision is their ΦᵀΦ, with each row weighted by its curvature.
        cov = np.einsum("ijik->jk", learned.reshape((self.score_count, design.width) * 2))
        cov = cov - design.intercept * np.outer(cov[0], cov[0]) / max(cov[0, 0], 1e-12)
        if type(design) is not Design:
            # Only the uncentred columns' sds are known, which give one scale for all of φ.
            to_columns = design.from_user_units(np.eye(design.width))[len(ones) :]
            found = np.vecdot(to_columns @ cov, to_columns) @ design.scale**-2
            return mean, cov * (past.variance @ design.scale**-2) / max(found, 1e-9)
        # It favours the rows near a boundary, so only its correlations are used.
        sd = np.append(0 * ones, np.sqrt(past.variance) / design.scale)
        factor = sd / np.sqrt(np.diag(cov).clip(min=1e-9))
        return mean, cov * np.outer(factor, factor)

    @cached_property
    def _first(self) -> Expansion:
        """`prior`, before any rows, about zero."""
        first = DenseSolver(self.likelihood, self.prior, self.design, self.classes, self.rows)
        return first.expand_prior(np.zeros(self.size))

    @property
    def _learned(self) -> Array:
        return self.gaussian_prior.precision - self._first.precision

    @cached_property
    def _past(self) -> PastBatches:
        if self.batches:
            return self.batches
        design, own = self.design, slice(int(self.design.intercept), self.design.width)
        varies = (np.diag(self._learned) > 1e-9 * np.diag(self._first.precision))[own]
        variance = design.scale**2 * (varies | (design.scale != 1))
        nothing = PastBatches(np.zeros(self.size), 0.0, design.centre, variance)
        return nothing.plus(self._learned, self.earlier.centre)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Of the columns, over the earlier rows and these. With no intercept, about zero."""
        past, share = self._past, 1 / (1 + self.count / self.rows.weights.sum())
        mean, sd = (each[self.design.kept] for each in moments(self.design.columns, self.rows))
        both = past.mean + self.design.intercept * share * (mean - past.mean)
        before, now = past.variance + (past.mean - both) ** 2, sd**2 + (mean - both) ** 2
        return both, before + share * (now - before)

    def for_rows(self, class_totals: Array) -> Self:
        """As in one fit, a scale that the evidence chose is dropped once the rows are many."""
        prior: Any = self.prior
        if not getattr(prior, "by_evidence", False) or has_few_rows(self.design, class_totals):
            return self
        weak = replace(self, prior=prior.at(COEFFICIENT_SD / self.likelihood.logits_per_unit))
        change = Expansion(*(new - old for new, old in zip(weak._first, self._first, strict=True)))
        product = self.gaussian_prior.expand(np.zeros(self.size)).plus(change)
        earlier, log_gain = complete_square(product, self.names)
        return replace(weak, earlier=earlier, batches=self._past, log_gain=log_gain)

    def restandardised(self) -> Self:
        """With the prior on the columns' means and sds so far, if the design's have gone stale."""
        design, prior, (mean, variance) = self.design, self.prior, self._moments
        if not (prior and prior.standardize):
            return self
        own, sd = slice(int(design.intercept), design.width), np.sqrt(variance)
        # The earlier rows' share can be told from the prior's only if that is a plain Gaussian.
        is_plain = design.intercept and type(design) is Design and isinstance(prior, GaussianPrior)
        is_plain = is_plain and not getattr(prior, "named", ())
        is_new = is_rounding(np.sqrt(self._past.variance), self._past.mean)
        is_free = (np.count_nonzero(self._first.precision, axis=1) == 1)[own] & (is_new | is_plain)
        is_free &= ~is_rounding(sd, mean)
        if isinstance(design, CentredDesign):
            # A product is centred by its factors, and a new scale for either would undo that.
            uses = design.basis.matrix != 0
            is_free &= (uses.sum(axis=0) + uses.sum(axis=1) == 2)[own]
        unit, wanted = design.scale, sd
        if isinstance(prior, DefaultPrior):
            is_free &= prior.scaled[own]
            unit = unit * prior.scale * np.sqrt(np.diag(self._first.precision)[own])
            wanted = self._default_units(unit, is_new)
        factor, centre = np.where(is_free, wanted / unit, 1.0), mean if is_plain else design.centre
        is_stale = abs(centre - design.centre) > _STALE_MEAN * design.scale
        if not (is_stale | (abs(np.log(factor)) > _STALE_SD)).any():
            return self
        return self._on(replace(design, centre=centre, scale=design.scale * factor))

    def _default_units(self, unit: Array, is_new: Array) -> Array:
        """A column's sd or, if it still has only two values, their difference."""
        mean, variance = self._moments
        ends = value_ranges(self.design.columns, self.rows)[:, self.design.kept]
        # Two values that lie d and e from their mean have the variance de.
        away = abs(ends - mean).clip(min=1e-150)
        gaps = away + variance / away if self.design.intercept else away.max(axis=0, keepdims=True)
        gap = np.where(is_new, gaps[0], unit)
        return np.where(np.isclose(gaps, gap, atol=0).all(axis=0), gap, np.sqrt(variance))

    def _on(self, design: Design) -> Self:
        """What the earlier rows said, times the prior on another design's columns."""
        to_old = self.design.from_user_units(design.to_user_units(np.eye(design.width)))
        to_old = np.kron(np.eye(self.score_count), to_old)
        zero, first = np.zeros(self.size), self._first
        value, gradient, _ = self.gaussian_prior.expand(zero)
        gradient = to_old @ (gradient - first.gradient) + first.gradient
        product = Expansion(value, gradient, to_old @ self._learned @ to_old.T + first.precision)
        earlier, log_gain = complete_square(product, self.names)
        batches = replace(self._past, pull=to_old @ self._past.pull)
        return replace(self, design=design, earlier=earlier, batches=batches, log_gain=log_gain)

    def with_batch(self, q: GaussianPosterior, at_mode: bool) -> PastBatches:
        """The past and this batch. Refuses a fit `q` that is over one sd off."""
        inverse, (mean, variance) = np.linalg.inv(q.root), self._moments
        now, weights = inverse.T @ inverse, self.rows.weights
        past = self._past.plus(now - self.gaussian_prior.precision, q.centre)
        sums = partial(_fourth_powers, self.design, mean, np.sqrt(variance))
        kurtosis = self.rows.total(sums, made=self.design.width)[0] / weights.sum()
        if past.kurtosis:
            kurtosis = np.average([past.kurtosis, kurtosis], weights=[self.count, weights.sum()])
        past = replace(past, mean=mean, variance=variance, kurtosis=float(kurtosis))
        if (error := self._estimated_error(past, q, now, at_mode)) > 1:
            raise ValueError(
                f"This batch could leave the fit {error:.1f} sds from one fit to all the rows, so "
                "it is refused, and the fit is as it was. The weights have moved too far from "
                "where earlier batches put them, as when rows are sorted or drift, or early "
                "batches have few rows of a class for so many columns. Shuffle the rows and start "
                "again with a larger first batch, or use fit."
            )
        return past

    def _estimated_error(
        self, past: PastBatches, q: GaussianPosterior, precision: Array, at_mode: bool
    ) -> float:
        """A row's Gaussian errs in its slope, by more the further its score has moved since."""
        learned, m = precision - self._first.precision, q.centre
        moved = max(m @ learned @ m - 2 * past.pull @ m + past.level, 0.0)
        mean, cov = self._spread_of_rows(learned, past)
        roots = q.root.reshape(self.score_count, len(mean), -1)
        if self.score_count == len(self.classes):
            # A shift that all the classes share moves no probability.
            roots = roots - roots.mean(axis=0)
        variance = np.vdot((cov + np.outer(mean, mean)) @ roots, roots) / self.score_count
        # By chance those errors do not cancel, least of all with uncertain scores and outliers.
        scatter = np.sqrt(moved * variance * np.sqrt(max(past.kurtosis, 3)))
        # Where the rows drift, they add up.
        drift, correction = moved / np.sqrt(np.diag(precision).mean()), 0.0
        if at_mode:
            drift *= _PER_DRIFT_OF_MODES * (1 + variance) ** 0.25
        else:
            # The stand-ins mend most of that, but are not to be trusted with a large correction.
            plain, mended = super().latent_gaussian(every_row=False).prior, self._refreshed.prior
            pull = mended.moved(m).gradient - plain.moved(m).gradient
            drift, correction = _PER_DRIFT * drift, abs(q.root @ (pull @ q.root) / q.sd).max()
        from_moves = np.hypot(_PER_SCATTER * scatter, drift) / len(mean) ** 0.25
        return np.hypot(from_moves, _PER_CORRECTION * correction)


def _fourth_powers(design: Design, mean: Array, sd: Array, block: Rows) -> tuple[float]:
    z = np.asarray(design.features(block.X) - mean) / np.where(is_rounding(sd, mean), np.inf, sd)
    return (block.weights @ np.square(z * z).sum(axis=1) / max(len(mean), 1),)
