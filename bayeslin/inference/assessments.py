"""The checks by which `inference="auto"` accepts a step, for any model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import Array, generator
from bayeslin.inference import tolerances
from bayeslin.inference.auto import Assessment, LadderStep
from bayeslin.inference.base import Fit
from bayeslin.inference.chains import diagnose, faults
from bayeslin.inference.importance import Importance, ImportanceSampler
from bayeslin.inference.model import Description
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.outline import Outline
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior, central_levels
from bayeslin.inference.predictor import Predictor
from bayeslin.inference.weighted_posterior import WeightedPosterior

# A gap must be inside its tolerance by this many Monte Carlo standard errors.
_MARGIN = 3.0
# A sampler has no gap but its own error, and the largest of many estimated errors is overstated.
_OWN_MARGIN = 2.5
# With this ESS, that holds for all but the least certain probability.
_WANTED_CHAIN_ESS = 3000
# About half a minute's work, in the units of `cost_per_point`, and the points that samplers take.
_BUDGET = 1.5e9
_LEAST_DRAWS, _SIZE_PER_E_FOLD, _NUTS_POINTS = 8000, 25, 250_000


class Probe(NamedTuple):
    """Rows, as a predictor takes them, on which to measure probabilities."""

    X: Array
    class_shares: Array


class Discrepancy(NamedTuple):
    """The gaps of one kind between a fit and the truth, and their errors, in tolerances."""

    what: str
    gap: Array
    error: Array

    def bound(self, errors: float) -> float:
        """The largest gap, were each this many standard errors larger. NaN counts as infinite."""
        return float(np.nan_to_num(np.max(self.gap + errors * self.error), nan=np.inf))


def assess_by_sampling(
    model: Description, fit: Fit, start: GaussianPosterior, probe: Probe | None = None
) -> Assessment:
    """Hold a deterministic fit against importance sampling, with more draws while that is open.

    The seed is fixed, so that the same data always get the same choice.
    """
    sampler = ImportanceSampler(model, generator(0), Outline((start,)))
    own = model.predictor(fit.posterior)
    proba = np.exp(own.log_proba(probe.X, "integral")) if probe else None
    while True:
        truth = model.predictor(sampler.more_draws().posterior(model.names))
        found = _discrepancies(own, proba, truth, probe)
        worst = max(found, key=lambda one: one.bound(0))
        holds = all(one.bound(_MARGIN) <= 1 for one in found)
        problems = sampler.diagnostics().faults
        differs = any(one.bound(-_MARGIN) > 1 for one in found)
        if differs or sampler.is_spent or (holds and not problems):
            break
    if problems:
        return Assessment(False, f"importance sampling could not check it, as {problems[0]}")
    reason = (
        f"against importance sampling its largest gap, in {worst.what}, is "
        f"{tolerances.in_words(worst.bound(0))}"
    )
    return Assessment(holds, reason + ", too close to call" * (not holds and worst.bound(0) <= 1))


def sampling_steps(
    model: Description,
    probe_for: Callable[[Fit], Probe] | None = None,
    costs: tuple[float, float] | None = None,
) -> list[LadderStep]:
    """The top of any ladder: importance sampling and then NUTS, each if it is affordable.

    `costs` are those of a point to each, where they are not the model's `cost_per_point`.
    """
    weigh, chains = partial(_assess_weights, model, probe_for), partial(_assess_chains, model)
    nuts = NUTS(draws=4000, tune=500, target_accept=0.9)
    # Importance sampling needs ever more draws as the parameters grow in number.
    draws = _LEAST_DRAWS * np.exp(min(model.size / _SIZE_PER_E_FOLD, 100))
    steps = (LadderStep(Importance(), weigh), draws), (LadderStep(nuts, chains), _NUTS_POINTS)
    priced = zip(steps, costs or 2 * (model.cost_per_point,), strict=True)
    return [step for (step, points), cost in priced if points * cost <= _BUDGET]


def _assess_weights(
    model: Description, probe_for: Callable[[Fit], Probe] | None, fit: Fit
) -> Assessment:
    own, probe = model.predictor(fit.posterior), probe_for(fit) if probe_for else None
    worst = max(_discrepancies(own, None, own, probe), key=lambda one: one.bound(1))
    reason = (
        f"its weights pass their checks, and its largest Monte Carlo error, in {worst.what}, is "
        f"{tolerances.in_words(worst.bound(1))}"
    )
    return Assessment(worst.bound(_OWN_MARGIN) <= 1, reason)


def _assess_chains(model: Description, fit: Fit) -> Assessment:
    chains = model.predictor(fit.posterior).posterior
    assert isinstance(chains, SampledPosterior)
    found = diagnose(chains)
    if problems := faults(found):
        return Assessment(False, problems[0])
    ess = min(found["ess_bulk"], found["ess_tail"])
    if ess < _WANTED_CHAIN_ESS:
        return Assessment(False, f"its smallest ESS is {ess:,.0f}, under {_WANTED_CHAIN_ESS:,}")
    errors = chains.quantile_with_error(central_levels(0.95))[1] / chains.sd
    error = np.max(errors) / tolerances.INTERVAL
    reason = (
        "its chains pass their checks, and its largest Monte Carlo error in an interval's end is "
        f"{tolerances.in_words(error)}"
    )
    return Assessment(bool(_OWN_MARGIN * error <= 1), reason)


def _discrepancies(
    own: Predictor, proba: Array | None, truth: Predictor, probe: Probe | None
) -> list[Discrepancy]:
    """`truth` holds weighted draws. `proba` is `own`'s on the probe, if the two differ."""
    fitted, drawn = own.compared, truth.compared
    assert isinstance(drawn, WeightedPosterior)
    levels = np.append(central_levels(0.95), ndtr([-1.0, 1.0]))
    quantiles, errors = drawn.quantile_with_error(levels)
    # Heavy tails may leave no sd, and then half the central 68% interval is the unit.
    sd = drawn.sd if truth.has_variance else (quantiles[3] - quantiles[2]) / 2

    def measured(what: str, gap: Array, error: Array, limit: Array) -> Discrepancy:
        return Discrepancy(what, abs(gap) / limit, error / limit)

    ends = fitted.quantile(levels[:2]) - quantiles[:2]
    found = [measured("an interval's end", ends, errors[:2], tolerances.INTERVAL * sd)]
    if truth.has_variance:
        of_mean, of_sd = drawn.moment_errors()
        found += [
            measured("a mean", fitted.mean - drawn.mean, of_mean, tolerances.SHIFT * sd),
            measured("an sd", fitted.sd - sd, of_sd, tolerances.SD_RATIO * sd),
        ]
    if probe:
        value, error, _ = truth.average_over_draws(probe.X)
        gap = np.zeros_like(value) if proba is None else proba - value
        limits = tolerances.probability_limits(value, probe.class_shares)
        found.append(measured("a probability", gap, error, limits))
    return found
