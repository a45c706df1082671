"""Whether draws can be a model's posterior, by that model's own gradient.

Integration by parts gives E[φ(xⱼ) ∂ⱼ ln p + φ′(xⱼ)] = 0 under p for a bounded φ: Stein's identity.
With φ = 1 it tests a coordinate's place, and with a rising φ its spread.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayeslin.inference.chains import effective_size
from bayeslin.inference.posterior import DrawnPosterior

if TYPE_CHECKING:
    from bayeslin.pymc_model.model import FlatModel

_DRAWS, _PROBES = 1000, 100
# A term's mean must be this many standard errors from zero, and this many of its own sds. The
# second is about the error in a Gaussian's mean, in sds.
_ERRORS, _SDS = 6.0, 0.1


def contradiction(model: "FlatModel", draws: DrawnPosterior) -> str | None:
    """In words, what shows that these draws of the flat vector are not the posterior's."""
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
        series = terms[None, None, :, place]
        errors = gaps[place] * np.sqrt(effective_size(series)[0])
        if errors > _ERRORS:
            what = "place" if place < model.size else "spread"
            return (
                f"the model's gradient puts the {what} of {names[place]!r} "
                f"{errors:.0f} standard errors off"
            )
    return None
