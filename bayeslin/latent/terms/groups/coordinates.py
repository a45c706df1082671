"""Coordinates in which NUTS meets no funnel, chosen from the data.

Centred effects b suit groups with much data, and non-centred effects u = Λ⁻¹b suit groups with
little. Each group here gets its own blend. Its likelihood is summarised once as a Gaussian,
exp(hᵀb − ½bᵀJb), under which u given w and Λ would have the precision P = I + ΛᵀJΛ = LLᵀ and the
mean P⁻¹Λᵀh. The chains move in z, where

    u = P⁻¹Λᵀh + L⁻ᵀz.

As J → 0 this is the non-centred form, and as J grows it is the centred one. The change is exact,
so a poor summary costs speed and never accuracy.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array, row_slices
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.effects import by_level
from bayeslin.latent.terms.groups.laplace import MarginalMode
from bayeslin.latent.terms.groups.model import MixedModel


class GroupSummary(NamedTuple):
    """For each level of a factor: J, and h = `linear + linear_slope @ w`."""

    precision: Array
    linear: Array
    linear_slope: Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """(w, θ) is `centre + root @ z` in the first entries of z. The others give the effects.

    A value x there of one of the `gaps` between cut points stands for c exp(x/c − 1), where c is
    its centre. That is the same nearby, and never negative.
    """

    covariance: GroupCovariance
    centre: Array
    root: Array
    summaries: tuple[GroupSummary, ...]
    gaps: slice

    @classmethod
    def of(cls, mode: MarginalMode) -> Self:
        """From the mode of w and θ with the effects integrated out, which no funnel attracts."""
        model = mode.marginal.model
        w, theta = np.split(mode.point, [model.width])
        root = model.covariance.root(theta)
        effects = mode.marginal(w, root).effects
        summaries = []
        each = zip(
            model.covariance.factors, by_level(model.covariance, effects.covariance), strict=True
        )
        # The Gaussian likelihoods that would give each level these effects.
        for (own, block), cov in each:
            precision, to_b = np.linalg.inv(cov), linalg.inv(root[block, block]).T
            slope = to_b @ precision @ effects.slope[own]
            linear = np.matvec(to_b @ precision, effects.mean[own]) - slope @ w
            from_data = to_b @ (precision - np.eye(len(to_b))) @ to_b.T
            summaries.append(GroupSummary(from_data, linear, slope))
        return cls(model.covariance, mode.point, mode.root, tuple(summaries), model.gaps)

    @classmethod
    def non_centred(cls, model: MixedModel) -> Self:
        """z is w, θ and u themselves."""
        summaries = tuple(
            GroupSummary(np.zeros((n, q, q)), np.zeros((n, q)), np.zeros((n, q, model.width)))
            for n, q in (own.shape for own, _ in model.covariance.factors)
        )
        start = np.pad(model.start, (0, model.covariance.size))
        scales = np.ones(len(start))
        scales[model.gaps] = start[model.gaps]
        return cls(model.covariance, start, np.diag(scales), summaries, model.gaps)

    def centred(self) -> list[bool]:
        """For each factor, whether its typical group learns more from its rows than its prior."""
        root = self.covariance.root(self.centre[-self.covariance.size :])
        ratios = (
            np.linalg.eigvalsh(root[block, block].T @ summary.precision @ root[block, block])
            for summary, block in zip(self.summaries, self.covariance.blocks, strict=True)
        )
        # The non-centred form is the safer, so the rows must win clearly, in every direction.
        return [bool(np.median(ratio[:, 0]) > 3) for ratio in ratios]

    def parameters(self, z: Array) -> tuple[Array, Array, Array]:
        """w, θ and u for each row of `z`."""
        shared, noise = np.split(z, [len(self.centre)], axis=1)
        w, theta = np.split(self.centre + shared @ self.root.T, [-self.covariance.size], axis=1)
        w[:, self.gaps] = self.centre[self.gaps] * np.exp(
            w[:, self.gaps] / self.centre[self.gaps] - 1
        )
        u, roots = np.empty_like(noise), self.covariance.root(theta)
        for summary, (own, block) in zip(self.summaries, self.covariance.factors, strict=True):
            for draws in row_slices(len(z), summary.precision.size):
                linear = summary.linear + np.tensordot(w[draws], summary.linear_slope, (1, 2))
                root = roots[draws, None, block, block]
                u[draws, own] = _blended(summary.precision, linear, root, noise[draws, own])
        return w, theta, u

    def posterior(self, z: Array, stats: Mapping[str, Array]) -> SampledPosterior:
        """The effects follow the working coordinates."""
        draws = np.hstack(self.parameters(z.reshape(-1, z.shape[-1]))).reshape(z.shape)
        return SampledPosterior(np.arange(z.shape[-1]), draws, stats)


def _blended(from_data: Array, linear: Array, root: Array, z: Array) -> Array:
    """u = P⁻¹Λᵀh + L⁻ᵀz = P⁻¹(Λᵀh + Lz)."""
    if z.shape[-1] == 1:  # The same, without a call to LAPACK for each number.
        precision = 1 + root[..., 0] ** 2 * from_data[..., 0]
        return (root[..., 0] * linear + np.sqrt(precision) * z) / precision
    precision = np.eye(z.shape[-1]) + root.mT @ from_data @ root
    right = np.matvec(root.mT, linear) + np.matvec(np.linalg.cholesky(precision), z)
    return np.linalg.solve(precision, right[..., None])[..., 0]
