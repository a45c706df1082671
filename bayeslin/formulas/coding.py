"""From the user's columns to named features, each a product of variables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, combinations, pairwise, product, starmap
from math import prod

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.messages import row_at, warn
from bayeslin._util.pickling import Stored
from bayeslin.formulas.smooths import Level, Smooth
from bayeslin.formulas.terms import MAX_WEIGHTS
from bayeslin.formulas.variables import Indicators, Spline, Variable


@dataclass(frozen=True)
class Coding(Stored):
    """Each term lists places in `variables`. X is a matrix as `Columns.read` gives it.

    Every row is coded on its own, so X may be any block of rows.
    """

    variables: tuple[Variable, ...]
    terms: tuple[tuple[int, ...], ...]

    @cached_property
    def widths(self) -> list[int]:
        return [prod(len(self.variables[v].names) for v in term) for term in self.terms]

    @cached_property
    def names(self) -> list[str]:
        """Within a term the first variable changes fastest, as in R."""
        return [
            ":".join(reversed(parts))
            for term in self.terms
            for parts in product(*(self.variables[v].names for v in reversed(term)))
        ]

    @cached_property
    def smooths(self) -> list[tuple[Smooth, slice]]:
        """Each with the places of its features, which come after all the others."""
        firsts = ((self.variables[term[0]], span) for term, span in self._spans())
        return [(first, span) for first, span in firsts if isinstance(first, Smooth)]

    def features(self, X: Array) -> Array:
        """Shape (rows, features)."""
        bases = [variable.values(X) for variable in self.variables]
        features = np.empty((sum(self.widths), len(X)))
        for term, span in self._spans():
            features[span] = reduce(_interact, (bases[v] for v in term))
        return features.T

    def slopes(self, X: Array, place: int) -> tuple[Array, Array]:
        """Which features use one column, and their derivatives along it as (rows, those)."""
        moving = {
            v: variable.derivative(variable.argument.values(X)) * variable.argument.slopes(X, place)
            for v, variable in enumerate(self.variables)
            if place in variable.argument.direct_places
        }
        used, slopes = [np.empty(0, int)], [np.empty((0, len(X)))]
        for term, span in self._spans():
            if changing := [v for v in term if v in moving]:
                bases = {v: self.variables[v].values(X) for v in term}
                # The product rule.
                parts = ([moving[v] if v == c else bases[v] for v in term] for c in changing)
                slopes.append(np.sum([reduce(_interact, factors) for factors in parts], axis=0))
                used.append(np.arange(span.start, span.stop))
        return np.concatenate(used), np.concatenate(slopes).T

    def _spans(self) -> Iterator[tuple[tuple[int, ...], slice]]:
        """Each term, with the places of its features."""
        return zip(self.terms, starmap(slice, pairwise([0, *accumulate(self.widths)])), strict=True)

    def check(self, X: Array) -> None:
        """Refuse rows that cannot be coded, and warn of those that a spline must extrapolate to."""
        for variable in self.variables:
            x = variable.argument.values(X)
            category = variable.category if isinstance(variable, Level) else variable
            if not (isinstance(category, Indicators) and category.shares):
                refuse_non_finite(variable.label, x)
            if type(variable) is Spline:
                low, high = variable.knots[0], variable.knots[-1]
                if (outside := np.flatnonzero((x < low) | (x > high))).size:
                    warn(
                        f"{variable.label} was fitted from {low:g} to {high:g}, but "
                        f"{row_at(outside[0])} has {x[outside[0]]:g}. "
                        "A spline is unreliable out there."
                    )


def refuse_non_finite(label: str, x: Array) -> None:
    if not np.isfinite(x).all():
        row = np.flatnonzero(~np.isfinite(x))[0]
        raise ValueError(
            f"{label} has no finite value in {row_at(row)}, as happens with the log of 0, a "
            "division by 0 or a missing category. Change the formula, or drop the row."
        )


def _interact(fast: Array, slow: Array) -> Array:
    return (slow[:, None] * fast).reshape(len(slow) * len(fast), fast.shape[1])


def code_terms(
    variables: list[Variable],
    every_level: dict[int, tuple[str, ...]],
    terms: list[tuple[int, ...]],
    intercept: bool,
) -> Coding:
    """Drop a category's baseline wherever a feature would otherwise repeat earlier ones.

    A category's indicators span a constant and its contrasts. So a term spans one piece for each
    subset of its categories, and it brings only the pieces that no earlier term has brought.
    `every_level` has, for each category's place, the names that include its baseline's.
    """
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    coded: list[list[tuple[int, bool]]] = []
    weights = int(intercept)
    for term in terms:
        categories = [v for v in term if v in every_level]
        numbers = frozenset(term).difference(categories)
        pieces = [
            piece
            for size in range(len(categories) + 1)
            for subset in combinations(categories, size)
            if (piece := numbers.union(subset)) not in spanned
        ]
        spanned.update(pieces)
        weights += sum(prod(len(variables[v].names) for v in piece) for piece in pieces)
        if weights > MAX_WEIGHTS:
            raise ValueError(
                f"With the term {':'.join(variables[v].label for v in term)}, the formula has "
                f"{weights:,} weights, and the limit is {MAX_WEIGHTS:,}. Use fewer interactions "
                "or category levels."
            )
        for contrasted, whole in _joined(pieces, categories):
            coded.append([(v, v in whole) for v in term if v in contrasted | whole])

    def variable(v: int, whole: bool) -> Variable:
        found = variables[v]
        if whole and isinstance(found, Indicators):
            return replace(found, names=every_level[v], has_baseline=False)
        return found

    places = {use: k for k, use in enumerate(dict.fromkeys(use for t in coded for use in t))}
    return Coding(
        tuple(variable(*use) for use in places),
        tuple(tuple(places[use] for use in term) for term in coded),
    )


def _joined(
    pieces: list[frozenset[int]], categories: list[int]
) -> list[tuple[frozenset[int], frozenset[int]]]:
    """Join each piece that has a category's contrasts to the one that lacks only them.

    Together they are that category's every level. A result is (other variables, whole categories).
    """
    joined = {(piece, frozenset[int]()): rank for rank, piece in enumerate(pieces)}
    while True:
        pairs = (
            (rest, whole, v)
            for rest, whole in sorted(joined, key=joined.__getitem__)
            for v in categories
            if v not in rest and (rest | {v}, whole) in joined
        )
        if (pair := next(pairs, None)) is None:
            return sorted(joined, key=joined.__getitem__)
        rest, whole, v = pair
        del joined[rest, whole]
        joined[rest, whole | {v}] = joined.pop((rest | {v}, whole))
