"""Ordinal rows for group effects, which move the first of `Interval`'s two scores."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from bayeslin.latent.ordinal.model import Ordinal
from bayeslin.latent.ordinal.term import places
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.likelihoods.interval import PRIOR, Interval


def with_gaps(plain: MixedModel, fixed: Ordinal) -> MixedModel:
    """The gaps follow the weights. Each one's prior is a Gaussian, and a row for its factor δ."""
    count, gaps, added = len(plain.labels), fixed.gaps, (0, fixed.gaps)
    mixes, kinds = fixed.likelihood.intervals(plain.labels)
    phi = np.pad(plain.phi, [(0, 1), added, added])
    phi[:, :count, plain.width :] = -mixes.swapaxes(0, 1) @ places(gaps)
    # With the constant that makes a Gaussian times δ a density.
    phi[1, count:, plain.width :] = np.sqrt(2 * np.pi) / fixed.gap_scale * np.eye(gaps)
    matrix = linalg.block_diag(plain.prior.matrix, np.eye(gaps) / fixed.gap_scale)
    at_mean = plain.prior.at_mean - gaps * np.log(np.sqrt(2 * np.pi) * fixed.gap_scale)
    return replace(
        plain,
        likelihood=Interval(fixed.likelihood.link),
        prior=Quadratic(matrix, np.pad(plain.prior.offset, added), at_mean),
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
