"""Getting close to a large regression's mode cheaply, so that Newton's method has little to do.

A Hessian costs several passes over the rows, and a gradient one. So a subsample gives a first
point and a first Hessian, and quasi-Newton steps (BFGS) go on from there on all the rows. This
yields only a start. `find_mode` still decides, with the exact Hessian, whether it is the mode, so
a subsample that misleads costs time and never accuracy.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from bayeslin.arrays import Array
from bayeslin.descriptions.base import Density, Expansion
from bayeslin.descriptions.blocked import BlockedRegression
from bayeslin.inference.newton import TOLERANCE, Mode, find_mode
from bayeslin.priors import GaussianPrior

# From this many rows times weights, a pass is worth saving.
LARGE = 2**20
# How near a large problem comes to its mode, in posterior sds.
LARGE_TOLERANCE = 1e-4
_THINNING = 8
_ROWS_PER_WEIGHT = 40
_MOST_SAMPLED_CELLS = 2**23
_MOST_STEPS = 100


def quick_mode(density: Density, start: Array | None = None) -> Mode:
    """What `find_mode` finds, sooner. A large regression stops at `LARGE_TOLERANCE`."""
    if not isinstance(density, BlockedRegression):
        return find_mode(density, start)
    near = near_mode(density, start)
    if near is None:
        return find_mode(_OnePass(density), start, TOLERANCE)
    return find_mode(_OnePass(density), near, LARGE_TOLERANCE)


def near_mode(model: Density, start: Array | None = None) -> Array | None:
    """A point close to the mode, or None for a model that should be left to Newton's method."""
    if not isinstance(model, BlockedRegression) or len(model.rows) * model.size < LARGE:
        return None
    # Under another prior there may be several modes, and the start would choose among them.
    if not isinstance(model.prior, GaussianPrior):
        return None
    try:
        return _approach(model, LARGE_TOLERANCE, start)[0]
    except linalg.LinAlgError:
        return None


def _approach(
    model: BlockedRegression, tolerance: float, start: Array | None = None
) -> tuple[Array, "_Curvature | None"]:
    sample = _subsample(model)
    if sample is None:
        return _climb(model, model.start() if start is None else start, None, tolerance)
    if start is None:
        # The subsample's own error is of many sds, so its mode is needed only roughly.
        start = _approach(sample, np.sqrt(model.size))[0]
    return _climb(model, start, _Curvature.of(sample.expand(start)), tolerance)


def _subsample(model: BlockedRegression) -> BlockedRegression | None:
    """The model on a share of the rows, or None if that would be too few. Rare classes stay."""
    rows, least = len(model.rows), _ROWS_PER_WEIGHT * model.size
    count = max(min(rows // _THINNING, _MOST_SAMPLED_CELLS // model.design.width), least)
    if count > min(rows / 4, 4 * _MOST_SAMPLED_CELLS / model.design.width):
        return None
    in_class = np.maximum(model.rows.class_counts(), 1)
    shares = np.clip(count / (2 * len(in_class)) / in_class, count / rows, 1.0)
    return replace(model, rows=model.rows.thinned(shares))


def _climb(
    model: BlockedRegression, point: Array, curvature: "_Curvature | None", tolerance: float
) -> tuple[Array, "_Curvature | None"]:
    """Quasi-Newton steps, with a fresh Hessian whenever they gain too slowly to be cheaper."""
    if curvature is None:
        value, gradient, _ = here = model.expand(point)
        curvature = _Curvature.of(here)
    else:
        value, gradient = model.slope(point)
    # A Hessian costs about this many gradients, and is worth a fall in distance of about 30.
    patience = 2 + min(model.size // 60, 20)
    distances: list[float] = []
    for _ in range(_MOST_STEPS):
        step = curvature.solve(gradient)
        distances.append(np.sqrt(abs(step @ gradient)))
        rate = distances[-1] / distances[-2] if len(distances) > 1 else 1.0
        if distances[-1] * min(2 * rate, 1.0) < tolerance:
            return point + step, curvature
        stalled = len(distances) > patience and distances[-1] > distances[-1 - patience] / 8
        found = None if stalled else _rise(model, point, value, step @ gradient, step)
        if found is not None:
            moved, value, new_gradient = found
            curvature.learn(moved - point, gradient - new_gradient)
            point, gradient = moved, new_gradient
        elif curvature.is_fresh:
            break
        else:
            value, gradient, _ = here = model.expand(point)
            curvature, distances = _Curvature.of(here), []
    return point, curvature


def _rise(
    model: BlockedRegression, point: Array, value: float, promised: float, step: Array
) -> tuple[Array, float, Array] | None:
    """A higher point along the step, with its value and gradient."""
    length = 1.0
    for _ in range(8):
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
    def of(cls, here: Expansion) -> "_Curvature":
        return cls(linalg.cholesky(here.precision, lower=True, check_finite=False))

    @property
    def is_fresh(self) -> bool:
        return not self.pairs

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


class _OnePass:
    """The line search nearly always keeps its first trial, so that is expanded at once."""

    def __init__(self, model: BlockedRegression) -> None:
        self._model = model
        self._expanded: tuple[Array, Expansion] | None = None
        self._first_trial = True

    @property
    def names(self) -> Array:
        return self._model.names

    def start(self) -> Array:
        return self._model.start()

    def log_density(self, point: Array) -> float:
        if not self._first_trial:
            return self._model.log_density(point)
        self._first_trial, self._expanded = False, (point, self._model.expand(point))
        return self._expanded[1].value

    def expand(self, point: Array) -> Expansion:
        expanded, self._expanded, self._first_trial = self._expanded, None, True
        if expanded is not None and expanded[0] is point:
            return expanded[1]
        return self._model.expand(point)
