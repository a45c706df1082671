"""Reading what users pass to an average: the rows, their weights and strata, and scenarios."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, row_slices
from bayeslin._util.messages import labelling_rows, listing
from bayeslin.classifiers.internals import fit_state, input_columns
from bayeslin.classifiers.outcomes import trials_of
from bayeslin.classifiers.pipelines import final_input, final_step
from bayeslin.data.columns import TableLike, as_given, grouping_items, named_table, row_labels
from bayeslin.data.training import read_weights, refuse_misaligned
from bayeslin.inference.effects.averages import Strata
from bayeslin.inference.effects.draws import SUMMARY, Draws
from bayeslin.inference.effects.marginal import used_places

By: TypeAlias = Hashable | Sequence[Hashable] | None
Weights: TypeAlias = ArrayLike | str | None

# Strata times what is found for each, whose draws are held at once.
_MOST_OUTPUTS = 2000


class Reader:
    """Takes the user's table to a fit's numbers, with any of its columns set."""

    def __init__(self, fitted: Any, X: TableLike, groups: object = "known") -> None:
        if not (isinstance(groups, str) and groups in ("known", "new")):
            raise ValueError(f"groups must be 'known' or 'new', not {groups!r}.")
        self.fit, self.columns = fit_state(fitted), input_columns(final_step(fitted))
        self.X = as_given(final_input(fitted, X))
        self.population = groups == "new" and bool(self.columns.groups)

    def draws(self) -> Draws:
        return Draws.of(self.fit.predictor, self.fit.method.is_point, self.population)

    def values(self, settings: Mapping[Any, Any] | None = None, name: str = "") -> Array:
        fit, columns = self.fit, self.columns
        grouping = grouping_items(columns)
        # A population's average needs no column of groups.
        unused = {
            c.name: c.levels[0] for c in grouping if self.population and c.name not in columns.names
        }
        if not (settings or unused):
            return fit.read(self.X)
        table = named_table(self.X)
        by_position = not (columns.named and isinstance(self.X, pd.DataFrame))
        if by_position and not grouping and table.shape[1] == len(columns):
            table = table.set_axis(columns.names, axis=1)
        # Of a column that was left out as constant, the fit knows no other value.
        offset = columns.formula and columns.formula.offset
        used = {*used_places(cast(Any, fit.predictor).design), *(offset.places if offset else ())}
        known = {} if self.population else {c.name: c for c in grouping}
        known |= {columns.names[j]: columns.items[j] for j in sorted(used)}
        table = table.assign(**unused)
        for key, value in (settings or {}).items():
            if (column := known.get(str(key))) is None:
                averaged = " under groups='new'" if self.population else ""
                raise ValueError(
                    f"{name} sets a column {key!r}, which the fit does not use{averaged}. "
                    f"It has {listing(known, 40) or 'no other'}."
                )
            if np.ndim(value) and np.shape(value) != (len(table),):
                raise ValueError(
                    f"{name}[{key!r}] must be one value, or one for each of {len(table):,} rows."
                )
            refuse_misaligned(self.X, **{f"{name}[{key!r}]": value})
            table[column.name] = np.asarray(value) if np.ndim(value) else value
            given = table[column.name].dropna().unique().tolist()
            levels = column.spelled_as(given)
            if levels and (unknown := [v for v in given if v not in levels]):
                raise ValueError(
                    f"{name} sets {key!r} to {listing(unknown)}, which is no level that the fit "
                    f"has seen. It knows {listing(levels, 40)}."
                )
        return fit.read(table)


def weights_for(fitted: Any, X: TableLike, weights: Weights) -> Array:
    """What each row counts for in an average."""
    rows = as_given(X).shape[0]
    if weights is None:
        if fit_state(fitted).unequal_weights:
            raise ValueError(
                "This fit was made with unequal sample weights, so an average needs to be told "
                "what each row counts for. Pass weights= as an array or a column's name, or "
                "weights=1 to count each row once."
            )
        return trials_of(fitted, X, rows)
    given = _column(X, weights, "weights") if isinstance(weights, str) else weights
    refuse_misaligned(X, weights=given)
    with labelling_rows(row_labels(X)):
        found = read_weights(given, rows, may_vanish=True, name="weights")
    if not found.any():
        raise ValueError("Every one of weights is zero, so there is nothing to average.")
    return found


def by_stratum(
    X: TableLike,
    by: By,
    weights: Array,
    within: pd.Index | None,
    summary: Callable[[Strata], Array],
) -> pd.DataFrame:
    """A table by the columns `by` and then by `within`. A stratum with no weight has no row.

    `summary` gives the table's columns for some strata, as (4, strata, ...).
    """
    rows, names = np.flatnonzero(weights), by if isinstance(by, list | tuple | pd.Index) else [by]
    codes, index = np.zeros(len(weights), dtype=np.intp), within
    if by is not None and len(names):
        keys = pd.concat({str(name): _column(X, name, "by") for name in names}, axis=1)
        strata = keys.iloc[rows].groupby(list(keys), observed=True, dropna=False)
        codes[rows], index = strata.ngroup(), strata.size().index
        if within is not None:
            outer = index.repeat(len(within)), within[np.tile(range(len(within)), len(index))]
            levels = [part.get_level_values(k) for part in outer for k in range(part.nlevels)]
            index = pd.MultiIndex.from_arrays(levels)
    found = []
    for some in row_slices(codes.max() + 1, 1 if within is None else len(within), _MOST_OUTPUTS):
        inside = (some.start <= codes) & (codes < some.stop)
        found.append(summary(Strata.of(weights * inside, codes - some.start)).reshape(4, -1).T)
    return pd.DataFrame(np.vstack(found), ["all"] if index is None else index, SUMMARY)


def _column(X: TableLike, name: Hashable, argument: str) -> pd.Series:
    table = named_table(X)
    if not (isinstance(name, Hashable) and str(name) in table):
        given = repr(name) if isinstance(name, Hashable) else f"a {type(name).__name__}"
        raise ValueError(
            f"{argument} must name a column of X, not {given}. X has {listing(table.columns, 40)}."
        )
    return table[str(name)]
