"""NUTS on a user's model, with chains that do not all start where the approximation is."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.base import Fit
from bayeslin.inference.nuts import NUTS, run_chains
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.pymc_model.mode_search import drawn_in, times
from bayeslin.pymc_model.model import FlatModel

# Twice an estimator's and more, for the chains that come in from the prior.
_TUNING_STEPS = 500


def suited(model: FlatModel, settings: NUTS) -> NUTS:
    """These settings as they will be run. With no mode, there is nothing to whiten by."""
    if not (settings.whiten and model.search.modes):
        return replace(settings, whiten=False)
    return replace(settings, tune=settings.tune or _TUNING_STEPS)


def sample(model: FlatModel, settings: NUTS, seed: int) -> Fit:
    points = np.array(starting_points(model, settings.chains, np.random.default_rng(seed)))
    modes = model.search.modes
    centre = modes.heaviest.point if modes else model.start()
    root = model.root_at(modes.heaviest if modes and settings.whiten else None)
    offsets = points - centre
    starts = offsets / root if root.ndim == 1 else np.linalg.solve(root, offsets.T).T
    run = run_chains(settings, partial(model.target, centre, root), seed, starts)
    draws = model.wrapped(centre + times(root, run.draws))
    chains = SampledPosterior(model.names, draws, run.stats)
    return Fit(chains, iterations=settings.draws, setup_seconds=run.setup_seconds)


def starting_points(model: FlatModel, chains: int, rng: np.random.Generator) -> list[Array]:
    """Half are at the heaviest modes, and the rest at the likeliest draws from the prior."""
    search = model.search
    heavy = search.modes.holding() if search.modes else []
    count = min(max(chains // 2, len(heavy)), chains - 1) if heavy else 0
    at_modes = [heavy[chain % len(heavy)] for chain in range(count)]
    anchor = heavy[0].point if heavy else model.start()
    # From a vague prior's far tail, a chain would spend all its tuning on coming in.
    floor = (height := model.log_density(anchor)) - 100 * (100 + abs(height))
    draws = [drawn_in(model, point, anchor, floor) for point in search.prior_draws]
    draws.sort(key=model.log_density, reverse=True)
    # nutpie refuses a start at which any entry of the gradient is zero, as it may be at a mode.
    jitter = rng.uniform(-0.1, 0.1, (chains, model.size))
    points = [mode.point for mode in at_modes]
    points += [draws[chain % len(draws)] for chain in range(chains - count)]
    roots = [model.root_at(mode) for mode in at_modes]
    roots += [model.root_at(heavy[0] if heavy else None)] * (chains - count)
    return [
        drawn_in(model, point + times(root, z), point, 2 * floor)
        for point, root, z in zip(points, roots, jitter, strict=True)
    ]
