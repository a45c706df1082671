"""Newton's method with a line search: the one loop that finds a mode, of any density.

`latent/irls.py` has the book's case. Points may have leading axes of independent problems, such as
a mode for each column. They are all expanded together, and each has its own length of step.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array

MAX_STEPS = 200
# The distance left to the mode, in standard deviations of the Gaussian fitted there.
TOLERANCE = 1e-8


class Precision(Protocol):
    """A positive definite precision A, as a solver has factored it."""

    def solve(self, b: Array) -> Array:
        """A⁻¹b."""


class Expansion(NamedTuple):
    """ln f at a point, with ∇ ln f and the precision A = −∇∇ ln f: a matrix, or a `Precision`."""

    value: Any
    gradient: Array
    precision: Any

    def plus(self, other: "Expansion") -> "Expansion":
        """Of the product of two densities."""
        return Expansion(*map(add, self, other))

    def moved(self, step: Array) -> "Expansion":
        """The same quadratic, about a point that is `step` further on."""
        pull = np.dot(self.precision, step)
        value = self.value + (self.gradient - pull / 2) @ step
        return Expansion(value, self.gradient - pull, self.precision)


class Objective(Protocol):
    """An unnormalised log density ln f, with all that Newton's method needs of it."""

    def start(self) -> Array:
        """Where to begin the search for the mode."""

    def log_density(self, point: Array) -> float: ...

    def expand(self, point: Array) -> Expansion: ...


@dataclass(frozen=True, eq=False)
class Mode:
    """Where the search ended. `left_saddle` hints that the density has other modes.

    Of many problems, `converged` is a list. `step` is the one that would have come next.
    """

    point: Array
    expansion: Expansion
    converged: Any
    steps: int
    left_saddle: bool = False
    step: Any = 0.0


def find_mode(
    density: Objective,
    start: Array | None = None,
    tolerance: float = TOLERANCE,
    most_steps: int | None = None,
) -> Mode:
    point = density.start() if start is None else start
    return newton(density.expand, point, tolerance, most_steps, density.log_density)


def newton(
    expand: Callable[[Array], Expansion],
    point: Array,
    tolerance: float = TOLERANCE,
    most_steps: int | None = None,
    log_density: Callable[[Array], Any] | None = None,
    looks_ahead: bool = False,
) -> Mode:
    """Without `log_density`, each trial is expanded at once. Few are turned down.

    A search that `looks_ahead` ends as soon as one more `step` should arrive, at its present rate.
    """
    here, previous, arrived, left_saddle = expand(point), np.inf, np.False_, False
    for steps in range(1, (most_steps or MAX_STEPS) + 1):
        step, way_up = _newton_step(here)
        distance = np.sqrt(abs(np.vecdot(step, here.gradient)))
        rate = min(1.5 * distance / previous, 1) if looks_ahead and steps > 1 else 1
        # Rounding in the gradient can hold the distance above the tolerance for ever.
        is_level = (rate * distance < tolerance) | ((previous <= distance) & (distance < 1e-4))
        if way_up is not None:
            curves_up = way_up.any(axis=-1)
            at_saddle, is_level = curves_up & (distance < 1e-3), is_level & ~curves_up
            step = np.where(at_saddle[..., None], way_up, step)
            left_saddle |= bool(at_saddle.any())
        arrived, previous = arrived | is_level, distance
        moves = step * ~arrived[..., None] if arrived.ndim else step
        if _all(arrived) or not (moved := _line_search(expand, log_density, point, here, moves)):
            return Mode(point, here, arrived.tolist(), steps - 1, left_saddle, step)
        point, here = moved
    return Mode(point, here, arrived.tolist(), steps, left_saddle)


def _newton_step(here: Expansion) -> tuple[Array, Array | None]:
    """A⁻¹∇ ln f and, where A is not positive definite, the direction that curves up the most."""
    _, gradient, precision = here
    if not isinstance(precision, np.ndarray):
        return precision.solve(gradient), None
    if is_alone := precision.ndim == 2:
        _, step, failed = linalg.lapack.dposv(precision, gradient, lower=True)  # Cholesky
        if not failed:
            return step, None
    else:
        with suppress(linalg.LinAlgError):
            np.linalg.cholesky(precision)  # Only to see that all are positive definite.
            return np.linalg.solve(precision, gradient[..., None])[..., 0], None
    curvatures, axes = principal_axes(precision)
    least = curvatures[..., :1]
    is_definite = (least > 1e-14) & (not is_alone)
    # Using each curvature's size keeps the step uphill.
    sizes = np.where(is_definite, curvatures, np.maximum(abs(curvatures), 1e-10))
    step = np.matvec(axes, np.vecmat(gradient, axes) / sizes)
    # An eigenvector's sign, and its direction among equal curvatures, vary with the processor.
    # The projection of a fixed vector on them does not.
    shares = np.vecmat(np.arange(1, axes.shape[-1] + 1) ** -0.5 * _units(precision), axes)
    shares *= curvatures <= least + 1e-8 * abs(least)
    length = np.linalg.norm(shares * np.sqrt(sizes), axis=-1, keepdims=True)
    return step, np.where(is_definite, 0, np.matvec(axes, shares) / length)


def principal_axes(precision: Array) -> tuple[Array, Array]:
    """Rising curvatures and their axes as columns, in units that make the diagonal ±1."""
    units = _units(precision)[..., None]
    curvatures, axes = np.linalg.eigh(np.asarray_chkfinite(precision) / units / units.mT)
    return curvatures, axes / units


def _units(precision: Array) -> Array:
    diagonal = np.linalg.diagonal(precision)
    return np.sqrt(np.where(diagonal == 0, 1.0, abs(diagonal)))


def _line_search(
    expand: Callable, log_density: Callable | None, point: Array, here: Expansion, step: Array
) -> tuple[Array, Expansion] | None:
    """Halve each step until ln f rises by a fair share of what its slope promises."""
    rounding = 1e-13 * (1 + abs(here.value))
    if step.ndim > 1:
        # Near its mode, one of many problems loses its gain in rounding, and would hold up all.
        rounding = np.where(abs(np.vecdot(step, here.gradient)) < 1e-4, 0.1, rounding)
    for _ in range(60):
        trial, promised = point + step, abs(np.vecdot(step, here.gradient))
        value = log_density(trial) if log_density else (there := expand(trial)).value
        if _all(rises := value - here.value >= 1e-4 * promised - rounding):
            return trial, expand(trial) if log_density else there
        step = np.where(rises[..., None], step, step / 2)
    return None


def _all(flags: Array) -> Any:
    """For one problem, `all` alone would cost a small fit a few percent."""
    return flags.all() if flags.ndim else flags


def bracketed_root(step_at: Callable[[Any], Any], x: Any, low: Any, high: Any) -> Any:
    """Newton's method for many numbers at once, where bisection can be its guard.

    `step_at` points each to its root, which lies from `low` to `high`. It is zero if near enough.
    """
    least, most, before = low, high, np.inf
    for _ in range(60):
        if not np.any(step := step_at(x)):
            break
        low, high = np.where(step > 0, x, low), np.where(step < 0, x, high)
        # Down an exponential wall the steps never shrink. Between two trials, halving is quicker.
        crawls = (abs(step) > abs(x - before) / 2) & (low > least) & (high < most)
        is_safe = (abs(step) < (high - low) / 1.5) & ~crawls
        before, x = x, np.where(is_safe, x + step, (low + high) / 2)
    return x
