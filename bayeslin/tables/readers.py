"""From a file to named columns of cells: finding the separator, the sheet and the header."""

import csv
import gzip
import re
import struct
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bayeslin._util.files import PathLike
from bayeslin._util.messages import listing, warn
from bayeslin.data.spellings import FILE_ROW

TEXT = "string[pyarrow]"
_SEPARATORS = ",;\t|"
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
# How far down a file the separator and the header are looked for.
_TOP_ROWS = 100
# Text is far smaller in Arrow than as Python strings, so only this many cells are ever those.
_CHUNK_CELLS = 2**21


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

    `cells` is indexed by row number as a spreadsheet shows it, and has no empty rows.
    Cells are trimmed text, but for Parquet's and Stata's columns that have a type of their own.
    """

    path: Path
    cells: pd.DataFrame
    header_row: int = 0
    # None for a file that is not delimited text.
    sep: str | None = None

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    @property
    def header_hint(self) -> str:
        """What to try if `names` are not what the user expects."""
        if self.sep and len(self.names) == 1 and " " in self.names[0]:
            return " If spaces separate its cells, give --sep space."
        if self.header_row:
            return " If those are not its header, give --header-row, --no-header or --sep."
        return ""

    def find(self, wanted: Iterable[str]) -> list[str]:
        """This table's spelling of each name, which may differ in letter case and spacing."""
        exact, alike = defaultdict(list), defaultdict(list)
        for name in self.names:
            exact[name].append(name)
            alike[_loose(name)].append(name)
        found = {name: exact[name] or alike[_loose(name)] for name in wanted}
        if absent := [name for name, matches in found.items() if not matches]:
            raise ValueError(
                f"{self.path} has no column {listing(absent)}. Its columns are "
                f"{listing(self.names, 40)}.{self.header_hint}"
            )
        for name, matches in found.items():
            if len(matches) > 1:
                raise ValueError(f"{self.path} has more than one column named {name!r}.")
        spellings = [matches[0] for matches in found.values()]
        if twice := [name for name, count in Counter(spellings).items() if count > 1]:
            raise ValueError(f"{self.path}: more than one name asked for matches {listing(twice)}.")
        return spellings


def read_table(path: PathLike, layout: Layout, expected: Sequence[str] = ()) -> Table:
    """Read a table whose header is the first full row that holds one of the `expected` names."""
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    readers = [read for ending, read in _READERS.items() if path.name.lower().endswith(ending)]
    if not readers:
        raise ValueError(
            f"Cannot read {path}: a table's name ends in one of {listing(_READERS, len(_READERS))}."
        )
    table = readers[0](path, layout, {_loose(name) for name in expected})
    if table.cells.empty:
        raise ValueError(f"{path} has a header but no rows of data.")
    return table


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", tidy(name).casefold())


def _read_delimited(path: Path, layout: Layout, expected: set[str]) -> Table:
    encoding = layout.encoding or "utf-8-sig"
    open_text = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_text(path, "rt", encoding=encoding, newline="") as stream:
            top = list(islice(stream, _TOP_ROWS + (layout.header_row or 0)))
        sep = layout.sep or _separator(path, top[(layout.header_row or 1) - 1 :], expected)
        # One column to spare, so that a row with a cell too many is seen and never cut short.
        top_rows = _split(top, sep)
        width = max(map(len, top_rows), default=0) + 1
        with pd.read_csv(
            path,
            sep=sep,
            encoding=encoding,
            names=range(width),
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=sep != "\t",
            chunksize=max(1, _CHUNK_CELLS // width),
        ) as chunks:
            grid = pd.concat(chunks)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {layout.encoding or 'UTF-8'} text. Save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"Cannot read {path} as a gzip file: {error}.") from None
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a text encoding.") from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"Cannot split {path} into columns ({str(error).strip()}). "
            "Look for a stray quote or separator, or give --sep."
        ) from None
    if layout.header and _has_row_names(top, top_rows):
        grid.iloc[0] = grid.iloc[0].shift(1)
    grid = _trimmed(grid)
    if not (layout.header or grid.empty):
        _refuse_long_rows(path, grid, next((len(row) for row in top_rows if any(row)), width), sep)
    table = _under_header(path, grid, layout, expected, sep)
    _warn_of_swallowed_rows(table, sep)
    return table


