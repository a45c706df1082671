"""The posterior of the group effects, and of the scores that they enter.

A closed-form fit gives a few Gaussian components, and NUTS gives draws. Either way a row's score
is a mixture of Gaussians. A level that was not seen adds the variance zᵀΣz of a new group.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.cluster.vq import vq

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.inference.posterior import central_levels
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


def moments_of(scores: MixtureScores) -> tuple[Array, Array]:
    """Each row's mean and variance."""
    shares, means, variances = scores
    mean = np.vecdot(shares, means)
    return mean, np.vecdot(shares, variances + (means - mean[:, None]) ** 2)


@dataclass(frozen=True, eq=False)
class Component(Stored):
    """One value `root` of Λ, its probability, and the distribution of w and u given it."""

    share: float
    w_mean: Array
    w_root: Array
    root: Array
    effects: ConditionalEffects


@dataclass(frozen=True, eq=False)
class GroupEffects(ABC):
    """The joint posterior of the coefficients and the effects."""

    covariance: GroupCovariance

    def scores(self, phi: Array, factors: Sequence[Factor]) -> MixtureScores:
        """The scores of rows, without any offset. `factors` are in the model's order."""
        positions = effect_positions(factors)
        terms = stacked_terms(factors) @ self.covariance.basis
        unseen = positions == UNSEEN
        # An unseen level borrows the first level's place, where its terms count as zero.
        first = np.concatenate([own[0] for own in self.covariance.places])
        return self._scores(
            phi, np.where(unseen, first, positions), terms * ~unseen, terms * unseen
        )

    @abstractmethod
    def _scores(self, phi: Array, positions: Array, known: Array, new: Array) -> MixtureScores:
        """`known` and `new` are the terms of the levels that were seen, and of the others."""

    @property
    @abstractmethod
    def cells_per_row(self) -> int:
        """How many numbers `scores` makes for a row."""

    @property
    @abstractmethod
    def w_mean(self) -> Array: ...

    @property
    @abstractmethod
    def mean_cov(self) -> Array:
        """The posterior mean of Σ."""

    @cached_property
    def moments(self) -> Array:
        """The mean and the sd of each effect b, laid out as u is, in the user's units."""
        mean, variance = self._by_effect(moments_of)
        return np.array([mean, np.sqrt(variance)])

    def intervals(self, prob: float) -> Array:
        """The ends of each effect's central interval, likewise."""
        return self._by_effect(lambda scores: [scores.quantile(p) for p in central_levels(prob)])

    def _by_effect(self, summary: Callable[[MixtureScores], Any]) -> Array:
        covariance, found = self.covariance, []
        first = np.concatenate([own[0] for own in covariance.places])
        units = covariance.basis
        for own, block in zip(covariance.places, covariance.blocks, strict=True):
            for levels in row_slices(len(own), own.shape[1] * self.cells_per_row):
                # An effect is the score of a row that has that one term and nothing else.
                terms = np.tile(units[block], (len(own[levels]), 1))
                positions = np.tile(first, (len(terms), 1))
                positions[:, block] = np.repeat(own[levels], own.shape[1], axis=0)
                phi = np.zeros((len(terms), len(self.w_mean)))
                found.append(np.array(summary(self._scores(phi, positions, terms, 0 * terms))))
        return np.hstack(found)


@dataclass(frozen=True, eq=False)
class AtMean:
    """The plug-in scores of `effects`. A new group's effect is still averaged over."""

    effects: GroupEffects
    cells_per_row = 1

    def scores(self, phi: Array, factors: Sequence[Factor]) -> MixtureScores:
        effects, positions, terms = self.effects, effect_positions(factors), stacked_terms(factors)
        known = np.where(positions == UNSEEN, 0.0, terms)
        new = (terms - known) @ effects.covariance.basis
        mean = phi @ effects.w_mean + np.vecdot(known, effects.moments[0][positions])
        variance = np.vecdot(new @ effects.mean_cov, new)
        return MixtureScores(np.ones((len(phi), 1)), mean[:, None], variance[:, None])


