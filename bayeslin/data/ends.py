"""Which columns take only two values, and what those are.

Such a column gets its prior and its effect on the difference between them, and not per unit.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin.data.columns import Columns
from bayeslin.data.rows import Rows

# NumPy runs down a narrow array several times faster if so many rows are laid side by side.
_SIDE_BY_SIDE = 32


def ends_of(X: Any) -> Array:
    """Each column's least and greatest value, as two rows, or ∓∞ if it has a third value.

    Missing values do not count. The ends of several tables, stacked, have the ends of them all.
    """
    if sparse.issparse(X):
        low, high = X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
        third = (low < 0) & (high > 0) & (np.bincount(X.indices, minlength=len(low)) < X.shape[0])
        third[X.indices[(low[X.indices] < X.data) & (X.data < high[X.indices])]] = True
    else:
        low, high = np.fmin.reduce(X), np.fmax.reduce(X)
        third = ((low < X) & (high > X)).any(axis=0)
    return np.where(third, [[-np.inf], [np.inf]], [low, high])


def column_ends(columns: Columns, rows: Rows) -> Array:
    """Of the user's columns. A category has those of its levels' indicators."""
    if not columns.has_categories:
        return _over_rows(rows, partial(_first_columns, len(columns)))
    is_category = np.array([column.kind == "category" for column in columns.items])
    ends = _over_rows(rows, partial(_first_columns, len(columns)), is_category)
    return np.where(is_category, [[0.0], [1.0]], ends)


def value_ranges(columns: Columns, rows: Rows, own: Array | None = None) -> Array:
    """The ends of the coded features, with NaN for ∓∞. `own` are the `column_ends`, if known."""
    if columns.formula:
        ends = _over_rows(rows, columns.coding.features)
    else:
        ends = column_ends(columns, rows) if own is None else own
        ends = ends if columns.are_features else ends.repeat(columns.coding.widths, axis=1)
    return np.where(np.isinf(ends), np.nan, ends)


def _over_rows(rows: Rows, code: Callable[[Any], Any], skipped: Any = False) -> Array:
    first = rows.first_block()
    # A few rows show, of most columns, that they have a third value.
    ends = ends_of(code(first.X[:: 1 + len(first) // 64]))
    if (places := np.flatnonzero(~(np.isinf(ends[0]) | skipped))).size:
        (blocks,) = rows.total(partial(_of_block, code, places), 4 * BLOCK_CELLS)
        ends[:, places] = ends_of(np.vstack(blocks))
    return ends


def _first_columns(count: int, X: Any) -> Any:
    """Any others hold the rows' groups."""
    return X if X.shape[1] == count else X[:, :count]


def _of_block(code: Callable[[Any], Any], places: Array, block: Rows) -> tuple[list[Array]]:
    X, width = code(block.X), len(places)
    X = X if width == X.shape[1] else X[:, places]
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and len(X) > _SIDE_BY_SIDE**2:
        rest, most = np.split(X, [len(X) % _SIDE_BY_SIDE])
        X = np.vstack([rest, ends_of(most.reshape(-1, _SIDE_BY_SIDE * width)).reshape(-1, width)])
    return ([ends_of(X)],)
