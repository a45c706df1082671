"""What is compared of a model: its parameters, its deterministics and its rows' probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing, warn
from bayeslin.inference.agreement.estimates import Probabilities
from bayeslin.inference.base import NotApplicableError
from bayeslin.inference.chains import for_each_parameter, mean_error
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.pymc_model.graphs import Joined
from bayeslin.pymc_model.model import FlatModel
from bayeslin.pymc_model.variables import ModelVariable

Drawn: TypeAlias = SampledPosterior | WeightedPosterior

# The most values of deterministics that are judged without being named.
MOST_QUANTITIES = 1000
# They hold the end of a Gaussian fit's 95% interval for a deterministic to 0.02 sds.
_MOST_DRAWS, _KEPT_DRAWS = 20_000, 4000
_MOST_CELLS = 2**24
# Chance does not explain seeing none of this many.
_MISSED_EVENTS = 15
_PREFIXES: dict[str | None, str] = {"log": "log ", "logodds": "log odds of "}


class Values(NamedTuple):
    """One fit's view of the model."""

    # Every parameter on the scale on which it is judged, whether or not it is compared.
    judged: Posterior
    # The compared parameters that are transformed, on their own scale.
    shown: Drawn | None
    quantities: Drawn | None
    probabilities: Probabilities | None
    # Each free variable on its own scale.
    draws: dict[str, Array]


