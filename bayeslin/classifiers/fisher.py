"""Fisher's linear discriminant, for two classes (§4.1.4) and for many (§4.1.6)."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bayeslin.arrays import Array
from bayeslin.classifiers.discriminant import Discriminant, LinearMap
from bayeslin.classifiers.scatter import Scatter

# Both are sds within classes, as shares of the sd over all rows. Below the first, a class's
# spread is rounding. It is then given the second, which keeps the scores finite.
_NO_SPREAD = 1e-9
_STAND_IN_SPREAD = 1e-4


class FisherDiscriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminant):
    """Project onto the directions that best part the classes, and classify there.

    `n_components` is the number of directions kept: by default all, which is at most K − 1.
    On the projection each class is taken as a Gaussian of the same spread, weighted by its
    share of the rows. With all directions kept, that is linear discriminant analysis.

    After `fit`, `directions_` has a row per direction in the user's units, `eigenvalues_` is
    each one's ratio of between-class to within-class scatter, and `criterion_` is the book's J.
    """

    _nearest_model: ClassVar[str] = "GaussianClassifier"

    def __init__(self, *, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Maximise Fisher's criterion. A `sample_weight` of w counts as w identical rows."""
        training = self._read_training(X, y, sample_weight)
        scatter = Scatter.of(training)
        directions, spreads = _best_directions(scatter)
        kept = slice(self._component_count(len(spreads), len(training.classes)))
        directions, flat = directions[kept], spreads[kept] < _NO_SPREAD
        directions = directions / np.where(flat, _STAND_IN_SPREAD, spreads[kept])[:, None]

        # The classes now have variance 1, so aₖ = μₖᵀy − ½‖μₖ‖² + ln p(Cₖ) (4.68 to 4.70).
        means = scatter.offsets @ directions.T
        at_mean = np.log(scatter.shares) - (means**2).sum(axis=1) / 2
        self._scores = LinearMap.about_mean(scatter, means @ directions, at_mean).for_decisions()
        self._projection = LinearMap.about_mean(scatter, directions)
        self.eigenvalues_ = np.where(flat, np.inf, scatter.shares @ means**2)
        self.criterion_ = _criterion(self.eigenvalues_, scatter.counts)
        self._remember(training)
        return self

    def transform(self, X: Any) -> Array:
        """The projection, with mean 0 and variance 1 within classes on the training rows."""
        values = self._read(X)
        return self._projection(values)

    @property
    def directions_(self) -> Array:
        check_is_fitted(self)
        return self._projection.in_user_units()[0]

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _component_count(self, most: int, class_count: int) -> int:
        if self.n_components is None:
            return most
        if not (isinstance(self.n_components, Integral) and 1 <= int(self.n_components) <= most):
            raise ValueError(
                f"n_components must be a whole number from 1 to {most}, not {self.n_components!r}:"
                f" it is at most one less than the {class_count} classes, and at most the number "
                "of independent columns."
            )
        return self.n_components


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
        # These tie at an infinite ratio. The shortest goes first: its class means lie widest.
        turn = linalg.svd(directions[flat], full_matrices=False)[0].T
        directions[flat] = (turn @ directions[flat])[::-1]
    # Point from the first class to the others: for two, w ∝ S_W⁻¹(m₂ − m₁) (4.30).
    return directions * np.where(directions @ scatter.offsets[0] > 0, -1, 1)[:, None], spreads


def _criterion(eigenvalues: Array, counts: Array) -> float:
    if len(counts) == 2:
        # (m₂ − m₁)² / (s₁² + s₂²) (4.25), whose S_B (4.27) lacks the factor N₁N₂/N of (4.46).
        return float(eigenvalues[0] * (1 / counts).sum())
    # Tr(s_W⁻¹ s_B) (4.50).
    return float(eigenvalues.sum())
