"""Fitting a generative model one independent piece at a time: by maximum, or by Laplace."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslin._util.arrays import Array, Seed, name_array
from bayeslin._util.messages import warn
from bayeslin.generative.batched_newton import find_modes
from bayeslin.generative.families.distributions import (
    DensityKernel,
    Distribution,
    LaplaceGaussian,
    TransformedGaussian,
    covariance_roots,
    refuse_large_matrices,
)
from bayeslin.generative.model import GenerativeModel, GroupPosterior, Submodel
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.laplace import approximate
from bayeslin.inference.newton import find_mode


class SubmodelFit(NamedTuple):
    law: Distribution
    log_evidence: float
    converged: bool = True
    steps: int = 1


class SubmodelMethod(Method):
    @abstractmethod
    def fit_piece(self, piece: Submodel) -> SubmodelFit: ...

    def fit(self, description: GenerativeModel, random_state: Seed) -> Fit:
        laws, evidences, converged, steps = zip(
            *map(self.fit_piece, description.pieces), strict=True
        )
        log_evidence = None if self.is_point else sum(evidences)
        return Fit(description.posterior(laws), log_evidence, all(converged), max(steps))


@dataclass(frozen=True)
class SubmodelLaplace(SubmodelMethod):
    name = "laplace"
    title = phrase = "Laplace"
    at_mode = True

    def fit_piece(self, piece: Submodel) -> SubmodelFit:
        return _approximate_each(piece, piece.joint, piece.constant)


@dataclass(frozen=True)
class SubmodelMLE(SubmodelMethod):
    """Maximum likelihood (§4.2.2), with the inverse observed information as its covariance."""

    name = "mle"
    title, phrase = "MLE", "maximum likelihood"
    uses_prior = False
    is_point = True

    def fit_piece(self, piece: Submodel) -> SubmodelFit:
        part, likelihood = piece.part, piece.likelihood
        if cause := part.why_no_maximum(likelihood):
            raise NotApplicableError(
                f"{cause}. Use the default inference, whose prior keeps the fit finite."
            )
        if where := part.where_on_edge(likelihood):
            warn(
                f"{where} never takes some of its values, so maximum likelihood rules the class "
                "out for any row that has one. The default inference does not."
            )
        if estimate := likelihood.closed_form_mle():
            return SubmodelFit(estimate, np.nan)
        return _approximate_each(piece, likelihood, piece.log_h)


def _approximate_each(piece: Submodel, kernel: DensityKernel, constant: Array) -> SubmodelFit:
    """The Laplace approximation (§4.4) of every group in a kernel."""
    groups, size = piece.part.shape
    try:
        refuse_large_matrices(
            groups, size, "The Laplace approximation's covariance", "Use 'exact', or fewer columns."
        )
    except ValueError as too_large:
        raise NotApplicableError(*too_large.args) from None
    modes, arrived, steps = find_modes(kernel)
    roots, log_z, converged = np.empty((groups, size, size)), np.empty(groups), True
    if arrived.any():
        # `gaussian_at`, for many groups at once.
        settled, mode = kernel.take(np.flatnonzero(arrived)), modes[arrived]
        roots[arrived] = root = covariance_roots(settled.slopes(mode)[1])
        volume = np.log(np.sqrt(2 * np.pi) * np.einsum("gii->gi", root)).sum(axis=1)
        log_z[arrived] = constant[arrived] + settled.value(mode) + volume
    for group in np.flatnonzero(~arrived):
        factor = GroupPosterior(
            kernel.take(np.array([group])), constant[group], name_array([""] * size)
        )
        fit = approximate(factor, find_mode(factor, modes[group]))
        modes[group], roots[group] = fit.posterior.mean, fit.posterior.root  # type: ignore[attr-defined]
        log_z[group], converged = fit.log_evidence, converged and fit.converged
        steps = max(steps, fit.iterations)
    gaussian = LaplaceGaussian(modes, roots)
    law = gaussian if kernel.is_shown_as_is else TransformedGaussian(gaussian, kernel)
    return SubmodelFit(law, float(log_z.sum()), converged, max(steps, 1))
