"""The distribution of rows' scores: all that predictions need, under any model and method.

`scores_under` joins a posterior to a term. A new kind of posterior registers itself there.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, singledispatch
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.data.rows import Rows
from bayeslin.inference.newton import bracketed_root
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior
from bayeslin.inference.predictor import Average
from bayeslin.inference.skew_posterior import SkewPosterior, SkewScores
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.terms.base import Block, Term
from bayeslin.likelihoods.base import Likelihood, average_with_error

# An average of probabilities below this has lost digits to underflow, and is redone in logs.
UNDERFLOW = 1e-290


class Scores(Protocol):
    def log_proba(self, likelihood: Likelihood) -> Array:
        """ln ∫ p(Cₖ | a) p(a | data) da (4.145), as (rows, classes)."""

    def proba_quantiles(self, likelihood: Likelihood, levels: Array) -> Array:
        """Of p(Cₖ | a), as (levels, rows, classes)."""


class GaussianScores(NamedTuple):
    """μₐ = wᵀφ (4.149) as (rows, M), and σₐ² = φᵀSφ (4.150) as (rows, M, M)."""

    mean: Array
    cov: Array

    def log_proba(self, likelihood: Likelihood) -> Array:
        return likelihood.log_integral(self.mean, self.cov)

    def proba_quantiles(self, likelihood: Likelihood, levels: Array) -> Array:
        return likelihood.interval(self.mean, self.cov, levels)


class DrawnScores(NamedTuple):
    """`values` is (rows, M, draws). Importance sampling gives each draw one of the `shares`."""

    values: Array
    shares: Array | None = None

    def log_proba(self, likelihood: Likelihood) -> Array:
        def in_logs(rows: Array) -> Array:
            return logsumexp(likelihood.log_proba(self.values[rows]), -1, self._shares)

        return _log_average(self.average(likelihood)[0], in_logs)

    def proba_quantiles(self, likelihood: Likelihood, levels: Array) -> Array:
        assert self.shares is None, "Resample weighted draws first."
        return np.quantile(likelihood.proba(self.values), levels, axis=-1)

    def log_terms(self, likelihood: Likelihood) -> Array:
        """ln p(Cₖ | a) under each draw, as (rows, classes, draws)."""
        return likelihood.log_proba(self.values)

    def average(self, likelihood: Likelihood) -> Average:
        return _with_count(*likelihood.weighted_average(self.values, self._shares), self._shares)

    @property
    def _shares(self) -> Array:
        count = self.values.shape[-1]
        return np.full(count, 1 / count) if self.shares is None else self.shares


class MixtureScores(NamedTuple):
    """One score for each row, which is Gaussian given a draw, or given a value of θ.

    `means` is (rows, components), and the others broadcast to that.
    """

    shares: Array
    means: Array
    variances: Array

    def log_proba(self, likelihood: Likelihood) -> Array:
        terms = self.log_terms(likelihood)
        shares = np.broadcast_to(self.shares, self.means.shape)[:, None]
        average = np.vecdot(np.exp(terms), shares)
        return _log_average(average, lambda rows: logsumexp(terms[rows], -1, shares[rows]))

    def proba_quantiles(self, likelihood: Likelihood, levels: Array) -> Array:
        # One class's probability rises with the score, and the other's falls.
        rises = likelihood.proba(np.ones((1, 1))) > likelihood.proba(np.zeros((1, 1)))
        at = {p: likelihood.proba(self.quantile(p)[:, None]) for p in {*levels, *(1 - levels)}}
        return np.array([np.where(rises, at[p], at[1 - p]) for p in levels])

    def moments(self) -> tuple[Array, Array]:
        """The mean and variance of each row's score."""
        mean = np.vecdot(self.shares, self.means)
        return mean, np.vecdot(self.shares, self.variances + (self.means - mean[:, None]) ** 2)

    def quantile(self, level: float) -> Array:
        """Of each row's score."""
        shares, means, variances = np.broadcast_arrays(*self)
        if level in (0, 1):
            return np.full(len(means), ndtri(level))
        sds = np.sqrt(variances).clip(min=1e-100)
        # The mixture's quantile lies among those of its components, which guards Newton's method.
        own = means + ndtri(level) * sds

        def step_at(a: Array) -> Array:
            z = (a[:, None] - means) / sds
            lack = level - np.vecdot(shares, ndtr(z))
            density = np.vecdot(shares / sds, np.exp(-(z**2) / 2)) / np.sqrt(2 * np.pi)
            step = lack / np.maximum(density, 1e-300)
            return step * ((abs(lack) > 1e-12) & (abs(step) > 1e-12 * abs(a)))

        return bracketed_root(step_at, np.vecdot(shares, own), own.min(axis=1), own.max(axis=1))

    def log_terms(self, likelihood: Likelihood) -> Array:
        """ln p(Cₖ) given each component, as (rows, classes, components)."""
        if not self.variances.any():
            return likelihood.log_proba(self.means[:, None])
        variances = np.broadcast_to(self.variances, self.means.shape).reshape(-1, 1, 1)
        terms = likelihood.log_integral(self.means.reshape(-1, 1), variances)
        return terms.reshape(*self.means.shape, -1).mT

    def average(self, likelihood: Likelihood) -> Average:
        """Where the components are draws."""
        proba = np.exp(self.log_terms(likelihood))
        return _with_count(*average_with_error(proba, self.shares), self.shares)


