"""Checking what users pass to `fit` and `partial_fit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from bayeslin._util.arrays import Array
from bayeslin._util.messages import labelling_rows, listing, row_at, warn
from bayeslin.data.columns import (
    Columns,
    TableLike,
    as_given,
    from_arrow,
    named_table,
    row_labels,
    take_rows,
)
from bayeslin.data.matrices import ChosenRows, is_mapped
from bayeslin.data.rows import Rows

# With fewer rows than this, values that all differ say nothing.
FEW_ROWS = 10


@dataclass(frozen=True, eq=False)
class Training:
    """Checked training data. `positions` says where each row stood in the user's X.

    With `more_to_come` these rows are only a first batch, so a constant column may vary yet.
    """

    columns: Columns
    classes: Array
    rows: Rows
    positions: Array | range
    more_to_come: bool = False
    # For a model of ordered classes, each one's place in the order.
    ranks: tuple[int, ...] = ()


def read_training(
    X: TableLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    learn: Callable[[Any, Any], Columns],
    allow_sparse: bool,
    classes: Array | None = None,
) -> Training:
    """`learn` makes the columns from a table and its weights."""
    with labelling_rows(row_labels(X)):
        columns = learn(X, sample_weight)
        values: Any = columns.read(X, allow_sparse, to_learn=True)
        labels = read_labels(y, values.shape[0])
        weights = read_weights(sample_weight, len(labels))
    refuse_misaligned(X, y=y, sample_weight=sample_weight)
    if columns.formula and columns.formula.complete:
        # Filled in, a later batch's new gaps would bias the fit. Leaving their rows out does not.
        weights = np.where(columns.formula.has_new_gaps(values), 0.0, weights)
    positions: Array | range = range(len(labels))
    if not weights.all():
        # A row of weight zero is dropped, so it brings neither a class nor a category.
        positions = np.flatnonzero(weights)
        labels, weights = labels[positions], weights[positions]
        if not columns.are_features:
            kept = take_rows(as_given(X), positions)
            columns = learn(kept, weights)
            values = columns.read(kept)
        else:
            values = ChosenRows(values, positions) if is_mapped(values) else values[positions]
    if classes is None:
        classes, codes = sorted_classes(labels)
    else:
        advice = " Name every class in classes= at the first call of partial_fit."
        codes = class_codes(labels, classes, advice=advice)
    width = 1 if columns.are_features else sum(columns.coding.widths)
    rows = Rows(values, codes, weights, columns.offsets(values), width)
    return Training(columns, classes, rows, positions)


def read_batch(
    X: TableLike, y: Any, sample_weight: Any, columns: Columns, classes: Array | None, sparse: bool
) -> Training:
    """Only a first batch, which has made the `columns`, may leave its classes to be learnt."""
    refuse_no_labels(y, columns.owner)
    if classes is None and len(pd.unique(np.asarray(y).ravel())) == 1:
        raise ValueError("This first batch has only one class. Name them all in classes=.")
    batch = read_training(X, y, sample_weight, lambda *_: columns, sparse, classes)
    return replace(batch, more_to_come=True)


def batch_classes(given: Any, fitted: Array | None) -> Array | None:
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


def refuse_no_labels(y: object, owner: str) -> None:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")


def refuse_masked(**per_row: Any) -> None:
    """Refuse masked cells, since NumPy's conversions would use the values under the mask."""
    for name, values in per_row.items():
        if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
            rows = np.nonzero(np.atleast_1d(values.mask))[0]
            raise ValueError(
                f"{name} has {rows.size} masked values, the first in {row_at(rows[0])}. "
                "Drop those rows."
            )


def read_labels(y: Any, count: int) -> Array:
    refuse_masked(y=y)
    y = from_arrow(y)
    # Through pandas, a list keeps its NaN instead of turning it into the text "nan".
    labels = pd.Series(y).to_numpy() if isinstance(y, list) and np.ndim(y) == 1 else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 2:
        raise ValueError(
            "y should be a 1d array of labels, but it has two columns. For counts, leave y out and "
            "give a regression formula='cbind(successes, failures) ~ ...'."
        )
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if len(labels) != count:
        raise ValueError(f"X has {count} rows but y has {len(labels)} labels.")
    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise ValueError(
            f"y has {missing.size} missing labels (NaN), the first in {row_at(missing[0])}. "
            "Drop those rows."
        )
    return pd.Series(labels).infer_objects().to_numpy() if labels.dtype == object else labels


