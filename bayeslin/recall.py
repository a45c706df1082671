"""A regression fit's model again, from its training data. Any other data are refused."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from bayeslin.agreement.findings import final_step
from bayeslin.arrays import Array
from bayeslin.classifiers.regression import RegressionClassifier
from bayeslin.data.columns import as_table
from bayeslin.data.design import Design, feature_names
from bayeslin.data.rows import Rows
from bayeslin.data.training import read_labels, read_weights
from bayeslin.descriptions.regression import Regression
from bayeslin.messages import listing
from bayeslin.priors import GaussianPrior

# Importance sampling has long since failed here, and would take minutes to say so.
MAX_PARAMETERS = 2000


@dataclass(frozen=True, eq=False)
class Recalled:
    """`positions` says where each of the model's rows stood in the user's X."""

    classifier: RegressionClassifier
    model: Regression
    positions: Array


def recall(fitted: Any, X: Any, y: Any, sample_weight: Any, caller: str) -> Recalled:
    classifier = final_step(fitted)
    if not isinstance(classifier, RegressionClassifier):
        raise ValueError(
            f"{caller} takes bayeslin's LogisticRegression or ProbitRegression, or a pipeline that "
            f"ends in one, not {type(classifier).__module__}.{type(classifier).__name__}. "
            "bayeslin.compare holds the other probabilistic classifiers against NUTS."
        )
    check_is_fitted(classifier)
    predictor, prior = classifier._predictor, classifier._fitted_prior
    if np.isnan(classifier._fitted_data.log_likelihood):
        raise ValueError(f"{caller} needs a fit to all the rows at once. Use fit, not partial_fit.")
    if (size := len(predictor.weights.names)) > MAX_PARAMETERS:
        raise ValueError(
            f"This model has {size:,} parameters, and importance sampling is of no use past "
            f"{MAX_PARAMETERS:,}. Use fewer columns, or cross-validation."
        )
    try:
        rows, positions = _rows(classifier, _features(fitted, X), y, sample_weight)
        model = Regression(predictor.likelihood, prior, predictor.design, classifier.classes_, rows)
        _refuse_other_rows(classifier, model)
    except ValueError as error:
        raise ValueError(
            f"{caller} needs the X, y and sample_weight that the fit was made from. {error}"
        ) from None
    # Maximum likelihood ignores the prior, and so may have used coordinates that it does not suit.
    likelihood = classifier._likelihood(len(model.classes), isinstance(prior, GaussianPrior))
    return Recalled(classifier, replace(model, likelihood=likelihood), positions)


def _features(fitted: Any, X: Any) -> Any:
    if not isinstance(fitted, Pipeline):
        return X
    for _, step in fitted.steps[:-1]:
        X = X if step in (None, "passthrough") else step.transform(X)
    return _features(fitted[-1], X)


def _rows(
    classifier: RegressionClassifier, X: Any, y: Any, sample_weight: Any
) -> tuple[Rows, Array]:
    table = as_table(X)
    labels, weights = read_labels(y, table.shape[0]), read_weights(sample_weight, table.shape[0])
    positions = np.flatnonzero(weights)
    if len(positions) < len(weights):
        unnamed = isinstance(table, pd.DataFrame) and not isinstance(X, pd.DataFrame)
        X = _safe_indexing(table.to_numpy() if unnamed else table, positions)
        labels, weights = labels[positions], weights[positions]
    codes = pd.Index(classifier.classes_).get_indexer(labels)
    if (codes < 0).any():
        raise ValueError(f"The fit never saw the labels {listing(pd.unique(labels[codes < 0]))}.")
    return Rows(classifier._read(X), codes, weights), positions


def _refuse_other_rows(classifier: RegressionClassifier, model: Regression) -> None:
    known = model.design
    keeps_all = len(known.kept) == len(feature_names(known.columns))
    found = Design.learn(known.columns, model.rows, known.intercept, keeps_all)
    difference = classifier._fitted_data.difference(model, classifier._predictor.weights.mean)
    if difference is None and not _same_moments(known, found):
        difference = "their columns have other means or spreads"
    if difference:
        raise ValueError(f"These differ: {difference}.")


def _same_moments(known: Design, found: Design) -> bool:
    if not np.array_equal(known.kept, found.kept):
        return False
    rounding = 1e-8 * known.scale + 1e-13 * abs(known.centre)
    gaps = np.maximum(abs(known.centre - found.centre), abs(known.scale - found.scale))
    return bool((gaps <= rounding).all())
