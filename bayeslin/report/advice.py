"""What to do about a comparison, with the line of code that does it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sklearn.pipeline import Pipeline

from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.recommendation import Candidate, candidate, recommend
from bayeslin.agreement.verdicts import QUESTIONS
from bayeslin.inference.nuts import NUTS
from bayeslin.report import wording as say
from bayeslin.report.explanations import Point
from bayeslin.report.source import comparing_line, selecting_line

# A saving smaller than this is no reason to name a second method.
_NOISE_SECONDS = 0.02


def advice(findings: Findings) -> list[Point]:
    if not findings.diagnostics["trusted"]:
        return [_rerun(findings)]
    if findings._missed_a_mode:
        remedy = "Remove columns that nearly repeat others, or use a Gaussian prior"
        return [Point("Change the model first", f"No method here finds both peaks. {remedy}.")]
    lead = findings._methods[0]
    own = candidate(findings, QUESTIONS, lead, findings.measured[lead].predictive)
    best = recommend(findings, QUESTIONS)
    if own.agrees and findings.measured[lead].sound:
        best = own
    points = []
    if best is not None and best.agrees:
        points.append(_use(findings, best, QUESTIONS))
    # Questions that share their cheapest method share a sentence.
    groups: dict[tuple[str, str] | None, list[str]] = {}
    for question in QUESTIONS:
        found = recommend(findings, [question])
        key = (found.method, found.predictive) if found and found.agrees else None
        groups.setdefault(key, []).append(question)
    one_serves_all = best.method if best and best.agrees else None
    for pair, questions in groups.items():
        if pair is None:
            points += [_use_nuts(findings, questions), *_untried(findings)]
        elif pair[0] != one_serves_all:
            found = candidate(findings, questions, *pair)
            if not (best and best.agrees and best.seconds - found.seconds < _NOISE_SECONDS):
                points.append(_use(findings, found, questions, instead=one_serves_all is not None))
    return points


def _use(
    findings: Findings, found: Candidate, questions: Sequence[str], instead: bool = False
) -> Point:
    fit = findings._classifier(found.method)
    usual = "plugin" if fit._method.is_point else "integral"
    who = say.name(found.method)
    rivals = (
        candidate(findings, questions, found.method, p)
        for p in say.featured(findings, found.method)
    )
    if found.predictive != usual or not all(rival.agrees for rival in rivals):
        who = say.name_with(found.method, found.predictive)
    on = "all three questions" if len(questions) == len(QUESTIONS) else say.joined(questions)
    text = (
        f"It agrees with NUTS on {on}, and took {say.seconds(found.seconds)} where NUTS took "
        f"{say.nuts_time(findings)}."
    )
    if fit._method.is_point and "coefficients" in questions:
        text += " As a point estimate, it is not judged on its uncertainty."
    head = f"Use {who}" if len(questions) == len(QUESTIONS) else f"For {on}, use {who}"
    if instead:
        head = f"The cheapest for {on} is {who}"
    predictive = "auto" if found.predictive == usual else found.predictive
    return Point(head, text + _where(findings), selecting_line(findings, fit.inference, predictive))


def _use_nuts(findings: Findings, questions: Sequence[str]) -> Point:
    text = "No method compared here is shown to agree."
    for question in questions:
        if closest := recommend(findings, [question]):
            who = say.name_with(closest.method, closest.predictive)
            gap = closest.worst
            text += (
                f" The closest on {question} is "
                f"{say.name(closest.method) if question == 'coefficients' else who}: its "
                f"{say.subject(gap)} is {say.amount(gap, gap.gap)} (tolerance {say.limit(gap)})"
                f"{', too close to call' * (gap.verdict == 'inconclusive')}."
            )
    text += f" NUTS took {say.nuts_time(findings)}."
    # Extra draws served the verdicts. The rest of the last run's settings served the sampler.
    settings = replace(findings.runs[-1], draws=findings.runs[0].draws)
    line = selecting_line(findings, REFERENCE if settings == NUTS() else settings, "auto")
    return Point(f"For {say.joined(questions)}, use NUTS", text + _where(findings), line)


def _untried(findings: Findings) -> Iterator[Point]:
    reference = findings._classifier(REFERENCE)
    offered = {method.name for method in reference._methods}
    tried = {findings._classifier(label)._method.name for label in findings._methods}
    # EP needs two classes and a Gaussian prior.
    suits_ep = len(reference.classes_) == 2 and not hasattr(reference.prior, "df")
    if "ep" in offered - tried and suits_ep:
        yield Point(
            "Or try EP first",
            "Expectation propagation was not compared here. It aims at the posterior's mean and "
            'not its mode, and needs no sampling: add "ep" to the methods of this comparison.',
        )


def _rerun(findings: Findings) -> Point:
    last = findings.runs[-1]
    usual = NUTS()
    # Whatever care the last run took may be what kept it from diverging.
    better = NUTS(
        draws=max(4 * last.draws, usual.draws),
        tune=last.tune if last.tuning_steps > usual.tuning_steps else None,
        sampler=last.sampler,
        target_accept=max(last.target_accept, usual.target_accept),
    )
    if findings.diagnostics["divergences"]:
        target = round(max(0.95, 1 - (1 - last.target_accept) / 5), 6)
        draws, tune = max(last.draws, usual.draws), max(last.tuning_steps, 1000)
        better = replace(better, draws=draws, tune=tune, target_accept=target)
    otherwise = "see to the several modes" if findings._second_mode else "use a narrower prior"
    return Point(
        "Repair the reference first",
        "Until NUTS passes its checks, nothing can be recommended. Compare again with these "
        f"settings. If it still fails, {otherwise}.",
        comparing_line(findings, better),
    )


def _where(findings: Findings) -> str:
    return " End your pipeline with:" * isinstance(findings.estimator, Pipeline)
