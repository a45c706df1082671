"""What every model offers: enough for NUTS, importance sampling and a report, and a twin in PyMC.

A method that needs more says so beside itself: `TakesSites` and `LeavesRowsOut`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Protocol, TypeAlias, cast

import numpy as np

from bayeslin._util.arrays import Array, Seed, name_array
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.density import Density, one_at_a_time
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Predictor
from bayeslin.inference.proposals import AnyProposal, InitialProposal


class OwnCoordinates(Protocol):
    """Coordinates z that a model chooses for NUTS. Its twin's `target` is given them."""

    def posterior(self, z: Array, stats: Mapping[str, Array]) -> SampledPosterior:
        """From chains of z to chains in working coordinates."""


Whitening: TypeAlias = Sequence[GaussianPosterior] | OwnCoordinates


class Description(ABC):
    """A model, its prior and its training rows, in unconstrained working coordinates."""

    # The module that writes this model in PyMC.
    twin: ClassVar[str]
    # Whether its predictor is made of the training rows anyway, so a posterior may hold them too.
    keeps_rows: ClassVar[bool] = False

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of working coordinates. Cheap, however large the model."""

    @abstractmethod
    def factors(self) -> Sequence[Density]:
        """The joint density of data and parameters, as independent pieces in coordinate order."""

    @abstractmethod
    def predictor(self, posterior: Posterior) -> Predictor:
        """What to keep of a fit, given its posterior in working coordinates."""

    @abstractmethod
    def statements(self) -> dict[str, str]:
        """The model in words, for a report: at least "Likelihood" and "Prior"."""

    @property
    def names(self) -> Array:
        """Of the working coordinates."""
        return name_array(name for factor in self.factors() for name in factor.names)

    def fit_by(self, method: Method, random_state: Seed) -> Fit:
        """A model with hyperparameters may call the method at several values of them."""
        return method.fit(self, random_state)

    # For NUTS.

    @property
    def sampled_size(self) -> int:
        """The number of coordinates that NUTS moves in."""
        return self.size

    def own_coordinates(self, whiten: bool) -> OwnCoordinates | None:
        """For a model whose mode is no place to whiten NUTS at."""
        return None

    # For importance sampling.

    def obstacle_to_density(self) -> str | None:
        """What `log_densities` needs and this model lacks, if anything."""
        return None

    def log_densities(self, points: Array) -> Array:
        """The log joint density at each row of `points`. A model may take them all at once."""
        factors = self.factors()
        pieces = np.split(points, np.cumsum([len(f.names) for f in factors])[:-1], axis=1)
        return np.sum(list(map(one_at_a_time, factors, pieces)), axis=0)

    @property
    def cost_per_point(self) -> float:
        """What a point costs `log_densities`, where one row's likelihood in a large array is 1."""
        return 5000.0 * len(self.factors())

    def other_proposals(self) -> Sequence[AnyProposal]:
        """What importance sampling may draw from, if it does better than its usual proposal."""
        return ()

    def initial_proposal(self) -> InitialProposal:
        """Where importance sampling starts: by default, from its one factor's Laplace fit."""
        return InitialProposal.by_laplace(*self.factors())


@dataclass(frozen=True, eq=False)
class Target:
    """A twin in the form that NUTS samples.

    `build(data)` gives a PyMC model whose only free variable is a flat vector "z", and which
    holds each array of `data` as a `pymc.Data` of that name. Targets with equal `key` share one
    compiled model, so the key covers the graph and every shape but the number of rows. The
    size of `data` stands for the cost of a gradient, in choosing how to compile.
    """

    key: Hashable
    build: Callable[[Mapping[str, Array]], Any]
    data: Mapping[str, Array]


class Twin(Protocol):
    """A module that writes a model without its NumPy density. Importing one imports PyMC."""

    def model(self, description: Any) -> Any:
        """The `pymc.Model` as a textbook would write it."""

    def target(self, description: Any, whitening: Whitening) -> Target:
        """The same posterior over z. Factor by factor, working coordinates are centre + root z."""


def twin_of(description: Description) -> Twin:
    return cast(Twin, import_module(description.twin))
