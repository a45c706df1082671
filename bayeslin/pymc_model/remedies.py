"""The code that fits a user's model by a method, with the settings that the comparison needed."""

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.base import Method
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.nuts import NUTS
from bayeslin.pymc_model.methods import PATHFINDER_DRAWS, MeanFieldADVI, Pathfinder


def fitting_code(method: Method, is_bambi: bool, steps: int, sds: Array) -> str:
    """Lines that make `draws` from `model`. A run of ADVI took `steps`, and found these `sds`."""
    inner = "model.backend.model" if is_bambi else "model"
    opening = "model.build()\n" if is_bambi else ""
    if isinstance(method, NUTS):
        # PyMC does not whiten, so its chains need their usual tuning at the least.
        settings = (
            f"draws={method.draws}, tune={max(method.tuning_steps, 1000)}, "
            f"chains={method.chains}, target_accept={method.target_accept}"
        )
        if is_bambi:
            return f"draws = model.fit({settings})"
        return f"import pymc as pm\ndraws = pm.sample({settings}, model=model)"
    if isinstance(method, MeanFieldADVI):
        # PyMC neither rescales nor averages its iterates, so its steps must shrink from the scale
        # of the widest parameter to far below that of the narrowest. Adam must soon forget the
        # first, huge gradients. At PyMC's starting sd of about 1, one draw may have no gradient.
        first, last = 0.1 * max(sds.max(), 1), 1e-4 * min(sds.min(), 1)
        steps = max(4 * steps, 10_000)
        decay = (last / first) ** (1 / steps)
        # The parameter is about ln sd. A full-rank one starts as the identity, and any other at 0.
        kind, spread, by = (
            ("FullRank", "L_tril", "* -") if method.is_full_rank else ("", "rho", "- ")
        )
        return (
            f"import pymc as pm\nimport pytensor\n{opening}"
            f"with {inner}:\n"
            f"    advi = pm.{kind}ADVI(start=pm.find_MAP())\n"
            f'spread = advi.approx.groups[0].params_dict["{spread}"]\n'
            f"spread.set_value(spread.get_value() {by}{-np.log(min(sds.min(), 0.1)):.1f})\n"
            f"rate = pytensor.shared(pm.pytensorf.floatX({first:.1g}))\n"
            "draws = advi.fit(\n"
            f"    {steps}, obj_optimizer=pm.adam(learning_rate=rate, beta2=0.99),\n"
            f"    callbacks=[lambda *_: rate.set_value(rate.get_value() * {decay:.7f})],\n"
            ").sample(4000)"
        )
    if isinstance(method, Pathfinder):
        return (
            f"from pymc_extras.inference.pathfinder import fit_pathfinder\n{opening}"
            f"draws = fit_pathfinder({inner}, num_draws={PATHFINDER_DRAWS}, "
            f"num_draws_per_path={PATHFINDER_DRAWS})"
        )
    if isinstance(method, Laplace):
        # PyMC has no Laplace fit, and its find_MAP leaves out the Jacobian.
        return 'import bayeslin as bl\ndraws = bl.compare(model).fits["laplace"]'
    return ""
