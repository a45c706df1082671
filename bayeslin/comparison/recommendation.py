"""Which method to use: one that agrees with the reference on every question."""

from bayeslin.comparison.findings import Findings, Trial


def candidates(findings: Findings) -> list[Trial]:
    """The fits that could be recommended, in order of preference.

    The user's own comes first, and then the cheapest, each with its own predictive before any
    other. A point estimate never replaces another fit, and nor does one that did not converge.
    Nor does the plug-in replace an average: on separated training rows both are near 0 or 1, so it
    agrees there however wrong it is on new rows.
    """
    found = [
        one
        for fit in findings.trials
        if fit.record.sound and (fit.label == findings.lead or not fit.record.is_point)
        for one in sorted(fit.variants, key=lambda one: one.predictive != fit.predictive)
        if one.predictive != "plugin" or fit.predictive == "plugin"
    ]
    return sorted(found, key=lambda one: (one.label != findings.own, one.record.seconds or 0.0))


def is_slow(trial: Trial) -> bool:
    """Whether a fit took longer than a run of the reference's sampler."""
    return (cost := trial.findings.cost) is not None and (trial.record.seconds or 0) > cost.seconds


def recommend(findings: Findings, any_predictive: bool = True) -> Trial | None:
    """The first candidate that agrees or, if none does, the closest. None of them is slow."""
    found = [one for one in candidates(findings) if not is_slow(one)]
    found = [one for one in found if any_predictive or one.predictive == one.record.predictive]
    if agreeing := next((one for one in found if one.agrees), None):
        return agreeing
    return min(found, key=lambda one: (not one.may_agree, one.worst[1].excess), default=None)


def answer_is_open(findings: Findings) -> bool:
    """Whether the answer rests on an inconclusive verdict, so that more draws may change it.

    It rests on the verdicts of the leading fit and the user's own and, until some fit agrees, on
    those that still may.
    """
    if not findings.records:
        return not findings.trusted
    shown = *findings.trial().featured, findings.trial(findings.own)
    if any("inconclusive" in one.verdicts.values() for one in shown):
        return True
    found = candidates(findings)
    return not any(one.agrees for one in found) and any(one.may_agree for one in found)
