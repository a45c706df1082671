"""What all classifiers share: reading X and y, and choosing the class with the top score."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bayeslin.arrays import Array, name_array
from bayeslin.data.columns import Accepts
from bayeslin.data.training import Training, read_training
from bayeslin.files import PathLike


class Classifier(ClassifierMixin, BaseEstimator):
    _accepts: ClassVar[Accepts] = Accepts()

    def decision_function(self, X: Any) -> Array:
        """One score per row for two classes, positive for the second; else one per class."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """The label of the best class for each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def save(self, path: PathLike) -> None:
        """Write this fit to a file that `bayeslin.load` reads."""
        from bayeslin.storage import save

        save(self, path)

    def _read_training(self, X: Any, y: Any, sample_weight: Any = None) -> Training:
        return read_training(X, y, sample_weight, self._accepts, type(self).__name__)

    def _remember(self, training: Training) -> None:
        """Call last in `fit`, so that a fit that fails leaves the earlier one whole."""
        self._columns = training.columns
        self.classes_ = training.classes

    def _read(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._columns.read(X)

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        check_is_fitted(self)
        if not self._columns.named:
            raise AttributeError("feature_names_in_ exists only after fitting a DataFrame.")
        return name_array(self._columns.names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._accepts.missing
        return tags
