"""The columns that a classifier was fitted on, and reading any table against them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype, is_list_like
from scipy import sparse
from sklearn.utils import check_array

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.messages import labelling_rows, listing, row_at, warn
from bayeslin._util.pickling import Stored
from bayeslin._util.spellings import FILE_ROW, reading_of
from bayeslin._util.threads import each_block
from bayeslin.data.matrices import NEEDS_DENSE, NEEDS_MEMORY, blocks_of, is_dask, sparse_rows
from bayeslin.formulas.coding import Coding
from bayeslin.formulas.expressions import Expression
from bayeslin.formulas.formula import Formula, are_few
from bayeslin.formulas.groups import GroupTerm
from bayeslin.formulas.smooths import Smooth
from bayeslin.formulas.variables import UNKNOWN, Indicators, Variable

# What users pass as X. Tables of polars, Arrow and Dask count as array-like.
TableLike: TypeAlias = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix
# The same, once its shape is checked.
CheckedTable: TypeAlias = Array | pd.DataFrame | sparse.csr_array

_NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True)
class Accepts(Stored):
    """What a classifier can take beyond finite numbers and booleans.

    `unknown_levels` are those that a table's dtype declares, and that training lacked.
    """

    categories: bool = False
    missing: bool = False
    unknown_levels: bool = False


@dataclass(frozen=True)
class Column(Stored):
    """Only a fit of format 2 has `spare` levels, which predict as the baseline plus noise.

    A number has `levels` only if a formula also uses it as a category.
    """

    name: str
    kind: Literal["number", "boolean", "category"] = "number"
    levels: tuple[Any, ...] = ()
    spare: tuple[Any, ...] = ()

    @classmethod
    def learn(cls, name: str, cells: pd.Series, in_batches: bool = False) -> Self:
        """`in_batches`, a categorical keeps the levels that it declares and has no rows for yet."""
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells if in_batches else cells.cat.remove_unused_categories()
            return cls(name, "category", tuple(cells.cat.categories.tolist()))
        found = infer_dtype(cells, skipna=True)
        if found == "boolean":
            return cls(name, "boolean")
        if found in _NUMBER_TYPES:
            return cls(name)
        if found in ("string", "mixed", "mixed-integer"):
            _refuse_stray_words(name, cells)
        if found != "string":
            raise ValueError(
                f"Column {name!r} holds {found} values. "
                "Convert it to numbers, booleans or text, or leave it out."
            )
        return cls(name, "category", tuple(sorted(cells.dropna().unique().tolist())))

    @property
    def by_code(self) -> dict[float, Any]:
        """The levels, by the number that `numbers` gives for each."""
        if self.kind == "number":
            return {value: value for value in self.levels}
        return dict(enumerate((False, True) if self.kind == "boolean" else self.levels))

    def numbers(self, cells: pd.Series, accepts: Accepts, to_learn: bool = False) -> Array:
        """The cells as floats: a category is its place in `levels`, a missing value NaN."""
        if self.kind == "category":
            return self._codes(cells, accepts, to_learn)
        if cells.dtype.kind in "mMc":
            raise ValueError(f"Column {self.name!r} holds {cells.dtype}, not real numbers.")
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub" and not self.levels:
            return cells.to_numpy(float)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        if (words := np.flatnonzero(np.isnan(numbers) & cells.notna().to_numpy())).size:
            raise ValueError(
                f"Column {self.name!r} must hold numbers, "
                f"but {row_at(words[0])} is {cells.iloc[words[0]]!r}."
            )
        if self.levels:
            codes = self._codes(pd.Series(numbers), accepts, to_learn)
            return np.where(np.isnan(codes), np.nan, numbers)
        return numbers

    def spelled_as(self, values: Any) -> tuple[Any, ...]:
        """The levels, in the type of these values. A file's decimal labels were kept as text."""
        if infer_dtype(self.levels) == "string" and infer_dtype(values) in _NUMBER_TYPES:
            numbers = pd.to_numeric(pd.Index(self.levels), errors="coerce")
            if numbers.is_unique and not numbers.hasnans:
                return tuple(map(float, self.levels))
        return tuple(self.by_code.values())

    def _codes(self, cells: pd.Series, accepts: Accepts, to_learn: bool) -> Array:
        found, distinct = pd.factorize(cells)
        levels = self.spelled_as(distinct := distinct.astype(object))
        known = pd.Index(levels if to_learn else levels + self.spare, dtype=object)
        codes = np.append(known.get_indexer(distinct), -1)[found]
        if accepts.unknown_levels and isinstance(cells.dtype, pd.CategoricalDtype) and not to_learn:
            return np.where(found < 0, np.nan, np.where(codes < 0, UNKNOWN, codes))
        if (unseen := np.flatnonzero(is_new := (codes < 0) & (found >= 0))).size:
            problem = (
                f"Column {self.name!r} has a category unseen in training, first in "
                f"{row_at(unseen[0])}: {listing(cells.iloc[unseen].unique())}."
            )
            if to_learn and not (accepts.missing and are_few(is_new)):
                raise ValueError(
                    f"{problem} It has no weight to learn. Start with partial_fit on a column of "
                    "categorical dtype, which gives every declared level one."
                )
            if not accepts.missing:
                remedy = " To predict it as an unknown level, give the column a categorical dtype."
                remedy = remedy if accepts.unknown_levels and self.kind == "category" else ""
                raise ValueError(f"{problem} The fit knows {listing(self.levels)}.{remedy}")
            warn(f"{problem} It is treated as missing.")
        return np.where(codes < 0, np.nan, codes)


