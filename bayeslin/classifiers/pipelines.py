"""A classifier that may end a scikit-learn pipeline, and the input that reaches it."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from bayeslin._util.arrays import Array
from bayeslin.data.columns import TableLike

Steps: TypeAlias = list[tuple[str, Any]]


def steps_of(estimator: BaseEstimator) -> Steps:
    """The steps that do something, with nested pipelines opened up. The classifier is last."""
    if not isinstance(estimator, Pipeline):
        return [("", estimator)]
    return [
        (f"{name}-{inner}" if inner else name, part)
        for name, step in estimator.steps
        if step not in (None, "passthrough")
        for inner, part in steps_of(step)
    ]


def final_step(estimator: BaseEstimator) -> Any:
    """The classifier itself, whether or not it ends a pipeline."""
    return steps_of(estimator)[-1][1]


def final_input(fitted: BaseEstimator, X: TableLike) -> Any:
    """X as it reaches the classifier when `fitted` predicts."""
    return transformed(steps_of(fitted)[:-1], X)


def transformed(transformers: Steps, X: TableLike) -> Any:
    for _, step in transformers:
        X = step.transform(X)
    return X


def fit_transformers(
    estimator: BaseEstimator, X: TableLike, y: Array, weights: Array
) -> tuple[Steps, Any]:
    """Fitted copies of a pipeline's transformers, and the features that they make in training.

    Those are not always `transformed(X)`: a `TargetEncoder` cross-fits them.
    """
    transformers = [(name, clone(step)) for name, step in steps_of(estimator)[:-1]]
    weighted = (weights != 1).any()
    for _, step in transformers:
        options = {"sample_weight": weights} if weighted and _takes_weights(step) else {}
        X = step.fit_transform(X, y, **options)
    return transformers, X


def with_names(transformers: Steps, features: Any) -> Any:
    """The features under the names that the transformers give them, where they all give some."""
    if transformers and isinstance(features, np.ndarray):
        # A `ColumnTransformer` has the method even where one of its parts lacks it.
        with suppress(AttributeError):
            names = Pipeline(transformers).get_feature_names_out()
            return pd.DataFrame(features, columns=names, copy=False)
    return features


def declines_weights(step: BaseEstimator) -> bool:
    """Whether the user has called `step.set_fit_request(sample_weight=False)`."""
    if not has_fit_parameter(step, "sample_weight"):
        return False
    to_fit = MethodMapping().add(caller="fit", callee="fit")
    router = MetadataRouter(owner="bayeslin").add(step=step, method_mapping=to_fit)
    try:
        routed = router.route_params(caller="fit", params={"sample_weight": 1.0})
    except UnsetMetadataPassedError:
        return False
    return "sample_weight" not in routed["step"]["fit"]


def _takes_weights(step: BaseEstimator) -> bool:
    if has_fit_parameter(step, "sample_weight"):
        return not declines_weights(step)
    # A `ColumnTransformer` hands them on to those of its parts that have asked.
    return bool(get_routing_for_object(step).consumes("fit_transform", ["sample_weight"]))
