"""The marginal likelihood ln p(t | w, Λ), with the group effects u integrated out.

Newton's method finds the mode û of f(u) = ln p(t | w, u) − ½uᵀu, where the precision is H. By
Laplace's method (4.135), ln p(t | w, Λ) ≈ f(û) − ½ ln |H|. Under one factor with one term, each
group's integral is over one number, and adaptive Gauss–Hermite quadrature can take it. Its nodes
are û + s x, where s is the sd of Laplace's Gaussian and x are the nodes for a standard normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import roots_hermitenorm

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.pickling import Stored
from bayeslin.inference.newton import Expansion, newton
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.model import MixedModel, by_louis, summed, times

NODE_COUNTS = (25, 51, 101, 201)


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


class MarginalLikelihood:
    """ln p(t | w, Λ), by quadrature on `nodes` nodes or, with one node, by Laplace's method.

    Groups are taken a few at a time, so that the work stays in the processor's cache. Each search
    for the effects' mode starts where the last one ended, which `modes` records.
    """

    def __init__(self, model: MixedModel, nodes: int = 1) -> None:
        self.model, self.nodes = model, nodes
        self._pieces = model.pieces(BLOCK_CELLS // max(nodes, 8))
        self.modes = [np.zeros(piece.effect_count) for piece in self._pieces]

    def __call__(self, w: Array, root: Array) -> Integral:
        parts = []
        for i, piece in enumerate(self._pieces):
            mode = effect_mode(piece, w, root, self.modes[i])
            self.modes[i] = mode.u
            if self.nodes == 1:
                parts.append(laplace_integral(piece, mode))
            else:
                parts.append(quadrature_integral(piece, mode, self.nodes))
        if len(parts) == 1:
            return parts[0]
        *sums, effects = zip(*parts, strict=True)
        value, gradient, root_gradient, information = (np.sum(s, axis=0) for s in sums)
        return Integral(value, gradient, root_gradient, information, _joined(effects))

    def expand(self, w: Array, root: Array) -> Expansion:
        return self(w, root).in_weights


def _joined(parts: Sequence[ConditionalEffects]) -> ConditionalEffects:
    return ConditionalEffects(
        np.concatenate([part.mean for part in parts]),
        np.concatenate([part.slope for part in parts]),
        BlockInverse.block_diagonal(np.concatenate([part.covariance.first for part in parts])),
        np.concatenate([part.skewness for part in parts]),
        np.concatenate([part.excess_kurtosis for part in parts]),
    )


def best_rule(model: MixedModel) -> MarginalLikelihood:
    """By quadrature where it applies."""
    return MarginalLikelihood(model, NODE_COUNTS[0] if model.has_scalar_effects else 1)


class EffectMode(NamedTuple):
    """The mode û of f(u) = ln p(t | w, u) − ½uᵀu, with the rows' terms and H⁻¹ there."""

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
    """f is concave, so it has one mode. `root` is Λ."""
    loadings = model.terms @ root
    design, fixed = model.effect_design(loadings), model.scores(w)
    transposed = design.T
    last: EffectMode
    floor = -np.inf

    def expand(u: Array) -> Expansion:
        nonlocal last, floor
        values, slope, curvature = model.row_terms(fixed, design @ u)
        value = values.sum() - u @ u / 2
        if value < floor:
            # A trial that will be turned down may lie where the curvature swamps the prior's.
            return Expansion(value, u, last.inverse)
        floor = value - 1 if u is start else floor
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


@cache
def hermite_rule(count: int) -> tuple[Array, Array]:
    """Nodes x and log weights, such that ∫ g(x) dx / √(2π) ≈ Σ weight g(x)."""
    x, weights = roots_hermitenorm(count)
    return x, np.log(weights / weights.sum()) + x**2 / 2


def quadrature_integral(model: MixedModel, mode: EffectMode, nodes: int) -> Integral:
    codes, by_group = model.groupings[0].codes, model.membership
    v, laplace_variance = mode.loadings[:, 0], mode.inverse.first[:, 0, 0]
    x, log_weights = hermite_rule(nodes)
    steps = np.sqrt(laplace_variance)[:, None] * x
    u = mode.u[:, None] + steps
    values, slopes, curvatures = model.row_terms(mode.scores[..., None], v[:, None] * steps[codes])

    log_terms = by_group @ values - u**2 / 2 + log_weights
    top = log_terms.max(axis=1)
    shares = np.exp(log_terms - top[:, None])
    totals = shares.sum(axis=1)
    shares /= totals[:, None]  # Each group's posterior over its nodes.
    value = (top + np.log(totals)).sum() - mode.inverse.log_det / 2

    # With the nodes held still, the gradient is the posterior mean of the rows' own gradients.
    mean_slope, weighted, spread = model.over_nodes(model.phi, slopes, curvatures, shares)
    slope_by_step = np.vecdot((shares * steps)[codes], slopes[0])
    # The nodes follow û and s. That would change nothing if the rule were exact.
    by_mode = by_group @ (v * mean_slope[0]) - np.vecdot(shares, u)
    by_log_sd = 1 + by_group @ (v * slope_by_step) - np.vecdot(shares, u * steps)
    by_precision = (-by_log_sd * laplace_variance / 2)[codes]
    pull = -by_precision * v**2 * model.third_derivative(mode.scores)
    shift = (laplace_variance * (by_mode + by_group @ (v * pull[0])))[codes]
    by_score = mean_slope + pull - mode.curvature[0] * v * shift
    by_loading = (
        by_score[0] * mode.u[codes]
        + slope_by_step
        + mode.slope[0] * shift
        + 2 * by_precision * mode.curvature[0, 0] * v
    )

    # ∂E[u]/∂w is the covariance of u with the gradient in w.
    mean = np.vecdot(shares, u)
    deviations, slope = u - mean[:, None], np.vecdot(spread, np.sqrt(shares) * u).T
    squares = deviations**2
    variance, third, fourth = (np.vecdot(shares * d, squares) for d in (1, deviations, squares))
    inverse = BlockInverse.block_diagonal(variance[:, None, None])
    shape = third / variance**1.5, fourth / variance**2 - 3
    effects = ConditionalEffects(mean, slope, inverse, *shape)
    root_gradient = model.terms.T @ by_loading[:, None]
    information = -by_louis(model.phi, weighted, spread)
    return Integral(float(value), summed(by_score, model.phi), root_gradient, information, effects)
