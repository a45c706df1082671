"""Fit one model several ways, and measure each against NUTS."""

import platform
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from numbers import Integral
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from bayeslin.agreement.evidence import true_log_evidence
from bayeslin.agreement.findings import LEFT_OUT, REFERENCE, final_step
from bayeslin.agreement.verdicts import QUESTIONS, Tolerances
from bayeslin.arrays import Seed, generator
from bayeslin.files import PathLike
from bayeslin.inference.base import Method, choose_method
from bayeslin.inference.chains import diagnose, warn_if_untrusted
from bayeslin.inference.nuts import NUTS
from bayeslin.messages import listing
from bayeslin.report.presentation import Presented
from bayeslin.report.wording import counted
from bayeslin.trials import Trial, probabilistic_step

MAX_PARAMETERS = 2000
MAX_DRAWS = 16 * NUTS().draws
_ACCEPTANCE_TARGETS = (0.95, 0.99)
_PACKAGES = ("bayeslin", "numpy", "scipy", "pymc", "nutpie", "arviz-stats", "arviz-plots")


class Comparison(Presented):
    """What `compare` returns: verdicts, the tables behind them, plots and a report."""

    def save(self, path: PathLike) -> None:
        """Write this comparison, with its data and draws, to a file that `bayeslin.load` reads."""
        from bayeslin.storage import save

        save(self, path)


