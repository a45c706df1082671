"""Naive Bayes over exponential families, mixed as the columns need."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bayeslin.arrays import Array, Seed
from bayeslin.classifiers.generative import GenerativeClassifier
from bayeslin.data.columns import Accepts
from bayeslin.data.training import Training
from bayeslin.descriptions.assignment import assign, named_kinds
from bayeslin.descriptions.generative import Generative
from bayeslin.descriptions.naive_bayes import describe
from bayeslin.inference.exact import Exact, ExactWherePossible
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.piecewise import PiecewiseLaplace, PiecewiseMaximum
from bayeslin.predictors.sparse_features import FORMS


class NaturalForm(NamedTuple):
    """The plug-in scores, term by term: a = u @ natural.T + log_g + log_shares (4.86)."""

    u: pd.DataFrame
    natural: pd.DataFrame
    log_g: pd.DataFrame
    log_shares: pd.Series


class NaiveBayes(GenerativeClassifier):
    """Features are independent within each class, each from an exponential family (§4.2.4).

    A missing value is left out of the likelihood.

    Parameters
    ----------
    family : one family for all columns, or a dict from a column, or a tuple of columns, to a
        family. A family is a name or an object from `bayeslin.families`. "auto" makes booleans
        Bernoulli, text categorical and numbers normal, and serves the columns that a dict omits.
    prior : "auto", or a prior for every family that takes its kind and has none of its own.
    inference : "auto" (exact where conjugate, else Laplace), "mle", "exact", "laplace", "nuts" or
        a `NUTS`.
    predictive : "auto", "plugin" or "integral".
    class_prior : None to learn the class shares, or a dict by label that fixes them for prediction.
    random_state : the seed of NUTS.
    """

    _accepts = Accepts(categories=True, missing=True)
    _methods = (ExactWherePossible, PiecewiseMaximum, Exact, PiecewiseLaplace, NUTS)
    _predicts_sparse = True

    def __init__(
        self,
        *,
        family: Any = "auto",
        prior: Any = "auto",
        inference: Any = "auto",
        predictive: str = "auto",
        class_prior: Mapping[Any, float] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.family = family
        self.prior = prior
        self.inference = inference
        self.predictive = predictive
        self.class_prior = class_prior
        self.random_state = random_state

    @property
    def _learns_in_batches(self) -> bool:
        conjugate = all(kind is None or kind.is_conjugate() for kind in named_kinds(self.family))
        return conjugate and self._infers_by("auto", "exact")

    @property
    def _fits_sparse(self) -> bool:
        # Whether each column's family can is known only with the columns.
        return not self._infers_by("laplace")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse &= all(kind in FORMS for kind in named_kinds(self.family))
        return tags

    def _describe(self, training: Training) -> Generative:
        shares = self._shares(training)
        return describe(training, shares, assign(self.family, self.prior, training, shares.labels))

    @property
    def parameters_(self) -> pd.DataFrame:
        """The plug-in parameters under their usual names, a row per class."""
        check_is_fitted(self)
        table: dict[str, Array] = {}
        for part, values in self._predictor.parameters():
            for feature, names in enumerate(part.column_names):
                for kind, array in values.items():
                    own = array[:, feature].reshape(len(array), -1).T
                    of = part.components(feature) if array.ndim == 3 else [", ".join(names)]
                    table |= {f"{kind}[{name}]": v for name, v in zip(of, own, strict=True)}
        return pd.DataFrame(table, index=self.classes_)

    def natural_form(self, X: Any) -> NaturalForm:
        """The terms of aₖ = λₖᵀu(x) + ln g(λₖ) + ln p(Cₖ) for these rows, at the plug-in λ."""
        check_is_fitted(self)
        values, classes = self._columns.read(X), self.classes_
        parts: Any = self._predictor.parts
        u, natural, names = [values[:, :0]], [np.empty((len(classes), 0))], []
        log_g = np.zeros((len(values), len(classes)))
        for part, mean in zip(parts[1:], self._predictor.means[1:], strict=True):
            part.check(values, range(len(values)))
            statistics, theta = part.statistics(values)[0], part.by_class(mean)
            u.append(statistics[..., :-1].reshape(len(values), -1))
            natural.append(part.family.natural(theta).reshape(len(classes), -1))
            log_g += statistics[..., -1] @ part.family.log_g(theta).T
            names += part.statistic_names()
        return NaturalForm(
            pd.DataFrame(np.hstack(u), columns=names),
            pd.DataFrame(np.hstack(natural), index=classes, columns=names),
            pd.DataFrame(log_g, columns=classes),
            pd.Series(parts[0].logs(self._predictor.means[0]), index=classes),
        )
