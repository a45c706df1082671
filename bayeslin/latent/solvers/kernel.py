"""The precision K⁻¹ + T of the training rows' scores under a kernel, with no features (§6.4.6).

T is diagonal. All comes from Cholesky's factor of B = I + √T K √T, which unlike K is well
conditioned where rows repeat. NumPy and SciPy each have a BLAS, whose threads fight if they take
turns. So all here is SciPy's.
"""

from functools import cached_property, partial

import numpy as np
from scipy.linalg import blas, lapack
from sklearn.gaussian_process.kernels import Kernel

from bayeslin._util.arrays import Array
from bayeslin.latent.terms.kernel.basis import not_a_covariance

times = partial(blas.dsymv, 1.0, lower=True)


class ScorePrecision:
    """`K` is the `kernel`'s matrix, and `log_det` is ln |B|."""

    def __init__(self, kernel: Kernel, K: Array, tau: Array) -> None:
        self._K, self._tau, self._root = K, tau, np.sqrt(tau)
        B = K * self._root
        B *= self._root[:, None]
        B.flat[:: len(B) + 1] += 1
        self._lower, failed = lapack.dpotrf(B, lower=True, overwrite_a=True)
        if failed:
            raise not_a_covariance(kernel)
        self.log_det = 2 * np.log(np.diag(self._lower)).sum()

    def coefficients(self, b: Array) -> Array:
        """The α for which Kα solves it, by Woodbury's identity (C.7)."""
        solved = lapack.dpotrs(self._lower, self._root * times(self._K, b), lower=True)[0]
        return b - self._root * solved

    def solve(self, b: Array) -> Array:
        return times(self._K, self.coefficients(b))

    def score_variance(self) -> Array:
        """(1 − B⁻¹ₙₙ) / τ, unless a site is too weak to leave that any digits."""
        K, R = self._K, self._inverse_lower
        own = 1 - np.einsum("ij,ij->j", R, R)
        variance, weak = own / self._tau.clip(min=1e-300), np.flatnonzero(own < 1e-8)
        explained = blas.dtrmm(1.0, R, self._root[:, None] * K[:, weak], lower=True)
        variance[weak] = (K[weak, weak] - np.square(explained).sum(axis=0)).clip(min=0)
        return variance

    def site_inverse(self) -> Array:
        """The lower triangle of (K + T⁻¹)⁻¹."""
        return lapack.dlauum(self._inverse_lower * self._root, lower=True, overwrite_c=True)[0]

    @cached_property
    def _inverse_lower(self) -> Array:
        return lapack.dtrtri(self._lower, lower=True)[0]
