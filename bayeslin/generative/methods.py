"""The closed-form fits of a generative model, one independent submodel at a time."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import listing, warn
from bayeslin.generative.families import distributions
from bayeslin.generative.families.distributions import DensityKernel, Distribution
from bayeslin.generative.families.wishart import NormalWishartKernel
from bayeslin.generative.model import GenerativeModel, GroupPosterior, Submodel
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.posterior import FactoredPosterior
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, find_mode, newton

# Groups that so many steps together do not settle go on alone. So do those with more parameters,
# whose time is spent in linear algebra.
MOST_STEPS, _MOST_PARAMETERS = 30, 30
# In a very even column, rounding keeps Newton's method from settling. This many sds is near enough.
_NEAR = 0.05


class SubmodelFit(NamedTuple):
    law: Distribution
    log_evidence: float
    steps: int = 1


class SubmodelMethod(Method):
    @abstractmethod
    def fit_submodel(self, submodel: Submodel) -> SubmodelFit: ...

    def fit(self, description: GenerativeModel, random_state: Seed) -> Fit:
        laws, evidences, steps = zip(*map(self.fit_submodel, description.submodels), strict=True)
        posterior = FactoredPosterior(description.parts, laws, standardised=True)
        log_evidence = None if self.is_point else sum(evidences)
        return Fit(posterior, log_evidence, iterations=max(steps))


@dataclass(frozen=True)
class Exact(SubmodelMethod):
    """Conjugate inference (§2.4.2): the prior times the likelihood has the prior's own form."""

    name = title = "exact"
    phrase = "the exact fit"
    is_exact = True

    def fit_submodel(self, submodel: Any) -> SubmodelFit:
        part, posterior = submodel.part, submodel.joint
        if not posterior.is_conjugate:
            raise NotApplicableError(
                f"The {part.family.name} family of {listing(part.column_names.flat)} has no exact "
                "posterior. Choose inference from 'auto', 'mle', 'laplace', 'nuts'."
            )
        # The evidence is ∏ h(x) times the posterior's normaliser over the prior's.
        log_evidence = submodel.constant + posterior.log_normaliser()
        return SubmodelFit(posterior, float(log_evidence.sum()))


@dataclass(frozen=True)
class ExactWherePossible(SubmodelMethod):
    name = "auto"
    title, phrase = "closed form", "the closed form"
    is_choice = at_mode = True

    def fit_submodel(self, submodel: Submodel) -> SubmodelFit:
        method = Exact() if submodel.joint.is_conjugate else SubmodelLaplace()
        return method.fit_submodel(submodel)


@dataclass(frozen=True)
class SubmodelLaplace(SubmodelMethod):
    name = "laplace"
    title = phrase = "Laplace"
    at_mode = True

    def fit_submodel(self, submodel: Submodel) -> SubmodelFit:
        return _approximate_each(submodel, submodel.joint, submodel.constant)


@dataclass(frozen=True)
class SubmodelMLE(SubmodelMethod):
    """Maximum likelihood (§4.2.2), with the inverse observed information as its covariance."""

    name = "mle"
    title, phrase = "MLE", "maximum likelihood"
    uses_prior = False
    is_point = True

    def fit_submodel(self, submodel: Any) -> SubmodelFit:
        part, likelihood = submodel.part, submodel.likelihood
        if cause := part.why_no_maximum(likelihood):
            raise NotApplicableError(
                f"{cause}. Use the default inference, whose prior keeps the fit finite."
            )
        if isinstance(part, NaiveBayesFactor) and (on_edge := likelihood.on_edge()).any():
            warn(
                f"{part.name_of(on_edge.argmax())} never takes some of its values, so maximum "
                "likelihood rules the class out for any row that has one. The default inference "
                "does not."
            )
        if likelihood.is_conjugate:
            return SubmodelFit(distributions.ClosedFormMLE(likelihood), np.nan)
        return _approximate_each(submodel, likelihood, submodel.log_h)


def _approximate_each(submodel: Any, kernel: DensityKernel, constant: Array) -> SubmodelFit:
    """The Laplace approximation (§4.4) of every group in a kernel."""
    groups, size = submodel.part.shape
    what, remedy = "The Laplace approximation's covariance", "Use 'exact', or fewer columns."
    distributions.refuse_large_matrices(groups, size, what, remedy, NotApplicableError)
    if kernel.is_conjugate:
        modes, steps = kernel.start(), 1
        roots = distributions.covariance_roots(kernel.derivatives(modes)[1])
    else:
        with np.errstate(all="ignore"):
            modes, roots, steps = _by_newton(submodel.part, kernel)
    log_volume = np.log(np.sqrt(2 * np.pi) * np.einsum("gii->gi", roots)).sum()
    law: Any = distributions.LaplaceGaussian(modes, roots)
    if isinstance(kernel, NormalWishartKernel):
        law = distributions.TransformedGaussian(law, kernel)
    return SubmodelFit(law, float((constant + kernel.value(modes)).sum() + log_volume), steps)


def _by_newton(part: NaiveBayesFactor, kernel: DensityKernel) -> tuple[Array, Array, int]:
    """Each group's mode and covariance root, and the most steps that any took."""

    def expand(points: Array) -> Expansion:
        return Expansion(kernel.value(points), *kernel.derivatives(points))

    groups, size = (modes := kernel.start()).shape
    roots, arrived, steps = np.empty((groups, size, size)), np.zeros(groups, bool), 1
    if size <= _MOST_PARAMETERS:
        with suppress(ValueError):  # Some group's derivatives are not finite.
            mode = newton(expand, modes, most_steps=MOST_STEPS)
            done = np.array(mode.converged)
            roots[done] = distributions.covariance_roots(mode.expansion.precision[done])
            modes, arrived, steps = mode.point, done, mode.steps + 1
    for group in np.flatnonzero(~arrived).tolist():
        density = GroupPosterior(kernel.take(np.array([group])), 0.0, np.arange(size))
        try:
            mode = find_mode(density, modes[group])
            modes[group], roots[group] = mode.point, gaussian_at(mode, density.names)[0].root
        except ValueError:
            raise part.too_even(group) from None
        if not np.linalg.norm(mode.expansion.gradient @ roots[group]) < _NEAR:
            raise part.too_even(group)
        steps = max(steps, mode.steps)
    return modes, roots, steps
