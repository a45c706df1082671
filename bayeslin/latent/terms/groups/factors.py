"""Grouping factors: where each row finds its effects, and which factors cannot be fitted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing

UNSEEN = -1


@dataclass(frozen=True, eq=False)
class Factor:
    """One `(terms | name)` of a formula, on some rows.

    Row i belongs to `levels[codes[i]]`, or to a new level if its code is `UNSEEN`. Its score
    gains `terms[i] @ b`, where b holds that level's effect for each of `term_names`. `parts`
    has the formula's terms that make those columns: each one's variables, and its width.
    """

    name: str
    levels: Array
    codes: Array
    term_names: Array
    terms: Array
    parts: tuple[tuple[frozenset[int], int], ...]

    @property
    def width(self) -> int:
        return len(self.term_names)

    @property
    def size(self) -> int:
        """The number of effects."""
        return len(self.levels) * self.width

    def take(self, rows: Array | slice) -> Self:
        return replace(self, codes=self.codes[rows], terms=self.terms[rows])

    def standardising(self, weights: Array) -> tuple[Array, list[int]]:
        """A matrix that standardises `terms`, and the sizes of their families, in order.

        Each part is freed of the parts that it is a product of, the constant among them, and then
        whitened. So a change of origin does nothing to it, and one of baseline only rotates it.
        """
        shares, basis, sizes = weights / weights.sum(), np.eye(self.width), []
        variables: list[frozenset[int]] = []
        for own, width in self.parts:
            part = slice(len(variables), len(variables) + width)
            columns = self.terms[:, part]
            if margins := [j for j, other in enumerate(variables) if other < own]:
                lower = self.terms @ basis[:, margins] * np.sqrt(shares)[:, None]
                slopes = np.linalg.lstsq(lower, columns * np.sqrt(shares)[:, None])[0]
                basis[:, part] -= basis[:, margins] @ slopes
                left = self.terms @ basis[:, part]
                root = np.linalg.cholesky(left.T * shares @ left)
                basis[:, part] = basis[:, part] @ np.linalg.inv(root).T
            else:
                spread = np.sqrt(shares @ (columns - shares @ columns) ** 2)
                basis[:, part] /= np.where(np.ptp(columns, axis=0) > 0, spread, 1.0)
            sizes += [width] if margins else [1] * width
            # An indicator for every level of a category stands in for the constant.
            variables += [frozenset() if (columns.sum(axis=1) == 1).all() else own] * width
        return basis, sizes


def effect_positions(factors: Sequence[Factor]) -> Array:
    """For each row and term, the place of its effect, or `UNSEEN`.

    Effects are laid out factor by factor, then level by level, then term by term.
    """
    blocks, start = [], 0
    for factor in factors:
        codes = factor.codes[:, None].astype(np.intp)
        places = start + codes * factor.width + np.arange(factor.width)
        blocks.append(np.where(codes == UNSEEN, UNSEEN, places))
        start += factor.size
    return np.hstack(blocks)


def variable_prefixes(names: Sequence[str]) -> list[str]:
    """Distinct names for the factors' variables, without the marks that PyMC and netCDF reserve."""
    plain = [re.sub("[/:]", "_", name) for name in names]
    return [name if name not in plain[:k] else f"{name}_{k}" for k, name in enumerate(plain)]


# The factors after the largest share one dense matrix, which is inverted at every step.
MAX_DENSE_EFFECTS = 5000


def check_two_classes(classes: int) -> None:
    if classes > 2:
        raise ValueError(
            "Group effects need two classes. With more, each group would need a correlated effect "
            "for every class, which is not implemented. Fit one class against the rest or, for "
            "ordered classes, use OrdinalRegression."
        )


def check_factors(factors: Sequence[Factor], weights: Array) -> None:
    for factor in factors:
        # Only in rows that are passed as those of an earlier fit.
        if (new := np.flatnonzero(factor.codes == UNSEEN)).size:
            raise ValueError(f"Row {new[0]} has a level of {factor.name!r} that the fit lacks.")
    counted = [factor.take(weights > 0) for factor in factors]
    for factor in counted:
        _check_levels(factor, weights[weights > 0])
        _check_slopes(factor)
    for first, second in combinations(counted, 2):
        _check_distinct(first, second)
    smaller = sorted(factors, key=lambda factor: -factor.size)[1:]
    if (count := sum(factor.size for factor in smaller)) > MAX_DENSE_EFFECTS:
        raise ValueError(
            f"The factors after the largest ({listing(f.name for f in smaller)}) have {count:,} "
            f"effects, and the limit is {MAX_DENSE_EFFECTS:,}. Merge rare levels, or drop a factor."
        )


def _check_levels(factor: Factor, weights: Array) -> None:
    rows = np.bincount(factor.codes)
    if np.count_nonzero(rows) < 2:
        raise ValueError(
            f"The factor {factor.name!r} has only one level, so there is no spread between groups "
            "to estimate. Remove its term."
        )
    if rows.max() == 1 and weights.max() <= 1:
        raise ValueError(
            f"The factor {factor.name!r} has a level for every row. One binary outcome cannot "
            "tell a group's effect from chance. Remove its term, or group the rows more coarsely."
        )


def _check_slopes(factor: Factor) -> None:
    one_row = np.zeros(len(factor.levels), dtype=np.intp)
    one_row[factor.codes] = np.arange(len(factor.codes))
    varies = (factor.terms != factor.terms[one_row[factor.codes]]).any(axis=0)
    for name in factor.term_names[~varies]:
        if name != "intercept":
            raise ValueError(
                f"The slope {name!r} never varies within a level of the factor {factor.name!r}, so "
                "no group has a slope of its own to estimate. Keep it as an ordinary term, "
                "outside the brackets."
            )
    if np.linalg.matrix_rank(factor.terms / np.abs(factor.terms).max(axis=0)) < factor.width:
        raise ValueError(
            f"The terms {listing(factor.term_names)} of the factor {factor.name!r} are collinear, "
            "so their effects cannot be told apart. Remove the repeats."
        )


def _check_distinct(first: Factor, second: Factor) -> None:
    shared = sorted(set(first.term_names) & set(second.term_names))
    cells = len(np.unique(first.codes.astype(np.int64) * len(second.levels) + second.codes))
    if shared and cells == len(np.unique(first.codes)) == len(np.unique(second.codes)):
        raise ValueError(
            f"The factors {first.name!r} and {second.name!r} group the rows in the same way, so "
            f"their effects for {listing(shared)} cannot be told apart. Remove one of them."
        )
