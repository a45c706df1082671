"""Regression for ordered classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.captioned import captioned
from bayeslin._util.messages import chosen, listing
from bayeslin.classifiers.latent import LINKS
from bayeslin.classifiers.regression_base import RegressionClassifier
from bayeslin.data.columns import TableLike
from bayeslin.data.training import Training, declared_order, sorted_classes
from bayeslin.latent.terms.priors import GaussianPrior, StudentTPrior
from bayeslin.likelihoods.cumulative import Cumulative

# A row's curvature is a matrix of cuts by cuts.
MAX_LEVELS = 100


class OrdinalRegression(RegressionClassifier):
    """Bayesian regression for ordered classes: P(y ≤ k) = F(cₖ − wᵀφ), with rising cut points c.

    One slope serves every cut, and a positive one moves rows towards the higher levels.

    Parameters
    ----------
    link : {"logistic", "probit", "cloglog"}, default="logistic"
        F. The logistic gives proportional odds, and "cloglog" proportional hazards.
    order : sequence, default=None
        The levels from lowest to highest, which may include some that y lacks. By default, the
        order of an ordered categorical y, or that of numbers, which may be text such as "2.5".
        Words with no order are refused.
    prior : {"auto", "weak", "evidence"}, GaussianPrior or dict, default="auto"
        As for `LogisticRegression`, where the intercept is minus the average cut point. Each gap
        between two cuts has a Rayleigh prior with a scale of 5 logits.
    inference : str or NUTS, default="auto"
        How the posterior is found: any of `ProbitRegression`'s methods.
    predictive : {"auto", "plugin", "integral"}, default="auto"
        How a posterior becomes a probability. "auto" is the plug-in for point estimates and
        otherwise the integral.
    formula : str, default=None
        The model as R writes it, as for `LogisticRegression`.
    missing : {"error", "indicator"}, default="error"
        What to do with missing values, as for `LogisticRegression`.
    random_state : int, numpy.random.Generator or None, default=None
        The seed of the methods that sample, and of `to_arviz`.

    Attributes
    ----------
    order_ : ndarray of shape (n_classes,)
        The levels, from lowest to highest.
    classes_ : ndarray of shape (n_classes,)
        The levels, sorted, as the columns of `predict_proba` are.
    posterior_ : Posterior
        Over the cut points, named as in "Low|Medium", and then the coefficients.
    coef_ : ndarray of shape (1, n_coded)
        The posterior mean of each coded column's coefficient.
    intercept_ : ndarray of shape (n_classes - 1,)
        Minus the posterior mean of each cut point.
    inference_, estimated_shift_, log_evidence_, bic_, prior_scale_, converged_, n_iter_
        As for `LogisticRegression`.
    group_effects_, edf_
        As for `LogisticRegression`.
    n_features_in_, feature_names_in_ : as in Classifier

    See Also
    --------
    LogisticRegression : Softmax regression, for classes with no order.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> order = ["setosa", "versicolor", "virginica"]
    >>> fit = bl.OrdinalRegression(order=order, inference="mle").fit(X[["sepal length (cm)"]], y)
    >>> fit.posterior_.names.tolist()
    ['setosa|versicolor', 'versicolor|virginica', 'sepal length (cm)']
    >>> print(fit.coef_.round(1))
    [[3.5]]
    """

    fit_intercept = True
    _takes_order = True
    _models_one_class = _fits_dask = _learns_in_batches = False

    def __init__(
        self,
        *,
        link: str = "logistic",
        order: Sequence[Any] | None = None,
        prior: str | GaussianPrior | Mapping[str, GaussianPrior] = "auto",
        inference: Any = "auto",
        predictive: str = "auto",
        formula: str | None = None,
        missing: str = "error",
        random_state: Seed = None,
    ) -> None:
        self.link = link
        self.order = order
        self.prior = prior
        self.inference = inference
        self.predictive = predictive
        self.formula = formula
        self.missing = missing
        self.random_state = random_state

    def _read_training(
        self, X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None = None
    ) -> Training:
        training = super()._read_training(X, y, sample_weight)
        order = _levels(declared_order(y) if self.order is None else self.order, training.classes)
        classes = sorted_classes(order.to_numpy())[0]
        labels = pd.Index(classes).get_indexer(training.classes)[training.rows.labels]
        ranks = tuple(order.get_indexer(classes).tolist())
        return replace(
            training, classes=classes, rows=replace(training.rows, labels=labels), ranks=ranks
        )

    def _likelihood(self, training: Training) -> Cumulative:
        link = chosen("link", self.link, LINKS)
        if isinstance(self.prior, StudentTPrior):
            raise ValueError("OrdinalRegression needs a Gaussian prior, not a StudentTPrior.")
        if (formula := training.columns.formula) and not formula.intercept:
            raise ValueError("The cut points are the intercepts, so the formula cannot drop them.")
        return Cumulative(link, training.ranks)

    @property
    def order_(self) -> Array:
        """The levels, from lowest to highest."""
        ranks = self._predictor.likelihood.ranks
        return self.classes_[np.argsort(ranks)]

    def summary(self) -> pd.DataFrame:
        table, order = super().summary(), " < ".join(map(str, self.order_))
        reading = f"The order is {order}. A positive coefficient favours the higher levels."
        return captioned(table, reading, table.attrs.get("caption", ""))

    def odds_ratios(
        self, prob: float = 0.95, *, per: Mapping[str, float] | None = None
    ) -> pd.DataFrame:
        return super().odds_ratios(prob, per=per).iloc[len(self.classes_) - 1 :]

    def _averaged(self, X: Any, by: Any, weights: Any, within: Any, summary: Any) -> pd.DataFrame:
        """Tables have the levels in their order. Of two, the one shown need not be the higher."""
        table = super()._averaged(X, by, weights, within, summary)
        if len(ranks := self._predictor.likelihood.ranks) == 2:
            return table.rename_axis(columns=f"P({self.classes_[1]})")
        rows = np.arange(len(table)).reshape(-1, len(ranks), len(within) // len(ranks))
        return table.iloc[rows[:, np.argsort(ranks)].ravel()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's test classes lie in no order.
        tags.classifier_tags.poor_score = True
        return tags


def _levels(order: object, seen: Array) -> pd.Index:
    if order is None:
        # scikit-learn takes no fractions as labels, so half steps come as text.
        numbers = pd.Index(seen if seen.dtype.kind in "biuf" else pd.to_numeric(seen, "coerce"))
        if numbers.hasnans or not numbers.is_unique:
            raise ValueError(
                f"y's labels have no order: {listing(seen)}. Name them from lowest to highest in "
                "order=, or in the command's --order, or make y an ordered categorical."
            )
        order = seen[numbers.argsort()]
    if np.ndim(cast(Any, order)) != 1 or not (levels := pd.Index(list(cast(Any, order)))).is_unique:
        raise ValueError(f"order must be a list that names each level once, not {order!r}.")
    if (unknown := seen[levels.get_indexer(seen) < 0]).size:
        raise ValueError(f"y has {listing(unknown)}, and order has only {listing(levels, 40)}.")
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"y has {len(levels):,} levels, and the limit is {MAX_LEVELS}. Merge some of them."
        )
    return levels
