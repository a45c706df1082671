"""Unnormalised densities (kernels) of a model's parameters, and the distributions that fits give.

A model has a group of parameters for each class and column. Every class here holds a stack of
independent groups, and takes their unconstrained coordinates θ as an array (groups, parameters).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtri
from scipy.stats import qmc

from bayeslin._util.arrays import Array, diagonal_matrices
from bayeslin._util.pickling import Stored

Record = TypeVar("Record", bound=Any)
MAX_MATRIX_CELLS = 10**8


def refuse_large_matrices(
    count: int, side: int, what: str, remedy: str, error: type[Exception] = ValueError
) -> None:
    if count * side**2 > MAX_MATRIX_CELLS:
        raise error(
            f"{what} would hold {count * side**2:,} numbers ({count:,} × {side:,} × {side:,}), "
            f"over the limit of {MAX_MATRIX_CELLS:,} that keeps a fit in memory. {remedy}"
        )


def rows_of(record: Record, rows: Array) -> Record:
    """A copy of a dataclass with only these rows of each of its arrays."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return replace(record, **{k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)})


def sobol_normals(count: int, dimensions: int) -> Array:
    """Quasi-random (Sobol) standard normal points, the same at every call."""
    sobol = qmc.Sobol(dimensions, rng=0)
    return ndtri(sobol.random(count) + 0.5 ** (sobol.bits + 1))


def covariance_roots(precision: Array) -> Array:
    """R with RRᵀ = A⁻¹, for each precision A."""
    lower = np.linalg.cholesky(precision)
    # NumPy inverts many small matrices at once, but does not know that a large one is triangular.
    if lower.shape[-1] <= 30:
        return np.linalg.inv(lower).mT
    return np.array([lapack.dtrtri(each, lower=True)[0] for each in lower]).mT


@dataclass(frozen=True, eq=False)
class DensityKernel(Stored, ABC):
    """A likelihood, prior or posterior up to a constant factor. Arrays have a row per group."""

    # Whether it has the form of a conjugate prior, and so a mode in closed form.
    is_conjugate: ClassVar[bool] = True

    @abstractmethod
    def value(self, theta: Array) -> Array:
        """ln f(θ) of each group."""

    @abstractmethod
    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """The gradient ∇ ln f and the negative Hessian −∇∇ ln f of each group."""

    @abstractmethod
    def start(self) -> Array:
        """The mode where it has a closed form, and else a point near it."""

    def take(self, groups: Array) -> Self:
        return rows_of(self, groups)

    def reported(self, theta: Array) -> Array:
        """θ, with any leading axes, in the coordinates of the posterior and of predictions."""
        return theta

    def log_normaliser(self) -> Array:
        """As a prior, which holds the Jacobian of θ: ln ∫ f(θ) dθ of each group."""
        raise NotImplementedError

    def unbounded(self) -> Array:
        """As a likelihood: which groups have no maximum."""
        raise NotImplementedError

    def on_edge(self) -> Array:
        """As a likelihood: which groups have their maximum at a probability or rate of zero."""
        return np.zeros(0, dtype=bool)

    def root_at_mode(self) -> Array:
        """A square root of the inverse observed information at the mode."""
        return covariance_roots(self.derivatives(self.start())[1])


class Distribution(Stored, ABC):
    """A fitted distribution of θ: an exact posterior, or an approximation to one."""

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def sd(self) -> Array: ...

    @property
    def cov(self) -> Array:
        """(groups, parameters, parameters)."""
        return diagonal_matrices(self.sd**2)

    @abstractmethod
    def quantile(self, levels: Array) -> Array:
        """(levels, groups, parameters)."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """(n, groups, parameters)."""

    @property
    def heavy_tailed(self) -> bool:
        """Whether some parameter has no variance, or none that draws can estimate."""
        return False


class GaussianDistribution(Distribution):
    """The distribution of `mean + root @ z` for standard normal z."""

    root: Array

    @property
    def sd(self) -> Array:
        return np.linalg.norm(self.root, axis=-1)

    @property
    def cov(self) -> Array:
        return self.root @ self.root.mT

    def quantile(self, levels: Array) -> Array:
        return self.mean + ndtri(levels)[:, None, None] * self.sd

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.at(rng.standard_normal((len(self.root), n, self.root.shape[-1])))

    def at(self, z: Array) -> Array:
        """θ as (points, groups, parameters), for z as (points, dimensions) or a z per group."""
        return self.mean + (z @ self.root.mT).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class LaplaceGaussian(GaussianDistribution):
    """The Laplace approximation: a Gaussian at the mode, with covariance `root @ root.T`."""

    centre: Array
    root: Array

    @property
    def mean(self) -> Array:
        return self.centre


@dataclass(frozen=True, eq=False)
class TransformedGaussian(GaussianDistribution):
    """A Laplace approximation made in a kernel's own coordinates, and mapped by `kernel.reported`.

    The map is not linear, so moments and quantiles come from quasi-random points.
    """

    gaussian: LaplaceGaussian
    kernel: DensityKernel

    @property
    def root(self) -> Array:  # type: ignore[override]
        return self.gaussian.root

    def at(self, z: Array) -> Array:
        return self.kernel.reported(self.gaussian.at(z))

    @cached_property
    def _points(self) -> Array:
        size = self.root.shape[-1]
        z = sobol_normals(8192 if size <= 256 else 1024, size)
        return self.at(np.vstack([z, -z]))

    @property
    def mean(self) -> Array:
        return self._points.mean(axis=0)

    @property
    def sd(self) -> Array:
        return self._points.std(axis=0)

    @property
    def cov(self) -> Array:
        gaps = (self._points - self.mean).swapaxes(0, 1)
        return gaps.mT @ gaps / len(self._points)

    def quantile(self, levels: Array) -> Array:
        return np.quantile(self._points, levels, axis=0)


@dataclass(frozen=True, eq=False)
class ClosedFormMLE(GaussianDistribution):
    """A closed-form maximum-likelihood estimate. Its covariance is computed only on demand."""

    likelihood: DensityKernel

    @cached_property
    def mean(self) -> Array:
        return self.likelihood.reported(self.likelihood.start())

    @cached_property
    def root(self) -> Array:  # type: ignore[override]
        (groups, size), remedy = self.mean.shape, "Use the default inference."
        refuse_large_matrices(groups, size, "The estimate's covariance", remedy)
        return self.likelihood.root_at_mode()
