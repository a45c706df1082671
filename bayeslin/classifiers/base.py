"""What all classifiers share: reading X and y, and choosing the class with the top score."""

from typing import Any, ClassVar, NoReturn

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.docstrings import SharesDocstrings
from bayeslin._util.files import PathLike
from bayeslin._util.messages import warn
from bayeslin._util.pickling import Stored
from bayeslin.classifiers.outcomes import with_labels
from bayeslin.data.columns import Accepts, Columns, TableLike, from_arrow
from bayeslin.data.matrices import is_dask
from bayeslin.data.training import (
    Training,
    check_identifier_columns,
    check_order,
    identifier_as_y,
    read_training,
    refuse_masked,
    refuse_misaligned,
    refuse_no_labels,
)


class _SetByFit:
    """Stands in for an attribute until `fit` sets it. Reading it raises `NotFittedError`."""

    def __get__(self, estimator: BaseEstimator | None, kind: type) -> NoReturn:
        if estimator is not None:
            check_is_fitted(estimator)
        raise AttributeError(f"Only a fitted {kind.__name__} has this attribute.")


SET_BY_FIT: Any = _SetByFit()


class Classifier(Stored, SharesDocstrings, ClassifierMixin, BaseEstimator):
    """The base class of every classifier.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_features_in_ : int
        The number of columns seen in `fit`, with a category counted once.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only after fitting a table with named columns.
    """

    _accepts: ClassVar[Accepts] = Accepts()
    # Whether, of two classes, the parameters are those of the second one's probability.
    _models_one_class: ClassVar[bool] = False
    _takes_order: ClassVar[bool] = False
    _is_binary: ClassVar[bool] = False
    _predicts_sparse: ClassVar[bool] = False
    # Whether `fit` keeps a sparse X sparse, and whether it needs only sums that Dask can take.
    # Where that depends on the settings, a subclass makes these properties.
    _fits_sparse: Any = False
    _fits_dask: Any = False

    _columns: Columns = SET_BY_FIT

    def decision_function(self, X: TableLike) -> Array:
        """A score for each class or, of two, one score that is positive for the second."""
        raise NotImplementedError

    def predict(self, X: TableLike) -> Array:
        """Predict each row's class: the likeliest or, with no probabilities, the best scored.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The rows. Columns are matched by name if both this and the training table have names.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> bl.LogisticRegression().fit(X, y).predict(X[:2]).tolist()
        ['damaged', 'damaged']
        """
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def score(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy of `predict` on labelled rows.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,)
            Their true labels, paired by position. A pandas index in another order than X's
            is refused. By default, a formula's left side.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each one counts for.

        Returns
        -------
        float
            The share of rows whose label is predicted.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("iris")
        >>> round(bl.GaussianClassifier().fit(X, y).score(X, y), 2)
        0.98
        """
        X, y, sample_weight = with_labels(self, X, y, sample_weight, training=False)
        refuse_no_labels(y, "score")
        refuse_masked(y=y, sample_weight=sample_weight)
        refuse_misaligned(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, from_arrow(y), from_arrow(sample_weight)))

    def save(self, path: PathLike) -> None:
        """Write this fit to a file that `bayeslin.load` reads.

        Parameters
        ----------
        path : str or path-like
            The file, which is written whole or not at all.

        Examples
        --------
        >>> import bayeslin as bl
        >>> import pathlib, tempfile
        >>> X, y = bl.datasets.load("iris")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "iris.bayeslin")
        ...     bl.GaussianClassifier().fit(X, y).save(path)
        ...     bl.load(path).n_features_in_
        4
        """
        from bayeslin.storage import save

        save(self, path)

    def _read_training(
        self, X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None = None
    ) -> Training:
        refuse_no_labels(y, owner := type(self).__name__)
        if is_dask(X) and self._fits_dask:
            from bayeslin.data.partitions import read_partitioned

            training = read_partitioned(X, y, sample_weight, self._accepts, owner)
        else:
            training = read_training(X, y, sample_weight, self._learn_columns, self._fits_sparse)
            check_identifier_columns(training, X)
        if not self._takes_order:
            check_order(y, training.classes, self._models_one_class)
        if problem := identifier_as_y(training):
            warn(problem)
        return training

    def _learn_columns(
        self, X: TableLike, sample_weight: ArrayLike | None, in_batches: bool = False
    ) -> Columns:
        return Columns.learn(X, self._accepts, type(self).__name__, in_batches)

    def _check_classes(self, training: Training) -> None:
        if self._is_binary and (count := len(training.classes)) > 2:
            name = type(self).__name__
            raise ValueError(
                f"Only binary classification is supported by {name}, and y has {count} "
                f"classes. Use OneVsRest({name}()), OneVsOne, or LogisticRegression for softmax."
            )

    def _remember(self, training: Training) -> None:
        """Keep the columns and classes. Call it last, so a failed fit leaves the old one whole."""
        self._columns = training.columns
        self.classes_ = training.classes

    def _read(self, X: TableLike) -> Array:
        return self._columns.read(X, self._predicts_sparse)

    def __bayeslin_columns__(self) -> Columns:
        return self._columns

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`, with a category counted once."""
        return len(self._columns)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns seen in `fit`, if X was a pandas, polars or Arrow table."""
        if not self._columns.named:
            raise AttributeError(
                "feature_names_in_ exists only after fitting a table with column names."
            )
        return name_array(self._columns.names)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        """Notebooks show a fit's results, and scikit-learn's diagram before any fit."""
        from bayeslin.classifiers.display import fit_html

        bundle = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and hasattr(self, "classes_"):
            bundle["text/html"] = fit_html(self)
        return bundle

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._accepts.missing
        tags.input_tags.sparse = self._fits_sparse
        tags.classifier_tags.multi_class = not self._is_binary
        return tags
