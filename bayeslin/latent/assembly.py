"""From a regression's settings and rows to its model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, is_rounding, name_array
from bayeslin._util.messages import listing
from bayeslin.data.centred_design import CentredDesign, Mixing
from bayeslin.data.design import Design, feature_names
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.formulas.monomials import are_products, multiplied_numbers
from bayeslin.latent import tree
from bayeslin.latent.centring import centred_basis
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.hyper.evidence_scale import by_evidence
from bayeslin.latent.limits import refuse_too_large
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.model import Ordinal
from bayeslin.latent.terms.default_priors import DefaultPrior, has_few_rows, weak_prior
from bayeslin.latent.terms.groups.factors import check_two_classes
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.term import factors_in, group_terms
from bayeslin.latent.terms.priors import StudentTPrior, WeightPrior
from bayeslin.latent.terms.smooth.penalty import Penalty, check_smooths, with_smooths
from bayeslin.latent.terms.span.term import SpanTerm
from bayeslin.latent.wide import WideRegression
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.cumulative import Cumulative
from bayeslin.likelihoods.softmax import Softmax


def assemble(
    training: Training, likelihood: Likelihood, setting: Any, intercept: bool, uses_prior: bool
) -> Any:
    """`setting` is what the user passed as `prior=`."""
    _check_prior(setting, training)
    names = ["intercept"] * intercept + feature_names(training.columns)
    in_span = len(names) > len(training.rows) and _may_use_span(training, setting)
    refuse_too_large(training, len(names), in_span)
    design = _design(training, intercept, setting, uses_prior)
    # Constant columns that are left out may leave no more weights than rows.
    is_wide = in_span and design.width > len(training.rows)
    if not _is_users_own(setting):
        basis = with_smooths(centred_basis(design, training.rows), design)
        # A wide fit never forms a Hessian over the columns.
        design = design if is_wide else basis.design_of(design)
    if isinstance(setting, WeightPrior):
        setting.check_order(names)
        kept = np.append(np.arange(int(intercept)), design.kept + intercept)
        prior = setting.restricted(len(names), kept)
    else:
        named = setting if isinstance(setting, Mapping) else {}
        prior = weak_prior(likelihood, design, basis, named, training.rows)
    model = _fixed_part(likelihood, prior, design, training.classes, training.rows, uses_prior)
    if _asks_the_evidence(setting, training, design):
        prior = by_evidence(model, is_wide)
    if training.columns.has_categories:
        root = _root_for_products(prior, design)
        design = replace(design, spare_sd=prior.usual_scale(intercept), spare_root=root)
    model = replace(model, prior=prior, design=design)
    return WideRegression.of(model) if is_wide else _with_sds(model)


def fitted_model(fit: Any, prior: WeightPrior, rows: Rows) -> Any:
    """The model of a fit's predictor and prior, on these rows."""
    rows = replace(rows, offset=fit.design.columns.offsets(rows.X))
    model = _fixed_part(fit.likelihood, prior, fit.design, fit.classes, rows, uses_prior=True)
    if isinstance(fit.term, SpanTerm):
        return WideRegression.of(model, fit.term.span)
    return _with_sds(model, fit)


def on_scales_of(fit: Any, prior: WeightPrior, in_batches: bool, model: Any) -> Any:
    """`model`, such that its twin's variables mean what they do in the fit's tree."""
    fixed = tree.for_twin(model.in_full, fit, prior, in_batches)
    groups = [[(g.name, g.term_names) for g in own.design.columns.groups] for own in (fit, fixed)]
    return _with_sds(fixed, fit if groups[0] == groups[1] else None)


def _root_for_products(prior: WeightPrior, design: Design) -> Mixing | None:
    """Of the prior in the user's units, if terms multiply and it treats all levels alike."""
    are_alike = isinstance(prior, DefaultPrior) and not prior.named
    if not (are_alike and any(len(term) > 1 for term in design.columns.coding.terms)):
        return None
    root = sparse.diags_array(root) if (root := prior.root()).ndim == 1 else root
    root = design.basis.matrix @ root if isinstance(design, CentredDesign) else root
    units = np.append(np.ones(int(design.intercept)), design.scale)
    return Mixing.of(sparse.csr_array(sparse.diags_array(1 / units) @ root))


def _fixed_part(
    likelihood: Likelihood,
    prior: WeightPrior,
    design: Design,
    classes: Array,
    rows: Rows,
    uses_prior: bool,
) -> Regression:
    if isinstance(likelihood, Softmax):
        likelihood = replace(likelihood, all_scores=uses_prior and isinstance(prior, StudentTPrior))
    kind = Ordinal if isinstance(likelihood, Cumulative) else Regression
    return kind(likelihood, prior, design, classes, rows)  # type: ignore[arg-type]