def _has_row_names(lines: list[str], rows: list[list[str]]) -> bool:
    """Whether each row begins with a name that the header has no cell for, as R's write.table's do.

    An unquoted separator also makes a row too long, so the names must be quoted or be 1, 2, 3, ….
    """
    body = [row for row in rows[1:] if row]
    if len(body) < 2 or any(len(row) != len(rows[0]) + 1 for row in body):
        return False
    names = [row[0] for row in body]
    quoted = lines[0].startswith('"') and lines[1].startswith('"') and len(set(names)) == len(names)
    counted = names == [str(k + 1) for k in range(len(names))]
    return (quoted or counted) and any(row[-1].strip() for row in body)


def _refuse_long_rows(path: Path, grid: pd.DataFrame, width: int, sep: str) -> None:
    """Without a header, the first row says how many cells a row has."""
    too_long = (grid.loc[:, width:] != "").to_numpy(bool).any(axis=1)
    if too_long.any():
        raise ValueError(
            f"{path}: row {grid.index[too_long][0]} has more cells than the first row. Quote any "
            f"value that holds {sep!r}, remove any title, or give --sep."
        )


def _warn_of_swallowed_rows(table: Table, sep: str) -> None:
    """Warn of two stray quotes, which turn all the rows between them into one cell."""
    for name, cells in table.cells.items():
        for row, cell in cells[cells.str.contains("\n", regex=False)].items():
            if cell.count(sep) >= max(1, len(table.names) - 1) * cell.count("\n"):
                warn(
                    f"{table.path}: row {row} of column {name!r} is a quoted cell whose lines look "
                    "like further rows. If they are, remove the stray quote."
                )
                return


def _split(lines: list[str], sep: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=sep, skipinitialspace=True))


def _separator(path: Path, lines: list[str], expected: set[str]) -> str:
    """The separator that cuts out an expected name, and then cuts the most lines evenly."""
    votes = {}
    for sep in _SEPARATORS:
        rows = [row for row in _split(lines, sep) if len(row) > 1]
        has_name = any(_loose(cell) in expected for row in rows for cell in row)
        votes[sep] = has_name, max(Counter(map(len, rows)).values(), default=0)
    best = [sep for sep in votes if votes[sep] == max(votes.values())]
    if len(best) > 1 and any(votes[best[0]]):
        if "\t" in best:
            return "\t"
        raise ValueError(f"Any of {listing(best)} could separate the cells of {path}. Give --sep.")
    return best[0]


def _read_workbook(path: Path, layout: Layout, expected: set[str]) -> Table:
    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except Exception as error:  # openpyxl raises whatever its zip and XML parsers do.
        raise ValueError(f"Cannot read {path} as an xlsx workbook: {error}") from None

    def as_text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if pd.isna(cell) else str(cell).replace(".", layout.decimal or ".")
        return str(cell)

    grids = {name: _trimmed(sheet.map(as_text).astype(TEXT)) for name, sheet in sheets.items()}
    return _under_header(path, grids[_sheet(path, grids, layout, expected)], layout, expected)


def _sheet(path: Path, grids: dict[str, pd.DataFrame], layout: Layout, expected: set[str]) -> str:
    if layout.sheet is not None:
        names = {str(place): name for place, name in enumerate(grids, 1)}
        names |= {name.casefold(): name for name in grids}
        if (wanted := str(layout.sheet).casefold()) not in names:
            raise ValueError(f"{path} has no sheet {layout.sheet!r}, only {listing(grids)}.")
        return names[wanted]
    filled = [name for name, grid in grids.items() if not grid.empty]
    likely = [name for name in filled if _find_header(grids[name], expected)] or filled
    if len(likely) > 1:
        raise ValueError(f"{path} has the sheets {listing(likely)}. Choose one with --sheet.")
    return (likely or list(grids))[0]


def _read_parquet(path: Path, layout: Layout, expected: set[str]) -> Table:
    try:
        frame = pd.read_parquet(path)
    except (ValueError, OSError, NotImplementedError) as error:
        raise ValueError(f"Cannot read {path} as Parquet: {error}") from None
    if stored_index := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(stored_index)
    return _typed_table(path, frame)


