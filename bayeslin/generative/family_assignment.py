"""Assigning a family to each column from `NaiveBayes`'s `family=`, and grouping like features."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.messages import listing
from bayeslin.data.columns import Column
from bayeslin.data.matrices import NEEDS_DENSE
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.generative.families.catalogue import BY_NAME, Bernoulli, Categorical, Normal
from bayeslin.generative.families.exponential_family import Family
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor

# The keys of a dict are columns, by name or position, or tuples of them.
FamilyChoice = str | Family | Mapping[Any, str | Family]

_BY_KIND: dict[str, Family] = {
    "number": Normal(),
    "boolean": Bernoulli(),
    "category": Categorical(),
}


class _Feature(NamedTuple):
    family: Family
    columns: list[int]
    levels: Array | None = None


def assign(
    family: FamilyChoice, prior: object, training: Training, labels: tuple[str, ...]
) -> list[NaiveBayesFactor]:
    """The features, grouped by family and size. `prior` goes to each family that can take it."""
    items = training.columns.items
    groups: dict[Hashable, list[_Feature]] = {}
    for entry, (chosen, columns) in enumerate(_entries(family, training.columns.names)):
        for feature in _features(chosen, columns, training):
            own = feature.family
            size = len(feature.columns if feature.levels is None else feature.levels)
            # A family's own prior may hold a number for each of its columns.
            groups.setdefault((own if own.has_default_prior else entry, size), []).append(feature)
    families = _with_prior([group[0].family for group in groups.values()], prior)
    names, assigned = name_array(training.columns.names), []
    for own, group in zip(families, groups.values(), strict=True):
        places = np.array([feature.columns for feature in group])
        levels = None if group[0].levels is None else np.array([f.levels for f in group])
        shown = None
        if isinstance(own, Categorical) and levels is not None:
            own = replace(own, _levels=levels.shape[1])
            shown = np.array([_level_names(items[f.columns[0]], f.levels) for f in group])
        assigned.append(NaiveBayesFactor(labels, own, places, names[places], levels, shown))
    return assigned


def named_kinds(family: FamilyChoice) -> list[type[Family] | None]:
    """The class of each family that `family` names, or None for "auto" and for a mistake."""
    chosen = family.values() if isinstance(family, Mapping) else [family]
    return [type(f) if isinstance(f, Family) else BY_NAME.get(str(f)) for f in chosen]


def _entries(family: FamilyChoice, names: list[str]) -> Iterator[tuple[Family | None, list[int]]]:
    """Each family with its columns. None stands for "auto", which columns not named get too."""
    if not isinstance(family, Mapping):
        yield _family(family), list(range(len(names)))
        return
    places, free = {name: j for j, name in enumerate(names)}, set(range(len(names)))
    for key, chosen in family.items():
        columns = [_place(one, places) for one in (key if isinstance(key, tuple) else [key])]
        for j in columns:
            if j not in free:
                raise ValueError(f"family names column {names[j]!r} more than once.")
            free.remove(j)
        yield _family(chosen), columns
    yield None, sorted(free)


def _place(key: object, places: Mapping[str, int]) -> int:
    if str(key) in places:
        return places[str(key)]
    if isinstance(key, Integral) and 0 <= int(key) < len(places):
        return int(key)
    raise ValueError(f"family names a column {key!r} that X lacks. X has {listing(places)}.")


def _family(chosen: object) -> Family | None:
    if isinstance(chosen, Family):
        return chosen
    if str(chosen) == "auto":
        return None
    if (kind := BY_NAME.get(str(chosen))) is None:
        raise ValueError(
            f"There is no family {chosen!r}. Choose 'auto', an object from bayeslin.families, "
            f"or one of {listing(BY_NAME, most=len(BY_NAME))}."
        )
    if needed := kind.fixed_parameters():
        raise ValueError(
            f"The {chosen} family has a fixed parameter. "
            f"Pass bayeslin.families.{kind.__name__}({needed[0]}=...)."
        )
    return kind()


def _features(chosen: Family | None, columns: list[int], training: Training) -> Iterator[_Feature]:
    items = training.columns.items
    flags = set() if chosen or not columns else _flags(training.rows)
    for j in columns:
        column = items[j]
        family = chosen or _BY_KIND[column.kind]
        if column.kind == "number" and j in flags:
            yield _Feature(Bernoulli(), [j], np.array([0.0, 1.0]))
        elif isinstance(family, Categorical):
            if training.rows.is_sparse:
                raise ValueError(f"The family of {column.name!r} is categorical. {NEEDS_DENSE}")
            # A category's declared levels may come in a later batch.
            cells = np.arange(len(column.levels)) if column.levels else training.rows.X[:, j]
            values = np.unique(cells).astype(float)
            values = values[~np.isnan(values)]
            if (abs(values) >= 2**53).any():
                raise ValueError(
                    f"Column {column.name!r} has codes so long that, read as numbers, two may "
                    "become one. Convert it with .astype('category')."
                )
            # A column with no values at all gets one level, and is then left out as constant.
            yield _Feature(family, [j], values if values.size else np.zeros(1))
        elif column.kind == "category" and not (
            isinstance(family, Bernoulli) and len(column.levels) <= 2
        ):
            raise ValueError(
                f"Column {column.name!r} holds the categories {listing(column.levels)}, which the "
                f"{family.name} family cannot take. Use 'categorical'."
            )
        elif not family.is_vector:
            yield _Feature(family, [j])
    if chosen is not None and chosen.is_vector:
        if len(columns) < 2:
            raise ValueError(
                f"The {chosen.name} family needs a block of two or more columns, "
                f"but has only {listing(items[j].name for j in columns)}."
            )
        yield _Feature(chosen, columns)


def _flags(rows: Rows) -> set[int]:
    """The columns that hold some value, and none but 0 and 1."""
    X: Any = rows.X
    if sparse.issparse(X):
        return set(range(X.shape[1])) - set(np.unique(X.indices[~np.isin(X.data, (0, 1))]).tolist())
    places, seen = np.arange(X.shape[1]), np.zeros(X.shape[1], dtype=bool)
    for block in rows.blocks():
        x = block.X[:, places]
        is_flag = (x == 0) | (x == 1)
        seen[places] |= is_flag.any(axis=0)
        if not (places := places[(is_flag | np.isnan(x)).all(axis=0)]).size:
            break
    return set(places[seen[places]].tolist())


def _with_prior(families: list[Family], prior: object) -> list[Family]:
    if isinstance(prior, str) and prior == "auto":
        return families
    takes = [f.has_default_prior and isinstance(prior, f.prior_type) for f in families]
    if not any(takes):
        wanted = {f.prior_type.__name__ for f in families if f.has_default_prior}
        choices = listing(["auto", *sorted(wanted)])
        raise ValueError(f"No family here takes prior={prior!r}. Choose from {choices}.")
    return [replace(f, prior=prior) if it else f for f, it in zip(families, takes, strict=True)]


def _level_names(column: Column, values: Any) -> Array:
    return name_array(str(column.levels[int(v)]) if column.levels else f"{v:.15g}" for v in values)
