"""A design that mixes its features: to centre products, or to whiten a kernel's categories.

A year and its square are so nearly collinear, even when standardised, that a Hessian over them
loses most of its digits. Their centred forms give the same scores, and lose none.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.data.design import Design
from bayeslin.data.matrices import as_floats
from bayeslin.data.products import Standardiser


@dataclass(frozen=True, eq=False)
class Mixing(Stored):
    """A sparse, invertible matrix, in the three arrays of CSR."""

    data: Array
    indices: Array
    indptr: Array

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        return cls(matrix.data, matrix.indices, matrix.indptr)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        size = len(self.indptr) - 1
        matrix = sparse.csr_array((self.data, self.indices, self.indptr), shape=(size, size))
        matrix.check_format()
        return matrix

    def times(self, vectors: Array) -> Array:
        """Along the last axis."""
        return (vectors.reshape(-1, vectors.shape[-1]) @ self.matrix.T).reshape(vectors.shape)

    def solve(self, vectors: Array) -> Array:
        """The inverse of `times`."""
        columns = vectors.reshape(-1, vectors.shape[-1]).T
        return self._factors.solve(columns).T.reshape(vectors.shape)

    @cached_property
    def _factors(self) -> Any:
        return splu(self.matrix.tocsc())


@dataclass(frozen=True, eq=False, kw_only=True)
class CentredDesign(Design):
    """Its Φ is the plain design's times `basis`, which leaves any intercept's column as it is."""

    basis: Mixing

    @classmethod
    def of(cls, plain: Design, basis: sparse.csr_array) -> Self:
        own = {item.name: getattr(plain, item.name) for item in fields(plain)}
        return cls(**own, basis=Mixing.of(basis))

    def matrix(self, X: Array) -> Array:
        return super().matrix(X) @ self.basis.matrix

    @cached_property
    def standardiser(self) -> Standardiser:
        return Standardiser.of(self.intercept, np.zeros(len(self.kept)), np.ones(len(self.kept)))

    def moved_features(self, X: Array) -> Array:
        return self.matrix(as_floats(X))[:, int(self.intercept) :]

    def from_user_units(self, weights: Array) -> Array:
        return self.basis.solve(super().from_user_units(weights))

    def to_user_units(self, weights: Array) -> Array:
        return super().to_user_units(self.basis.times(weights))
