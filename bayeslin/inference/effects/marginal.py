"""Average marginal effects: how the mean probability moves with each of the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeslin._util.arrays import Array, name_array
from bayeslin.data.design import Design
from bayeslin.data.features.variables import Indicators, level_name
from bayeslin.inference.effects.linear_part import LinearPart
from bayeslin.inference.posterior import GaussianPosterior, Posterior

DRAWS = 4000
_FEW_ROWS = 1000
# In sds, for the delta method.
_STEP = 1e-2


class Change(NamedTuple):
    """The column at `place` moves from one of `ends` to the other or, with none, a little."""

    name: str
    place: int
    ends: tuple[float, float] | None = None


def changes(design: Design, X: Array) -> list[Change]:
    """What each column that has a weight is measured by, in the columns' order."""
    return [change for place in used_places(design) for change in _changes(design, X, place)]


def used_places(design: Design) -> list[int]:
    columns = design.columns
    if columns.are_features:
        return design.kept.tolist()
    coding = columns.coding
    terms = np.repeat(np.arange(len(coding.terms)), coding.widths)[design.kept]
    variables = {v for term in np.unique(terms) for v in coding.terms[term]}
    return sorted({place for v in variables for place in coding.variables[v].argument.places})


def levels(design: Design, place: int) -> dict[str, float]:
    """A category's levels by name, as X holds them, with the baseline first. A number has none."""
    column = design.columns.items[place]
    if column.kind == "number" and not column.levels:
        return {}
    named: dict[float, object] = dict(enumerate(column.levels or (False, True)))
    if column.kind == "number":
        named = {level: level for level in column.levels}
    variables = (v for v in design.columns.coding.variables if isinstance(v, Indicators))
    known = next((v.known for v in variables if place in v.argument.direct_places), tuple(named))
    return {
        level_name(named.get(code, "missing")): code if code in named else np.nan for code in known
    }


def _changes(design: Design, X: Array, place: int) -> list[Change]:
    column = design.columns.items[place]
    if found := levels(design, place):
        (_, baseline), *others = found.items()
        is_switch = column.kind == "boolean" and baseline == 0
        return [
            Change(
                column.name if is_switch and v == 1 else f"{column.name}[{n}]", place, (baseline, v)
            )
            for n, v in others
        ]
    own = [Change(column.name, place, two_values(design, X, place))]
    formula = design.columns.formula
    if formula and own[0].ends is None:
        arguments = (variable.argument for variable in formula.coding.variables)
        # A number that is only compared with others moves the score in steps, and has no slope.
        if not any(place in a.direct_places for a in arguments if a.operation != "missing"):
            own = []
    if formula and (marker := f"{column.name}[missing]") in formula.coding.names:
        # A missing number stands at the mean, so that is what it is held against.
        own.append(Change(marker, place, (formula.filling(place), np.nan)))
    return own


def two_values(design: Design, X: Array, place: int) -> tuple[float, float] | None:
    if place in design.many_valued:
        return None
    trained = [value for at, *pair in design.value_pairs if at == place for value in pair]
    seen = sorted({*trained, *pd.Series(X[:, place], dtype=float).dropna().unique().tolist()})
    if set(seen) <= {0, 1}:
        return 0.0, 1.0
    return (seen[0], seen[1]) if len(seen) == 2 else None


