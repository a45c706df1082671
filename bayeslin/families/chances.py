"""Families of successes and failures. θ is the logit of the chance p, and the prior is a beta."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, gammaln, log_expit

from bayeslin.arrays import Array
from bayeslin.families.base import Family, is_count, log_rising
from bayeslin.families.conjugate import DirichletLaw
from bayeslin.families.priors import BetaPrior, setting
from bayeslin.families.sums import Sums


@dataclass(frozen=True)
class ChanceFamily(Family):
    prior_type = BetaPrior
    coordinates = ("logit p",)

    @abstractmethod
    def outcomes(self, count: Array, total: Array) -> tuple[Array, Array]:
        """The failures and the successes in `count` rows whose x add up to `total`."""

    def u(self, x: Array) -> Array:
        return x[..., None]

    def parameters(self, theta: Array) -> dict[str, Array]:
        return {"p": expit(theta[..., 0])}

    def likelihood(self, sums: Sums) -> DirichletLaw:
        failures, successes = self.outcomes(sums.count.ravel(), sums.totals.ravel())
        # Fractional weights leave rounding error where there was no failure.
        failures = np.where(failures > 1e-13 * successes, failures, 0.0)
        return DirichletLaw(np.column_stack([failures, successes]))

    def prior_for(self, sums: Sums) -> DirichletLaw:
        prior = BetaPrior(1, 1) if self.has_default_prior else self.prior
        counts = np.concatenate([setting(prior, "b"), setting(prior, "a")])
        return DirichletLaw(np.tile(counts, (sums.count.size, 1)))

    def log_predictive(self, posterior: DirichletLaw, x: Array, present: Array) -> Array:
        # B(a + successes, b + failures) / B(a, b)
        b, a = posterior.counts.T.reshape(2, -1, x.shape[1])
        failures, successes = self.outcomes(present, x * present)
        trials = successes + failures
        return log_rising(a, successes) + log_rising(b, failures) - log_rising(a + b, trials)


@dataclass(frozen=True)
class Bernoulli(ChanceFamily):
    """pˣ (1 − p)¹⁻ˣ (2.196)."""

    name = "bernoulli"
    support = "0 or 1"

    def contains(self, x: Array) -> Array:
        return (x == 0) | (x == 1)

    def natural(self, theta: Array) -> Array:
        return theta

    def log_g(self, theta: Array) -> Array:
        return log_expit(-theta[..., 0])

    def outcomes(self, count: Array, total: Array) -> tuple[Array, Array]:
        return count - total, total

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(1, expit(theta[..., 0]))

    def log_predictive(self, posterior: DirichletLaw, x: Array, present: Array) -> Array:
        # The predictive is again a Bernoulli, with p = a/(a + b) (2.20).
        b, a = posterior.counts.T.reshape(2, -1, x.shape[1])
        return (x * present) @ np.log(a / b).T - present @ np.log1p(a / b).T


@dataclass(frozen=True)
class Binomial(ChanceFamily):
    """The successes in a fixed number of `trials` (2.9)."""

    name = "binomial"
    support = "whole numbers from 0 to {trials}"

    trials: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_count(setting(self, "trials")).all():
            raise ValueError(f"Binomial's trials must be a whole number, not {self.trials!r}.")

    def contains(self, x: Array) -> Array:
        return is_count(x) & (x <= self.trials)

    def log_h(self, x: Array) -> Array:
        return gammaln(self.trials + 1.0) - gammaln(x + 1) - gammaln(self.trials - x + 1)

    def natural(self, theta: Array) -> Array:
        return theta

    def log_g(self, theta: Array) -> Array:
        return self.trials * log_expit(-theta[..., 0])

    def outcomes(self, count: Array, total: Array) -> tuple[Array, Array]:
        return self.trials * count - total, total

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(int(self.trials), expit(theta[..., 0]))


@dataclass(frozen=True)
class Geometric(ChanceFamily):
    """The trial that brings the first success: p (1 − p)ˣ⁻¹."""

    name = "geometric"
    support = "whole numbers from 1 up"

    def contains(self, x: Array) -> Array:
        return is_count(x - 1)

    def natural(self, theta: Array) -> Array:
        return log_expit(-theta)

    def log_g(self, theta: Array) -> Array:
        return theta[..., 0]

    def outcomes(self, count: Array, total: Array) -> tuple[Array, Array]:
        return total - count, count

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.geometric(expit(theta[..., 0]))


@dataclass(frozen=True)
class NegativeBinomial(ChanceFamily):
    """The failures before a fixed number r of `successes`: C(x + r − 1, x) pʳ (1 − p)ˣ."""

    name = "negative_binomial"
    support = "whole numbers from 0 up"

    successes: float

    def __post_init__(self) -> None:
        super().__post_init__()
        setting(self, "successes")

    def contains(self, x: Array) -> Array:
        return is_count(x)

    def log_h(self, x: Array) -> Array:
        return gammaln(x + self.successes) - gammaln(x + 1) - gammaln(self.successes)

    def natural(self, theta: Array) -> Array:
        return log_expit(-theta)

    def log_g(self, theta: Array) -> Array:
        return self.successes * log_expit(theta[..., 0])

    def outcomes(self, count: Array, total: Array) -> tuple[Array, Array]:
        return total, self.successes * count

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.negative_binomial(self.successes, expit(theta[..., 0]))
