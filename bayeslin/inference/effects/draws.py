"""A fit's draws, and the estimate and interval of anything that is computed from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit, ndtri

from bayeslin._util.arrays import BLOCK_CELLS, Array, generator, row_slices
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import (
    DrawnPosterior,
    GaussianPosterior,
    Posterior,
    SampledPosterior,
    central_levels,
)
from bayeslin.inference.weighted_posterior import WeightedPosterior, systematic

DRAWS = 4000
SUMMARY = ["mean", "sd", "lower", "upper"]
# The delta method is draws so near the estimate that every function of them is linear.
_DELTA_SPREAD = 1e-4
# Past these sizes, matching the covariance and using control variates cost more than all else.
_MOST_MATCHED, _MOST_CONTROLS = 100, 2000


class Scale(NamedTuple):
    """Where the delta method's interval is symmetric, and the way back."""

    to: Callable[[Array], Array] = np.asarray
    back: Callable[[Array], Array] = np.asarray


PLAIN, LOG = Scale(), Scale(np.log, np.exp)
LOGIT = Scale(lambda p: logit(p.clip(1e-300, 1 - 1e-16)), expit)


@dataclass(frozen=True, eq=False)
class Draws:
    """`source` holds draws of the predictor's `unknowns`, with their chains or their weights."""

    # Of a regression or a Gaussian process.
    predictor: Any
    source: SampledPosterior | WeightedPosterior
    population: bool = False
    spread: float = 1.0
    seed: int = 0

    @classmethod
    def of(
        cls, predictor: Any, is_point: bool, population: bool = False, count: int | None = None
    ) -> Self:
        """A sampler's own draws, unless there must be `count`. Others have the right mean."""
        posterior, spread = predictor.unknowns, _DELTA_SPREAD if is_point else 1.0
        if count is None and isinstance(posterior, DrawnPosterior):
            return cls(predictor, own_draws(posterior, DRAWS, 0), population)
        count = count or DRAWS
        if isinstance(posterior, WeightedPosterior):
            points = posterior.points[systematic(posterior.weights, count)]
        elif isinstance(posterior, SampledPosterior):
            points = posterior.pooled[systematic(np.ones(len(posterior.pooled)), count)]
        else:
            points = posterior.mean + spread * _deviations(posterior, count, is_point)
        source = WeightedPosterior.independent(posterior.names, points)
        return cls(predictor, source, population, spread)

    @property
    def points(self) -> Array:
        source = self.source
        return source.points if isinstance(source, WeightedPosterior) else source.pooled

    def runs(self, *scenarios: Array) -> Iterator[JointScores]:
        rng = np.random.default_rng([self.seed, 1])
        request = Request(self.points, scenarios, rng, self.population, self.spread)
        return self.predictor.joint_scores(request)

    def probabilities(self, X: Array, classes: int) -> Array:
        """As (draws, rows, classes). Each row's own noise is drawn, unless it is a population's."""
        found, done = np.empty((len(self.points), len(X), classes)), 0
        rng = np.random.default_rng([self.seed, 2])
        for run in self.runs(X):
            for rows in row_blocks(run, len(X)):
                scores, noise = run(X[rows])
                if noise is not None and self.population:
                    proba = run.proba(scores, noise)
                    proba = np.concatenate([1 - proba, proba], axis=1) if classes == 2 else proba
                else:
                    if noise is not None:
                        scores += np.sqrt(noise) * rng.standard_normal(noise.shape)
                    proba = run.likelihood.proba(scores)
                found[done : done + len(run), rows] = proba.transpose(2, 0, 1)
            done += len(run)
        return found

    def distribution(self, values: Array, names: Array) -> SampledPosterior | WeightedPosterior:
        """Of `values`, which has a row for each draw."""
        return self.source.mapped(lambda points: values.reshape(*points.shape[:-1], -1), names)

    def summary(self, values: Array, prob: float, scale: Scale = PLAIN) -> Array:
        """The mean, sd and central interval of `values`: (4, ...) from (draws, ...)."""
        levels, flat = central_levels(prob), values.reshape(len(values), -1)
        found = self.distribution(flat, np.arange(flat.shape[1]))
        if self.spread < 1:
            scaled = scale.to(flat)
            errors = np.outer(ndtri(levels), scaled.std(axis=0) / self.spread)
            ends = scale.back(scaled.mean(axis=0) + errors)
        elif isinstance(self.predictor.unknowns, DrawnPosterior):
            ends = found.quantile(levels)
        else:
            ends = self._controlled_quantiles(flat, levels)
        return np.vstack([found.mean, found.sd / self.spread, ends]).reshape(4, *values.shape[1:])

    @cached_property
    def _parameters(self) -> Array:
        return np.vstack([run.parameters for run in self.runs()])

    def _controlled_quantiles(self, values: Array, levels: Array) -> Array:
        """Quantiles, with the parameters as control variates, since theirs are known exactly.

        An effect that has its coefficient's sign then excludes 0 just when the coefficient does.
        """
        ends = np.quantile(values, levels, axis=0)
        if (
            not self.predictor.traits.has_coefficients
            or len(self.predictor.posterior.names) > _MOST_CONTROLS
        ):
            return ends
        controls = self._parameters
        exact = self.predictor.posterior.quantile(levels)[:, : controls.shape[1]]
        controls, exact = np.hstack([controls, -controls]), np.append(exact[0], -exact[1])
        tails = sparse.csr_array(controls < np.quantile(controls, levels[0], axis=0), dtype=float)
        for sign, end in zip((1, -1), ends, strict=True):
            own = sparse.csr_array(sign * values < sign * end, dtype=float)
            shared = (own.T @ tails).toarray()
            # A control helps if its tail holds most of the same draws.
            for k in np.flatnonzero(shared.max(axis=1) > 0.6 * levels[0] * len(values)):
                j = shared[k].argmax()
                ranked = np.sort(controls[:, j]), np.sort(sign * values[:, k])
                end[k] = sign * np.interp(exact[j], *ranked)
        return ends


def own_draws(posterior: Posterior, count: int, seed: int) -> SampledPosterior | WeightedPosterior:
    """A sampler's draws, or else `count` independent ones."""
    if isinstance(posterior, WeightedPosterior):
        # At a stray draw, even an odds ratio would overflow.
        return posterior.without_strays()
    if isinstance(posterior, SampledPosterior):
        return posterior
    return WeightedPosterior.independent(posterior.names, posterior.sample(count, seed))


def row_blocks(run: JointScores, rows: int, size: int = 1) -> Sequence[slice]:
    """A block has several rows, to share the cost of reading the weights."""
    width = max(run.weights[0].size, len(run.weights))
    return list(row_slices(rows, width, size * max(BLOCK_CELLS, 64 * width)))


def _deviations(posterior: Posterior, count: int, is_point: bool) -> Array:
    """Of draws from their mean. A Gaussian's also have its covariance, where they are many."""
    if count < 100:
        return posterior.sample(count, 0) - posterior.mean
    if not isinstance(posterior, GaussianPosterior):
        points = posterior.sample(count, 0)
        return points - points.mean(axis=0)
    z = generator(0).standard_normal((count, posterior.root.shape[1]))
    z -= z.mean(axis=0)
    if 2 * z.shape[1] < count and (is_point or z.shape[1] <= _MOST_MATCHED):
        z = linalg.solve_triangular(np.linalg.cholesky(z.T @ z / count), z.T, lower=True).T
    return z @ posterior.root.T