def _read_stata(path: Path, layout: Layout, expected: set[str]) -> Table:
    try:
        frame = pd.read_stata(path)
    except (ValueError, LookupError, struct.error) as error:
        raise ValueError(f"Cannot read {path} as a Stata file: {error}") from None
    return _typed_table(path, frame)


def _typed_table(path: Path, frame: pd.DataFrame) -> Table:
    """A table whose numbers, booleans, dates and categories keep their types."""
    frame.index = pd.RangeIndex(1, len(frame) + 1, name=FILE_ROW)
    for name, cells in frame.items():
        if cells.dtype.kind not in "fiubmM" and not isinstance(cells.dtype, pd.CategoricalDtype):
            frame[name] = cells.map(str, na_action="ignore").astype(TEXT).fillna("").str.strip()
    return Table(path, frame.rename(columns=lambda name: tidy(str(name))))


def _trimmed(grid: pd.DataFrame) -> pd.DataFrame:
    """The grid without padding, empty rows and empty columns, with rows numbered from 1."""
    grid = pd.DataFrame({j: cells.fillna("").str.strip() for j, cells in grid.items()})
    grid.index = pd.RangeIndex(1, len(grid) + 1, name=FILE_ROW)
    filled = (grid != "").to_numpy(bool)
    return grid.loc[filled.any(axis=1), filled.any(axis=0)]


def _find_header(grid: pd.DataFrame, expected: set[str]) -> int:
    """The first row that is too full for a title and holds any expected name, or else 0."""
    top = grid.head(_TOP_ROWS).to_numpy(object)
    counts = (top != "").sum(axis=1)
    for place in np.flatnonzero(counts > np.median(counts) / 2):
        if not expected or not expected.isdisjoint(map(_loose, top[place])):
            return int(grid.index[place])
    return 0


def _under_header(
    path: Path, grid: pd.DataFrame, layout: Layout, expected: set[str], sep: str | None = None
) -> Table:
    if grid.empty:
        raise ValueError(f"{path} is empty.")
    if not layout.header:
        return Table(path, grid.add_prefix("x"), 0, sep)
    row = layout.header_row
    if row is None:
        row = _find_header(grid, expected) or _find_header(grid, set())
    elif row not in grid.index:
        raise ValueError(f"--header-row is {row}, but that row of {path} is empty.")
    names, body = grid.loc[row].map(tidy), grid.loc[row + 1 :]
    named = names.index[names != ""]
    for j in names.index.difference(named):
        if (cells := body[j][body[j] != ""]).empty:
            continue
        if sep and j > named[-1]:
            raise ValueError(
                f"{path}: row {cells.index[0]} has more cells than the header in row {row}, ending "
                f"in {cells.iloc[0]!r}. Quote any value that holds {sep!r}, name every column (in "
                "R, write with row.names=FALSE), or give --sep or --header-row."
            )
        warn(f"{path}: column {j + 1} has no name in row {row}, and is left out.")
    _refuse_repeated_header(path, body, names[named])
    return Table(path, body[named].set_axis(names[named].tolist(), axis=1), int(row), sep)


def _refuse_repeated_header(path: Path, body: pd.DataFrame, names: pd.Series) -> None:
    """Refuse a second header, which files pasted end to end bring and would pass for data."""
    echoes = (body[j].str.lstrip("\ufeff").str.lower() == name.lower() for j, name in names.items())
    first = next(echoes)
    # A column named "smoker" may well hold "smoker", but not in just the rows where the others do.
    if len(names) > 1 and first.any() and all((first == other).all() for other in echoes):
        raise ValueError(f"{path}: row {body.index[first][0]} repeats the header. Remove it.")


_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".data")
_READERS: dict[str, Callable[[Path, Layout, set[str]], Table]] = {
    **{ending + gz: _read_delimited for gz in ("", ".gz") for ending in _TEXT_ENDINGS},
    ".xlsx": _read_workbook,
    ".parquet": _read_parquet,
    ".dta": _read_stata,
}
