"""The categorical and multinomial families. θₗ = ln(μₗ/μ₀), λ = ln μ and g = 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from bayeslin._util.arrays import Array
from bayeslin.data.rows import Rows
from bayeslin.generative.families.conjugate import DirichletDistribution, log_rising, log_shares
from bayeslin.generative.families.exponential_family import COUNTS, Family, LogPredictive
from bayeslin.generative.families.priors import DirichletPrior, setting
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics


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
        return DirichletDistribution(sums.by_group(counts))

    def coordinate_names(self, components: Sequence[str]) -> list[tuple[str, str]]:
        return super().coordinate_names([f"{own} vs {components[0]}" for own in components[1:]])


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

    def u(self, x: Array) -> Array:
        # x is the level's index, and u is its 1-of-L code.
        return (x[..., None] == np.arange(self._levels)).astype(float)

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

    def log_predictive(self, posterior: DirichletDistribution, classes: int) -> LogPredictive:
        counts = posterior.counts.reshape(classes, -1, self._levels)
        log_p, features = np.log(counts / counts.sum(axis=-1, keepdims=True)), range(len(counts[0]))
        return lambda x, present: (log_p[:, features, x.astype(int)] * present).sum(axis=-1).T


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
    support = COUNTS
    is_vector = takes_sparse = log_h_marks_support = True

    # The model takes each row's total as given, so a sample uses the data's average total.
    _totals: Array | int = field(default=1, repr=False, kw_only=True)

    def log_h(self, x: Array) -> Array:
        # The multinomial coefficient (2.35). Most counts are 0 or 1, whose factorial is 1.
        places, totals = np.flatnonzero((x != 0) & (x != 1)), x @ np.ones(x.shape[-1])
        counts = x.ravel()[places]
        log_factorials = np.where(COUNTS.contains(counts), gammaln(counts + 1), np.inf)
        below = np.bincount(places // x.shape[-1], log_factorials, totals.size)
        return gammaln(totals + 1) - below.reshape(totals.shape)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.multinomial(self._totals, np.exp(log_shares(theta)))

    def events(self, sums: SufficientStatistics) -> Array:
        return sums.totals.sum(axis=-1)

    def adapted(self, sums: SufficientStatistics, kept: Array) -> Self:
        average = sums.only(kept).overall().sum(axis=1)
        return replace(self, _totals=np.maximum(average.round(), 1).astype(int))

    def log_predictive(self, posterior: DirichletDistribution, classes: int) -> LogPredictive:
        # A Dirichlet-multinomial. x may be sparse, with its blocks side by side.
        counts, sums = (c.reshape(classes, -1) for c in (posterior.counts, posterior.counts.sum(1)))

        def log_density(x: Array, present: Array) -> Array:
            rows = x.shape[0]
            totals = x.reshape(-1, posterior.counts.shape[1]).sum(axis=1).reshape(rows, -1)
            return log_rising(counts, x.reshape(rows, -1)) - log_rising(sums, totals)

        return log_density
