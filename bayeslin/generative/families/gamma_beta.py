"""The gamma, chi-squared, inverse Gaussian, Dirichlet and beta families.

None has a practical conjugate prior, so their fits need Newton's method. θ holds the logarithms
of positive parameters, each under a gamma prior.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import digamma, gammaln, logsumexp, softmax

from bayeslin._util.arrays import Array, diagonal_matrices
from bayeslin.generative.families.conjugate import log_gamma_draws, trigamma
from bayeslin.generative.families.distributions import DensityKernel
from bayeslin.generative.families.exponential_family import LARGEST_COUNT, POSITIVE, Domain, Family
from bayeslin.generative.families.poisson_exponential import gamma_prior
from bayeslin.generative.families.priors import WIDTH, GammaPrior, widened
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics, ratio

# How far a row's sum, or its length, may stray from 1 through rounding in the user's file.
SLACK = 1e-3


class NonconjugateFamily(Family[SufficientStatistics, DensityKernel]):
    """A family with no conjugate prior.

    In its methods, `average` is the mean of u(x) over a group's rows, as (groups, statistics).
    """

    prior_type: ClassVar[type] = GammaPrior
    support = POSITIVE
    is_conjugate = False
    # A shape is about 1/dispersion.
    least_dispersion: ClassVar[float] = 1 / LARGEST_COUNT

    @abstractmethod
    def dispersion(self, average: Array) -> Array:
        """A measure of spread with no units, which is zero only if the rows are all the same."""

    @abstractmethod
    def guess(self, average: Array, dispersion: Array) -> Array:
        """A starting point for Newton's method, near the maximum-likelihood θ."""

    @abstractmethod
    def derivatives(self, theta: Array, average: Array) -> tuple[Array, Array]:
        """The gradient and the negative Hessian of λᵀ average + ln g, in θ."""

    def likelihood(self, sums: SufficientStatistics) -> "NonconjugateLikelihood":
        # A class with no rows borrows the overall average, to which its count gives no weight.
        count = sums.count[..., None]
        average = np.where(count > 0, ratio(sums.totals, count), sums.overall())
        return NonconjugateLikelihood(self, count.ravel(), average.reshape(count.size, -1))

    def typical_dispersion(self, sums: SufficientStatistics) -> Array:
        """Each feature's dispersion within classes."""
        each = self.dispersion(self.likelihood(sums).average).reshape(sums.count.shape)
        # A tenth of a row of the overall dispersion serves where classes have one row each.
        floor = np.minimum(self.dispersion(sums.overall()), 1) / WIDTH
        summed = (sums.count * each).sum(axis=0) + floor
        return np.maximum(summed / sums.count.sum(axis=0), self.least_dispersion)

    def magnitude(self, theta: Array) -> Array:
        """The positive quantities, such as exp θ, to which the default prior is scaled."""
        return np.exp(theta)

    def widened_magnitudes(self, usual: Array, sums: SufficientStatistics) -> Array:
        """The `usual` magnitudes, raised to any class's own estimate that is larger."""
        likelihood, shape = self.likelihood(sums), (*sums.count.shape, -1)
        rows = likelihood.count * ~likelihood.unbounded()
        own = self.magnitude(likelihood.start())
        return widened(usual, own.reshape(shape), rows.reshape(shape))

    def prior_for(self, sums: SufficientStatistics) -> DensityKernel:
        typical = self.guess(sums.overall(), self.typical_dispersion(sums))
        usual = WIDTH * self.magnitude(typical)
        return gamma_prior(self, self.widened_magnitudes(usual, sums), sums)


@dataclass(frozen=True, eq=False)
class NonconjugateLikelihood(DensityKernel):
    """The likelihood g(λ)ᴺ exp(λᵀ Σ u(x)) (2.227) of a family with no conjugate prior."""

    is_conjugate = False

    family: NonconjugateFamily
    count: Array
    average: Array

    def value(self, theta: Array) -> Array:
        weighed = (self.family.natural(theta) * self.average).sum(axis=-1)
        return self.count * (weighed + self.family.log_g(theta))

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        gradient, precision = self.family.derivatives(theta, self.average)
        return self.count[:, None] * gradient, self.count[:, None, None] * precision

    def start(self) -> Array:
        dispersion = np.maximum(self.family.dispersion(self.average), self.family.least_dispersion)
        return self.family.guess(self.average, dispersion)

    def unbounded(self) -> Array:
        is_even = self.family.dispersion(self.average) < self.family.least_dispersion
        return (self.count == 0) | is_even