@dataclass(frozen=True)
class Columns(Stored):
    """A fit's columns. `named` is whether they came with names, and so are matched by name.

    `reading` has what the reader of their file decided, by name, for reading other files alike.
    """

    items: tuple[Column, ...]
    named: bool
    accepts: Accepts
    owner: str
    formula: Formula | None = None
    reading: tuple[tuple[str, Any], ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.items]

    @cached_property
    def has_categories(self) -> bool:
        return any(column.kind == "category" for column in self.items)

    @cached_property
    def coding(self) -> Coding:
        """A formula's features, or else each number and each level after a category's first."""
        if self.formula is not None:
            return self.formula.coding
        variables: list[Variable] = []
        for j, column in enumerate(self.items):
            cells = Expression("column", value=j)
            if column.kind == "category":
                names = tuple(f"{column.name}[{level}]" for level in column.levels[1:])
                codes = tuple(range(len(column.levels)))
                variables.append(Indicators(column.name, names, cells, codes, has_baseline=True))
            else:
                variables.append(Variable(column.name, (column.name,), cells))
        return Coding(tuple(variables), tuple((j,) for j in range(len(variables))))

    @property
    def baselines(self) -> dict[str, object]:
        """By category, the level that `coding` measures the others against."""
        found: dict[str, object] = {}
        for variable in self.coding.variables:
            if isinstance(variable, Indicators) and variable.has_baseline:
                for place in variable.argument.direct_places:
                    column, code = self.items[place], variable.known[0]
                    is_number = column.kind == "number"
                    found[column.name] = f"{code:g}" if is_number else column.by_code[code]
        return found

    @property
    def are_features(self) -> bool:
        """Whether `coding` would leave the columns as they are."""
        return self.formula is None and not self.has_categories

    @property
    def groups(self) -> tuple[GroupTerm, ...]:
        return self.formula.groups if self.formula else ()

    @property
    def smooths(self) -> list[tuple[Smooth, slice]]:
        return self.formula.coding.smooths if self.formula else []

    @property
    def curved_places(self) -> list[int]:
        """Of the columns whose shape a fit learns, and so is always worth drawing."""
        return [place for smooth, _ in self.smooths for place in smooth.argument.places]

    @property
    def has_sds(self) -> bool:
        """Whether any term has a prior whose sd is itself inferred."""
        return bool(self.groups or self.smooths)

    def offsets(self, X: Array) -> Array | None:
        """What a formula adds to each row's score, if it has an offset."""
        return self.formula.offset.values(X) if self.formula and self.formula.offset else None

    def __len__(self) -> int:
        return len(self.items)

    @classmethod
    def learn(cls, X: TableLike, accepts: Accepts, owner: str, in_batches: bool = False) -> Self:
        table: Any = as_given(X, allow_sparse=True)
        if not table.shape[1]:
            raise ValueError("X has no columns.")
        named = isinstance(table, pd.DataFrame)
        if named or table.dtype == object:
            frame = table if named else named_table(table)
            # Taking a column out is slow, and a wide table has thousands of plain ones.
            plain = (frame.dtypes == np.float64).to_numpy()
            items = [
                Column(name) if plain[j] else Column.learn(name, frame.iloc[:, j], in_batches)
                for j, name in enumerate(column_names(frame))
            ]
        else:
            kind: Any = "boolean" if table.dtype == bool else "number"
            items = [Column(f"x{j}", kind) for j in range(table.shape[1])]
        return cls.of(items, table, accepts, owner, named)

    @classmethod
    def of(
        cls, items: list[Column], table: Any, accepts: Accepts, owner: str, named: bool = True
    ) -> Self:
        text = [column.name for column in items if column.kind == "category"]
        if text and not accepts.categories:
            raise ValueError(
                f"{owner} needs numbers or booleans, but these columns hold categories: "
                f"{listing(text)}. Leave them out, or use LogisticRegression or NaiveBayes."
            )
        return cls(tuple(items), named, accepts, owner, reading=tuple(reading_of(table).items()))

    def read(self, X: TableLike, allow_sparse: bool = False, to_learn: bool = False) -> Array:
        """X as a checked matrix in these columns' order.

        A numeric array comes back as it is, in its own dtype, so that it is never copied whole.
        A sparse matrix comes back as CSR. Each of a formula's group terms adds a column of levels.
        Rows `to_learn` from may bring only a few levels or gaps that have no weight.
        """
        with labelling_rows(row_labels(X)):
            if self.formula is None:
                return self._values(X, allow_sparse, to_learn)
            table = named_table(X) if self.formula.text else X
            values = self._values(table, False, to_learn)
            self.formula.check(values, self.items, to_learn)
            levels = [group.find_levels(table) for group in self.groups]
        return np.column_stack([values, *levels]) if levels else values

    def _values(self, X: TableLike, allow_sparse: bool, to_learn: bool) -> Array:
        table: Any = as_given(X, allow_sparse and not self.has_categories)
        if self.named and isinstance(table, pd.DataFrame):
            table = self.by_name(table)
        if table.shape[1] != len(self):
            raise ValueError(
                f"X has {table.shape[1]} features, but {self.owner} is expecting "
                f"{len(self)} features as input."
            )
        if any(column.levels for column in self.items) or not _is_plain(table):
            frame = pd.DataFrame(table)
            values = np.empty(frame.shape, order="F")
            for j, (column, (_, cells)) in enumerate(zip(self.items, frame.items(), strict=True)):
                values[:, j] = column.numbers(cells, self.accepts, to_learn)
        else:
            values = table if sparse.issparse(table) else np.asarray(table)
        self._refuse_non_finite(values)
        return values

    def by_name(self, frame: pd.DataFrame) -> pd.DataFrame:
        """These columns of the frame, in their order."""
        places = {name: j for j, name in enumerate(column_names(frame))}
        if absent := [name for name in self.names if name not in places]:
            raise ValueError(f"X lacks columns that the fit needs: {listing(absent)}.")
        is_same = list(places) == self.names
        return frame if is_same else frame.iloc[:, [places[name] for name in self.names]]

    def _refuse_non_finite(self, values: Any) -> None:
        if values.dtype.kind != "f":
            return
        gaps_allowed = self.accepts.missing and not sparse.issparse(values)

        def check(rows: slice) -> None:
            block = values[rows].tocoo() if sparse.issparse(values) else values[rows]
            cells = block.data if sparse.issparse(values) else block
            fine = ~np.isinf(cells) if gaps_allowed else np.isfinite(cells)
            if fine.all():
                return
            at = tuple(np.argwhere(~fine)[0])
            row, j = (block.row[at], block.col[at]) if sparse.issparse(values) else at
            what = "a missing value (NaN)" if np.isnan(cells[at]) else "infinity"
            may_mark = self.accepts.categories and np.isnan(cells[at])
            remedy = " Or, in regression, use missing='indicator'." if may_mark else ""
            raise ValueError(
                f"X has {what} in column {self.items[j].name!r}, {row_at(rows.start + row)}. "
                f"Drop the row or fill the cell in.{remedy}"
            )

        each_block(check, blocks_of(values, 4 * BLOCK_CELLS))


