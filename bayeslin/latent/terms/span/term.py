"""A wide regression's term: weights z in the span of the rows, and a remainder outside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.data.design import Design
from bayeslin.inference.joint import Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior
from bayeslin.latent.limits import refuse_too_many_weights
from bayeslin.latent.terms.base import Block, Report, Term
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.span.basis import Span
from bayeslin.latent.terms.span.lift import Lift
from bayeslin.latent.terms.span.posterior import LIFTED
from bayeslin.likelihoods.base import Likelihood


@dataclass(frozen=True, eq=False)
class SpanTerm(Term):
    span: Span

    on_shift = (
        "more weights than rows may be far off in its probabilities and intervals. The posterior "
        "is too skewed for the fit to estimate its own error. Use inference='auto', or a narrower "
        "prior."
    )

    @property
    def design(self) -> Design:
        return self.span.design

    @property
    def size(self) -> int:
        return len(self.span.basis)

    @property
    def names(self) -> Array:
        return self.design.names

    def block(self, X: Array) -> Block:
        features, prior_scores, remainder = self.span.project(X)
        offset, unknown = FixedTerm(self.design).extras(X)
        return Block(
            features,
            prior_scores + (0 if offset is None else offset),
            remainder[:, None] + (0 if unknown is None else unknown),
        )

    def report(self, weights: Array) -> Array:
        """How far z moves the coefficients from the prior's mean."""
        moved = weights.reshape(-1, self.size) @ self.span.loadings
        return moved.reshape(*weights.shape[:-1], -1)

    @property
    def cells_per_row(self) -> int:
        return self.design.width

    def posterior(
        self, weights: Any, report: Report, names: Array, likelihood: Likelihood
    ) -> Posterior:
        return LIFTED[type(weights)](weights, Lift(self.span, likelihood.contrasts, names))

    def in_full(self, mean: Array) -> tuple[Term, Array]:
        u = mean.reshape(-1, self.size) @ self.span.basis
        return FixedTerm(self.design), (self.span.location + self.span.weights(u)).ravel()

    def draws_in_full(self, request: Request) -> Iterator[tuple[Term, Request]]:
        """The rows' remainders are correlated, so a joint draw needs all the weights."""
        span, width = self.span, request.points.shape[1] // self.size * self.design.width
        for run in row_slices(len(request.points), width, 2 * LARGE_BLOCK_CELLS):
            z = request.points[run]
            noise = request.rng.standard_normal((len(z), width))
            if request.spread < 1 and 2 * width < len(z):
                # The delta method is exact if the noise has exactly its moments, given z.
                columns = np.column_stack([np.ones(len(z)), z - z.mean(axis=0), noise])
                noise = np.sqrt(len(z)) * np.linalg.qr(columns)[0][:, -width:]
            u = request.spread * span.outside(noise.reshape(-1, self.design.width))
            u += z.reshape(-1, self.size) @ span.basis
            points = (span.location + span.weights(u)).reshape(len(z), -1)
            yield FixedTerm(self.design), request._replace(points=points)

    def gaussian_in_full(self, q: GaussianPosterior) -> GaussianPosterior:
        """With an upper triangular root."""
        mean = self.in_full(q.centre)[1]
        refuse_too_many_weights(len(mean))
        steps = self.span.weights(self.span.whole_root(q.root))
        root = linalg.rq(steps.reshape(len(steps), -1).T, mode="r")
        return GaussianPosterior(np.arange(len(mean)), mean, root * np.sign(np.diag(root)))
