"""Repeat a comparison over the number of rows or the prior's scale, and see where gaps close."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.formatting import printable
from bayeslin._util.messages import chosen, listing
from bayeslin._util.pickling import Stored
from bayeslin.classifiers.internals import PriorScales, specification
from bayeslin.classifiers.outcomes import has_counts
from bayeslin.classifiers.pipelines import final_step
from bayeslin.comparison.compare import compare
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.methods import REFERENCE, Methods, labelled_methods
from bayeslin.comparison.quantities import Quantities
from bayeslin.comparison.recorder import read_seed
from bayeslin.comparison.records import Record
from bayeslin.data.columns import TableLike, named_table, take_rows
from bayeslin.formulas.parsing import sides
from bayeslin.inference.agreement.estimates import marginals, quantiles
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.inference.auto import Auto
from bayeslin.inference.nuts import NUTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZES = 6
_FEWEST_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Stored):
    """What `sweep` returns. Printing it gives the table, and where each method agrees.

    Attributes
    ----------
    table : DataFrame
        A row per method and value: the largest gap against each tolerance, the verdicts, whether
        NUTS was `trusted`, and the `_low` and `_high` ends of each gap's 99% range.
    estimates : DataFrame
        By method (with "nuts"), value and parameter: the `mean`, and the `lower` and `upper` ends
        of the 95% interval. Over "prior_scale", this is the estimates' sensitivity to the prior.
    over : str
        What was varied.
    """

    table: pd.DataFrame
    over: str
    tolerances: Tolerances
    axis_label: str
    robust: bool
    estimates: pd.DataFrame

    def __repr__(self) -> str:
        return import_module("bayeslin.report.trend").sweep_text(self)

    def __str__(self) -> str:
        return printable(repr(self))

    def plot(self) -> "Figure":
        """A panel per tolerance. Bars are 99% ranges, and a hollow marker is an untrusted run.

        Over "prior_scale", further panels show the estimates that move the most.
        """
        return import_module("bayeslin.report.figures.trend").sweep_plot(self)


# One comparison of a sweep: the value, the estimator, X, y and the weights.
_Step: TypeAlias = tuple[float, BaseEstimator, Any, Any, Array]


def sweep(
    estimator: BaseEstimator,
    X: TableLike,
    y: ArrayLike | None = None,
    over: str = "rows",
    *,
    values: Sequence[float] | None = None,
    methods: Methods = None,
    sample_weight: ArrayLike | None = None,
    quantities: Quantities | str | None = None,
    threshold: float = 0.5,
    reference: NUTS | None = None,
    tolerances: Mapping[str, float] | None = None,
    random_state: Seed = None,
) -> Sweep:
    """Run `compare` at each of several values. The model is compiled once.

    Parameters
    ----------
    estimator, X, y
        As in `compare`.
    over : {"rows", "prior_scale"}, default="rows"
        "rows" takes nested random subsets that keep the classes' shares. "prior_scale" is for
        regression, and varies the prior sd of the standardised coefficients or, if the estimator
        has a prior object, multiplies its scale.
    values : list of float, optional
        The numbers of rows, or the scales. The default is six.
    methods, sample_weight, quantities, threshold, reference, tolerances, random_state
        As in `compare`. What an "auto" estimator chooses is labelled "auto" at every value.

    Returns
    -------
    Sweep
        With `table` and `plot()`.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> model = bl.LogisticRegression()
    >>> result = bl.sweep(model, X, y, "prior_scale", values=[0.1, 2.5], random_state=0)
    >>> list(result.table.loc["laplace", "coefficients"])
    ['agrees', 'differs']
    """
    is_over_rows = chosen("over", over, {"rows": True, "prior_scale": False})
    labelled_methods(estimator, methods)  # For its errors, before any work.
    limits, seed = Tolerances.read(tolerances), read_seed(random_state)
    experiment = Experiment.prepare(estimator, X, y, sample_weight)
    if is_over_rows:
        label, steps = "training rows", _over_rows(experiment, _read_values(values), seed)
    else:
        scales = specification(estimator).prior_scales(experiment.description)
        label, steps = scales.meaning, _over_scales(experiment, _read_values(values), scales)
    rows, estimates, robust = {}, {}, False
    judge = partial(compare, methods=methods, quantities=quantities, threshold=threshold)
    judge = partial(judge, reference=reference, tolerances=tolerances, random_state=seed)
    for value, *arguments, weights in steps:
        try:
            result = judge(*arguments, sample_weight=weights)
        except ValueError as error:
            raise ValueError(f"At {over}={value:g}: {error}") from error
        robust |= result.robust
        # The choice can change from step to step, so it goes by the name "auto".
        follows_choice = methods is None and result.subject.chosen
        for name in [result.lead, Auto.name] if follows_choice else result.records:
            rows[name, value] = _row(trial := result.trial(name))
            estimates[name, value] = _estimates(result, trial.record)
        estimates[REFERENCE, value] = _estimates(result, result.reference)
    labels = list(dict.fromkeys(name for name, _ in rows))
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", over])
    moving = pd.concat(estimates, names=["method", over, "parameter"])
    moving = moving.loc[[*labels, REFERENCE]]
    return Sweep(table.loc[labels], over, limits, label, robust, moving)


def _estimates(findings: Findings, record: Record) -> pd.DataFrame:
    moments, ends = record.marginals, record.interval
    if shown := findings.subject.own_scale(record):
        moments, ends = marginals(shown, findings.robust), quantiles(shown)
    columns = {"mean": moments.centre, "lower": ends.value[0], "upper": ends.value[1]}
    return pd.DataFrame(columns, record.posterior.names)


def _row(trial: Trial) -> dict[str, object]:
    found = dict(trial.measures)
    if "quantities" in trial.questions:
        found |= {f"quantity_{gap.measure}": gap for gap in trial.judgements("quantities")}
    row: dict[str, object] = {name: gap.gap for name, gap in found.items()}
    row |= {**trial.verdicts, "trusted": trial.findings.trusted}
    for name, gap in found.items():
        row |= {f"{name}_low": gap.low, f"{name}_high": gap.high}
    # It follows a rare class, and so can vary from row to row.
    return row | {"probability_tolerance": found["probability"].tolerance}


def _read_values(values: Any) -> Array | None:
    if values is None:
        return None
    array = np.asarray(values, dtype=object).ravel()
    numbers = pd.to_numeric(pd.Series(array), errors="coerce").to_numpy(dtype=float)
    if not (numbers.size and (np.isfinite(numbers) & (numbers > 0)).all()):
        raise ValueError(f"values must be one or more positive numbers, not {values!r}.")
    return np.unique(numbers)


def _over_rows(experiment: Experiment, values: Array | None, seed: int) -> Iterator[_Step]:
    sample = experiment.training
    estimator, table = _without_counts(experiment.estimator, sample.X)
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
    for counts in nested_subsets(labels, copies, values.astype(int), generator(seed)):
        kept = np.flatnonzero(counts)
        X, y = (take_rows(part, kept) for part in (table, sample.y))
        weights = (sample.weights * (counts / copies))[kept]
        yield int(counts.sum()), estimator, X, y, weights


def _without_counts(estimator: BaseEstimator, X: Any) -> tuple[BaseEstimator, Any]:
    """A subset holds only some of a row's trials, so a formula's counts no longer describe it."""
    if not has_counts(estimator):
        return estimator, X
    classifier = final_step(estimator := clone(estimator))
    counts, terms = sides(classifier.formula)
    # Only a ~ between back-quotes can come before the one that ends the left side.
    classifier.set_params(formula=re.sub("^(`[^`]*`|[^~])*", "", classifier.formula))
    if counts and terms.holds("dot"):
        unused = {name.text for name in counts.names()} - {name.text for name in terms.names()}
        X = named_table(X).drop(columns=[*unused])
    return estimator, X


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
        quotas[np.argsort(quotas - fair, kind="stable")[: size - quotas.sum()]] += 1
        copies = copies.copy()
        for label, quota in enumerate(quotas):
            own = labels == label
            copies[own] = rng.multivariate_hypergeometric(copies[own], quota)
        subsets.append(copies)
    return subsets[::-1]


def _over_scales(experiment: Experiment, values: Any, scales: PriorScales) -> Iterator[_Step]:
    sample = experiment.training
    for scale in scales.usual if values is None else values:
        estimator = clone(experiment.estimator)
        final_step(estimator).set_params(prior=scales.prior_at(scale))
        yield float(scale), estimator, sample.X, sample.y, sample.weights
