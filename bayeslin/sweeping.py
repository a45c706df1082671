"""Repeat a comparison over the number of rows or the prior's scale, and see where gaps close."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from bayeslin.agreement.findings import Findings, final_step
from bayeslin.agreement.verdicts import QUESTIONS, Tolerances
from bayeslin.arrays import Array, Seed, generator
from bayeslin.classifiers.regression import RegressionClassifier, scaled_prior
from bayeslin.comparison import compare, labelled_methods
from bayeslin.data.design import feature_names
from bayeslin.descriptions.regression import Regression
from bayeslin.inference.nuts import NUTS
from bayeslin.messages import listing
from bayeslin.priors import GaussianPrior, WeightPrior
from bayeslin.report.trend import Sweep
from bayeslin.trials import Trial

SCALES = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
MULTIPLES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
_SIZES = 6
_FEWEST_ROWS = 20


class _Step(NamedTuple):
    """One comparison of a sweep."""

    value: float
    estimator: Any
    X: Any
    y: Any
    weights: Array


def sweep(
    estimator: Any,
    X: Any,
    y: Any,
    over: str = "rows",
    *,
    values: Sequence[float] | None = None,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    reference: NUTS | None = None,
    tolerances: Mapping[str, float] | None = None,
    random_state: Seed = None,
) -> Sweep:
    """Run `compare` at each of several values. The model is compiled once.

    Parameters
    ----------
    over
        "rows" takes nested random subsets that keep the classes' shares. "prior_scale" is for
        regression, and varies the prior sd of the standardised coefficients or, if the estimator
        has a prior object, multiplies its scale.
    values
        The numbers of rows, or the scales. The default is six.
    methods, reference, tolerances
        As in `compare`.
    """
    if not (isinstance(over, str) and over in _AXES):
        raise ValueError(f"There is no over={over!r}. Choose from {listing(_AXES)}.")
    chosen, limits = labelled_methods(estimator, methods), Tolerances.read(tolerances)
    rng = generator(random_state)
    seed = int(random_state if isinstance(random_state, Integral) else rng.integers(2**31))
    trial = Trial.prepare(estimator, X, y, sample_weight)
    label, steps = _AXES[over](trial, _read_values(values), rng)
    records, robust = {}, False
    for step in steps:
        try:
            result = compare(
                step.estimator,
                step.X,
                step.y,
                methods=chosen,
                sample_weight=step.weights,
                reference=reference,
                tolerances=tolerances,
                random_state=seed,
            )
        except ValueError as error:
            raise ValueError(f"At {over}={step.value:g}: {error}") from error
        robust |= result.robust
        records.update({(method, step.value): _record(result, method) for method in chosen})
    table = pd.DataFrame.from_dict(records, orient="index").rename_axis(["method", over])
    return Sweep(table.loc[list(chosen)], over, limits, label, robust)


def _record(result: Findings, method: str) -> dict[str, Any]:
    found = [j for question in QUESTIONS for j in result._judgements(question, method)]
    return {
        **{judgement.measure: judgement.gap for judgement in found},
        **{question: result.verdict(question, method) for question in QUESTIONS},
        "trusted": result._can_judge,
        **{f"{j.measure}_{end}": getattr(j, end) for j in found for end in ("low", "high")},
    }


def _read_values(values: Any) -> Array | None:
    if values is None:
        return None
    array = np.asarray(values, dtype=object).ravel()
    numbers = pd.to_numeric(pd.Series(array), errors="coerce").to_numpy(dtype=float)
    if not (numbers.size and (np.isfinite(numbers) & (numbers > 0)).all()):
        raise ValueError(f"values must be one or more positive numbers, not {values!r}.")
    return np.unique(numbers)


def _over_rows(
    trial: Trial, values: Array | None, rng: np.random.Generator
) -> tuple[str, Iterator[_Step]]:
    sample = trial.training
    # A row of weight w is w rows, and a subset may hold some of them.
    copies = np.ceil(sample.weights).astype(int)
    labels = pd.factorize(sample.y)[0]
    total, classes = int(copies.sum()), labels.max() + 1
    if values is None:
        fewest = min(max(_FEWEST_ROWS, 5 * classes), max(total // 2, classes))
        values = np.unique(np.geomspace(fewest, total, _SIZES).round())
    if not ((values == values.round()) & (classes <= values) & (values <= total)).all():
        raise ValueError(
            f"values must be whole numbers of rows from {classes}, one per class, to {total:,}, "
            f"not {listing(values)}."
        )
    subsets = nested_subsets(labels, copies, values.astype(int), rng)

    def steps() -> Iterator[_Step]:
        for counts in subsets:
            kept = np.flatnonzero(counts)
            weights = (sample.weights * (counts / copies))[kept]
            X, y = (_safe_indexing(part, kept) for part in (sample.X, sample.y))
            yield _Step(int(counts.sum()), trial.estimator, X, y, weights)

    return "training rows", steps()


def nested_subsets(
    labels: Array, copies: Array, sizes: Array, rng: np.random.Generator
) -> list[Array]:
    """For each of the rising `sizes`, how many of each row's `copies` a random subset holds.

    Each subset lies within the next, holds every class, and keeps their shares.
    """
    subsets = []
    for size in sizes[::-1]:
        # After one row each, the classes share the rest by largest remainder.
        spare = np.bincount(labels, copies) - 1
        fair = spare * (size - len(spare)) / max(spare.sum(), 1)
        quotas = np.floor(fair).astype(int) + 1
        quotas[np.argsort(quotas - fair)[: size - quotas.sum()]] += 1
        copies = copies.copy()
        for label, quota in enumerate(quotas):
            own = labels == label
            copies[own] = rng.multivariate_hypergeometric(copies[own], quota)
        subsets.append(copies)
    return subsets[::-1]


def _over_prior_scale(
    trial: Trial, values: Array | None, rng: np.random.Generator
) -> tuple[str, Iterator[_Step]]:
    classifier, model, sample = final_step(trial.estimator), trial.description, trial.training
    if not (isinstance(classifier, RegressionClassifier) and isinstance(model, Regression)):
        raise ValueError(
            f"over='prior_scale' is for regression, and {type(classifier).__name__}'s prior has "
            "no single scale. Use over='rows'."
        )
    own = isinstance(classifier.prior, WeightPrior)
    terms = model.design.intercept + len(feature_names(model.design.columns))

    def step(scale: float) -> _Step:
        estimator = clone(trial.estimator)
        final_step(estimator).set_params(
            prior=_widened(classifier.prior, scale)
            if own
            else scaled_prior(model.likelihood, model.design.intercept, terms, scale)
        )
        return _Step(float(scale), estimator, sample.X, sample.y, sample.weights)

    label = "multiple of the prior's scale" if own else "prior sd of the coefficients"
    return label, map(step, (MULTIPLES if own else SCALES) if values is None else values)


def _widened(prior: Any, factor: float) -> WeightPrior:
    if isinstance(prior, GaussianPrior):
        return replace(prior, cov=np.multiply(prior.cov, factor**2))
    return replace(prior, scale=np.multiply(prior.scale, factor))


_AXES = {"rows": _over_rows, "prior_scale": _over_prior_scale}
