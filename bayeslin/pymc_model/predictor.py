"""What is kept of a fit to a user's model, once the model itself is gone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

from bayeslin._util.arrays import Array, Seed
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class ModelPredictor(Predictor):
    """A posterior on the unconstrained scale. Only the model could take it to new rows."""

    judged: Posterior
    # By name, for the parameters that are not judged on their own scale.
    prefixes: Mapping[str, str]

    def compared_scale(self, place: int) -> str:
        return self.prefixes.get(self.judged.names[place], "")

    @property
    def posterior(self) -> Posterior:
        return self.judged

    @property
    def predictives(self) -> tuple[str, ...]:
        return ()

    def log_proba(self, X: Array, predictive: str) -> Array:
        _refuse()

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        _refuse()

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        _refuse()


def _refuse() -> NoReturn:
    raise ValueError("A fit to a PyMC model predicts for new rows only through that model.")
