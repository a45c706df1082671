"""One classifier and one data set, ready to be fitted by any method, and the record of each fit."""

import platform
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, Seed, generator
from bayeslin.classifiers.internals import FitState, fit_state, specification
from bayeslin.classifiers.outcomes import has_counts, holds_labels, with_labels
from bayeslin.classifiers.pipelines import Steps, final_step, steps_of, transformed, with_names
from bayeslin.comparison.estimator_subject import COUNTS, LEFT_OUT, OUTCOME, WEIGHTS
from bayeslin.comparison.quantities import Quantities, evaluate, evaluate_effects
from bayeslin.comparison.records import Record
from bayeslin.comparison.training_data import training_features, training_sample
from bayeslin.data.columns import TableLike, as_given
from bayeslin.data.sample import DROPPED, Sample
from bayeslin.data.training import refuse_misaligned
from bayeslin.inference.agreement.control_variates import sharper_interval, sharper_probabilities
from bayeslin.inference.agreement.estimates import marginals, probabilities, quantiles
from bayeslin.inference.base import Fit, Gradients, Method
from bayeslin.inference.laplace import LaplaceShiftWarning
from bayeslin.inference.model import Description
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import Posterior, SampledPosterior

_PACKAGES = ("bayeslin", "numpy", "scipy", "pymc", "nutpie", "arviz-stats", "arviz-plots")


@dataclass(frozen=True, eq=False)
class Experiment:
    """A pipeline's transformers are fitted once, so every method sees the same features."""

    estimator: BaseEstimator
    transformers: Steps
    features: Any
    training: Sample
    test: Sample | None
    # The rows on which probabilities are compared, as predictors take them.
    compared_values: Array
    description: Description
    statements: Mapping[str, str]

    @classmethod
    def prepare(
        cls,
        estimator: BaseEstimator,
        X: TableLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
        X_test: TableLike | None = None,
        y_test: ArrayLike | None = None,
    ) -> Self:
        """Check everything that can be checked before a fit."""
        model = specification(estimator)
        stated = outcome_statements(estimator, y, sample_weight)
        X, y, sample_weight = with_labels(estimator, X, y, sample_weight)
        if not isinstance(estimator, Pipeline):
            # Before any row is dropped, so that a message counts rows as the user does.
            model.read_training(X, y, sample_weight)
        training = training_sample(estimator, X, y, sample_weight)
        transformers, features = training_features(estimator, X, y, sample_weight)
        features = with_names(transformers, features)
        data = model.read_training(features, training.y, training.weights)
        description = model.describe(data)
        if isinstance(estimator, Pipeline):
            # The classifier does not see y's index.
            refuse_misaligned(X, y=y)

        def read(rows: Any) -> Array:
            return data.columns.read(transformed(transformers, rows), data.rows.is_sparse)

        test, values = compared_rows(estimator, training, X_test, y_test, data.classes, read)
        words = statements(description, training, test, y) | stated
        return cls(
            clone(estimator), transformers, features, training, test, values, description, words
        )

    def sample(self, settings: NUTS, seed: int) -> tuple[BaseEstimator, float, Gradients | None]:
        """As `fit`, with the gradients that an estimator does not keep."""
        found: list[Fit] = []

        class Watched(NUTS):
            def fit(self, description: Description, random_state: Seed) -> Fit:
                found.append(settings.fit(description, random_state))
                return replace(found[-1], method=settings)

            def as_argument(self) -> Method:
                return self

        with warnings.catch_warnings():
            # Only the last run's faults matter.
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted, seconds = self.fit(Watched(), seed)
        final_step(fitted).set_params(inference=settings.as_argument())
        return fitted, seconds, found[-1].gradients

    def fit(self, method: Method, seed: int) -> tuple[BaseEstimator, float]:
        """A fitted copy of the estimator, and the seconds that it took beyond one-off setup."""
        original = final_step(self.estimator)
        classifier = clone(original).set_params(
            inference=method.as_argument(), predictive="auto", random_state=seed
        )
        classifier.set_params(**specification(original).shared_settings(self.description))
        start = time.perf_counter()
        with warnings.catch_warnings():
            # A comparison measures the error that this warning only estimates.
            warnings.simplefilter("ignore", LaplaceShiftWarning)
            classifier.fit(self.features, self.training.y, self.training.weights)
        state = fit_state(classifier)
        seconds = time.perf_counter() - start - state.setup_seconds
        if original.predictive in state.predictor.predictives and not state.method.is_sampler:
            classifier.set_params(predictive=original.predictive)
        if not isinstance(self.estimator, Pipeline):
            return classifier, seconds
        name = steps_of(self.estimator)[-1][0]
        return Pipeline([*self.transformers, (name, classifier)]), seconds


