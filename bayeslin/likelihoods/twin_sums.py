"""The softmax log likelihood and its gradient as PyTensor operations, for NUTS.

A run takes tens of thousands of gradients. These loops are cheaper than the graph that PyTensor
derives: they need no exponential for class 0, and few logarithms.
"""

import math
import zlib
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from bayeslin._util.arrays import Array

# Sums may be reordered, so that the processor can take several rows at once.
_compiled = numba.njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
# So many cells of Φ stay in the processor's cache between the scores and the gradient.
_BLOCK_CELLS = 2**15
# The Taylor series of eˣ, which is exact to rounding for |x| ≤ ½ ln 2.
_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


@_compiled
def softmax_sum(
    w: Array, offsets: Array, phi: Array, labels: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Σ ln p(t | w) (4.108), counting each row by its weight, and its gradients (4.109).

    `w` is (class, term) for the classes after class 0, whose score is 0. `phi` is (term, row).
    Logistic regression is the two-class case. Its `offsets`, unless empty, carry group effects.
    """
    value, gradient, step = 0.0, np.zeros(w.shape), max(_BLOCK_CELLS // max(len(phi), 1), 512)
    slopes = offsets.copy()
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        value += _add_block(w, slopes[rows], phi, rows, labels[rows], weights[rows], gradient)
    return np.array(value), gradient, slopes


@_compiled
def whitened_sum(
    z: Array, w: Array, w_slope: Array, u: Array, u_slope: Array, *rows: Array
) -> tuple[Array, Array]:
    """`softmax_sum` at `w` + `w_slope` z, less ½ |`u` + `u_slope` z|², and its gradient in z.

    That is a Gaussian prior's whole posterior. On a small table, a graph of it is half as fast.
    """
    w, u = _affine(w, w_slope, z), _affine(u, u_slope, z)
    value, by_w, _ = softmax_sum(w.reshape(-1, len(rows[0])), np.empty(0), *rows)
    gradient = np.zeros(len(z))
    for slope, pulls in (w_slope, by_w.ravel()), (u_slope, -u):
        for i in range(len(pulls)):
            for j in range(len(z)):
                gradient[j] += pulls[i] * slope[i, j]
    return np.array(value.item() - (u**2).sum() / 2), gradient


@_compiled
def _affine(start: Array, slope: Array, z: Array) -> Array:
    result = np.empty(len(start))
    for i in range(len(start)):
        total = start[i]
        for j in range(len(z)):
            total += slope[i, j] * z[j]
        result[i] = total
    return result


@_compiled
def _add_block(
    w: Array, offsets: Array, phi: Array, block: slice, labels: Array, weights: Array, out: Array
) -> float:
    """These rows' value. Their gradient is added to `out`, and their slopes replace `offsets`."""
    classes, rows = len(w), len(labels)
    # The scores, then their exponentials, and last t − y.
    table = np.zeros((classes, rows))
    for n in range(len(offsets)):
        table[0, n] = offsets[n]
    own, shift, normaliser = np.zeros(rows), np.zeros(rows), np.empty(rows)
    fours = len(phi) // 4 * 4
    for k in range(classes):
        # Four columns at once, which memory delivers sooner than one after another.
        for j in range(0, fours, 4):
            a, b, c, d = phi[j][block], phi[j + 1][block], phi[j + 2][block], phi[j + 3][block]
            wa, wb, wc, wd = w[k, j], w[k, j + 1], w[k, j + 2], w[k, j + 3]
            for n in range(rows):
                table[k, n] += wa * a[n] + wb * b[n] + wc * c[n] + wd * d[n]
        for term in range(fours, len(phi)):
            column, weight = phi[term][block], w[k, term]
            for n in range(rows):
                table[k, n] += weight * column[n]
        for n in range(rows):
            own[n] += (labels[n] == k + 1) * table[k, n]
            # Only a row whose exponentials could overflow is shifted.
            shift[n] = max(shift[n], table[k, n] - 200)
    for n in range(rows):
        normaliser[n] = math.exp(-shift[n]) if shift[n] else 1.0
    for k in range(classes):
        for n in range(rows):
            table[k, n] = _exp(table[k, n] - shift[n])
            normaliser[n] += table[k, n]

    for k in range(classes):
        for n in range(rows):
            table[k, n] = weights[n] * ((labels[n] == k + 1) - table[k, n] / normaliser[n])
        for term in range(len(phi)):
            column, total = phi[term][block], 0.0
            for n in range(rows):
                total += table[k, n] * column[n]
            out[k, term] += total
    for n in range(len(offsets)):
        offsets[n] = table[0, n]
    value = -_sum_of_logs(normaliser, weights)
    for n in range(rows):
        value += weights[n] * (own[n] - shift[n])
    return value


@_compiled
def _exp(x: float) -> float:
    """eˣ = 2ᵏ eʳ, for x up to 700. Unlike `math.exp`, it can be taken of several rows at once."""
    x = max(x, -700.0)
    k = np.floor(x * (1 / math.log(2)) + 0.5)
    r, series = x - k * math.log(2), 0.0
    for coefficient in _SERIES:
        series = series * r + coefficient
    # The bits of the double 2ᵏ.
    return series * np.int64((np.int32(k) + 1023) << 52).view(np.float64)


@_compiled
def _sum_of_logs(factors: Array, weights: Array) -> float:
    """Σ w ln f, for f from 1 to 1e100. Rows of weight 1 share the logarithm of their product."""
    total, product = 0.0, 1.0
    for n in range(len(factors)):
        if weights[n] == 1:
            product *= factors[n]
        else:
            total += weights[n] * math.log(factors[n])
        if product > 1e200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


class SoftmaxSum(Op):
    """`softmax_sum` in a graph. Its value can be differentiated once, in `w` and the offsets."""

    __props__ = ()
    code: Any = staticmethod(softmax_sum)
    gradients: tuple[Any, ...] = (pt.dmatrix, pt.dvector)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [kind() for kind in (pt.dscalar, *self.gradients)])

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        for output, value in zip(outputs, self.code(*inputs), strict=True):
            output[0] = value

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        found = [cotangents[0] * gradient for gradient in outputs[1:]]
        return found + [grad_not_implemented(self, *at) for at in enumerate(inputs)][len(found) :]

    # Its name under PyMC 5.
    L_op = pullback


class WhitenedSum(SoftmaxSum):
    """`whitened_sum` in a graph."""

    code, gradients = staticmethod(whitened_sum), (pt.dvector,)


@register_funcify_default_op_cache_key(SoftmaxSum)
def _for_numba(op: SoftmaxSum, **_: Any) -> tuple[Any, int]:
    # The number joins the key of PyTensor's compile cache, which must not outlive the code.
    return op.code, zlib.crc32(Path(__file__).read_bytes())
