"""A posterior as independent weighted draws (§11.1.4), with the Monte Carlo error of its figures.

A weighted average Σ wᵢ fᵢ has the variance Σ wᵢ² (fᵢ − average)², to first order.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.pickling import Stored
from bayeslin.inference.diagnostics import MIN_ESS
from bayeslin.inference.posterior import DrawnPosterior, Health
from bayeslin.inference.psis import MAX_PARETO_K

RESAMPLED_DRAWS = 4000


def weight_faults(highest_pareto_k: float, ess: float) -> list[str]:
    """Why weighted draws cannot be trusted. NaN fails both checks."""
    found = []
    if not highest_pareto_k <= MAX_PARETO_K:
        found.append(
            f"the weights' tail is too heavy (k̂ may be {highest_pareto_k:.2f}, over {MAX_PARETO_K})"
        )
    if not ess >= MIN_ESS:
        found.append(f"the weights' ESS is {ess:.0f}, under {MIN_ESS}")
    return found


@dataclass(frozen=True)
class WeightDiagnostics(Stored):
    """Of all the `draws` that were made, however many of them are kept."""

    # The shape of the weights' tail, and the most that it would be under nineteen seeds in twenty.
    pareto_k: float
    highest_pareto_k: float
    ess: float
    draws: int
    # Reasons for doubt that more draws would not remove.
    doubts: tuple[str, ...]

    @property
    def faults(self) -> list[str]:
        return [*self.doubts, *weight_faults(self.highest_pareto_k, self.ess)]


@dataclass(frozen=True, eq=False, repr=False)
class WeightedPosterior(DrawnPosterior):
    """`points` is (draw, parameter), and `weights` sum to one. `sample` draws by those weights."""

    points: Array
    weights: Array
    diagnostics: WeightDiagnostics | None = None

    source = "the posterior, by resampling importance-weighted draws, so some of them repeat"

    @classmethod
    def independent(cls, names: Array, points: Array) -> Self:
        return cls(names, points, np.full(len(points), 1 / len(points)))

    @cached_property
    def pooled(self) -> Array:
        """Draws of equal weight, by systematic resampling (§11.1.5)."""
        return self.points[systematic(self.weights, RESAMPLED_DRAWS)]

    def thinned(self, most: int) -> Self:
        """At most this many of the draws. Their weights still give the Monte Carlo errors."""
        places, weights = thin(self.weights, most)
        return replace(self, points=self.points[places], weights=weights / weights.sum())

    def without_strays(self) -> Self:
        """A heavy-tailed proposal throws some draws far out, where they weigh next to nothing."""
        kept = self.weights > 1e-6 / len(self.weights)
        weights = self.weights[kept]
        return replace(self, points=self.points[kept], weights=weights / weights.sum())

    def health(self) -> Health | None:
        if (found := self.diagnostics) is None:
            return None
        error = self.moment_errors()[0]
        return Health(
            f"{found.draws:,} weighted draws are worth {found.ess:,.0f}, and their Pareto k̂ is "
            f"{found.pareto_k:.2f}",
            found.faults,
            {"mcse": error, "ess": (self.sd / error) ** 2, "pareto_k": found.pareto_k},
        )

    @cached_property
    def mean(self) -> Array:
        return self.weights @ self.points

    @property
    def cov(self) -> Array:
        deviations = self.points - self.mean
        return (deviations.T * self.weights) @ deviations

    @cached_property
    def sd(self) -> Array:
        return np.sqrt(self.weights @ (self.points - self.mean) ** 2)

    def quantile(self, levels: ArrayLike) -> Array:
        return self.quantile_with_error(np.atleast_1d(levels))[0]

    def sample(self, n: int, random_state: Seed = None) -> Array:
        return generator(random_state).choice(self.points, n, p=self.weights)

    def mapped(self, function: Callable[[Array], Array], names: Array) -> Self:
        """The distribution of `function(θ)`, for a function that acts on the last axis."""
        return replace(self, names=names, points=function(self.points))

    def moment_errors(self) -> tuple[Array, Array]:
        # At unit scale, or the fourth powers could overflow.
        unit = np.where(self.sd > 0, self.sd, 1.0)
        squares, squared_weights = ((self.points - self.mean) / unit) ** 2, self.weights**2
        mean_error = np.sqrt(squared_weights @ squares)
        sd_error = np.sqrt(squared_weights @ (squares - 1) ** 2) / 2
        return mean_error * self.sd, sd_error * self.sd

    def quantile_with_error(self, levels: Array) -> Array:
        return np.stack([_quantiles(x, self.weights, levels) for x in self.points.T], axis=-1)


def _quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """Each quantile, and how far it moves with the error in the mass below it."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    mass = np.cumsum(weights) - weights / 2
    below = np.interp(levels, mass, np.cumsum(weights**2))
    error = np.sqrt(below * (1 - levels) ** 2 + np.abs(weights @ weights - below) * levels**2)
    # In log odds, since a mass of 0 or 1 would reach the furthest draws, which weigh nothing.
    reach = 2 * error / np.maximum(levels * (1 - levels), 1e-300)
    low, high = np.interp(expit(logit(levels) + np.outer([-1, 1], reach)), mass, values)
    return np.array([np.interp(levels, mass, values), (high - low) / 4])


def systematic(weights: Array, count: int) -> Array:
    """The places of `count` items, evenly spaced along the weights' running total (§11.1.5)."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])


def thin(weights: Array, count: int) -> tuple[Array, Array]:
    """The places of at most `count` distinct items, and new weights with the same total.

    Heavy items are kept as they are, and only the light ones are resampled, which loses the least
    (Fearnhead and Clifford, 2003).
    """
    if np.count_nonzero(weights) <= count:
        return np.flatnonzero(weights), weights[weights > 0]
    ranked = np.sort(weights)[::-1]
    # What each of the others would weigh, if the k heaviest were kept.
    levels = np.cumsum(ranked[::-1])[::-1][:count] / np.arange(count, 0, -1)
    level = levels[np.argmax(ranked[:count] <= levels)]
    places = systematic(np.minimum(weights, level), count)
    return places, np.maximum(weights[places], level)
