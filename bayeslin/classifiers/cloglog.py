"""Complementary log-log regression."""

from bayeslin.classifiers.regression_base import RegressionClassifier
from bayeslin.data.training import Training
from bayeslin.likelihoods.cloglog import Cloglog


class CloglogRegression(RegressionClassifier):
    """Bayesian regression for two classes with the link p = 1 − exp(−exp(wᵀφ)).

    It suits a second class that means "at least one event", where events come at the rate
    exp(wᵀφ). The link is not symmetric, so swapping the classes gives another model.

    Parameters
    ----------
    prior : {"auto", "weak", "evidence"}, GaussianPrior, StudentTPrior or dict, default="auto"
        As for `LogisticRegression`.
    inference : str or NUTS, default="auto"
        How the posterior is found: any of `ProbitRegression`'s methods.
    predictive : {"auto", "plugin", "integral"}, default="auto"
        How a posterior becomes a probability. "auto" is the plug-in for point estimates and
        otherwise the integral. This link has no closed form.
    fit_intercept : bool, default=True
        Without an intercept, columns are scaled but not centred.
    formula : str, default=None
        The model as R writes it, as for `LogisticRegression`.
    missing : {"error", "indicator"}, default="error"
        What to do with missing values, as for `LogisticRegression`.
    random_state : int, numpy.random.Generator or None, default=None
        The seed of the methods that sample, and of `to_arviz`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels. The probability of the second is modelled.
    posterior_ : Posterior
        The weights' distribution in the columns' own units.
    coef_ : ndarray of shape (1, n_coded)
        The posterior mean of each coded column's coefficient: the log of a rate ratio.
    intercept_ : ndarray of shape (1,)
        The posterior mean of the intercept. The classes are equally likely at a score of
        ln ln 2 = −0.37, not at zero.
    inference_ : str
        The method that made the fit: under "auto", the one that it chose.
    estimated_shift_ : ndarray of shape (n_parameters,)
        For each of `posterior_.names`, an estimate of the fit's mean less the true posterior
        mean, in sds. Under "laplace", `fit` warns past 1. Under "auto" it is zero unless Laplace
        was kept. Not under other methods, nor after a second batch.
    edf_ : Series
        Each smooth's effective degrees of freedom. Only for a formula with a term such as `s(x)`.
    group_effects_ : DataFrame
        Each group's effects by (factor, level, term), as `mean`, `sd`, `lower` and `upper`. Only
        for a formula with group terms.
    log_evidence_ : float
        ln p(y | X), as the inference approximates it. Not under "mle", "map" or "nuts".
    bic_ : float
        The Bayesian information criterion. Not after a second batch.
    prior_scale_ : float
        The prior sd per sd of a column: the weak prior's, or what the evidence chose. The `attrs`
        of `summary()` say which. Not under a `GaussianPrior` or a `StudentTPrior`.
    converged_ : bool
        Whether the search converged, or the chains passed their diagnostics.
    n_iter_ : int
        The number of steps or sweeps that the inference took.
    n_features_in_ : int
        The number of columns seen in `fit`, before categories are coded.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names. Only after fitting a table with named columns.

    See Also
    --------
    ProbitRegression : A symmetric link.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> fit = bl.CloglogRegression().fit(X, y)
    >>> print(fit.coef_.round(2))
    [[-0.23]]
    """

    _is_binary = True

    def _likelihood(self, training: Training) -> Cloglog:
        return Cloglog()
