"""What to do about a result, with the line of code that does it."""

from collections.abc import Iterator

from bayeslin._util import formatting as fmt
from bayeslin._util.formatting import Note
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.recommendation import Candidate, candidate, recommend
from bayeslin.comparison.verdicts import ROW_QUESTIONS
from bayeslin.report import wording as say
from bayeslin.report.source import comparing_line


def advice(findings: Findings) -> list[Note]:
    """One method for every question. Where that is NUTS, a cheaper one to try may follow."""
    if lacks := findings.subject.lacks:
        return [Note("No causes or remedy", f"{fmt.capital(lacks)}.")]
    if (second := findings.second_mode) and second.missed:
        return [Note("Change the model first", f"No method here weighs the modes. {second.remedy}")]
    if not findings.trusted:
        return [*findings.subject.notes_on_sampling(findings.reference), _repair(findings)]
    best = recommend(findings)
    if best is not None and best.agrees:
        return [_use(findings, best)]
    return [_use_nuts(findings, best), *_untried(findings)]


def _use(findings: Findings, found: Candidate) -> Note:
    record, sampling = findings.records[found.label], findings.sampling
    usual = "plugin" if record.is_point else "integral"
    who = record.phrase
    if found.predictive != usual or not all(
        candidate(findings, found.label, predictive).agrees for predictive in record.featured
    ):
        who = say.name_with(record, found.predictive)
    is_as_fitted = (found.label, found.predictive) == (findings.own, record.predictive)
    is_default = is_as_fitted and findings.subject.chosen
    text = f"It chooses {who} here, which" if is_default else "It"
    text += f" agrees with {findings.reference.phrase} on every question"
    if record.seconds is not None and (cost := sampling.cost(findings.reference.seconds)):
        text += f", and took {fmt.seconds(record.seconds)} where {sampling.sampler} took {cost}"
    text += "." + " As a point estimate, it is not judged on its uncertainty." * record.is_point
    if is_default:
        return Note("Keep the default fit", text)
    predictive = "auto" if found.predictive == usual else found.predictive
    return Note(
        f"{'Keep' if is_as_fitted else 'Use'} {who}",
        text + ("" if record.method.is_given else findings.subject.before_selecting),
        findings.subject.selecting(record.method, predictive),
    )


def _use_nuts(findings: Findings, closest: Candidate | None) -> Note:
    head, text = "Use NUTS", "No fit here is shown to agree on every question."
    if closest is not None:
        record, (question, gap) = findings.records[closest.label], closest.worst
        who = (
            say.name_with(record, closest.predictive)
            if question in ROW_QUESTIONS
            else record.phrase
        )
        if closest.may_agree:
            head = f"Use NUTS, or {record.phrase} if a borderline case will do"
        text += (
            f" The closest is {who}: on {question}, its {say.subject(gap)} is "
            f"{say.amount(findings, gap, gap.gap)} (tolerance {say.limit(gap)})"
            f"{', too close to call' * (gap.verdict == 'inconclusive')}."
        )
    if cost := findings.sampling.cost(findings.reference.seconds):
        text += f" NUTS took {cost}."
    line = findings.subject.selecting(findings.sampling.for_fitting())
    return Note(head, text + findings.subject.before_selecting, line)


def _untried(findings: Findings) -> Iterator[Note]:
    tried = [type(record.method) for record in findings.records.values()]
    for method in findings.subject.closer_methods()[:1]:
        if method not in tried:
            yield Note(
                f"Or try {method.phrase} first",
                f"It was not judged here. {method.merit}",
                findings.subject.selecting(method()),
            )


def _repair(findings: Findings) -> Note:
    otherwise = "see to the several modes" if findings.second_mode else "use a narrower prior"
    return Note(
        "Repair the reference first",
        "Nothing can be recommended until a reference passes its checks. Run bayeslin.compare as "
        f"below. If that fails too, {otherwise}.",
        findings.subject.preamble + comparing_line(findings, findings.sampling.repaired()),
    )
