"""Bayesian regression on a design matrix (§4.5): the log posterior and its derivatives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._util.arrays import Array, name_array, row_slices
from bayeslin._util.formatting import joined, quoted
from bayeslin._util.spellings import level_name
from bayeslin.data.design import Design
from bayeslin.data.matrices import stored_width
from bayeslin.data.products import SparseScoreCovariance, scores_of
from bayeslin.data.rows import Rows
from bayeslin.inference.mode_mixture import ModeMixture
from bayeslin.inference.model import Density, Description, Expansion
from bayeslin.inference.modes import Modes
from bayeslin.inference.newton import Mode
from bayeslin.inference.posterior import DrawnPosterior, Posterior
from bayeslin.latent.focus import FEW_ROWS, focused
from bayeslin.latent.modes import modes_of, visited_modes
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.sites import LinearScores
from bayeslin.latent.terms.base import Term
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.priors import GaussianPrior, StudentTPrior, WeightPrior
from bayeslin.likelihoods.base import Likelihood

if TYPE_CHECKING:
    from bayeslin.inference.auto import Ladder
    from bayeslin.inference.outline import Outline

# Rows with under one entry in this many columns are quicker taken pair by pair.
_SPARSITY = 16


@dataclass(frozen=True, eq=False)
class Regression(Description, Density):
    """Working coordinates are the weights on the standardised design, score after score.

    With `prior=None` the density is the likelihood alone. The sums over rows are written plainly
    here, for any number of classes. Classifiers use `BlockedRegression`, which is faster.
    """

    likelihood: Likelihood
    prior: WeightPrior | None
    design: Design
    classes: Array
    rows: Rows

    twin = "bayeslin.latent.twin"

    def __post_init__(self) -> None:
        if self.rows.offset is not None and len(self.classes) > 2:
            raise ValueError(f"An offset needs two classes, and y has {len(self.classes)}.")

    @cached_property
    def score_count(self) -> int:
        return self.likelihood.contrasts.shape[1]

    @cached_property
    def size(self) -> int:
        return self.score_count * self.design.width

    @property
    def names(self) -> Array:
        return name_array(f"w{j}" for j in range(self.size))

    @property
    def term(self) -> Term:
        return FixedTerm(self.design)

    @property
    def in_full(self) -> "Regression":
        """The model on the user's own columns, where this one is a reduction of it."""
        return self

    def factors(self) -> Sequence[Density]:
        return [self]

    def start(self) -> Array:
        if self.rows.offset is None:
            return np.zeros(self.size)

        def sums(block: Rows) -> tuple[Array]:
            return ((block.weights * block.offset) @ self.design.matrix(block.X),)

        # The weights that best cancel the offset, which may put every row far out in a tail.
        return -np.linalg.lstsq(self.gram(), self.rows.total(sums)[0], rcond=1e-10)[0]

    def log_density(self, point: Array) -> float:
        """ln p(t | w) + ln p(w) (4.142), with every constant."""
        return float(self.log_likelihood(point) + self.log_prior(point))

    def log_densities(self, points: Array) -> Array:
        return self.log_likelihood(points) + self.log_prior(points)

    @property
    def cost_per_point(self) -> float:
        return len(self.rows) * self.score_count * (1 + self.design.width / 200)

    def expand(self, point: Array) -> Expansion:
        data, prior = self.expand_likelihood(point), self.expand_prior(point)
        return Expansion(
            data.value + prior.value,
            data.gradient + prior.gradient,
            data.precision + prior.precision,
        )

    def log_likelihood(self, points: Array) -> Array:
        """ln p(t | w) at one point, or at each row of `points`."""

        def sums(block: Rows) -> tuple[Array]:
            scores = block.add_offset(scores_of(self.design.matrix(block.X), points))
            return (block.weights @ self.likelihood.log_likelihood(scores, block.labels),)

        return self.rows.total(sums, made=points.size // self.design.width)[0]

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        for rows in row_slices(len(self.rows), len(points) * len(self.classes), 2**21):
            block = self.rows.take(rows)
            scores = block.add_offset(scores_of(self.design.matrix(block.X), points))
            yield self.likelihood.log_likelihood(scores, block.labels)

    def gram(self) -> Array:
        """ΦᵀΦ, counting each row by its weight."""

        def sums(block: Rows) -> tuple[Array]:
            phi = self.design.matrix(block.X)
            return ((phi.T * block.weights) @ phi,)

        return self.rows.total(sums)[0]

    def expand_likelihood(self, point: Array) -> Expansion:
        def sums(block: Rows) -> Expansion:
            phi = self.design.matrix(block.X)
            scores = block.add_offset(scores_of(phi, point))
            value, slope, curvature = self.likelihood.expand(scores, block.labels)
            # ΦᵀRΦ (4.97), a block for each pair of scores (4.110).
            precision = np.empty((self.score_count, self.design.width) * 2)
            for j, k in combinations_with_replacement(range(self.score_count), 2):
                weighted = phi.T * (block.weights * curvature[:, j, k])
                precision[j, :, k] = precision[k, :, j] = weighted @ phi
            gradient = (block.weights * slope.T) @ phi  # (4.96)
            return Expansion(
                float(block.weights @ value),
                gradient.ravel(),
                precision.reshape(self.size, self.size),
            )

        return Expansion(*self.rows.total(sums, made=self.score_count**2, least=self.design.width))

    def log_prior(self, points: Array) -> Array:
        """ln p(w) at one point, or at each row of `points`."""
        if self.prior is None:
            return np.zeros(points.shape[:-1])
        matrix, offset, log_jacobian = self._prior_whitening
        u = points.reshape(*points.shape[:-1], self.score_count, -1) @ matrix.T - offset
        return self.prior.unit_terms(u)[0].sum(axis=(-2, -1)) + self.score_count * log_jacobian

    def expand_prior(self, point: Array) -> Expansion:
        precision = np.zeros((self.score_count, self.design.width) * 2)
        gradient = np.zeros(self.size)
        if self.prior is not None:
            matrix, offset, _ = self._prior_whitening
            u = point.reshape(self.score_count, -1) @ matrix.T - offset
            _, slope, curvature = self.prior.unit_terms(u)
            gradient = (slope @ matrix).ravel()
            for j in range(self.score_count):
                precision[j, :, j] = (matrix.T * curvature[j]) @ matrix
        return Expansion(float(self.log_prior(point)), gradient, precision.reshape(self.size, -1))

    def prior_third_order(self, point: Array, root: Array) -> Array:
        """Σⱼₖ (∂³ ln p(w) / ∂wᵢ∂wⱼ∂wₖ) Sⱼₖ for each weight i, where S = root rootᵀ."""
        if self.prior is None or isinstance(self.prior, GaussianPrior):
            return np.zeros(self.size)
        matrix, offset, _ = self._prior_whitening
        u = point.reshape(self.score_count, -1) @ matrix.T - offset
        spread = matrix @ root.reshape(*u.shape, -1)
        return ((self.prior.third_derivative(u) * np.vecdot(spread, spread)) @ matrix).ravel()

    @cached_property
    def _prior_whitening(self) -> tuple[Array, Array, float]:
        """R, r and ln |R|, where Rw − r has the prior's independent unit entries."""
        assert self.prior is not None
        location, matrix = self.prior.whitening()
        # A location that all classes share drops out of their contrasts.
        offset = matrix @ location * (len(self.classes) == 2)
        log_jacobian = np.log(np.diag(matrix)).sum()
        if not self.prior.standardize:
            matrix = matrix @ self.design.to_user_units(np.eye(self.design.width)).T
            log_jacobian -= np.log(self.design.scale).sum()
        return matrix, offset, log_jacobian

    def predictor(self, posterior: Posterior) -> LatentPredictor:
        heavy_tailed = self.prior is not None and not self.prior.has_variance
        return LatentPredictor(self.term, self.likelihood, self.classes, posterior, heavy_tailed)

    def outline(self) -> "Outline":
        from bayeslin.latent.outline import outline

        return outline(self)

    def ladder(self) -> "Ladder":
        from bayeslin.latent.auto import ladder

        return ladder(self)

    def obstacle_to_sites(self) -> str | None:
        if not isinstance(self.prior, GaussianPrior):
            return f"a Gaussian prior, not a {type(self.prior).__name__}"
        return None

    def latent_gaussian(self, every_row: bool = True) -> LinearScores:
        if every_row or (self.rows.is_array and len(self.rows) <= FEW_ROWS):
            prior = self.expand_prior(np.zeros(self.size))
            return LinearScores(self, prior, self.quick_mode().point)
        return self._focused

    @cached_property
    def _focused(self) -> LinearScores:
        return focused(self)

    def score_covariance(self, root: Array) -> Callable[[Any], Array]:
        """From a block's moved features to each row's φᵀSφ, by the quicker way for these rows."""
        dense, rows = self.design.standardiser.score_covariance(root), self.rows
        is_sparse = rows.is_sparse and self.design.width > _SPARSITY * stored_width(rows.X)
        return (
            SparseScoreCovariance.of(dense.root) if is_sparse and len(rows) > self.size else dense
        )

    @property
    def may_be_multimodal(self) -> bool:
        """The likelihoods are log-concave, as is every other prior, which leaves a single mode."""
        return isinstance(self.prior, StudentTPrior)

    def modes(self, first: Mode) -> Modes:
        return modes_of(self, first) if self.may_be_multimodal else super().modes(first)

    def visited_modes(self, draws: DrawnPosterior) -> ModeMixture | None:
        return visited_modes(self, draws) if self.may_be_multimodal else None

    def statements(self) -> dict[str, str]:
        prior = "None" if self.prior is None else self.prior.statement(self.design.intercept)
        if len(self.classes) > 2:
            prior += (
                ". That holds for each class, and weights are reported centred over the classes"
            )
        words = {"Likelihood": self.likelihood.formula, "Prior": prior}
        if baselines := self.design.columns.baselines:
            pairs = (
                f"{quoted(level_name(level))} for {quoted(name)}"
                for name, level in baselines.items()
            )
            words["Baselines"] = f"Each category's other levels are set against {joined(pairs)}"
        formula = self.design.columns.formula
        return {"Formula": formula.text} | words if formula and formula.text else words
