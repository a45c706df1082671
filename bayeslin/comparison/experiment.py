"""One classifier's model on one data set: before any fit, or recovered from a user's fit."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.classifiers import pipelines
from bayeslin.classifiers.internals import FitState, fit_state, specification
from bayeslin.classifiers.outcomes import has_counts, with_labels
from bayeslin.classifiers.pipelines import Steps, final_step, steps_of, transformed
from bayeslin.comparison.estimator_subject import COUNTS, LEFT_OUT, OUTCOME, WEIGHTS
from bayeslin.data.columns import as_given, take_rows
from bayeslin.data.rows import Rows
from bayeslin.data.sample import Sample, needing_training_data
from bayeslin.data.training import read_labels, read_weights
from bayeslin.inference.base import Fit, Gradients, Method, choose_method
from bayeslin.inference.importance import MAX_PARAMETERS, Importance
from bayeslin.inference.laplace import LaplaceShiftWarning
from bayeslin.inference.nuts import NUTS

_MOST_SCORES = 5000


@dataclass(frozen=True, kw_only=True)
class _WatchedNUTS(NUTS):
    """NUTS with these `settings`, which notes the gradients of each run."""

    settings: NUTS
    gradients: list[Gradients | None] = field(default_factory=list)

    def fit(self, description: Any, random_state: Seed) -> Fit:
        fit = self.settings.fit(description, random_state)
        self.gradients.append(fit.gradients)
        return replace(fit, method=self.settings)

    def as_argument(self) -> Method:
        return self


@dataclass(frozen=True, eq=False)
class Experiment:
    """A pipeline's transformers are fitted once, so every method sees the same features."""

    estimator: BaseEstimator
    transformers: Steps
    # The features, labels and weights that the classifier is fitted to.
    given: tuple[Any, Any, Any]
    training: Sample
    description: Any
    classes: Array
    # From features to the numbers that a predictor takes.
    read_features: Callable[[Any], Array]
    # Where the labels and weights came from, and which rows are gone.
    on_data: dict[str, str]

    @classmethod
    def prepare(cls, estimator: BaseEstimator, X: Any, y: Any, weights: Any = None) -> Self:
        """Check everything that can be checked before a fit."""
        model, labelled = specification(estimator), with_labels(estimator, X, y, weights)
        if not (is_pipeline := isinstance(estimator, Pipeline)):
            # Before any row is dropped, so that a message counts rows as the user does.
            model.read_training(*labelled)
        training = _training_sample(estimator, *labelled)
        transformers, features = _fit_transformers(estimator, training, *labelled)
        features = pipelines.with_names(transformers, features)
        data = model.read_training(features, training.y, training.weights)

        def read(features: Any) -> Array:
            return data.columns.read(features, data.rows.is_sparse)

        classifier = final_step(estimator)
        own = choose_method(classifier.inference, model.methods, type(classifier).__name__)
        if not own.uses_prior:
            # Maximum likelihood drops the weights that only the prior holds. NUTS has them.
            model = specification(clone(classifier).set_params(inference=NUTS.name))
        # Rows of weight zero keep their places, by which a Gaussian process names its scores.
        given = (features, training.y, training.weights) if is_pipeline else labelled
        found = (
            model.describe(data),
            data.classes,
            read,
            _on_data(estimator, X, y, weights, training),
        )
        return cls(clone(estimator), transformers, given, training, *found)

    @classmethod
    def behind(
        cls, fitted: BaseEstimator, X: Any, y: Any, weights: Any, caller: str
    ) -> tuple[Self, FitState]:
        """The experiment that made this fit. Data that it was not fitted to are refused."""
        labelled = with_labels(fitted, X, y, weights)
        (*transformers, (_, classifier)), fit = steps_of(fitted), _reweighable(fitted, caller)

        def model_on(features: Any, fit: Any) -> tuple[Any, str | None]:
            rows = Rows(fit.read(features), training.codes(classifier.classes_), training.weights)
            return (model := fit.model_on(rows)), fit.difference(model)

        with needing_training_data(caller):
            training = _training_sample(fitted, *labelled)
            features = transformed(transformers, training.X)
            model, difference = model_on(features, fit)
            if difference and (features := _cross_fitted(fitted, training, *labelled)) is None:
                raise ValueError(f"These differ: {difference}.")
        if difference:
            model, difference = model_on(features, fit)
        if difference:
            warn(
                "These data do not give the features that the classifier was fitted to. Either "
                "they are not the training data, or a step such as a TargetEncoder makes other "
                f"training features on each fit, or for each order of the rows. So {caller} refits "
                "the classifier, and its result is for that new fit. To judge your own, give that "
                "step a fixed seed, and pass the same rows in the same order."
            )
            fit = fit_state(clone(classifier).fit(features, training.y, training.weights))
            model = model_on(features, fit)[0]
        given = features, training.y, training.weights
        found = model, classifier.classes_, fit.read, _on_data(fitted, X, y, weights, training)
        return cls(clone(fitted), transformers, given, training, *found), fit

    def read(self, X: Any) -> Array:
        """The user's rows as a predictor takes them."""
        return self.read_features(transformed(self.transformers, X))

    def refuse_too_many_scores(self) -> None:
        if self.description.keeps_rows and (rows := len(self.training.weights)) > _MOST_SCORES:
            raise ValueError(
                f"A verdict holds draws of every row's score, so it takes at most {_MOST_SCORES:,} "
                f"rows, and X has {rows:,}. Judge a fit to a random sample of the rows."
            )

    def fit(self, method: Method, seed: int) -> tuple[BaseEstimator, float]:
        """A fitted copy of the estimator, and the seconds that it took beyond one-off setup."""
        name, original = steps_of(self.estimator)[-1]
        classifier = clone(original).set_params(
            inference=method.as_argument(), predictive="auto", random_state=seed
        )
        classifier.set_params(**specification(original).shared_settings(self.description))
        start = time.perf_counter()
        # A comparison measures the error that this warning only estimates.
        with warnings.catch_warnings(action="ignore", category=LaplaceShiftWarning):
            classifier.fit(*self.given)
        state = fit_state(classifier)
        seconds = time.perf_counter() - start - state.setup_seconds
        if original.predictive in state.predictor.predictives and not state.method.is_sampler:
            classifier.set_params(predictive=original.predictive)
        if isinstance(self.estimator, Pipeline):
            return Pipeline([*self.transformers, (name, classifier)]), seconds
        return classifier, seconds

    def sample(self, settings: NUTS, seed: int) -> tuple[BaseEstimator, float, Gradients | None]:
        """As `fit`, with the gradients that an estimator does not keep."""
        watched = _WatchedNUTS(settings=settings)
        # Only the last run's faults matter.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted, seconds = self.fit(watched, seed)
        final_step(fitted).set_params(inference=settings.as_argument())
        return fitted, seconds, watched.gradients[-1]