def grouping_items(columns: Columns) -> list[Column]:
    """The columns that a formula's group terms go by, each with the levels that it had."""
    return [
        Column(name, "category", tuple(dict.fromkeys(level[j] for level in group.levels)))
        for group in columns.groups
        for j, name in enumerate(group.by)
    ]


def row_labels(X: object) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def as_given(X: TableLike, allow_sparse: bool = False) -> CheckedTable:
    """X with its shape checked: a DataFrame only if it came with column names.

    Dicts and pandas, polars and Arrow tables have names. All else is an array or a sparse matrix.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size:
        return X
    if is_dask(X):
        raise ValueError(NEEDS_MEMORY)
    if sparse.issparse(X):
        if not allow_sparse:
            raise ValueError(NEEDS_DENSE)
        table = sparse_rows(X)
    elif isinstance(X, Mapping):
        # Columns, or else one row.
        table = from_arrow(pd.DataFrame(dict(X) if any(map(is_list_like, X.values())) else [X]))
    elif isinstance(X, pd.DataFrame) or (_is_arrow(X) and hasattr(type(X), "columns")):
        table = from_arrow(X)
    elif isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        raise ValueError("X is a list of dicts. Make it a table with pandas.DataFrame(X).")
    elif np.ma.isMaskedArray(X):
        table = pd.DataFrame(X).to_numpy()
    else:
        table = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        if table.dtype.kind in "OU":
            # NumPy turns a list that mixes words and numbers into text throughout.
            table = np.asarray(X, dtype=object)
            if not any(isinstance(cell, str) for cell in table.flat):
                table = table.astype(float)
    if not table.shape[0]:
        raise ValueError("X has no rows.")
    return table


def named_table(X: TableLike) -> pd.DataFrame:
    """X with text for its columns' names. An array's are x0, x1 and so on."""
    table: Any = as_given(X)
    if isinstance(table, pd.DataFrame):
        return table.set_axis(column_names(table), axis=1)
    return pd.DataFrame(table, columns=[f"x{j}" for j in range(table.shape[1])], copy=False)


def take_rows(table: Any, positions: Array | slice) -> Any:
    """The rows at these positions of an array, a sparse matrix, a DataFrame or a Series."""
    return (table.iloc if isinstance(table, pd.DataFrame | pd.Series) else table)[positions]


def from_arrow(data: Any, **options: Any) -> Any:
    """A table or column held by polars or Arrow, in pandas' own types. Other data as they are."""
    if isinstance(data, pd.Series) and isinstance(data.dtype, pd.ArrowDtype):
        return from_arrow(pa.array(data)).set_axis(data.index).rename(data.name)
    if isinstance(data, pd.DataFrame) and any(isinstance(d, pd.ArrowDtype) for d in data.dtypes):
        columns = [from_arrow(cells) for _, cells in data.items()]
        return pd.concat(columns, axis=1).set_axis(data.columns, axis=1)
    if not _is_arrow(data):
        return data
    converted = data.to_pandas(**options)
    if isinstance(converted, pd.Series):
        return _sorted_levels(converted)
    declared = set()
    if isinstance(data, pa.Table | pa.RecordBatch):
        stored = {*data.schema.names} - {FILE_ROW}
        converted = converted.reset_index([n for n in converted.index.names if n in stored])
        written = (data.schema.pandas_metadata or {}).get("columns", [])
        declared = {c["name"] for c in written if c["pandas_type"] == "categorical"}
    for name, cells in converted.select_dtypes("category").items():
        converted[name] = cells if name in declared else _sorted_levels(cells)
    return converted


