"""Distributions over a model's parameters: what every inference method returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.pickling import Stored
from bayeslin.inference.chains import for_each_parameter, quantile_error, sd_error, table_rows


class Health(NamedTuple):
    """How far some draws can be trusted: in a sentence, why not if so, and for `summary()`."""

    sentence: str
    faults: list[str]
    columns: dict[str, Array | float]

    def __str__(self) -> str:
        doubt = f" They are NOT to be trusted: {'; '.join(self.faults)}." if self.faults else ""
        return f"{self.sentence}.{doubt}"


def check_prob(prob: float) -> None:
    if not (isinstance(prob, Real) and 0 < prob < 1):
        raise ValueError(f"prob must lie between 0 and 1, not {prob!r}.")


def central_levels(prob: float) -> Array:
    """The levels of the two quantiles that hold `prob` between them."""
    check_prob(prob)
    return np.array([1 - prob, 1 + prob]) / 2


def covariance_root(cov: Array) -> Array:
    """R, where RRᵀ = `cov`, which may be singular. Found at unit scale, to keep its digits."""
    sd = np.sqrt(np.diag(cov)).clip(min=1e-150)
    variances, axes = np.linalg.eigh(cov / np.outer(sd, sd))
    # The symmetric root is the same whatever signs the eigenvectors came with.
    return sd[:, None] * (axes * np.sqrt(variances.clip(min=0))) @ axes.T


def is_covariance(matrix: Array) -> bool:
    """Whether it is symmetric and positive definite, in whatever units."""
    is_square = matrix.shape == matrix.T.shape
    if not (is_square and np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        return False
    sd = np.sqrt(matrix.diagonal())
    correlation = matrix / np.outer(sd, sd)
    return np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-14


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Stored, ABC):
    """A distribution over named real parameters."""

    names: Array

    # What `sample` draws from.
    source: ClassVar[str] = "a Gaussian or other approximation"

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def cov(self) -> Array: ...

    @property
    def sd(self) -> Array:
        return np.sqrt(np.diag(self.cov))

    @abstractmethod
    def quantile(self, levels: ArrayLike) -> Array:
        """Marginal quantiles, shaped (levels, parameters)."""

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Each parameter's central interval, from its own marginal, skewed where that is.

        Parameters
        ----------
        prob : float, default=0.95
            The posterior probability that each interval holds.

        Returns
        -------
        lower, upper : ndarray of shape (n_parameters,)
            The intervals' ends, in the order of `names`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> fit = bl.LogisticRegression().fit(*bl.datasets.load("challenger"))
        >>> [round(float(end[1]), 2) for end in fit.posterior_.interval(0.9)]
        [-0.45, -0.09]
        """
        lower, upper = self.quantile(central_levels(prob))
        return lower, upper

    def as_gaussian(self) -> "GaussianPosterior":
        """The Gaussian with this mean and covariance."""
        return GaussianPosterior(self.names, self.mean, covariance_root(self.cov))

    def health(self) -> Health | None:
        """For importance-weighted draws. Markov chains are judged in `diagnostics`."""
        return None

    @abstractmethod
    def sample(self, n: int, random_state: Seed = None) -> Array:
        """Independent draws, shaped (n, parameters)."""

    def combined(self, matrix: Array, names: Array) -> "Posterior":
        """The parameters are equal blocks, and each row of `matrix` weighs them into a new one."""

        def linear(points: Array) -> Array:
            blocks = points.reshape(*points.shape[:-1], matrix.shape[1], -1)
            return (matrix @ blocks).reshape(*points.shape[:-1], -1)

        # Every posterior of a softmax regression can be mapped.
        return self.mapped(linear, names)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} over {len(self.names)} parameters>"


