"""Measuring every fit of an experiment alike, and putting the records together as a result."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin.classifiers.internals import FitState
from bayeslin.classifiers.outcomes import holds_labels, with_labels
from bayeslin.classifiers.pipelines import transformed
from bayeslin.comparison.estimator_subject import TEST_WEIGHTS, EstimatorSubject, class_shares
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.quantities import Quantities, check_quantities, evaluate, evaluate_effects
from bayeslin.comparison.records import Record
from bayeslin.comparison.references import MAX_DRAWS, Sampling
from bayeslin.data.columns import as_given
from bayeslin.data.sample import DROPPED, Sample
from bayeslin.inference.agreement.control_variates import sharper_interval, sharper_probabilities
from bayeslin.inference.agreement.estimates import marginals, probabilities, quantiles
from bayeslin.inference.agreement.verdicts import Tolerances, critical_value, in_tolerances
from bayeslin.inference.base import Gradients
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import Posterior, SampledPosterior

_PACKAGES = ("bayeslin", "numpy", "scipy", "pymc", "nutpie", "arviz-stats", "arviz-plots")
# A chain's draws are not independent, and noise widens the measured gap as well as its margin.
_ALLOWANCE = 1.7
F = TypeVar("F", bound=Findings)


@dataclass(eq=False)
class Recorder:
    """It is given the arguments that `compare` and `check` share, and checks them at once."""

    experiment: Experiment
    # X_test, y_test and test_weight.
    test_data: tuple[Any, Any, Any]
    quantities: Quantities | str | None
    threshold: float
    tolerances: Tolerances
    seed: int
    # Whether medians stand in for means, which the fits decide.
    robust: bool = False
    records: dict[str, Record] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_quantities(self.quantities)
        experiment, (X, y, weights) = self.experiment, self.test_data
        self.threshold = read_threshold(self.threshold, len(experiment.classes))
        if X is None:
            if y is not None or weights is not None:
                raise ValueError(
                    f"{'test_weight' if y is None else 'y_test'} was given without X_test."
                )
            self.test, self.rows = None, experiment.read(experiment.training.X)
            return
        try:
            if y is not None or holds_labels(experiment.estimator, X):
                X, y, weights = with_labels(experiment.estimator, X, y, weights, training=False)
            self.test = Sample.read(X, y, weights)
            self.rows = experiment.read(self.test.X)
        except ValueError as error:
            raise ValueError(f"In the test data: {error}") from None
        if y is not None:
            self.test.codes(experiment.classes, "y_test")

    def record(
        self,
        label: str,
        fit: FitState,
        seconds: float | None,
        gradients: Gradients | None = None,
        every: bool = False,
    ) -> Record:
        """With `every`, all of a fit's predictives are measured, whatever its method."""
        predictor, method = fit.predictor, fit.method
        # The other predictives are the steps of an approximation, which these two do not take.
        alone = (method.is_point or method.is_sampler) and not every
        predictives = (fit.predictive,) if alone else predictor.predictives
        found = {p: probabilities(predictor, self.rows, p) for p in predictives}
        interval = quantiles(posterior := predictor.compared)
        # Always, and not only where a verdict is open: a second look would add false alarms.
        if gradients and fit.converged:
            plain = found[fit.predictive]
            found[fit.predictive] = sharper_probabilities(plain, predictor, self.rows, gradients)
            # A wide model's draws of every coefficient are too many to make.
            if isinstance(posterior, SampledPosterior) and posterior.underlying is posterior:
                interval = sharper_interval(interval, posterior, gradients)
        return Record(
            label=label,
            method=method,
            predictor=predictor,
            marginals=marginals(posterior, self.robust),
            measured_interval=interval,
            probabilities=found,
            predictive=fit.predictive,
            quantities=self._quantities(fit),
            sound=fit.converged,
            iterations=fit.iterations,
            log_evidence=fit.log_evidence,
            bic=fit.bic,
            seconds=seconds,
        )

    def sized(self, usual: NUTS, fit: FitState) -> NUTS:
        """A first run that is long enough to settle this fit's probabilities, where that is known.

        An exact fit's gap is zero, and its own draws show how noisy the reference's will be.
        """
        if (rehearsal := fit.predictor.as_sampled(usual.chains * usual.draws, self.seed)) is None:
            return usual
        value, error, _ = rehearsal.average_over_draws(self.rows)
        shares = class_shares(self.experiment.training, self.experiment.classes)
        limits = self.tolerances.on_probabilities(value, shares)
        noise = in_tolerances(critical_value(error.size) * error, limits).max()
        runs = np.clip(np.ceil((_ALLOWANCE * noise) ** 2), 1, MAX_DRAWS // usual.draws)
        return replace(usual, draws=int(runs) * usual.draws)

    def _quantities(self, fit: FitState) -> Posterior | None:
        experiment, rows = self.experiment, self.experiment.training

        def read(X: Any) -> Array:
            return fit.read(as_given(transformed(experiment.transformers, X)))

        if isinstance(self.quantities, str):
            return evaluate_effects(fit, read(rows.X), rows.weights, experiment.classes, self.seed)
        return evaluate(self.quantities, fit, read, self.seed) if self.quantities else None

    def result(self, kind: type[F], fits: Mapping, reference: Record, sampling: Sampling) -> F:
        """The `records` against this reference."""
        experiment, test = self.experiment, self.test
        words = experiment.description.statements() | experiment.on_data
        if test and DROPPED in test.omissions:
            words["Test rows dropped"] = test.omissions[DROPPED]
        if self.test_data[2] is not None:
            words[TEST_WEIGHTS] = "Each test row counts as many times as its weight"
        subject = EstimatorSubject(experiment.estimator, fits, experiment.training, test, words)
        settings = self.tolerances, self.threshold, self.robust, self.seed
        return kind(subject, self.records, reference, sampling, *settings, versions())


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
