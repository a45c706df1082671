"""All that reaches into Numba, PyTensor and nutpie by a route that they do not promise to keep.

pyproject.toml bounds their versions above for this file's sake. Check it before raising a bound.
"""

import itertools
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array

_flags_lock = threading.RLock()


@contextmanager
def pytensor_flags(**flags: str) -> Iterator[None]:
    """PyTensor's flags are the whole process's, so threads that overlap restore each other's."""
    import pytensor

    with _flags_lock, pytensor.config.change_flags(**flags):
        yield


def machine_code_of(function: Any) -> Callable[..., tuple[Array, Array]]:
    """Unlike the PyTensor function, this keeps nothing between calls, so threads can share it."""
    return function.vm.jit_fn


def name_machine_code_uniquely() -> None:
    """Have Numba number its functions at random, unless PyTensor does so, as from version 3.

    Counting from 1, two processes can cache different models under one symbol. A third that loads
    both then runs the first for each, and samples the wrong posterior without a sign.
    """
    from numba.core.bytecode import FunctionIdentity

    import_module("pytensor.link.numba.cache")
    if isinstance(FunctionIdentity._unique_ids, itertools.count):
        FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(64), None)


def nutpie_callbacks(function: Any) -> dict[str, Any]:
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


def nutpie_model(
    callbacks: dict[str, Any], arrays: list[Array], size: int, start: Callable[[int], Array]
) -> Any:
    """A model over a vector "z", whose `nutpie_callbacks` read these arrays."""
    from nutpie.compile_pymc import CompiledPyMCModel

    # Numba's record of an array. The zeros say that it does not own the memory.
    words = [[0, 0, a.size, a.itemsize, a.ctypes.data, *a.shape, *a.strides] for a in arrays]
    given = {
        "user_data": np.array([*itertools.chain(*words), 0], dtype=np.intp),
        # This keeps them alive while the chains run.
        "shared_data": arrays,
        "initial_point_func": start,
        "shape_info": (["z"], [slice(size)], [(size,)]),
        "n_expanded": size,
        "_n_dim": size,
    }
    unused: dict[str, Any] = dict.fromkeys(field.name for field in fields(CompiledPyMCModel))
    return CompiledPyMCModel(**unused | callbacks | given)
