"""What a formula's text asks of a table: its terms, its groups, and the use of each column."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any

from bayeslin.formulas import calls
from bayeslin.formulas.parsing import sides
from bayeslin.formulas.syntax import MistakeError, Node, refuse_absent
from bayeslin.formulas.terms import ExpandedTerms, expand

# Each block of correlated effects, under a key that begins with its factor.
Grouped = dict[tuple[Any, ...], ExpandedTerms]


def terms_with_sds(formula: object) -> str:
    """Of an estimator's `formula`, which is not checked yet: "smooths", "group effects" or ""."""
    if not (isinstance(formula, str) and "(" in formula):
        return ""
    right = sides(formula)[1]
    if any(call.calls("s") for call in right.every("call")):
        return "smooths"
    return "group effects" if right.holds("|") else ""


def grouping_columns(formula: str) -> list[str]:
    return [name.text for bar in sides(formula)[1].every("|") for name in bar.parts[1].names()]


def expanded(text: str, names: list[str]) -> tuple[ExpandedTerms, Grouped]:
    """The fixed terms and the group terms, for a table with these columns."""
    left, right = sides(text)
    calls.refuse_unknown_functions(right)
    refuse_absent(right, dict.fromkeys(names))
    outcome = {name.text for name in left.names()} if left else set()
    taken = outcome.union(grouping_columns(text))
    others = [name for name in names if name not in taken]
    fixed = expand(right, others)
    if left and left.kind != "call":
        for name in (name for node in fixed.variables for name in node.names()):
            if name.text in outcome:
                raise MistakeError(f"{name.text!r} is on both sides of the formula.", name.start)
    grouped = {}
    for bar in fixed.groups:
        effects, factors = (expand(part, others) for part in bar.parts)
        if effects.groups or effects.offsets or not (effects.intercept or effects.terms):
            raise MistakeError("Before | goes 1, or terms such as 1 + x.", bar.start)
        if effects.smooths:
            problem = "A smooth cannot go before |. For a curve in each level, write s(x, by=g)."
            raise MistakeError(problem, bar.start)
        plain = all(node.kind == "name" for node in factors.variables)
        if factors.groups or not (plain and factors.terms):
            raise MistakeError("After | goes a column, or columns as a:b or a/b.", bar.start)
        blocks = [effects]
        if bar.text == "||":
            blocks = [ExpandedTerms(True, [])] if effects.intercept else []
            blocks += [ExpandedTerms(False, [term]) for term in effects.terms]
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
            yield from chain(uses(node.parts[0], "number"), *(uses(by, "any") for by in node.by))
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
