"""Ordinal regression with group effects, which move the first of `Interval`'s two scores."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.latent.ordinal.model import Ordinal
from bayeslin.latent.ordinal.term import places
from bayeslin.latent.terms.groups.description import GroupedRegression, dense_cov
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.interval import PRIOR, Interval


def with_groups(fixed: Ordinal, basis: Array | None = None) -> GroupedRegression:
    """The gaps follow the weights. Each one's prior is a Gaussian, and a row for its factor δ."""
    plain = GroupedRegression.of(fixed.binary, basis).mixed
    count, gaps, added = len(plain.labels), fixed.gaps, (0, fixed.gaps)
    mixes, kinds = fixed.likelihood.intervals(plain.labels)
    phi = np.pad(plain.phi, [(0, 1), added, added])
    phi[:, :count, plain.width :] = -mixes.swapaxes(0, 1) @ places(gaps)
    # With the constant that makes a Gaussian times δ a density.
    phi[1, count:, plain.width :] = np.sqrt(2 * np.pi) / fixed.gap_scale * np.eye(gaps)
    cov = linalg.block_diag(dense_cov(plain.prior), fixed.gap_scale**2 * np.eye(gaps))
    mixed = replace(
        plain,
        likelihood=Interval(fixed.likelihood.link),
        prior=GaussianPrior(np.pad(plain.prior.mean, added), cov, standardize=True),
        phi=phi,
        labels=np.append(kinds, np.full(gaps, PRIOR)),
        weights=np.append(plain.weights, np.ones(gaps)),
        offset=np.pad(plain.offset, added),
        groupings=tuple(
            replace(own, codes=np.pad(own.codes, added), terms=np.pad(own.terms, [added, (0, 0)]))
            for own in plain.groupings
        ),
        start=fixed.start(),
    )
    return GroupedRegression(fixed, mixed)
