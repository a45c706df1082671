"""Records against a reference: the gaps, the verdicts and their tables. Reports read only this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin._util.pickling import Stored
from bayeslin.comparison.estimator_subject import EstimatorSubject
from bayeslin.comparison.quantities import heavy_tailed
from bayeslin.comparison.records import Record
from bayeslin.comparison.references import Cost, Sampling
from bayeslin.comparison.subject import ComparedRows, Subject
from bayeslin.inference.agreement import verdicts as rules
from bayeslin.inference.agreement.estimates import marginals, quantiles
from bayeslin.inference.agreement.gaps import IntervalGaps, ParameterGaps, PredictionGaps
from bayeslin.inference.agreement.verdicts import QUESTIONS, Judgement, Tolerances, Verdict
from bayeslin.inference.auto import Auto
from bayeslin.inference.modes import ModeMixture, SecondMode
from bayeslin.inference.posterior import DrawnPosterior, Posterior

_NO_ROWS = "no variable was named as `probabilities`"


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Stored):
    """`records` holds the fits by label, in the order asked for. The first leads the answer."""

    subject: Subject
    records: Mapping[str, Record]
    reference: Record
    # How the reference's draws were made, and whether they can be trusted.
    sampling: Sampling
    tolerances: Tolerances
    threshold: float
    # Whether medians and half 68% intervals stand in for means and sds.
    robust: bool
    seed: int
    versions: Mapping[str, str]

    # Whether the function that made this fits the estimator itself: `compare`, and not `check`.
    refits: ClassVar[bool]

    @property
    def lead(self) -> str:
        return next(iter(self.records or self.subject.unanswered))

    @property
    def own(self) -> str:
        """The fit that the user has, and so keeps if it agrees."""
        return self.subject.chosen or self.lead

    def trial(self, method: str | None = None) -> "Trial":
        """The fit of this label, or else the first, with its own predictive."""
        method = self.lead if method is None else method
        if method == Auto.name and method not in self.records:
            method = self.subject.chosen or method
        if note := self.subject.unanswered.get(method):
            raise ValueError(f"{note.head}. {note.text}")
        if (record := self.records.get(method)) is None:
            raise ValueError(
                f"No method {method!r} was compared. Choose from {listing(self.records)}."
            )
        return Trial(self, record, record.predictive)

    @property
    def trials(self) -> list["Trial"]:
        return [self.trial(label) for label in self.records]

    @property
    def rows(self) -> ComparedRows:
        if (rows := self.subject.rows) is None:
            raise ValueError(f"There are no rows to show: {_NO_ROWS}.")
        return rows

    @property
    def has_features(self) -> bool:
        """Whether the fits are of an estimator, which can predict for new rows."""
        return isinstance(self.subject, EstimatorSubject)

    @property
    def features(self) -> EstimatorSubject:
        if not isinstance(self.subject, EstimatorSubject):
            raise ValueError("This needs an estimator, which can predict for new rows.")
        return self.subject

    @property
    def names(self) -> Array:
        return self.reference.posterior.names

    @property
    def reference_draws(self) -> DrawnPosterior:
        return cast(DrawnPosterior, self.reference.posterior)

    @property
    def cost(self) -> Cost | None:
        """Of fitting by the reference's sampler."""
        return self.sampling.cost(self.reference.seconds)

    @cached_property
    def _modes(self) -> ModeMixture | None:
        return self.subject.visited_modes(self.reference)

    @cached_property
    def second_mode(self) -> SecondMode | None:
        if self._modes and not self.tolerances.weighs_modes:
            return self._modes.second_mode_by_share()
        return self._modes.second_mode(self.tolerances.on_figures) if self._modes else None

    @cached_property
    def _gaps_from_modes(self) -> dict[str, Array]:
        """By label, in tolerances, as (figure, parameter). They count only where draws cannot."""
        modes, limits = self._modes, self.tolerances
        may_refute = self.second_mode and limits.weighs_modes and not self.trusted
        if not (modes and may_refute and np.isin(self.names, modes.names).all()):
            return {}
        places, found = np.flatnonzero(np.isin(modes.names, self.names)), {}
        for label, record in self.records.items():
            own, ends = record.marginals, record.interval
            figures = np.array([own.centre, own.spread, *ends.value])
            errors = np.array([own.centre_error, own.spread_error, *ends.error])
            gaps = modes.sure_gaps(places, figures, rules.critical_value(errors.size) * errors)
            found[label] = rules.in_tolerances(gaps, np.array(limits.on_figures)[:, None])
        return found

    @property
    def missed_a_mode(self) -> bool:
        """Draws that all stay on one mode pass every diagnostic."""
        return self.second_mode is not None and self.second_mode.missed

    @property
    def trusted(self) -> bool:
        """Whether the reference's draws stand for the posterior."""
        return not self.sampling.faults and not self.missed_a_mode

    def questions(self, label: str | None = None) -> list[str]:
        """Those that apply to one fit or, by default, to any."""
        labels = self.records if label is None else [label]
        return [q for q in QUESTIONS if any(self._why_not_asked(q, m) is None for m in labels)]

    def _why_not_asked(self, question: str, label: str) -> str | None:
        if question in rules.ROW_QUESTIONS and self.subject.rows is None:
            return _NO_ROWS
        if question == "intervals" and label in self.records and self.records[label].is_point:
            return f"{label!r} is a point estimate, which is not judged on its intervals"
        if question == "intervals" and self.subject.lacks:
            return self.subject.lacks
        if question == "quantities" and self.reference.quantities is None:
            return self.subject.why_no_quantities
        return None

    def judge(self, question: str, method: str | None, predictive: str | None) -> Verdict:
        """A verdict that a user asks for, or a ValueError that says why there is none."""
        label = self.lead if method is None else method
        trial = None if label in self.subject.unanswered else self.trial(label)
        if question not in QUESTIONS:
            raise ValueError(
                f"There is no question {question!r}. Choose from {listing(QUESTIONS)}."
            )
        if reason := self._why_not_asked(question, trial.label if trial else label):
            raise ValueError(f"There is no verdict on {question}: {reason}.")
        return trial.using(predictive).verdict(question) if trial else "inconclusive"

    @cached_property
    def _judged(self) -> dict[tuple[str, str, str], list[Judgement]]:
        """What trials have found so far, by label, predictive and question."""
        return {}

    @cached_property
    def _prediction_gaps(self) -> dict[tuple[str, str], PredictionGaps]:
        rows = self.rows.weights, self.rows.class_shares, self.threshold
        reference = self.reference.probabilities[self.reference.predictive]
        return {
            (label, predictive): PredictionGaps(own, reference, *rows)
            for label, record in self.records.items()
            for predictive, own in record.probabilities.items()
        }

    @cached_property
    def robust_quantities(self) -> Array:
        """For each quantity, whether it is compared by its median."""
        heavy = heavy_tailed(r.quantities for r in (self.reference, *self.records.values()))
        # A light second mode looks like a heavy tail, and a median would hide it.
        heavy = (heavy & (not (self.second_mode and self.tolerances.weighs_modes))) | self.robust
        # A yes or no that is nearly certain has a central interval of no width.
        return heavy & (marginals(cast(Posterior, self.reference.quantities), True).spread > 0)

    @cached_property
    def _quantity_gaps(self) -> dict[str, tuple[ParameterGaps, IntervalGaps | None]]:
        truth, found = cast(Posterior, self.reference.quantities), {}
        scale, ends = marginals(truth, self.robust_quantities), quantiles(truth)
        for label, record in self.records.items():
            own, is_point = cast(Posterior, record.quantities), record.is_point
            moments = ParameterGaps(marginals(own, self.robust_quantities), scale, is_point)
            found[label] = moments, None if is_point else IntervalGaps(quantiles(own), ends, scale)
        return found


