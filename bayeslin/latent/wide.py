"""A wide regression as an ordinary one in the span of its rows, which every method can fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.inference.ep import propagate
from bayeslin.inference.proposals import AnyProposal, Proposal
from bayeslin.latent.model import Regression, Whitened
from bayeslin.latent.terms.base import Block
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.latent.terms.span.basis import Span
from bayeslin.latent.terms.span.copula import copula_of_scores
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
            span, features, prior_scores = Span.of(full.design, prior, rows.X)
        else:
            features, prior_scores, _ = span.project(rows.X)
        offset = rows.add_offset(prior_scores) if prior_scores.any() else rows.offset
        term, block = SpanTerm(span), Block(features, offset)
        return cls.on(term, block, full.likelihood, full.classes, full.rows, full)

    @property
    def in_full(self) -> Regression:
        return self.full

    def other_proposals(self) -> list[AnyProposal]:
        """Over many directions, adapting to draws adds more noise than it takes from EP's fit."""
        if not isinstance(self.likelihood, BinaryLikelihood):
            return []
        ep = propagate(self.latent_gaussian())
        gaussian = Proposal(ep.q.posterior.centre, ep.q.posterior.root)
        if ep.converged and self.size == len(self.rows):
            return [gaussian, copula_of_scores(self.likelihood, self.rows, ep)]
        return [gaussian]

    def log_likelihood_given_others(self, points: Array) -> Iterator[Array] | None:
        """Each row's own score is integrated out: reweighting draws cannot undo its label."""
        if not isinstance(self.likelihood, BinaryLikelihood):
            return None
        rows, scores = self.rows, self.rows.X @ points.T
        means, variances = _given_the_others(rows.X, scores)
        # A row of another weight than 1 does not leave its score with the prior alone.
        alone = rows.weights == 1
        means = rows.add_offset(np.where(alone[:, None], means, scores))
        each, expected = np.ones(len(points), int), self.likelihood.log_expected
        return (
            expected(mean, variance * each, label * each)
            for mean, variance, label in zip(means, variances * alone, rows.labels, strict=True)
        )

    def statements(self) -> dict[str, str]:
        span = (
            f"The rows inform only {fmt.counted(self.size, 'direction')} of the "
            f"{self.full.size:,} weights, so every method works in those. The rest keep their prior"
        )
        return self.full.statements() | {"Span": span}


def _given_the_others(features: Array, scores: Array) -> tuple[Array, Array]:
    """Each row's mean (2.75) and variance (2.73) under the prior, for each column of `scores`."""
    # The jitter keeps the covariance of repeated rows invertible.
    jittered = np.vstack([features.T, 1e-6 * np.eye(len(features))])
    root = linalg.lapack.dtrtri(np.linalg.qr(jittered, mode="r"))[0]
    variances = 1 / np.vecdot(root, root)
    return scores - variances[:, None] * (root @ (root.T @ scores)), variances
