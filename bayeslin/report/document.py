"""The report: its sections in order, and the words that go with each figure and table."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import call
from typing import Any

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin.comparison.causes import Causes
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.recommendation import recommend
from bayeslin.comparison.scores import scores
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.predictor import ModelExhibit
from bayeslin.report import tables
from bayeslin.report import wording as say
from bayeslin.report.answer import Answer
from bayeslin.report.caveats import unsettled
from bayeslin.report.command import Command
from bayeslin.report.effects import effect_blocks, predictive_check
from bayeslin.report.embedding import Picture, picture
from bayeslin.report.explanations import explain
from bayeslin.report.figures import chains, costs, parameters, predictions, surfaces
from bayeslin.report.pages import render
from bayeslin.report.source import reproducing_code
from bayeslin.report.tables import ReportTable

# A string is a paragraph.
Block = str | Picture | ReportTable | Note | None
# A section's anchor, its name among the links, and its title.
Heading = tuple[str, str, str]

# The opening paragraph on the data goes under the title, if it is no longer than this.
_LONGEST_SUMMARY = 250


def report_page(
    findings: Findings,
    title: str | None,
    about: str | None,
    data_code: str | None,
    gallery: str | None = None,
    command: Command | None = None,
    answer: Answer | None = None,
    run: Callable[[list[Any]], Iterable[Any]] = lambda jobs: map(call, jobs),
) -> str:
    """`gallery` is the address of an index that lists this page. `run` does a list of jobs."""
    answer = answer or Answer(findings, command)
    outline = dict(_outline(findings, answer))
    *contents, gap = run([partial(list, b) for b in (*outline.values(), _gap(findings, answer))])
    paragraphs = [part for part in re.split(r"\n\s*\n", about or "") if part.strip()]
    summary = paragraphs.pop(0) if paragraphs and len(paragraphs[0]) <= _LONGEST_SUMMARY else ""
    setting = f"{findings.subject.setting}, with {fmt.counted(len(findings.names), 'parameter')}."
    versions = ", ".join(f"{name} {number}" for name, number in findings.versions.items())
    run_by = {"Reference": findings.sampling.settings(), "Seed": findings.seed}
    lacks, introduction = findings.subject.lacks, findings.sampling.introduction
    return render(
        "report.html",
        title=title or findings.subject.name,
        method=findings.trial().record.phrase if findings.records else "an approximation",
        setting=" ".join(filter(None, [setting, say.event(findings), introduction])),
        summary=summary,
        about=paragraphs,
        gallery=gallery,
        answer=answer,
        gap=gap[0] if gap else None,
        unsettled=unsettled(findings, False, command),
        statements=_statements(findings),
        sections=[
            (*own, blocks) for own, blocks in zip(outline, contents, strict=True) if any(blocks)
        ],
        record={} if lacks else run_by | {"Versions": versions},
        model=findings.subject.listing,
        code=data_code if lacks else reproducing_code(findings, data_code),
    )


def _outline(findings: Findings, answer: Answer) -> Iterator[tuple[Heading, Iterable[Block]]]:
    """Each section's heading and blocks. No picture is drawn until those are read."""
    sampler = findings.sampling.sampler
    trust = chain[Block]([answer.trust, tables.diagnostics_table(findings)], _chains(findings))
    yield ("reference", fmt.capital(sampler), f"Can {sampler} be trusted?"), trust
    if not findings.records:
        return
    lead = findings.trial().featured[0]
    if findings.subject.lacks:
        kept = *tables.coefficient_tables(lead), tables.prediction_table(findings)
        yield ("gaps", "Gaps", "The gaps"), kept
        return
    yield ("coefficients", "Coefficients", "Coefficients"), _coefficients(findings, lead)
    if own := findings.reference.predictor.exhibit():
        yield ("exhibit", own.title, own.title), _exhibit(findings, own)
    yield ("quantities", "Quantities", "Your quantities"), [tables.quantity_table(lead)]
    yield ("effects", "Effects", "Effects"), effect_blocks(findings)
    if findings.subject.rows:
        yield ("predictions", "Predictions", "Predictions"), _predictions(findings, lead)
    if findings.has_features:
        yield ("fit", "Model check", "Does the model fit?"), predictive_check(findings)
    yield ("test", "Test data", "How well does it predict?"), _held_out(findings)
    yield ("others", "Other methods", "The other methods"), [*_others(findings)]
    yield ("cost", "Cost", "Cost"), _cost(findings)
    yield ("evidence", "Evidence", "Evidence"), [tables.evidence_table(findings)]


