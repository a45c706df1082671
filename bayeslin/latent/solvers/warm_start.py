"""Getting close to a large regression's mode cheaply, so that Newton's method has little to do.

A Hessian costs several passes over the rows, and a gradient one. So a subsample gives a first
point and a first Hessian, and quasi-Newton steps (BFGS) go on from there on all the rows. This
yields only a start. `newton` still decides, with the exact Hessian, whether it is the mode, so
a subsample that misleads costs time and never accuracy.
"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin._util.threads import threads_of_blas
from bayeslin.inference.newton import Expansion, Mode, newton

if TYPE_CHECKING:
    from bayeslin.latent.solvers.blocked import BlockedSolver

# From this many rows times weights, a pass is worth saving.
LARGE = 2**20
# How near a large problem comes to its mode, in posterior sds. Any two fits are within 0.001.
LARGE_TOLERANCE = 5e-4
# Where few rows inform a weight, a small share of its sd still moves their scores, and with them
# the Hessian. If the step that is left would move any score by this much, the search goes on.
SCORE_TOLERANCE = 1e-4
_THINNING = 24
_ROWS_PER_WEIGHT = 40
_MOST_SAMPLED_CELLS = 2**23
_MOST_STEPS = 100


def quick_mode(model: BlockedSolver) -> Mode:
    """What `find_mode` finds, sooner. A large regression stops at `LARGE_TOLERANCE`."""
    with threads_of_blas() if _is_tall(model) else nullcontext():
        return _mode_of(model)


def _is_tall(model: BlockedSolver) -> bool:
    """Whether every pass has several blocks, which use the threads better than BLAS would."""
    rows = len(model.rows)
    is_local = model.rows.is_array or model.rows.is_sparse
    return is_local and rows * model.size >= LARGE and model.size <= min(rows // 32, 512)


def _mode_of(density: BlockedSolver) -> Mode:
    near, steps = near_mode(density)
    if near is None:
        return newton(density.expand, density.start())
    mode = newton(density.expand, near, LARGE_TOLERANCE)
    if mode.converged:
        step = _Curvature.of(mode.expansion).solve(mode.expansion.gradient)
        if density.largest_score(step) > SCORE_TOLERANCE:
            steps += mode.steps + 1
            mode = newton(density.expand, mode.point + step)
    return replace(mode, steps=steps + mode.steps)


def near_mode(model: BlockedSolver) -> tuple[Array | None, int]:
    """A point close to the mode and the steps to it, or None where Newton's method does better."""
    if len(model.rows) * model.size < LARGE:
        return None, 0
    # Under another prior there may be several modes, and the start would choose among them.
    if model.gaussian_prior is None:
        return None, 0
    try:
        return _approach(model, LARGE_TOLERANCE)
    except linalg.LinAlgError:
        return None, 0


def _approach(model: BlockedSolver, tolerance: float) -> tuple[Array, int]:
    sample = _subsample(model)
    if sample is None:
        return _climb(model, model.start(), None, tolerance)
    # The subsample's own error is of many sds, so its mode is needed only roughly.
    start = _approach(sample, np.sqrt(model.size))[0]
    return _climb(model, start, _Curvature.of(sample.expand(start)), tolerance)


def _subsample(model: BlockedSolver) -> BlockedSolver | None:
    """The model on a share of the rows, or None if that would be too few. Rare classes stay."""
    rows, least = len(model.rows), _ROWS_PER_WEIGHT * model.size
    count = max(min(rows // _THINNING, _MOST_SAMPLED_CELLS // model.design.width), least)
    if count > min(rows / 4, 4 * _MOST_SAMPLED_CELLS / model.design.width):
        return None
    return replace(model, rows=model.rows.subsample(count))


def _climb(
    model: BlockedSolver, point: Array, curvature: _Curvature | None, tolerance: float
) -> tuple[Array, int]:
    """Quasi-Newton steps, with a fresh Hessian whenever they gain too slowly to be cheaper."""
    exact = curvature is None
    if curvature is None:
        value, gradient, _ = here = model.expand(point)
        curvature = _Curvature.of(here)
    else:
        value, gradient = model.slope(point)
    # A Hessian costs about this many gradients, and is worth a fall in distance of about 30.
    patience = 2 + min(model.size // 60, 20)
    distances: list[float] = []
    for steps in range(_MOST_STEPS):
        step = curvature.solve(gradient)
        distances.append(np.sqrt(abs(step @ gradient)))
        rate = distances[-1] / distances[-2] if len(distances) > 1 else 1.0
        if distances[-1] * min(1.5 * rate, 1.0) < tolerance:
            return point + step, steps + 1
        stalled = len(distances) > patience and distances[-1] > distances[-1 - patience] / 8
        tries = 0 if stalled else 12 if exact else 2
        found = _rise(model, point, value, gradient, step, tries)
        if found is not None:
            moved, value, new_gradient = found
            curvature.learn(moved - point, gradient - new_gradient)
            point, gradient, exact = moved, new_gradient, False
        elif exact:
            break
        else:
            value, gradient, _ = here = model.expand(point)
            curvature, distances, exact = _Curvature.of(here), [], True
    return point, steps


def _rise(
    model: BlockedSolver, point: Array, value: float, gradient: Array, step: Array, tries: int
) -> tuple[Array, float, Array] | None:
    """A higher point along the step, with its value and gradient."""
    length, promised = 1.0, step @ gradient
    for _ in range(tries):
        trial = point + length * step
        new_value, gradient = model.slope(trial)
        gain = new_value - value
        if gain >= 1e-4 * length * promised - 1e-13 * (1 + abs(value)):
            return trial, new_value, gradient
        # To the top of the parabola through what is known.
        length *= np.fmax(length * promised / (2 * (length * promised - gain)), 0.05)
    return None


@dataclass
class _Curvature:
    """A Hessian's Cholesky factor, and BFGS's corrections from the steps taken since."""

    lower: Array
    pairs: list[tuple[Array, Array]] = field(default_factory=list)

    @classmethod
    def of(cls, here: Expansion) -> _Curvature:
        return cls(linalg.cholesky(here.precision, lower=True, check_finite=False))

    def learn(self, step: Array, fall: Array) -> None:
        """Along `step` the gradient fell by `fall`."""
        if step @ fall > 0:
            self.pairs.append((step, fall))

    def solve(self, gradient: Array) -> Array:
        """A⁻¹∇ ln f, by the two-loop recursion."""
        result, shares = gradient, []
        for step, fall in reversed(self.pairs):
            shares.append(step @ result / (step @ fall))
            result = result - shares[-1] * fall
        result = linalg.cho_solve((self.lower, True), result, check_finite=False)
        for step, fall in self.pairs:
            result = result + (shares.pop() - fall @ result / (step @ fall)) * step
        return result
