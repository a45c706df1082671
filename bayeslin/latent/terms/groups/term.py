"""The term of a regression with group effects."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.formulas.groups import GroupTerm
from bayeslin.latent.scores import MixtureScores, Scoring, scores_under
from bayeslin.latent.terms.base import Block, Term
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.groups import notes
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.effects import AtMean, GroupEffects
from bayeslin.latent.terms.groups.factors import Factor
from bayeslin.likelihoods.base import Likelihood


def group_terms(design: Design) -> list[GroupTerm]:
    """The formula's group terms in the model's order, which has the most effects first."""
    return sorted(design.columns.groups, key=lambda g: -len(g.levels) * len(g.term_names))


def factors_in(design: Design, X: Array) -> list[Factor]:
    found = []
    for g in group_terms(design):
        parts = zip(map(frozenset, g.coding.terms), g.coding.widths, strict=True)
        rows = g.codes(X), name_array(g.term_names), g.matrix(X)
        intercept = [(frozenset(), 1)] if g.intercept else []
        found.append(Factor(g.name, np.arange(len(g.levels)), *rows, (*intercept, *parts)))
    return found


@dataclass(frozen=True, eq=False)
class FixedAndGroups(Term):
    """The weights are w on the standardised design, and then θ. `GroupEffects` add the effects."""

    design: Design
    covariance: GroupCovariance

    note_on_parameters = notes.ON_PARAMETERS
    on_shift = notes.ON_SHIFT

    @property
    def hyperparameters(self) -> int:
        return self.covariance.size

    @property
    def fixed(self) -> Term:
        return FixedTerm(self.design)

    @property
    def size(self) -> int:
        return self.fixed.size + self.covariance.size

    @property
    def names(self) -> Array:
        return np.append(self.fixed.names, self.covariance.names)

    def block(self, X: Array) -> Block:
        features = self.design.matrix(X), factors_in(self.design, X)
        return Block(features, *FixedTerm(self.design).extras(X))

    def report(self, weights: Array) -> Array:
        """With θ as it is."""
        w, theta = np.split(weights, [self.fixed.size], axis=-1)
        return np.concatenate([self.fixed.report(w), theta], axis=-1)

    def scores(self, effects: GroupEffects | AtMean, block: Block) -> MixtureScores:
        shares, means, variances = effects.scores(*block.features)
        if block.offset is not None:
            means = means + block.offset[:, None]
        if block.remainder is not None:
            variances = variances + block.remainder
        return MixtureScores(shares, means, variances)

    def boundary(self, weights: Array) -> tuple[Array, Array] | None:
        """That of a group whose effects are zero."""
        return self.fixed.boundary(weights[:, : self.fixed.size])

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        return list(notes.on_groups(factors_in(self.design, rows.X), rows))


@scores_under.register(GroupEffects)
@scores_under.register(AtMean)
def _(effects: Any, term: Term) -> Scoring:
    return Scoring(partial(cast(FixedAndGroups, term).scores, effects), effects.cells_per_row)
