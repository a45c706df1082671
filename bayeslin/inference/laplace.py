"""The Laplace approximation (§4.4): a Gaussian with the density's mode and curvature."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.density import Density
from bayeslin.inference.newton import Mode
from bayeslin.inference.posterior import GaussianPosterior


class LaplaceShiftWarning(UserWarning):
    """A Laplace fit is estimated to lie over one sd from the posterior's mean."""


@dataclass(frozen=True)
class Laplace(Method[Density]):
    """For regression this is §4.5.1: q(w) = N(w_MAP, S_N), at the heaviest mode."""

    name = "laplace"
    title = phrase = "Laplace"
    at_mode = True

    def fit(self, description: Density, random_state: Seed) -> Fit:
        # Step 1: the mode z₀, where ∇ ln f = 0.
        modes = description.modes(description.quick_mode())
        if not (caveat := modes.caveat()):
            return approximate(description, modes.heaviest)
        warn(caveat)
        # That says all that a saddle would hint at.
        return approximate(description, replace(modes.heaviest, left_saddle=False))


def gaussian_at(mode: Mode, names: Array) -> tuple[GaussianPosterior, float]:
    """The Gaussian q that matches f at its mode, and its estimate of ln Z = ln ∫ f."""
    # Step 2: the precision A = −∇∇ ln f(z₀) = LLᵀ (4.132).
    lower, failed = linalg.lapack.dpotrf(mode.expansion.precision, lower=True)
    if failed or not np.isfinite(lower.trace()):
        raise NotApplicableError(
            "The posterior is flat in some direction, to within rounding, so no Gaussian fits it. "
            "Use a narrower prior, or remove columns that repeat others."
        )
    # Step 3: q = N(z₀, A⁻¹) (4.134), and Z ≈ f(z₀) (2π)^(M/2) / |A|^(1/2) (4.135).
    root = linalg.lapack.dtrtri(lower, lower=True)[0].T
    log_z = mode.expansion.value + len(lower) / 2 * np.log(2 * np.pi) - np.log(np.diag(lower)).sum()
    return GaussianPosterior(names, mode.point, root), float(log_z)


def approximate(density: Density, mode: Mode | None = None) -> Fit:
    """The Laplace fit of any density, with a warning where its mode cannot be relied on."""
    mode = mode or density.quick_mode()
    if not mode.converged:
        warn(
            f"Newton's method stopped after {mode.steps} steps without reaching the mode, so this "
            "fit is unreliable. The posterior is too flat there: use a narrower prior.",
            ConvergenceWarning,
        )
    if mode.left_saddle:
        warn(
            "The posterior has a saddle, so it probably has several modes, and this fit describes "
            "only one. Remove columns that repeat others, or use inference='nuts'."
        )
    posterior, log_z = gaussian_at(mode, density.names)
    return Fit(posterior, log_z, mode.converged, mode.steps)
