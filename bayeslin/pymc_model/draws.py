"""Draws that a user brings, read as a posterior over the model's flat vector."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.inference.chains import effective_size
from bayeslin.inference.posterior import DrawnPosterior, SampledPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.pymc_model import bambi_models
from bayeslin.pymc_model.bambi_models import is_bambi

if TYPE_CHECKING:
    from xarray import DataArray

    from bayeslin.pymc_model.model import FlatModel
    from bayeslin.pymc_model.variables import ModelVariable

# With fewer, the end of a 95% interval rests on a draw or two, and its error cannot be told.
FEWEST_DRAWS = 200
_FOR_BAMBI = (
    "Bambi's fit moves each intercept and drops the group offsets. With its draws, pass the "
    "bambi.Model itself, and not its backend's model."
)
_DRAWS, _PROBES = 1000, 100
# A term's mean must be this many standard errors from zero, and this many of its own sds. The
# second is about the error in a Gaussian's mean, in sds.
_ERRORS, _SDS = 6.0, 0.1


def unchained(names: Array, points: Array) -> SampledPosterior | WeightedPosterior:
    """Draws that came as one list: independent ones or, if autocorrelated, a chain's halves."""
    scores = (points - points.mean(axis=0)) / points.std(axis=0)
    if np.mean(scores[1:] * scores[:-1], axis=0).max() <= 5 / np.sqrt(len(points)):
        return WeightedPosterior.independent(names, points)
    return _markov_chains(names, points[None], {})


def read_draws(
    given: Mapping[str, Any], source: Any, model: "FlatModel", label: str | None = None
) -> SampledPosterior | WeightedPosterior:
    """The draws of a method with this `label`, or else of the reference, which must be true.

    `given` is a DataTree, an InferenceData, a Dataset or a dict, and `source` the user's model.
    """
    what = "reference" if label is None else f"methods[{label!r}]"
    posterior, kept = given.get("posterior", given), given.get("sample_stats", {})
    chains = _points(posterior, source, model, what)
    stats = {name: np.asarray(kept[name]) for name in ("diverging", "energy") if name in kept}
    names, is_list = model.names, len(chains) == 1 and not stats
    found = unchained(names, chains[0]) if is_list else _markov_chains(names, chains, stats)
    may_be_moved = _is_from_bambi(posterior) and not is_bambi(source)
    if (label is None or may_be_moved) and (reason := contradiction(model, found)):
        remedy = "Check that they come from this model and these data, or list them in methods."
        raise ValueError(
            f"The draws in {what} cannot be this model's posterior: {reason}. "
            f"{_FOR_BAMBI if may_be_moved else remedy}"
        )
    return found


def _points(posterior: Mapping[str, Any], source: Any, model: "FlatModel", what: str) -> Array:
    """As (chain, draw, coordinate)."""
    scaled = bambi_models.scaled_effects(source)
    scaled = {v.name: scaled[v.name] for v in model.free if v.name in scaled.keys() - {*posterior}}
    # A variable of no length has nothing to draw, and some samplers leave it out.
    names = [scaled[v.name][0] if v.name in scaled else v.name for v in model.free if v.size]
    if absent := [name for name in names if name not in posterior]:
        raise ValueError(
            f"{what} has no draws of {listing(absent)}. It needs every free variable."
            + (f" {_FOR_BAMBI}" if _is_from_bambi(posterior) and not is_bambi(source) else "")
        )
    arrays = {name: _chains_of(posterior[name], model.variables[name], what) for name in names}
    if len(layouts := {array.shape[:2] for array in arrays.values()}) > 1:
        raise ValueError(f"{what} has unequal numbers of (chains, draws): {listing(layouts)}.")
    ((chains, length),) = layouts
    if chains * length < FEWEST_DRAWS:
        raise ValueError(f"{what} has {chains * length} draws, and needs {FEWEST_DRAWS} or more.")
    pooled = {name: array.reshape(-1, *array.shape[2:]) for name, array in arrays.items()}
    pooled |= {v.name: np.empty((chains * length, *v.shape)) for v in model.free if not v.size}
    for offset, (effect, sd) in scaled.items():
        # The groups are the first axis of an effect, and share its sd.
        pooled[offset] = pooled[effect] / pooled[sd][:, None]
    points = _unconstrained(pooled, model, what)
    if intercepts := bambi_models.intercepts_at_means(source, pooled):
        moved_back = _unconstrained(pooled | intercepts, model, what)
        # A dict does not say who made it. The move keeps volumes, so the higher density decides.
        heights = [model.at_each(own[:FEWEST_DRAWS])[0].mean() for own in (points, moved_back)]
        if _is_from_bambi(posterior) or heights[1] > heights[0]:
            points = moved_back
    return model.wrapped(points).reshape(chains, length, -1)


def _markov_chains(names: Array, chains: Array, stats: dict[str, Array]) -> SampledPosterior:
    stats = {"diverging": np.zeros(chains.shape[:2], bool)} | stats
    if len(chains) == 1:
        # R-hat needs two chains, and compares halves in any case.
        even = chains.shape[1] // 2 * 2
        chains = chains[0, :even].reshape(2, -1, len(names))
        stats = {name: own.ravel()[:even].reshape(2, -1) for name, own in stats.items()}
    return SampledPosterior(names, chains, stats)


def _is_from_bambi(posterior: Mapping[str, Any]) -> bool:
    return getattr(posterior, "attrs", {}).get("modeling_interface") == "bambi"


