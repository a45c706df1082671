"""What limits a comparison's verdicts, each with its cause and its remedy."""

from collections.abc import Iterator
from dataclasses import replace

from bayeslin.agreement.estimates import MIN_EFFECTIVE_DRAWS
from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.verdicts import CONFIDENCE, QUESTIONS, Judgement
from bayeslin.inference.chains import diagnose, faults
from bayeslin.posterior import SampledPosterior
from bayeslin.report import wording as say
from bayeslin.report.explanations import Point
from bayeslin.report.source import Writer

# Past this many draws per chain, sampling for longer is no remedy.
_MOST_DRAWS = 200_000


def caveats(findings: Findings) -> list[Point]:
    return [
        *_untrusted(findings),
        *_several_modes(findings),
        *_unsound(findings),
        *_unsettled(findings),
        *_robust(findings),
        *_shaky(findings),
    ]


def trust(findings: Findings) -> str:
    """Whether the reference can be trusted, and how it was run."""
    found, last = findings.diagnostics, findings.runs[-1]
    ran = f"{say.counted(last.chains, 'chain')} of {last.draws:,} draws"
    if not found["trusted"]:
        return f"NUTS cannot be trusted after {ran}: {'; '.join(faults(found))}.{_reruns(findings)}"
    return (
        f"NUTS passes its checks after {ran}: R-hat is at most {found['r_hat']:.3f}, every "
        f"effective sample size is at least {min(found['ess_bulk'], found['ess_tail']):,.0f}, and "
        f"nothing diverged.{_reruns(findings)}"
    )


def _reruns(findings: Findings) -> str:
    first, last = findings.runs[0], findings.runs[-1]
    changes = []
    if last.target_accept > first.target_accept:
        changes.append(
            f"its acceptance target rose from {first.target_accept:g} to {last.target_accept:g} "
            "after divergences"
        )
    if last.draws > first.draws:
        changes.append(
            f"its draws per chain rose from {first.draws:,} to {last.draws:,} to settle a verdict "
            "or a diagnostic"
        )
    if not changes:
        return ""
    return f" It was run {len(findings.runs)} times: {say.joined(changes)}. The last run counts."


def _untrusted(findings: Findings) -> Iterator[Point]:
    if not findings.diagnostics["trusted"]:
        yield Point(
            "NUTS cannot be trusted",
            f"{say.capital('; '.join(faults(findings.diagnostics)))}. So every verdict is "
            "inconclusive, whatever the gaps, and the figures may mislead.",
        )


def _several_modes(findings: Findings) -> Iterator[Point]:
    if (found := findings._second_mode) is None:
        return
    missed = (
        f" Only {found.visited:.0%} of NUTS's draws lie there, so NUTS has missed it too, and "
        "every verdict is inconclusive."
    )
    yield Point(
        "Several modes",
        f"The posterior has a second peak, where {say.parameter(findings, found.parameter)} is "
        f"{say.significant(found.there)} and not {say.significant(found.here)}, with roughly "
        f"{found.mass:.0%} of the two peaks' mass.{missed * findings._missed_a_mode} A t prior "
        "allows that, chiefly where columns nearly repeat each other. Remove the repeats, or use "
        "a Gaussian prior.",
    )


def _unsound(findings: Findings) -> Iterator[Point]:
    for method in findings._methods:
        if findings.measured[method].sound:
            continue
        fit, who = findings._classifier(method), say.capital(say.name(method))
        if isinstance(fit.posterior_, SampledPosterior):
            why = say.capital("; ".join(faults(diagnose(fit.posterior_))))
            yield Point(f"{who} cannot be trusted", f"{why}. So its verdicts are inconclusive.")
        else:
            yield Point(
                f"{who} did not converge",
                f"It stopped after {say.counted(fit.n_iter_, 'step')}. Its figures describe where "
                "it stopped, and it is not recommended. A narrower prior usually helps.",
            )


def _unsettled(findings: Findings) -> Iterator[Point]:
    method = findings._methods[0]
    if not (findings._can_judge and findings.measured[method].sound):
        return
    for question in QUESTIONS:
        for predictive in say.featured(findings, method):
            if findings.verdict(question, method, predictive) == "inconclusive":
                judgements = findings._judgements(question, method, predictive)
                open_one = next(j for j in judgements if j.verdict == "inconclusive")
                yield Point(f"Why {question} are inconclusive", _straddle(findings, open_one))
                break


def _straddle(findings: Findings, judgement: Judgement) -> str:
    low, high = (say.amount(judgement, end) for end in (judgement.low, judgement.high))
    text = (
        f"NUTS's figures carry Monte Carlo error. With {CONFIDENCE:.0%} confidence, the true "
        f"{say.subject(judgement)} lies between {low} and {high}, and so on either side of the "
        f"tolerance of {say.limit(judgement)}. "
    )
    gap, room = judgement.gap, abs(judgement.gap - judgement.tolerance)
    margin = gap - judgement.low if gap > judgement.tolerance else judgement.high - gap
    # The error falls as the square root of the draws.
    draws = findings.runs[-1].draws * max(2 * (margin / max(room, 1e-12)) ** 2, 4)
    if not draws <= _MOST_DRAWS:
        return text + "More draws are unlikely to settle a case this close: treat it as borderline."
    # The last run's other settings may be what kept it from diverging.
    longer = Writer().write(replace(findings.runs[-1], draws=int(float(f"{draws:.1g}"))))
    return text + f"More draws may settle it: pass reference={longer} to compare."


def _robust(findings: Findings) -> Iterator[Point]:
    if findings.robust:
        yield Point(
            "Medians stand in for means",
            "This posterior's tails may be too heavy for it to have a variance. So parameters are "
            "compared by their medians, and every “sd” here is half the central 68% interval.",
        )


def _shaky(findings: Findings) -> Iterator[Point]:
    shaky = findings.measured[REFERENCE].probabilities["integral"].shaky
    if shaky.any() and findings._can_judge:
        yield Point(
            "Some rows rest on few draws",
            f"On {say.count(findings._compared.weights[shaky].sum())} of the {say.rows(findings)}, "
            f"under {MIN_EFFECTIVE_DRAWS} of NUTS's draws carry nearly all the weight, as happens "
            "far from every class. NUTS is unreliable there, so those rows cannot make a verdict "
            "“differs”. More draws help.",
        )
