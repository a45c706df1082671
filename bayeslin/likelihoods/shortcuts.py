"""Cheaper ways to the logistic likelihood's numbers, where they give the same digits."""

from collections.abc import Callable
from functools import cache

import numpy as np

from bayeslin.arrays import Array

# Up to each variance, this many Gauss–Hermite nodes hold the relative error under 1e-9.
_NODES_BY_VARIANCE = ((0.008, 4), (0.15, 8), (1.0, 20))
# A product of this many numbers up to 2 cannot overflow.
_FACTORS = 1000


def sum_of_log1p(odds: Array, weights: Array) -> Array:
    """Σ w ln(1 + odds) down each column, for odds up to 1. Overwrites `odds`."""
    if odds.shape[1] < 16 or (weights != weights[0]).any():
        return weights @ np.log1p(odds, out=odds)
    # One logarithm of a product, in place of many.
    odds += 1
    products = [odds[start : start + _FACTORS].prod(0) for start in range(0, len(odds), _FACTORS)]
    return weights[0] * np.log(products).sum(axis=0)


def log_expected_sigmoid(
    mean: Array, variance: Array, otherwise: Callable[[Array, Array], Array]
) -> Array:
    """ln ∫ σ(z) N(z | mean, variance) dz, by a few nodes where the Gaussian is narrow.

    Many rows make it narrow. A wide Gaussian steps over the sigmoid's rise between any nodes, so
    those rows go to `otherwise`.
    """
    result, left = np.empty(len(mean)), np.ones(len(mean), dtype=bool)
    for most, nodes in _NODES_BY_VARIANCE:
        rows = left & (variance <= most) & (mean <= 0)
        if rows.all():
            return _by_nodes(mean, variance, nodes)
        if rows.any():
            result[rows] = _by_nodes(mean[rows], variance[rows], nodes)
            left &= ~rows
    if left.any():
        result[left] = otherwise(mean[left], variance[left])
    return result


def _by_nodes(mean: Array, variance: Array, count: int) -> Array:
    # σ(μ + sx) = e^μ / (e^μ + e^−sx). With e^μ taken out, no tail underflows.
    odds, sd, total = np.exp(mean), np.sqrt(variance), np.zeros(len(mean))
    for node, share in _positive_nodes(count):
        factor = np.exp(node * sd)
        total += share * (1 / (odds + factor) + factor / (odds * factor + 1))
    return mean + np.log(total)


@cache
def _positive_nodes(count: int) -> list[tuple[float, float]]:
    nodes, shares = np.polynomial.hermite_e.hermegauss(count)
    return list(zip(nodes[count // 2 :], shares[count // 2 :] / shares.sum(), strict=True))
