"""The user's own functions of the parameters and predictions, evaluated on each fit's draws."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, name_array, row_slices
from bayeslin._util.messages import listing
from bayeslin.classifiers.internals import FitState, scoring_predictor
from bayeslin.inference.effects.averages import Strata
from bayeslin.inference.effects.draws import Draws, own_draws
from bayeslin.inference.effects.marginal import Effects, changes, effect_index
from bayeslin.inference.joint import JointScores
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior

Quantities: TypeAlias = Mapping[str, Callable[..., ArrayLike]]

# They hold the end of a closed form's 95% interval to 0.02 sds.
INDEPENDENT_DRAWS = 20_000
# A lognormal passes this kurtosis at a log sd of 0.57. Its sd then rests on a few draws.
HEAVY_KURTOSIS = 12.0


def check_quantities(quantities: object) -> None:
    if quantities is None or (isinstance(quantities, str) and quantities == "effects"):
        return
    if not (isinstance(quantities, Mapping) and quantities):
        raise ValueError(
            "quantities must be a dict from names to functions or, for a regression, 'effects', "
            f"not {quantities!r}."
        )
    for name, function in quantities.items():
        if not callable(function):
            raise ValueError(f"quantities[{name!r}] must be a function of a DataFrame of draws.")


def evaluate(
    quantities: Quantities, fit: FitState, read: Callable[[Any], Array], seed: int
) -> Posterior:
    """The distribution of the quantities. A point estimate gives their values at that point.

    `read` takes a table that a quantity passes to `predict` to the predictor's numbers.
    """
    names, posterior = name_array(map(str, quantities)), fit.predictor.posterior
    if any(map(_takes_predict, quantities.values())):
        draws = _draws(fit, "A quantity that calls predict", seed)
        return _distribution(draws, _with_predict(quantities, draws, read), names)

    def values(draws: Array) -> Array:
        found = _evaluated(quantities, draws.reshape(-1, draws.shape[-1]), posterior.names)
        return found.reshape(*draws.shape[:-1], -1)

    if fit.method.is_point:
        return _point_mass(names, values(posterior.mean[None])[0])
    return _refusing_constants(own_draws(posterior, _count(posterior), seed).mapped(values, names))


def evaluate_effects(
    fit: FitState, X: Array, weights: Array, classes: Array, seed: int
) -> Posterior:
    draws = _draws(fit, "quantities='effects'", seed)
    found = changes(draws.predictor.design, X)
    index = effect_index(found, classes)
    names = name_array(": ".join(map(str, k)) if isinstance(k, tuple) else k for k in index)
    return _distribution(draws, Effects(draws, X, Strata.of(weights), found).values(), names)


def _count(posterior: Posterior) -> int:
    return int(np.clip(2**23 // len(posterior.names), 4000, INDEPENDENT_DRAWS))


def _draws(fit: FitState, wanted: str, seed: int) -> Draws:
    predictor = scoring_predictor(fit, wanted)
    if fit.method.is_point:
        return Draws.of(predictor, is_point=True, count=100)
    source = own_draws(predictor.unknowns, _count(predictor.posterior), seed)
    return Draws(predictor, source, seed=seed)


def _distribution(draws: Draws, values: Array, names: Array) -> Posterior:
    if draws.spread < 1:
        return _point_mass(names, values.mean(axis=0).ravel())
    return _refusing_constants(draws.distribution(values, names))


def _point_mass(names: Array, values: Array) -> Posterior:
    return GaussianPosterior(names, values, np.zeros((len(names), 1)))


def _refusing_constants(found: SampledPosterior | WeightedPosterior) -> Posterior:
    if (constant := np.ptp(found.pooled, axis=0) == 0).any():
        raise ValueError(
            f"These quantities have one value in every draw, so they have no sd to be judged by: "
            f"{listing(found.names[constant])}."
        )
    return found


def _takes_predict(function: Callable[..., ArrayLike]) -> bool:
    """Whether it needs a second argument. One with a default is the function's own business."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # A built-in with no signature.
        return False
    return False


def _with_predict(quantities: Quantities, draws: Draws, read: Callable[[Any], Array]) -> Array:
    """As (draws, quantities). A first pass finds the rows that they ask for."""
    asked: list[Array] = []

    def evaluated(run: JointScores, scores_for: Callable[[Array], JointScores]) -> Array:
        def predict(X: Any) -> Array:
            own = scores_for(rows := read(X))
            proba = own.proba(*own(rows)).transpose(2, 0, 1)
            return proba[..., 0] if proba.shape[-1] == 1 else proba

        names = draws.predictor.posterior.names[: run.parameters.shape[1]]
        return _evaluated(quantities, run.parameters, names, predict)

    def recording(rows: Array) -> JointScores:
        asked.append(rows)
        return next(few.runs(rows))

    few = Draws.of(draws.predictor, draws.spread < 1, count=3)
    evaluated(next(few.runs()), recording)
    cells = max(map(len, asked), default=1)
    parts = (
        run.take(np.arange(len(run))[some])
        for run in draws.runs(*asked)
        for some in row_slices(len(run), cells * run.weights.shape[1], LARGE_BLOCK_CELLS)
    )
    return np.vstack([evaluated(part, lambda _, part=part: part) for part in parts])  # type: ignore[misc]


def _evaluated(quantities: Quantities, draws: Array, names: Array, predict: Any = None) -> Array:
    table = pd.DataFrame(draws, columns=names)
    return np.column_stack([_values(name, f, table, predict) for name, f in quantities.items()])


def _values(name: str, function: Callable, draws: pd.DataFrame, predict: Any) -> Array:
    try:
        more = [predict] if _takes_predict(function) else []
        found = np.asarray(function(draws.copy(), *more), dtype=float)
    except KeyError as error:
        raise ValueError(
            f"quantities[{name!r}] asks for {error}, which is not a parameter. "
            f"Choose from {listing(draws.columns, 40)}."
        ) from error
    if found.shape not in ((len(draws),), (len(draws), 1)):
        raise ValueError(
            f"quantities[{name!r}] must return a number for each of its {len(draws):,} draws, "
            f"not shape {found.shape}."
        )
    if not np.isfinite(found).all():
        raise ValueError(
            f"quantities[{name!r}] is NaN or infinite for {np.sum(~np.isfinite(found)):,} of "
            f"{len(draws):,} draws. Define it for every value that the parameters can take."
        )
    return found.ravel()


def heavy_tailed(distributions: Iterable[Posterior | None]) -> Array:
    """For each quantity, whether its tails under any fit are too heavy for a mean and an sd."""
    draws = [d.pooled for d in distributions if isinstance(d, SampledPosterior | WeightedPosterior)]
    return np.any([_kurtosis(values) > HEAVY_KURTOSIS for values in draws], axis=0)


def _kurtosis(draws: Array) -> Array:
    # At unit scale, or the fourth powers could overflow. A constant's is NaN, and so not heavy.
    with np.errstate(all="ignore"):
        deviations = (draws - draws.mean(axis=0)) / np.ptp(draws, axis=0)
        return np.mean(deviations**4, axis=0) / np.mean(deviations**2, axis=0) ** 2
