"""Cut points beside another term. Its weights come first, and then the gaps between the cuts.

That term's intercept is minus the average cut, so its prior and its units stay as they are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, Seed, name_array
from bayeslin._util.formatting import Note, counted
from bayeslin.data.design import Design
from bayeslin.data.products import Scorer, Standardiser
from bayeslin.data.rows import Rows
from bayeslin.inference.posterior import DrawnPosterior, Posterior
from bayeslin.inference.predictor import note_on_size
from bayeslin.latent.terms.base import Block, Term
from bayeslin.latent.terms.default_priors import INTERCEPT_SD
from bayeslin.likelihoods.base import Likelihood

_FEW_ROWS = 20


def places(gaps: int) -> Array:
    """The matrix that takes the gaps to each cut's distance above the average cut."""
    totals = np.tri(gaps + 1, gaps, -1)
    return totals - totals.mean(axis=0)


def gap_scale(likelihood: Likelihood) -> float:
    return INTERCEPT_SD / likelihood.logits_per_unit


def log_gap_prior(gaps: Array, likelihood: Likelihood) -> Array:
    """Each gap δ, along the last axis, has Rayleigh's density δ exp(−δ²/2s²) / s²."""
    scale = gap_scale(likelihood)
    with np.errstate(divide="ignore"):
        return (np.log(gaps.clip(min=0) / scale**2) - (gaps / scale) ** 2 / 2).sum(axis=-1)


def at_cuts(one: Scorer, gaps: Array) -> Scorer:
    """From the scorer of a to that of each a − cₖ."""
    cuts = gaps.shape[-1] + 1
    return Scorer(one.offset - places(cuts - 1) @ gaps.T, np.tile(one.slopes, cuts))


@dataclass(frozen=True, eq=False)
class CutStandardiser(Standardiser):
    """For the solvers: the weights on Φ are followed by so many `gaps`."""

    gaps: int

    def scorer(self, weights: Array) -> Scorer:
        own, gaps = np.split(weights, [1 + len(self.scale)], axis=-1)
        return at_cuts(super().scorer(own), gaps)

    def on_design(self, sums: Array) -> Array:
        """From each cut's sums, on the first axis."""
        by_gap = -np.tensordot(sums[..., 0], places(self.gaps), (0, 0))
        return np.append(super().on_design(sums.sum(axis=0)), by_gap, axis=-1)


@dataclass(frozen=True, eq=False)
class CutPoints(Term):
    """`cuts` has their names, from the lowest."""

    inner: Term
    cuts: tuple[str, ...]

    shares_remainder = True
    note_on_parameters = (
        "The cut points come first. A positive coefficient moves rows towards the higher levels."
    )

    @property
    def design(self) -> Design:
        return self.inner.design

    @property
    def size(self) -> int:
        return self.inner.size + len(self.cuts) - 1

    @property
    def names(self) -> Array:
        return name_array([*self.cuts, *self.inner.names[1:]])

    @property
    def cells_per_row(self) -> int:
        return self.inner.cells_per_row + 8 * len(self.cuts)

    def block(self, X: Array) -> Block:
        return self.inner.block(X)

    def scorer(self, weights: Array) -> Scorer:
        own, gaps = np.split(weights, [self.inner.size], axis=-1)
        return at_cuts(self.inner.scorer(own), gaps)

    def report(self, weights: Array) -> Array:
        own, gaps = np.split(weights, [self.inner.size], axis=-1)
        own = self.inner.report(own)
        return np.append(gaps @ places(gaps.shape[-1]).T - own[..., :1], own[..., 1:], axis=-1)

    def boundary(self, weights: Array) -> tuple[Array, Array] | None:
        found = self.inner.boundary(weights[:, : self.inner.size])
        return found and (found[0], -self.report(weights[0])[: len(self.cuts)])

    def constrained(self, posterior: Posterior) -> Posterior:
        is_drawn = isinstance(posterior, DrawnPosterior)
        return (
            posterior if is_drawn else OrderedPosterior(posterior.names, posterior, len(self.cuts))
        )

    def allowed(self, points: Array) -> Array:
        own, gaps = np.split(points, [self.inner.size], axis=-1)
        return np.hstack([own, np.diff(np.sort(gaps @ places(gaps.shape[-1]).T))])

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        fewest = rows.class_totals(len(self.cuts) + 1).min()
        text = (
            f"The rarest level has {counted(fewest, 'row')}. The data then bound its cut points "
            "better on one side than on the other, which skews them."
        )
        rare = [Note("A rare level", text)] if misshapen and fewest < _FEW_ROWS else []
        return note_on_size(rows, self.size) + rare


@dataclass(frozen=True, eq=False, repr=False)
class OrderedPosterior(Posterior):
    """A closed form has a tail in which the first `cuts` parameters cross. Draws sort them."""

    inner: Posterior
    cuts: int

    mean = property(lambda self: self.inner.mean)
    cov = property(lambda self: self.inner.cov)
    sd = property(lambda self: self.inner.sd)

    def quantile(self, levels: ArrayLike) -> Array:
        return self.inner.quantile(levels)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        draws = self.inner.sample(n, random_state)
        draws[:, : self.cuts].sort()
        return draws
