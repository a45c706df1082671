"""What EP misses where rows share a group, and what is left after that.

The posterior is q times every row's Fₙ, its likelihood over its site, and the evidence is EP's
times the mean of ΠFₙ under q. EP makes each Fₙ alone average to 1. But the rows of a small group
have nearly one score, so their Fₙ do not average apart. Every group then errs the same way, which
biases the sd however many groups there are.

Within a level of the largest factor, the scores under q are taken to share one unit normal z, and
to be independent given it. The level's mean of ΠFₙ is then an integral over z. It is taken
with any gaps between cut points at their means.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, row_slices
from bayeslin.inference.ep import sites_of
from bayeslin.inference.interval_sites import normal_grid
from bayeslin.inference.weighted_posterior import thin
from bayeslin.latent.terms.groups.model import by_louis
from bayeslin.latent.terms.groups.sites import GroupScores, JointProduct

# Gauss–Hermite's three nodes, for the part of a score that its group does not share.
_OWN_NODES, _OWN_SHARES = np.sqrt(3) * np.array([-1.0, 0, 1]), np.array([1, 4, 1]) / 6
# The pairs of rows that `remaining_pairs` looks at.
_PAIRS, _FEWEST_PROBES = 400_000, 16


class Clusters(NamedTuple):
    """The ln of the evidence over EP's, and its slope in each row's mean scores.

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


