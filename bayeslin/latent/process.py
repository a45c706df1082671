"""The posterior of a Gaussian process classifier, over the weights z of its kernel's features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, name_array, row_slices
from bayeslin._util.progress import advance
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.assessments import Probe, sampling_steps
from bayeslin.inference.auto import Ladder
from bayeslin.inference.base import Fit
from bayeslin.inference.ep import propagate
from bayeslin.inference.ep_steps import EPSteps
from bayeslin.inference.model import Density, Description, Expansion
from bayeslin.inference.outline import Outline
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.sites import Product, linear_product
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.terms.kernel.basis import KernelBasis, kernel_inputs
from bayeslin.latent.terms.kernel.term import KernelTerm
from bayeslin.likelihoods.binary import BinaryLikelihood

_BLOCK_CELLS = 2**22
_PROBED_ROWS = 64
_MOST_JUDGED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class GaussianProcess(Description, Density):
    """The training rows' scores are Φz, with z ~ N(0, I). It is its own `LatentGaussian`."""

    likelihood: BinaryLikelihood
    design: Design
    basis: KernelBasis
    rows: Rows
    # Where each row stood in the user's X.
    positions: Array
    # Whose evidence chose the kernel's parameters, if they were not given.
    chosen_by: str | None = None
    # The slopes of ln p(t | a) at the mode, if a search for the kernel has found them.
    slopes_at_mode: Array | None = None

    twin = "bayeslin.latent.terms.kernel.twin"
    keeps_rows = True

    @cached_property
    def inputs(self) -> Array:
        return kernel_inputs(self.design, self.rows.whole().X)

    @cached_property
    def phi(self) -> Array:
        return self.basis.training_features(self.inputs)

    @property
    def labels(self) -> Array:
        return self.rows.labels

    @property
    def weights(self) -> Array:
        return self.rows.weights

    @property
    def size(self) -> int:
        return len(self.basis.points)

    @property
    def names(self) -> Array:
        return name_array(f"z{j}" for j in range(self.size))

    def factors(self) -> Sequence[Density]:
        return [self]

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        runs = list(row_slices(len(self.rows), self.size, _BLOCK_CELLS))
        for done, rows in enumerate(runs):
            advance(done, len(runs))
            yield rows, self.phi[rows]
        advance(len(runs), len(runs))

    def start(self) -> Array:
        if self.slopes_at_mode is None:
            return np.zeros(self.size)
        return self.slopes_at_mode @ self.phi  # (6.84)

    def _log_prior(self, points: Array) -> Array:
        return -(np.vecdot(points, points) + self.size * np.log(2 * np.pi)) / 2

    def log_density(self, point: Array) -> float:
        log_likelihood = self.weights @ self.likelihood.log_p(self.phi @ point, self.labels)
        return float(log_likelihood + self._log_prior(point))

    def expand(self, point: Array) -> Expansion:
        value, slope, curvature = self.weights * self.likelihood.terms(
            self.phi @ point, self.labels
        )
        precision = np.eye(self.size)
        for rows, phi in self.blocks():
            root = phi * np.sqrt(curvature[rows])[:, None]
            precision += root.T @ root
        return Expansion(value.sum() + self._log_prior(point), slope @ self.phi - point, precision)

    def log_densities(self, points: Array) -> Array:
        total = self._log_prior(points)
        for rows in row_slices(len(self.rows), len(points), 2**18):
            scores = (self.phi[rows] @ points.T)[:, None]
            total += self.likelihood.total(scores, self.labels[rows], self.weights[rows])
        return total

    @property
    def cost_per_point(self) -> float:
        return len(self.rows) * (1 + self.size / 200)

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        for rows in row_slices(len(self.rows), len(points), 2**20):
            yield self.likelihood.log_p(self.phi[rows] @ points.T, self.labels[rows, None])

    def refuse_if_too_large_to_judge(self) -> None:
        if len(self.rows) > _MOST_JUDGED_ROWS:
            raise ValueError(
                f"A verdict holds draws of every row's score, so it takes at most "
                f"{_MOST_JUDGED_ROWS:,} rows, and X has {len(self.rows):,}. Judge a fit to a "
                "random sample of the rows."
            )

    def obstacle_to_sites(self) -> None:
        return None

    def latent_gaussian(self, every_row: bool = True) -> "GaussianProcess":
        return self

    def product(self, tau: Array, nu: Array) -> Product:
        zero = np.zeros(self.size)
        prior = Expansion(float(self._log_prior(zero)), zero, np.eye(self.size))
        return linear_product(self, prior, self.names, self.weights * tau, self.weights * nu)

    def at_mode(self) -> Array:
        return self.phi @ self.quick_mode().point

    def outline(self) -> Outline:
        """Under a large amplitude the mode is far from the mass, and EP's Gaussian is not."""
        ep = propagate(self)
        return Outline((ep.q.posterior,)) if ep.converged else super().outline()

    def ladder(self) -> Ladder:
        """It starts at EP, because Laplace has no cheap estimate of its own error here."""
        shares = self.rows.class_totals(2) / self.weights.sum()
        steps = EPSteps(self, shares).steps() + sampling_steps(self, partial(_probe, self))
        return Ladder(steps, "Bound the kernel's amplitude, or use inference=NUTS(draws=20000).")

    def predictor(self, posterior: Posterior) -> LatentPredictor:
        term = KernelTerm(self.design, self.basis, self.inputs, self.positions)
        return LatentPredictor(term, self.likelihood, np.arange(2), posterior)

    def statements(self) -> dict[str, str]:
        columns = "columns as given" if _is_as_given(self.design) else "standardised columns"
        prior = f"A Gaussian process f with mean 0 and kernel {self.basis.kernel}, on the {columns}"
        if self.basis.rows is None:
            prior += f", through {fmt.counted(self.size, 'inducing point')}"
        origin = f"maximise {self.chosen_by}'s evidence" if self.chosen_by else "are fixed"
        link = self.likelihood.formula.partition(": ")[2].replace("wᵀφ", "f(x)")
        return {
            "Likelihood": f"Gaussian process classification: {link}",
            "Prior": prior,
            "Kernel": f"Its parameters {origin}. Every method here shares this one kernel",
        }


def _is_as_given(design: Design) -> bool:
    return not design.centre.any() and bool((design.scale == 1).all())


def _probe(model: GaussianProcess, fit: Fit) -> Probe:
    """The training rows whose scores lie fewest sds from the boundary."""
    mean, sd = model.predictor(fit.posterior).latent(model.rows.X)
    distance = abs(mean - model.likelihood.median) / np.maximum(sd, 1e-150)
    # Copies of one row need only one place.
    places = np.unique(distance.round(9), return_index=True)[1][:_PROBED_ROWS]
    totals = model.rows.class_totals(2)
    return Probe(model.rows.X[places], totals / totals.sum())
