"""A generative model (§4.2): independent submodels, each a likelihood and a prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from bayeslin._util.arrays import Array, name_array
from bayeslin.data.rows import Rows
from bayeslin.generative.factors import JointFactor
from bayeslin.generative.families.distributions import ClosedFormMLE, DensityKernel, Distribution
from bayeslin.generative.posterior import FactoredPosterior, flattened, split_by_part
from bayeslin.generative.predictive import GenerativePredictor
from bayeslin.inference.density import Density
from bayeslin.inference.model import Description
from bayeslin.inference.newton import Expansion
from bayeslin.inference.posterior import Posterior, SampledPosterior


@dataclass(frozen=True, eq=False)
class GroupPosterior(Density):
    """The unnormalised posterior of one group of parameters."""

    kernel: DensityKernel
    constant: float
    names: Array

    def start(self) -> Array:
        return self.kernel.start()[0]

    def log_density(self, point: Array) -> float:
        with np.errstate(all="ignore"):
            return float(self.kernel.value(point[None])[0]) + self.constant

    def expand(self, point: Array) -> Expansion:
        gradient, precision = self.kernel.derivatives(point[None])
        return Expansion(self.log_density(point), gradient[0], precision[0])


@dataclass(frozen=True, eq=False)
class NonconjugatePosterior(DensityKernel):
    """A posterior with no conjugate form: the likelihood times the prior."""

    is_conjugate = False

    likelihood: DensityKernel
    prior: DensityKernel

    def value(self, theta: Array) -> Array:
        return self.likelihood.value(theta) + self.prior.value(theta)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        data, prior = self.likelihood.derivatives(theta), self.prior.derivatives(theta)
        return data[0] + prior[0], data[1] + prior[1]

    def start(self) -> Array:
        from_data, from_prior = self.likelihood.start(), self.prior.start()
        better = self.value(from_data) > self.value(from_prior)
        return np.where(better[:, None], from_data, from_prior)

    def take(self, groups: Array) -> Self:
        return type(self)(self.likelihood.take(groups), self.prior.take(groups))


@dataclass(frozen=True, eq=False)
class Submodel:
    """The prior and likelihood of one factor of p(x, Cₖ). `log_h` is each group's Σ ln h(x)."""

    part: JointFactor
    prior: Any
    likelihood: DensityKernel
    log_h: Array

    @classmethod
    def of(cls, part: JointFactor, sums: Any, prior: DensityKernel) -> Self:
        return cls(part, prior, *part.likelihood(sums))

    @cached_property
    def joint(self) -> DensityKernel:
        """With `constant`, this is p(data, θ). A conjugate prior makes it a `Distribution`."""
        if self.likelihood.is_conjugate:
            return self.prior.times(self.likelihood)
        return NonconjugatePosterior(self.likelihood, self.prior)

    @cached_property
    def constant(self) -> Array:
        return self.log_h - self.prior.log_normaliser()


@dataclass(frozen=True, eq=False)
class GenerativeModel(Description):
    """The model and its data. The first of `submodels` is that of the class probabilities.

    Only the PyMC twin reads `rows`. `blank_row` holds the value of each column that was left out,
    and `words` states the model for reports.
    """

    twin = "bayeslin.generative.twin"

    submodels: tuple[Submodel, ...]
    rows: Rows
    blank_row: Array
    words: Mapping[str, str]

    @property
    def parts(self) -> tuple[JointFactor, ...]:
        return tuple(submodel.part for submodel in self.submodels)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def factors(self) -> Sequence[Density]:
        return [
            GroupPosterior(each.joint.take(np.array([group])), each.constant[group], names)
            for each in self.submodels
            for group, names in enumerate(name_array(each.part.names()).reshape(each.part.shape))
        ]

    def predictor(self, posterior: Posterior) -> GenerativePredictor:
        joints = [submodel.joint for submodel in self.submodels]
        heavy_tailed = any(isinstance(f, Distribution) and f.heavy_tailed for f in joints)
        if isinstance(posterior, SampledPosterior):
            thetas = zip(joints, split_by_part(self.parts, posterior.draws), strict=True)
            chains = replace(posterior, draws=flattened(f.reported(theta) for f, theta in thetas))
            return GenerativePredictor(self.parts, chains, self.blank_row, heavy_tailed, False)
        laws = cast(FactoredPosterior, posterior).laws
        on_edge = any(isinstance(q, ClosedFormMLE) and q.likelihood.on_edge().any() for q in laws)
        return GenerativePredictor(self.parts, laws, self.blank_row, heavy_tailed, on_edge)

    def statements(self) -> dict[str, str]:
        return dict(self.words)
