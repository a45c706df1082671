"""What EP misses where rows share a group, and what is left after that.

The posterior is q times every row's Fₙ, its likelihood over its site, and the evidence is EP's
times the mean of ΠFₙ under q. EP makes each Fₙ alone average to 1. But the rows of a small group
have nearly one score, so their Fₙ do not average apart. Every group then errs the same way, which
biases the sd however many groups there are.

Within a level of the largest factor, the scores under q are taken to share one unit normal z, and
to be independent given it. The level's mean of ΠFₙ is then an integral over z.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, row_slices
from bayeslin.inference.resampling import thin
from bayeslin.inference.scalar_sites import ScalarSites
from bayeslin.latent.terms.groups.sites import GroupScores, JointProduct

_REACH = 6.5
# Gauss–Hermite's three nodes, for the part of a score that its group does not share.
_OWN_NODES, _OWN_SHARES = np.sqrt(3) * np.array([-1.0, 0, 1]), np.array([1, 4, 1]) / 6
# The pairs of rows that `remaining_pairs` looks at.
_PAIRS, _FEWEST_PROBES = 400_000, 16


class Clusters(NamedTuple):
    """The ln of the evidence over EP's, and its slope in each row's mean score.

    `hessian` is its second derivative in the unit normal behind w.
    `shared` is each score's loading on its level's z, whose posterior has the second and third
    cumulants `variances` and `thirds`.
    """

    log_ratio: float
    pulls: Array
    hessian: Array
    shared: Array
    variances: Array
    thirds: Array


def clusters(scores: GroupScores, q: JointProduct, sites: Array) -> Clusters:
    model = scores.model
    shared = _shared_loadings(scores, q, sites[0])
    own = np.sqrt(np.maximum(q.variance - shared**2, 0))
    # The trapezoid rule, in steps that resolve both the Gaussian and the link's bend.
    step = np.clip(1.7 / (abs(shared).max() * model.likelihood.logits_per_unit + 1e-9), 0.2, 1.0)
    z = step * np.arange(-(_REACH // step), _REACH // step + 1)
    prior = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()

    power = np.minimum(model.weights, 1.0)
    copies = model.weights / np.maximum(power, 1e-300)
    logs, slopes, bends = np.empty((3, len(shared), len(z)))
    for rows in row_slices(len(shared), 3 * len(z), 2**14):
        mean, (tau, nu) = q.mean[rows], sites[:, rows]
        moves = z[:, None] * shared[rows] + _OWN_NODES[:, None, None] * own[rows]
        value, slope, curvature = scores.likelihood.terms(mean + moves, model.labels[rows])
        pull = nu - tau * mean
        value = value - value[1, len(z) // 2] - moves * (pull - tau * moves / 2)
        value, slope = (power[rows] * value).clip(-300, 300), slope - pull + tau * moves
        # One copy alone averages to 1 wherever it is. Dividing by it cancels the rule's own error.
        derivatives = np.ones(1), slope, slope**2, tau - curvature
        terms, top = _OWN_SHARES[:, None, None] * np.exp(value), 0.0
        sums = np.array([(terms * one).sum(axis=0) for one in derivatives])
        alone = prior @ sums
        if (copies[rows] != 1).any():
            top = copies[rows] * value.max(axis=0)
            terms = _OWN_SHARES[:, None, None] * np.exp(copies[rows] * value - top)
            sums = np.array([(terms * one).sum(axis=0) for one in derivatives])
        together = _log_terms(sums, model.weights[rows])
        found = together - copies[rows] * _log_terms(alone, power[rows])[:, None]
        logs[rows], slopes[rows], bends[rows] = (top + found[0]).T, found[1].T, found[2].T

    heights = model.membership @ logs
    top = heights.max(axis=1)
    shares = prior * np.exp(heights - top[:, None])
    totals = shares.sum(axis=1)
    shares /= totals[:, None]
    by_row, through_w = shares[model.groupings[0].codes], q.by_w @ q.posterior.root
    pulls = np.vecdot(by_row, slopes)
    # Louis's identity: the mean of the Hessian given z, plus the variance of the gradient.
    slopes -= pulls[:, None]
    gradients = np.array([model.membership @ (slopes * t[:, None]) for t in through_w.T])
    gradients = (gradients * np.sqrt(shares)).reshape(model.width, -1)
    hessian = through_w.T * np.vecdot(by_row, bends) @ through_w + gradients @ gradients.T
    moments = (np.vecdot(shares, (z - (shares @ z)[:, None]) ** k) for k in (2, 3))
    return Clusters(float(np.sum(top + np.log(totals))), pulls, hessian, shared, *moments)


def _log_terms(sums: Array, power: Array) -> Array:
    """ln E[e^(power f)] and two derivatives, from its sums with 1, f′, f′² and f″."""
    slope, square, bend = sums[1:] / sums[0]
    return np.array([np.log(sums[0]), power * slope, power * (bend + power * (square - slope**2))])


def _shared_loadings(scores: GroupScores, q: JointProduct, tau: Array) -> Array:
    """Loadings that give each level's pairs of rows their covariance, on a weighted average."""
    model, v = scores.model, scores.loadings[:, 0]
    codes, by_level = model.groupings[0].codes, model.membership
    b = model.weights * tau * v
    # u + Σ b a is a row of the precision times the unknowns, so its covariance with a score is v.
    with_u = q.spread[:, 0] + np.vecdot(q.by_w @ q.posterior.cov, q.slope[model.positions[:, 0]])
    with_sum = v - with_u
    variance = np.maximum(by_level @ (b * with_sum), 1e-150)
    loadings = with_sum / np.sqrt(variance)[codes]
    # Take out each copy of a row paired with itself.
    squares = b**2 / np.maximum(model.weights, 1.0)
    wanted = variance - by_level @ (squares * q.variance)
    given = variance - by_level @ (squares * loadings**2)
    scale = np.clip(wanted / np.maximum(given, 1e-9 * variance), 0, 1)
    return (loadings * np.sqrt(scale)[codes]).clip(-q.sd, q.sd)


