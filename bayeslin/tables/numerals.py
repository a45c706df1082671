"""Numbers written as text, with a decimal point or comma and perhaps in groups of thousands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import pandas as pd
import pyarrow as pa

from bayeslin.tables.readers import Table

_SIGN = "[-+−]?"
_SPACES = " \u00a0\u202f'"
_OTHER = {".": ",", ",": "."}
# The decimal mark that usually goes with a separator.
_MARK_BESIDE = {",": ".", ";": ","}
# Patterns, by decimal mark.
_PLAIN = {m: rf"{_SIGN}(?:[0-9]+[{m}]?[0-9]*|[{m}][0-9]+)(?:[eE][-+]?[0-9]+)?" for m in _OTHER}
_NUMERAL = {
    m: rf"(?:{_PLAIN[m]}|{_SIGN}[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}})+(?:[{m}][0-9]*)?)"
    for m, other in _OTHER.items()
}


def _only_with(mark: str, text: pd.Series) -> bool:
    """Whether some cell is a number with this decimal mark, and no number with the other."""
    marked = text[text.str.contains(mark, regex=False)]
    numbers = marked[marked.str.fullmatch(_NUMERAL[mark])]
    return not numbers.str.fullmatch(_NUMERAL[_OTHER[mark]]).all()


@dataclass(frozen=True)
class Numerals:
    """How one table writes numbers. `1,234` and `1.234` are never guessed at."""

    mark: str
    # The mark is "stated" by the user or a fit, "shown" by some number, "assumed" where the
    # separator leaves little doubt, or "doubtful".
    evidence: Literal["stated", "shown", "assumed", "doubtful"]

    @classmethod
    def of(
        cls, table: Table, names: Sequence[str], decimal: str | None, fitted: Mapping[str, Any]
    ) -> Self:
        """`fitted` is what a fit kept of its own file. It settles what this one leaves open."""
        if decimal:
            return cls(decimal, "stated")
        if table.sep is None:
            return cls(".", "assumed")

        def shows(mark: str) -> bool:
            parts = replace(table, cells=table.cells.head(100)), table
            return any(_only_with(mark, text) for part in parts for _, text in part.stacks(names))

        # Between commas, "2,5" may as well be a list.
        for mark in "." if table.sep == "," else ".,":
            if shows(mark):
                return cls(mark, "stated" if mark == fitted.get("decimal") else "shown")
        if mark := fitted.get("decimal", ""):
            is_alike = table.sep == fitted["sep"] or len(table.names) == 1
            suits = is_alike or _MARK_BESIDE.get(table.sep, mark) == mark
            return cls(mark, "stated" if suits else "doubtful")
        return cls(".", "doubtful" if table.sep == ";" else "assumed")

    def read(self, text: pd.Series) -> pd.Series:
        """The cells as floats, with NaN for each that is not a number."""
        if self.mark == ".":
            # Many times faster, if every cell is a plain number.
            with suppress(pa.ArrowInvalid):
                return text.astype("float64[pyarrow]").astype(float)
        digits = text.where(text.str.fullmatch(_NUMERAL[self.mark]))
        digits = digits.str.replace(f"[{_OTHER[self.mark]}{_SPACES}]", "", regex=True)
        digits = digits.str.replace(self.mark, ".").str.replace("−", "-")
        # Arrow rounds correctly, where pandas.to_numeric can be off in the last digit.
        return digits.astype("float64[pyarrow]").astype(float)

    def doubtful(self, text: pd.Series) -> pd.Series:
        """The cells that would be another number, or a number at all, with the other mark."""
        other, certain = _OTHER[self.mark], self.evidence != "doubtful"
        if self.evidence == "stated":
            return text.iloc[:0]
        marked = text[text.str.contains(other, regex=False)] if certain else text
        marked = marked[marked.str.contains("[.,]")]
        if certain and _only_with(self.mark, marked):
            return marked[marked.str.fullmatch(_PLAIN[other]) & self.read(marked).isna()]
        return marked[marked.str.fullmatch(_NUMERAL[other])]


POINT = Numerals(".", "stated")
