"""Gaussian classes: linear and quadratic discriminant analysis, and their Bayesian forms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import chosen
from bayeslin.classifiers.generative import GenerativeClassifier
from bayeslin.data.training import Training
from bayeslin.generative.assembly import describe_gaussians
from bayeslin.generative.families.catalogue import NormalInverseWishart
from bayeslin.generative.methods import Exact, SubmodelLaplace, SubmodelMLE
from bayeslin.generative.model import GenerativeModel
from bayeslin.inference.nuts import NUTS

COVARIANCES = ("shared", "separate", "diagonal")


class GaussianClassifier(GenerativeClassifier):
    """Bayesian linear or quadratic discriminant analysis: each class is a Gaussian (§4.2.1).

    Parameters
    ----------
    covariance : {"shared", "separate", "diagonal"}, default="shared"
        One matrix for all classes, which gives a linear boundary; a matrix per class; or a
        variance per class and column.
    prior : "auto" or NormalInverseWishart, default="auto"
        The prior on the means and covariances. "auto" is weak, and scaled to the columns.
    inference : {"exact", "mle", "laplace", "nuts"} or NUTS, default="exact"
        How the posterior is found. "exact" is the conjugate update.
    predictive, class_prior, random_state : as in GenerativeClassifier

    Attributes
    ----------
    classes_ : as in Classifier
    means_ : ndarray of shape (n_classes, n_features)
        The class means.
    covariances_ : ndarray of shape (n_classes, n_features, n_features)
        The class covariances, as full matrices under every `covariance`.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The weights of the scores, in X's units. Only for a shared covariance.
    intercept_, posterior_, inference_, log_evidence_ : as in GenerativeClassifier
    converged_, n_iter_ : as in GenerativeClassifier
    n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> fit = bl.GaussianClassifier().fit(X, y)
    >>> fit.score(X, y)
    0.98
    >>> fit.means_[0].round(1)
    array([5. , 3.4, 1.5, 0.2])
    """

    _methods = (Exact, SubmodelMLE, SubmodelLaplace, NUTS)
    # Every method needs only sufficient statistics, which Dask can add up.
    _fits_dask = True

    def __init__(
        self,
        *,
        covariance: str = "shared",
        prior: str | NormalInverseWishart = "auto",
        inference: str | NUTS = "exact",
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

    def _describe(self, training: Training) -> GenerativeModel:
        chosen("covariance", self.covariance, dict.fromkeys(COVARIANCES))
        prior = None if isinstance(self.prior, str) and self.prior == "auto" else self.prior
        if self.prior is None or not isinstance(prior, NormalInverseWishart | None):
            raise ValueError(f"prior must be 'auto' or a NormalInverseWishart, not {self.prior!r}.")
        return describe_gaussians(training, self._shares(training), prior, self.covariance)

    @property
    def means_(self) -> Array:
        """The class means μₖ at the posterior mean, of shape (n_classes, n_features)."""
        means = np.tile(self._predictor.blank_row, (len(self.classes_), 1))
        for part, values in self._predictor.parameters():
            means[part.classes, part.columns.ravel()] = values["mean"]
        return means

    @property
    def covariances_(self) -> Array:
        """Each Σₖ at the posterior mean, of shape (n_classes, n_features, n_features)."""
        covariances = np.zeros((len(self.means_), self.n_features_in_, self.n_features_in_))
        for part, values in self._predictor.parameters():
            kept = part.columns.ravel()
            if "covariance" in values:
                covariances[part.classes, kept[:, None], kept] = values["covariance"]
            else:
                covariances[:, kept, kept] = values["variance"]
        return covariances
