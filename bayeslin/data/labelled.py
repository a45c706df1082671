"""From a user's table to X and y: choosing columns, and refusing rows that would mislead."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.data.cells import CellReader
from bayeslin.data.columns import Accepts, Column, Columns
from bayeslin.data.numerals import Numerals, is_text
from bayeslin.data.tables import Layout, Table, read_table
from bayeslin.files import PathLike
from bayeslin.messages import listing, warn

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|identifier)$|^(id[\W_].*|index|row|rownames|unnamed: \d+)$)|[a-z]I[dD]$"
)
_SUMMARY_WORD = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
# With fewer rows than this, values that all differ say nothing.
_FEW_ROWS = 10
_MANY_CLASSES = 20


@dataclass(frozen=True)
class TableReader(Layout):
    """The command's table options, and reading by them."""

    target: str | None = None
    features: Sequence[str] | None = None
    drop_missing: bool = False
    keep_case: bool = False
    # Whether the classifier takes missing features as they are.
    missing_ok: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.features, str):
            raise ValueError(f"features must be a list of names, such as [{self.features!r}].")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.sep is not None and len(self.sep) != 1:
            raise ValueError(f"sep must be one character, not {self.sep!r}.")

    @property
    def settings(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        return {name: value for name, value in asdict(self).items() if value}

    def training(self, path: PathLike) -> tuple[pd.DataFrame, pd.Series]:
        """X and y, with each column's type found from its cells."""
        table = read_table(path, self, [self.target] if self.target else [])
        if not self.target:
            raise ValueError(
                f"Name the column of {path} that holds the classes with --target. "
                f"Its columns are {listing(table.names, 40)}."
            )
        (target,) = table.find([self.target])
        names = table.find(self.features or [name for name in table.names if name != target])
        if target in names:
            raise ValueError(f"{target!r} is the target, so it cannot be among --features.")
        _refuse_summary_row(table)
        reader = self._cell_reader(table, [*names, target])
        read = {name: self._feature(reader, name) for name in names}
        X = pd.DataFrame({name: cells for name, cells in read.items() if cells is not None})
        if X.columns.empty:
            raise ValueError(f"{path} has no column to predict {target!r} from.")
        X, y = self._labelled(table, X, reader.labels(target))
        _check_classes(table, y)
        return X, y

    def test(self, path: PathLike, X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series]:
        """More labelled rows, read as the training data X and y were."""
        wanted = self.target or getattr(y, "name", None)
        if wanted is None:
            raise ValueError(f"Name the column of {path} that holds the classes with --target.")
        columns = Columns.learn(X, Accepts(categories=True), "The test table")
        table = read_table(path, self, [*columns.names, str(wanted)])
        (target,) = table.find([str(wanted)])
        _refuse_summary_row(table)
        reader, X_test = self._features_like(table, columns.items, [target])
        y_test = reader.among(target, pd.Series(y).unique().tolist(), unseen_ok=False)
        return self._labelled(table, X_test, y_test)

    def unlabelled(self, path: PathLike, columns: Sequence[Column]) -> pd.DataFrame:
        """Rows to predict, read as a fit's `columns` were, and numbered from under the header."""
        table = read_table(path, self, [column.name for column in columns])
        _refuse_summary_row(table)
        _, X = self._features_like(table, columns, [])
        X = _plain_types(X.loc[self._complete(table, X.iloc[:, :0] if self.missing_ok else X)])
        return X.set_axis(X.index - table.header_row)

    def _cell_reader(self, table: Table, names: Sequence[str]) -> CellReader:
        return CellReader(table, Numerals.of(table, names, self.decimal), self.keep_case)

    def _feature(self, reader: CellReader, name: str) -> pd.Series | None:
        """The column, or None for an identifier that the user did not ask for."""
        where, raw = f"{reader.table.path}: column {name!r}", reader.table.cells[name]
        named_so = bool(_IDENTIFIER_NAME.search(name)) and not _has_fractions(raw)
        if not (named_so and _all_differ(raw) and not self.features):
            cells = reader.feature(name)
            is_text_key = isinstance(cells.dtype, pd.CategoricalDtype) and _all_differ(cells)
            if self.features or not is_text_key:
                if named_so or is_text_key or _counts_rows(cells):
                    warn(
                        f"{where} looks like an identifier, and is used as a feature. "
                        "If it is one, list only the other columns in --features."
                    )
                return cells
        warn(f"{where} looks like an identifier, and is left out. To use it, give --features.")
        return None

    def _features_like(
        self, table: Table, columns: Sequence[Column], others: Sequence[str]
    ) -> tuple[CellReader, pd.DataFrame]:
        names = table.find(column.name for column in columns)
        reader = self._cell_reader(table, [*names, *others])
        return reader, pd.DataFrame(
            {
                column.name: reader.like(name, column, unseen_ok=self.missing_ok)
                for name, column in zip(names, columns, strict=True)
            }
        )

    def _labelled(
        self, table: Table, X: pd.DataFrame, y: pd.Series
    ) -> tuple[pd.DataFrame, pd.Series]:
        rows = self._complete(table, pd.concat([y] if self.missing_ok else [X, y], axis=1))
        return _plain_types(X.loc[rows]), pd.Series(y[rows].tolist(), rows, name=y.name)

    def _complete(self, table: Table, needed: pd.DataFrame) -> pd.Index:
        """The rows that have every needed cell, if the rest may be dropped."""
        missing = needed.isna()
        incomplete = missing.any(axis=1)
        if incomplete.any():
            counts = missing.sum().sort_values(ascending=False, kind="stable")
            parts = [f"{count} in {name!r}" for name, count in counts.items() if count]
            by_column = ", ".join(parts[:20]) + (", ..." if len(parts) > 20 else "")
            found = (
                f"{table.path} has missing values in {incomplete.sum()} of {len(needed)} rows, "
                f"first in row {incomplete.idxmax()}: {by_column}."
            )
            if incomplete.all():
                raise ValueError(
                    f"{found} No row is complete: fill them in or, when fitting, list only the "
                    "other columns in --features."
                )
            if not self.drop_missing:
                raise ValueError(f"{found} Fill them in, or drop those rows with --drop-missing.")
            warn(f"{found} Those rows are dropped.")
        return needed.index[~incomplete]


def _plain_types(X: pd.DataFrame) -> pd.DataFrame:
    whole = [name for name, cells in X.items() if cells.dtype.kind == "b" and not cells.hasnans]
    return X.astype(dict.fromkeys(whole, bool))


def _all_differ(cells: pd.Series) -> bool:
    """Whether nearly every row has a value of its own: a few repeated rows are common."""
    return len(cells) >= _FEW_ROWS and cells.nunique() >= 0.9 * len(cells)


def _has_fractions(cells: pd.Series) -> bool:
    return bool(cells.astype(str).str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any())


def _counts_rows(cells: pd.Series) -> bool:
    """Whether the cells are consecutive numbers, in any order."""
    is_numbers = cells.dtype.kind == "f" and len(cells) >= _FEW_ROWS
    return is_numbers and bool((np.diff(np.sort(cells)) == 1).all())


def _refuse_summary_row(table: Table) -> None:
    """Refuse a last row that begins with a word such as Total."""
    for name, cells in table.cells.items():
        last = cells.iloc[-1]
        if not is_text(cells) or last == "":
            continue
        if _SUMMARY_WORD.fullmatch(last) and len(cells) > 2 and (cells == last).sum() == 1:
            raise ValueError(
                f"{table.path}: the last row, {cells.index[-1]}, has {last!r} in column {name!r}, "
                "so it looks like a summary of the others. Remove it, or move it up if it is data."
            )
        return


def _check_classes(table: Table, y: pd.Series) -> None:
    counts = y.value_counts()
    where = f"{table.path}: the target {y.name!r}"
    if len(counts) > max(_MANY_CLASSES, len(y) / 4):
        raise ValueError(
            f"{where} has {len(counts)} different values in {len(y)} rows, like a measurement or "
            "an identifier. --target must name a column of classes."
        )
    if len(y) >= _FEW_ROWS and not (lone := y[y.map(counts) == 1]).empty:
        warn(
            f"{where} has classes of one row only, first in row {lone.index[0]}: {listing(lone)}. "
            "Check their spelling."
        )