def compare(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    reference: NUTS | None = None,
    tolerances: Mapping[str, float] | None = None,
    random_state: Seed = None,
) -> Comparison:
    """Refit copies of `estimator` by each method and by NUTS, and judge whether they agree.

    Parameters
    ----------
    estimator
        A probabilistic classifier, or a pipeline that ends in one. It is left as it is.
    methods
        Values of `inference=`, or a dict from a label to one. The default is the estimator's own.
    X_test, y_test
        Probabilities are compared on `X_test` if it is given. `y_test` adds scores to the report.
    reference
        Settings for NUTS, run as given. By default NUTS runs again, more carefully or for
        longer, while it is untrusted or a verdict is inconclusive.
    tolerances
        Any of `shift`, `sd_ratio`, `probability` and `flipped`.
    """
    chosen = labelled_methods(estimator, methods)
    limits = Tolerances.read(tolerances)
    if not (reference is None or isinstance(reference, NUTS)):
        raise ValueError(f"reference must be a bayeslin.NUTS, not {reference!r}.")
    rng = generator(random_state)
    seed = int(random_state if isinstance(random_state, Integral) else rng.integers(2**31))
    trial = Trial.prepare(estimator, X, y, sample_weight, X_test, y_test)
    if reference is None:
        refuse_slow_sampling(trial)

    # A seed each, or a second NUTS run would only repeat the reference.
    timed = {label: trial.fit(m, seed + i) for i, (label, m) in enumerate(chosen.items(), start=1)}
    fits = {label: fit for label, (fit, _) in timed.items()}
    robust = not all(final_step(fit)._predictor.has_variance for fit in fits.values())
    _refuse_unused_predictive(final_step(estimator).predictive, fits)
    measured = {label: trial.measure(*timed[label], robust) for label in timed}
    setup_seconds = sum(final_step(fit)._setup_seconds for fit in fits.values())

    statements = trial.description.statements()
    if weightless := len(y) - len(trial.training.positions):
        statements[LEFT_OUT] = f"{counted(weightless, 'row')} with a sample_weight of zero"

    runs: tuple[NUTS, ...] = ()
    settings: NUTS | None = reference or NUTS()
    while settings is not None:
        runs += (settings,)
        with warnings.catch_warnings():
            # Only the last run's faults matter.
            warnings.simplefilter("ignore", ConvergenceWarning)
            sampled, seconds = trial.fit(settings, seed)
        chains = final_step(sampled).posterior_
        setup_seconds += final_step(sampled)._setup_seconds
        result = Comparison(
            estimator=trial.estimator,
            fits={**fits, REFERENCE: sampled},
            measured={**measured, REFERENCE: trial.measure(sampled, seconds, robust)},
            training=trial.training,
            test=trial.test,
            diagnostics=diagnose(chains),
            tolerances=limits,
            runs=runs,
            explicit_reference=reference is not None,
            robust=robust,
            true_evidence=None,
            setup_seconds=setup_seconds,
            seed=seed,
            statements=statements,
            versions={"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        )
        settings = None if reference else _next_run(result)
    if not warn_if_untrusted(chains) or result._missed_a_mode:
        return result
    draws = final_step(sampled)._predictor.working_draws
    return replace(result, true_evidence=true_log_evidence(trial.description, draws, seed))


def _refuse_unused_predictive(predictive: object, fits: Mapping[str, Any]) -> None:
    """A method that lacks the estimator's predictive uses its own default, but one must have it."""
    offered = {name for fit in fits.values() for name in final_step(fit)._predictor.predictives}
    if predictive not in ("auto", *offered):
        raise ValueError(
            f"None of these methods has predictive={predictive!r}. "
            f"Choose from {listing(['auto', *sorted(offered)])}."
        )


def _next_run(result: Comparison) -> NUTS | None:
    """Settings that may settle what the last run left open, or None to stop."""
    last = result.runs[-1]
    higher = [target for target in _ACCEPTANCE_TARGETS if target > last.target_accept]
    if result.diagnostics["divergences"]:
        # More draws would only bring more divergences.
        return replace(last, target_accept=higher[0], tune=500) if higher else None
    unsettled = any(
        result.verdict(question, *pair) == "inconclusive"
        for question in QUESTIONS
        for pair in result._pairs
    )
    return replace(last, draws=4 * last.draws) if unsettled and last.draws < MAX_DRAWS else None


def refuse_slow_sampling(trial: Trial) -> None:
    if trial.description.size > MAX_PARAMETERS:
        raise ValueError(
            f"This model has {trial.description.size:,} parameters, and NUTS would take hours "
            f"past the limit of {MAX_PARAMETERS:,}. Use fewer columns or a simpler model, or pass "
            "reference=bayeslin.NUTS() to sample it anyway."
        )


def labelled_methods(estimator: Any, methods: Any) -> dict[str, Method]:
    classifier = probabilistic_step(estimator)

    def method(inference: Any) -> Method:
        return choose_method(inference, classifier._methods, type(classifier).__name__)

    if isinstance(methods, Mapping):
        if REFERENCE in methods:
            raise ValueError(f"The label {REFERENCE!r} is the reference's. Choose another.")
        chosen = {str(label): method(inference) for label, inference in methods.items()}
    else:
        asked = classifier.inference if methods is None else methods
        found = [method(m) for m in ([asked] if isinstance(asked, str | Method) else asked)]
        chosen = {"second nuts" if m.name == REFERENCE else m.name: m for m in found}
        if len(chosen) < len(found):
            raise ValueError("methods names a method twice. Use a dict to give each a label.")
    if not chosen:
        raise ValueError("methods is empty. Name at least one method to compare with NUTS.")
    return chosen


def applicable_methods(estimator: Any, X: Any, y: Any) -> list[Any]:
    """The estimator's own method, and then every other closed form that these data allow."""
    classifier = probabilistic_step(estimator)
    (own,) = labelled_methods(estimator, None).values()
    with warnings.catch_warnings():
        # The comparison itself gives these warnings.
        warnings.simplefilter("ignore")
        trial = Trial.prepare(estimator, X, y)
        refuse_slow_sampling(trial)
        others = [m() for m in classifier._methods if m.name not in (own.name, REFERENCE, "auto")]
        return [classifier.inference, *(m.name for m in others if _applies(trial, m))]


def _applies(trial: Trial, method: Method) -> bool:
    try:
        trial.fit(method, 0)
    except ValueError:
        return False
    return True
