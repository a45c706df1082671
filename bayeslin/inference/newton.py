"""Newton's method with a line search, for any density. `latent/irls.py` has the book's case."""

from collections.abc import Callable
from dataclasses import dataclass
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

    value: float
    gradient: Array
    precision: Any


class Objective(Protocol):
    """An unnormalised log density ln f, with all that Newton's method needs of it."""

    def start(self) -> Array:
        """Where to begin the search for the mode."""

    def log_density(self, point: Array) -> float: ...

    def expand(self, point: Array) -> Expansion: ...


@dataclass(frozen=True, eq=False)
class Mode:
    """Where the search ended. `left_saddle` hints that the density has other modes."""

    point: Array
    expansion: Expansion
    converged: bool
    steps: int
    left_saddle: bool = False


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
    log_density: Callable[[Array], float] | None = None,
) -> Mode:
    """Without `log_density`, each trial is expanded at once. Few are turned down."""
    most_steps = most_steps or MAX_STEPS
    here = expand(point)
    left_saddle = False
    previous = np.inf
    for steps in range(most_steps):
        step, curves_up = _newton_step(here)
        distance = np.sqrt(abs(step @ here.gradient))
        # Rounding in the gradient can hold the distance above the tolerance for ever.
        arrived = distance < tolerance or previous <= distance < 1e-4
        previous = distance
        if curves_up is None and arrived:
            return Mode(point, here, True, steps, left_saddle)
        if curves_up is not None and distance < 1e-3:
            step, left_saddle = curves_up, True
        moved = _line_search(expand, log_density, point, here, step)
        if moved is None:
            return Mode(point, here, False, steps, left_saddle)
        point, here = moved
    return Mode(point, here, False, most_steps, left_saddle)


def _newton_step(here: Expansion) -> tuple[Array, Array | None]:
    """A⁻¹∇ ln f and, if A is not positive definite, the direction that curves up the most."""
    if not isinstance(here.precision, np.ndarray):
        return here.precision.solve(here.gradient), None
    _, step, failed = linalg.lapack.dposv(here.precision, here.gradient, lower=True)  # Cholesky
    if not failed:
        return step, None
    curvatures, axes = principal_axes(here.precision)
    # An eigenvector's sign, and its direction among equal curvatures, vary with the processor.
    # The projection of a fixed vector on them does not.
    lowest = axes[:, curvatures <= curvatures[0] + 1e-8 * abs(curvatures[0])]
    shares = (np.arange(1, len(axes) + 1) ** -0.5 * _units(here.precision)) @ lowest
    # Using each curvature's size keeps the step uphill.
    sizes = np.maximum(np.abs(curvatures), 1e-10)
    up = lowest @ shares / (linalg.norm(shares) * np.sqrt(sizes[0]))
    return axes @ (here.gradient @ axes / sizes), up


def principal_axes(precision: Array) -> tuple[Array, Array]:
    """Rising curvatures and their axes as columns, in units that make the diagonal ±1."""
    units = _units(precision)
    curvatures, axes = linalg.eigh(precision / np.outer(units, units))
    return curvatures, axes / units[:, None]


def _units(precision: Array) -> Array:
    return np.sqrt(np.where(np.diag(precision) == 0, 1.0, abs(np.diag(precision))))


def _line_search(
    expand: Callable, log_density: Callable | None, point: Array, here: Expansion, step: Array
) -> tuple[Array, Expansion] | None:
    """Halve the step until ln f rises by a fair share of what its slope promises."""
    promised = abs(step @ here.gradient)
    rounding = 1e-13 * (1 + abs(here.value))
    for length in (0.5**halvings for halvings in range(60)):
        trial = point + length * step
        value = log_density(trial) if log_density else (there := expand(trial)).value
        if value - here.value >= 1e-4 * length * promised - rounding:
            return trial, expand(trial) if log_density else there
    return None
