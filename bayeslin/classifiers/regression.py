"""Logistic, softmax, probit and complementary log-log regression (§4.3, §4.5)."""

from bayeslin.classifiers.regression_base import RegressionClassifier, methods_with
from bayeslin.inference.variational import Variational
from bayeslin.likelihoods.cloglog import Cloglog
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit


class LogisticRegression(RegressionClassifier):
    """Bayesian logistic regression, and softmax regression past two classes.

    Parameters
    ----------
    prior : {"auto", "weak", "evidence"}, GaussianPrior, StudentTPrior or dict, default="auto"
        "weak" is N(0, 2.5²) per sd of a numeric column, and on the difference between any two
        levels of a category or values of a two-valued column. Products and powers are taken of
        centred columns, and the average score is N(0, 5²). "evidence" has that shape, at a scale
        chosen from the data. "auto" is "evidence" with over 10 coded columns and, for each, under
        5 rows outside the largest class, and otherwise "weak". A dict gives coefficients a
        `GaussianPrior` each by name, and leaves the rest to "auto".
    inference : str or NUTS, default="auto"
        How the posterior is found: "auto" for the cheapest method that holds on these data, or
        "laplace", "skew_ep", "ep", "variational", "mle", "map", "importance" or "nuts". The two
        EPs need a Gaussian prior, and "variational" two classes too. With group terms the choices
        lack "variational" and "map", and gain "quadrature".
    predictive : {"auto", "plugin", "probit", "integral"}, default="auto"
        How a posterior becomes a probability: at its mean, by the κ formula, or by averaging.
        "auto" is the plug-in for point estimates and otherwise the integral.
    fit_intercept : bool, default=True
        Without an intercept, columns are scaled but not centred.
    formula : str, default=None
        The model as R writes it, such as "low ~ age * smoke + C(race) + bs(lwt, df=4)". With a
        left side, y may be left out. Counts are "cbind(successes, failures) ~ ...".
    missing : {"error", "indicator"}, default="error"
        With "indicator", a missing number is the training mean plus a column that marks it, and a
        missing category is a level.
    random_state : int, numpy.random.Generator or None, default=None
        The seed of the samplers and of `to_arviz`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. With two, the probability of the second is modelled.
    posterior_ : Posterior
        The weights' distribution in the columns' own units, with `names`, `mean`, `sd`, `cov`,
        `quantile`, `interval` and `sample`.
    inference_ : str
        The method that made the fit: under "auto", the one that it chose.
    coef_ : ndarray of shape (1, n_coded) or (n_classes, n_coded)
        The posterior mean of each coded column's coefficient.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The posterior mean of the intercept, or zero if none is fitted.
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
    n_features_in_, feature_names_in_ : as in Classifier

    See Also
    --------
    ProbitRegression : The same with a Gaussian link, for two classes.
    compare : Hold a fast fit against NUTS.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> fit = bl.LogisticRegression().fit(X, y)
    >>> fit.posterior_.names.tolist()
    ['intercept', 'temperature']
    >>> print(fit.coef_.round(2))
    [[-0.25]]
    >>> print(fit.predict_proba(X.head(1).assign(temperature=31)).round(2))
    [[0.02 0.98]]
    >>> fit.inference_
    'skew_ep'
    """

    # The variational bound holds for this link alone.
    _methods = methods_with(Variational)
    _link = Logistic()


class ProbitRegression(RegressionClassifier):
    """Bayesian probit regression for two classes.

    Parameters
    ----------
    prior : {"auto", "weak", "evidence"}, GaussianPrior, StudentTPrior or dict, default="auto"
        As for `LogisticRegression`, with the named priors' sds divided by 1.6.
    inference : str or NUTS, default="auto"
        As for `LogisticRegression`, without "variational".
    predictive : {"auto", "plugin", "probit", "integral"}, default="auto"
        How a posterior becomes a probability. "probit" is exact for a Gaussian posterior.
        "auto" is the plug-in for point estimates and otherwise the integral.
    fit_intercept, formula, missing, random_state : as in LogisticRegression

    Attributes
    ----------
    classes_, posterior_, inference_ : as in LogisticRegression
    coef_ : ndarray of shape (1, n_coded)
        The posterior mean of each coded column's coefficient.
    intercept_ : ndarray of shape (1,)
        The posterior mean of the intercept, or zero if none is fitted.
    estimated_shift_, edf_, group_effects_, log_evidence_, bic_ : as in LogisticRegression
    prior_scale_, converged_, n_iter_, n_features_in_, feature_names_in_ : as in LogisticRegression

    See Also
    --------
    LogisticRegression : The logistic link, and softmax past two classes.
    compare : Hold a fast fit against NUTS.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> fit = bl.ProbitRegression().fit(X, y)
    >>> fit.posterior_.names.tolist()
    ['intercept', 'temperature']
    >>> print(fit.coef_.round(2))
    [[-0.14]]
    >>> print(fit.predict_proba(X.head(1).assign(temperature=31)).round(2))
    [[0.01 0.99]]
    >>> fit.inference_
    'skew_ep'
    """

    _is_binary = True
    _link = Probit()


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
    fit_intercept, formula, missing, random_state : as in LogisticRegression

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels. The probability of the second is modelled.
    posterior_ : as in LogisticRegression
    coef_ : ndarray of shape (1, n_coded)
        The posterior mean of each coded column's coefficient: the log of a rate ratio.
    intercept_ : ndarray of shape (1,)
        The posterior mean of the intercept. The classes are equally likely at a score of
        ln ln 2 = −0.37, not at zero.
    inference_, estimated_shift_, edf_, group_effects_, log_evidence_ : as in LogisticRegression
    bic_, prior_scale_, converged_, n_iter_ : as in LogisticRegression
    n_features_in_, feature_names_in_ : as in LogisticRegression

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
    _link = Cloglog()
