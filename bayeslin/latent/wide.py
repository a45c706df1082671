"""A wide regression as an ordinary one in the span of its rows, which every method can fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.inference.ep import propagate
from bayeslin.inference.proposals import AnyProposal, Mixture, Proposal
from bayeslin.latent.model import Regression, Whitened
from bayeslin.latent.terms.base import Block
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.latent.terms.span.basis import Span
from bayeslin.latent.terms.span.conditional import ConditionalScores
from bayeslin.latent.terms.span.copula import Copula
from bayeslin.latent.terms.span.term import SpanTerm
from bayeslin.likelihoods.binary import BinaryLikelihood


@dataclass(frozen=True, eq=False)
class WideRegression(Whitened):
    """`full` is the user's model, over all the weights."""

    full: Regression

    @classmethod
    def of(cls, full: Regression, span: Span | None = None) -> Self:
        """In a fit's `span`, or else in the span of these rows."""
        assert isinstance(full.prior, GaussianPrior)
        rows = full.rows.take(slice(None))
        if span is None:
            # A mean that all classes share drops out of their contrasts.
            prior = replace(full.prior, mean=full.prior.mean * (len(full.classes) == 2))
            span, (features, prior_scores) = Span.of(full.design, prior, rows.X)
        else:
            features, prior_scores = span.reduce(rows.X)
        offset = rows.add_offset(prior_scores) if prior_scores.any() else rows.offset
        term, block = SpanTerm(span), Block(features, offset)
        return cls.on(term, block, full.likelihood, full.classes, full.rows, full=full)

    @property
    def in_full(self) -> Regression:
        return self.full

    def other_proposals(self) -> list[AnyProposal]:
        """Over many directions, adapting to draws adds more noise than it takes from EP's fit."""
        if not isinstance(self.likelihood, BinaryLikelihood):
            return []
        ep = propagate(self.latent_gaussian())
        found: list[AnyProposal] = [
            Mixture.of(Proposal(ep.q.posterior.centre, ep.q.posterior.root))
        ]
        if ep.converged and self.size == len(self.rows):
            found.append(Copula.of(self.likelihood, self.rows, ep))
        return found

    def log_likelihood_given_others(self, points: Array) -> Iterator[Array] | None:
        """Each row's own score is integrated out: reweighting draws cannot undo its label."""
        if not isinstance(self.likelihood, BinaryLikelihood):
            return None
        rows, given_others = self.rows, ConditionalScores.of(self.rows.X)
        scores = rows.X @ points.T
        # A row of another weight than 1 does not leave its score with the prior alone.
        alone = rows.weights == 1
        means = rows.add_offset(np.where(alone[:, None], given_others.means(scores), scores))
        variances = given_others.variances * alone
        each, expected = np.ones(len(points), int), self.likelihood.log_expected
        return (
            expected(mean, variance * each, label * each)
            for mean, variance, label in zip(means, variances, rows.labels, strict=True)
        )

    def statements(self) -> dict[str, str]:
        span = (
            f"The rows inform only {fmt.counted(self.size, 'direction')} of the "
            f"{self.full.size:,} weights, so every method works in those. The rest keep their prior"
        )
        return self.full.statements() | {"Span": span}
