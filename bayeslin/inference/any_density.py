"""The Laplace approximation (§4.4) of a density that the user writes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, name_array
from bayeslin.inference.differences import EPS, Differences
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, Mode, find_mode, principal_axes
from bayeslin.inference.posterior import GaussianPosterior

Function = Callable[[Array], Any]


@dataclass(frozen=True, eq=False, repr=False)
class LaplaceApproximation(GaussianPosterior):
    """N(`mean`, `cov`) at the mode, and `log_evidence`, its estimate of ln ∫ f."""

    log_evidence: float


def laplace_approximation(
    log_f: Function, x0: ArrayLike, grad: Function | None = None, hess: Function | None = None
) -> LaplaceApproximation:
    """Approximate a density f by the Gaussian with its mode and curvature (§4.4).

    Of several modes, only the one uphill from `x0` is found.

    Parameters
    ----------
    log_f : callable
        Takes a vector, even in one dimension, and returns ln f up to a constant, or −inf where
        f is 0.
    x0 : float or array-like of shape (n_dimensions,)
        Where the search for the mode begins. `log_f` must be finite there.
    grad : callable, optional
        The gradient of ln f. By default it is taken by finite differences.
    hess : callable, optional
        The Hessian of ln f. By default it is taken by finite differences.

    Returns
    -------
    LaplaceApproximation
        The Gaussian, with `mean`, `cov`, `sd` and `sample(n, random_state)`, and `log_evidence`,
        its estimate of ln ∫ f.

    Raises
    ------
    ValueError
        At a saddle, a flat direction, an unbounded density or a mode that is not a smooth peak,
        or if `grad` or `hess` contradicts `log_f`. The message says which.

    Examples
    --------
    The density z⁴ exp(−z) has its mode at 4, and its integral is 24.

    >>> import numpy as np
    >>> import bayeslin as bl
    >>> q = bl.laplace_approximation(lambda z: 4 * np.log(z) - z, x0=1.0)
    >>> print(q.mean.round(3), q.sd.round(3))
    [4.] [2.]
    >>> print(f"{np.exp(q.log_evidence):.1f}")
    23.5
    """
    # The search may well try points where ln f overflows or is undefined.
    with np.errstate(all="ignore"):
        density = _UserDensity(log_f, x0, grad, hess)
        mode = find_mode(density)
        if not mode.converged:
            raise ValueError(
                f"No mode was found: after {mode.steps} steps the search is at "
                f"{_shown(mode.point)}. The density may be unbounded, as beyond a saddle, or "
                f"highest at a kink or at the edge of its support.{density.doubt}"
            )
        # Numerical derivatives sharpen once their steps have turned to the mode's own axes.
        mode = find_mode(density, mode.point)
        gaussian, log_evidence = gaussian_at(mode, density.names)
        _check_peak(density, mode, grad is not None, hess is not None)
    return LaplaceApproximation(gaussian.names, gaussian.centre, gaussian.root, log_evidence)


class _UserDensity:
    """The user's functions as a `Density`, with whatever they return checked."""

    def __init__(
        self, log_f: Function, x0: ArrayLike, grad: Function | None, hess: Function | None
    ) -> None:
        self._log_f, self._hess = log_f, hess
        self._x0 = np.array(x0, dtype=float, ndmin=1)
        if self._x0.ndim != 1 or not self._x0.size or not np.isfinite(self._x0).all():
            raise ValueError(f"x0 must be a finite number or a vector of them, not {x0!r}.")
        if self.log_density(self._x0) == -np.inf:
            raise ValueError("log_f is not finite at x0. Start where the density is above 0.")
        self.names = name_array(f"z{j}" for j in range(len(self._x0)))
        self.doubt = " Or grad or hess may not be those of log_f." if grad or hess else ""
        if np.asarray(log_f(self._x0.copy())).dtype == np.float32:
            self.doubt += " Or log_f may be too coarse, since it returns float32: use float64."
        checked = grad and (lambda point: _call(grad, "grad", point, point.shape))
        self.differences = Differences(self.log_density, checked, len(self._x0))

    def start(self) -> Array:
        return self._x0

    def log_density(self, point: Array) -> float:
        value = float(_call(self._log_f, "log_f", point, ()))
        return -np.inf if np.isnan(value) else value

    def expand(self, point: Array) -> Expansion:
        if (value := self.log_density(point)) > 1e150:
            raise ValueError(f"The density is unbounded: log_f is {value:g} at {_shown(point)}.")
        if self._hess is None:
            here = self.differences.expand(point)
        else:
            hessian = _call(self._hess, "hess", point, point.shape * 2)
            here = Expansion(value, self.differences.gradient(point), -(hessian + hessian.T) / 2)
        if not (np.isfinite(here.gradient).all() and np.isfinite(here.precision).all()):
            raise ValueError(
                f"log_f has no finite derivatives at {_shown(point)}. The density may be unbounded "
                "there, or highest at the edge of its support: if so, transform the variable."
            )
        _refuse_level_ground(self, point, here)
        return here


