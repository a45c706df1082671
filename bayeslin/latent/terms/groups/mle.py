"""The maximum of the marginal likelihood, which is what lme4's `glmer` finds.

The search is over the entries of Λ, without bounds. The likelihood is even in each column of Λ,
so an sd of zero is an ordinary point, where a log sd would have to reach −∞. Each factor's
terms are first made orthonormal, which moves no maximum and tames a slope such as a year.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import listing, warn
from bayeslin.inference.base import Fit, NotApplicableError
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.terms.groups.covariance import ZERO_SD, GroupCovariance
from bayeslin.latent.terms.groups.effects import Component
from bayeslin.latent.terms.groups.laplace import marginal_mode
from bayeslin.latent.terms.groups.marginal import MarginalLikelihood
from bayeslin.latent.terms.groups.model import MixedModel

# Past this, nearly every group's probability is within rounding of 0 or 1.
ENDLESS_SD = 30.0
_USE_A_PRIOR = "A prior gives a finite answer: use inference='laplace' or inference='nuts'."


@dataclass(frozen=True, eq=False, repr=False)
class Maximum(GaussianPosterior):
    """Over w and θ, with θ held fixed. `component` has the effects at their conditional modes.

    `estimate` has the sds and correlations in place of θ, and their errors by the delta method.
    """

    estimate: GaussianPosterior
    component: Component

    skewness = None

    @property
    def components(self) -> tuple[Component]:
        return (self.component,)


@dataclass(frozen=True, eq=False, repr=False)
class BoundedEstimate(GaussianPosterior):
    """Coefficients, sds and correlations with their errors. Intervals keep within the bounds."""

    covariance: GroupCovariance

    def quantile(self, levels: ArrayLike) -> Array:
        return self._moved(np.outer(ndtri(levels), self.sd))

    def sample(self, n: int, random_state: Seed = None) -> Array:
        return self._moved(super().sample(n, random_state) - self.centre)

    def _moved(self, steps: Array) -> Array:
        """The estimate after Wald's steps, each taken on a scale where it is nearly Gaussian."""
        covariance = self.covariance
        first = list(self.names).index(covariance.names[0])
        cuts = first + np.array([0, covariance.term_count, covariance.size])
        (w, sd, r, held), (dw, dsd, dr, zeros) = (
            np.split(self.centre, cuts),
            np.split(steps, cuts, axis=1),
        )
        # The spread of m groups' estimates is sd² plus noise, and has a relative error of √(2/m).
        # So the step is in the log of that total, which the sd's own standard error gives.
        error = self.sd[cuts[0] : cuts[1]].clip(min=1e-150)
        relative = np.sqrt(2 / np.repeat(covariance.levels, covariance.widths))
        variance = sd**2 + 2 * sd * error / relative * np.expm1(relative * dsd / error)
        sd = np.where(sd > 0, np.sqrt(variance.clip(min=0)), dsd.clip(min=0))
        r = r.clip(-1 + 1e-12, 1 - 1e-12)
        return np.hstack([w + dw, sd, np.tanh(np.arctanh(r) + dr / (1 - r**2)), held + zeros])


def maximum_likelihood(
    model: MixedModel, quadrature: bool | None = None, penalty: Quadratic | None = None
) -> Fit:
    """By default quadrature is used wherever it applies. A `penalty` is on the coefficients."""
    covariance, width = model.covariance, model.width
    penalty = penalty or Quadratic(np.zeros((width, width)), np.zeros(width), 0.0)
    start = np.append(model.start, np.eye(covariance.term_count)[covariance.entries])
    by_quadrature = model.has_scalar_effects if quadrature is None else quadrature
    _refuse_uniform_groups(model)
    basis = _orthonormal_basis(model)
    mode = marginal_mode(partial(_log_likelihood, basis, penalty), model, start, by_quadrature)
    w, entries = np.split(mode.point, [width])
    converged = bool(mode.converged and linalg.eigvalsh(mode.precision)[0] > 0)
    unit_root = covariance.filled(np.where(np.abs(entries) < ZERO_SD, 0.0, entries))
    root = basis @ unit_root
    root *= np.where(np.diag(root) < 0, -1.0, 1.0)  # As θ would give it.
    laplace = MarginalLikelihood(model)
    at_mode = laplace(w, root)
    _refuse_flat(model, at_mode.information + penalty.precision, unit_root)
    if not converged:
        warn(
            f"The search stopped after {mode.steps} steps without reaching the likelihood's "
            f"maximum, so this fit is unreliable. {_USE_A_PRIOR}",
            ConvergenceWarning,
        )

    # Only the entries' sizes matter, so the delta method steps away from zero.
    steps = np.where(entries < 0, -1e-7, 1e-7)
    moved = covariance.spreads(basis @ covariance.filled(entries + np.diag(steps)))
    jacobian = (moved - covariance.spreads(basis @ covariance.filled(entries))).T / steps
    error_root = linalg.block_diag(np.eye(width), jacobian) @ mode.root

    _warn_at_boundary(model, root)
    effects = replace(at_mode.effects, mean=np.concatenate(laplace.modes))
    posterior = Maximum(
        model.names,
        centre=np.append(w, covariance.unconstrained(root, model.term_sizes)),
        root=error_root * (np.arange(len(error_root)) < width)[:, None],
        estimate=GaussianPosterior(model.names, np.append(w, covariance.spreads(root)), error_root),
        component=Component(1.0, w, error_root[:width], root, effects),
    )
    return Fit(posterior, None, converged, mode.steps)


