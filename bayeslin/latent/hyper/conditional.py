"""A method's fit at one value of the hyperparameters θ: all that a search or an integral calls."""

from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.ep import sites_of
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, newton
from bayeslin.inference.scalar_sites import cavities
from bayeslin.inference.sites import LatentGaussian
from bayeslin.inference.skew_ep import EPRun
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.tolerances import probability_limits
from bayeslin.latent.hyper.integrated import NodeFit
from bayeslin.likelihoods.tilted import tilted_terms

# What θ multiplies the weights' prior by is a Gaussian factor, expanded about zero. This one is 1.
NO_CHANGE = Expansion(0.0, np.zeros(1), 0.0)
# In sds: how near a fit comes to its mode or its fixed point.
TOLERANCE = 1e-3
_PROBED_ROWS = 128


def laplace_at(
    expand: Callable[[Array], Expansion], start: Array, tolerance: float = TOLERANCE
) -> NodeFit:
    """Newton's last step is taken unchecked, with the gain in ln f that it promises."""
    mode = newton(expand, start, tolerance)
    (q, log_evidence), step = gaussian_at(mode, np.arange(len(start))), mode.converged * mode.step
    log_evidence += np.sum(step * mode.expansion.gradient) / 2
    return NodeFit(log_evidence, q.centre + step, q.root, mode.converged, q.centre + step)


class AtTheta:
    """A method's fit at one θ."""

    def __init__(self, node: NodeFit) -> None:
        self.node = node

    def component(self, share: float, skewed: bool) -> Any:
        """The group effects given this θ, in a model that has them."""
        return None


class EPAtTheta(EPRun, AtTheta):
    """EP, and what "auto" asks in order to judge it."""

    def __init__(self, scores: LatentGaussian, sites: Array | None, tolerance: float) -> None:
        super().__init__(scores, sites, tolerance)
        q = self.ep.q.posterior
        self.node = NodeFit(
            self.ep.log_evidence, q.centre, q.root, self.ep.converged, self.ep.sites
        )

    def next_term(self, central: Self) -> float:
        """Of the log evidence, where the terms that EP leaves out would move θ."""
        return 0.0

    @property
    def error(self) -> float:
        """What any correction but the skew's leaves in the end of a coefficient's interval."""
        return 0.0

    def unkept_skew(self, class_shares: Array) -> float:
        """How far a probability would move, in tolerances, by shape that no posterior keeps.

        A lone row's label can cut its score off more sharply than any skew-normal is. Its tilted
        distribution has that shape whole. Ordered classes have their shares from the lowest.
        """
        every: Any = sites_of(self.scores)
        own = every.two_class_rows(self.ep.q, self.ep.sites, class_shares)
        third = own.sign * every.third_and_fourth(self.ep.q, self.ep.sites)[0, own.rows]
        power = every.power[own.rows]
        mean, variance, _ = cavities(own.mean, own.variance, power * own.sites)
        more, less = (tilted_terms(own.link, mean, variance, own.labels, power + k) for k in (1, 0))
        sd = np.sqrt(own.variance.clip(min=1e-300))
        proba = np.exp(SkewNormal(own.mean, sd, third).log_proba(own.link))
        gaps = abs(np.exp(more[0] - less[0]) - np.choose(own.labels, proba.T))
        return float(np.max(gaps[:, None] / probability_limits(proba, own.shares), initial=0.0))

    def least_certain(self, X: Array) -> Array:
        """Those of the training rows whose probabilities are most open to error."""
        # Only the rows that have sites can be among them.
        model = cast(Any, self.scores).model
        low, high = model.predictor(self.ep.q.posterior).interval(model.rows.X, 0.95)
        return model.rows.X[np.argsort((high - low).max(axis=1), kind="stable")[-_PROBED_ROWS:]]
