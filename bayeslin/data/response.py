"""A formula's left side: a column of labels, one label against the rest, or counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array
from bayeslin._util.messages import labelling_rows, listing, row_at
from bayeslin.data.columns import Accepts, Column, Columns, TableLike, named_table
from bayeslin.formulas import calls
from bayeslin.formulas.learning import Learner
from bayeslin.formulas.parsing import sides
from bayeslin.formulas.syntax import MistakeError, Node, pointing_into, refuse_absent


@dataclass(frozen=True, eq=False)
class Counts:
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
            calls.refuse_unknown_functions(part)
        table = named_table(X)
        refuse_absent(left, table.columns)
        if left.kind == "name":
            return table[left.text]
        with labelling_rows(table.index):
            return _counts(left, table) if is_counts else _against_rest(left, table, training)


def _against_rest(left: Node, table: pd.DataFrame, training: bool) -> pd.Series:
    cells = table[left.parts[0].text]
    if (gaps := np.flatnonzero(cells.isna())).size:
        raise ValueError(
            f"Column {cells.name!r} has {gaps.size} missing labels, the first in "
            f"{row_at(gaps[0])}. Drop those rows."
        )
    labels = cells.drop_duplicates().tolist()
    chosen = [label for label in labels if calls.means_level(left.text, label)]
    if training and not chosen:
        problem = f"Column {cells.name!r} has no label {left.text!r}. It has {listing(labels)}."
        raise MistakeError(problem, left.start)
    return cells.isin(chosen)


def _counts(left: Node, table: pd.DataFrame) -> Counts:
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
