"""From a formula's text to its syntax tree, by precedence climbing.

patsy, formulaic and formulae all evaluate any name in reach, which a saved file must never do.
"""

import re
from dataclasses import dataclass, replace

from bayeslin.formulas.expressions import COMPARISONS
from bayeslin.formulas.syntax import PRECEDENCE, MistakeError, Node, pointing_into

MAX_LENGTH = 20_000
MAX_DEPTH = 30

_TOKEN = re.compile(
    r"""(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
      | (?P<name>[\w.]+|`[^`]+`)
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<sign>\*\*|\|\||[<>=!]=|[-+*/:^=|~,<>()\[\]])
      | \S""",
    re.VERBOSE,
)
_SYNONYMS = {"^": "**", "||": "|", "+": "sum", "-": "sum"}
_TOO_DEEP = f"The formula is nested more than {MAX_DEPTH} deep."
_HINTS = {
    "name": " Join terms with +, and put a name that has spaces in back-quotes.",
    "|": " A group term goes in brackets, as in (1 | g).",
    "~": " A formula has one ~, outside all brackets.",
    **dict.fromkeys(")]", " A term is missing, or it has no opening bracket."),
    **dict.fromkeys(COMPARISONS, " A comparison goes inside I(), as in I(x > 1)."),
}


def sides(formula: str) -> tuple[Node | None, Node]:
    """The left side, if there is one, and the right side."""
    if not isinstance(formula, str):
        raise ValueError(f"formula must be text, such as 'y ~ a + b', not {formula!r}.")
    if len(formula) > MAX_LENGTH:
        raise ValueError(
            f"The formula has {len(formula):,} characters, and the limit is {MAX_LENGTH:,}. "
            "A full stop stands for every other column, as in 'y ~ .'."
        )
    with pointing_into(formula):
        tokens = [*map(_token, _TOKEN.finditer(formula)), Node("end", start=len(formula))]
        parser = _Parser(tokens)
        has_left = not parser.take("~") and any(token.kind == "~" for token in tokens)
        return parser.side(until="~") if has_left else None, parser.side(until="end")


def _token(found: re.Match[str]) -> Node:
    """A node with no parts yet, whose text is as it was written, with any quotes."""
    kind, text, start = found.lastgroup, found.group(), found.start()
    if kind:
        return Node(_SYNONYMS.get(text, text) if kind == "sign" else kind, text, start=start)
    if text in "`'\"":
        raise MistakeError(f"This {text} is never closed.", start)
    raise MistakeError(
        f"A formula cannot hold {text!r}. If it is part of a column's name, put the name in "
        "back-quotes. Otherwise compute a new column first.",
        start,
    )


@dataclass
class _Parser:
    """Each method reads one thing from `tokens`, from the place `at`."""

    tokens: list[Node]
    at: int = 0

    def take(self, *kinds: str) -> Node | None:
        if self.tokens[self.at].kind not in kinds:
            return None
        self.at += 1
        return self.tokens[self.at - 1]

    def need(self, *kinds: str) -> Node:
        if token := self.take(*kinds):
            return token
        found = self.tokens[self.at]
        if found.kind == "end":
            raise MistakeError("The formula ends where a term should follow.", found.start)
        hint = _HINTS.get(found.kind, "")
        raise MistakeError(f"The formula has an unexpected {found.text!r}.{hint}", found.start)

    def side(self, until: str) -> Node:
        level = [tree := self.expression(0, PRECEDENCE["sum"])]
        self.need(until)
        # A chain such as a:b:c nests without brackets.
        for _ in range(MAX_DEPTH + 2):
            level = [part for node in level for part in node.parts]
        if level:
            raise MistakeError(_TOO_DEEP, level[0].start)
        return tree

    def expression(self, depth: int, least: int = PRECEDENCE["|"]) -> Node:
        """Operands, joined by operators whose precedence is `least` or more."""
        tree = self.operand(depth + 1)
        while sign := self.take(*(kind for kind in PRECEDENCE if PRECEDENCE[kind] >= least)):
            # Only powers group from the right.
            tighter = PRECEDENCE[sign.kind] + (sign.kind != "**")
            parts = tree, self.expression(depth + 1, tighter)
            if sign.kind == "sum":
                # A sum is flat, so that hundreds of terms are not hundreds of levels deep.
                added = [tree, _signed(sign, parts[1])]
                while sign := self.take("sum"):
                    added.append(_signed(sign, self.expression(depth + 1, tighter)))
                tree = Node("sum", "", tuple(added), tree.start)
            elif sign.kind in COMPARISONS:
                compared = (replace(p, kind="text") if _is_truth(p) else p for p in parts)
                tree = Node(sign.kind, "", tuple(compared), sign.start)
                if second := self.take(*COMPARISONS):
                    problem = "Comparisons do not chain. For 0 < x < 1, write I((x > 0) * (x < 1))."
                    raise MistakeError(problem, second.start)
            else:
                tree = Node(sign.kind, sign.text if sign.kind == "|" else "", parts, sign.start)
        return tree

    def operand(self, depth: int) -> Node:
        token = self.need("sum", "(", "[", "name", "number", "text")
        if depth > MAX_DEPTH:
            raise MistakeError(_TOO_DEEP, token.start)
        if token.kind == "sum":
            # −x**2 is −(x**2), as in R.
            return _signed(token, self.expression(depth, PRECEDENCE["**"]))
        tree = Node("dot" if token.text == "." else token.kind, _unquoted(token), (), token.start)
        if token.kind == "(":
            tree = self.expression(depth)
            self.close(token)
        elif token.kind == "[":
            # [1, 2] is R's c(1, 2).
            tree = Node("call", "c", self.arguments(depth, token), token.start)
        elif token.kind == "name" and (bracket := self.take("(")):
            tree = Node("call", token.text, self.arguments(depth, bracket), token.start)
        elif token.kind == "name" and (bracket := self.take("[")):
            label = _unquoted(self.need("text", "number", "name"))
            tree = Node("label", label, (tree,), token.start)
            self.close(bracket)
        if self.take("("):
            raise MistakeError("A + or * is missing after this.", token.start)
        return tree

    def arguments(self, depth: int, bracket: Node) -> tuple[Node, ...]:
        if bracket.kind == "(" and self.take(")"):
            return ()
        found: list[Node] = []
        while not found or self.take(","):
            found.append(name := self.expression(depth))
            if name.kind == "name" and self.take("="):
                value = self.expression(depth, PRECEDENCE["sum"])
                found[-1] = Node("keyword", name.text, (value,), name.start)
        self.close(bracket)
        return tuple(found)

    def close(self, bracket: Node) -> None:
        if self.take("end"):
            raise MistakeError(f"This {bracket.text!r} is never closed.", bracket.start)
        self.need(")" if bracket.kind == "(" else "]")


def _unquoted(token: Node) -> str:
    return token.text[1:-1] if token.text[0] in "`'\"" else token.text


def _is_truth(node: Node) -> bool:
    return node.kind == "name" and node.text in ("TRUE", "True", "FALSE", "False")


def _signed(sign: Node, operand: Node) -> Node:
    return Node("minus", "", (operand,), sign.start) if sign.text == "-" else operand
