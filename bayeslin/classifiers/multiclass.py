"""Many classes from two-class classifiers (§4.1.2), and the rows that this leaves ambiguous."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.classifiers.base import Classifier
from bayeslin.data.columns import CheckedTable, TableLike, as_given, take_rows
from bayeslin.data.matrices import is_dask, is_mapped
from bayeslin.data.training import Training


class _Committee(MetaEstimatorMixin, Classifier):
    """Clones of one classifier, each fitted to a two-class question with labels 0 and 1."""

    # What `compare` suggests instead, since it needs a likelihood.
    __bayeslin_nearest__: ClassVar[str] = "LogisticRegression"
    estimator: BaseEstimator
    estimators_: list[BaseEstimator]

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a clone of `estimator` to each two-class question.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of w counts as w identical rows.

        Returns
        -------
        self
            The fitted classifier.
        """
        training = self._read_training(X, y, sample_weight)
        fit_member = partial(self._fit_member, X, training, sample_weight is not None)
        self._fit_members(fit_member, training.classes.tolist())
        self._remember(training)
        return self

    def decision_function(self, X: TableLike) -> Array:
        """Score each class.

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            In `OneVsRest`, each class's score against the rest. In `OneVsOne`, its votes, plus a
            tie-break of under ⅓. For two classes, the one classifier's score.
        """
        votes, totals = self._poll(self._table(X))
        return totals[:, 1] if len(self.classes_) == 2 else self._ranking(votes, totals)

    def ambiguous(self, X: TableLike) -> Array:
        """Find the rows that the two-class classifiers leave undecided.

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        ndarray of bool of shape (n_samples,)
            Whether several classes tie for most votes. In `OneVsRest`, that is where several claim
            the row or, with no reference class, none does.
        """
        return _leaders(self._poll(self._table(X))[0]).sum(axis=1) > 1

    def _fit_members(self, fit_member: Callable[..., BaseEstimator], labels: list[Any]) -> None:
        raise NotImplementedError

    def _poll(self, table: CheckedTable) -> tuple[Array, Array]:
        """Each class's votes and its sum of scores, both (rows, classes)."""
        raise NotImplementedError

    def _ranking(self, votes: Array, totals: Array) -> Array:
        return totals

    def _read_training(
        self, X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None = None
    ) -> Training:
        owner, member = type(self).__name__, self.estimator
        scores = hasattr(member, "decision_function") or hasattr(member, "predict_proba")
        if isinstance(member, type) or not (hasattr(member, "fit") and scores):
            raise ValueError(
                f"{owner} needs a classifier with decision_function or predict_proba, "
                f"such as Perceptron(), not {member!r}."
            )
        if sample_weight is not None and not has_fit_parameter(member, "sample_weight"):
            raise ValueError(
                f"{type(member).__name__}.fit takes no sample_weight. Repeat the rows instead or, "
                f"for a pipeline, transform X first and give {owner} the last step alone."
            )
        self._require_dense(X)
        # Ours check the whole table here, so that a message gives the user's own row number.
        training = (
            member._read_training(X, y, sample_weight)
            if isinstance(member, Classifier)
            else super()._read_training(_outline(X), y, sample_weight)
        )
        return replace(training, columns=replace(training.columns, owner=owner))

    def _require_dense(self, X: TableLike) -> None:
        if sparse.issparse(X) or is_dask(X):
            kind, remedy = ("a Dask collection", "compute") if is_dask(X) else ("sparse", "toarray")
            raise ValueError(
                f"X is {kind}, and {type(self).__name__} needs a dense array in memory, whatever "
                f"classifier it wraps. Pass X.{remedy}() if that fits in memory."
            )

    def _fit_member(
        self, X: TableLike, training: Training, weighted: bool, positive: int, negative: int | None
    ) -> BaseEstimator:
        """A clone that tells class `positive` from class `negative`, or else from all others."""
        labels, weights = training.rows.labels, training.rows.weights
        used = np.full(len(labels), negative is None) | (labels == positive) | (labels == negative)
        table, positions = as_given(X), np.asarray(training.positions)[used]
        targets, weights = (labels[used] == positive).astype(int), weights[used]
        if len(positions) < len(table) and is_mapped(table) and _skips_rows(self.estimator):
            # A weight of zero leaves a row out without copying the others.
            targets = np.bincount(positions, targets, len(table)).astype(int)
            weights, weighted = np.bincount(positions, weights, len(table)), True
        elif len(positions) < len(table):
            table = take_rows(table, positions)
        extra = {"sample_weight": weights} if weighted else {}
        try:
            return clone(self.estimator).fit(table, targets, **extra)
        except ValueError as error:
            other = "the rest" if negative is None else listing(training.classes[[negative]])
            error.add_note(f"In the fit of {listing(training.classes[[positive]])} and {other}.")
            raise

    def _table(self, X: TableLike) -> CheckedTable:
        """X with the training columns in their order, and its cells left for the members."""
        columns = self._columns
        self._require_dense(X)
        table = as_given(X)
        # A member with group terms needs their columns too, and finds them all by name.
        is_named = columns.named and isinstance(table, pd.DataFrame) and not columns.groups
        return columns.by_name(table) if is_named else table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


