"""The likelihood of Gaussian classes that share one Σ, and its normal-inverse-Wishart prior.

Each is a stack of one group, whose θ holds the classes' means and then Σ. A posterior reports Σ by
log sds and partial correlations, but with few rows it has no mode in those. So the kernels use
the lower triangular T in Σ⁻¹ = TᵀT: first the logarithm of its diagonal, then the rest by rows.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.special import gammaln, multigammaln

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices
from bayeslin.generative.families import partial_correlations
from bayeslin.generative.families.conjugate import NormalGammaDistribution
from bayeslin.generative.families.distributions import DensityKernel, Distribution

# The exact posterior's marginals are known, but not its correlations: they come from draws.
CORRELATION_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class NormalWishartKernel(DensityKernel):
    """ln f = Σᵢ cᵢ ln Tᵢᵢ − ½ tr(TBTᵀ), with B = scale + Σₖ κₖ (μₖ − centreₖ)(μₖ − centreₖ)ᵀ."""

    centre: Array
    kappa: Array
    scale: Array

    @abstractmethod
    def powers(self) -> Array:
        """The exponents c of the diagonal of T."""

    @property
    def size(self) -> int:
        return len(self.scale)

    @cached_property
    def lower(self) -> Array:
        return linalg.cholesky(self.scale, lower=True)

    def take(self, groups: Array) -> Self:
        return self

    def start(self) -> Array:
        T = np.sqrt(self.powers())[:, None] * linalg.lapack.dtrtri(self.lower, lower=True)[0]
        below = T[np.tril_indices(self.size, -1)]
        return np.concatenate([self.centre.ravel(), np.log(np.diag(T)), below])[None]

    def _unpack(self, theta: Array) -> tuple[Array, Array]:
        means, log_diagonal, below = partial_correlations.split(theta[..., 0, :], self.size)
        T = np.exp(log_diagonal)[..., None] * np.eye(self.size)
        T[..., *np.tril_indices(self.size, -1)] = below
        return means, T

    def reported(self, theta: Array) -> Array:
        flat = theta.reshape(-1, *theta.shape[-2:])
        shown = flat.copy()
        for some in row_slices(len(flat), self.size**2):
            lower = np.tril(np.linalg.inv(self._unpack(flat[some])[1]))
            shown[some, 0, self.centre.size :] = np.hstack(
                partial_correlations.from_cholesky(lower)
            )
        return shown.reshape(theta.shape)

    def _terms(self, theta: Array) -> tuple[Array, Array, Array]:
        """T, the gaps μₖ − centreₖ, and B."""
        means, T = self._unpack(theta)
        gaps = means - self.centre
        return T, gaps, self.scale + (self.kappa * gaps.T) @ gaps

    def value(self, theta: Array) -> Array:
        T, _, B = self._terms(theta)
        return np.array([self.powers() @ np.log(np.diag(T)) - np.sum(T @ B * T) / 2])

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        T, gaps, B = self._terms(theta)
        d, pulls = self.size, self.kappa[:, None] * gaps
        # Each coordinate's entry (i, j) of T, and that entry's derivative in the coordinate.
        i, j = (np.concatenate([np.arange(d), index]) for index in np.tril_indices(d, -1))
        jacobian = np.where(i == j, T[i, j], 1.0)
        by_T = -(T @ B)[i, j] * jacobian
        of_T = (i[:, None] == i) * B[np.ix_(j, j)] * np.outer(jacobian, jacobian)
        of_T[range(d), range(d)] -= by_T[:d]
        by_T[:d] += self.powers()
        mixed = np.vstack([T[i].T * p[j] + np.eye(d)[:, j] * (T @ p)[i] for p in pulls]) * jacobian
        of_means = np.kron(np.diag(self.kappa), T.T @ T)
        gradient = np.concatenate([-(pulls @ T.T @ T).ravel(), by_T])
        return gradient[None], np.block([[of_means, mixed], [mixed.T, of_T]])[None]


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(NormalWishartKernel):
    """`centre`, `kappa` and `scale` are the classes' means, their counts and the scatter matrix."""

    def powers(self) -> Array:
        return np.full(self.size, self.kappa.sum())

    def root_at_mode(self) -> Array:
        # The observed information changes coordinates by the derivative of the change.
        mode, steps = self.start(), 1e-4 * super().root_at_mode().transpose(2, 0, 1)
        return (self.reported(mode + steps) - self.reported(mode - steps)).transpose(1, 2, 0) / 2e-4

    def dependent_column(self) -> int | None:
        """The first column that the means and the earlier columns give exactly, if any."""
        lower, failed = linalg.lapack.dpotrf(self.scale, lower=True)
        done = failed - 1 if failed else self.size
        slight = np.flatnonzero(np.diag(lower)[:done] ** 2 < 1e-11 * np.diag(self.scale)[:done])
        return int(slight[0]) if slight.size else done if failed else None


