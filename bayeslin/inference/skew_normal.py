"""The skew-normal distribution, by its mean, sd and skewness.

It is ω(δ|h| + √(1 − δ²) z), centred, for unit normals h and z. Like a posterior that some rows cut
off, it is log-concave, with one steep side and one Gaussian tail.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.binary import BinaryLikelihood

# The family ends at 0.995, in the half-normal.
MOST_SKEWNESS = 0.95
_SKEWNESSES = np.linspace(-MOST_SKEWNESS, MOST_SKEWNESS, 77)
_HALF_NORMAL_MEAN = np.sqrt(2 / np.pi)
# Up to each ratio of the scale of |h| to the blur around it, so many values of |h| are enough.
_NODES_BY_RATIO = ((0.0, 1), (0.6, 3), (1.6, 6), (np.inf, 24))
# So many Gaussians stand for one skew-normal. With four, a probability can be 0.02 off.
MIXED = 6


@dataclass(frozen=True, eq=False)
class SkewNormal:
    mean: Array
    sd: Array
    skewness: Array

    def quantile(self, levels: ArrayLike) -> Array:
        """Shaped (levels, variables)."""
        tables = map(_standard_quantiles, np.atleast_1d(levels).tolist())
        standard = [np.interp(self.skewness, _SKEWNESSES, table) for table in tables]
        return self.mean + self.sd * np.array(standard)

    def log_proba(self, likelihood: BinaryLikelihood) -> Array:
        """ln ∫ p(Cₖ | a) p(a) da (4.145) for each variable as a score. Given h, it is Gaussian."""
        skewed, blur = self.sd * _scales(self.skewness)
        limits, counts = zip(*_NODES_BY_RATIO, strict=True)
        # The link adds a blur of its own.
        link = 1.6 / likelihood.logits_per_unit
        tiers = np.searchsorted(limits, abs(skewed) / np.hypot(blur, link))
        found = np.empty((len(self.mean), 2))
        for tier in np.unique(tiers):
            rows, (nodes, shares) = tiers == tier, _half_normal_rule(counts[tier])
            means = self.mean[rows] + np.outer(nodes - _HALF_NORMAL_MEAN, skewed[rows])
            variances = np.tile(blur[rows] ** 2, len(nodes))
            terms = likelihood.log_integral(means.reshape(-1, 1), variances.reshape(-1, 1, 1))
            terms = terms.reshape(len(nodes), -1, 2)
            top = terms.max(axis=0)
            # So written, a probability near 1 keeps its digits.
            found[rows] = top + np.log1p(np.tensordot(shares, np.expm1(terms - top), 1))
        return found

    def as_mixture(self) -> tuple[Array, Array, Array]:
        """The shares, means and sds of a few Gaussians for each variable, on a new last axis."""
        nodes, shares = _half_normal_rule(MIXED)
        skewed, blur = (self.sd * _scales(self.skewness))[..., None]
        means = self.mean[..., None] + skewed * (nodes - _HALF_NORMAL_MEAN)
        return np.broadcast_to(shares, means.shape), means, np.broadcast_to(blur, means.shape)

    def proba_quantiles(self, likelihood: BinaryLikelihood, levels: Array) -> Array:
        """Quantiles of p(Cₖ | a), shaped (levels, variables, 2). The first class's falls with a."""
        scores = np.stack([self.quantile(1 - levels), self.quantile(levels)], axis=-1)
        return likelihood.p(scores, np.arange(2))


def _scales(skewness: Array) -> Array:
    """ωδ and ω√(1 − δ²), for an sd of 1."""
    skewed = np.cbrt(2 * skewness.clip(-MOST_SKEWNESS, MOST_SKEWNESS) / (4 - np.pi))
    skewed = skewed / _HALF_NORMAL_MEAN
    return np.array([skewed, np.sqrt(1 - (1 - _HALF_NORMAL_MEAN**2) * skewed**2)])


@lru_cache(maxsize=1024)
def _standard_quantiles(level: float) -> Array:
    """At each of `_SKEWNESSES`."""
    from scipy.stats import skewnorm

    skewed, blur = _scales(_SKEWNESSES)
    return skewnorm.ppf(level, skewed / blur, -_HALF_NORMAL_MEAN * skewed, np.hypot(skewed, blur))


@cache
def _half_normal_rule(count: int) -> tuple[Array, Array]:
    """Gauss's nodes and shares for |h|, by Golub and Welsch's method from a much finer rule."""
    x, weights = np.polynomial.legendre.leggauss(160)
    x = 8 * (x + 1)
    bordered = np.diag(np.append(0.0, x))
    bordered[0, 1:] = bordered[1:, 0] = np.sqrt(weights * np.exp(-(x**2) / 2))
    nodes, vectors = np.linalg.eigh(linalg.hessenberg(bordered)[1 : count + 1, 1 : count + 1])
    return nodes, vectors[0] ** 2
