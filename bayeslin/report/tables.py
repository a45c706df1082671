"""The tables of a report, with every cell already in words."""

from dataclasses import dataclass

import numpy as np

from bayeslin.agreement.causes import Causes
from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.recommendation import parameters_by_gap
from bayeslin.agreement.scores import Score
from bayeslin.agreement.verdicts import QUESTIONS
from bayeslin.arrays import Array
from bayeslin.inference.chains import MAX_R_HAT, MIN_ESS
from bayeslin.report import wording as say

MOST_PARAMETERS = 12
MOST_ROWS = 8


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name a row."""

    caption: str
    columns: list[str]
    rows: list[list[str]]
    labels: int = 1

    def as_text(self) -> str:
        lines = [self.columns, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def verdict_table(findings: Findings) -> Table:
    rows = [
        [
            say.tag(method),
            say.PREDICTIVES[predictive],
            *(findings.verdict(question, method, predictive) for question in QUESTIONS),
            say.seconds(findings.measured[method].seconds, "s"),
        ]
        for method in findings._methods
        for predictive in say.featured(findings, method)
    ]
    columns = ["method", "predictive", *QUESTIONS, "time"]
    return Table("Every method against NUTS.", columns, rows, labels=2)


def diagnostics_table(findings: Findings) -> Table:
    found = findings.diagnostics
    checks = [
        ("R-hat: do the chains agree?", say.fixed(found["r_hat"], 3), f"≤ {MAX_R_HAT}"),
        ("Bulk ESS: draws' worth for a mean", f"{found['ess_bulk']:,.0f}", f"≥ {MIN_ESS}"),
        ("Tail ESS: the same for an interval", f"{found['ess_tail']:,.0f}", f"≥ {MIN_ESS}"),
        ("Divergences: steps that broke down", str(found["divergences"]), "0"),
    ]
    passed = [
        found["r_hat"] <= MAX_R_HAT,
        found["ess_bulk"] >= MIN_ESS,
        found["ess_tail"] >= MIN_ESS,
        not found["divergences"],
    ]
    return Table(
        "ArviZ's diagnostics, each for its worst parameter. ESS is the effective sample size: how "
        "many independent draws would tell as much.",
        ["check", "found", "needed", "result"],
        [[*check, "passes" if ok else "FAILS"] for check, ok in zip(checks, passed, strict=True)],
    )


def shown_parameters(findings: Findings, most: int, method: str | None = None) -> tuple[Array, str]:
    """The places of the parameters to show, and a sentence if those are only a method's worst.

    The default is the first method whose coefficients differ, since its worst tell the most.
    """
    differing = (m for m in findings._methods if findings.verdict("coefficients", m) == "differs")
    method = method or next(differing, findings._methods[0])
    order = parameters_by_gap(findings, method)
    if len(order) <= most:
        return np.sort(order), ""
    which = f"{most} of {len(order):,} parameters"
    return order[:most], f" Shown are the {which} on which {say.name(method)} is worst."


def coefficient_table(findings: Findings) -> Table:
    lead, centre = findings._methods[0], say.centre(findings)
    places, note = shown_parameters(findings, MOST_PARAMETERS, lead)
    gaps, table = findings._parameter_gaps(lead), findings.coefficients.loc[lead]
    rows = [
        [
            str(table.index[j]),
            say.significant(gaps.reference.centre[j], 4),
            say.significant(gaps.reference.spread[j]),
            say.significant(gaps.own.centre[j], 4),
            say.with_error(gaps.shift[j], gaps.shift_error[j], sign="+"),
            say.with_error(gaps.sd_ratio[j], gaps.sd_ratio_error[j]),
            f"{table['coverage'].iloc[j]:.0%}",
        ][: 5 if gaps.is_point else None]
        for j in places
    ]
    columns = ["parameter", f"NUTS {centre}", "NUTS sd", say.tag(lead), "shift"]
    caption = "The shift is in NUTS sds, and ± is one Monte Carlo standard error."
    if not gaps.is_point:
        columns += ["sd ratio", "coverage"]
        caption += " Coverage is the share of NUTS's draws in the fit's 95% interval."
    return Table(caption + note, columns, rows)


def prediction_table(findings: Findings) -> Table:
    rows = [
        [
            say.tag(method),
            say.PREDICTIVES[predictive],
            say.with_error(row.max_gap, row.gap_mcse, 3),
            say.probability(row.mean_gap),
            findings.verdict("probabilities", method, predictive),
            f"{row.flipped:.2%}",
            findings.verdict("decisions", method, predictive),
        ]
        for (method, predictive), row in findings.predictions.iterrows()
    ]
    columns = ["largest gap", "mean gap", "probabilities", "flipped", "decisions"]
    caption = f"Each predictive against NUTS, on the {say.rows(findings)}."
    return Table(caption, ["method", "predictive", *columns], rows, labels=2)


def repair_table(causes: Causes) -> Table | None:
    if not causes.findings._can_judge or (found := causes.repairs) is None:
        return None
    own = say.tag(causes.label)
    rows = [
        [own, own, say.probability(found.as_fitted)],
        [own, "NUTS", say.probability(found.with_covariance)],
        ["NUTS", own, say.probability(found.with_mean)],
        ["NUTS", "NUTS", say.probability(found.with_both)],
    ]
    return Table(
        "The last step, taken apart. Each line integrates over a Gaussian that borrows one part "
        "from NUTS, or both. The part that shrinks the gap most is the one that was wrong"
        f"{say.among(causes.findings, found.rows)}.",
        ["mean from", "covariance from", "largest gap from NUTS"],
        rows,
        labels=2,
    )


def worst_cells(findings: Findings, method: str, most: int) -> tuple[Array, Array]:
    """The rows on which the leading predictive is worst, and the class that shows it for each."""
    gaps = findings._prediction_gaps(method, say.featured(findings, method)[0])
    rows = np.argsort(-gaps.gap, kind="stable")[:most]
    each = abs(gaps.own.value[rows] - gaps.reference.value[rows])
    return rows, np.ones_like(rows) if each.shape[1] == 2 else each.argmax(axis=1)


def worst_rows_table(findings: Findings) -> Table:
    lead = findings._methods[0]
    own, predictive = findings.measured[lead].probabilities, say.featured(findings, lead)[0]
    gaps, classes = findings._prediction_gaps(lead, predictive), findings._classifier(lead).classes_
    rows = [
        [
            _row_name(findings, row),
            str(classes[k]),
            *(f"{found.value[row, k]:.3f}" for found in own.values()),
            say.with_error(gaps.reference.value[row, k], gaps.reference.error[row, k], 3),
            say.probability(gaps.gap[row]),
        ]
        for row, k in zip(*worst_cells(findings, lead, MOST_ROWS), strict=True)
    ]
    return Table(
        f"The rows on which {say.name_with(lead, predictive)} is furthest from NUTS. Rows are "
        "counted from 0.",
        ["row", "probability of", *(say.PREDICTIVES[p] for p in own), "NUTS", "gap"],
        rows,
        labels=2,
    )


def flipped_table(findings: Findings) -> Table | None:
    lead = findings._methods[0]
    predictive = say.featured(findings, lead)[0]
    gaps, classes = findings._prediction_gaps(lead, predictive), findings._classifier(lead).classes_
    flipped = np.flatnonzero(gaps.flips)
    if not flipped.size:
        return None
    labels = findings._compared.y

    def choice(proba: Array) -> str:
        return f"{classes[proba.argmax()]} ({proba.max():.3f})"

    rows = [
        [
            _row_name(findings, row),
            choice(gaps.own.value[row]),
            choice(gaps.reference.value[row]),
            "unknown" if labels is None else str(labels[row]),
        ]
        for row in flipped[np.argsort(-gaps.gap[flipped])][:MOST_ROWS]
    ]
    caption = f"The rows that {say.name_with(lead, predictive)} and NUTS classify differently."
    if len(flipped) > MOST_ROWS:
        caption += f" Shown are the {MOST_ROWS} of {len(flipped):,} with the largest gaps."
    columns = ["row", f"{say.tag(lead)} chooses", "NUTS chooses", "true class"]
    return Table(caption, columns, rows, labels=4)


def _row_name(findings: Findings, row: int) -> str:
    shaky = findings.measured[REFERENCE].probabilities["integral"].shaky[row]
    return f"{findings._compared.positions[row]}{' (few draws)' * bool(shaky)}"


def score_table(scores: dict[tuple[str, str], Score]) -> Table:
    rows = [
        [
            say.tag(method),
            say.PREDICTIVES[predictive],
            say.fixed(score.log_score, 4),
            "" if method == REFERENCE else say.with_error(score.lead, score.lead_error, 4, "+"),
            f"{score.accuracy:.1%}",
            say.fixed(score.calibration.error, 3),
        ]
        for (method, predictive), score in scores.items()
    ]
    return Table(
        "The log score is the mean of ln p(true class): nearer 0 is better. A lead over NUTS of "
        "under two standard errors (±) may be luck in the choice of test rows. The calibration "
        "error is the mean distance from the diagonal in the plot below.",
        ["method", "predictive", "log score", "lead over NUTS", "accuracy", "calibration error"],
        rows,
        labels=2,
    )


def cost_table(findings: Findings) -> Table:
    nuts = say.nuts_seconds(findings)
    times = {method: found.seconds for method, found in findings.measured.items()}
    rows = [
        [say.tag(method), say.seconds(own, "s"), f"{say.significant(nuts / max(own, 1e-6), 2)}×"]
        for method, own in (times | {REFERENCE: nuts}).items()
    ]
    longer = findings.runs[-1].draws > findings.runs[0].draws
    scaled = f", scaled from the {say.seconds(times[REFERENCE])} of its longer last run" * longer
    return Table(
        f"The time of one fit, measured once. NUTS's is {say.nuts_time(findings)}{scaled}. "
        f"Loading PyMC and compiling took another {say.seconds(findings.setup_seconds)}, which is "
        "paid once per process. Times of a few milliseconds are mostly noise.",
        ["method", "time", "speed against NUTS"],
        rows,
    )


def evidence_table(findings: Findings) -> Table | None:
    fits = {method: findings._classifier(method) for method in findings._methods}
    values = {say.tag(m): f.log_evidence_ for m, f in fits.items() if hasattr(f, "log_evidence_")}
    truth, caption = None, "The evidence, the data's probability under a model, ranks models."
    exact = [fit.log_evidence_ for fit in fits.values() if fit._method.name == "exact"]
    if findings.true_evidence is not None:
        truth, error = findings.true_evidence
        caption += f" Importance sampling puts its logarithm at {say.with_error(truth, error)}."
    elif exact:
        truth = exact[0]
        caption += " The exact fit gives its true value."
    if any(fit._method.name == "variational" for fit in fits.values()):
        caption += " The variational figure is a lower bound."
    # At the maximum likelihood if that was fitted, as BIC is meant to be: it is lowest there.
    if bics := [fit.bic_ for fit in fits.values() if hasattr(fit, "bic_")]:
        values["−½ BIC"] = -min(bics) / 2
        caption += (
            f" BIC is {min(bics):.2f}. Minus half of it is a rough estimate that ignores the prior "
            "and only counts the parameters (4.139)."
        )
    rows = [
        [label, f"{value:.2f}", *([] if truth is None else [say.fixed(value - truth, sign="+")])]
        for label, value in values.items()
    ]
    columns = ["estimate", "ln evidence", *["error"] * (truth is not None)]
    return Table(caption, columns, rows) if rows else None
