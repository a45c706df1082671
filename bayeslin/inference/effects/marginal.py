"""Average marginal effects: how the mean probability moves with each of the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array, is_rounding
from bayeslin._util.spellings import level_name
from bayeslin.data.design import Design, feature_names
from bayeslin.formulas.formula import Formula
from bayeslin.formulas.variables import Indicators, Variable
from bayeslin.inference.effects.averages import Settings, Strata, averages, slope_places
from bayeslin.inference.effects.draws import Draws
from bayeslin.inference.joint import JointScores
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.softmax import Softmax

# For central differences, in scores or in a column's sds. A Gaussian process resolves less.
_STEP, _PROCESS_STEP = 1e-5, 1e-2


class Change(NamedTuple):
    """The column at `place` moves from one of `ends` to the other or, with none, a little."""

    name: str
    place: int
    ends: tuple[float, float] | None = None


def changes(design: Design, X: Array) -> list[Change]:
    """What each column that has a weight is measured by, in the columns' order."""
    used = _used_variables(design) if design.columns.formula else []
    found = [change for place in used_places(design) for change in _changes(design, X, place, used)]
    if not found:
        raise ValueError("This model has no column that could have an effect.")
    return found


def used_places(design: Design) -> list[int]:
    """The columns that have a weight. A Gaussian process hides a constant one by its scale."""
    if design.columns.are_features:
        return design.kept[np.isfinite(design.scale)].tolist()
    return sorted({place for v in _used_variables(design) for place in v.argument.places})


def _used_variables(design: Design) -> list[Variable]:
    coding, kept = design.columns.coding, design.kept[np.isfinite(design.scale)]
    terms = np.repeat(np.arange(len(coding.terms)), coding.widths)[kept]
    fixed = [coding.variables[v] for term in np.unique(terms) for v in coding.terms[term]]
    return fixed + [v for group in design.columns.groups for v in group.coding.variables]


def levels(design: Design, place: int) -> dict[str, float]:
    """A category's levels by name, as X holds them, with the baseline first. A number has none."""
    if not (named := design.columns.items[place].by_code):
        return {}
    variables = (v for v in design.columns.coding.variables if isinstance(v, Indicators))
    known = next((v.known for v in variables if place in v.argument.direct_places), tuple(named))
    return {
        level_name(named.get(code, "missing")): code if code in named else np.nan for code in known
    }


def _changes(design: Design, X: Array, place: int, used: list[Variable]) -> list[Change]:
    column = design.columns.items[place]
    if found := levels(design, place):
        (_, baseline), *others = found.items()
        is_switch = column.kind == "boolean" and baseline == 0
        names = {
            v: column.name if is_switch and v == 1 else f"{column.name}[{n}]" for n, v in others
        }
        return [Change(name, place, (baseline, v)) for v, name in names.items()]
    own = [Change(column.name, place, two_values(design, X, place))]
    formula = design.columns.formula
    if formula:
        variables = [v for v in used if place in v.argument.places]
        if not (variables := [v for v in variables if v.argument.operation != "missing"]):
            own = []
        elif own[0].ends is None and not any(place in v.argument.direct_places for v in variables):
            own = _steps(column.name, place, formula, variables, X)
    if formula and (marker := f"{column.name}[missing]") in formula.coding.names:
        # A missing number stands at the mean, so that is what it is held against.
        own.append(Change(marker, place, (formula.filling(place), np.nan)))
    return own


def _steps(
    name: str, place: int, formula: Formula, variables: Sequence[Variable], X: Array
) -> list[Change]:
    """A number that is only compared has no slope, but a difference across each step."""
    values, tests = np.unique(X[~np.isnan(X[:, place]), place]), formula.comparisons(place)
    if any(test.places != {place} for test in tests):
        # Each row has its step somewhere else.
        ends = np.append(values[:1], values[-1:])
    else:
        # X may lie all on one side of a threshold.
        limits = [part.values(X)[0] for test in tests for part in test.operands if not part.places]
        values = np.append(values, np.add.outer([0, 1, -1], limits))
        rows = np.where(np.arange(X.shape[1]) == place, values[:, None], X[0])
        outcomes = np.column_stack([test.values(rows) for test in tests])
        ends = values[np.unique(outcomes, axis=0, return_index=True)[1]]
        in_offset = formula.offset and place in formula.offset.places
        if len(ends) == 2 and [*{v.argument for v in variables}] == tests and not in_offset:
            return [Change(variables[0].label, place, tuple(ends))]
    ends = np.unique(ends)
    return [Change(f"{name}[{ends[0]:g} to {end:g}]", place, (ends[0], end)) for end in ends[1:]]


