"""SciPy's finite differences, with steps that suit the density however it is scaled or turned."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import differentiate, linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.newton import Expansion

EPS = float(np.finfo(float).eps)
# A step over which a Gaussian's logarithm bends by this much is a tenth of its sd.
_BEND = 1e-2


class Differences:
    """Derivatives of ln f along `steps`, a column each, which follow its principal axes.

    Along the coordinates, the curvature of a long thin ridge would be lost in rounding.
    """

    def __init__(
        self, log_f: Callable[[Array], float], grad: Callable[[Array], Array] | None, size: int
    ) -> None:
        self.log_f, self.grad, self.steps = log_f, grad, np.eye(size)

    def gradient(self, point: Array) -> Array:
        if self.grad is not None:
            return self.grad(point)
        self._resize_steps(point)
        slopes = self._along_steps(differentiate.jacobian, self.log_f, point).df
        return np.linalg.solve(self.steps.T, slopes)

    def expand(self, point: Array) -> Expansion:
        gradient, grad = self.gradient(point), self.grad
        if grad is None:
            bends = self._along_steps(differentiate.hessian, self.log_f, point).ddf
        else:
            self._resize_steps(point)
            along = self._along_steps(differentiate.jacobian, lambda z: grad(z) @ self.steps, point)
            bends = along.df
        bends = (bends + bends.T) / 2
        inverse = np.linalg.inv(self.steps)
        if np.isfinite(bends).all():
            self.steps = self.steps @ linalg.eigh(bends)[1]
        return Expansion(self.log_f(point), gradient, -inverse.T @ bends @ inverse)

    def _along_steps(self, method: Callable, function: Callable, point: Array) -> Any:
        """Differentiate u ↦ function(point + steps @ u) at u = 0."""
        # Smaller steps cannot beat the rounding of ln f, or of the point itself.
        lost_in_point = (np.abs(np.linalg.inv(self.steps)) @ np.abs(point)).max()
        rounding = EPS * (abs(self.log_f(point)) + _BEND * lost_in_point)
        return method(
            partial(np.apply_along_axis, lambda u: function(point + self.steps @ u), 0),
            np.zeros(len(point)),
            order=4,
            maxiter=6,
            tolerances={"atol": 1e-7 * _BEND + 1e3 * rounding, "rtol": 1e-7},
        )

    def _resize_steps(self, point: Array) -> None:
        value = self.log_f(point)
        target = max(_BEND, 1e7 * EPS * abs(value))
        for step in self.steps.T:
            stretch = self._stretch(point, value, step, target)
            step *= stretch
            # Along a flat direction the step would grow until the others were lost beside it.
            if stretch > 1 and self._condition() > 1e9:
                step /= stretch

    def _condition(self) -> float:
        """How nearly parallel the steps are, whatever the units of each coordinate."""
        return np.linalg.cond(self.steps / np.abs(self.steps).max(axis=1, keepdims=True))

    def _stretch(self, point: Array, value: float, step: Array, target: float) -> float:
        """The largest power of two that keeps `step` in the support and under `target`."""

        def too_long(length: float) -> bool:
            ahead, behind = self.log_f(point + length * step), self.log_f(point - length * step)
            bend = abs(ahead + behind - 2 * value) - 8 * EPS * (abs(ahead) + abs(behind))
            return not bend <= target

        lengths = 2.0 ** np.arange(1, 100)
        if too_long(1.0):
            return next((length for length in 1 / lengths if not too_long(length)), 1.0)
        # A straight line has no scale of its own, so its step stays as it is.
        return next((length / 2 for length in lengths if too_long(length)), 1.0)
