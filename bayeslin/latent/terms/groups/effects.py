"""A closed form's posterior of the group effects: a few components, each at one value of θ."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.vq import vq

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.inference.skew_normal import MIXED, SkewNormal
from bayeslin.inference.skewness import Skewness
from bayeslin.latent.scores import MixtureScores
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.factors import UNSEEN, Factor, effect_positions
from bayeslin.latent.terms.groups.marginal import ConditionalEffects

# The effects' precision is factored at no more values of Λ than this, and fewer if it is large.
_MOST_FACTORINGS, _FEWEST_FACTORINGS, _FACTORING_WORK = 200, 16, 10**10
# A level whose rows add less than this to its precision says too little to tell where it is.
_LEAST_INFORMATION = 0.02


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
        terms = np.hstack([factor.terms for factor in factors]) @ covariance.basis
        unseen = (positions := effect_positions(factors)) == UNSEEN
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
        return MIXED * len(self.components) + width * self.covariance.term_count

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
            return _mean(first, w) + spread * first.effects.covariance.sample(len(w), rng)
        roots, u = covariance.root(theta), np.empty((len(w), len(first.effects.mean)))
        affordable = _FACTORING_WORK // (1 + len(first.effects.covariance.rest) ** 3)
        places = self._places(roots)
        bases = self._places(np.array([c.root for c in self.components]))
        seeds = _spread_out(places, np.clip(affordable, _FEWEST_FACTORINGS, _MOST_FACTORINGS))
        cells = vq(places, places[seeds])[0]
        for alike in (np.flatnonzero(cells == k) for k in np.unique(cells)):
            j = int(np.argmin(np.linalg.norm(bases - places[alike].mean(axis=0), axis=1)))
            base = self.components[j]
            # Next to Λ₀ a far smaller sd is as good as zero, and would only lose digits.
            middle = _at_least(roots[alike].mean(axis=0), np.diag(base.root) / 30)
            to_u, v = np.linalg.solve(middle, base.root), _mean(base, w[alike])
            gain = to_u.T @ to_u - np.eye(len(to_u))
            blocks = [(len(own), gain[block, block]) for own, block in covariance.factors]
            inverse = base.effects.covariance.plus(blocks)
            v -= inverse.solve(covariance.scaled(gain[None], v).T).T
            pull = v + covariance.scaled(gain[None], v) - base.effects.mean
            v += self._skewed(j, inverse, inverse.sample(len(v), rng), pull)
            # At a draw's own Λ, what the data fix keeps its b, and what they do not keeps its u.
            move = covariance.scaled(np.linalg.solve(base.root, roots[alike]) @ to_u, v) - v
            v += inverse.solve(covariance.scaled((to_u.T @ to_u)[None], move).T).T
            own = _at_least(roots[alike], np.diag(middle) / 10)
            u[alike] = covariance.scaled(np.linalg.solve(own, base.root), v)
        return u

    def _places(self, roots: Array) -> Array:
        """Λ's entries, on a log scale where they are large, and spread more by more levels."""
        entries, usual = self.covariance.entries, np.median([c.root for c in self.components], 0)
        sizes = np.linalg.norm(usual, axis=1)[entries[0]] / 2
        return np.arcsinh(roots[:, *entries] / sizes) * np.sqrt(self.covariance.levels_by_entry)

    def _skewed(self, j: int, inverse: BlockInverse, noise: Array, pull: Array) -> Array:
        """Gaussian `noise` of covariance `inverse`, bent by each level's third derivative.

        The likelihood's slope makes up for the change `pull` in the prior's, which tells how far
        the level's scores have moved. There its curvature is another, and so the effect has another
        mean and spread. That is slight in one level, but alike in all, so a sum over them feels it.
        """
        if not (skewness := self.components[j].effects.skewness).any():
            return noise
        covs = list(by_level(self.covariance, inverse))
        before, now = self._variances[j], _diagonals(covs)
        moved = -pull / np.maximum(1 / before - 1, _LEAST_INFORMATION)
        third = skewness * now / before**1.5
        widening = (third * moved).clip(-1, 1)
        # Cornish and Fisher's z + γ(z² − 1)/6.
        bent = (noise + third / 6 * (noise**2 - now)) / np.sqrt(1 + third**2 * now / 18)
        mean = widening**2 / np.where(third, third, 1) + third * (now - before)
        pulls = (mean / 2 + bent * np.exp(widening / 2) - noise) / now
        # A direction with no variance must gain none. So a level's other effects follow, and the
        # largest factor moves given the others.
        each = zip(self.covariance.factors, [inverse.first, *covs[1:]], strict=True)
        moves = [np.matvec(cov, pulls[:, own]).reshape(len(noise), -1) for (own, _), cov in each]
        if moves[1:]:
            moves[0] -= np.hstack(moves[1:]) @ inverse.coupling.T
        return noise + np.hstack(moves)

    @cached_property
    def _variances(self) -> list[Array]:
        return [variances_of(self.covariance, c.effects.covariance) for c in self.components]

    def scores(self, rows: GroupedRows, cut: int = 0) -> MixtureScores:
        """Without any offset. An ordinal row has a score for each `cut`."""
        own = rows._replace(phi=rows.phi[:, cut])
        parts = [self._part(k, own) for k in range(len(self.components))]
        return MixtureScores(*(np.hstack(arrays) for arrays in zip(*parts, strict=True)))

    def _part(self, k: int, rows: GroupedRows) -> MixtureScores:
        component, (phi, positions, known, new) = self.components[k], rows
        effects, loadings, share = component.effects, known @ component.root, component.share
        mean = phi @ component.w_mean + np.einsum("ni,ni->n", loadings, effects.mean[positions])
        # A known group's effect makes up for part of any change in w.
        by_w = (
            phi + np.einsum("nt,ntp->np", loadings, effects.slope.take(positions, 0))
        ) @ component.w_root
        among = effects.covariance.among(positions)
        with_score, unseen = np.einsum("nij,nj->ni", among, loadings), new @ component.root
        own = np.einsum("ni,ni->n", loadings, with_score)
        others = np.einsum("ni,ni->n", by_w, by_w) + np.einsum("ni,ni->n", unseen, unseen)
        if effects.excess_kurtosis.any():
            # Quadrature knows each effect's shape. Half of its variance stays Gaussian, and the
            # other half goes to three points, which carry its third and fourth cumulants.
            shape = 2**1.5 * effects.skewness, 4 * effects.excess_kurtosis
            points, shares = _three_points(*(moment[positions[:, 0]] for moment in shape))
            means = mean[:, None] + np.sign(loadings) * np.sqrt(own / 2)[:, None] * points
            return MixtureScores(share * shares, means, np.tile((others + own / 2)[:, None], 3))
        if self.skewness is None:
            return MixtureScores(
                np.full((len(phi), 1), share), mean[:, None], (others + own)[:, None]
            )
        sd = np.sqrt(others + own).clip(min=1e-100)
        third = self.skewness.along(by_w)
        third += _third_cumulant(among, effects.skewness[positions], with_score)
        shares, means, sds = SkewNormal(mean, sd, third / sd**3).as_mixture()
        return MixtureScores(share * shares, means, sds**2)


