"""The marginal likelihood by Laplace's method (4.135).

Newton's method finds the peak û of f(u) = ln p(t | w, u) − ½uᵀu, where the precision is H. Then
ln p(t | w, Λ) ≈ f(û) − ½ ln |H|.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.inference.newton import Expansion, newton
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.model import MixedModel, summed, times


@dataclass(frozen=True, eq=False)
class ConditionalEffects(Stored):
    """The distribution of the effects u given w and Λ.

    `slope` is ∂mean/∂w. `skewness` and `excess_kurtosis` are zero where it is taken as Gaussian.
    """

    mean: Array
    slope: Array
    covariance: BlockInverse
    skewness: Array
    excess_kurtosis: Array


class Integral(NamedTuple):
    """The marginal likelihood ln p(t | w, Λ) = ln ∫ p(t | w, u) N(u | 0, I) du.

    Its gradients in w and in Λ are exact. `information` is close to minus its Hessian in w.
    """

    value: float
    gradient: Array
    root_gradient: Array
    information: Array
    effects: ConditionalEffects

    @property
    def in_weights(self) -> Expansion:
        return Expansion(self.value, self.gradient, self.information)


class EffectMode(NamedTuple):
    """The peak û of f(u) = ln p(t | w, u) − ½uᵀu, with the rows' terms and H⁻¹ there."""

    u: Array
    value: float
    loadings: Array
    design: sparse.csr_array
    transposed: sparse.csc_array
    scores: Array
    slope: Array
    curvature: Array
    inverse: BlockInverse


def effect_mode(model: MixedModel, w: Array, root: Array, start: Array) -> EffectMode:
    """f is concave, so it has one peak. `root` is Λ."""
    loadings = model.terms @ root
    design, fixed = model.effect_design(loadings), model.scores(w)
    transposed = design.T
    last: EffectMode

    def expand(u: Array) -> Expansion:
        nonlocal last
        values, slope, curvature = model.row_terms(fixed, design @ u)
        value = values.sum() - u @ u / 2
        inverse = model.pattern.invert(loadings, curvature[0, 0])
        last = EffectMode(u, value, loadings, design, transposed, fixed, slope, curvature, inverse)
        return Expansion(value, transposed @ slope[0] - u, inverse)

    if not (mode := newton(expand, start)).converged:
        raise ValueError(
            f"The group effects did not settle in {mode.steps} Newton steps. Look for an offset or "
            "a weight of extreme size."
        )
    fixed[0] += design @ last.u
    return last


def laplace_integral(model: MixedModel, mode: EffectMode) -> Integral:
    design, inverse, curvature = mode.design, mode.inverse, mode.curvature

    # f is flat at û, but ln |H| is not. It feels each score through that row's curvature, in
    # proportion to the score's variance vᵢᵀH⁻¹vᵢ.
    variance, spread = inverse.score_variance(model.positions, mode.loadings)
    pull = model.third_derivative(mode.scores) * variance / 2
    # It also feels û move. One solve accounts for that in every parameter, and its result is
    # the first-order distance from the mode of u to its mean.
    # The gradient at û is zero but for rounding, which counts magnify.
    shift = inverse.solve(mode.transposed @ (pull[0] + mode.slope[0]) - mode.u)
    by_score = mode.slope + pull - curvature[0] * (design @ shift)
    by_loading = (
        by_score[0, :, None] * mode.u[model.positions]
        + mode.slope[0, :, None] * shift[model.positions]
        - curvature[0, 0, :, None] * spread
    )

    # The effects absorb part of any change in w, which leaves less information than ΦᵀRΦ.
    weighted = times(curvature, model.phi)
    shared = mode.transposed @ weighted[0]
    slope = -inverse.solve(shared)
    zeros = np.zeros_like(shift)
    return Integral(
        value=mode.value - inverse.log_det / 2,
        gradient=summed(by_score, model.phi),
        root_gradient=model.terms.T @ by_loading,
        information=summed(model.phi, weighted) + shared.T @ slope,
        effects=ConditionalEffects(mode.u + shift, slope, inverse, zeros, zeros),
    )
