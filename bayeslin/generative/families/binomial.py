"""The Bernoulli, binomial, geometric and negative binomial families, whose prior is a beta.

Each has the likelihood p^successes (1 − p)^failures, and θ = logit p. They differ in how many
successes and failures a value stands for.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import expit, gammaln, log_expit

from bayeslin._util.arrays import Array
from bayeslin.generative.families.conjugate import DirichletDistribution, log_rising
from bayeslin.generative.families.exponential_family import COUNTS, Domain, Family, LogPredictive
from bayeslin.generative.families.priors import BetaPrior, setting
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics

Amount = TypeVar("Amount", Array, float)


class BetaConjugateFamily(Family[SufficientStatistics, DirichletDistribution]):
    """A family with one probability of success p, whose conjugate prior is a beta."""

    prior_type = BetaPrior
    coordinates = ("logit p",)

    @abstractmethod
    def outcomes(self, count: Amount, total: Amount) -> tuple[Amount, Amount]:
        """The failures and the successes in `count` rows whose x add up to `total`."""

    def natural(self, theta: Array) -> Array:
        # The log likelihood is linear in x: λ is its slope, and ln g its value at zero.
        failures, successes = self.outcomes(0, 1)
        return failures * log_expit(-theta) + successes * log_expit(theta)

    def log_g(self, theta: Array) -> Array:
        failures, successes = self.outcomes(1, 0)
        return (failures * log_expit(-theta) + successes * log_expit(theta))[..., 0]

    def parameters(self, theta: Array) -> dict[str, Array]:
        return {"p": expit(theta[..., 0])}

    def events(self, sums: SufficientStatistics) -> Array:
        return np.add(*self.outcomes(sums.count, sums.totals[..., 0]))

    def likelihood(self, sums: SufficientStatistics) -> DirichletDistribution:
        failures, successes = self.outcomes(sums.count.ravel(), sums.totals.ravel())
        # Fractional weights leave rounding error where there was no failure.
        failures = np.where(failures > 1e-13 * successes, failures, 0.0)
        return DirichletDistribution(np.column_stack([failures, successes]))

    def prior_for(self, sums: SufficientStatistics) -> DirichletDistribution:
        prior = BetaPrior(1, 1) if self.has_default_prior else self.prior
        counts = np.concatenate([setting(prior, "b"), setting(prior, "a")])
        return DirichletDistribution(sums.by_group(counts))

    def log_predictive(self, posterior: DirichletDistribution, classes: int) -> LogPredictive:
        b, a = posterior.counts.T.reshape(2, classes, -1)

        def log_density(x: Array, present: Array) -> Array:
            # B(a + successes, b + failures) / B(a, b)
            failures, successes = self.outcomes(present, x * present)
            trials = successes + failures
            return log_rising(a, successes) + log_rising(b, failures) - log_rising(a + b, trials)

        return log_density


class Bernoulli(BetaConjugateFamily):
    """Bernoulli distribution of a 0 or 1: pˣ (1 − p)¹⁻ˣ (2.196).

    Parameters
    ----------
    prior : "auto" or BetaPrior, default="auto"
        The prior on p. "auto" is uniform.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Bernoulli())
    >>> model.fit([[0], [0], [1], [1]], [0, 0, 1, 1]).predict_proba([[1]])
    array([[0.25, 0.75]])
    """

    name = "bernoulli"
    support = Domain("0 or 1", lambda x: (x == 0) | (x == 1), filler=0.0)
    takes_sparse = True

    def outcomes(self, count: Amount, total: Amount) -> tuple[Amount, Amount]:
        return count - total, total

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(1, expit(theta[..., 0]))

    def log_predictive(self, posterior: DirichletDistribution, classes: int) -> LogPredictive:
        # The predictive is again a Bernoulli, with p = a/(a + b) (2.20).
        b, a = posterior.counts.T.reshape(2, classes, -1)
        log_odds, log_q = np.log(a / b).T.copy(), -np.log1p(a / b).T
        return lambda x, present: x @ log_odds + present @ log_q


@dataclass(frozen=True)
class Binomial(BetaConjugateFamily):
    """Binomial distribution of the successes in a fixed number of trials (2.9).

    Parameters
    ----------
    trials : int
        The number of trials behind every value.
    prior : "auto" or BetaPrior, default="auto"
        The prior on p. "auto" is uniform.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Binomial(trials=10), inference="mle")
    >>> model.fit([[1], [3], [7], [9]], [0, 0, 1, 1]).parameters_.round(2)
       p[x0]
    0    0.2
    1    0.8
    """

    name = "binomial"

    trials: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if not COUNTS.contains(setting(self, "trials")).all():
            raise ValueError(f"Binomial's trials must be a whole number, not {self.trials!r}.")

    @property
    def support(self) -> Domain:  # type: ignore[override]
        words = f"whole numbers from 0 to {self.trials}"
        return Domain(words, lambda x: COUNTS.contains(x) & (x <= self.trials))

    def log_h(self, x: Array) -> Array:
        return gammaln(self.trials + 1.0) - gammaln(x + 1) - gammaln(self.trials - x + 1)

    def outcomes(self, count: Amount, total: Amount) -> tuple[Amount, Amount]:
        return self.trials * count - total, total

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(int(self.trials), expit(theta[..., 0]))


class Geometric(BetaConjugateFamily):
    """Geometric distribution of the trials up to the first success: p (1 − p)ˣ⁻¹, from x = 1.

    Parameters
    ----------
    prior : "auto" or BetaPrior, default="auto"
        The prior on p. "auto" is uniform.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Geometric(), inference="mle")
    >>> model.fit([[1], [3], [4], [6]], [0, 0, 1, 1]).parameters_.round(2)
       p[x0]
    0    0.5
    1    0.2
    """

    name = "geometric"
    support = Domain("whole numbers from 1 up", lambda x: COUNTS.contains(x - 1))

    def outcomes(self, count: Amount, total: Amount) -> tuple[Amount, Amount]:
        return total - count, count

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.geometric(expit(theta[..., 0]))


@dataclass(frozen=True)
class NegativeBinomial(BetaConjugateFamily):
    """Negative binomial distribution of the failures before r successes.

    The probability of x is C(x + r − 1, x) pʳ (1 − p)ˣ.

    Parameters
    ----------
    successes : float
        The fixed number r, which is positive and need not be whole.
    prior : "auto" or BetaPrior, default="auto"
        The prior on p. "auto" is uniform.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.NegativeBinomial(successes=2), inference="mle")
    >>> model.fit([[1], [3], [7], [9]], [0, 0, 1, 1]).parameters_.round(2)
       p[x0]
    0    0.5
    1    0.2
    """

    name = "negative_binomial"
    support = COUNTS

    successes: float

    def log_h(self, x: Array) -> Array:
        return gammaln(x + self.successes) - gammaln(x + 1) - gammaln(self.successes)

    def outcomes(self, count: Amount, total: Amount) -> tuple[Amount, Amount]:
        return total, self.successes * count

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.negative_binomial(self.successes, expit(theta[..., 0]))