def _chains_of(values: Any, variable: "ModelVariable", what: str) -> Array:
    """Shaped (chain, draw, ...), in the model's own order."""
    from xarray import DataArray

    if isinstance(values, pd.DataFrame) and len(variable.shape) == 1:
        values = DataArray(values.to_numpy(), {"column_": values.columns}, ("draw", "column_"))
    if isinstance(values, DataArray):
        values = _aligned(values, variable, what)
    array = np.asarray(values, dtype=float)
    leading = array.ndim - len(variable.shape)
    if leading not in (1, 2) or array.shape[leading:] != variable.shape:
        own = "".join(f", {length}" for length in variable.shape)
        raise ValueError(
            f"In {what}, {variable.name!r} has shape {array.shape}. It must be "
            f"(chains, draws{own}) or (draws{own or ','})."
        )
    return array if leading == 2 else array[None]


def _aligned(values: "DataArray", variable: "ModelVariable", what: str) -> "DataArray":
    """Axes and labels in the model's order. Axes with other names fill the places that are left."""
    leading = [dim for dim in ("chain", "draw", "sample") if dim in values.dims]
    rest = [dim for dim in values.dims if dim not in leading]
    if len(rest) < len(variable.dims):
        return values
    named = [rest.pop(rest.index(dim)) if dim in rest else None for dim in variable.dims]
    axes = [rest.pop() if dim is None else dim for dim in reversed(named)][::-1]
    values = values.transpose(*leading, *rest, *axes)
    for axis, dim, labels in zip(axes, named, variable.coords, strict=True):
        given, own = values.get_index(axis), pd.Index(list(labels))
        if axis not in values.indexes or len(given) != len(own) or given.equals(own):
            continue
        is_match = given.is_unique and own.is_unique and own.isin(given).all()
        # Other libraries number an axis that they have no labels for, from 0 or from 1.
        is_numbered = any(given.equals(pd.RangeIndex(first, first + len(own))) for first in (0, 1))
        if is_match and (dim is not None or not is_numbered):
            values = values.isel({axis: given.get_indexer(own)})
        elif not (is_numbered or isinstance(labels, range)):
            raise ValueError(
                f"In {what}, {variable.name!r} is labelled {listing(given)}, and in the model "
                f"{listing(own)}. Give it the model's labels, or none if it is in their order."
            )
    return values


def _unconstrained(draws: Mapping[str, Array], model: "FlatModel", what: str) -> Array:
    parts = model.unconstrained(draws)
    points = np.hstack(list(parts.values())).astype(float)
    # A transform takes a broken constraint, such as shares that do not sum to one, for granted.
    again = model.own_scale(points)
    for name, part in parts.items():
        if not part.size:
            continue
        slack = 1e-3 * np.abs(draws[name]).mean()
        is_angle = model.is_angle[model.names == name].any()
        is_kept = is_angle or np.allclose(again[name], draws[name], 1e-3, slack)
        if not (np.isfinite(part).all() and is_kept):
            raise ValueError(
                f"In {what}, some draws of {name!r} are NaN, or on or outside its bounds. "
                "Give each variable on its own scale."
            )
        if not np.ptp(part, axis=0).all():
            raise ValueError(f"In {what}, {name!r} has one value in every draw, and so no sd.")
    return points


def contradiction(model: "FlatModel", draws: DrawnPosterior) -> str | None:
    """In words, what shows that these draws of the flat vector are not the posterior's.

    Integration by parts gives E[φ(xⱼ) ∂ⱼ ln p + φ′(xⱼ)] = 0 under p for a bounded φ: Stein's
    identity. With φ = 1 it tests a coordinate's place, and with a rising φ its spread.
    """
    points = draws.pooled[:: -(-len(draws.pooled) // _DRAWS)]
    values, slopes = model.at_each(points)
    if (impossible := np.mean(values == -np.inf)) > 0.01:
        return f"the model's density is zero at {impossible:.0%} of them"
    low, centre, high = np.quantile(points, [0.16, 0.5, 0.84], axis=0)
    # At a wall where the density drops to zero, integration by parts leaves a term of its own.
    beyond = centre + 1.5 * (points[:: -(-len(points) // _PROBES)] - centre)
    if model.at_each(beyond)[0].min() == -np.inf:
        return None
    if model.size <= len(points) / 10:
        # The identity holds along any fixed direction. Along each coordinate's regression line,
        # correlations do not drown it in noise.
        cov = np.atleast_2d(np.cov(points, rowvar=False))
        slopes = slopes @ cov / np.maximum(np.diag(cov), 1e-300)
    scale = np.maximum(high - low, 1e-300)
    scores = (points - centre) / scale
    # An angle has no rising function.
    spreads = (np.arctan(scores) * scale * slopes + 1 / (1 + scores**2))[:, ~model.is_angle]
    terms, names = np.hstack([slopes, spreads]), [*model.names, *model.names[~model.is_angle]]
    gaps = abs(terms.mean(axis=0)) / np.maximum(terms.std(axis=0), 1e-300)
    for place in np.argsort(-gaps, kind="stable")[:20]:
        if gaps[place] < _SDS:
            break
        errors = gaps[place] * np.sqrt(effective_size(terms[None, None, :, place])[0])
        if errors > _ERRORS:
            what = "place" if place < model.size else "spread"
            return (
                f"the model's gradient puts the {what} of {names[place]!r} "
                f"{errors:.0f} standard errors off"
            )
    return None
