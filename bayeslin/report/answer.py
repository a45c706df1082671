"""The answer of a comparison or a check, in plain sentences. Text, notebook and page show this."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.inference.agreement.gaps import IntervalGaps, ParameterGaps
from bayeslin.inference.agreement.verdicts import ROW_QUESTIONS, Verdict
from bayeslin.inference.tolerances import RARE_CLASS_SHARE
from bayeslin.report import wording as say
from bayeslin.report.advice import advice
from bayeslin.report.caveats import caveats, why_inconclusive
from bayeslin.report.command import Command
from bayeslin.report.explanations import explain
from bayeslin.report.pages import render
from bayeslin.report.tables import ReportTable, verdict_table

_PHRASES = {
    "differs": "differs{} on",
    "agrees": "agrees{} on",
    "inconclusive": "is too close to call on",
}
_WIDTH = 92
# A full stop inside a quoted name ends nothing.
_FIRST_SENTENCE = re.compile(r"(?:“[^”]*”|[^“])*?\.(?= |$)")


class Finding(NamedTuple):
    """One verdict with its figure. `predictive` is in words, and empty for parameters."""

    predictive: str
    verdict: Verdict
    text: str


class Answer:
    """`verdicts` and `causes` are the first fit's. `table` has every fit's verdicts."""

    # These stay empty if no method found a posterior.
    table: ReportTable | None = None
    causes: Sequence[Note] = ()
    doubt = event = glossary = ""

    def __init__(self, findings: Findings, command: Command | None = None) -> None:
        self.headline, self.trust = headline(findings), _trust(findings)
        self.caveats, self.advice = caveats(findings, command), advice(findings, command)
        self.verdicts: dict[str, list[Finding]] = {}
        if findings.records:
            lead, self.table = findings.trial(), verdict_table(findings)
            self.verdicts = {question: _findings(lead, question) for question in lead.questions}
            self.causes, self.doubt = explain(lead), why_inconclusive(findings, self.table)
            self.event, self.glossary = say.event(findings), _glossary(lead)
        # The table, where it has more fits than the first.
        self.others = self.table if len(findings.records) > 1 else None
        # One sentence on why the first fit differs, or else on what limits the verdicts.
        self.cause = next(map(_first_sentence, [*self.causes, *self.caveats]), None)

    @property
    def cautions(self) -> str:
        """The heads of the caveats, for a summary that has no room for their text."""
        heads = [note.head for note in self.caveats if self.cause and note.head != self.cause.head]
        return f"Notes in the report: {'; '.join(heads)}." if heads else ""

    def as_summary(self) -> str:
        """What the command prints. The rest is on its page."""
        cause = f"{self.cause.head}. {self.cause.text}" if self.cause else ""
        blocks = [
            textwrap.fill(f"{self.headline} {cause}".strip(), _WIDTH),
            self.table.as_text() if self.table else "",
            textwrap.fill(f"{self.doubt} {self.cautions}".strip(), _WIDTH),
            notes_as_text("What to do\n", self.advice),
        ]
        return "\n\n".join(filter(None, blocks))

    def as_text(self) -> str:
        verdicts = [
            Note(f"{', '.join(filter(None, [question.capitalize(), way]))}: {verdict}", text)
            for question, findings in self.verdicts.items()
            for way, verdict, text in findings
        ]
        blocks = [
            textwrap.fill(self.headline, _WIDTH),
            notes_as_text("", verdicts),
            notes_as_text("Take care\n", self.caveats),
            notes_as_text("Why\n", self.causes),
            f"{self.others.as_text()}\n{self.doubt}".rstrip() if self.others else "",
            notes_as_text("What to do\n", self.advice),
            textwrap.fill(f"{self.event} {self.trust}".strip(), _WIDTH),
        ]
        return "\n\n".join(filter(None, blocks))

    def as_html(self) -> str:
        return render("notebook.html", answer=self)


def _first_sentence(note: Note) -> Note:
    return Note(note.head, found[0] if (found := _FIRST_SENTENCE.match(note.text)) else note.text)


def headline(findings: Findings) -> str:
    """The first fit's verdicts, in one plain sentence."""
    if not findings.records:
        return f"{findings.subject.unanswered[findings.lead].head}, so nothing was compared."
    fit, sampler = findings.trial(), fmt.capital(findings.sampling.sampler)
    record, first = fit.record, fit.featured[0]
    who, verdicts = say.name_with(first), first.verdicts
    if not findings.trusted and (wrong := [q for q in verdicts if verdicts[q] == "differs"]):
        name = fmt.quoted(fit.refuted_by_modes(wrong[0]))
        return (
            f"{fmt.capital(record.phrase)} differs from the posterior on {fmt.joined(wrong)}, "
            f"since {name} has several modes."
        )
    if not findings.trusted:
        fault = "missed a second mode" if findings.missed_a_mode else "failed its checks"
        return f"{sampler} {fault}, so this run cannot say whether {who} is right."
    if not record.sound:
        if set(verdicts.values()) == {"inconclusive"}:
            return f"{fmt.capital(record.phrase)} did not converge, so nothing can be concluded."
        who += ", which did not converge,"
    sentence = f"{fmt.capital(who)} {_clauses(findings, verdicts)}"
    if other := {q: verdict for q, verdict in fit.verdicts.items() if verdict != verdicts[q]}:
        sentence += f"; with the {say.in_full(fit)} it {_clauses(findings, other)}"
    if findings.subject.chosen is None or not findings.refits:
        return f"{sentence}."
    default = findings.trial(findings.own)
    outcome = "agrees on every question" if default.agrees else _clauses(findings, default.verdicts)
    where = "here" if default.label == fit.label else f"instead, which {outcome}"
    return f"{sentence}. The default fit uses {default.record.method.phrase} {where}."


