"""What smooths add to a fit's tree for ArviZ: their twin's `smooth_sd`, and its `beta`."""

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.tree import Contents, TreeVariable
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.terms.smooth.penalty import Penalty

_GRID = np.arange(-12, 12, 0.02)


def with_smooth_sds(tree: Contents, fit: LatentPredictor) -> Contents:
    """`tree` is that of the model in which every sd is 1."""
    if fit.smooths is None:
        return tree
    penalty = Penalty.of(fit.design, fit.likelihood.logits_per_unit)
    posterior, log_sds = tree.groups["posterior"], fit.smooths.log_sds
    beta = posterior["beta"].values.copy()
    bends = beta[:, penalty.places]
    if log_sds.ndim == 2:
        # Only chains and a point have a θ for each of the tree's draws.
        log_sds = _given_bends(penalty, bends)
    log_sds = np.resize(log_sds, (len(beta), penalty.size))
    beta[:, penalty.places] = units = bends * np.exp(-log_sds)[:, penalty.owners]
    tree.coords["smooth"] = list(penalty.labels)
    posterior["beta"] = posterior["beta"]._replace(values=beta)
    posterior["smooth_sd"] = TreeVariable(("smooth",), np.exp(log_sds))
    if log_prior := tree.groups.get("log_prior"):
        of_beta = log_prior["beta"].values + (bends**2 - units**2).sum(axis=1) / 2
        log_prior["beta"] = TreeVariable((), of_beta)
        log_prior["smooth_sd"] = TreeVariable((), penalty.log_prior(log_sds) - log_sds.sum(axis=1))
    return tree


def _given_bends(penalty: Penalty, bends: Array) -> Array:
    """A draw of θ for each draw of the bends. Given those, the data say no more about it."""
    rng, found = np.random.default_rng(0), []
    for j in range(penalty.size):
        own = bends[:, penalty.owners == j]
        heights = penalty.log_prior(_GRID[:, None]) - own.shape[1] * _GRID
        heights = heights - np.outer(np.vecdot(own, own), np.exp(-2 * _GRID)) / 2
        mass = np.exp(heights - heights.max(axis=1, keepdims=True)).cumsum(axis=1)
        found.append(_GRID[(mass < mass[:, -1:] * rng.random((len(own), 1))).sum(axis=1)])
    return np.column_stack(found)