def _orthonormal_basis(model: MixedModel) -> Array:
    """The lower triangular M for which each factor's columns of `terms @ M` are orthonormal."""
    scaled = model.terms * np.sqrt(model.weights / model.weights.sum())[:, None]
    # Reversing the columns turns QR's upper triangle into a lower one.
    uppers = (np.linalg.qr(scaled[:, own][:, ::-1], mode="r") for own in model.covariance.blocks)
    return linalg.block_diag(*(linalg.inv(upper)[::-1, ::-1] for upper in uppers))


def _log_likelihood(
    basis: Array, penalty: Quadratic, marginal: MarginalLikelihood, point: Array
) -> tuple[float, Array, Array]:
    covariance = marginal.model.covariance
    w, entries = np.split(point, [marginal.model.width])
    found = marginal(w, basis @ covariance.filled(entries))
    value, gradient, information = found.in_weights.plus(penalty.expand(w))
    by_entry = (basis.T @ found.root_gradient)[covariance.entries]
    return value, np.append(gradient, by_entry), information


def _refuse_uniform_groups(model: MixedModel) -> None:
    # Middle levels of a scale share a label, and differ in which gap is theirs.
    kept = model.weights > 0
    outcomes = (model.labels + model.phi[1:].sum(axis=0) @ np.arange(model.width))[kept]
    for factor in model.groupings:
        codes, one_of_each = factor.codes[kept], np.zeros(len(factor.levels))
        one_of_each[codes] = outcomes
        if "intercept" in factor.term_names and np.allclose(outcomes, one_of_each[codes]):
            raise NotApplicableError(
                f"Every level of the factor {factor.name!r} has only one outcome, so the "
                f"likelihood keeps rising with its sd, and has no maximum. {_USE_A_PRIOR}"
            )


def _refuse_flat(model: MixedModel, information: Array, root: Array) -> None:
    if (endless := np.flatnonzero(np.linalg.norm(root, axis=1) > ENDLESS_SD)).size:
        raise NotApplicableError(
            f"The likelihood keeps rising with {listing(model.covariance.names[endless])}, because "
            f"the classes are separated within the groups. {_USE_A_PRIOR}"
        )
    if linalg.eigvalsh(information)[0] < 1e-4:
        raise NotApplicableError(
            "The likelihood is flat in the coefficients, so it has no single maximum. Either "
            f"columns are collinear or they separate the classes. {_USE_A_PRIOR}"
        )


def _warn_at_boundary(model: MixedModel, root: Array) -> None:
    names, root = model.covariance.names[: len(root)], model.covariance.basis @ root
    is_zero = np.linalg.norm(root, axis=1) == 0
    remedy = "inference='laplace' shows what values the data allow."
    if is_zero.any():
        warn(
            f"The likelihood is highest with {listing(names[is_zero])} at zero: the groups differ "
            f"no more than chance would make them. Standard errors do not hold there; {remedy}"
        )
    for factor, block in zip(model.groupings, model.covariance.blocks, strict=True):
        live = root[block][~is_zero[block]]
        if len(live) > 1 and np.linalg.matrix_rank(live) < len(live):
            warn(
                f"The likelihood is highest with the effects of {factor.name!r} perfectly "
                f"correlated. Standard errors do not hold there; {remedy}"
            )
