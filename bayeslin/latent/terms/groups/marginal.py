"""The marginal likelihood as a function of the parameters, and the search for a peak of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.messages import warn
from bayeslin.inference.newton import Expansion
from bayeslin.latent.hyper.maximised import maximise
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.laplace import (
    ConditionalEffects,
    Integral,
    effect_mode,
    laplace_integral,
)
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.quadrature import quadrature_integral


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


# From a point to a log density, its gradient, and roughly its precision in the coefficients.
Objective = Callable[[MarginalLikelihood, Array], tuple[float, Array, Array]]

NODE_COUNTS = (25, 51, 101, 201)
# Distances are in standard deviations of the Gaussian fitted at the peak.
_NODE_TOLERANCE = 0.02
_TOLERANCE = 1e-3
_DIFFERENCE = 0.02


class Peak(NamedTuple):
    """`differences[j]` is the gradient's second derivative along column j of `axes`."""

    marginal: MarginalLikelihood
    point: Array
    precision: Array
    axes: Array
    differences: Array
    converged: bool
    steps: int

    @property
    def root(self) -> Array:
        """Of the covariance there: the symmetric one, which no eigenvector's sign changes."""
        curvatures, axes = linalg.eigh(self.precision)
        return axes / np.sqrt(np.abs(curvatures)) @ axes.T


def best_rule(model: MixedModel) -> MarginalLikelihood:
    """By quadrature where it applies."""
    return MarginalLikelihood(model, NODE_COUNTS[0] if model.has_scalar_effects else 1)


def find_peak(objective: Objective, model: MixedModel, start: Array, quadrature: bool) -> Peak:
    """Under `quadrature`, nodes are added until more of them would not move the peak."""
    if not quadrature:
        return _climb(objective, MarginalLikelihood(model), start)
    marginal = MarginalLikelihood(model, NODE_COUNTS[0])
    for nodes in NODE_COUNTS[1:]:
        peak = _climb(objective, marginal, start)
        marginal, start = MarginalLikelihood(model, nodes), peak.point
        gradient = objective(marginal, start)[1]
        if not peak.converged or _distance(peak.precision, gradient) < _NODE_TOLERANCE:
            return peak
    warn(
        f"Quadrature had not settled at {peak.marginal.nodes} nodes, because the groups of "
        f"{model.groupings[0].name!r} differ so widely. Use inference='nuts'.",
        ConvergenceWarning,
    )
    return peak._replace(converged=False)


def _climb(objective: Objective, marginal: MarginalLikelihood, start: Array) -> Peak:
    """BFGS in roughly whitened coordinates, then the Hessian from differences of the gradient."""
    axes = _rough_axes(marginal.model, objective(marginal, start)[2])

    def height(z: Array) -> tuple[float, Array, Array, Array]:
        value, gradient, information = objective(marginal, start + axes @ z)
        return value, gradient @ axes, gradient, information

    z, (_, _, gradient, information), steps = maximise(height, np.zeros(len(start)), 1e-5)
    point = start + axes @ z
    axes = _rough_axes(marginal.model, information)
    ahead, behind = (
        np.array([objective(marginal, point + step * axis)[1] for axis in axes.T])
        for step in (_DIFFERENCE, -_DIFFERENCE)
    )
    precision = linalg.solve(axes.T, behind - ahead) / (2 * _DIFFERENCE)
    precision = (precision + precision.T) / 2
    differences = (ahead + behind - 2 * gradient) / _DIFFERENCE**2
    converged = _distance(precision, gradient) < _TOLERANCE
    return Peak(marginal, point, precision, axes, differences, converged, steps)


def _rough_axes(model: MixedModel, information: Array) -> Array:
    """Steps of about one sd. A variance parameter's sd falls as the root of its factor's levels."""
    # The small ridge keeps a direction that the data leave flat from giving an endless step.
    lower = linalg.cholesky(information + 1e-4 * np.eye(model.width), lower=True)
    return linalg.block_diag(linalg.inv(lower).T, np.diag(model.covariance.levels_by_entry**-0.5))


def _distance(precision: Array, gradient: Array) -> float:
    """The length of Newton's step, in sds."""
    return float(np.sqrt(abs(gradient @ linalg.lstsq(precision, gradient)[0])))
