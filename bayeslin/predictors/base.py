"""What every fitted probabilistic classifier keeps."""

from abc import ABC, abstractmethod

from bayeslin.arrays import Array, Seed
from bayeslin.posterior import Posterior, SampledPosterior


class Predictor(ABC):
    """A posterior and its model, without the training rows.

    Subclasses are frozen dataclasses of arrays and plain values, so they pickle and save.
    Each `X` below comes from `Columns.read`, and may have any numeric dtype.
    """

    @property
    @abstractmethod
    def posterior(self) -> Posterior:
        """The posterior as users see it, and as a comparison measures it."""

    @property
    @abstractmethod
    def predictives(self) -> tuple[str, ...]:
        """Which of "plugin", "probit" and "integral" exist for this posterior."""

    @property
    def working_draws(self) -> SampledPosterior:
        """For a sampled posterior, its draws in the description's working coordinates."""
        raise TypeError("Only a sampled posterior has draws.")

    @property
    def has_variance(self) -> bool:
        """False where the true posterior may be too heavy-tailed for means and sds."""
        return True

    @abstractmethod
    def log_proba(self, X: Array, predictive: str) -> Array:
        """ln p(Cₖ | x), shaped (rows, classes), in bounded memory."""

    @abstractmethod
    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        """The central interval of p(Cₖ | x, θ) over the posterior, each end (rows, classes)."""

    def log_terms(self, X: Array) -> Array:
        """For a sampled posterior, what its predictive averages: (rows, classes, pooled draws).

        That is ln p(Cₖ | x, θ) for regression and ln p(x, Cₖ | θ) for generative models. The
        predictive is the average of their exponentials, normalised over classes.
        """
        raise TypeError("Only a sampled posterior has draws to average over.")

    @abstractmethod
    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        """ln p(Cₖ | x, θ) under n draws of θ from the posterior: (rows, classes, n)."""

    def boundary(self) -> tuple[Array, Array] | None:
        """The plug-in `(coef_, intercept_)`, or None where the boundary is not linear in x."""
        return None
