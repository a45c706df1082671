"""Leave-one-out probabilities from EP. A row's cavity is its score given the other rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.ep import propagate
from bayeslin.inference.predictor import Predictor
from bayeslin.inference.sites import LatentGaussian, Product
from bayeslin.inference.weighted_posterior import systematic
from bayeslin.likelihoods.tilted import tilted_terms

# Under this variance a score's posterior is as good as Gaussian, and past that the link is a step.
_NARROW, _WIDE = 0.3, 4.0
# So many rows have their error worked out, which sets the scale of the others' doubt.
# With few rows, later cumulants matter as much as the third, so the rough doubt is doubled.
_PROBES, _FEW_ROWS = 50, 100
# Rough doubts that add up to this share of the total's standard error need no closer look.
_NEGLIGIBLE = 0.01


class RowScores(NamedTuple):
    """Each row's ln p(t | the other rows) and ln p(t | all the rows).

    `doubt` is about how far the first may be off, because the true cavity is not Gaussian.
    """

    held_out: Array
    in_sample: Array
    doubt: Array


class LeavesRowsOut:
    """What `loo` asks of a model."""

    def scores_by_cavities(self, fit: Predictor) -> RowScores | None:
        """Each row's score without sampling, where EP serves."""
        return None

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        """ln p(t | θ) of one copy of each row, as (rows, points), run by run."""
        raise NotImplementedError

    def log_likelihood_given_others(self, points: Array) -> Iterator[Array] | None:
        """The same, row by row, with what only that row informs integrated out, if it can be."""
        return None


def standard_error(held_out: Array, weights: Array) -> float:
    """Of the rows' total."""
    return float(np.sqrt(weights @ (held_out - np.average(held_out, weights=weights)) ** 2))


def by_cavities(model: LatentGaussian, has_blocks: bool = True) -> RowScores | None:
    """One copy of a row is left out, or the fraction that there is. None if EP does not settle."""
    ep, likelihood, labels = propagate(model), model.likelihood, model.labels
    if not ep.converged:
        return None
    mean, part = ep.q.mean.reshape(len(labels), -1), np.minimum(model.weights, 1.0)
    cov = ep.q.variance.reshape(*mean.shape, -1)
    sites = part[:, None, None] * (ep.sites if ep.sites.ndim == 3 else ep.sites.T[:, None])
    # (10.205), in a form that needs no inverse of the covariance.
    gain = np.linalg.inv(np.eye(mean.shape[1]) - cov @ sites[..., :-1])
    cavity = np.matvec(gain, mean - np.matvec(cov, sites[..., -1])), gain @ cov
    held_out, in_sample = (
        likelihood.log_integral(*moments)[np.arange(len(labels)), labels]
        for moments in (cavity, (mean, cov))
    )
    if ep.sites.ndim == 2 and (wide := cov[:, 0, 0] > _NARROW).any():
        # There the Gaussian spills over to the wrong side, and the tilted distribution does not.
        moments = cavity[0][wide, 0], cavity[1][wide, 0, 0], labels[wide]
        more, less = (tilted_terms(likelihood, *moments, part[wide] + k)[0] for k in (1, 0))
        in_sample[wide] = more - less
    # A cavity's shape matters where the row has influence, and the link bends within the cavity.
    variance = np.trace(cavity[1], axis1=1, axis2=2) * likelihood.logits_per_unit**2
    doubt = abs(in_sample - held_out) * variance / (variance + _WIDE) / 2
    matters = model.weights @ doubt > _NEGLIGIBLE * standard_error(held_out, model.weights)
    if model.weights.sum() <= _FEW_ROWS:
        doubt *= 2
    elif has_blocks and ep.sites.ndim == 2 and matters:
        probed = systematic(model.weights * doubt, _PROBES)
        errors = _skew_errors(model, ep.q, cavity[0][:, 0], cavity[1][:, 0, 0], probed)
        doubt *= np.mean(abs(errors) / doubt[probed])
    return RowScores(held_out, in_sample, doubt)


def _skew_errors(
    model: LatentGaussian, q: Product, mean: Array, variance: Array, probed: Array
) -> Array:
    """What the third cumulant κ₃ of these rows' cavities would add to ln Z: κ₃ Z‴ / 6Z.

    Each other row adds its own tilted distribution's, by the cube of its slope on this row's score.
    """
    part, step = np.minimum(model.weights, 1.0), 0.05 * np.sqrt(1 + variance)
    below, above = (
        tilted_terms(model.likelihood, mean + k * step, variance, model.labels, part)
        for k in (-1, 1)
    )
    (_, slope, curvature), third = (below + above) / 2, (below[2] - above[2]) / (2 * step)
    # A cavity is wider than q, by this factor, in whatever is correlated with its own score.
    widening = variance / np.maximum(q.variance, 1e-300)
    pulls, places = third * widening**3, np.arange(len(mean))
    own = np.vstack([phi[np.isin(places[rows], probed)] for rows, phi in model.blocks()])
    own = own[np.unique(probed, return_inverse=True)[1]] @ q.posterior.root @ q.posterior.root.T
    cumulant = -(pulls * q.variance**3)[probed]
    for rows, phi in model.blocks():
        between = own @ phi.T
        cumulant += (between * between * between) @ (pulls * model.weights / part)[rows]
    return cumulant * (widening**3 * (third - 3 * slope * curvature + slope**3))[probed] / 6
