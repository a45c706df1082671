"""Newton's method on thousands of small, independent densities at once.

It is only a fast path. Whatever it does not settle is left to `newton.find_mode`.
"""

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.generative.families.distributions import DensityKernel
from bayeslin.inference.newton import TOLERANCE

MOST_STEPS = 30
# Larger groups spend their time in linear algebra, so batching does not speed them up.
MOST_PARAMETERS = 30


def find_modes(kernel: DensityKernel) -> tuple[Array, Array, int]:
    """Each group's last point, whether that is its mode, and the number of steps taken."""
    points = kernel.start().copy()
    arrived = np.zeros(len(points), dtype=bool)
    active = np.arange(len(points) if points.shape[1] <= MOST_PARAMETERS else 0)
    previous, steps = np.full(len(points), np.inf), 0
    while active.size and steps < MOST_STEPS:
        steps += 1
        moving, here = kernel.take(active), points[active]
        gradient, precision = moving.derivatives(here)
        step, concave = _newton_steps(gradient, precision)
        distance = np.sqrt(np.abs((step * gradient).sum(axis=1)))
        # As in `find_mode`, rounding can hold the distance above the tolerance.
        done = (distance < TOLERANCE) | ((previous[active] <= distance) & (distance < 1e-4))
        arrived[active], previous[active] = done & concave, distance
        step[done] = 0
        points[active] = here + _shortened(moving, here, step, distance)
        active = active[~done]
    return points, arrived, steps


def _newton_steps(gradient: Array, precision: Array) -> tuple[Array, Array]:
    """Uphill steps, by the size of each curvature, and which precisions are positive definite."""
    units = np.sqrt(np.maximum(np.abs(np.einsum("gii->gi", precision)), 1e-300))
    curvatures, axes = np.linalg.eigh(precision / units[:, :, None] / units[:, None, :])
    along = np.einsum("gij,gi->gj", axes, gradient / units) / np.maximum(abs(curvatures), 1e-14)
    return np.einsum("gij,gj->gi", axes, along) / units, curvatures[:, 0] > 1e-14


def _shortened(kernel: DensityKernel, here: Array, step: Array, distance: Array) -> Array:
    """Halve each step until it gains. Near the mode, a gain could be lost in rounding."""
    far = np.flatnonzero(distance > 0.01)
    for _ in range(60):
        if not far.size:
            break
        doubtful = kernel.take(far)
        with np.errstate(all="ignore"):
            far = far[~(doubtful.value(here[far] + step[far]) > doubtful.value(here[far]))]
        step[far] /= 2
    return step
