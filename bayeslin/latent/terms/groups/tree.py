"""What group terms add to a fit's tree for ArviZ: the effects, and the twin's free variables."""

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.tree import Contents, TreeVariable
from bayeslin.latent.terms.groups.factors import variable_prefixes
from bayeslin.latent.terms.groups.term import WithGroups, group_terms


def add_groups(term: WithGroups, draws: Array, tree: Contents) -> dict[str, Array]:
    """From draws in full. Returns the ln prior of the sds and correlations."""
    (_, theta, u), covariance, groups = term.split(draws), term.covariance, group_terms(term.design)
    roots, reported, of_theta = (
        f(theta) for f in (covariance.root, covariance.reported, covariance.log_priors)
    )
    found, log_prior = tree.groups["posterior"], {}
    names = variable_prefixes([group.name for group in groups])
    for name, group, (own, block) in zip(names, groups, covariance.factors, strict=True):
        dims, per_sd = (f"{name}_level", f"{name}_term"), np.diag(covariance.basis)[block]
        tree.coords |= {dims[0]: group.level_names, dims[1]: group.term_names}
        effects = u[:, own] @ roots[:, block, block].mT
        sds, at = np.exp(theta[:, block]) * per_sd, ""
        found[f"{name}_sd"] = TreeVariable(dims[1:], reported[:, block])
        found[f"{name}_unit"] = TreeVariable(dims, u[:, own])
        found[f"{name}_effect"] = TreeVariable(dims, effects @ covariance.basis[block, block].T)
        if np.triu(covariance.basis[block, block], 1).any():
            at = "_at_mean"
            found[f"{name}_sd{at}"] = TreeVariable(dims[1:], sds)
            found[f"{name}_effect{at}"] = TreeVariable(dims, effects * per_sd)
        log_prior[f"{name}_sd{at}"] = (of_theta[:, block] - np.log(sds)).sum(axis=1)
        pairs = np.flatnonzero(np.isin(covariance.pairs[0], np.r_[block]))
        if pairs.size:
            places, by_pair = covariance.term_count + pairs, (f"{name}_pair",)
            tree.coords[by_pair[0]] = list(covariance.names[places])
            shares = (1 + np.tanh(theta[:, places])) / 2
            found[f"{name}_corr"] = TreeVariable(by_pair, reported[:, places])
            found[f"{name}_vine"] = TreeVariable(by_pair, shares)
            of_shares = of_theta[:, places] - np.log(2 * shares * (1 - shares))
            log_prior[f"{name}_vine"] = of_shares.sum(axis=1)
    return log_prior
