"""Nested inference: a method fits the model at one θ, and is called at as many as θ needs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn
from bayeslin.inference import tolerances
from bayeslin.inference.base import Fit
from bayeslin.inference.ep import propagate
from bayeslin.inference.ep_steps import LEFT_OF_PROBABILITIES
from bayeslin.inference.sites import LatentGaussian
from bayeslin.inference.skew_correction import SkewCorrection
from bayeslin.latent.hyper.integrated import Hyperparameters, NodeFit, Nodes
from bayeslin.latent.hyper.mixture import MixturePosterior, representative_points

UNSETTLED = "The fit at the likeliest sds did not settle"
REMEDY = "Use fewer terms with an sd, or inference='nuts'."


class AtTheta:
    """A method's fit at one θ."""

    def __init__(self, node: NodeFit) -> None:
        self.node = node

    def component(self, share: float, skewed: bool) -> Any:
        """The group effects given this θ, in a model that has them."""
        return None


class EPAtTheta(AtTheta):
    """EP, and what "auto" asks in order to judge it."""

    # The share of what the skew changes in a probability that is left as error.
    left_of_probabilities = LEFT_OF_PROBABILITIES

    def __init__(self, scores: LatentGaussian, sites: Array | None, tolerance: float) -> None:
        self.scores, self.ep = scores, propagate(scores, sites, tolerance)
        q = self.ep.q.posterior
        self.node = NodeFit(
            self.ep.log_evidence, q.centre, q.root, self.ep.converged, self.ep.sites
        )

    @cached_property
    def correction(self) -> SkewCorrection:
        return SkewCorrection.at(self.scores, self.ep)

    def next_term(self, central: Self) -> float:
        """Of the log evidence, where the terms that EP leaves out would move θ."""
        return 0.0

    @property
    def error(self) -> float:
        """What any correction but the skew's leaves in the end of a coefficient's interval."""
        return 0.0

    def unkept_skew(self, class_shares: Array) -> float:
        """How far a probability would move, in tolerances, by skew that no posterior keeps."""
        return 0.0


class Conditional(NamedTuple):
    """A method, ready for any θ. `fit_at` takes θ, and the `state` of a fit nearby if there is one.

    `error` estimates how far the method leaves the posterior's mean, where it can tell.
    """

    hyper: Hyperparameters
    fit_at: Callable[..., AtTheta]
    has_effects: bool = False
    error: Array | None = None


class Nested:
    """The integral over θ, and then whole fits at a few θ that stand for its posterior."""

    def __init__(self, method: Conditional, names: Array) -> None:
        self._method, hyper = method, method.hyper
        self._nodes = nodes = Nodes(lambda theta, state: method.fit_at(theta, state).node, hyper)
        self._mixture, self._log_evidence, self.error = nodes.integrate(names)
        points, weights = self._mixture.points, self._mixture.weights
        self._thetas, self._shares = (weights @ points)[None], np.ones(1)
        if method.has_effects:
            # Matching the moments of a root's entries gets its covariance's mean exactly.
            chosen, self._shares = representative_points(hyper.entries(points), weights)
            self._thetas = np.array([hyper.from_entries(entries) for entries in chosen])
        self._parts: list[Any] = [method.fit_at(t, nodes.nearest(t).state) for t in self._thetas]
        self.central = self._parts[np.argmax(self._shares)]

    @property
    def fault(self) -> str | None:
        """Why the fit cannot be relied on, if it cannot."""
        if not (self._nodes.have_converged and all(at.node.converged for at in self._parts)):
            return UNSETTLED
        if self.error > tolerances.INTERVAL:
            return f"The integral over the sds and correlations may be off by {self.error:.1f} sds"
        return None

    def fit(self, skewed: bool = False) -> Fit:
        converged = warn_of(self.fault)
        return Fit(self.posterior(skewed), self._log_evidence, converged, len(self._nodes.fits))

    def posterior(self, skewed: bool = False) -> MixturePosterior:
        """EP's skew changes little with θ, in the coordinates that each θ's root whitens."""
        parts = zip(self._parts, self._shares.tolist(), strict=True)
        components = tuple(filter(None, (at.component(share, skewed) for at, share in parts)))
        found = replace(self._mixture, components=components, error=self._method.error)
        if not skewed:
            return found
        q = self.central.ep.q.posterior
        corrected = self.central.correction.applied_to(q).without_rows()
        stretch = linalg.solve_triangular(q.root, corrected.gaussian.root)
        return replace(
            found,
            roots=found.roots @ stretch,
            skewness=corrected.skewness,
            components=tuple(replace(c, w_root=c.w_root @ stretch) for c in components),
        )

    def reweighted(self, posterior: MixturePosterior) -> MixturePosterior:
        """By the next term of EP's evidence, which is taken as linear in the root's entries."""
        terms = np.array([at.next_term(self.central) for at in self._parts])
        entries, scale = self._method.hyper.entries(self._thetas), np.sqrt(self._shares)
        slope = linalg.lstsq(scale[:, None] * (entries - self._shares @ entries), scale * terms)[0]
        at_points = self._method.hyper.entries(posterior.points) @ slope
        shares = zip(posterior.components, softmax(np.log(self._shares) + terms), strict=False)
        return replace(
            posterior,
            weights=softmax(np.log(posterior.weights) + at_points),
            components=tuple(replace(c, share=share) for c, share in shares),
        )


def warn_of(fault: str | None) -> bool:
    """Return whether there is none."""
    if fault:
        warn(f"{fault}, so this fit is unreliable. {REMEDY}", ConvergenceWarning)
    return not fault
