"""A report's odds ratios, effects, risk curves and posterior predictive check."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.recommendation import recommend
from bayeslin.comparison.records import Record
from bayeslin.data.design import Design, coded_features
from bayeslin.formulas.variables import Indicators, Variable
from bayeslin.inference.effects.averages import Strata
from bayeslin.inference.effects.curves import Axis, strongest_places
from bayeslin.inference.effects.draws import SUMMARY, Draws
from bayeslin.inference.effects.marginal import Effects, changes, effect_index
from bayeslin.inference.effects.odds import coefficient_names, odds_ratios
from bayeslin.report.embedding import Picture, picture
from bayeslin.report.figures import curves, replications
from bayeslin.report.plane import in_order
from bayeslin.report.tables import MOST_PARAMETERS, ReportTable

_MOST_ROWS = 1000
_MOST_EFFECTS = 24
_MOST_CURVES = 4
_MOST_CLASSES = 10
_ROUND = np.array([1, 2, 5, 10])


def effect_blocks(findings: Findings) -> Iterator[str | Picture | ReportTable]:
    model: Any = findings.reference.predictor
    is_regression = model.traits.has_coefficients and findings.has_features
    if not is_regression or len(model.classes) > _MOST_CLASSES:
        return
    # The reference, the first fit, and the one to use instead or else the closest.
    labels = findings.lead, best.label if (best := recommend(findings)) else findings.own
    records = [findings.reference, *(findings.records[label] for label in dict.fromkeys(labels))]
    classes = model.classes[in_order(findings.features.fitted)]
    X, weights = curves.some_training_rows(findings, _MOST_ROWS)
    if model.likelihood.in_log_odds:
        yield from _odds_ratios(model, records, _round_steps(model.design, X, weights))
    if not (places := strongest_places(model, X)):
        return

    def effects(record: Record) -> pd.DataFrame:
        draws = Draws.of(record.predictor, record.is_point)
        found = draws.summary(Effects(draws, X, Strata.of(weights), chosen).values(), 0.95)
        table = pd.DataFrame(found.reshape(4, -1).T, effect_index(chosen, model.classes), SUMMARY)
        return table.reindex(effect_index(chosen, classes))

    try:
        every = changes(model.design, X)
        chosen = sorted(every, key=lambda change: places.index(change.place))
        chosen = chosen[: max(_MOST_EFFECTS // len(curves.modelled(model.classes)), 1)]
        found = {record: effects(record) for record in records}
    except ValueError as error:
        yield str(error)
    else:
        rows = "the training rows"
        event = "each class" if len(classes) > 2 else fmt.quoted(model.classes[1])
        if len(X) < len(findings.features.training.weights):
            rows = f"{len(X):,} of {rows}, chosen to stand for them all"
        yield _by_method(
            "effects",
            f"Effects on the probability of {event}, averaged over {rows}, with 95% "
            "intervals. For a number it is the slope, and for a level or a two-valued column the "
            "difference that it makes. The strongest columns come first."
            + (f" Shown are {len(chosen)} of {len(every):,}." if len(chosen) < len(every) else ""),
            found,
        )
    shown = dict.fromkeys([*places[:_MOST_CURVES], *model.design.columns.curved_places])
    names = [model.design.columns.names[place] for place in shown]
    some = f" These are {len(names)} of {len(places):,} columns, the strongest first."
    axes = [Axis.along(model.design, X, name, steps=20) for name in names]
    if model.design.columns.smooths:  # A curve is then what the verdicts are about.
        records = [findings.reference, *findings.records.values()]
    yield picture(
        curves.risk_curves(findings, records, X, weights, axes),
        f"The average probability along {fmt.joined(map(fmt.quoted, names))}.",
        "Risk curves. Every row is given the value on the horizontal axis and keeps its other "
        f"columns, and the probabilities are averaged. The band is {findings.reference.phrase}'s "
        "95% interval, and thin lines are the ends of each fit's."
        + (some if len(names) < len(places) else ""),
    )


def _odds_ratios(
    model: Any, records: list[Record], steps: dict[str, float]
) -> Iterator[str | ReportTable]:
    names = [name for name in coefficient_names(model) if name not in model.design.smooth_names]
    if len(steps) < len(model.design.kept):
        yield (
            "A column in an interaction or a curve has no single odds ratio, so none is given. "
            "Its effect on the probability, below, takes in every term that uses it."
        )
    if not steps:
        return
    per = [f"{steps[name]:,.10g}" if name in steps else "" for name in names]

    def ratios(record: Record) -> pd.DataFrame:
        table = odds_ratios(record.predictor, 0.95, steps, with_mass=False)
        table["per"] = np.resize(per, len(table))
        return table[table["per"] != ""].set_index("per", append=True)

    odds = model.likelihood.odds_in_words(list(map(fmt.quoted, model.classes)))
    yield _by_method(
        "odds ratios",
        "Odds ratios: what a rise of “per” in a feature multiplies the odds of "
        f"{odds} by. For a number, that step is near its sd. "
        "Each is a median with its 95% interval.",
        {record: ratios(record) for record in records},
    )


def _round_steps(design: Design, X: Array, weights: Array) -> dict[str, float]:
    """By feature, a round number near its sd over these rows, or the gap between its two values.

    A column in an interaction or a curve is left out: its odds ratio varies from row to row.
    """
    coding = design.columns.coding
    parts = [[coding.variables[v] for v in term] for term in coding.terms]
    # A column's marker of missing values does not bend its line.
    uses = Counter(
        place
        for variables in parts
        for variable in variables
        if variable.argument.operation != "missing"
        for place in set(variable.argument.places)
    )
    is_alone = [
        not others
        and type(first) in (Variable, Indicators)
        and all(uses[place] <= 1 for place in first.argument.places)
        for first, *others in parts
    ]
    shown = design.kept[np.repeat(np.array(is_alone, bool), coding.widths)[design.kept]]
    features = coded_features(design.columns, X)
    return {coding.names[k]: _step(features[:, k], weights) for k in shown}


def _step(values: Array, weights: Array) -> float:
    if len(np.unique(values)) <= 2:
        return float(np.ptp(values)) or 1.0
    sd = np.sqrt(np.cov(values, aweights=weights, ddof=0))
    power = 10 ** np.floor(np.log10(sd))
    return float(f"{power * _ROUND[abs(np.log(_ROUND * power / sd)).argmin()]:.1g}")


def _by_method(noun: str, caption: str, tables: dict[Record, pd.DataFrame]) -> ReportTable:
    """A column for each fit. The first column of each table is its estimate."""

    def cells(table: pd.DataFrame) -> list[str]:
        numbers = table[[table.columns[0], "lower", "upper"]].to_numpy()
        return ["{} ({} to {})".format(*map(fmt.significant, row)) for row in numbers]

    index = next(iter(tables.values())).index
    labels = index.to_frame().astype(str).to_numpy()
    rows = np.column_stack([labels, *(cells(table.reindex(index)) for table in tables.values())])
    columns = [*map(str, index.names), *(record.title for record in tables)]
    folded = f"All {len(rows):,} {noun}" if len(rows) > 2 * MOST_PARAMETERS else ""
    return ReportTable(caption, columns, rows.tolist(), index.nlevels, folded)


def predictive_check(findings: Findings) -> Iterator[Picture]:
    event, forecast = "is of that class", "likeliest class's probability"
    if len(classes := findings.rows.classes) == 2:
        event, forecast = f"is {fmt.quoted(classes[1])}", "forecast"
    yield picture(
        replications.predictive_check(findings),
        "Posterior predictive check: observed shares against those of simulated labels.",
        f"This tests the model, not the approximation. Each draw groups the rows by their "
        f"{forecast}, and each black dot is the mean share of a group that {event}. The bars hold "
        f"50% and 95% of the shares in labels simulated from {findings.reference.phrase}. Several "
        "dots outside their bars point to a missing curve or interaction, or the wrong link.",
    )
