"""EP's Gaussian over the coefficients and the effects together, at one Λ."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.sites import Product
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.likelihoods.binary import BinaryLikelihood


@dataclass(frozen=True, eq=False)
class JointProduct(Product):
    """`posterior` is over w. Given w, u has the covariance `inverse`, and a mean with `slope`.

    A row's score then moves with w by `by_w`, and has the covariance `spread` with its own effects.
    """

    u: Array
    slope: Array
    inverse: BlockInverse
    by_w: Array
    spread: Array


@dataclass(frozen=True, eq=False)
class GroupScores:
    """The `LatentGaussian` of a mixed model whose effects have the root Λ.

    With the effects integrated out, a score is linear in w, by a slope that rests on the sites.
    `blocks` needs that slope, `by_w`.
    """

    model: MixedModel
    root: Array
    by_w: Any = None

    @property
    def likelihood(self) -> BinaryLikelihood:
        return cast(BinaryLikelihood, self.model.likelihood)

    @property
    def labels(self) -> Array:
        return self.model.labels

    @property
    def weights(self) -> Array:
        return self.model.weights

    @cached_property
    def loadings(self) -> Array:
        return self.model.terms @ self.root

    @cached_property
    def design(self) -> sparse.csr_array:
        return self.model.effect_design(self.loadings)

    def at_mode(self) -> Array:
        """EP needs no better start than this."""
        return self.model.phi @ self.model.start

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        yield slice(None), self.by_w

    def product(self, tau: Array, nu: Array) -> JointProduct:
        """The effects are integrated out first, and then w."""
        model, design, offset = self.model, self.design, self.model.offset
        tau, nu = model.weights * tau, model.weights * nu
        constant, nu = offset @ (nu - tau * offset / 2), nu - tau * offset
        inverse = model.pattern.invert(self.loadings, tau)
        weighted = model.phi * tau[:, None]
        pulls = design.T @ np.column_stack([nu, -weighted])
        solved = inverse.solve(pulls)
        moved = design @ solved
        by_w = model.phi + moved[:, 1:]

        value, gradient, precision = model.gaussian_prior.expand(np.zeros(model.width))
        root = np.linalg.inv(linalg.cholesky(precision + weighted.T @ by_w))
        whitened = (gradient + nu @ by_w) @ root
        w, through_w = root @ whitened, by_w @ root
        value += np.log(np.diag(root) * np.sqrt(2 * np.pi)).sum() + whitened @ whitened / 2
        variance, spread = inverse.score_variance(model.positions, self.loadings)
        return JointProduct(
            GaussianPosterior(model.names[: model.width], w, root),
            log_normaliser=constant + value + (pulls[:, 0] @ solved[:, 0] - inverse.log_det) / 2,
            mean=offset + moved[:, 0] + by_w @ w,
            variance=variance + np.einsum("ni,ni->n", through_w, through_w),
            u=solved[:, 0] + solved[:, 1:] @ w,
            slope=solved[:, 1:],
            inverse=inverse,
            by_w=by_w,
            spread=spread,
        )
