"""Which spellings of a label may be one label, and how a file's cells were understood."""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

# The key in a table's `attrs` under which its reader says what it decided, for the fit to keep.
READING = "bayeslin reading"
# The name of an index that numbers rows as a spreadsheet shows them.
FILE_ROW = "file row"

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
# A hyphen at either end is a sign, as in -1 and the blood group A-.
_PUNCTUATION = re.compile(r"""(?:[\s.,;:_/'’"()]|(?<=.)[-–—](?=.))+""")


def reading_of(table: object) -> dict[str, Any]:
    return table.attrs.get(READING, {}) if isinstance(table, pd.DataFrame) else {}


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents and single spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def bare(text: str) -> str:
    """The text without case, spaces and punctuation. 1.11 and 11.1 stay apart, as do .5 and 5."""
    text = unicodedata.normalize("NFKC", tidy(text)).casefold()

    def kept(gap: re.Match[str]) -> str:
        before, after = text[: gap.start()][-1:], text[gap.end() :][:1]
        return "." if after.isdigit() and not before.isalpha() else ""

    return _PUNCTUATION.sub(kept, text)


def grouped_by(texts: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    """The texts that share each key. Any other key has none."""
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return groups


def level_name(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def spelled(level: object) -> str:
    """A level as a file writes it: 3 for 3.0, and a date without its midnight."""
    text = level_name(level)
    return text.removesuffix(" 00:00:00") if isinstance(level, datetime.datetime) else text
