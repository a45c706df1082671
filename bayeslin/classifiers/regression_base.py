"""What the regression estimators share: from settings to a description, and what a fit keeps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.classifiers.internals import FitState, PriorScales
from bayeslin.classifiers.outcomes import check_dispersion, refuse_reversed_scorers, table_rows
from bayeslin.classifiers.reporting import ReportsEffects
from bayeslin.data.batches import warn_of_left_out, warn_of_no_spread
from bayeslin.data.columns import Accepts, Columns, TableLike
from bayeslin.data.design import Design, feature_names
from bayeslin.data.recipe import Recipe
from bayeslin.data.rows import Rows
from bayeslin.data.sample import Sample, needing_training_data
from bayeslin.data.training import Training
from bayeslin.formulas.monomials import are_products
from bayeslin.formulas.uses import has_group_terms, has_smooths
from bayeslin.inference.base import Fit, Method, choose_method
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.laplace import Laplace, LaplaceShiftWarning
from bayeslin.inference.tree import Contents
from bayeslin.inference.twin import twin_of
from bayeslin.latent import tree
from bayeslin.latent.centring import centred_basis
from bayeslin.latent.continued import ContinuedRegression, PastBatches
from bayeslin.latent.fingerprint import FittedData
from bayeslin.latent.hyper.evidence_scale import by_evidence
from bayeslin.latent.hyper.methods import NESTED_METHODS
from bayeslin.latent.laplace_shift import LARGE_SHIFT, representative_sample, whitened_offset
from bayeslin.latent.limits import MAX_WEIGHTS, refuse_too_large
from bayeslin.latent.model import Regression
from bayeslin.latent.terms.default_priors import DefaultPrior, has_few_rows, weak_prior
from bayeslin.latent.terms.groups import tree as grouped_tree
from bayeslin.latent.terms.groups.description import GroupedRegression
from bayeslin.latent.terms.groups.factors import check_two_classes
from bayeslin.latent.terms.groups.notes import warn_if_laplace_is_off
from bayeslin.latent.terms.groups.predictor import GroupedPredictor
from bayeslin.latent.terms.priors import GaussianPrior, WeightPrior
from bayeslin.latent.terms.smooth.model import Smoothed
from bayeslin.latent.terms.smooth.penalty import check_smooths, with_smooths
from bayeslin.latent.terms.smooth.tree import with_smooth_sds
from bayeslin.latent.terms.span.term import SpanTerm
from bayeslin.latent.wide import WideRegression
from bayeslin.likelihoods.base import Likelihood

# What `sweep` tries by default: sds of the coefficients, or multiples of a given prior's scale.
SCALES = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
MULTIPLES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)


def _check_prior(prior: object) -> None:
    is_word = isinstance(prior, str) and prior in ("auto", "weak", "evidence")
    if not (is_word or isinstance(prior, WeightPrior | Mapping)):
        raise ValueError(
            "prior must be 'auto', 'weak', 'evidence', a GaussianPrior or a StudentTPrior, "
            f"or a dict from coefficients' names to GaussianPriors, not {prior!r}."
        )


class RegressionClassifier(ReportsEffects):
    _models_one_class = True
    _methods: ClassVar[tuple[type[Method], ...]]
    _regression: ClassVar[type[Regression]] = Regression
    _grouped: ClassVar[type[GroupedRegression]] = GroupedRegression
    _fitted_data: FittedData
    _past_batches: PastBatches | None

    def __init__(
        self,
        *,
        prior: str | WeightPrior | Mapping[str, GaussianPrior] = "auto",
        inference: str | Method = "auto",
        predictive: str = "auto",
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: str = "error",
        random_state: Seed = None,
    ) -> None:
        self.prior = prior
        self.inference = inference
        self.predictive = predictive
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.missing = missing
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        """Searches, cross-validation and ensembles all fit clones, which `fit` must know of."""
        clone = super().__sklearn_clone__()
        vars(clone)["_is_clone"] = True
        return clone

    def fit(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        if vars(self).pop("_is_clone", False):
            refuse_reversed_scorers(self, X, y)
        super().fit(X, y, sample_weight)
        if y is None:
            check_dispersion(self, X, sample_weight)
        if self._choice:
            # "auto" has judged its own fit, and warned if it fell short.
            return self
        if self._columns.groups:
            warn_if_laplace_is_off(self._predictor.estimated_shift(), self.posterior_.names)
        # No shift exceeds the offset's length, which is known without a change of units.
        if (
            self._whitened_offset is not None
            and np.linalg.norm(self._whitened_offset) > LARGE_SHIFT
        ):
            self._warn_if_shifted()
        return self

    def _warn_if_shifted(self) -> None:
        shifts = np.abs(self.estimated_shift_)
        if shifts.max() <= LARGE_SHIFT:
            return
        finding = (
            f"{self.posterior_.names[shifts.argmax()]!r} is an estimated {shifts.max():.1f} sds "
            "from the posterior's mean, so its probabilities and intervals may be far off. The "
            "posterior is skewed, as when a level holds only one class, the classes are nearly "
            "separable, or there are few rows for each weight"
        )
        if self._predictor.dimension < len(shifts):
            finding = (
                "more weights than rows may be far off in its probabilities and intervals. The "
                "posterior is too skewed for the fit to estimate its own error"
            )
        warn(
            f"The Laplace fit of {finding}. Use inference='auto', or a narrower prior. "
            "See estimated_shift_.",
            LaplaceShiftWarning,
        )

    def _likelihood(self, classes: int, gaussian_prior: bool) -> Likelihood:
        raise NotImplementedError

    def _likelihood_for(self, training: Training, gaussian_prior: bool) -> Likelihood:
        return self._likelihood(len(training.classes), gaussian_prior)

    @property
    def _accepts(self) -> Accepts:  # type: ignore[override]
        return Accepts(True, missing=str(self.missing) == "indicator", unknown_levels=True)

    def _learn_columns(
        self, X: TableLike, sample_weight: ArrayLike | None, in_batches: bool = False
    ) -> Columns:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        if str(self.missing) not in ("error", "indicator"):
            raise ValueError(f"missing must be 'error' or 'indicator', not {self.missing!r}.")
        settings = self.formula, self._accepts, type(self).__name__, MAX_WEIGHTS
        recipe = Recipe(*settings, bool(self.fit_intercept), self._fits_sparse, in_batches)
        return recipe.learn(*table_rows(self, X, sample_weight))

    @property
    def _offered(self) -> tuple[type[Method], ...]:
        has_sds = has_smooths(self.formula) or has_group_terms(self.formula)
        return NESTED_METHODS if has_sds else self._methods

    @property
    def _model_name(self) -> str:
        if has_smooths(self.formula):
            return f"{type(self).__name__} with smooths"
        return type(self).__name__ + " with group effects" * has_group_terms(self.formula)

    @property
    def _fits_sparse(self) -> bool:
        # The other methods pass over the rows thousands of times, or hold numbers for each.
        as_given = self.formula is None and not self._accepts.missing
        return as_given and self._infers_by("auto", "laplace", "ep", "skew_ep", "map", "mle")

    _fits_dask = _fits_sparse
    _predicts_sparse = True

    @property
    def _learns_in_batches(self) -> bool:
        return self._infers_by("auto", "ep", "laplace") and not (
            self._chooses_scale or has_group_terms(self.formula) or has_smooths(self.formula)
        )

    def _describe(self, training: Training) -> Any:
        if not training.columns.smooths:
            return self._describe_unpenalised(training)
        check_smooths(training, self.prior)
        return Smoothed.of(self._describe_unpenalised(training))

    def _describe_unpenalised(self, training: Training) -> Regression | GroupedRegression:
        if not training.columns.groups:
            return self._describe_fixed(training)
        if not training.ranks:
            check_two_classes(len(training.classes))
        if self._chooses_scale:
            raise ValueError("prior='evidence' cannot allow for group effects. Use prior='weak'.")
        return self._grouped.of(self._describe_fixed(training))

    def _describe_fixed(self, training: Training) -> Regression:
        _check_prior(self.prior)
        formula = training.columns.formula
        intercept = bool(self.fit_intercept) and (formula is None or formula.intercept)
        terms = intercept + len(feature_names(training.columns))
        method = choose_method(self.inference, self._offered, self._model_name)
        gaussian = isinstance(self.prior, str | Mapping | GaussianPrior) or method.name == "mle"
        likelihood = self._likelihood_for(training, gaussian)
        in_span = self._works_in_span(training, terms)
        refuse_too_large(training, terms, in_span)
        design = self._design(training, intercept, method)
        classes, rows = training.classes, training.rows
        # Constant columns that are left out may leave no more weights than rows.
        is_wide = in_span and design.width > len(rows)
        if self._has_default_shape:
            basis = with_smooths(centred_basis(design, rows), design)
            # A wide fit never forms a Hessian over the columns.
            design = design if is_wide else basis.design_of(design)
        if isinstance(self.prior, WeightPrior):
            self.prior.check_order(["intercept"] * intercept + feature_names(training.columns))
            kept = np.append(np.arange(int(intercept)), design.kept + intercept)
            prior = self.prior.restricted(terms, kept)
        else:
            named = self.prior if isinstance(self.prior, Mapping) else {}
            prior = weak_prior(likelihood, design, basis, len(likelihood.contrasts), named)
            if self._asks_the_evidence(training, design):
                model = self._regression(likelihood, prior, design, classes, rows)
                prior = by_evidence(model, is_wide)
        if training.columns.has_categories:
            design = replace(design, spare_sd=prior.usual_scale(intercept))
        model = self._regression(likelihood, prior, design, classes, rows)
        return WideRegression.of(model) if is_wide else model

    def _design(self, training: Training, intercept: bool, method: Method) -> Design:
        columns = training.columns
        keep: bool | Array = False
        if isinstance(self.prior, WeightPrior) and not self._has_default_shape:
            # A prior on the columns as given still means something on a constant one.
            keep = not self.prior.standardize
        elif columns.formula and (method.uses_prior or isinstance(self.prior, DefaultPrior)):
            # An empty cell keeps its weight, which carries the doubt about it.
            keep = are_products(columns.coding)
        design = Design.learn(columns, training.rows, intercept, keep)
        if training.more_to_come and design.kept.size < len(feature_names(columns)):
            # A column is scaled by the first batch in which it varies, unless it is in a product.
            if columns.formula and are_products(columns.coding).any():
                levels = columns.coding.level_names
                warn_of_no_spread([name for name in design.left_out if name not in levels])
            design = Design.learn(columns, training.rows, intercept, keep_constant=True)
        if design.width == 0 and columns.groups:
            raise ValueError(
                "Group effects need an intercept or another term outside the brackets."
            )
        if design.width == 0:
            raise ValueError("Every column is zero and fit_intercept is False: nothing to fit.")
        design.warn_of_constants()
        return design

    def _asks_the_evidence(self, training: Training, design: Design) -> bool:
        if isinstance(self.prior, str) and self.prior != "auto":
            return self._chooses_scale
        # A first batch is no guide to the rows that will come.
        return not (training.more_to_come or training.columns.has_sds) and has_few_rows(
            design, training.rows, len(training.classes)
        )

    def _works_in_span(self, training: Training, terms: int) -> bool:
        """Whether the rows are fewer than the weights, all at hand, and under a Gaussian prior."""
        rows = training.rows
        return (
            terms > len(rows)
            and (rows.is_array or rows.is_sparse)
            and not (training.more_to_come or training.columns.has_sds)
            and isinstance(self.prior, str | Mapping | GaussianPrior)
        )

    def _continued(self, batch: Training) -> Regression:
        so_far = self._predictor
        warn_of_left_out(so_far.design.left_out)
        model = (so_far.likelihood, self._fitted_prior, so_far.design, batch.classes, batch.rows)
        earlier = so_far.term.gaussian_in_full(so_far.weights.as_gaussian())
        return ContinuedRegression(*model, earlier=earlier).with_first_spreads()

    def _batch_method(self, method: Method, description: Any) -> Method:
        if not method.is_choice:
            return method
        # A later batch can use only the mean and covariance, which is what EP matches.
        return Laplace() if description.obstacle_to_sites() else ExpectationPropagation()

    @property
    def _has_default_shape(self) -> bool:
        """`sweep` passes the default prior itself, at each scale."""
        return isinstance(self.prior, str | Mapping | DefaultPrior)

    @property
    def _chooses_scale(self) -> bool:
        return isinstance(self.prior, str) and self.prior == "evidence"

    def _keep(self, method: Method, description: Any, fit: Fit) -> None:
        offset = past = None
        if isinstance(description, ContinuedRegression):
            totals = description.rows.class_totals(len(description.classes))
            q, so_far = fit.posterior.as_gaussian(), self._fitted_data.class_totals.sum()
            past = description.with_batch(self._past_batches, q, method.at_mode, so_far)
            # The earlier rows are gone, and with them their likelihood at the new weights.
            fitted_data = FittedData(self._fitted_data.class_totals + totals, np.nan)
        else:
            fitted_data = FittedData.of(description, method, fit)
            offset = fit.offset
            if offset is None and isinstance(method, Laplace):
                q = fit.posterior.as_gaussian()
                offset = whitened_offset(description, q, representative_sample(description, q))
        super()._keep(method, description, fit)
        self._whitened_offset = offset
        self._past_batches = past
        self._fitted_data = fitted_data
        full = description.in_full
        self._fitted_prior = full.prior
        if not isinstance(description, ContinuedRegression):
            self._prior_scale = full.prior.scale if isinstance(full.prior, DefaultPrior) else None

    @property
    def _prior_attrs(self) -> dict[str, object]:
        if self._prior_scale is None:
            return {}
        # Only the evidence gave a scale to a fit in an older format.
        is_weak = (
            isinstance(self._fitted_prior, DefaultPrior) and not self._fitted_prior.by_evidence
        )
        return {"prior": "weak" if is_weak else "evidence", "prior_scale": self._prior_scale}

    def __bayeslin_fit__(self) -> FitState:
        state = super().__bayeslin_fit__()._replace(model_on=self._model_on)
        if np.isnan(self._fitted_data.log_likelihood):
            return state
        return state._replace(bic=self.bic_, difference=self._difference)

    def _model_on(self, rows: Rows) -> Any:
        # Maximum likelihood ignores the prior, and may have used coordinates that do not suit it.
        prior, classes = self._fitted_prior, self.classes_
        likelihood = self._likelihood(len(classes), isinstance(prior, GaussianPrior))
        if (offsets := self._columns.offsets(rows.X)) is not None:
            rows = replace(rows, offset=offsets)
        model = self._regression(likelihood, prior, self._predictor.design, classes, rows)
        if self._columns.has_sds:
            base = self._with_groups(model) if self._columns.groups else model
            return Smoothed(base) if self._columns.smooths else base
        term = self._predictor.term
        return WideRegression.of(model, term.span) if isinstance(term, SpanTerm) else model

    def _with_groups(self, fixed: Regression) -> GroupedRegression:
        return self._grouped.of(fixed, self._predictor.covariance.basis)

    def _difference(self, model: Regression) -> str | None:
        if model.likelihood != self._predictor.likelihood:
            model = replace(model, likelihood=self._predictor.likelihood)
        return self._fitted_data.difference(model, self._predictor.weights.mean)

    def _tree(
        self, X: TableLike | None, y: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> Contents:
        data = None
        if X is not None:
            if np.isnan(self._fitted_data.log_likelihood):
                raise ValueError(
                    "to_arviz needs a fit to all the rows at once. Use fit, not partial_fit."
                )
            with needing_training_data("to_arviz"):
                sample = Sample.read(X, y, sample_weight)
                rows = Rows(self._read(sample.X), sample.codes(self.classes_), sample.weights)
                if found := self._difference(model := self._model_on(rows)):
                    raise ValueError(f"These differ: {found}.")
            data = getattr(model, "base", model), sample.positions
        if isinstance(fit := self._predictor, GroupedPredictor):
            return with_smooth_sds(grouped_tree.contents(fit, self.random_state, data), fit)
        variables = partial(tree.coefficients, self._fitted_prior)
        return with_smooth_sds(tree.contents(fit, variables, self.random_state, data), fit)

    def _fitted_twin(self, description: Any) -> Any:
        description = getattr(description, "base", description)
        in_batches = np.isnan(self._fitted_data.log_likelihood)
        own = description.in_full
        model: Any = tree.for_twin(own, self._predictor, self._fitted_prior, in_batches)
        if isinstance(description, GroupedRegression):
            fit = self._predictor
            # The fit's `sd` variables hold at its own centres.
            is_fits = isinstance(fit, GroupedPredictor) and np.array_equal(
                fit.covariance.names, description.mixed.covariance.names
            )
            model = self._with_groups(model) if is_fits else description
        model = Smoothed(model) if model.design.columns.smooths else model
        return twin_of(model).model(model)

    def _prior_scales(self, model: Regression) -> PriorScales:
        model = model.in_full
        if isinstance(self.prior, str):
            at = cast(DefaultPrior, model.prior).at
            return PriorScales("prior sd of the coefficients", SCALES, at)
        prior = self.prior if isinstance(self.prior, WeightPrior) else model.prior
        return PriorScales("multiple of the prior's scale", MULTIPLES, cast(Any, prior).widened)

    @property
    def estimated_shift_(self) -> Array:
        """For each of `posterior_.names`, about (the fit's mean − the posterior's mean) / sd."""
        check_is_fitted(self)
        is_grouped = isinstance(self._predictor, GroupedPredictor)
        if is_grouped and (shift := self._predictor.estimated_shift()) is not None:
            return shift
        if self._method.name != "laplace":
            if self._infers_by("auto") and not np.isnan(self._fitted_data.log_likelihood):
                # The other methods aim at the mean itself, and have no shift of this order.
                return np.zeros(len(self.posterior_.names))
            raise AttributeError(
                "estimated_shift_ needs inference='auto' or 'laplace', and all the rows at once."
            )
        if self._columns.has_sds:
            raise AttributeError("estimated_shift_ needs inference='auto' with these terms.")
        if np.isnan(self._fitted_data.log_likelihood):
            raise AttributeError(
                "estimated_shift_ needs all the rows at once, so partial_fit gives none."
            )
        offset = self._whitened_offset
        if offset is None:
            raise AttributeError(
                "This fit was saved by a release that had no estimated_shift_. Fit it again."
            )
        predictor = self._predictor
        return -predictor.to_user_units(predictor.weights.root @ offset) / predictor.posterior.sd

    @property
    def group_effects_(self) -> pd.DataFrame:
        """Each group's effects, by (factor, level, term), as `mean`, `sd`, `lower`, `upper`."""
        check_is_fitted(self)
        if not isinstance(self._predictor, GroupedPredictor):
            raise AttributeError("group_effects_ needs a formula with a term such as (1 | g).")
        return self._predictor.effect_table()

    @property
    def edf_(self) -> pd.Series:
        """Each smooth's effective degrees of freedom, from 1 for a straight line up to k − 1."""
        check_is_fitted(self)
        if (smooths := self._predictor.smooths) is None:
            raise AttributeError("edf_ needs a formula with a term such as s(x).")
        return pd.Series(smooths.edf, pd.Index(smooths.labels, name="smooth"), name="edf")

    @property
    def prior_scale_(self) -> float:
        """The prior sd per sd of a column: 2.5 logits if "weak", or what the evidence chose."""
        check_is_fitted(self)
        if self._prior_scale is None:
            raise AttributeError(
                "prior_scale_ exists only after a fit with prior='auto', 'weak' or 'evidence'."
            )
        return self._prior_scale

    @property
    def bic_(self) -> float:
        """−2 ln p(y | X, w) + M ln N at `posterior_.mean`, for M free weights. Lower is better.

        −½ of it is the book's rough estimate of the ln evidence (4.139).
        """
        check_is_fitted(self)
        if np.isnan(self._fitted_data.log_likelihood):
            raise AttributeError("bic_ needs all the rows at once, so partial_fit gives none.")
        totals = self._fitted_data.class_totals
        fit = self._predictor
        free = len(totals) - 1 if fit.design.intercept else 0
        free += min(len(fit.likelihood.contrasts), len(totals) - 1) * len(fit.design.kept)
        if isinstance(self._predictor, GroupedPredictor):
            free += self._predictor.covariance.size
        if self._columns.smooths:
            free += self.edf_.sum() - len(self._predictor.design.smooth_names)
        return float(-2 * self._fitted_data.log_likelihood + free * np.log(totals.sum()))
