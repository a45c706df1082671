"""What to do about a result, with the line of code that does it."""

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.recommendation import candidates, is_slow, recommend
from bayeslin.inference.agreement.verdicts import ROW_QUESTIONS
from bayeslin.inference.base import Method
from bayeslin.report import wording as say
from bayeslin.report.command import Command
from bayeslin.report.source import comparing_code


def advice(findings: Findings, command: Command | None = None) -> list[Note]:
    """One method for every question. Where that is NUTS, a cheaper one to try may follow."""
    if lacks := findings.subject.lacks:
        return [Note("No causes or remedy", f"{fmt.capital(lacks)}.")]
    if (second := findings.second_mode) and second.missed:
        return [Note("Change the model first", f"No method here weighs the modes. {second.remedy}")]
    if not findings.trusted:
        return [*findings.subject.notes_on_fit(findings.reference), _repair(findings, command)]
    # The command has no option for the predictive.
    best = recommend(findings, any_predictive=command is None)
    if best is not None and best.agrees:
        return [_use(best, command)]
    notes, tried = [_use_nuts(findings, best, command)], findings.records.values()
    for method in findings.subject.closer_methods()[:1]:
        if all(type(record.method) is not method for record in tried):
            note = Note(f"Or try {method.phrase} first", f"It was not judged here. {method.merit}")
            notes.append(_with_line(findings, note, method(), command))
    return notes


def _with_line(
    findings: Findings,
    note: Note,
    method: Method,
    command: Command | None,
    predictive: str = "auto",
) -> Note:
    if method.is_given:
        return note
    if command and findings.has_features:
        return note._replace(code=command.fitting(method))
    lead_in = " The command does not fit a PyMC model, so run this in Python:" if command else ""
    if findings.has_features and findings.features.is_pipeline:
        lead_in = " End your pipeline with:"
    return Note(note.head, note.text + lead_in, findings.subject.selecting(method, predictive))


def _use(found: Trial, command: Command | None) -> Note:
    findings, record = found.findings, found.record
    usual = "plugin" if record.is_point else "integral"
    is_plain = found.predictive == usual and all(one.agrees for one in found.featured)
    who = record.phrase if is_plain else say.name_with(found)
    is_as_fitted = (found.label, found.predictive) == (findings.own, record.predictive)
    is_default = is_as_fitted and findings.subject.chosen
    text = f"It chooses {who} here, which" if is_default else "It"
    text += f" agrees with {findings.reference.phrase} on every question"
    if record.seconds is not None and (cost := findings.cost):
        sampler = findings.sampling.sampler
        text += f", and took {fmt.seconds(record.seconds)} where {sampler} took {cost}"
    text += "."
    if record.is_point:
        text += " As a point estimate, it is not judged on its uncertainty."
    if is_default:
        return Note("Keep the default fit", text)
    predictive = "auto" if found.predictive == usual else found.predictive
    note = Note(f"{'Keep' if is_as_fitted else 'Use'} {who}", text)
    return _with_line(findings, note, record.method, command, predictive)


def _use_nuts(findings: Findings, closest: Trial | None, command: Command | None) -> Note:
    head, text = "Use NUTS", "No fit here is shown to agree on every question."
    if slow := next((c.record for c in candidates(findings) if c.agrees and is_slow(c)), None):
        took = fmt.seconds(slow.seconds or 0)
        text = f"{fmt.capital(slow.phrase)} agrees on every question, but took {took}."
    elif closest is not None:
        record, (question, gap) = closest.record, closest.worst
        who = say.name_with(closest) if question in ROW_QUESTIONS else record.phrase
        if closest.may_agree:
            head = f"Use NUTS, or {record.phrase} if a borderline case will do"
        text += (
            f" The closest is {who}: on {question}, its {say.subject(gap)} is "
            f"{say.amount(findings, gap, gap.gap)} (tolerance {say.limit(gap)})"
            f"{', too close to call' if gap.verdict == 'inconclusive' else ''}."
        )
    if cost := findings.cost:
        text += f" NUTS took {cost}."
    return _with_line(findings, Note(head, text), findings.sampling.for_fitting(), command)


def _repair(findings: Findings, command: Command | None) -> Note:
    better = findings.sampling.repaired()
    otherwise = "see to the several modes" if findings.second_mode else "use a narrower prior"
    code = command.comparing(better) if command else comparing_code(findings, better)
    return Note(
        "Repair the reference first",
        "Nothing can be recommended until a reference passes its checks. "
        f"Run {'the command' if command else 'bayeslin.compare'} as below. "
        f"If that fails too, {otherwise}.",
        code,
    )
