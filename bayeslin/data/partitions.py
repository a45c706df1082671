"""Rows that Dask holds: the same block sums, run where each partition lies.

Every pass is one Dask computation of pure tasks, so Dask itself redoes what a lost worker held.
Partitions are added up in a fixed order, so the answer does not depend on who ran them.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import compress
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np
import pandas as pd

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.messages import labelling_rows
from bayeslin._util.progress import advance
from bayeslin.data.columns import Accepts, Column, Columns, column_names, from_arrow, take_rows
from bayeslin.data.matrices import NEEDS_MEMORY, blocks_of, is_dask
from bayeslin.data.rows import Rows, add_places
from bayeslin.data.training import Training, class_codes, read_labels, read_weights, sorted_classes

# Each task adds up this many results, so that none holds them all.
_FAN_IN = 8


class PartitionedRows(Rows):
    """Rows that can be summed over and sampled from, but never indexed or held at once.

    `parts` has each partition as delayed `Rows`, by its first row. `tally` has each class's count
    of rows, and then its weight.
    """

    def __init__(self, parts: dict[int, Any], tally: Array) -> None:
        self._parts, self._tally = parts, tally

    def _refuse(self, *_: Any) -> NoReturn:
        raise ValueError(NEEDS_MEMORY)

    X = labels = weights = property(_refuse)
    take = whole = blocks = _refuse  # type: ignore[assignment]
    is_array = is_sparse = False

    def __repr__(self) -> str:
        return f"<{len(self):,} rows in {len(self._parts)} partitions>"

    def __len__(self) -> int:
        return int(self.class_counts().sum())

    def class_counts(self) -> Array:
        return self._tally[0].astype(int)

    def class_totals(self, classes: int) -> Array:
        return self._tally[1]

    def first_block(self) -> Rows:
        return self._first_block

    @cached_property
    def _first_block(self) -> Rows:
        return self._parts[min(self._parts)].first_block().compute()

    def total(
        self,
        sums: Callable[[Rows], tuple[Any, ...]],
        cells: int = BLOCK_CELLS,
        made: int = 1,
        least: int = 1,
    ) -> tuple[Any, ...]:
        job = dask.delayed(partial(_total, sums, (cells, made, least)))
        tasks = [*map(job, self._parts.values())]
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(reduce)(add_places, group) for group in groups]
        return _run(tasks)[0]

    def thinned(self, shares: Array, seed: int = 0) -> Rows:
        pieces = _run([part.thinned(shares, seed + start) for start, part in self._parts.items()])
        return Rows.joined(pieces)


def read_partitioned(X: Any, y: Any, sample_weight: Any, accepts: Accepts, owner: str) -> Training:
    """Check Dask's X, and learn its columns and classes, in one pass."""
    pieces, lengths = _pieces(X)
    labels, weights = _cut("y", y, lengths), _cut("sample_weight", sample_weight, lengths)
    parts = [*zip(np.cumsum([0, *lengths[:-1]]).tolist(), pieces, labels, weights, strict=True)]
    surveys = _run([dask.delayed(_survey)(*part) for part in parts])
    if not any(surveys):
        raise ValueError("X has no rows with a sample_weight above zero: there is nothing to fit.")
    seen, tallies, cells = zip(*filter(None, surveys), strict=True)
    columns = _columns(X, cells, accepts, owner)
    classes, codes = sorted_classes(read_labels(np.concatenate(seen), sum(map(len, seen))))
    tally = np.array([np.bincount(codes, figures) for figures in np.hstack(tallies)])
    read = dask.delayed(partial(_read_partition, columns, classes))
    rows = PartitionedRows({part[0]: read(*part) for part in compress(parts, surveys)}, tally)
    return Training(columns, classes, rows, range(len(rows)))


def by_partition(function: Callable[[Any], Array], X: Any, like: Array) -> Any:
    """`function` of each partition, as a lazy Dask array whose rows are shaped as in `like`."""
    results = [
        da.from_delayed(dask.delayed(function)(piece), (length, *like.shape[1:]), like.dtype)
        for piece, length in zip(*_pieces(X), strict=True)
        if length
    ]
    if not results:
        raise ValueError("X has no rows.")
    return da.concatenate(results)


def _run(tasks: Sequence[Any]) -> tuple[Any, ...]:
    # Only the start and the end of a pass are seen from here.
    advance(0, 2)
    results = dask.compute(*tasks)
    advance(2, 2)
    return results


