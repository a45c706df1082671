"""EP's Gaussian over the coefficients and the effects together, at one Λ."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array
from bayeslin.inference.newton import Expansion
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.sites import Product
from bayeslin.latent.hyper.conditional import NO_CHANGE
from bayeslin.latent.solvers.schur import BlockInverse
from bayeslin.latent.terms.groups.model import MixedModel, summed, times


@dataclass(frozen=True, eq=False)
class JointProduct(Product):
    """`posterior` is over w. Given w, u has the covariance `inverse`, and a mean with `slope`.

    A row's scores then move with w by `by_w`, about their `means`. Given any gaps, the first has
    the sd `first_sd`, the loadings `first_by_w` on the unit normal behind w, and the covariance
    `spread` with its own effects. `tau` and `nu` are the sites. These are for every row, and have
    scores before rows. EP's own `mean` and `variance` are for each kind of row.
    """

    u: Array
    slope: Array
    inverse: BlockInverse
    by_w: Array
    spread: Array
    means: Array
    first_sd: Array
    first_by_w: Array
    tau: Array
    nu: Array


@dataclass(frozen=True, eq=False)
class GroupScores:
    """The `LatentGaussian` of a mixed model whose effects have the root Λ.

    Rows of one kind are as one row with all their weight.
    With the effects integrated out, a score is linear in w, by a slope that rests on the sites.
    `blocks` needs that slope, `by_w`.
    """

    model: MixedModel
    root: Array
    change: Expansion = NO_CHANGE
    by_w: Any = None

    @property
    def likelihood(self) -> Any:
        return self.model.likelihood

    @property
    def labels(self) -> Array:
        return self.model.labels[self.model.kinds.firsts]

    @cached_property
    def weights(self) -> Array:
        return np.bincount(self.model.kinds.of_rows, self.model.weights)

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
        return self._by_kind(self.model.scores(self.model.start))

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        yield slice(None), self._by_kind(self.by_w)

    def product(self, tau: Array, nu: Array) -> JointProduct:
        """The effects are integrated out first, and then w."""
        model, design, offset = self.model, self.design, self.model.offset
        (_, every, firsts), count = model.kinds, len(model.phi)
        sites = tau[every].T.reshape(count, count, -1), nu[every].T.reshape(count, -1)
        bends, slopes = (model.weights * own for own in sites)
        constant = offset @ (slopes[0] - bends[0, 0] * offset / 2)
        slopes, weighted = slopes - bends[0] * offset, times(bends, model.phi)
        inverse = model.pattern.invert(self.loadings, bends[0, 0])
        pulls = self._transposed @ np.column_stack([slopes[0], -weighted[0]])
        solved = inverse.solve(pulls)
        moved, by_w = design @ solved, model.phi.copy()
        by_w[0] += moved[:, 1:]

        value, gradient, precision = model.prior.expand(np.zeros(model.width)).plus(self.change)
        root = np.linalg.inv(linalg.cholesky(precision + summed(weighted, by_w)))
        whitened = (gradient + summed(slopes, by_w)) @ root
        w, through_w = root @ whitened, by_w @ root
        value += np.log(np.diag(root) * np.sqrt(2 * np.pi)).sum() + whitened @ whitened / 2
        own, spread = inverse.score_variance(model.positions, self.loadings)
        mean, variance = by_w @ w, np.einsum("jni,kni->jkn", through_w, through_w)
        mean[0] += offset + moved[:, 0]
        variance[0, 0] += own
        # The root is triangular and the gaps come last, so only its last columns move them.
        given_gaps = through_w[0, :, : model.gaps.start]
        return JointProduct(
            GaussianPosterior(model.names[: model.width], w, root),
            log_normaliser=constant + value + (pulls[:, 0] @ solved[:, 0] - inverse.log_det) / 2,
            mean=mean.T[firsts].reshape(nu.shape),
            variance=variance.T[firsts].reshape(tau.shape),
            u=solved[:, 0] + solved[:, 1:] @ w,
            slope=solved[:, 1:],
            inverse=inverse,
            by_w=by_w,
            spread=spread,
            means=mean,
            first_sd=np.sqrt(own + np.vecdot(given_gaps, given_gaps) + 1e-300),
            first_by_w=given_gaps,
            tau=sites[0],
            nu=sites[1],
        )

    def _by_kind(self, values: Array) -> Array:
        """As EP takes them: rows first, and no axis for a single score."""
        values = values.swapaxes(0, 1)[self.model.kinds.firsts]
        return values[:, 0] if len(self.model.phi) == 1 else values
