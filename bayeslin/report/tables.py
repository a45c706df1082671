"""The tables of a report, with every cell already in words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.comparison.causes import Causes
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.records import Record
from bayeslin.comparison.scores import Score
from bayeslin.report import wording as say

MOST_PARAMETERS = 12
MOST_QUANTITIES = 24
MOST_ROWS = 8
# What fits beside a row's name on a phone.
_PHONE_LETTERS = 24


@dataclass(frozen=True)
class ReportTable:
    """The first `labels` columns name a row. With `folded`, it opens from a line of that text."""

    caption: str
    columns: list[str]
    rows: list[list[str]]
    labels: int = 1
    folded: str = ""

    @property
    def is_wide(self) -> bool:
        """Whether a phone lacks the room for its cells side by side."""
        letters = max((len("".join(row[1:])) for row in self.rows), default=0)
        return len(self.columns) > 4 or letters > _PHONE_LETTERS

    def as_text(self) -> str:
        # Printing spells out a κ, which would move the columns after it.
        lines = [[*map(fmt.printable, line)] for line in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def verdicts_of(trial: Trial) -> list[str]:
    """A cell for each question that any fit is asked."""
    return [trial.verdicts.get(question, "n/a") for question in trial.findings.questions()]


def _names(record: Record, predictive: str) -> list[str]:
    return [record.title, say.short(record, predictive)] if record.probabilities else [record.title]


def verdict_table(findings: Findings) -> ReportTable:
    rows = []
    for fit in findings.trials:
        time = "" if fit.record.seconds is None else fmt.seconds(fit.record.seconds, "s")
        rows += [[*_names(fit.record, t.predictive), *verdicts_of(t), time] for t in fit.featured]
    labels = ["method", "predictive"] if findings.subject.rows else ["method"]
    caption = f"Every method against {findings.reference.phrase}."
    return ReportTable(caption, [*labels, *findings.questions(), "time"], rows, len(labels))


def diagnostics_table(findings: Findings) -> ReportTable:
    checks, columns = findings.sampling.checks(), ["check", "found", "needed", "result"]
    rows = [[*cells, "passes" if passes else "FAILS"] for *cells, passes in checks]
    return ReportTable(findings.sampling.diagnostics_caption, columns, rows)


def shown_parameters(findings: Findings, most: int, fit: Trial | None = None) -> tuple[Array, str]:
    """The places of the parameters to show, and a sentence if those are only a fit's worst.

    The default is the first fit whose coefficients differ, since its worst tell the most.
    """
    differing = (one for one in findings.trials if one.verdict("coefficients") == "differs")
    fit = fit or next(differing, findings.trial())
    order = fit.parameters.worst_first(findings.tolerances)
    if len(order) <= most:
        return np.sort(order), ""
    which, who = f"{most} of {len(order):,} parameters", fit.record.phrase
    return order[:most], f" Shown are the {which} on which {who} is worst."


def coefficient_tables(fit: Trial) -> list[ReportTable]:
    """Of the worst parameters and, folded away, of all if there are more."""
    places, note = shown_parameters(fit.findings, MOST_PARAMETERS, fit)
    table, centre = fit.coefficient_table(), say.centre(fit.findings)
    found = [_gap_table(fit, table.iloc[places], centre, note)]
    whole = f"All {len(table):,} parameters"
    return [*found, replace(_gap_table(fit, table, centre, ""), folded=whole)] if note else found


def quantity_table(fit: Trial) -> ReportTable | None:
    if (table := fit.quantity_table()).empty:
        return None
    note = ""
    if len(table) > MOST_QUANTITIES:
        note = f" Shown are the {MOST_QUANTITIES} worst of {len(table):,}."
        table = table.iloc[fit.quantities[0].worst_first(fit.findings.tolerances)[:MOST_QUANTITIES]]
    if table["by_median"].any():
        heavy = fmt.joined(map(fmt.quoted, table.index[table["by_median"]]))
        note += f" For heavy tails, medians and half 68% intervals stand in for these of {heavy}."
    return _gap_table(fit, table, "mean", note)


def _gap_table(fit: Trial, table: pd.DataFrame, centre: str, note: str) -> ReportTable:
    record, true = fit.record, fit.findings.sampling.adjective
    columns = [str(table.index.name), f"{true} {centre}", f"{true} sd", record.title, "shift"]
    caption = f"The shift is in {true} sds, and ± is one Monte Carlo standard error."
    columns += [] if record.is_point else ["sd ratio"]
    if "intervals" in fit.questions:
        columns += ["lower end", "upper end"]
        caption += " The last two columns are the shifts of the 95% interval's ends."
    rows = [
        [
            str(name),
            fmt.significant(row.true_mean, 4),
            fmt.significant(row.true_sd),
            fmt.significant(row["mean"], 4),
            fmt.with_error(row["shift"], row.shift_mcse, sign="+"),
            fmt.with_error(row.sd_ratio, row.sd_ratio_mcse),
            fmt.with_error(row.lower_shift, row.lower_mcse, sign="+"),
            fmt.with_error(row.upper_shift, row.upper_mcse, sign="+"),
        ][: len(columns)]
        for name, row in table.iterrows()
    ]
    return ReportTable(caption + note, columns, rows)


def prediction_table(findings: Findings) -> ReportTable:
    rows = [
        [
            *_names(fit.record, predictive),
            fmt.with_error(row.max_gap, row.gap_mcse, 3),
            fmt.probability(row.mean_gap),
            fit.using(predictive).verdict("probabilities"),
            f"{fit.using(predictive).measures['flipped'].gap:.2%}",
            fit.using(predictive).verdict("decisions"),
        ]
        for fit in findings.trials
        for predictive, row in fit.prediction_table().iterrows()
    ]
    columns = ["largest gap", "mean gap", "probabilities", "flipped", "decisions"]
    caption = (
        f"Each predictive against {findings.reference.phrase}, on the {say.rows(findings)}. "
        "“Flipped” is the share that change class, ties apart."
    )
    return ReportTable(caption, ["method", "predictive", *columns], rows, labels=2)


def repair_table(causes: Causes) -> ReportTable | None:
    if not causes.findings.trusted or (found := causes.repairs) is None:
        return None
    mean, covariance, both = found.left.values()
    gaps = map(fmt.probability, (found.as_fitted, covariance, mean, both))
    sources = product([causes.record.title, causes.findings.reference.title], repeat=2)
    caption = (
        "The last step, taken apart. Each line integrates over a Gaussian that borrows one part "
        f"from {causes.truth}, or both. The part that shrinks the gap most is the one that "
        f"was wrong{say.among(causes)}."
    )
    rows = [[*pair, gap] for pair, gap in zip(sources, gaps, strict=True)]
    return ReportTable(caption, ["mean from", "covariance from", "largest gap"], rows, labels=2)


def worst_cells(fit: Trial, most: int) -> tuple[Array, Array]:
    """The rows on which the leading predictive is worst, and the class that shows it for each."""
    findings, gaps = fit.findings, fit.featured[0].rows
    excess = gaps.excess(findings.tolerances)
    rows = np.argsort(-excess.max(axis=1), kind="stable")[: 2 * most]
    # A row of counts is fitted as two, its successes and its failures, and is listed once.
    alike = pd.DataFrame({"name": findings.rows.names[rows], "gap": gaps.gap[rows].round(9)})
    rows = rows[~alike.duplicated().to_numpy()][:most]
    return rows, np.ones_like(rows) if excess.shape[1] == 2 else excess[rows].argmax(axis=1)


def worst_rows_table(fit: Trial) -> ReportTable:
    findings, record, gaps = fit.findings, fit.record, fit.rows
    places = 5 if say.narrows_tolerance(findings) else 3
    rows = [
        [
            _row_name(fit, row),
            str(findings.rows.classes[k]),
            *(fmt.fixed(found.value[row, k], places) for found in record.probabilities.values()),
            fmt.with_error(gaps.reference.value[row, k], gaps.reference.error[row, k], places),
            fmt.probability(gaps.by_class[row, k]),
        ]
        for row, k in zip(*worst_cells(fit, MOST_ROWS), strict=True)
    ]
    predictives = [say.short(record, predictive) for predictive in record.probabilities]
    caption = (
        f"The rows on which {say.name_with(fit)} is furthest from {fit.truth}. A row goes by its "
        "number in the file, or else its position from 0."
    )
    columns = ["row", "probability of", *predictives, findings.reference.title, "gap"]
    return ReportTable(caption, columns, rows, labels=2)


def flipped_table(fit: Trial) -> ReportTable | str:
    gaps, known, who = fit.rows, fit.findings.rows, say.name_with(fit)
    if not (flipped := np.flatnonzero(gaps.flips)).size:
        return f"No row changes class under {who}."

    def cells(row: int) -> Iterator[str]:
        yield _row_name(fit, row)
        for estimate in gaps.own, gaps.reference:
            k = gaps.decisions(estimate)[row]
            yield f"{known.classes[k]} ({estimate.value[row, k]:.3f})"
        yield "unknown" if known.labels is None else str(known.labels[row])

    shown = flipped[np.argsort(-gaps.gap[flipped], kind="stable")][:MOST_ROWS]
    caption = f"The rows that {who} and {fit.truth} classify differently."
    if len(flipped) > MOST_ROWS:
        caption += f" Shown are the {MOST_ROWS} of {len(flipped):,} with the largest gaps."
    choices = (f"{record.title} chooses" for record in (fit.record, fit.findings.reference))
    return ReportTable(caption, ["row", *choices, "true class"], [[*cells(r)] for r in shown], 4)


def _row_name(fit: Trial, row: int) -> str:
    return (
        f"{fit.findings.rows.names[row]}{' (few draws)' if fit.rows.reference.shaky[row] else ''}"
    )


def score_table(findings: Findings, scores: dict[tuple[Record, str], Score]) -> ReportTable:
    reference = findings.reference
    rows = [
        [
            *_names(record, predictive),
            fmt.fixed(score.log_score, 4),
            "" if record is reference else fmt.with_error(score.lead, score.lead_error, 4, "+"),
            f"{score.accuracy:.1%}",
            "n/a" if np.isnan(score.auc) else fmt.fixed(score.auc, 3),
            fmt.fixed(score.brier, 4),
            fmt.fixed(score.calibration.error, 3),
        ]
        for (record, predictive), score in scores.items()
    ]
    columns = ["log score", "lead", "accuracy", "AUC", "Brier", "calibration error"]
    caption = (
        "The log score is the mean of ln p(true class): nearer 0 is better. A lead over "
        f"{reference.phrase} of under two standard errors (±) may be luck in the choice of test "
        "rows. AUC is the chance that a row of a class gets more of its probability than a row "
        "outside it. The Brier score is the probabilities' mean squared error. "
        "The calibration error is the mean distance from the diagonal in the plot below."
    )
    return ReportTable(caption, ["method", "predictive", *columns], rows, labels=2)


def cost_table(findings: Findings) -> ReportTable | None:
    reference = findings.reference
    if reference.seconds is None or not (cost := findings.cost):
        return None
    times = [(r.title, r.seconds) for r in findings.records.values() if r.seconds is not None]
    rows = [
        [title, fmt.seconds(own, "s"), f"{fmt.significant(cost.seconds / max(own, 1e-6), 2)}×"]
        for title, own in (*times, (reference.title, cost.seconds))
    ]
    scaled = f", scaled from the {fmt.seconds(reference.seconds)} of its longer last run"
    caption = (
        f"The time of one fit, measured once. {reference.title}'s is {cost}"
        f"{scaled if cost.is_scaled else ''}. Loading PyMC and compiling took another "
        f"{fmt.seconds(cost.setup_seconds)}, which is paid once per process. Times of a few "
        "milliseconds are mostly noise."
    )
    return ReportTable(caption, ["method", "time", f"speed against {reference.title}"], rows)


def evidence_table(findings: Findings) -> ReportTable | None:
    records = [r for r in findings.records.values() if r.log_evidence is not None]
    values = {r.title: r.log_evidence for r in records if r.log_evidence is not None}
    truth, caption = None, "The evidence, the data's probability under a model, ranks models."
    if findings.sampling.log_evidence is not None:
        truth, error = findings.sampling.log_evidence
        caption += f" Importance sampling puts its logarithm at {fmt.with_error(truth, error)}."
    elif exact := [record for record in records if record.method.is_exact]:
        truth = exact[0].log_evidence
        caption += f" {fmt.capital(exact[0].phrase)} gives its true value."
    for record in records:
        if record.method.bounds_evidence:
            caption += f" The figure of {record.phrase} is a lower bound."
    # At the maximum likelihood if that was fitted, as BIC is meant to be: it is lowest there.
    if bics := [record.bic for record in findings.records.values() if record.bic is not None]:
        values["−½ BIC"] = -min(bics) / 2
        caption += (
            f" BIC is {min(bics):.2f}. Minus half of it is a rough estimate that ignores the prior "
            "and only counts the parameters (4.139)."
        )
    rows = [
        [label, f"{value:.2f}", *([] if truth is None else [fmt.fixed(value - truth, sign="+")])]
        for label, value in values.items()
    ]
    columns = ["estimate", "ln evidence", *([] if truth is None else ["error"])]
    return ReportTable(caption, columns, rows) if rows else None
