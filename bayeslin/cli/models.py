"""The classifiers that `--model` names."""

from collections.abc import Callable
from typing import Any

import bayeslin as bl

DEFAULT_MODEL = "logistic"

# Each is looked up only when called, so that `--help` imports nothing heavy.
MODELS: dict[str, Callable[[], Any]] = {
    "logistic": lambda: bl.LogisticRegression(),
    "probit": lambda: bl.ProbitRegression(),
    "cloglog": lambda: bl.CloglogRegression(),
    "ordinal": lambda: bl.OrdinalRegression(),
    "gp": lambda: bl.GaussianProcessClassifier(),
    "gaussian": lambda: bl.GaussianClassifier(),
    "quadratic": lambda: bl.GaussianClassifier(covariance="separate"),
    "naive-bayes": lambda: bl.NaiveBayes(),
}
