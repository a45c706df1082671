"""A Gaussian process as regression on finitely many features.

Take some points Z, with k(Z, Z) = LLᵀ. Then f(x) = φ(x)ᵀz + a remainder, where φ(x) = L⁻¹k(Z, x)
and z ~ N(0, I). The remainder is independent of z, and has the variance k(x, x) − |φ(x)|². If Z is
the training rows, they have no remainder and this is exact. With fewer *inducing points* the fit
leaves the training rows' remainders out, which is the deterministic training conditional.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.gaussian_process.kernels import ConstantKernel, Kernel, Sum

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin._util.formatting import Note
from bayeslin._util.pickling import Stored
from bayeslin.data.centred_design import CentredDesign
from bayeslin.data.design import Design

# A point is dropped once the others leave it this share of the largest variance. So repeated rows
# need no jitter, and a smooth kernel needs few features.
_NEGLIGIBLE = 1e-12
# In squared logits.
_SMALL_VARIANCE = 0.1
_CLUSTERED_ROWS_PER_POINT = 50


def kernel_inputs(design: Design, X: Array) -> Array:
    """The columns that the kernel sees: coded, and standardised if the design is."""
    return design.matrix(X)[:, 1:]


def without_baselines(design: Design) -> Design:
    """Whiten each category's indicators. Then levels of shares p and q are √(1/p + 1/q) apart.

    Merely standardised, they would all lie nearer to the first level than to each other.
    """
    if not design.columns.has_categories:
        return design
    blocks, ends = [sparse.eye_array(1)], np.cumsum(design.columns.coding.widths)
    for column, p in zip(design.columns.items, np.split(design.centre, ends[:-1]), strict=True):
        if column.kind != "category":
            blocks.append(np.eye(1))
        elif len(p):
            # The indicators' covariance is diag(p) − ppᵀ, whose inverse root has a closed form.
            stretch = ((1 - p.sum()) ** -0.5 - 1) / p.sum() * np.sqrt(np.outer(p, p))
            blocks.append(np.sqrt(1 - p)[:, None] * (np.eye(len(p)) + stretch))
    return CentredDesign.of(design, sparse.block_diag(blocks, "csr"))


def without_constant(kernel: Kernel) -> Kernel:
    """The kernel less any constant that is added to it, which is only an intercept's variance."""
    if type(kernel) is not Sum:
        return kernel
    first, second = without_constant(kernel.k1), without_constant(kernel.k2)
    if type(first) is ConstantKernel:
        return second
    return first if type(second) is ConstantKernel else first + second


def has_white_noise(kernel: Kernel, inputs: Array) -> bool:
    """Only white noise tells a row from a copy of it."""
    rows = inputs[:100]
    return not np.allclose(np.diag(kernel(rows)), np.diag(kernel(rows, rows)), 1e-10, 0)


def not_a_covariance(kernel: Kernel) -> ValueError:
    return ValueError(
        f"The kernel {kernel} gives no covariance matrix on these rows: it is not finite and "
        "positive definite. Choose another. ExpSineSquared, for one, is valid on one column only."
    )


@dataclass(frozen=True, eq=False)
class KernelBasis(Stored):
    """`points` is Z, `lower` is L, and `rows` is where each point stands in the training rows.

    `rows` is None for inducing points.
    """

    kernel: Kernel
    points: Array
    lower: Array
    rows: Array | None

    @classmethod
    def of(cls, kernel: Kernel, inputs: Array, inducing: Array | None = None) -> Self:
        """By Cholesky's factorisation with pivoting, on `inducing` or else on all of `inputs`."""
        points = inputs if inducing is None else inducing
        K = kernel(points)
        variances = np.diag(K).copy()
        if not (np.isfinite(K).all() and variances.max() > 0):
            raise not_a_covariance(kernel)
        least = _NEGLIGIBLE * variances.max()
        factor, order, rank, _ = linalg.lapack.dpstrf(K.T, least, lower=True, overwrite_a=True)
        factor, order = np.tril(factor[:, :rank]), order - 1
        if (variances[order] - np.vecdot(factor, factor)).min() < -1e6 * least:
            raise not_a_covariance(kernel)
        kept = order[:rank]
        return cls(kernel, points[kept], factor[:rank].copy(), kept if inducing is None else None)

    @property
    def jitter(self) -> float:
        """What the twin adds to each variance, since PyMC's Cholesky factor does not pivot."""
        return 1e-10 * float(self.lower[0, 0]) ** 2

    def features(self, inputs: Array) -> Array:
        """φ for each row."""
        phi = np.empty((len(inputs), len(self.points)))
        for rows in row_slices(len(inputs), len(self.points), LARGE_BLOCK_CELLS):
            cross = self.kernel(inputs[rows], self.points).T
            phi[rows] = linalg.solve_triangular(self.lower, cross, lower=True).T
        return phi

    def training_features(self, inputs: Array) -> Array:
        """Φ. A row that is one of the points shares any white noise with it, as a new row won't."""
        if self.rows is None:
            return self.features(inputs)
        phi = np.empty((len(inputs), len(self.points)))
        others = np.setdiff1d(np.arange(len(inputs)), self.rows)
        phi[self.rows], phi[others] = self.lower, self.features(inputs[others])
        return phi

    def remainder(self, inputs: Array, phi: Array) -> Array:
        """The prior variance of each row's score that its features `phi` do not carry."""
        return np.maximum(self.kernel.diag(inputs) - np.vecdot(phi, phi), 0.0)


def note_on_lost_precision(basis: KernelBasis, inputs: Array) -> list[Note]:
    """What is negligible beside a huge variance need not be beside a logit."""
    largest = basis.kernel.diag(inputs).max()
    if _NEGLIGIBLE * largest <= _SMALL_VARIANCE:
        return []
    text = (
        f"The kernel gives a score a prior variance of {largest:.1e}. Any part of the scores with "
        f"a variance under {_NEGLIGIBLE * largest:.1e} is lost to rounding, such as that of a "
        "column in smaller units. Use standardize=True, or a smaller amplitude."
    )
    return [Note("Lost precision", text)]


def inducing_points(inputs: Array, weights: Array, count: int) -> Array:
    """The centres of `count` clusters. The seed is fixed, so every method gets the same ones."""
    distinct, totals = some_distinct_rows(inputs, weights, _CLUSTERED_ROWS_PER_POINT * count)
    if len(distinct) <= count:
        return np.unique(distinct, axis=0)
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=0)
    return clusters.fit(distinct, sample_weight=totals).cluster_centers_


def some_distinct_rows(inputs: Array, values: Array, most: int) -> tuple[Array, Array]:
    """Up to `most` distinct rows in a fixed random order, and each one's total of `values`."""
    distinct, kinds = np.unique(inputs, axis=0, return_inverse=True)
    few = np.random.default_rng(0).permutation(len(distinct))[:most]
    return distinct[few], np.bincount(kinds.ravel(), values)[few]
