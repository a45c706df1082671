"""The best Gaussians that a regression has at hand, for importance sampling to start from."""

import numpy as np

from bayeslin.inference.ep import propagate
from bayeslin.inference.outline import Outline
from bayeslin.latent.laplace_shift import whitened_offset
from bayeslin.latent.model import Regression

# A Gaussian this many sds from the posterior's mean wastes about a fifth of its draws.
_WORTH_EP = 0.5


def outline(model: Regression) -> Outline:
    """EP's Gaussian where it exists and Laplace's is off centre, or else Laplace's at each peak."""
    laplace = Outline.by_laplace([model])
    has_ep = model.obstacle_to_sites() is None
    if has_ep and np.linalg.norm(whitened_offset(model, laplace.gaussians[0])) > _WORTH_EP:
        ep = propagate(model.latent_gaussian(every_row=False))
        return Outline((ep.q.posterior,)) if ep.converged else laplace
    return laplace
