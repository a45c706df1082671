"""Where to look for the modes of a user's model, and the reason if none is usable."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.modes import ModeMixture, Modes, find_modes, furthest_draws, mode_at
from bayeslin.inference.newton import Mode, find_mode
from bayeslin.inference.posterior import DrawnPosterior

if TYPE_CHECKING:
    from bayeslin.pymc_model.density import FlatDensity

_PRIOR_DRAWS = 16
# In a mode's own sds: the shells about it on which other modes are looked for.
_RADII = 4.0 * 2 ** np.arange(9)
_MOST_DIRECTIONS, _RAYS = 64, 4
_ALONG_A_RAY = np.geomspace(2, 1024, 200)
# From where L-BFGS stops, Newton's method needs a few steps, unless there is no mode to reach.
_NEWTON_STEPS, _MOST_FAILURES = 25, 4
# One sd from its mode, a Gaussian's log density has fallen by a half.
_LEAST_FALL = 0.02
# A scale that has shrunk by this many powers of e, and is still shrinking, is collapsing.
_COLLAPSE = 5.0
REMEDY = (
    "If the modes are mirror images, order the variable or fix its sign. If not, use a prior that "
    "rules one out, or bring draws from pm.sample_smc as the reference."
)


@dataclass(frozen=True, eq=False)
class Search:
    """The usable modes or, if there are none, why. Chains may start from `prior_draws`."""

    modes: Modes | None
    failure: str
    prior_draws: Sequence[Array]
    seconds: float


def search_for_modes(model: "FlatDensity") -> Search:
    """The starts are always the same, so that a Laplace fit does not depend on a seed."""
    began, climb, start = time.perf_counter(), _Climb(model), model.start()
    draws = model.prior_draws(_PRIOR_DRAWS)
    # The data can put a mode far out in the prior's tail.
    wider = 3 * draws[::2] - 2 * np.median(draws, axis=0)
    starts = [drawn_in(model, point, start, -1e12) for point in (*draws, *wider)]
    modes = find_modes(climb, [start, *starts], partial(_neighbours, model))
    if modes is None or climb.is_negligible(modes.heaviest.expansion.value):
        return Search(None, climb.failures[0], starts, 0.0)
    safe = [point for point in modes.starts if point is not start]
    return Search(_described(model, modes), "", safe or starts, time.perf_counter() - began)


def visited_modes(model: "FlatDensity", known: Modes, draws: DrawnPosterior) -> ModeMixture | None:
    """The search goes on from the furthest draws, which may have met a mode of their own."""
    starts = furthest_draws(known.heaviest, draws)
    modes = find_modes(_Climb(model, keeps_negligible=True), starts, lambda _: (), known.found)
    return _described(model, modes or known).visited_by(model, draws)


def _described(model: "FlatDensity", modes: Modes) -> Modes:
    wrapped = partial(model.wrapped_about, centre=modes.heaviest.point)
    found = tuple(replace(mode, point=wrapped(mode.point)) for mode in modes.found)
    if len(found) == 1:
        return modes
    fits = [gaussian_at(mode, model.names)[0] for mode in found]
    judged = [fit.mapped(model.judged, model.judged.names) for fit in fits]
    return replace(modes, found=found, mixture=ModeMixture.of(judged, modes.masses, False, REMEDY))


def drawn_in(model: "FlatDensity", point: Array, anchor: Array, floor: float) -> Array:
    """`point`, moved towards `anchor` until the log density is over `floor`."""
    for _ in range(60):
        if model.log_density(point) >= floor:
            break
        point = (point + anchor) / 2
    return point


def _neighbours(model: "FlatDensity", mode: Mode) -> Iterator[Array]:
    """The mirror image, the highest points on each shell, and rises on the rays through those."""
    yield -mode.point
    count = min(model.size**3, _MOST_DIRECTIONS)
    directions = np.random.default_rng(0).standard_normal((count, model.size))
    root = gaussian_at(mode, model.names)[0].root
    # Among many parameters, a second mode mostly moves one of them and what is tied to it.
    directions = np.vstack([directions, root[:_MOST_DIRECTIONS]])
    directions = np.vstack([directions, -directions])
    steps = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ root.T
    rays = []
    for radius in _RADII:
        points = mode.point + radius * steps
        heights = model.at_each(points)[0]
        opposite = np.where(directions @ directions[heights.argmax()] < 0, heights, -np.inf)
        best = [own.argmax() for own in (heights, opposite) if own.max() > -1e12]
        yield from points[best]
        rays += best
    # A narrow mode can lie between two shells. The density rises again on a ray that nears it.
    for step in steps[list(dict.fromkeys(rays))[:_RAYS]]:
        points = mode.point + _ALONG_A_RAY[:, None] * step
        heights, slopes = model.at_each(points)
        rising = np.where(slopes @ step > 0, heights, -np.inf)
        if rising.max() > -1e12:
            yield points[rising.argmax()]


class _Climb:
    """From a start to a usable mode. `failures` says why each climb that found none did not."""

    def __init__(self, model: "FlatDensity", keeps_negligible: bool = False) -> None:
        self.failures: list[str] = []
        self._model, self._keeps_negligible = model, keeps_negligible
        self._highest = -np.inf
        self._dead_ends: list[float] = []
        self._root: Array | None = None

    def __call__(self, start: Array, known: Sequence[Mode]) -> Mode | None:
        model, near = self._model, self._ascend(start, known)
        if known:
            near = model.wrapped_about(near, known[0].point)
        if same := mode_at(near, known):
            return same
        (height, slope), scale = model.value_and_gradient(near), self._collapsing(near, known)
        if self.is_negligible(height) or (self.failures and scale is not None):
            return None
        # Hessians are dear, so after a few failures they are kept for level ground.
        is_level = self._root is not None and abs(times(self._root.T, slope)).max() < 0.1
        is_tried = any(abs(height - other) < 0.05 for other in self._dead_ends)
        if is_tried or len(self.failures) >= _MOST_FAILURES * (3 if is_level else 1):
            return None
        mode = replace(find_mode(model, near, most_steps=_NEWTON_STEPS), left_saddle=False)
        fault = _fault(model, mode, self._collapsing(mode.point, known))
        # Far out, rounding can give any height. So only modes and the first climb set the bar.
        if not fault or not (known or self.failures or scale is not None):
            self._highest = max(self._highest, height)
        if fault:
            self.failures.append(fault)
            self._dead_ends.append(height)
        return None if fault else mode

    def is_negligible(self, height: float) -> bool:
        """Whether a mode this low has no mass, even if 20 times as wide in every direction."""
        return not self._keeps_negligible and height < self._highest - 30 - 3 * self._model.size

    def _ascend(self, start: Array, known: Sequence[Mode]) -> Array:
        """Most of the way, by gradients alone, since a Hessian costs one for each coordinate."""
        model = self._model
        if known and self._root is None:
            self._root = model.root_at(known[0])
        root = np.ones(model.size) if self._root is None else self._root

        def objective(z: Array) -> tuple[float, Array]:
            value, gradient = model.value_and_gradient(start + times(root, z))
            return -value, -times(root.T, gradient)

        def stop_early(z: Array) -> None:
            point = start + times(root, z)
            is_known = root.ndim == 2 and mode_at(point, known)
            if is_known or (self.failures and self._collapsing(point, known) is not None):
                raise StopIteration

        with np.errstate(all="ignore"):
            found = optimize.minimize(
                objective,
                np.zeros(model.size),
                jac=True,
                method="L-BFGS-B",
                callback=stop_early,
                options={"maxfun": 1000},
            )
        return start + times(root, found.x) if np.isfinite(found.fun) else start

    def _collapsing(self, point: Array, known: Sequence[Mode]) -> int | None:
        """The place of a constrained coordinate that has run down towards its bound."""
        usual = np.min([self._model.start(), *(mode.point for mode in known)], axis=0)
        fall = np.where(self._model.is_transformed, usual - point, 0.0)
        return int(fall.argmax()) if fall.max() > _COLLAPSE else None


def times(root: Array, z: Array) -> Array:
    """root z on the last axis, where a vector stands for a diagonal matrix."""
    return z * root if root.ndim == 1 else z @ root.T


def _fault(model: "FlatDensity", mode: Mode, scale: int | None) -> str | None:
    """Why no Gaussian at this point can describe the posterior. `scale` has collapsed."""
    place = _level_coordinate(model, mode) if mode.converged else _unsettled_coordinate(mode)
    if place is None:
        return None
    if not mode.converged and scale is not None:
        name = fmt.quoted(model.names[scale])
        return (
            f"The density keeps rising as {name} shrinks, as it does in the neck of a funnel, so "
            f"it has no usable mode. Write what {name} scales in non-centred form, as a mean plus "
            f"{name} times a standard normal, or give {name} a prior that keeps it from zero."
        )
    name = fmt.quoted(model.names[place])
    return (
        f"The density has no usable mode: along {name} it is level, keeps rising, or ends at a "
        f"corner or an edge. Give {name} a smooth, proper prior, and remove what repeats it."
    )


def _level_coordinate(model: "FlatDensity", mode: Mode) -> int | None:
    """One along which the density does not fall, as on the plateau of separated classes."""
    gaussian, _ = gaussian_at(mode, model.names)
    for place in np.argsort(-gaussian.sd)[:20]:
        step = gaussian.root @ gaussian.root[place] / gaussian.sd[place]
        highest = max(model.log_density(mode.point + sign * step) for sign in (-1, 1))
        if mode.expansion.value - highest < _LEAST_FALL:
            return int(place)
    return None


def _unsettled_coordinate(mode: Mode) -> int:
    """The one with most of the way left to go or, if none has any, with least curvature."""
    _, gradient, precision = mode.expansion
    units = np.sqrt(np.maximum(abs(np.diag(precision)), 1e-300))
    if (left := abs(gradient) / units).max() > 1e-3:
        return int(left.argmax())
    return int(abs(np.linalg.eigh(precision)[1][:, 0]).argmax())
