"""Linear discriminant functions (§4.1): scores that are linear in x, and no likelihood."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.classifiers.base import Classifier
from bayeslin.data.design import Design


@dataclass(frozen=True, eq=False)
class LinearMap(Stored):
    """y(x) = Wᵀφ(x), with a row of `weights` per output."""

    design: Design
    weights: Array

    def __call__(self, X: Array) -> Array:
        outputs = np.empty((len(X), len(self.weights)))
        for rows in row_slices(len(X), max(X.shape[1], len(self.weights))):
            outputs[rows] = self.design.matrix(X[rows]) @ self.weights.T
        return outputs


class Discriminant(Classifier):
    """A subclass's `fit` sets `_scores`, with one output per class or one for two classes."""

    # What `compare` suggests instead, since it needs a likelihood.
    __bayeslin_nearest__: ClassVar[str]
    _scores: LinearMap

    def decision_function(self, X: ArrayLike) -> Array:
        """The linear scores of each row. They are not probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            A score per class or, for two classes, one score that is positive for the second.
        """
        values = self._read(X)
        scores = self._scores(values)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> Array:
        """The scores' weights in X's units: a row per class, or one row for two classes."""
        check_is_fitted(self)
        return self._scores.design.boundary(self._scores.weights)[0]

    @property
    def intercept_(self) -> Array:
        """The scores' constant terms: one per class, or one for two classes."""
        check_is_fitted(self)
        return self._scores.design.boundary(self._scores.weights)[1]
