"""The term of ordinary regression: a coefficient for each coded column (4.87)."""

from dataclasses import dataclass

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.matrices import blocks_of
from bayeslin.data.products import Scorer
from bayeslin.data.rows import Rows
from bayeslin.inference.predictor import note_on_few_rows
from bayeslin.latent.separation import on_separation
from bayeslin.latent.terms.base import Block, Term
from bayeslin.likelihoods.base import Likelihood


@dataclass(frozen=True, eq=False)
class FixedTerm(Term):
    """The weights are on the standardised design. A level that has none leaves a remainder."""

    design: Design

    @property
    def size(self) -> int:
        return self.design.width

    @property
    def names(self) -> Array:
        return self.design.names

    def block(self, X: Array) -> Block:
        return Block(self.design.moved_features(X), *self.extras(X))

    def extras(self, X: Array) -> tuple[Array | None, Array | None]:
        """A block's offset and remainder."""
        design = self.design
        has_spare = design.spare_sd and design.columns.has_categories
        return design.columns.offsets(X), design.spare_variance(X)[:, None] if has_spare else None

    def scorer(self, weights: Array) -> Scorer:
        return self.design.standardiser.scorer(weights)

    def report(self, weights: Array) -> Array:
        return self.design.to_user_units(weights)

    @property
    def cells_per_row(self) -> int:
        return 1 if self.design.columns.are_features else self.size

    def boundary(self, weights: Array) -> tuple[Array, Array]:
        return self.design.boundary(weights)

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        # The rule of thumb holds the rarest class against one boundary's weights.
        rarest = np.bincount(rows.labels, rows.weights).min()
        counts = (
            f"The smallest class has {fmt.counted(rarest, 'row')}, and a boundary has "
            f"{fmt.counted(self.size, 'weight')}"
        )
        few = note_on_few_rows(counts, rarest / self.size)
        if not misshapen:
            return few
        scorer = self.scorer(mean)
        blocks = (self.block(rows.X[run]) for run in blocks_of(rows.X, made=self.cells_per_row))
        scores = np.vstack([block.scores(scorer) for block in blocks])
        return on_separation(self.design, rows, likelihood.log_proba(scores)) + few
