"""From a user's table to X and y: choosing columns, and refusing rows that would mislead."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.files import PathLike
from bayeslin._util.messages import listing, warn
from bayeslin._util.spellings import READING, reading_of
from bayeslin.data.columns import Accepts, Column, Columns, TableLike, named_table
from bayeslin.data.sample import DROPPED, OMISSIONS
from bayeslin.formulas.calls import refuse_unknown_functions
from bayeslin.formulas.parsing import sides
from bayeslin.formulas.syntax import pointing_into, refuse_absent
from bayeslin.formulas.uses import column_uses, grouping_columns
from bayeslin.tables.cells import CellReader
from bayeslin.tables.numerals import POINT, Numerals
from bayeslin.tables.readers import TEXT, Layout, Table, is_delimited, read_table
from bayeslin.tables.roles import check_classes, without_identifiers

_MOST_LISTED = 40


@dataclass(frozen=True)
class TableReader(Layout):
    """The command's table options, and reading by them."""

    target: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    drop_missing: bool = False
    keep_case: bool = False
    merge_case: bool = False
    # Whether the classifier takes missing features as they are.
    missing_ok: bool = False
    # Whether it takes the classes as a scale.
    ordered: bool = False
    # The marks of a missing value.
    na: Sequence[str | float] | None = None
    # It names the columns to read. One with a left side keeps that in X, and gives no y.
    formula: str | None = None
    # A column to read beside the others, whatever it looks like.
    weights: str | None = None

    def __post_init__(self) -> None:
        for name in ("features", "ignore", "na"):
            if np.isscalar(value := getattr(self, name)):
                raise ValueError(f"{name} must be a list, such as [{value!r}].")
        if self.keep_case and self.merge_case:
            raise ValueError("Give --keep-case or --merge-case, not both.")
        if not isinstance(self.header, bool):
            raise ValueError(
                f"header must be True or False, not {self.header!r}. header_row takes a row number."
            )
        if not self.header and self.header_row is not None:
            raise ValueError("Give --header-row or --no-header, not both.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.sep is not None and len(self.sep) != 1:
            raise ValueError(f"sep must be one character, not {self.sep!r}.")

    @property
    def settings(self) -> dict[str, object]:
        """The options that are not at their defaults."""
        given = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in given.items() if value != field.default}

    def training(self, path: PathLike) -> tuple[pd.DataFrame, pd.Series | None]:
        """X and y. A column's use decides its type or, where that leaves it open, its cells do."""
        left, right = (None, None) if self.formula is None else sides(self.formula)
        if left is not None and self.target:
            raise ValueError("The formula has a left side, so it takes no --target.")
        wanted = [name.text for name in left.names()] if left else [self.target or ""]
        table = self.spelled_as_formula(read_table(path, self, [*filter(None, wanted)]))
        if not any(wanted):
            raise ValueError(f"Name {path}'s column of classes with --target. {table.contents}")
        outcome, has_counts = table.find(wanted), left is not None and left.kind == "call"
        if table.header_row and self.header_row is None:
            _check_header(table, outcome[0])
        uses = self.uses(table, outcome) | dict.fromkeys(outcome if has_counts else [], "number")
        values = [name for name, use in uses.items() if use not in ("category", "removed")]
        reader = self._cell_reader(table, values, {})
        y = None if has_counts else reader.categories(outcome[0])
        X = without_identifiers(reader, uses, y)
        if X.columns.empty and right is None:
            raise ValueError(f"{path} has no column to predict {outcome[0]!r} from.")
        counts = [*(outcome if has_counts else []), *table.find(filter(None, [self.weights]))]
        used = [name for name in X.columns.tolist() if uses[name] != "removed"]
        X, y = self._complete(reader, X, y, [*self.groups, *counts] if self.missing_ok else used)
        if y is not None:
            check_classes(reader, y, bool(self.weights), self.ordered)
        return (X, y) if left is None or y is None else (X.assign(**{y.name: y}), None)

    def spelled_as_formula(self, table: Table) -> Table:
        """The table, with the formula's own spelling of each name that it uses."""
        if self.formula is None:
            return table
        left, right = sides(self.formula)
        trees = [right] if left is None else [left, right]
        with pointing_into(self.formula):
            refuse_unknown_functions(right)
            names = [*dict.fromkeys(name.text for tree in trees for name in tree.names())]
            for tree in trees:
                refuse_absent(tree, dict.fromkeys([*table.names, *filter(table.matches, names)]))
        spellings = dict(zip(table.find(names), names, strict=True))
        return replace(table, cells=table.cells.rename(columns=spellings))

    def uses(self, table: Table, outcome: Sequence[str] = ()) -> dict[str, str]:
        """The columns to read, as in `column_uses`. One that nobody named is of the "rest"."""
        right = None if self.formula is None else sides(self.formula)[1]
        named = dict.fromkeys(table.find([self.weights] if self.weights else []), "number")
        if both := [name for name in outcome if name in named]:
            raise ValueError(f"{both[0]!r} is part of the outcome, so it cannot be --weights too.")
        if right is not None:
            named |= {name: use for name, use in column_uses(right).items() if name not in outcome}
        rest = {}
        if right is not None and not right.holds("dot"):
            if self.features:
                raise ValueError("The formula names its own columns, so it takes no --features.")
        elif self.features:
            for text in self.features:
                call = None if table.matches(text) else re.fullmatch(r"C\((.+)\)", text)
                (name,) = table.find([call[1] if call else text])
                rest[name] = "category" if call else "any"
        else:
            rest = {name: "rest" for name in table.names if name not in outcome}
        if both := [name for name in outcome if name in rest]:
            raise ValueError(f"{both[0]!r} is the target, so it cannot be among --features.")
        for name in table.find(self.ignore or []):
            if name in named or name in outcome:
                raise ValueError(f"The model needs {name!r}, so it cannot be among --ignore.")
            rest.pop(name, None)
        return {name: (named.get(name) or rest[name]) for name in table.find([*rest, *named])}

    def test(
        self, path: PathLike, X: TableLike, y: ArrayLike | None
    ) -> tuple[pd.DataFrame, pd.Series | None]:
        """More labelled rows, read as the training data X and y were."""
        if self.formula is not None:
            uses = column_uses(sides(self.formula)[1])
            X = named_table(X).drop(columns=[name for name in uses if uses[name] == "removed"])
        columns: Sequence[Column] = ()
        if self.formula is None or np.shape(X)[1]:
            columns = Columns.learn(X, Accepts(categories=True), "The test table").items
        labels = None
        if y is not None:
            if (target := self.target or getattr(y, "name", None)) is None:
                raise ValueError(f"Name {path}'s column of classes with --target.")
            labels = Column(str(target), "category", tuple(pd.Series(y).unique().tolist()))
        return self.like(path, columns, self.groups, reading_of(X), labels)

    def like(
        self,
        path: PathLike,
        columns: Sequence[Column],
        groups: Sequence[str],
        fitted: Mapping[str, Any],
        target: Column | None = None,
    ) -> tuple[pd.DataFrame, pd.Series | None]:
        """X and any y, read as a fit's `columns` were, and by its `fitted` reading.

        The columns in `groups` may have new levels.
        """
        names = [column.name for column in columns]
        # Where a file holds numbers as numbers, only the fit can say how its text writes them.
        decimal = self.decimal or (None if is_delimited(path) else fitted.get("decimal"))
        layout = replace(self, decimal=decimal)
        table = read_table(path, layout, [*names, target.name] if target else names)
        named = dict(zip(table.find(names), columns, strict=True))
        numbers = [name for name, column in named.items() if column.kind == "number"]
        reader = layout._cell_reader(table, numbers, fitted)
        unseen = "missing" if self.missing_ok else "refused"

        def read(name: str) -> pd.Series:
            return reader.like(name, named[name], "new" if named[name].name in groups else unseen)

        X = reader.columns(list(named), numbers, read).set_axis(names, axis=1)
        y = reader.among(table.find([target.name])[0], target.levels) if target else None
        return self._complete(reader, X, y, groups if self.missing_ok else X)

    def untouched(
        self, path: PathLike, columns: Sequence[Column], names: list[str]
    ) -> pd.DataFrame:
        """The named columns as the file has them."""
        table = read_table(path, self, [column.name for column in columns])
        return pd.DataFrame({name: table.column(name) for name in table.find(names)})

    @property
    def groups(self) -> list[str]:
        return [] if self.formula is None else [*dict.fromkeys(grouping_columns(self.formula))]

    def _cell_reader(
        self, table: Table, numbers: Sequence[str], fitted: Mapping[str, Any]
    ) -> CellReader:
        """Marks that the user gives add to a fit's, and a rule for case replaces the fit's."""
        na = fitted.get("na")
        if self.na is not None:
            na = [*(na or ()), *(str(mark).strip() for mark in self.na)]
        case = self.keep_case, self.merge_case
        if not any(case):
            case = fitted.get("keep_case", False), fitted.get("merge_case", False)
        numerals = Numerals.of(table, numbers, self.decimal, fitted)
        return CellReader(table, numerals, None if na is None else tuple(na), *case)

    def _complete(
        self, reader: CellReader, X: pd.DataFrame, y: pd.Series | None, needed: Iterable[str]
    ) -> tuple[pd.DataFrame, pd.Series | None]:
        """The rows that have y and every needed cell, if the rest may be dropped."""
        table, missing = reader.table, pd.concat([X[list(needed)], y], axis=1).isna()
        incomplete = missing.any(axis=1)
        if incomplete.any():
            counts = missing.sum().sort_values(ascending=False, kind="stable")
            parts = [f"{count} in {name!r}" for name, count in counts.items() if count]
            by_column = ", ".join(parts[:20]) + (", ..." if len(parts) > 20 else "")
            found = (
                f"{table.path} has missing values in {incomplete.sum()} of {len(X)} rows, "
                f"first in row {incomplete.idxmax()}: {by_column}."
            )
            if incomplete.all():
                raise ValueError(f"{found} Fill them in or, when fitting, --ignore some columns.")
            if not self.drop_missing:
                raise ValueError(
                    f"{found} Fill them in, or drop those rows with --drop-missing. "
                    "A regression fitted with --missing indicator takes missing features."
                )
            warn(f"{found} Those rows are dropped.")
        X = X.loc[~incomplete]
        X = X.assign(**X.select_dtypes("boolean").dropna(axis=1).astype(bool))
        X.attrs[READING] = reader.decided
        if y is not None:
            y = y[~incomplete]
            # The order that a Parquet or Stata file gives its labels is for `fit` to see.
            if not getattr(y.dtype, "ordered", False):
                y = pd.Series(y.tolist(), y.index, name=y.name)
        return note_omissions(X, table, None if y is None else y.name), y


