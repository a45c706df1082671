"""What a comparison is of: all that findings and reports may ask about it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn

from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin._util.pickling import Stored
from bayeslin._util.source import Writer
from bayeslin.comparison.records import Record
from bayeslin.inference.base import Method
from bayeslin.inference.modes import ModeMixture
from bayeslin.inference.posterior import Posterior


@dataclass(frozen=True, eq=False)
class ComparedRows(Stored):
    """The rows on which probabilities and decisions are judged."""

    # As in "23 training rows".
    noun: str
    names: Array
    weights: Array
    # Their true classes, if those are known.
    labels: Array | None
    classes: Array
    class_shares: Array


class Call(NamedTuple):
    """The subject's part of the code that repeats a result."""

    # The lines that come before the call.
    lines: list[str]
    arguments: list[str]
    options: dict[str, str]
    # The variables that the reader must define.
    needed: list[str]


class Subject(Stored, ABC):
    """An estimator with its data, or a user's own model. Subclasses are frozen dataclasses."""

    # What was fitted, by label, with the reference last.
    fits: Mapping[str, Any]
    # The model in words.
    statements: Mapping[str, str]
    # The model in its own notation, if it has one.
    listing: str = ""
    why_no_quantities: ClassVar[str] = "no quantities were given"
    # Why there are only gaps to show, if that is so.
    lacks: ClassVar[str] = ""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def setting(self) -> str:
        """The model and its data, as the start of a sentence."""

    @property
    @abstractmethod
    def rows(self) -> ComparedRows | None: ...

    @abstractmethod
    def selecting(self, method: Method, predictive: str = "auto") -> str:
        """A line of code that fits by this method, after any imports that it needs."""

    @abstractmethod
    def call(self, writer: Writer, records: Mapping[str, Record], refits: bool) -> Call: ...

    @property
    def preamble(self) -> str:
        """Lines that a remedy's call to `compare` needs before it."""
        return ""

    @property
    def unanswered(self) -> Mapping[str, Note]:
        """By label, why each method that has no record found no posterior."""
        return {}

    @property
    def chosen(self) -> str | None:
        """If the user's own inference is "auto", the label of the fit that it made."""
        return None

    @property
    def note_on_parameters(self) -> str | None:
        return None

    def own_scale(self, record: Record) -> Posterior | None:
        """Those of a fit's parameters that are judged on another scale, on their own."""
        return None

    def visited_modes(self, reference: Record) -> ModeMixture | None:
        """The posterior's modes, if it has several, and the reference's share at each."""
        return None

    def closer_methods(self) -> list[type[Method]]:
        """The methods for this model that often agree where Laplace does not, the best first."""
        return []

    def cautions(self, label: str) -> list[Note]:
        """What is amiss with a fit's model, whatever its verdicts."""
        return []

    def notes_on_fit(self, record: Record) -> list[Note]:
        """What only this kind of subject can measure: why a fit differs, or the reference fails."""
        return []

    def notes_on_data(self, reference: Record, misshapen: bool) -> list[Note]:
        """What leaves the posterior wide or, if `misshapen`, not Gaussian."""
        return []


@dataclass(frozen=True, eq=False)
class GapsOnly(Subject):
    """That of a `check` from a pickle of format 1, which kept its gaps and nothing else."""

    statements: Mapping[str, str]
    rows: ComparedRows | None = None

    name = setting = "A regression"
    lacks = (
        "this result was pickled without its fit, rows or draws, so call bayeslin.check on the "
        "fit again"
    )

    def selecting(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(f"There is no code to give: {self.lacks}.")

    call = selecting
