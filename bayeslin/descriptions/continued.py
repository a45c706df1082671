"""Regression on a further batch of rows: the last posterior is the next prior (§3.3.1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import chdtri

from bayeslin.arrays import Array
from bayeslin.descriptions.blocked import BlockedRegression, Quadratic
from bayeslin.messages import warn
from bayeslin.posterior import GaussianPosterior


@dataclass(frozen=True, eq=False)
class ContinuedRegression(BlockedRegression):
    """`earlier` stands in for `prior` and for all earlier rows. It ties the classes together."""

    earlier: GaussianPosterior

    def start(self) -> Array:
        return self.earlier.centre

    @cached_property
    def gaussian_prior(self) -> Quadratic:
        # A Laplace fit's root is upper triangular.
        matrix = linalg.lapack.dtrtri(self.earlier.root)[0]
        peak = np.log(np.diag(matrix)).sum() - self.size / 2 * np.log(2 * np.pi)
        return Quadratic(matrix, matrix @ self.earlier.centre, float(peak))

    def warn_if_contradicted(self, mode: Array) -> None:
        """Rows like the earlier ones move the mode no further than a draw from `earlier` lies."""
        squared = 2 * (self.gaussian_prior.peak - self.log_prior(mode))
        if squared > chdtri(self.size, 1e-9):
            warn(
                f"This batch moved the weights {np.sqrt(squared):.0f} sds from the fit so far, "
                "whose Gaussian no longer stands for the earlier rows there. The result may be "
                "far from one fit to all the rows. Shuffle the rows, or use fit."
            )

    def log_prior(self, points: Array) -> Array:
        prior = self.gaussian_prior
        return prior.peak - ((points @ prior.matrix.T - prior.offset) ** 2).sum(axis=-1) / 2
