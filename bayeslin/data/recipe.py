"""Learning the columns that a regression reads, and the features that it makes of them."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Recipe:
    """An estimator's settings for its features. With no `formula`, each column is a term.

    `in_batches`, every level that a categorical declares gets a weight.
    """

    formula: str | None
    accepts: Accepts
    owner: str
    max_weights: int
    intercept: bool = True
    in_batches: bool = False

    def learn(self, X: TableLike, sample_weight: ArrayLike | None = None) -> Columns:
        if self.formula is None:
            columns = Columns.learn(X, self.accepts, self.owner, self.in_batches)
            if not self.accepts.missing:
                return columns
            each = ExpandedTerms(True, [(Node("name", name),) for name in columns.names])
            return self._with_formula(columns, X, sample_weight, each, {})
        with pointing_into(self.formula):
            table = named_table(X)
            fixed, grouped = expanded(self.formula, table.columns.tolist(), self.max_weights)
            fixed = replace(fixed, intercept=fixed.intercept and self.intercept)
            used = [node for side in (fixed, *grouped.values()) for node in side.variables]
            columns = Columns.of(self._used_columns(table, used), table, self.accepts, self.owner)
            return self._with_formula(columns, table, sample_weight, fixed, grouped)

    def _used_columns(self, table: pd.DataFrame, used: list[Node]) -> list[Column]:
        """The columns that these variables read. One that is only inside C() is a category."""
        as_is = {name.text for node in used if not category_column(node) for name in node.names()}
        inside_c = set(map(category_column, used))

        def column(name: str, cells: pd.Series) -> Column:
            if name not in as_is and cells.dtype != bool:
                cells = cells.astype("category")
            found = Column.learn(name, cells, self.in_batches)
            if name in inside_c and found.kind == "number":
                return replace(found, levels=tuple(sorted({*cells.dropna().astype(float)})))
            return found

        return [column(name, table[name]) for name in table if name in as_is or name in inside_c]

    def _with_formula(
        self, columns: Columns, X: Any, sample_weight: Any, fixed: ExpandedTerms, grouped: Grouped
    ) -> Columns:
        values = columns.read(X)
        counts = _as_counts(read_weights(sample_weight, len(values)))
        learner = Learner(columns.items, values, counts, self.accepts.missing, self.max_weights)
        coding = learner.coding(fixed, mark_missing=True)
        offsets = tuple(learner.expression(call.parts[0]) for call in fixed.offsets)
        offset = Expression("sum", offsets) if offsets else None
        groups = tuple(
            GroupTerm(by, levels_of(X, by), side.intercept, learner.coding(side), j)
            for j, ((by, *_), side) in enumerate(grouped.items(), start=len(columns))
        )
        may_lack = range(len(columns)) if self.accepts.missing else ()
        complete = tuple(place for place in may_lack if place not in learner.incomplete)
        formula = Formula(self.formula or "", fixed.intercept, coding, offset, groups, complete)
        return replace(columns, formula=formula)


def _as_counts(weights: Array) -> Array:
    """Whole weights as they are. Others have no natural unit, so they are made to average 1."""
    if not weights.all():
        # Rows of weight zero are checked with the others. Then all is learned again without them.
        return np.ones(len(weights))
    return weights if (weights == weights.round()).all() else weights / weights.mean()
