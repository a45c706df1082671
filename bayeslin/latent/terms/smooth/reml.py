"""The sds that maximise the marginal likelihood, with the unpenalised weights flat: mgcv's REML."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.messages import holding_warnings, listing, warn
from bayeslin.data.design import Design
from bayeslin.inference.base import Fit, NotApplicableError
from bayeslin.latent.hyper.conditional import laplace_at
from bayeslin.latent.hyper.integrated import NodeFit
from bayeslin.latent.hyper.maximised import maximise
from bayeslin.latent.hyper.nested import UNSETTLED, warn_of
from bayeslin.latent.model import Regression
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.terms.groups.marginal import best_rule
from bayeslin.latent.terms.groups.mle import maximum_likelihood
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.smooth.coordinates import SmoothCoordinates
from bayeslin.latent.terms.smooth.penalty import Penalty

# The unpenalised weights have this sd, and each log sd is kept within these bounds.
_FLAT, _BOUNDS = 1e4, (-9.0, 9.0)
_STEP = 1e-4
# The turns end when one moves no group's sd by this much.
_SETTLED, _MOST_TURNS = 1e-3, 20


def restricted_maximum(model: Regression, start: SmoothCoordinates) -> Fit:
    penalty, w = start.penalty, start.frame.centre
    theta, fit = _search(model.design, model.expand_likelihood, penalty, start.centre, w)
    converged = warn_of(None if fit.converged else UNSETTLED)
    return replace(fit, posterior=_beside(fit.posterior, penalty.names, theta), converged=converged)


def maximum_with_groups(design: Design, mixed: MixedModel, start: SmoothCoordinates) -> Fit:
    """The groups' sds are found as they are with no smooth, and the smooths' as with no groups.

    Each search takes the other's last answer, until they agree.
    """
    penalty, theta = start.penalty, start.centre
    w, of_groups = np.split(start.frame.centre, [mixed.width])
    root, marginal = mixed.covariance.root(of_groups), best_rule(mixed)
    for _ in range(_MOST_TURNS):
        likelihood = partial(marginal.expand, root=root)
        theta, of_smooths = _search(design, likelihood, penalty, theta, w)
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
    fault = None if is_settled and of_smooths.converged else UNSETTLED
    return replace(fit, posterior=joint, converged=fit.converged and warn_of(fault))


def _search(
    design: Design, likelihood: Callable, penalty: Penalty, start: Array, w: Array
) -> tuple[Array, Fit]:
    """The log sds, and the fit of the weights there."""

    def fit_at(theta: Array) -> NodeFit:
        nonlocal w
        own = _quadratic(penalty, theta, len(w))
        fit = laplace_at(lambda point: likelihood(point).plus(own.expand(point)), w, 1e-7)
        w, is_flat = fit.mean, fit.gaussian.sd[: design.width] > _FLAT / 100
        is_flat[penalty.places] = False
        if is_flat.any():
            raise NotApplicableError(
                f"The likelihood has no single maximum in {listing(design.names[is_flat])}: "
                "columns are collinear, or they separate the classes. A prior gives a finite "
                "answer: use inference='auto'."
            )
        return fit

    def height(theta: Array) -> tuple[float, Array, NodeFit]:
        fit = fit_at(theta)
        ahead = np.array([fit_at(near).log_evidence for near in theta + _STEP * np.eye(len(theta))])
        return fit.log_evidence, (ahead - fit.log_evidence) / _STEP, fit

    theta, (*_, fit), steps = maximise(height, start, 1e-3, np.tile(_BOUNDS, (len(start), 1)))
    return theta, Fit(fit.gaussian, None, fit.converged, steps)


def _quadratic(penalty: Penalty, theta: Array, size: int) -> Quadratic:
    roots = 1 / _FLAT + np.bincount(penalty.places, np.exp(-theta)[penalty.owners], size)
    return Quadratic.of(np.zeros(size), np.diag(roots))


def _beside(q: Any, names: Array, values: Array) -> Any:
    """A Gaussian, followed by parameters that are held at these values."""
    root = np.pad(q.root, [(0, len(names)), (0, 0)])
    return replace(
        q, names=np.append(q.names, names), centre=np.append(q.centre, values), root=root
    )
