"""The priors that users give to generative models, and the rules behind the default ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, is_rounding
from bayeslin._util.messages import check_labels
from bayeslin._util.pickling import Stored
from bayeslin.generative.families.sufficient_statistics import Moments, ratio
from bayeslin.inference.posterior import is_covariance

# A default prior expects a precision this many times that of all classes taken together.
WIDTH = 10.0
# The default prior on a Gaussian mean is worth this many rows.
DEFAULT_KAPPA = 0.01
# A class needs this many rows before its own estimate may widen a default prior.
ENOUGH_ROWS = 5
# A default prior follows the variance of all rows up to these multiples of the variance within
# classes: pooled, and in the narrowest. Iris, whose classes are well apart, reaches 17 and 103.
MOST_OVER_POOLED, MOST_OVER_NARROWEST = 30.0, 125.0


@dataclass(frozen=True, eq=False)
class BetaPrior(Stored):
    """Beta prior on a probability of success.

    Parameters
    ----------
    a, b : float
        Positive pseudo-counts of successes and of failures.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family="bernoulli", prior=bl.families.BetaPrior(4, 4))
    >>> model.fit([[0], [0], [1], [1]], [0, 0, 1, 1]).predict_proba([[1]])
    array([[0.4, 0.6]])
    """

    a: float
    b: float


@dataclass(frozen=True, eq=False)
class DirichletPrior(Stored):
    """Dirichlet prior on the probabilities of a categorical or multinomial family.

    Parameters
    ----------
    concentration : float or array-like
        Positive pseudo-counts: one for all, or one per level or column.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family="categorical", prior=bl.families.DirichletPrior(4))
    >>> model.fit([["a"], ["a"], ["b"], ["b"]], [0, 0, 1, 1]).predict_proba([["b"]])
    array([[0.4, 0.6]])
    """

    concentration: ArrayLike


@dataclass(frozen=True, eq=False)
class GammaPrior(Stored):
    """Independent gamma priors on a family's positive parameters.

    Parameters
    ----------
    shape, rate : float or array-like
        Positive numbers: one for all of the family's parameters, or one for each.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family="poisson", prior=bl.families.GammaPrior(shape=2, rate=1))
    >>> model.fit([[0], [2], [5], [7]], [0, 0, 1, 1]).predict([[1], [6]])
    array([0, 1])
    """

    shape: ArrayLike
    rate: ArrayLike


@dataclass(frozen=True, eq=False)
class NormalPrior(Stored):
    """Independent normal priors on κ × direction, for the von Mises families.

    Parameters
    ----------
    mean, sd : float or array-like
        One number for all components, or one for each. `sd` is positive.

    Examples
    --------
    >>> import bayeslin as bl
    >>> model = bl.NaiveBayes(family="von_mises", prior=bl.families.NormalPrior(mean=0, sd=3))
    >>> model.fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[0.5], [2.5]])
    array([0, 1])
    """

    mean: ArrayLike
    sd: ArrayLike


@dataclass(frozen=True, eq=False)
class NormalInverseWishart(Stored):
    """Conjugate prior on Gaussian means and covariances, in X's units.

    Σ ~ inverse-Wishart(df, scale), and each class mean ~ N(mean, Σ/kappa). Where columns are
    independent, each has the one-dimensional form: σ² ~ inverse-gamma(df/2, scaleⱼⱼ/2).

    Parameters
    ----------
    mean : float or array-like of shape (n_features,)
        The prior mean of every class's mean.
    kappa : float
        How many rows that mean is worth. Positive.
    df : float
        The degrees of freedom: above n_features − 1 for a full Σ, and otherwise positive.
    scale : float or array-like of shape (n_features,) or (n_features, n_features)
        A positive definite matrix, its diagonal, or one number for the whole diagonal.

    Examples
    --------
    >>> import bayeslin as bl
    >>> prior = bl.NormalInverseWishart(mean=0, kappa=2, df=3, scale=1)
    >>> bl.GaussianClassifier(prior=prior).fit([[1], [3], [7], [9]], [0, 0, 1, 1]).means_
    array([[1.],
           [4.]])
    """

    mean: ArrayLike
    kappa: float
    df: float
    scale: ArrayLike


FamilyPrior = BetaPrior | DirichletPrior | GammaPrior | NormalPrior | NormalInverseWishart


def widened(usual: Array, estimates: Array, rows: Array) -> Array:
    """`usual`, or the largest class estimate if that is larger. Small classes do not count."""
    return np.maximum(usual, np.where(rows >= ENOUGH_ROWS, estimates, 0).max(axis=0))


def variance_share(sums: Moments) -> Array:
    """The fraction of each column's total variance that sets the default prior's scale.

    It is 1 unless the classes are very far apart, or one is very narrow.
    """
    centre, sd = sums.overall()
    squares, spare_rows = sums.column_squares(), np.maximum(sums.count - 1, 0)

    def total_over(within: Array, rows: Array) -> Array:
        """The total variance over `within`; zero if that is zero or rests on too few rows."""
        varies = ~is_rounding(np.sqrt(within), centre) & (rows >= ENOUGH_ROWS)
        return ratio(sd**2, within * varies)

    pooled = ratio(squares.sum(axis=0), spare_rows.sum(axis=0))
    excess = total_over(pooled, spare_rows.sum(axis=0) + 1) / MOST_OVER_POOLED
    if len(squares) == len(sums.count):
        each = total_over(ratio(squares, spare_rows), sums.count)
        # Where one class is constant, as at an image's edge, small variances come from tied values.
        tied = ((each == 0) & (sums.count >= ENOUGH_ROWS)).any(axis=0)
        excess = np.maximum(excess, each.max(axis=0) * ~tied / MOST_OVER_NARROWEST)
    return 1 / np.maximum(excess, 1)


def default_kappa(sums: Moments, scale: Array, share: Array) -> Array:
    """Each column's kappa, given the `scale` that standardises it and its `variance_share`.

    A class mean's gap from the centre adds κ gap² to the class's scatter. So κ shrinks with the
    prior's scale, and further if a rare, far class would get more from κ than from that scale.
    """
    gaps = sums.means_from(sums.overall()[0]) / scale
    return share / widened(np.array(1 / DEFAULT_KAPPA), WIDTH * gaps**2, sums.count)


def setting(owner: object, name: str, size: int = 1, *, positive: bool = True) -> Array:
    """A field of a prior or a family as `size` finite numbers, or a ValueError that names it."""
    given = getattr(owner, name)
    try:
        values = np.broadcast_to(np.asarray(given, dtype=float), (size,))
    except (TypeError, ValueError):
        values = np.full(size, np.nan)
    if not np.isfinite(values).all() or (positive and (values <= 0).any()):
        number = "a positive number" if positive else "a finite number"
        several = f", or {size} of them" if size > 1 else ""
        raise ValueError(
            f"{type(owner).__name__}'s {name} must be {number}{several}, not {given!r}."
        )
    return values


def check_order(prior: object, names: Sequence[str] | Array) -> None:
    """Refuse a prior whose settings are labelled with these columns or levels in another order."""
    for name, value in vars(prior).items():
        check_labels(f"{type(prior).__name__}'s {name}", value, names)


def wishart_scale(prior: NormalInverseWishart, size: int) -> Array:
    """The prior's scale: a positive diagonal, or a positive definite matrix."""
    scale = np.asarray(prior.scale, dtype=float)
    if scale.ndim < 2:
        if (scale <= 0).any():
            raise ValueError(f"The prior's scale is not positive definite: it is {prior.scale!r}.")
        return setting(prior, "scale", size)
    if scale.shape != (size, size):
        raise ValueError(f"The prior's scale has shape {scale.shape}, for {size} columns.")
    if not is_covariance(scale):
        raise ValueError("The prior's scale is not a symmetric, positive definite matrix.")
    return (scale + scale.T) / 2


def scale_matrix(prior: NormalInverseWishart, size: int, columns: Array) -> Array:
    """The same as a matrix, over these of the `size` columns."""
    scale = wishart_scale(prior, size)
    return np.diag(scale[columns]) if scale.ndim == 1 else scale[np.ix_(columns, columns)]