@dataclass(frozen=True, eq=False)
class Effects:
    """A function from draws of the posterior's parameters to effects, as (draws, `names`)."""

    model: LinearPart
    X: Array
    weights: Array
    changes: Sequence[Change]

    def __post_init__(self) -> None:
        if not self.changes:
            raise ValueError("This model has no column that could have an effect.")

    @classmethod
    def of(cls, model: LinearPart, X: Array, weights: Array) -> Self:
        return cls(model, X, weights, changes(model.design, X))

    @property
    def index(self) -> pd.Index:
        columns = pd.Index([change.name for change in self.changes], name="column")
        if len(self.model.classes) == 2:
            return columns
        return pd.MultiIndex.from_product([self.model.classes, columns], names=["class", "column"])

    @property
    def names(self) -> Array:
        return name_array(": ".join(map(str, k)) if isinstance(k, tuple) else k for k in self.index)

    def __call__(self, draws: Array) -> Array:
        found = self.model.average(self._sums, self.X, self.weights, draws, _FEW_ROWS)
        for name in self.names[~np.isfinite(found).all(axis=0)]:
            raise ValueError(
                f"The effect of {name!r} is infinite in some row, as sqrt's slope is at 0."
            )
        return found / np.tile(self._present, len(self.model.modelled))

    @property
    def _present(self) -> Array:
        """A slope is averaged over the rows that have the number."""
        shares = np.ones(len(self.changes))
        for k, (_, place, ends) in enumerate(self.changes):
            if ends is None and self.model.design.columns.accepts.missing:
                shares[k] = np.average(~np.isnan(self.X[:, place]), weights=self.weights) or 1.0
        return shares

    def _sums(self, X: Array, shares: Array, draws: Array) -> Array:
        model, coefficients = self.model, self.model.coefficients(draws)
        sums = np.zeros((len(self.changes), len(model.modelled), len(draws)))
        for k, (_, place, ends) in enumerate(self.changes):
            for sign, value in zip((-1, 1), ends or (), strict=False):
                moved = X.copy()
                moved[:, place] = value
                proba = model.proba(moved, model.scores(moved, coefficients), draws)
                sums[k] += sign * np.tensordot(shares, proba, axes=1)
        if sloped := [k for k, change in enumerate(self.changes) if change.ends is None]:
            places = [self.changes[k].place for k in sloped]
            sums[sloped] = self._slopes(X, shares, draws, coefficients, places)
        return sums.transpose(2, 1, 0).reshape(len(draws), -1)

    def _slopes(
        self, X: Array, shares: Array, draws: Array, linear: tuple[Array, Array], places: list[int]
    ) -> Array:
        """∂p/∂x = Σ (∂p/∂a) w (∂φ/∂x), over the scores a and the features φ that use x."""
        model, columns = self.model, self.model.design.columns
        scores, offset = model.scores(X, linear), columns.formula and columns.formula.offset
        found = np.zeros((len(places), *scores.shape[1:]))
        for score, weights in enumerate(linear[0].swapaxes(0, 1)):
            rises = model.proba_slopes(X, scores, draws, score)
            if columns.are_features:
                found += weights[places, None] * np.tensordot(shares, rises, axes=1)
                continue
            for k, place in enumerate(places):
                used, slopes = columns.coding.slopes(X, place)
                by_feature = np.tensordot(slopes.T * shares, rises, axes=1)
                found[k] += (by_feature * weights[used, None]).sum(axis=0)
                if offset:
                    found[k] += np.tensordot(offset.slopes(X, place) * shares, rises, axes=1)
        for k, place in enumerate(places):
            if (others := model.other_slopes(X, scores, draws, place)) is not None:
                found[k] += np.tensordot(shares, others, axes=1)
        return found

    def table(
        self, posterior: Posterior, is_point: bool, prob: float, draws: int = DRAWS
    ) -> pd.DataFrame:
        """A point estimate's effects are taken at that point, with the delta method's errors."""
        ends = np.array([1 - prob, 1 + prob]) / 2
        if is_point and isinstance(posterior, GaussianPosterior):
            centre, steps = posterior.mean, _STEP * posterior.root.T
            found = self(np.vstack([centre, centre + steps, centre - steps]))
            mean, (up, down) = found[0], np.split(found[1:], 2)
            sd = np.linalg.norm(up - down, axis=0) / (2 * _STEP)
            lower, upper = mean + np.outer(ndtri(ends), sd)
        else:
            found = self(posterior.sample(draws, 0))
            mean, sd = found.mean(axis=0), found.std(axis=0, ddof=1)
            lower, upper = np.quantile(found, ends, axis=0)
        return pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper}, self.index)