def _with_sds(fixed: Regression, fit: Any = None) -> Any:
    """With the formula's group terms and smooths. A `fit`'s group slopes keep their centres."""
    design, mixed, penalty = fixed.design, None, None
    if design.columns.smooths:
        penalty = Penalty.of(design, fixed.likelihood.logits_per_unit)
        fixed = replace(fixed, prior=penalty.prior_at(fixed.prior, np.zeros(penalty.size)))
    if design.columns.groups:
        mixed = (
            fixed.with_gaps(_mixed(fixed.binary)) if isinstance(fixed, Ordinal) else _mixed(fixed)
        )
        # From zero, rare events or an offset can send a search where the link overflows.
        mixed = replace(mixed, start=fixed.quick_mode().point)
        if fit:
            covariance = replace(mixed.covariance, basis=fit.term.covariance.basis)
            mixed = replace(mixed, covariance=covariance)
    return Hierarchical(fixed, mixed, penalty) if mixed or penalty else fixed


def _mixed(fixed: Regression) -> MixedModel:
    design, rows = fixed.design, fixed.rows.whole()
    if not (prior := fixed.gaussian_prior):
        raise ValueError("Group effects need a Gaussian prior on the coefficients.")
    factors = [
        replace(factor, levels=name_array(group.level_names))
        for factor, group in zip(factors_in(design, rows.X), group_terms(design), strict=True)
    ]
    data = design.matrix(rows.X), rows.labels, factors, rows.weights
    return MixedModel.of(fixed.likelihood, prior, *data, design.columns.offsets(rows.X))


def _check_prior(setting: object, training: Training) -> None:
    if training.columns.smooths:
        check_smooths(training, setting)
    word = setting if isinstance(setting, str) else None
    if training.columns.groups and not training.ranks:
        check_two_classes(len(training.classes))
    if training.columns.groups and word == "evidence":
        raise ValueError("prior='evidence' cannot allow for group effects. Use prior='weak'.")
    if not (word in ("auto", "weak", "evidence") or isinstance(setting, WeightPrior | Mapping)):
        raise ValueError(
            "prior must be 'auto', 'weak', 'evidence', a GaussianPrior or a StudentTPrior, "
            f"or a dict from coefficients' names to GaussianPriors, not {setting!r}."
        )


def _is_users_own(setting: object) -> bool:
    """`sweep` passes the default prior itself, at each scale."""
    return isinstance(setting, WeightPrior) and not isinstance(setting, DefaultPrior)


def _may_use_span(training: Training, setting: object) -> bool:
    """Whether the rows are all at hand, and the weights all under one known Gaussian prior."""
    return (training.rows.is_array or training.rows.is_sparse) and not (
        training.more_to_come
        or training.columns.has_sds
        or training.ranks
        or isinstance(setting, StudentTPrior)
    )


def _asks_the_evidence(setting: object, training: Training, design: Design) -> bool:
    if isinstance(setting, WeightPrior) or setting == "weak":
        return False
    # A first batch is no guide to the rows that will come.
    return setting == "evidence" or (
        not (training.more_to_come or training.columns.has_sds)
        and has_few_rows(design, training.rows.class_totals(len(training.classes)))
    )


def _design(training: Training, intercept: bool, setting: Any, uses_prior: bool) -> Design:
    columns = training.columns
    keep: bool | Array = False
    if _is_users_own(setting):
        # A prior on the columns as given still means something on a constant one.
        keep = not setting.standardize
    elif columns.formula and (uses_prior or isinstance(setting, DefaultPrior)):
        # An empty cell keeps its weight, which carries the doubt about it.
        keep = are_products(columns.coding)
    design = Design.learn(columns, training.rows, intercept, keep)
    if training.more_to_come:
        _refuse_unscaled(design, training.rows, setting)
        if design.left_out:
            design = Design.learn(columns, training.rows, intercept, keep_constant=True)
    if design.width == 0 and columns.groups:
        raise ValueError("Group effects need an intercept or another term outside the brackets.")
    if design.width == 0:
        raise ValueError("Every column is zero and fit_intercept is False: nothing to fit.")
    design.warn_of_constants()
    return design


def _refuse_unscaled(design: Design, first: Rows, setting: Any) -> None:
    """A column is scaled once it varies, unless it is in a product or has a prior by name."""
    named = setting if isinstance(setting, Mapping) else {}
    stuck = [name for name in design.left_out if getattr(named.get(name), "standardize", False)]
    for number in multiplied_numbers(design.columns.coding) if design.columns.formula else ():
        if is_rounding(np.ptp(x := number.values(first.X)), x[0]):
            stuck += [design.columns.names[place] for place in sorted(number.places)]
    if stuck and not _is_users_own(setting):
        raise ValueError(
            "These columns are constant in the first batch, and their prior needs their spread: "
            f"{listing(dict.fromkeys(stuck))}. Start with a batch in which they vary, or "
            "make a column of 0 and 1 boolean."
        )
