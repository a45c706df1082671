"""The functions that a formula may call, and the reading of their arguments."""

from bayeslin._util.spellings import level_name
from bayeslin.formulas.syntax import MistakeError, Node

ELEMENTWISE = ("I", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "scale", "center")
CATEGORY = ("C", "factor")
# Each function's arguments, in order. The first is always needed.
ARGUMENTS = dict.fromkeys((*ELEMENTWISE, "offset", "factor"), ("x",)) | {
    "C": ("x", "ref"),
    "poly": ("x", "degree", "raw"),
    "bs": ("x", "df", "knots", "degree"),
    "ns": ("x", "df", "knots"),
    "s": ("x", "k", "by"),
}
_OTHERS_NAMES = {"relevel": "C", "ln": "log", "standardize": "scale"}
_TRUTHS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


def refuse_unknown_functions(tree: Node) -> None:
    """Check every call. `c`, a list of knots, is only ever a function's setting."""
    if tree.kind == "call" and tree.text not in ARGUMENTS:
        last = tree.text.rpartition(".")[2]
        # No hint goes by likeness, since a function with a like name computes something else.
        meant = _OTHERS_NAMES.get(last.lower(), last.lower())
        meant = next((name for name in ARGUMENTS if name.lower() == meant.lower()), "")
        advice = f" Did you mean {meant}?" if meant else ""
        raise MistakeError(
            f"A formula has no function {tree.text!r}.{advice} It has {', '.join(ARGUMENTS)}.",
            tree.start,
        )
    parts = list(tree.parts)
    if tree.kind == "call":
        parts = [part for name, part in arguments(tree).items() if name in ("x", "by")]
    for part in parts:
        refuse_unknown_functions(part)


def arguments(call: Node) -> dict[str, Node]:
    names = ARGUMENTS[call.text]
    usage = f"{call.text} takes {', '.join(names)}"
    found: dict[str, Node] = {}
    for place, part in enumerate(call.parts):
        named = part.kind == "keyword"
        name = part.text if named else names[min(place, len(names) - 1)]
        if name not in names or name in found or (named and name == "x"):
            raise MistakeError(f"{usage}, and cannot use {part}.", part.start)
        if call.text == "s" and place and not named:
            problem = "s takes one column. Name its other arguments, as in s(x, k=5, by=g)."
            raise MistakeError(problem, part.start)
        found[name] = part.parts[0] if named else part
    if "x" not in found:
        raise MistakeError(f"{call.text} needs a column.", call.start)
    return found


def number(setting: Node) -> float:
    if setting.kind == "minus":
        return -number(setting.parts[0])
    if setting.kind != "number":
        raise MistakeError(f"A number is needed here, not {setting}.", setting.start)
    return float(setting.text)


def whole_number(setting: Node, least: int, most: int) -> int:
    value = number(setting)
    if not (value.is_integer() and least <= value <= most):
        raise MistakeError(f"This must be a whole number from {least} to {most}.", setting.start)
    return int(value)


def numbers(setting: Node) -> list[float]:
    return [number(item) for item in (setting.parts if setting.calls("c") else [setting])]


def truth(setting: Node) -> bool:
    if setting.kind != "name" or setting.text not in _TRUTHS:
        raise MistakeError(f"This must be True or False, not {setting}.", setting.start)
    return _TRUTHS[setting.text]


def means_level(text: str, level: object) -> bool:
    """Whether text in a formula names this level. 2 names 2.0, and TRUE names True."""
    if isinstance(level, bool):
        return _TRUTHS.get(text) is level
    return text in (str(level), level_name(level))
