"""What importance sampling (§11.1.4) draws from: where that starts, and how it is improved."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy import linalg
from scipy.special import gammaln, logsumexp, softmax

from bayeslin._util.arrays import Array
from bayeslin.inference.density import Density
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.modes import MOST_VISITS
from bayeslin.inference.newton import find_mode
from bayeslin.inference.posterior import GaussianPosterior

# A far mode moves a mean or an sd long before it holds much of the mass.
_LEAST_MASS = 1e-8
_SADDLE = "the posterior probably has several modes, and the draws may miss some"
# Most draws come from a t that is nearly Gaussian, which wastes few in many dimensions. The rest
# come from heavier tails, which keep the weights bounded wherever the first falls short.
_DEGREES = np.array([30.0, 4.0, 1.0])
_SHARES = np.array([0.75, 0.22, 0.03])
# A peak that a t prior holds at zero has that prior's tails.
_HEAVY_SHARES = np.array([0.4, 0.35, 0.25])


@dataclass(frozen=True, eq=False)
class InitialProposal:
    """A Gaussian with a square root for each mode, heaviest first, and their shares of the mass."""

    gaussians: tuple[GaussianPosterior, ...]
    masses: tuple[float, ...] = (1.0,)
    # Where else mass may lie, in a posterior that can have several modes.
    broad: GaussianPosterior | None = None
    # A reason to think that mass is left out, which importance weights would not show.
    doubt: str | None = None

    @classmethod
    def by_laplace(cls, density: Density) -> Self:
        first = find_mode(density)
        modes = density.modes(first)
        kept = modes.holding(_LEAST_MASS)[:MOST_VISITS]
        return cls(
            tuple(gaussian_at(mode, density.names)[0] for mode in kept),
            tuple(modes.masses[: len(kept)]),
            gaussian_at(modes.broad, density.names)[0] if modes.broad else None,
            _SADDLE if first.left_saddle else modes.doubt,
        )


class AnyProposal(Protocol):
    """All that importance sampling needs of a distribution."""

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points, and their ln density."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """`centre + root @ z`, where z is a mixture of spherical t distributions."""

    centre: Array
    root: Array
    heavy_tailed: bool = False

    @property
    def _shares(self) -> Array:
        return _HEAVY_SHARES if self.heavy_tailed else _SHARES

    @classmethod
    def fitted_to(cls, points: Array) -> Self:
        """Raises `LinAlgError` if the points do not span their space."""
        cov = np.atleast_2d(np.cov(points, rowvar=False))
        return cls(points.mean(axis=0), linalg.cholesky(cov, lower=True))

    def unit_draws(self, count: int, rng: np.random.Generator) -> Array:
        """Draws of z."""
        degrees = rng.choice(_DEGREES, count, p=self._shares)
        normal = rng.standard_normal((count, len(self.centre)))
        return normal / np.sqrt(rng.chisquare(degrees) / degrees)[:, None]

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        z = self.unit_draws(count, rng)
        return self.points(z), self._log_density_of(z)

    def log_density(self, points: Array) -> Array:
        return self._log_density_of(np.linalg.solve(self.root, (points - self.centre).T).T)

    def _log_density_of(self, z: Array) -> Array:
        size, df = len(self.centre), _DEGREES[:, None]
        constants = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi)
        by_part = constants - (df + size) / 2 * np.log1p(np.vecdot(z, z) / df)
        return logsumexp(by_part, axis=0, b=self._shares[:, None]) - np.linalg.slogdet(self.root)[1]

    def points(self, z: Array) -> Array:
        return self.centre + z @ self.root.T

    def adapted(self, z: Array, log_ratios: Array) -> Self:
        """Move to the weighted mean and covariance of the draws, as far as they can be believed."""
        size = len(self.centre)
        weights = _tempered(log_ratios, least_ess=min(4 * size + 50, len(z) / 4))
        mean = weights @ z
        z = z - mean
        squares = np.vecdot(z, z)
        cov = (z.T * weights) @ z
        # A few directions are usually much too narrow and the rest about right. Noise alone
        # spreads the variances by Marchenko and Pastur's amount, so smaller changes are halved.
        variances, axes = linalg.eigh(cov)
        noise = 2 * np.sqrt(size * weights @ weights)
        change = np.log(np.maximum(variances, 1e-2))
        level = np.median(change)
        change -= np.clip(change - level, -noise, noise) / 2
        mean *= max(0.0, 1 - (weights**2 @ squares) / max(mean @ mean, 1e-300))
        # The symmetric root is the same whatever signs and turns the eigenvectors came with.
        stretch = (axes * np.exp(change / 2)) @ axes.T
        return replace(self, centre=self.points(mean), root=self.root @ stretch)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Proposals in several places, each drawn from with the probability in `shares`."""

    parts: tuple[Proposal, ...]
    shares: Array

    def joined(self, proposal: Proposal, share: float) -> Self:
        return type(self)((*self.parts, proposal), np.append((1 - share) * self.shares, share))

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        if len(self.parts) == 1:
            return self.parts[0].sample(count, rng)
        chosen = rng.choice(len(self.parts), count, p=self.shares)
        points = np.empty((count, len(self.parts[0].centre)))
        for k, part in enumerate(self.parts):
            points[chosen == k] = part.points(part.unit_draws(int(np.sum(chosen == k)), rng))
        return points, self.log_density(points)

    def log_density(self, points: Array) -> Array:
        by_part = [part.log_density(points) for part in self.parts]
        return logsumexp(by_part, axis=0, b=self.shares[:, None])


@dataclass(frozen=True, eq=False)
class Copula:
    """Variable n is `quantiles[n]` at a normal score gₙ, and the g have the covariance's `root`.

    The quantiles are at evenly spaced `knots`, and joined by straight lines. So the density is
    exact, however rough they are. The variables are `features` times a point.
    """

    root: Array
    knots: Array
    quantiles: Array
    features: Array

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        g, log_q = Proposal(np.zeros(len(self.root)), self.root).sample(count, rng)
        each, step = np.arange(len(self.root)), self.knots[1] - self.knots[0]
        # The first and last lines go on for ever.
        line = ((g - self.knots[0]) / step).clip(0, len(self.knots) - 2).astype(int)
        slopes = np.maximum(np.diff(self.quantiles) / step, 1e-300)[each, line]
        variables = self.quantiles[each, line] + slopes * (g - self.knots[line])
        log_q += np.linalg.slogdet(self.features)[1] - np.log(slopes).sum(axis=1)
        return np.linalg.solve(self.features, variables.T).T, log_q


def effective_draws(weights: Array) -> float:
    """How many draws from the target itself these normalised weights are worth."""
    return float(1 / (weights @ weights))


def _tempered(log_ratios: Array, least_ess: float) -> Array:
    """Weights for a distribution part of the way to the target, where the whole way is too far."""
    for power in 0.8 ** np.arange(60):
        weights = softmax(power * log_ratios)
        if effective_draws(weights) >= least_ess:
            break
    return weights
