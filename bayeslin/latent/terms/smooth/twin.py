"""Smooths in PyMC: the twin of the model that holds them, with an sd for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from bayeslin._util.arrays import Array
from bayeslin.inference.model import Target, twin_of
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.terms.smooth.coordinates import SmoothCoordinates
from bayeslin.latent.twin import Extras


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
    summary, penalty = coordinates.summary, description.penalty
    base, frame = description.without_smooths, summary.frame
    inner = twin_of(base).target(base, frame if hasattr(frame, "posterior") else [frame])
    own = {
        "information": summary.information,
        "linear": summary.linear,
        "origin": summary.origin,
        "matrix": summary.matrix,
        "owners": np.eye(penalty.size)[penalty.owners],
        "centre": coordinates.centre,
        "sds": coordinates.sds,
    }
    size, bends, shared = description.sampled_size, len(penalty.places), len(summary.origin)

    def build(arrays: Mapping[str, Array]) -> pm.Model:
        given = inner.build({name: arrays[name] for name in inner.data})
        with pm.Model(model=None) as sampled:
            held = {name: pm.Data(name, np.ascontiguousarray(v)) for name, v in arrays.items()}
            at = {name: held[f"smooth_{name}"] for name in own}
            z = pm.Flat("z", shape=size)
            log_sd = at["centre"] + at["sds"] * z[-penalty.size :]
            precision = pt.exp(-2 * (at["owners"] @ log_sd))
            variance = 1 / (at["information"] + precision)
            b = variance * at["linear"] + pt.sqrt(variance) * z[:bends]
            moved = at["origin"] + at["matrix"] @ pt.concatenate([b, z[bends:shared]])
            moved = pt.concatenate([moved, z[shared : -penalty.size]])
            total: Any = graph_replace(given["log_posterior"], {given["z"]: moved})
            total = graph_replace(total, {given[k]: held[k] for k in inner.data}, strict=False)
            total += ((1 - precision) * b**2 + pt.log(precision * variance)).sum() / 2
            total += (log_sd - 2 * pt.log1p(pt.exp(2 * log_sd) / (3 * penalty.sd_scale**2))).sum()
            pm.Potential("log_posterior", total)
        return sampled

    data = {**inner.data, **{f"smooth_{name}": values for name, values in own.items()}}
    return Target((inner.key, "smooths", size, bends, shared, penalty.size), build, data)
