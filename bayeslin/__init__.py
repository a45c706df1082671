"""Bayesian linear classifiers in closed form and in PyMC, and whether the two agree."""

from importlib import import_module
from typing import Any

_HOMES = {
    "LogisticRegression": "classifiers.regression",
    "ProbitRegression": "classifiers.regression",
    "GaussianClassifier": "classifiers.gaussian",
    "NaiveBayes": "classifiers.naive_bayes",
    "LeastSquaresClassifier": "classifiers.least_squares",
    "Perceptron": "classifiers.perceptron",
    "FisherDiscriminant": "classifiers.fisher",
    "OneVsRest": "classifiers.multiclass",
    "OneVsOne": "classifiers.multiclass",
    "GaussianBasis": "basis",
    "SigmoidBasis": "basis",
    "GaussianPrior": "priors",
    "StudentTPrior": "priors",
    "NormalInverseWishart": "families",
    "NUTS": "inference.nuts",
    "laplace_approximation": "inference.any_density",
    "compare": "comparison",
    "Comparison": "comparison",
    "check": "checking",
    "loo": "leave_one_out",
    "sweep": "sweeping",
    "save": "storage",
    "load": "storage",
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "families", "plots"):
        return import_module(f"bayeslin.{name}")
    if name in _HOMES:
        return getattr(import_module(f"bayeslin.{_HOMES[name]}"), name)
    raise AttributeError(name)
