"""The priors that users give to generative models. Each is checked when a fit reads it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Array, is_rounding
from bayeslin.families.sums import Moments, ratio

# A default prior expects a precision this many times that of all classes taken together.
WIDTH = 10.0
# The rows that the default prior on a Gaussian mean is worth.
DEFAULT_KAPPA = 0.01
# A class with this many rows may widen a default prior that would overrule it.
ENOUGH_ROWS = 5
# A default prior follows the variance of all rows up to these multiples of the variance within
# classes: pooled, and in the narrowest. Iris, whose classes are well apart, reaches 17 and 103.
MOST_OVER_POOLED, MOST_OVER_NARROWEST = 30.0, 125.0


@dataclass(frozen=True, eq=False)
class BetaPrior:
    """Beta(a, b) on a chance of success: as if `a` successes and `b` failures had been seen."""

    a: float
    b: float


@dataclass(frozen=True, eq=False)
class DirichletPrior:
    """A Dirichlet on shares. `concentration` is one number, or one per level or column."""

    concentration: ArrayLike


@dataclass(frozen=True, eq=False)
class GammaPrior:
    """Gam(shape, rate) on each positive parameter. Either may be a number per parameter."""

    shape: ArrayLike
    rate: ArrayLike


@dataclass(frozen=True, eq=False)
class NormalPrior:
    """Independent N(mean, sd²) on the components of a direction times its concentration."""

    mean: ArrayLike
    sd: ArrayLike


@dataclass(frozen=True, eq=False)
class NormalInverseWishart:
    """Σ ~ inverse-Wishart(df, scale), and each class mean ~ N(mean, Σ/kappa), in X's units.

    `mean` is a number or a vector. `scale` is a number, a diagonal or a matrix. Where columns are
    independent, each has the one-dimensional form: σ² ~ inverse-gamma(df/2, scaleⱼⱼ/2).
    """

    mean: ArrayLike
    kappa: float
    df: float
    scale: ArrayLike


def widened(usual: Array, estimates: Array, rows: Array) -> Array:
    """`usual`, or if larger the largest of the classes' `estimates` that rest on enough `rows`."""
    return np.maximum(usual, np.where(rows >= ENOUGH_ROWS, estimates, 0).max(axis=0))


def followed_share(sums: Moments) -> Array:
    """The share of each column's variance that the default normal-inverse-Wishart follows.

    It is 1 unless the classes are very far apart, or one is very narrow.
    """
    centre, sd = sums.overall()
    squares, spare_rows = sums.column_squares(), np.maximum(sums.count - 1, 0)

    def over(within: Array, rows: Array) -> Array:
        """The variance of all rows over this one, or zero if this one says nothing."""
        varies = ~is_rounding(np.sqrt(within), centre) & (rows >= ENOUGH_ROWS)
        return ratio(sd**2, within * varies)

    pooled = ratio(squares.sum(axis=0), spare_rows.sum(axis=0))
    excess = over(pooled, spare_rows.sum(axis=0) + 1) / MOST_OVER_POOLED
    if len(squares) == len(sums.count):
        each = over(ratio(squares, spare_rows), sums.count)
        # Where a whole class is constant, as at an image's edge, a narrow one is a run of ties.
        tied = ((each == 0) & (sums.count >= ENOUGH_ROWS)).any(axis=0)
        excess = np.maximum(excess, each.max(axis=0) * ~tied / MOST_OVER_NARROWEST)
    return 1 / np.maximum(excess, 1)


def default_kappa(sums: Moments, scale: Array, share: Array) -> Array:
    """Each column's kappa, given the `scale` that standardises it and its `followed_share`.

    A class mean's gap from the centre adds κ gap² to the class's scatter. So κ shrinks with the
    prior's scale, and further if a rare, far class would get more from κ than from that scale.
    """
    gaps = sums.means_from(sums.overall()[0]) / scale
    return share / widened(np.array(1 / DEFAULT_KAPPA), WIDTH * gaps**2, sums.count)


def setting(owner: Any, name: str, size: int = 1, *, positive: bool = True) -> Array:
    """A field of a prior or a family, as `size` finite numbers."""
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


def wishart_scale(prior: NormalInverseWishart, size: int) -> Array:
    """The prior's scale: a positive diagonal, or a positive definite matrix."""
    scale = np.asarray(prior.scale, dtype=float)
    if scale.ndim < 2:
        if (scale <= 0).any():
            raise ValueError(f"The prior's scale is not positive definite: it is {prior.scale!r}.")
        return setting(prior, "scale", size)
    if scale.shape != (size, size):
        raise ValueError(f"The prior's scale has shape {scale.shape}, for {size} columns.")
    if np.isfinite(scale).all() and (np.diag(scale) > 0).all():
        units = np.sqrt(np.diag(scale))
        correlations = scale / np.outer(units, units)
        if (
            np.allclose(correlations, correlations.T)
            and np.linalg.eigvalsh(correlations)[0] > 1e-14
        ):
            return (scale + scale.T) / 2
    raise ValueError("The prior's scale is not a symmetric, positive definite matrix.")
