"""Hold one fit against the true posterior, by importance sampling instead of MCMC."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.progress import reporting
from bayeslin.classifiers.outcomes import with_labels
from bayeslin.classifiers.pipelines import final_input, steps_of
from bayeslin.comparison.estimator_subject import EstimatorSubject
from bayeslin.comparison.experiment import (
    Recorder,
    compared_rows,
    outcome_statements,
    read_seed,
    read_threshold,
    statements,
    versions,
)
from bayeslin.comparison.quantities import Quantities, check_quantities
from bayeslin.comparison.recommendation import answer_is_open
from bayeslin.comparison.records import TRUE_POSTERIOR
from bayeslin.comparison.references import ImportanceSampling
from bayeslin.comparison.results import Check
from bayeslin.comparison.training_data import fitted_model, refuse_too_many_scores
from bayeslin.data.columns import TableLike
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.inference.importance import Importance, ImportanceSampler


@reporting("check: sampling")
def check(
    fitted: BaseEstimator,
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    X_test: TableLike | None = None,
    y_test: ArrayLike | None = None,
    quantities: Quantities | str | None = None,
    threshold: float = 0.5,
    tolerances: Mapping[str, float] | None = None,
    random_state: Seed = None,
) -> Check:
    """The verdicts of `compare` for one fit, by Pareto-smoothed importance sampling.

    It takes more draws while a verdict is open, and says "inconclusive" where the weights cannot
    be trusted. It does not import PyMC.

    Parameters
    ----------
    fitted : classifier or Pipeline
        A fitted regression classifier, or a pipeline that ends in one.
    X, y, sample_weight : array-like
        What it was fitted to. Other data are refused.
    X_test, y_test, quantities, threshold, tolerances, random_state
        As in `compare`.

    Returns
    -------
    Check
        With `verdict(question)`, the tables `coefficients`, `predictions` and `quantities`,
        `trusted`, `log_evidence`, `to_html` and plots.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> fit = bl.LogisticRegression(inference="laplace").fit(X, y)
    >>> result = bl.check(fit, X, y, random_state=0)
    >>> result.verdict("probabilities"), result.verdict("decisions")
    ('differs', 'agrees')
    """
    limits, seed = Tolerances.read(tolerances), read_seed(random_state)
    check_quantities(quantities)
    stated = outcome_statements(fitted, y, sample_weight)
    X, y, sample_weight = with_labels(fitted, X, y, sample_weight)
    fit, model, training = fitted_model(fitted, X, y, sample_weight, "check")
    refuse_too_many_scores(model)
    if obstacle := model.obstacle_to_density():
        raise ValueError(f"check needs {obstacle}. bayeslin.compare holds this model against NUTS.")
    threshold = read_threshold(threshold, len(fitted.classes_))

    def read(table: TableLike) -> Array:
        return fit.read(final_input(fitted, table))

    test, rows = compared_rows(fitted, training, X_test, y_test, fitted.classes_, read)
    label, robust = fit.method.name, not fit.predictor.has_variance
    # A copy, so that refitting the user's estimator does not change this result.
    fits = {label: deepcopy(fitted)}
    subject = EstimatorSubject(
        clone(fitted), fits, training, test, statements(model, training, test, y) | stated
    )
    recorder = Recorder(rows, robust, quantities, seed, training, steps_of(fitted)[:-1])
    records = {label: recorder.record(label, fit, None, every=True)}

    sampler = ImportanceSampler(model, generator(seed))
    while True:
        draws = sampler.more_draws()
        sampling = ImportanceSampling(
            None, draws.pareto_k, sampler.pareto_k_range(), draws.ess, len(draws), sampler.doubts
        )
        if not sampling.faults:
            sampling = replace(sampling, log_evidence=draws.log_evidence())
        weighted = fit._replace(
            method=Importance(),
            predictor=model.predictor(draws.posterior(model.names)),
            predictive="integral",
            converged=not sampling.faults,
            log_evidence=None,
            bic=None,
        )
        truth = recorder.record(TRUE_POSTERIOR, weighted, None)
        result = Check(
            subject, records, truth, sampling, limits, threshold, robust, seed, versions()
        )
        hopeless = sampler.doubts or (fit.method.is_sampler and not fit.converged)
        if hopeless or sampler.is_spent or not answer_is_open(result):
            return result
