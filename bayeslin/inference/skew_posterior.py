"""A posterior that is known by its mean, covariance and third cumulants, and its scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, ndtri_exp, softmax

from bayeslin._util.arrays import Array, Seed, generator, row_slices
from bayeslin.inference.posterior import GaussianPosterior, Posterior
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.skewness import Skewness, SkewnessByRow, matrix_power
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.cumulative import Cumulative
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.softmax import Softmax
from bayeslin.likelihoods.softmax_integral import cholesky_root, normal_points

_POINTS = 2**13


@dataclass(frozen=True, eq=False, repr=False)
class SkewPosterior(Posterior):
    """`gaussian` has its mean and covariance, and `skewness` is that of the u behind `gaussian`.

    Each marginal is a skew-normal.
    """

    gaussian: GaussianPosterior
    skewness: Skewness

    source = "a Gaussian, bent to carry the skew"

    @cached_property
    def _marginals(self) -> SkewNormal:
        return skew_normals(self.skewness.along, self.mean, self.gaussian.root, self.sd)

    @property
    def mean(self) -> Array:
        return self.gaussian.centre

    @property
    def cov(self) -> Array:
        return self.gaussian.cov

    @property
    def sd(self) -> Array:
        return self.gaussian.sd

    def quantile(self, levels: ArrayLike) -> Array:
        return self._marginals.quantile(levels)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        root = self.gaussian.root
        z = generator(random_state).standard_normal((n, root.shape[1]))
        return self.mean + self.skewness.bend(z) @ root.T

    def mapped(self, linear: Callable[[Array], Array], names: Array) -> Self:
        """The distribution of `linear(θ)`, for a linear map that acts on the last axis."""
        return replace(self, names=names, gaussian=self.gaussian.mapped(linear, names))

    def as_gaussian(self) -> GaussianPosterior:
        return self.gaussian

    def without_rows(self) -> Self:
        by_row = self.skewness
        return (
            replace(self, skewness=by_row.summed()) if isinstance(by_row, SkewnessByRow) else self
        )


def skew_normals(
    along: Callable[[Array], Array], mean: Array, loadings: Array, sd: Array
) -> SkewNormal:
    """For variables that are `mean` + `loadings` @ u, plus Gaussian noise if `sd` is more."""
    return SkewNormal(mean, sd, along(loadings / np.where(sd > 0, sd, 1.0)[:, None]))


@dataclass(frozen=True, eq=False)
class SkewScores:
    """Rows' scores: `mean` + `loadings` @ u, plus Gaussian noise if `cov` is more.

    The three are shaped (rows, M), (rows, M, coordinates) and (rows, M, M).
    """

    skewness: Skewness
    mean: Array
    loadings: Array
    cov: Array

    def log_proba(self, likelihood: Likelihood) -> Array:
        """ln ∫ p(Cₖ | a) p(a) da (4.145)."""
        if isinstance(likelihood, BinaryLikelihood):
            return self._marginals.log_proba(likelihood)
        if isinstance(likelihood, Cumulative):
            sd = np.sqrt(np.einsum("nmm->nm", self.cov)).ravel()
            loadings = self.loadings.reshape(len(sd), self.loadings.shape[-1])
            cuts = skew_normals(self.skewness.of_scores, -self.mean.ravel(), -loadings, sd)
            return likelihood.from_cuts(
                cuts.log_proba(likelihood.link).reshape(*self.mean.shape, 2)
            )
        assert isinstance(likelihood, Softmax)
        # Each class meets a mix of the others, as it would a second class. The contest's mean is
        # that at which the κ formula gives the class its probability without the skew.
        found = likelihood.log_integral(self.mean, self.cov)
        own = np.eye(likelihood.classes)
        leads = (own - softmax(np.where(own, -np.inf, found[:, None]), 2)) @ likelihood.contrasts
        variance = np.vecdot(leads @ self.cov, leads).ravel().clip(min=0)
        mean = ndtri_exp(found.ravel().clip(max=-1e-300)) * np.sqrt(variance + 8 / np.pi)
        loadings = (leads @ self.loadings).reshape(len(mean), -1)
        skewed = skew_normals(self.skewness.of_scores, mean, loadings, np.sqrt(variance))
        plain = replace(skewed, skewness=np.zeros(len(mean)))
        change = skewed.log_proba(Logistic()) - plain.log_proba(Logistic())
        found += change[:, 1].reshape(found.shape)
        # A mix stands least well for the leader's many rivals, so the leader makes up the total.
        p = np.exp(found)
        return log_softmax(found - p * (np.log(p.sum(axis=1)) / np.vecdot(p, p))[:, None], axis=1)

    def proba_quantiles(self, likelihood: Likelihood, levels: Array) -> Array:
        """Of p(Cₖ | a), shaped (levels, rows, classes)."""
        if isinstance(likelihood, BinaryLikelihood):
            return self._marginals.proba_quantiles(likelihood, levels)
        # Many quantiles come sooner from sorted values.
        drawn = (np.sort(likelihood.proba(bent)) for bent in self._points())
        return np.hstack([np.quantile(proba, levels, axis=-1) for proba in drawn])

    @property
    def _marginals(self) -> SkewNormal:
        sd = np.sqrt(self.cov[:, 0, 0])
        return skew_normals(self.skewness.of_scores, self.mean[:, 0], self.loadings[:, 0], sd)

    def _points(self) -> Iterator[Array]:
        """Sobol points of each row's scores, bent as in `Skewness.bend`."""
        half = normal_points(self.mean.shape[1], _POINTS)
        z = np.hstack([half, -half])
        for run in row_slices(len(self.mean), z.size):
            root = cholesky_root(self.cov[run])
            rho = np.linalg.solve(root, self.loadings[run])
            tensor = self.skewness.among(rho) + self.skewness.by_own_label(rho)
            yield self.mean[run, :, None] + root @ _bent(z, tensor)

    def with_own_labels(self, drawn: Array) -> Array:
        """Scores under draws of the weights, as (rows, M, draws), with the skew that those lack."""
        root, mean = cholesky_root(self.cov), self.mean[..., None]
        tensor = self.skewness.by_own_label(np.linalg.solve(root, self.loadings))
        return mean + root @ _bent(np.linalg.inv(root) @ (drawn - mean), tensor)


def _bent(z: Array, tensor: Array) -> Array:
    """Unit normal points, as (..., M, points), given each row's (M, M, M) third cumulants."""
    identity, tensor = np.eye(z.shape[-2]), tensor.reshape(*tensor.shape[:2], -1)
    squares = z[..., None, :] * z[..., None, :, :] - identity[:, :, None]
    squares = squares.reshape(*z.shape[:-2], identity.size, -1)
    return matrix_power(identity + tensor @ tensor.mT / 18, -0.5) @ (z + tensor @ squares / 6)
