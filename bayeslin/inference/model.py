"""What an inference method may ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from bayeslin._util.arrays import Array, name_array
from bayeslin.inference.density import Density, one_at_a_time
from bayeslin.inference.initial_proposal import InitialProposal
from bayeslin.inference.leave_one_out import RowScores, by_cavities
from bayeslin.inference.mode_mixture import ModeMixture
from bayeslin.inference.posterior import DrawnPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Predictor

if TYPE_CHECKING:
    from bayeslin.inference.auto import Ladder
    from bayeslin.inference.proposals import AnyProposal
    from bayeslin.inference.sites import LatentGaussian


class OwnCoordinates(Protocol):
    """Coordinates z that a model chooses for NUTS. Its twin's `target` is given them."""

    def posterior(self, z: Array, stats: Mapping[str, Array]) -> SampledPosterior:
        """From chains of z to chains in working coordinates."""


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

    @property
    def sampled_size(self) -> int:
        """The number of coordinates that NUTS moves in."""
        return self.size

    def own_coordinates(self, whiten: bool) -> OwnCoordinates | None:
        """For a model whose mode is no place to whiten NUTS at."""
        return None

    @property
    def caveat_on_loo(self) -> str | None:
        """Why leaving out one row may not be the test that a user expects."""
        return None

    def refuse_if_too_large_to_judge(self) -> None:
        """For a model whose compared parameters can far outnumber those that are sampled."""
        return None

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

    def scores_by_cavities(self, fit: Predictor) -> RowScores | None:
        """For `loo`: each row's score without sampling, where EP serves."""
        return None if self.obstacle_to_sites() else by_cavities(self.latent_gaussian())

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        """For `loo`: ln p(t | θ) of one copy of each row, as (rows, points), run by run."""
        raise TypeError("This model has no likelihood row by row.")

    def log_likelihood_given_others(self, points: Array) -> Iterator[Array] | None:
        """The same, row by row, with what only that row informs integrated out, if it can be."""
        return None

    def other_proposals(self) -> Sequence["AnyProposal"]:
        """What importance sampling may draw from, if it does better than its usual proposal."""
        return ()

    def initial_proposal(self) -> InitialProposal:
        """Where importance sampling starts: by default, from the Laplace fit."""
        return InitialProposal.by_laplace(self.factors())

    def ladder(self) -> "Ladder":
        """What `inference="auto"` tries."""
        raise TypeError("This model offers no automatic choice.")

    def obstacle_to_sites(self) -> str | None:
        """What `latent_gaussian` needs and this model lacks, if anything."""
        return "scores that are Gaussian under the prior"

    def latent_gaussian(self, every_row: bool = True) -> "LatentGaussian":
        """The model as EP and the variational bound see it, if there is no obstacle.

        EP does not need `every_row` to have a site of its own.
        """
        raise TypeError(f"Sites need {self.obstacle_to_sites()}.")

    def visited_modes(self, draws: DrawnPosterior) -> ModeMixture | None:
        """The modes, if there are several, and how these draws in working coordinates share out."""
        return None
