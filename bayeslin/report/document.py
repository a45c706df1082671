"""The report: its sections in order, and the words that go with each figure and table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sklearn.pipeline import Pipeline

from bayeslin.agreement.causes import Causes
from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.recommendation import parameters_by_gap
from bayeslin.agreement.scores import scores
from bayeslin.predictors.regression import RegressionPredictor
from bayeslin.report import tables
from bayeslin.report import wording as say
from bayeslin.report.answer import Answer
from bayeslin.report.embedding import Picture, picture
from bayeslin.report.explanations import Point, explain
from bayeslin.report.figures import chains, costs, parameters, predictions, surfaces
from bayeslin.report.pages import render
from bayeslin.report.source import Writer, reproducing_code
from bayeslin.report.tables import Table

# A string is a paragraph.
Block = str | Picture | Table | Point | None

# The opening paragraph on the data goes under the title, if it is no longer than this.
_LONGEST_SUMMARY = 250


@dataclass(frozen=True)
class Section:
    key: str
    link: str
    title: str
    blocks: list[Block]


def report_page(
    findings: Findings, title: str | None, about: str | None, data_code: str | None
) -> str:
    answer = Answer.of(findings)
    sections = [
        Section("nuts", "NUTS", "Can NUTS be trusted?", [answer.trust, *_chains(findings)]),
        Section("coefficients", "Coefficients", "Coefficients", [*_coefficients(findings)]),
        Section("predictions", "Predictions", "Predictions", [*_predictions(findings)]),
        Section("test", "Test data", "How well does it predict?", [*_held_out(findings)]),
        Section("others", "Other methods", "Why the other methods differ", [*_others(findings)]),
        Section("cost", "Cost", "Cost", [*_cost(findings)]),
        Section("evidence", "Evidence", "Evidence", [tables.evidence_table(findings)]),
    ]
    paragraphs = [part for part in re.split(r"\n\s*\n", about or "") if part.strip()]
    summary = paragraphs.pop(0) if paragraphs and len(paragraphs[0]) <= _LONGEST_SUMMARY else ""
    return render(
        "report.html",
        title=title or type(findings._classifier(REFERENCE)).__name__,
        method=say.name(findings._methods[0]),
        setting=_setting(findings),
        summary=summary,
        about=paragraphs,
        answer=answer,
        sections=[section for section in sections if any(section.blocks)],
        record=_record(findings),
        code=reproducing_code(findings, data_code),
    )


def _setting(findings: Findings) -> str:
    reference, training = findings._classifier(REFERENCE), findings.training
    rows = say.counted(training.weights.sum(), "row")
    if (training.weights != 1).any():
        rows = f"{say.counted(len(training.weights), 'row')} (weighted, and counted as {rows})"
    return (
        f"{type(reference).__name__} on {rows}, "
        f"{say.counted(training.X.shape[1], 'column')} and {len(reference.classes_)} classes, "
        f"with {say.counted(len(reference.posterior_.names), 'parameter')}. The yardstick is "
        "NUTS, a slow but accurate sampler."
    )


def _chains(findings: Findings) -> Iterator[Block]:
    yield tables.diagnostics_table(findings)
    size = len(findings._classifier(REFERENCE).posterior_.names)
    which = f" These are the {chains.TRACED} of {size:,} parameters that mix most slowly."
    yield picture(
        chains.trace(findings),
        "Trace plot: each NUTS chain's value of a parameter, draw by draw.",
        "Each line follows one chain. Healthy chains overlap in one level, fuzzy band. A line "
        "that drifts, sticks or keeps apart from the others has not explored the posterior."
        + which
        * (size > chains.TRACED),
    )
    yield picture(
        chains.energy(findings),
        "Energy plot: each chain's BFMI, and the densities of the energy and of its changes.",
        "On the right, the two curves should have about the same width: one step can then carry "
        "a chain across the posterior's range of energies. If the dashed curve is much narrower, "
        "the tails are explored slowly. BFMI, on the left, puts that as a number for each chain, "
        "which should lie right of the line at 0.3.",
    )


def _coefficients(findings: Findings) -> Iterator[Block]:
    lead, centre = findings._methods[0], say.centre(findings)
    if not isinstance(findings._classifier(REFERENCE)._predictor, RegressionPredictor):
        yield (
            "This model's parameters are compared on scales without bounds: means as they are, "
            "scales by their logarithms, shares by their logits and correlations by Fisher's z."
        )
    if isinstance(findings.estimator, Pipeline):
        yield "These parameters belong to the features that the pipeline makes from the columns."
    for method in findings._methods:
        found = findings._parameter_gaps(method)
        if found.is_point and (farthest := abs(found.shift).max()) > parameters.FARTHEST:
            yield (
                f"{say.capital(say.name(method))} is off by up to {farthest:,.0f} NUTS sds. So "
                f"that the rest can be seen, these plots draw it at most {parameters.FARTHEST} "
                "sds off."
            )
    has_points = any(findings._parameter_gaps(method).is_point for method in findings._methods)
    order = parameters_by_gap(findings, lead)
    worst = say.parameter(findings, order[0])
    yield picture(
        parameters.forest(findings),
        "Forest plot of each method's intervals beside NUTS's, parameter by parameter.",
        f"Each marker is a {centre}, each thick bar a 50% interval and each thin bar a 95% "
        "interval, all rescaled so that NUTS sits at 0 with an sd of 1. A fit that agrees lines "
        "up with the black bar. One that is slid sideways is biased, and a shorter one is too sure."
        + " A point estimate has no bars." * has_points
        + tables.shown_parameters(findings, parameters.forest_size(findings))[1],
    )
    yield picture(
        parameters.gaps(findings),
        "Scatter plot of every parameter's shift against its sd ratio, around a box of tolerance.",
        "Each marker is one parameter under one method, and none is left out. A perfect fit puts "
        "them all where the lines cross, and one that agrees keeps them in the grey box. Markers "
        "beside the box are off centre, and markers below it are too narrow."
        + " Point estimates are judged on their shift alone, in the strip below."
        * has_points,
    )
    yield picture(
        parameters.marginals(findings),
        "Histograms of NUTS's draws of single parameters, under each method's density.",
        "The grey histogram is the posterior of one parameter, as NUTS found it. A good "
        "approximation traces its outline. Look for a curve whose peak is off to one side, or "
        "that misses a long tail."
        + " A point estimate is an upright line." * has_points
        + tables.shown_parameters(findings, parameters.MARGINALS)[1],
    )
    if len(order) > 1:
        is_point = findings._parameter_gaps(lead).is_point
        ellipses = (
            " The ellipses hold 50% and 95% of a Gaussian with the fit's centre and covariance. If "
            "that matched the posterior, they would hold those shares of the dots, evenly spread."
        )
        yield picture(
            parameters.pair(findings, lead),
            f"NUTS's draws of {worst} and {say.parameter(findings, order[1])}, with "
            f"{say.name(lead)} on top.",
            f"The two parameters on which {say.name(lead)} is worst, together. Each dot is a NUTS "
            "draw, and the two large markers should coincide." + ellipses * (not is_point),
        )
    yield tables.coefficient_table(findings)


def _predictions(findings: Findings) -> Iterator[Block]:
    lead = findings._methods[0]
    used = {predictive for _, predictive in findings._pairs}
    meanings = [say.meaning(findings, key) for key in say.PREDICTIVES if key in used]
    yield f"A predictive turns a posterior into a probability. {' '.join(meanings)}"
    yield tables.prediction_table(findings)
    count, classes = findings.measured[REFERENCE].probabilities["integral"].value.shape
    dots = count if classes == 2 else count * classes
    yield picture(
        predictions.against_nuts(findings),
        "For each predictive, a scatter plot of its gap from NUTS against NUTS's probability.",
        f"Each dot is one row{' and class' * (classes > 2)}, and a predictive agrees if all stay "
        "in the grey band. Dots that are high on the left and low on the right are pulled towards "
        "the middle: that fit is less sure than NUTS. The opposite slope is overconfidence."
        + f" Shown are {predictions.MOST_DOTS:,} dots at random, and the worst."
        * (dots > predictions.MOST_DOTS),
    )
    if len(findings.measured[lead].probabilities) > 1:
        yield _steps(findings, lead)
        yield tables.repair_table(Causes(findings, lead))
    yield from _surfaces(findings)
    yield tables.worst_rows_table(findings)
    unchanged = (
        f"No row changes class under {say.name_with(lead, say.featured(findings, lead)[0])}."
    )
    yield tables.flipped_table(findings) or unchanged


def _steps(findings: Findings, method: str) -> Picture:
    causes, middle = Causes(findings, method), ""
    if causes.formula_gap is not None:
        middle = (
            f"The second is the {say.formula(findings)}'s own error, here at most "
            f"{say.probability(causes.formula_gap)}. "
        )
    return picture(
        predictions.error_steps(findings, method),
        "Line plot of the worst rows' gaps at each step from the plug-in to NUTS, above bars for "
        "the size of each step.",
        "Where the error arises. Each line follows one row from the cheapest prediction to NUTS's, "
        "and the grey band is the tolerance. The first step brings in the parameters' uncertainty, "
        f"and is meant to move it. {middle}The last step swaps the fit's posterior for NUTS's, so "
        f"it is the error of {say.name(method)} itself: up to "
        f"{say.probability(causes.gap('integral'))}, with NUTS's own noise.",
    )


def _surfaces(findings: Findings) -> Iterator[Block]:
    if findings.training.X.shape[1] > 2:
        return
    try:
        grid = surfaces.feature_grid(findings)
    except ValueError:
        yield "No curves are drawn, because this model's features are not continuous."
        return
    over = say.joined(map(say.quoted, grid.columns.names))
    yield picture(
        surfaces.contours(findings),
        f"Probability {'curves' if grid.is_line else 'contours'} of each fit and NUTS over {over}.",
        f"{surfaces.reading(findings, grid)}: black for NUTS, coloured for the fit. Markers are "
        "training rows. Where the two sets of lines part, the fit is wrong. Look away from the "
        "data too, where a posterior's uncertainty matters most and the verdicts do not reach.",
    )


def _held_out(findings: Findings) -> Iterator[Block]:
    if not (found := scores(findings)):
        return
    yield (
        f"These scores are against the true labels of the {say.rows(findings)}, and have no part "
        "in the verdicts. A fit can match NUTS and still predict badly, if the model is wrong. It "
        "can also differ from NUTS and predict as well."
    )
    yield tables.score_table(found)
    yield picture(
        predictions.calibration(findings),
        "Calibration plot: observed frequency against forecast probability on the test rows.",
        "Test rows are grouped by their forecast. Of the rows given 0.7, about 70% should come "
        "true, so a calibrated fit follows the diagonal. The upright bars are 95% intervals for "
        "NUTS's groups: a bar that crosses the diagonal shows no fault.",
    )


def _others(findings: Findings) -> Iterator[Block]:
    for method in findings._methods[1:]:
        for head, text, _ in explain(findings, method, briefly=True):
            yield Point(f"{say.capital(say.tag(method))}: {head[0].lower()}{head[1:]}", text)


def _cost(findings: Findings) -> Iterator[Block]:
    yield tables.cost_table(findings)
    if len(findings._methods) > 1:
        yield picture(
            costs.error_against_time(findings),
            "For each measure of error, a scatter plot of each method's error against its time.",
            "Lower is closer to NUTS, and further left is faster. The method to choose is the "
            "leftmost in the grey band of tolerance. Each uses its own predictive, and its upright "
            "line is the range that Monte Carlo error allows. NUTS is at zero by definition.",
        )


def _record(findings: Findings) -> dict[str, str]:
    classes, last = findings._classifier(REFERENCE).classes_, findings.runs[-1]
    shown = [say.quoted(label) for label in classes[:20]] + ["more"] * (len(classes) > 20)
    return {
        **findings.statements,
        "Classes": say.joined(shown),
        "Reference": f"{Writer().write(last)}: {say.counted(last.chains, 'chain')} by "
        f"{last.sampler}, each of {last.tuning_steps:,} tuning steps and {last.draws:,} draws",
        "Seed": str(findings.seed),
        "Versions": ", ".join(f"{name} {number}" for name, number in findings.versions.items()),
    }
