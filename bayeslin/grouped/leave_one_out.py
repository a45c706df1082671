"""Leave-one-out with group effects: EP over w and u, at each of a few values of Λ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import logsumexp

from bayeslin._util.arrays import Array, name_array
from bayeslin.grouped.blocks import BlockPattern
from bayeslin.grouped.effects import Component
from bayeslin.grouped.model import MixedModel
from bayeslin.inference.leave_one_out import RowScores, by_cavities
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.sites import Product


@dataclass(frozen=True, eq=False)
class _AtOneRoot:
    """The `LatentGaussian` at a component's Λ, as far as EP's sweeps need it."""

    model: MixedModel
    pattern: BlockPattern
    component: Component

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def at_mode(self) -> Array:
        model, at = self.model, self.component
        design = model.effect_design(model.terms @ at.root)
        return model.phi @ at.w_mean + model.offset + design @ at.effects.mean

    def product(self, tau: Array, nu: Array) -> Product:
        """u is integrated out first, as in `laplace_integral`. The normaliser is not needed."""
        model, loadings = self.model, self.model.terms @ self.component.root
        tau, nu = model.weights * tau, model.weights * (nu - tau * model.offset)
        design, inverse = model.effect_design(loadings), self.pattern.invert(loadings, tau)[0]
        weighted = model.phi * tau[:, None]
        by_w = model.phi - design @ inverse.times(design.T @ weighted)
        _, gradient, precision = model.coefficient_prior(np.zeros(model.width))
        root = linalg.inv(linalg.cholesky(precision + weighted.T @ by_w))
        w = root @ ((gradient + nu @ by_w) @ root)
        mean = model.offset + by_w @ w + design @ inverse.times(design.T @ nu)
        variance = np.einsum("ni,nij,nj->n", loadings, inverse.among(model.positions), loadings)
        variance += np.square(by_w @ root).sum(axis=1)
        return Product(
            GaussianPosterior(name_array(model.names[: len(w)]), w, root), np.nan, mean, variance
        )


def over_components(model: MixedModel, components: Sequence[Component]) -> RowScores | None:
    """Leaving a row out divides each component's share by that row's probability under it."""
    pattern = BlockPattern(model)
    found: list[Any] = [
        by_cavities(_AtOneRoot(model, pattern, c), has_blocks=False) for c in components
    ]
    if None in found:
        return None
    held_out, in_sample, doubt = np.swapaxes(found, 0, 1)
    log_shares = np.log([[c.share] for c in components])
    without = log_shares - np.minimum(model.weights, 1.0) * held_out
    return RowScores(
        logsumexp(without + held_out, axis=0) - logsumexp(without, axis=0),
        logsumexp(log_shares + in_sample, axis=0),
        (np.exp(log_shares) * doubt).sum(axis=0),
    )
