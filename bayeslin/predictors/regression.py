"""From a posterior over regression weights to class probabilities (§4.5.2)."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Array, Seed, name_array, row_slices
from bayeslin.data.design import Design
from bayeslin.likelihoods.base import Likelihood
from bayeslin.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.predictors.base import Predictor


def scores_of(phi: Array, weights: Array) -> Array:
    """a = Wφ as (rows, scores), or as (rows, scores, draws) for a row of `weights` per draw."""
    if weights.ndim == 1:
        return phi @ weights.reshape(-1, phi.shape[1]).T
    by_score = weights.reshape(len(weights), -1, phi.shape[1]).transpose(1, 2, 0)
    return (phi @ by_score).transpose(1, 0, 2)


@dataclass(frozen=True, eq=False)
class RegressionPredictor(Predictor):
    """`weights` is on the standardised design, where all the arithmetic is done."""

    design: Design
    likelihood: Likelihood
    classes: Array
    heavy_tailed: bool
    weights: GaussianPosterior | SampledPosterior

    @cached_property
    def posterior(self) -> Posterior:
        names = self.design.names
        if len(self.classes) > 2:
            names = name_array(f"{label}: {name}" for label in self.classes for name in names)
        return self.weights.mapped(self.to_user_units, names)

    def to_user_units(self, weights: Array) -> Array:
        """Working weights, along the last axis, as the parameters of `posterior`."""
        user = self.design.to_user_units(self._by_class(weights))
        return user.reshape(*weights.shape[:-1], -1)

    def _by_class(self, weights: Array) -> Array:
        by_score = weights.reshape(*weights.shape[:-1], -1, self.design.width)
        return self.likelihood.contrasts @ by_score

    @property
    def has_variance(self) -> bool:
        return not self.heavy_tailed

    @property
    def predictives(self) -> tuple[str, ...]:
        return tuple(self._rules())

    def boundary(self) -> tuple[Array, Array]:
        return self.design.boundary(self._by_class(self.weights.mean))

    def log_proba(self, X: Array, predictive: str) -> Array:
        return self._in_blocks(X, self._rules()[predictive])

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        levels = np.array([1 - prob, 1 + prob]) / 2
        ends = self._in_blocks(X, lambda phi: self._quantiles(phi, levels).swapaxes(0, 1))
        return ends[:, 0], ends[:, 1]

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        return self._log_proba_under(X, self.weights.sample(n, random_state))

    def _log_proba_under(self, X: Array, draws: Array) -> Array:
        return self.likelihood.log_proba(scores_of(self.design.matrix(X), draws))

    def _plugin(self) -> Callable[[Array], Array]:
        mean = self.weights.mean
        return lambda phi: self.likelihood.log_proba(scores_of(phi, mean))

    def _in_blocks(self, X: Array, rule: Callable[[Array], Array]) -> Array:
        blocks = self._blocks(X.shape[0])
        return np.concatenate([rule(self.design.matrix(X[rows])) for rows in blocks])

    @abstractmethod
    def _blocks(self, count: int) -> list[slice]: ...

    @abstractmethod
    def _rules(self) -> dict[str, Callable[[Array], Array]]:
        """Each predictive, as a function from Φ to log probabilities."""

    @abstractmethod
    def _quantiles(self, phi: Array, levels: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class GaussianRegressionPredictor(RegressionPredictor):
    weights: GaussianPosterior

    def score_moments(self, phi: Array) -> tuple[Array, Array]:
        """Under q the scores are Gaussian: μₐ = wᵀφ (4.149) and σₐ² = φᵀSφ (4.150)."""
        spread = scores_of(phi, self.weights.root.T)
        return scores_of(phi, self.weights.mean), np.einsum("njz,nkz->njk", spread, spread)

    def _rules(self) -> dict[str, Callable[[Array], Array]]:
        return {
            "plugin": self._plugin(),
            "probit": lambda phi: self.likelihood.log_closed_form(*self.score_moments(phi)),
            "integral": lambda phi: self.likelihood.log_integral(*self.score_moments(phi)),
        }

    def _quantiles(self, phi: Array, levels: Array) -> Array:
        return self.likelihood.interval(*self.score_moments(phi), levels)

    def _blocks(self, count: int) -> list[slice]:
        return list(row_slices(count, min(len(self.weights.names), 500)))


@dataclass(frozen=True, eq=False)
class SampledRegressionPredictor(RegressionPredictor):
    weights: SampledPosterior

    def log_terms(self, X: Array) -> Array:
        return self._log_proba_under(X, self.weights.pooled)

    def _rules(self) -> dict[str, Callable[[Array], Array]]:
        draws = self.weights.pooled
        return {
            "plugin": self._plugin(),
            "integral": lambda phi: self.likelihood.log_average(scores_of(phi, draws)),
        }

    def _quantiles(self, phi: Array, levels: Array) -> Array:
        log_proba = self.likelihood.log_proba(scores_of(phi, self.weights.pooled))
        return np.quantile(np.exp(log_proba), levels, axis=-1)

    def _blocks(self, count: int) -> list[slice]:
        return list(row_slices(count, len(self.weights.pooled) * len(self.classes), 2**21))
