"""A generative model (§4.2): independent submodels, each a likelihood and a prior."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, Array, name_array
from bayeslin._util.messages import listing, warn
from bayeslin.data.rows import Rows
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

    @cached_property
    def joint(self) -> DensityKernel:
        """With `constant`, this is p(data, θ). A conjugate prior makes it a `Distribution`."""
        return self.prior.times(self.likelihood)

    @cached_property
    def constant(self) -> Array:
        return self.log_h - self.prior.log_normaliser()

    def factors(self) -> Iterator[GroupPosterior]:
        for group, names in enumerate(name_array(self.part.names()).reshape(self.part.shape)):
            yield GroupPosterior(self.joint.take(np.array([group])), self.constant[group], names)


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

    @classmethod
    def of(
        cls,
        shares: ClassProbabilities,
        submodels: Sequence[Submodel],
        rows: Rows,
        blank_row: Array,
        likelihood: str,
        prior: str,
    ) -> Self:
        """Add the class probabilities, under a flat Dirichlet, to the other `submodels`."""
        first = shares_submodel(
            shares, rows, DirichletDistribution(np.ones((1, len(shares.labels))))
        )
        prior += " The class shares have a flat Dirichlet prior."
        if shares.fixed is not None:
            prior += f" For prediction they are fixed at {listing(shares.fixed.round(4))}."
        return cls((first, *submodels), rows, blank_row, {"Likelihood": likelihood, "Prior": prior})

    @property
    def parts(self) -> tuple[JointFactor, ...]:
        return tuple(submodel.part for submodel in self.submodels)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def factors(self) -> Sequence[Density]:
        return [factor for submodel in self.submodels for factor in submodel.factors()]

    def posterior(self, laws: Sequence[Distribution]) -> FactoredPosterior:
        return FactoredPosterior(self.parts, laws, standardised=True)

    def predictor(self, posterior: Posterior) -> GenerativePredictor:
        exact = [
            submodel.joint
            for submodel in self.submodels
            if isinstance(submodel.joint, Distribution)
        ]
        heavy_tailed = any(law.heavy_tailed for law in exact)
        if isinstance(posterior, SampledPosterior):
            chains = posterior.mapped(self._reported, posterior.names)
            return GenerativePredictor(self.parts, chains, self.blank_row, heavy_tailed, False)
        laws = cast(FactoredPosterior, posterior).laws
        estimates = [law for law in laws if isinstance(law, ClosedFormMLE)]
        on_edge = any(estimate.likelihood.on_edge().any() for estimate in estimates)
        return GenerativePredictor(self.parts, laws, self.blank_row, heavy_tailed, on_edge)

    def _reported(self, draws: Array) -> Array:
        thetas = zip(self.submodels, split_by_part(self.parts, draws), strict=True)
        return flattened(submodel.joint.reported(theta) for submodel, theta in thetas)

    def statements(self) -> dict[str, str]:
        return dict(self.words)


def shares_submodel(
    shares: ClassProbabilities, rows: Rows, prior: DirichletDistribution
) -> Submodel:
    counts = rows.class_totals(len(shares.labels))[None]
    return Submodel(shares, DirichletDistribution(counts), prior, np.zeros(1))


def total_by_blocks(
    rows: Rows, summarise: Callable[[Rows], Total], least_rows: int, cells: int = BLOCK_CELLS
) -> Total:
    """Add up the statistics of blocks of at least `least_rows` rows."""
    with np.errstate(over="ignore", invalid="ignore"):
        return rows.total(lambda block: (summarise(block),), cells, least=least_rows)[0]


def refuse_overflow(finite: Array, names: Array) -> None:
    if not finite.all():
        raise ValueError(
            f"The values in {listing(names[~finite].ravel())} are so extreme that their sums "
            "overflow. Change their units."
        )


def leave_out(rows: Rows, columns: Array, names: Array, blank_row: Array) -> None:
    """Warn that these constant columns are left out, and record their values in `blank_row`."""
    if columns.size:
        warn(f"These columns are constant or empty, so they are left out: {listing(names)}.")
        # The first rows hold the value, unless some of it is missing.
        first: Any = rows.first_block().X[:, columns]
        blank_row[columns] = np.fmax.reduce(first[:1].toarray() if rows.is_sparse else first)
        for j in columns[np.isnan(blank_row[columns])]:
            blank_row[j] = np.fmax.reduce(rows.X[:, j])
