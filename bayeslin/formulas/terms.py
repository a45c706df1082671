"""The algebra of terms: `a * b` is `a + b + a:b`, and so on, as in R."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

from bayeslin.formulas.syntax import MistakeError, Node

# Of any regression, since their covariance must fit in memory.
MAX_WEIGHTS = 20_000
MAX_ORDER = 10
# Pairs of terms that one formula may multiply: about a second's work.
_MAX_PRODUCTS = 500_000

# The variables that a term multiplies, as they were written.
Term: TypeAlias = tuple[Node, ...]


@dataclass(frozen=True)
class ExpandedTerms:
    """One side of a formula, multiplied out. Main effects come first, then pairs, and so on."""

    intercept: bool
    terms: list[Term]
    offsets: tuple[Node, ...] = ()
    groups: tuple[Node, ...] = ()

    @property
    def variables(self) -> list[Node]:
        return [*(node for term in self.terms for node in term), *self.offsets]

    @property
    def smooths(self) -> list[Node]:
        return [term[0] for term in self.terms if term[0].calls("s")]


def expand(tree: Node, others: list[str]) -> ExpandedTerms:
    """`others` are the columns that a full stop stands for."""
    expander = _Expander(others)
    added = expander.added(tree)
    for part in (part for term in added if len(term) > 1 for part in term):
        if part.kind == "|" or part.calls("offset"):
            raise MistakeError("Offsets and group terms can only be added.", part.start)
        if part.calls("s"):
            problem = "A smooth can only be added. For a curve in each level, write s(x, by=g)."
            raise MistakeError(problem, part.start)
    offsets = tuple(term[0] for term in added if term[0].calls("offset"))
    groups = tuple(term[0] for term in added if term[0].kind == "|")
    terms = [term for term in added if term[0] not in offsets + groups]
    found = ExpandedTerms(expander.intercept, terms, offsets, groups)
    # A smooth holds its own straight line, but not the heights that its levels' curves are at.
    lines = [smooth.parts[:1] for smooth in found.smooths if not smooth.by]
    heights = [smooth.by for smooth in found.smooths if smooth.by]
    kept = [term for term in dict.fromkeys(terms + heights) if term not in lines]
    return replace(found, terms=sorted(kept, key=len))


@dataclass
class _Expander:
    others: list[str]
    intercept: bool = True
    products: int = 0

    def added(self, tree: Node, outermost: bool = True) -> list[Term]:
        """The terms of a sum, read from left to right. Only outside products do 0 and 1 count."""
        terms: dict[frozenset[Node], Term] = {}
        for part in tree.parts if tree.kind == "sum" else (tree,):
            removed = part.kind == "minus"
            operand = part.parts[0] if removed else part
            if operand.kind == "number" and operand.text in ("0", "1") and outermost:
                self.intercept = (operand.text == "1") != removed
            elif removed:
                for term in self._terms(operand):
                    if term[0].calls("offset"):
                        # R would add it.
                        raise MistakeError("To subtract an offset, write offset(-x).", part.start)
                    terms.pop(frozenset(term), None)
            else:
                for term in (
                    self.added(part, outermost) if part.kind == "sum" else self._terms(part)
                ):
                    terms.setdefault(frozenset(term), term)
        return _distinct(terms.values(), tree)

    def _terms(self, tree: Node) -> list[Term]:
        match tree.kind:
            case "dot":
                return [(Node("name", name, (), tree.start),) for name in self.others]
            case "name" | "call" | "|":
                return [(tree,)]
            case "sum":
                return self.added(tree, outermost=False)
            case "**":
                return self._power(tree)
            case ":" | "*" | "/":
                left, right = map(self._terms, tree.parts)
                if tree.kind == "/":
                    whole = tuple(dict.fromkeys(part for term in left for part in term))
                    return _distinct(left + self._crossed([whole], right, tree), tree)
                margins = left + right if tree.kind == "*" else []
                return _distinct(margins + self._crossed(left, right, tree), tree)
        raise MistakeError(
            f"{tree} is not a term. Arithmetic goes inside I(), as in I(2 * x), and 0 or 1 is "
            "added on its own.",
            tree.start,
        )

    def _power(self, tree: Node) -> list[Term]:
        base, exponent = tree.parts
        if base.kind in ("name", "call"):
            # R reads x**2 as x, which is never what was meant.
            raise MistakeError(f"For a power of a column, write I({tree}).", tree.start)
        if not (exponent.kind == "number" and exponent.text.isdigit() and float(exponent.text)):
            raise MistakeError("A power of terms must be a whole number from 1 up.", exponent.start)
        terms = first = self._terms(base)
        for _ in range(int(min(float(exponent.text), len(first))) - 1):
            terms = self._crossed(first, terms, tree)
        return terms

    def _crossed(self, left: list[Term], right: list[Term], at: Node) -> list[Term]:
        self.products += len(left) * len(right)
        if self.products > _MAX_PRODUCTS:
            raise _too_many(at)
        return _distinct((tuple(dict.fromkeys(a + b)) for a in left for b in right), at)


def _distinct(terms: Iterable[Term], at: Node) -> list[Term]:
    found: dict[frozenset[Node], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_WEIGHTS:
            raise _too_many(at)
        if len(term) > MAX_ORDER:
            raise MistakeError(f"A term can multiply at most {MAX_ORDER} variables.", at.start)
    return list(found.values())


def _too_many(at: Node) -> MistakeError:
    return MistakeError(
        f"This expands to too many terms: the limit is {MAX_WEIGHTS:,} weights. Use fewer "
        "columns or interactions.",
        at.start,
    )
