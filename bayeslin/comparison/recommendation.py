"""Which method to use: one that agrees with the reference on every question."""

from dataclasses import dataclass

from bayeslin.comparison.findings import Findings
from bayeslin.inference.agreement.verdicts import Judgement, Verdict


@dataclass(frozen=True)
class Candidate:
    """A fit with one of its predictives, and its verdict on each question that applies to it."""

    label: str
    predictive: str
    verdicts: dict[str, Verdict]
    # The question and the gap that stand most in the way of agreement.
    worst: tuple[str, Judgement]

    @property
    def agrees(self) -> bool:
        return all(verdict == "agrees" for verdict in self.verdicts.values())

    @property
    def may_agree(self) -> bool:
        return "differs" not in self.verdicts.values()


def candidate(findings: Findings, label: str, predictive: str) -> Candidate:
    questions = findings.questions(label)
    gaps = [(q, j) for q in questions for j in findings.judgements(q, label, predictive)]
    verdicts = {question: findings.judge(question, label, predictive) for question in questions}
    worst = max(gaps, key=lambda gap: (gap[1].verdict != "agrees", gap[1].excess))
    return Candidate(label, predictive, verdicts, worst)


def candidates(findings: Findings) -> list[Candidate]:
    """The fits that could be recommended, in order of preference.

    The user's own comes first, and then the cheapest, each with its own predictive before any
    other. A point estimate never replaces another fit, and nor does one that did not converge.
    Nor does the plug-in replace an average: on separated training rows both are near 0 or 1, so it
    agrees there however wrong it is on new rows.
    """

    def preference(pair: tuple[str, str]) -> tuple[bool, float, bool]:
        label, predictive = pair
        record = findings.records[label]
        return label != findings.own, record.seconds or 0.0, predictive != record.predictive

    return [
        candidate(findings, label, predictive)
        for label, predictive in sorted(findings.pairs, key=preference)
        if (record := findings.records[label]).sound
        and (label == findings.lead or not record.is_point)
        and (predictive != "plugin" or record.predictive == "plugin")
    ]


def is_slow(findings: Findings, label: str) -> bool:
    """Whether a fit took longer than a run of the reference's sampler."""
    cost = findings.sampling.cost(findings.reference.seconds)
    return cost is not None and (findings.records[label].seconds or 0) > cost.seconds


def recommend(findings: Findings, any_predictive: bool = True) -> Candidate | None:
    """The first candidate that agrees or, if none does, the closest. None of them is slow."""
    found = [one for one in candidates(findings) if not is_slow(findings, one.label)]
    if not any_predictive:
        found = [one for one in found if one.predictive == findings.records[one.label].predictive]
    closest = min(found, key=lambda one: (not one.may_agree, one.worst[1].excess), default=None)
    return next((one for one in found if one.agrees), closest)


def answer_is_open(findings: Findings) -> bool:
    """Whether the answer rests on an inconclusive verdict, so that more draws may change it.

    It rests on the verdicts of the leading fit and the user's own and, until some fit agrees, on
    those that still may.
    """
    if not findings.records:
        return not findings.trusted
    lead = findings.records[findings.lead]
    shown = [candidate(findings, findings.lead, predictive) for predictive in lead.featured]
    shown.append(candidate(findings, findings.own, findings.records[findings.own].predictive))
    if any("inconclusive" in one.verdicts.values() for one in shown):
        return True
    found = candidates(findings)
    return not any(one.agrees for one in found) and any(one.may_agree for one in found)
