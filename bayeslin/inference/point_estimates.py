"""The mode of the posterior, and the maximum of the likelihood where there is one (§4.3.2)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from bayeslin.arrays import Seed
from bayeslin.data.rows import Rows
from bayeslin.data.separation import find_separation
from bayeslin.descriptions.regression import Regression
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.laplace import Laplace, approximate
from bayeslin.inference.newton import find_mode
from bayeslin.messages import listing

_USE_A_PRIOR = "A prior gives a finite answer: use inference='laplace' or inference='map'."


@dataclass(frozen=True)
class MaximumPosterior(Method):
    """The centre of the Laplace fit, used as a point."""

    name = "map"
    is_point = True

    def fit(self, description: Regression, random_state: Seed) -> Fit:
        return replace(Laplace().fit(description, random_state), log_evidence=None)


@dataclass(frozen=True)
class MaximumLikelihood(Method):
    """The covariance is the inverse of the observed information."""

    name = "mle"
    is_point = True

    def fit(self, description: Regression, random_state: Seed) -> Fit:
        likelihood = replace(description, prior=None)
        _refuse_collinear(likelihood)
        mode = find_mode(likelihood)
        # Separation flattens the likelihood at infinity. Only then is the slow, exact test needed.
        if not mode.converged or linalg.eigvalsh(mode.expansion.precision)[0] < 1e-4:
            _refuse_separated(likelihood)
        return replace(approximate(likelihood, mode), log_evidence=None)


def _refuse_collinear(model: Regression) -> None:
    def gram(block: Rows) -> tuple[np.ndarray]:
        phi = model.design.matrix(block.X)
        return ((phi.T * block.weights) @ phi,)

    spreads, directions = linalg.eigh(model.rows.total(gram)[0])
    null = directions[:, spreads <= 1e-13 * spreads[-1]]
    if null.size:
        involved = model.design.names[np.abs(null).max(axis=1) > 1e-4]
        few = " There are more weights than rows." * (model.design.width > len(model.rows))
        raise ValueError(
            f"The columns {listing(involved)} are collinear, so the likelihood has no single "
            f"maximum.{few} Remove the repeats, or keep them. {_USE_A_PRIOR}"
        )


def _refuse_separated(model: Regression) -> None:
    rows = model.rows.whole()
    found = find_separation(model.design.matrix(rows.X), rows.labels, len(model.classes))
    if found is None:
        return
    how = "completely separated" if found.complete else "quasi-separated"
    used = (np.abs(found.weights).max(axis=0) > 1e-6)[int(model.design.intercept) :]
    by = listing(model.design.names[int(model.design.intercept) :][used])
    raise ValueError(
        f"The classes are {how} by {by}. Under such separation the likelihood keeps rising as "
        f"the weights grow, and has no maximum. {_USE_A_PRIOR}"
    )
