"""The sds that maximise the marginal likelihood, with the unpenalised weights flat: mgcv's REML."""

from functools import partial

import numpy as np
from scipy import optimize

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.inference.base import Fit, NotApplicableError
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import newton
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.hyper.nested import warn_if_unreliable
from bayeslin.latent.model import Regression
from bayeslin.latent.terms.smooth.coordinates import SmoothCoordinates

# The unpenalised weights have this sd, and each log sd is kept within these bounds.
_FLAT, _BOUNDS = 1e4, (-9.0, 9.0)


def restricted_maximum(model: Regression, start: SmoothCoordinates) -> Fit:
    penalty, q, converged = start.summary.penalty, start.summary.frame, True

    def loss(theta: Array) -> float:
        nonlocal q, converged
        precisions = np.full(model.size, _FLAT**-2)
        precisions[penalty.places] += np.exp(-2 * theta)[penalty.owners]
        mode = newton(partial(model.expand_penalised, precisions), q.centre, 1e-7)
        (q, log_evidence), converged = gaussian_at(mode, model.names), mode.converged
        is_flat = q.sd[: model.design.width] > _FLAT / 100
        is_flat[penalty.places] = False
        if is_flat.any():
            raise NotApplicableError(
                f"The likelihood has no single maximum in {listing(model.design.names[is_flat])}: "
                "columns are collinear, or they separate the classes. A prior gives a finite "
                "answer: use inference='auto'."
            )
        return theta[penalty.owners].sum() - log_evidence

    options, bounds = {"eps": 1e-4, "gtol": 1e-3}, [_BOUNDS] * penalty.size
    found = optimize.minimize(loss, start.centre, method="L-BFGS-B", bounds=bounds, options=options)
    loss(found.x)
    root = np.pad(q.root, [(0, penalty.size), (0, 0)])
    joint = GaussianPosterior(np.append(q.names, penalty.names), np.append(q.centre, found.x), root)
    return Fit(joint, None, warn_if_unreliable(converged, 0.0), found.nit)