def _exhibit(findings: Findings, truth: ModelExhibit) -> Iterator[Block]:
    """What a model itself asks to be shown."""
    who, most = findings.reference.phrase, parameters.MOST_PANELS
    yield picture(
        parameters.marginals(findings, truth.parameters[:most]),
        f"Each method's density of these parameters, over {who}'s draws.",
        f"{truth.on_parameters} A fit that agrees traces the grey histogram, which is {who}'s."
        + _on_points(findings, "A point estimate is an upright line.")
        + (f" Shown are the first {most}." if len(truth.parameters) > most else ""),
    )
    fits = {r: own for r in findings.records.values() if (own := r.predictor.exhibit())}
    sizes = [len(one.mean) for one in truth.estimates]
    is_cut = len(sizes) > most // 2 or max(sizes) > parameters.MOST_MARKERS
    yield picture(
        parameters.estimates(findings, truth, fits),
        f"Scatter plots of each method's means and sds against {who}'s.",
        f"{truth.on_estimates} A fit that agrees with {who} lies on the grey line."
        + (" Only some are shown." if is_cut else ""),
    )


def _on_points(findings: Findings, sentence: str) -> str:
    return f" {sentence}" if any(record.is_point for record in findings.records.values()) else ""


def _gap(findings: Findings, answer: Answer) -> Iterator[Picture]:
    """What the first cause speaks of, under the first fit and the fit to use instead."""
    if not findings.records or findings.subject.lacks:
        return
    lead, truth, best = findings.trial().featured[0], findings.reference.phrase, recommend(findings)
    shown = [lead, best] if best and best.agrees and best.label != lead.label else [lead]
    place = answer.causes[0].parameter if answer.causes else None
    on_rows = "differs" not in map(lead.verdicts.get, ("coefficients", "intervals"))
    if answer.causes and place is None and on_rows and findings.subject.rows:
        yield picture(
            predictions.against_reference(findings, shown),
            f"Scatter plot of each row's gap from {truth}, against its probability.",
            f"Each dot is a row's gap from {truth}. A fit agrees if all stay in the grey band.",
        )
        return
    worst = lead.parameters.worst_first(findings.tolerances)[0] if place is None else place
    yield picture(
        parameters.marginals(findings, np.array([worst]), shown),
        f"Histogram of {truth}'s draws of {say.parameter(findings, worst)}, under the fit.",
        f"The parameter on which {lead.record.phrase} is worst. A fit that agrees follows the grey "
        "histogram.",
    )


def _chains(findings: Findings) -> Iterator[Block]:
    if not isinstance(findings.reference.posterior, SampledPosterior):
        return
    size = len(findings.names)
    which = f" These are the {chains.TRACED} of {size:,} parameters that mix most slowly."
    yield picture(
        chains.trace(findings),
        "Trace plot: each chain's value of a parameter, draw by draw.",
        "Each line follows one chain. Healthy chains overlap in one level, fuzzy band. A line "
        "that drifts, sticks or keeps apart from the others has not explored the posterior."
        + (which if size > chains.TRACED else ""),
    )
    if "energy" not in findings.reference.posterior.stats:
        return
    yield picture(
        chains.energy(findings),
        "Energy plot: each chain's BFMI, and the densities of the energy and of its changes.",
        "On the right, the two curves should have about the same width: one step can then carry "
        "a chain across the posterior's range of energies. If the dashed curve is much narrower, "
        "the tails are explored slowly. BFMI, on the left, puts that as a number for each chain, "
        "which should lie right of the line at 0.3.",
    )


