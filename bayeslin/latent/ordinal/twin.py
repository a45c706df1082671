"""Ordinal regression in PyMC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin.inference.model import Target
from bayeslin.latent import twin
from bayeslin.latent.ordinal.model import LogGaps, Ordinal
from bayeslin.likelihoods.twin_links import LINKS


def _cuts(gaps: Any) -> Any:
    """About their average."""
    totals = pt.concatenate([pt.zeros(1), pt.cumsum(gaps)])
    return totals - totals.mean()


def _log_likelihood(link: Any, cuts: Any, scores: Any, ranks: Any) -> Any:
    # An end level is given a second cut, which goes unused.
    padded = pt.concatenate([cuts[:1] - 1, cuts, cuts[-1:] + 1])
    lower, upper = padded[ranks] - scores, padded[ranks + 1] - scores
    return link.log_between(lower, upper, pt.eq(ranks, 0), pt.eq(ranks, cuts.shape[0]))


def model(description: Ordinal, extras: twin.Extras | None = None) -> pm.Model:
    """The free variables are "beta" and "gaps". "w" has the cut points and the coefficients."""
    rows, ranks = description.rows.whole(), np.array(description.likelihood.ranks)
    link, names = LINKS[type(description.likelihood.link)], list(description.term.names)
    coords = {"row": np.arange(len(rows)), "term": list(description.design.names)}
    with pm.Model(coords=coords | {"parameter": names}, model=None) as found:
        scores, w = twin.linear_scores(description, ("term",), extras)
        cuts = pt.zeros(1)
        if count := description.gaps:
            # Weibull's distribution of shape 2 is Rayleigh's.
            found.add_coord("gap", np.arange(count))
            cuts = _cuts(pm.Weibull("gaps", 2, np.sqrt(2) * description.gap_scale, dims="gap"))
        pm.Deterministic("w", pt.concatenate([cuts - w[0], w[1:]]), dims="parameter")
        log_p = _log_likelihood(link, cuts, scores[:, None], ranks)
        pm.Categorical("y", logit_p=log_p, observed=rows.labels, shape=scores.shape, dims="row")
        twin.count_repeats(rows.weights, _log_likelihood(link, cuts, scores, ranks[rows.labels]))
    return found


def target(description: Ordinal, whitening: LogGaps) -> Target:
    rows, width = description.rows.whole(), description.design.width
    link = LINKS[type(description.likelihood.link)]
    affine = np.column_stack([whitening.centre, whitening.root])
    data = {
        "centre": whitening.centre,
        "root": whitening.root,
        "phi": description.design.matrix(rows.X),
        "offset": rows.add_offset(np.zeros(len(rows))),
        "ranks": np.take(description.likelihood.ranks, rows.labels),
        "weights": rows.weights,
        **twin.prior_data(description.binary, affine[None, :width]),
    }

    def log_density(z: Any, held: Mapping[str, Any]) -> Any:
        point, split = held["centre"] + held["root"] @ z, held["phi"].shape[1]
        scores, gaps = held["phi"] @ point[:split] + held["offset"], pt.exp(point[split:])
        terms = _log_likelihood(link, _cuts(gaps), scores, held["ranks"])
        # With the Jacobian of the logs.
        of_gaps = (2 * point[split:] - (gaps / description.gap_scale) ** 2 / 2).sum()
        return (held["weights"] * terms).sum() + of_gaps + twin.prior_sum(z, held)

    key: tuple[object, ...] = (Ordinal, type(link), width, description.gaps)
    return Target(key, twin.Build(log_density, "root"), data)
