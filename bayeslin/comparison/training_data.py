"""The rows that reach a classifier, and its model on them again for `check` and `loo`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.messages import warn
from bayeslin.classifiers.internals import FitState, fit_state, specification
from bayeslin.classifiers.pipelines import (
    Steps,
    declines_weights,
    final_input,
    final_step,
    fit_transformers,
    steps_of,
    transformed,
)
from bayeslin.data.columns import TableLike, as_given, take_rows
from bayeslin.data.rows import Rows
from bayeslin.data.sample import Sample, needing_training_data
from bayeslin.data.training import read_labels, read_weights
from bayeslin.inference.importance import MAX_PARAMETERS, Importance

_MOST_SCORES = 5000


def training_sample(
    estimator: BaseEstimator, X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> Sample:
    """The rows and weights that reach the classifier."""
    ignored = isinstance(estimator, Pipeline) and declines_weights(final_step(estimator))
    return Sample.read(X, y, None if ignored else sample_weight)


def training_features(
    estimator: BaseEstimator, X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Steps, Any]:
    """Fitted copies of any transformers, and what they make of the `training_sample`."""
    training = training_sample(estimator, X, y, sample_weight)
    if not any(declines_weights(step) for _, step in steps_of(estimator)):
        return fit_transformers(estimator, training.X, np.asarray(training.y), training.weights)
    # To a step that is not told the weights, a row of weight zero is a row like any other.
    table = as_given(X)
    labels, weights = read_labels(y, table.shape[0]), read_weights(sample_weight, table.shape[0])
    transformers, features = fit_transformers(estimator, table, labels, weights)
    return transformers, take_rows(as_given(features, allow_sparse=True), training.positions)


def fitted_model(
    fitted: BaseEstimator, X: TableLike, y: ArrayLike | None, sample_weight: Any, caller: str
) -> tuple[FitState, Any, Sample]:
    """The fit, its description and its rows. Data that it was not fitted to are refused."""
    classifier = final_step(fitted)
    if Importance not in specification(fitted).methods:
        raise ValueError(
            f"{caller} takes one of bayeslin's regression classifiers, or a pipeline that ends in "
            f"one, not {type(classifier).__name__}. bayeslin.compare holds the other "
            "probabilistic classifiers against NUTS."
        )
    check_is_fitted(classifier)
    fit = fit_state(fitted)
    difference, model_on = fit.difference, fit.model_on
    if difference is None or model_on is None:
        raise ValueError(f"{caller} needs a fit to all the rows at once. Use fit, not partial_fit.")
    if (size := fit.predictor.dimension) > MAX_PARAMETERS:
        raise ValueError(
            f"This model has {size:,} parameters, and importance sampling is of no use past "
            f"{MAX_PARAMETERS:,}. Use a smaller model, or cross-validation."
        )
    with needing_training_data(caller):
        training = training_sample(fitted, X, y, sample_weight)
        codes = training.codes(classifier.classes_)
        model = model_on(Rows(fit.read(final_input(fitted, training.X)), codes, training.weights))
        if not (found := difference(model)):
            return fit, model, training
        if (features := _cross_fitted(fitted, X, y, sample_weight, training)) is None:
            raise ValueError(f"These differ: {found}.")
    model = model_on(Rows(fit.read(features), codes, training.weights))
    if difference(model):
        warn(
            "These data do not give the features that the classifier was fitted to. Either they "
            "are not the training data, or a step such as a TargetEncoder makes other training "
            f"features on each fit, or for each order of the rows. So {caller} refits the "
            "classifier, and its result is for that new fit. To judge your own, give that step a "
            "fixed seed, and pass the same rows in the same order."
        )
        refitted = clone(classifier).fit(features, training.y, training.weights)
        fit, model, _ = fitted_model(refitted, features, training.y, training.weights, caller)
    return fit, model, training


def refuse_too_many_scores(model: Any) -> None:
    if model.keeps_rows and (rows := len(model.rows)) > _MOST_SCORES:
        raise ValueError(
            f"A verdict holds draws of every row's score, so it takes at most {_MOST_SCORES:,} "
            f"rows, and X has {rows:,}. Judge a fit to a random sample of the rows."
        )


def _cross_fitted(
    fitted: BaseEstimator, X: TableLike, y: Any, weights: Any, training: Sample
) -> Any | None:
    """The training features, if a step cross-fits them and these data would fit it as it is."""
    if len(steps_of(fitted)) == 1:
        return None
    transformers, features = training_features(fitted, X, y, weights)
    read = fit_state(fitted).read
    in_training, in_use = read(features), read(transformed(transformers, training.X))
    as_fitted = read(final_input(fitted, training.X))
    if sparse.issparse(in_use) or np.array_equal(in_training, in_use):
        return None
    # A later step, such as a scaler, is fitted to the cross-fitted features and varies with them.
    allowed = 0.2 * as_fitted.std(axis=0) * (in_training != in_use).any(axis=0) + 1e-9
    return features if (abs(in_use - as_fitted) <= allowed).all() else None
