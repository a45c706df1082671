"""What the regression estimators share: from settings to a description, and what a fit keeps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.captioned import captioned
from bayeslin._util.messages import check_flag, holding_warnings, listing, warn
from bayeslin.classifiers.base import SET_BY_FIT
from bayeslin.classifiers.internals import FitState, PriorScales
from bayeslin.classifiers.latent import LatentClassifier
from bayeslin.classifiers.outcomes import check_dispersion, refuse_reversed_scorers, table_rows
from bayeslin.data.columns import Accepts, Columns, TableLike
from bayeslin.data.recipe import learn_columns
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.formulas.uses import terms_with_sds
from bayeslin.inference.auto import Auto, Ladder
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.effects.odds import odds_ratios
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.importance import Importance
from bayeslin.inference.laplace import Laplace, LaplaceShiftWarning
from bayeslin.inference.model import twin_of
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import check_prob
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.inference.tree import Contents
from bayeslin.latent import assembly, auto, tree
from bayeslin.latent.continued import ContinuedRegression, PastBatches
from bayeslin.latent.fingerprint import FittedData
from bayeslin.latent.hyper.methods import Quadrature
from bayeslin.latent.laplace_shift import LARGE_SHIFT, representative_sample, whitened_offset
from bayeslin.latent.point_estimates import MaximumLikelihood, MaximumPosterior
from bayeslin.latent.terms.default_priors import DefaultPrior
from bayeslin.latent.terms.priors import GaussianPrior, WeightPrior
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.softmax import Softmax

# What `sweep` tries by default: sds of the coefficients, or multiples of a given prior's scale.
SCALES = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
MULTIPLES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)


def methods_with(*of_link: type[Method]) -> tuple[type[Method], ...]:
    """The values of `inference=` under any link, and those that only one has."""
    points = MaximumLikelihood, MaximumPosterior
    return Laplace, SkewEP, ExpectationPropagation, *of_link, *points, Importance, NUTS, Auto


class RegressionClassifier(LatentClassifier):
    """A subclass names its `_link`, and `latent.assembly` makes the model."""

    _methods = methods_with()
    _link: Likelihood
    _predictor: Any
    _fitted_data: FittedData = SET_BY_FIT
    _prior_scale: float | None = SET_BY_FIT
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
        if self.__dict__.pop("_is_clone", False):
            refuse_reversed_scorers(self, X, y)
        super().fit(X, y, sample_weight)
        if y is None:
            check_dispersion(self, X, sample_weight)
        # "auto" has judged its own fit, and warned if it fell short.
        if not self._choice:
            self._warn_if_shifted()
        return self

    def _infer(self, method: Method, model: Any, training: Training) -> tuple[Any, Fit]:
        if not isinstance(method, Auto):
            return super()._infer(method, model.in_full if method.is_given else model, training)
        if training.more_to_come:
            # A later batch can use only the mean and covariance, which is what EP matches.
            closed = Laplace() if model.obstacle_to_sites() else ExpectationPropagation()
            return model, replace(closed.fit(model, self.random_state), method=closed)

        ladder = auto.ladder(model)

        @cache
        def to_sample() -> Ladder:
            # Rounding alone sends a sampler down another path. For a weight to give the very
            # draws that repeats of its row give, both are put in one form.
            if (rows := training.rows.merged()) is None:
                return ladder
            with holding_warnings():
                return auto.ladder(self._describe(replace(training, rows=rows)))

        fit = method.fit(ladder, self.random_state, to_sample)
        return to_sample().model if fit.method and fit.method.is_sampler else model, fit

    def _warn_if_shifted(self) -> None:
        offset = self._whitened_offset
        # No shift exceeds the offset's length, which is known without a change of units.
        if offset is not None and np.linalg.norm(offset) <= LARGE_SHIFT:
            return
        shift = self._predictor.estimated_shift(offset)
        if shift is not None and (sds := abs(shift).max()) > LARGE_SHIFT:
            name = self.posterior_.names[abs(shift).argmax()]
            words = self._predictor.term.on_shift.format(name=name, sds=sds)
            warn(f"The Laplace fit of {words} See estimated_shift_.", LaplaceShiftWarning)

    # From settings to a model.

    def _likelihood(self, training: Training) -> Likelihood:
        return self._link if len(training.classes) == 2 else Softmax(len(training.classes))

    def _describe(self, training: Training) -> Any:
        self._check_classes(training)
        formula = training.columns.formula
        intercept = bool(self.fit_intercept) and (formula is None or formula.intercept)
        method, likelihood = self._chosen_method(), self._likelihood(training)
        return assembly.assemble(training, likelihood, self.prior, intercept, method.uses_prior)

    @property
    def _accepts(self) -> Accepts:  # type: ignore[override]
        return Accepts(True, missing=str(self.missing) == "indicator", unknown_levels=True)

    def _learn_columns(
        self, X: TableLike, sample_weight: ArrayLike | None, in_batches: bool = False
    ) -> Columns:
        check_flag("fit_intercept", self.fit_intercept)
        if str(self.missing) not in ("error", "indicator"):
            raise ValueError(f"missing must be 'error' or 'indicator', not {self.missing!r}.")
        settings = self._accepts, type(self).__name__, bool(self.fit_intercept), in_batches
        table, weights = table_rows(self, X, sample_weight)
        return learn_columns(self.formula, table, weights, *settings)

    def _offered(self) -> tuple[tuple[type[Method], ...], str]:
        if not (terms := terms_with_sds(self.formula)):
            return super()._offered()
        # The posterior's mode lies where an sd is zero.
        methods = tuple(m for m in methods_with(Quadrature) if m is not MaximumPosterior)
        return methods, f"{type(self).__name__} with {terms}"

    @property
    def _fits_sparse(self) -> bool:
        # The other methods pass over the rows thousands of times, or hold numbers for each.
        as_given = self.formula is None and not self._accepts.missing
        return as_given and self._infers_by("auto", "laplace", "ep", "skew_ep", "map", "mle")

    _fits_dask = _fits_sparse
    _predicts_sparse = True

    @property
    def _learns_in_batches(self) -> bool:
        chooses_scale = isinstance(self.prior, str) and self.prior == "evidence"
        is_gaussian = self._infers_by("auto", "ep", "laplace") and not terms_with_sds(self.formula)
        return is_gaussian and not chooses_scale

    def _continued(self, batch: Training) -> ContinuedRegression:
        so_far = self._predictor
        design = so_far.design.continued(batch.rows)
        model = (so_far.likelihood, self._fitted_prior, design, batch.classes, batch.rows)
        earlier = so_far.term.gaussian_in_full(so_far.weights.as_gaussian())
        totals = self._fitted_data.class_totals
        continued = ContinuedRegression(*model, earlier, totals.sum(), self._past_batches)
        return continued.for_rows(totals + batch.rows.class_totals(len(totals))).restandardised()

    # What a fit keeps.

    def _keep(self, method: Method, description: Any, fit: Fit) -> None:
        if isinstance(description, ContinuedRegression):
            return self._keep_batch(method, description, fit)
        fitted_data, offset = FittedData.of(description, method, fit), fit.offset
        if offset is None and isinstance(method, Laplace) and not terms_with_sds(self.formula):
            q = fit.posterior.as_gaussian()
            offset = whitened_offset(description, q, representative_sample(description, q))
        super()._keep(method, description, fit)
        self._whitened_offset, self._past_batches, self._fitted_data = offset, None, fitted_data
        self._fitted_prior = prior = description.in_full.prior
        self._prior_scale = prior.scale if isinstance(prior, DefaultPrior) else None

    def _keep_batch(self, method: Method, batch: Any, fit: Fit) -> None:
        totals, q = self._fitted_data.class_totals, fit.posterior.as_gaussian()
        past = batch.with_batch(q, method.at_mode)
        super()._keep(method, batch, fit)
        self._whitened_offset, self._past_batches = None, past
        if batch.prior is not self._fitted_prior:
            self._fitted_prior, self._prior_scale = batch.prior, batch.prior.scale
        # The earlier rows are gone, and with them their likelihood at the new weights.
        self._fitted_data = FittedData(totals + batch.rows.class_totals(len(totals)), np.nan)

    @property
    def _in_batches(self) -> bool:
        return bool(np.isnan(self._fitted_data.log_likelihood))

    def __bayeslin_fit__(self) -> FitState:
        if self._in_batches:
            return super().__bayeslin_fit__()._replace(difference=None)
        return super().__bayeslin_fit__()._replace(bic=self.bic_)

    def _model_on(self, rows: Rows) -> Any:
        return assembly.fitted_model(self._predictor, self._fitted_prior, rows)

    def _difference(self, model: Any) -> str | None:
        # Maximum likelihood ignores the prior, and may have used coordinates that do not suit it.
        if model.likelihood != self._predictor.likelihood:
            model = replace(model, likelihood=self._predictor.likelihood)
        return self._fitted_data.difference(model, self._predictor.weights.mean)

    def _tree(self, data: tuple[Any, Any, Any] | None) -> Contents:
        variables = partial(tree.coefficients, self._fitted_prior)
        own = data and self._training_model(*data)
        return tree.contents(self._predictor, variables, self.random_state, own)

    def _fitted_twin(self, description: Any) -> Any:
        fit = self._predictor, self._fitted_prior, self._in_batches
        model = assembly.on_scales_of(*fit, description)
        return twin_of(model).model(model)

    def _prior_scales(self, model: Any) -> PriorScales:
        if isinstance(self.prior, str):
            return PriorScales("prior sd of the coefficients", SCALES, model.in_full.prior.at)
        prior = self.prior if isinstance(self.prior, WeightPrior) else model.in_full.prior
        return PriorScales("multiple of the prior's scale", MULTIPLES, prior.widened)

    # What users read from it.

    def summary(self) -> pd.DataFrame:
        table, curves, prior = super().summary(), "", ""
        if smooths := (model := self._predictor).smooths:
            table = table.drop(model.design.smooth_names)
            table["edf"] = pd.Series(smooths.edf, smooths.names)
            if self._method.is_point:
                table.loc[smooths.names, table.columns[1:-1]] = np.nan
            zeros = [f"{s.label} is 0 at {s.baseline:.4g}" for s, _ in self._columns.smooths]
            curves = f"A smooth with an edf of 1 is a straight line. {', '.join(zeros)}."
        centred = (
            "Each class's weights are centred: they sum to zero over the classes. odds_ratios has "
            f"them against {listing(self.classes_[:1])}."
        )
        if (scale := self._prior_scale) is not None:
            # Only the evidence gave a scale to a fit in an older format.
            name = "evidence" if getattr(self._fitted_prior, "by_evidence", True) else "weak"
            table.attrs.update(prior=name, prior_scale=scale)
            if self._method.uses_prior:
                prior = f"The prior is {name!r}, with a scale of {scale:.3g}."
        centred = centred if len(model.likelihood.contrasts) > 1 else ""
        return captioned(table, centred, self._baselines(), curves, prior)

    def odds_ratios(
        self, prob: float = 0.95, *, per: Mapping[str, float] | None = None
    ) -> pd.DataFrame:
        """The factor by which one more unit of each feature multiplies the odds.

        Parameters
        ----------
        prob : as in effects
        per : dict, default=None
            Other numbers of units, by coefficient: `{"age": 10}` gives the ratio for ten years.

        Returns
        -------
        DataFrame
            By parameter, the `median`, the interval's `lower` and `upper` ends, and
            `prob_above_one`. The intercept's row is the odds where every feature is 0. Past two
            classes, the odds are of each class against the first.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> ratios = bl.LogisticRegression().fit(X, y).odds_ratios()
        >>> ratios.loc["temperature"].round(2).tolist()
        [0.78, 0.61, 0.93, 0.0]
        """
        check_prob(prob)
        model = self._predictor
        if not model.likelihood.in_log_odds:
            raise ValueError(
                f"The coefficients of this {type(self).__name__} are not log odds. Use effects, "
                "or the logistic link, as in LogisticRegression."
            )
        table = odds_ratios(model, prob, per)
        units = [f"{name} is per {count:g} units." for name, count in (per or {}).items()]
        labels = [*map(repr, self.classes_.tolist())]
        odds = f"The odds of {model.likelihood.odds_in_words(labels)}."
        # A smooth with by= has a label that goes on past its call, as in s(x):g[a].
        varying = [s for s, _ in self._columns.smooths if not s.names[0].startswith(s.label)]
        if at := ", ".join(f"{s.label} at {s.baseline:.4g}" for s in varying):
            units.append(f"The ratio of a by= column holds only where its curves are 0: {at}.")
        return captioned(table, odds, self._baselines(), " ".join(units))

    @property
    def estimated_shift_(self) -> Array:
        """For each of `posterior_.names`, about (the fit's mean − the posterior's mean) / sd."""
        if (shift := self._predictor.estimated_shift(self._whitened_offset)) is not None:
            return shift
        if self._in_batches:
            reason = "needs all the rows at once, so partial_fit gives none"
        elif self._method.name != "laplace" and self._infers_by("auto"):
            # The other methods aim at the mean itself, and have no shift of this order.
            return np.zeros(len(self.posterior_.names))
        elif self._method.name != "laplace" or self._columns.has_sds:
            reason = "needs inference='auto' or 'laplace', and with groups or smooths 'auto'"
        else:
            reason = "is newer than the release that saved this fit. Fit it again"
        raise AttributeError(f"estimated_shift_ {reason}.")

    @property
    def group_effects_(self) -> pd.DataFrame:
        """Each group's effects, by (factor, level, term), as `mean`, `sd`, `lower`, `upper`."""
        if not self._columns.groups:
            raise AttributeError("group_effects_ needs a formula with a term such as (1 | g).")
        return self._predictor.term.effect_table(self._predictor.in_full)

    @property
    def edf_(self) -> pd.Series:
        """Each smooth's effective degrees of freedom, from 1 for a straight line up to k − 1."""
        if (smooths := self._predictor.smooths) is None:
            raise AttributeError("edf_ needs a formula with a term such as s(x).")
        return pd.Series(smooths.edf, pd.Index(smooths.labels, name="smooth"), name="edf")

    @property
    def prior_scale_(self) -> float:
        """The prior sd per sd of a column: 2.5 logits if "weak", or what the evidence chose."""
        if self._prior_scale is None:
            raise AttributeError(
                "prior_scale_ exists only after a new fit with prior='auto', 'weak' or 'evidence'."
            )
        return self._prior_scale

    @property
    def bic_(self) -> float:
        """−2 ln p(y | X, w) + M ln N at `posterior_.mean`, for M free weights. Lower is better.

        −½ of it is the book's rough estimate of the ln evidence (4.139).
        """
        if self._in_batches:
            raise AttributeError("bic_ needs all the rows at once, so partial_fit gives none.")
        fit, totals = self._predictor, self._fitted_data.class_totals
        free = fit.term.hyperparameters + (len(totals) - 1 if fit.design.intercept else 0)
        free += min(len(fit.likelihood.contrasts), len(totals) - 1) * len(fit.design.kept)
        if fit.smooths:
            free += (fit.smooths.edf - 1).sum() - len(fit.design.smooth_names)
        return float(-2 * self._fitted_data.log_likelihood + free * np.log(totals.sum()))
