"""What the rest of the package may ask of a probabilistic classifier, beyond its public interface.

A classifier hands these out through special methods, as scikit-learn's do their tags, so
nothing reads its private attributes and its public surface does not grow.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.classifiers.pipelines import final_step, steps_of
from bayeslin.data.columns import Columns
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.inference.base import Method
from bayeslin.inference.model import Description
from bayeslin.inference.predictor import Predictor


class PriorScales(NamedTuple):
    """Priors that differ in scale alone: what the scale means, its usual values, and each prior."""

    meaning: str
    usual: Sequence[float]
    prior_at: Callable[[float], object]


class Specification(NamedTuple):
    """The model that a classifier's settings specify. It needs no fit."""

    methods: tuple[type[Method], ...]
    read_training: Callable[[Any, Any, Any], Training]
    describe: Callable[[Training], Description]
    prior_scales: Callable[[Any], PriorScales]
    # Settings that hold a refit by any method to a description's model, where a fit would
    # otherwise choose part of the model by its own method.
    shared_settings: Callable[[Any], dict[str, object]] = lambda description: {}
    # What a fit to a description warns of in the model itself, which no verdict would show.
    cautions: Callable[[Any, "FitState"], list[Note]] = lambda description, fit: []


class FitState(NamedTuple):
    """What a fit found."""

    method: Method
    predictor: Predictor
    predictive: str
    converged: bool
    iterations: int
    log_evidence: float | None
    bic: float | None
    # Time that a second fit in the same process would not spend.
    setup_seconds: float
    # From the user's table to the numbers that the predictor takes.
    read: Callable[[Any], Array]
    # The fitted model on some rows, whatever has been done to the settings since. None for a
    # model that importance sampling does not serve.
    model_on: Callable[[Rows], Description] | None = None
    # How such a model's rows differ from the training rows. None for a fit made batch by batch.
    difference: Callable[[Any], str | None] | None = None
    # Where `method` was chosen automatically, why.
    choice: str | None = None
    # Whether the training rows' sample weights differed.
    unequal_weights: bool = False


def specification(estimator: BaseEstimator) -> Specification:
    """Of a probabilistic classifier, or a pipeline that ends in one."""
    return _with_likelihood(estimator).__bayeslin_model__()


def fit_state(fitted: BaseEstimator) -> FitState:
    """Of a fitted probabilistic classifier, or a pipeline that ends in one."""
    return _with_likelihood(fitted).__bayeslin_fit__()


def scoring_predictor(fit: FitState, wanted: str) -> Any:
    if not hasattr(fit.predictor, "joint_scores"):
        raise ValueError(f"{wanted} is for a regression or a Gaussian process.")
    return fit.predictor


def input_columns(fitted: BaseEstimator) -> Columns:
    """The columns that one of our fitted estimators, or a pipeline of them, reads."""
    return steps_of(fitted)[0][1].__bayeslin_columns__()


def _with_likelihood(estimator: BaseEstimator) -> Any:
    classifier = final_step(estimator)
    if hasattr(classifier, "__bayeslin_fit__"):
        return classifier
    name = type(classifier).__name__
    if nearest := getattr(classifier, "__bayeslin_nearest__", None):
        raise ValueError(
            f"{name} has no likelihood, so it has no posterior to judge. "
            f"The nearest model that has one is {nearest}."
        )
    raise ValueError(
        "estimator must be one of bayeslin's probabilistic classifiers, or a pipeline that ends "
        f"in one, not {type(classifier).__module__}.{name}."
    )
