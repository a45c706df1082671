"""A twin's density compiled for nutpie, by one of two routes, and kept for the process.

Both routes run the machine code that Numba makes of the PyMC model. The quick one loads it from
PyTensor's cache and calls it through Python, so chains take turns. The linked one is nutpie's own:
its chains run in parallel without Python, but every process first spends seconds on linking.
"""

import ctypes
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference import library_internals as internals
from bayeslin.inference.twin import Target

# A gradient's call through Python takes about as long as its arithmetic on this many numbers.
CALL_COST = 15_000
# Transitions times numbers. A run of this much work takes about twice as long as linking does.
WORK_THAT_REPAYS_LINKING = 2e9

# From nutpie's seed to the point where a chain starts.
Start = Callable[[int], Array]

_compiled: dict[tuple[type, Hashable], "Called | Linked"] = {}


class Called:
    """A PyTensor function of z and the data, which nutpie calls through Python."""

    # Threads that queue for Python's lock are slower than one thread alone.
    is_parallel = False

    def __init__(self, model: Any) -> None:
        import pytensor
        from pymc.pytensorf import compile, rewrite_pregrad
        from pytensor.compile import SharedVariable, deep_copy_op
        from pytensor.graph import ancestors, graph_replace

        # Or PyTensor would start a C++ compiler, only to fold constants.
        with model, internals.pytensor_flags(cxx=""):
            (z,), self.size = model.value_vars, int(*model.eval_rv_shapes()["z"])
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

    def density(self, data: Mapping[str, Array]) -> Callable[[Array], tuple[Array, Array]]:
        """From z to the log density and its gradient, with `data` in place of the model's own."""
        # Numba would compile again for another type or layout.
        arrays = [
            np.require(data.get(name, own), own.dtype, ("C", "W")) for name, own in self._held
        ]
        return partial(self._evaluate, *arrays)

    def for_nutpie(self, data: Mapping[str, Array], start: Start) -> Any:
        density = self.density(data)

        def for_chain() -> Callable[[Array], tuple[Array, Array]]:
            _keep_thread_state()
            return density

        return internals.nutpie_model(self.size, for_chain, start)


class Linked:
    """The model as a C function, which nutpie calls directly."""

    is_parallel = True

    def __init__(self, model: Any) -> None:
        import nutpie

        self._model = nutpie.compile_pymc_model(model)
        self.size = self._model.n_dim

    def for_nutpie(self, data: Mapping[str, Array], start: Start) -> Any:
        return internals.started_at(self._model.with_data(**data), start)


def route_for(target: Target, transitions: int) -> type[Called | Linked]:
    """The faster route for a new process. Neither a clock nor an earlier run has a say.

    The routes may round differently, and a seed must always give the same draws.
    """
    numbers = sum(np.size(array) for array in target.data.values())
    return Linked if transitions * (numbers + CALL_COST) > WORK_THAT_REPAYS_LINKING else Called


def compile_once(
    target: Target, route: type[Called | Linked], announce: Callable[[], None]
) -> Called | Linked:
    if (key := (route, target.key)) not in _compiled:
        announce()
        internals.name_machine_code_uniquely()
        _compiled[key] = route(target.build(target.data))
    return _compiled[key]


def _keep_thread_state() -> None:
    """Have Python remember this thread of nutpie's, at a cost of some kilobytes that never return.

    Otherwise it builds and frees a state for the thread at every gradient, which takes twice as
    long as a small model's whole step. The caller holds Python's lock, so this only ups a count.
    """
    ctypes.pythonapi.PyGILState_Ensure()
