"""The likelihood of Gaussian classes that share one Σ, and its normal-inverse-Wishart prior.

Each is a stack of one group. Its θ holds the classes' means and then Σ, as in `covariance.py`.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.special import gammaln, multigammaln

from bayeslin.arrays import Array, row_slices
from bayeslin.families import covariance
from bayeslin.families.conjugate import NormalGammaLaw
from bayeslin.families.kernels import Kernel, Law, Prior

# The exact posterior's marginals are known, but not its correlations: they come from draws.
CORRELATION_DRAWS = 20_000


def split(theta: Array, size: int) -> tuple[Array, Array, Array]:
    """θ as the means (…, classes, size), the log sds and the z."""
    means, log_sd, z = np.split(
        theta, theta.shape[-1] - size * (size + 1) // 2 + np.array([0, size]), -1
    )
    return means.reshape(*theta.shape[:-1], -1, size), log_sd, z


@dataclass(frozen=True, eq=False)
class GaussianKernel(Kernel):
    """ln f = −a Σ ln σᵢ − Σ bᵢⱼ ln sech zᵢⱼ − ½ tr(Σ⁻¹B), with B = scale + Σₖ κₖ δₖδₖᵀ.

    Here δₖ = μₖ − centreₖ. Since ½ ln |Σ| = Σ ln σ + Σ ln sech z, N rows give a = b = N.
    """

    centre: Array
    kappa: Array
    scale: Array

    @abstractmethod
    def powers(self) -> tuple[float, Array | float]:
        """a and b."""

    @property
    def size(self) -> int:
        return len(self.scale)

    @cached_property
    def lower(self) -> Array:
        return linalg.cholesky(self.scale, lower=True)

    def take(self, groups: Array) -> Self:
        return self

    def start(self) -> Array:
        log_sd, z = covariance.from_cholesky(self.lower / np.sqrt(self.powers()[0]))
        return np.concatenate([self.centre.ravel(), log_sd, z])[None]

    def _whitened(self, theta: Array) -> tuple[Array, Array, Array]:
        """L⁻¹, the L⁻¹δₖ as rows, and L⁻¹BL⁻ᵀ."""
        means, log_sd, z = split(theta[0], self.size)
        inverse = linalg.lapack.dtrtri(covariance.to_cholesky(log_sd, z), lower=True)[0]
        gaps, root = (means - self.centre) @ inverse.T, inverse @ self.lower
        return inverse, gaps, root @ root.T + (self.kappa * gaps.T) @ gaps

    def value(self, theta: Array) -> Array:
        (_, log_sd, z), (a, b) = split(theta[0], self.size), self.powers()
        logs = a * log_sd.sum() + np.sum(b * covariance.log_sech(z))
        with np.errstate(all="ignore"):
            return np.array([-logs - np.trace(self._whitened(theta)[2]) / 2])

    def slopes(self, theta: Array) -> tuple[Array, Array]:
        inverse, gaps, squares = self._whitened(theta)
        (_, log_sd, z), (a, b) = split(theta[0], self.size), self.powers()
        rows, moves = _moves(log_sd, z)
        # A coordinate changes one row of L, so L⁻¹dL is the outer product of a push and a move.
        pushes, pulled = inverse.T[rows], moves @ squares
        by_trace = (pulled * pushes).sum(axis=1)
        crossed = (moves @ pushes.T) * (pushes @ pulled.T)
        of_cov = (pulled @ moves.T) * (pushes @ pushes.T) + crossed + crossed.T
        _subtract_bend(of_cov, by_trace, z, covariance.to_cholesky(log_sd, z), inverse.T @ squares)
        r, pairs = np.tanh(z), np.arange(self.size, len(rows))
        of_cov[pairs, pairs] -= b * (1 - r**2)
        by_cov = by_trace + np.concatenate([np.full(self.size, -a), b * r])

        pulls = self.kappa[:, None] * gaps
        mixed = -np.vstack(
            [inverse.T @ (pushes.T * (moves @ pull) + moves.T * (pushes @ pull)) for pull in pulls]
        )
        of_means = np.kron(np.diag(self.kappa), inverse.T @ inverse)
        gradient = np.concatenate([-(pulls @ inverse).ravel(), by_cov])
        return gradient[None], np.block([[of_means, mixed], [mixed.T, of_cov]])[None]


def _moves(log_sd: Array, z: Array) -> tuple[Array, Array]:
    """For each coordinate of Σ, the row of L that it changes, and that row's derivative."""
    size = len(log_sd)
    i, j = np.tril_indices(size, -1)
    left, correlations = covariance.remainders(log_sd, z)
    lower = left * correlations
    by_z = -np.tanh(z)[:, None] * lower[i] * (np.arange(size) > j[:, None])
    by_z[np.arange(len(z)), j] = left[i, j] / np.cosh(z) ** 2
    return np.concatenate([np.arange(size), i]), np.vstack([lower, by_z])


