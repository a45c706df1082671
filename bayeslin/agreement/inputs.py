"""The user's rows as a fit's predictor reads them."""

from typing import Any

from sklearn.pipeline import Pipeline

from bayeslin.arrays import Array


def predictor_input(fitted: Any, X: Any) -> Array:
    """X after any pipeline's transformers, and after the classifier's own reading."""
    if not isinstance(fitted, Pipeline):
        return fitted._read(X)
    for _, step in fitted.steps[:-1]:
        X = step.transform(X)
    return predictor_input(fitted[-1], X)
