"""Priors on regression weights: the intercept first, then a coefficient per column."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.special import betaln

from bayeslin._util.arrays import Array
from bayeslin._util.messages import check_flag, listing
from bayeslin._util.pickling import Stored
from bayeslin.inference.posterior import is_covariance


class WeightPrior(Stored, ABC):
    """The distribution of w = location + L u, where the entries of u are independent and alike."""

    standardize: bool

    @abstractmethod
    def restricted(self, size: int, kept: Array) -> Self:
        """This prior on `size` weights, written out in full for those at the places `kept`."""

    @abstractmethod
    def root(self) -> Array:
        """Of a restricted prior: L, or only its diagonal where the weights are independent.

        A default prior's L is sparse.
        """

    def triangular_root(self) -> Array:
        """As `root`, but a matrix is dense and lower triangular."""
        return self.root()

    @property
    @abstractmethod
    def location(self) -> Array:
        """Of a restricted prior."""

    def whitening(self) -> tuple[Array, Array]:
        """Of a restricted prior: its location, and a lower triangular L⁻¹."""
        root = self.triangular_root()
        if root.ndim == 1:
            return self.location, np.diag(1 / root)
        return self.location, linalg.solve_triangular(root, np.eye(len(root)), lower=True)

    @abstractmethod
    def unit_terms(self, u: Array) -> tuple[Array, Array, Array]:
        """ln p(u) entry by entry, with its slope and minus its second derivative."""

    @abstractmethod
    def widened(self, factor: float) -> Self:
        """This prior with its scale multiplied by `factor`."""

    @abstractmethod
    def in_words(self) -> str: ...

    def statement(self, intercept: bool) -> str:
        order = "the intercept and then " if intercept else ""
        columns = "standardised columns" if self.standardize else "columns as given"
        return f"{self.in_words()}, over {order}the coefficients of the {columns}"

    def __post_init__(self) -> None:
        check_flag(f"{type(self).__name__}'s standardize", self.standardize)

    @property
    def has_variance(self) -> bool:
        return True

    def usual_scale(self, intercept: bool) -> float:
        """Of a restricted prior: the median scale of its coefficients."""
        root = self.root()
        scales = root if root.ndim == 1 else np.diag(root)
        return float(np.median(scales[int(intercept and len(scales) > 1) :]))

    def check_order(self, names: list[str]) -> None:
        """Entries are read by position, so labels that name the weights must be in their order."""
        for what, value in vars(self).items():
            labels = list(getattr(value, "axes", [()])[0])
            if labels != names and set(labels) & set(names):
                raise ValueError(
                    f"The prior's {what} is labelled {listing(labels)}, but it must be in the "
                    f"order of the weights: {listing(names)}."
                )

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )


@dataclass(frozen=True, eq=False)
class GaussianPrior(WeightPrior):
    """N(mean, cov) over the intercept and the coefficients (4.140).

    Parameters
    ----------
    mean : float or array-like of shape (n_weights,)
        One mean for all, or one for the intercept, if it is fitted, and then each coded column.
    cov : float or array-like of shape (n_weights,) or (n_weights, n_weights)
        One variance for all, a variance for each weight, or a positive definite matrix.
    standardize : bool, default=False
        Whether the prior is on standardised columns, and not on the columns as given.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> prior = bl.GaussianPrior(mean=0, cov=[20**2, 0.1**2])
    >>> print(bl.LogisticRegression(prior=prior).fit(X, y).coef_.round(2))
    [[-0.13]]
    """

    mean: Any
    cov: Any
    standardize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _numbers("GaussianPrior's mean", self.mean, dimensions=1)
        cov = _numbers("GaussianPrior's cov", self.cov, dimensions=2)
        if not (is_covariance(cov) if cov.ndim == 2 else (cov > 0).all()):
            raise ValueError(
                "GaussianPrior's cov must be positive definite: positive variances, or a "
                "symmetric matrix whose eigenvalues are all positive."
            )

    def restricted(self, size: int, kept: Array) -> Self:
        return replace(
            self,
            mean=_select("mean", self.mean, size, kept),
            cov=_select("cov", self.cov, size, kept),
        )

    def root(self) -> Array:
        return np.sqrt(self.cov) if self.cov.ndim == 1 else linalg.cholesky(self.cov, lower=True)

    @property
    def location(self) -> Array:
        return self.mean

    def unit_terms(self, u: Array) -> tuple[Array, Array, Array]:
        return -0.5 * (u**2 + np.log(2 * np.pi)), -u, np.ones_like(u)

    def widened(self, factor: float) -> Self:
        return replace(self, cov=np.multiply(self.cov, factor**2))

    def in_words(self) -> str:
        if np.ndim(self.cov) == 2:
            return f"Gaussian with mean {_in_words(self.mean)} and the given covariance matrix"
        sd = _in_words(np.sqrt(self.cov))
        return f"Independent Gaussians with mean {_in_words(self.mean)} and sd {sd}"


@dataclass(frozen=True, eq=False)
class StudentTPrior(WeightPrior):
    """Independent t densities at zero over the intercept and the coefficients.

    Parameters
    ----------
    df : float
        The degrees of freedom. 1 gives the Cauchy prior, and many give nearly a Gaussian.
    scale : float or array-like of shape (n_weights,)
        One scale for all, or one for the intercept, if it is fitted, and then each coded column.
    standardize : bool, default=False
        Whether the prior is on standardised columns, and not on the columns as given.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> cauchy = bl.StudentTPrior(df=1, scale=[10, 2.5], standardize=True)
    >>> print(bl.LogisticRegression(prior=cauchy, inference="laplace").fit(X, y).coef_.round(2))
    [[-0.21]]
    """

    df: float
    scale: Any
    standardize: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, dimensions in (("df", 0), ("scale", 1)):
            if not (_numbers(f"StudentTPrior's {name}", getattr(self, name), dimensions) > 0).all():
                raise ValueError(f"StudentTPrior's {name} must be positive.")

    @property
    def has_variance(self) -> bool:
        return self.df > 2

    def restricted(self, size: int, kept: Array) -> Self:
        return replace(self, scale=_select("scale", self.scale, size, kept))

    def root(self) -> Array:
        return self.scale

    @property
    def location(self) -> Array:
        return np.zeros_like(self.scale)

    def unit_terms(self, u: Array) -> tuple[Array, Array, Array]:
        df = self.df
        value = -(df + 1) / 2 * np.log1p(u**2 / df) - np.log(df) / 2 - betaln(0.5, df / 2)
        return value, -(df + 1) * u / (df + u**2), (df + 1) * (df - u**2) / (df + u**2) ** 2

    def third_derivative(self, u: Array) -> Array:
        """Of ln p(u), entry by entry."""
        df = self.df
        return 2 * (df + 1) * u * (3 * df - u**2) / (df + u**2) ** 3

    def widened(self, factor: float) -> Self:
        return replace(self, scale=np.multiply(self.scale, factor))

    def in_words(self) -> str:
        return (
            f"Independent t densities at zero with {self.df:g} degrees of freedom "
            f"and scale {_in_words(self.scale)}"
        )


def _numbers(what: str, value: ArrayLike, dimensions: int) -> Array:
    shapes = ("a number", "a number or a vector", "a number, a vector or a matrix")[dimensions]
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "fiu" or array.ndim > dimensions or not np.isfinite(array).all():
        raise ValueError(f"{what} must be {shapes}, all finite, not {value!r}.")
    return array.astype(float)


def _select(what: str, value: ArrayLike, size: int, kept: Array) -> Array:
    array = np.asarray(value, dtype=float)
    if array.ndim == 0:
        return np.full(len(kept), array)
    if len(array) != size:
        raise ValueError(
            f"The prior's {what} has {len(array)} entries, but the model has {size} weights: "
            "the intercept, if it is fitted, and then one per coded column."
        )
    return array[kept] if array.ndim == 1 else array[kept][:, kept]


def _in_words(values: ArrayLike) -> str:
    first, *rest = (f"{value:.4g}" for value in np.atleast_1d(values))
    if len(set(rest)) > 1:
        return f"({', '.join([first, *rest[:11]])}{', …' if len(rest) > 11 else ''})"
    return (
        f"{first} for the first weight and {rest[0]} for the rest" if {*rest} - {first} else first
    )