def _subtract_bend(
    precision: Array, gradient: Array, z: Array, lower: Array, by_lower: Array
) -> None:
    """Take from `precision` the term in L's own second derivatives, which lie within its rows."""
    size = len(lower)
    for i in range(size):
        pairs = i * (i - 1) // 2 + np.arange(i)
        own, r = np.append(i, size + pairs), np.tanh(z[pairs])
        bend = np.triu(np.outer(np.append(1, -r), gradient[own]))
        bend += bend.T
        bend[0, 0] /= 2
        later = np.cumsum((lower[i] * by_lower[i])[::-1])[::-1]
        bend[1:, 1:] -= np.diag(later[1 : i + 1])
        precision[np.ix_(own, own)] -= bend


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(GaussianKernel):
    """`centre`, `kappa` and `scale` are the classes' means, their counts and the scatter matrix."""

    def powers(self) -> tuple[float, float]:
        return self.kappa.sum(), self.kappa.sum()

    def dependent_column(self) -> int | None:
        """The first column that the means and the earlier columns give exactly, if any."""
        lower, failed = linalg.lapack.dpotrf(self.scale, lower=True)
        done = failed - 1 if failed else self.size
        slight = np.flatnonzero(np.diag(lower)[:done] ** 2 < 1e-11 * np.diag(self.scale)[:done])
        return int(slight[0]) if slight.size else done if failed else None


@dataclass(frozen=True, eq=False)
class WishartLaw(GaussianKernel, Prior, Law):
    """Σ ~ inverse-Wishart(df, scale) and μₖ ~ N(centreₖ, Σ/κₖ) (2.157)."""

    df: float

    def powers(self) -> tuple[float, Array]:
        # The density has |Σ|^−(df + d + 1 + classes)/2, and the Jacobian of θ is
        # 2ᵈ ∏ σᵢ^(d + 1) ∏ (sech zᵢⱼ)^(d − j), with columns counted from 0.
        a = self.df + len(self.kappa)
        return a, a + 1 + np.tril_indices(self.size, -1)[1]

    def log_normaliser(self) -> Array:
        d, half_log_det = self.size, np.log(np.diag(self.lower)).sum()
        of_cov = multigammaln(self.df / 2, d) + self.df * (d / 2 * np.log(2) - half_log_det)
        return np.array([of_cov + d / 2 * np.log(2 * np.pi / self.kappa).sum() - d * np.log(2)])

    def times(self, likelihood: Kernel) -> Self:
        assert isinstance(likelihood, GaussianLikelihood)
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

    def _columns(self) -> NormalGammaLaw:
        """The marginal of each class's mean and the sd in each column."""
        settings = (self.centre, self.kappa[:, None], self.df - self.size + 1, np.diag(self.scale))
        return NormalGammaLaw(*(array.ravel() for array in np.broadcast_arrays(*settings)))

    def _pairs(self) -> tuple[Array, Array]:
        """Given j earlier columns, a pair's Σ is inverse-Wishart with df − d + j + 2."""
        earlier = np.tril_indices(self.size, -1)[1]
        return covariance.from_cholesky(self.lower)[1], self.df - self.size + earlier + 2

    @cached_property
    def _fisher_moments(self) -> tuple[Array, Array]:
        return covariance.fisher_moments(*self._pairs())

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
        pairs = covariance.fisher_quantiles(*self._pairs(), levels)
        return self._joined(self._columns().quantile(levels), pairs)

    @property
    def cov(self) -> Array:
        # The means are uncorrelated with each other's classes and with Σ.
        means, mean, sd = self.centre.size, self.mean[0], self.sd[0]
        rng, products = np.random.default_rng(0), 0.0
        for draws in row_slices(CORRELATION_DRAWS, len(mean), cells=2**21):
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
        bartlett[:, range(d), range(d)] = np.sqrt(
            rng.chisquare(self.df - d + 1 + np.arange(d), (n, d))
        )
        lower = np.tril(self.lower @ np.linalg.inv(bartlett))
        noise = rng.standard_normal((n, *self.centre.shape)) / np.sqrt(self.kappa)[:, None]
        means = (self.centre + noise @ lower.mT).reshape(n, self.centre.size)
        return np.hstack([means, *covariance.from_cholesky(lower)])[:, None]

    @property
    def heavy_tailed(self) -> bool:
        return self._columns().heavy_tailed