def _sorted_levels(cells: pd.Series) -> pd.Series:
    """Arrow and polars list an unordered category's levels as they first met them."""
    if not isinstance(cells.dtype, pd.CategoricalDtype) or cells.cat.ordered:
        return cells
    return cells.cat.reorder_categories(cells.cat.categories.sort_values())


def _is_arrow(data: object) -> bool:
    """Whether the data offer Arrow's interface, as polars' do. This never imports polars."""
    exports = hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "__arrow_c_array__")
    return exports and hasattr(type(data), "to_pandas")


def _is_plain(table: Any) -> bool:
    """Whether the table is numbers of one NumPy type already."""
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    return len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind in "fiub" for d in dtypes)


def column_names(frame: pd.DataFrame) -> list[str]:
    names = [*map(str, frame.columns.tolist())]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has more than one column named {listing(repeated)}. Rename them.")
    return names


def _refuse_stray_words(name: str, cells: pd.Series) -> None:
    # Parsing is slow, so each distinct text is tried once.
    codes, distinct = pd.factorize(cells.astype(str) if cells.dtype == object else cells)
    present = cells.notna().to_numpy()
    is_word = pd.to_numeric(pd.Series(distinct), errors="coerce").isna().to_numpy()
    words = np.flatnonzero(present & is_word[codes])
    remedy = "If the values are categories, say so with .astype('category'), or C() in a formula."
    if not words.size:
        raise ValueError(
            f"Column {name!r} holds numbers as text. Convert it with .astype(float). {remedy}"
        )
    if words.size < present.sum() / 2:
        raise ValueError(
            f"Column {name!r} is mostly numbers, but {row_at(words[0])} is "
            f"{cells.iloc[words[0]]!r}. Correct the cell. {remedy}"
        )
