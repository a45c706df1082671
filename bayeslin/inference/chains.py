"""Markov chains as ArviZ sees them: its diagnostics, and whether they pass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn

if TYPE_CHECKING:
    from bayeslin.inference.posterior import SampledPosterior

MAX_R_HAT = 1.01
MIN_ESS = 400
# The share of transitions that may stop at the greatest tree depth without a warning.
MAX_SATURATED = 0.01

# Ranking long chains takes seconds, and a fit, its summary and its report all need the result.
_tables: WeakKeyDictionary[SampledPosterior, dict[str, Array]] = WeakKeyDictionary()


class Diagnostics(TypedDict):
    """The worst value of each diagnostic over the parameters."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    # The transitions cut short at the greatest tree depth. Older saved files lack it.
    saturated: NotRequired[int]
    trusted: bool


def arviz_statistic(name: str, chains: Array, **options: Any) -> Array:
    """ArviZ's "rhat", "ess" or "mcse" of an array whose last two axes are chain and draw."""
    from arviz_stats.base import array_stats

    return np.asarray(getattr(array_stats, name)(chains, chain_axis=-2, draw_axis=-1, **options))


def by_parameter(posterior: SampledPosterior) -> Array:
    """The draws as (parameter, chain, draw), each at unit scale.

    ArviZ takes a chain whose range is under 1e-15 for a constant, whatever its units.
    """
    chains = np.moveaxis((posterior.draws - posterior.mean) / posterior.sd, -1, 0)
    # ArviZ passes over each parameter's draws many times.
    return np.ascontiguousarray(chains)


def standard_errors(posterior: SampledPosterior, *options: dict[str, Any]) -> Array:
    """ArviZ's "mcse" of each parameter, under each of these sets of options."""
    chains = by_parameter(posterior)
    return np.array([arviz_statistic("mcse", chains, **own) for own in options]) * posterior.sd


def chain_table(posterior: SampledPosterior) -> dict[str, Array]:
    if (run := posterior.underlying) is not posterior:
        # Every parameter is made from those chains, so it takes their worst figures.
        table, each = chain_table(run), np.ones(len(posterior.names))
        return {
            "mcse": posterior.moment_errors()[0],
            **{name: each * table[name].min() for name in ("ess_bulk", "ess_tail")},
            "r_hat": each * table["r_hat"].max(),
        }
    if posterior not in _tables:
        chains = by_parameter(posterior)
        # The two middle draws tie in R-hat's folded ranks. Scaling by a power of two rounds
        # nothing, so that tie falls as it does when users call ArviZ themselves.
        unrounded = np.moveaxis(np.ldexp(posterior.draws, -np.frexp(posterior.sd)[1]), -1, 0)
        _tables[posterior] = {
            "mcse": arviz_statistic("mcse", chains, method="mean") * posterior.sd,
            "ess_bulk": arviz_statistic("ess", chains, method="bulk"),
            "ess_tail": arviz_statistic("ess", chains, method="tail", prob=(0.05, 0.95)),
            "r_hat": arviz_statistic("rhat", unrounded),
        }
    return _tables[posterior]


def diagnose(posterior: SampledPosterior) -> Diagnostics:
    table = chain_table(posterior)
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
