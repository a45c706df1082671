"""The inverse of H = I + VᵀRV, the precision of the effects u, by blocks.

No row belongs to two levels of one factor. So with the largest factor first,

    H = | A   C |     where A is block diagonal, with a small block for each level,
        | Cᵀ  D |     C is sparse, and only D, for the other factors, is dense.

With B = A⁻¹C and the Schur complement S = D − CᵀB (2.76), |H| = |A| |S| and

    H⁻¹ = | A⁻¹ + B S⁻¹ Bᵀ   −B S⁻¹ |
          | −S⁻¹ Bᵀ           S⁻¹   |
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin._util.pickling import Stored


@dataclass(frozen=True, eq=False)
class BlockInverse(Stored):
    """A `Precision` H, kept as A⁻¹ (levels, terms, terms), S⁻¹, and B in block sparse row form."""

    first: Array
    rest: Array
    coupling_values: Array
    coupling_columns: Array
    coupling_starts: Array

    @classmethod
    def block_diagonal(cls, first: Array) -> Self:
        levels, width, _ = first.shape
        columns, starts = np.zeros(0, np.intp), np.zeros(levels + 1, np.intp)
        return cls(first, np.zeros((0, 0)), np.zeros((0, width)), columns, starts)

    @cached_property
    def coupling(self) -> Any:
        """B."""
        return _matrix(self.coupling_values, self.coupling_columns, self.coupling_starts, self.rest)

    def solve(self, x: Array) -> Array:
        """H⁻¹x, for a vector or a matrix."""
        levels, width, _ = self.first.shape
        top, bottom = x[: levels * width], x[levels * width :]
        alone = np.einsum("gij,gjk->gik", self.first, top.reshape(levels, width, -1))
        if not self.rest.size:
            return alone.reshape(x.shape)
        bottom = self.rest @ (bottom - self.coupling.T @ top)
        return np.concatenate([alone.reshape(top.shape) - self.coupling @ bottom, bottom])

    @cached_property
    def _rest_root(self) -> Array:
        return np.linalg.cholesky(self.rest)

    @property
    def log_det(self) -> float:
        """ln |H|."""
        first = np.log(self.first) if self.first.shape[1] == 1 else np.linalg.slogdet(self.first)[1]
        return -float(first.sum() + 2 * np.log(np.diag(self._rest_root)).sum())

    def score_variance(self, positions: Array, loadings: Array) -> tuple[Array, Array]:
        """Each row's vᵀH⁻¹v, and the covariance H⁻¹v of its score with its own effects."""
        spread = np.einsum("nij,nj->ni", self.among(positions), loadings)
        return np.einsum("ni,ni->n", spread, loadings), spread

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """n draws from N(0, H⁻¹): the other factors first, and then the largest given them."""
        levels, width, _ = self.first.shape
        bottom = rng.standard_normal((n, len(self.rest))) @ self._rest_root.T
        alone = np.matvec(np.linalg.cholesky(self.first), rng.standard_normal((n, levels, width)))
        return np.hstack([alone.reshape(n, -1) - bottom @ self.coupling.T, bottom])

    def plus(self, blocks: Sequence[tuple[int, Array]]) -> Self:
        """(H + G)⁻¹, for a block diagonal G, given as each factor's levels and their one block."""
        (levels, own), *others = blocks
        kept = np.linalg.inv(np.eye(len(own)) + self.first @ own)  # (A + G)⁻¹A
        if not others:
            return replace(self, first=kept @ self.first)
        by_entry = np.repeat(np.arange(levels), np.diff(self.coupling_starts))
        values = np.matvec(kept[by_entry], self.coupling_values)
        changed = replace(self, first=kept @ self.first, coupling_values=values)
        gained = _matrix(values @ own, self.coupling_columns, self.coupling_starts, self.rest)
        schur = np.linalg.inv(self.rest) + _dense(self.coupling.T @ gained)
        schur += linalg.block_diag(*(np.kron(np.eye(count), block) for count, block in others))
        return replace(changed, rest=np.linalg.inv((schur + schur.T) / 2))

    def among(self, positions: Array) -> Array:
        """H⁻¹ among each row's own effects, (rows, terms, terms), from their `positions`."""
        levels, width, _ = self.first.shape
        codes, others = positions[:, 0] // width, positions[:, width:] - levels * width
        result = np.empty((len(positions), positions.shape[1], positions.shape[1]))
        result[:, :width, :width] = self.first[codes]
        if not self.rest.size:
            return result
        result[:, width:, width:] = self.rest.take(
            len(self.rest) * others[:, :, None] + others[:, None]
        )
        # B S⁻¹ is dense, so only some levels' rows of it exist at a time.
        for run in row_slices(levels, width * len(self.rest), LARGE_BLOCK_CELLS):
            rows = np.flatnonzero((codes >= run.start) & (codes < run.stop))
            if not rows.size:
                continue
            coupling = self.coupling[run.start * width : run.stop * width]
            shape, local = (-1, width, len(self.rest)), codes[rows] - run.start
            product = (coupling @ self.rest).reshape(shape)
            result[rows, :width, :width] += (product @ _dense(coupling).reshape(shape).mT)[local]
            cross = -product[local[:, None], :, others[rows]]
            result[rows, width:, :width], result[rows, :width, width:] = cross, cross.mT
        return result


