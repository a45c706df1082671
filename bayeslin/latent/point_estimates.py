"""The mode of the posterior, and the maximum of the likelihood where there is one (§4.3.2)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import listing
from bayeslin.data.products import Scorer
from bayeslin.data.rows import Rows
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.density import Density
from bayeslin.inference.laplace import Laplace, approximate
from bayeslin.inference.newton import Mode, find_mode
from bayeslin.latent.model import Regression
from bayeslin.latent.separation import find_separation, separation_by
from bayeslin.latent.solvers.warm_start import near_mode

_USE_A_PRIOR = "A prior gives a finite answer: use inference='laplace' or inference='map'."
# Linear programming needs Φ whole, and takes minutes past this many numbers.
_MOST_PROGRAMMED_CELLS = 2**21


@dataclass(frozen=True)
class MaximumPosterior(Method[Density]):
    """The centre of the Laplace fit, used as a point."""

    name = "map"
    title = phrase = "MAP"
    is_point = at_mode = True

    def fit(self, description: Density, random_state: Seed) -> Fit:
        return replace(Laplace().fit(description, random_state), log_evidence=None)


@dataclass(frozen=True)
class MaximumLikelihood(Method[Regression]):
    """The covariance is the inverse of the observed information."""

    name = "mle"
    title, phrase = "MLE", "maximum likelihood"
    uses_prior = False
    is_point = True

    def fit(self, description: Regression, random_state: Seed) -> Fit:
        if (full := description.in_full) is not description:
            raise NotApplicableError(
                f"There are more weights than rows, {full.design.width:,} for {len(full.rows):,}, "
                "so the columns are collinear and the likelihood has no single maximum. "
                f"{_USE_A_PRIOR}"
            )
        refuse_empty_classes(description)
        likelihood = replace(description, prior=None)
        _refuse_collinear(likelihood)
        mode = find_mode(likelihood, near_mode(description)[0])
        # Separation flattens the likelihood at infinity. Only then is the slow, exact test needed.
        if not mode.converged or linalg.eigvalsh(mode.expansion.precision)[0] < 1e-4:
            _refuse_separated(likelihood, mode)
        return replace(approximate(likelihood, mode), log_evidence=None)


def refuse_empty_classes(model: Regression) -> None:
    if not (totals := model.rows.class_totals(len(model.classes))).all():
        raise NotApplicableError(
            f"No row has {listing(model.classes[totals == 0])}, so the likelihood has no "
            f"maximum. {_USE_A_PRIOR}"
        )


def _refuse_collinear(model: Regression) -> None:
    spreads, directions = linalg.eigh(model.gram())
    null = directions[:, spreads <= 1e-13 * spreads[-1]]
    if null.size:
        involved = model.design.names[np.abs(null).max(axis=1) > 1e-4]
        few = " There are more weights than rows." if model.design.width > len(model.rows) else ""
        raise NotApplicableError(
            f"The columns {listing(involved)} are collinear, so the likelihood has no single "
            f"maximum.{few} Remove the repeats, or keep them. {_USE_A_PRIOR}"
        )


def _refuse_separated(model: Regression, mode: Mode) -> None:
    small = model.rows.is_array and len(model.rows) * model.size <= _MOST_PROGRAMMED_CELLS
    found = _separation(model) if small else _endless_rise(model, mode)
    if found is None:
        return
    how, weights = found
    used = (np.abs(weights).max(axis=0) > 1e-6)[int(model.design.intercept) : model.design.width]
    by = listing(model.design.names[int(model.design.intercept) :][used])
    raise NotApplicableError(
        f"The classes are {how} by {by}. Under such separation the likelihood keeps rising as "
        f"the weights grow, and has no maximum. {_USE_A_PRIOR}"
    )


def _separation(model: Regression) -> tuple[str, Array] | None:
    rows = model.rows.whole()
    if (phi := model.phi(rows)).ndim == 3:
        leads = cast(Any, model.likelihood).boundaries(rows.labels) @ phi
        found = separation_by(sparse.csr_array(-leads.reshape(-1, model.size)))
    else:
        found = find_separation(phi, rows.labels, len(model.classes))
    if found is None:
        return None
    return "completely separated" if found.complete else "quasi-separated", found.weights


def _endless_rise(model: Regression, mode: Mode) -> tuple[str, Array] | None:
    """Weights that misclassify no row: where Newton's method went, or the flat part of that."""
    curvatures, axes = linalg.eigh(mode.expansion.precision)
    flat = axes[:, curvatures < max(1e-4, 1e-13 * curvatures[-1])]
    boundaries = cast(Any, model.likelihood).boundaries

    def squares(scorer: Scorer, block: Rows, u: Any) -> tuple:
        # Far along a direction, neither an offset nor the link matters: only the scores' order.
        margins = -np.matvec(boundaries(block.labels), scorer(u))
        return (margins.clip(min=0) ** 2).sum(), (margins.clip(max=0) ** 2).sum()

    for direction in filter(np.any, (mode.point, flat @ (mode.point @ flat))):
        unit = direction / np.abs(direction).max()
        sums = partial(squares, model.standardiser.scorer(unit))
        right, wrong = model.total(sums, 4 * model.row_scores**2)
        if wrong < 1e-10 * right:
            return "separated", unit.reshape(model.score_count, -1).round(3)
    return None
