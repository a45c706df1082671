"""Ordinal regression with group effects, which are fitted on `StackedLogistic`'s rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.formatting import Note
from bayeslin.data.rows import Rows
from bayeslin.inference.predictor import Predictor
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.model import ONE_SLOPE, Ordinal
from bayeslin.latent.ordinal.term import CutPoints, places
from bayeslin.latent.scores import DrawnScores, MixtureScores
from bayeslin.latent.terms.base import Block, normal_quantiles
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.groups.description import GroupedRegression
from bayeslin.latent.terms.groups.effects import SampledEffects
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.term import FixedAndGroups
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.cumulative import Cumulative
from bayeslin.likelihoods.stacked import GAP, PRIOR, StackedLogistic


class ScoresByCut(NamedTuple):
    """The distribution of each a − cₖ. Under the logistic link, its σ is P(y > k)."""

    cuts: list[MixtureScores]

    def log_proba(self, likelihood: Cumulative) -> Array:
        both = np.stack([cut.log_proba(likelihood.link) for cut in self.cuts], axis=1)
        return likelihood.from_cuts(both[:, :, ::-1])

    def log_terms(self, likelihood: Cumulative) -> Array:
        """This and `proba_quantiles` need the components to be draws."""
        both = np.stack([cut.log_terms(likelihood.link) for cut in self.cuts], axis=1)
        return likelihood.from_cuts(both[:, :, ::-1])

    def proba_quantiles(self, likelihood: Cumulative, levels: Array) -> Array:
        means = np.stack([cut.means for cut in self.cuts], axis=1)
        noise = np.sqrt(self.cuts[0].variances) * normal_quantiles(means.shape[-1:])
        return DrawnScores(means + noise[:, None]).proba_quantiles(likelihood, levels)


@dataclass(frozen=True, eq=False)
class CutsAndGroups(FixedAndGroups):
    cuts: tuple[str, ...]

    @property
    def fixed(self) -> CutPoints:
        return CutPoints(FixedTerm(self.design), self.cuts)

    def scores(self, effects: Any, block: Block) -> Any:
        (phi, factors), scores = block.features, super().scores
        rows = (
            np.hstack([phi, np.tile(-own, (len(phi), 1))]) for own in places(len(self.cuts) - 1)
        )
        return ScoresByCut([scores(effects, block._replace(features=(f, factors))) for f in rows])

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        return self.fixed.rare_level(rows, misshapen)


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

    @property
    def term(self) -> CutsAndGroups:
        return CutsAndGroups(self.design, self.mixed.covariance, self.fixed.term.cuts)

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

    def scores_by_cavities(self, fit: Predictor) -> None:
        """A cavity would leave out only part of a row."""

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        mixed, term, count = self.mixed, self.term, len(self.rows)
        if not mixed.has_scalar_effects:
            draws = SampledEffects(mixed.covariance, *np.split(points, [mixed.width, self.size], 1))
            for run in row_slices(count, len(points) * len(self.classes), 2**20):
                block = self.rows.take(run)
                terms = term.scores(draws, term.block(block.X)).log_terms(self.likelihood)
                yield terms[np.arange(len(block)), block.labels]
            return
        partners, second = np.arange(count), np.flatnonzero(mixed.labels < GAP)[count:]
        partners[self.sources[second]] = second
        gaps = points[:, self.design.width : mixed.width].T
        by_level, done = np.pad(mixed.likelihood.log_p(gaps, np.array(GAP)), [(1, 1), (0, 0)]), 0
        for terms in self.exact.log_likelihood_by_row(points, partners):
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
