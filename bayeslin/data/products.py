"""Products with the design matrix Φ that never form it, so that X stays uncopied, or sparse.

Each row is φ = (1, (u − rest) / scale), where u = x − origin. Products are taken with u, and the
small results are centred and scaled afterwards. That would cancel digits in a column that lies
far from zero, such as a timestamp, so such a column alone has an origin. It is nearly full
already, so moving it adds next to no entries to a sparse matrix.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, row_slices

# A column is far from zero if its mean is this many sds away.
FAR = 4.0


def scores_of(phi: Array, weights: Array) -> Array:
    """a = Wφ as (rows, scores), or as (rows, scores, draws) for a row of `weights` per draw.

    Each score has its own weights on Φ, unless they share them and Φ is (rows, scores, weights).
    """
    if phi.ndim == 3:
        return phi @ weights.T
    if weights.ndim == 1:
        return phi @ weights.reshape(-1, phi.shape[1]).T
    by_score = weights.reshape(len(weights), -1, phi.shape[1]).transpose(1, 2, 0)
    return (phi @ by_score).transpose(1, 0, 2)


def on_weights(phi: Array, slopes: Array) -> Array:
    """Σₙ Φₙᵀ slopesₙ: from slopes in the rows' scores to a gradient in the weights."""
    return np.tensordot(slopes, phi, 2) if phi.ndim == 3 else (slopes.T @ phi).ravel()


def precision_on_weights(phi: Array, curvatures: Array) -> Array:
    """ΦᵀRΦ (4.97), with a block for each pair of scores (4.110). R is positive semidefinite."""
    if phi.ndim == 3:
        return np.tensordot(phi, curvatures @ phi, ((0, 1), (0, 1)))
    if curvatures.size == len(phi):
        half = phi * np.sqrt(curvatures.reshape(-1, 1))
        return half.T @ half
    scores, width = curvatures.shape[1], phi.shape[1]
    precision = np.empty((scores * width,) * 2)
    for j in range(scores):
        strip = phi.T @ (curvatures[:, j, j:, None] * phi[:, None]).reshape(len(phi), -1)
        own, later = slice(j * width, (j + 1) * width), slice(j * width, None)
        precision[own, later], precision[later, own] = strip, strip.T
    return precision


def moved(X: Any, origin: Array) -> Any:
    """X − origin, which is X itself if the origin is zero."""
    if not origin.any():
        return X
    if sparse.issparse(X):
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])
    return X - origin


def weighted_sums(u: Any, weights: Array) -> Array:
    """Σ w u, for each row of `weights`."""
    # With so small a result, `@` keeps Python's lock from other threads. `dot` frees it, but
    # would copy a block that is not contiguous.
    return np.dot(weights, u) if isinstance(u, np.ndarray) and u.flags.forc else weights @ u


def sums_with_one(u: Any, weights: Array) -> Array:
    """Σ w (1, u), for each row of `weights`."""
    return np.concatenate([weights.sum(axis=-1, keepdims=True), weighted_sums(u, weights)], axis=-1)


def gram_with_one(u: Any, weights: Array) -> Array:
    """Σ w (1, u)(1, u)ᵀ."""
    gram = np.empty((u.shape[1] + 1,) * 2)
    gram[0] = gram[:, 0] = sums_with_one(u, weights)
    if sparse.issparse(u):
        gram[1:, 1:] = (u.T @ (sparse.diags_array(weights) @ u)).toarray()
    elif weights.min() >= 0:
        # NumPy sees an array times its own transpose, and does half the work (BLAS's syrk).
        root = u * np.sqrt(weights)[:, None]
        gram[1:, 1:] = root.T @ root
    else:
        gram[1:, 1:] = (u.T * weights) @ u
    return gram


@dataclass(frozen=True, eq=False)
class Scorer:
    """Takes u to the scores a = Wφ: (rows, scores), or (rows, scores, draws) for many W."""

    offset: Array
    slopes: Array

    def __call__(self, u: Any) -> Array:
        scores = (u @ self.slopes).reshape(u.shape[0], *self.offset.shape)
        scores += self.offset
        return scores

    def covariance(self, u: Any) -> Array:
        """φᵀSφ (4.150), if the many W are the columns of a root of S."""
        loadings = self(u)
        return loadings @ loadings.mT


@dataclass(frozen=True, eq=False)
class SparseScoreCovariance:
    """`Scorer.covariance` for sparse u, from the pairs of entries that each row holds.

    `cov` is that of the weights on (1, u), shaped (terms, terms, scores, scores).
    """

    cov: Array

    @classmethod
    def of(cls, root: Scorer) -> "SparseScoreCovariance":
        stacked = np.vstack([root.offset.reshape(1, -1), root.slopes])
        flat = stacked.reshape(-1, root.offset.shape[1])
        return cls((flat @ flat.T).reshape((len(stacked), len(root.offset)) * 2).swapaxes(1, 2))

    def __call__(self, u: Any) -> Array:
        u = sparse.hstack([sparse.csr_array(np.ones((u.shape[0], 1))), u], format="csr")
        result, counts = np.empty((u.shape[0], *self.cov.shape[2:])), np.diff(u.indptr)
        for count in np.unique(counts).tolist():
            alike = np.flatnonzero(counts == count)
            for run in row_slices(len(alike), count**2 * result[0].size):
                places = u.indptr[alike[run], None] + np.arange(count)
                terms, values = u.indices[places], u.data[places]
                pairs = self.cov[terms[:, :, None], terms[:, None]]
                result[alike[run]] = np.einsum("na,nb,nabjk->njk", values, values, pairs)
        return result


@dataclass(frozen=True, eq=False)
class Standardiser:
    """The linear map between (1, u) and φ."""

    intercept: bool
    origin: Array
    rest: Array
    scale: Array

    @classmethod
    def of(cls, intercept: bool, centre: Array, scale: Array) -> "Standardiser":
        origin = np.where(np.abs(centre) > FAR * scale, centre, 0.0)
        return cls(intercept, origin, centre - origin, scale)

    def scorer(self, weights: Array) -> Scorer:
        """For weights on Φ, score after score: one vector of them, or a row per draw."""
        by_term = weights.reshape(*weights.shape[:-1], -1, self.intercept + len(self.scale)).T
        shape = by_term.shape[1:]
        by_term = by_term.reshape(len(by_term), -1)
        slopes = np.ascontiguousarray(by_term[int(self.intercept) :] / self.scale[:, None])
        offset = (by_term[0] if self.intercept else 0.0) - self.rest @ slopes
        return Scorer(offset.reshape(shape), slopes)

    def on_design(self, sums: Array) -> Array:
        """Sums over (1, u), along the last axis, as the same sums over φ."""
        return self._standardise(sums.copy())

    def gram(self, sums: Array) -> Array:
        """A sum of (1, u)(1, u)ᵀ, as the same sum of φφᵀ. It overwrites `sums`."""
        if not self.rest.any() and (self.scale == 1).all():
            return sums if self.intercept else sums[1:, 1:]
        return self._standardise(self._standardise(sums).T)

    def _standardise(self, sums: Array) -> Array:
        sums[..., 1:] -= sums[..., :1] * self.rest
        sums[..., 1:] /= self.scale
        return sums if self.intercept else sums[..., 1:]
