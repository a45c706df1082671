"""Whether a sampler's chains can be trusted, and if not, why."""

from typing import NotRequired, TypedDict

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.messages import warn
from bayeslin.inference.posterior import SampledPosterior

MAX_R_HAT = 1.01
MIN_ESS = 400
# The share of transitions that may stop at the greatest tree depth without a warning.
MAX_SATURATED = 0.01


class Diagnostics(TypedDict):
    """The worst value of each diagnostic over the parameters."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    # The transitions cut short at the greatest tree depth. Older saved files lack it.
    saturated: NotRequired[int]
    trusted: bool


def diagnose(posterior: SampledPosterior) -> Diagnostics:
    table = posterior.chain_table
    diagnostics = Diagnostics(
        r_hat=float(table["r_hat"].max()),
        ess_bulk=float(table["ess_bulk"].min()),
        ess_tail=float(table["ess_tail"].min()),
        divergences=int(posterior.stats["diverging"].sum()),
        trusted=False,
    )
    if "reached_max_treedepth" in posterior.stats:
        diagnostics["saturated"] = int(posterior.stats["reached_max_treedepth"].sum())
    diagnostics["trusted"] = not faults(diagnostics)
    return diagnostics


def faults(diagnostics: Diagnostics) -> list[str]:
    """Why the chains cannot be trusted, each reason with its remedy. NaN fails every check."""
    found = []
    if diagnostics["divergences"]:
        found.append(
            f"{diagnostics['divergences']} of its transitions diverged "
            "(bring NUTS's target_accept closer to 1, or use a narrower prior)"
        )
    if np.isnan(diagnostics["r_hat"]):
        found.append("it has no R-hat, which needs chains that move (run two or more)")
    elif diagnostics["r_hat"] > MAX_R_HAT:
        found.append(
            f"R-hat is {diagnostics['r_hat']:.3f}, not under {MAX_R_HAT} "
            "(run several chains for longer, with more tune and draws)"
        )
    ess = np.minimum(diagnostics["ess_bulk"], diagnostics["ess_tail"])
    if not ess >= MIN_ESS:
        found.append(
            f"its smallest ESS is {np.nan_to_num(ess):.0f}, under {MIN_ESS} (take more draws)"
        )
    # Paths cut short are slow, not wrong. So they explain a failure, but are not one.
    if found and diagnostics.get("saturated"):
        found.append(_saturation(diagnostics))
    return found


def _saturation(diagnostics: Diagnostics) -> str:
    return (
        f"{diagnostics['saturated']} of its transitions stopped at the greatest tree depth "
        "(keep whiten=True, lower target_accept, or use a prior with lighter tails)"
    )


def warn_if_untrusted(posterior: SampledPosterior) -> bool:
    """Return whether the chains can be trusted, with a warning if not."""
    diagnostics = diagnose(posterior)
    if found := faults(diagnostics):
        warn(f"This NUTS run cannot be trusted: {'; '.join(found)}.", ConvergenceWarning)
    elif diagnostics.get("saturated", 0) > MAX_SATURATED * np.prod(posterior.shape):
        warn(
            f"This NUTS run passes its checks, but was slow: {_saturation(diagnostics)}.",
            ConvergenceWarning,
        )
    return not found
