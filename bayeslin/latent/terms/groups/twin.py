"""The mixed model in PyMC: as a textbook writes it, and in the coordinates that NUTS samples.

A factor's matrices are small, so they are lists of lists here. Each entry is a number, or a
vector over the levels, and the compiled graph needs no linear algebra.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

from bayeslin._util.arrays import Array
from bayeslin.inference.model import Target, twin_of
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.terms.groups.coordinates import Coordinates
from bayeslin.latent.terms.groups.covariance import LKJ_SHAPE, GroupCovariance
from bayeslin.latent.terms.groups.factors import Factor, variable_prefixes
from bayeslin.latent.twin import Build, Extras
from bayeslin.likelihoods.interval import HIGHEST, LOWEST, PRIOR, Interval
from bayeslin.likelihoods.twin_links import LINKS, BinaryLink

Matrix = list[list[Any]]


def model(
    description: Hierarchical,
    extras: Extras | None = None,
    centred: Sequence[bool] | None = None,
) -> pm.Model:
    """`centred` says for each factor whether its effects are free variables, or Λ times ones."""
    mixed, centred = description.mixed, centred or description.own_coordinates(True).centred()
    prefixes = variable_prefixes([factor.name for factor in mixed.groupings])

    def with_effects(scores: Any) -> Any:
        for k, factor in enumerate(mixed.groupings):
            own = factor.take(slice(len(description.rows)))
            effects = _effects(prefixes[k], own, mixed.covariance, k, centred[k])
            scores += (effects[own.codes] * own.terms).sum(axis=1)
        return scores

    fixed_twin: Any = twin_of(description.fixed)
    return fixed_twin.model(
        description.fixed, (extras or Extras())._replace(on_scores=with_effects)
    )


def _effects(name: str, factor: Factor, covariance: GroupCovariance, k: int, centred: bool) -> Any:
    """Factor k's effects in the user's units, as (levels, terms).

    The prior holds where the slopes' columns are at their means.
    """
    block = covariance.blocks[k]
    per_sd = np.diag(covariance.basis)[block]
    to_zero = covariance.basis[block, block] / per_sd
    dims = (f"{name}_level", f"{name}_term")
    pm.modelcontext(None).add_coords({dims[0]: factor.levels, dims[1]: factor.term_names})
    at = "_at_mean" if np.triu(to_zero, 1).any() else ""
    sd = pm.HalfNormal(f"{name}_sd{at}", sigma=covariance.sd_scale * per_sd, dims=dims[1])
    if terms := _family_terms(sd / per_sd, covariance.families[block]):
        pm.Potential(f"{name}_sd_shares", sum(terms))
    partials = []
    if shapes := _lkj_shapes(factor.width):
        partials = 2 * pm.Beta(f"{name}_vine", alpha=shapes, beta=shapes) - 1
    root = pt.stack([pt.stack(row) for row in _root(sd, partials, factor.width)])
    if not centred:
        unit = pm.Normal(f"{name}_unit", dims=dims)
        effects = pm.Deterministic(f"{name}_effect{at}", unit @ root.T, dims=dims)
    elif factor.width == 1:
        effects = pm.Normal(f"{name}_effect", sigma=sd, dims=dims)
    else:
        effects = pm.MvNormal(f"{name}_effect{at}", mu=np.zeros(factor.width), chol=root, dims=dims)
    if not at:
        return effects
    pm.Deterministic(f"{name}_sd", pt.sqrt(((to_zero @ root) ** 2).sum(axis=1)), dims=dims[1])
    return pm.Deterministic(f"{name}_effect", effects @ to_zero.T, dims=dims)


def _family_terms(sds: Any, families: Array) -> list[Any]:
    """For each family of a factor's sds, the ln of its shares' Dirichlet over half-normals' own."""
    alpha, terms = LKJ_SHAPE + (len(families) - 1) / 2, []
    for family in np.flatnonzero(np.bincount(families) > 1):
        variances = sds[np.flatnonzero(families == family)] ** 2
        even = np.full(np.sum(families == family), 1 / np.sum(families == family))
        at_even = [stats.dirichlet.logpdf(even, np.full(len(even), a)) for a in (alpha, 0.5)]
        unevenness = pt.log(variances / variances.mean()).sum()
        terms.append(at_even[0] - at_even[1] + (alpha - 0.5) * unevenness)
    return terms


def _lkj_shapes(width: int) -> list[float]:
    """LKJ as a vine: each partial correlation is 2 Beta(shape, shape) − 1."""
    return [LKJ_SHAPE - 1 + (width - j) / 2 for i in range(width) for j in range(i)]