def note_omissions(X: pd.DataFrame, table: Table, target: object = None) -> pd.DataFrame:
    """X, with words in its `attrs` on what it lacks of the table. Reports repeat them."""
    name, rows = table.path.name, table.cells.index
    words = {}
    if not (dropped := rows.difference(X.index)).empty:
        words[DROPPED] = (
            f"{len(dropped):,} of the {len(rows):,} in {name}, for missing values: "
            f"{'row' if len(dropped) == 1 else 'rows'} {listing(dropped, _MOST_LISTED)}"
        )
    used = {*X.columns.tolist(), target}
    if unused := [column for column in table.names if column not in used]:
        words["Columns left out"] = f"{listing(unused, _MOST_LISTED)} of {name}"
    X.attrs[OMISSIONS] = words
    return X


def _check_header(table: Table, target: str) -> None:
    """Refuse a header whose target is one of its own labels, if most names are data too."""
    if not (table.column(target) == target).any():
        return
    names = pd.Series(table.names, dtype=TEXT)
    recurs = [name in table.at(cells.to_numpy()).array for name, cells in table.cells.items()]
    is_number = POINT.read(names.str.replace(",", ".")).notna().to_numpy()
    named_by_pandas = table.names == [str(j) for j in range(len(names))]
    # A column or two may well be named after their labels.
    is_telling = is_number.any() or len(names) > 2
    if is_telling and not named_by_pandas and (is_number | recurs).mean() > 0.5:
        raise ValueError(
            f"{table.path}: row {table.header_row} looks like data, not column names: "
            f"{listing(table.names)}. If the file has no header, give --no-header, which names the "
            f"columns x0, x1 and so on. If it is the header, give --header-row {table.header_row}."
        )
