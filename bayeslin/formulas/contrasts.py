"""Which categories in a term drop their baseline, so that no feature repeats earlier ones.

A category's indicators span a constant and its contrasts. So a term spans one piece for each subset
of its categories, and it brings only the pieces that no earlier term has brought.
"""

from dataclasses import replace
from itertools import combinations
from math import prod

from bayeslin.formulas.coding import Coding
from bayeslin.formulas.variables import Indicators, Variable


def code_terms(
    variables: list[Variable],
    every_level: dict[int, tuple[str, ...]],
    terms: list[tuple[int, ...]],
    intercept: bool,
    max_weights: int,
) -> Coding:
    """`every_level` has, for each category's place, the names that include its baseline's."""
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
        if weights > max_weights:
            raise ValueError(
                f"With the term {':'.join(variables[v].label for v in term)}, the formula has "
                f"{weights:,} weights, and the limit is {max_weights:,}. Use fewer interactions "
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