class ScoresByCut(NamedTuple):
    """For ordered levels, the distribution of each a − cₖ, whose negative has F = P(y ≤ k)."""

    cuts: list[MixtureScores]

    def log_proba(self, likelihood: Any) -> Array:
        both = [cut._replace(means=-cut.means).log_proba(likelihood.link) for cut in self.cuts]
        return likelihood.from_cuts(np.stack(both, axis=1))


def mixture_scores(block: Block, by_cut: Sequence[tuple[Array, Array, Array]]) -> Any:
    """With the block's offset, and its remainder for a column's unknown level."""
    offset = 0.0 if block.offset is None else block.offset[:, None]
    spare = 0.0 if block.remainder is None else block.remainder[:, :1]
    cuts = [MixtureScores(shares, mean + offset, v + spare) for shares, mean, v in by_cut]
    return cuts[0] if len(cuts) == 1 else ScoresByCut(cuts)


def _log_average(average: Array, in_logs: Callable[[Array], Array]) -> Array:
    """`logsumexp` takes twice as long as all the rest, so it is kept for rows that underflow."""
    result = np.log(np.maximum(average, UNDERFLOW))
    if (tiny := average.min(axis=1) < UNDERFLOW).any():
        result[tiny] = in_logs(tiny)
    return result


def _with_count(value: Array, error: Array, shares: Array) -> Average:
    return Average(value, error, np.full(len(value), 1 / (shares @ shares)))


class Scoring(NamedTuple):
    """From a block of rows to their scores, and about how many numbers that makes for a row."""

    of: Callable[[Block], Any]
    cells_per_row: int
    has_quantiles: bool = True


@singledispatch
def scores_under(posterior: object, term: Term) -> Scoring:
    """`of` gives `Scores`."""
    raise TypeError(f"A {type(posterior).__name__} gives no scores.")


@scores_under.register
def _(posterior: GaussianPosterior | SkewPosterior, term: Term) -> Scoring:
    q, skewness = posterior.as_gaussian(), getattr(posterior, "skewness", None)
    mean, root = term.scorer(q.centre), term.scorer(q.root.T)

    def of(block: Block) -> GaussianScores | SkewScores:
        loadings = root(block.features)
        centre, cov = block.scores(mean), loadings @ loadings.mT
        if block.remainder is not None:
            variances = block.remainder @ term.remainder_scales(q.centre[None])
            cov += variances[:, None] * np.maximum(np.eye(cov.shape[1]), term.shares_remainder)
        if skewness is None:
            return GaussianScores(centre, cov)
        return SkewScores(skewness, centre, loadings, cov)

    return Scoring(of, root.offset.size * (1 if skewness is None else 4))


@scores_under.register
def _(draws: SampledPosterior | WeightedPosterior, term: Term) -> Scoring:
    scoring = _integrated if term.integrates_remainder else scores_at
    if isinstance(draws, SampledPosterior):
        return scoring(term, draws.pooled)
    draws = draws.without_strays()
    return scoring(term, draws.points, draws.weights)


def scores_at(term: Term, points: Array, shares: Array | None = None) -> Scoring:
    """`DrawnScores` under these draws of the weights, each with one draw of the remainder."""
    scorer, scales = term.scorer(points), term.remainder_scales(points)

    def of(block: Block) -> DrawnScores:
        values = block.scores(scorer)
        if block.remainder is not None and block.remainder.any():
            values += np.sqrt(block.remainder @ scales)[:, None] * noise()
        return DrawnScores(values, shares)

    noise = cache(lambda: term.unit_remainders(scorer.offset.shape))
    return Scoring(of, scorer.offset.size + len(points))


def log_terms_by_run(
    term: Term, likelihood: Likelihood, every: Rows, points: Array
) -> Iterator[tuple[Rows, Array]]:
    """Runs of training rows, with ln p(Cₖ | w) at these points, as (rows, classes, points)."""
    scorer = term.scorer(points)
    width = max(scorer.offset.size + len(points), term.cells_per_row)
    for run in row_slices(len(every), width, LARGE_BLOCK_CELLS):
        rows = every.take(run)
        yield rows, likelihood.log_proba(term.block(rows.X).scores(scorer))


def _integrated(term: Term, points: Array, shares: Array | None = None) -> Scoring:
    """Given a draw of the weights, a row's score is Gaussian."""
    scorer, scales = term.scorer(points), term.remainder_scales(points)
    shares = np.full(len(points), 1 / len(points)) if shares is None else shares

    def of(block: Block) -> MixtureScores:
        variances = np.zeros(1) if block.remainder is None else block.remainder @ scales
        return MixtureScores(shares, block.scores(scorer)[:, 0], variances)

    # The likelihood's integral makes many numbers for each draw.
    return Scoring(of, 8 * len(points))