class OneVsRest(_Committee):
    """One-versus-the-rest classification (§4.1.2): a two-class classifier for each class.

    Each claims the rows that it takes for its class, and the highest score wins. Two classes need
    only one classifier.

    Parameters
    ----------
    estimator : classifier
        Any classifier with `decision_function` or `predict_proba`. It is cloned for each fit.
    reference : label, default=None
        A class with no classifier, a score of 0, and the rows that no other claims. This gives
        the book's K − 1 classifiers.

    Attributes
    ----------
    estimators_ : list of classifiers
        The fits, in the order of `classes_`, less the reference.
    classes_, n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> fit = bl.OneVsRest(bl.ProbitRegression()).fit(X, y)
    >>> len(fit.estimators_), fit.predict(X[:1]).tolist()
    (3, ['setosa'])
    """

    def __init__(self, estimator: BaseEstimator, *, reference: object = None) -> None:
        self.estimator = estimator
        self.reference = reference

    def _fit_members(self, fit_member: Callable[..., BaseEstimator], labels: list[Any]) -> None:
        if self.reference is not None and self.reference not in labels:
            raise ValueError(
                f"reference={self.reference!r} is not a class. Choose from {listing(labels)}."
            )
        others = [k for k, label in enumerate(labels) if label != self.reference]
        claimants = [1] if len(labels) == 2 else others
        self.estimators_ = [fit_member(k, None) for k in claimants]
        self._claimants = np.array(claimants)

    def _poll(self, table: CheckedTable) -> tuple[Array, Array]:
        # A class with no classifier has half a vote, so it wins only where no other claims the row.
        scores = np.zeros((len(table), len(self.classes_)))
        votes = scores + 0.5
        for k, member in zip(self._claimants, self.estimators_, strict=True):
            scores[:, k] = _score(member, table)
            votes[:, k] = scores[:, k] > 0
        return votes, scores


class OneVsOne(_Committee):
    """One-versus-one classification (§4.1.2): a two-class classifier for each pair of classes.

    Each has one vote. Of the classes with most votes, the one with the largest sum of scores wins.

    Parameters
    ----------
    estimator : as in OneVsRest

    Attributes
    ----------
    estimators_ : list of classifiers
        The fits, for the pairs of `classes_` in the order (0, 1), (0, 2), …, (1, 2), ….
    classes_, n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> fit = bl.OneVsOne(bl.ProbitRegression()).fit(X, y)
    >>> fit.predict(X[:1]).tolist(), fit.ambiguous(X[:1]).tolist()
    (['setosa'], [False])
    """

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def _fit_members(self, fit_member: Callable[..., BaseEstimator], labels: list[Any]) -> None:
        self.estimators_ = [fit_member(k, j) for j, k in combinations(range(len(labels)), 2)]

    def predict(self, X: TableLike) -> Array:
        # Not through `decision_function`, whose tie-break rounds huge sums to one value.
        votes, totals = self._poll(self._table(X))
        return self.classes_[np.where(_leaders(votes), totals, -np.inf).argmax(axis=1)]

    def _ranking(self, votes: Array, totals: Array) -> Array:
        return votes + np.arctan(totals) / (1.5 * np.pi)

    def _poll(self, table: CheckedTable) -> tuple[Array, Array]:
        codes = self._read(table) if any(c.levels for c in self._columns.items) else None
        votes, totals = np.zeros((2, len(table), len(self.classes_)))
        pairs = combinations(range(len(self.classes_)), 2)
        for (first, second), member in zip(pairs, self.estimators_, strict=True):
            asked = slice(None) if codes is None else self._known_rows(member, codes)
            if len(part := take_rows(table, asked)):
                score = _score(member, part)
                votes[asked, first] += score <= 0
                votes[asked, second] += score > 0
                totals[asked, first] -= score
                totals[asked, second] += score
        return votes, totals

    def _known_rows(self, member: Classifier, codes: Array) -> Array:
        """A pair abstains on a row with a category that only other classes have shown."""
        known = np.ones(len(codes), dtype=bool)
        for j, column in enumerate(self._columns.items):
            own = member._columns.items[j].by_code.values()
            foreign = [code for code, level in column.by_code.items() if level not in own]
            known &= ~np.isin(codes[:, j], foreign)
        return np.flatnonzero(known)


def _skips_rows(member: BaseEstimator) -> bool:
    """Whether the classifier ignores rows of weight zero entirely."""
    is_ours = isinstance(member, Classifier) and not isinstance(member, _Committee)
    return is_ours and has_fit_parameter(member, "sample_weight")


def _leaders(votes: Array) -> Array:
    return votes == votes.max(axis=1, keepdims=True)


def _score(member: BaseEstimator, table: CheckedTable) -> Array:
    """A number per row that is positive where the member chooses label 1."""
    if hasattr(member, "decision_function"):
        return member.decision_function(table)
    return np.diff(member.predict_proba(table), axis=1)[:, 0]


def _outline(X: TableLike) -> CheckedTable:
    """X's shape and names without its cells, which only the wrapped estimator can judge."""
    table = as_given(X)
    blank = np.broadcast_to(False, table.shape)
    if not isinstance(table, pd.DataFrame):
        return blank
    return pd.DataFrame(blank, table.index, table.columns)