class Gamma(NonconjugateFamily):
    """Gamma distribution of a positive number: Gam(x | a, a/μ) (2.146), with shape a and mean μ.

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on the shape, then the mean. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Gamma(), inference="mle")
    >>> model.fit([[1], [3], [4], [8]], [0, 0, 1, 1]).parameters_.round(2)
       shape[x0]  mean[x0]
    0       3.63       2.0
    1       8.65       6.0
    """

    name = "gamma"
    coordinates = ("log shape", "log mean")
    statistics = ("ln x", "x")

    def u(self, x: Array) -> Array:
        return np.stack([np.log(x), x], axis=-1)

    def natural(self, theta: Array) -> Array:
        return np.stack([np.expm1(theta[..., 0]), -np.exp(theta[..., 0] - theta[..., 1])], axis=-1)

    def log_g(self, theta: Array) -> Array:
        shape = np.exp(theta[..., 0])
        return shape * (theta[..., 0] - theta[..., 1]) - gammaln(shape)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        logs = log_gamma_draws(np.exp(theta[..., 0]), 1, rng)[0] + theta[..., 1] - theta[..., 0]
        return np.maximum(np.exp(logs), np.finfo(float).tiny)

    def dispersion(self, average: Array) -> Array:
        return np.log(average[:, 1]) - average[:, 0]

    def guess(self, average: Array, dispersion: Array) -> Array:
        return np.log(np.column_stack([0.5 / dispersion, average[:, 1]]))

    def derivatives(self, theta: Array, average: Array) -> tuple[Array, Array]:
        log_shape, log_mean = theta.T
        shape, relative = np.exp(log_shape), average[:, 1] / np.exp(log_mean)
        by_mean = shape * (relative - 1)
        by_shape = shape * (log_shape - digamma(shape) + average[:, 0] - log_mean) - by_mean
        curvature = shape * (shape * trigamma(shape) - 1) - by_shape
        precision = np.array([[curvature, -by_mean], [-by_mean, shape * relative]])
        return np.column_stack([by_shape, by_mean]), precision.T


class ChiSquared(NonconjugateFamily):
    """Chi-squared distribution of a positive number: Gam(x | ν/2, ½), with ν degrees of freedom.

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on ν. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.ChiSquared(), inference="mle")
    >>> model.fit([[1], [3], [4], [8]], [0, 0, 1, 1]).parameters_.round(2)
       df[x0]
    0    2.65
    1    6.63
    """

    name = "chisquared"
    coordinates = ("log df",)
    statistics = ("ln x",)

    def u(self, x: Array) -> Array:
        return np.log(x)[..., None]

    def log_h(self, x: Array) -> Array:
        return -x / 2

    def natural(self, theta: Array) -> Array:
        return np.exp(theta) / 2 - 1

    def log_g(self, theta: Array) -> Array:
        half = np.exp(theta[..., 0]) / 2
        return -half * np.log(2) - gammaln(half)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return np.maximum(rng.chisquare(np.exp(theta[..., 0])), np.finfo(float).tiny)

    def events(self, sums: SufficientStatistics) -> Array:
        return -2 * sums.log_h

    def dispersion(self, average: Array) -> Array:
        # The mean sets the spread, so even one row has a maximum.
        return np.ones(len(average))

    def guess(self, average: Array, dispersion: Array) -> Array:
        return np.logaddexp(average, 0)

    def derivatives(self, theta: Array, average: Array) -> tuple[Array, Array]:
        half = np.exp(theta) / 2
        gradient = half * (average - np.log(2) - digamma(half))
        return gradient, diagonal_matrices(half**2 * trigamma(half) - gradient)


