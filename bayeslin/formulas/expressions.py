"""Arithmetic on a table's columns, held as data. Only what `OPERATIONS` lists is ever computed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored

COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def _compare(test: np.ufunc, a: Array, b: Array) -> Array:
    return np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


# Each operation, and then its derivative with respect to each operand.
OPERATIONS: dict[str, tuple[Callable[..., Any], ...]] = {
    "minus": (np.negative, lambda a: -1.0),
    "*": (np.multiply, lambda a, b: b, lambda a, b: a),
    "/": (np.divide, lambda a, b: 1 / b, lambda a, b: -a / b**2),
    "**": (np.power, lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a)),
    "log": (np.log, lambda a: 1 / a),
    "log1p": (np.log1p, lambda a: 1 / (1 + a)),
    "log2": (np.log2, lambda a: 1 / (a * np.log(2))),
    "log10": (np.log10, lambda a: 1 / (a * np.log(10))),
    "abs": (np.abs, np.sign),
    "exp": (np.exp, np.exp),
    "sqrt": (np.sqrt, lambda a: 0.5 / np.sqrt(a)),
    "filled": (lambda a, b: np.where(np.isnan(a), b, a), lambda a, b: ~np.isnan(a), lambda a, b: 0),
    "missing": (lambda a: np.isnan(a).astype(float), lambda a: 0.0),
    **{
        sign: (partial(_compare, test), lambda a, b: 0.0, lambda a, b: 0.0)
        for sign, test in COMPARISONS.items()
    },
}


@dataclass(frozen=True)
class Expression(Stored):
    """A "number", the "column" at the place `value`, a "sum", or one of `OPERATIONS`."""

    operation: str
    operands: tuple["Expression", ...] = ()
    value: float = 0

    @property
    def places(self) -> frozenset[int]:
        """The columns that it reads."""
        if self.operation == "column":
            return frozenset([int(self.value)])
        return frozenset().union(*(operand.places for operand in self.operands))

    @property
    def direct_places(self) -> frozenset[int]:
        """The columns that it reads outside comparisons, which have no slope and no levels."""
        if self.operation in COMPARISONS:
            return frozenset()
        parts = [operand.direct_places for operand in self.operands]
        return frozenset().union(*parts) if parts else self.places

    def values(self, X: Array) -> Array:
        """A number per row. Outside a function's domain it is not finite."""
        if self.operation == "column":
            # A wide table has thousands of these, and the rest would take most of their time.
            return self._values(X)
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._values(X), len(X))

    def _values(self, X: Array) -> Any:
        if self.operation == "column":
            return X[:, int(self.value)].astype(float, copy=False)
        if self.operation == "number":
            return np.float64(self.value)
        operands = [operand._values(X) for operand in self.operands]
        if self.operation == "sum":
            return reduce(np.add, operands)
        return self._rules()[0](*operands)

    def slopes(self, X: Array, place: int) -> Array:
        """Each row's derivative with respect to one column, by the chain rule."""
        if self.operation == "column" or place not in self.places:
            return np.full(len(X), float(place in self.places))
        if self.operation == "sum":
            return reduce(np.add, (operand.slopes(X, place) for operand in self.operands))
        values = [operand.values(X) for operand in self.operands]
        with np.errstate(all="ignore"):
            links = (
                derivative(*values) * operand.slopes(X, place)
                for derivative, operand in zip(self._rules()[1:], self.operands, strict=True)
                if place in operand.places
            )
            return reduce(np.add, links)

    def _rules(self) -> tuple[Callable[..., Any], ...]:
        rules = OPERATIONS.get(self.operation, ())
        # NumPy would take an operand too many as the array to write into.
        if len(rules) != 1 + len(self.operands):
            raise ValueError(f"A formula cannot compute {self.operation!r}: it has been altered.")
        return rules
