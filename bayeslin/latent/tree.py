"""A fit's tree for ArviZ. The rows' groups are common, and a term adds its own variables.

Those of a regression are `w`, in the user's units, and the twin's free variable `beta`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, Seed, row_slices
from bayeslin._util.messages import warn
from bayeslin.data.products import scores_of
from bayeslin.data.rows import Rows
from bayeslin.inference.joint import Request
from bayeslin.inference.tree import Contents, TreeVariable, draw_labels, draws_of
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.term import CutPoints, log_gap_prior
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.terms.default_priors import DefaultPrior
from bayeslin.latent.terms.priors import GaussianPrior, WeightPrior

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
    log_prior = variables(fit, draws, tree, rng)
    if data is not None:
        model, positions = data

        def log_proba(rows: Rows) -> Array:
            return model.likelihood.log_proba(rows.add_offset(scores_of(model.phi(rows), draws)))

        terms, predicted = by_row(model.rows, log_proba, len(model.classes), len(draws), rng)
        tree.add_rows(positions, model.rows.labels, model.rows.weights, {"y": terms}, predicted)
        tree.groups["log_prior"] = {name: TreeVariable((), v) for name, v in log_prior.items()}
    return tree


def coefficients(
    prior: WeightPrior, fit: LatentPredictor, draws: Array, tree: Contents, rng: np.random.Generator
) -> dict[str, Array]:
    terms, runs = zip(*fit.term.draws_in_full(Request(draws, (), rng)), strict=True)
    fit, draws = replace(fit, term=terms[0]), np.vstack([run.points for run in runs])
    own, gaps = np.split(draws, [fit.likelihood.contrasts.shape[1] * fit.design.width], axis=1)
    beta = _beta(fit, prior, own, rng)
    if isinstance(prior, DefaultPrior) and prior.mixing:
        # The twin's free variable is then the independent part.
        beta = prior.unmixed(beta - prior.mean)
        prior = GaussianPrior(0 * prior.mean, prior.sds**2)
    tree.coords["parameter"] = list(fit.parameter_names)
    tree.groups["posterior"] = {"w": TreeVariable(("parameter",), fit.to_user_units(draws))}
    log_prior = {"beta": _log_prior(prior, beta)}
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


def by_row(
    every: Rows,
    log_proba_of: Callable[[Rows], Array],
    classes: int,
    draws: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """ln p(t | w) and a new label, each as (draws, rows)."""
    terms = np.empty((draws, len(every)))
    predicted = np.empty(terms.shape, dtype=np.int32)
    for rows in row_slices(len(every), draws * classes, LARGE_BLOCK_CELLS):
        block = every.take(rows)
        log_proba = log_proba_of(block)
        terms[:, rows] = log_proba[np.arange(len(block)), block.labels].T
        predicted[:, rows] = draw_labels(np.exp(log_proba), rng)
    return terms, predicted


def for_twin(
    model: Regression,
    fit: LatentPredictor,
    prior: WeightPrior,
    in_batches: bool,
) -> Regression:
    """`model`, such that the fit's `beta` means the same in its twin; or else with a warning."""
    ours, theirs = model.design, fit.design
    if in_batches and ours.columns.names == theirs.columns.names:
        # The first batch fixed the standardisation, and with it an "auto" prior.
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
