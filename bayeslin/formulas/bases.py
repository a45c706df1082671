"""What `scale`, `poly` and splines learn from training rows. A row of weight 3 counts as 3."""

import numpy as np

from bayeslin._util.arrays import Array


def as_counts(weights: Array) -> Array:
    """Whole weights as they are. Others have no natural unit, so they are made to average 1."""
    return weights if (weights == weights.round()).all() else weights / weights.mean()


def mean_and_sd(x: Array, counts: Array) -> tuple[float, float]:
    """The sd has the divisor n − 1, as in R."""
    mean = np.average(x, weights=counts)
    return float(mean), float(np.sqrt(counts @ (x - mean) ** 2 / max(counts.sum() - 1, 1)))


def quantiles(x: Array, counts: Array, levels: Array) -> Array:
    """What `np.quantile` gives with each row repeated."""
    if (counts == 1).all():
        return np.quantile(x, levels)
    order = np.argsort(x)
    ends = np.cumsum(counts[order])
    whole, part = np.divmod((ends[-1] - 1) * levels, 1)
    places = np.searchsorted(ends, [whole, whole + 1], side="right")
    below, above = x[order[np.minimum(places, len(x) - 1)]]
    return below + part * (above - below)


def orthonormal_recurrence(
    x: Array, counts: Array, degree: int
) -> tuple[float, tuple[tuple[float, float, float], ...]]:
    """`Polynomial`'s constant and steps for R's `poly`, by the Stieltjes procedure."""
    constant = float(counts.sum() ** -0.5)
    before, p, b = np.zeros(len(x)), np.full(len(x), constant), 0.0
    steps = []
    for _ in range(degree):
        a, c = float(counts @ (x * p**2)), b
        following = (x - a) * p - c * before
        b = float(np.sqrt(counts @ following**2))
        before, p = p, following / b
        steps.append((a, b, c))
    return constant, tuple(steps)
