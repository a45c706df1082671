"""Least squares for classification (§4.1.3)."""

from bayeslin.classifiers.discriminant import LinearMap, Scatter, ScatterDiscriminant


class LeastSquaresClassifier(ScatterDiscriminant):
    """Least-squares regression on 1-of-K targets; the largest fitted value wins (§4.1.3).

    The K scores sum to 1 but leave [0, 1], so there is no `predict_proba`. For two classes
    `decision_function` is the second score less the first. Collinear columns share their weight.

    Attributes
    ----------
    classes_ : as in Classifier
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        The weights of the scores, in X's units.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constant terms of the scores.
    n_features_in_, feature_names_in_ : as in Classifier

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> fit = bl.LeastSquaresClassifier().fit(X, y)
    >>> fit.decision_function(X[:1]).round(2)
    array([[ 0.98,  0.12, -0.1 ]])
    """

    __bayeslin_nearest__ = "LogisticRegression"

    def _solve(self, scatter: Scatter) -> LinearMap:
        # W = X⁺T (4.16) minimises the squared errors (4.15). On centred columns XᵀX is S_T, and
        # column k of XᵀT is Nₖ(mₖ − m).
        whitener = scatter.whitener()
        slopes = scatter.shares[:, None] * (scatter.offsets @ whitener) @ whitener.T
        return scatter.linear_map(slopes, scatter.shares)
