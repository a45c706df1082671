"""Gaussian classes: linear and quadratic discriminant analysis, and their Bayesian forms."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bayeslin.arrays import Array, Seed
from bayeslin.classifiers.generative import GenerativeClassifier
from bayeslin.data.training import Training
from bayeslin.descriptions.gaussian import FullCovariance, describe_diagonal
from bayeslin.descriptions.generative import Generative
from bayeslin.families import NormalInverseWishart
from bayeslin.inference.exact import Exact
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.piecewise import PiecewiseLaplace, PiecewiseMaximum
from bayeslin.messages import listing

COVARIANCES: dict[str, Callable[..., Generative]] = {
    "shared": FullCovariance(shared=True),
    "separate": FullCovariance(shared=False),
    "diagonal": describe_diagonal,
}


class GaussianClassifier(GenerativeClassifier):
    """Each class is a Gaussian (§4.2.1).

    Parameters
    ----------
    covariance : "shared" for one matrix and a linear boundary, "separate" for a matrix per class,
        or "diagonal" for a variance per class and column.
    prior : "auto", which is weak and follows the columns, or a `NormalInverseWishart`.
    inference : "exact", "mle", "laplace", "nuts" or a `NUTS`.
    predictive : "auto", "plugin" or "integral".
    class_prior : None to learn the class shares, or a dict by label that fixes them for prediction.
    random_state : the seed of NUTS.
    """

    _methods = (Exact, PiecewiseMaximum, PiecewiseLaplace, NUTS)
    # Every method knows the rows only through their sums.
    _fits_dask = True

    def __init__(
        self,
        *,
        covariance: str = "shared",
        prior: str | NormalInverseWishart = "auto",
        inference: Any = "exact",
        predictive: str = "auto",
        class_prior: Mapping[Any, float] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.covariance = covariance
        self.prior = prior
        self.inference = inference
        self.predictive = predictive
        self.class_prior = class_prior
        self.random_state = random_state

    @property
    def _learns_in_batches(self) -> bool:
        return self._infers_by("exact")

    def _describe(self, training: Training) -> Generative:
        if not (isinstance(self.covariance, str) and self.covariance in COVARIANCES):
            raise ValueError(
                f"There is no covariance={self.covariance!r}. Choose from {listing(COVARIANCES)}."
            )
        prior = None if isinstance(self.prior, str) and self.prior == "auto" else self.prior
        if self.prior is None or not isinstance(prior, NormalInverseWishart | None):
            raise ValueError(f"prior must be 'auto' or a NormalInverseWishart, not {self.prior!r}.")
        return COVARIANCES[self.covariance](training, self._shares(training), prior)

    @property
    def means_(self) -> Array:
        """The plug-in μₖ, as (classes, columns)."""
        check_is_fitted(self)
        means = np.tile(self._predictor.blank_row, (len(self.classes_), 1))
        for part, values in self._predictor.parameters():
            means[part.classes, part.columns.ravel()] = values["mean"]
        return means

    @property
    def covariances_(self) -> Array:
        """The plug-in Σₖ, as (classes, columns, columns), whichever form they take."""
        covariances = np.zeros((len(self.means_), self.n_features_in_, self.n_features_in_))
        for part, values in self._predictor.parameters():
            kept = part.columns.ravel()
            if "covariance" in values:
                covariances[part.classes, kept[:, None], kept] = values["covariance"]
            else:
                covariances[:, kept, kept] = values["variance"]
        return covariances
