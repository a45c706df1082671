"""A term whose weights are followed by θ: the sds and correlations that their prior rests on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.products import Scorer
from bayeslin.data.rows import Rows
from bayeslin.inference.posterior import GaussianPosterior, Posterior
from bayeslin.latent.hyper.mixture import MixturePosterior
from bayeslin.latent.terms.base import Block, Report, Term
from bayeslin.latent.terms.smooth.penalty import Penalty
from bayeslin.likelihoods.base import Likelihood


@dataclass(frozen=True, eq=False)
class WithSds(Term):
    """A smooth is only columns of `fixed`, so no score rests on θ once the weights are given."""

    fixed: Term
    smooths: Penalty | None

    @property
    def parts(self) -> list[Any]:
        """Those of θ, in order. Each has `names`, `reported`, `compared` and `compared_scales`."""
        return [self.smooths] if self.smooths else []

    @property
    def design(self) -> Design:
        return self.fixed.design

    @property
    def shares_remainder(self) -> bool:  # type: ignore[override]
        return self.fixed.shares_remainder

    @property
    def hyperparameters(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def size(self) -> int:
        return self.fixed.size + self.hyperparameters

    @property
    def names(self) -> Array:
        return np.concatenate([part.names for part in (self.fixed, *self.parts)])

    def block(self, X: Array) -> Block:
        return self.fixed.block(X)

    def scorer(self, weights: Array) -> Scorer:
        return self.fixed.scorer(weights[..., : self.fixed.size])

    def allowed(self, points: Array) -> Array:
        w, rest = np.split(points, [self.fixed.size], axis=-1)
        return np.hstack([self.fixed.allowed(w), rest])

    def boundary(self, weights: Array) -> tuple[Array, Array] | None:
        """That of a group whose effects are zero."""
        return self.fixed.boundary(weights[:, : self.fixed.size])

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        return self.fixed.notes(rows, mean[: self.fixed.size], likelihood, misshapen)

    def report(self, weights: Array) -> Array:
        return self._on_scale("reported", weights)

    def posterior(
        self, weights: Any, report: Report, names: Array, likelihood: Likelihood
    ) -> Posterior:
        return self._mapped("reported", weights)

    def constrained(self, posterior: Posterior) -> Posterior:
        return self.fixed.constrained(posterior)

    def compared(self, weights: Any) -> Posterior:
        return self._mapped("compared", weights)

    def compared_scale(self, place: int) -> str:
        scales = [scale for part in self.parts for scale in part.compared_scales]
        return "" if place < self.fixed.size else scales[place - self.fixed.size]

    def _on_scale(self, scale: str, points: Array) -> Array:
        w, theta = np.split(points[..., : self.size], [self.fixed.size], axis=-1)
        return np.concatenate([self.fixed.report(w), self._of_theta(scale)(theta)], axis=-1)

    def _of_theta(self, scale: str) -> Callable[[Array], Array]:
        ends = np.cumsum([part.size for part in self.parts])[:-1]

        def function(theta: Array) -> Array:
            pieces = zip(self.parts, np.split(theta, ends, axis=-1), strict=True)
            return np.concatenate([getattr(part, scale)(own) for part, own in pieces], axis=-1)

        return function

    def _mapped(self, scale: str, weights: Any) -> Posterior:
        """The posterior with w in the user's units, and θ on this scale."""
        if isinstance(weights, MixturePosterior):
            return weights.mapped(self.fixed.report, self.names, self._of_theta(scale))
        if not isinstance(weights, GaussianPosterior):
            return weights.mapped(lambda points: self._on_scale(scale, points), self.names)
        # A maximum, at which θ is held.
        root = self.fixed.report(weights.root[: self.fixed.size].T).T
        root = np.pad(root, [(0, self.hyperparameters), (0, 0)])
        return GaussianPosterior(self.names, self._on_scale(scale, weights.centre), root)
