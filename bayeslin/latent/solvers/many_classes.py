"""Softmax sums for more classes than columns, which make no matrix of scores by scores per row.

A row's curvature is Σₖ pₖcₖcₖᵀ − eeᵀ, where cₖ are the contrasts and e = Σₖ pₖcₖ. Summed over
rows, the first part needs only a small matrix per class, and the second is one matrix product.
"""

from functools import partial

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.data.design import Design
from bayeslin.data.products import scores_of
from bayeslin.data.rows import Rows, rows_per_large_sum
from bayeslin.inference.newton import Expansion
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.likelihoods.base import Likelihood

_FEW_SCORES = 8


def has_many_classes(model: DenseSolver) -> bool:
    return model.score_count > max(model.design.width, _FEW_SCORES)


def expand_likelihood(model: DenseSolver, point: Array) -> Expansion:
    sums = partial(_expansion, model.design, model.likelihood, point)
    value, gradient, by_class, precision = _total(model, sums)
    contrasts, width = model.likelihood.contrasts, model.design.width
    blocks = precision.reshape((model.score_count, width) * 2)
    for j in range(model.score_count):
        blocks[j] += np.tensordot(contrasts * contrasts[:, [j]], by_class, (0, 0)).swapaxes(0, 1)
    return Expansion(value, gradient.ravel(), precision)


def third_order(model: DenseSolver, point: Array, root: Array) -> Array:
    """Σⱼₖ (∂³ ln p(t | w) / ∂wᵢ∂wⱼ∂wₖ) Sⱼₖ for each weight i, where S = root rootᵀ."""
    class_roots = model.likelihood.contrasts @ root.reshape(model.score_count, -1)
    class_roots = class_roots.reshape(len(class_roots), model.design.width, -1)
    by_class = class_roots @ class_roots.mT
    sums = partial(_third_order, model.design, model.likelihood, point, root, by_class)
    return _total(model, sums)[0].ravel()


def _total(model: DenseSolver, sums: partial) -> tuple:
    made = max(model.size, model.design.width**2)
    return model.rows.total(sums, made=made, least=rows_per_large_sum(model.size))


def _expansion(design: Design, likelihood: Likelihood, point: Array, block: Rows) -> tuple:
    phi, contrasts = design.matrix(block.X), likelihood.contrasts
    scores = scores_of(phi, point)
    value, slope = likelihood.total_and_slopes(scores, block.labels, block.weights)
    p = np.exp(likelihood.log_proba(scores))
    by_class = np.tensordot(block.weights * p.T, phi[:, :, None] * phi[:, None], 1)
    expected = _on_weights(p @ contrasts, phi * np.sqrt(block.weights)[:, None])
    outer = expected.T @ expected
    return value, (block.weights * slope.T) @ phi, by_class, np.negative(outer, out=outer)


def _third_order(
    design: Design, likelihood: Likelihood, point: Array, root: Array, by_class: Array, block: Rows
) -> tuple[Array]:
    phi, contrasts = design.matrix(block.X), likelihood.contrasts
    p = np.exp(likelihood.log_proba(scores_of(phi, point)))
    expected = p @ contrasts
    # `Softmax.third_order`, with (cₖ − e)ᵀV(cₖ − e) multiplied out so that V is never formed.
    own = np.tensordot(phi[:, :, None] * phi[:, None], by_class, ((1, 2), (1, 2)))
    spread = (_on_weights(expected, phi) @ root @ root.T).reshape(*expected.shape, -1)
    cross = np.vecdot(spread, phi[:, None])
    shares = p * (own - 2 * cross @ contrasts.T + np.vecdot(cross, expected)[:, None])
    terms = shares.sum(axis=1, keepdims=True) * expected - shares @ contrasts
    return ((block.weights * terms.T) @ phi,)


def _on_weights(per_score: Array, phi: Array) -> Array:
    """Each row's Kronecker product, in the order of the weights."""
    return (per_score[:, :, None] * phi[:, None]).reshape(len(phi), -1)
