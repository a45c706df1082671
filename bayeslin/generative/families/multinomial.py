"""The categorical and multinomial families. θₗ = ln(μₗ/μ₀), λ = ln μ and g = 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices
from bayeslin.data.rows import Rows
from bayeslin.generative.families.conjugate import DirichletDistribution, log_shares
from bayeslin.generative.families.exponential_family import Family, is_count, labelled, log_rising
from bayeslin.generative.families.priors import DirichletPrior, setting
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics

# Up to this many classes, a dense product sums their rows faster than a sparse one.
_FEW_CLASSES = 16


@dataclass(frozen=True)
class DirichletConjugateFamily(Family[SufficientStatistics, DirichletDistribution]):
    """A family with a probability μₗ for each level, whose conjugate prior is a Dirichlet."""

    prior_type = DirichletPrior
    coordinates = ("logit p",)

    def natural(self, theta: Array) -> Array:
        return log_shares(theta)

    def log_g(self, theta: Array) -> Array:
        return np.zeros(theta.shape[:-1])

    def parameters(self, theta: Array) -> dict[str, Array]:
        return {"p": np.exp(log_shares(theta))}

    def likelihood(self, sums: SufficientStatistics) -> DirichletDistribution:
        return DirichletDistribution(sums.totals.reshape(sums.count.size, -1))

    def prior_for(self, sums: SufficientStatistics) -> DirichletDistribution:
        prior = DirichletPrior(1) if self.has_default_prior else self.prior
        counts = setting(prior, "concentration", sums.totals.shape[-1])
        return DirichletDistribution(np.tile(counts, (sums.count.size, 1)))

    def coordinate_names(self, levels: Sequence[str]) -> list[tuple[str, str]]:
        return labelled(self.coordinates, [f"{level} vs {levels[0]}" for level in levels[1:]])


@dataclass(frozen=True)
class Categorical(DirichletConjugateFamily):
    """Categorical distribution over a column's levels, which are text or numbers (2.26).

    Parameters
    ----------
    prior : "auto" or DirichletPrior, default="auto"
        The prior on the probabilities p. "auto" is uniform.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Categorical())
    >>> model.fit([["a"], ["a"], ["b"], ["b"]], [0, 0, 1, 1]).predict_proba([["b"]])
    array([[0.25, 0.75]])
    """

    name = "categorical"
    statistics = ("is",)

    _levels: int = field(default=0, repr=False, kw_only=True)

    def with_levels(self, count: int) -> Self:
        """This family for columns that have `count` levels."""
        return replace(self, _levels=count)

    def u(self, x: Array) -> Array:
        # x is the level's index, and u is its 1-of-L code.
        return (x[..., None] == np.arange(self._levels)).astype(float)

    def filler(self, width: int) -> float:
        return 0.0

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        logs = log_shares(theta)
        return np.argmax(logs + rng.gumbel(size=logs.shape), axis=-1)

    def summarise(
        self, x: Array, present: Array | None, rows: Rows, classes: int
    ) -> SufficientStatistics:
        # Counting levels directly avoids forming their 1-of-L codes.
        shape = (classes, x.shape[1], self._levels)
        cells = np.ravel_multi_index((rows.labels[:, None], range(shape[1]), x.astype(int)), shape)
        weights = rows.weights[:, None] * (np.ones(x.shape) if present is None else present)
        totals = np.bincount(cells.ravel(), weights.ravel(), np.prod(shape)).reshape(shape)
        return SufficientStatistics(totals.sum(axis=-1), np.zeros(shape[:2]), totals)

    def informative(self, sums: SufficientStatistics) -> Array:
        return np.full(sums.count.shape[1], self._levels > 1)

    def log_predictive(self, posterior: DirichletDistribution, x: Array, present: Array) -> Array:
        counts = posterior.counts.reshape(-1, x.shape[1], self._levels)
        chosen = counts[:, range(x.shape[1]), x.astype(int)] / counts.sum(axis=-1)[:, None]
        return (np.log(chosen) * present).sum(axis=-1).T


@dataclass(frozen=True)
class Multinomial(DirichletConjugateFamily):
    """Multinomial distribution of counts over a block of columns, given each row's total (2.34).

    Parameters
    ----------
    prior : "auto" or DirichletPrior, default="auto"
        The prior on the probabilities p. "auto" is uniform.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Multinomial())
    >>> model.fit([[2, 0], [1, 0], [0, 2], [0, 1]], [0, 0, 1, 1]).predict_proba([[1, 0]])
    array([[0.8, 0.2]])
    """

    name = "multinomial"
    support = "whole numbers from 0 up"
    is_vector = True
    log_h_marks_support = True

    # The model takes each row's total as given, so a sample uses the data's average total.
    _totals: Array | int = field(default=1, repr=False, kw_only=True)

    def contains(self, x: Array) -> Array:
        return is_count(x)

    def log_h(self, x: Array) -> Array:
        return _log_coefficients(x, np.einsum("ijl->ij", x), (x != 0) & (x != 1))

    def summarise(
        self, x: Array, present: Array | None, rows: Rows, classes: int
    ) -> SufficientStatistics:
        if present is not None or classes > _FEW_CLASSES:
            return super().summarise(x, present, rows, classes)
        # The same sums, taking all that they need from a few rows while those are in the cache.
        weights, ones = np.eye(classes)[:, rows.labels] * rows.weights, np.ones(x.shape[-1])
        totals, sizes = np.zeros((classes, x[0].size)), np.empty(x.shape[:2])
        others = np.empty(x.shape, dtype=bool)
        for run in row_slices(len(x), x[0].size, BLOCK_CELLS // 2):
            few = x[run]
            sizes[run] = (few.reshape(-1, len(ones)) @ ones).reshape(len(few), -1)
            np.logical_and(few != 0, few != 1, out=others[run])
            totals += weights[:, run] @ few.reshape(len(few), -1)
        count = np.outer(rows.class_totals(classes), np.ones(x.shape[1]))
        log_h = weights @ _log_coefficients(x, sizes, others)
        return SufficientStatistics(count, log_h, totals.reshape(classes, *x.shape[1:]))

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.multinomial(self._totals, np.exp(log_shares(theta)))

    def adapted(self, sums: SufficientStatistics, kept: Array) -> Self:
        average = sums.only(kept).overall().sum(axis=1)
        return replace(self, _totals=np.maximum(average.round(), 1).astype(int))

    def log_predictive(self, posterior: DirichletDistribution, x: Array, present: Array) -> Array:
        counts = posterior.counts.reshape(-1, *x.shape[1:])
        x = x * present[..., None]
        each = log_rising(counts.reshape(len(counts), -1), x.reshape(len(x), -1))
        return each - log_rising(counts.sum(axis=-1), x.sum(axis=-1))


def _log_coefficients(x: Array, sizes: Array, others: Array) -> Array:
    """ln of each multinomial coefficient (2.35), which is not finite outside the support.

    `sizes` are x's totals. Most counts are 0 or 1, with a factorial of 1: `others` marks the rest.
    """
    places = np.flatnonzero(others)
    counts = x.ravel()[places]
    factorials = np.where(is_count(counts), gammaln(counts + 1), np.inf)
    below = np.bincount(places // x.shape[-1], factorials, sizes.size)
    return gammaln(sizes + 1) - below.reshape(sizes.shape)
