"""A twin's density as machine code, which PyTensor caches on disk and this keeps for the process.

nutpie would link the whole model again in every process, which takes seconds. Here it is given a
few instructions that call the cached code, so its chains run side by side and never enter Python.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference import library_internals as internals
from bayeslin.inference.model import Target

_compiled: dict[Hashable, "Compiled"] = {}


class Compiled:
    """The log density and its gradient, as a function of the data and z."""

    def __init__(self, model: Any) -> None:
        import pytensor
        from pymc.pytensorf import compile, rewrite_pregrad
        from pytensor.compile import Mode, SharedVariable, deep_copy_op
        from pytensor.graph import ancestors, graph_replace

        # Or PyTensor would start a C++ compiler, only to fold constants.
        with model, internals.pytensor_flags(cxx=""):
            # PyTensor's usual linker would import setuptools.
            shape = model["z"].shape.eval(mode=Mode("py", "fast_compile"))
            (z,), self.size = model.value_vars, int(*shape)
            log_density = rewrite_pregrad(model.logp())
            # A copy is contiguous, as nutpie requires.
            outputs = [log_density, deep_copy_op(pytensor.grad(log_density, z))]
            held = {v: v.type() for v in ancestors(outputs) if isinstance(v, SharedVariable)}
            function = compile(
                [*held.values(), z],
                graph_replace(outputs, held),
                mode="NUMBA",
                on_unused_input="ignore",
            )
        self._evaluate = internals.machine_code_of(function)
        self._held = [(shared.name, shared.get_value()) for shared in held]
        # Numba compiles, or reads its cache, at the first call.
        self.density({})(np.zeros(self.size))
        self._callbacks = internals.nutpie_callbacks(self._evaluate)

    def density(self, data: Mapping[str, Array]) -> Callable[[Array], tuple[Array, Array]]:
        """From z to the log density and its gradient, with `data` in place of the model's own."""
        return partial(self._evaluate, *self._arrays(data))

    def for_nutpie(self, data: Mapping[str, Array], start: Callable[[int], Array]) -> Any:
        """`start` takes nutpie's seed to the point where a chain starts."""
        return internals.nutpie_model(self._callbacks, self._arrays(data), self.size, start)

    def _arrays(self, data: Mapping[str, Array]) -> list[Array]:
        # The machine code serves one type and layout.
        return [np.require(data.get(k, own), own.dtype, ("C", "W", "A")) for k, own in self._held]


def compile_once(target: Target, announce: Callable[[], None]) -> Compiled:
    if target.key not in _compiled:
        announce()
        internals.name_machine_code_uniquely()
        _compiled[target.key] = Compiled(target.build(target.data))
    return _compiled[target.key]
