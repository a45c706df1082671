"""Learning the columns that a regression reads, and the features that it makes of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin.data.batches import with_declared_levels
from bayeslin.data.columns import Accepts, Column, Columns, TableLike, named_table
from bayeslin.data.features.expressions import Expression
from bayeslin.data.features.formula import Formula
from bayeslin.data.features.groups import GroupTerm, levels_of
from bayeslin.data.training import read_weights
from bayeslin.tables.formulas import calls
from bayeslin.tables.formulas.bases import as_counts
from bayeslin.tables.formulas.learning import Learner
from bayeslin.tables.formulas.syntax import MistakeError, Node, pointing_into, refuse_absent
from bayeslin.tables.formulas.terms import ExpandedTerms, expand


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
        fixed, grouped = _expanded(text, table.columns.tolist(), self.max_weights)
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
    return Learner(columns, values, as_counts(weights) if weights.all() else np.ones(len(values)))


def _complete(learner: Learner) -> tuple[int, ...]:
    places = range(len(learner.columns)) if learner.columns.accepts.missing else ()
    return tuple(place for place in places if place not in learner.incomplete)


def has_group_terms(formula: object) -> bool:
    """Whether an estimator's `formula`, which has not been checked yet, has a term like (1 | g)."""
    return isinstance(formula, str) and "|" in formula and sides(formula)[1].holds("|")


def grouping_columns(formula: str) -> list[str]:
    return [name.text for bar in sides(formula)[1].every("|") for name in bar.parts[1].names()]


def sides(text: str) -> tuple[Node | None, Node]:
    # Only a fit that has a formula pays for importing the parser.
    from bayeslin.tables.formulas.parsing import parse

    with pointing_into(text):
        return parse(text)


def _expanded(
    text: str, names: list[str], max_terms: int
) -> tuple[ExpandedTerms, dict[tuple[Any, ...], ExpandedTerms]]:
    """The fixed terms, and each block of correlated effects, whose key begins with its factor."""
    left, right = sides(text)
    calls.refuse_unknown_functions(right)
    refuse_absent(right, dict.fromkeys(names))
    outcome = {name.text for name in left.names()} if left else set()
    taken = outcome.union(grouping_columns(text))
    others = [name for name in names if name not in taken]
    fixed = expand(right, others, max_terms)
    if left and left.kind != "call":
        nodes = [node for term in fixed.terms for node in term] + fixed.offsets
        for name in (name for node in nodes for name in node.names()):
            if name.text in outcome:
                raise MistakeError(f"{name.text!r} is on both sides of the formula.", name.start)
    grouped = {}
    for bar in fixed.groups:
        effects, factors = (expand(part, others, max_terms) for part in bar.parts)
        if effects.groups or effects.offsets or not (effects.intercept or effects.terms):
            raise MistakeError("Before | goes 1, or terms such as 1 + x.", bar.start)
        plain = all(node.kind == "name" for term in factors.terms for node in term)
        if factors.groups or factors.offsets or not (plain and factors.terms):
            raise MistakeError("After | goes a column, or columns as a:b or a/b.", bar.start)
        blocks = [effects]
        if bar.text == "||":
            blocks = [ExpandedTerms(True, [], [], [])] * effects.intercept
            blocks += [ExpandedTerms(False, [term], [], []) for term in effects.terms]
        for term, block in product(factors.terms, blocks):
            grouped[tuple(node.text for node in term), block.intercept, *block.terms] = block
    return fixed, grouped


def category_column(variable: Node) -> str | None:
    """The column that C(column) or factor(column) makes a category of."""
    is_plain = variable.calls(*calls.CATEGORY) and variable.parts[0].kind == "name"
    return variable.parts[0].text if is_plain else None


def column_uses(right: Node) -> dict[str, str]:
    """Each column that a right side names, as a "category", a "number", "any" or "removed"."""

    def uses(node: Node, use: str) -> Iterator[tuple[str, str]]:
        if node.kind == "name" or category_column(node):
            yield (node.text, use) if node.kind == "name" else (node.parts[0].text, "category")
        elif node.kind == "|":
            yield from chain(uses(node.parts[0], use), uses(node.parts[1], "category"))
        elif node.kind in ("==", "!="):
            for part in node.parts:
                yield from uses(part, "category" if node.holds("text") else "any")
        elif node.kind == "call":
            yield from uses(node.parts[0], "number")
        else:
            for part in node.parts:
                yield from uses(part, use)

    parts = right.parts if right.kind == "sum" else (right,)
    # In `. - id`, nothing is made of id. In `.^2 - id`, its products remain.
    is_plain = all(part.kind == "dot" or not part.holds("dot") for part in parts)
    found = [
        pair
        for part in parts
        for pair in uses(part, "removed" if is_plain and part.kind == "minus" else "any")
    ]
    ranks = ["removed", "category", "any", "number"]
    return dict(found) | dict(sorted(found, key=lambda pair: ranks.index(pair[1])))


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
