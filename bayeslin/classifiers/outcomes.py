"""Labels from a formula's left side: a column, one label against the rest, or counts."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayeslin._util.arrays import Array
from bayeslin._util.messages import labelling_rows, listing, row_at, warn
from bayeslin._util.spellings import FILE_ROW
from bayeslin.classifiers.internals import input_columns
from bayeslin.classifiers.pipelines import final_step
from bayeslin.data.columns import (
    Accepts,
    Column,
    Columns,
    TableLike,
    as_given,
    named_table,
    take_rows,
)
from bayeslin.data.sample import Sample
from bayeslin.data.training import read_labels, read_weights, refuse_misaligned
from bayeslin.formulas.calls import means_level, refuse_unknown_functions
from bayeslin.formulas.learning import Learner
from bayeslin.formulas.parsing import sides
from bayeslin.formulas.syntax import MistakeError, Node, pointing_into, refuse_absent

# Counts are plainly overdispersed at this many times the binomial variance, if chance is ruled out.
_PLAIN_DISPERSION = 2.0
_FALSE_ALARMS = 1e-3


class Counts(NamedTuple):
    successes: Array
    failures: Array


def read_response(formula: str, X: TableLike, training: bool = True) -> pd.Series | Counts | None:
    """The left side in these rows, or None if there is none. Test rows may lack a chosen label."""
    with pointing_into(formula):
        left, _ = sides(formula)
        if left is None:
            return None
        is_counts = left.calls("cbind", "p") and len(left.parts) == 2
        if not (is_counts or left.kind in ("name", "label")):
            raise MistakeError(
                'The left side must be a column, column["label"], cbind(successes, failures) or '
                "p(successes, trials).",
                left.start,
            )
        for part in left.parts:
            refuse_unknown_functions(part)
        table = named_table(X)
        refuse_absent(left, table.columns)
        if left.kind == "name":
            return table[left.text]
        with labelling_rows(table.index):
            return _read_counts(left, table) if is_counts else _against_rest(left, table, training)


def _against_rest(left: Node, table: pd.DataFrame, training: bool) -> pd.Series:
    cells = table[left.parts[0].text]
    if (gaps := np.flatnonzero(cells.isna())).size:
        raise ValueError(
            f"Column {cells.name!r} has {gaps.size} missing labels, the first in "
            f"{row_at(gaps[0])}. Drop those rows."
        )
    labels = cells.drop_duplicates().tolist()
    chosen = [label for label in labels if means_level(left.text, label)]
    if training and not chosen:
        problem = f"Column {cells.name!r} has no label {left.text!r}. It has {listing(labels)}."
        raise MistakeError(problem, left.start)
    return cells.isin(chosen)


def _read_counts(left: Node, table: pd.DataFrame) -> Counts:
    names = dict.fromkeys(name.text for name in left.names())
    columns = Columns(tuple(map(Column, names)), True, Accepts(), "The formula")
    values = columns.read(table)
    learner = Learner(columns.items, values, np.ones(len(table)))
    successes, second = (learner.expression(part).values(values) for part in left.parts)
    failures = second if left.text == "cbind" else second - successes
    for part, counts in zip(left.parts, (successes, second), strict=True):
        # A share times a total is whole only up to rounding.
        whole = np.isfinite(counts) & np.isclose(counts, counts.round(), rtol=1e-12, atol=1e-6)
        if (odd := np.flatnonzero(~whole)).size:
            raise ValueError(f"{part} must count rows, but {row_at(odd[0])} is {counts[odd[0]]:g}.")
    successes, failures = successes.round(), failures.round()
    if (odd := np.flatnonzero((successes < 0) | (failures < 0))).size:
        won, lost = successes[odd[0]], failures[odd[0]]
        problem = "a negative count" if won < 0 else "more successes than trials"
        raise ValueError(
            f"Row {table.index[odd[0]]} has {problem}: {left} gives {won:g} out of {won + lost:g}."
        )
    return Counts(successes, failures)


class OverdispersionWarning(UserWarning):
    """Counts vary more than independent trials would."""


def with_labels(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, training: bool = True
) -> tuple[Any, Any, Any]:
    """X, y and sample_weight, with the left side of the estimator's formula applied.

    A row of counts becomes at most two weighted rows, however many trials it has. The table's rows
    keep their places, and the failures of those that have both outcomes follow them. Rows that
    have been through this once come back as they are.
    """
    if (left := _left_side(estimator)) is None:
        return X, y, sample_weight
    refuse_misaligned(X, y=y, sample_weight=sample_weight)
    if y is not None:
        if left.kind == "call" and not _are_trials(_counts(estimator, X), y, sample_weight):
            raise ValueError("The formula's left side is counts, but y was given too. Leave y out.")
        chosen = _chosen(estimator, left, X, y, training) if left.kind == "label" else y
        return X, chosen, sample_weight
    response = _response(estimator, X, training)
    if not isinstance(response, Counts):
        return X, response, sample_weight
    won, lost = response
    both = np.flatnonzero((won > 0) & (lost > 0))
    rows = np.append(np.arange(len(won)), both)
    labels = np.append(won > 0, np.zeros(len(both))).astype(np.intp)
    counts = np.append(np.where(won > 0, won, lost), lost[both])
    if not counts.any():
        raise ValueError("Every row has 0 trials.")
    weights = counts * read_weights(sample_weight, len(won))[rows]
    return take_rows(as_given(X), rows), labels, weights


def _chosen(estimator: Any, left: Node, X: Any, y: Any, training: bool) -> Any:
    """Whether each of y is the label in `y["label"]`, unless y says just that already."""
    labels, column = read_labels(y, len(y)), left.parts[0].text
    if holds_labels(estimator, X) and np.array_equal(labels, _response(estimator, X, False)):
        return y
    if labels.dtype == bool and means_level(left.text, False):
        raise ValueError(f"y is true and false, so {left} may be applied already. Leave y out.")
    # Where the label is itself a number, 0 and 1 may be two of the others.
    is_word = pd.isna(pd.to_numeric(left.text, "coerce"))
    if labels.dtype == bool or (is_word and set(pd.unique(labels)) <= {0, 1}):
        return y
    return np.asarray(_response(estimator, pd.DataFrame({column: labels}), training))


def refuse_reversed_scorers(estimator: Any, X: Any, y: Any) -> None:
    """scikit-learn scores a fit against y as given, and takes its last label as the event."""
    if y is None or (left := _left_side(estimator)) is None or left.kind != "label":
        return
    chosen = _chosen(estimator, left, X, y, training=True)
    if chosen is not y and not chosen[read_labels(y, len(y)).argmax()]:
        raise ValueError(
            f"The fit models {left}, but scikit-learn's scorers take the last label in sorted "
            "order as the event, so roc_auc and neg_log_loss would be reversed. Pass "
            f"y == {left.text!r} in place of y."
        )


def _counts(estimator: Any, X: Any) -> Counts | None:
    holds = has_counts(estimator) and holds_labels(estimator, X)
    return _response(estimator, X, False) if holds else None


def _pairs(counts: Counts) -> list[Array]:
    """In `with_labels`' rows, where the counts of both outcomes have successes, and failures."""
    return np.array_split(np.flatnonzero((counts.successes > 0) & (counts.failures > 0)), 2)


