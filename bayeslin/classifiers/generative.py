"""The base class of generative classifiers (§4.2), which model the joint density p(x, Cₖ)."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.messages import check_count, listing
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier
from bayeslin.data.columns import Column
from bayeslin.data.training import Training
from bayeslin.generative import tree
from bayeslin.generative.assembly import updated
from bayeslin.generative.factors import ClassProbabilities
from bayeslin.generative.model import GenerativeModel
from bayeslin.generative.predictive import GenerativePredictor
from bayeslin.inference.tree import Contents


class GenerativeClassifier(ProbabilisticClassifier):
    """A classifier that can also evaluate and sample its joint density.

    Parameters
    ----------
    predictive : {"auto", "plugin", "integral"}, default="auto"
        Predict at the posterior mean ("plugin"), or average over the posterior ("integral").
        "auto" is "plugin" under "mle" and "integral" otherwise.
    class_prior : dict, default=None
        A probability for each label, used in prediction in place of the learnt ones.
    random_state : int or numpy.random.Generator, default=None
        The seed of NUTS.

    Attributes
    ----------
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constant terms of the scores.
    posterior_ : Posterior
        The posterior of the unconstrained parameters: `names`, `mean`, `sd`, `cov`, `sample`.
    inference_ : str
        The method that made the fit.
    log_evidence_ : float
        ln p(X, y). Absent under "mle" and "nuts".
    converged_ : bool
        Whether Newton's method converged, or NUTS's chains passed their diagnostics.
    n_iter_ : int
        The number of iterations; 1 for a closed form.
    """

    class_prior: Mapping[Any, float] | None
    _predictor: GenerativePredictor

    def predict_joint_log_proba(self, X: ArrayLike, predictive: str | None = None) -> Array:
        """The joint log density ln p(x, Cₖ) of each row and class.

        Parameters
        ----------
        X : as in predict
        predictive : {"auto", "plugin", "integral"}, default=None
            Overrides the constructor's `predictive`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Its softmax along a row is `predict_proba`.

        Examples
        --------
        >>> import numpy as np, bayeslin as bl
        >>> fit = bl.NaiveBayes(family="bernoulli").fit([[0], [0], [1], [1]], [0, 0, 1, 1])
        >>> np.exp(fit.predict_joint_log_proba([[1]]))
        array([[0.125, 0.375]])
        """
        predictive = self._chosen_predictive(predictive)
        return self._answers(X, partial(self._predictor.log_joint, predictive=predictive))

    def sample(
        self, n: int, random_state: Seed = None
    ) -> tuple[Array | pd.DataFrame, Array | pd.Series]:
        """Draw new rows and their labels from the predictive distribution.

        Parameters
        ----------
        n : int
            The number of rows.
        random_state : int or numpy.random.Generator, default=None
            The seed.

        Returns
        -------
        X : ndarray or DataFrame of shape (n, n_features)
            The rows: a DataFrame if the fit read one.
        y : ndarray or Series of shape (n,)
            Their labels.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.GaussianClassifier().fit(*bl.datasets.load("iris")).sample(5, random_state=0)
        >>> X.shape, y.shape
        ((5, 4), (5,))
        """
        check_count("n", n, 0)
        X, labels = self._predictor.sample(n, self._chosen_predictive(), generator(random_state))
        items, y = self._columns.items, self.classes_[labels]
        if not self._columns.named and all(column.kind != "category" for column in items):
            return X, y
        frame = pd.DataFrame({c.name: _cells(c, x) for c, x in zip(items, X.T, strict=True)})
        return (frame, pd.Series(y)) if self._columns.named else (frame.to_numpy(), y)

    def _tree(self, data: tuple[Any, Any, Any] | None) -> Contents:
        own = None
        if data:
            training = self._read_training(*data)
            own = cast(Any, self._describe(training)), training.positions
            tree.refuse_other_rows(self._predictor, own[0], self._method)
        return tree.contents(self._predictor, self.prior, self.random_state, own)

    def _fitted_twin(self, description: GenerativeModel) -> Any:
        from bayeslin.generative.twin import model

        return model(description, tree.root_for(description, self._predictor, self.prior))

    def _continued(self, batch: Training) -> GenerativeModel:
        return updated(self._predictor, batch, self.prior)

    def _shares(self, training: Training) -> ClassProbabilities:
        classes, given = training.classes.tolist(), self.class_prior
        labels = tuple(map(str, classes))
        if given is None:
            return ClassProbabilities(labels)
        if not isinstance(given, Mapping) or set(given) != set(classes):
            raise ValueError(
                f"class_prior must be a dict with a share for each of {listing(classes)}, "
                f"not {given!r}."
            )
        shares = pd.to_numeric([given[label] for label in classes], errors="coerce").astype(float)
        if not ((shares > 0).all() and abs(shares.sum() - 1) < 1e-6):
            raise ValueError(f"class_prior's shares must be positive and sum to 1, not {given!r}.")
        return ClassProbabilities(labels, shares / shares.sum())


def _cells(column: Column, x: Array) -> Array | pd.Categorical:
    if column.kind == "category":
        return pd.Categorical.from_codes(np.nan_to_num(x, nan=-1).astype(int), column.levels)
    return x.astype(bool) if column.kind == "boolean" and np.isin(x, (0, 1)).all() else x
