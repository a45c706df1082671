"""Logistic, softmax and probit regression (§4.3, §4.5)."""

from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Seed
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier
from bayeslin.data.columns import Accepts
from bayeslin.data.design import Design, feature_names
from bayeslin.data.training import Training
from bayeslin.descriptions.regression import Regression
from bayeslin.inference.base import Method, choose_method
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.point_estimates import MaximumLikelihood, MaximumPosterior
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit
from bayeslin.likelihoods.softmax import Softmax
from bayeslin.messages import listing, warn
from bayeslin.priors import GaussianPrior, WeightPrior

# The "auto" prior's sds, in logits, on standardised columns.
INTERCEPT_SD = 5.0
COEFFICIENT_SD = 2.5
MAX_WEIGHTS = 20_000


class RegressionClassifier(ProbabilisticClassifier):
    _accepts = Accepts(categories=True)
    _variable = "w"
    _methods: ClassVar[tuple[type[Method], ...]]

    def __init__(
        self,
        *,
        prior: Any = "auto",
        inference: Any = "laplace",
        predictive: str = "auto",
        fit_intercept: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.prior = prior
        self.inference = inference
        self.predictive = predictive
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def _likelihood(self, classes: int, gaussian_prior: bool) -> Likelihood:
        raise NotImplementedError

    def _describe(self, training: Training) -> Regression:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        intercept = bool(self.fit_intercept)
        terms = intercept + len(feature_names(training.columns))
        method = choose_method(self.inference, self._methods, type(self).__name__)
        gaussian = isinstance(self.prior, str | GaussianPrior) or method.name == "mle"
        likelihood = self._likelihood(len(training.classes), gaussian)
        _refuse_too_many(terms * (len(training.classes) - 1))
        prior = self._prior(likelihood, intercept, terms)

        # A prior on the columns as given still means something on a constant one.
        design = Design.learn(training.columns, training.rows, intercept, not prior.standardize)
        if design.width == 0:
            raise ValueError("Every column is zero and fit_intercept is False: nothing to fit.")
        if design.left_out:
            warn(f"Constant columns say nothing, and are left out: {listing(design.left_out)}.")
        kept = np.append(np.arange(int(intercept)), design.kept + intercept)
        return Regression(
            likelihood, prior.restricted(terms, kept), design, training.classes, training.rows
        )

    def _prior(self, likelihood: Likelihood, intercept: bool, terms: int) -> WeightPrior:
        if isinstance(self.prior, WeightPrior):
            return self.prior
        if not (isinstance(self.prior, str) and self.prior == "auto"):
            raise ValueError(
                f"prior must be 'auto', a GaussianPrior or a StudentTPrior, not {self.prior!r}."
            )
        sd = np.where(np.arange(terms) < intercept, INTERCEPT_SD, COEFFICIENT_SD)
        return GaussianPrior(0.0, (sd / likelihood.logits_per_unit) ** 2, standardize=True)


class LogisticRegression(RegressionClassifier):
    """Bayesian logistic regression, and softmax regression past two classes.

    Parameters
    ----------
    prior
        "auto" is N(0, 2.5²) on each standardised column's coefficient and N(0, 5²) on the
        intercept. Or a `GaussianPrior` or `StudentTPrior`.
    inference
        "laplace", "mle", "map", "nuts" or a `NUTS` with settings.
    predictive
        "plugin", "probit" (the κ formula) or "integral". "auto" is the plug-in for point
        estimates and otherwise the integral.
    fit_intercept
        Without an intercept, columns are scaled but not centred.
    random_state
        The seed of NUTS and of `to_arviz`.
    """

    _methods = (Laplace, MaximumLikelihood, MaximumPosterior, NUTS)

    def _likelihood(self, classes: int, gaussian_prior: bool) -> Likelihood:
        return Logistic() if classes == 2 else Softmax(classes, all_scores=not gaussian_prior)


class ProbitRegression(RegressionClassifier):
    """Bayesian probit regression for two classes.

    It takes `LogisticRegression`'s arguments. The "auto" prior's sds are divided by 1.6, and
    the "probit" predictive is exact for a Gaussian posterior.
    """

    _methods = (Laplace, MaximumLikelihood, MaximumPosterior, NUTS)

    def _likelihood(self, classes: int, gaussian_prior: bool) -> Likelihood:
        if classes > 2:
            raise ValueError(
                f"Only binary classification is supported by ProbitRegression, and y has {classes} "
                "classes. Use OneVsRest(ProbitRegression()), or LogisticRegression for softmax."
            )
        return Probit()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _refuse_too_many(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"This model has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}: their "
            f"covariance alone would take {8 * weights**2 / 1e9:,.1f} GB of memory. Use fewer "
            "columns or category levels, or NaiveBayes."
        )
