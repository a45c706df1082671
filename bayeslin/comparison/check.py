"""Hold one fit against the true posterior, by importance sampling instead of MCMC."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from bayeslin._util.arrays import Seed, generator
from bayeslin._util.progress import reporting
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.quantities import Quantities
from bayeslin.comparison.recommendation import answer_is_open
from bayeslin.comparison.recorder import Recorder, read_seed
from bayeslin.comparison.records import TRUE_POSTERIOR
from bayeslin.comparison.references import ImportanceSampling
from bayeslin.comparison.results import Check
from bayeslin.data.columns import TableLike
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.inference.importance import Importance, ever_more_draws


@reporting("check: sampling")
def check(
    fitted: BaseEstimator,
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    X_test: TableLike | None = None,
    y_test: ArrayLike | None = None,
    test_weight: ArrayLike | None = None,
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
    X_test, y_test, test_weight, quantities, threshold, tolerances, random_state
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
    experiment, fit = Experiment.behind(fitted, X, y, sample_weight, "check")
    experiment.refuse_too_many_scores()
    model, label, rng = experiment.description, fit.method.name, generator(seed)
    if obstacle := model.obstacle_to_density():
        raise ValueError(f"check needs {obstacle}. bayeslin.compare holds this model against NUTS.")
    robust = not fit.predictor.traits.has_variance
    test = X_test, y_test, test_weight
    recorder = Recorder(experiment, test, quantities, threshold, limits, seed, robust)
    recorder.records = {label: recorder.record(label, fit, None, every=True)}
    # A copy, so that refitting the user's estimator does not change this result.
    fits = {label: deepcopy(fitted)}

    for draws, doubts, _ in ever_more_draws(model, rng):
        figures = draws.pareto_k, draws.pareto_k_range(rng), draws.ess, len(draws)
        sampling = ImportanceSampling(None, *figures, doubts)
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
        result = recorder.result(Check, fits, truth, sampling)
        if (fit.method.is_sampler and not fit.converged) or not answer_is_open(result):
            break
    return result
