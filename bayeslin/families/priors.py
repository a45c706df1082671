"""The priors that users give to generative models. Each is checked when a fit reads it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Array

# A default prior expects a precision this many times that of all classes taken together.
WIDTH = 10.0
# The rows that the default prior on a Gaussian mean is worth.
DEFAULT_KAPPA = 0.01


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
