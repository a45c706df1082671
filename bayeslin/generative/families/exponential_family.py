"""The exponential family (§2.4): p(x | λ) = h(x) g(λ) exp(λᵀu(x)).

A feature is one column or, for a vector family, one block of columns. A family works on many
features at once: x is (rows, features), with a last axis over the block for a vector family.
Its parameters θ are unconstrained, and lie along the last axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from itertools import product
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar, cast

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.data.rows import Rows
from bayeslin.generative.families.distributions import DensityKernel
from bayeslin.generative.families.priors import setting
from bayeslin.generative.families.sufficient_statistics import Moments, SufficientStatistics

Statistics = TypeVar("Statistics", SufficientStatistics, Moments)
PriorKernel = TypeVar("PriorKernel", bound=DensityKernel)
# From x and a 0 or 1 for each value's presence, to a log density of each row under each class.
# Where nothing is missing, one row of ones stands for all.
LogPredictive: TypeAlias = Callable[[Array, Array], Array]
# The terms of ln p grow with a count or a shape, and cancel. Past this, rounding swamps the rest.
LARGEST_COUNT = 1e10


class Domain(NamedTuple):
    """The values that a family takes. `filler` stands in for a missing one, with no weight."""

    words: str
    contains: Callable[[Array], Array]
    filler: float = 1.0


REALS = Domain("real numbers", np.isfinite)
POSITIVE = Domain("positive numbers", lambda x: x > 0)
COUNTS = Domain("whole numbers from 0 up", lambda x: (x >= 0) & (x == np.floor(x)), filler=0.0)


@dataclass(frozen=True)
class Family(Stored, ABC, Generic[Statistics, PriorKernel]):
    """The base class of the exponential families: a class-conditional density with its prior.

    Its type arguments are the family's sufficient statistics and the distribution of its prior.
    """

    # What users pass as `family=`.
    name: ClassVar[str]
    prior_type: ClassVar[type]
    # The values that x may take. A vector family may judge each block as a whole.
    support: ClassVar[Domain] = REALS
    # The names of θ's and of u's components. A family over levels repeats its one name for each.
    coordinates: ClassVar[tuple[str, ...]]
    statistics: ClassVar[tuple[str, ...]] = ("x",)
    is_vector: ClassVar[bool] = False
    # Whether the posterior and the predictive have closed forms.
    is_conjugate: ClassVar[bool] = True
    # Whether u(x) = x and a zero adds nothing to ln h(x), so that X may be sparse.
    takes_sparse: ClassVar[bool] = False
    # Whether `log_h` is −∞ outside the support, which spares a fit one pass over X.
    log_h_marks_support: ClassVar[bool] = False

    prior: Any = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        if not (self.has_default_prior or isinstance(self.prior, self.prior_type)):
            raise ValueError(
                f"The {self.name} family takes prior='auto' or a {self.prior_type.__name__}, "
                f"not {self.prior!r}."
            )
        for name in self.fixed_parameters():
            setting(self, name)

    @classmethod
    def fixed_parameters(cls) -> list[str]:
        """The positive numbers that users must give, such as a binomial's `trials`."""
        return [each.name for each in fields(cls) if each.default is MISSING]

    @property
    def has_default_prior(self) -> bool:
        """Whether `prior` is "auto"."""
        return isinstance(self.prior, str) and self.prior == "auto"

    # The density.

    def u(self, x: Array) -> Array:
        """The sufficient statistics, along a new last axis. By default, x itself."""
        return x if self.is_vector else x[..., None]

    def log_h(self, x: Array) -> Array:
        """ln h(x), the log base measure, as (rows, features)."""
        return np.zeros(x.shape[:2])

    def natural(self, theta: Array) -> Array:
        """The natural parameters λ. By default, θ itself."""
        return theta

    @abstractmethod
    def log_g(self, theta: Array) -> Array:
        """ln g(λ), the negative of the log partition function."""

    def parameters(self, theta: Array) -> dict[str, Array]:
        """The parameters under their usual names, in the user's units. By default, exp θ."""
        values = [theta] if self.is_vector else np.moveaxis(theta, -1, 0)
        names = (name.removeprefix("log ") for name in self.coordinates)
        return dict(zip(names, np.exp(values), strict=True))

    @abstractmethod
    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        """Draw one x for each θ."""

    def warning(self, x: Array) -> str | None:
        """What to say of training values that are in the support but look mistaken, or None."""
        return None

    # Fitting. A likelihood or a prior has a group per class and feature, class after class.

    def summarise(self, x: Array, present: Array | None, rows: Rows, classes: int) -> Statistics:
        """The sufficient statistics of some rows. `present` is None where nothing is missing."""
        weights = rows.membership(classes)
        u, log_h = self.u(x), self.log_h(x)
        if present is None:
            count = np.outer(rows.class_totals(classes), np.ones(x.shape[1]))
        else:
            count, log_h, u = weights @ present, log_h * present, u * present[..., None]
        totals = (weights @ u.reshape(len(u), -1)).reshape(classes, *u.shape[1:])
        return cast(Statistics, SufficientStatistics(count, weights @ log_h, totals))

    def informative(self, sums: Statistics) -> Array:
        """A mask of the features to keep: those that are neither empty nor constant."""
        return sums.count.sum(axis=0) > 0

    def events(self, sums: Statistics) -> Array | float:
        """The events, trials or degrees of freedom that each class's rows count in all."""
        return 0.0

    def adapted(self, sums: Statistics, kept: Array) -> Self:
        """This family for the `kept` features, with any settings that it learns from the data."""
        return self

    @abstractmethod
    def likelihood(self, sums: Statistics) -> DensityKernel:
        """The likelihood kernel ∏ g(λ) exp(λᵀu(x)) over each class's rows."""

    def log_constant(self, sums: Statistics) -> Array:
        """Σ ln h(x), which completes the likelihood."""
        return sums.log_h

    @abstractmethod
    def prior_for(self, sums: Statistics) -> PriorKernel:
        """The prior of each group: the one given, or the default for these data."""

    def log_predictive(self, posterior: PriorKernel, classes: int) -> LogPredictive:
        """For a conjugate family, Σ ln ∫ g exp(λᵀu) p(θ | data) dθ over the features."""
        raise NotImplementedError

    # Names and units.

    def coordinate_names(self, components: Sequence[str]) -> list[tuple[str, str]]:
        """For each coordinate of θ, what it is and which column or level it belongs to."""
        return list(product(self.coordinates, components))

    def units(self) -> tuple[Array | float, Array | float]:
        """The offset and the factor that take θ to the user's units."""
        return 0.0, 1.0
