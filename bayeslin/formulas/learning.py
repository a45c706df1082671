"""Learning a formula's variables from training rows: levels, knots and scalings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array, is_rounding
from bayeslin._util.messages import listing, warn
from bayeslin._util.spellings import level_name
from bayeslin.formulas import calls
from bayeslin.formulas.coding import Coding, code_terms, refuse_non_finite
from bayeslin.formulas.expressions import COMPARISONS, OPERATIONS, Expression
from bayeslin.formulas.smooths import Level, Smooth, middle_knot
from bayeslin.formulas.syntax import MistakeError, Node
from bayeslin.formulas.terms import ExpandedTerms
from bayeslin.formulas.variables import (
    MISSING,
    POWER,
    Indicators,
    NaturalSpline,
    Polynomial,
    Spline,
    Variable,
)

MAX_DEGREE = 20
MAX_SPLINES = 500
DEFAULT_KNOTS, MAX_KNOTS = 10, 100


@dataclass(frozen=True, eq=False)
class Learner:
    """`X` is the training table as numbers, and a row with `counts` of 3 acts as 3 rows."""

    # Each is a `data.columns.Column`.
    columns: Sequence[Any]
    X: Array
    counts: Array
    takes_missing: bool = False

    @cached_property
    def _places(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.columns)}

    @cached_property
    def incomplete(self) -> list[int]:
        """The places of the columns that lack values."""
        if not self.takes_missing:
            return []
        return np.flatnonzero(np.isnan(self.X).any(axis=0)).tolist()

    def coding(self, side: ExpandedTerms, mark_missing: bool = False) -> Coding:
        places: dict[Variable, int] = {}
        place_of: dict[Node, int] = {}
        every_level = {}
        plain = [term for term in side.terms if not term[0].calls("s")]
        for node in dict.fromkeys(node for term in plain for node in term):
            variable, level_names = self._variable(node)
            # C(x) and x are one variable where x is a category already.
            place_of[node] = places.setdefault(variable, len(places))
            if level_names:
                every_level[place_of[node]] = level_names
        terms = [tuple(dict.fromkeys(place_of[node] for node in term)) for term in plain]
        for place in self.incomplete if mark_missing else ():
            if (column := self.columns[place]).kind == "number" and not column.by_code:
                name = f"{column.name}[missing]"
                marker = Expression("missing", (Expression("column", value=place),))
                terms.append((places.setdefault(Variable(name, (name,), marker), len(places)),))
        for call in side.smooths:
            for parts in self._smooths(call, **calls.arguments(call)):
                terms.append(tuple(places.setdefault(part, len(places)) for part in parts))
        coding = code_terms(list(places), every_level, terms, side.intercept)
        names = pd.Index(coding.names)
        if names.has_duplicates:
            raise ValueError(
                f"The formula makes {listing(names[names.duplicated()].unique())} more than once. "
                "Write each category in the same way wherever it appears."
            )
        return coding

    def expression(self, node: Node) -> Expression:
        """Arithmetic that gives one number per row."""
        if node.kind == "number":
            return Expression("number", value=float(node.text))
        if node.kind == "name":
            place = self._places[node.text]
            if self.columns[place].kind == "category":
                problem = f"Column {node.text!r} holds categories, and numbers are needed here."
                raise MistakeError(problem, node.start)
            return self._numbers(place)
        if node.kind in ("==", "!=") and (matching := self._matching(node)):
            return matching
        if node.kind == "sum" or node.kind in OPERATIONS:
            return Expression(node.kind, tuple(map(self.expression, node.parts)))
        if not node.calls(*calls.ELEMENTWISE):
            raise MistakeError(f"{node} cannot be used in arithmetic.", node.start)
        inner = self.expression(calls.arguments(node)["x"])
        if node.text in OPERATIONS:
            return Expression(node.text, (inner,))
        return inner if node.text == "I" else self._standardised(node, inner)

    def _matching(self, comparison: Node) -> Expression | None:
        """Whether a category is, or is not, one of its levels. None for a comparison of numbers."""
        name, level = sorted(comparison.parts, key=lambda part: part.kind != "name")
        if name.kind != "name" or any(level.names()):
            return None
        place = self._places[name.text]
        column = self.columns[place]
        if column.kind != "category" and not (column.kind == "boolean" and level.kind == "text"):
            return None
        code = Expression("number", value=_code(name.text, column.by_code, level))
        return Expression(comparison.kind, (Expression("column", value=place), code))

    def _numbers(self, place: int) -> Expression:
        cells = Expression("column", value=place)
        if not self.takes_missing:
            return cells
        present = ~np.isnan(self.X[:, place])
        counts = self.counts[present]
        mean = counts @ self.X[present, place] / counts.sum() if present.any() else 0.0
        return Expression("filled", (cells, Expression("number", value=float(mean))))

    def _standardised(self, call: Node, inner: Expression) -> Expression:
        x = self._values(call, inner)
        mean = float(np.average(x, weights=self.counts))
        # The divisor is n − 1, as in R.
        sd = float(np.sqrt(self.counts @ (x - mean) ** 2 / max(self.counts.sum() - 1, 1)))
        centred = Expression("sum", (inner, Expression("number", value=-mean)))
        if call.text == "center" or is_rounding(np.array(sd), np.array(mean)):
            return centred
        return Expression("/", (centred, Expression("number", value=sd)))

    def _values(self, node: Node, expression: Expression, distinct: int = 0) -> Array:
        values = expression.values(self.X)
        refuse_non_finite(str(node), values)
        _need_distinct(node, values, distinct)
        return values

    def _variable(self, node: Node) -> tuple[Variable, tuple[str, ...]]:
        """The variable and, if it is a category, a name for every level."""
        if node.calls(*calls.CATEGORY) or (node.calls("I") and node.parts[0].kind in COMPARISONS):
            return self._category(node, **calls.arguments(node))
        if node.calls("poly"):
            return self._polynomial(node, **calls.arguments(node)), ()
        if node.calls("bs", "ns"):
            return self._spline(node, **calls.arguments(node)), ()
        if node.kind == "name" and self.columns[self._places[node.text]].kind != "number":
            return self._category(node, node)
        return Variable(str(node), (str(node),), self.expression(node)), ()

    def _category(
        self, whole: Node, x: Node, ref: Node | None = None
    ) -> tuple[Variable, tuple[str, ...]]:
        levels: dict[float, object] = {0: False, 1: True}
        if x.kind in COMPARISONS:
            label, argument, is_switch = str(whole), self.expression(x), True
        elif x.kind == "name":
            place = self._places[x.text]
            label, argument = x.text, Expression("column", value=place)
            levels, is_switch = self.columns[place].by_code, self.columns[place].kind == "boolean"
        else:
            problem = f"{whole.text} takes a column or a comparison, as in C(x) or C(x > 1)."
            raise MistakeError(problem, x.start)
        known, shares, values = list(levels), [], argument.values(self.X)
        if ref is not None:
            known.insert(0, known.pop(known.index(_code(label, levels, ref))))
        if self.takes_missing and np.isnan(values).any():
            # A number that is also used as a category may itself be −1.
            code = min([0, *known]) + MISSING
            levels[code] = "(missing)" if "missing" in levels.values() else "missing"
            known.append(code)
            argument = Expression("filled", (argument, Expression("number", value=code)))
        elif self.takes_missing:
            totals = pd.Series(self.counts).groupby(values).sum()
            shares = (totals.reindex(known, fill_value=0) / totals.sum()).tolist()
        every = tuple(f"{label}[{level_name(levels[k])}]" for k in known)
        names = (label, *every[2:]) if is_switch and not known[0] else every[1:]
        return Indicators(label, names, argument, tuple(known), True, tuple(shares)), every

    def _polynomial(
        self, call: Node, x: Node, degree: Node | None = None, raw: Node | None = None
    ) -> Polynomial:
        argument = self.expression(x)
        order = 1 if degree is None else calls.whole_number(degree, 1, MAX_DEGREE)
        powers = Polynomial(str(call), _numbered(call, order), argument, 1.0, (POWER,) * order)
        if raw is not None and calls.truth(raw):
            return powers
        return powers.orthonormal(self._values(call, argument, distinct=order + 1), self.counts)

    def _spline(
        self,
        call: Node,
        x: Node,
        df: Node | None = None,
        knots: Node | None = None,
        degree: Node | None = None,
    ) -> Spline:
        argument = self.expression(x)
        values = self._values(call, argument, distinct=2)
        low, high = float(values.min()), float(values.max())
        is_natural = call.text == "ns"
        order = 3 if degree is None else calls.whole_number(degree, 1, MAX_DEGREE)
        # The features that it has without inner knots.
        least = 1 if is_natural else order
        if knots is not None:
            if df is not None:
                raise MistakeError(f"{call.text} takes df or knots, not both.", knots.start)
            wanted = calls.numbers(knots)
        else:
            count = 0 if df is None else calls.whole_number(df, least, MAX_SPLINES) - least
            levels = np.arange(1, count + 1) / (count + 1)
            wanted = _quantiles(values, self.counts, levels).tolist()
        inner = sorted({knot for knot in wanted if low < knot < high})
        if len(inner) < len(wanted):
            warn(
                f"{call} keeps {len(inner)} of its {len(wanted)} knots. The others repeat, or are "
                f"not strictly between the least and greatest values, {low:g} and {high:g}."
            )
        names = _numbered(call, len(inner) + least)
        kind = NaturalSpline if is_natural else Spline
        return kind(str(call), names, argument, (low, *inner, high), order)

    def _smooths(
        self, call: Node, x: Node, k: Node | None = None, by: Node | None = None
    ) -> Iterator[tuple[Variable, ...]]:
        """A term for each curve: its smooth, and any level or number that multiplies it."""
        argument, stem = self.expression(x), f"s({x})"
        values = self._values(call, argument)
        size = DEFAULT_KNOTS if k is None else calls.whole_number(k, 3, MAX_KNOTS)
        # Every level's curve is 0 at the same x, or the term `by` would compare unlike rows.
        baseline = middle_knot(values, size)
        for factor in self._multipliers(by) if by else [None]:
            z, label = np.ones(len(values)), stem
            if factor and by:
                z = factor.basis(self._values(by, factor.argument))[0]
                label = f"{stem}:{factor.label}"
            own, counts = values[z != 0], self.counts[z != 0]
            _need_distinct(Node("name", label, (), call.start), own, 3)
            smooth = Smooth.learn(stem, argument, own, counts, size, baseline)
            root = np.divide(smooth.root, np.sqrt(np.average(z[z != 0] ** 2, weights=counts)))
            smooth = replace(smooth, label=label, root=tuple(map(tuple, root.tolist())))
            yield (smooth, factor) if factor else (smooth,)

    def _multipliers(self, by: Node) -> Sequence[Variable | None]:
        found, every = self._variable(by)
        if not isinstance(found, Indicators):
            if type(found) is not Variable:
                raise MistakeError(f"by takes a category or a number, not {by}.", by.start)
            return [found]
        whole = replace(found, names=every, has_baseline=False)
        return [Level(name, (name,), found.argument, whole, k) for k, name in enumerate(every)]


def _code(label: str, levels: dict[float, object], level: Node) -> float:
    text = level.text if level.kind == "text" else str(level)
    for code, known in levels.items():
        if calls.means_level(text, known):
            return code
    problem = f"Column {label!r} has no level {level}. It has {listing(levels.values())}."
    raise MistakeError(problem, level.start)


def _quantiles(x: Array, counts: Array, levels: Array) -> Array:
    """What `np.quantile` gives with each row repeated."""
    order = np.argsort(x)
    ends = np.cumsum(counts[order])
    whole, part = np.divmod((ends[-1] - 1) * levels, 1)
    places = np.searchsorted(ends, [whole, whole + 1], side="right")
    below, above = x[order[np.minimum(places, len(x) - 1)]]
    return below + part * (above - below)


def _numbered(call: Node, count: int) -> tuple[str, ...]:
    return tuple(f"{call}[{k}]" for k in range(1, count + 1))


def _need_distinct(call: Node, values: Array, least: int) -> None:
    # The first rows nearly always settle it.
    if len(pd.unique(values[:1000])) < least and (found := len(pd.unique(values))) < least:
        raise MistakeError(f"{call} needs {least} distinct values, and has {found}.", call.start)
