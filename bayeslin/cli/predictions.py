"""A table of predictions, written so that no label becomes a spreadsheet's formula."""

import csv
import re
from collections.abc import Callable
from functools import partial
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import IO, Any

import pandas as pd
from sklearn.base import BaseEstimator

from bayeslin._util.files import atomic_path, check_destination
from bayeslin._util.messages import listing
from bayeslin.classifiers.pipelines import final_input, final_step
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier

_FORMULA = re.compile(r"(?![-+]([\d.,]*\d[.,]?([eE][-+]?\d+)?)?\Z)[-+=@\t\r]")
_SHEET = "predictions"


def prediction_table(
    classifier: BaseEstimator, X: pd.DataFrame, kept: pd.DataFrame, intervals: bool
) -> pd.DataFrame:
    """Each row's number, its `kept` cells, its class and any probabilities, with `intervals`."""
    table = {"predicted": classifier.predict(X)}
    found = {"p": classifier.predict_proba(X)} if hasattr(classifier, "predict_proba") else {}
    if intervals:
        final = final_step(classifier)
        if not isinstance(final, ProbabilisticClassifier):
            raise ValueError(f"--intervals needs a posterior, and {type(final).__name__} has none.")
        found["lower"], found["upper"] = final.predict_interval(final_input(classifier, X))
    classes = classifier.classes_.tolist()
    order = getattr(final_step(classifier), "order_", classifier.classes_).tolist()
    for kind, columns in found.items():
        table |= {f"{kind}({label})": columns[:, classes.index(label)] for label in order}
    if taken := [name for name in kept if name in ("row", *table)]:
        raise ValueError(f"--keep cannot copy {listing(taken)}: the output has such a column.")
    return pd.DataFrame({"row": X.index, **kept.reset_index(drop=True), **table})


def check_table_destination(path: Path) -> None:
    check_destination(path)
    if path.suffix.lower() not in _WRITERS:
        raise ValueError(f"Cannot write {path}: the name must end in one of {listing(_WRITERS)}.")
    if path.suffix.lower() == ".xlsx" and path.exists() and path.stat().st_size:
        try:
            with pd.ExcelFile(path, engine="openpyxl") as book:
                lost = listing(name for name in book.book.sheetnames if name != _SHEET)
        except Exception:  # openpyxl raises whatever its zip and XML parsers do.
            lost = "its contents"
        if lost:
            raise FileExistsError(f"Cannot write {path}: {lost} would be lost. Give another name.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        _WRITERS[path.suffix.lower()](table, stream)


def write_delimited(table: pd.DataFrame, stream: IO[Any], sep: str = ",") -> None:
    """Delimited text has no types, so a would-be formula gets a leading apostrophe."""

    def as_text(label: object) -> object:
        return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label

    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**texts.map(as_text)).rename(columns=as_text)
    # The writer quotes only its own line ending, and readers also break a row at a carriage return.
    quoting = csv.QUOTE_NONNUMERIC if "\r" in _all_text(table) else csv.QUOTE_MINIMAL
    safe.to_csv(stream, sep=sep, index=False, lineterminator="\n", quoting=quoting)


def _all_text(table: pd.DataFrame) -> str:
    return "".join(map(str, [*table, *table.select_dtypes(exclude="number").to_numpy().flat]))


def _write_workbook(table: pd.DataFrame, stream: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.xml.constants import MAX_ROW

    if len(table) >= MAX_ROW:
        raise ValueError(f"A sheet holds {MAX_ROW:,} rows at most. Write CSV or Parquet instead.")
    if odd := ILLEGAL_CHARACTERS_RE.search(_all_text(table)):
        raise ValueError(f"A sheet cannot hold the control character {odd[0]!r}. Write CSV.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet(_SHEET)

    def as_cell(value: object) -> object:
        if pd.isna(value):
            return None
        # A sheet keeps 15 digits of a number, so a longer code is written as text.
        if isinstance(value, float) or (isinstance(value, Integral) and abs(int(value)) < 10**15):
            return value
        cell = WriteOnlyCell(sheet, str(value))
        cell.data_type = "s"
        return cell

    for row in chain([table.columns], table.itertuples(index=False)):
        sheet.append([as_cell(value) for value in row])
    book.save(stream)


_WRITERS: dict[str, Callable[[pd.DataFrame, IO[bytes]], None]] = {
    ".csv": write_delimited,
    ".tsv": partial(write_delimited, sep="\t"),
    ".xlsx": _write_workbook,
    ".parquet": partial(pd.DataFrame.to_parquet, index=False),
}
