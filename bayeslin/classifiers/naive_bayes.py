"""Naive Bayes over exponential families, mixed as the columns need."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from bayeslin._util.arrays import Array, Seed
from bayeslin.classifiers.generative import GenerativeClassifier
from bayeslin.data.columns import Accepts
from bayeslin.data.training import Training
from bayeslin.generative.assembly import describe
from bayeslin.generative.families.priors import FamilyPrior
from bayeslin.generative.family_assignment import FamilyChoice, assign, named_kinds
from bayeslin.generative.methods import Exact, ExactWherePossible, SubmodelLaplace, SubmodelMLE
from bayeslin.generative.model import GenerativeModel
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.inference.nuts import NUTS


class NaturalForm(NamedTuple):
    """The plug-in scores, term by term: a = u @ natural.T + log_g + log_shares (4.86)."""

    u: pd.DataFrame
    natural: pd.DataFrame
    log_g: pd.DataFrame
    log_shares: pd.Series


class NaiveBayes(GenerativeClassifier):
    """Bayesian naive Bayes, with an exponential family of your choice for each column (§4.2.4).

    The features are independent within each class. A missing value is left out of the likelihood.

    Parameters
    ----------
    family : str, Family or dict, default="auto"
        One family for all columns, or a dict from a column, or a tuple of columns, to a family.
        A family is a name such as "poisson", or an object from `bayeslin.families`. "auto" makes
        booleans and columns of 0 and 1 Bernoulli, text categorical and other numbers normal, and
        serves columns that a dict omits.
    prior : "auto" or a prior from `bayeslin.families`, default="auto"
        Given to every family that takes its kind of prior and has none of its own.
    inference : {"auto", "exact", "mle", "laplace", "nuts"} or NUTS, default="auto"
        How the posterior is found. "auto" is exact for conjugate families, Laplace for the rest.
    predictive, class_prior, random_state : as in GenerativeClassifier

    Attributes
    ----------
    classes_ : as in Classifier
    parameters_ : DataFrame
        The families' parameters under their usual names, with a row per class.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The weights of the scores, in X's units. Only if u(x) = x in every column.
    intercept_, posterior_, inference_, log_evidence_ : as in GenerativeClassifier
    converged_, n_iter_ : as in GenerativeClassifier
    n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("penguins")
    >>> fit = bl.NaiveBayes(family={"body_mass_g": "gamma"}).fit(X, y)
    >>> fit.parameters_["mean[body_mass_g]"].round(-2).tolist()
    [3700.0, 3700.0, 5100.0]
    """

    _accepts = Accepts(categories=True, missing=True)
    _methods = (ExactWherePossible, SubmodelMLE, Exact, SubmodelLaplace, NUTS)
    _predicts_sparse = True

    def __init__(
        self,
        *,
        family: FamilyChoice = "auto",
        prior: str | FamilyPrior = "auto",
        inference: str | NUTS = "auto",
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
        conjugate = all(kind is None or kind.is_conjugate for kind in named_kinds(self.family))
        return conjugate and self._infers_by("auto", "exact")

    @property
    def _fits_sparse(self) -> bool:
        # Each column's family must allow it too, which is checked once the columns are known.
        return not self._infers_by("laplace")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse &= all(
            kind and kind.takes_sparse for kind in named_kinds(self.family)
        )
        return tags

    def _describe(self, training: Training) -> GenerativeModel:
        shares = self._shares(training)
        return describe(training, shares, assign(self.family, self.prior, training, shares.labels))

    @property
    def parameters_(self) -> pd.DataFrame:
        """The families' parameters at the posterior mean: a DataFrame with a row per class."""
        table: dict[str, Array] = {}
        for part, values in self._predictor.parameters():
            for feature, names in enumerate(part.column_names):
                for kind, array in values.items():
                    own = array[:, feature].reshape(len(array), -1).T
                    of = part.components(feature) if array.ndim == 3 else [", ".join(names)]
                    table |= {f"{kind}[{name}]": v for name, v in zip(of, own, strict=True)}
        return pd.DataFrame(table, index=self.classes_)

    def natural_form(self, X: ArrayLike) -> NaturalForm:
        """The terms of the scores aₖ = λₖᵀu(x) + ln g(λₖ) + ln p(Cₖ), at the posterior mean.

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        NaturalForm
            A named tuple of `u` (rows by statistics), `natural` (classes by statistics), `log_g`
            (rows by classes) and `log_shares` (ln p(Cₖ) by class).

        Examples
        --------
        >>> import bayeslin as bl
        >>> fit = bl.NaiveBayes(family="gamma").fit([[1], [2], [5], [9]], [0, 0, 1, 1])
        >>> fit.natural_form([[1]]).u
           ln x[x0]  x[x0]
        0       0.0    1.0
        """
        predictor, values, classes = self._predictor, self._columns.read(X), self.classes_
        u, natural, names = [values[:, :0]], [np.empty((len(classes), 0))], []
        log_g = np.zeros((len(values), len(classes)))
        for part, mean in zip(predictor.parts[1:], predictor.means[1:], strict=True):
            assert isinstance(part, NaiveBayesFactor)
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
            pd.Series(predictor.shares.logs(predictor.means[0]), index=classes),
        )