def _clauses(findings: Findings, verdicts: Mapping[str, Verdict]) -> str:
    """Only the first clause names the reference."""
    clauses: list[str] = []
    for verdict, phrase in _PHRASES.items():
        if questions := [question for question in verdicts if verdicts[question] == verdict]:
            whom = f" {'from' if verdict == 'differs' else 'with'} {findings.reference.phrase}"
            clauses.append(f"{phrase.format('' if clauses else whom)} {fmt.joined(questions)}")
    *first, last = clauses
    return ", ".join([*first, f"and {last}"]) if first else last


def _findings(fit: Trial, question: str) -> list[Finding]:
    verdict = fit.verdict(question)
    if verdict == "differs" and (name := fit.refuted_by_modes(question)):
        text = f"The modes' masses put {fmt.quoted(name)} past the tolerance."
        return [Finding("", verdict, text)]
    if question not in ROW_QUESTIONS:
        return [Finding("", verdict, _on_parameters(fit, question))]
    describe = _on_probabilities if question == "probabilities" else _on_decisions
    found = [
        Finding(say.in_full(one) + whose, one.verdict(question), describe(one))
        for one, whose in zip(fit.featured, ["", " (your estimator's)"], strict=False)
    ]
    # Two predictives often make the very same decisions, and then that is said once.
    if question == "decisions" and len(found) == 2 and found[0][1:] == found[1][1:]:
        return [found[0]._replace(predictive="either predictive")]
    return found


def _on_parameters(fit: Trial, question: str) -> str:
    findings, names = fit.findings, fit.findings.names
    if question == "coefficients":
        return _on_moments(findings, fit.parameters, names, np.full(len(names), findings.robust))
    if question == "intervals":
        return _on_ends(findings, fit.intervals, names)
    (moments, intervals), names = fit.quantities, fit.quantity_table().index.to_numpy()
    text = _on_moments(findings, moments, names, findings.robust_quantities)
    return f"{text} {_on_ends(findings, intervals, names)}" if intervals else text


def _on_moments(findings: Findings, gaps: ParameterGaps, names: Array, robust: Array) -> str:
    on_centres, *on_spreads = gaps.judgements(findings.tolerances)
    shift = on_centres.shown
    centre = "estimate" if gaps.is_point else "median" if robust[shift.worst] else "mean"
    text = (
        f"{say.worst(on_centres, centre)}, of {fmt.quoted(names[shift.worst])}, is off by "
        f"{fmt.with_error(shift.gap, float(gaps.shift_error[shift.worst]))} {say.sds(findings)} "
        f"(tolerance {say.limit(shift)})."
    )
    for judgement in on_spreads:
        spread = judgement.shown
        way = "small" if gaps.sd_ratio[spread.worst] < 1 else "large"
        text += (
            f" {say.worst(judgement, 'sd')}, of {fmt.quoted(names[spread.worst])}, is too {way} "
            f"by {spread.gap:.1%} ± {gaps.sd_ratio_error[spread.worst]:.1%} "
            f"(tolerance {say.limit(spread)})."
        )
    return text


