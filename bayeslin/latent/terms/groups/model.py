"""The mixed model and its training rows.

Row i has the score aᵢ = wᵀφᵢ + offsetᵢ + Σ zᵢᵀb, summed over the levels that the row belongs to.
Each level's effects are b = Λu with u ~ N(0, I). Working with u keeps every formula finite where
an sd is zero. An ordinal row has a second score, its level's gap, which no effect moves.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayeslin._util.arrays import Array, name_array
from bayeslin.latent.hyper.integrated import Hyperparameters
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.solvers.schur import BlockPattern
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.factors import Factor, check_factors, effect_positions
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.interval import PRIOR


class Kinds(NamedTuple):
    """Levels of the first factor whose rows are the same are of one kind, and so are those rows.

    Each kind is worked out once. `firsts` has the first row of each kind of row.
    """

    of_levels: Array
    of_rows: Array
    firsts: Array


@dataclass(frozen=True, eq=False)
class MixedModel:
    """`groupings` has the factor with the most effects first. `prior` is on the columns of `phi`.

    `phi` is (scores, rows, coefficients), and `likelihood` a two-class link or an `Interval`.
    A row's weight counts repeats of that row within its groups.
    """

    likelihood: Any
    prior: Quadratic
    covariance: GroupCovariance
    phi: Array
    labels: Array
    weights: Array
    offset: Array
    groupings: tuple[Factor, ...]
    # Where each search for w begins.
    start: Array

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        prior: Quadratic,
        phi: Array,
        labels: Array,
        factors: Sequence[Factor],
        weights: Array | None = None,
        offset: Array | None = None,
    ) -> Self:
        """The model on these rows, or an error that names the factor which cannot be fitted."""
        rows, width = phi.shape
        weights = np.ones(rows) if weights is None else weights
        check_factors(factors, weights)
        groupings = tuple(sorted(factors, key=lambda factor: -factor.size))
        return cls(
            likelihood,
            prior,
            GroupCovariance.of(groupings, weights, likelihood.logits_per_unit),
            phi[None],
            labels,
            weights,
            np.zeros(rows) if offset is None else offset,
            groupings,
            np.zeros(width),
        )

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return self.phi.shape[-1]

    @cached_property
    def gaps(self) -> slice:
        """The last of them are any gaps between cut points."""
        return slice(self.width - int(self.phi[1:].any(axis=(0, 1)).sum()), self.width)

    @cached_property
    def names(self) -> Array:
        """Of w and then θ."""
        return name_array([*(f"w{j}" for j in range(self.width)), *self.covariance.names])

    @property
    def without_prior(self) -> Self:
        """Less any rows that stand for a prior."""
        return replace(self, weights=self.weights * (self.labels != PRIOR))

    @property
    def effect_count(self) -> int:
        return sum(factor.size for factor in self.groupings)

    @property
    def has_scalar_effects(self) -> bool:
        """One factor with one term: the likelihood is then a product of integrals on a line."""
        return self.covariance.term_count == 1

    @cached_property
    def terms(self) -> Array:
        """zᵢ for each row, standardised."""
        return np.hstack([factor.terms for factor in self.groupings]) @ self.covariance.basis

    @property
    def term_sizes(self) -> Array:
        """Their root mean squares, which are 1 unless a slope has no intercept to centre it."""
        return np.sqrt(np.average(self.terms**2, axis=0, weights=self.weights)).clip(min=1)

    @cached_property
    def positions(self) -> Array:
        """The place in u of the effect that each entry of `terms` multiplies."""
        return effect_positions(self.groupings)

    @cached_property
    def membership(self) -> sparse.csr_array:
        """Multiplying by this sums rows within each level of the first factor."""
        first, rows = self.groupings[0], np.arange(len(self.labels))
        shape = (len(first.levels), len(rows))
        return sparse.csr_array((np.ones(len(rows)), (first.codes, rows)), shape=shape)

    @cached_property
    def pattern(self) -> BlockPattern:
        return BlockPattern(
            self.positions, self.membership, self.groupings[0].width, self.effect_count
        )

    @cached_property
    def kinds(self) -> Kinds:
        """EP refines a row of weight under 1 as that fraction, so each is a kind of its own."""
        codes, *others = (factor.codes for factor in self.groupings)
        columns = [*self.phi, self.terms, self.offset, self.labels, self.weights, *others]
        table = np.column_stack([*columns, np.arange(len(codes)) * (self.weights < 1)])
        rows = _numbered(table)
        by_level = np.split(rows[np.lexsort((rows, codes))], np.cumsum(np.bincount(codes))[:-1])
        levels = _numbered(by_level)
        rows = pd.factorize(levels[codes] * len(rows) + rows)[0]
        return Kinds(levels, rows, np.unique(rows, return_index=True)[1])

    def hyperparameters(self, guess: Array | None = None) -> Hyperparameters:
        """With, for each term, roughly the standard error of a well-measured level's effect."""
        totals = np.bincount(self.labels, self.weights, 2) + 1
        # What a row says of its score: p(1 − p) for two classes (Whitehead, 1993).
        per_row = (1 - np.sum((totals / totals.sum()) ** 3)) / 3
        codes = [factor.codes for factor in self.groupings for _ in range(factor.width)]
        rows = [
            np.bincount(c, self.weights * z**2) for c, z in zip(codes, self.terms.T, strict=True)
        ]
        information = np.array([n @ n / n.sum() for n in rows]) * per_row
        noise_sds = np.minimum(information**-0.5, 2.0) / self.likelihood.logits_per_unit
        return self.covariance.hyperparameters(noise_sds, self.term_sizes, guess)

    def effect_design(self, loadings: Array) -> sparse.csr_array:
        """V, such that Vu is the effects' share of the scores, from each row's `terms @ Λ`."""
        starts = np.arange(0, loadings.size + 1, loadings.shape[1])
        shape = (len(loadings), self.effect_count)
        return sparse.csr_array((loadings.ravel(), self.positions.ravel(), starts), shape=shape)

    def scores(self, w: Array) -> Array:
        """Without the effects, as (scores, rows), and then any axis of points."""
        scores = self.phi @ w.T
        scores[0].T[...] += self.offset
        return scores

    def row_terms(self, scores: Array, moves: Array) -> tuple[Array, Array, Array]:
        """Each row's weighted log likelihood, its gradient in the scores, and minus its Hessian.

        The effects add `moves` to the first score. After the rows may come an axis of nodes.
        """
        weights, labels = self.weights, self.labels
        if moves.ndim == 2:
            weights, labels = weights[:, None], labels[:, None]
        value, slope, curvature = self.likelihood.terms(scores[0] + moves, *scores[1:], labels)
        slope = slope.reshape(len(scores), *value.shape)
        return weights * value, weights * slope, weights * curvature.reshape(-1, *slope.shape)

    def third_derivative(self, scores: Array) -> Array:
        """The gradient in the scores of each row's weighted second derivative in the first."""
        return self.weights * np.atleast_2d(self.likelihood.third_derivative(*scores, self.labels))

    def over_nodes(
        self, phi: Array, slopes: Array, curvatures: Array, shares: Array
    ) -> tuple[Array, Array, Array]:
        """For a sum over each level's nodes, which have these `shares`, of its rows' likelihood.

        These are each row's mean slope, its mean curvature times its `phi`, and how each level's
        gradient in the coefficients of `phi` varies over its nodes, times the roots of the shares.
        """
        by_row, columns = shares[self.groupings[0].codes], np.moveaxis(phi, 2, 0)
        spread = np.array([self.membership @ np.einsum("mnz,mn->nz", slopes, c) for c in columns])
        spread = (spread - np.vecdot(spread, shares)[:, :, None]) * np.sqrt(shares)
        return np.vecdot(slopes, by_row), times(np.vecdot(curvatures, by_row), phi), spread

    def on(self, rows: Array, factor: Factor) -> Self:
        """This model on some rows, which `factor` alone groups."""
        return replace(
            self,
            phi=self.phi[:, rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            groupings=(factor,),
        )

    def pieces(self, rows: int) -> list[Self]:
        """Models on runs of levels, of about `rows` rows each, whose likelihoods multiply.

        A second factor would tie the runs together, so such a model stays whole.
        """
        if len(self.groupings) > 1 or len(self.labels) <= rows:
            return [self]
        (factor,) = self.groupings
        order = np.argsort(factor.codes, kind="stable")
        codes = factor.codes[order]
        firsts = np.unique(np.append(0, codes[rows::rows]))
        pieces = []
        for first, end in zip(firsts, [*firsts[1:], len(factor.levels)], strict=True):
            kept = order[slice(*np.searchsorted(codes, [first, end]))]
            part = factor.take(kept)
            part = replace(part, levels=part.levels[first:end], codes=part.codes - first)
            pieces.append(self.on(kept, part))
        return pieces


def _numbered(arrays: Iterable[Array]) -> Array:
    """Equal arrays get one number, in the order in which they first come."""
    return pd.factorize(np.array([own.tobytes() for own in arrays], dtype=object))[0]


def times(matrices: Array, phi: Array) -> Array:
    """Each row's matrix, (scores, scores, rows), times its Φ."""
    return reduce(np.add, (matrices[:, k, :, None] * own for k, own in enumerate(phi)))


def by_louis(phi: Array, weighted: Array, spread: Array) -> Array:
    """The Hessian `over_nodes`: the mean of the nodes' own, plus their gradients' variance."""
    return np.tensordot(spread, spread, ((1, 2), (1, 2))) - summed(phi, weighted)


def summed(left: Array, phi: Array) -> Array:
    """The sum over scores and rows of `left` times Φ."""
    return left.reshape(-1, *left.shape[2:]).T @ phi.reshape(-1, phi.shape[-1])
