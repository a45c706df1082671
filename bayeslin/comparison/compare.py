"""Fit one model several ways, and measure each against NUTS."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from numpy.typing import ArrayLike

from bayeslin._util.arrays import Seed
from bayeslin._util.messages import listing
from bayeslin.classifiers.internals import FitState, fit_state
from bayeslin.classifiers.outcomes import check_dispersion
from bayeslin.classifiers.pipelines import final_step
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.methods import REFERENCE, Draws, Methods, fit_methods
from bayeslin.comparison.quantities import Quantities
from bayeslin.comparison.recommendation import answer_is_open
from bayeslin.comparison.recorder import Recorder, read_seed, read_threshold
from bayeslin.comparison.references import NutsSampling
from bayeslin.comparison.results import Comparison
from bayeslin.comparison.user_model import Study
from bayeslin.data.columns import TableLike
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.inference.diagnostics import diagnose, warn_if_untrusted
from bayeslin.inference.evidence import true_log_evidence
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.pymc_model.bambi_models import is_model

MAX_PARAMETERS = 2000


def compare(
    estimator: Any,
    X: TableLike | None = None,
    y: ArrayLike | None = None,
    *,
    methods: Methods = None,
    sample_weight: ArrayLike | None = None,
    X_test: TableLike | None = None,
    y_test: ArrayLike | None = None,
    test_weight: ArrayLike | None = None,
    quantities: Quantities | str | None = None,
    var_names: str | Sequence[str] | None = None,
    probabilities: str | None = None,
    threshold: float = 0.5,
    reference: NUTS | Draws | None = None,
    tolerances: Mapping[str, float] | None = None,
    random_state: Seed = None,
) -> Comparison:
    """Fit a classifier or a PyMC model by each method and by NUTS, and judge whether they agree.

    Parameters
    ----------
    estimator : classifier, Pipeline, pymc.Model or bambi.Model
        A probabilistic classifier, a pipeline that ends in one, or a model. It is left as it is.
    X, y, sample_weight : array-like
        A classifier's training data, as for `fit`. y may be left to a formula, and then so may
        `y_test`. A model holds its own.
    methods : list, dict or "all", optional
        Values of `inference=`, or a dict from a label to one. The answer leads with the first.
        The default is the estimator's own. Under "auto" that is Laplace (EP for a Gaussian
        process) and then the method that "auto" chooses. "all" adds every other closed form that
        a classifier's data allow.
        Under a label, a regression also takes your own approximation, in the units of `summary()`:
        a DataFrame of draws by parameter, or a frozen `scipy.stats.multivariate_normal`.
        A model takes "laplace" (the default), "advi", "fullrank_advi", "pathfinder" or, under a
        label, draws: a DataTree, an InferenceData or a dict of arrays.
    X_test, y_test, test_weight : array-like, optional
        Probabilities are compared on `X_test` if it is given. `y_test` adds scores to the report.
        `test_weight` says how many times each of these rows counts.
    quantities : dict or "effects", optional
        From a name to a function that takes a DataFrame of draws, with a column per parameter,
        and returns a number per draw. Each is judged as coefficients and intervals are. A function
        of two arguments also gets `predict`, which takes rows to the modelled class's probability
        as (draw, row), or past two classes to (draw, row, class).
        "effects" takes a regression's `effects` over the training rows.
    var_names : list of str, optional
        The free variables and deterministics of a model that are judged. The default is all.
    probabilities : str, optional
        A model's variable that holds each row's probability, shaped (rows,) or (rows, classes).
    threshold : float, default=0.5
        For two classes, the probability above which the second is chosen.
    reference : NUTS or draws, optional
        Settings for NUTS, run as given. By default NUTS runs again, more carefully or for
        longer, while it is untrusted or the answer rests on an inconclusive verdict. For a model,
        draws may take its place.
    tolerances : dict, optional
        Any of `shift` (0.25 sds), `sd_ratio` (0.15), `interval` (0.25 sds), `probability` (0.02,
        or less for a rare class) and `flipped` (0.01 of the rows).
    random_state : int, Generator or None
        The seed of every sampler.

    Returns
    -------
    Comparison

    See Also
    --------
    check : The same verdicts for one regression fit, without MCMC.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> model = bl.LogisticRegression()
    >>> result = bl.compare(model, X, y, random_state=0)
    >>> result.verdict("coefficients", "laplace"), result.verdict("coefficients", "auto")
    ('differs', 'agrees')
    """
    limits, seed = Tolerances.read(tolerances), read_seed(random_state)
    if is_model(estimator):
        data = {"X": X, "y": y, "sample_weight": sample_weight}
        data |= {"X_test": X_test, "y_test": y_test, "test_weight": test_weight}
        _refuse_given(data, "A model holds its own data")
        _refuse_given({"quantities": quantities}, "A model's quantities are its deterministics")
        judging = read_threshold(threshold, 2), limits, seed
        return Study(estimator, var_names, probabilities, *judging).compare(methods, reference)
    _refuse_given({"var_names": var_names, "probabilities": probabilities}, "This is no PyMC model")
    if X is None:
        raise ValueError("compare needs the classifier's training data: pass X and y.")
    if not (reference is None or isinstance(reference, NUTS)):
        raise ValueError(f"reference must be a bayeslin.NUTS, not {reference!r}.")
    experiment = Experiment.prepare(estimator, X, y, sample_weight)
    recorder = Recorder(
        experiment, (X_test, y_test, test_weight), quantities, threshold, limits, seed
    )
    if reference is None:
        experiment.refuse_too_many_scores()
        if (size := experiment.description.sampled_size) > MAX_PARAMETERS:
            raise ValueError(
                f"This model has {size:,} parameters, and NUTS would take hours past the limit of "
                f"{MAX_PARAMETERS:,}. Use fewer columns or a simpler model, or pass "
                "reference=bayeslin.NUTS() to sample it anyway."
            )

    timed = fit_methods(experiment, methods, seed)
    fits = {label: fit for label, (fit, _) in timed.items()}
    states = {label: fit_state(fit) for label, fit in fits.items()}
    _refuse_unused_predictive(final_step(estimator).predictive, states)
    if y is None:
        check_dispersion(next(iter(fits.values())), X, sample_weight)
    recorder.robust = not all(state.predictor.traits.has_variance for state in states.values())
    recorder.records = {m: recorder.record(m, states[m], timed[m][1]) for m in timed}
    setup_seconds = sum(state.setup_seconds for state in states.values())

    runs: tuple[NUTS, ...] = ()
    settings: NUTS | None = reference or recorder.sized(NUTS(), next(iter(states.values())))
    while settings is not None:
        runs += (settings,)
        fits[REFERENCE], seconds, gradients = experiment.sample(settings, seed)
        state = fit_state(fits[REFERENCE])
        chains = cast(SampledPosterior, state.predictor.posterior)
        for label, own in states.items():
            if absent := set(chains.names) - set(own.predictor.posterior.names):
                raise ValueError(
                    f"{label!r} has no estimate of {listing(sorted(absent))}, on which no row "
                    "bears, so it cannot be compared. Leave it out of methods."
                )
        setup_seconds += state.setup_seconds
        sampling = NutsSampling(None, runs, reference is not None, diagnose(chains), setup_seconds)
        truth = recorder.record(REFERENCE, state, seconds, gradients)
        result = recorder.result(Comparison, fits, truth, sampling)
        settings = sampling.next_run(answer_is_open(result))
    if not warn_if_untrusted(chains) or result.missed_a_mode:
        return result
    evidence = true_log_evidence(experiment.description, state.predictor.working_draws, seed)
    return replace(result, sampling=replace(sampling, log_evidence=evidence))


def _refuse_given(arguments: Mapping[str, object], reason: str) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise ValueError(f"{reason}, so compare does not take {listing(given)}.")


def _refuse_unused_predictive(predictive: object, fits: Mapping[str, FitState]) -> None:
    """A method that lacks the estimator's predictive uses its own default, but one must have it."""
    offered = {name for fit in fits.values() for name in fit.predictor.predictives}
    if predictive not in ("auto", *offered):
        raise ValueError(
            f"None of these methods has predictive={predictive!r}. "
            f"Choose from {listing(['auto', *sorted(offered)])}."
        )
