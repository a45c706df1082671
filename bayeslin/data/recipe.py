"""Learning the columns that a regression reads, and the features that it makes of them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin.data.batches import with_declared_levels
from bayeslin.data.columns import Accepts, Column, Columns, TableLike, named_table
from bayeslin.data.training import read_weights
from bayeslin.formulas.expressions import Expression
from bayeslin.formulas.formula import Formula
from bayeslin.formulas.groups import GroupTerm, levels_of
from bayeslin.formulas.learning import Learner
from bayeslin.formulas.syntax import Node, pointing_into
from bayeslin.formulas.terms import ExpandedTerms
from bayeslin.formulas.uses import category_column, expanded


@dataclass(frozen=True)
class Recipe:
    """An estimator's settings for its features. With no `formula`, each column is a term.

    With `more_to_come`, every level that a categorical declares gets a weight.
    """

    formula: str | None
    accepts: Accepts
    owner: str
    max_weights: int
    intercept: bool = True
    allow_sparse: bool = False
    more_to_come: bool = False

    def learn(self, X: TableLike, sample_weight: ArrayLike | None = None) -> Columns:
        if self.formula is not None:
            with pointing_into(self.formula):
                return self._of_formula(self.formula, named_table(X), sample_weight)
        columns = self._declared(Columns.learn(X, self.accepts, self.owner, self.allow_sparse), X)
        if not self.accepts.missing:
            return columns
        learner = _learner(columns, X, sample_weight)
        every = ExpandedTerms(True, [(Node("name", name),) for name in columns.names], [], [])
        coding = learner.coding(every, self.max_weights, mark_missing=True)
        return replace(columns, formula=Formula("", True, coding, complete=_complete(learner)))

    def _of_formula(
        self, text: str, table: pd.DataFrame, sample_weight: ArrayLike | None
    ) -> Columns:
        fixed, grouped = expanded(text, table.columns.tolist(), self.max_weights)
        fixed = replace(fixed, intercept=fixed.intercept and self.intercept)
        used = [node for side in (fixed, *grouped.values()) for term in side.terms for node in term]
        items = _learn_columns(table, used + fixed.offsets)
        columns = self._declared(Columns.of(items, table, self.accepts, self.owner), table)
        learner = _learner(columns, table, sample_weight)
        coding = learner.coding(fixed, self.max_weights, mark_missing=True)
        offsets = tuple(learner.expression(call.parts[0]) for call in fixed.offsets)
        groups = tuple(
            GroupTerm(
                by, levels_of(table, by), side.intercept, learner.coding(side, self.max_weights), j
            )
            for j, ((by, *_), side) in enumerate(grouped.items(), start=len(columns))
        )
        offset = Expression("sum", offsets) if offsets else None
        formula = Formula(text, fixed.intercept, coding, offset, groups, _complete(learner))
        return replace(columns, formula=formula)

    def _declared(self, columns: Columns, X: TableLike) -> Columns:
        return with_declared_levels(columns, X) if self.more_to_come else columns


def _learner(columns: Columns, X: TableLike, sample_weight: ArrayLike | None) -> Learner:
    values = columns.read(X)
    weights = read_weights(sample_weight, len(values))
    # Rows of weight zero are checked with the others. Then all is learned again without them.
    counts = weights if weights.all() else np.ones(len(values))
    if (counts != counts.round()).any():
        # Weights that are not whole have no natural unit.
        counts = counts / counts.mean()
    return Learner(columns.items, values, counts, columns.accepts.missing)


def _complete(learner: Learner) -> tuple[int, ...]:
    places = range(len(learner.columns)) if learner.takes_missing else ()
    return tuple(place for place in places if place not in learner.incomplete)


def _learn_columns(table: pd.DataFrame, variables: list[Node]) -> list[Column]:
    """The columns that these variables use. One used only inside C() is a category."""
    as_is = {name.text for node in variables if not category_column(node) for name in node.names()}
    inside_c = set(map(category_column, variables))

    def column(name: str, cells: pd.Series) -> Column:
        if name not in as_is and cells.dtype != bool:
            return Column.learn(name, cells.astype("category"))
        found = Column.learn(name, cells)
        if name in inside_c and found.kind == "number":
            return replace(found, levels=tuple(np.unique(cells.dropna().astype(float)).tolist()))
        return found

    used = {*as_is, *inside_c}
    return [column(name, cells) for name, cells in table.items() if name in used]
