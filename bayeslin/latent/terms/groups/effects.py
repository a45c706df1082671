"""A closed form's posterior of the group effects: a few components, each at one value of θ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.vq import vq

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.skewness import Skewness
from bayeslin.latent.hyper.mixture import three_points
from bayeslin.latent.scores import MixtureScores
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.factors import UNSEEN, Factor, effect_positions, stacked_terms
from bayeslin.latent.terms.groups.laplace import ConditionalEffects

# The effects' precision is factored at no more values of Λ than this, and fewer if it is large.
_MOST_FACTORINGS, _FEWEST_FACTORINGS, _FACTORING_WORK = 200, 16, 10**10
# A skewed score is a mixture of so many Gaussians.
_SKEW_NODES = 4


class GroupedRows(NamedTuple):
    """Each row's `phi`, as (rows, scores, weights), and the places in u of its effects.

    `known` has its standardised terms for the levels that were seen, and `new` for the others.
    """

    phi: Array
    positions: Array
    known: Array
    new: Array

    @classmethod
    def of(cls, covariance: GroupCovariance, phi: Array, factors: Sequence[Factor]) -> Self:
        positions, terms = effect_positions(factors), stacked_terms(factors) @ covariance.basis
        unseen = positions == UNSEEN
        # An unseen level borrows the first level's place, where its terms count as zero.
        positions = np.where(unseen, covariance.first_places, positions)
        return cls(phi, positions, terms * ~unseen, terms * unseen)


@dataclass(frozen=True, eq=False)
class Component(Stored):
    """One value `root` of Λ, its probability, and the distribution of w and u given it."""

    share: float
    w_mean: Array
    w_root: Array
    root: Array
    effects: ConditionalEffects


@dataclass(frozen=True, eq=False)
class MixtureEffects:
    """`skewness` is that of the coefficients, in the coordinates behind each `w_root`."""

    covariance: GroupCovariance
    components: tuple[Component, ...]
    skewness: Skewness | None = None

    @property
    def cells_per_row(self) -> int:
        """How many numbers `scores` makes for a row."""
        width = len(self.components[0].w_mean)
        return _SKEW_NODES * len(self.components) + width * self.covariance.term_count

    def summary(self, levels: Sequence[float]) -> Array:
        """Each effect's mean, sd and quantiles, in the user's units and laid out as u is."""
        covariance, found = self.covariance, []
        for own, block in covariance.factors:
            for run in row_slices(len(own), own.shape[1] * self.cells_per_row):
                # An effect is the score of a row that has that one term and nothing else.
                terms = np.tile(covariance.basis[block], (len(own[run]), 1))
                positions = covariance.positions_of(np.repeat(own[run], own.shape[1], 0), block)
                phi = np.zeros((len(terms), 1, len(self.components[0].w_mean)))
                scores = self.scores(GroupedRows(phi, positions, terms, 0 * terms))
                mean, variance = scores.moments()
                found.append([mean, np.sqrt(variance), *map(scores.quantile, levels)])
        return np.hstack(found)

    def draw(self, w: Array, theta: Array, rng: np.random.Generator, spread: float = 1.0) -> Array:
        """A draw of u, whose noise `spread` scales, for each of these draws of w and θ.

        The nearest component, at Λ₀, stands for the likelihood. In its coordinates v = Λ₀⁻¹Λu,
        another Λ changes only the prior's precision. All factors take that change together, so
        that their effects still make up for one another and for w. Draws of like Λ share the work.
        """
        covariance, first = self.covariance, self.components[0]
        if len(self.components) == 1:
            noise = self._noise(first.effects, first.effects.covariance, len(w), rng)
            return _mean(first, w) + spread * noise
        roots, u = covariance.root(theta), np.empty((len(w), len(first.effects.mean)))
        affordable = _FACTORING_WORK // (1 + len(first.effects.covariance.rest) ** 3)
        nearest = vq(theta, theta[: np.clip(affordable, _FEWEST_FACTORINGS, _MOST_FACTORINGS)])[0]
        for k in np.unique(nearest):
            alike = np.flatnonzero(nearest == k)
            base = min(self.components, key=lambda c: _unlikeness(c.root, roots[k]))
            to_u, v = np.linalg.solve(roots[k], base.root), _mean(base, w[alike])
            gain = to_u.T @ to_u - np.eye(len(to_u))
            blocks = [(len(own), gain[block, block]) for own, block in covariance.factors]
            inverse, pull = base.effects.covariance.plus(blocks), covariance.scaled(gain[None], v)
            v += self._noise(base.effects, inverse, len(v), rng) - inverse.times(pull.T).T
            u[alike] = covariance.scaled(np.linalg.solve(roots[alike], base.root), v)
        return u

    def _noise(
        self,
        effects: ConditionalEffects,
        inverse: BlockInverse,
        count: int,
        rng: np.random.Generator,
    ) -> Array:
        """Draws of mean 0 and covariance `inverse`, in the effects' shapes."""
        noise = inverse.sample(count, rng)
        if effects.excess_kurtosis.any():
            points, shares = _shapes(effects, slice(None))
            chance = rng.random(noise.shape)
            low, high = chance < shares[:, 0], chance > 1 - shares[:, 2]
            chosen = points[:, 0] * low + points[:, 2] * high
            return (noise + chosen * np.sqrt(inverse.first.ravel())) / np.sqrt(2)
        if effects.skewness.any():
            # Cornish and Fisher's z + γ(z² − 1)/6.
            sd = np.sqrt(variances_of(self.covariance, replace(effects, covariance=inverse)))
            bend = effects.skewness / 6
            return (noise + bend * (noise**2 / sd - sd)) / np.sqrt(1 + 2 * bend**2)
        return noise

    @cached_property
    def _third_cumulants(self) -> list[Array]:
        given = (component.effects for component in self.components)
        return [e.skewness * variances_of(self.covariance, e) ** 1.5 for e in given]

    def scores(self, rows: GroupedRows, cut: int = 0) -> MixtureScores:
        """Without any offset. An ordinal row has a score for each `cut`."""
        own = rows._replace(phi=rows.phi[:, cut])
        parts = [self._part(k, own) for k in range(len(self.components))]
        return MixtureScores(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))

    def _part(self, k: int, rows: GroupedRows) -> MixtureScores:
        component, (phi, positions, known, new) = self.components[k], rows
        effects, loadings, share = component.effects, known @ component.root, component.share
        mean = phi @ component.w_mean + np.vecdot(loadings, effects.mean[positions])
        # A known group's effect makes up for part of any change in w.
        by_w = (
            phi + np.einsum("nt,ntp->np", loadings, effects.slope[positions])
        ) @ component.w_root
        own = np.einsum("ni,nij,nj->n", loadings, effects.covariance.among(positions), loadings)
        others = np.square(by_w).sum(1) + np.square(new @ component.root).sum(1)
        if effects.excess_kurtosis.any():
            points, shares = _shapes(effects, positions[:, 0])
            means = mean[:, None] + np.sign(loadings) * np.sqrt(own / 2)[:, None] * points
            return MixtureScores(share * shares, means, np.tile((others + own / 2)[:, None], 3))
        if self.skewness is None:
            return MixtureScores(
                np.full((len(phi), 1), share), mean[:, None], (others + own)[:, None]
            )
        sd = np.sqrt(others + own).clip(min=1e-100)
        third = self.skewness.along(by_w)
        third += np.vecdot(loadings**3, self._third_cumulants[k][positions])
        shares, means, sds = SkewNormal(mean, sd, third / sd**3).as_mixture(_SKEW_NODES)
        return MixtureScores(share * shares, means, sds**2)


