"""From a formula's text to its syntax tree, by the parser of the `formulae` package.

Its evaluator is not used, because it calls any name in reach. Nor is its scanner, which keeps no
positions, cannot read 1e-3, and never returns from an unclosed back-quote.
"""

import re
from dataclasses import replace
from typing import Any

from formulae import expr
from formulae.parser import ParseError, Parser
from formulae.token import Token

from bayeslin.formulas.expressions import COMPARISONS
from bayeslin.formulas.syntax import MistakeError, Node

MAX_LENGTH = 20_000
MAX_DEPTH = 30

_TOKEN = re.compile(
    r"""(?P<NUMBER>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
      | (?P<IDENTIFIER>[\w.]+|`[^`]+`)
      | (?P<STRING>"[^"]*"|'[^']*')
      | \*\* | \|\| | [<>=!]= | \S""",
    re.VERBOSE,
)
_SIGNS = {
    "(": "LEFT_PAREN",
    ")": "RIGHT_PAREN",
    "[": "LEFT_BRACKET",
    "]": "RIGHT_BRACKET",
    ",": "COMMA",
    "+": "PLUS",
    "-": "MINUS",
    "*": "STAR",
    "/": "SLASH",
    ":": "COLON",
    "**": "STAR_STAR",
    "^": "STAR_STAR",
    "=": "EQUAL",
    "|": "PIPE",
    "||": "PIPE",
    "~": "TILDE",
    # The parser treats all comparisons alike.
    **dict.fromkeys(COMPARISONS, "LESS"),
}
_TRUTHS = ("TRUE", "True", "FALSE", "False")
_CLOSERS = {"(": ")", "[": "]"}
_TOO_DEEP = f"The formula is nested more than {MAX_DEPTH} deep."


def parse(formula: str) -> tuple[Node | None, Node]:
    """The left side, if there is one, and the right side."""
    if not isinstance(formula, str):
        raise ValueError(f"formula must be text, such as 'y ~ a + b', not {formula!r}.")
    if len(formula) > MAX_LENGTH:
        raise ValueError(
            f"The formula has {len(formula):,} characters, and the limit is {MAX_LENGTH:,}. "
            "A full stop stands for every other column, as in 'y ~ .'."
        )
    tokens = [_token(found) for found in _TOKEN.finditer(formula)]
    _check_brackets(tokens)
    parser = _Parser([*tokens, _Token("EOF", "", len(formula))])
    left = None
    if not parser.match("TILDE") and any(token.kind == "TILDE" for token in tokens):
        left = parser.side(until="TILDE")
    return left, parser.side(until="EOF")


class _Token(Token):
    def __init__(self, kind: str, lexeme: str, start: int) -> None:
        # The parser copies a literal into the tree, so the literal is the token and its place.
        super().__init__(kind, lexeme, literal=self)
        self.start = start


def _token(found: re.Match[str]) -> _Token:
    text, start = found.group(), found.start()
    if kind := found.lastgroup or _SIGNS.get(text):
        return _Token(kind, text, start)
    if text in "`'\"":
        raise MistakeError(f"This {text} is never closed.", start)
    raise MistakeError(
        f"A formula cannot hold {text!r}. If it is part of a column's name, put the name in "
        "back-quotes. Otherwise compute a new column first.",
        start,
    )


def _check_brackets(tokens: list[_Token]) -> None:
    opened: list[_Token] = []
    for token in tokens:
        if token.lexeme in _CLOSERS:
            opened.append(token)
        elif token.lexeme in _CLOSERS.values() and (
            not opened or _CLOSERS[opened.pop().lexeme] != token.lexeme
        ):
            raise MistakeError(f"This {token.lexeme!r} has no opening bracket.", token.start)
    if opened:
        raise MistakeError(f"This {opened[-1].lexeme!r} is never closed.", opened[-1].start)


