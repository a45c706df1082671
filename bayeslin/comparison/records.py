"""The record that each fit hands to a comparison. The reference is a record too."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bayeslin._util.formatting import quoted
from bayeslin._util.pickling import Stored
from bayeslin.inference.agreement.estimates import Marginals, Probabilities, Quantiles, quantiles
from bayeslin.inference.auto import Auto
from bayeslin.inference.base import Method
from bayeslin.inference.diagnostics import diagnose, faults
from bayeslin.inference.posterior import Posterior, SampledPosterior
from bayeslin.inference.predictor import Predictor

# The labels of a NUTS run among the methods, and of the reference that `check` finds.
SECOND_RUN, TRUE_POSTERIOR = "second nuts", "true posterior"
# The title and the phrase of each label that is not the name of the fit's method.
_NAMES = {
    Auto.name: ("auto ({0.title})", "{0.phrase} (chosen by auto)"),
    SECOND_RUN: ("second NUTS", "the second NUTS run"),
    TRUE_POSTERIOR: ("true posterior", "the true posterior"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Record(Stored):
    """All that a comparison knows of one fit, whatever kind of model made it."""

    label: str
    method: Method
    # The posterior, and the model's own notes on it.
    predictor: Predictor
    marginals: Marginals
    # None in a comparison that was saved before intervals were judged.
    measured_interval: Quantiles | None
    # By predictive, on the compared rows. `predictive` is the one that the fit predicts with.
    # A fit with no rows to predict has none, and `predictive` is then "auto".
    probabilities: Mapping[str, Probabilities]
    predictive: str
    # The values of the user's quantities under this fit, if any were given.
    quantities: Posterior | None
    # False if the fit did not converge or its draws failed a diagnostic.
    sound: bool
    iterations: int
    log_evidence: float | None
    bic: float | None
    # Without importing PyMC and compiling. None for a fit that the user made.
    seconds: float | None

    @property
    def title(self) -> str:
        """Its name in a table or a legend."""
        return self._names[0]

    @property
    def phrase(self) -> str:
        """Its name in a sentence."""
        return self._names[1]

    @property
    def _names(self) -> tuple[str, str]:
        if self.label == self.method.name:
            return self.method.title, self.method.phrase
        if self.label not in _NAMES:
            return self.label, f"the fit {quoted(self.label)}"
        title, phrase = _NAMES[self.label]
        return title.format(self.method), phrase.format(self.method)

    @property
    def posterior(self) -> Posterior:
        return self.predictor.compared

    @property
    def is_point(self) -> bool:
        return self.method.is_point

    @property
    def has_failed_draws(self) -> bool:
        """A closed form is judged where it stopped, but such draws do not say what they found."""
        return self.method.is_sampler and not self.sound

    @property
    def faults(self) -> list[str]:
        """Why a sampler's draws are not `sound`."""
        posterior = self.posterior
        if health := posterior.health():
            return health.faults
        found = faults(diagnose(posterior)) if isinstance(posterior, SampledPosterior) else []
        return found or ["its draws failed their checks, as the warning from its fit said"]

    @cached_property
    def interval(self) -> Quantiles:
        """The ends of each parameter's central 95% interval."""
        return self.measured_interval or quantiles(self.posterior)

    @property
    def predictives(self) -> list[str]:
        """Each gets verdicts of its own. Without rows there is one set of verdicts."""
        return list(self.probabilities) or [self.predictive]

    @property
    def featured(self) -> list[str]:
        """The predictives that an answer leads with: the book's if there is one, and its own."""
        has_formula = "probit" in self.probabilities and not self.is_point
        return list(dict.fromkeys(["probit" if has_formula else self.predictive, self.predictive]))