class Outputs:
    """The variables that `var_names` and `probabilities` choose, and their values under a fit."""

    def __init__(
        self, model: FlatModel, var_names: str | Sequence[str] | None, probabilities: str | None
    ) -> None:
        self._model, parameters = model, model.parameters
        named = None if var_names is None else _named(model, var_names, "var_names")
        self.rows = None
        if probabilities is not None:
            (self.rows,) = _named(model, [probabilities], "probabilities")
            if len(self.rows.shape) > 2 or not self.rows.size:
                raise ValueError(
                    f"probabilities={probabilities!r} has shape {self.rows.shape}. It must be "
                    "(rows,) for two classes, or (rows, classes)."
                )
        chosen = [p for p in parameters if named is None or model.variables[p.variable] in named]
        sizes = [len(own.labels) for own in parameters]
        self.places = np.flatnonzero(np.repeat([own in chosen for own in parameters], sizes))
        # Those that may set the spread of others: the constrained ones, and then single numbers.
        kinds = np.repeat([2 * bool(p.transform) + (len(p.labels) == 1) for p in parameters], sizes)
        self.scales = np.argsort(-kinds, kind="stable")[: min(np.count_nonzero(kinds), 20)]
        self.transformed = [own for own in chosen if own.transform and own.labels]
        # What goes before each parameter's name on an axis in the units that it is judged in.
        self.prefixes = {
            label: _PREFIXES.get(own.transform, "unconstrained ")
            for own in self.transformed
            for label in own.labels
        }

        others = [v for v in named or model.variables.values() if v.size and v not in model.free]
        self.quantities, self.too_large = others, []
        if named is None:
            others = sorted((v for v in others if v is not self.rows), key=lambda v: v.size)
            fitting = np.cumsum([v.size for v in others]) <= MOST_QUANTITIES
            self.too_large = [v for v, fits in zip(others, fitting, strict=True) if not fits]
            self.quantities = [v for v in self.quantities if v in others[: fitting.sum()]]

        parts = (
            [(own.shown, own.labels) for own in self.transformed],
            [(v.value, v.labels) for v in self.quantities],
            [(self.rows.value, self.rows.labels)] if self.rows else [],
        )
        self._maps = [Joined(model.point, own) if own else None for own in parts]

    def values(self, posterior: Any, seed: int) -> Values:
        """`posterior` is a Gaussian over the flat vector, or draws of it."""
        drawn = posterior
        if isinstance(drawn, GaussianPosterior):
            count = int(np.clip(_MOST_CELLS // 2 // self._model.size, _KEPT_DRAWS, _MOST_DRAWS))
            drawn = WeightedPosterior.independent(
                posterior.names, self._model.wrapped(posterior.sample(count, seed))
            )
            # A wide Gaussian overlaps itself on the circle.
            posterior = drawn if self._model.is_angle.any() else posterior
        kept = drawn.draws if isinstance(drawn, SampledPosterior) else drawn.points[:_KEPT_DRAWS]
        # Few enough draws that their values fit in memory.
        shown, quantities, rows = (
            drawn.thinned(max(_MOST_CELLS // to.size, 1000)).mapped(to, to.names) if to else None
            for to in self._maps
        )
        judged = posterior.mapped(self._model.judged, self._model.judged.names)
        probabilities = _averaged(self.rows, rows) if self.rows and rows else None
        return Values(judged, shown, quantities, probabilities, self._model.own_scale(kept))

    def compared(
        self, fits: Mapping[str, Values]
    ) -> tuple[dict[str, Posterior], dict[str, Posterior], list[str]]:
        """By label, the parameters and the quantities. Then the quantities that have no sd.

        The last of `fits` is the reference.
        """
        drawn = {label: own.quantities for label, own in fits.items() if own.quantities}
        usable = _judgeable(drawn) if drawn else np.zeros(0, dtype=bool)
        left_out = list(np.array([n for v in self.quantities for n in v.labels], object)[~usable])
        places = np.flatnonzero(usable)
        quantities = {m: _columns(own, places) for m, own in drawn.items() if places.size}
        if self.places.size:
            judged = {label: _columns(own.judged, self.places) for label, own in fits.items()}
            return judged, quantities, left_out
        if not quantities:
            raise ValueError("var_names names nothing that varies from draw to draw.")
        # With no free variable named, the deterministics answer every question on parameters.
        return quantities, quantities, left_out

    def statements(self, left_out: Sequence[str]) -> dict[str, str]:
        words = {}
        if self.too_large:
            words["Not judged"] = (
                f"{listing(variable.name for variable in self.too_large)}, since the "
                f"deterministics would pass {MOST_QUANTITIES:,} values. To judge them, name them "
                "in var_names."
            )
        if left_out:
            words["Constant or not finite"] = f"{listing(left_out)}, and so not judged"
        return words

    @property
    def note_on_scales(self) -> str | None:
        if not self.transformed:
            return None
        named = [f"{fmt.quoted(own.variable)} ({own.transform})" for own in self.transformed]
        return (
            "Constrained variables are judged on their unconstrained scale, through PyMC's "
            f"transforms: {fmt.joined(named if len(named) <= 8 else [*named[:8], 'more'])}. "
            "Shifts, ratios and the plot of a pair are on that scale. Histograms, and the table's "
            "centres and sds, are on the variable's own."
        )


def _named(model: FlatModel, names: str | Sequence[str], argument: str) -> list[ModelVariable]:
    names = [names] if isinstance(names, str) else list(names)
    unknown = [name for name in names if not isinstance(name, str) or name not in model.variables]
    if unknown or not names:
        raise ValueError(
            f"{argument} must name the model's free variables or deterministics, not "
            f"{listing(unknown) or 'none'}. Choose from {listing(model.variables, 40)}."
        )
    return [variable for name, variable in model.variables.items() if name in names]


def _averaged(rows: ModelVariable, draws: Drawn) -> Probabilities:
    """`draws` are of each row's probability of each class or, with no such axis, of the second."""
    classes, pooled = rows.shape[1:], draws.pooled
    totals = pooled.reshape(-1, *classes).sum(axis=-1) if classes else 1.0
    if not (((pooled >= 0) & (pooled <= 1)).all() and np.allclose(totals, 1, atol=1e-4)):
        summing = ", and each row must sum to 1" if classes else ""
        raise NotApplicableError(f"probabilities={rows.name!r} must lie between 0 and 1{summing}.")
    if isinstance(draws, SampledPosterior):
        error = for_each_parameter(mean_error, draws.draws)
    else:
        error = draws.sd / np.sqrt(len(draws.points))
    value, error = (x.reshape(-1, *classes or (1,)) for x in (draws.mean, error))
    if not classes:
        value, error = np.hstack([1 - value, value]), np.hstack([error, error])
    return Probabilities(value, error, np.zeros(len(value), dtype=bool))


def _judgeable(fits: Mapping[str, Drawn]) -> Array:
    """For each quantity, whether every fit can be held against the last, the reference."""
    *others, (_, truth) = fits.items()
    usable = varies = _has_spread(truth)
    for label, own in others:
        has_answer = _has_spread(own)
        if isinstance(own, WeightedPosterior):
            # Never to draw an event that the reference makes common is an answer, and a wrong one.
            expected = len(own.points) * np.mean(truth.pooled != own.points[0], axis=0)
            has_answer |= np.isfinite(own.points).all(axis=0) & (expected > _MISSED_EVENTS)
        if (lost := varies & ~has_answer).any():
            warn(
                f"The verdicts leave out {listing(truth.names[lost])}: finite and varying under "
                f"the reference, but constant or not finite under {label!r}."
            )
        usable = usable & has_answer
    return usable


def _has_spread(draws: Drawn) -> Array:
    """Beyond rounding, which leaves the diagonal of a correlation matrix not quite constant."""
    with np.errstate(all="ignore"):
        return np.isfinite(draws.sd) & (draws.sd > 1e-12 * np.maximum(abs(draws.mean), 1e-3))


def _columns(posterior: Any, places: Array) -> Posterior:
    """The marginal distribution of some of the parameters."""
    if len(places) == len(posterior.names):
        return posterior
    return posterior.mapped(lambda values: values[..., places], posterior.names[places])