class InverseGaussian(NonconjugateFamily):
    """Inverse Gaussian (Wald) distribution of a positive number, with shape φ and mean μ.

    The density is √(φμ / 2πx³) exp(−φ(x − μ)² / 2μx). So φ has no units: it is the usual λ/μ.

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on the shape, then the mean. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.InverseGaussian(), inference="mle")
    >>> model.fit([[1], [3], [4], [8]], [0, 0, 1, 1]).parameters_.round(2)
       shape[x0]  mean[x0]
    0        3.0       2.0
    1        8.0       6.0
    """

    name = "inverse_gaussian"
    coordinates = ("log shape", "log mean")
    statistics = ("x", "1/x")

    def u(self, x: Array) -> Array:
        return np.stack([x, 1 / x], axis=-1)

    def log_h(self, x: Array) -> Array:
        return -(np.log(2 * np.pi) + 3 * np.log(x)) / 2

    def natural(self, theta: Array) -> Array:
        return -np.exp(theta[..., :1] + [-1, 1] * theta[..., 1:]) / 2

    def log_g(self, theta: Array) -> Array:
        return theta.sum(axis=-1) / 2 + np.exp(theta[..., 0])

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return np.exp(theta[..., 1]) * rng.wald(1.0, np.exp(theta[..., 0]))

    def dispersion(self, average: Array) -> Array:
        return average.prod(axis=1) - 1

    def guess(self, average: Array, dispersion: Array) -> Array:
        return np.log(np.column_stack([1 / dispersion, average[:, 0]]))

    def derivatives(self, theta: Array, average: Array) -> tuple[Array, Array]:
        above, below = (-self.natural(theta) * average).T
        misfit = above + below - np.exp(theta[:, 0])
        gradient = 0.5 + np.column_stack([-misfit, above - below])
        return gradient, np.array([[misfit, below - above], [below - above, above + below]]).T


class Dirichlet(NonconjugateFamily):
    """Dirichlet distribution of positive proportions over a block of columns (2.38).

    The density is Γ(Σα) ∏ xₗ^(αₗ − 1) / Γ(αₗ).

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on each α. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Dirichlet())
    >>> X = [[0.1, 0.9], [0.3, 0.7], [0.6, 0.4], [0.8, 0.2]]
    >>> model.fit(X, [0, 0, 1, 1]).predict([[0.7, 0.3]])
    array([1])
    """

    name = "dirichlet"
    support = Domain(
        "positive shares that sum to 1",
        lambda x: (x > 0).all(axis=-1) & (np.abs(x.sum(axis=-1) - 1) <= SLACK),
    )
    coordinates: ClassVar[tuple[str, ...]] = ("log alpha",)
    statistics: ClassVar[tuple[str, ...]] = ("ln x",)
    is_vector = True

    def u(self, x: Array) -> Array:
        return np.log(x / x.sum(axis=-1, keepdims=True))

    def natural(self, theta: Array) -> Array:
        return np.expm1(theta)

    def log_g(self, theta: Array) -> Array:
        alpha = np.exp(theta)
        return gammaln(alpha.sum(axis=-1)) - gammaln(alpha).sum(axis=-1)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        shares = softmax(log_gamma_draws(np.exp(theta), 1, rng)[0], axis=-1)
        return np.maximum(shares, np.finfo(float).tiny)

    def dispersion(self, average: Array) -> Array:
        return -logsumexp(average, axis=1)

    def guess(self, average: Array, dispersion: Array) -> Array:
        total = (average.shape[1] - 1) / (2 * dispersion[:, None])
        return np.log(total * softmax(average, axis=1) + 0.25)

    def magnitude(self, theta: Array) -> Array:
        # A share that is small overall may be the largest in one class.
        return np.broadcast_to(np.exp(theta).sum(axis=1, keepdims=True), theta.shape)

    def derivatives(self, theta: Array, average: Array) -> tuple[Array, Array]:
        alpha = np.exp(theta)
        total = alpha.sum(axis=1, keepdims=True)
        gradient = alpha * (digamma(total) - digamma(alpha) + average)
        together = (trigamma(total) * alpha)[:, :, None] * alpha[:, None, :]
        return gradient, diagonal_matrices(alpha**2 * trigamma(alpha) - gradient) - together


class Beta(Dirichlet):
    """Beta distribution of a number strictly between 0 and 1: Beta(x | a, b) (2.13).

    Parameters
    ----------
    prior : "auto" or GammaPrior, default="auto"
        The prior on a, then b. "auto" is weak, and scaled to the data.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family=bl.families.Beta(), inference="mle")
    >>> model.fit([[0.1], [0.4], [0.6], [0.9]], [0, 0, 1, 1]).parameters_.round(2)
       a[x0]  b[x0]
    0   1.92   5.80
    1   5.80   1.92
    """

    name = "beta"
    support = Domain("numbers strictly between 0 and 1", lambda x: (x > 0) & (x < 1), filler=0.5)
    coordinates = ("log a", "log b")
    statistics = ("ln x", "ln(1 − x)")
    is_vector = False

    def u(self, x: Array) -> Array:
        return np.stack([np.log(x), np.log1p(-x)], axis=-1)

    def sample(self, theta: Array, rng: np.random.Generator) -> Array:
        return np.minimum(super().sample(theta, rng)[..., 0], np.nextafter(1, 0))
