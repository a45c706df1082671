"""The few directions of a wide regression's weights that its rows can see.

Under a Gaussian prior the weights are m + Lu, with u ~ N(0, I), and a row's score is φᵀm + ψᵀu,
where ψ = Lᵀφ. Let the rows of Q be an orthonormal basis for the training rows' ψ. Then the
likelihood depends on z = Qu alone. The *remainder* u − Qᵀz is independent of z, and keeps its
prior. So regression on the features Qψ under z ~ N(0, I) has the same posterior and evidence.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.data.design import Design
from bayeslin.latent.terms.priors import GaussianPrior

# Up to this condition number, a basis from the rows' inner products is orthonormal to ten digits.
_WELL_CONDITIONED = 1e6
# A remainder under this share of its whole has lost digits to a subtraction.
CANCELLED = 1e-3


def _row_basis(vectors: Array) -> tuple[Array, Array]:
    """Orthonormal rows that span `vectors`, and each vector's coordinates. Overwrites `vectors`."""
    gram = vectors @ vectors.T
    least, most = linalg.eigvalsh(gram)[[0, -1]]
    if least * _WELL_CONDITIONED > most:
        lower = linalg.cholesky(gram, lower=True)
        inverse = linalg.lapack.dtrtri(lower, lower=True)[0]
        return linalg.blas.dtrmm(1.0, inverse.T, vectors.T, side=1, overwrite_b=True).T, lower
    # Householder's way is many times slower, but takes repeated rows and columns of any scale.
    q, r = linalg.qr(vectors.T, mode="economic", overwrite_a=True)
    axes, lengths, _ = linalg.svd(r)
    axes = axes[:, : max(np.count_nonzero(lengths > 1e-14 * lengths[0]), 1)]
    return axes.T @ q.T, r.T @ axes


def _canonical(basis: Array, features: Array, sizes: Array) -> tuple[Array, Array]:
    """The same span in a basis that depends on nothing else. Overwrites `basis`.

    A fit is saved with its basis, and one made from the rows begins with the first of them. This
    one is made from the projections of fixed vectors, so any rows with that span would give it.
    They lean to the entries of ψ with the largest `sizes`, which would swamp the rest if spread.
    """
    rng, runs = np.random.default_rng(0), list(row_slices(basis.shape[1], len(basis)))
    projections = np.zeros((len(basis), len(basis)))
    for run in runs:
        projections += (part := basis[:, run] * sizes[run]) @ (rng.random(part.T.shape) - 0.5)
    rotation, upper = linalg.qr(projections)
    rotation *= np.where(np.diag(upper) < 0, -1, 1)
    for run in runs:
        basis[:, run] = rotation.T @ basis[:, run]
    return basis, features @ rotation


