"""The Poisson, exponential and Pareto families, whose conjugate prior is a gamma.

Each has one rate r, with the likelihood r^events exp(−r exposure). θ = ln r.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bayeslin._util.arrays import Array
from bayeslin.generative.families.conjugate import GammaDistribution, log_rising
from bayeslin.generative.families.exponential_family import COUNTS, Domain, Family, LogPredictive
from bayeslin.generative.families.priors import WIDTH, GammaPrior, setting, widened
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics, ratio


def gamma_prior(family: Family, means: Array, sums: SufficientStatistics) -> GammaDistribution:
    """The family's prior or, by default, exponentials with these `means` (features, parameters)."""
    if family.has_default_prior:
        shape, rate = np.ones(means.shape), 1 / means
    else:
        shape, rate = (setting(family.prior, name, means.shape[1]) for name in ("shape", "rate"))
    return GammaDistribution(sums.by_group(shape), sums.by_group(rate))


class Poisson(Family[SufficientStatistics, GammaDistribution]):
    """Poisson distribution of a count: rˣ e⁻ʳ / x!, with rate r.

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on the rate. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Poisson(), inference="mle")
    >>> model.fit([[0], [2], [5], [7]], [0, 0, 1, 1]).parameters_.round(2)
       rate[x0]
    0       1.0
    1       6.0
    """

    name = "poisson"
    support = COUNTS
    takes_sparse = True
    prior_type = GammaPrior
    coordinates = ("log rate",)

    def log_h(self, x: Array) -> Array:
        return -gammaln(x + 1)

    def log_g(self, theta: Array) -> Array:
        return -np.exp(theta[..., 0])

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(np.exp(theta[..., 0]))

    def events(self, sums: SufficientStatistics) -> Array:
        return sums.totals[..., 0]

    def likelihood(self, sums: SufficientStatistics) -> GammaDistribution:
        return GammaDistribution(sums.totals.reshape(-1, 1), sums.count.reshape(-1, 1))

    def prior_for(self, sums: SufficientStatistics) -> GammaDistribution:
        # The default is worth one event at the overall rate. A weaker one would let rare counts
        # favour the smallest classes.
        overall = sums.overall() + 1 / sums.count.sum(axis=0)[:, None]
        # A prior mean m pulls a rate r by r/(m √events) standard errors, which is held to one.
        events, count = sums.totals, sums.count[..., None]
        means = widened(overall, ratio(np.sqrt(events), count), np.minimum(events, count))
        return gamma_prior(self, means, sums)

    def log_predictive(self, posterior: GammaDistribution, classes: int) -> LogPredictive:
        # A negative binomial.
        a, b = posterior.shape.reshape(classes, -1), posterior.rate.reshape(classes, -1)
        per_event, at_zero = -np.log1p(b).T.copy(), -(a * np.log1p(1 / b)).T
        return lambda x, present: log_rising(a, x) + x @ per_event + present @ at_zero


class Exponential(Family[SufficientStatistics, GammaDistribution]):
    """Exponential distribution of a number from 0 up: r exp(−rx), with rate r.

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on the rate. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Exponential(), inference="mle")
    >>> model.fit([[1], [3], [4], [6]], [0, 0, 1, 1]).parameters_.round(2)
       rate[x0]
    0       0.5
    1       0.2
    """

    name = "exponential"
    support = Domain("numbers from 0 up", lambda x: x >= 0)
    prior_type = GammaPrior
    coordinates = ("log rate",)

    def natural(self, theta: Array) -> Array:
        return -np.exp(theta)

    def log_g(self, theta: Array) -> Array:
        return theta[..., 0]

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.exponential(np.exp(-theta[..., 0]))

    def informative(self, sums: SufficientStatistics) -> Array:
        # Of a column of zeros, each class's rate would only count its rows.
        return sums.totals.sum(axis=(0, 2)) > 0

    def likelihood(self, sums: SufficientStatistics) -> GammaDistribution:
        return GammaDistribution(sums.count.reshape(-1, 1), sums.totals.reshape(-1, 1))

    def prior_for(self, sums: SufficientStatistics) -> GammaDistribution:
        average, count = sums.overall(), sums.count[..., None]
        usual = WIDTH / np.where(average > 0, average, 1.0)
        return gamma_prior(self, widened(usual, ratio(count, sums.totals), count), sums)

    def log_predictive(self, posterior: GammaDistribution, classes: int) -> LogPredictive:
        # A Lomax density: (a/b) (1 + u/b)^−(a + 1).
        a, b = posterior.shape.reshape(classes, -1), posterior.rate.reshape(classes, -1)

        def log_density(x: Array, present: Array) -> Array:
            tails = np.log1p((self.u(x)[..., 0] * present)[:, None] / b)
            return present @ np.log(a / b).T - np.einsum("ikj,kj->ik", tails, a + 1)

        return log_density


@dataclass(frozen=True)
class Pareto(Exponential):
    """Pareto distribution above a fixed minimum m: α mᵅ / xᵅ⁺¹, with shape α.

    Equivalently, ln(x/m) is exponential with rate α.

    Parameters
    ----------
    minimum : float
        The least possible value m, which is positive.
    prior : "auto" or GammaPrior, default="auto"
        The prior on the shape. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Pareto(minimum=1), inference="mle")
    >>> model.fit([[1], [2], [4], [8]], [0, 0, 1, 1]).parameters_.round(2)
       shape[x0]
    0       2.89
    1       0.58
    """

    name = "pareto"
    coordinates = ("log shape",)
    statistics = ("ln(x/minimum)",)

    minimum: float

    @property
    def support(self) -> Domain:  # type: ignore[override]
        return Domain(f"numbers from {self.minimum} up", lambda x: x >= self.minimum)

    def u(self, x: Array) -> Array:
        return np.log(x / self.minimum)[..., None]

    def log_h(self, x: Array) -> Array:
        return -np.log(x)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return self.minimum * np.exp(super().sample(theta, rng))
