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
from bayeslin.comparison.references import Sampling
from bayeslin.comparison.subject import ComparedRows, Subject
from bayeslin.inference.agreement.estimates import marginals, quantiles
from bayeslin.inference.agreement.gaps import IntervalGaps, ParameterGaps, PredictionGaps
from bayeslin.inference.agreement.verdicts import (
    QUESTIONS,
    ROW_QUESTIONS,
    Judgement,
    Tolerances,
    Verdict,
    critical_value,
    in_tolerances,
    overall,
)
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

    # The public function that made this, and whether it fits the estimator itself.
    function: ClassVar[str]
    refits: ClassVar[bool]

    @property
    def lead(self) -> str:
        return next(iter(self.records or self.subject.unanswered))

    @property
    def own(self) -> str:
        """The fit that the user has, and so keeps if it agrees."""
        return self.subject.chosen or self.lead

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
    def pairs(self) -> list[tuple[str, str]]:
        """Every label with each of its predictives."""
        return [(m, p) for m, record in self.records.items() for p in record.predictives]

    @property
    def names(self) -> Array:
        return self.reference.posterior.names

    @property
    def reference_draws(self) -> DrawnPosterior:
        return cast(DrawnPosterior, self.reference.posterior)

    def label(self, method: str | None) -> str:
        """The label of a fit that has a record. The default is the first."""
        method = self.lead if method is None else method
        if method == Auto.name and method not in self.records:
            method = self.subject.chosen or method
        if note := self.subject.unanswered.get(method):
            raise ValueError(f"{note.head}. {note.text}")
        if method not in self.records:
            raise ValueError(
                f"No method {method!r} was compared. Choose from {listing(self.records)}."
            )
        return method

    # Verdicts

    @cached_property
    def _modes(self) -> ModeMixture | None:
        return self.subject.visited_modes(self.reference)

    @property
    def _limits_on_figures(self) -> list[float]:
        limits = self.tolerances
        return [limits.shift, limits.sd_ratio, limits.interval, limits.interval]

    @cached_property
    def second_mode(self) -> SecondMode | None:
        if self._modes and not self.tolerances.weighs_modes:
            return self._modes.second_mode_by_share()
        return self._modes.second_mode(self._limits_on_figures) if self._modes else None

    def refuted_by_modes(self, question: str, label: str) -> str | None:
        """The parameter on which the modes' masses show that a fit differs, where draws cannot."""
        record = self.records[label]
        figures = {"coefficients": [0] if record.is_point else [0, 1], "intervals": [2, 3]}
        may_refute = self.tolerances.weighs_modes and not self.trusted
        if not (may_refute and question in figures and label in self._gaps_from_modes):
            return None
        excess = self._gaps_from_modes[label][figures[question]].max(axis=0)
        return str(self.names[excess.round(5).argmax()]) if excess.max() > 1 else None

    @cached_property
    def _gaps_from_modes(self) -> dict[str, Array]:
        """By label, in tolerances, as (figure, parameter)."""
        if not (self._modes and self.second_mode and np.isin(self.names, self._modes.names).all()):
            return {}
        places, found = np.flatnonzero(np.isin(self._modes.names, self.names)), {}
        for label, record in self.records.items():
            own, ends = record.marginals, record.interval
            figures = np.array([own.centre, own.spread, *ends.value])
            errors = np.array([own.centre_error, own.spread_error, *ends.error])
            gaps = self._modes.sure_gaps(places, figures, critical_value(errors.size) * errors)
            found[label] = in_tolerances(gaps, np.array(self._limits_on_figures)[:, None])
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
        if question in ROW_QUESTIONS and self.subject.rows is None:
            return _NO_ROWS
        if question == "intervals" and label in self.records and self.records[label].is_point:
            return f"{label!r} is a point estimate, which is not judged on its intervals"
        if question == "intervals" and self.subject.lacks:
            return self.subject.lacks
        if question == "quantities" and self.reference.quantities is None:
            return self.subject.why_no_quantities()
        return None

    def _check_asked(self, question: str, label: str) -> None:
        if question not in QUESTIONS:
            raise ValueError(
                f"There is no question {question!r}. Choose from {listing(QUESTIONS)}."
            )
        if reason := self._why_not_asked(question, label):
            raise ValueError(f"There is no verdict on {question}: {reason}.")

    def judge(self, question: str, label: str, predictive: str | None = None) -> Verdict:
        if label in self.subject.unanswered:
            self._check_asked(question, label)
            return "inconclusive"
        judgements, record = self.judgements(question, label, predictive), self.records[label]
        # A closed form is judged where it stopped, but failed draws do not say what they found.
        if record.method.is_sampler and not record.sound:
            return "inconclusive"
        if not self.trusted:
            return "differs" if self.refuted_by_modes(question, label) else "inconclusive"
        return overall(judgements)

    def judgements(
        self, question: str, label: str, predictive: str | None = None
    ) -> list[Judgement]:
        """The gaps that must all be within tolerance, whether or not the reference is trusted."""
        self._check_asked(question, label)
        predictive, limits = self._predictive(label, predictive), self.tolerances
        match question:
            case "coefficients":
                return self.parameter_gaps(label).judgements(limits)
            case "intervals":
                return self.interval_gaps(label).judgements(limits)
            case "probabilities":
                return self.prediction_gaps(label, predictive).on_probabilities(limits)
            case "decisions":
                return self.prediction_gaps(label, predictive).on_decisions(limits)
        return [j for gaps in self.quantity_gaps[label] if gaps for j in gaps.judgements(limits)]

    # Gaps

    def parameter_gaps(self, label: str) -> ParameterGaps:
        own = self.records[label]
        return ParameterGaps(own.marginals, self.reference.marginals, own.is_point)

    def interval_gaps(self, label: str) -> IntervalGaps:
        reference = self.reference
        return IntervalGaps(self.records[label].interval, reference.interval, reference.marginals)

    def prediction_gaps(self, label: str, predictive: str | None = None) -> PredictionGaps:
        return self._prediction_gaps[label, self._predictive(label, predictive)]

    def _predictive(self, label: str, predictive: str | None) -> str:
        own = self.records[label]
        chosen = own.predictive if predictive is None or predictive == "auto" else predictive
        if chosen not in own.predictives:
            raise ValueError(
                f"Method {label!r} has no predictive {chosen!r} here. "
                f"Choose from {listing(own.predictives)}."
            )
        return chosen

    @cached_property
    def _prediction_gaps(self) -> dict[tuple[str, str], PredictionGaps]:
        rows = self.rows.weights, self.rows.class_shares, self.threshold
        reference = self.reference.probabilities[self.reference.predictive]
        return {
            (label, p): PredictionGaps(self.records[label].probabilities[p], reference, *rows)
            for label, p in self.pairs
        }

    @cached_property
    def robust_quantities(self) -> Array:
        """For each quantity, whether it is compared by its median."""
        records = (self.reference, *self.records.values())
        heavy = heavy_tailed(record.quantities for record in records)
        # A light second mode looks like a heavy tail, and a median would hide it.
        heavy = (heavy & (not (self.second_mode and self.tolerances.weighs_modes))) | self.robust
        if self.reference.quantities is None:
            return heavy
        # A yes or no that is nearly certain has a central interval of no width.
        return heavy & (marginals(self.reference.quantities, robust=True).spread > 0)

    @cached_property
    def quantity_gaps(self) -> dict[str, tuple[ParameterGaps, IntervalGaps | None]]:
        """By label. It is empty if no quantities were given."""
        if (truth := self.reference.quantities) is None:
            return {}
        scale, ends = marginals(truth, self.robust_quantities), quantiles(truth)

        def gaps(record: Record) -> tuple[ParameterGaps, IntervalGaps | None]:
            own = cast(Posterior, record.quantities)
            moments = ParameterGaps(marginals(own, self.robust_quantities), scale, record.is_point)
            if record.is_point:
                return moments, None
            return moments, IntervalGaps(quantiles(own), ends, scale)

        return {label: gaps(record) for label, record in self.records.items()}

    # Tables

    def coefficient_table(self, label: str) -> pd.DataFrame:
        record = self.records[label]
        coverage = np.full(len(self.names), np.nan)
        if not self.subject.lacks:
            coverage = self.reference_draws.share_between(*record.interval.value)
        intervals = self.interval_gaps(label) if "intervals" in self.questions(label) else None
        table = _gap_table(self.parameter_gaps(label), intervals, coverage=coverage)
        for prefix, fit in (("", record), ("true_", self.reference)):
            if shown := self.subject.own_scale(fit):
                own, places = marginals(shown, self.robust), self.places_of(shown)
                table.loc[places, f"{prefix}mean"] = own.centre
                table.loc[places, f"{prefix}sd"] = own.spread
        return table.set_axis(pd.Index(self.names, name="parameter"))

    def places_of(self, part: Posterior) -> Array:
        return np.flatnonzero(np.isin(self.names, part.names))

    def quantity_table(self, label: str) -> pd.DataFrame:
        if self.reference.quantities is None:
            return pd.DataFrame(index=pd.Index([], name="quantity"))
        table = _gap_table(*self.quantity_gaps[label], by_median=self.robust_quantities)
        return table.set_axis(pd.Index(self.reference.quantities.names, name="quantity"))

    def prediction_table(self, label: str) -> pd.DataFrame:
        rows = {}
        for predictive in self.records[label].probabilities:
            gaps = self.prediction_gaps(label, predictive)
            rows[predictive] = {
                "max_gap": gaps.gap.max(),
                "mean_gap": gaps.share(gaps.gap),
                "gap_mcse": gaps.error[gaps.gap.argmax()],
                "mean_gap_mcse": gaps.share(gaps.error),
                "flipped": gaps.share(gaps.flips),
                "flipped_mcse": gaps.flipped_error,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("predictive")


def _gap_table(gaps: ParameterGaps, intervals: IntervalGaps | None, **more: Array) -> pd.DataFrame:
    unjudged = np.full((2, len(gaps.shift)), np.nan)
    ends, errors = (intervals.shift, intervals.shift_error) if intervals else (unjudged, unjudged)
    return pd.DataFrame(
        {
            "mean": gaps.own.centre,
            "sd": gaps.own.spread,
            "shift": gaps.shift,
            "shift_mcse": gaps.shift_error,
            "sd_ratio": gaps.sd_ratio,
            "sd_ratio_mcse": gaps.sd_ratio_error,
            **more,
            "true_mean": gaps.reference.centre,
            "true_sd": gaps.reference.spread,
            "lower_shift": ends[0],
            "lower_mcse": errors[0],
            "upper_shift": ends[1],
            "upper_mcse": errors[1],
        }
    )
