"""Why a fit differs from the reference. A cause is named only when a figure found here backs it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.records import Record
from bayeslin.inference.agreement.verdicts import in_tolerances

# How far from even the draws must fall about the mode, to count as skewed.
_ASYMMETRIC = 0.52
# The share of a shift that a parameter's own skew must make, for its picture to show the cause.
_VISIBLE = 1 / 3
# A repair explains a gap if it leaves at most this share of it.
_EXPLAINED = 2 / 3
# An integral over several classes' scores costs thousands of times a two-class one.
_EXAMINED_ROWS, _EXAMINED_MULTICLASS_ROWS = 5000, 400


@dataclass(frozen=True)
class Asymmetry:
    """For the parameter furthest off: `beyond` is the share of draws on the mean's side."""

    parameter: int
    shift: float
    beyond: float
    # Of that parameter's own density, in sds.
    mean_less_mode: float

    @property
    def shows_skew(self) -> bool:
        """Whether this parameter's own density is skewed enough to explain its shift."""
        return -self.mean_less_mode / self.shift > _VISIBLE


@dataclass(frozen=True)
class Repairs:
    """The largest probability gap on `rows` rows, as a Gaussian borrows the reference's moments."""

    rows: int
    as_fitted: float
    with_mean: float
    with_covariance: float
    with_both: float
    # Whether the last is past tolerance by more than the reference's own noise.
    still_differs: bool


@dataclass(frozen=True, eq=False)
class Causes:
    """The candidates for one fit. Each is measured when it is first asked for."""

    findings: Findings
    label: str

    @property
    def record(self) -> Record:
        return self.findings.records[self.label]

    def differs(self, measure: str, predictive: str | None = None) -> bool:
        """Whether the parameters' or the rows' gap in one of `MEASURES` is surely too large."""
        if predictive and predictive not in self.record.probabilities:
            return False
        return any(
            judgement.measure == measure and judgement.verdict == "differs"
            for question in self.findings.questions(self.label)
            if question != "quantities"
            for judgement in self.findings.judgements(question, self.label, predictive)
        )

    def gap(self, predictive: str) -> float:
        return float(self.findings.prediction_gaps(self.label, predictive).gap.max())

    @cached_property
    def asymmetry(self) -> Asymmetry:
        gaps = self.findings.parameter_gaps(self.label)
        worst = int(np.argmax(abs(gaps.shift)))
        draws = self.findings.reference_draws.draws_of(np.array([worst]))
        beyond = np.mean((draws - gaps.own.centre[worst]) * np.sign(gaps.shift[worst]) < 0)
        low, median, high = np.quantile(draws, ndtr([-2, 0, 2]))
        # A skewness of γ moves both ends by 2γ/3 sds from the median, and the mode by γ/2.
        mean_less_mode = 1.5 * (low + high - 2 * median) / (high - low)
        return Asymmetry(worst, float(gaps.shift[worst]), float(beyond), float(mean_less_mode))

    @property
    def _is_at_mode(self) -> bool:
        return self.record.method.at_mode and not self.record.predictor.has_sds

    @property
    def several_modes(self) -> bool:
        found = self.findings.second_mode is not None
        return self._is_at_mode and found and not self.findings.missed_a_mode

    @property
    def skew(self) -> bool:
        """A symmetric posterior with one mode has half its draws on each side of it."""
        if self.several_modes or not (self._is_at_mode and self.record.sound):
            return False
        matters = self.differs("shift") or self.differs("interval")
        return (matters or self.is_mended_by("mean")) and self.asymmetry.beyond > _ASYMMETRIC

    def is_mended_by(self, part: str) -> bool:
        """Whether the reference's "mean", "covariance" or "both" remove much of the gap."""
        found = self.repairs
        return bool(found and getattr(found, f"with_{part}") <= _EXPLAINED * found.as_fitted)

    @property
    def not_gaussian(self) -> bool:
        """Whether a Gaussian with the reference's own mean and covariance would still differ."""
        return self.repairs is not None and self.repairs.still_differs

    @property
    def spread_hides_shape(self) -> bool:
        """Whether the reference's mean does better with the fit's covariance than with its own."""
        found = self.repairs
        return found is not None and found.with_mean <= _EXPLAINED * found.with_both

    @cached_property
    def formula_gap(self) -> float | None:
        """The closed form against the integral that it stands for, under the same Gaussian."""
        found = self.record.probabilities
        if not {"probit", "integral"} <= found.keys():
            return None
        return float(abs(found["probit"].value - found["integral"].value).max())

    @property
    def formula_to_blame(self) -> bool:
        """The formula differs, and either the integral would not, or it makes most of the gap."""
        if self.formula_gap is None or not self.differs("probability", "probit"):
            return False
        rescued = self._excess("integral").max() <= 1
        return bool(rescued) or self.formula_gap > self.gap("probit") / 2

    @cached_property
    def _plugin_gaps_at_mean(self) -> Array:
        plugin = np.exp(self.findings.reference.predictor.log_proba(self._X, "plugin"))
        return abs(plugin - self._reference)

    @property
    def plugin_gap_at_mean(self) -> float:
        """What a plug-in gets wrong even at the reference's mean: the price of not averaging."""
        return float(self._plugin_gaps_at_mean.max())

    @property
    def needs_averaging(self) -> bool:
        return bool((self._plugin_gaps_at_mean > self._limits).any())

    @cached_property
    def repairs(self) -> Repairs | None:
        """None unless the fit is a Gaussian whose probabilities differ."""
        own, reference = self.record.predictor, self.findings.reference.predictor
        off = self.differs("probability", "integral") or self.differs("probability", "probit")
        # Heavy tails leave the reference with no mean and covariance to lend.
        if not off or self.findings.robust or self.record.is_point:
            return None
        if (excess := self._excess("integral")).max() <= 1:
            return None
        if (repaired := own.with_moments_of(reference)) is None:
            return None
        most = _EXAMINED_ROWS if excess.shape[1] == 2 else _EXAMINED_MULTICLASS_ROWS
        gaps = self.findings.prediction_gaps(self.label, "integral")
        rows = _worst_and_spread(excess.max(axis=1), most)
        left = [
            abs(np.exp(predictor.log_proba(self._X[rows], "integral")) - self._reference[rows])
            for predictor in repaired
        ]
        allowed = self._limits[rows] + 3 * gaps.reference.error[rows]
        still_differs = bool(in_tolerances(left[-1], allowed).max() > 1)
        with_mean, with_covariance, with_both = (float(gap.max()) for gap in left)
        as_fitted = float(gaps.gap[rows].max())
        return Repairs(len(rows), as_fitted, with_mean, with_covariance, with_both, still_differs)

    def _excess(self, predictive: str) -> Array:
        return self.findings.prediction_gaps(self.label, predictive).excess(
            self.findings.tolerances
        )

    @property
    def _limits(self) -> Array:
        return self.findings.prediction_gaps(self.label).limits(self.findings.tolerances)

    @cached_property
    def _X(self) -> Array:
        return self.findings.features.read(self.findings.features.compared.X)

    @property
    def _reference(self) -> Array:
        return self.findings.prediction_gaps(self.label).reference.value


def _worst_and_spread(gap: Array, most: int) -> Array:
    """The places of at most `most` rows: half the worst, and half evenly from the rest."""
    order = np.argsort(-gap, kind="stable")
    if len(order) <= most:
        return order
    rest = np.linspace(most // 2, len(order) - 1, most - most // 2).astype(int)
    return np.concatenate([order[: most // 2], order[rest]])
