"""The von Mises and von Mises–Fisher families (§2.3.8).

θ = λ is the mean direction times the concentration κ. So θ is an ordinary vector: nothing wraps
round, and the log likelihood is concave.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import stats
from scipy.special import gammaln, ive, logsumexp, xlogy

from bayeslin._util.arrays import Array, diagonal_matrices
from bayeslin.generative.families.distributions import DensityKernel
from bayeslin.generative.families.exponential_family import REALS, Domain
from bayeslin.generative.families.gamma_beta import SLACK, NonconjugateFamily
from bayeslin.generative.families.priors import WIDTH, NormalPrior, setting
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics


def log_bessel(order: float, kappa: Array) -> Array:
    """ln(κ^−order e^−κ I_order(κ)), which is finite from κ = 0 up."""
    # SciPy's function ends at a κ of 10⁹. From 10⁸, its expansion in 1/κ needs only one term.
    far = np.maximum(kappa, 1e8)
    expanded = np.exp((0.25 - order**2) / (2 * far)) / np.sqrt(2 * np.pi * far)
    scaled = np.where(kappa < far, ive(order, kappa), expanded)
    tiny = (scaled < 1e-250) | (kappa == 0)
    logs = np.log(np.where(tiny, 1, scaled)) - xlogy(order, np.where(tiny, 1, kappa))
    if tiny.any():
        # With many dimensions I underflows, so its series is summed in logarithms.
        small = kappa[tiny]
        largest = (np.hypot(order, small.max()) - order) / 2
        k = np.arange(int(largest + 10 * np.sqrt(largest)) + 20)
        terms = xlogy(2 * k, small[:, None] / 2) - gammaln(k + 1) - gammaln(k + order + 1)
        logs[tiny] = logsumexp(terms, axis=1) - order * np.log(2) - small
    return logs


@dataclass(frozen=True, eq=False)
class IndependentNormals(DensityKernel):
    """A normal prior on each component of θ, with mean `centre` and sd `spread`."""

    centre: Array
    spread: Array

    def value(self, theta: Array) -> Array:
        return -(((theta - self.centre) / self.spread) ** 2).sum(axis=-1) / 2

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        return (self.centre - theta) / self.spread**2, diagonal_matrices(self.spread**-2)

    def start(self) -> Array:
        return self.centre

    def log_normaliser(self) -> Array:
        return np.log(np.sqrt(2 * np.pi) * self.spread).sum(axis=1)


class VonMisesFisher(NonconjugateFamily):
    """Von Mises–Fisher distribution of a unit vector over a block of columns.

    The density is proportional to exp(λᵀx), where λ is κ times the mean direction.

    Parameters
    ----------
    prior : "auto" or NormalPrior, default="auto"
        The prior on λ. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.VonMisesFisher())
    >>> model.fit([[1, 0], [0.8, 0.6], [0, 1], [-0.6, 0.8]], [0, 0, 1, 1]).predict([[0, 1]])
    array([1])
    """

    name = "von_mises_fisher"
    support = Domain("vectors of length 1", lambda x: abs(np.linalg.norm(x, axis=-1) - 1) <= SLACK)
    prior_type = NormalPrior
    coordinates: ClassVar[tuple[str, ...]] = ("kappa × direction",)
    is_vector = True
    # With less, rounding swamps the curvature along λ.
    least_dispersion = 2e-8

    def u(self, x: Array) -> Array:
        return x / np.linalg.norm(x, axis=-1, keepdims=True)

    def log_g(self, theta: Array) -> Array:
        half, kappa = theta.shape[-1] / 2, np.linalg.norm(theta, axis=-1)
        return -half * np.log(2 * np.pi) - log_bessel(half - 1, kappa) - kappa

    def parameters(self, theta: Array) -> dict[str, Array]:
        kappa = np.linalg.norm(theta, axis=-1)
        return {"direction": theta / np.where(kappa > 0, kappa, 1)[..., None], "kappa": kappa}

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        def draw(natural: Array) -> Array:
            if kappa := np.linalg.norm(natural):
                return stats.vonmises_fisher.rvs(natural / kappa, kappa, random_state=rng)[0]
            return stats.uniform_direction.rvs(len(natural), random_state=rng)

        return np.reshape([draw(row) for row in theta.reshape(-1, theta.shape[-1])], theta.shape)

    def dispersion(self, average: Array) -> Array:
        return 1 - (average**2).sum(axis=1)

    def guess(self, average: Array, dispersion: Array) -> Array:
        return average * ((average.shape[1] - 1) / dispersion + 1)[:, None]

    def magnitude(self, theta: Array) -> Array:
        return np.linalg.norm(theta, axis=1, keepdims=True)

    def prior_for(self, sums: SufficientStatistics) -> DensityKernel:
        size = sums.totals.shape[-1]
        if self.has_default_prior:
            # No direction is favoured, and κ² is about WIDTH times what classes typically have.
            kappa = (size - 1) / self.typical_dispersion(sums) + 1
            length = self.widened_magnitudes(np.sqrt(WIDTH) * kappa[:, None], sums)
            mean, sd = np.zeros(size), (length / np.sqrt(size)).repeat(size, axis=1)
        else:
            mean = setting(self.prior, "mean", size, positive=False)
            sd = setting(self.prior, "sd", size)
        return IndependentNormals(sums.by_group(mean), sums.by_group(sd))

    def derivatives(self, theta: Array, average: Array) -> tuple[Array, Array]:
        order, kappa = theta.shape[1] / 2 - 1, np.linalg.norm(theta, axis=1)
        logs = [log_bessel(order + step, kappa)[:, None] for step in range(3)]
        # E[x] = first λ and E[xxᵀ] = first I + second λλᵀ.
        first, second = np.exp(logs[1] - logs[0]), np.exp(logs[2] - logs[0])
        # The variance along λ is what little is left of those. Far out, its series takes over.
        far = np.maximum(kappa, 1)[:, None]
        series = (order + 0.5) * (1 - (order - 0.5) / far) / far**2
        bend = np.where(far > 1e4 * (1 + order), (series - first) / far**2, second - first**2)
        along = (bend * theta)[:, :, None] * theta[:, None, :]
        return average - first * theta, first[:, :, None] * np.eye(theta.shape[1]) + along


class VonMises(VonMisesFisher):
    """Von Mises distribution of an angle in radians (2.179), with concentration κ.

    Parameters
    ----------
    prior : "auto" or NormalPrior, default="auto"
        The prior on κ (cos, sin) of the mean angle. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.VonMises(), inference="mle")
    >>> model.fit([[0], [1], [2], [3]], [0, 0, 1, 1]).parameters_.round(2)
       angle[x0]  kappa[x0]
    0        0.5       4.41
    1        2.5       4.41
    """

    name = "von_mises"
    support = REALS
    coordinates = ("kappa cos", "kappa sin")
    statistics = ("cos x", "sin x")
    is_vector = False

    def warning(self, x: Array) -> str | None:
        # Two turns allow for angles that were shifted and not wrapped.
        wide = np.any(np.abs(x) > 4 * np.pi)
        return "takes radians, but some angles pass two turns: are they degrees?" if wide else None

    def u(self, x: Array) -> Array:
        return np.stack([np.cos(x), np.sin(x)], axis=-1)

    def parameters(self, theta: Array) -> dict[str, Array]:
        cos, sin = theta[..., 0], theta[..., 1]
        return {"angle": np.arctan2(sin, cos), "kappa": np.hypot(cos, sin)}

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.vonmises(*self.parameters(theta).values())