def _coefficients(findings: Findings, lead: Trial) -> Iterator[Block]:
    centre, truth, true = say.centre(findings), lead.truth, findings.sampling.adjective
    yield findings.reference.predictor.traits.note_on_parameters
    yield findings.subject.note_on_parameters
    for fit in findings.trials:
        if fit.record.is_point and (far := abs(fit.parameters.shift).max()) > parameters.FARTHEST:
            yield (
                f"{fmt.capital(fit.record.phrase)} is off by up to {far:,.0f} {true} sds. So that "
                f"the rest can be seen, these plots draw it at most {parameters.FARTHEST} sds off."
            )
    yield picture(
        parameters.forest(findings),
        f"Forest plot of each method's intervals beside {truth}'s, parameter by parameter.",
        f"Each marker is a {centre}, each thick bar a 50% interval and each thin bar a 95% "
        f"interval, all rescaled so that {truth} sits at 0 with an sd of 1. A fit that agrees "
        "lines up with the black bar. One that is slid sideways is biased, and a shorter one is "
        "too sure."
        + _on_points(findings, "A point estimate has no bars.")
        + tables.shown_parameters(findings, parameters.forest_size(findings))[1],
    )
    yield picture(
        parameters.gaps(findings),
        "Scatter plot of every parameter's shift against its sd ratio, around a box of tolerance.",
        "Each marker is one parameter under one method, and none is left out. A perfect fit puts "
        "them all where the lines cross, and one that agrees keeps them in the grey box. Markers "
        "beside the box are off centre, and markers below it are too narrow."
        + _on_points(findings, "Point estimates are judged by shift alone, in the strip below."),
    )
    yield picture(
        parameters.marginals(findings),
        f"Histograms of {truth}'s draws of single parameters, under each method's density.",
        "The grey histogram is the true posterior of one parameter. A good "
        "approximation traces its outline. Look for a curve whose peak is off to one side, or "
        "that misses a long tail."
        + _on_points(findings, "A point estimate is an upright line.")
        + tables.shown_parameters(findings, parameters.MARGINALS)[1],
    )
    if len(order := lead.parameters.worst_first(findings.tolerances)) > 1:
        who, both = lead.record.phrase, (say.parameter(findings, place) for place in order[:2])
        ellipses = (
            " The ellipses hold 50% and 95% of a Gaussian with the fit's centre and covariance. If "
            "that matched the posterior, they would hold those shares of the dots, evenly spread."
        )
        yield picture(
            parameters.pair(lead),
            f"Draws of {fmt.joined(both)}, with {who} on top.",
            f"The two parameters on which {who} is worst, together. Each dot is a {true} draw, and "
            f"the two large markers should coincide.{'' if lead.record.is_point else ellipses}",
        )
    yield from tables.coefficient_tables(lead)


def _predictions(findings: Findings, lead: Trial) -> Iterator[Block]:
    truth, used = lead.truth, {p for r in findings.records.values() for p in r.probabilities}
    meanings = [say.meaning(findings, key) for key in say.MEANINGS if key in used]
    yield f"A predictive turns a posterior into a probability. {' '.join(meanings)}"
    yield tables.prediction_table(findings)
    count, classes = lead.rows.reference.value.shape
    dot, dots = ("row", count) if classes == 2 else ("row and class", count * classes)
    thinned = f" Shown are {predictions.MOST_DOTS:,} dots at random, and the worst."
    yield picture(
        predictions.against_reference(findings),
        f"For each predictive, a scatter plot of its gap from {truth} against the probability.",
        f"Each dot is one {dot}, and a predictive agrees if all stay in the grey band. Dots that "
        "are high on the left and low on the right are pulled towards the middle: that fit is less "
        f"sure than {truth}. The opposite slope is overconfidence."
        + (thinned if dots > predictions.MOST_DOTS else ""),
    )
    if len(lead.record.probabilities) > 1:
        yield from _steps(Causes(lead))
    if findings.has_features:
        yield from _surfaces(findings)
    yield tables.worst_rows_table(lead)
    yield tables.flipped_table(lead)