def _pieces(X: Any) -> tuple[list[Any], tuple[int, ...]]:
    """X's runs of whole rows, and their lengths.

    Graphs are left unoptimised, so that an X and a y from one source share its tasks. Otherwise it
    would run twice, and a shuffle could order their rows differently.
    """
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it is {X.ndim}-dimensional.")
    if isinstance(X, da.Array):
        X = _sized(X).rechunk({1: -1})
        return list(X.to_delayed(optimize_graph=False).ravel()), X.chunks[0]
    pieces = X.to_delayed(optimize_graph=False)
    return pieces, _run([dask.delayed(len)(piece) for piece in pieces])


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _cut(name: str, values: Any, lengths: tuple[int, ...]) -> list[Any]:
    """A value per row, in pieces of these lengths. As in memory, rows are paired by position."""
    if values is None or np.isscalar(values):
        return [values] * len(lengths)
    if not is_dask(values):
        values = read_labels(values, sum(lengths)) if name == "y" else np.asanyarray(values)
    elif not isinstance(values, da.Array):
        pieces = [*map(dask.delayed(np.asarray), values.to_delayed(optimize_graph=False))]
        forms = _run([(piece.shape, piece.dtype) for piece in pieces])
        arrays = [da.from_delayed(piece, *form) for piece, form in zip(pieces, forms, strict=True)]
        values = da.concatenate([array for array in arrays if len(array)] or arrays)
    else:
        values = _sized(values)
    if values.shape not in ((sum(lengths),), (sum(lengths), 1)):
        raise ValueError(f"X has {sum(lengths)} rows but {name} has shape {values.shape}.")
    values = values if values.ndim == 1 else values[:, 0]
    if is_dask(values):
        return list(values.rechunk((lengths,)).to_delayed(optimize_graph=False))
    return [*map(dask.delayed, np.split(values, np.cumsum(lengths)[:-1]))]


def _weighted(start: int, X: Any, y: Any, weights: Any) -> tuple[Array, Any, Array, Array]:
    """A partition's rows that have any weight, after their positions among all the rows."""
    with labelling_rows(range(start, start + X.shape[0])):
        X, labels = from_arrow(X), read_labels(y, X.shape[0])
        weights = read_weights(weights, len(labels), may_vanish=True)
    kept = np.flatnonzero(weights)
    return start + kept, X if weights.all() else take_rows(X, kept), labels[kept], weights[kept]


def _survey(*part: Any) -> tuple[Array, Array, Any] | None:
    """A partition's labels, their counts and weights, and its distinct non-numeric cells."""
    _, X, labels, weights = _weighted(*part)
    if not len(labels):
        return None
    codes, seen = pd.factorize(labels)
    tally = np.array([np.bincount(codes), np.bincount(codes, weights)])
    cells = []
    if isinstance(X, pd.DataFrame):
        cells = [x.iloc[:1] if x.dtype.kind in "fiu" else x.drop_duplicates() for _, x in X.items()]
    return np.asarray(seen, dtype=labels.dtype), tally, cells


def _columns(X: Any, cells: Sequence[list[pd.Series]], accepts: Accepts, owner: str) -> Columns:
    if isinstance(X, da.Array):
        return Columns.learn(np.zeros((1, _sized(X).shape[1]), X.dtype), accepts, owner)
    items = []
    for name, pieces in zip(column_names(X), zip(*cells, strict=True), strict=True):
        distinct = pd.concat(pieces).drop_duplicates()
        if isinstance(pieces[0].dtype, pd.CategoricalDtype):
            distinct = distinct.astype("category")
        try:
            items.append(Column.learn(name, distinct))
        except ValueError as error:
            raise ValueError(f"Counting each distinct value as one row: {error}") from None
    if not items:
        raise ValueError("X has no columns.")
    return Columns.of(items, X, accepts, owner)


def _read_partition(columns: Columns, classes: Array, *part: Any) -> Rows:
    positions, X, labels, weights = _weighted(*part)
    with labelling_rows(positions):
        return Rows(columns.read(X), class_codes(labels, classes), weights)


def _total(sums: Callable[[Rows], tuple], sizes: tuple[int, int, int], rows: Rows) -> tuple:
    # On one thread: Dask already keeps the others busy.
    return reduce(add_places, (sums(rows.take(block)) for block in blocks_of(rows.X, *sizes)))
