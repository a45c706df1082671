"""Conjugate distributions (§2.4.2), in unconstrained coordinates.

Each serves three times: as a prior, as a likelihood, and as the posterior that is their product.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.sparse import coo_array
from scipy.special import digamma, gammaln

from bayeslin._util.arrays import Array, diagonal_matrices
from bayeslin.generative.families.distributions import DensityKernel, Distribution

# Replaces a count of zero in a maximum-likelihood estimate, to keep its logarithm finite.
NEARLY_ZERO = 1e-300
# A Student's t needs more degrees of freedom than this for a variance that draws can estimate.
HEAVY_DF = 4


def trigamma(x: Array) -> Array:
    return special.zeta(2, x)


def log_shares(logits: Array) -> Array:
    """ln μ from the log ratios ln(μₗ/μ₀) of every probability but the first."""
    first = np.zeros((*logits.shape[:-1], 1))
    return special.log_softmax(np.concatenate([first, logits], axis=-1), axis=-1)


def log_gamma_draws(shape: Array, n: int, rng: np.random.Generator) -> Array:
    """ln of Gam(shape, 1) draws, by a route on which a small shape does not underflow."""
    size = (n, *np.shape(shape))
    return np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(size=size) / shape


def log_rising(bases: Array, steps: Any) -> Array:
    """Log rising factorials Σⱼ ln Γ(baseₖⱼ + stepᵢⱼ)/Γ(baseₖⱼ), as (rows i, classes k)."""
    taken, totals = coo_array(steps), []
    for own in bases:
        base = own[taken.col]
        terms, large = gammaln(base + taken.data) - gammaln(base), np.flatnonzero(base > 1e7)
        # For a large base that difference loses its digits, and Stirling's formula takes over.
        b, s = base[large], taken.data[large]
        terms[large] = (b - 0.5) * np.log1p(s / b) + s * (np.log(b + s) - 1)
        totals.append(np.bincount(taken.row, terms, steps.shape[0]))
    return np.column_stack(totals)


def _log_gamma_quantile(a: Array, levels: Array) -> Array:
    # Where x would underflow, the mass below it is xᵃ / Γ(a + 1).
    far = (np.log(levels) + gammaln(a + 1)) / a
    return np.where(far < -100, far, np.log(special.gammaincinv(a, levels).clip(NEARLY_ZERO)))


def _log_beta_quantile(a: Array, b: Array, levels: Array) -> Array:
    # Where x would underflow, the mass below it is xᵃ / (a B(a, b)).
    far = (np.log(levels * a) + special.betaln(a, b)) / a
    return np.where(far < -100, far, np.log(special.betaincinv(a, b, levels).clip(NEARLY_ZERO)))


@dataclass(frozen=True, eq=False)
class DirichletDistribution(DensityKernel, Distribution):
    """Probabilities μ ~ Dir(counts) (2.38), as θₗ = ln(μₗ/μ₀). With two it is the beta (2.13).

    The Jacobian ∏ μₗ turns the usual ∏ μₗ^(countₗ − 1) into ∏ μₗ^countₗ.
    """

    counts: Array

    def value(self, theta: Array) -> Array:
        return (self.counts * log_shares(theta)).sum(axis=-1)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        shares = np.exp(log_shares(theta))[:, 1:]
        expected = self.counts.sum(axis=1, keepdims=True) * shares
        precision = diagonal_matrices(expected) - expected[:, :, None] * shares[:, None, :]
        return self.counts[:, 1:] - expected, precision

    def start(self) -> Array:
        logs = np.log(np.maximum(self.counts, NEARLY_ZERO))
        return logs[:, 1:] - logs[:, :1]

    def unbounded(self) -> Array:
        return self.counts.sum(axis=1) == 0

    def on_edge(self) -> Array:
        return np.any(self.counts == 0, axis=1)

    def root_at_mode(self) -> Array:
        # The inverse of the precision, in a form that survives a count of zero.
        spreads = diagonal_matrices(np.maximum(self.counts, NEARLY_ZERO) ** -0.5)
        return spreads[:, 1:] - spreads[:, :1]

    def log_normaliser(self) -> Array:
        return gammaln(self.counts).sum(axis=1) - gammaln(self.counts.sum(axis=1))

    def times(self, likelihood: Self) -> Self:
        return type(self)(self.counts + likelihood.counts)

    @property
    def mean(self) -> Array:
        return digamma(self.counts[:, 1:]) - digamma(self.counts[:, :1])

    @property
    def sd(self) -> Array:
        return np.sqrt(trigamma(self.counts[:, 1:]) + trigamma(self.counts[:, :1]))

    @property
    def cov(self) -> Array:
        return diagonal_matrices(trigamma(self.counts[:, 1:])) + trigamma(self.counts[:, :1, None])

    def quantile(self, levels: Array) -> Array:
        # μₗ/(μₗ + μ₀) is a beta variable. Its complement is found apart, to keep its digits.
        own, first, levels = self.counts[:, 1:], self.counts[:, :1], levels[:, None, None]
        return _log_beta_quantile(own, first, levels) - _log_beta_quantile(first, own, 1 - levels)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        logs = log_gamma_draws(self.counts, n, rng)
        return logs[..., 1:] - logs[..., :1]


@dataclass(frozen=True, eq=False)
class GammaDistribution(DensityKernel, Distribution):
    """Independent positive parameters r ~ Gam(shape, rate) (2.146), as θ = ln r."""

    shape: Array
    rate: Array

    def value(self, theta: Array) -> Array:
        return (self.shape * theta - self.rate * np.exp(theta)).sum(axis=-1)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        expected = self.rate * np.exp(theta)
        return self.shape - expected, diagonal_matrices(expected)

    def start(self) -> Array:
        return np.log(np.maximum(self.shape, NEARLY_ZERO)) - np.log(self.rate)

    def unbounded(self) -> Array:
        return np.any(self.rate == 0, axis=1)

    def on_edge(self) -> Array:
        return np.any(self.shape == 0, axis=1)

    def log_normaliser(self) -> Array:
        return (gammaln(self.shape) - self.shape * np.log(self.rate)).sum(axis=1)

    def times(self, likelihood: Self) -> Self:
        return type(self)(self.shape + likelihood.shape, self.rate + likelihood.rate)

    @property
    def mean(self) -> Array:
        return digamma(self.shape) - np.log(self.rate)

    @property
    def sd(self) -> Array:
        return np.sqrt(trigamma(self.shape))

    def quantile(self, levels: Array) -> Array:
        return _log_gamma_quantile(self.shape, levels[:, None, None]) - np.log(self.rate)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return log_gamma_draws(self.shape, n, rng) - np.log(self.rate)


@dataclass(frozen=True, eq=False)
class NormalGammaDistribution(DensityKernel, Distribution):
    """σ⁻² ~ Gam(df/2, scale/2) and μ ~ N(centre, σ²/kappa) (2.154), as θ = (μ, ln σ)."""

    centre: Array
    kappa: Array
    df: Array
    scale: Array

    def value(self, theta: Array) -> Array:
        mean, log_sd = theta.T
        squares = self.scale + self.kappa * (mean - self.centre) ** 2
        return -(self.df + 1) * log_sd - squares * np.exp(-2 * log_sd) / 2

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        gap, precision = theta[:, 0] - self.centre, np.exp(-2 * theta[:, 1])
        weighted_gap = self.kappa * gap * precision
        squares = self.scale * precision + weighted_gap * gap
        gradient = np.column_stack([-weighted_gap, squares - self.df - 1])
        cross = -2 * weighted_gap
        return gradient, np.array([[self.kappa * precision, cross], [cross, 2 * squares]]).T

    def start(self) -> Array:
        return np.column_stack([self.centre, np.log(self.scale / (self.df + 1)) / 2])

    def unbounded(self) -> Array:
        return self.scale == 0

    def log_normaliser(self) -> Array:
        of_sd = gammaln(self.df / 2) - self.df / 2 * np.log(self.scale / 2) - np.log(2)
        return of_sd + np.log(2 * np.pi / self.kappa) / 2

    def times(self, likelihood: Self) -> Self:
        kappa, gap = self.kappa + likelihood.kappa, likelihood.centre - self.centre
        return type(self)(
            centre=self.centre + gap * likelihood.kappa / kappa,
            kappa=kappa,
            df=self.df + likelihood.df + 1,
            scale=self.scale + likelihood.scale + gap**2 * self.kappa * likelihood.kappa / kappa,
        )

    @property
    def mean(self) -> Array:
        return np.column_stack([self.centre, (np.log(self.scale / 2) - digamma(self.df / 2)) / 2])

    @property
    def sd(self) -> Array:
        with np.errstate(divide="ignore"):
            of_mean = self.scale / (self.kappa * np.maximum(self.df - 2, 0))
        return np.sqrt(np.column_stack([of_mean, trigamma(self.df / 2) / 4]))

    def quantile(self, levels: Array) -> Array:
        t = special.stdtrit(self.df, levels[:, None])
        mean = self.centre + t * np.sqrt(self.scale / (self.kappa * self.df))
        log_gamma = _log_gamma_quantile(self.df / 2, 1 - levels[:, None])
        return np.stack([mean, (np.log(self.scale / 2) - log_gamma) / 2], axis=-1)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        log_sd = (np.log(self.scale / 2) - log_gamma_draws(self.df / 2, n, rng)) / 2
        mean = rng.normal(self.centre, np.exp(log_sd) / np.sqrt(self.kappa))
        return np.stack([mean, log_sd], axis=-1)

    @property
    def heavy_tailed(self) -> bool:
        return bool(np.any(self.df <= HEAVY_DF))