class _Parser(Parser):
    """The library's grammar, with R's rule for powers, and with lists and labels of any kind."""

    depth = 0

    def side(self, until: str) -> Node:
        try:
            tree = self.addition()
        except ParseError:
            raise self._unexpected() from None
        if self.peek().kind != until:
            raise self._unexpected()
        self.advance()
        return _node(tree, 0)

    def _unexpected(self) -> MistakeError:
        token = self.peek()
        if token.kind == "EOF":
            return MistakeError("The formula ends where a term should follow.", token.start)
        advice = {
            "IDENTIFIER": " Join terms with +, and put a name that has spaces in back-quotes.",
            "PIPE": " A group term goes in brackets, as in (1 | g).",
            "LESS": " A comparison goes inside I(), as in I(x > 1).",
        }
        problem = f"The formula has an unexpected {token.lexeme!r}.{advice.get(token.kind, '')}"
        return MistakeError(problem, token.start)

    def unary(self) -> Any:
        """−x**2 is −(x**2), and a**b**c is a**(b**c). The library has both the other way."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise MistakeError(_TOO_DEEP, self.peek().start)
        if self.match(["PLUS", "MINUS"]):
            tree = expr.Unary(self.previous(), self.unary())
        else:
            tree = self.call()
            if self.match("STAR_STAR"):
                tree = expr.Binary(tree, self.previous(), self.unary())
        self.depth -= 1
        return tree

    def primary(self) -> Any:
        if self.match("LEFT_BRACKET"):
            # [1, 2] is R's c(1, 2).
            callee, items = _Token("IDENTIFIER", "c", self.previous().start), [self.addition()]
            while self.match("COMMA"):
                items.append(self.addition())
            self.consume("RIGHT_BRACKET", "")
            return expr.Call(expr.Variable(callee), items)
        if not self.match("IDENTIFIER"):
            return super().primary()
        name, label = self.previous(), None
        if self.match("LEFT_BRACKET"):
            if not self.match(["STRING", "NUMBER", "IDENTIFIER"]):
                raise self._unexpected()
            label = self.previous()
            self.consume("RIGHT_BRACKET", "")
        return expr.Variable(name, label)


def _unquoted(token: _Token) -> str:
    return token.lexeme[1:-1] if token.lexeme[0] in "`'\"" else token.lexeme


def _node(tree: Any, depth: int) -> Node:
    def below(*parts: Any) -> tuple[Node, ...]:
        return tuple(_node(part, depth + 1) for part in parts)

    match tree:
        case expr.Grouping(expression=inner):
            return _node(inner, depth)
        case expr.Literal(value=token):
            kind = "number" if token.kind == "NUMBER" else "text"
            return Node(kind, _unquoted(token), (), token.start)
        case expr.Variable(name=token, level=label):
            name = Node("dot" if token.lexeme == "." else "name", _unquoted(token), (), token.start)
            return name if label is None else Node("label", _unquoted(label), (name,), token.start)
        case expr.Assign(name=variable, value=value):
            return Node("keyword", variable.name.lexeme, below(value), variable.name.start)
        case expr.Call(callee=expr.Variable(name=token, level=None), args=arguments):
            return Node("call", token.lexeme, below(*arguments), token.start)
        case expr.Call(callee=callee):
            while isinstance(callee, expr.Call) and isinstance(callee.callee, expr.Call):
                callee = callee.callee
            raise MistakeError("A + or * is missing after this.", _node(callee, depth).start)
        case expr.Unary(operator=sign, right=operand):
            (part,) = below(operand)
            return part if sign.kind == "PLUS" else Node("minus", "", (part,), sign.start)
    sign = tree.operator
    if depth > MAX_DEPTH:
        raise MistakeError(_TOO_DEEP, sign.start)
    if sign.kind == "TILDE":
        raise MistakeError("A formula has one ~, outside all brackets.", sign.start)
    if sign.kind not in ("PLUS", "MINUS"):
        parts = below(tree.left, tree.right)
        if sign.kind == "PIPE":
            return Node("|", sign.lexeme, parts, sign.start)
        if sign.kind == "LESS":
            parts = tuple(replace(p, kind="text") if str(p) in _TRUTHS else p for p in parts)
        return Node(sign.lexeme.replace("^", "**"), "", parts, sign.start)
    # A sum is flattened, so that hundreds of terms are not hundreds of levels deep.
    added = []
    while isinstance(tree, expr.Binary) and tree.operator.kind in ("PLUS", "MINUS"):
        added.append(expr.Unary(tree.operator, tree.right))
        tree = tree.left
    parts = below(tree, *reversed(added))
    return Node("sum", "", parts, parts[0].start)
