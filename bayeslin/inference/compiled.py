"""A twin's density as machine code, which PyTensor caches on disk and this keeps for the process.

nutpie would link the whole model again in every process, which takes seconds. Here it is given a
few instructions that call the cached code, so its chains run side by side and never enter Python.

Only this file reaches into Numba, PyTensor and nutpie by routes that they do not promise to keep.
pyproject.toml bounds their versions above for its sake. Check it before raising a bound.
"""

import itertools
import secrets
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.model import Target

_compiled: dict[Hashable, "Compiled"] = {}
_flags_lock = threading.RLock()


@contextmanager
def pytensor_flags(**flags: str) -> Iterator[None]:
    """PyTensor's flags are the whole process's, so threads that overlap restore each other's."""
    import pytensor

    with _flags_lock, pytensor.config.change_flags(**flags):
        yield


class Compiled:
    """The log density and its gradient, as a function of the data and z."""

    def __init__(self, model: Any) -> None:
        import pytensor
        from pymc.pytensorf import compile, rewrite_pregrad
        from pytensor.compile import Mode, SharedVariable, deep_copy_op
        from pytensor.graph import ancestors, graph_replace

        # Or PyTensor would start a C++ compiler, only to fold constants.
        with model, pytensor_flags(cxx=""):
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
        # Unlike the function itself, this keeps nothing between calls, so threads can share it.
        self._evaluate = function.vm.jit_fn
        self._held = [(shared.name, shared.get_value()) for shared in held]
        # Numba compiles, or reads its cache, at the first call.
        self.density({})(np.zeros(self.size))
        self._callbacks = _nutpie_callbacks(self._evaluate)

    def density(self, data: Mapping[str, Array]) -> Callable[[Array], tuple[Array, Array]]:
        """From z to the log density and its gradient, with `data` in place of the model's own."""
        return partial(self._evaluate, *self._arrays(data))

    def for_nutpie(self, data: Mapping[str, Array], start: Callable[[int], Array]) -> Any:
        """A model over a vector "z". `start` takes nutpie's seed to a chain's first point."""
        from nutpie.compile_pymc import CompiledPyMCModel

        arrays = self._arrays(data)
        # Numba's record of an array. The zeros say that it does not own the memory.
        words = [[0, 0, a.size, a.itemsize, a.ctypes.data, *a.shape, *a.strides] for a in arrays]
        given = {
            "user_data": np.array([*itertools.chain(*words), 0], dtype=np.intp),
            # This keeps them alive while the chains run.
            "shared_data": arrays,
            "initial_point_func": start,
            "shape_info": (["z"], [slice(self.size)], [(self.size,)]),
            "n_expanded": self.size,
            "_n_dim": self.size,
        }
        unused: dict[str, Any] = dict.fromkeys(field.name for field in fields(CompiledPyMCModel))
        return CompiledPyMCModel(**unused | self._callbacks | given)

    def _arrays(self, data: Mapping[str, Array]) -> list[Array]:
        # The machine code serves one type and layout.
        return [np.require(data.get(k, own), own.dtype, ("C", "W", "A")) for k, own in self._held]


def compile_once(target: Target, announce: Callable[[], None]) -> Compiled:
    if target.key not in _compiled:
        announce()
        _name_machine_code_uniquely()
        _compiled[target.key] = Compiled(target.build(target.data))
    return _compiled[target.key]


def _name_machine_code_uniquely() -> None:
    """Have Numba number its functions at random, unless PyTensor does so, as from version 3.

    Counting from 1, two processes can cache different models under one symbol. A third that loads
    both then runs the first for each, and samples the wrong posterior without a sign.
    """
    from numba.core.bytecode import FunctionIdentity

    import_module("pytensor.link.numba.cache")
    if isinstance(FunctionIdentity._unique_ids, itertools.count):
        FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(64), None)


def _nutpie_callbacks(function: Any) -> dict[str, Any]:
    """The two C functions that nutpie calls, for a Numba function of (*arrays, z) that has run.

    They are written in LLVM's instructions, since Numba would compile `function` into them anew.
    """
    from llvmlite import ir
    from numba.core import cgutils, compiler_lock
    from numba.core.runtime.context import NRTContext
    from numba.core.types.containers import BaseTuple, Tuple
    from numba.np.arrayobj import populate_array

    (compiled,) = function.overloads.values()
    context, signature = compiled.target_context, compiled.signature
    # A function that PyTensor can cache takes its arguments as one tuple.
    is_packed = isinstance(signature.args[0], BaseTuple)
    *held, z_type = signature.args[0] if is_packed else signature.args
    status, count, doubles = ir.IntType(32), cgutils.intp_t, ir.DoubleType().as_pointer()
    arrays = context.get_value_type(Tuple(held)).as_pointer()
    name = f"nutpie_{secrets.token_hex(8)}"

    def define(suffix: str, *arguments: Any) -> tuple[Any, Any]:
        defined = ir.Function(module, ir.FunctionType(status, arguments), name + suffix)
        return ir.IRBuilder(defined.append_basic_block()), defined.args

    with compiler_lock.global_compiler_lock:
        library = context.codegen().create_library(name)
        module = library.create_ir_module(name)

        code, (size, point, gradient, value, data) = define("logp", count, *[doubles] * 3, arrays)
        z = context.make_array(z_type)(context, code)
        populate_array(z, point, [size], strides=[count(8)], itemsize=count(8), meminfo=None)
        inputs = [*cgutils.unpack_tuple(code, code.load(data), len(held)), z._getvalue()]
        inputs = [context.make_tuple(code, signature.args[0], inputs)] if is_packed else inputs
        call, result = context.call_internal_no_propagate(code, compiled.fndesc, signature, inputs)
        # nutpie counts a positive status as a divergence, and goes on.
        with code.if_then(call.is_error):
            code.ret(status(1))
        outputs = zip(signature.return_type, cgutils.unpack_tuple(code, result), strict=True)
        for (kind, output), place in zip(outputs, (value, gradient), strict=True):
            array = context.make_array(kind)(context, code, output)
            cgutils.memcpy(code, place, array.data, array.nitems)
        NRTContext(context, enabled=True).decref(code, signature.return_type, result)
        # x − x is NaN unless x is finite.
        zero = code.fsub(code.load(value), code.load(value))
        code.ret(code.zext(code.fcmp_unordered("uno", zero, zero), status))

        # What is recorded of a draw is z itself.
        code, (size, _, point, record, _) = define("expand", count, count, doubles, doubles, arrays)
        cgutils.memcpy(code, record, point, size)
        code.ret(status(0))

        library.add_ir_module(module)
        addresses = {job: library.get_pointer_to_function(name + job) for job in ("logp", "expand")}
    return {f"compiled_{job}_func": SimpleNamespace(address=at) for job, at in addresses.items()}