def _call(function: Function, name: str, point: Array, shape: tuple[int, ...]) -> Array:
    result = np.asarray(function(point.copy()), dtype=float)
    if result.size != np.prod(shape):
        wanted = f"shape {shape}" if shape else "one number"
        raise ValueError(f"{name} must return {wanted}, not shape {result.shape}.")
    return result.reshape(shape)


def _refuse_level_ground(density: _UserDensity, point: Array, here: Expansion) -> None:
    """Stop where the slope vanishes but there is no peak. Newton's method would wander on."""
    curvatures, axes = principal_axes(here.precision)
    axes = axes / np.sqrt(np.abs(curvatures).clip(1e-10))
    if np.linalg.norm(here.gradient @ axes) > 1e-3 or curvatures[0] > 1e-13:
        return
    axis = axes[:, 0]
    # A curvature of zero rounds to either sign, so ln f itself decides.
    falls = _falls(density, point, 1e-2 * axis)
    if np.isinf(falls).any():
        raise ValueError(_rough(point, axis))
    if falls.max() < -1e-6:
        raise ValueError(
            f"{_shown(point)} is a saddle or a minimum, not a mode: log_f curves upwards along "
            f"{_direction(axis)}. Start to one side of it. The density has several modes, or none."
        )
    raise ValueError(_flat(point, axis) + density.doubt)


def _check_peak(density: _UserDensity, mode: Mode, has_gradient: bool, has_hessian: bool) -> None:
    """A short way along each axis, ln f must fall on both sides as the Gaussian's does (4.131)."""
    curvatures, axes = principal_axes(mode.expansion.precision)
    # Its fall over 0.002 sds, or as much as rises above the rounding of ln f.
    fall = max(2e-6, 1e3 * EPS * abs(mode.expansion.value))
    steps = (axes * np.sqrt(2 * fall / curvatures)).T
    for step in steps:
        shares = _falls(density, mode.point, step) / fall
        if shares.min() < 0.1:
            raise ValueError(_flat(mode.point, step) + density.doubt)
        if not 0.75 < shares.mean() < 1.33:
            raise ValueError(_rough(mode.point, step) + density.doubt)
    # A missing cross term shows along no single axis, so each derivative is checked as a whole.
    gradient = density.differences.gradient
    if has_gradient:
        aside = mode.point + np.random.default_rng(0).uniform(5, 10, len(steps)) @ steps
        slopes = np.array([_falls(density, aside, step) @ [0.5, -0.5] for step in steps])
        error = np.linalg.norm(steps @ gradient(aside) - slopes) / np.linalg.norm(slopes)
        if error > 0.02:
            raise ValueError(
                f"Near {_shown(mode.point)}, grad is {error:.0%} away from log_f's own rate of "
                "change, so grad or hess may not be those of log_f. Correct it, or leave it out."
            )
    if not has_hessian:
        return
    changes = [gradient(mode.point - h) - gradient(mode.point + h) for h in steps]
    # In the Gaussian's own sds, the true curvature should be the identity.
    found = steps @ np.transpose(changes) / (4 * fall)
    if not (error := np.linalg.norm(found - np.eye(len(steps)), 2)) < 0.02:
        raise ValueError(
            f"At {_shown(mode.point)}, hess is {error:.0%} away from the gradient's own rate of "
            "change, so grad or hess may not be those of log_f. Correct it, or leave it out."
        )


def _falls(density: _UserDensity, point: Array, step: Array) -> Array:
    """How far ln f falls over a step to either side."""
    ends = np.array([density.log_density(point - step), density.log_density(point + step)])
    return density.log_density(point) - ends


def _rough(point: Array, axis: Array) -> str:
    return (
        f"The mode at {_shown(point)} is not a smooth peak along {_direction(axis)}: it is flat on "
        "top, has a kink or lies at the edge of the support, so its curvature says nothing of its "
        "width."
    )


def _flat(point: Array, axis: Array) -> str:
    return (
        f"log_f is flat along {_direction(axis)} at {_shown(point)}, so no Gaussian fits it there. "
        "If it stays level, the density cannot be normalised: add a prior, or drop a variable."
    )


def _direction(axis: Array) -> str:
    return _shown((axis / axis[np.abs(axis).argmax()]).round(6) + 0.0)


def _shown(vector: Array) -> str:
    return np.array2string(vector, separator=", ", threshold=8, formatter={"all": "{:.4g}".format})
