"""What limits the verdicts, each with its cause and its remedy."""

from collections.abc import Iterator
from typing import Any

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin._util.source import Writer
from bayeslin.comparison.findings import Findings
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
        *_untrusted(findings),
        *_several_modes(findings),
        *findings.subject.unanswered.values(),
        *_unsound(findings),
        *unsettled(findings, True, command),
        *(note._replace(text=note.text + route) for note in cautions),
        *_robust(findings),
        *_shaky(findings),
    ]


def _untrusted(findings: Findings) -> Iterator[Note]:
    if faults := findings.sampling.faults:
        yield Note(
            f"{fmt.capital(findings.sampling.sampler)} cannot be trusted",
            f"{fmt.capital('; '.join(faults))}. So its draws settle no verdict, whatever the "
            "gaps, and the figures may mislead.",
        )


def _several_modes(findings: Findings) -> Iterator[Note]:
    if (found := findings.second_mode) is None:
        return
    after = found.remedy
    if found.missed:
        after = (
            f"But {findings.sampling.sampler} does not visit the modes in proportion: one chain "
            f"has {found.visited:.0%} of its draws there. So no fit can be shown to agree."
        )
    yield Note("Several modes", f"{found}. {after}")


def _unsound(findings: Findings) -> Iterator[Note]:
    for record in findings.records.values():
        who = fmt.capital(record.phrase)
        if record.sound:
            continue
        if record.method.is_sampler:
            why = fmt.capital("; ".join(record.faults))
            yield Note(f"{who} cannot be trusted", f"{why}. So its verdicts are inconclusive.")
        else:
            yield Note(
                f"{who} did not converge",
                f"It stopped after {fmt.counted(record.iterations, 'step')}. Its figures describe "
                "where it stopped, and it is not recommended. A narrower prior usually helps.",
            )


def _open_verdicts(findings: Findings) -> Iterator[tuple[str, str, str, Judgement]]:
    """The label, question, predictive and gap of each verdict that sampling error leaves open."""
    for label, record in findings.records.items():
        if not findings.trusted or (record.method.is_sampler and not record.sound):
            continue
        for question in findings.questions(label):
            predictives = record.predictives if question in ROW_QUESTIONS else record.featured[:1]
            for predictive in predictives:
                if findings.judge(question, label, predictive) == "inconclusive":
                    judgements = findings.judgements(question, label, predictive)
                    gap = next(j for j in judgements if j.verdict == "inconclusive")
                    yield label, question, predictive, gap


def unsettled(findings: Findings, in_headline: bool, command: Command | None = None) -> list[Note]:
    """One note on the open verdicts: those that the answer leads with, or all the rest."""
    found: dict[tuple[str, str], Judgement] = {}
    for label, question, predictive, gap in _open_verdicts(findings):
        record = findings.records[label]
        if in_headline == (label == findings.lead and predictive in record.featured):
            found.setdefault((question, label), gap)
    if not found:
        return []
    questions = fmt.joined([*dict.fromkeys(question for question, _ in found)])
    fits = fmt.joined([*dict.fromkeys(findings.records[label].phrase for _, label in found)])
    (_, label), easiest = min(found.items(), key=lambda item: _draws_needed(item[1]))
    record = findings.records[label]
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
    failed = [r for r in findings.records.values() if r.method.is_sampler and not r.sound]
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
    remedy = _longer_reference(findings, factor, command)
    if record.method.is_given and record.method.is_sampler:
        own, reference = (_draw_count(r) for r in (record, findings.reference))
        if own < reference * factor and (wanted := float(f"{own * factor:.2g}")) <= _MOST_DRAWS:
            more = f"About {wanted:,.0f} of your draws, in place of {own:,}, should settle it."
            return more if wanted <= reference else f"{more} The reference is short too. {remedy}"
    return remedy


def _longer_reference(findings: Findings, factor: float, command: Command | None) -> str:
    if not findings.refits:
        return f"{'A report without --quick' if command else 'bayeslin.compare'} may settle it."
    if (longer := findings.sampling.longer(factor)) is None:
        return "More draws are unlikely to settle a case this close: treat it as borderline."
    if command:
        return f"More draws may settle it: add {' '.join(nuts_option(longer))} to the command."
    return f"More draws may settle it: pass reference={Writer().write(longer)} to compare."


def _draw_count(record: Record) -> int:
    drawn: Any = record.posterior
    return len(drawn.points if isinstance(drawn, WeightedPosterior) else drawn.pooled)


def _robust(findings: Findings) -> Iterator[Note]:
    if findings.robust:
        yield Note(
            "Medians stand in for means",
            "This posterior's tails may be too heavy for it to have a variance. So parameters are "
            "compared by their medians, and every “sd” here is half the central 68% interval.",
        )


def _shaky(findings: Findings) -> Iterator[Note]:
    if findings.subject.rows is None or not findings.records:
        return
    gaps = findings.prediction_gaps(findings.lead)
    if gaps.reference.shaky.any() and findings.trusted:
        yield Note(
            "Some rows rest on few draws",
            f"On {fmt.count(gaps.weights[gaps.reference.shaky].sum())} of the "
            f"{say.rows(findings)}, under {MIN_EFFECTIVE_DRAWS} draws carry nearly all the weight, "
            "as happens far from every class. The reference is unreliable there, so those rows "
            "cannot make a verdict “differs”. More draws help.",
        )
