"""What every fitted probabilistic classifier keeps."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import BLOCK_CELLS, Array, Seed, row_slices
from bayeslin._util.formatting import Note
from bayeslin._util.pickling import Stored
from bayeslin.data.rows import Rows
from bayeslin.inference.posterior import Posterior, SampledPosterior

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


class Average(NamedTuple):
    """A predictive over draws, its error were they independent, and the draws that carry a row."""

    value: Array
    error: Array
    effective: Array


class Traits(NamedTuple):
    """What a comparison and its report need to know of a fit's model."""

    # Whether it is a regression's, with `classes` and a parameter for each feature.
    has_coefficients: bool = False
    # Whether sds in its prior are integrated out, so that no fit sits at a mode.
    has_sds: bool = False
    # False where the true posterior may be too heavy-tailed for means and sds.
    has_variance: bool = True
    # What the "probit" predictive is called for this model.
    formula_name: str = "closed form"
    # How to read `posterior`'s parameters, where that is not plain from their names.
    note_on_parameters: str | None = None


class Predictor(Stored, ABC):
    """A posterior and its model, without the training rows.

    Subclasses are frozen dataclasses of arrays and plain values, so they pickle and save.
    Each `X` below comes from `Columns.read`, and may have any numeric dtype.
    """

    @property
    @abstractmethod
    def posterior(self) -> Posterior:
        """The posterior as users see it."""

    @property
    @abstractmethod
    def predictives(self) -> tuple[str, ...]:
        """Which of "plugin", "probit" and "integral" suit this posterior, and so are compared."""

    @property
    def allowed_predictives(self) -> tuple[str, ...]:
        """Those that a user may ask for. The κ formula needs only a score's mean and variance."""
        return self.predictives

    @property
    def working_draws(self) -> SampledPosterior:
        """For a sampled posterior, its draws in the description's working coordinates."""
        raise TypeError("Only a sampled posterior has draws.")

    @abstractmethod
    def log_proba(self, X: Array, predictive: str) -> Array:
        """ln p(Cₖ | x), shaped (rows, classes), in bounded memory."""

    def likeliest(self, X: Array, predictive: str) -> Array:
        """The class for which `log_proba` is largest. Subclasses can do less work."""
        return self.log_proba(X, predictive).argmax(axis=1)

    @abstractmethod
    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        """The central interval of p(Cₖ | x, θ) over the posterior, each end (rows, classes)."""

    def log_terms(self, X: Array) -> Array:
        """For a sampled posterior, what its predictive averages: (rows, classes, pooled draws).

        That is ln p(Cₖ | x, θ) for regression and ln p(x, Cₖ | θ) for generative models. The
        predictive is the average of their exponentials, normalised over classes.
        """
        raise TypeError("Only a sampled posterior has draws to average over.")

    @abstractmethod
    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        """ln p(Cₖ | x, θ) under n draws of θ from the posterior: (rows, classes, n)."""

    def boundary(self) -> tuple[Array, Array] | None:
        """The plug-in `(coef_, intercept_)`, or None where the boundary is not linear in x."""
        return None

    def average_over_draws(self, X: Array) -> Average:
        """For a sampled posterior, the "integral" predictive."""
        _, classes, count = self.log_terms(X[:1]).shape
        value, squares = np.empty((2, X.shape[0], classes))
        effective = np.empty(X.shape[0])
        for rows in row_slices(X.shape[0], classes * count, 4 * BLOCK_CELLS):
            value[rows], effects, effective[rows] = ratio_of_averages(self.log_terms(X[rows]))
            squares[rows] = np.vecdot(effects, effects)
        return Average(value, np.sqrt(squares) / count, effective)

    # What a comparison and its report may ask. Each has a default.

    @property
    def traits(self) -> Traits:
        return Traits()

    @property
    def dimension(self) -> int:
        """How many parameters a sampler has to cover, at most."""
        return len(self.posterior.names)

    @property
    def compared(self) -> Posterior:
        """`posterior` on the scales that a comparison measures it on, such as the log of an sd."""
        return self.posterior

    def compared_scale(self, place: int) -> str:
        """What goes before a parameter's name on an axis of `compared`, such as "log "."""
        return ""

    def exhibit(self) -> ModelExhibit | None:
        """What else to draw for each method, beside the reference."""
        return None

    def note_on_centre(self, fit: str, parameter: str) -> Note | None:
        """A reason, particular to this model, why `fit` puts `parameter` far from the truth."""
        return None

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        """What in the training rows leaves the posterior wide or, if `misshapen`, not Gaussian."""
        return note_on_size(rows, len(self.posterior.names))

    def thinned(self, most: int) -> "Predictor":
        """This predictor with at most about `most` draws, for a picture."""
        return self

    def as_sampled(self, n: int, random_state: Seed) -> "Predictor | None":
        """For an exact posterior, what a sampler would keep from n independent draws of it."""
        return None

    def with_moments_of(self, reference: "Predictor") -> "list[Predictor] | None":
        """For a Gaussian fit, itself with the reference's mean, its covariance, and both."""
        return None


def ratio_of_averages(log_terms: Array) -> tuple[Array, Array, Array]:
    """The predictive as pₖ = mean(termₖ) / mean(Σⱼ termⱼ), over the draws on the last axis.

    Also each draw's first-order effect on it, whose average has the ratio's error, and the number
    of draws that carry each row. In regression the terms sum to one, and these are plain averages.
    """
    terms = np.exp(log_terms - log_terms.max(axis=(1, 2), keepdims=True))
    terms /= terms.sum(axis=(1, 2), keepdims=True) / terms.shape[-1]
    value, total = terms.mean(axis=-1), terms.sum(axis=1)
    terms -= value[:, :, None] * total[:, None, :]
    return value, terms, total.shape[-1] ** 2 / np.vecdot(total, total)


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
