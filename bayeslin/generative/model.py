"""A generative model (§4.2): independent submodels, each a likelihood and a prior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, Array, name_array
from bayeslin._util.messages import listing, warn
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.generative.factors import ClassProbabilities, JointFactor
from bayeslin.generative.families.conjugate import DirichletDistribution
from bayeslin.generative.families.distributions import (
    ClosedFormMLE,
    DensityKernel,
    Distribution,
    Prior,
)
from bayeslin.generative.posterior import FactoredPosterior, flattened, split_by_part
from bayeslin.generative.predictive import GenerativePredictor
from bayeslin.inference.density import Density
from bayeslin.inference.model import Description
from bayeslin.inference.newton import Expansion
from bayeslin.inference.posterior import Posterior, SampledPosterior

Total = TypeVar("Total")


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
class Submodel:
    """The likelihood and prior of one factor of p(x, Cₖ). `log_h` is each group's Σ ln h(x)."""

    part: JointFactor
    likelihood: DensityKernel
    prior: Prior
    log_h: Array

    @classmethod
    def of(cls, part: JointFactor, sums: Any, prior: Prior) -> Self:
        likelihood, log_h = part.likelihood(sums)
        return cls(part, likelihood, prior, log_h)

    @cached_property
    def joint(self) -> DensityKernel:
        """With `constant`, this is p(data, θ). A conjugate prior makes it a `Distribution`."""
        return self.prior.times(self.likelihood)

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


def joint_model(
    training: Training,
    shares: ClassProbabilities,
    given_class: Sequence[Submodel],
    likelihood: str,
    prior: str,
) -> GenerativeModel:
    """p(Cₖ) under a flat Dirichlet, times p(x | Cₖ). `likelihood` and `prior` are in words."""
    rows, classes = training.rows, len(shares.labels)
    flat = DirichletDistribution(np.ones((1, classes)))
    submodels = Submodel.of(shares, rows.class_totals(classes), flat), *given_class
    prior += " The class shares have a flat Dirichlet prior."
    if shares.fixed is not None:
        prior += f" For prediction they are fixed at {listing(shares.fixed.round(4))}."
    blank_row = _leave_out(training, ~used_columns([s.part for s in given_class], training))
    return GenerativeModel(submodels, rows, blank_row, {"Likelihood": likelihood, "Prior": prior})


def used_columns(parts: Sequence[Any], training: Training) -> Array:
    """A mask of the columns of X that these class-conditional factors read."""
    used = np.zeros(len(training.columns), dtype=bool)
    for part in parts:
        used[part.columns] = True
    return used


def _leave_out(training: Training, unused: Array) -> Array:
    """Warn of the `unused` columns, and return a row that holds their constant values."""
    rows, blank_row = training.rows, np.full(len(unused), np.nan)
    if unused.any():
        names = listing(name_array(training.columns.names)[unused])
        warn(f"These columns are constant or empty, so they are left out: {names}.")
        # The first rows hold the value, unless some of it is missing.
        first: Any = rows.first_block().X[:, unused]
        blank_row[unused] = np.fmax.reduce(first[:1].toarray() if rows.is_sparse else first)
        for j in np.flatnonzero(unused & np.isnan(blank_row)):
            blank_row[j] = np.fmax.reduce(rows.X[:, j])
    return blank_row


def total_by_blocks(
    rows: Rows, summarise: Callable[[Rows], Total], least: int, cells: int = 0
) -> Total:
    """Add up the statistics of blocks of at least so many rows, and about so many numbers."""
    with np.errstate(over="ignore", invalid="ignore"):
        return rows.total(lambda block: (summarise(block),), max(cells, BLOCK_CELLS), least=least)[
            0
        ]


def refuse_overflow(finite: Array, names: Array) -> None:
    if not finite.all():
        raise ValueError(
            f"The values in {listing(names[~finite].ravel())} are so extreme that their sums "
            "overflow. Change their units."
        )
