"""What limits the verdicts, each with its cause and its remedy."""

from collections.abc import Iterator
from typing import Any

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin._util.source import Writer
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.records import Record
from bayeslin.inference.agreement.estimates import MIN_EFFECTIVE_DRAWS
from bayeslin.inference.agreement.verdicts import CONFIDENCE, ROW_QUESTIONS, Judgement
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.report import wording as say
from bayeslin.report.command import Command, nuts_option
from bayeslin.report.tables import ReportTable

# Past this many draws, a case is better taken as borderline.
_MOST_DRAWS = 10**7


def caveats(findings: Findings, command: Command | None = None) -> list[Note]:
    cautions = findings.subject.cautions(findings.lead)
    route = " The command takes this setting from classifier() in a Python file." if command else ""
    return [
        *_on_reference(findings),
        *findings.subject.unanswered.values(),
        *(_unsound(record) for record in findings.records.values() if not record.sound),
        *unsettled(findings, True, command),
        *(note._replace(text=note.text + route) for note in cautions),
        *_on_figures(findings),
    ]


def _on_reference(findings: Findings) -> Iterator[Note]:
    if faults := findings.sampling.faults:
        yield Note(
            f"{fmt.capital(findings.sampling.sampler)} cannot be trusted",
            f"{fmt.capital('; '.join(faults))}. So its draws settle no verdict, whatever the "
            "gaps, and the figures may mislead.",
        )
    if found := findings.second_mode:
        missed = (
            f"But {findings.sampling.sampler} does not visit the modes in proportion: one chain "
            f"has {found.visited:.0%} of its draws there. So no fit can be shown to agree."
        )
        yield Note("Several modes", f"{found}. {missed if found.missed else found.remedy}")


def _unsound(record: Record) -> Note:
    who = fmt.capital(record.phrase)
    if record.method.is_sampler:
        why = fmt.capital("; ".join(record.faults))
        return Note(f"{who} cannot be trusted", f"{why}. So its verdicts are inconclusive.")
    return Note(
        f"{who} did not converge",
        f"It stopped after {fmt.counted(record.iterations, 'step')}. Its figures describe "
        "where it stopped, and it is not recommended. A narrower prior usually helps.",
    )


def _open_verdicts(findings: Findings) -> Iterator[tuple[Trial, str, Judgement]]:
    """The fit, question and gap of each verdict that sampling error leaves open."""
    for fit in findings.trials if findings.trusted else ():
        for question in () if fit.record.has_failed_draws else fit.questions:
            for one in fit.variants if question in ROW_QUESTIONS else [fit]:
                if one.verdict(question) == "inconclusive":
                    gaps = one.judgements(question)
                    yield one, question, next(j for j in gaps if j.verdict == "inconclusive")


def unsettled(findings: Findings, in_headline: bool, command: Command | None = None) -> list[Note]:
    """One note on the open verdicts: those that the answer leads with, or all the rest."""
    found: dict[tuple[str, Record], Judgement] = {}
    for fit, question, gap in _open_verdicts(findings):
        if in_headline == (fit.label == findings.lead and fit.predictive in fit.record.featured):
            found.setdefault((question, fit.record), gap)
    if not found:
        return []
    questions = fmt.joined([*dict.fromkeys(question for question, _ in found)])
    fits = fmt.joined([*dict.fromkeys(record.phrase for _, record in found)])
    (_, record), easiest = min(found.items(), key=lambda item: _draws_needed(item[1]))
    low, high = (say.amount(findings, easiest, end) for end in (easiest.low, easiest.high))
    whose = "the" if len(found) == 1 else f"{record.phrase}'s"
    text = (
        f"With {CONFIDENCE:.0%} confidence, Monte Carlo error puts {whose} true "
        f"{say.subject(easiest)} between {low} and {high}, and so on either side of the "
        f"tolerance of {say.limit(easiest)}. {_remedy(findings, record, easiest, command)}"
    )
    if len(found) > 1:
        text += " The others are as close, or closer."
    return [Note(f"Why {questions} are inconclusive for {fits}", text)]


def why_inconclusive(findings: Findings, verdicts: ReportTable) -> str:
    """The reason in brief, to stand under a table of verdicts. It is empty if none is needed."""
    if not any("inconclusive" in row[verdicts.labels :] for row in verdicts.rows):
        return ""
    if not findings.trusted:
        return f"Inconclusive: {findings.sampling.sampler} cannot be trusted on this run."
    failed = [r for r in findings.records.values() if r.has_failed_draws]
    reasons = [f"{record.phrase} failed its own checks" for record in failed]
    if any(_open_verdicts(findings)):
        close = "the gap is within Monte Carlo error of its tolerance"
        reasons.append(f"otherwise, {close}" if failed else close)
    return f"Inconclusive: {'; '.join(reasons)}."


def _draws_needed(judgement: Judgement) -> float:
    """About how many times the draws would settle it."""
    gap, room = judgement.gap, abs(judgement.gap - judgement.tolerance)
    margin = gap - judgement.low if gap > judgement.tolerance else judgement.high - gap
    if margin > judgement.tolerance / 2:
        # So rough a gap lies close to the tolerance only by chance.
        room = max(room, judgement.tolerance / 2)
    # The error falls as the square root of the draws.
    return max(2 * (margin / max(room, 1e-12)) ** 2, 4)


def _remedy(findings: Findings, record: Record, gap: Judgement, command: Command | None) -> str:
    factor = _draws_needed(gap)
    if not findings.refits:
        remedy = f"{'A report without --quick' if command else 'bayeslin.compare'} may settle it."
    elif (longer := findings.sampling.longer(factor)) is None:
        remedy = "More draws are unlikely to settle a case this close: treat it as borderline."
    elif command:
        remedy = f"More draws may settle it: add {' '.join(nuts_option(longer))} to the command."
    else:
        remedy = f"More draws may settle it: pass reference={Writer().write(longer)} to compare."
    if record.method.is_given and record.method.is_sampler:
        own, reference = (_draw_count(r) for r in (record, findings.reference))
        if own < reference * factor and (wanted := float(f"{own * factor:.2g}")) <= _MOST_DRAWS:
            more = f"About {wanted:,.0f} of your draws, in place of {own:,}, should settle it."
            return more if wanted <= reference else f"{more} The reference is short too. {remedy}"
    return remedy


def _draw_count(record: Record) -> int:
    drawn: Any = record.posterior
    return len(drawn.points if isinstance(drawn, WeightedPosterior) else drawn.pooled)


def _on_figures(findings: Findings) -> Iterator[Note]:
    if findings.robust:
        yield Note(
            "Medians stand in for means",
            "This posterior's tails may be too heavy for it to have a variance. So parameters are "
            "compared by their medians, and every “sd” here is half the central 68% interval.",
        )
    if not (findings.subject.rows and findings.records and findings.trusted):
        return
    if (gaps := findings.trial().rows).reference.shaky.any():
        yield Note(
            "Some rows rest on few draws",
            f"On {fmt.count(gaps.weights[gaps.reference.shaky].sum())} of the "
            f"{say.rows(findings)}, under {MIN_EFFECTIVE_DRAWS} draws carry nearly all the weight, "
            "as happens far from every class. The reference is unreliable there, so those rows "
            "cannot make a verdict “differs”. More draws help.",
        )