def compared_rows(
    fit: BaseEstimator, training: Sample, X_test: Any, y_test: Any, classes: Array, read: Callable
) -> tuple[Sample | None, Array]:
    """The test rows if there are any, and the compared rows as `read` gives them."""
    if X_test is None:
        if y_test is not None:
            raise ValueError("y_test was given without X_test.")
        return None, read(training.X)
    try:
        weights = None
        if y_test is not None or holds_labels(fit, X_test):
            X_test, y_test, weights = with_labels(fit, X_test, y_test, training=False)
        test = Sample.read(X_test, y_test, weights)
        values = read(test.X)
    except ValueError as error:
        raise ValueError(f"In the test data: {error}") from None
    if y_test is not None:
        test.codes(classes, "y_test")
    return test, values


def statements(
    description: Description, training: Sample, test: Sample | None, y: Any
) -> dict[str, str]:
    words = description.statements() | training.omissions
    if test and DROPPED in test.omissions:
        words["Test rows dropped"] = test.omissions[DROPPED]
    if weightless := len(y) - len(training.positions):
        words[LEFT_OUT] = f"{fmt.counted(weightless, 'row')} with a sample_weight of zero"
    return words


def outcome_statements(
    estimator: BaseEstimator, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> dict[str, str]:
    """Where the labels came from, if that was the formula."""
    if y is not None:
        return {}
    words = {OUTCOME: "The formula's left side"}
    if has_counts(estimator):
        words[COUNTS] = (
            "A row's successes and its failures are each a weighted row. The evidence is that of "
            "the single trials, without the binomial coefficients"
        )
        if sample_weight is not None:
            words[WEIGHTS] = "They multiply the counts"
    return words


@dataclass(frozen=True, eq=False)
class Recorder:
    """Measures every fit alike: on the same rows, by medians if `robust`, and with `quantities`."""

    rows: Array
    robust: bool
    quantities: Quantities | str | None
    seed: int
    # For the quantities: the training rows, and any pipeline's fitted transformers.
    training: Sample
    transformers: Steps

    def record(
        self, label: str, fit: FitState, seconds: float | None, every: bool = False
    ) -> Record:
        """With `every`, all of a fit's predictives are measured, whatever its method."""
        predictor, method = fit.predictor, fit.method
        # The other predictives are the steps of an approximation, which these two do not take.
        alone = (method.is_point or method.is_sampler) and not every
        predictives = (fit.predictive,) if alone else predictor.predictives
        return Record(
            label=label,
            method=method,
            predictor=predictor,
            marginals=marginals(predictor.compared, self.robust),
            measured_interval=quantiles(predictor.compared),
            probabilities={p: probabilities(predictor, self.rows, p) for p in predictives},
            predictive=fit.predictive,
            quantities=self._quantities(fit),
            sound=fit.converged,
            iterations=fit.iterations,
            log_evidence=fit.log_evidence,
            bic=fit.bic,
            seconds=seconds,
        )

    def sharpened(self, record: Record, gradients: Gradients) -> Record:
        """A record of chains, with less Monte Carlo error in its intervals and probabilities."""
        interval, plain = record.interval, record.probabilities[record.predictive]
        if isinstance(record.posterior, SampledPosterior):
            interval = sharper_interval(interval, record.posterior, gradients)
        found = sharper_probabilities(plain, record.predictor, self.rows, gradients)
        return replace(record, measured_interval=interval, probabilities={record.predictive: found})

    def _quantities(self, fit: FitState) -> Posterior | None:
        def read(X: TableLike) -> Array:
            return fit.read(as_given(transformed(self.transformers, X)))

        if isinstance(self.quantities, str):
            rows, classes = self.training, np.unique(np.asarray(self.training.y))
            return evaluate_effects(fit, read(rows.X), rows.weights, classes, self.seed)
        return evaluate(self.quantities, fit, read, self.seed) if self.quantities else None


def read_seed(random_state: Seed) -> int:
    """One whole number, which a report can print and its reader can pass again."""
    rng = generator(random_state)
    return int(random_state if isinstance(random_state, Integral) else rng.integers(2**31))


def read_threshold(threshold: object, classes: int) -> float:
    if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise ValueError(f"threshold must be a probability between 0 and 1, not {threshold!r}.")
    if classes > 2 and threshold != 0.5:
        raise ValueError(
            f"threshold is for two classes. Of these {classes}, the likeliest is always chosen."
        )
    return float(threshold)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
