"""Labelled, weighted rows, walked in blocks so that X is never copied whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from bayeslin.arrays import Array, row_slices


@dataclass(frozen=True, eq=False)
class Rows:
    """`X` may have any numeric dtype; `labels` count classes from 0; `weights` are positive."""

    X: Array
    labels: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: slice | Array) -> "Rows":
        """These rows, in float64. Never write to them: they may be the user's own memory."""
        return Rows(np.asarray(self.X[index], dtype=float), self.labels[index], self.weights[index])

    def whole(self) -> "Rows":
        return self.take(slice(None))

    def blocks(self) -> Iterator["Rows"]:
        return map(self.take, row_slices(*self.X.shape))

    def total(self, sums: Callable[["Rows"], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up, place by place, the tuple that `sums` gives for each block."""
        return reduce(
            lambda left, right: tuple(a + b for a, b in zip(left, right, strict=True)),
            map(sums, self.blocks()),
        )
