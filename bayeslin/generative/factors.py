"""The factors of the joint density p(x, Cₖ), and the first of them, p(Cₖ)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.generative.families.conjugate import DirichletDistribution, log_shares
from bayeslin.generative.families.distributions import GaussianDistribution, sobol_normals

MOST_DRAWS = 4096
# Fewer draws are taken of a model so large that they would pass this many numbers.
DRAW_CELLS = 2**25
# Multiplied out, (x − μ)²/σ² is a fast matrix product. But terms past this size cancel its digits.
LARGEST_TERM = 1e9


class BlockScorer(NamedTuple):
    """A function that scores a block of X, and the numbers that it holds per row while it runs."""

    score: Callable[[Array], Array]
    width: int

    def averaged(self) -> "BlockScorer":
        """For log densities with a last axis of draws, the log of their average."""
        return BlockScorer(lambda X: log_average(self.score(X)), self.width)


def draw_count(parameters: int) -> int:
    """How many draws to average over: a power of two, as a Sobol sequence needs."""
    return int(np.clip(2 ** np.floor(np.log2(DRAW_CELLS / parameters)), 256, MOST_DRAWS))


def log_average(terms: Array, weights: Array | None = None) -> Array:
    """ln of the average of exp(terms) along the last axis. It overwrites `terms`."""
    shape, terms = terms.shape[:-1], terms.reshape(-1, terms.shape[-1])
    top = np.nan_to_num(terms.max(axis=-1, keepdims=True))
    np.exp(np.subtract(terms, top, out=terms), out=terms)
    average = terms.mean(axis=-1) if weights is None else terms @ weights
    return (top[:, 0] + np.log(average)).reshape(shape)


@dataclass(frozen=True, eq=False)
class JointFactor(Stored, ABC):
    """One factor of p(x, Cₖ), with parameters of its own. `labels` name all the classes."""

    labels: tuple[str, ...]

    @property
    def classes(self) -> slice:
        """The classes that this factor scores."""
        return slice(0, len(self.labels))

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """θ's groups, and the parameters in each."""

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @abstractmethod
    def names(self) -> list[str]: ...

    def units(self) -> tuple[Array, Array]:
        """The offsets and factors that take θ, flattened, to the user's units."""
        return np.zeros(self.size), np.ones(self.size)

    def working(self, theta: Array) -> Array:
        """θ in the coordinates of this factor's likelihood and prior."""
        return theta

    def check(self, X: Array, positions: Sequence[int] | Array) -> None:
        """Refuse values that this factor cannot score. `positions` number X's rows for the user."""

    @abstractmethod
    def likelihood(self, sums: Any) -> tuple[Any, Array]:
        """From sufficient statistics, the likelihood's kernel and each group's Σ ln h(x)."""

    @abstractmethod
    def scorer(self, theta: Array) -> BlockScorer:
        """ln p(x | Cₖ, θ) as (rows, classes, draws), for θ as (draws, groups, parameters)."""

    @abstractmethod
    def exact_scorer(self, posterior: Any) -> BlockScorer:
        """ln ∫ p(x | Cₖ, θ) p(θ | data) dθ as (rows, classes), for a conjugate posterior."""

    def gaussian_scorer(self, posterior: GaussianDistribution) -> BlockScorer:
        """The same for a Gaussian over θ, by quasi-Monte Carlo."""
        size = posterior.root.shape[-1]
        return self.scorer(posterior.at(sobol_normals(draw_count(size), size))).averaged()

    @abstractmethod
    def boundary(self, theta: Array, width: int) -> tuple[Array, Array] | None:
        """Each class's weights on X's `width` columns and its offset, if the score is linear."""

    def fill(self, X: Array, labels: Array, theta: Array, rng: np.random.Generator) -> None:
        """Draw this factor's columns of X, for each row's class and each row's own θ."""

    def why_no_maximum(self, likelihood: Any) -> str | None:
        """In words, what leaves this factor's likelihood without a maximum, if anything does."""
        return None


@dataclass(frozen=True, eq=False)
class ClassProbabilities(JointFactor):
    """The class probabilities p(Cₖ). If `fixed` is given, predictions use it instead."""

    fixed: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.labels) - 1

    def names(self) -> list[str]:
        return [f"logit share[{label} vs {self.labels[0]}]" for label in self.labels[1:]]

    def logs(self, theta: Array) -> Array:
        learnt = log_shares(theta[..., 0, :])
        return learnt if self.fixed is None else np.broadcast_to(np.log(self.fixed), learnt.shape)

    def likelihood(self, sums: Array) -> tuple[DirichletDistribution, Array]:
        return DirichletDistribution(sums[None]), np.zeros(1)

    def scorer(self, theta: Array) -> BlockScorer:
        return _for_every_row(self.logs(theta).T)

    def exact_scorer(self, posterior: DirichletDistribution) -> BlockScorer:
        # In these coordinates the mode is at the expected shares.
        return _for_every_row(self.logs(posterior.start()))

    def gaussian_scorer(self, posterior: GaussianDistribution) -> BlockScorer:
        theta = posterior.at(sobol_normals(MOST_DRAWS, posterior.root.shape[-1]))
        return _for_every_row(np.log(np.exp(self.logs(theta)).mean(axis=0)))

    def boundary(self, theta: Array, width: int) -> tuple[Array, Array]:
        return np.zeros((len(self.labels), width)), self.logs(theta)


def _for_every_row(logs: Array) -> BlockScorer:
    return BlockScorer(lambda X: np.broadcast_to(logs, (X.shape[0], *logs.shape)), logs.size)
