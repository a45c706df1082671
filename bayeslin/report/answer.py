"""The answer of a comparison, in plain sentences. Text, notebook and page all show this."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from bayeslin.agreement.findings import Findings
from bayeslin.agreement.verdicts import QUESTIONS, Verdict
from bayeslin.report import wording as say
from bayeslin.report.advice import advice
from bayeslin.report.caveats import caveats, trust
from bayeslin.report.explanations import Point, explain
from bayeslin.report.tables import Table, verdict_table

_PHRASES = {
    "differs": "differs from NUTS on",
    "agrees": "agrees with NUTS on",
    "inconclusive": "is too close to call on",
}
_WIDTH = 92


class Finding(NamedTuple):
    """One verdict with its figure. `predictive` is in words, and empty for the coefficients."""

    predictive: str
    verdict: Verdict
    text: str


@dataclass(frozen=True)
class Answer:
    """`verdicts` and `causes` are the first method's. `others` is a table of all, if several."""

    headline: str
    verdicts: dict[str, list[Finding]]
    caveats: list[Point]
    causes: list[Point]
    advice: list[Point]
    others: Table | None
    trust: str
    glossary: str

    @classmethod
    def of(cls, findings: Findings) -> Self:
        lead = findings._methods[0]
        featured = say.featured(findings, lead)
        return cls(
            headline(findings),
            {
                "coefficients": [_on_coefficients(findings, lead)],
                "probabilities": [_on_probabilities(findings, lead, p) for p in featured],
                "decisions": _merged([_on_decisions(findings, lead, p) for p in featured]),
            },
            caveats(findings),
            explain(findings, lead),
            advice(findings),
            verdict_table(findings) if len(findings._methods) > 1 else None,
            trust(findings),
            _glossary(findings, featured),
        )

    def as_text(self) -> str:
        verdicts = [
            Point(
                f"{question.capitalize()}{f', {found.predictive}' * bool(found.predictive)}: "
                f"{found.verdict}",
                found.text,
            )
            for question, findings in self.verdicts.items()
            for found in findings
        ]
        blocks = [
            textwrap.fill(self.headline, _WIDTH),
            _points_as_text("", verdicts),
            _points_as_text("Take care\n", self.caveats),
            _points_as_text("Why\n", self.causes),
            self.others.as_text() if self.others else "",
            _points_as_text("What to do\n", self.advice),
            textwrap.fill(self.trust, _WIDTH),
        ]
        return "\n\n".join(filter(None, blocks))


def headline(findings: Findings) -> str:
    lead = findings._methods[0]
    predictive = say.featured(findings, lead)[0]
    who = say.name_with(lead, predictive)
    if not findings.diagnostics["trusted"]:
        return f"NUTS failed its checks, so this run cannot say whether {who} agrees with it."
    if findings._missed_a_mode:
        return f"NUTS missed a second peak, so this run cannot say whether {who} is right."
    verdicts = {question: findings.verdict(question, lead, predictive) for question in QUESTIONS}
    if not findings.measured[lead].sound:
        if set(verdicts.values()) == {"inconclusive"}:
            return f"{say.capital(say.name(lead))} did not converge, so nothing can be concluded."
        who += ", which did not converge,"
    sentence = f"{say.capital(who)} {_clauses(verdicts)}"
    own = findings.measured[lead].predictive
    if other := {q: v for q in QUESTIONS if (v := findings.verdict(q, lead)) != verdicts[q]}:
        sentence += f"; with the {say.PREDICTIVES[own]} predictive it {_clauses(other)}"
    return f"{sentence}."


def _clauses(verdicts: Mapping[str, Verdict]) -> str:
    first, *rest = (
        f"{phrase} {say.joined(questions)}"
        for verdict, phrase in _PHRASES.items()
        if (questions := [question for question in verdicts if verdicts[question] == verdict])
    )
    if not rest:
        return first
    *middle, last = (clause.replace(" with NUTS", "") for clause in rest)
    return ", ".join([first, *middle, f"and {last}"])


def _on_coefficients(findings: Findings, method: str) -> Finding:
    gaps = findings._parameter_gaps(method)
    shift, *spreads = findings._judgements("coefficients", method)
    centre = "estimate" if gaps.is_point else say.centre(findings)
    text = (
        f"The worst {centre}, of {say.parameter(findings, shift.worst)}, is off by "
        f"{say.with_error(shift.gap, float(gaps.shift_error[shift.worst]))} NUTS sds "
        f"(tolerance {say.limit(shift)})."
    )
    for spread in spreads:
        way = "small" if gaps.sd_ratio[spread.worst] < 1 else "large"
        text += (
            f" The worst sd, of {say.parameter(findings, spread.worst)}, is too {way} by "
            f"{spread.gap:.1%} ± {gaps.sd_ratio_error[spread.worst]:.1%} "
            f"(tolerance {say.limit(spread)})."
        )
    return Finding("", findings.verdict("coefficients", method), text)


def _on_probabilities(findings: Findings, method: str, predictive: str) -> Finding:
    gaps = findings._prediction_gaps(method, predictive)
    (found,) = findings._judgements("probabilities", method, predictive)
    past = gaps.weights[gaps.gap > found.tolerance].sum()
    text = (
        f"The worst row is off by {say.with_error(found.gap, float(gaps.error[found.worst]), 3)} "
        f"(tolerance {say.limit(found)}), with "
        f"{say.count(past) if past else 'none'} of {say.rows(findings)} past the tolerance."
    )
    verdict = findings.verdict("probabilities", method, predictive)
    return Finding(_in_words(findings, method, predictive), verdict, text)


def _on_decisions(findings: Findings, method: str, predictive: str) -> Finding:
    gaps = findings._prediction_gaps(method, predictive)
    (found,) = findings._judgements("decisions", method, predictive)
    flips = gaps.weights[gaps.flips].sum()
    error = f" ± {gaps.flipped_error:.2%}" if gaps.flipped_error >= 5e-5 else ""
    text = (
        f"The class changes for {say.count(flips) if flips else 'none'} of {say.rows(findings)}: "
        f"{found.gap:.2%}{error} (tolerance {say.limit(found)})."
    )
    verdict = findings.verdict("decisions", method, predictive)
    return Finding(_in_words(findings, method, predictive), verdict, text)


def _merged(found: list[Finding]) -> list[Finding]:
    """Two predictives often make the very same decisions, and then that is said once."""
    if len(found) == 2 and found[0][1:] == found[1][1:]:
        return [found[0]._replace(predictive="either predictive")]
    return found


def _glossary(findings: Findings, predictives: Sequence[str]) -> str:
    meanings = [say.meaning(findings, p) for p in predictives]
    units = "An sd is a posterior standard deviation, and ± is one Monte Carlo standard error."
    return " ".join([units, *meanings])


def _in_words(findings: Findings, method: str, predictive: str) -> str:
    words = f"{say.PREDICTIVES[predictive]} predictive"
    leads = predictive == say.featured(findings, method)[0]
    return words if leads else f"{words} (your estimator's)"


def _points_as_text(heading: str, points: Sequence[Point]) -> str:
    lines = []
    for head, text, code in points:
        lines.append(
            textwrap.fill(
                f"{head}. {text}",
                _WIDTH,
                initial_indent="- ",
                subsequent_indent="  ",
                break_on_hyphens=False,
            )
        )
        lines += [f"      {code}"] * bool(code)
    return heading + "\n".join(lines) if points else ""