def _on_ends(findings: Findings, gaps: IntervalGaps, names: Array) -> str:
    (judgement,) = gaps.judgements(findings.tolerances)
    found = judgement.shown
    end = int(np.argmax(abs(gaps.shift[:, found.worst]) == found.gap))
    return (
        f"{say.worst(judgement, 'end of a 95% interval')}, the {('lower', 'upper')[end]} one of "
        f"{fmt.quoted(names[found.worst])}, is off by "
        f"{fmt.with_error(found.gap, float(gaps.shift_error[end, found.worst]))} "
        f"{say.sds(findings)} (tolerance {say.limit(found)})."
    )


def _on_probabilities(fit: Trial) -> str:
    findings, gaps, judgement = fit.findings, fit.rows, fit.measures["probability"]
    found = judgement.shown
    past = gaps.weights[gaps.excess(findings.tolerances).max(axis=1) > 1].sum()
    is_narrowed = bool(found.tolerance < findings.tolerances.probability)
    places = 3 + int(np.ceil(-np.log10(found.tolerance / 0.01))) if is_narrowed else 3
    return (
        f"{say.worst(judgement, 'row')} is off by "
        f"{fmt.with_error(found.gap, float(gaps.error[found.worst]), places)} "
        f"(tolerance {say.limit(found)}{', since a class is rare' if is_narrowed else ''}), with "
        f"{fmt.count(past) if past else 'none'} of {say.rows(findings)} past the tolerance."
    )


def _on_decisions(fit: Trial) -> str:
    findings, gaps, found = fit.findings, fit.rows, fit.measures["flipped"]
    flips, ties = gaps.weights[gaps.flips].sum(), gaps.ties(findings.tolerances)
    text = "The" if gaps.threshold == 0.5 else f"At a threshold of {gaps.threshold:g}, the"
    text += f" class changes for {fmt.count(flips) if flips else 'none'} of {say.rows(findings)}"
    if (gaps.flips & ties).any():
        others = fmt.count(gaps.weights[gaps.flips & ~ties].sum())
        text += f", or {others} without ties that {fit.truth} itself cannot place"
    # Ties have no part in the verdict, and so none in the figure or the error beside it.
    error = f" ± {noise:.2%}" if (noise := gaps.flipped_error(~ties)) >= 5e-5 else ""
    return f"{text}: {found.gap:.2%}{error} (tolerance {say.limit(found)})."


def _trust(findings: Findings) -> str:
    summary, truth = findings.sampling.summary(), findings.sampling.log_evidence
    if truth is None:
        return summary
    own = findings.trial().record.log_evidence
    fit = "" if own is None else f", and the fit gives {own:.2f}"
    return f"{summary} The true ln evidence is {fmt.with_error(*truth)}{fit}."


def _glossary(fit: Trial) -> str:
    findings, record = fit.findings, fit.record
    meanings = [say.meaning(findings, p) for p in record.featured if p in record.probabilities]
    units = "An sd is a posterior standard deviation, and ± is one Monte Carlo standard error."
    rare = (
        f"A rare class's probability may be off by {RARE_CLASS_SHARE:.0%} of itself or of that "
        f"class's share of the rows, and by {findings.tolerances.probability:g} at most."
    )
    return " ".join([units, *meanings]) + (f" {rare}" if say.narrows_tolerance(findings) else "")


def notes_as_text(heading: str, notes: Sequence[Note]) -> str:
    bullet = textwrap.TextWrapper(_WIDTH, "- ", "  ", break_on_hyphens=False)
    lines = []
    for head, text, code, _ in notes:
        lines.append(bullet.fill(f"{head}. {text}"))
        if code:
            lines.append(textwrap.indent(code, " " * 6))
    return heading + "\n".join(lines) if notes else ""
