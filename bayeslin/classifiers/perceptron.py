"""Rosenblatt's perceptron (§4.1.7)."""

from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.messages import check_count, warn
from bayeslin.classifiers.discriminant import Discriminant, LinearMap
from bayeslin.data.design import Design
from bayeslin.data.training import Training
from bayeslin.latent.separation import find_separation

# The history stops at 16 MB.
HISTORY_CELLS = 2**21
# Counting one weight vector's mistakes takes a pass over the rows. An epoch does so for
# JUDGED_CELLS / rows vectors, and for at least FEWEST_JUDGED.
JUDGED_CELLS = 2**20
FEWEST_JUDGED = 16


class Perceptron(Discriminant):
    """Rosenblatt's perceptron, for two classes (§4.1.7).

    It visits the rows in order, and adds each misclassified one to the weights. As in the book,
    the columns are used as given, so their units matter.

    Parameters
    ----------
    learning_rate : float, default=1.0
        The step size η. It scales the weights and changes no decision.
    max_epochs : int, default=1000
        The most passes over the rows. At this limit `fit` warns, and keeps the best weights seen.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features)
        The weights. A positive score favours the second class.
    intercept_ : ndarray of shape (1,)
        The constant term.
    history_ : ndarray of shape (n_recorded + 1, n_features + 1)
        The intercept and weights at the start and after each update, up to 16 MB.
    updated_rows_ : ndarray of shape (n_recorded,)
        The row behind each update in `history_`.
    n_updates_ : int
        The number of updates, recorded or not.
    n_iter_ : int
        The number of epochs that made an update.
    converged_ : bool
        Whether every training row is classified correctly.
    n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> fit = bl.Perceptron().fit(X, y == "setosa")
    >>> fit.converged_, fit.n_updates_
    (True, 5)
    """

    __bayeslin_nearest__ = "LogisticRegression"
    _is_binary = True

    def __init__(self, *, learning_rate: float = 1.0, max_epochs: int = 1000) -> None:
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Run the perceptron updates (4.55) from zero weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers or booleans.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self
            The fitted classifier.
        """
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < np.inf):
            raise ValueError(f"learning_rate must be above 0, not {self.learning_rate!r}.")
        check_count("max_epochs", self.max_epochs, 1)
        training = self._read_training(X, y)
        self._check_classes(training)
        rows = training.rows
        standardised = Design.learn(training.columns, rows)
        width = len(training.columns)
        as_given = Design(training.columns, True, np.arange(width), np.zeros(width), np.ones(width))
        # Each row is tφ with t = ±1, so it is classified rightly when wᵀtφ > 0.
        signed = as_given.matrix(rows.X)
        signed[rows.labels == 0] *= -1

        run = _train(signed, self.max_epochs)
        if run.mistakes:
            warn(_why_unfinished(run, training, standardised), ConvergenceWarning)
        # From zero weights, the learning rate scales every weight and changes no decision.
        self._scores = LinearMap(as_given, self.learning_rate * run.best[None])
        self.history_ = self.learning_rate * _path(np.zeros(width + 1), signed, run.first_updates)
        self.updated_rows_ = run.first_updates
        self.n_updates_ = run.updates
        self.n_iter_ = run.epochs
        self.converged_ = not run.mistakes
        self._remember(training)
        return self


class _Run(NamedTuple):
    """`best` are the weights that made fewest `mistakes` on the training rows."""

    best: Array
    mistakes: int
    epochs: int
    updates: int
    first_updates: Array


def _train(signed: Array, max_epochs: int) -> _Run:
    weights = np.zeros(signed.shape[1])
    best, fewest = weights, len(signed)
    room = HISTORY_CELLS // len(weights)
    history: list[int] = []
    epochs = updates = 0
    while fewest and epochs < max_epochs:
        start = weights
        weights, updated = _epoch(start, signed)
        if not updated.size:
            # Rounding alone can make `_best_of` count a mistake where the epoch finds none.
            best, fewest = weights, 0
            break
        candidate, mistakes = _best_of(_path(start, signed, updated)[1:], updated, signed)
        if mistakes < fewest:
            best, fewest = candidate, mistakes
        history.extend(updated[: room - len(history)].tolist())
        epochs, updates = epochs + 1, updates + len(updated)
    return _Run(best, fewest, epochs, updates, np.array(history))


def _epoch(weights: Array, signed: Array) -> tuple[Array, Array]:
    """One pass over the rows: the weights after it, and the rows that changed them."""
    updated, row, ahead = [], 0, 32
    while row < len(signed):
        # Rows are tested in runs, which lengthen while they hold no mistake.
        wrong = signed[row : row + ahead].dot(weights) <= 0
        if wrong[first := int(wrong.argmax())]:
            weights = weights + signed[row + first]  # w ← w + tφ (4.55)
            updated.append(row + first)
            row, ahead = row + first + 1, 32
        else:
            row, ahead = row + ahead, 2 * ahead
    return weights, np.array(updated, dtype=int)


def _path(start: Array, signed: Array, updated: Array) -> Array:
    """The weights at the start and after each update."""
    return np.vstack([start, signed[updated]]).cumsum(axis=0)


def _best_of(path: Array, updated: Array, signed: Array) -> tuple[Array, int]:
    """Of an epoch's weights, those with fewest mistakes, and how many they make."""
    most = max(FEWEST_JUDGED, JUDGED_CELLS // len(signed))
    if len(path) > most:
        # Too many to judge: take those that lasted longest, and the last, which may be right.
        longest = np.argsort(-np.diff(updated), kind="stable")[: most - 1]
        path = path[np.append(longest, -1)]
    mistakes = np.zeros(len(path), dtype=int)
    for rows in row_slices(len(signed), len(path)):
        mistakes += np.count_nonzero(path @ signed[rows].T <= 0, axis=1)
    return path[mistakes.argmin()], int(mistakes.min())


def _why_unfinished(run: _Run, training: Training, standardised: Design) -> str:
    rows = training.rows
    separation = find_separation(standardised.matrix(rows.X), rows.labels, 2)
    cause = (
        "The classes are linearly separable, but by a margin that is thin beside the size of the "
        "rows. Standardise the columns, or raise max_epochs."
        if separation is not None and separation.complete
        else "The classes are not linearly separable, so it would never stop. "
        "Use LogisticRegression, or add basis functions."
    )
    return (
        f"The perceptron did not converge in {run.epochs} epochs. {cause} It keeps the best "
        f"weights seen, which get {run.mistakes} of {len(rows)} training rows wrong."
    )
