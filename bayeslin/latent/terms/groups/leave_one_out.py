"""Leave-one-out with group effects: EP over w and u, at each of a few values of Λ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayeslin.inference.leave_one_out import RowScores, by_cavities
from bayeslin.latent.terms.groups.effects import Component
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.sites import GroupScores


def over_components(model: MixedModel, components: Sequence[Component]) -> RowScores | None:
    """Leaving a row out divides each component's share by that row's probability under it."""
    found: list[Any] = [
        by_cavities(GroupScores(model, c.root, model.kinds), has_blocks=False) for c in components
    ]
    if None in found:
        return None
    held_out, in_sample, doubt = np.swapaxes(found, 0, 1)[..., model.kinds.of_rows]
    log_shares = np.log([[c.share] for c in components])
    without = log_shares - np.minimum(model.weights, 1.0) * held_out
    return RowScores(
        logsumexp(without + held_out, axis=0) - logsumexp(without, axis=0),
        logsumexp(log_shares + in_sample, axis=0),
        (np.exp(log_shares) * doubt).sum(axis=0),
    )
