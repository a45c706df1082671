"""Rows as the user gave them, kept so that a fit can be judged on them later."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.data.columns import TableLike, as_given, take_rows
from bayeslin.data.training import (
    class_codes,
    declared_order,
    read_labels,
    read_weights,
    refuse_misaligned,
)

# The key in a table's `attrs` under which its reader says which rows and columns it left out.
OMISSIONS = "bayeslin omissions"
# The heading there for rows with missing values.
DROPPED = "Rows dropped"


@dataclass(frozen=True, eq=False)
class Sample(Stored):
    """`X` is the user's table or array, before any pipeline.

    Rows of weight zero are gone, and `positions` says where each of the others stood. An ordered
    `y` stays a categorical.
    """

    X: Any
    y: Array | None
    weights: Array
    positions: Array

    @classmethod
    def read(
        cls, X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None = None
    ) -> Self:
        table = as_given(X, allow_sparse=True)
        weights = read_weights(sample_weight, table.shape[0])
        refuse_misaligned(X, y=y, sample_weight=sample_weight)
        kept = np.flatnonzero(weights)
        labels = None if y is None else read_labels(y, table.shape[0])[kept]
        if (order := declared_order(y)) is not None:
            labels = pd.Categorical(labels, order, ordered=True)
        return cls(take_rows(table, kept), labels, weights[kept], kept)

    @property
    def row_names(self) -> Array:
        """The table's own row labels, or else each row's position from 0."""
        return self.X.index.to_numpy() if isinstance(self.X, pd.DataFrame) else self.positions

    @property
    def omissions(self) -> dict[str, str]:
        return self.X.attrs.get(OMISSIONS, {}) if isinstance(self.X, pd.DataFrame) else {}

    def codes(self, classes: Array, name: str = "y") -> Array:
        """Each label's place in `classes`."""
        return class_codes(np.asarray(self.y), classes, name)


@contextmanager
def needing_training_data(caller: str) -> Iterator[None]:
    """Say, before any complaint about the data inside, which data were wanted."""
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"{caller} needs the X, y and sample_weight that the fit was made from. {error}"
        ) from None
