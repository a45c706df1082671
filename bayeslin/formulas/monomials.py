"""A coding's features as polynomials in a few atoms, which shows how they rest on origins.

An atom is a number that is not a product or a power, one function of a basis, or a level other than
a category's baseline. So `year:arm[b]` is a product of two atoms and `I(year**2)` a square, and a
baseline's own indicator is 1 less those of the other levels.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.formulas.coding import Coding
from bayeslin.formulas.expressions import Expression
from bayeslin.formulas.variables import POWER, Indicators, Polynomial, Variable

# The places of some atoms, sorted, and repeated for a power.
Monomial = tuple[int, ...]
_MOST_POWER = 20


class Atom(NamedTuple):
    """Row `place` of a variable's basis. The levels of one category share a `category`."""

    variable: Variable
    place: int = 0
    category: int | None = None


class Feature(NamedTuple):
    """A sum of `parts`, of which `lead` is the one that it adds to a model."""

    lead: Monomial
    parts: dict[Monomial, float]

    @classmethod
    def line(cls, atom: int, slope: float = 1.0, shift: float = 0.0) -> "Feature":
        return cls((atom,), {(atom,): slope, (): shift} if shift else {(atom,): slope})

    @classmethod
    def constant(cls, value: float = 1.0) -> "Feature":
        return cls((), {(): value})

    def times(self, other: "Feature") -> "Feature":
        parts: dict[Monomial, float] = defaultdict(float)
        for (left, a), (right, b) in product(self.parts.items(), other.parts.items()):
            parts[tuple(sorted(left + right))] += a * b
        return Feature(tuple(sorted(self.lead + other.lead)), dict(parts))


def multiplied(factors: Iterable[Feature]) -> Feature:
    return reduce(Feature.times, factors, Feature.constant())


@dataclass
class Expander:
    """Collects the `atoms` of the features that it expands."""

    atoms: list[Atom] = field(default_factory=list)
    _lines: dict[Expression, tuple[int, float, float]] = field(default_factory=dict)
    _starts: dict[Hashable, int] = field(default_factory=dict)

    def features(self, coding: Coding) -> list[Feature]:
        """In the order of `coding.names`."""
        bases = [self._basis(variable) for variable in coding.variables]
        return [
            reduce(Feature.times, factors)
            for term in coding.terms
            for factors in product(*(bases[v] for v in reversed(term)))
        ]

    def _basis(self, variable: Variable) -> list[Feature]:
        if type(variable) is Variable:
            return [self._expanded(variable.argument)]
        count = len(variable.names)
        if isinstance(variable, Polynomial) and set(variable.steps) == {POWER}:
            x = self._expanded(variable.argument)
            return [multiplied([x] * power) for power in range(1, count + 1)]
        is_category = isinstance(variable, Indicators)
        key = (variable.argument, variable.known) if isinstance(variable, Indicators) else variable
        first = int(isinstance(variable, Indicators) and not variable.has_baseline)
        if key not in self._starts:
            start = self._starts[key] = len(self.atoms)
            category = start if is_category else None
            self.atoms += [Atom(variable, k, category) for k in range(first, count)]
        atoms = range(self._starts[key], self._starts[key] + count - first)
        baseline = Feature((), {(): 1.0} | {(atom,): -1.0 for atom in atoms})
        return [baseline] * first + [Feature.line(atom) for atom in atoms]

    def _expanded(self, expression: Expression) -> Feature:
        if expression.operation == "*" and all(part.places for part in expression.operands):
            return multiplied(map(self._expanded, expression.operands))
        if expression.operation == "**" and not expression.operands[1].places:
            power = _number(expression.operands[1])
            if power.is_integer() and 0 < power <= _MOST_POWER:
                return multiplied([self._expanded(expression.operands[0])] * int(power))
        core, slope, shift = _as_line(expression)
        if core is not expression and not shift and core.operation in ("*", "**"):
            return Feature.constant(slope).times(self._expanded(core))
        # The first of x, center(x) and the like is the atom, and the others are lines in it.
        if core not in self._lines:
            self._lines[core] = len(self.atoms), slope, shift
            self.atoms.append(Atom(Variable("", ("",), expression)))
        atom, own_slope, own_shift = self._lines[core]
        return Feature.line(atom, slope / own_slope, shift - slope / own_slope * own_shift)


def _number(expression: Expression) -> float:
    return float(expression.values(np.empty((1, 0)))[0])


def _as_line(expression: Expression) -> tuple[Expression, float, float]:
    """The expression as slope × core + shift."""
    varying = [part for part in expression.operands if part.places]
    if len(varying) != 1:
        return expression, 1.0, 0.0
    numbers = [_number(part) for part in expression.operands if not part.places]
    core, slope, shift = _as_line(varying[0])
    if expression.operation == "sum":
        return core, slope, shift + sum(numbers)
    if expression.operation == "minus":
        return core, -slope, -shift
    if expression.operation == "*" and numbers[0]:
        return core, slope * numbers[0], shift * numbers[0]
    if expression.operation == "/" and expression.operands[0].places:
        return core, slope / numbers[0], shift / numbers[0]
    return expression, 1.0, 0.0


def are_products(coding: Coding) -> Array:
    """For each feature, whether it multiplies atoms."""
    return np.array([max(map(len, f.parts)) > 1 for f in Expander().features(coding)], bool)


def multiplied_numbers(coding: Coding) -> list[Expression]:
    """Those that are factors of some product or power."""
    expander = Expander()
    places = {atom for f in expander.features(coding) if len(f.lead) > 1 for atom in f.lead}
    atoms = [expander.atoms[place] for place in sorted(places)]
    return [atom.variable.argument for atom in atoms if atom.category is None]
