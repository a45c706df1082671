"""What X can be besides an array in memory: sparse, mapped from a file, or held by Dask."""

import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices

NEEDS_DENSE = (
    "X is sparse, and this needs a dense array. Pass X.toarray() if that fits in memory. Sparse "
    "input suits fit and predict of a regression under any inference but 'variational', "
    "'importance' and 'nuts', and of NaiveBayes with the bernoulli, multinomial or poisson family."
)
NEEDS_MEMORY = (
    "X is a Dask collection, and this needs the rows in memory. Pass X.compute(), or a sample of "
    "it. Dask input suits regression under any inference but 'variational', 'importance' and "
    "'nuts', and GaussianClassifier."
)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def is_mapped(X: Any) -> bool:
    """Whether X is a view of a file."""
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def sparse_rows(X: Any) -> sparse.csr_array:
    """Any SciPy sparse matrix as CSR with one entry to a cell. Such input is not copied."""
    if X.ndim != 2 or X.dtype.kind not in "fiub":
        raise ValueError(
            f"A sparse X must be a matrix of real numbers, not {X.ndim}-dimensional {X.dtype}."
        )
    rows = sparse.csr_array(X)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def as_floats(block: Any) -> Any:
    if isinstance(block, np.ndarray) or not sparse.issparse(block):
        return np.asarray(block, dtype=float)
    return block.astype(float, copy=False)


def stored_width(X: Any) -> int:
    """How many numbers a row holds, on average."""
    return 1 + X.nnz // max(X.shape[0], 1) if sparse.issparse(X) else X.shape[1]


def blocks_of(X: Any, cells: int = BLOCK_CELLS, made: int = 1, least: int = 1) -> list[slice]:
    """Runs of rows that hold about `cells` numbers, and are at least `least` rows long.

    A row counts for the numbers that it stores, or for those `made` from it if they are more.
    """
    width = max(stored_width(X), made)
    return list(row_slices(X.shape[0], width, max(cells, least * width)))


@dataclass(frozen=True, eq=False)
class ChosenRows:
    """`source[positions]`, read from the source only as it is indexed."""

    source: Array
    positions: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.positions), self.source.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Any) -> Array:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        if isinstance(columns, slice) or np.ndim(columns) == 0:
            return self.source[self.positions[rows], columns]
        return self.source[self.positions[rows]][:, columns]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype=dtype)
