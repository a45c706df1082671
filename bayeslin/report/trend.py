"""A sweep as text."""

import numpy as np

from bayeslin.comparison.methods import REFERENCE
from bayeslin.comparison.sweep import Sweep
from bayeslin.inference.agreement.verdicts import MEASURES, QUESTIONS

_MOST_LISTED = 12


def sweep_text(sweep: Sweep) -> str:
    table = sweep.table
    questions = [question for question in QUESTIONS if question in table]
    shown = table[[name for name in MEASURES if name in table] + questions]
    lines = [shown.to_string(float_format="{:.3f}".format, na_rep=""), ""]
    for method, rows in table.groupby(level="method", sort=False):
        # A point estimate has no verdict on intervals.
        agrees = (rows[questions].fillna("agrees") == "agrees").all(axis=1)
        where = ", ".join(f"{value:g}" for value in rows.index.get_level_values(sweep.over)[agrees])
        lines.append(
            f"{method} agrees on every question at "
            + (f"{sweep.over} = {where}." if where else "none of these values.")
        )
    if not table["trusted"].all():
        lines.append("Where NUTS could not be trusted, no fit can be shown to agree.")
    if is_narrowed(sweep):
        lines.append("A class is rare, so the tolerance on probabilities follows it.")
    if sweep.robust:
        lines.append("Medians and half 68% intervals stand in for means and sds.")
    if moving := most_sensitive(sweep, _MOST_LISTED):
        centres = sweep.estimates["mean"].xs(REFERENCE).unstack(sweep.over).loc[moving]
        lines += [
            "",
            "NUTS's estimates at each scale, those that move the most first. See .estimates.",
            centres.to_string(float_format="{:.3g}".format),
        ]
    return "\n".join(lines)


def most_sensitive(sweep: Sweep, most: int) -> list[str]:
    """Parameters, by how far the prior's scale moves them in widths of their widest interval."""
    if sweep.over != "prior_scale" or sweep.estimates.empty:
        return []
    rows = sweep.estimates.xs(REFERENCE)
    rows = rows.assign(width=rows["upper"] - rows["lower"]).groupby("parameter", sort=False)
    return (rows["mean"].agg(np.ptp) / rows["width"].max()).nlargest(most).index.tolist()


def is_narrowed(sweep: Sweep) -> bool:
    return bool((sweep.table["probability_tolerance"] < sweep.tolerances.probability).any())
