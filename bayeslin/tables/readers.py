"""From a file to named columns of cells: finding the separator, the sheet and the header."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.files import PathLike
from bayeslin._util.messages import listing
from bayeslin._util.spellings import FILE_ROW, grouped_by, spelled, tidy
from bayeslin.data.columns import from_arrow

TEXT = "string[pyarrow]"
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".data")
_SEPARATORS = ",;\t|"
# How far down a file the separator and the header are looked for.
_TOP_ROWS, _TOP_CHARACTERS = 100, 2**20
_SUMMARY_WORD = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. Whatever is None is found from the file, or asked for."""

    sep: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    header: bool = True


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells, under their column names.

    `cells` is indexed by row number as a spreadsheet shows it, and has no empty rows. In a typed
    file, which is Parquet or Stata, it holds the values. Otherwise it holds places in the trimmed
    `text`, with 0 for an empty cell, so that thousands of columns cost no more than one long one.
    """

    path: Path
    cells: pd.DataFrame
    text: pa.Array | None = None
    header_row: int = 0
    # None for a file that is not delimited text.
    sep: str | None = None
    # As R's write.csv does, for which a bare NA is missing.
    quotes_all_but_na: bool = False

    @property
    def names(self) -> list[str]:
        return self.cells.columns.tolist()

    @property
    def is_typed(self) -> bool:
        return self.text is None

    def column(self, name: str) -> pd.Series:
        cells = self.cells[name]
        return cells if self.is_typed else self.at(cells.values).set_axis(cells.index).rename(name)

    def row(self, number: int) -> list[str]:
        return self.at(self.cells.loc[number].to_numpy()).tolist()

    def at(self, places: Array) -> pd.Series:
        return pd.Series(pd.array(pc.take(self.text, places), TEXT))

    def stacks(self, names: Sequence[str]) -> Iterator[tuple[Sequence[str], pd.Series]]:
        """Some columns at a time, and their text end to end."""
        places, step = self.cells[names].to_numpy(), 1 + BLOCK_CELLS // len(self.cells)
        for j in range(0, len(names), step):
            yield names[j : j + step], self.at(places[:, j : j + step].ravel("F"))

    @property
    def contents(self) -> str:
        """Its columns, and what to try if they are not what the user expects."""
        found = f"Its columns are {listing(self.names, 40)}."
        if self.sep and len(self.names) == 1 and " " in self.names[0]:
            return f"{found} If spaces separate its cells, give --sep space."
        hint = "If those are not its header, give --header-row, --no-header or --sep."
        return f"{found} {hint}" if self.header_row else found

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        return grouped_by(self.names, _loose)

    def matches(self, wanted: str) -> list[str]:
        """The columns of this name or, with none, those that differ in letter case and spacing."""
        alike = self._alike.get(_loose(wanted), [])
        return [name for name in alike if name == wanted] or alike

    def find(self, wanted: Iterable[str]) -> list[str]:
        """This table's spelling of each name."""
        found = {name: self.matches(name) for name in wanted}
        if absent := [name for name, matches in found.items() if not matches]:
            raise ValueError(f"{self.path} has no column {listing(absent)}. {self.contents}")
        counts = Counter(match for matches in found.values() for match in matches)
        for name, matches in found.items():
            if len(matches) > 1:
                raise ValueError(f"{self.path} has more than one column named {name!r}.")
            if counts[matches[0]] > 1:
                raise ValueError(f"{self.path}: more than one name asked for matches {name!r}.")
        return list(counts)


def read_table(path: PathLike, layout: Layout, expected: Sequence[str] = ()) -> Table:
    """Read a table whose header is the first full row that holds one of the `expected` names."""
    path, loose_names = Path(path), {_loose(name) for name in expected}
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if is_delimited(path):
        # Under a wrong separator, a whole line is one cell.
        usual_limit = csv.field_size_limit(2**31 - 1)
        try:
            table = _read_delimited(path, layout, loose_names)
        finally:
            csv.field_size_limit(usual_limit)
    elif path.suffix.lower() == ".xlsx":
        table = _read_workbook(path, layout, loose_names)
    elif path.suffix.lower() in (".parquet", ".dta"):
        table = _read_typed(path)
    else:
        raise ValueError(
            f"Cannot read {path}: a table's name ends in .xlsx, .parquet, .dta, or one of "
            f"{listing(_TEXT_ENDINGS)}, perhaps followed by .gz."
        )
    if table.cells.empty:
        raise ValueError(f"{path} has a header but no rows of data.")
    if not table.is_typed:
        _refuse_rows_that_are_not_data(table)
    return table


def is_delimited(path: PathLike) -> bool:
    return Path(path).name.lower().removesuffix(".gz").endswith(_TEXT_ENDINGS)


def _loose(name: str) -> str:
    return tidy(name.replace("_", " ")).casefold()


