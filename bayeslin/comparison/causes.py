"""The measurements that show why a fit differs. A report names no cause that none of them backs."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Trial

# How far from even the draws must fall about the mode, to count as skewed.
_ASYMMETRIC = 0.52
# A repair explains a gap if it leaves at most this share of it.
EXPLAINED = 2 / 3
# An integral over several classes' scores costs thousands of times a two-class one.
_EXAMINED_ROWS, _EXAMINED_MULTICLASS_ROWS = 5000, 400


class Asymmetry(NamedTuple):
    """For the parameter furthest off: `beyond` is the share of draws on the mean's side."""

    parameter: int
    shift: float
    beyond: float
    # The share of the shift that the skew of this parameter's own density makes.
    own_share: float


class Repairs(NamedTuple):
    """The largest probability gap on `rows` rows, as a Gaussian borrows the reference's moments."""

    rows: int
    as_fitted: float
    # With the reference's "mean", "covariance", and "mean and covariance".
    left: dict[str, float]
    # Whether the last is past tolerance by more than the reference's own noise.
    still_differs: bool


class Causes(Trial):
    """A fit with its own predictive, and each measurement of it, made when it is first needed."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.findings, trial.record, trial.record.predictive)

    def differs(self, measure: str, predictive: str | None = None) -> bool:
        """Whether the gap in one of `MEASURES` is surely too large."""
        if predictive and predictive not in self.record.probabilities:
            return False
        found = self.using(predictive).measures.get(measure)
        return found is not None and found.verdict == "differs"

    def gap(self, predictive: str) -> float:
        return float(self.using(predictive).rows.gap.max())

    @cached_property
    def asymmetry(self) -> Asymmetry:
        worst = int(np.argmax(abs(self.parameters.shift)))
        draws = self.findings.reference_draws.draws_of(np.array([worst]))
        shift, centre = float(self.parameters.shift[worst]), self.record.marginals.centre[worst]
        beyond = np.mean((draws - centre) * np.sign(shift) < 0)
        low, median, high = np.quantile(draws, ndtr([-2, 0, 2]))
        # A skewness of γ moves both ends by 2γ/3 sds from the median, and the mode by γ/2.
        mean_less_mode = 1.5 * (low + high - 2 * median) / (high - low)
        return Asymmetry(worst, shift, float(beyond), -mean_less_mode / shift if shift else 0.0)

    @property
    def is_at_mode(self) -> bool:
        return self.record.method.at_mode and not self.record.predictor.traits.has_sds

    @property
    def skew(self) -> bool:
        """A symmetric posterior with one mode has half its draws on each side of it."""
        if self.findings.second_mode or not (self.is_at_mode and self.record.sound):
            return False
        matters = self.differs("shift") or self.differs("interval")
        return (matters or self.is_mended_by("mean")) and self.asymmetry.beyond > _ASYMMETRIC

    def is_mended_by(self, part: str) -> bool:
        """Whether that part of the reference removes much of the gap in probability."""
        return bool(self.repairs and self.repairs.left[part] <= EXPLAINED * self.repairs.as_fitted)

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
        is_rescued = self.using("integral").measures["probability"].excess <= 1
        return is_rescued or self.formula_gap > self.gap("probit") / 2

    @cached_property
    def plugin_gaps_at_mean(self) -> Array:
        """What a plug-in gets wrong even at the reference's mean: the price of not averaging."""
        plugin = np.exp(self.findings.reference.predictor.log_proba(self._X, "plugin"))
        return abs(plugin - self.rows.reference.value)

    @cached_property
    def repairs(self) -> Repairs | None:
        """None unless the fit is a Gaussian whose probabilities differ."""
        off = self.differs("probability", "integral") or self.differs("probability", "probit")
        # Heavy tails leave the reference with no mean and covariance to lend.
        if not off or self.findings.robust or self.record.is_point:
            return None
        gaps, tolerances = self.using("integral").rows, self.findings.tolerances
        if (excess := gaps.excess(tolerances)).max() <= 1:
            return None
        repaired = self.record.predictor.with_moments_of(self.findings.reference.predictor)
        if repaired is None:
            return None
        most = _EXAMINED_ROWS if excess.shape[1] == 2 else _EXAMINED_MULTICLASS_ROWS
        rows, left = _worst_and_spread(excess.max(axis=1), most), {}
        for part, own in zip(("mean", "covariance", "mean and covariance"), repaired, strict=True):
            gap = abs(np.exp(own.log_proba(self._X[rows], "integral")) - gaps.reference.value[rows])
            left[part] = float(gap.max())
        allowed = gaps.limits(tolerances)[rows] + 3 * gaps.reference.error[rows]
        return Repairs(len(rows), float(gaps.gap[rows].max()), left, not (gap <= allowed).all())

    @cached_property
    def _X(self) -> Array:
        return self.findings.features.read(self.findings.features.compared.X)


def _worst_and_spread(gap: Array, most: int) -> Array:
    """The places of at most `most` rows: half the worst, and half evenly from the rest."""
    order = np.argsort(-gap, kind="stable")
    if len(order) <= most:
        return order
    rest = np.linspace(most // 2, len(order) - 1, most - most // 2).astype(int)
    return np.concatenate([order[: most // 2], order[rest]])
