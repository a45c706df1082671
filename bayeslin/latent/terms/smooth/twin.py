"""Smooths in PyMC: the twin of the model that holds them, with an sd for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin.inference.model import Target, twin_of
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.terms.smooth.coordinates import SmoothCoordinates
from bayeslin.latent.twin import Build, Extras


def model(description: Hierarchical) -> pm.Model:
    """In "beta" the bends are standard normal, and "smooth_sd" scales them."""
    penalty = description.penalty

    def scaled(beta: Any) -> Any:
        pm.modelcontext(None).add_coord("smooth", list(penalty.labels))
        sd = pm.HalfStudentT("smooth_sd", nu=3, sigma=penalty.sd_scale, dims="smooth")
        return beta[penalty.places].set(beta[penalty.places] * sd[penalty.owners])

    base_twin: Any = twin_of(description.without_smooths)
    return base_twin.model(description.without_smooths, Extras(on_beta=scaled))


def target(description: Hierarchical, coordinates: SmoothCoordinates) -> Target:
    """The target with every sd at 1, in other coordinates, and with the bends' prior exchanged."""
    base, penalty, frame = description.without_smooths, description.penalty, coordinates.frame
    inner: Any = twin_of(base).target(base, frame if hasattr(frame, "posterior") else [frame])
    names = "information", "linear", "origin", "matrix", "centre", "sds"
    own = {name: getattr(coordinates, name) for name in names}
    own["owners"] = np.eye(penalty.size)[penalty.owners]
    size, bends, shared = description.sampled_size, len(penalty.places), len(frame.centre)

    def log_density(z: Any, held: Mapping[str, Any]) -> Any:
        at = {name: held[f"smooth_{name}"] for name in own}
        log_sd = at["centre"] + at["sds"] * z[-penalty.size :]
        precision = pt.exp(-2 * (at["owners"] @ log_sd))
        variance = 1 / (at["information"] + precision)
        b = variance * at["linear"] + pt.sqrt(variance) * z[:bends]
        moved = at["origin"] + at["matrix"] @ pt.concatenate([b, z[bends:shared]])
        total = inner.build.log_density(pt.concatenate([moved, z[shared : -penalty.size]]), held)
        total += ((1 - precision) * b**2 + pt.log(precision * variance)).sum() / 2
        return total + (log_sd - 2 * pt.log1p(pt.exp(2 * log_sd) / 3 / penalty.sd_scale**2)).sum()

    data = {**inner.data, **{f"smooth_{name}": values for name, values in own.items()}}
    key = inner.key, "smooths", size, bends, shared, penalty.size
    return Target(key, Build(log_density, size), data)
