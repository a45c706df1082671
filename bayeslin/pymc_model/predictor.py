"""What is kept of a fit to a user's model, once the model itself is gone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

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

    def log_proba(self, *_: object, **__: object) -> NoReturn:
        raise ValueError("A fit to a PyMC model predicts for new rows only through that model.")

    interval = sample_log_proba = log_proba