@dataclass(frozen=True, eq=False, repr=False)
class GaussianPosterior(Posterior):
    """The distribution of `centre + root @ z` for standard normal z.

    A root survives a change of units that would ruin the covariance itself.
    """

    centre: Array
    root: Array

    @property
    def mean(self) -> Array:
        return self.centre

    @property
    def cov(self) -> Array:
        return self.root @ self.root.T

    @property
    def sd(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    def quantile(self, levels: ArrayLike) -> Array:
        return self.centre + np.outer(ndtri(levels), self.sd)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        z = generator(random_state).standard_normal((n, self.root.shape[1]))
        return self.centre + z @ self.root.T

    def as_gaussian(self) -> Self:
        return self

    def root_of(self, places: Array) -> Array:
        """A root of the covariance of these parameters alone."""
        return self.root[places]

    def mapped(self, linear: Callable[[Array], Array], names: Array) -> Self:
        """The distribution of `linear(θ)`, for a linear map that acts on the last axis."""
        return replace(self, names=names, centre=linear(self.centre), root=linear(self.root.T).T)


@dataclass(frozen=True, eq=False, repr=False)
class DrawnPosterior(Posterior):
    """A posterior that is known through draws, so that its figures have Monte Carlo error."""

    @property
    @abstractmethod
    def pooled(self) -> Array:
        """Draws of equal weight, as (draw, parameter)."""

    @abstractmethod
    def moment_errors(self) -> tuple[Array, Array]:
        """The standard errors of `mean` and of `sd`."""

    @abstractmethod
    def quantile_with_error(self, levels: Array) -> Array:
        """Quantiles and their standard errors, shaped (2, levels, parameters)."""

    def draws_of(self, places: Array) -> Array:
        """`pooled`, for these parameters alone."""
        return self.pooled[:, places]

    def share_between(self, lower: Array, upper: Array) -> Array:
        """The mass that each parameter has between its two ends."""
        return np.mean((lower <= self.pooled) & (self.pooled <= upper), axis=0)

    @property
    def watched(self) -> Array:
        """The places of the parameters in which a sampler's faults could show."""
        return np.arange(len(self.names))

    @property
    def underlying(self) -> Self:
        """What the sampler itself drew, where these draws add exact ones to that."""
        return self


@dataclass(frozen=True, eq=False, repr=False)
class SampledPosterior(DrawnPosterior):
    """Markov chains: `draws` is (chain, draw, parameter) and each of `stats` is (chain, draw)."""

    draws: Array
    stats: Mapping[str, Array] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        return self.draws.shape[0], self.draws.shape[1]

    @property
    def pooled(self) -> Array:
        return self.draws.reshape(-1, self.draws.shape[-1])

    @property
    def mean(self) -> Array:
        return self.pooled.mean(axis=0)

    @property
    def cov(self) -> Array:
        return np.atleast_2d(np.cov(self.pooled, rowvar=False))

    @property
    def sd(self) -> Array:
        return self.pooled.std(axis=0, ddof=1)

    def quantile(self, levels: ArrayLike) -> Array:
        return np.quantile(self.pooled, np.atleast_1d(levels), axis=0)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        pooled = self.pooled
        return generator(random_state).choice(pooled, n, replace=n > len(pooled))

    @cached_property
    def chain_table(self) -> dict[str, Array]:
        """The chains' diagnostics, for each parameter."""
        if (run := self.underlying) is self:
            rows: Any = for_each_parameter(table_rows, self.draws)
        else:
            # Every parameter is made from those chains, so it takes their worst figures.
            _, bulk, tail, r_hat = run.chain_table.values()
            rows = np.broadcast_arrays(self.moment_errors()[0], bulk.min(), tail.min(), r_hat.max())
        return dict(zip(("mcse", "ess_bulk", "ess_tail", "r_hat"), rows, strict=True))

    def moment_errors(self) -> tuple[Array, Array]:
        return self.chain_table["mcse"], for_each_parameter(sd_error, self.draws)

    def quantile_with_error(self, levels: Array) -> Array:
        errors = [for_each_parameter(partial(quantile_error, level=p), self.draws) for p in levels]
        return np.array([self.quantile(levels), errors])

    def thinned(self, most: int) -> "SampledPosterior":
        """Every so many draws of each chain, so that about `most` are left in all."""
        kept = np.s_[:, :: -(-len(self.pooled) // most)]
        stats = {name: values[kept] for name, values in self.stats.items()}
        return SampledPosterior(self.names, self.draws[kept], stats)

    def mapped(self, function: Callable[[Array], Array], names: Array) -> Self:
        """The distribution of `function(θ)`, for a function that acts on the last axis."""
        return replace(self, names=names, draws=function(self.draws))
