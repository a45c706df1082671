"""A wide regression's predictor: that of the reduced model, given each row within the span."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array, Seed, generator, row_slices
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.matrices import blocks_of
from bayeslin.data.rows import Rows
from bayeslin.inference.joint import RUN_CELLS, JointScores, Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Average, Predictor
from bayeslin.latent.limits import refuse_too_many_weights
from bayeslin.latent.model import predictor_of
from bayeslin.latent.predictor import RegressionPredictor
from bayeslin.latent.terms.span import Span
from bayeslin.latent.wide.lift import Lift
from bayeslin.latent.wide.posterior import LIFTED
from bayeslin.likelihoods.base import Likelihood

_BLOCK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class WidePredictor(Predictor):
    """`weights` is over z, the coordinates in the span."""

    span: Span
    likelihood: Likelihood
    classes: Array
    weights: Any

    @property
    def design(self) -> Design:
        return self.span.design

    @cached_property
    def posterior(self) -> Posterior:
        return LIFTED[type(self.weights)](self.weights, self._lift)

    def displacement(self, steps: Array) -> Array:
        """How far steps in z, along the last axis, move the parameters of `posterior`."""
        return self._lift.moved(steps)

    @property
    def dimension(self) -> int:
        return len(self.weights.names)

    @property
    def predictives(self) -> tuple[str, ...]:
        return self._reduced.predictives

    @property
    def allowed_predictives(self) -> tuple[str, ...]:
        return self.likelihood.predictives

    @property
    def working_draws(self) -> SampledPosterior:
        return self._reduced.working_draws

    def log_proba(self, X: Array, predictive: str) -> Array:
        if predictive == "plugin":
            return self._at_mean.log_proba(X, predictive)
        return np.vstack(self._by_block(X, lambda u: self._reduced.log_proba(u, predictive)))

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        ends = np.hstack(self._by_block(X, lambda u: self._reduced.interval(u, prob)))
        return ends[0], ends[1]

    def log_terms(self, X: Array) -> Array:
        return np.vstack(self._by_block(X, self._reduced.log_terms))

    def average_over_draws(self, X: Array) -> Average:
        found = self._by_block(X, self._reduced.average_over_draws)
        return Average(*map(np.concatenate, zip(*found, strict=True)))

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        # The rows' remainders are correlated, so a draw needs all the weights.
        rng = generator(random_state)
        return self.in_full(self.weights.sample(n, rng), rng).log_terms(X)

    def in_full(self, z: Array, rng: np.random.Generator) -> RegressionPredictor:
        """The plain predictor under these draws of z, each with a remainder from the prior."""
        draws = self.span.location + self.span.weights(self.span.completed(z, rng))
        return self._plain(SampledPosterior(self._full_names, draws.reshape(1, len(z), -1)))

    def full_gaussian(self) -> GaussianPosterior:
        """A Gaussian fit over all the standardised weights, with an upper triangular root."""
        refuse_too_many_weights(len(self._full_names))
        steps = self.span.weights(self.span.whole_root(self.weights.as_gaussian().root))
        root = linalg.rq(steps.reshape(len(steps), -1).T, mode="r")
        return replace(self._at_mean.weights, root=root * np.sign(np.diag(root)))  # type: ignore

    def boundary(self) -> tuple[Array, Array]:
        return self._at_mean.boundary()

    @property
    def unknowns(self) -> Posterior:
        return self.weights

    def joint_scores(self, request: Request) -> Iterator[JointScores]:
        span = self.span
        for run in row_slices(len(request.points), len(self._full_names), RUN_CELLS):
            z = request.points[run]
            noise = request.rng.standard_normal((len(z), len(self._full_names)))
            if request.spread < 1 and 2 * noise.shape[1] < len(z):
                # The delta method is exact if the noise has exactly its moments, given z.
                axes = np.linalg.qr(np.column_stack([np.ones(len(z)), z - z.mean(axis=0), noise]))[
                    0
                ]
                noise = np.sqrt(len(z)) * axes[:, -noise.shape[1] :]
            u = request.spread * span.outside(noise.reshape(-1, self.design.width))
            u += z.reshape(-1, len(span.basis)) @ span.basis
            points = (span.location + span.weights(u)).reshape(len(z), -1)
            yield from self._at_mean.joint_scores(request._replace(points=points))

    def thinned(self, most: int) -> Self:
        return self._like(self._reduced.thinned(most))

    @property
    def formula_name(self) -> str:
        return self.likelihood.formula_name

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        return self._at_mean.notes_on_data(rows, misshapen)

    def with_moments_of(self, reference: Predictor) -> list[Predictor] | None:
        found = self._reduced.with_moments_of(reference)
        return found and [self._like(reduced) for reduced in found]

    def _by_block(self, X: Array, rule: Callable[[Array], Any]) -> list[Any]:
        # A block has several rows to share the cost of reading the basis.
        blocks = blocks_of(X, _BLOCK_CELLS, self.design.width, 16)
        return [rule(self.span.inputs(X[rows])) for rows in blocks]

    def _like(self, reduced: Any) -> Self:
        return replace(self, weights=reduced.weights)

    def _plain(self, weights: Posterior) -> RegressionPredictor:
        return predictor_of(self.design, self.likelihood, self.classes, weights)

    @cached_property
    def _reduced(self) -> RegressionPredictor:
        return predictor_of(self.span.reduced_design, self.likelihood, self.classes, self.weights)

    @cached_property
    def _at_mean(self) -> RegressionPredictor:
        u = self.weights.mean.reshape(-1, len(self.span.basis)) @ self.span.basis
        mean = (self.span.location + self.span.weights(u)).ravel()
        return self._plain(GaussianPosterior(self._full_names, mean, np.empty((len(mean), 0))))

    @cached_property
    def _lift(self) -> Lift:
        return Lift(self.span, self.likelihood.contrasts, self._at_mean.parameter_names)

    @property
    def _full_names(self) -> Array:
        """Nothing shows the names of working coordinates, so these only count them."""
        return np.arange(self.likelihood.contrasts.shape[1] * self.design.width)
