"""The samplers as steps of `inference="auto"`, judged as a comparison would judge them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference import tolerances
from bayeslin.inference.agreement.estimates import (
    INTERVAL_LEVELS,
    Marginals,
    marginals,
    probabilities,
    quantiles,
)
from bayeslin.inference.agreement.gaps import IntervalGaps, ParameterGaps, PredictionGaps
from bayeslin.inference.agreement.verdicts import Tolerances, in_tolerances, overall
from bayeslin.inference.auto import Assessment, LadderStep
from bayeslin.inference.base import Fit
from bayeslin.inference.diagnostics import diagnose, faults
from bayeslin.inference.importance import Importance
from bayeslin.inference.model import Description
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.predictor import Predictor

# With this ESS, all but the least certain probability is within its tolerance.
_WANTED_CHAIN_ESS = 3000
# About half a minute's work, in the units of `cost_per_point`, and the points that samplers take.
_BUDGET = 1.5e9
_LEAST_DRAWS, _SIZE_PER_E_FOLD, _NUTS_POINTS = 8000, 25, 250_000
_IN_WORDS = {
    "shift": "a mean",
    "sd_ratio": "an sd",
    "interval": "an interval's end",
    "probability": "a probability",
}


class Probe(NamedTuple):
    """Rows, as a predictor takes them, on which to measure probabilities."""

    X: Array
    class_shares: Array


def sampling_steps(
    model: Description,
    probe_for: Callable[[Fit], Probe] | None = None,
    costs: tuple[float, float] | None = None,
) -> list[LadderStep]:
    """The top of any ladder: importance sampling and then NUTS, each if it is affordable.

    `costs` are those of a point to each, where they are not the model's `cost_per_point`.
    """

    def weigh(fit: Fit) -> Assessment:
        probe = probe_for(fit) if probe_for else None
        return _by_own_error("weights", model.predictor(fit.posterior), probe)

    chains = partial(_assess_chains, model)
    nuts = NUTS(draws=4000, tune=500, target_accept=0.9)
    # Importance sampling needs ever more draws as the parameters grow in number.
    draws = _LEAST_DRAWS * np.exp(min(model.size / _SIZE_PER_E_FOLD, 100))
    of_draws, of_points = costs or 2 * (model.cost_per_point,)
    priced = [
        (LadderStep(Importance(), weigh), draws * of_draws),
        (LadderStep(nuts, chains), _NUTS_POINTS * of_points),
        # The worst of many parameters' Monte Carlo errors can leave the first run in doubt.
        (LadderStep(replace(nuts, draws=3 * nuts.draws), chains), 4 * _NUTS_POINTS * of_points),
    ]
    return [step for step, cost in priced if cost <= _BUDGET]


def _assess_chains(model: Description, fit: Fit) -> Assessment:
    predictor = model.predictor(fit.posterior)
    chains = predictor.posterior
    assert isinstance(chains, SampledPosterior)
    found = diagnose(chains)
    if problems := faults(found):
        return Assessment(False, problems[0])
    ess = min(found["ess_bulk"], found["ess_tail"])
    if ess < _WANTED_CHAIN_ESS:
        return Assessment(False, f"its smallest ESS is {ess:,.0f}, under {_WANTED_CHAIN_ESS:,}")
    return _by_own_error("chains", predictor, None)


def _by_own_error(draws: str, fit: Predictor, probe: Probe | None) -> Assessment:
    """A sampler has no bias, so it is held against its own figures, taken as exact."""
    limits = Tolerances.read(None)
    moments = marginals(fit.compared, robust=not fit.traits.has_variance)
    ends = quantiles(fit.compared, INTERVAL_LEVELS)
    exact = Marginals(moments.centre, moments.spread, 0 * moments.spread, 0 * moments.spread)
    found = ParameterGaps(moments, exact, is_point=False).judgements(limits)
    found += IntervalGaps(ends, replace(ends, error=0 * ends.error), exact).judgements(limits)
    if probe:
        own = probabilities(fit, probe.X, "integral")
        truth, each = replace(own, error=0 * own.error), np.ones(probe.X.shape[0])
        found += PredictionGaps(own, truth, each, probe.class_shares).on_probabilities(limits)
    share, what = max((in_tolerances(one.high, one.tolerance), one.measure) for one in found)
    error = f"its Monte Carlo error in {_IN_WORDS[what]}"
    if overall(found) != "agrees":
        return Assessment(False, f"{error} may be over the tolerance")
    bound = tolerances.in_words(float(share))
    return Assessment(True, f"its {draws} pass their checks, and {error} is at most {bound}")
