"""The third cumulants of a vector u whose mean is zero and whose covariance is I.

They form a symmetric tensor T, and the skewness of any ρ·u with |ρ| = 1 is T(ρ, ρ, ρ).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices
from bayeslin._util.pickling import Stored

# The tensor's size, and the cost of a prediction, grow as the cube of its axes.
MOST_AXES = 48
# An axis along which nothing has this much skewness is left out.
_NEGLIGIBLE = 0.01


class Skewness(Stored, ABC):
    @abstractmethod
    def along(self, rho: Array) -> Array:
        """T(ρ, ρ, ρ) for each row of `rho`."""

    @abstractmethod
    def among(self, rho: Array) -> Array:
        """The tensor of M variables: from (rows, M, coordinates) to (rows, M, M, M)."""

    @abstractmethod
    def _centred_square(self, z: Array) -> Array:
        """T(z, z, ·) less its mean under a unit normal, for each row of `z`."""

    @property
    @abstractmethod
    def gram(self) -> Array:
        """Σⱼₖ TᵢⱼₖTₗⱼₖ."""

    def of_scores(self, rho: Array) -> Array:
        """`along`, for variables that are rows' scores."""
        return self.along(rho)

    def by_own_label(self, rho: Array) -> Array:
        """What `among` lacks, where the M variables are one row's scores."""
        return np.zeros((len(rho), *3 * rho.shape[1:2]))

    def bend(self, z: Array) -> Array:
        """Give unit normal draws these third cumulants, and keep their mean and covariance.

        This is Cornish and Fisher's z + γ(z² − 1)/6, in every direction at once.
        """
        runs = row_slices(len(z), 1, 256)
        return np.vstack([z[run] + self._centred_square(z[run]) / 6 for run in runs]) @ self._shrink

    @cached_property
    def _shrink(self) -> Array:
        return matrix_power(np.eye(len(self.gram)) + self.gram / 18, -0.5)


@dataclass(frozen=True, eq=False)
class SkewnessByRow(Skewness):
    """T = Σₙ `sizes`ₙ dₙ ⊗ dₙ ⊗ dₙ. Each of the `directions` gives away a training row."""

    directions: Array
    sizes: Array

    def along(self, rho: Array) -> Array:
        found = np.empty(len(rho))
        for run in row_slices(len(rho), len(self.sizes), 8 * BLOCK_CELLS):
            products = rho[run] @ self.directions.T
            found[run] = (products * products * products) @ self.sizes
        return found

    def among(self, rho: Array) -> Array:
        products = np.tensordot(rho, self.directions, (2, 1))
        weighted = products * self.sizes
        return np.stack([weighted * products[:, [j]] @ products.mT for j in range(rho.shape[1])], 1)

    def _centred_square(self, z: Array) -> Array:
        squares = (z @ self.directions.T) ** 2 - np.vecdot(self.directions, self.directions)
        return (squares * self.sizes) @ self.directions

    @cached_property
    def gram(self) -> Array:
        weighted = self.sizes[:, None] * self.directions
        return weighted.T @ (self.directions @ self.directions.T) ** 2 @ weighted

    def summed(self) -> "SkewnessTensor":
        """The sum itself, within the axes that carry most of it."""
        variances, axes = np.linalg.eigh(self.gram)
        axes = axes[:, variances > _NEGLIGIBLE**2][:, -MOST_AXES:]
        # An eigenvector can be one row's own direction. Keep their span, in axes that say no more.
        ramp = np.arange(len(axes))
        axes = axes @ np.linalg.eigh((axes.T * ramp) @ axes)[1]
        return SkewnessTensor(
            axes, self.among(axes.T[None])[0] if axes.size else np.zeros((0,) * 3)
        )


@dataclass(frozen=True, eq=False)
class SkewnessTensor(Skewness):
    """`tensor` is T for the coordinates along the orthonormal `axes`. The rest is Gaussian."""

    axes: Array
    tensor: Array

    def along(self, rho: Array) -> Array:
        x, found = self.axes.T @ rho.T, np.zeros(len(rho))
        for run in row_slices(len(rho), len(x)):
            for i, later in enumerate(self._triangles):
                rest = x[i:, run]
                found[run] += rest[0] * np.einsum("jn,jn->n", later @ rest, rest)
        return found

    @cached_property
    def _triangles(self) -> list[Array]:
        """For each i, the terms of the cubic whose first axis is i: a third of the arithmetic."""
        found = [3 * self.tensor[i, i:, i:] for i in range(len(self.tensor))]
        for later in found:
            later[0, 1:] /= 2
            later[1:, 0] /= 2
            later[0, 0] /= 3
        return found

    def among(self, rho: Array) -> Array:
        x = rho @ self.axes
        return x[:, None] @ np.tensordot(x, self.tensor, 1) @ x.mT[:, None]

    def _centred_square(self, z: Array) -> Array:
        x = z @ self.axes
        square = np.matvec(np.tensordot(x, self.tensor, 1), x)
        return (square - np.trace(self.tensor)) @ self.axes.T

    @cached_property
    def gram(self) -> Array:
        return self.axes @ np.tensordot(self.tensor, self.tensor, ((1, 2), (1, 2))) @ self.axes.T


def matrix_power(symmetric: Array, power: float) -> Array:
    values, axes = np.linalg.eigh(symmetric)
    return (axes * values[..., None, :] ** power) @ axes.mT
