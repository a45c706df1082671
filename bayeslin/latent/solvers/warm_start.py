"""Getting close to a large regression's mode cheaply, so that Newton's method has little to do.

A Hessian costs several passes over the rows, and a gradient one. So a subsample gives a first
point and a first Hessian, and quasi-Newton steps (BFGS) go on from there on all the rows. This
yields only a start. The exact Hessian still decides whether it is the mode, so a subsample that
misleads costs time and never accuracy.
"""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin._util.threads import threads_of_blas
from bayeslin.inference.newton import Expansion, Mode, newton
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
    if mode.converged and density.largest_score(mode.step) > SCORE_TOLERANCE:
        steps += mode.steps + 1
        mode = newton(density.expand, mode.point + mode.step, LARGE_TOLERANCE**2)
    return replace(mode, steps=steps + mode.steps)


def near_mode(model: BlockedSolver) -> tuple[Array | None, int]:
    """A point close to the mode and the steps to it, or None where Newton's method does better."""
    # Under another prior there may be several modes, and the start would choose among them.
    if len(model.rows) * model.size < LARGE or model.gaussian_prior is None:
        return None, 0
    try:
        return _approach(model, LARGE_TOLERANCE)
    except linalg.LinAlgError:
        return None, 0


def _approach(model: BlockedSolver, tolerance: float) -> tuple[Array, int]:
    curvature = _Secants(model)
    rows, least = len(model.rows), _ROWS_PER_WEIGHT * model.size
    count = max(min(rows // _THINNING, _MOST_SAMPLED_CELLS // model.design.width), least)
    if count > min(rows / 4, 4 * _MOST_SAMPLED_CELLS / model.design.width):
        start = model.start()
    else:
        # Rare classes stay. The subsample's own error is of many sds, so a rough mode will do.
        sample = replace(model, rows=model.rows.subsample(count))
        start = _approach(sample, np.sqrt(model.size))[0]
        curvature.restart(sample.expand(start).precision)
    mode = newton(curvature.expand, start, tolerance, _MOST_STEPS, looks_ahead=True)
    return mode.point + mode.converged * mode.step, mode.steps + 1


class _Secants:
    """A `Precision`: a Hessian's Cholesky factor, and BFGS's corrections from the steps since."""

    def __init__(self, model: BlockedSolver) -> None:
        self._model, self._is_stale, self._trials = model, True, 0
        # A Hessian costs about this many gradients, and is worth a fall in distance of about 30.
        self._patience = 2 + min(model.size // 60, 20)

    def restart(self, precision: Array) -> None:
        self._lower, self._is_stale = linalg.cholesky(precision, True, check_finite=False), False
        self._last: tuple[Array, Array] | None = None
        self._pairs: list[tuple[Array, Array]] = []
        self._distances: list[float] = []

    def expand(self, point: Array) -> Expansion:
        """With a fresh Hessian only when the steps gain too slowly to be the cheaper way."""
        self._point, self._trials = point, self._trials + 1
        if not self._is_stale and self._trials <= 2:
            return Expansion(*self._model.slope(point), self)
        value, gradient, precision = self._model.expand(point)
        self.restart(precision)
        return Expansion(value, gradient, self)

    def solve(self, gradient: Array) -> Array:
        """A⁻¹∇ ln f at the point last expanded, by the two-loop recursion."""
        if self._last:
            step, fall = self._point - self._last[0], self._last[1] - gradient
            self._pairs += [(step, fall)] if step @ fall > 0 else []
        self._last, result, shares = (self._point, gradient), gradient, []
        for step, fall in reversed(self._pairs):
            shares.append(step @ result / (step @ fall))
            result = result - shares[-1] * fall
        result = linalg.cho_solve((self._lower, True), result, check_finite=False)
        for step, fall in self._pairs:
            result = result + (shares.pop() - fall @ result / (step @ fall)) * step
        self._distances.append(distance := np.sqrt(abs(result @ gradient)))
        earlier = self._distances[: -self._patience]
        self._is_stale, self._trials = bool(earlier) and distance > earlier[-1] / 8, 0
        return result