@contextmanager
def _reading(path: Path, kind: str, remedy: str = "") -> Iterator[None]:
    """The libraries raise whatever their codecs and parsers do."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"Cannot read {path} as {kind}: {error}.{remedy}") from None


def _read_delimited(path: Path, layout: Layout, expected: set[str]) -> Table:
    open_text, kind = (gzip.open, "gzipped ") if path.suffix.lower() == ".gz" else (open, "")
    remedy = " If its encoding is another, name it, as in --encoding cp1252 or --encoding utf-16."
    with (
        _reading(path, f"{kind}{layout.encoding or 'UTF-8'} text", remedy),
        open_text(path, "rt", encoding=layout.encoding or "utf-8-sig", newline="") as stream,
    ):
        lines = stream.readlines()
    start = (layout.header_row or 1) - 1
    top = lines[start : start + _TOP_ROWS]
    top = top[: 3 + np.searchsorted(np.cumsum([*map(len, top)]), _TOP_CHARACTERS)]
    sep = layout.sep or _separator(path, top, expected)
    rows = list(filter(None, _split(top, sep))) or [[""]]
    if layout.header and not start and _has_row_names(top, rows):
        lines[0] = f'""{sep}{lines[0]}'
    width = Counter(map(len, rows)).most_common(1)[0][0]
    grid = replace(_grid(path, _split(lines, sep), width), sep=sep)
    _refuse_swallowed_rows(grid, sep, width)
    table = _under_header(grid, layout, expected)
    if row := table.header_row:
        width = grid.cells.columns[grid.cells.loc[row] > 0][-1] + 1
    if (too_long := grid.cells.loc[row + 1 :, width:].any(axis=1)).any():
        raise ValueError(
            f"{path}: row {too_long.idxmax()} has more cells than "
            f"{f'the header in row {row}' if row else 'most rows'}. Quote any value that holds "
            f"{sep!r}, name every column (in R, write with row.names=FALSE), or give --sep or "
            "--header-row."
        )
    quotes_words = top[0].count('"') >= 2 * len(rows[0]) and '"' in "".join(top[1:])
    return replace(table, quotes_all_but_na=quotes_words and all('"NA"' not in x for x in lines))


def _grid(path: Path, rows: Iterator[list[str]], width: int) -> Table:
    """The rows, numbered from 1, without padding and without empty rows and columns."""
    # Text is far smaller in Arrow than as Python strings, so only a block of cells is ever those.
    texts, counts = [pa.array([""], pa.large_string())], [np.zeros(0, int)]
    while chunk := list(islice(rows, 1 + BLOCK_CELLS // width)):
        lists = pa.array(chunk, pa.list_(pa.large_string()))
        texts.append(pc.utf8_trim_whitespace(lists.flatten()))
        counts.append(np.diff(lists.offsets))
    text, lengths = pa.concat_arrays(texts), np.concatenate(counts)
    written = np.arange(lengths.max(initial=0)) < lengths[:, None]
    places = np.zeros(written.shape, np.min_scalar_type(len(text)))
    places[written] = np.where(pc.equal(text, ""), 0, np.arange(len(text)))[1:]
    cells = pd.DataFrame(places, pd.RangeIndex(1, len(places) + 1, name=FILE_ROW))
    return Table(path, cells.loc[places.any(axis=1), places.any(axis=0)], text)


def _has_row_names(lines: list[str], rows: list[list[str]]) -> bool:
    """Whether each row begins with a name that the header has no cell for, as R's write.table's do.

    An unquoted separator also makes a row too long, so the names must be quoted or be 1, 2, 3, ….
    """
    body = rows[1:]
    if len(body) < 2 or any(len(row) != len(rows[0]) + 1 for row in body):
        return False
    names = [row[0] for row in body]
    quoted = lines[0].startswith('"') and lines[1].startswith('"') and len(set(names)) == len(names)
    counted = names == [str(k + 1) for k in range(len(names))]
    return (quoted or counted) and any(row[-1].strip() for row in body)


def _refuse_swallowed_rows(grid: Table, sep: str, width: int) -> None:
    """Refuse a stray quote, which turns all the rows up to the next into one cell."""
    places = np.flatnonzero(pc.invert(pc.ascii_is_printable(grid.text)))
    odd = grid.at(places).set_axis(places)
    for place, cell in odd[odd.str.contains(r"[\r\n]")].items():
        lines = list(filter(str.strip, cell.splitlines()))
        # The first and last lines are parts of rows, so with no others they make up one.
        are_rows = [line.count(sep) == width - 1 for line in lines[1:-1] or [cell]]
        if np.mean(are_rows) >= 0.5:
            raise ValueError(
                f"{grid.path}: row {(grid.cells == place).any(axis=1).idxmax()} has a quoted cell "
                f"of {len(lines)} lines that look like rows, from {lines[0][:40]!r}. Remove the "
                "stray quote or, if the cell is meant, save the table as xlsx."
            )


def _split(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _separator(path: Path, lines: list[str], expected: set[str]) -> str:
    """The separator that cuts out an expected name, and then cuts the most lines evenly."""
    votes = {}
    for sep in _SEPARATORS:
        is_there = any(sep in line for line in lines)
        rows = [row for row in _split(lines, sep) if len(row) > 1] if is_there else []
        has_name = any(_loose(cell) in expected for row in rows for cell in row)
        votes[sep] = has_name, max(Counter(map(len, rows)).values(), default=0)
    best = [sep for sep in votes if votes[sep] == max(votes.values())]
    if len(best) > 1 and any(votes[best[0]]) and "\t" not in best:
        raise ValueError(f"Any of {listing(best)} could separate the cells of {path}. Give --sep.")
    return "\t" if "\t" in best and any(votes["\t"]) else best[0]


def _read_workbook(path: Path, layout: Layout, expected: set[str]) -> Table:
    with _reading(path, "an xlsx workbook"):
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )

    def as_text(cell: object) -> str:
        if isinstance(cell, int) and cell >= 10**15 and cell == float(cell):
            # A sheet keeps 15 digits, so this must not pass for an exact code.
            return f"{cell:.16e}".replace(".", layout.decimal or ".")
        if isinstance(cell, float):
            return "" if pd.isna(cell) else str(cell).replace(".", layout.decimal or ".")
        return spelled(cell)

    grids = {
        name: _grid(path, ([*map(as_text, row)] for row in sheet.to_numpy()), sheet.shape[1] or 1)
        for name, sheet in sheets.items()
    }
    return _under_header(grids[_sheet(path, grids, layout, expected)], layout, expected)


def _sheet(path: Path, grids: dict[str, Table], layout: Layout, expected: set[str]) -> str:
    if layout.sheet is not None:
        names = {str(place): name for place, name in enumerate(grids, 1)}
        names |= {name.casefold(): name for name in grids}
        if (wanted := str(layout.sheet).casefold()) not in names:
            raise ValueError(f"{path} has no sheet {layout.sheet!r}, only {listing(grids)}.")
        return names[wanted]
    filled = [name for name, grid in grids.items() if not grid.cells.empty]
    likely = [name for name in filled if _find_header(grids[name], expected)] or filled
    if len(likely) > 1:
        raise ValueError(f"{path} has the sheets {listing(likely)}. Choose one with --sheet.")
    return (likely or list(grids))[0]


def _read_typed(path: Path) -> Table:
    """A Parquet or Stata file, whose numbers, booleans, dates and categories keep their types."""
    if path.suffix.lower() == ".dta":
        with _reading(path, "a Stata file"):
            frame = pd.read_stata(path)
    else:
        # With a null among them, long whole numbers would otherwise be rounded to floats.
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        with _reading(path, "Parquet"):
            frame = from_arrow(parquet.read_table(path), types_mapper=exact.get)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    frame.index = pd.RangeIndex(1, len(frame) + 1, name=FILE_ROW)
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "fiubmM" and not isinstance(dtype, pd.CategoricalDtype):
            text = frame[name].map(str, na_action="ignore").astype(TEXT)
            frame[name] = text.fillna("").str.strip()
    return Table(path, frame.rename(columns=lambda name: tidy(str(name))))


def _find_header(grid: Table, expected: set[str]) -> int:
    """The first row that is too full for a title and holds any expected name, or else 0."""
    counts = (grid.cells.head(_TOP_ROWS) > 0).sum(axis=1)
    for number in counts.index[counts > counts.median() / 2]:
        if not expected or not expected.isdisjoint(map(_loose, grid.row(number))):
            return int(number)
    return 0


def _under_header(grid: Table, layout: Layout, expected: set[str]) -> Table:
    path, row = grid.path, layout.header_row
    if grid.cells.empty:
        raise ValueError(f"{path} is empty.")
    if not layout.header:
        return replace(grid, cells=grid.cells.add_prefix("x"))
    if row is None:
        row = _find_header(grid, expected) or _find_header(grid, set())
    elif row not in grid.cells.index:
        raise ValueError(f"--header-row is {row}, but that row of {path} is empty.")
    header, cells = dict(zip(grid.cells, grid.row(row), strict=True)), grid.cells.loc[row + 1 :]
    cells = cells.loc[:, (grid.cells.loc[row] > 0) | cells.any()]
    names = [tidy(header[j]) or f"Unnamed: {j}" for j in cells]
    return replace(grid, cells=cells.set_axis(names, axis=1), header_row=int(row))


def _refuse_rows_that_are_not_data(table: Table) -> None:
    """Refuse a second header, as in files pasted end to end, and a last row of totals."""
    places, rows = table.cells.to_numpy().T, table.cells.index
    named = [(j, name) for j, name in enumerate(table.names) if not name.startswith("Unnamed: ")]
    echoes = (table.at(places[j]).str.lstrip("\ufeff").str.lower() == x.lower() for j, x in named)
    # A column named "smoker" may well hold "smoker", but not in just the rows where the others do.
    if len(named) > 1 and (first := next(echoes)).any() and all(map(first.equals, echoes)):
        raise ValueError(f"{table.path}: row {rows[first.argmax()]} repeats the header. Remove it.")
    if len(rows) > 2:
        cells = table.at(places[j := places[:, -1].nonzero()[0][0]])
        if _SUMMARY_WORD.fullmatch(word := cells.iloc[-1]) and (cells == word).sum() == 1:
            raise ValueError(
                f"{table.path}: the last row, {rows[-1]}, has {word!r} in column "
                f"{table.names[j]!r}, like a summary. Remove it, or move it up if it is data."
            )
