"""Numbers and lists as they appear in sentences and tables."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# Our own symbols that Windows' usual encoding lacks.
_SPELT_OUT = str.maketrans({"κ": "kappa", "\u0302": "-hat", "−": "-", "≤": "<=", "≥": ">="})


class Note(NamedTuple):
    """A few words in bold, the sentences behind them, and perhaps a line of code.

    `parameter` is the place of the one whose figures it gives, which a picture can then show.
    """

    head: str
    text: str
    code: str = ""
    parameter: int | None = None


def printable(text: str) -> str:
    """`text` with nothing in it that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.translate(_SPELT_OUT).encode(encoding, "backslashreplace").decode(encoding)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(text: object) -> str:
    return f"“{text}”"


def joined(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def count(number: float) -> str:
    """Rows can be weighted, so a count need not be whole."""
    return f"{number:,.0f}" if number >= 100 or number == round(number) else f"{number:.3g}"


def counted(number: float, noun: str) -> str:
    return f"{count(number)} {noun}{'' if number == 1 else 's'}"


def fixed(value: float, places: int = 2, sign: str = "") -> str:
    return "n/a" if np.isnan(value) else f"{value:{sign}z.{places}f}"


def significant(value: float, digits: int = 3) -> str:
    if np.isnan(value):
        return "n/a"
    if 1e-4 <= abs(value) < 1e7:
        return np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")
    return f"{value:.{digits}g}"


def probability(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 or value == 0 else significant(value, 1)


def with_error(value: float, error: float, places: int = 2, sign: str = "") -> str:
    """`value ± error`, with one more place if the error would otherwise read as zero."""
    places += bool(0 < error < 0.5 * 10.0**-places)
    return f"{fixed(value, places, sign)} ± {fixed(error, places)}"


def percent(share: float) -> str:
    if not np.isfinite(share):
        return "n/a"
    return f"{significant(100 * share, 2 if abs(share) < 0.1 else 3)}%"


def seconds(value: float, unit: str = "seconds") -> str:
    figure = significant(max(value, 0), 2)
    return f"{'1.0' if figure == '1' else figure} {unit}"