def _steps(causes: Causes) -> Iterator[Block]:
    findings, middle, truth = causes.findings, "", causes.truth
    if causes.formula_gap is not None:
        middle = (
            f"The second is the {say.formula(findings)}'s own error, here at most "
            f"{fmt.probability(causes.formula_gap)}. "
        )
    yield picture(
        predictions.error_steps(causes),
        f"Line plot of the worst rows' gaps at each step from the plug-in to {truth}, above bars "
        "for the size of each step.",
        "Where the error arises. Each line follows one row from the cheapest prediction to "
        f"{truth}'s, and the grey band is the tolerance. The first step brings in the parameters' "
        f"uncertainty, and is meant to move it. {middle}The last step swaps the fit's posterior "
        f"for the true one, so it is the error of {causes.record.phrase} itself: up to "
        f"{fmt.probability(causes.gap('integral'))}, with the reference's own noise.",
    )
    yield tables.repair_table(causes)


def _surfaces(findings: Findings) -> Iterator[Block]:
    # A formula's table also holds the outcome. The risk curves then stand in.
    if findings.features.training.X.shape[1] > min(2, findings.features.fitted.n_features_in_):
        return
    try:
        grid = surfaces.feature_grid(findings)
    except ValueError:
        yield "No curves are drawn, because this model's features are not continuous."
        return
    over, truth = fmt.joined(map(fmt.quoted, grid.columns.names)), findings.reference.phrase
    yield picture(
        surfaces.contours(findings),
        f"Probability {'curves' if grid.is_line else 'contours'} of each fit over {over}.",
        f"{surfaces.reading(findings, grid)}: black for {truth}, coloured for the fit. Markers "
        "are training rows. Where the two sets of lines part, the fit is wrong. Look away from the "
        "data too, where a posterior's uncertainty matters most and the verdicts do not reach.",
    )


def _held_out(findings: Findings) -> Iterator[Block]:
    if not (found := scores(findings)):
        return
    yield (
        f"These scores are against the true labels of the {say.rows(findings)}, and have no part "
        "in the verdicts. A fit can agree and still predict badly, if the model is wrong. It can "
        "also differ and predict as well."
    )
    yield tables.score_table(findings, found)
    yield picture(
        predictions.calibration(findings),
        "Calibration plot: observed frequency against forecast probability on the test rows.",
        "Test rows are grouped by their forecast. Of the rows given 0.7, about 70% should come "
        "true, so a calibrated fit follows the diagonal. The upright bars are 95% intervals for "
        "the reference's groups: a bar that crosses the diagonal shows no fault.",
    )


def _others(findings: Findings) -> Iterator[Block]:
    """Each cause once, with the figures of the first fit that has it."""
    by_cause: dict[str, dict[str, str]] = {}
    for fit in findings.trials[1:]:
        for head, text, *_ in explain(fit, briefly=True):
            by_cause.setdefault(f"{head[0].lower()}{head[1:]}", {})[fit.record.title] = text
    for head, texts in by_cause.items():
        yield Note(f"{fmt.capital(fmt.joined([*texts]))}: {head}", next(iter(texts.values())))


def _cost(findings: Findings) -> Iterator[Block]:
    yield (table := tables.cost_table(findings))
    if table and len(findings.records) > 1:
        yield picture(
            costs.error_against_time(findings),
            "For each measure of error, a scatter plot of each method's error against its time.",
            "Lower is more accurate, and further left is faster. The method to choose is the "
            "leftmost in the grey band of tolerance. Each uses its own predictive, and its upright "
            "line is the range that Monte Carlo error allows. The reference is at zero.",
        )


def _statements(findings: Findings) -> dict[str, str]:
    statements = dict(findings.subject.statements)
    if (rows := findings.subject.rows) and len(rows.classes) and "Order" not in statements:
        shown = [fmt.quoted(label) for label in rows.classes[:20]]
        statements["Classes"] = fmt.joined([*shown, "more"] if len(rows.classes) > 20 else shown)
    return statements
