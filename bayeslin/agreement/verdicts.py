"""The three questions, their tolerances, and how a noisy gap becomes a verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Array
from bayeslin.messages import listing

Verdict: TypeAlias = Literal["agrees", "differs", "inconclusive"]

QUESTIONS = ("coefficients", "probabilities", "decisions")
CONFIDENCE = 0.99


@dataclass(frozen=True)
class Tolerances:
    """In NUTS sds; as a share of the NUTS sd; as a probability; as a share of the rows."""

    shift: float = 0.25
    sd_ratio: float = 0.15
    probability: float = 0.02
    flipped: float = 0.01

    @classmethod
    def read(cls, given: Mapping[str, float] | None) -> Self:
        keys = [field.name for field in fields(cls)]
        if given is None:
            return cls()
        if not isinstance(given, Mapping):
            raise ValueError(f"tolerances must be a dict with keys from {listing(keys)}.")
        for key, value in given.items():
            if key not in keys:
                raise ValueError(f"tolerances has no key {key!r}. Choose from {listing(keys)}.")
            if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
                raise ValueError(f"tolerances[{key!r}] must be a number from 0 up, not {value!r}.")
        return cls(**{key: float(value) for key, value in given.items()})


@dataclass(frozen=True)
class Judgement:
    """A gap against one tolerance. The true gap lies between `low` and `high`.

    `measure` is a field of `Tolerances`; `worst` is the place of the parameter or row behind it.
    """

    measure: str
    gap: float
    low: float
    high: float
    tolerance: float
    worst: int | None = None

    @property
    def verdict(self) -> Verdict:
        if self.low > self.tolerance:
            return "differs"
        return "agrees" if self.high <= self.tolerance else "inconclusive"


def check_question(question: str) -> None:
    if question not in QUESTIONS:
        raise ValueError(f"There is no question {question!r}. Choose from {listing(QUESTIONS)}.")


def overall(judgements: Iterable[Judgement]) -> Verdict:
    verdicts = {judgement.verdict for judgement in judgements}
    if "differs" in verdicts:
        return "differs"
    return "inconclusive" if "inconclusive" in verdicts else "agrees"


def critical_value(count: int) -> float:
    """How many standard errors cover `count` estimates at once, by Bonferroni's bound."""
    return float(-ndtri((1 - CONFIDENCE) / (2 * count)))


def judge_largest(
    measure: str, gaps: Array, margins: Array, tolerance: float, shaky: Array | bool = False
) -> Judgement:
    """Judge the largest of `gaps`, each known to within its margin. A shaky one proves nothing."""
    low = np.where(shaky, 0.0, np.maximum(gaps - margins, 0.0))
    worst = int(np.argmax(gaps))
    return Judgement(
        measure,
        float(gaps[worst]),
        float(low.max()),
        float((gaps + margins).max()),
        tolerance,
        worst,
    )