class BlockPattern:
    """Where each row of a model adds to A, C and D. That is found once, and used at every step."""

    def __init__(
        self, positions: Array, membership: sparse.csr_array, width: int, count: int
    ) -> None:
        """`membership` is (levels, rows) for the first factor. There are `count` effects in all."""
        self._membership, self._width, levels = membership, width, membership.shape[0]
        self._rest = rest = count - levels * width
        others = positions[:, width:] - levels * width
        self._cells_of_d = (others[:, :, None] * rest + others[:, None, :]).ravel()
        cells = positions[:, :1] // width * rest + others
        filled, self._cells_of_c = np.unique(cells.ravel(), return_inverse=True)
        self._levels, self._columns = np.divmod(filled, max(rest, 1))
        self._starts = np.searchsorted(self._levels, np.arange(levels + 1))

    def invert(self, loadings: Array, curvature: Array) -> BlockInverse:
        """H⁻¹, where `loadings` holds the rows of V and `curvature` is R's diagonal."""
        width, rest = self._width, self._rest
        own, others = loadings[:, :width], loadings[:, width:]
        weighted = own * curvature[:, None]
        a = self._membership @ _outer(weighted, own).reshape(len(own), -1)
        a = a.reshape(-1, width, width) + np.eye(width)
        a_inverse = 1 / a if width == 1 else np.linalg.inv(a)
        if not rest:
            return BlockInverse.block_diagonal(a_inverse)

        by_term = [(term[:, None] * others).ravel() for term in weighted.T]
        c = np.column_stack([np.bincount(self._cells_of_c, values) for values in by_term])
        b = np.einsum("nij,nj->ni", a_inverse[self._levels], c)
        products = _outer(others * curvature[:, None], others).ravel()
        d = np.bincount(self._cells_of_d, products, rest**2).reshape(rest, rest) + np.eye(rest)
        c_matrix, b_matrix = (_matrix(v, self._columns, self._starts, d) for v in (c, b))
        s_inverse = _inverse(d - _dense(c_matrix.T @ b_matrix))
        return BlockInverse(a_inverse, s_inverse, b, self._columns, self._starts)


def _outer(left: Array, right: Array) -> Array:
    return left[:, :, None] * right[:, None, :]


def _inverse(positive_definite: Array) -> Array:
    lower = linalg.lapack.dpotri(linalg.cholesky(positive_definite, lower=True), lower=True)[0]
    return lower + np.tril(lower, -1).T


def _matrix(values: Array, columns: Array, starts: Array, rest: Array) -> Any:
    """Dense where it is small, or where crossed factors fill it, since that is much the quicker."""
    levels, width = len(starts) - 1, values.shape[1]
    shape = (levels * width, len(rest))
    if shape[0] * shape[1] > 10 * values.size + 10_000:
        return sparse.bsr_array((values[:, :, None], columns, starts), shape=shape).tocsr()
    matrix = np.zeros((levels, width, len(rest)))
    matrix[np.repeat(np.arange(levels), np.diff(starts)), :, columns] = values
    return matrix.reshape(shape)


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
