"""From the `methods` of a comparison to a fit under each label."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from sklearn.base import BaseEstimator

from bayeslin.classifiers.given import read_given
from bayeslin.classifiers.internals import fit_state, specification
from bayeslin.classifiers.pipelines import final_step
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.records import SECOND_RUN
from bayeslin.inference.auto import Auto
from bayeslin.inference.base import Method, NotApplicableError, choose_method
from bayeslin.inference.model import Description
from bayeslin.inference.nuts import NUTS

# A DataTree, an InferenceData or a dict of arrays.
Draws: TypeAlias = Mapping[str, Any]
Methods: TypeAlias = str | Sequence[str | Method] | Mapping[str, Any] | None

# The reference's label.
REFERENCE = NUTS.name


def labelled_methods(
    estimator: BaseEstimator, methods: Methods, model: Description | None = None
) -> dict[str, Method]:
    """Those that were named or, if none was, the estimator's own.

    A user's own approximation is read against `model`.
    """
    offered, classifier = specification(estimator).methods, final_step(estimator)

    def method(inference: object, label: str | None) -> Method:
        if isinstance(inference, str | Method):
            return choose_method(inference, offered, type(classifier).__name__)
        if label is None or model is None:
            raise ValueError(
                f"methods holds something of type {type(inference).__name__}. Name a method, "
                "or give compare your own approximation under a label: methods={'mine': q}."
            )
        return read_given(inference, model, f"methods[{label!r}]")

    return by_label(classifier.inference if methods is None else methods, method, [REFERENCE])


def by_label(methods: Any, read: Callable[[Any, str | None], Any], taken: list[str]) -> dict:
    """Each of a dict, a list or a lone method, as `read` makes it of a value and any label."""
    if isinstance(methods, Mapping):
        pairs = [(str(label), read(value, str(label))) for label, value in methods.items()]
    else:
        is_list = isinstance(methods, Iterable) and getattr(methods, "ndim", 1) == 1
        listed = methods if is_list and not isinstance(methods, str) else [methods]
        pairs = [(_label(method := read(value, None)), method) for value in listed]
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("methods names a method twice. Use a dict to give each a label.")
    if not found:
        raise ValueError("methods is empty. Name at least one method to compare with NUTS.")
    if clashing := found.keys() & taken:
        raise ValueError(f"The label {min(clashing)!r} is the reference's. Choose another.")
    return found


def fit_methods(
    experiment: Experiment, methods: Methods, seed: int
) -> dict[str, tuple[BaseEstimator, float]]:
    """Each fit with its seconds, in the order of the answer.

    Where no method is named, "auto" stands for two: the model's first method, and the choice
    under its own name.
    """
    every = isinstance(methods, str) and methods == "all"
    estimator, named = experiment.estimator, None if every else methods
    chosen = labelled_methods(estimator, named, experiment.description)
    # A seed each, or a second NUTS run would only repeat the reference.
    timed = {label: experiment.fit(m, seed + i) for i, (label, m) in enumerate(chosen.items(), 1)}
    offered = specification(estimator).methods

    def fits_by(others: Sequence[type[Method]]) -> dict[str, tuple[BaseEstimator, float]]:
        found = {}
        for method in (m for m in others if m.name not in timed):
            with suppress(NotApplicableError):
                found[method.name] = experiment.fit(method(), seed)
        return found

    if named is None and isinstance(chosen.get(Auto.name), Auto):
        choice = timed[Auto.name]
        timed = {_label(fit_state(choice[0]).method): choice}
        timed = fits_by(offered[:1]) | timed
    if every:
        timed |= fits_by([m for m in offered if not (m.is_sampler or m.is_choice)])
    return timed


def _label(method: Method) -> str:
    return SECOND_RUN if method.name == REFERENCE else method.name
