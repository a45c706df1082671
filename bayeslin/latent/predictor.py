"""From a posterior over regression weights to class probabilities (§4.5.2)."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayeslin._util.arrays import BLOCK_CELLS, Array, Seed, name_array
from bayeslin._util.formatting import Note
from bayeslin._util.threads import each_block
from bayeslin.data.design import Design
from bayeslin.data.matrices import blocks_of
from bayeslin.data.rows import Rows
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Average, Predictor
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.notes import Support
from bayeslin.latent.scoring import Scoring
from bayeslin.likelihoods.base import UNDERFLOW, Likelihood

# From a block's `Scoring.inputs` to a result for each of its rows.
Rule = Callable[[Any], Array]
# A block has several rows to share the cost of reading the weights, unless they would pass this.
_MOST_CELLS = 2**21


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
        return self.weights.mapped(self.to_user_units, self.parameter_names)

    @property
    def parameter_names(self) -> Array:
        names = self.design.names
        if len(self.classes) == 2:
            return names
        return name_array(f"{label}: {name}" for label in self.classes for name in names)

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring(self.design)

    def to_user_units(self, weights: Array) -> Array:
        """Working weights, along the last axis, as the parameters of `posterior`."""
        user = self.design.to_user_units(self._by_class(weights))
        return user.reshape(*weights.shape[:-1], -1)

    def displacement(self, steps: Array) -> Array:
        """How far steps in the working weights, along the last axis, move those parameters."""
        return self.to_user_units(steps)

    def _by_class(self, weights: Array) -> Array:
        by_score = weights.reshape(*weights.shape[:-1], -1, self.design.width)
        return self.likelihood.contrasts @ by_score

    @property
    def has_variance(self) -> bool:
        return not self.heavy_tailed

    @property
    def predictives(self) -> tuple[str, ...]:
        return tuple(self._rules())

    @property
    def allowed_predictives(self) -> tuple[str, ...]:
        return self.likelihood.predictives

    def boundary(self) -> tuple[Array, Array]:
        return self.design.boundary(self._by_class(self.weights.mean))

    @property
    def unknowns(self) -> Posterior:
        return self.weights

    def joint_scores(self, request: Request) -> Iterator[JointScores]:
        yield self.scoring.joint(self.likelihood, request, self.to_user_units)

    def log_proba(self, X: Array, predictive: str) -> Array:
        if predictive not in self.predictives:
            model = self.design, self.likelihood, self.classes, self.heavy_tailed
            gaussian = GaussianRegressionPredictor(*model, self.weights.as_gaussian())
            return gaussian.log_proba(X, predictive)
        return self._in_blocks(X, self._rules()[predictive](), (len(self.classes),))

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        quantiles = self._quantiles(np.array([1 - prob, 1 + prob]) / 2)
        ends = self._in_blocks(X, lambda u: quantiles(u).swapaxes(0, 1), (2, len(self.classes)))
        return ends[:, 0], ends[:, 1]

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        return self._under(self.weights.sample(n, random_state))(self.scoring.inputs(X))

    @property
    def formula_name(self) -> str:
        return self.likelihood.formula_name

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        support = Support.of(self.design, rows, self.log_proba(rows.X, "plugin"))
        return [*(support.on_separation() if misshapen else ()), *support.on_few_rows()]

    def _under(self, weights: Array) -> Rule:
        """ln p(Cₖ | x, w) for one w, or for each row of `weights`."""
        scores = self.scoring.scorer(weights)
        return lambda u: self.likelihood.log_proba(scores(u))

    def _plugin(self) -> Rule:
        return self._under(self.weights.mean)

    def _in_blocks(self, X: Array, rule: Rule, shape: tuple[int, ...]) -> Array:
        result = np.empty((X.shape[0], *shape))

        def fill(rows: slice) -> None:
            result[rows] = rule(self.scoring.inputs(X[rows]))

        made = max(
            self._scores_per_row, 32, 1 if self.design.columns.are_features else self.design.width
        )
        least = min(1 + _MOST_CELLS // made, 16)
        each_block(fill, blocks_of(X, 4 * BLOCK_CELLS, made, least))
        return result

    @property
    @abstractmethod
    def _scores_per_row(self) -> int: ...

    @abstractmethod
    def _rules(self) -> dict[str, Callable[[], Rule]]:
        """For each predictive, what makes its rule for log probabilities."""

    @abstractmethod
    def _quantiles(self, levels: Array) -> Rule: ...


@dataclass(frozen=True, eq=False)
class GaussianRegressionPredictor(RegressionPredictor):
    weights: GaussianPosterior

    def with_moments_of(self, reference: Predictor) -> list[Predictor] | None:
        drawn = reference.working_draws
        # Maximum likelihood may have used other coordinates than a t prior does.
        if drawn.mean.shape != self.weights.mean.shape:
            return None
        mean, root = {"centre": drawn.mean}, {"root": drawn.as_gaussian().root}
        borrowed = (mean, root, mean | root)
        return [replace(self, weights=replace(self.weights, **parts)) for parts in borrowed]

    def likeliest(self, X: Array, predictive: str) -> Array:
        if predictive != "integral":
            return super().likeliest(X, predictive)
        return self._in_blocks(X, self._of_moments(self.likelihood.likeliest), ()).astype(int)

    def _of_moments(self, formula: Callable[[Array, Array], Array]) -> Rule:
        """Under q the scores are Gaussian: μₐ = wᵀφ (4.149) and σₐ² = φᵀSφ (4.150)."""
        mean = self.scoring.scorer(self.weights.mean)
        covariance = self.scoring.covariance(self.weights.root)
        return lambda u: formula(mean(u), covariance(u))

    def _rules(self) -> dict[str, Callable[[], Rule]]:
        formula = {"probit": lambda: self._of_moments(self.likelihood.log_closed_form)}
        return {
            "plugin": self._plugin,
            **(formula if self.likelihood.has_closed_form else {}),
            "integral": lambda: self._of_moments(self.likelihood.log_integral),
        }

    def _quantiles(self, levels: Array) -> Rule:
        return self._of_moments(lambda mean, cov: self.likelihood.interval(mean, cov, levels))

    @property
    def _scores_per_row(self) -> int:
        return self.likelihood.contrasts.shape[1] * len(self.weights.names)


@dataclass(frozen=True, eq=False)
class SampledRegressionPredictor(RegressionPredictor):
    weights: SampledPosterior

    @property
    def working_draws(self) -> SampledPosterior:
        return self.weights

    def log_terms(self, X: Array) -> Array:
        return self.likelihood.log_proba(self._scores(self.scoring.inputs(X)))

    def average_over_draws(self, X: Array) -> Average:
        # The terms sum to one, so their ratio is a plain average, at a tenth of the cost.
        def rule(u: Any) -> Array:
            return np.stack(self.likelihood.average_and_sd(self._scores(u)), axis=1)

        both, count = self._in_blocks(X, rule, (2, len(self.classes))), len(self.weights.pooled)
        return Average(both[:, 0], both[:, 1] / np.sqrt(count), np.full(len(both), count))

    def thinned(self, most: int) -> "SampledRegressionPredictor":
        return replace(self, weights=self.weights.thinned(most))

    @cached_property
    def _scores(self) -> Rule:
        return self.scoring.scorer(self.weights.pooled)

    def _rules(self) -> dict[str, Callable[[], Rule]]:
        return {"plugin": self._plugin, "integral": self._average}

    def _average(self) -> Rule:
        return lambda u: self.likelihood.log_average(self._scores(u))

    def _quantiles(self, levels: Array) -> Rule:
        log_proba = self._under(self.weights.pooled)
        return lambda u: np.quantile(np.exp(log_proba(u)), levels, axis=-1)

    @property
    def _scores_per_row(self) -> int:
        return len(self.weights.pooled) * len(self.classes)


@dataclass(frozen=True, eq=False)
class WeightedRegressionPredictor(SampledRegressionPredictor):
    """Averages use the importance weights. Intervals use the resampled draws."""

    weights: WeightedPosterior  # type: ignore[assignment]

    def average_over_draws(self, X: Array) -> Average:
        shares, scores = self._weighty
        squared = shares**2

        def rule(u: Any) -> Array:
            return np.stack(self.likelihood.weighted_average(scores(u), shares), axis=1)

        both = self._in_blocks(X, rule, (2, len(self.classes)))
        return Average(both[:, 0], both[:, 1], np.full(len(both), 1 / squared.sum()))

    def thinned(self, most: int) -> SampledRegressionPredictor:
        chain = SampledPosterior(self.weights.names, self.weights.pooled[None]).thinned(most)
        model = self.design, self.likelihood, self.classes, self.heavy_tailed
        return SampledRegressionPredictor(*model, chain)

    @cached_property
    def _weighty(self) -> tuple[Array, Rule]:
        draws = self.weights.without_strays()
        return draws.weights, self.scoring.scorer(draws.points)

    def _average(self) -> Rule:
        shares, scores = self._weighty

        def rule(u: Any) -> Array:
            average = self.likelihood.proba(a := scores(u)) @ shares
            result = np.log(np.maximum(average, UNDERFLOW))
            if (tiny := average.min(axis=1) < UNDERFLOW).any():
                result[tiny] = logsumexp(self.likelihood.log_proba(a[tiny]), axis=-1, b=shares)
            return result

        return rule

    @property
    def _scores_per_row(self) -> int:
        return len(self.weights.points) * len(self.classes)
