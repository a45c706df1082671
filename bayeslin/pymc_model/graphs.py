"""PyTensor graphs as functions that NumPy evaluates, so that nothing waits for a compiler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, FunctionGraph
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import EquilibriumGraphRewriter, in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor import TensorVariable

from bayeslin._util.arrays import Array, name_array
from bayeslin.inference.library_internals import pytensor_flags

# Small enough that a block of draws times a model's rows fits in memory.
_BLOCK = 500
# NumPy takes 32 operands at most, with the result.
_MOST_TERMS = 30


@contextmanager
def without_compiler() -> Iterator[None]:
    """Or PyTensor would start a compiler, only to fold constants or to run an inner graph."""
    with pytensor_flags(cxx="", mode="FAST_COMPILE"):
        yield


def shared_values(outputs: Sequence[TensorVariable]) -> dict[SharedVariable, Array]:
    """Each `pm.Data` and length of a dimension that these depend on, with its present value."""
    found = (v for v in graph_inputs(outputs) if isinstance(v, SharedVariable))
    return {v: v.get_value() for v in found if hasattr(v.type, "dtype")}


def frozen(
    outputs: Sequence[TensorVariable], values: Mapping[SharedVariable, Array] | None = None
) -> list[TensorVariable]:
    """Copies of these graphs, with constants for their data: by default, for all of it."""
    values = shared_values(outputs) if values is None else values
    constants = {}
    for shared, value in values.items():
        constant = pt.constant(value, dtype=shared.dtype)
        constants[shared] = shared.type.filter_variable(constant) if has_dims(shared) else constant
    return clone_replace(list(outputs), constants, rebuild_strict=False)


def has_dims(variable: Any) -> bool:
    """Whether this is one of the labelled tensors of `pymc.dims`."""
    return hasattr(variable.type, "dims")


def lowered(outputs: Sequence[Any]) -> list[TensorVariable]:
    """These graphs in plain tensors, which alone have gradients and run on NumPy."""
    plain = [output.values if has_dims(output) else output for output in outputs]
    if not any(map(has_dims, ancestors(plain))):
        return plain
    return rewrite_graph(clone_replace(plain), include=("lower_xtensor",))


@node_rewriter([pt.add, pt.mul])
def _split(_: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    if len(terms := node.inputs) <= _MOST_TERMS:
        return None
    return [node.op(node.op(*terms[:_MOST_TERMS]), *terms[_MOST_TERMS:])]


def function_of(
    inputs: Sequence[TensorVariable],
    outputs: Sequence[TensorVariable],
) -> Callable[..., list[Array]]:
    with without_compiler():
        mode = Mode(linker="py", optimizer="merge")
        splitting = EquilibriumGraphRewriter([_split], max_use_ratio=1000)
        outputs = rewrite_graph(clone_replace(list(outputs)), (), splitting)
        function = compile(list(inputs), outputs, mode=mode, on_unused_input="ignore")

    def evaluate(*values: Array) -> list[Array]:
        # NumPy works out both sides of a switch, and warns about the one that is not taken.
        with without_compiler(), np.errstate(all="ignore"):
            return function(*values)

    return evaluate


@node_rewriter([OpFromGraph])
def _inline(_: FunctionGraph, node: Apply) -> list[TensorVariable]:
    """An inner graph, as in `pt.pad`, would otherwise be run once for each draw."""
    given = dict(zip(node.op.inner_inputs, node.inputs, strict=True))
    return clone_replace(node.op.inner_outputs, given)


def batched_function_of(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]
) -> Callable[..., list[Array]]:
    """As `function_of`, with a first axis of draws on every input and output."""
    batches = [pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape)) for one in inputs]
    with without_compiler():
        # Once shapes are folded into constants, few operations need a loop over the draws.
        simple = rewrite_graph(clone_replace(list(outputs)), (), in2out(_inline))
        simple = rewrite_graph(simple, include=("ShapeOpt", "canonicalize"))
        results = vectorize_graph(simple, dict(zip(inputs, batches, strict=True)))
    function = function_of(batches, results)

    def on_block(*values: Array) -> list[Array]:
        # An output that depends on no input has no axis of draws.
        return [
            np.broadcast_to(found, (len(values[0]), *found.shape[found.ndim - one.ndim :]))
            for found, one in zip(map(np.asarray, function(*values)), outputs, strict=True)
        ]

    def evaluate(*values: Array) -> list[Array]:
        starts = range(0, len(values[0]), _BLOCK)
        blocks = [on_block(*(value[i : i + _BLOCK] for value in values)) for i in starts]
        return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]

    return evaluate


class Joined:
    """Tensors and their elements' names, end to end, as a function of `point` on the last axis."""

    def __init__(
        self, point: TensorVariable, parts: Sequence[tuple[TensorVariable, list[str]]]
    ) -> None:
        self.names = name_array(label for _, labels in parts for label in labels)
        self.size = len(self.names)
        self._function = batched_function_of([point], [part.ravel() for part, _ in parts])

    def __call__(self, points: Array) -> Array:
        found = np.hstack(self._function(points.reshape(-1, points.shape[-1])), dtype=float)
        return found.reshape(*points.shape[:-1], self.size)
