"""What a table's cells mean: numbers, booleans, categories or missing values."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from bayeslin._util.messages import listing, warn
from bayeslin.data.columns import Column
from bayeslin.tables.numerals import POINT, Numerals, is_text
from bayeslin.tables.readers import TEXT, Table, tidy

# Not "None" or "Na": those are real categories too often.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_TRUTHS = {"true": True, "false": False}
# Often marks of a missing value, but only the user can say.
_DOUBTFUL_MARKS = ("?", ".")
_DATE_WORDS = (
    "january february march april may june july august september sept october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
)
_DATE_WORD = "|".join(f"{word}|{word[:3]}" for word in _DATE_WORDS.split())
_STARTS_AS_NUMBER_OR_DATE = re.compile(
    rf"[-+−(<>≤≥~$€£¥ ]*[.,]?\d|(({_DATE_WORD})[-/., ]+){{1,2}}\d", re.IGNORECASE
)
# "1st" and "10 mg" may be categories. Past this many of them, they are measurements or dates.
_MOST_NUMBERED_LEVELS = 12
_RARE_SHARE = 0.05
_IF_MISSING = "If it marks a missing value, list it in --na"
_LEAVE_OUT = "or leave the column out with --features"


@dataclass(frozen=True, eq=False)
class CellReader:
    """Reads one table's columns. Each result keeps the table's row numbers as its index."""

    table: Table
    numerals: Numerals
    keep_case: bool
    missing: tuple[str, ...] = MISSING

    def with_marks(self, marks: Sequence[str], names: Sequence[str]) -> Self:
        """A reader for which only these marks, and empty cells, are missing in the named columns.

        A mark that is a number stands for its value, so that -99 covers -99.0.
        """
        values = POINT.read(pd.Series(marks, dtype=TEXT)).dropna().tolist()
        cells = self.table.cells.copy(deep=False)
        for name in names:
            column = cells[name]
            if is_text(column):
                marked = column.isin(marks)
                if values:
                    marked |= self.numerals.read(column).isin(values)
                cells[name] = column.mask(marked, "")
            elif column.dtype.kind != "b":
                # Through text, so that 99.9 matches in single precision too.
                spelled = column.astype(str).astype(TEXT).fillna("")
                cells[name] = column.mask(spelled.isin(marks) | POINT.read(spelled).isin(values))
        return replace(self, table=replace(self.table, cells=cells), missing=("",))

    def feature(self, name: str) -> pd.Series:
        """A column as whichever type its cells have."""
        cells = self.table.cells[name]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return self._typed_categories(cells)
        if cells.dtype.kind == "b":
            return cells.astype("boolean")
        if not is_text(cells):
            return self.numbers(name)
        if (clean := self.numerals.read_if_clean(cells)) is not None:
            return clean
        text = self._present(name)
        if _all_truths(text):
            return self.booleans(name)
        is_number = self.numerals.read(text).notna()
        is_number[self.numerals.doubtful(text).index] = True
        is_truth = text.str.lower().isin(list(_TRUTHS))
        if is_truth.any() and is_truth.mean() > 0.5:
            why = "among true and false, so the column is read as categories. Check the cell"
            warn(self._about(text[~is_truth], why))
        if text.empty or is_number.mean() >= 0.5 or is_number[~text.duplicated()].mean() > 0.5:
            return self.numbers(name)
        return self._categories(text).astype("category")

    def labels(self, name: str) -> pd.Series:
        """A column of class labels: booleans, whole numbers or text."""
        text = self._present(name)
        if _all_truths(text):
            return self.booleans(name)
        if self.missing == MISSING and not (dots := text[text == "."]).empty:
            self._refuse(dots, "which SAS and Stata write for a missing value. Give --na '.'")
        numbers = self.numerals.read(text)
        words = text[numbers.isna()]
        if 0 < len(words) <= max(1, _RARE_SHARE * len(text)) and len(words) < len(text) / 2:
            self._refuse(words, f"among labels that are numbers. Correct the cell. {_IF_MISSING}")
        if len(words) and numbers.nunique() > 1:
            warn(self._about(words, f"a class among labels that are numbers. {_IF_MISSING}"))
        self._refuse_shares(text)
        is_whole = (numbers % 1 == 0) & (numbers.abs() < 2**53)
        # Codes such as 007 and 1.10 would lose their spelling as numbers.
        if is_whole.all() and not text.str.match("0[0-9]").any():
            return numbers.astype("Int64").reindex(self.table.cells.index)
        return self._spelled_one_way(text)

    def like(self, name: str, column: Column, unseen_ok: bool) -> pd.Series:
        """A column as the type that it had in a fit, whatever its cells look like here."""
        if column.kind == "category" and self.table.cells[name].dtype == "category":
            return self.among_or_new(name, column.levels + column.spare).astype("category")
        if column.kind == "category":
            return self.among(name, column.levels + column.spare, unseen_ok)
        return self.booleans(name) if column.kind == "boolean" else self.numbers(name)

    def numbers(self, name: str) -> pd.Series:
        cells = self.table.cells[name]
        if cells.dtype.kind in "fiub":
            numbers = cells.astype(float)
        elif is_text(cells) and (clean := self.numerals.read_if_clean(cells)) is not None:
            return clean
        else:
            text = self._present(name)
            if not (doubtful := self.numerals.doubtful(text)).empty:
                self._refuse(
                    doubtful,
                    "and its decimal mark is unclear. Correct the cell, or give --decimal '.' or "
                    "--decimal ','",
                )
            numbers = self.numerals.read(text)
            if numbers.hasnans:
                self._refuse(
                    text[numbers.isna()],
                    "where a number is needed. Correct the cell, list it in --na if it marks a "
                    f"missing value, {_LEAVE_OUT}",
                )
        if np.isinf(numbers).any():
            self._refuse(cells[numbers.index][np.isinf(numbers)], "and not finite. Correct it")
        return numbers.reindex(cells.index)

    def booleans(self, name: str) -> pd.Series:
        text = self._present(name)
        truths = text.str.lower().map(_TRUTHS | {"1": True, "1.0": True, "0": False, "0.0": False})
        if truths.hasnans:
            self._refuse(text[truths.isna()], "where true or false is needed. Correct the cell")
        return truths.astype("boolean").reindex(self.table.cells.index)

    def among(self, name: str, levels: Sequence[Any], unseen_ok: bool) -> pd.Series:
        """Each cell as the known level that it spells; with `unseen_ok`, others as missing."""
        exact = {tidy(str(level)): level for level in levels}
        text = self._present(name, missing=set(self.missing) - set(exact))
        spellings = text.unique().tolist()
        alike = defaultdict(list)
        for key, level in zip(self._keys(map(str, levels), POINT), levels, strict=True):
            alike[key].append(level)
        found, recased = {}, []
        for spelling, key in zip(spellings, self._keys(spellings, self.numerals), strict=True):
            if tidy(spelling) in exact:
                found[spelling] = exact[tidy(spelling)]
            elif len(alike[key]) == 1:
                found[spelling] = level = alike[key][0]
                if isinstance(level, str) and isinstance(key, str):
                    recased.append(f"{spelling!r} as {level!r}")
        self._warn_of_case(name, recased)
        if not (unseen := text[~text.isin(list(found))]).empty:
            why = f"but the training data have only {listing(levels)}"
            if not unseen_ok:
                self._refuse(unseen, why)
            warn(self._about(unseen, f"{why}. It is treated as missing"))
        values = [found.get(spelling) for spelling in text.tolist()]
        return pd.Series(values, text.index, object, name).reindex(self.table.cells.index)

    def among_or_new(self, name: str, levels: Sequence[Any]) -> pd.Series:
        """Each cell as the known level that it spells, or else as a new one."""
        spellings = self._present(name, set(self.missing) - set(map(str, levels))).unique().tolist()
        known = set(self._keys(map(str, levels), POINT))
        keys = self._keys(spellings, self.numerals)
        new = [text for text, key in zip(spellings, keys, strict=True) if key not in known]
        return self.among(name, [*levels, *new], unseen_ok=False)

    def _keys(self, spellings: Iterable[str], numerals: Numerals) -> list[object]:
        """Equal for spellings of one level: 1 and 1.0, TRUE and true, and Red and red."""
        text = pd.Series([tidy(spelling) for spelling in spellings], dtype=TEXT)
        return [
            _TRUTHS.get(word.lower(), word if self.keep_case else word.casefold())
            if np.isnan(number)
            else number
            for word, number in zip(text, numerals.read(text), strict=True)
        ]

    def _present(self, name: str, missing: Iterable[str] | None = None) -> pd.Series:
        """The column as text, without its missing cells."""
        cells = self.table.cells[name]
        if not is_text(cells):
            cells = cells.dropna().astype(object).map(str).astype(TEXT)
        return cells[~cells.isin(list(self.missing if missing is None else missing))]

    def _refuse_shares(self, labels: pd.Series) -> None:
        spellings = labels.drop_duplicates()
        numbers = self.numerals.read(spellings.str.rstrip("% "))
        in_range = numbers.between(0, 1).all() or spellings.str.endswith("%").all()
        if in_range and numbers.nunique() > 2:
            raise ValueError(
                f"{self.table.path}: the target {labels.name!r} has {numbers.nunique()} different "
                f"numbers, like shares or probabilities: {listing(spellings, 4)}. It must hold "
                "classes, so give each trial a row of its own. If these name classes, use words."
            )

    def _typed_categories(self, cells: pd.Series) -> pd.Series:
        if self.keep_case or not all(isinstance(level, str) for level in cells.cat.categories):
            return cells
        merged = self._spelled_one_way(self._present(cells.name, missing=[""]))
        used = set(merged.dropna())
        order = [level for level in dict.fromkeys(map(tidy, cells.cat.categories)) if level in used]
        return merged.astype(pd.CategoricalDtype(order))

    def _categories(self, text: pd.Series) -> pd.Series:
        levels = text.drop_duplicates()
        numbered = levels[[bool(_STARTS_AS_NUMBER_OR_DATE.match(level)) for level in levels]]
        if len(numbered) > len(levels) / 2:
            if len(numbered) > _MOST_NUMBERED_LEVELS:
                self._refuse(
                    numbered[self.numerals.read(numbered).isna()],
                    f"like a date or a number with a unit. Write plain numbers, {_LEAVE_OUT}",
                )
            warn(
                f"{self.table.path}: column {text.name!r} is read as categories: "
                f"{listing(levels, 4)}. If they are amounts or dates, write plain numbers."
            )
        return self._spelled_one_way(text)

    def _spelled_one_way(self, text: pd.Series) -> pd.Series:
        """The text with each group of spellings replaced by its commonest."""
        if not (unknown := text[text.isin(_DOUBTFUL_MARKS)]).empty:
            warn(self._about(unknown, f"which is read as a label. {_IF_MISSING}"))
        counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        commonest: dict[str, str] = {}
        chosen = {
            spelling: commonest.setdefault(word if self.keep_case else word.casefold(), word)
            for spelling, word in zip(counts.index, map(tidy, counts.index), strict=True)
        }
        recased = [f"{old!r} as {new!r}" for old, new in chosen.items() if tidy(old) != new]
        self._warn_of_case(text.name, recased)
        self._warn_of_look_alikes(text.name, commonest.values())
        return text.map(chosen).astype(object).reindex(self.table.cells.index)

    def _warn_of_case(self, name: str, changes: list[str]) -> None:
        if changes:
            more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
            warn(
                f"{self.table.path}: column {name!r} has labels that differ only in letter case. "
                f"Reading {', '.join(changes[:5])}{more}. To keep them apart, give --keep-case."
            )

    def _warn_of_look_alikes(self, name: str, levels: Iterable[str]) -> None:
        groups = defaultdict(list)
        for level in levels:
            groups[unicodedata.normalize("NFKC", level).rstrip(".,;:").replace(" ", "")].append(
                level
            )
        if alike := [level for group in groups.values() if len(group) > 1 for level in group]:
            warn(
                f"{self.table.path}: column {name!r} has labels that look alike, and are kept "
                f"apart: {listing(alike)}. Check their spelling."
            )

    def _refuse(self, cells: pd.Series, why: str) -> NoReturn:
        raise ValueError(self._about(cells, why))

    def _about(self, cells: pd.Series, why: str) -> str:
        others = f" (the first of {len(cells)} such cells)" if len(cells) > 1 else ""
        return (
            f"{self.table.path}: row {cells.index[0]} of column {cells.name!r} is "
            f"{str(cells.iloc[0])!r}{others}, {why}."
        )


def _all_truths(text: pd.Series) -> bool:
    return not text.empty and bool(text.str.lower().isin(list(_TRUTHS)).all())
