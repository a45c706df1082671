"""Nested inference: a method fits the model at one θ, and is called at as many as θ needs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn
from bayeslin.inference import tolerances
from bayeslin.inference.base import Fit
from bayeslin.inference.skew_posterior import SkewPosterior
from bayeslin.latent.hyper.conditional import AtTheta
from bayeslin.latent.hyper.integrated import Nodes
from bayeslin.latent.hyper.mixture import MixturePosterior
from bayeslin.latent.hyper.proposal import NestedProposal
from bayeslin.latent.hyper.representatives import representative_points

UNSETTLED = "The fit at the likeliest sds did not settle"
REMEDY = "Use fewer terms with an sd, or inference='nuts'."


class Conditional(NamedTuple):
    """A method, ready for any θ. `fit_at` takes θ, and the `state` of any fit nearby.

    `hyper` is the `Hyperparameters`, if there are any. `error` estimates how far the method leaves
    the posterior's mean, where it can tell.
    """

    hyper: Any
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
        skew = self.central.corrected.without_rows() if skewed else None
        return self.as_fit(self.posterior(skew))

    def as_fit(self, posterior: MixturePosterior) -> Fit:
        return Fit(posterior, self._log_evidence, warn_of(self.fault), len(self._nodes.fits))

    def posterior(self, skew: SkewPosterior | None = None) -> MixturePosterior:
        """The `central` fit's skew changes little with θ, in the coordinates of each θ's root."""
        parts = zip(self._parts, self._shares.tolist(), strict=True)
        components = tuple(filter(None, (at.component(share, bool(skew)) for at, share in parts)))
        found = replace(self._mixture, components=components, error=self._method.error)
        if not skew:
            return found
        stretch = linalg.solve_triangular(self.central.ep.q.posterior.root, skew.gaussian.root)
        return replace(
            found,
            roots=found.roots @ stretch,
            skewness=skew.skewness,
            components=tuple(replace(c, w_root=c.w_root @ stretch) for c in components),
        )

    def proposal(self, of_prior: Callable[[Array], Array]) -> NestedProposal:
        return NestedProposal(self._nodes, self._mixture, of_prior)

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
