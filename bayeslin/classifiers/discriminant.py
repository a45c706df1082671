"""Linear discriminant functions (§4.1): scores that are linear in x, and no likelihood."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.classifiers.base import SET_BY_FIT, Classifier
from bayeslin.data.design import Design
from bayeslin.data.training import Training

# A direction whose sd is below this share of the largest comes from collinear columns.
_RANK_TOLERANCE = 1e-10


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
    _scores: LinearMap = SET_BY_FIT

    def decision_function(self, X: ArrayLike) -> Array:
        """The linear scores of each row. They are not probabilities.

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            A score per class or, for two classes, one score that is positive for the second.
        """
        scores = self._scores(self._read(X))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> Array:
        """The scores' weights in X's units: a row per class, or one row for two classes."""
        return self._scores.design.boundary(self._scores.weights)[0]

    @property
    def intercept_(self) -> Array:
        """The scores' constant terms: one per class, or one for two classes."""
        return self._scores.design.boundary(self._scores.weights)[1]


@dataclass(frozen=True, eq=False)
class Scatter:
    """Moments of the standardised columns, which are all that least squares and Fisher need of X.

    Each scatter matrix S is held as a root: S = N RᵀR. Forming S itself would square the condition
    number, and lose half the digits.
    """

    design: Design
    counts: Array
    mean: Array
    # mₖ − m, a row per class.
    offsets: Array
    # The root of S_W (4.40).
    within: Array

    @classmethod
    def of(cls, training: Training) -> Self:
        rows = training.rows
        design = Design.learn(training.columns, rows)
        if not design.kept.size:
            raise ValueError("Every column of X is constant, so none can tell the classes apart.")
        design.warn_of_constants()
        width = design.kept.size
        # Each QR step carries the root along, so a block must be taller than the root.
        blocks = list(row_slices(len(rows), width, max(BLOCK_CELLS, 4 * width**2)))

        counts = np.bincount(rows.labels, rows.weights)
        means = np.zeros((len(counts), width))
        for block in map(rows.take, blocks):
            means += block.membership(len(counts)) @ design.matrix(block.X)[:, 1:]
        means /= counts[:, None]

        within: Array = np.empty((0, width))
        for block in map(rows.take, blocks):
            residuals = design.matrix(block.X)[:, 1:] - means[block.labels]
            residuals *= np.sqrt(block.weights / counts.sum())[:, None]
            within = np.asarray(np.linalg.qr(np.vstack([within, residuals]), mode="r"))
        mean = counts @ means / counts.sum()
        return cls(design, counts, mean, means - mean, within)

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()

    @property
    def between(self) -> Array:
        """The root of S_B (4.46)."""
        return np.sqrt(self.shares)[:, None] * self.offsets

    def whitener(self) -> Array:
        """Directions, a column each, along which the rows are uncorrelated with variance 1.

        Those along which the rows do not vary are left out, which settles collinear columns.
        """
        # S_T = S_W + S_B (4.45).
        _, sds, axes = linalg.svd(np.vstack([self.within, self.between]), full_matrices=False)
        # A column far from zero, such as a timestamp, has lost its last digits already.
        rounding = np.finfo(float).eps * np.abs(self.design.centre) / self.design.scale
        varies = sds > _RANK_TOLERANCE * sds[0] + np.abs(axes) @ rounding
        return axes[varies].T / sds[varies]

    def linear_map(self, slopes: Array, at_mean: Array | float = 0.0) -> LinearMap:
        """The map with these slopes on the standardised columns, and these values at the mean."""
        return LinearMap(self.design, np.column_stack([at_mean - slopes @ self.mean, slopes]))


class ScatterDiscriminant(Discriminant):
    """A discriminant in closed form."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find the weights from the class means and the scatter matrices.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers or booleans.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of w counts as w identical rows.

        Returns
        -------
        self
            The fitted classifier.
        """
        training = self._read_training(X, y, sample_weight)
        scores = self._solve(Scatter.of(training))
        if len(training.classes) == 2:
            # One score is enough: the second class's less the first's (4.4).
            scores = replace(scores, weights=np.diff(scores.weights, axis=0))
        self._scores = scores
        self._remember(training)
        return self

    def _solve(self, scatter: Scatter) -> LinearMap:
        """A score for each class."""
        raise NotImplementedError
