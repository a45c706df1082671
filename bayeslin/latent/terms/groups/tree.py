"""A grouped fit's tree for ArviZ: `w` as `posterior_` has it, and the twin's free variables."""

import numpy as np

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin.inference.tree import MAX_CELLS, Contents, TreeVariable, draws_of
from bayeslin.latent.terms.groups.description import GroupedRegression
from bayeslin.latent.terms.groups.effects import SampledEffects
from bayeslin.latent.terms.groups.factors import variable_prefixes
from bayeslin.latent.terms.groups.predictor import GroupedPredictor
from bayeslin.latent.terms.groups.term import group_terms
from bayeslin.latent.tree import by_row


def contents(
    fit: GroupedPredictor, random_state: Seed, data: tuple[GroupedRegression, Array] | None
) -> Contents:
    """`data` is the fit's model on its training rows, and their positions in the user's X."""
    points, tree, rng = draws_of(fit.weights, random_state)
    covariance, design, fixed = fit.covariance, fit.design, fit.term.fixed
    if len(points) * (count := covariance.levels @ covariance.widths) > MAX_CELLS:
        raise ValueError(
            f"to_arviz holds every group's effect under every draw, and these {count:,} would need "
            f"{16 * count * len(points) / 1e9:,.1f} GB. Use posterior_.sample and group_effects_."
        )
    draws = fit.effects if tree.stats else fit.draws(len(points), generator(rng))
    assert isinstance(draws, SampledEffects)
    reported = covariance.reported(draws.roots)
    tree.coords |= {"parameter": list(fixed.names)}
    found = {
        "w": TreeVariable(("parameter",), fixed.report(draws.w)),
        "beta": TreeVariable(("parameter",), draws.w),
    }
    log_sds, z = np.split(draws.theta, [covariance.term_count], axis=1)
    log_prior, of_theta = {}, covariance.log_priors(draws.theta)
    groups = group_terms(design)
    names = variable_prefixes([group.name for group in groups])
    for name, group, own, block in zip(
        names, groups, covariance.places, covariance.blocks, strict=True
    ):
        dims, scales = (f"{name}_level", f"{name}_term"), 1 / np.diag(covariance.basis)[block]
        tree.coords |= {dims[0]: group.level_names, dims[1]: group.term_names}
        effects = draws.u[:, own] @ draws.roots[:, block, block].mT
        sds, at = np.exp(log_sds[:, block]) / scales, ""
        found[f"{name}_sd"] = TreeVariable(dims[1:], reported[:, block])
        found[f"{name}_unit"] = TreeVariable(dims, draws.u[:, own])
        found[f"{name}_effect"] = TreeVariable(dims, effects @ covariance.basis[block, block].T)
        if np.triu(covariance.basis[block, block], 1).any():
            at = "_at_mean"
            found[f"{name}_sd{at}"] = TreeVariable(dims[1:], sds)
            found[f"{name}_effect{at}"] = TreeVariable(dims, effects / scales)
        of_sds = of_theta[:, block] - np.log(sds)
        log_prior[f"{name}_sd{at}"] = TreeVariable((), of_sds.sum(axis=1))
        pairs = np.flatnonzero(np.isin(covariance.pairs[0], np.arange(block.start, block.stop)))
        if pairs.size:
            places, by_pair = covariance.term_count + pairs, (f"{name}_pair",)
            tree.coords[by_pair[0]] = list(covariance.names[places])
            shares = (1 + np.tanh(z[:, pairs])) / 2
            found[f"{name}_corr"] = TreeVariable(by_pair, reported[:, places])
            found[f"{name}_vine"] = TreeVariable(by_pair, shares)
            of_shares = of_theta[:, places] - np.log(2 * shares * (1 - shares))
            log_prior[f"{name}_vine"] = TreeVariable((), of_shares.sum(axis=1))
    tree.groups["posterior"] = found
    if data is not None:
        model, positions = data
        terms, predicted = by_row(
            model.rows,
            lambda rows: fit.log_proba_under(draws, rows.X),
            len(fit.classes),
            len(points),
            rng,
        )
        tree.add_rows(positions, model.rows.labels, model.rows.weights, {"y": terms}, predicted)
        beta = TreeVariable((), model.mixed.gaussian_prior.log_densities(draws.w))
        tree.groups["log_prior"] = {"beta": beta, **log_prior}
    return tree