def _on_data(estimator: Any, X: Any, y: Any, weights: Any, training: Sample) -> dict[str, str]:
    words, are_counts = dict(training.omissions), y is None and has_counts(estimator)
    # The failures of rows that have both outcomes follow the table's own rows.
    rows = as_given(X, allow_sparse=True).shape[0]
    if weightless := rows - np.count_nonzero(training.positions < rows):
        why = "no trials to count" if are_counts else "a sample_weight of zero"
        words[LEFT_OUT] = f"{fmt.counted(weightless, 'row')} with {why}"
    if y is None:
        words[OUTCOME] = "The formula's left side"
    if are_counts:
        words[COUNTS] = (
            "A row's successes and its failures are each a weighted row. The evidence is that of "
            "the single trials, without the binomial coefficients"
        )
        if weights is not None:
            words[WEIGHTS] = "They multiply the counts"
    return words


def _training_sample(estimator: BaseEstimator, X: Any, y: Any, weights: Any) -> Sample:
    """The rows and weights that reach the classifier."""
    ignored = isinstance(estimator, Pipeline) and pipelines.declines_weights(final_step(estimator))
    return Sample.read(X, y, None if ignored else weights)


def _fit_transformers(
    estimator: BaseEstimator, training: Sample, X: Any, y: Any, weights: Any
) -> tuple[Steps, Any]:
    """Fitted copies of any transformers, and what they make of the training rows."""
    if not any(pipelines.declines_weights(step) for _, step in steps_of(estimator)):
        labels = np.asarray(training.y)
        return pipelines.fit_transformers(estimator, training.X, labels, training.weights)
    # To a step that is not told the weights, a row of weight zero is a row like any other.
    table = as_given(X)
    labels, weights = read_labels(y, table.shape[0]), read_weights(weights, table.shape[0])
    transformers, features = pipelines.fit_transformers(estimator, table, labels, weights)
    return transformers, take_rows(as_given(features, allow_sparse=True), training.positions)


def _reweighable(fitted: BaseEstimator, caller: str) -> FitState:
    """The state of a fit whose posterior importance sampling can find."""
    classifier = final_step(fitted)
    if Importance not in specification(fitted).methods:
        raise ValueError(
            f"{caller} takes one of bayeslin's regression classifiers, or a pipeline that ends in "
            f"one, not {type(classifier).__name__}. bayeslin.compare holds the other "
            "probabilistic classifiers against NUTS."
        )
    check_is_fitted(classifier)
    if (fit := fit_state(fitted)).difference is None or fit.model_on is None:
        raise ValueError(f"{caller} needs a fit to all the rows at once. Use fit, not partial_fit.")
    if (size := fit.predictor.dimension) > MAX_PARAMETERS:
        raise ValueError(
            f"This model has {size:,} parameters, and importance sampling is of no use past "
            f"{MAX_PARAMETERS:,}. Use a smaller model, or cross-validation."
        )
    return fit


def _cross_fitted(fitted: BaseEstimator, training: Sample, *labelled: Any) -> Any | None:
    """The training features, if a step cross-fits them and these data would fit it as it is."""
    if len(steps_of(fitted)) == 1:
        return None
    transformers, features = _fit_transformers(fitted, training, *labelled)
    read = fit_state(fitted).read
    in_training, in_use = read(features), read(transformed(transformers, training.X))
    as_fitted = read(pipelines.final_input(fitted, training.X))
    if sparse.issparse(in_use) or np.array_equal(in_training, in_use):
        return None
    # A later step, such as a scaler, is fitted to the cross-fitted features and varies with them.
    allowed = 0.2 * as_fitted.std(axis=0) * (in_training != in_use).any(axis=0) + 1e-9
    return features if (abs(in_use - as_fitted) <= allowed).all() else None
