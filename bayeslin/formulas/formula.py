"""A formula's right side, with all that it learned from the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.messages import row_at, warn
from bayeslin._util.pickling import Stored
from bayeslin.formulas.coding import Coding, refuse_non_finite
from bayeslin.formulas.expressions import COMPARISONS, Expression
from bayeslin.formulas.groups import GroupTerm

_ONE = Expression("number", value=1.0)


def are_few(marked: Array) -> bool:
    """Whether a batch's marked rows are at most a tenth of it, give or take sampling error.

    A shuffled stream's first batch may well lack so rare a kind of row, but no commoner one.
    """
    return bool(marked.sum() <= len(marked) / 10 + np.sqrt(len(marked)) / 2)


@dataclass(frozen=True)
class Formula(Stored):
    """Plain data: `text` is kept to be shown, and is not parsed again.

    It is empty for a whole table under missing="indicator". `complete` has the places of the
    columns that may lack values, but lacked none in training.
    """

    text: str
    intercept: bool
    coding: Coding
    offset: Expression | None = None
    groups: tuple[GroupTerm, ...] = ()
    complete: tuple[int, ...] = ()

    def filling(self, place: int) -> float:
        """The number that stands for a missing one in this column."""
        return next(e.operands[1].value for e in self._every("filled") if place in e.places)

    def comparisons(self, place: int) -> list[Expression]:
        """Those that read this column, each once."""
        return list(dict.fromkeys(e for e in self._every(*COMPARISONS) if place in e.places))

    def jumps(self, X: Array, moved: Array) -> Array:
        """For each row, whether any comparison comes out differently in `moved`."""
        changes = (abs(e.values(X) - e.values(moved)) > 0 for e in self._every(*COMPARISONS))
        return sum(changes, np.zeros(len(X))) > 0

    def room(self, X: Array, place: int) -> Array:
        """How far each row's number is from a zero inside a log, a root or a divisor."""
        inside = [e.operands[-1] for e in self._every("log", "log2", "log10", "sqrt", "/")]
        inside += [Expression("sum", (*e.operands, _ONE)) for e in self._every("log1p")]
        for base, power in (e.operands for e in self._every("**")):
            inside += [base] if (power.values(X) % 1).any() or power.values(X).min() < 0 else []
        with np.errstate(all="ignore"):
            distances = [abs(e.values(X) / e.slopes(X, place)) for e in inside]
        return np.fmin.reduce([np.full(len(X), np.inf), *distances])

    def _every(self, *operations: str) -> Iterator[Expression]:
        codings = self.coding, *(group.coding for group in self.groups)
        waiting = [variable.argument for coding in codings for variable in coding.variables]
        waiting += [self.offset] if self.offset else []
        while waiting:
            if (found := waiting.pop()).operation in operations:
                yield found
            waiting += found.operands

    def has_new_gaps(self, X: Array) -> Array:
        """For each row, whether it lacks a value that no training row lacked."""
        return np.isnan(X[:, self.complete]).sum(axis=1) > 0

    def check(self, X: Array, columns: Sequence[Any], to_learn: bool) -> None:
        """Refuse rows that cannot be coded. Each of `columns` is a `data.columns.Column`."""
        for column, x in zip(columns, X.T, strict=True):
            # To a formula a boolean is a category, so 0.5 would pass for false.
            if column.kind == "boolean" and (odd := (x != (x == 1)) & ~np.isnan(x)).any():
                where = f"{row_at(odd.argmax())} is {x[odd][0]:g}"
                raise ValueError(f"Column {column.name!r} must be true or false, but {where}.")
        for coding in (self.coding, *(group.coding for group in self.groups)):
            coding.check(X)
        if self.offset is not None:
            refuse_non_finite("The offset", self.offset.values(X))
        for place in self.complete:
            if (gaps := np.flatnonzero(np.isnan(X[:, place]))).size:
                problem = (
                    f"Column {columns[place].name!r} had no missing value in training, but has "
                    f"{gaps.size:,} here, the first in {row_at(gaps[0])}."
                )
                if not to_learn:
                    warn(f"{problem} They take the training mean.")
                elif are_few(self.has_new_gaps(X)):
                    warn(f"{problem} The fit has no weight for them, so their rows are left out.")
                else:
                    raise ValueError(
                        f"{problem} The fit has no weight to learn for them. Fill them in, or "
                        "start again with a first batch that has some."
                    )