def read_weights(
    given: ArrayLike | None, count: int, may_vanish: bool = False, name: str = "sample_weight"
) -> Array:
    if given is None:
        return np.ones(count)
    refuse_masked(**{name: given})
    try:
        weights = np.asarray(from_arrow(given), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(f"X has {count} rows but {name} has shape {weights.shape}.")
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise ValueError(
            f"{name} must be finite and not negative, but {row_at(bad[0])} is {weights[bad[0]]}."
        )
    if not (may_vanish or weights.any()):
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def class_codes(labels: Array, classes: Array, name: str = "y", advice: str = "") -> Array:
    """Each label's place among known classes."""
    codes, seen = pd.factorize(labels)
    places = {label: k for k, label in enumerate(classes.tolist())}
    seen = np.asarray(seen, dtype=labels.dtype).tolist()
    if unknown := [label for label in seen if label not in places]:
        raise ValueError(
            f"{name} has labels that are not among the classes {listing(classes)}: "
            f"{listing(unknown)}.{advice}"
        )
    return np.array([places[label] for label in seen])[codes]


def sorted_classes(labels: Array) -> tuple[Array, Array]:
    """The classes, and each label's place among them."""
    if labels.dtype == np.intp and labels.min() == 0 and 0 < labels.max() < 64:
        # The usual labels 0, 1, … are their own codes.
        counts = np.bincount(labels)
        if counts.all():
            return np.arange(len(counts)), labels
    codes, seen = pd.factorize(labels)
    seen = np.asarray(seen, dtype=labels.dtype)
    if seen.dtype.kind in "fc" and (odd := seen[~np.isfinite(seen) | (seen != seen.round())]).size:
        are_shares = ((seen >= 0) & (seen <= 1)).all()
        shares = (
            " For shares, leave y out and give a regression the formula "
            "'p(share * trials, trials) ~ ...'."
        )
        raise ValueError(
            f"Unknown label type: y is continuous, with values such as {listing(odd[:3])}. "
            f"If they do name classes, pass them as text.{shares if are_shares else ''}"
        )
    try:
        classes, ranks = np.unique(seen, return_inverse=True)
    except TypeError:
        raise ValueError(f"y mixes labels of different types: {listing(seen)}.") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {listing(classes)}. A classifier needs two.")
    return classes, ranks[codes]


def refuse_misaligned(X: TableLike, **per_row: object) -> None:
    """Refuse to pair rows by position where that goes against their pandas indexes."""
    for name, values in per_row.items():
        if not (isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)):
            continue
        ours, theirs = X.index, values.index
        if not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
            raise ValueError(
                f"X and {name} have the same index in different orders. To pair rows by index, "
                f"pass {name}.loc[X.index]. To pair them by position, pass {name}.to_numpy()."
            )


def declared_order(y: object) -> pd.Index | None:
    """The levels of an ordered categorical."""
    column = from_arrow(y)
    column = column.iloc[:, 0] if isinstance(column, pd.DataFrame) else column
    dtype = getattr(column, "dtype", None)
    return dtype.categories if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else None


def check_order(y: object, classes: Array, models_one_class: bool) -> None:
    """Object if y declares an order of its labels that the model loses."""
    if (order := declared_order(y)) is None:
        return
    declared = order[order.isin(classes)].tolist()
    is_sorted = declared == [label for label in classes.tolist() if label in declared]
    if len(classes) > 2 and models_one_class:
        warn(
            f"y is ordered {listing(declared)}, but this model ignores the order, and sorts the "
            "classes. OrdinalRegression uses it, and has one coefficient for each column. To keep "
            "this model, pass y.cat.as_unordered()."
        )
    elif models_one_class and not is_sorted:
        low, high = declared
        raise ValueError(
            f"y is ordered {low!r} < {high!r}, but classes are always sorted, so the fit would "
            f"model {low!r} and reverse every sign. To model {high!r}, pass y == {high!r}, write "
            f"y[{high!r}] ~ ... in a formula, or give the command --positive."
        )
    elif not is_sorted:
        warn(
            f"y is ordered {listing(declared)}, but classes are always sorted, so coefficients "
            f"and probabilities come in the order {listing(classes)}. To keep y's order, use "
            "labels that sort in it, such as y.cat.codes."
        )


def nearly_all_differ(values: int, rows: int) -> bool:
    """Whether nearly every row has a value of its own: a few repeated rows are common."""
    return rows >= FEW_ROWS and values >= 0.9 * rows


def identifier_as_y(training: Training) -> str | None:
    """What to say if every row has a label of its own."""
    if training.more_to_come or not len(training.classes) == len(training.rows) >= FEW_ROWS:
        return None
    return (
        f"y holds a different label in each of its {len(training.rows):,} rows, as an identifier "
        "does. Pass the column of class labels instead."
    )


def check_identifier_columns(training: Training, X: TableLike) -> None:
    """Refuse text such as people's names, unless a formula or a categorical dtype asks for it."""
    columns, rows = training.columns, len(training.rows)
    if not (names := [c.name for c in columns.items if nearly_all_differ(len(c.levels), rows)]):
        return
    found = (
        "These columns hold a different category in nearly every row, as identifiers do, and the "
        f"fit would keep each one: {listing(names)}. Leave them out"
    )
    is_named = columns.formula is not None and columns.formula.text
    if not (is_named or all(dtype == "category" for dtype in named_table(X).dtypes[names])):
        raise ValueError(f"{found} or, to use them, convert them with .astype('category').")
    warn(f"{found}.")


def warn_of_no_spread(names: list[str]) -> None:
    if names:
        warn(
            "Columns that are constant in the first batch have no spread to scale their prior, so "
            f"it is in their own units: {listing(names)}. A larger first batch avoids this."
        )


def check_left_out(names: list[str], varying: list[str]) -> None:
    """`names` have no place in the fit so far, so a batch is refused if any is `varying`."""
    if varying:
        raise ValueError(
            f"These columns were constant or empty and left out, but now vary: {listing(varying)}. "
            "Drop them, or start with partial_fit, on a batch that has a value in each."
        )
    if names:
        warn(f"These columns were left out of the fit so far, and stay out: {listing(names)}.")