class Trial:
    """One fit, predicting by one of its predictives, against the reference.

    Findings hold none of these, since the circle would keep their draws in memory.
    """

    def __init__(self, findings: Findings, record: Record, predictive: str) -> None:
        self.findings, self.record, self.predictive = findings, record, predictive
        self.label, self.questions = record.label, findings.questions(record.label)
        # The reference's name in a sentence.
        self.truth = findings.reference.phrase
        scale = findings.reference.marginals
        self.parameters = ParameterGaps(record.marginals, scale, record.is_point)

    def using(self, predictive: str | None) -> "Trial":
        """The same fit with another of its predictives."""
        if predictive is None or predictive == "auto":
            return self
        if predictive not in self.record.predictives:
            raise ValueError(
                f"Method {self.label!r} has no predictive {predictive!r} here. "
                f"Choose from {listing(self.record.predictives)}."
            )
        return Trial(self.findings, self.record, predictive)

    @property
    def featured(self) -> list["Trial"]:
        return [*map(self.using, self.record.featured)]

    @property
    def variants(self) -> list["Trial"]:
        return [*map(self.using, self.record.predictives)]

    @property
    def intervals(self) -> IntervalGaps:
        reference = self.findings.reference
        return IntervalGaps(self.record.interval, reference.interval, reference.marginals)

    @property
    def rows(self) -> PredictionGaps:
        return self.findings._prediction_gaps[self.label, self.predictive]

    @property
    def quantities(self) -> tuple[ParameterGaps, IntervalGaps | None]:
        return self.findings._quantity_gaps[self.label]

    def judgements(self, question: str) -> list[Judgement]:
        """The gaps that must all be within tolerance, whether or not the reference is trusted."""
        known, key = self.findings._judged, (self.label, self.predictive, question)
        return known.get(key) or known.setdefault(key, self._judge(question))

    def _judge(self, question: str) -> list[Judgement]:
        limits = self.findings.tolerances
        match question:
            case "coefficients":
                return self.parameters.judgements(limits)
            case "intervals":
                return self.intervals.judgements(limits)
            case "probabilities":
                return self.rows.on_probabilities(limits)
            case "decisions":
                return self.rows.on_decisions(limits)
        return [j for gaps in self.quantities if gaps for j in gaps.judgements(limits)]

    @property
    def measures(self) -> dict[str, Judgement]:
        """The parameters' and the rows' gaps, by those of `MEASURES` that apply."""
        asked = (question for question in self.questions if question != "quantities")
        return {j.measure: j for question in asked for j in self.judgements(question)}

    def verdict(self, question: str) -> Verdict:
        if self.record.has_failed_draws:
            return "inconclusive"
        if not self.findings.trusted:
            return "differs" if self.refuted_by_modes(question) else "inconclusive"
        return rules.overall(self.judgements(question))

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {question: self.verdict(question) for question in self.questions}

    @property
    def agrees(self) -> bool:
        return set(self.verdicts.values()) == {"agrees"}

    @property
    def may_agree(self) -> bool:
        return "differs" not in self.verdicts.values()

    @property
    def worst(self) -> tuple[str, Judgement]:
        """The question and the gap that stand most in the way of agreement."""
        gaps = [(question, j) for question in self.questions for j in self.judgements(question)]
        return max(gaps, key=lambda gap: (gap[1].verdict != "agrees", gap[1].excess))

    def refuted_by_modes(self, question: str) -> str | None:
        """The parameter on which the modes' masses show that the fit differs."""
        figures = {"coefficients": [0] if self.record.is_point else [0, 1], "intervals": [2, 3]}
        if question not in figures or not (gaps := self.findings._gaps_from_modes):
            return None
        excess = gaps[self.label][figures[question]].max(axis=0)
        return str(self.findings.names[excess.round(5).argmax()]) if excess.max() > 1 else None

    def coefficient_table(self) -> pd.DataFrame:
        findings, coverage = self.findings, np.full(len(self.findings.names), np.nan)
        if not findings.subject.lacks:
            coverage = findings.reference_draws.share_between(*self.record.interval.value)
        intervals = self.intervals if "intervals" in self.questions else None
        table = _gap_table(self.parameters, intervals, coverage=coverage)
        for prefix, fit in (("", self.record), ("true_", findings.reference)):
            if shown := findings.subject.own_scale(fit):
                own, rows = marginals(shown, findings.robust), np.isin(findings.names, shown.names)
                table.loc[rows, [f"{prefix}mean", f"{prefix}sd"]] = np.c_[own.centre, own.spread]
        return table.set_axis(pd.Index(findings.names, name="parameter"))

    def quantity_table(self) -> pd.DataFrame:
        if (truth := self.findings.reference.quantities) is None:
            return pd.DataFrame(index=pd.Index([], name="quantity"))
        table = _gap_table(*self.quantities, by_median=self.findings.robust_quantities)
        return table.set_axis(pd.Index(truth.names, name="quantity"))

    def prediction_table(self) -> pd.DataFrame:
        rows = {}
        for predictive in self.record.probabilities:
            gaps = self.using(predictive).rows
            rows[predictive] = {
                "max_gap": gaps.gap.max(),
                "mean_gap": gaps.share(gaps.gap),
                "gap_mcse": gaps.error[gaps.gap.argmax()],
                "mean_gap_mcse": gaps.share(gaps.error),
                "flipped": gaps.share(gaps.flips),
                "flipped_mcse": gaps.flipped_error(),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("predictive")


def _gap_table(gaps: ParameterGaps, intervals: IntervalGaps | None, **more: Array) -> pd.DataFrame:
    unjudged = np.full((2, len(gaps.shift)), np.nan)
    ends, errors = (intervals.shift, intervals.shift_error) if intervals else (unjudged, unjudged)
    columns = {
        "mean": gaps.own.centre,
        "sd": gaps.own.spread,
        "shift": gaps.shift,
        "shift_mcse": gaps.shift_error,
        "sd_ratio": gaps.sd_ratio,
        "sd_ratio_mcse": gaps.sd_ratio_error,
        **more,
        "true_mean": gaps.reference.centre,
        "true_sd": gaps.reference.spread,
    }
    for end, shift, error in zip(("lower", "upper"), ends, errors, strict=True):
        columns |= {f"{end}_shift": shift, f"{end}_mcse": error}
    return pd.DataFrame(columns)
