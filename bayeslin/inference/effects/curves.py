"""The average probability as one of the user's columns is set to each of its values in turn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin._util.spellings import level_name
from bayeslin.data.design import Design
from bayeslin.inference.effects.averages import Settings, Strata
from bayeslin.inference.effects.draws import LOGIT, Draws
from bayeslin.inference.effects.marginal import levels, two_values, used_places

_STEPS = 30
_MOST_LEVELS = 30
# On a grid of scores this fine, a curve is off by less than a pixel.
_SCORE_STEP = 0.15
# A few outliers would squeeze the other rows into a corner.
_SPANNED = 0.005, 0.995


@dataclass(frozen=True, eq=False)
class Axis:
    """The values that a column is set to. Only those of a column with few have `labels`."""

    name: str
    place: int
    values: Array
    labels: list[str]

    @classmethod
    def along(cls, design: Design, X: Array, column: object, steps: int = _STEPS) -> Self:
        name = str(column)
        if name not in (names := design.columns.names):
            raise ValueError(f"The fit has no column {name!r}. It has {listing(names, 40)}.")
        place = names.index(name)
        found = levels(design, place)
        if not found and (ends := two_values(design, X, place)):
            found = {level_name(value): value for value in ends}
        if found:
            labels = list(found)[:_MOST_LEVELS]
            return cls(name, place, np.array([found[label] for label in labels], float), labels)
        low, high = np.nanquantile(X[:, place], _SPANNED, method="nearest")
        if low == high:
            low, high = np.nanmin(X[:, place]), np.nanmax(X[:, place])
        return cls(name, place, np.linspace(low, high, steps), [])

    def settings(self, X: Array) -> dict[str, float]:
        """A few values by name: the levels, or else the quartiles."""
        if self.labels:
            return dict(zip(self.labels, self.values.tolist(), strict=True))
        return {f"{v:.4g}": v for v in np.nanquantile(X[:, self.place], [0.25, 0.5, 0.75])}

    def band(self, draws: Draws, X: Array, weights: Array) -> Array:
        """The mean, and the ends of the central 95% interval: (3, classes, values)."""
        settings = Settings(X, self.place, self.values, _SCORE_STEP)
        found = settings.averages(draws, Strata.of(weights))
        return draws.summary(found[:, 0].mT.clip(0, 1), 0.95, LOGIT)[[0, 2, 3]]


def strongest_places(predictor: Any, X: Array) -> list[int]:
    """The columns in order of how far the scores move when one alone is shuffled among the rows."""
    places = used_places(predictor.design)
    if predictor.design.columns.are_features:
        strengths = abs(predictor.boundary()[0][:, places]).max(axis=0) * X[:, places].std(axis=0)
        return [places[k] for k in np.argsort(-strengths, kind="stable")]
    usual, order = predictor.log_proba(X, "plugin"), np.random.default_rng(0).permutation(len(X))

    def strength(place: int) -> float:
        shuffled = X.copy()
        shuffled[:, place] = X[order, place]
        return float((predictor.log_proba(shuffled, "plugin") - usual).var(axis=1).mean())

    return sorted(places, key=strength, reverse=True)
