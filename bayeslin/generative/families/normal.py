"""The normal and log-normal families, worked on standardised values z, with θ = (mean, ln sd)."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import poch

from bayeslin._util.arrays import Array
from bayeslin.data.rows import Rows
from bayeslin.generative.families import priors
from bayeslin.generative.families.conjugate import NormalGammaDistribution
from bayeslin.generative.families.exponential_family import POSITIVE, Family, LogPredictive
from bayeslin.generative.families.priors import WIDTH, NormalInverseWishart, setting
from bayeslin.generative.families.sufficient_statistics import Moments


@dataclass(frozen=True)
class Normal(Family[Moments, NormalGammaDistribution]):
    """Normal distribution N(x | μ, σ²) (2.218).

    Parameters
    ----------
    prior : "auto" or NormalInverseWishart, default="auto"
        The prior on μ and σ². "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Normal(), inference="mle")
    >>> model.fit([[1], [3], [4], [8]], [0, 0, 1, 1]).parameters_.round(2)
       mean[x0]  variance[x0]
    0       2.0           1.0
    1       6.0           4.0
    """

    name = "normal"
    prior_type = NormalInverseWishart
    coordinates = ("mean", "log sd")
    statistics = ("z", "z²")

    _centre: Array | float = field(default=0.0, repr=False, kw_only=True)
    _scale: Array | float = field(default=1.0, repr=False, kw_only=True)

    def _standardised(self, x: Array) -> Array:
        return (x - self._centre) / self._scale

    def u(self, x: Array) -> Array:
        z = self._standardised(x)
        return np.stack([z, z * z], axis=-1)

    def log_h(self, x: Array) -> Array:
        return np.broadcast_to(-np.log(np.sqrt(2 * np.pi) * self._scale), x.shape)

    def natural(self, theta: Array) -> Array:
        precision = np.exp(-2 * theta[..., 1])
        return np.stack([theta[..., 0] * precision, -precision / 2], axis=-1)

    def log_g(self, theta: Array) -> Array:
        return -theta[..., 1] - theta[..., 0] ** 2 * np.exp(-2 * theta[..., 1]) / 2

    def parameters(self, theta: Array) -> dict[str, Array]:
        return {
            "mean": self._centre + self._scale * theta[..., 0],
            "variance": (self._scale * np.exp(theta[..., 1])) ** 2,
        }

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return self._centre + self._scale * rng.normal(theta[..., 0], np.exp(theta[..., 1]))

    def summarise(self, x: Array, present: Array | None, rows: Rows, classes: int) -> Moments:
        return Moments.of(x, present, rows, classes)

    def informative(self, sums: Moments) -> Array:
        return sums.overall()[1] != 0

    def adapted(self, sums: Moments, kept: Array) -> Self:
        centre, scale = sums.overall()
        # A constant column gets here only from partial_fit, where later batches may vary.
        scale = np.where(scale > 0, scale, 1.0)
        prior = self.prior
        if not self.has_default_prior:
            mean = setting(prior, "mean", len(centre), positive=False)
            scales = priors.wishart_scale(prior, len(centre))
            scales = scales if scales.ndim == 1 else np.diag(scales)
            prior = replace(prior, mean=mean[kept], scale=scales[kept])
        return replace(self, prior=prior, _centre=centre[kept], _scale=scale[kept])

    def likelihood(self, sums: Moments) -> NormalGammaDistribution:
        means = sums.means_from(np.asarray(self._centre)) / self._scale
        squares, count = sums.squares / self._scale**2, sums.count.ravel()
        return NormalGammaDistribution(means.ravel(), count, count - 1, squares.ravel())

    def log_constant(self, sums: Moments) -> Array:
        return sums.log_h - sums.count * np.log(np.sqrt(2 * np.pi) * self._scale)

    def prior_for(self, sums: Moments) -> NormalGammaDistribution:
        if self.has_default_prior:
            share = priors.variance_share(sums)
            kappa = priors.default_kappa(sums, np.asarray(self._scale), share)
            centre, df, scale = np.zeros(1), np.full(1, 3.0), share / WIDTH
        else:
            kappa, df = setting(self.prior, "kappa"), setting(self.prior, "df")
            centre = (self.prior.mean - self._centre) / self._scale
            scale = self.prior.scale / self._scale**2
        each = (np.broadcast_to(s, sums.count.shape).ravel() for s in (centre, kappa, df, scale))
        return NormalGammaDistribution(*each)

    def log_predictive(self, posterior: NormalGammaDistribution, classes: int) -> LogPredictive:
        # Student's t (2.159), less the (2π)^−½ that h holds.
        centre, df = posterior.centre.reshape(classes, -1), posterior.df.reshape(classes, -1)
        spread = (posterior.scale * (1 + 1 / posterior.kappa)).reshape(classes, -1)
        heights = np.log(poch(df / 2, 0.5)) - np.log(spread / 2) / 2

        def log_density(x: Array, present: Array) -> Array:
            tails = ((self._standardised(x)[:, None] - centre) * present[:, None]) ** 2 / spread
            return present @ heights.T - np.einsum("ikj,kj->ik", np.log1p(tails), (df + 1) / 2)

        return log_density

    def units(self) -> tuple[Array, Array]:
        offset = np.stack([self._centre, np.log(self._scale)], axis=-1)
        return offset, np.stack([self._scale, np.ones_like(self._scale)], axis=-1)


class LogNormal(Normal):
    """Log-normal distribution of a positive number: ln x is N(μ, σ²).

    Parameters
    ----------
    prior : "auto" or NormalInverseWishart, default="auto"
        The prior on the μ and σ² of ln x. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.LogNormal(), inference="mle")
    >>> model.fit([[1], [2], [4], [16]], [0, 0, 1, 1]).parameters_.round(2)
       mean[x0]  variance[x0]
    0      0.35          0.12
    1      2.08          0.48
    """

    name = "lognormal"
    support = POSITIVE

    def _standardised(self, x: Array) -> Array:
        return super()._standardised(np.log(x))

    def log_h(self, x: Array) -> Array:
        return super().log_h(x) - np.log(x)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return np.exp(super().sample(theta, rng))

    def summarise(self, x: Array, present: Array | None, rows: Rows, classes: int) -> Moments:
        logs = np.log(x)  # A missing value is filled with 1, so it adds nothing.
        moments = Moments.of(logs, present, rows, classes)
        return replace(moments, log_h=-rows.membership(classes) @ logs)
