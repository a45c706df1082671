"""A formula's syntax tree, and errors that point into its text."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches

from bayeslin._util.messages import listing
from bayeslin.formulas.expressions import COMPARISONS

_SHOWN_EACH_SIDE = 40
PRECEDENCE = {"|": -1, "sum": 1, "*": 2, "/": 2, ":": 3, "minus": 4, "**": 5}
PRECEDENCE |= dict.fromkeys(COMPARISONS, 0)


@dataclass(frozen=True)
class Node:
    """`kind` is "name", "dot", "number", "text", "call", "keyword", "label" or an operator.

    `start` is where it stands in the formula. a − b is the sum of a and minus b. The text of a "|"
    is "|" or "||".
    """

    kind: str
    text: str = ""
    parts: tuple["Node", ...] = ()
    start: int = field(default=0, compare=False)

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.text in functions

    def every(self, kind: str) -> Iterator["Node"]:
        if self.kind == kind:
            yield self
        for part in self.parts:
            yield from part.every(kind)

    def holds(self, kind: str) -> bool:
        return any(self.every(kind))

    @property
    def by(self) -> tuple["Node", ...]:
        """What a call has as its `by=`, if anything."""
        return tuple(p.parts[0] for p in self.parts if (p.kind, p.text) == ("keyword", "by"))

    def names(self) -> Iterator["Node"]:
        """Every mention of a column. A function's later arguments are settings, not columns."""
        if self.kind == "name":
            yield self
        elif self.kind != "keyword" or self.text == "by":
            for part in self.parts[:1] if self.calls("C", "poly", "bs", "ns") else self.parts:
                yield from part.names()

    def __str__(self) -> str:
        """The same text however the formula was spaced."""
        match self.kind, self.parts:
            case "call", arguments:
                return f"{self.text}({', '.join(map(str, arguments))})"
            case "keyword", (value,):
                return f"{self.text}={value}"
            case "label", (column,):
                return f"{column}[{self.text!r}]"
            case "minus", (operand,):
                return f"-{self._bracketed(operand, PRECEDENCE.get(operand.kind, 9) <= 1)}"
            case "sum", (first, *rest):
                shown = [self._bracketed(p, p.kind in ("sum", *COMPARISONS)) for p in rest]
                signed = [f"- {s[1:]}" if s.startswith("-") else f"+ {s}" for s in shown]
                return " ".join([self._bracketed(first, first.kind in COMPARISONS), *signed])
            case operator, (left, right):
                own = PRECEDENCE[operator]
                before, after = (PRECEDENCE.get(side.kind, 9) for side in (left, right))
                sign = operator if operator in (":", "**") else f" {self.text or operator} "
                first_text = self._bracketed(left, before < own or left.kind == "**" == operator)
                return first_text + sign + self._bracketed(right, after <= own)
        return repr(self.text) if self.kind == "text" else self.text

    @staticmethod
    def _bracketed(part: "Node", needed: bool) -> str:
        return f"({part})" if needed else str(part)


class MistakeError(ValueError):
    """A mistake at one place in a formula."""

    def __init__(self, problem: str, start: int) -> None:
        super().__init__(problem)
        self.start = start


@contextmanager
def pointing_into(formula: str) -> Iterator[None]:
    """Turn a `MistakeError` into a ValueError that shows the formula and marks the place."""
    try:
        yield
    except MistakeError as mistake:
        first, last = max(0, mistake.start - _SHOWN_EACH_SIDE), mistake.start + _SHOWN_EACH_SIDE
        lead, tail = "..." if first else "", "..." if last < len(formula) else ""
        line = "".join(c if c.isprintable() else " " for c in formula[first:last])
        indent = " " * (len(lead) + mistake.start - first)
        raise ValueError(f"{mistake}\n    {lead}{line}{tail}\n    {indent}^") from None


def refuse_absent(tree: Node, columns: Collection[str]) -> None:
    for name in tree.names():
        if name.text not in columns:
            close = get_close_matches(name.text.lower(), {c.lower() for c in columns}, n=1)
            meant = [column for column in columns if [column.lower()] == close]
            advice = f"Did you mean {meant[0]!r}?" if meant else f"It has {listing(columns)}."
            if meant and not meant[0].replace(".", "_").isidentifier():
                advice += f" Write it in back-quotes: `{meant[0]}`."
            raise MistakeError(f"The table has no column {name.text!r}. {advice}", name.start)
