"""Learning the columns that a regression reads, and the features that it makes of them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array
from bayeslin.data.columns import Accepts, Column, Columns, TableLike, named_table
from bayeslin.data.training import read_weights
from bayeslin.formulas.expressions import Expression
from bayeslin.formulas.formula import Formula
from bayeslin.formulas.groups import GroupTerm, levels_of
from bayeslin.formulas.learning import Learner
from bayeslin.formulas.syntax import Node, pointing_into
from bayeslin.formulas.terms import ExpandedTerms
from bayeslin.formulas.uses import Grouped, category_column, expanded


def learn_columns(
    formula: str | None,
    X: TableLike,
    sample_weight: ArrayLike | None,
    accepts: Accepts,
    owner: str,
    intercept: bool = True,
    in_batches: bool = False,
) -> Columns:
    """With no `formula`, each column is a term. `in_batches`, each declared level gets a weight."""
    if formula is None:
        columns = Columns.learn(X, accepts, owner, in_batches)
        if not accepts.missing:
            return columns
        each = ExpandedTerms(True, [(Node("name", name),) for name in columns.names])
        return _with_formula(columns, X, sample_weight, "", each, {}, in_batches)
    with pointing_into(formula):
        table = named_table(X)
        fixed, grouped = expanded(formula, table.columns.tolist())
        fixed = replace(fixed, intercept=fixed.intercept and intercept)
        used = [node for side in (fixed, *grouped.values()) for node in side.variables]
        columns = Columns.of(_used_columns(table, used, in_batches), table, accepts, owner)
        return _with_formula(columns, table, sample_weight, formula, fixed, grouped, in_batches)


def _used_columns(table: pd.DataFrame, used: list[Node], in_batches: bool) -> list[Column]:
    """The columns that these variables read. One that is only inside C() is a category."""
    as_is = {name.text for node in used if not category_column(node) for name in node.names()}
    inside_c = set(map(category_column, used))

    def column(name: str, cells: pd.Series) -> Column:
        if name not in as_is and cells.dtype != bool:
            cells = cells.astype("category")
        found = Column.learn(name, cells, in_batches)
        if name in inside_c and found.kind == "number":
            return replace(found, levels=tuple(sorted({*cells.dropna().astype(float)})))
        return found

    return [column(name, table[name]) for name in table if name in as_is or name in inside_c]


def _with_formula(
    columns: Columns,
    X: Any,
    weights: Any,
    text: str,
    fixed: ExpandedTerms,
    grouped: Grouped,
    in_batches: bool,
) -> Columns:
    values, takes_missing = columns.read(X), columns.accepts.missing
    for column, x in zip(columns.items, values.T, strict=True) if in_batches else ():
        if column.kind == "number" and np.isnan(x).all():
            raise ValueError(
                f"Column {column.name!r} has no value in this first batch, so there is no mean to "
                "stand for its missing ones. Start with a batch that has some."
            )
    counts = _as_counts(read_weights(weights, len(values)))
    learner = Learner(columns.items, values, counts, takes_missing)
    coding = learner.coding(fixed, mark_missing=True)
    offsets = tuple(learner.expression(call.parts[0]) for call in fixed.offsets)
    offset = Expression("sum", offsets) if offsets else None
    groups = tuple(
        GroupTerm(by, levels_of(X, by), side.intercept, learner.coding(side), j)
        for j, ((by, *_), side) in enumerate(grouped.items(), start=len(columns))
    )
    complete = [j for j in range(len(columns)) if takes_missing and j not in learner.incomplete]
    formula = Formula(text, fixed.intercept, coding, offset, groups, tuple(complete))
    return replace(columns, formula=formula)


def _as_counts(weights: Array) -> Array:
    """Whole weights as they are. Others have no natural unit, so they are made to average 1."""
    if not weights.all():
        # Rows of weight zero are checked with the others. Then all is learned again without them.
        return np.ones(len(weights))
    return weights if (weights == weights.round()).all() else weights / weights.mean()