def two_values(design: Design, X: Array, place: int) -> tuple[float, float] | None:
    """The ends of a number that has just two values, or is only 0 or 1, in training and in X."""
    low, high = design.ends_with(X[:, [place]].astype(float), [place])[:, 0].tolist()
    if np.isnan(low) or {low, high} <= {0, 1}:
        return 0.0, 1.0
    return (low, high) if -np.inf < low < high else None


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects of `changes`, averaged over the `strata` of X."""

    draws: Draws
    X: Array
    strata: Strata
    changes: Sequence[Change]

    def values(self) -> Array:
        """As (draws, strata, classes, changes)."""
        model, found = self.draws.predictor, {}
        slopes, grouped = [c for c in self.changes if c.ends is None], slope_places(model.design)
        exact = (
            isinstance(model.likelihood, BinaryLikelihood | Softmax)
            and model.traits.has_coefficients
        )
        if linear := [c for c in slopes if exact and c.place not in grouped]:
            sums = partial(self._slopes, [change.place for change in linear])
            together = averages(self.draws, sums, self.strata, [self.X], 3)
            found = dict(zip(linear, np.moveaxis(together, 2, 0), strict=True))
        found |= {c: self._slope_by_differences(c) for c in slopes if c not in found}
        if model.design.columns.accepts.missing:
            # A slope is averaged over the rows that have the number.
            for change in slopes:
                present = self.strata.total(~np.isnan(self.X[self.strata.rows, change.place]))
                found[change] = found[change] / np.where(present > 0, present, 1.0)[:, None]
        steps = [(c, c.ends) for c in self.changes if c.ends]
        for (place, start), alike in groupby(steps, lambda step: (step[0].place, step[1][0])):
            own, ends = zip(*alike, strict=True)
            settings = Settings(self.X, place, np.array([start, *(end for _, end in ends)]))
            gaps = settings.averages(self.draws, self.strata, from_first=True)[:, :, 1:]
            found |= zip(own, np.moveaxis(gaps, 2, 0), strict=True)
        for change in self.changes:
            if not np.isfinite(found[change]).all():
                raise ValueError(
                    f"The effect of {change.name!r} is infinite in some row, "
                    "as sqrt's slope is at 0."
                )
        return np.stack([found[change] for change in self.changes], axis=3)

    def _slopes(self, places: list[int], run: JointScores, block: Strata) -> Array:
        """∂p/∂x = Σ (∂p/∂a) w (∂φ/∂x), over the scores a and the features φ that use x."""
        design, X = self.draws.predictor.design, self.X[block.rows].astype(float)
        columns, (scores, noise) = design.columns, run(X)
        if is_binary := run.likelihood.contrasts.shape == (1, 1):
            link_slopes = run.proba(scores + _STEP, noise) - run.proba(scores - _STEP, noise)
            link_slopes /= 2 * _STEP
        else:
            link_slopes = run.proba(scores, noise)
        classes = link_slopes.shape[1]
        by_term = run.parameters[:, : classes * design.width].reshape(len(run), classes, -1).T
        slopes = by_term[int(design.intercept) :]
        if columns.are_features and is_binary:
            return block.total(link_slopes)[:, None] * slopes[np.searchsorted(design.kept, places)]
        found, offset = [], columns.formula and columns.formula.offset
        for place in places:
            used, along = columns.coding.slopes(X, place)
            kept = np.isin(used, design.kept)
            score_slopes = np.tensordot(
                along[:, kept], slopes[np.searchsorted(design.kept, used[kept])], 1
            )
            if offset:
                score_slopes += offset.slopes(X, place)[:, None, None]
            if not is_binary:
                score_slopes -= (link_slopes * score_slopes).sum(axis=1, keepdims=True)  # (4.106)
            found.append(block.total(link_slopes * score_slopes))
        return np.stack(found, axis=1)

    def _slope_by_differences(self, change: Change) -> Array:
        """For a Gaussian process, ordered classes, and a column with a slope for each group."""
        design = self.draws.predictor.design
        unit = _usual_spread(design, self.X, change)
        X, along = self.X, np.arange(self.X.shape[1]) == change.place
        share = _STEP if self.draws.predictor.traits.has_coefficients else _PROCESS_STEP
        steps, side = np.full(len(X), share * unit), np.zeros(len(X))
        if formula := design.columns.formula:
            steps = np.minimum(steps, share * formula.room(X, change.place))
            # A row on the step of a comparison, as in I(age > 65), has the slope of its own side.
            move = np.outer(steps, along)
            side = 1.0 * formula.jumps(X, X - move) - formula.jumps(X, X + move)
        low, high = (X + np.outer((side + end) * steps, along) for end in (-1, 1))

        def sums(run: JointScores, block: Strata) -> Array:
            rise = run.proba(*run(high[block.rows])) - run.proba(*run(low[block.rows]))
            with np.errstate(invalid="ignore"):
                return block.total(rise / (2 * steps[block.rows, None, None]))

        return averages(self.draws, sums, self.strata, [low, high], 2)


def _usual_spread(design: Design, X: Array, change: Change) -> float:
    """Of a column, by its median distance, since one far row must not coarsen the others' steps."""
    values = np.unique(X[~np.isnan(X[:, change.place]), change.place]).astype(float)
    spread = np.median(abs(values - np.median(values))) if values.size else 0.0
    if spread and not is_rounding(np.array(_STEP * spread), np.median(values)):
        return float(spread)
    names = np.take(feature_names(design.columns), design.kept)
    return design.scale[names == change.name].sum() or 1.0


def effect_index(changes: Sequence[Change], classes: Array) -> pd.Index:
    columns = pd.Index([change.name for change in changes], name="column")
    if len(classes) == 2:
        return columns
    return pd.MultiIndex.from_product([classes, columns], names=["class", "column"])
