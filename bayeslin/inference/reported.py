"""What a comparison and its report may ask about a fit's parameters. All but one have defaults."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.rows import Rows
from bayeslin.inference.posterior import Posterior

# The usual rule of thumb for how many rows a parameter needs.
ROWS_PER_PARAMETER = 10


class Estimates(NamedTuple):
    """The means and sds of many like quantities that are not among the parameters."""

    label: str
    mean: Array
    sd: Array


class ModelExhibit(NamedTuple):
    """A report's section for a model: the places of some parameters, and further estimates."""

    title: str
    parameters: Array
    on_parameters: str
    estimates: list[Estimates]
    on_estimates: str


class Reported(ABC):
    @property
    @abstractmethod
    def posterior(self) -> Posterior:
        """The posterior as users see it."""

    @property
    def compared(self) -> Posterior:
        """`posterior` on the scales that a comparison measures it on, such as the log of an sd."""
        return self.posterior

    def compared_scale(self, place: int) -> str:
        """What goes before a parameter's name on an axis of `compared`, such as "log "."""
        return ""

    @property
    def has_coefficients(self) -> bool:
        """Whether it is a regression's, with `classes` and a parameter for each feature."""
        return False

    @property
    def has_sds(self) -> bool:
        """Whether sds in its prior are integrated out, so that no fit sits at a mode."""
        return False

    @property
    def has_variance(self) -> bool:
        """False where the true posterior may be too heavy-tailed for means and sds."""
        return True

    @property
    def formula_name(self) -> str:
        """What the "probit" predictive is called for this model."""
        return "closed form"

    @property
    def note_on_parameters(self) -> str | None:
        """How to read `posterior`'s parameters, where that is not plain from their names."""
        return None

    def exhibit(self) -> ModelExhibit | None:
        """What else to draw for each method, beside the reference."""
        return None

    def note_on_centre(self, fit: str, parameter: str) -> Note | None:
        """A reason, particular to this model, why `fit` puts `parameter` far from the truth."""
        return None

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        """What in the training rows leaves the posterior wide or, if `misshapen`, not Gaussian."""
        return note_on_size(rows, len(self.posterior.names))


def note_on_size(rows: Rows, size: int) -> list[Note]:
    total = float(rows.weights.sum())
    counts = (
        f"There are {fmt.counted(total, 'training row')} for {fmt.counted(size, 'free parameter')}"
    )
    return note_on_few_rows(counts, total / size)


def note_on_few_rows(counts: str, rows_per_parameter: float) -> list[Note]:
    each = fmt.significant(rows_per_parameter, 2)
    text = (
        f"{counts}: {each} {'row' if each == '1' else 'rows'} each, where the usual rule of "
        f"thumb asks for {ROWS_PER_PARAMETER}. More rows would make the posterior narrower and "
        "more nearly Gaussian."
    )
    return [Note("Few rows per parameter", text)] if rows_per_parameter < ROWS_PER_PARAMETER else []
