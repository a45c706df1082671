"""The questions, their tolerances, and how a noisy gap becomes a verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy.special import ndtri

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin._util.pickling import Stored
from bayeslin.inference import tolerances as defaults

Verdict: TypeAlias = Literal["agrees", "differs", "inconclusive"]

# The last is asked only where the user gives quantities.
QUESTIONS = ("coefficients", "intervals", "probabilities", "decisions", "quantities")
# Their verdicts depend on the predictive.
ROW_QUESTIONS = ("probabilities", "decisions")
# The gaps that verdicts rest on, which are also the keys of `tolerances`.
MEASURES = ("shift", "sd_ratio", "interval", "probability", "flipped")
CONFIDENCE = 0.99


@dataclass(frozen=True)
class Tolerances(Stored):
    """How large each gap may be.

    `shift` and `interval` are in the reference's sds, `sd_ratio` is a share of its sd, and
    `flipped` a share of the rows.
    """

    shift: float = defaults.SHIFT
    sd_ratio: float = defaults.SD_RATIO
    probability: float = defaults.PROBABILITY
    flipped: float = defaults.FLIPPED
    interval: float = defaults.INTERVAL
    follows_rare_class: bool = False
    # Whether a row that the reference cannot place counts against no fit.
    allows_ties: bool = True
    # Whether a mode is judged by its effect on the figures, or only by its share of the mass.
    weighs_modes: bool = True

    @classmethod
    def read(cls, given: Mapping[str, float] | None) -> Self:
        """A tolerance on probabilities that the user gives is absolute."""
        given = {} if given is None else given
        if not isinstance(given, Mapping):
            raise ValueError(f"tolerances must be a dict with keys from {listing(MEASURES)}.")
        for key, value in given.items():
            if key not in MEASURES:
                raise ValueError(f"tolerances has no key {key!r}. Choose from {listing(MEASURES)}.")
            if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
                raise ValueError(f"tolerances[{key!r}] must be a number from 0 up, not {value!r}.")
        limits: dict[str, Any] = {key: float(value) for key, value in given.items()}
        return cls(**limits, follows_rare_class="probability" not in given)

    def as_given(self) -> dict[str, float]:
        """The argument that `read` turns into these."""
        usual = Tolerances()
        changed = [key for key in MEASURES if getattr(self, key) != getattr(usual, key)]
        if not self.follows_rare_class:
            changed.append("probability")
        return {key: getattr(self, key) for key in changed}

    @property
    def on_figures(self) -> list[float]:
        """Those of a parameter's centre, its spread and the two ends of its interval."""
        return [self.shift, self.sd_ratio, self.interval, self.interval]

    def on_probabilities(self, reference: Array, class_shares: Array) -> Array:
        """The tolerance of each of the reference's probabilities, (rows, classes)."""
        if not self.follows_rare_class:
            return np.full_like(reference, self.probability)
        return defaults.probability_limits(reference, class_shares, self.probability)


@dataclass(frozen=True)
class Judgement:
    """A gap against one tolerance. The true gap lies between `low` and `high`.

    `measure` is one of `MEASURES`; `worst` is the place of the parameter or row behind it.
    """

    measure: str
    gap: float
    low: float
    high: float
    tolerance: float
    worst: int | None = None
    # Where the largest gap is too noisy to prove "differs", the largest that does prove it.
    proof: "Judgement | None" = None

    @property
    def shown(self) -> "Judgement":
        """The gap to print beside the verdict."""
        return self.proof or self

    @property
    def verdict(self) -> Verdict:
        if self.low > self.tolerance:
            return "differs"
        return "agrees" if self.high <= self.tolerance else "inconclusive"

    @property
    def excess(self) -> float:
        return float(in_tolerances(self.gap, self.tolerance))


def in_tolerances(gap: Array | float, tolerance: Array | float) -> Array:
    """A gap in units of its tolerance, which may be zero. NaN counts as infinitely far."""
    return np.nan_to_num(np.divide(gap, np.maximum(tolerance, 1e-100)), nan=np.inf, posinf=np.inf)


def overall(judgements: Iterable[Judgement]) -> Verdict:
    verdicts = {judgement.verdict for judgement in judgements}
    if "differs" in verdicts:
        return "differs"
    return "inconclusive" if "inconclusive" in verdicts else "agrees"


def critical_value(count: int) -> float:
    """How many standard errors cover `count` estimates at once, by Bonferroni's bound."""
    return float(-ndtri((1 - CONFIDENCE) / (2 * count)))


def judge_largest(
    measure: str,
    gaps: Array,
    margins: Array,
    tolerance: Array | float,
    shaky: Array | bool = False,
) -> Judgement:
    """Judge the largest of `gaps`, each known to within its margin. A shaky one proves nothing.

    Their first axis runs over parameters or rows. Where tolerances vary, the largest gap is the
    one furthest past its own, and the others are rescaled to that one's tolerance.
    """
    limits = np.broadcast_to(tolerance, gaps.shape)
    excess = in_tolerances(gaps, limits)
    worst = np.unravel_index(np.argmax(excess), gaps.shape)
    scale = np.divide(limits[worst], limits, out=np.ones(gaps.shape), where=limits > 0)
    low = np.where(shaky, 0.0, np.maximum(gaps - margins, 0.0))
    bounds = float((scale * low).max()), float((scale * (gaps + margins)).max())
    largest = Judgement(measure, float(gaps[worst]), *bounds, float(limits[worst]), int(worst[0]))
    proven = low > limits
    if proven[worst] or not proven.any():
        return largest
    sure = np.unravel_index(np.argmax(np.where(proven, excess, 0)), gaps.shape)
    gap, margin = float(gaps[sure]), float(gaps[sure] - low[sure])
    proof = Judgement(measure, gap, gap - margin, gap + margin, float(limits[sure]), int(sure[0]))
    return replace(largest, proof=proof)
