"""The sds that maximise the marginal likelihood, with the unpenalised weights flat: mgcv's REML."""

from collections.abc import Callable
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
from scipy import optimize

from bayeslin._util.arrays import Array
from bayeslin._util.messages import holding_warnings, listing, warn
from bayeslin.inference.base import Fit, NotApplicableError
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, newton
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.hyper.nested import UNSETTLED, warn_of
from bayeslin.latent.model import Regression
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.terms.groups.marginal import best_rule
from bayeslin.latent.terms.groups.mle import maximum_likelihood
from bayeslin.latent.terms.smooth.coordinates import SmoothCoordinates
from bayeslin.latent.terms.smooth.penalty import Penalty

# The unpenalised weights have this sd, and each log sd is kept within these bounds.
_FLAT, _BOUNDS = 1e4, (-9.0, 9.0)
# The turns end when one moves no group's sd by this much.
_SETTLED, _MOST_TURNS = 1e-3, 20


def restricted_maximum(model: Regression, start: SmoothCoordinates) -> Fit:
    penalty, w = start.summary.penalty, start.summary.frame.centre
    theta, fit = _search(model, model.expand_likelihood, penalty, start.centre, w)
    converged = warn_of(None if fit.converged else UNSETTLED)
    return replace(fit, posterior=_beside(fit.posterior, penalty.names, theta), converged=converged)


def maximum_with_groups(model: Any, start: SmoothCoordinates) -> Fit:
    """The groups' sds are found as they are with no smooth, and the smooths' as with no groups.

    Each search takes the other's last answer, until they agree.
    """
    penalty, theta, mixed = start.summary.penalty, start.centre, model.without_prior
    w, of_groups = np.split(start.summary.frame.centre, [mixed.width])
    root, marginal = mixed.covariance.root(of_groups), best_rule(mixed)

    def likelihood(w: Array) -> Expansion:
        found = marginal(w, root)
        return Expansion(found.value, found.gradient, found.information)

    for _ in range(_MOST_TURNS):
        theta, of_smooths = _search(model.fixed, likelihood, penalty, theta, w)
        with holding_warnings() as held:
            fit: Any = maximum_likelihood(mixed, penalty=_quadratic(penalty, theta, len(w)))
        at = fit.posterior.component
        is_settled, w, root = abs(at.root - root).max() < _SETTLED, at.w_mean, at.root
        if is_settled:
            break
    for message, category in held:
        warn(message, category)
    estimate = _beside(fit.posterior.estimate, penalty.names, np.exp(theta))
    joint = replace(_beside(fit.posterior, penalty.names, theta), estimate=estimate)
    converged = fit.converged and warn_of(
        None if is_settled and of_smooths.converged else UNSETTLED
    )
    return replace(fit, posterior=joint, converged=converged)


def _search(
    model: Regression, likelihood: Callable, penalty: Penalty, start: Array, w: Array
) -> tuple[Array, Fit]:
    """The log sds, and the fit of the weights there."""
    q, converged = GaussianPosterior(model.names, w, np.eye(len(w))), True

    def loss(theta: Array) -> float:
        nonlocal q, converged
        own = _quadratic(penalty, theta, len(w))
        mode = newton(lambda w: Expansion(*map(add, likelihood(w), own.expand(w))), q.centre, 1e-7)
        (q, log_evidence), converged = gaussian_at(mode, model.names), mode.converged
        is_flat = q.sd[: model.design.width] > _FLAT / 100
        is_flat[penalty.places] = False
        if is_flat.any():
            raise NotApplicableError(
                f"The likelihood has no single maximum in {listing(model.design.names[is_flat])}: "
                "columns are collinear, or they separate the classes. A prior gives a finite "
                "answer: use inference='auto'."
            )
        return -log_evidence

    options, bounds = {"eps": 1e-4, "gtol": 1e-3}, [_BOUNDS] * penalty.size
    found = optimize.minimize(loss, start, method="L-BFGS-B", bounds=bounds, options=options)
    loss(found.x)
    return found.x, Fit(q, None, converged, found.nit)


def _quadratic(penalty: Penalty, theta: Array, size: int) -> Quadratic:
    roots = 1 / _FLAT + np.bincount(penalty.places, np.exp(-theta)[penalty.owners], size)
    return Quadratic.of(np.zeros(size), np.diag(roots))


def _beside(q: Any, names: Array, values: Array) -> Any:
    """A Gaussian, followed by parameters that are held at these values."""
    root = np.pad(q.root, [(0, len(names)), (0, 0)])
    return replace(
        q, names=np.append(q.names, names), centre=np.append(q.centre, values), root=root
    )