@dataclass(frozen=True, eq=False)
class Span(Stored):
    """`basis` is Q. All the scores of a softmax share it."""

    design: Design
    prior: GaussianPrior
    basis: Array

    @classmethod
    def of(cls, design: Design, prior: GaussianPrior, X: Array) -> tuple[Self, Array, Array]:
        """The span of these rows, their features Qψ, and their prior mean scores φᵀm."""
        empty = cls(design, prior, np.empty((0, design.width)))
        psi, prior_scores = empty._whitened_rows(X)
        basis, features = _canonical(*_row_basis(psi), empty._sizes)
        return replace(empty, basis=basis), features, prior_scores

    def project(self, X: Array) -> tuple[Array, Array, Array]:
        """The same two for any rows, and the variance of each one's remainder."""
        psi, prior_scores = self._whitened_rows(X)
        features, whole = psi @ self.basis.T, np.vecdot(psi, psi)
        remainder = whole - np.vecdot(features, features)
        within = remainder < CANCELLED * whole
        remainder[within] = np.square(self.outside(psi[within])).sum(axis=1)
        return features, prior_scores, remainder

    @cached_property
    def loadings(self) -> Array:
        """The slopes in z of one score's weights in the user's units, as (z, terms)."""
        return self.user_weights(self.basis)

    def outside(self, u: Array) -> Array:
        """What the span leaves of each vector on the last axis."""
        return u - (u @ self.basis.T) @ self.basis

    def completed(self, z: Array, rng: np.random.Generator) -> Array:
        """For each row of z, a u with a remainder from the prior: (draws, scores, terms)."""
        by_score = z.reshape(-1, len(self.basis))
        u = rng.standard_normal((len(by_score), self.design.width))
        u += (by_score - u @ self.basis.T) @ self.basis
        return u.reshape(len(z), -1, self.design.width)

    def whole_root(self, root: Array) -> Array:
        """From a root of z's covariance, the columns of one of u's: (columns, scores, terms)."""
        basis = np.kron(np.eye(len(root) // len(self.basis)), self.basis)
        whole = basis.T @ (root - np.eye(len(root))).T @ basis
        whole[np.diag_indices_from(whole)] += 1
        return whole.reshape(len(whole), -1, self.design.width)

    def weights(self, u: Array) -> Array:
        """Lu along the last axis, as weights on the standardised design."""
        steps = self._stretched(u)
        return steps if self.prior.standardize else self.design.from_user_units(steps)

    def user_weights(self, u: Array) -> Array:
        """Lu along the last axis, in the user's units."""
        steps = self._stretched(u)
        return self.design.to_user_units(steps) if self.prior.standardize else steps

    @property
    def location(self) -> Array:
        """m, as weights on the standardised design."""
        mean = self.prior.mean
        return mean if self.prior.standardize else self.design.from_user_units(mean)

    @property
    def user_location(self) -> Array:
        mean = self.prior.mean
        return self.design.to_user_units(mean) if self.prior.standardize else mean

    def directions(self, terms: Array) -> Array:
        """For each of these weights in the user's units, its slope in u."""
        design = self._prior_design
        slopes = np.zeros((len(terms), design.width))
        slopes[np.arange(len(terms)), terms] = 1 / self._units[terms]
        if design.intercept:
            slopes[terms == 0, 1:] = -design.centre / design.scale
        return slopes * self._root if self._root.ndim == 1 else slopes @ self._root

    @property
    def prior_variances(self) -> Array:
        """Of the weights in the user's units."""
        squares = self._root**2
        variances = (squares if squares.ndim == 1 else squares.sum(axis=1)) / self._units**2
        variances[0] = np.square(self.directions(np.zeros(1, int))).sum()
        return variances

    def _whitened_rows(self, X: Array) -> tuple[Array, Array]:
        """ψ and φᵀm."""
        phi = self._prior_design.matrix(X)
        prior_scores = phi @ self.prior.mean
        if self._root.ndim == 2:
            return np.ascontiguousarray(phi @ self._root), prior_scores
        phi *= self._root
        return phi, prior_scores

    def _stretched(self, u: Array) -> Array:
        if self._root.ndim == 1:
            return u * self._root
        return (u.reshape(-1, u.shape[-1]) @ self._root.T).reshape(u.shape)

    @cached_property
    def _root(self) -> Array:
        return self.prior.root()

    @cached_property
    def _prior_design(self) -> Design:
        """The columns that the prior is on."""
        design, count = self.design, len(self.design.kept)
        if self.prior.standardize:
            return design
        return replace(design, centre=np.zeros(count), scale=np.ones(count))

    @property
    def _sizes(self) -> Array:
        """About the root mean square of each entry of ψ, from the columns' moments alone."""
        sizes = np.ones(self.design.width)
        if not self.prior.standardize:
            sizes[int(self.design.intercept) :] = np.hypot(self.design.centre, self.design.scale)
        return sizes * self._root if self._root.ndim == 1 else sizes @ abs(self._root)

    @property
    def _units(self) -> Array:
        return np.append(np.ones(int(self.design.intercept)), self._prior_design.scale)