def clusters(scores: GroupScores, q: JointProduct) -> Clusters:
    model, means, (_, of_rows, firsts) = scores.model, q.means, scores.model.kinds
    shared, count = _shared_loadings(scores, q), len(means)
    own = np.sqrt(np.maximum(q.first_sd**2 - shared**2, 0))
    z, prior = normal_grid(abs(shared).max() * model.likelihood.logits_per_unit)

    power = np.minimum(model.weights, 1.0)
    copies = model.weights / np.maximum(power, 1e-300)
    pulls = q.nu - (q.tau * means).sum(axis=1)
    # For each kind of row, and each node: ln F, its gradient in the scores, and its Hessian.
    found = np.empty((1 + count + count**2, len(firsts), len(z)))
    for run in row_slices(len(firsts), 3 * len(z) * count, 2**14):
        rows = firsts[run]
        (first, *others), tau = means[:, rows], q.tau[:, :, None, None, rows]
        moves = z[:, None] * shared[rows] + _OWN_NODES[:, None, None] * own[rows]
        value, slope, curvature = model.likelihood.terms(first + moves, *others, model.labels[rows])
        value = value - value[1, len(z) // 2] - moves * (pulls[0, rows] - tau[0, 0] * moves / 2)
        value = (power[rows] * value).clip(-300, 300)
        slope, bend = slope - pulls[:, None, None, rows] + tau[0] * moves, tau - curvature
        derivatives, top = (slope, slope * slope[:, None], bend), 0.0
        # One copy alone averages to 1 wherever it is. Dividing by it cancels the rule's own error.
        sums = _own_sums(value, derivatives)
        alone = _log_terms([prior @ one for one in sums], power[rows])
        if (copies[rows] != 1).any():
            top = copies[rows] * value.max(axis=0)
            sums = _own_sums(copies[rows] * value - top, derivatives)
        together = _log_terms(sums, model.weights[rows])
        together[0] += top
        found[:, run] = (together - copies[rows] * alone[:, None]).mT

    found = found[:, of_rows]
    heights = model.membership @ found[0]
    top = heights.max(axis=1)
    shares = prior * np.exp(heights - top[:, None])
    totals = shares.sum(axis=1)
    shares /= totals[:, None]
    slopes, bends = found[1 : 1 + count], found[1 + count :].reshape(count, count, -1, len(z))
    phi = q.by_w @ q.posterior.root
    pulls, weighted, spread = model.over_nodes(phi, slopes, -bends, shares)
    # Alone, a level would move the unit normal behind w by g, and its variance by h. Each becomes
    # the Gaussian site that does just that, as in EP, and its own share of the evidence stays.
    g = model.membership @ np.einsum("mn,mnd->nd", pulls, phi)
    h = np.square(spread).sum(axis=(0, 2)) - model.membership @ np.vecdot(phi, weighted).sum(axis=0)
    kept = 1 / np.maximum(1 + h, 0.25)
    log_ratio = np.sum(top + np.log(totals) - (kept * np.vecdot(g, g) - np.log(kept)) / 2)
    by_row = kept[model.groupings[0].codes]
    hessian = by_louis(phi, weighted * by_row[:, None], spread * np.sqrt(kept)[:, None])
    moments = (np.vecdot(shares, (z - (shares @ z)[:, None]) ** k) for k in (2, 3))
    return Clusters(float(log_ratio), pulls * by_row, hessian, shared, *moments)


def _own_sums(f: Array, derivatives: tuple[Array, ...]) -> list[Array]:
    """The average of eᶠ over a row's own nodes, and then of that times each of the others."""
    terms = _OWN_SHARES[:, None, None] * np.exp(f)
    return [terms.sum(axis=0), *(np.einsum("ozn,...ozn->...zn", terms, d) for d in derivatives)]


def _log_terms(sums: list[Array], power: Array) -> Array:
    """ln E[e^(power f)], its gradient and its Hessian, from its sums with 1, f′, f′f′ᵀ and f″."""
    slope, square, bend = (one / sums[0] for one in sums[1:])
    hessian = power * (bend + power * (square - slope * slope[:, None]))
    return np.concatenate([np.log(sums[:1]), power * slope, *hessian])


def _shared_loadings(scores: GroupScores, q: JointProduct) -> Array:
    """Loadings that give each level's pairs of rows their covariance, on a weighted average."""
    model, v = scores.model, scores.loadings[:, 0]
    codes, by_level = model.groupings[0].codes, model.membership
    b = model.weights * q.tau[0, 0] * v
    # u + Σ b a is a row of the precision times the unknowns, so its covariance with a score is v.
    u_by_w = q.slope[model.positions[:, 0]] @ q.posterior.root[:, : q.first_by_w.shape[1]]
    with_sum = v - q.spread[:, 0] - np.vecdot(q.first_by_w, u_by_w)
    variance = np.maximum(by_level @ (b * with_sum), 1e-150)
    loadings = with_sum / np.sqrt(variance)[codes]
    # Take out each copy of a row paired with itself.
    squares = b**2 / np.maximum(model.weights, 1.0)
    wanted = variance - by_level @ (squares * q.first_sd**2)
    given = variance - by_level @ (squares * loadings**2)
    scale = np.clip(wanted / np.maximum(given, 1e-9 * variance), 0, 1)
    return (loadings * np.sqrt(scale)[codes]).clip(-q.first_sd, q.first_sd)


def remaining_pairs(
    scores: GroupScores, q: JointProduct, cumulants: Array, shared: Array, probes: Array
) -> float:
    """The next term of the log evidence: what `clusters` leaves of Σ c₃c₃r³/12 + c₄c₄r⁴/48.

    The sum is over ordered pairs of rows, whose scores have the correlation r, and whose tilted
    distributions have the `cumulants` c. Each row stands for `probes` rows as the first of a pair.
    """
    rows, codes = np.flatnonzero(probes), scores.model.groupings[0].codes
    through_w, design = q.first_by_w / q.first_sd[:, None], scores.design
    design = sparse.diags_array(1 / q.first_sd) @ design
    r = design @ q.inverse.solve(design[rows].T.toarray()) + through_w @ through_w[rows].T
    r[rows, np.arange(len(rows))] = 0
    partners, own = np.nonzero(codes[:, None] == codes[rows])
    rho = shared / q.first_sd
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
    rows: Any = sites_of(scores)
    each = rows.third_and_fourth(q, sites) / rows.power
    return each[:, scores.model.kinds.of_rows] * scores.model.weights
