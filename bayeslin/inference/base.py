"""The shape that every inference method shares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import listing
from bayeslin._util.pickling import Stored
from bayeslin.inference.posterior import Posterior

# What a method needs of a model: a `Density`, say, or a whole `Description`.
Needs = TypeVar("Needs", contravariant=True)


class NotApplicableError(ValueError):
    """A method has no answer for this model and these data, though another method may."""


class Gradients(NamedTuple):
    """Some of a sampler's coordinates z, and ∂ ln p/∂z. Both are (chain, draw, coordinate)."""

    points: Array
    slopes: Array


@dataclass(frozen=True, eq=False)
class Fit:
    """What a method found. The posterior is in the description's working coordinates."""

    posterior: Posterior
    log_evidence: float | None = None
    converged: bool = True
    iterations: int = 0
    # Time that a second fit in the same process would not spend.
    setup_seconds: float = 0.0
    # From a method that chooses another: which one made the fit, and why, in words.
    method: "Method | None" = None
    choice: str | None = None
    # An estimate of the true mean less a Laplace fit's, as the z in `centre + root @ z`.
    offset: Array | None = None
    # From NUTS, for the control variates of a comparison. No estimator keeps them.
    gradients: Gradients | None = None


class Method(Stored, ABC, Generic[Needs]):
    """A way to find a posterior. Subclasses are frozen dataclasses of their settings."""

    # What users pass as `inference=`.
    name: ClassVar[str]
    # Its name in a table or a legend, and in a sentence. By default, both are `name`.
    title: ClassVar[str]
    phrase: ClassVar[str]
    # Why to try it where another method differs. Most have no such claim.
    merit: ClassVar[str] = ""
    # A point estimate is predicted from by plug-in, and is not judged on its spread.
    is_point: ClassVar[bool] = False
    # Its figures carry Monte Carlo error, and mean nothing if its draws fail their checks.
    is_sampler: ClassVar[bool] = False
    # It stands in for other methods, so trying every method would repeat one of them.
    is_choice: ClassVar[bool] = False
    # It holds a posterior that the user made, and fits nothing.
    is_given: ClassVar[bool] = False
    # What a report needs, to say why a fit differs.
    is_exact: ClassVar[bool] = False
    at_mode: ClassVar[bool] = False
    uses_prior: ClassVar[bool] = True
    bounds_evidence: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            cls.title = vars(cls).get("title", cls.name)
            cls.phrase = vars(cls).get("phrase", cls.title)

    @abstractmethod
    def fit(self, description: Needs, random_state: Seed) -> Fit:
        """Fit, with a `ConvergenceWarning` that names cause and remedy if it falls short.

        Raises `NotApplicableError` where the method has no answer at all.
        """

    @classmethod
    def obstacle(cls, description: Needs) -> str | None:
        """What this method needs and the model lacks, where that is known without a fit."""
        return None

    def as_argument(self) -> "str | Method":
        """The shortest `inference=` that selects this."""
        is_own = type(self).__module__.startswith("bayeslin.")
        return self.name if is_own and self == type(self)() else self


def choose_method(inference: object, offered: Sequence[type[Method]], owner: str) -> Method:
    """Turn what a user passed as `inference=` into one of the `offered` methods."""
    if isinstance(inference, Method) and inference.is_given:
        return inference
    for method in offered:
        if isinstance(inference, method):
            return inference
        if isinstance(inference, str) and inference == method.name:
            return method()
    choices = listing(method.name for method in offered)
    raise ValueError(f"{owner} has no inference={inference!r}. Choose from {choices}.")
