"""Several terms as one: a row's score is the sum of theirs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.data.design import Design
from bayeslin.data.products import Scorer
from bayeslin.latent.terms.base import Block, Term, side_by_side


@dataclass(frozen=True, eq=False)
class SumOfTerms(Term):
    """Each score's weights run term after term, and so do the parameters."""

    terms: tuple[Term, ...]

    @property
    def design(self) -> Design:
        return self.terms[0].design

    @property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def names(self) -> Array:
        return np.concatenate([term.names for term in self.terms])

    def block(self, X: Array) -> Block:
        features, offsets, remainders = zip(*(term.block(X) for term in self.terms), strict=True)
        zero = np.zeros(X.shape[0])
        return Block(
            side_by_side(list(features)),
            sum((own for own in offsets if own is not None), zero),
            np.column_stack([zero if own is None else own for own in remainders]),
        )

    def report(self, weights: Array) -> Array:
        return np.concatenate([term.report(own) for term, own in self._split(weights)], axis=-1)

    def scorer(self, weights: Array) -> Scorer:
        parts = [term.scorer(own) for term, own in self._split(weights)]
        return Scorer(np.sum([p.offset for p in parts], 0), np.vstack([p.slopes for p in parts]))

    def remainder_scales(self, weights: Array) -> Array:
        parts = (term.remainder_scales(own) for term, own in self._split(weights))
        return np.vstack([np.broadcast_to(own, (len(own), len(weights))) for own in parts])

    def _split(self, weights: Array) -> Iterator[tuple[Term, Array]]:
        by_score = weights.reshape(*weights.shape[:-1], -1, self.size)
        cuts = np.cumsum([term.size for term in self.terms])[:-1]
        for term, own in zip(self.terms, np.split(by_score, cuts, axis=-1), strict=True):
            yield term, own.reshape(*weights.shape[:-1], -1)
