"""What the reference's draws show about a model's shape. Each note carries its figure."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.inference.posterior import Posterior, SampledPosterior
from bayeslin.pymc_model.mode_search import REMEDY

# A note as it is stored: its head and its text.
Words = tuple[str, str]

_DRAWS = 4000
# A spread that changes by this factor with another parameter is a funnel's.
_FUNNEL = 1.75
# A Gaussian's 95% interval reaches 1.96 times as far as its 68% one.
_HEAVY = 2.25
# A correlation that, by itself, makes a mean-field sd 8% too small.
_CORRELATED = 0.4
# Chains whose means are this many of their own sds apart have not met.
_APART = 5.0


def dropped_correlation(fit: Posterior, truth: Posterior, judged: Array) -> Iterator[Words]:
    """`judged` holds the places of the parameters that are compared. Any other may be the cause."""
    place = judged[np.argmin(fit.sd[judged] / truth.sd[judged])]
    if (ratio := fit.sd[place] / truth.sd[place]) > 0.9 or len(truth.names) < 2:
        return
    true, own = _correlations(truth, place), _correlations(fit, place)
    partner = np.argmax(abs(true) - abs(own))
    if abs(true[partner]) > _CORRELATED and abs(own[partner]) < 0.1:
        first, second = (fmt.quoted(truth.names[j]) for j in (place, partner))
        yield (
            "A dropped correlation",
            f"{first} and {second} have a correlation of {true[partner]:.2f}, which this fit "
            f"leaves out. A mean-field fit gives each parameter its spread with the others held "
            f"still, so the sd of {first} is {ratio:.2f} of the truth. A full covariance keeps it.",
        )


def _correlations(posterior: Posterior, place: int) -> Array:
    draws = posterior.sample(_DRAWS, 0)
    scores = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    return scores[:, place] @ scores / len(scores)


def heavy_tails(fit: Posterior, truth: Posterior, judged: Array) -> Iterator[Words]:
    true, own = _reach(truth)[judged], _reach(fit)[judged]
    if true[worst := np.argmax(true - own)] > max(_HEAVY, own[worst] + 0.2):
        yield (
            "Heavy tails",
            f"On both sides, the 95% interval of {fmt.quoted(truth.names[judged[worst]])} reaches "
            f"at least {true[worst]:.1f} times as far as its 68% interval. This fit's reaches "
            f"{own[worst]:.1f} times as far, and a Gaussian's 2.0.",
        )


def _reach(posterior: Posterior) -> Array:
    """The lesser of the two sides, since one long tail is skew."""
    far_low, low, middle, high, far_high = posterior.quantile([0.025, *ndtr([-1, 0, 1]), 0.975])
    with np.errstate(all="ignore"):
        sides = (middle - far_low) / (middle - low), (far_high - middle) / (high - middle)
    return np.nan_to_num(np.minimum(*sides), posinf=0.0)


def funnel(truth: Posterior, scales: Array) -> Iterator[Words]:
    """`scales` holds the places of the parameters that may set the others' spread."""
    draws, best = truth.sample(_DRAWS, 0), (_FUNNEL, -1, -1)
    for scale in scales:
        quarters = np.array_split(draws[np.argsort(draws[:, scale])], 4)[::3]
        lower, median, upper = np.quantile(quarters, [0.25, 0.5, 0.75], axis=1)
        low, high = upper - lower
        # Its own spread, and that of a parameter that only follows it, say nothing of a funnel.
        follows = np.ptp(median, axis=0) > 2 * np.maximum(low, high)
        ratios = np.where(follows | (low == 0), 0.0, high / np.where(low > 0, low, 1.0))
        ratios[scale] = 0.0
        best = max(best, (float(ratios.max()), int(scale), int(ratios.argmax())))
    if best[1] >= 0:
        neck, other = (fmt.quoted(truth.names[place]) for place in best[1:])
        yield (
            "A funnel",
            f"The spread of {other} is {best[0]:.1f} times as wide in the top quarter of {neck} "
            "as in the bottom quarter. No Gaussian has that shape, and NUTS may diverge in its "
            f"neck. If {other} is a centred group effect, write it in non-centred form, as a "
            "mean plus a scale times a standard normal.",
        )


def separate_chains(truth: Posterior) -> Iterator[Words]:
    if not isinstance(truth, SampledPosterior):
        return
    means, sds = truth.draws.mean(axis=1), truth.draws.std(axis=1)
    apart = np.ptp(means, axis=0) / np.maximum(sds.max(axis=0), 1e-300)
    if apart[place := apart.argmax()] > _APART:
        low, high = (fmt.significant(end(means[:, place])) for end in (np.min, np.max))
        yield (
            "Chains in different modes",
            f"One chain keeps {fmt.quoted(truth.names[place])} near {low} and another near {high}, "
            f"on the unconstrained scale, and more draws will not join them. {REMEDY}",
        )
