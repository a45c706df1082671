"""One classifier and one data set, ready to be fitted by any method and measured."""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from bayeslin.agreement.estimates import marginals, probabilities
from bayeslin.agreement.findings import Measured, Sample, final_step
from bayeslin.arrays import Array
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier
from bayeslin.data.columns import as_table
from bayeslin.data.training import read_labels, read_weights
from bayeslin.descriptions.base import Description
from bayeslin.inference.base import Method
from bayeslin.inference.nuts import NUTS
from bayeslin.messages import listing


@dataclass(frozen=True, eq=False)
class Trial:
    """A pipeline's transformers, `head`, are fitted once, so every method sees the same design."""

    estimator: Any
    head: list[tuple[str, Any]]
    training: Sample
    test: Sample | None
    features: Any
    compared_values: Array
    description: Description

    @classmethod
    def prepare(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_test: Any = None,
        y_test: Any = None,
    ) -> Self:
        """Check everything that can be checked before a fit."""
        classifier = probabilistic_step(estimator)
        if X_test is None and y_test is not None:
            raise ValueError("y_test was given without X_test.")
        if not isinstance(estimator, Pipeline):
            # Before any row is dropped, so that a message counts rows as the user does.
            classifier._read_training(X, y, sample_weight)
        training = _sample(X, y, sample_weight)
        head, features = _fit_head(estimator, training)
        data = classifier._read_training(features, training.y, training.weights)
        test, compared_values = None, data.rows.X
        if X_test is not None:
            try:
                test = _sample(X_test, y_test, None)
                compared_values = data.columns.read(_transform(head, test.X))
            except ValueError as error:
                raise ValueError(f"In the test data: {error}") from None
            if test.y is not None and (unseen := set(test.y) - set(data.classes)):
                raise ValueError(f"y_test has labels unseen in training: {listing(unseen)}.")
        description = classifier._describe(data)
        return cls(clone(estimator), head, training, test, features, compared_values, description)

    def fit(self, method: Method, seed: int) -> tuple[Any, float]:
        """A fitted copy of the estimator, and the seconds that it took beyond one-off setup."""
        original = final_step(self.estimator)
        has_settings = isinstance(method, NUTS) or type(method) not in original._methods
        inference = method if has_settings else method.name
        classifier = clone(original).set_params(
            inference=inference, predictive="auto", random_state=seed
        )
        start = time.perf_counter()
        classifier.fit(self.features, self.training.y, self.training.weights)
        seconds = time.perf_counter() - start - classifier._setup_seconds
        if original.predictive in classifier._predictor.predictives and not isinstance(
            method, NUTS
        ):
            classifier.set_params(predictive=original.predictive)
        if not isinstance(self.estimator, Pipeline):
            return classifier, seconds
        return Pipeline([*self.head, (_steps(self.estimator)[-1][0], classifier)]), seconds

    def measure(self, fitted: Any, seconds: float, robust: bool) -> Measured:
        classifier = final_step(fitted)
        predictor, own = classifier._predictor, classifier._chosen_predictive()
        # The other predictives are the steps of an approximation, which these two do not take.
        alone = classifier._method.is_point or isinstance(classifier._method, NUTS)
        return Measured(
            marginals(predictor.posterior, robust),
            {
                predictive: probabilities(predictor, self.compared_values, predictive)
                for predictive in ((own,) if alone else predictor.predictives)
            },
            own,
            seconds,
            classifier.converged_,
        )


def probabilistic_step(estimator: Any) -> ProbabilisticClassifier:
    """The classifier that ends `estimator`, which must have a likelihood."""
    classifier = final_step(estimator)
    if isinstance(classifier, ProbabilisticClassifier):
        return classifier
    name = type(classifier).__name__
    if nearest := getattr(classifier, "_nearest_model", None):
        raise ValueError(
            f"{name} has no likelihood, so it has no posterior to hold against NUTS. "
            f"The nearest model that has one is {nearest}."
        )
    raise ValueError(
        "estimator must be one of bayeslin's probabilistic classifiers, or a pipeline that ends "
        f"in one, not {type(classifier).__module__}.{name}."
    )


def _sample(X: Any, y: Any, sample_weight: Any) -> Sample:
    table = as_table(X)
    if isinstance(table, pd.DataFrame) and not isinstance(X, pd.DataFrame):
        table = table.to_numpy()
    weights = read_weights(sample_weight, table.shape[0])
    kept = np.flatnonzero(weights)
    labels = None if y is None else read_labels(y, table.shape[0])[kept]
    return Sample(_safe_indexing(table, kept), labels, weights[kept], kept)


def _steps(pipeline: Pipeline) -> list[tuple[str, Any]]:
    """The steps that do something, with a pipeline in last place opened up."""
    *head, (name, last) = pipeline.steps
    tail = [(name, last)]
    if isinstance(last, Pipeline):
        tail = [(f"{name}-{inner}", step) for inner, step in _steps(last)]
    return [step for step in head if step[1] not in (None, "passthrough")] + tail


def _fit_head(estimator: Any, training: Sample) -> tuple[list[tuple[str, Any]], Any]:
    head, features = [], training.X
    weighted = (training.weights != 1).any()
    for name, original in _steps(estimator)[:-1] if isinstance(estimator, Pipeline) else []:
        step = clone(original)
        takes_weights = weighted and has_fit_parameter(step, "sample_weight")
        options = {"sample_weight": training.weights} if takes_weights else {}
        features = step.fit_transform(features, training.y, **options)
        head.append((name, step))
    return head, _with_names(head, features)


def _with_names(head: list[tuple[str, Any]], features: Any) -> Any:
    """The features under the names that the transformers give them, where they all give some."""
    named = head and all(hasattr(step, "get_feature_names_out") for _, step in head)
    if not (named and isinstance(features, np.ndarray)):
        return features
    return pd.DataFrame(features, columns=Pipeline(head).get_feature_names_out(), copy=False)


def _transform(head: list[tuple[str, Any]], X: Any) -> Any:
    for _, step in head:
        X = step.transform(X)
    return X
