"""Which method to use: the cheapest that agrees with NUTS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.agreement.findings import Findings
from bayeslin.agreement.verdicts import Judgement
from bayeslin.arrays import Array


@dataclass(frozen=True)
class Candidate:
    """`worst` is its gap that is the largest multiple of a tolerance."""

    method: str
    predictive: str
    seconds: float
    agrees: bool
    worst: Judgement


def multiple(gap: Array | float, tolerance: float) -> Array:
    """A gap in units of its tolerance, which may be zero. NaN counts as infinitely far."""
    return np.nan_to_num(np.divide(gap, max(tolerance, 1e-12)), nan=np.inf, posinf=np.inf)


def excess(judgement: Judgement) -> float:
    return float(multiple(judgement.gap, judgement.tolerance))


def candidate(
    findings: Findings, questions: Sequence[str], method: str, predictive: str
) -> Candidate:
    judgements = [j for q in questions for j in findings._judgements(q, method, predictive)]
    agrees = all(findings.verdict(q, method, predictive) == "agrees" for q in questions)
    seconds = findings.measured[method].seconds
    return Candidate(method, predictive, seconds, agrees, max(judgements, key=excess))


def recommend(findings: Findings, questions: Sequence[str]) -> Candidate | None:
    """The cheapest fit that agrees on all of `questions` or, if none does, the closest.

    A fit that did not converge is never named. Ties go to a method's own predictive.
    """
    measured = findings.measured
    pairs = sorted(findings._pairs, key=lambda pair: pair[1] != measured[pair[0]].predictive)
    found = [candidate(findings, questions, *pair) for pair in pairs if measured[pair[0]].sound]
    if agreeing := [c for c in found if c.agrees]:
        return min(agreeing, key=lambda c: c.seconds)
    return min(found, key=lambda c: excess(c.worst), default=None)


def parameters_by_gap(findings: Findings, method: str) -> Array:
    """The places of the parameters, from the furthest past a tolerance to the furthest within."""
    gaps, limits = findings._parameter_gaps(method), findings.tolerances
    severity = multiple(abs(gaps.shift), limits.shift)
    if not gaps.is_point:
        severity = np.maximum(severity, multiple(abs(gaps.sd_ratio - 1), limits.sd_ratio))
    return np.argsort(-severity, kind="stable")
