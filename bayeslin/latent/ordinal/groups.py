"""Ordinal regression with group effects, which are fitted on `StackedLogistic`'s rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.base import Fit
from bayeslin.inference.predictor import Predictor
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.model import ONE_SLOPE, Ordinal
from bayeslin.latent.ordinal.term import places
from bayeslin.latent.terms.groups.description import GroupedRegression
from bayeslin.latent.terms.groups.mle import refuse_uniform_groups
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.stacked import GAP, PRIOR, StackedLogistic


@dataclass(frozen=True, eq=False)
class OrdinalGroups(GroupedRegression):
    """`mixed` has a row for each row, a second for each at a middle level, and then the gaps'."""

    fixed: Ordinal

    @classmethod
    def of(cls, fixed: Regression, basis: Array | None = None) -> Self:
        assert isinstance(fixed, Ordinal)
        plain = GroupedRegression.of(fixed.binary, basis).mixed
        ranks, gaps = np.take(fixed.likelihood.ranks, plain.labels), fixed.gaps
        middle = np.flatnonzero((ranks > 0) & (ranks <= gaps))
        rows = np.append(np.arange(len(ranks)), middle)
        cuts = np.append(ranks.clip(max=gaps), ranks[middle] - 1)
        totals = np.bincount(ranks, plain.weights, gaps + 2)[1:-1]
        own = np.append(np.flatnonzero(totals), np.arange(gaps))
        every, factors = np.append(rows, 0 * own), []
        for factor in plain.groupings:
            factors.append(factor.take(every))
            factors[-1].terms[len(rows) :] = 0.0
        phi = linalg.block_diag(plain.phi[rows], np.eye(gaps)[own])
        phi[: len(rows), plain.width :] = -places(gaps)[cuts]
        mixed = replace(
            plain,
            likelihood=StackedLogistic(np.sqrt(2 * np.pi) / fixed.gap_scale),
            prior=_with_gaps(plain.prior, fixed),
            phi=phi,
            labels=np.r_[ranks[rows] > cuts, [GAP] * (len(own) - gaps), [PRIOR] * gaps].astype(int),
            weights=np.r_[plain.weights[rows], totals[totals > 0], np.ones(gaps)],
            offset=np.append(plain.offset[rows], 0 * own),
            groupings=tuple(factors),
            start=fixed.start(),
        )
        return cls(fixed, mixed)

    def with_prior(self, prior: GaussianPrior) -> Self:
        fixed = self.fixed.with_prior(prior)
        return type(self)(fixed, replace(self.mixed, prior=_with_gaps(prior, fixed)))

    @cached_property
    def _ranks(self) -> Array:
        return np.take(self.fixed.likelihood.ranks, self.rows.labels)

    @cached_property
    def sources(self) -> Array:
        middle = np.flatnonzero((self._ranks > 0) & (self._ranks <= self.fixed.gaps))
        found = np.append(np.arange(len(self.rows)), middle)
        return np.pad(found, (0, len(self.mixed.labels) - len(found)))

    @property
    def without_prior(self) -> MixedModel:
        return replace(self.mixed, weights=self.mixed.weights * (self.mixed.labels != PRIOR))

    def maximum(self) -> Fit:
        # Stacked, even a group that is all at one middle level has both outcomes.
        refuse_uniform_groups(GroupedRegression.of(self.fixed.binary).mixed)
        return super().maximum()

    def scores_by_cavities(self, fit: Predictor) -> None:
        """A cavity would leave out only part of a row."""

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        mixed, count = self.mixed, len(self.rows)
        if not mixed.has_scalar_effects:
            yield from super().log_likelihood_by_row(points)
            return
        partners, second = np.arange(count), np.flatnonzero(mixed.labels < GAP)[count:]
        partners[self.sources[second]] = second
        gaps = points[:, self.design.width : mixed.width].T
        assert isinstance(mixed.likelihood, StackedLogistic)
        by_level, done = np.pad(mixed.likelihood.log_p(gaps, np.array(GAP)), [(1, 1), (0, 0)]), 0
        for terms in self.exact.log_likelihood_by_row(points[:, : self.size], partners):
            yield terms + by_level[self._ranks[done : done + len(terms)]]
            done += len(terms)

    def statements(self) -> dict[str, str]:
        words = super().statements()
        if ONE_SLOPE in words:
            words[ONE_SLOPE] += ". These tests leave the group effects out, so they are rough"
        return words


def _with_gaps(prior: GaussianPrior, fixed: Ordinal) -> GaussianPrior:
    """The Gaussian part of each gap's prior follows the weights'."""
    cov = prior.cov if prior.cov.ndim == 2 else np.diag(prior.cov)
    cov = linalg.block_diag(cov, fixed.gap_scale**2 * np.eye(fixed.gaps))
    return GaussianPrior(np.pad(prior.mean, (0, fixed.gaps)), cov, standardize=True)
