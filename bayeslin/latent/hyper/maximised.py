"""The θ at which a smooth function is highest: of a kernel, of groups, or of smooths."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from bayeslin._util.arrays import Array

MAX_STEPS = 300


def maximise(
    height: Callable[[Array], Any], start: Array, flat: float, bounds: Array | None = None
) -> tuple[Array, Any, int]:
    """By L-BFGS, until no slope is over `flat`: that θ, its `height`, and the number of steps.

    `height` gives a tuple that begins with the value and its gradient. `bounds` has a row of two
    ends for each entry of θ.
    """
    at, unit = lru_cache(2)(lambda *theta: height(np.array(theta))), 1.0
    options = {"ftol": 1e-15, "maxcor": 30}
    if bounds is not None:
        # Here the first step is the gradient itself, which could leap to a bound and stay.
        start, options = np.clip(start, *bounds.T), {"ftol": 1e-9}
        unit = max(float(np.linalg.norm(at(*start)[1])), 1.0)
    found = minimize(
        lambda theta: (-at(*theta)[0] / unit, -at(*theta)[1] / unit),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options=options | {"maxiter": MAX_STEPS, "gtol": flat / unit},
    )
    return found.x, at(*found.x), found.nit