def _root(sds: Any, partials: Any, width: int) -> Matrix:
    """The Cholesky root of the covariance with these sds and partial correlations."""
    rows = []
    for i in range(width):
        row, left = [], sds[i]
        for j in range(i):
            partial = partials[i * (i - 1) // 2 + j]
            row.append(left * partial)
            left = left * pt.sqrt(1 - partial**2)
        rows.append([*row, left] + [pt.zeros(())] * (width - i - 1))
    return rows


def target(description: Hierarchical, coordinates: Coordinates) -> Target:
    """The same posterior, up to a constant, over the z of `coordinates`."""
    mixed = description.mixed
    is_ordinal = isinstance(mixed.likelihood, Interval)
    link = LINKS[type(mixed.likelihood.link if is_ordinal else mixed.likelihood)]
    covariance, prior, gaps = mixed.covariance, mixed.prior, mixed.gaps
    assert isinstance(link, BinaryLink)
    data = {
        "centre": coordinates.centre,
        "root": coordinates.root,
        "prior_offset": prior.offset,
        "prior_whitening": prior.matrix,
        "phi": mixed.phi.mT,
        "offset": mixed.offset,
        "labels": mixed.labels.astype(np.int64),
        "weights": mixed.weights,
    }
    for k, (factor, summary) in enumerate(zip(mixed.groupings, coordinates.summaries, strict=True)):
        data[f"codes{k}"] = factor.codes.astype(np.int64)
        block = covariance.blocks[k]
        terms = factor.terms @ covariance.basis[block, block]
        for i in range(factor.width):
            data[f"term{k}_{i}"] = terms[:, i]
            data[f"linear{k}_{i}"] = summary.linear[:, i]
            data[f"linear_slope{k}_{i}"] = summary.linear_slope[:, i].T
            for j in range(factor.width):
                data[f"precision{k}_{i}_{j}"] = summary.precision[:, i, j]
    shapes = tuple((len(factor.levels), factor.width) for factor in mixed.groupings)

    def log_density(z: Any, held: Mapping[str, Any]) -> Any:
        at = len(coordinates.centre)
        shared = held["centre"] + held["root"] @ z[:at]
        w, log_sds = shared[: mixed.width], shared[mixed.width :][: covariance.term_count]
        fisher = shared[mixed.width + covariance.term_count :]
        total: Any = 0.0
        if gaps.stop > gaps.start:
            logs = w[gaps] / held["centre"][gaps] - 1
            w, total = w[gaps].set(held["centre"][gaps] * pt.exp(logs)), logs.sum()
        total -= ((held["prior_whitening"] @ w - held["prior_offset"]) ** 2).sum() / 2
        total += (log_sds - (pt.exp(log_sds) / covariance.sd_scale) ** 2 / 2).sum()
        offsets = held["offset"]
        for k, (levels, width) in enumerate(shapes):
            lkj = _lkj_shapes(width)
            partials = [pt.tanh(fisher[i]) for i in range(len(lkj))]
            total += sum(s * pt.log1p(-(c**2)) for s, c in zip(lkj, partials, strict=True))
            families = covariance.families[covariance.blocks[k]]
            total += sum(_family_terms(pt.exp(log_sds), families))
            root = _root(pt.exp(log_sds), partials, width)
            noise = [z[at + i : at + levels * width : width] for i in range(width)]
            effects, of_effects = _blended(held, k, w, root, noise)
            total += of_effects
            for i, effect in enumerate(effects):
                offsets += effect[held[f"codes{k}"]] * held[f"term{k}_{i}"]
            at, log_sds, fisher = at + levels * width, log_sds[width:], fisher[len(lkj) :]
        phi, labels, weights = held["phi"], held["labels"], held["weights"]
        if is_ordinal:
            return total + weights @ _ordinal_terms(link, w @ phi[0] + offsets, w @ phi[1], labels)
        return total + link.total(w[None], phi[0], labels, weights, offsets)

    key = ("grouped", type(link), is_ordinal, gaps.start, gaps.stop, shapes, *covariance.families)
    return Target(key, Build(log_density, len(coordinates.centre) + mixed.effect_count), data)


def _ordinal_terms(link: BinaryLink, scores: Any, gaps: Any, labels: Any) -> Any:
    ends, is_prior = (pt.eq(labels, LOWEST), pt.eq(labels, HIGHEST)), pt.eq(labels, PRIOR)
    of_rows = link.log_between(-gaps / 2 - scores, gaps / 2 - scores, *ends)
    return pt.switch(is_prior, pt.log(pt.switch(is_prior, gaps, 1.0)), of_rows)


def _blended(
    held: Mapping[str, Any], k: int, w: Any, root: Matrix, noise: list[Any]
) -> tuple[list[Any], Any]:
    """Factor k's effects b = Λu for u = L⁻ᵀ(L⁻¹Λᵀh + z), and ln N(u) with the Jacobian 1 / |L|."""
    width = len(root)
    linear = [held[f"linear{k}_{i}"] + w @ held[f"linear_slope{k}_{i}"] for i in range(width)]
    lower: Matrix = [[] for _ in range(width)]
    forward: list[Any] = []
    for i in range(width):
        for j in range(i + 1):
            entry = int(i == j) + sum(
                root[m][i] * held[f"precision{k}_{m}_{n}"] * root[n][j]
                for m in range(i, width)
                for n in range(j, width)
            )
            entry -= sum(lower[i][m] * lower[j][m] for m in range(j))
            lower[i].append(pt.sqrt(entry) if i == j else entry / lower[j][j])
        projected = sum(root[m][i] * linear[m] for m in range(i, width))
        forward.append((projected - sum(lower[i][m] * forward[m] for m in range(i))) / lower[i][i])
    u: dict[int, Any] = {}
    for i in reversed(range(width)):
        u[i] = (forward[i] + noise[i] - sum(lower[m][i] * u[m] for m in u)) / lower[i][i]
    effects = [sum(root[i][j] * u[j] for j in range(i + 1)) for i in range(width)]
    return effects, -sum((u[i] ** 2 / 2 + pt.log(lower[i][i])).sum() for i in range(width))