def by_level(
    covariance: GroupCovariance, effects: ConditionalEffects
) -> Iterator[tuple[Array, slice, Array]]:
    """For each factor: its effects' places in u, its terms, and each level's covariance."""
    for own, block in covariance.factors:
        among = effects.covariance.among(covariance.positions_of(own, block))
        yield own, block, among[:, block, block]


def variances_of(covariance: GroupCovariance, effects: ConditionalEffects) -> Array:
    blocks = by_level(covariance, effects)
    return np.concatenate([np.einsum("gii->gi", cov).ravel() for _, _, cov in blocks])


def _unlikeness(one: Array, other: Array) -> float:
    """How far two roots' covariances are from equal, as the logs of their ratios."""
    ratios = np.linalg.svd(np.linalg.solve(other, one), compute_uv=False)
    return float(np.square(np.log(ratios + 1e-300)).sum())


def _mean(component: Component, w: Array) -> Array:
    return component.effects.mean + (w - component.w_mean) @ component.effects.slope.T


def _shapes(effects: ConditionalEffects, places: Array | slice) -> tuple[Array, Array]:
    """Quadrature knows each effect's shape. Half of its variance stays Gaussian.

    The other half goes to these three points, which carry its third and fourth cumulants.
    """
    return three_points(2**1.5 * effects.skewness[places], 4 * effects.excess_kurtosis[places])