def _are_trials(counts: Counts | None, y: Any, sample_weight: Any) -> bool:
    """Whether these are rows that `with_labels` has made."""
    if counts is None or sample_weight is None:
        return False
    (first, second), labels = _pairs(counts), counts.successes > 0
    labels[second] = False
    are_paired = np.array_equal(counts.successes[first], counts.successes[second])
    return are_paired and np.array_equal(y, labels)


def table_rows(estimator: Any, X: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Undo `with_labels`, since R learns knots and scalings from rows of counts, not trials."""
    if sample_weight is None or (counts := _counts(estimator, X)) is None:
        return X, sample_weight
    rows = slice(len(counts.successes) - len(_pairs(counts)[1]))
    trials = np.where(counts.successes > 0, counts.successes, counts.failures)
    return take_rows(as_given(X), rows), (sample_weight / np.maximum(trials, 1))[rows]


def row_numbers(estimator: Any, sample: Sample) -> Array:
    """Each row's number in its file, or else its position from 0. An index label may be private."""
    if isinstance(sample.X, pd.DataFrame) and sample.X.index.name == FILE_ROW:
        return sample.row_names
    return table_positions(estimator, sample)


def table_positions(estimator: Any, sample: Sample) -> Array:
    """Each row's position in the user's table, where its successes and failures are one row."""
    numbers = sample.positions.copy()
    counts = _counts(estimator, sample.X)
    if counts is not None and _are_trials(counts, sample.y, sample.weights):
        first, second = _pairs(counts)
        numbers[second] = numbers[first]
    return numbers


def holds_labels(estimator: Any, X: Any) -> bool:
    """Whether the estimator's formula has a left side, and X has the columns for it."""
    left = _left_side(estimator)
    return left is not None and {name.text for name in left.names()} <= {*named_table(X).columns}


def trials_of(estimator: Any, X: Any, rows: int) -> Array:
    """How many trials each row stands for: 1, unless X holds the counts of the formula."""
    if (counts := _counts(estimator, X)) is None:
        return np.ones(rows)
    if not (trials := counts.successes + counts.failures).any():
        raise ValueError(
            "Every row has 0 trials. To count each row once, drop the counts' columns."
        )
    return trials


def has_counts(estimator: Any) -> bool:
    left = _left_side(estimator)
    return left is not None and left.kind == "call"


def _left_side(estimator: Any) -> Node | None:
    # `get_params` inspects the signature, which is a tenth of a small fit.
    formula = getattr(final_step(estimator), "formula", None)
    return None if formula is None else sides(formula)[0]


def _response(estimator: Any, X: Any, training: bool) -> Any:
    """Labels or `Counts`, for an estimator whose formula has a left side."""
    return read_response(final_step(estimator).formula, X, training)


def check_dispersion(fitted: Any, X: Any, sample_weight: Any = None) -> None:
    """Warn if the formula's left side is counts, and they are overdispersed about this fit."""
    if counts := _counts(fitted, X):
        is_used = read_weights(sample_weight, len(counts.successes)) > 0
        _warn_if_overdispersed(fitted, as_given(X), *(is_used * side for side in counts))


def check_weighted_dispersion(fitted: Any, X: pd.DataFrame, y: Any, counts: Array) -> None:
    """The same for a table with a row for each outcome of each setting, and its count."""
    used = X[list(fitted.feature_names_in_)]
    if (y is None and has_counts(fitted)) or len(fitted.classes_) > 2 or used.columns.empty:
        return
    labels = np.asarray(with_labels(fitted, X, y)[1])
    setting = used.groupby(list(used), dropna=False, observed=True).ngroup().to_numpy()
    won, lost = (np.bincount(setting, counts * (labels == k)) for k in fitted.classes_[::-1])
    _warn_if_overdispersed(fitted, X.iloc[np.unique(setting, return_index=True)[1]], won, lost)


def _warn_if_overdispersed(fitted: Any, X: Any, successes: Array, failures: Array) -> None:
    """Pearson's χ² test. Group effects allow for the extra variance already."""
    if input_columns(final_step(fitted)).groups:
        return
    rows = np.flatnonzero(successes + failures)
    successes, trials = successes[rows], (successes + failures)[rows]
    p = fitted.predict_proba(take_rows(X, rows), predictive="plugin")[:, 1]
    variance = trials * p * (1 - p)
    # χ² does not hold for single trials, or where hardly one of an outcome is expected.
    usable = (trials > 1) & (variance >= 0.5)
    df = usable.sum() - len(final_step(fitted).posterior_.names)
    pearson = np.sum((successes - trials * p)[usable] ** 2 / variance[usable])
    if df > 0 and pearson > _PLAIN_DISPERSION * df and chdtrc(df, pearson) < _FALSE_ALARMS:
        warn(
            f"The counts are overdispersed: they vary {pearson / df:.1f} times as much as "
            f"independent trials would (Pearson's χ² is {pearson:.1f} on {df} degrees of freedom), "
            f"so intervals are about {np.sqrt(pearson / df):.1f} times too narrow. Add a missing "
            "term or curve, or a group term such as (1 | batch).",
            OverdispersionWarning,
        )
