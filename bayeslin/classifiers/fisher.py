"""Fisher's linear discriminant, for two classes (§4.1.4) and for many (§4.1.6)."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from bayeslin._util.arrays import Array
from bayeslin.classifiers.base import SET_BY_FIT
from bayeslin.classifiers.discriminant import LinearMap, Scatter, ScatterDiscriminant

# A distance along a direction is rounding error below this share of the total sd.
_NO_SPREAD = 1e-9
# The within-class sd that replaces one of zero, so that the scores stay finite.
_STAND_IN_SPREAD = 1e-4


class FisherDiscriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ScatterDiscriminant):
    """Fisher's linear discriminant: a projection that separates the classes (§4.1.4, §4.1.6).

    To classify, each projected class is taken as a Gaussian of the same spread, weighted by its
    share of the rows. With all directions kept, that is linear discriminant analysis.

    Parameters
    ----------
    n_components : int, default=None
        The number of directions kept. By default all, which is at most n_classes − 1.

    Attributes
    ----------
    classes_ : as in Classifier
    directions_ : ndarray of shape (n_components, n_features)
        The directions in X's units, best first, each pointing away from the first class.
    eigenvalues_ : ndarray of shape (n_components,)
        Each direction's ratio of between-class to within-class scatter.
    criterion_ : float
        Fisher's criterion J: (4.25) for two classes, (4.50) for more.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The weights of the scores, in X's units.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constant terms of the scores.
    n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> fit = bl.FisherDiscriminant().fit(X, y)
    >>> fit.eigenvalues_.round(2)
    array([32.19,  0.29])
    >>> fit.transform(X).shape
    (150, 2)
    """

    __bayeslin_nearest__ = "GaussianClassifier"
    _projection: LinearMap = SET_BY_FIT

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    def _solve(self, scatter: Scatter) -> LinearMap:
        directions, spreads = _best_directions(scatter)
        count, most = self.n_components, len(spreads)
        if not (count is None or (isinstance(count, Integral) and 1 <= int(count) <= most)):
            raise ValueError(
                f"n_components must be a whole number from 1 to {most}, not {count!r}: it is at "
                f"most one less than the {len(scatter.counts)} classes, and at most the number "
                "of independent columns."
            )
        flat = spreads[:count] < _NO_SPREAD
        directions = directions[:count] / np.where(flat, _STAND_IN_SPREAD, spreads[:count])[:, None]
        self._projection = scatter.linear_map(directions)

        means = scatter.offsets @ directions.T
        self.eigenvalues_ = np.where(flat, np.inf, scatter.shares @ means**2)
        # J = Tr(s_W⁻¹ s_B) (4.50). For two classes it is (4.25), whose S_B (4.27) lacks the factor
        # N₁N₂/N of (4.46).
        factor = (1 / scatter.counts).sum() if len(means) == 2 else 1
        self.criterion_ = float(factor * self.eigenvalues_.sum())
        # The classes now have variance 1, so aₖ = μₖᵀy − ½‖μₖ‖² + ln p(Cₖ) (4.68 to 4.70).
        at_mean = np.log(scatter.shares) - (means**2).sum(axis=1) / 2
        return scatter.linear_map(means @ directions, at_mean)

    def transform(self, X: ArrayLike) -> Array:
        """Project rows onto the directions.

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            On the training rows, each column has mean 0, and variance 1 within classes.
        """
        return self._projection(self._read(X))

    @property
    def directions_(self) -> Array:
        """The directions in X's units, of shape (n_components, n_features)."""
        return self._projection.design.boundary(self._projection.weights)[0]

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)


def _best_directions(scatter: Scatter) -> tuple[Array, Array]:
    """The leading eigenvectors of (S_B, S_W) as rows, with the sd within classes along each.

    They are also those of (S_B, S_T), which needs no inverse of S_W. A pseudo-inverse would
    discard the best directions of all: those along which every class is a single point.
    """
    whitener = scatter.whitener()
    # S_B has rank K − 1 at most, so only that many directions tell the classes apart.
    leading = linalg.svd(scatter.between @ whitener, full_matrices=False)[2]
    span = leading[: len(scatter.counts) - 1] @ whitener.T
    # The variance over all rows is 1 throughout, so the less within classes, the better.
    _, spreads, turn = linalg.svd(scatter.within @ span.T, full_matrices=False)
    directions, spreads = (turn @ span)[::-1], spreads[::-1]

    if (flat := spreads < _NO_SPREAD).sum() > 1:
        # All have an infinite ratio. The shortest goes first: it spreads the class means most.
        turn = linalg.svd(directions[flat], full_matrices=False)[0].T
        directions[flat] = (turn @ directions[flat])[::-1]
    return _oriented(directions, scatter.offsets), spreads


def _oriented(directions: Array, offsets: Array) -> Array:
    """Give each direction a sign that does not depend on the one that the SVD returned.

    It points away from the first class whose mean is off the centre: for two classes,
    w ∝ S_W⁻¹(m₂ − m₁) (4.30). If all means project to the centre, its first weight is positive.
    """
    candidates = np.hstack([-directions @ offsets.T, directions])
    first = (np.abs(candidates) > _NO_SPREAD).argmax(axis=1, keepdims=True)
    return directions * np.sign(np.take_along_axis(candidates, first, axis=1))
