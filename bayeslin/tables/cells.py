"""What a table's cells mean: numbers, booleans, categories or missing values."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.types import is_number

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing, warn
from bayeslin._util.spellings import bare, grouped_by, spelled, tidy
from bayeslin.data.columns import Column
from bayeslin.tables.numerals import POINT, Numerals
from bayeslin.tables.readers import TEXT, Table

# Not "None" or "Na": those are real categories too often.
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_TRUTHS = {"true": True, "false": False}
_LEADING_ZERO = r"0[0-9]+([.,][0-9]*)?"
_ROUNDED_CODE = r"\d[.,]\d+[eE]\+(1[1-9]|[2-9]\d)"
_DATE = re.compile(r"\d{4}\W\d\d?\W\d\d?|\d\d?\W\d\d?\W\d{4}")
_DATE_WORDS = (
    "january february march april may june july august september sept october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
)
_DATE_WORD = "|".join(f"{word}|{word[:3]}" for word in _DATE_WORDS.split())
# As 5-9 years, 65+ and (5, 9] are.
_BAND = r"(?!\d{4}-\d\d$)[$€£¥]?[\d.,]+[kK]? ?(\+|(-|–|to) ?[$€£¥]?[\d.,]+)\D*|\(.+,.+\]"
# It starts as a number or a date does, and is no rank, code or band, as 1st and 1A are.
_AMOUNT_OR_DATE = re.compile(
    rf"(?!(\d+(st|nd|rd|th|[A-Z])|{_BAND})$)"
    rf"([-+−(~$€£¥ ]*[.,]?\d|(?i:({_DATE_WORD})[-/., ]+){{1,2}}\d)"
)
_STRAY_SHARE = 0.05
_WAYS_OUT = (
    "When fitting, you can also ask for categories with C(column) in --features or --formula, or "
    "leave the column out with --ignore"
)
IF_MEANT = "give --na '' to take every label as it is written"


@dataclass(frozen=True, eq=False)
class CellReader:
    """Reads one table's columns. Each result keeps the table's row numbers as its index.

    `na` has the user's marks of a missing value. One that is a number stands for its value.
    """

    table: Table
    numerals: Numerals
    na: tuple[str, ...] | None = None
    keep_case: bool = False
    merge_case: bool = False

    @property
    def takes_any_label(self) -> bool:
        """Whether the user has said, by an empty `na`, that odd labels are meant."""
        return self.na is not None and (not self.na or "" in self.na)

    @property
    def decided(self) -> dict[str, object]:
        """What a fit keeps, for reading other files alike."""
        is_known = self.numerals.evidence in ("stated", "shown")
        decimal = {"decimal": self.numerals.mark, "sep": self.table.sep} if is_known else {}
        return dict(na=self.na, keep_case=self.keep_case, merge_case=self.merge_case, **decimal)

    def columns(
        self, names: Sequence[str], numbers: Sequence[str], read: Callable[[str], pd.Series]
    ) -> pd.DataFrame:
        """`read` of each name. A wide table's plain `numbers` are read many at a time instead."""
        plain = self._plain_numbers(numbers)
        done = set(plain.columns.tolist())
        others = pd.DataFrame({name: read(name) for name in names if name not in done}, plain.index)
        return pd.concat([plain, others], axis=1)[names]

    def _plain_numbers(self, names: Sequence[str]) -> pd.DataFrame:
        cells = self.table.cells
        if self.table.is_typed:
            # Marks are matched as text, column by column.
            numbers = cells[[] if self.na else names].select_dtypes(["integer", "floating"])
            return numbers.astype(float).loc[:, lambda frame: ~np.isinf(frame).any()]
        found: list[str] = []
        blocks = [np.empty((0, len(cells)))]
        for stacked, text in self.table.stacks(names):
            is_gap = np.asarray(text.isin(["", *MISSING])) | self._marked(text)
            values = self.numerals.read(text := text.mask(is_gap, "0")).to_numpy()
            is_sure = np.isfinite(values) & ~text.str.fullmatch(_LEADING_ZERO).to_numpy(bool)
            is_sure[self.numerals.doubtful(text).index] = False
            is_plain = is_sure.reshape(len(stacked), -1).all(axis=1)
            found += compress(stacked, is_plain)
            blocks.append(np.where(is_gap, np.nan, values).reshape(len(stacked), -1)[is_plain])
        return pd.DataFrame(np.vstack(blocks).T, cells.index, found, copy=False)

    def feature(self, name: str, use: str) -> pd.Series:
        """A column as the type that its use asks for, or else as the one that its cells have."""
        if use == "removed":
            return self.table.column(name)
        dtype, text = self.table.column(name).dtype, self.values(name)
        # Stata may label only a few of a measurement's values, as 99 for a refusal.
        if use == "category" or (
            isinstance(dtype, pd.CategoricalDtype) and not any(map(is_number, dtype.categories))
        ):
            return self.categories(name)
        if dtype.kind in "fiu":
            return self.numbers(name)
        if text.str.lower().isin(list(_TRUTHS)).sum() > len(text) / 2:
            return self.booleans(name)
        if text.str.fullmatch(_LEADING_ZERO).any() and use != "number":
            return self.categories(name)
        levels = text.drop_duplicates()
        numbers = levels[self.numerals.read(levels).notna()].tolist()
        numbers += self.numerals.doubtful(levels).tolist()
        if self.na is not None and not levels.isin(numbers).all():
            # The usual marks may be labels then.
            levels = (text := self._written(name)).drop_duplicates()
        if text.empty or text.isin(numbers).mean() >= 0.5 or levels.isin(numbers).mean() > 0.5:
            return self.numbers(name)
        amounts = levels[[bool(_AMOUNT_OR_DATE.match(level)) for level in levels]]
        if len(amounts) > len(levels) / 2:
            why = f"like a date or a number with a unit. Write plain numbers. {_WAYS_OUT}"
            self.refuse(amounts[~amounts.isin(numbers)], why)
        return self.categories(name)

    def categories(self, name: str) -> pd.Series:
        """A column of labels. They are text, unless booleans or whole numbers say just the same."""
        cells, text = self.table.column(name), self.values(name)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            kept = cells.where(cells.index.isin(self._written(name).index))
            if cells.cat.categories.inferred_type.startswith("mixed"):
                # As from a Stata scale with words at its ends alone.
                kept = kept.cat.rename_categories(spelled)
            if self.merge_case and cells.cat.categories.inferred_type == "string":
                kept[:] = self._spelled_one_way(kept.dropna().astype(TEXT))
            return kept.cat.remove_unused_categories()
        spellings = text.drop_duplicates()
        if spellings.str.lower().isin(list(_TRUTHS)).all():
            return self.booleans(name)
        self._refuse_rounded(spellings)
        numbers = self.numerals.read(spellings)
        is_whole = (numbers % 1 == 0) & (numbers.abs() < 2**53)
        if is_whole.all() and not spellings.str.fullmatch(rf"{_LEADING_ZERO}|\d+[eE]\d+").any():
            found = text.map(dict(zip(spellings, numbers.astype(int), strict=True)))
            return found.astype("category").reindex(cells.index)
        if numbers.hasnans:
            text = self._words(name)
            text = self._spelled_one_way(text.map({word: tidy(word) for word in text.unique()}))
            return text.astype("category").reindex(cells.index)
        order = spellings[numbers.sort_values(kind="stable").index]
        return text.astype(pd.CategoricalDtype(order.tolist())).reindex(cells.index)

    def like(self, name: str, column: Column, unseen: str) -> pd.Series:
        """A column as the type that it had in a fit, whatever its cells look like here."""
        if column.kind != "category":
            return self.booleans(name) if column.kind == "boolean" else self.numbers(name)
        if self.table.cells[name].dtype == "category":
            # The file declares its levels, so the fit decides what to do with unknown ones.
            return self.among(name, column.levels + column.spare, "new").astype("category")
        return self.among(name, column.levels + column.spare, unseen)

    def numbers(self, name: str) -> pd.Series:
        cells, text = self.table.column(name), self.values(name)
        if cells.dtype.kind in "fiub":
            numbers = cells[text.index].astype(float)
        elif not (doubtful := self.numerals.doubtful(text)).empty:
            remedy = "Correct the cell, or give --decimal '.' or --decimal ','"
            self.refuse(doubtful, f"and its decimal mark is unclear. {remedy}")
        elif (numbers := self.numerals.read(text)).hasnans:
            self._refuse_slips(text[numbers.isna()], "a number")
        if np.isinf(numbers).any():
            self.refuse(text[np.isinf(numbers)], "and not finite. Correct it")
        return numbers.reindex(cells.index)

    def booleans(self, name: str) -> pd.Series:
        text = self.values(name)
        truths = text.str.lower().map(_TRUTHS | {"1": True, "1.0": True, "0": False, "0.0": False})
        if truths.hasnans:
            self._refuse_slips(text[truths.isna()], "true or false")
        return truths.astype("boolean").reindex(self.table.cells.index)

    def among(self, name: str, levels: Sequence[Any], unseen: str = "refused") -> pd.Series:
        """Each cell as the known level that it spells. Others are "refused", "missing" or "new"."""
        known = {tidy(spelled(level)): level for level in levels}
        text = self._written(name)
        if self.na is None or not any(isinstance(level, str) for level in levels):
            text = text[~text.isin([mark for mark in MISSING if mark not in known])]
        self._refuse_rounded(text[~text.isin([*known])].drop_duplicates())
        text = self._spelled_one_way(self._by_value(text, known), known)
        others, have = text[~text.isin([*known])], "have only"
        if unseen == "new":
            # A known date in another spelling would pass for a new group.
            forms, have = {*map(_form, known)}, "write their dates as"
            are_dates = all(map(_DATE.fullmatch, forms))
            known |= {new: new for new in others.unique() if not are_dates or _form(new) in forms}
            others = others[~others.isin([*known])]
        if not others.empty:
            why = f"but the training data {have} {listing(map(spelled, levels))}"
            if unseen != "missing":
                self.refuse(others, why)
            warn(self._about(others, f"{why}. It is treated as missing"))
        values = [*map(known.get, text.tolist())]
        return pd.Series(values, text.index, object, name).reindex(self.table.cells.index)

    def _by_value(self, text: pd.Series, known: Mapping[str, Any]) -> pd.Series:
        """The text with the `known` spelling of each level that is a number or a boolean."""
        by_value = {level: spelling for spelling, level in known.items()}
        spellings, found = text.drop_duplicates(), {}
        for spelling, number in zip(spellings, self.numerals.read(spellings), strict=True):
            value = _TRUTHS.get(spelling.lower(), number if abs(number) < 2**53 else None)
            found[spelling] = own if (own := tidy(spelling)) in known else by_value.get(value, own)
        return text.map(found)

    def values(self, name: str) -> pd.Series:
        """The column as text, without any cell that would be missing among numbers."""
        text = self._written(name)
        return text[~text.isin(MISSING)]

    def _written(self, name: str) -> pd.Series:
        """The column as text, without its empty cells and the user's marks."""
        text = self.table.column(name)
        if text.dtype != TEXT:
            # NumPy's own scalars, so that 99.9 is spelled so in single precision too.
            text = text.dropna()
            text = pd.Series([*map(self._spelled, text.array)], text.index, TEXT, name)
        return text[(text != "") & ~self._marked(text)]

    def _spelled(self, cell: object) -> str:
        is_float = isinstance(cell, float | np.floating)
        return str(cell).replace(".", self.numerals.mark) if is_float else spelled(cell)

    def _marked(self, text: pd.Series) -> Array:
        if not self.na:
            return np.zeros(len(text), bool)
        values = POINT.read(pd.Series(self.na, dtype=TEXT)).dropna()
        return np.asarray(text.isin(self.na) | self.numerals.read(text).isin(values))

    def _words(self, name: str) -> pd.Series:
        """A column of words without its missing cells. Only the user can say what ? means."""
        text = self._written(name)
        if self.table.is_typed or self.takes_any_label:
            return text
        doubts_na = self.na is None and (text == "NA").any() and not self._na_is_missing(text)
        if not (doubtful := text[text.isin(["?", ".", "NA"] if doubts_na else ["?", "."])]).empty:
            marks = dict.fromkeys([*(self.na or ()), *text[text.isin(MISSING)], *doubtful])
            remedy = f"If so, give --na='{','.join(marks)}'. Or {IF_MEANT}"
            self.refuse(doubtful, f"which may be missing. {remedy}")
        return text if self.na else self.values(name)

    def _na_is_missing(self, words: pd.Series) -> bool:
        """Whether the file shows NA to be its mark: bare among quoted words, or among numbers.

        Among codes such as EU and SA, only quotes can tell.
        """
        if self.table.quotes_all_but_na:
            return True
        return not words[words != "NA"].str.isupper().any() and any(
            (self.table.column(name) == "NA").any()
            and self.numerals.read(self.values(name).drop_duplicates()).notna().mean() == 1
            for name in self.table.cells.columns.drop_duplicates(keep=False)
        )

    def _spelled_one_way(self, text: pd.Series, known: Collection[str] = ()) -> pd.Series:
        """The text with each label in its usual spelling: a fit's `known` one, or the commonest."""
        if self.keep_case or (self.table.is_typed and not self.merge_case):
            return text
        counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        groups = grouped_by(dict.fromkeys([*known, *counts.index]), _unpadded if known else bare)
        respelled: dict[str, str] = {}
        for usual, *others in groups.values():
            if not others or others[0] in known:
                continue
            strays, usuals = counts[others].sum(), counts.get(usual, 0)
            is_plain = len(groups) > 1 and all(o.casefold() == usual.casefold() for o in others)
            is_plain &= strays < usuals and strays <= max(1, _STRAY_SHARE * usuals)
            if not (is_plain or self.merge_case):
                self.refuse(
                    text[text.isin(others)],
                    f"which differs from {usual!r} only in case, spaces, punctuation or zeros. If "
                    "they are two labels, give --keep-case. If they are one, give --merge-case",
                )
            respelled |= dict.fromkeys(others, usual)
        if changes := [f"{old!r} as {new!r}" for old, new in respelled.items()]:
            more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
            warn(
                f"{self.table.path}: column {text.name!r} spells a label in more than one way. "
                f"Reading {', '.join(changes[:5])}{more}. To keep them apart, give --keep-case."
            )
        return text.replace(respelled)

    def _refuse_rounded(self, codes: pd.Series) -> None:
        if not (rounded := codes[codes.str.fullmatch(_ROUNDED_CODE)]).empty:
            self.refuse(rounded, "a long code that has been rounded. Export the column as text")

    def _refuse_slips(self, cells: pd.Series, needed: str) -> NoReturn:
        remedy = "Correct the cell, or list it in --na if it marks a missing value"
        self.refuse(cells, f"where {needed} is needed. {remedy}. {_WAYS_OUT}")

    def refuse(self, cells: pd.Series, why: str) -> NoReturn:
        raise ValueError(self._about(cells, why))

    def _about(self, cells: pd.Series, why: str) -> str:
        others = f" (the first of {len(cells)} such cells)" if len(cells) > 1 else ""
        return (
            f"{self.table.path}: row {cells.index[0]} of column {cells.name!r} is "
            f"{str(cells.iloc[0])!r}{others}, {why}."
        )


def _unpadded(text: str) -> str:
    """Spreadsheets write 1 for both 01 and 1.0, and 2/1/2024 for 02/01/2024."""
    if _DATE.fullmatch(text):
        return bare(re.sub(r"\b0", "", text))
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", bare(text))


def _form(text: str) -> str:
    """`9999-9-9` for 2024-04-18."""
    return re.sub(r"\d+", lambda run: "9" if len(run[0]) <= 2 else "9" * len(run[0]), text)
