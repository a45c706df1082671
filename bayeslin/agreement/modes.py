"""A second peak of the posterior, which a prior that is not log-concave allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from bayeslin.arrays import Array
from bayeslin.data.rows import Rows
from bayeslin.descriptions.regression import Regression
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Mode, find_mode
from bayeslin.priors import StudentTPrior

# A peak matters from this share of the two peaks' mass, or of the draws.
NOTABLE = 0.05
# Of each of the two kinds.
_STARTS = 3


@dataclass(frozen=True)
class SecondMode:
    """`parameter` parts the peaks most, and is `here` at the fitted one and `there` at the other.

    `mass` is the other's share of their Laplace evidences, and `visited` its share of the draws.
    """

    parameter: int
    here: float
    there: float
    mass: float
    visited: float


def second_mode(sampled: Any, X: Array, y: Any, weights: Array) -> SecondMode | None:
    """The heaviest other peak that a few restarts find, for a classifier fitted by NUTS."""
    if not isinstance(prior := getattr(sampled, "_fitted_prior", None), StudentTPrior):
        return None
    predictor, classes = sampled._predictor, sampled.classes_
    rows = Rows(X, np.searchsorted(classes, np.asarray(y)), weights)
    model = Regression(predictor.likelihood, prior, predictor.design, classes, rows)
    if not (first := find_mode(model)).converged:
        return None
    draws = predictor.weights.pooled
    gaussian, log_mass = gaussian_at(first, model.names)
    here = predictor.to_user_units(first.point)
    sds = gaussian.mapped(predictor.to_user_units, predictor.posterior.names).sd

    def parting(mode: Mode) -> Array:
        return abs(predictor.to_user_units(mode.point) - here) / sds

    furthest = draws[np.argsort(-_squared_distance(first, draws))[:_STARTS]]
    starts = (*furthest, *_handed_over(model, first.point))
    others = [
        (gaussian_at(mode, model.names)[1], mode)
        for mode in (find_mode(model, start) for start in starts)
        if mode.converged and parting(mode).max() > 1
    ]
    if not others:
        return None
    other_log_mass, other = max(others, key=lambda pair: pair[0])
    if (mass := float(expit(other_log_mass - log_mass))) < NOTABLE:
        return None
    # A draw belongs to the peak whose Gaussian gives it the higher density.
    heights = [mode.expansion.value - _squared_distance(mode, draws) / 2 for mode in (first, other)]
    place, there = int(parting(other).argmax()), predictor.to_user_units(other.point)
    visited = float(np.mean(heights[1] > heights[0]))
    return SecondMode(place, float(here[place]), float(there[place]), mass, visited)


def _handed_over(model: Regression, point: Array) -> Iterator[Array]:
    """`point` with a large weight at zero, and the others doing what they can of its work.

    These starts do not depend on any chain having left the first peak.
    """
    precision = model.expand_likelihood(point).precision
    for j in np.argsort(-abs(point))[:_STARTS]:
        rest, start = np.arange(len(point)) != j, np.zeros_like(point)
        shares = np.linalg.lstsq(precision[np.ix_(rest, rest)], precision[rest, j])[0]
        start[rest] = point[rest] + shares * point[j]
        yield start


def _squared_distance(mode: Mode, points: Array) -> Array:
    """In the sds of the Gaussian fitted at `mode`."""
    offsets = points - mode.point
    return np.vecdot(offsets @ mode.expansion.precision, offsets)
