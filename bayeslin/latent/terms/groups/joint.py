"""Joint draws of scores with group effects: a feature for each term of each level."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array
from bayeslin.formulas.groups import GroupTerm
from bayeslin.inference.joint import JointScores, Request
from bayeslin.latent.terms.groups.effects import SampledEffects


def new_levels(group: GroupTerm, request: Request) -> Array:
    """The sorted marks of the request's levels that training lacked."""
    marks = np.concatenate([[], *(X[:, group.place] for X in request.scenarios)])
    return np.unique(marks[(marks < 0) & (not request.population)])


def with_groups(
    fixed: JointScores,
    groups: Sequence[GroupTerm],
    new: Sequence[Array],
    draws: SampledEffects,
    spreads: Array,
    request: Request,
) -> JointScores:
    """`spreads` has each draw's sds and correlations. A `new` level's effects are the prior's."""
    covariance, count = draws.covariance, len(fixed)
    weights = [fixed.weights]
    for k, own in enumerate([] if request.population else covariance.places):
        unseen = request.spread * request.rng.standard_normal((count, len(new[k]), own.shape[1]))
        effects = draws.in_user_units(k, np.hstack([draws.u[:, own], unseen])).reshape(count, -1)
        weights.append(effects.T[:, None].repeat(fixed.weights.shape[1], axis=1))
    sds, correlations = np.split(spreads, [covariance.term_count], axis=1)
    i, j = covariance.pairs
    variances = np.hstack([sds**2, 2 * correlations * sds[:, i] * sds[:, j]]).T

    def features(X: Array) -> tuple[Any, Array]:
        Z, averaged = [fixed.features(X)[0]], []
        for group, unseen in zip(groups, new, strict=True):
            terms, marks = group.matrix(X), X[:, group.place]
            if request.population:
                averaged.append(terms)
                continue
            # What the delta method takes from a new level's draws is averaged over instead.
            averaged.append(terms * (marks < 0)[:, None] * np.sqrt(1 - request.spread**2))
            levels = np.where(marks < 0, len(group.levels) + np.searchsorted(unseen, marks), marks)
            width = terms.shape[1]
            places = (width * levels.astype(np.intp)[:, None] + np.arange(width)).ravel()
            entries = terms.ravel(), places, width * np.arange(len(X) + 1)
            Z.append(sparse.csr_array(entries, (len(X), width * (len(group.levels) + len(unseen)))))
        terms = np.hstack(averaged)
        V = np.hstack([terms**2, terms[:, i] * terms[:, j]])
        return sparse.hstack(Z, "csr") if len(Z) > 1 else Z[0], V

    return replace(
        fixed,
        features=features,
        weights=np.ascontiguousarray(np.vstack(weights)),
        variances=variances,
        points=np.hstack([draws.w, spreads]),
    )
