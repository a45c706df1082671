"""Bayesian linear classifiers in closed form and in PyMC, and whether the two agree.

Only the names in `__all__` are public. Each is imported when it is first used, so that a
closed-form fit does not wait for the plotting and sampling libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeslin._util.pickling import FormerModules

if TYPE_CHECKING:
    from bayeslin import datasets, families, plots
    from bayeslin.classifiers.basis import GaussianBasis, SigmoidBasis
    from bayeslin.classifiers.fisher import FisherDiscriminant
    from bayeslin.classifiers.gaussian import GaussianClassifier
    from bayeslin.classifiers.gaussian_process import GaussianProcessClassifier
    from bayeslin.classifiers.least_squares import LeastSquaresClassifier
    from bayeslin.classifiers.multiclass import OneVsOne, OneVsRest
    from bayeslin.classifiers.naive_bayes import NaiveBayes
    from bayeslin.classifiers.ordinal import OrdinalRegression
    from bayeslin.classifiers.perceptron import Perceptron
    from bayeslin.classifiers.regression import (
        CloglogRegression,
        LogisticRegression,
        ProbitRegression,
    )
    from bayeslin.comparison.check import check
    from bayeslin.comparison.compare import compare
    from bayeslin.comparison.loo import loo
    from bayeslin.comparison.results import Comparison
    from bayeslin.comparison.sweep import sweep
    from bayeslin.families import NormalInverseWishart
    from bayeslin.inference.any_density import laplace_approximation
    from bayeslin.inference.nuts import NUTS
    from bayeslin.latent.terms.priors import GaussianPrior, StudentTPrior
    from bayeslin.storage import load, save

__all__ = [
    "NUTS",
    "CloglogRegression",
    "Comparison",
    "FisherDiscriminant",
    "GaussianBasis",
    "GaussianClassifier",
    "GaussianPrior",
    "GaussianProcessClassifier",
    "LeastSquaresClassifier",
    "LogisticRegression",
    "NaiveBayes",
    "NormalInverseWishart",
    "OneVsOne",
    "OneVsRest",
    "OrdinalRegression",
    "Perceptron",
    "ProbitRegression",
    "SigmoidBasis",
    "StudentTPrior",
    "check",
    "compare",
    "datasets",
    "families",
    "laplace_approximation",
    "load",
    "loo",
    "plots",
    "save",
    "sweep",
]

_HOMES = {
    "LogisticRegression": "classifiers.regression",
    "ProbitRegression": "classifiers.regression",
    "CloglogRegression": "classifiers.regression",
    "OrdinalRegression": "classifiers.ordinal",
    "GaussianClassifier": "classifiers.gaussian",
    "GaussianProcessClassifier": "classifiers.gaussian_process",
    "NaiveBayes": "classifiers.naive_bayes",
    "LeastSquaresClassifier": "classifiers.least_squares",
    "Perceptron": "classifiers.perceptron",
    "FisherDiscriminant": "classifiers.fisher",
    "OneVsRest": "classifiers.multiclass",
    "OneVsOne": "classifiers.multiclass",
    "GaussianBasis": "classifiers.basis",
    "SigmoidBasis": "classifiers.basis",
    "GaussianPrior": "latent.terms.priors",
    "StudentTPrior": "latent.terms.priors",
    "NormalInverseWishart": "families",
    "NUTS": "inference.nuts",
    "laplace_approximation": "inference.any_density",
    "compare": "comparison.compare",
    "Comparison": "comparison.results",
    "check": "comparison.check",
    "loo": "comparison.loo",
    "sweep": "comparison.sweep",
    "save": "storage",
    "load": "storage",
}

FormerModules.install()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"bayeslin.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"bayeslin.{name}")
    raise AttributeError(f"module 'bayeslin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
