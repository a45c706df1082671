"""EP's Gaussian over the coefficients and the effects together, at one Λ."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.sites import Product
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.model import MixedModel, summed, times


@dataclass(frozen=True, eq=False)
class JointProduct(Product):
    """`posterior` is over w. Given w, u has the covariance `inverse`, and a mean with `slope`.

    A row's scores then move with w by `by_w`. The first has the covariance `spread` with its own
    effects. `tau` and `nu` are the sites. In all these, scores come before rows.
    """

    u: Array
    slope: Array
    inverse: BlockInverse
    by_w: Array
    spread: Array
    tau: Array
    nu: Array

    @cached_property
    def first_sd(self) -> Array:
        """Of the score that the effects move."""
        return np.atleast_2d(self.sd.T)[0]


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
    def likelihood(self) -> Any:
        return self.model.likelihood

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

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.design.T

    def at_mode(self) -> Array:
        """EP needs no better start than this."""
        return _by_row(self.model.phi @ self.model.start)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        yield slice(None), _by_row(self.by_w)

    def product(self, tau: Array, nu: Array) -> JointProduct:
        """The effects are integrated out first, and then w."""
        model, design, offset, count = (
            self.model,
            self.design,
            self.model.offset,
            len(self.model.phi),
        )
        sites = tau.T.reshape(count, count, -1), nu.T.reshape(count, -1)
        bends, slopes = (model.weights * own for own in sites)
        constant = offset @ (slopes[0] - bends[0, 0] * offset / 2)
        slopes, weighted = slopes - bends[0] * offset, times(bends, model.phi)
        inverse = model.pattern.invert(self.loadings, bends[0, 0])
        pulls = self._transposed @ np.column_stack([slopes[0], -weighted[0]])
        solved = inverse.solve(pulls)
        moved, by_w = design @ solved, model.phi.copy()
        by_w[0] += moved[:, 1:]

        value, gradient, precision = model.gaussian_prior.expand(np.zeros(model.width))
        root = np.linalg.inv(linalg.cholesky(precision + summed(weighted, by_w)))
        whitened = (gradient + summed(slopes, by_w)) @ root
        w, through_w = root @ whitened, by_w @ root
        value += np.log(np.diag(root) * np.sqrt(2 * np.pi)).sum() + whitened @ whitened / 2
        own, spread = inverse.score_variance(model.positions, self.loadings)
        mean, variance = by_w @ w, np.einsum("jni,kni->jkn", through_w, through_w)
        mean[0] += offset + moved[:, 0]
        variance[0, 0] += own
        return JointProduct(
            GaussianPosterior(model.names[: model.width], w, root),
            log_normaliser=constant + value + (pulls[:, 0] @ solved[:, 0] - inverse.log_det) / 2,
            mean=mean.T.reshape(nu.shape),
            variance=variance.T.reshape(tau.shape),
            u=solved[:, 0] + solved[:, 1:] @ w,
            slope=solved[:, 1:],
            inverse=inverse,
            by_w=by_w,
            spread=spread,
            tau=sites[0],
            nu=sites[1],
        )


def _by_row(values: Array) -> Array:
    """As EP takes them: rows first, and no axis for a single score."""
    return values[0] if len(values) == 1 else values.swapaxes(0, 1)