@dataclass(frozen=True, eq=False)
class NormalWishartDistribution(NormalWishartKernel, Distribution):
    """Σ ~ inverse-Wishart(df, scale) and μₖ ~ N(centreₖ, Σ/κₖ) (2.157)."""

    df: float

    def powers(self) -> Array:
        # The Wishart has |Σ⁻¹|^((df − d − 1)/2), and each mean adds |Σ⁻¹|^½. The Jacobian of θ is
        # 2ᵈ ∏ Tᵢᵢ^(i + 2), with columns counted from 0.
        return (self.df - self.size - 1) + len(self.kappa) + (np.arange(self.size) + 2)

    def log_normaliser(self) -> Array:
        d, half_log_det = self.size, np.log(np.diag(self.lower)).sum()
        of_cov = multigammaln(self.df / 2, d) + self.df * (d / 2 * np.log(2) - half_log_det)
        return np.array([of_cov + d / 2 * np.log(2 * np.pi / self.kappa).sum() - d * np.log(2)])

    def times(self, likelihood: GaussianLikelihood) -> Self:
        count, gaps = likelihood.kappa, likelihood.centre - self.centre
        kappa = self.kappa + count
        return type(self)(
            centre=self.centre + gaps * (count / kappa)[:, None],
            kappa=kappa,
            scale=self.scale + likelihood.scale + (gaps.T * self.kappa * count / kappa) @ gaps,
            df=self.df + count.sum(),
        )

    def log_predictive(self, x: Array) -> Array:
        """Student's t (2.162) for each class, less the (2π)^(−d/2) of a Gaussian."""
        white, centres = (
            linalg.solve_triangular(self.lower, points.T, lower=True, check_finite=False).T
            for points in (x, self.centre)
        )
        widening, power = 1 + 1 / self.kappa, (self.df + 1) / 2
        height = gammaln(power) - gammaln(power - self.size / 2) - np.log(np.diag(self.lower)).sum()
        tails = np.log1p(cdist(white, centres, "sqeuclidean") / widening)
        return height - self.size / 2 * np.log(widening / 2) - power * tails

    def _columns(self) -> NormalGammaDistribution:
        """The marginal of each class's mean and the sd in each column."""
        settings = (self.centre, self.kappa[:, None], self.df - self.size + 1, np.diag(self.scale))
        return NormalGammaDistribution(*(array.ravel() for array in np.broadcast_arrays(*settings)))

    def _pairs(self) -> tuple[Array, Array]:
        """Given j earlier columns, a pair's Σ is inverse-Wishart with df − d + j + 2."""
        earlier = np.tril_indices(self.size, -1)[1]
        return partial_correlations.from_cholesky(self.lower)[1], self.df - self.size + earlier + 2

    @cached_property
    def _fisher_moments(self) -> tuple[Array, Array]:
        return partial_correlations.fisher_moments(*self._pairs())

    def _joined(self, columns: Array, pairs: Array) -> Array:
        joined = np.concatenate([columns[..., 0], columns[..., : self.size, 1], pairs], axis=-1)
        return joined[..., None, :]

    @property
    def mean(self) -> Array:
        return self._joined(self._columns().mean, self._fisher_moments[0])

    @property
    def sd(self) -> Array:
        return self._joined(self._columns().sd, self._fisher_moments[1])

    def quantile(self, levels: Array) -> Array:
        pairs = partial_correlations.fisher_quantiles(*self._pairs(), levels)
        return self._joined(self._columns().quantile(levels), pairs)

    @property
    def cov(self) -> Array:
        # The means are uncorrelated with each other's classes and with Σ.
        means, mean, sd = self.centre.size, self.mean[0], self.sd[0]
        rng, products = np.random.default_rng(0), 0.0
        for draws in row_slices(CORRELATION_DRAWS, len(mean), 16 * BLOCK_CELLS):
            gaps = (self.sample(draws.stop - draws.start, rng)[:, 0] - mean)[:, means:]
            products = products + gaps.T @ gaps
        blocks = [self.scale] * len(self.kappa) + [np.asarray(products)]
        unit = [block / np.sqrt(np.outer(np.diag(block), np.diag(block))) for block in blocks]
        correlations = linalg.block_diag(*unit)
        return (np.where(correlations == 0, 0, np.outer(sd, sd)) * correlations)[None]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        # Bartlett's construction: AᵀA is Wishart(df, I) for this lower triangular A.
        d = self.size
        bartlett = np.tril(rng.standard_normal((n, d, d)), -1)
        squares = rng.chisquare(self.df - d + 1 + np.arange(d), (n, d))
        bartlett[:, range(d), range(d)] = np.sqrt(squares)
        lower = np.tril(self.lower @ np.linalg.inv(bartlett))
        noise = rng.standard_normal((n, *self.centre.shape)) / np.sqrt(self.kappa)[:, None]
        means = (self.centre + noise @ lower.mT).reshape(n, self.centre.size)
        return np.hstack([means, *partial_correlations.from_cholesky(lower)])[:, None]

    @property
    def heavy_tailed(self) -> bool:
        return self._columns().heavy_tailed
