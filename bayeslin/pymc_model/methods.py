"""The methods for a user's model. Each gives a posterior over its flat, unconstrained vector."""

import inspect
import time
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._util.arrays import Seed, generator
from bayeslin._util.pickling import moved_classes
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.pymc_model.advi import FullRankADVI, MeanFieldADVI

if TYPE_CHECKING:
    from bayeslin.pymc_model.model import FlatModel

PATHFINDER_DRAWS = 4000


@dataclass(frozen=True)
class Pathfinder(Method["FlatModel"]):
    """The Pathfinder of pymc-extras, from the model's own initial point."""

    name = "pathfinder"
    title = phrase = "Pathfinder"

    @classmethod
    def obstacle(cls, description: object) -> str | None:
        if find_spec("pymc_extras"):
            return None
        return 'the package pymc-extras. Install it with: pip install "bayeslin[pathfinder]"'

    def fit(self, description: "FlatModel", random_state: Seed) -> Fit:
        start = time.perf_counter()
        from pymc_extras.inference.pathfinder import fit_pathfinder

        setup_seconds = time.perf_counter() - start
        # More processes would run the user's script again where it has no main guard. The
        # releases for PyMC 5 and 6 spell that differently.
        quietly = {"parallel": False, "concurrent": None, "display_summary": False}
        accepted = inspect.signature(fit_pathfinder).parameters
        centre = description.start()
        target = description.target(centre, np.ones(description.size))
        try:
            tree = fit_pathfinder(
                target.build(target.data),
                num_draws=PATHFINDER_DRAWS,
                num_draws_per_path=PATHFINDER_DRAWS,
                progressbar=False,
                random_seed=int(generator(random_state).integers(2**31)),
                **{name: value for name, value in quietly.items() if name in accepted},
            )
        except ValueError as error:
            raise NotApplicableError(f"pymc-extras said: {error}") from error
        points = centre + np.reshape(tree["posterior"]["z"].to_numpy(), (-1, description.size))
        posterior = WeightedPosterior.independent(description.names, description.wrapped(points))
        return Fit(posterior, setup_seconds=setup_seconds)


@dataclass(frozen=True)
class GivenDraws(Method[object]):
    """Stands for whatever made the draws that a user brings."""

    label: str = "reference"

    name = title = "reference"
    phrase = "the reference"
    is_sampler = is_given = True

    def fit(self, description: object, random_state: Seed) -> Fit:
        raise NotApplicableError("Draws that were made elsewhere cannot be made again.")


METHODS: tuple[type[Method], ...] = (Laplace, MeanFieldADVI, FullRankADVI, Pathfinder)

__getattr__ = moved_classes(__name__)