def _third_cumulant(cov: Array, skewness: Array, with_score: Array) -> Array:
    """Of each row's score, from its effects' own skewness and their covariances with it.

    A cubic term in one effect skews anything else by the cube of their correlation. So where a
    unit's effect makes up for its region's, their sum is not skewed by either.
    """
    sds = np.sqrt(np.einsum("nii->ni", cov))
    correlations, moves = cov / sds[:, None] / sds[..., None], with_score / sds
    cubes = correlations**2 * correlations + 1e-9 * np.eye(sds.shape[1])
    return np.vecdot(np.linalg.solve(cubes, skewness[..., None])[..., 0], moves**2 * moves)


def by_level(covariance: GroupCovariance, inverse: BlockInverse) -> Iterator[Array]:
    """For each factor, the covariance of each level's effects."""
    for own, block in covariance.factors:
        yield inverse.among(covariance.positions_of(own, block))[:, block, block]


def variances_of(covariance: GroupCovariance, inverse: BlockInverse) -> Array:
    return _diagonals(by_level(covariance, inverse))


def _diagonals(blocks: Iterable[Array]) -> Array:
    return np.concatenate([np.einsum("gii->gi", cov).ravel() for cov in blocks])


def _at_least(roots: Array, least: Array) -> Array:
    return np.where(np.eye(len(least)), np.maximum(roots, least), roots)


def _spread_out(places: Array, count: int) -> Array:
    """So many of these points, each as far as can be from those before it."""
    chosen, distances = [], np.full(len(places), np.inf)
    for _ in range(min(count, len(places))):
        chosen.append(np.argmax(distances))
        distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return np.array(chosen)


def _mean(component: Component, w: Array) -> Array:
    return component.effects.mean + (w - component.w_mean) @ component.effects.slope.T


def _three_points(skewness: Array, excess_kurtosis: Array) -> tuple[Array, Array]:
    """Points and weights, on a new last axis, with mean 0, variance 1 and these moments."""
    kurtosis = np.maximum(3 + excess_kurtosis, 1.01 + skewness**2)  # No distribution has less.
    half_gap = np.sqrt(kurtosis - 0.75 * skewness**2)
    low, high = skewness / 2 - half_gap, skewness / 2 + half_gap
    below, above = -1 / (2 * half_gap * low), 1 / (2 * half_gap * high)
    points = np.stack([low, np.zeros_like(low), high], axis=-1)
    return points, np.stack([below, 1 - below - above, above], axis=-1)
