"""Which features have one odds ratio to report, and the step to give it for."""

from collections import Counter

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.data.design import Design, coded_features
from bayeslin.formulas.variables import Indicators, Variable

_ROUND = np.array([1, 2, 5, 10])


def round_steps(design: Design, X: Array) -> dict[str, float]:
    """By feature, a round number near its sd over these rows, or the gap between its two values.

    A column in an interaction or a curve is left out: its odds ratio varies from row to row.
    """
    coding = design.columns.coding
    parts = [[coding.variables[v] for v in term] for term in coding.terms]
    # A column's marker of missing values does not bend its line.
    uses = Counter(
        place
        for variables in parts
        for variable in variables
        if variable.argument.operation != "missing"
        for place in set(variable.argument.places)
    )
    is_alone = [
        not others
        and type(first) in (Variable, Indicators)
        and all(uses[place] <= 1 for place in first.argument.places)
        for first, *others in parts
    ]
    shown = design.kept[np.repeat(is_alone, coding.widths)[design.kept]]
    features = coded_features(design.columns, X)
    return {coding.names[k]: _step(features[:, k]) for k in shown}


def _step(values: Array) -> float:
    if len(np.unique(values)) <= 2:
        return float(np.ptp(values)) or 1.0
    power = 10 ** np.floor(np.log10(sd := values.std()))
    return float(f"{power * _ROUND[abs(np.log(_ROUND * power / sd)).argmin()]:.1g}")
