"""A user's PyMC model as the methods see it: its modes, and its variables on their own scales."""

from collections.abc import Callable, Mapping
from functools import cached_property

import pytensor.tensor as pt

from bayeslin._util.arrays import Array
from bayeslin.inference.base import NotApplicableError
from bayeslin.inference.modes import ModeMixture, Modes
from bayeslin.inference.newton import Mode
from bayeslin.inference.posterior import DrawnPosterior
from bayeslin.pymc_model import graphs
from bayeslin.pymc_model.density import FlatDensity
from bayeslin.pymc_model.graphs import batched_function_of
from bayeslin.pymc_model.mode_search import Search, search_for_modes, visited_modes


class FlatModel(FlatDensity):
    @cached_property
    def search(self) -> Search:
        """The modes, which the approximations and the reference all start from."""
        return search_for_modes(self)

    def quick_mode(self) -> Mode:
        if self.search.modes is None:
            raise NotApplicableError(self.search.failure)
        return self.search.modes.heaviest

    def modes(self, first: Mode) -> Modes | None:
        return self.search.modes

    def visited_modes(self, draws: DrawnPosterior) -> ModeMixture | None:
        return visited_modes(self, known, draws) if (known := self.search.modes) else None

    def wrapped(self, points: Array) -> Array:
        """With each angle within half a turn of the heaviest mode."""
        if not self.is_angle.any():
            return points
        modes = self.search.modes
        return self.wrapped_about(points, modes.heaviest.point if modes else self.start())

    def own_scale(self, points: Array) -> dict[str, Array]:
        """Each free variable's draws, given those of the flat vector on the last axis."""
        pairs = zip(self.free, self._to_own_scale(points.reshape(-1, self.size)), strict=True)
        return {own.name: draws.reshape(*points.shape[:-1], *own.shape) for own, draws in pairs}

    def unconstrained(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        """Each free variable's part of the flat vector, as (draw, coordinate)."""
        given = [draws[rv.name].astype(rv.dtype) for rv in self._model.free_RVs]
        pairs = zip(self.free, self._from_own_scale(*given), strict=True)
        return {variable.name: part.reshape(len(part), -1) for variable, part in pairs}

    @cached_property
    def _to_own_scale(self) -> Callable[[Array], list[Array]]:
        return batched_function_of([self.point], [variable.value for variable in self.free])

    @cached_property
    def _from_own_scale(self) -> Callable[..., list[Array]]:
        model = self._model
        inputs = {
            rv: pt.tensor(dtype=rv.dtype, shape=variable.shape)
            for rv, variable in zip(model.free_RVs, self.free, strict=True)
        }
        # A bound may itself be a variable, so all are replaced at once.
        outputs = [
            transform.forward(graphs.like(rv, value), *rv.owner.inputs)
            if (transform := model.rvs_to_transforms[rv])
            else value
            for rv, value in inputs.items()
        ]
        return batched_function_of(list(inputs.values()), graphs.substituted(outputs, inputs))
