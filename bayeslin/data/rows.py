"""Labelled, weighted rows, walked in blocks so that X is never copied whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, cast

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import BLOCK_CELLS, LARGE_BLOCK_CELLS, Array
from bayeslin._util.threads import fold_blocks
from bayeslin.data.matrices import NEEDS_DENSE, as_floats, blocks_of

# Blocks of more rows than this are asked for only when their sums are large matrices. Those are
# better left to BLAS's own threads, one at a time.
_MOST_THREADED_ROWS = 4096


def rows_per_large_sum(size: int) -> int:
    """The `least` rows for sums that are `size` by `size`, so that few are held at once."""
    return _MOST_THREADED_ROWS + 1 if size > 512 else 1


def add_places(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


@dataclass(frozen=True, eq=False)
class Rows:
    """`X` is dense or CSR, of any numeric dtype. `labels` count from 0; `weights` are positive.

    `offset` is a known number for each row, which a two-class regression adds to its score.
    Blocks leave room for `coded_width` features a row, which may be far more than X's columns.
    """

    X: Array
    labels: Array
    weights: Array
    offset: Array | None = None
    coded_width: int = 1

    @staticmethod
    def joined(pieces: Sequence["Rows"]) -> "Rows":
        stack: Any = partial(sparse.vstack, format="csr") if pieces[0].is_sparse else np.vstack
        offsets = [piece.offset for piece in pieces if piece.offset is not None]
        return Rows(
            stack([piece.X for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.weights for piece in pieces]),
            np.concatenate(offsets) if offsets else None,
        )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def is_array(self) -> bool:
        """Whether X is dense and on this machine."""
        return not self.is_sparse

    @property
    def may_be_whole(self) -> bool:
        """Whether X is an array, or small enough to be made one."""
        return self.is_array or (self.is_sparse and prod(self.X.shape) <= LARGE_BLOCK_CELLS)

    def take(self, index: slice | Array) -> "Rows":
        """These rows, in float64. Never write to them: they may be the user's own memory."""
        offset = None if self.offset is None else self.offset[index]
        return Rows(as_floats(self.X[index]), self.labels[index], self.weights[index], offset)

    def add_offset(self, scores: Array) -> Array:
        """`scores`, which has these rows on its first axis, plus any offset."""
        return scores if self.offset is None else (scores.T + self.offset).T

    def whole(self) -> "Rows":
        """Every row, as one dense array."""
        if not self.may_be_whole:
            raise ValueError(NEEDS_DENSE)
        every = self.take(slice(None))
        return replace(every, X=cast(Any, every.X).toarray()) if self.is_sparse else every

    def merged(self) -> "Rows | None":
        """Each distinct row once, sorted, with its total weight. None if each counts just once."""
        every = self.whole()
        # As bytes, missing values are equal.
        cells = np.ascontiguousarray(np.column_stack([every.labels, every.X]))
        keys = cells.view(f"V{cells[0].nbytes}").ravel()
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        if ((weights := np.bincount(places, every.weights)) == 1).all():
            return None
        return replace(every.take(first), weights=weights, coded_width=self.coded_width)

    def blocks(self) -> Iterator["Rows"]:
        return map(self.take, blocks_of(self.X, made=self.coded_width))

    def first_block(self) -> "Rows":
        return next(self.blocks())

    def class_counts(self) -> Array:
        """The number of rows in each class, whatever their weights."""
        return np.bincount(self.labels)

    def class_totals(self, classes: int) -> Array:
        """The weight of each class."""
        return np.bincount(self.labels, self.weights, classes)

    def membership(self, classes: int) -> sparse.csc_array:
        """The weighted 1-of-K codes, as (classes, rows). Sparse, since classes may be many."""
        starts = np.arange(len(self) + 1)
        return sparse.csc_array((self.weights, self.labels, starts), (classes, len(self)))

    def total(
        self,
        sums: Callable[["Rows"], tuple[Any, ...]],
        cells: int = BLOCK_CELLS,
        made: int = 1,
        least: int = 1,
    ) -> tuple[Any, ...]:
        """Add up, place by place, the tuple that `sums` gives for each of `blocks_of(X, ...)`.

        `sums` may run on several threads or machines at once, so it must change nothing.
        """
        return fold_blocks(
            lambda index: sums(self.take(index)),
            blocks_of(self.X, cells, max(made, self.coded_width), least),
            add_places,
            threaded=least <= _MOST_THREADED_ROWS,
        )

    def subsample(self, count: int) -> "Rows":
        """About `count` random rows, and more of a rare class, weighted to stand for all."""
        in_class = np.maximum(self.class_counts(), 1)
        least = count / in_class.sum()
        return self.thinned(np.clip(count / (2 * len(in_class)) / in_class, least, 1.0))

    def thinned(self, shares: Array, seed: int = 0) -> "Rows":
        """A random `shares[k]` of class k's rows, weighted to stand for all of them."""
        chances = shares[self.labels]
        chosen = np.flatnonzero(np.random.default_rng(seed).random(len(self)) < chances)
        few = self.take(chosen)
        return Rows(few.X, few.labels, few.weights / chances[chosen], few.offset)
