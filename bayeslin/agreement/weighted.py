"""Marginals and probabilities from importance-weighted draws, with their Monte Carlo errors.

A weighted average Σ wᵢ fᵢ has the variance Σ wᵢ² (fᵢ − average)², to first order.
"""

import numpy as np

from bayeslin.agreement.estimates import ROBUST_LEVELS, Marginals, Probabilities
from bayeslin.agreement.importance import WeightedDraws, score_tiles
from bayeslin.arrays import Array
from bayeslin.descriptions.regression import Regression
from bayeslin.likelihoods.binary import BinaryLikelihood


def weighted_marginals(values: Array, weights: Array, robust: bool) -> Marginals:
    """`values` is (draws, parameters)."""
    if robust:
        (lower, centre, upper), (below, centre_error, above) = np.stack(
            [_quantiles(column, weights) for column in values.T], axis=-1
        )
        return Marginals(centre, (upper - lower) / 2, centre_error, np.hypot(below, above) / 2)
    centre = weights @ values
    # At unit scale, or the fourth powers below could overflow.
    unit = np.abs(values - centre).mean(axis=0)
    squares = ((values - centre) / unit) ** 2
    variance = weights @ squares
    sd, centre_error = np.sqrt(variance), np.sqrt(weights**2 @ squares)
    sd_error = np.sqrt(weights**2 @ (squares - variance) ** 2) / (2 * sd)
    return Marginals(centre, sd * unit, centre_error * unit, sd_error * unit)


def _quantiles(values: Array, weights: Array) -> Array:
    """The robust levels' quantiles, and how far each moves with the error in the mass below it."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    mass = np.cumsum(weights) - weights / 2
    squares = np.interp(ROBUST_LEVELS, mass, np.cumsum(weights**2))
    error = np.sqrt(
        squares * (1 - ROBUST_LEVELS) ** 2 + (weights @ weights - squares) * ROBUST_LEVELS**2
    )
    low, middle, high = np.interp(ROBUST_LEVELS + np.outer([-2, 0, 2], error), mass, values)
    return np.array([middle, (high - low) / 4])


def weighted_probabilities(model: Regression, draws: WeightedDraws) -> Probabilities:
    """The posterior average of each training row's class probabilities (4.145)."""
    likelihood = model.likelihood
    # Most of a heavy-tailed proposal's stray draws weigh nothing, and need no prediction.
    kept = draws.weights > 1e-6 / len(draws)
    weights = draws.weights[kept] / draws.weights[kept].sum()
    squared = weights**2
    binary = isinstance(likelihood, BinaryLikelihood)
    value, cross, square = np.zeros((3, len(model.rows), 1 if binary else len(model.classes)))
    for rows, tile, _, scores in score_tiles(model, draws.points[kept]):
        if isinstance(likelihood, BinaryLikelihood):
            p = likelihood.cdf(scores)
        else:
            p = np.exp(likelihood.log_proba(scores))
        value[rows] += p @ weights[tile]
        cross[rows] += p @ squared[tile]
        square[rows] += p**2 @ squared[tile]
    error = np.sqrt(np.maximum(square - 2 * value * cross + value**2 * squared.sum(), 0.0))
    if binary:
        value, error = np.hstack([1 - value, value]), np.hstack([error, error])
    return Probabilities(value, error, np.zeros(len(value), dtype=bool))
