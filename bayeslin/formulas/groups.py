"""Group terms, such as `(1 + x | g)`: whose effects they are, and what each effect multiplies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayeslin._util.arrays import Array
from bayeslin._util.messages import row_at
from bayeslin._util.pickling import Stored
from bayeslin._util.spellings import bare, level_name, reading_of, spelled, tidy
from bayeslin.formulas.coding import Coding

Levels: TypeAlias = Sequence[tuple[Any, ...]]


@dataclass(frozen=True)
class GroupTerm(Stored):
    """Effects that vary by the factor whose levels are combinations of the columns `by`.

    `(1 | a/b)` is two of these, by a and by a:b. In the matrix X that `Columns.read` gives, the
    column at `place` holds each row's level, or a negative mark of one that training lacked.
    """

    by: tuple[str, ...]
    levels: tuple[tuple[Any, ...], ...]
    intercept: bool
    coding: Coding
    place: int

    @property
    def name(self) -> str:
        return ":".join(self.by)

    @property
    def level_names(self) -> list[str]:
        return [":".join(map(level_name, level)) for level in self.levels]

    @property
    def term_names(self) -> list[str]:
        return ["intercept", *self.coding.names] if self.intercept else list(self.coding.names)

    def codes(self, X: Array) -> Array:
        """Each row's place in `levels`, or −1 for a level unseen in training."""
        return X[:, self.place].clip(min=-1).astype(np.intp)

    def matrix(self, X: Array) -> Array:
        """What the effects multiply, as (rows, `term_names`), in the user's units."""
        return np.hstack([np.ones((len(X), int(self.intercept))), self.coding.features(X)])

    def find_levels(self, table: pd.DataFrame) -> Array:
        """`codes` for a table's rows. A level is known by its value or spelling, as 3 by "3"."""
        keys = _keys(table, self.by)
        distinct = keys.unique()
        known = self._places
        # A file may have written the number 1 as "1.0".
        forms = {key: (key, _spelled(key), tuple(map(str, key))) for key in distinct}
        places = {key: next((known[f] for f in forms[key] if f in known), None) for key in forms}
        if new := [key for key, place in places.items() if place is None]:
            _refuse_misspelt(table, self.by, new, self.levels)
        codes = [_mark(key) if place is None else place for key, place in places.items()]
        return np.array(codes)[distinct.get_indexer(keys)]

    @cached_property
    def _places(self) -> dict[tuple[Any, ...], int]:
        by_value = {level: k for k, level in enumerate(self.levels)}
        return {_spelled(level): k for level, k in by_value.items()} | by_value


def _mark(level: tuple[Any, ...]) -> int:
    """A new level has the same one in every table, and a float holds it exactly."""
    return -1 - int.from_bytes(blake2b(repr(_spelled(level)).encode(), digest_size=6).digest())


def levels_of(table: pd.DataFrame, by: tuple[str, ...]) -> tuple[tuple[Any, ...], ...]:
    """The combinations that occur, in sorted order or a categorical's own."""
    keys = _keys(table, by)
    if mixed := [name for name in by if infer_dtype(table[name]) in ("mixed", "mixed-integer")]:
        raise ValueError(
            f"Column {mixed[0]!r} names each row's group, but mixes values of several types. "
            "Convert it with .astype(str)."
        )
    levels = tuple(keys.unique().sort_values().tolist())
    _refuse_misspelt(table, by, levels)
    return levels


def _spelled(level: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(map(spelled, level))


def _refuse_misspelt(
    table: pd.DataFrame, by: tuple[str, ...], new: Levels, known: Levels = ()
) -> None:
    """Refuse a new level that is blank, or another but for case, spaces or punctuation."""
    # Reading a second file can turn the code 007 into the number 7.
    zeros = "0" if known else ""
    for j, name in enumerate(by):
        old = dict.fromkeys(spelled(level[j]) for level in known)
        seen = {bare(text).lstrip(zeros): text for text in old}
        for text in dict.fromkeys(spelled(level[j]) for level in new):
            if not tidy(text):
                raise _no_group(name, np.flatnonzero(table[name] == text)[0], "blank")
            other = seen.setdefault(bare(text).lstrip(zeros), text)
            if other != text and text not in old and not reading_of(table).get("keep_case"):
                raise ValueError(
                    f"Column {name!r} names each row's group, and {text!r} differs from {other!r} "
                    "only in case, spaces, punctuation or leading zeros. Spell them alike or, if "
                    "they are two groups, rename one."
                )


def _no_group(name: str, row: int, state: str) -> ValueError:
    return ValueError(
        f"Column {name!r} names each row's group, but {row_at(row)} is {state}. "
        "Drop the row, or give it a group of its own."
    )


def _keys(table: pd.DataFrame, by: tuple[str, ...]) -> pd.MultiIndex:
    if absent := [name for name in by if name not in table]:
        raise ValueError(f"X lacks the column {absent[0]!r}, which names each row's group.")
    for name in by:
        if (gaps := np.flatnonzero(table[name].isna())).size:
            raise _no_group(name, gaps[0], "missing")
    return pd.MultiIndex.from_frame(table[list(by)])
