"""A proposal for importance sampling that draws θ first, and then the weights given θ.

The weights' mean and spread follow θ, into a banana or a funnel that no one Gaussian covers. So
what the rows say of them is read off the fits at nearby θ, and joined to the prior at θ itself.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.inference.posterior import covariance_root
from bayeslin.inference.proposals import Copula, Proposal
from bayeslin.latent.hyper.integrated import FURTHEST, Nodes
from bayeslin.latent.hyper.mixture import MixturePosterior

# The normal scores at which θ's quantiles are set.
_KNOTS = np.linspace(-3, 3, 9)
# Draws reach further than the fits, which lack long tails. In any dimension this wastes a fifth.
_WIDENING = 0.35


class NestedProposal:
    """`of_prior` takes each θ to the precision of each weight whose prior rests on it, or to 0."""

    def __init__(
        self, nodes: Nodes, near: MixturePosterior, of_prior: Callable[[Array], Array]
    ) -> None:
        self._nodes, self._of_prior, width = nodes, of_prior, len(near.slope)
        reach = 1 + _WIDENING / np.sqrt(len(near.names))
        # A small sd's log has a long left tail, so each entry of θ keeps its own quantiles.
        root = covariance_root((near.cov / np.outer(near.sd, near.sd))[width:, width:])
        quantiles = near.quantile(ndtr(_KNOTS)).T[width:]
        self._theta = Copula(reach * root, _KNOTS, quantiles, np.eye(len(root)))
        self._unit = Proposal(np.zeros(width), reach * np.eye(width))
        inverses = np.linalg.inv([fit.root for fit in nodes.fits])
        precisions = inverses.mT @ inverses
        self._pulls = np.matvec(precisions, [fit.mean for fit in nodes.fits])
        curvatures, axes = np.linalg.eigh(precisions - self._prior(np.array(nodes.thetas)))
        self._of_rows = axes * curvatures.clip(min=1e-10)[:, None] @ axes.mT

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points, and their ln density."""
        (theta, log_q), (w, of_w) = self._theta.sample(count, rng), self._unit.sample(count, rng)
        for run in row_slices(count, self._of_rows[0].size, LARGE_BLOCK_CELLS):
            at = theta[run].clip(-FURTHEST, FURTHEST)
            shares = self._nodes.shares_at(at)
            precision = np.tensordot(shares, self._of_rows, 1) + self._prior(at)
            lower = np.linalg.cholesky(precision)
            # With A = LLᵀ, A⁻¹(h + Lz) has the mean A⁻¹h and the covariance A⁻¹.
            pull = shares @ self._pulls + np.matvec(lower, w[run])
            w[run] = np.linalg.solve(precision, pull[..., None])[..., 0]
            of_w[run] += np.log(np.linalg.diagonal(lower)).sum(axis=1)
        return np.hstack([w, theta]), log_q + of_w

    def _prior(self, theta: Array) -> Array:
        return self._of_prior(theta)[..., None] * np.eye(len(self._unit.root))
