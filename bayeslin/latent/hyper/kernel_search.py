"""Choosing the kernel's parameters by the evidence (§6.4.3)."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Kernel

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn
from bayeslin.latent.hyper.kernel_evidence import Evidence, ep_evidence, laplace_evidence
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.terms.kernel.basis import some_distinct_rows, without_constant

MAX_STEPS = 200
# In ln evidence for each unit of a parameter's logarithm: where the search stops, and where a
# search that was stopped some other way has fallen short.
_FLAT, _STEEP = 1e-3, 0.05
# In ln evidence.
_CLEARLY_HIGHER = 1.0
_SHARES_OF_DISTANCE = 1, 1 / 4, 1 / 16
# Distances are measured from a few rows to many.
_FEW_ROWS, _MANY_ROWS = 50, 5000


class _Maximum(NamedTuple):
    kernel: Kernel
    evidence: Evidence


def with_best_kernel(
    model: GaussianProcess, inducing: Array | None, by_laplace: bool
) -> GaussianProcess:
    """The model at a maximum of the evidence, climbing from its own kernel within its bounds."""
    evidence_of = laplace_evidence if by_laplace else ep_evidence
    rows, _ = some_distinct_rows(model.inputs, model.rows.weights, _MANY_ROWS)
    best = _search(model, rows, inducing, evidence_of)
    # Copies of a row are best foretold by a spike at that row, which says nothing of any other.
    if once := model.without_copies():
        start, end = (
            evidence_of(once, k, inducing, None) for k in (once.basis.kernel, best.kernel)
        )
        if end.value < start.value or not _beats_the_base_rate(once, end):
            again = _search(once, rows, inducing, evidence_of)
            # If single rows show nothing, as a few cells cannot, the copies are all there is.
            is_higher = again.evidence.value > end.value + _CLEARLY_HIGHER
            best = again if is_higher or _beats_the_base_rate(once, again.evidence) else best
    _warn_of_doubts(best, rows)
    return model.with_kernel(best.kernel, inducing, chosen_by="Laplace" if by_laplace else "EP")


def _search(
    model: GaussianProcess,
    rows: Array,
    inducing: Array | None,
    evidence_of: Callable[..., Evidence],
) -> _Maximum:
    best = _climb(model, model.basis.kernel, inducing, evidence_of)
    # Far from the right length scale the evidence is flat, and a search finds nothing there.
    if _are_unrelated(best.kernel, rows) or not _beats_the_base_rate(model, best.evidence):
        for start in _at_the_rows_distances(model.basis.kernel, rows):
            maximum = _climb(model, start, inducing, evidence_of)
            if maximum.evidence.value > best.evidence.value + _CLEARLY_HIGHER:
                best = maximum
    return best


def _climb(
    model: GaussianProcess,
    kernel: Kernel,
    inducing: Array | None,
    evidence_of: Callable[..., Evidence],
) -> _Maximum:
    state: Array | None = None

    @lru_cache(maxsize=2)
    def evidence(*theta: float) -> Evidence:
        nonlocal state
        found = evidence_of(model, kernel.clone_with_theta(np.array(theta)), inducing, state)
        state = found.state
        return found

    # The first step of L-BFGS-B is the gradient itself, which could leap to a bound and stay.
    start = np.clip(kernel.theta, *kernel.bounds.T)
    unit = max(float(np.linalg.norm(evidence(*start).gradient)), 1.0)
    theta = minimize(
        lambda theta: (-evidence(*theta).value / unit, -evidence(*theta).gradient / unit),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=kernel.bounds,
        options={"maxiter": MAX_STEPS, "gtol": _FLAT / unit, "ftol": 1e-9},
    ).x
    return _Maximum(kernel.clone_with_theta(theta), evidence(*theta))


def _are_unrelated(kernel: Kernel, rows: Array) -> bool:
    """Whether most rows are all but uncorrelated with every other."""
    kernel = without_constant(kernel)
    sd = np.sqrt(kernel.diag(rows))
    others = abs(kernel(rows[:_FEW_ROWS], rows))
    np.fill_diagonal(others, 0)
    is_alone = (others < 0.01 * np.outer(sd[:_FEW_ROWS], sd)).all(axis=1)
    return len(rows) > 1 and is_alone.mean() > 0.5


def _beats_the_base_rate(model: GaussianProcess, evidence: Evidence) -> bool:
    totals = model.rows.class_totals(2)
    return evidence.value > xlogy(totals, totals / totals.sum()).sum() + _CLEARLY_HIGHER


def _at_the_rows_distances(kernel: Kernel, rows: Array) -> Iterator[Kernel]:
    """The kernel with its length scales at shares of the median distance between rows."""
    is_length = np.array(["length_scale" in name for name in _parameter_names(kernel)])
    if is_length.any() and len(rows) > 2:
        distance = np.median(cdist(rows[:_FEW_ROWS], rows))
        for share in _SHARES_OF_DISTANCE:
            move = np.log(share * distance) - kernel.theta[is_length].mean()
            yield kernel.clone_with_theta(kernel.theta + move * is_length)


def _warn_of_doubts(maximum: _Maximum, rows: Array) -> None:
    kernel = maximum.kernel
    at_bound = abs(kernel.bounds.T - kernel.theta).min(axis=0) < 1e-6
    if _are_unrelated(kernel, rows):
        warn(
            f"The search ended at {kernel}, under which most rows are correlated with no other. "
            "So all new rows get one probability. Either X says little of y, or the length scale "
            "cannot reach the distances between rows: use standardize=True, or free it.",
            ConvergenceWarning,
        )
    elif at_bound.any():
        names, values = _parameter_names(kernel), np.exp(kernel.theta)
        found = ", ".join(f"{names[j]} = {values[j]:.3g}" for j in np.flatnonzero(at_bound))
        warn(
            f"The evidence is highest at a bound of the kernel: {found}. An amplitude grows "
            "without end where the classes do not overlap, and vanishes where X says nothing of y. "
            "A length scale grows where its column says nothing. The fit uses the bound. To look "
            "further, widen it.",
            ConvergenceWarning,
        )
    if abs(maximum.evidence.gradient[~at_bound]).max(initial=0) > _STEEP:
        warn(
            f"The search for the kernel stopped at {kernel}, where the evidence is still rising. "
            "Start from that kernel, or fix some of its parameters.",
            ConvergenceWarning,
        )


def _parameter_names(kernel: Kernel) -> list[str]:
    """One for each entry of `kernel.theta`."""
    return [
        f"{free.name}[{j}]" if free.n_elements > 1 else free.name
        for free in kernel.hyperparameters
        if not free.fixed
        for j in range(free.n_elements)
    ]