@dataclass(frozen=True, eq=False)
class MixtureEffects(GroupEffects):
    """`skewness` is that of the coefficients, in the coordinates behind each `w_root`."""

    components: tuple[Component, ...]
    skewness: Skewness | None = None

    @property
    def cells_per_row(self) -> int:
        return _SKEW_NODES * len(self.components) + len(self.w_mean) * self.covariance.term_count

    @property
    def w_mean(self) -> Array:
        return np.sum([c.share * c.w_mean for c in self.components], axis=0)

    @property
    def mean_cov(self) -> Array:
        return np.sum([c.share * c.root @ c.root.T for c in self.components], axis=0)

    def given(
        self, w: Array, theta: Array, rng: np.random.Generator, spread: float = 1.0
    ) -> "SampledEffects":
        """These draws of w and θ, each with a draw of u, whose noise `spread` scales.

        The nearest component, at Λ₀, stands for the likelihood. In its coordinates v = Λ₀⁻¹Λu,
        another Λ changes only the prior's precision. All factors take that change together, so
        that their effects still make up for one another and for w. Draws of like Λ share the work.
        """
        covariance, first = self.covariance, self.components[0]
        if len(self.components) == 1:
            noise = self._noise(first.effects, first.effects.covariance, len(w), rng)
            return SampledEffects(covariance, w, theta, _mean(first, w) + spread * noise)
        roots, u = covariance.root(theta), np.empty((len(w), len(first.effects.mean)))
        factors = list(zip(covariance.places, covariance.blocks, strict=True))
        affordable = _FACTORING_WORK // (1 + len(first.effects.covariance.rest) ** 3)
        nearest = vq(theta, theta[: np.clip(affordable, _FEWEST_FACTORINGS, _MOST_FACTORINGS)])[0]
        for k in np.unique(nearest):
            alike = np.flatnonzero(nearest == k)
            base = min(self.components, key=lambda c: _unlikeness(c.root, roots[k]))
            to_u, v = np.linalg.solve(roots[k], base.root), _mean(base, w[alike])
            gain, pull = to_u.T @ to_u - np.eye(len(to_u)), np.empty_like(v)
            inverse = base.effects.covariance.plus([(len(own), gain[b, b]) for own, b in factors])
            for own, block in factors:
                pull[:, own] = v[:, own] @ gain[block, block]
            v += self._noise(base.effects, inverse, len(v), rng) - inverse.times(pull.T).T
            to_u = np.linalg.solve(roots[alike], base.root)
            for own, block in factors:
                u[alike[:, None, None], own] = v[:, own] @ to_u[:, block, block].mT
        return SampledEffects(covariance, w, theta, u)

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

    def _scores(self, phi: Array, positions: Array, known: Array, new: Array) -> MixtureScores:
        parts = [self._part(k, phi, positions, known, new) for k in range(len(self.components))]
        return MixtureScores(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))

    def _part(
        self, k: int, phi: Array, positions: Array, known: Array, new: Array
    ) -> MixtureScores:
        component = self.components[k]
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
    first = np.concatenate([own[0] for own in covariance.places])
    for own, block in zip(covariance.places, covariance.blocks, strict=True):
        positions = np.tile(first, (len(own), 1))
        positions[:, block] = own
        yield own, block, effects.covariance.among(positions)[:, block, block]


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


@dataclass(frozen=True, eq=False)
class SampledEffects(GroupEffects):
    """Draws of w, θ and u, each with a row per draw."""

    w: Array
    theta: Array
    u: Array

    @property
    def cells_per_row(self) -> int:
        return len(self.w)

    @cached_property
    def w_mean(self) -> Array:
        return self.w.mean(axis=0)

    @cached_property
    def roots(self) -> Array:
        return self.covariance.root(self.theta)

    def in_user_units(self, factor: int, u: Array) -> Array:
        """One factor's effects b = Λu, from u as (draws, levels, terms)."""
        block = self.covariance.blocks[factor]
        return u @ (self.covariance.basis @ self.roots)[:, block, block].mT

    @cached_property
    def mean_cov(self) -> Array:
        return (self.roots @ self.roots.mT).mean(axis=0)

    def _scores(self, phi: Array, positions: Array, known: Array, new: Array) -> MixtureScores:
        roots, means = self.roots, phi @ self.w.T
        variances = np.zeros_like(means)
        for term, column in enumerate(roots.transpose(2, 1, 0)):
            means += (known @ column) * self.u.T[positions[:, term]]
            variances += (new @ column) ** 2
        return MixtureScores(np.broadcast_to(1 / len(roots), means.shape), means, variances)
