"""Checking what users pass to `partial_fit`. The first batch fixes the columns and classes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing, warn
from bayeslin.data.columns import Columns, TableLike
from bayeslin.data.matrices import is_dask
from bayeslin.data.training import (
    Training,
    read_labels,
    read_training,
    refuse_no_labels,
    sorted_classes,
)


def read_batch(
    X: TableLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    classes: ArrayLike | None,
    fitted: tuple[Columns, Array] | None,
    learn: Callable[[Any, Any], Columns],
    allow_sparse: bool,
) -> Training:
    """`fitted` is the columns and classes of the rows so far, if there were any."""
    if is_dask(X):
        raise ValueError("partial_fit takes a batch in memory. Pass a Dask collection to fit.")
    columns, known = fitted or (learn(X, sample_weight), None)
    refuse_no_labels(y, columns.owner)
    known = _classes(classes, known)
    if known is None and len(pd.unique(np.asarray(y).ravel())) == 1:
        raise ValueError("This first batch has only one class. Name them all in classes=.")
    batch = read_training(X, y, sample_weight, learn, allow_sparse, columns, known)
    spare = columns.spare_levels(batch.rows.X)
    if spare is not None and spare.any():
        raise ValueError(
            f"Row {batch.positions[spare.argmax()]} has a category unseen in training, which has "
            "no weight to learn. Start with partial_fit, which gives every declared level one."
        )
    return replace(batch, more_to_come=True)


def warn_of_no_spread(names: list[str]) -> None:
    if names:
        warn(
            "Columns that are constant in the first batch have no spread to scale their prior, so "
            f"it is in their own units: {listing(names)}. A larger first batch avoids this."
        )


def warn_of_left_out(names: list[str]) -> None:
    if names:
        warn(f"These columns were left out of the fit so far, and stay out: {listing(names)}.")


def _classes(given: Any, fitted: Array | None) -> Array | None:
    """The classes to read a batch against, or None to learn them from it."""
    if given is None:
        return fitted
    try:
        labels = list(given) if isinstance(given, set | frozenset | range | tuple) else given
        classes = sorted_classes(read_labels(labels, len(labels)))[0]
    except (TypeError, ValueError):
        raise ValueError(
            f"classes must list two or more labels of one type, none missing, not {given!r}."
        ) from None
    if fitted is not None and not np.array_equal(classes, fitted):
        raise ValueError(
            f"classes={listing(classes)} is not the same as the fit's: {listing(fitted)}."
        )
    return classes if fitted is None else fitted