def remaining_pairs(
    scores: GroupScores, q: JointProduct, cumulants: Array, shared: Array, probes: Array
) -> float:
    """The next term of the log evidence: what `clusters` leaves of Σ c₃c₃r³/12 + c₄c₄r⁴/48.

    The sum is over ordered pairs of rows, whose scores have the correlation r, and whose tilted
    distributions have the `cumulants` c. Each row stands for `probes` rows as the first of a pair.
    """
    rows, codes = np.flatnonzero(probes), scores.model.groupings[0].codes
    through_w, design = q.by_w @ q.posterior.root / q.sd[:, None], scores.design
    design = sparse.diags_array(1 / q.sd) @ design
    r = design @ q.inverse.solve(design[rows].T.toarray()) + through_w @ through_w[rows].T
    r[rows, np.arange(len(rows))] = 0
    partners, own = np.nonzero(codes[:, None] == codes[rows])
    rho = shared / q.sd
    taken = rho[partners] * rho[rows[own]] * (partners != rows[own])
    total, power = 0.0, r * r
    for c, order, divisor in zip(cumulants, (3, 4), (12, 48), strict=True):
        power *= r
        left = c @ power - np.bincount(own, c[partners] * taken**order, len(rows))
        total += (probes * c)[rows] @ left / divisor
    return float(total)


def probes_for(third: Array) -> Array:
    """For how many rows each stands. They are taken in order of skewness, and so evenly."""
    order = np.argsort(third, kind="stable")
    kept, sizes = thin(abs(third[order]), max(_PAIRS // len(third), _FEWEST_PROBES))
    return np.bincount(order[kept], sizes / abs(third[order[kept]]), len(third))


def row_cumulants(scores: GroupScores, q: JointProduct, sites: Array) -> Array:
    """The standardised third and fourth cumulants of each row, summed over its copies."""
    power = np.minimum(scores.weights, 1.0)
    return ScalarSites(scores, power).third_and_fourth(q, sites) * scores.weights / power
