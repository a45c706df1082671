"""A fit's tree for ArviZ. The rows' groups are common, and a term adds its own variables.

Those of a regression are `w`, in the user's units, and the twin's free variable `beta`. A Gaussian
process has the rows' scores `f`, and its twin's free variable.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
from scipy import linalg, stats
from scipy.cluster.vq import vq

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.inference.tree import MAX_CELLS, Contents, TreeVariable, draw_labels, draws_of
from bayeslin.latent.hyper.mixture import MixturePosterior, cell_means
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.term import CutPoints, log_gap_prior
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.scores import log_terms_by_run
from bayeslin.latent.terms.default_priors import DefaultPrior
from bayeslin.latent.terms.groups.factors import variable_prefixes
from bayeslin.latent.terms.groups.term import WithGroups, group_terms
from bayeslin.latent.terms.kernel.basis import KernelBasis
from bayeslin.latent.terms.kernel.term import KernelTerm
from bayeslin.latent.terms.priors import GaussianPrior, WeightPrior
from bayeslin.latent.terms.smooth.penalty import Penalty
from bayeslin.latent.terms.with_sds import WithSds

# Puts the posterior's variables in the tree, given draws of the weights. Returns their ln prior.
Variables = Callable[[LatentPredictor, Array, Contents, np.random.Generator], dict[str, Array]]


def contents(
    fit: LatentPredictor,
    variables: Variables,
    random_state: Seed,
    data: tuple[Regression, Array] | None = None,
) -> Contents:
    """`data` is the fit's model on its training rows, and their positions in the user's X."""
    draws, tree, rng = draws_of(fit.weights, random_state)
    if fit.traits.has_sds:
        _refuse_too_many_effects(fit, len(draws))
        if fit.smooths and isinstance(fit.weights, MixturePosterior):
            draws = _at_own_sds(fit.smooths, fit.weights, draws)
        runs = fit.draws_in_full(fit.drawn.pooled if fit.drawn else draws, rng)
        draws = np.vstack([points for _, points in runs])
    log_prior = variables(fit, draws, tree, rng)
    if data is not None:
        every, terms, predicted = data[0].given_rows, [], []
        for rows, log_proba in log_terms_by_run(fit.term, fit.likelihood, every, draws):
            terms.append(log_proba[np.arange(len(rows)), rows.labels].T)
            predicted.append(draw_labels(np.exp(log_proba), rng).astype(np.int32))
        found = {"y": np.hstack(terms)}, np.hstack(predicted)
        tree.add_rows(data[1], every.labels, every.weights, *found)
        tree.groups["log_prior"] = {name: TreeVariable((), v) for name, v in log_prior.items()}
    return tree


def _at_own_sds(penalty: Penalty, q: MixturePosterior, draws: Array) -> Array:
    """A cell of θ has one spread for the bends, though near zero its sds differ many times over.

    No score feels that, but the bends over their sd would. So each draw takes its own sd's prior.
    """
    log_sds, places = penalty.owners - penalty.size, penalty.places
    usual = cell_means(np.exp(2 * q.points[:, log_sds]), q.weights, q.cells)
    variances = np.square(q.roots[:, places]).sum(axis=2)
    # The rows' share of the precision shows only where the prior is wide.
    of_rows, is_wide = 1 / variances - 1 / usual, usual >= np.median(usual, axis=0)
    of_rows = of_rows.clip(0, np.max(of_rows, axis=0, where=is_wide, initial=0))
    cells = q.cells[vq(draws[:, len(q.slope) :], q.points)[0]]
    factors = (variances[cells] * (of_rows[cells] + np.exp(-2 * draws[:, log_sds]))) ** -0.5
    centres, draws = q.centres[:, places][cells], draws.copy()
    draws[:, places] = centres * factors.clip(max=1) + (draws[:, places] - centres) * factors
    return draws


def _refuse_too_many_effects(fit: LatentPredictor, draws: int) -> None:
    count = fit.term.covariance.effect_count if isinstance(fit.term, WithGroups) else 0
    if draws * count > MAX_CELLS:
        raise ValueError(
            f"to_arviz holds every group's effect under every draw, and these {count:,} would need "
            f"{16 * count * draws / 1e9:,.1f} GB. Use posterior_.sample and group_effects_."
        )


def coefficients(
    prior: WeightPrior, fit: LatentPredictor, draws: Array, tree: Contents, rng: np.random.Generator
) -> dict[str, Array]:
    if isinstance(term := fit.term, WithSds):
        fixed, every, draws = term.fixed, draws, draws[:, : term.fixed.size]
    else:
        terms, runs = zip(*fit.draws_in_full(draws, rng), strict=True)
        fixed, draws = terms[0], np.vstack(runs)
    fit = replace(fit, term=fixed)
    own, gaps = np.split(draws, [fit.likelihood.contrasts.shape[1] * fit.design.width], axis=1)
    beta = _beta(fit, prior, own, rng)
    if isinstance(prior, DefaultPrior) and prior.mixing:
        # The twin's free variable is then the independent part.
        beta = prior.unmixed(beta - prior.mean)
        prior = GaussianPrior(0 * prior.mean, prior.sds**2)
    tree.coords["parameter"] = list(fit.parameter_names)
    tree.groups["posterior"] = {"w": TreeVariable(("parameter",), fit.to_user_units(draws))}
    log_prior = _add_groups(term, every, tree) if isinstance(term, WithGroups) else {}
    if isinstance(term, WithSds) and (penalty := term.smooths):
        # In the twin's `beta`, a smooth's bends are standard normal.
        log_sds, beta = every[:, term.size - penalty.size : term.size], beta.copy()
        beta[:, 0, penalty.places] *= np.exp(-log_sds)[:, penalty.owners]
        tree.coords["smooth"] = list(penalty.labels)
        tree.groups["posterior"]["smooth_sd"] = TreeVariable(("smooth",), np.exp(log_sds))
        log_prior["smooth_sd"] = penalty.log_prior(log_sds) - log_sds.sum(axis=1)
    log_prior["beta"] = _log_prior(prior, beta)
    if isinstance(fit.term, CutPoints):
        tree.coords |= {"term": list(fit.design.names), "gap": list(range(gaps.shape[1]))}
        tree.groups["posterior"]["beta"] = TreeVariable(("term",), beta[:, 0])
        if gaps.size:
            tree.groups["posterior"]["gaps"] = TreeVariable(("gap",), gaps)
            log_prior["gaps"] = log_gap_prior(gaps, fit.likelihood)
    elif len(fit.classes) == 2:
        tree.groups["posterior"]["beta"] = TreeVariable(("parameter",), beta[:, 0])
    else:
        # "parameter" already runs over every class's weights.
        tree.coords |= {"class": list(fit.classes), "term": list(fit.design.names)}
        tree.groups["posterior"]["beta"] = TreeVariable(("class", "term"), beta)
    return log_prior


def _beta(
    fit: LatentPredictor, prior: WeightPrior, draws: Array, rng: np.random.Generator
) -> Array:
    """The weights that the prior is on, as (draws, 1 or classes, terms)."""
    classes = len(fit.likelihood.contrasts)
    beta = draws.reshape(len(draws), -1, fit.design.width)
    only_contrasts = classes > 2 and beta.shape[1] < classes
    if only_contrasts:
        beta = fit.likelihood.contrasts @ beta
    if not prior.standardize:
        beta = fit.design.to_user_units(beta)
    if only_contrasts and isinstance(prior, GaussianPrior):
        # The data say nothing of the classes' average weights, which keep their prior.
        root = prior.root()
        noise = rng.standard_normal((root.shape[0], len(draws))).T / np.sqrt(classes)
        noise = noise * root if root.ndim == 1 else noise @ root.T
        beta = beta + (prior.location + noise)[:, None]
    return beta


def _log_prior(prior: WeightPrior, beta: Array) -> Array:
    scales, gaps = prior.root(), beta - prior.location
    if scales.ndim == 1:
        unit = gaps / scales
    else:
        unit, scales = gaps @ prior.whitening()[1].T, np.diag(scales)
    return (prior.unit_terms(unit)[0] - np.log(scales)).sum(axis=(1, 2))


def _add_groups(term: WithGroups, draws: Array, tree: Contents) -> dict[str, Array]:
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


def scores(
    fit: LatentPredictor, z: Array, tree: Contents, rng: np.random.Generator
) -> dict[str, Array]:
    term = cast(KernelTerm, fit.term)
    basis = term.basis
    f = term.report(z)
    tree.coords["row"] = term.positions
    if basis.rows is not None:
        name, dim, rotated = "f_rotated_", "row", _rotated(basis, term.inputs, f, rng)
    else:
        name, dim = "u_rotated_", "point"
        rotated = _rotated(basis, basis.points, z @ basis.lower.T, rng)
    tree.groups["posterior"] = {"f": TreeVariable(("row",), f), name: TreeVariable((dim,), rotated)}
    return {name: stats.norm.logpdf(rotated).sum(axis=1)}


def _rotated(basis: KernelBasis, points: Array, f: Array, rng: np.random.Generator) -> Array:
    """The twin's standard normal variable, for draws of the scores at these points."""
    jitter = basis.jitter
    lower = linalg.cholesky(basis.kernel(points) + jitter * np.eye(len(points)), lower=True)
    jittered = f + np.sqrt(jitter) * rng.standard_normal(f.shape)
    return linalg.solve_triangular(lower, jittered.T, lower=True).T


def for_twin(
    model: Regression,
    fit: LatentPredictor,
    prior: WeightPrior,
    in_batches: bool,
) -> Regression:
    """`model`, such that the fit's `beta` means the same in its twin; or else with a warning."""
    ours, theirs = model.design, fit.design
    if in_batches and ours.columns.names == theirs.columns.names:
        # Earlier batches fixed the standardisation, and with it an "auto" prior.
        return replace(model, design=theirs, prior=prior)
    if prior.standardize and np.array_equal(ours.names, theirs.names):
        gaps = np.maximum(abs(ours.centre - theirs.centre), abs(ours.scale - theirs.scale))
        if (gaps > 1e-6 * theirs.scale).any():
            warn(
                "These are not the rows of the fit, so this model standardises the columns "
                "differently, and the draws of to_arviz() do not apply to it. To predict new rows "
                "from them, pass the training rows here and the new ones to pm.set_data."
            )
        elif isinstance(model.prior, DefaultPrior):
            # A stored fit's "auto" may have meant another prior than today's.
            return replace(model, design=replace(theirs, columns=ours.columns), prior=prior)
    return model
