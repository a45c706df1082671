"""PyTensor graphs as functions that NumPy evaluates, so that nothing waits for a compiler."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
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
from pytensor.tensor import TensorConstant, TensorVariable

from bayeslin._util.arrays import Array, name_array
from bayeslin.inference.compiled import pytensor_flags

# A block of draws times the largest array of data has at most this many numbers.
_BLOCK_CELLS, _MOST_IN_BLOCK = 2**21, 500
# NumPy takes 32 operands at most, with the result.
_MOST_TERMS = 30

# Or PyTensor would start a compiler, only to fold constants or to run an inner graph.
without_compiler = partial(pytensor_flags, cxx="", mode="FAST_COMPILE")


def shared_values(outputs: Sequence[TensorVariable]) -> dict[SharedVariable, Array]:
    """Each `pm.Data` and length of a dimension that these depend on, with its present value."""
    found = (v for v in graph_inputs(outputs) if isinstance(v, SharedVariable))
    return {v: v.get_value() for v in found if hasattr(v.type, "dtype")}


def substituted(outputs: Sequence[Any], given: Mapping[Any, TensorVariable]) -> list[Any]:
    """Copies of these graphs with `given` in place, and constants for the rest of their data.

    They are in plain tensors, which alone have gradients and run on NumPy.
    """
    data = {v: pt.constant(value, dtype=v.dtype) for v, value in shared_values(outputs).items()}
    new = {variable: like(variable, tensor) for variable, tensor in (data | {**given}).items()}
    with without_compiler():
        copies = clone_replace(list(outputs), new, rebuild_strict=False)
        plain = [copy.values if _has_dims(copy) else copy for copy in copies]
        if not any(map(_has_dims, ancestors(plain))):
            return plain
        return rewrite_graph(clone_replace(plain), include=("lower_xtensor",))


def _has_dims(variable: Any) -> bool:
    """Whether this is one of the labelled tensors of `pymc.dims`."""
    return hasattr(variable.type, "dims")


def like(variable: Any, tensor: TensorVariable) -> Any:
    """A plain tensor, with the dimensions of `variable` if it has any."""
    if not _has_dims(variable):
        return tensor
    from pytensor.xtensor import as_xtensor

    return as_xtensor(tensor, dims=variable.type.dims)


@node_rewriter([pt.add, pt.mul])
def _split(_: FunctionGraph, node: Apply) -> list[TensorVariable] | None:
    if len(terms := node.inputs) <= _MOST_TERMS:
        return None
    return [node.op(node.op(*terms[:_MOST_TERMS]), *terms[_MOST_TERMS:])]


def function_of(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]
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
    # From PyTensor 3 on, that graph is frozen, and makes its own copies.
    if bind := getattr(node.op.fgraph, "bind", None):
        return bind(given)
    return clone_replace(node.op.inner_outputs, given)


def simplified(outputs: Sequence[TensorVariable]) -> list[TensorVariable]:
    """Once shapes are folded into constants, few operations need a loop over the draws."""
    with without_compiler():
        flat = rewrite_graph(clone_replace(list(outputs)), (), in2out(_inline))
        return rewrite_graph(flat, include=("ShapeOpt", "canonicalize"))


def batched_function_of(
    inputs: Sequence[TensorVariable], outputs: Sequence[TensorVariable]
) -> Callable[..., list[Array]]:
    """As `function_of`, with a first axis of draws on every input and output."""
    batches = {one: pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape)) for one in inputs}
    simple = simplified(outputs)
    with without_compiler():
        function = function_of(list(batches.values()), vectorize_graph(simple, batches))
    sizes = [v.data.size for v in graph_inputs(simple) if isinstance(v, TensorConstant)]
    step = int(np.clip(_BLOCK_CELLS // max([1, *sizes]), 1, _MOST_IN_BLOCK))

    def on_block(*values: Array) -> list[Array]:
        # An output that depends on no input has no axis of draws.
        return [
            np.broadcast_to(found, (len(values[0]), *found.shape[found.ndim - one.ndim :]))
            for found, one in zip(map(np.asarray, function(*values)), outputs, strict=True)
        ]

    def evaluate(*values: Array) -> list[Array]:
        starts = range(0, len(values[0]), step)
        blocks = [on_block(*(value[i : i + step] for value in values)) for i in starts]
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
