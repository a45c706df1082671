"""Ordinal regression with group effects, which move the first of `Interval`'s two scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.predictor import Predictor
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.model import ONE_SLOPE, Ordinal
from bayeslin.latent.ordinal.term import places
from bayeslin.latent.terms.groups.description import GroupedRegression
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.interval import PRIOR, Interval


@dataclass(frozen=True, eq=False)
class OrdinalGroups(GroupedRegression):
    """`mixed` has a row for each row, and then one for the factor δ of each gap's prior."""

    fixed: Ordinal

    @classmethod
    def of(cls, fixed: Regression, basis: Array | None = None) -> Self:
        assert isinstance(fixed, Ordinal)
        plain = GroupedRegression.of(fixed.binary, basis).mixed
        count, gaps = len(plain.labels), fixed.gaps
        mixes, kinds = fixed.likelihood.intervals(plain.labels)
        phi = np.pad(plain.phi, [(0, 1), (0, gaps), (0, gaps)])
        phi[:, :count, plain.width :] = -mixes.swapaxes(0, 1) @ places(gaps)
        # With the constant that makes a Gaussian times δ a density.
        phi[1, count:, plain.width :] = np.sqrt(2 * np.pi) / fixed.gap_scale * np.eye(gaps)
        added = (0, gaps), (0, 0)
        mixed = replace(
            plain,
            likelihood=Interval(fixed.likelihood.link),
            prior=_with_gaps(plain.prior, fixed),
            phi=phi,
            labels=np.append(kinds, np.full(gaps, PRIOR)),
            weights=np.append(plain.weights, np.ones(gaps)),
            offset=np.pad(plain.offset, added[0]),
            groupings=tuple(
                replace(own, codes=np.pad(own.codes, added[0]), terms=np.pad(own.terms, added))
                for own in plain.groupings
            ),
            start=fixed.start(),
        )
        return cls(fixed, mixed)

    def with_prior(self, prior: GaussianPrior) -> Self:
        fixed = self.fixed.with_prior(prior)
        return type(self)(fixed, replace(self.mixed, prior=_with_gaps(prior, fixed)))

    @property
    def without_prior(self) -> MixedModel:
        return replace(self.mixed, weights=self.mixed.weights * (self.mixed.labels != PRIOR))

    def scores_by_cavities(self, fit: Predictor) -> None:
        """`loo` samples instead."""

    def statements(self) -> dict[str, str]:
        words = super().statements()
        if ONE_SLOPE in words:
            words[ONE_SLOPE] += ". These tests leave the group effects out, so they are rough"
        return words


def _with_gaps(prior: GaussianPrior, fixed: Ordinal) -> GaussianPrior:
    """The Gaussian part of each gap's prior follows the weights'."""
    cov = prior.cov if prior.cov.ndim == 2 else np.diag(prior.cov)
    cov = linalg.block_diag(cov, fixed.gap_scale**2 * np.eye(fixed.gaps))
    return GaussianPrior(np.pad(prior.mean, (0, fixed.gaps)), cov, standardize=True)
