"""Least squares for classification (§4.1.3)."""

from typing import Any, ClassVar, Self

from bayeslin.classifiers.discriminant import Discriminant, LinearMap
from bayeslin.classifiers.scatter import Scatter


class LeastSquaresClassifier(Discriminant):
    """Regress 1-of-K targets on the columns, and choose the class with the largest fitted value.

    The K scores sum to 1 but leave [0, 1], so there is no `predict_proba`. For two classes
    `decision_function` is the second score less the first. Collinear columns share their weight.
    """

    _nearest_model: ClassVar[str] = "LogisticRegression"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the sum of squares (4.15). A `sample_weight` of w counts as w identical rows."""
        training = self._read_training(X, y, sample_weight)
        scatter = Scatter.of(training)
        whitener = scatter.whitener()
        # W = X⁺T (4.16). On centred columns XᵀX is S_T, and column k of XᵀT is Nₖ(mₖ − m).
        slopes = scatter.shares[:, None] * (scatter.offsets @ whitener) @ whitener.T
        self._scores = LinearMap.about_mean(scatter, slopes, scatter.shares).for_decisions()
        self._remember(training)
        return self
