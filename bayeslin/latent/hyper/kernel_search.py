"""Choosing the kernel's parameters by the evidence (§6.4.3)."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Kernel

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn
from bayeslin.inference.scalar_sites import cavities
from bayeslin.inference.sites import TOLERANCE
from bayeslin.latent.hyper.kernel_evidence import (
    ROUGH,
    Evidence,
    ep_evidence,
    laplace_evidence,
    quick_ep,
)
from bayeslin.latent.hyper.maximised import maximise
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.terms.kernel.basis import some_distinct_rows, without_constant

# In ln evidence for each unit of a parameter's logarithm: where the search stops, and where a
# search that was stopped some other way has fallen short.
_FLAT, _STEEP = 1e-3, 0.05
# In ln evidence: over another maximum, and more than the search itself finds in noise.
_CLEARLY_HIGHER, _TELLING = 1.0, 4.0
_SHARES_OF_DISTANCE = 1, 1 / 4, 1 / 16
# Distances are measured from a few rows to many.
_FEW_ROWS, _MANY_ROWS = 50, 5000


class _Maximum(NamedTuple):
    kernel: Kernel
    evidence: Evidence
    is_still_rising: bool


def with_best_kernel(
    model: GaussianProcess, inducing: Array | None, by_laplace: bool, is_default: bool
) -> GaussianProcess:
    """The model at a maximum of the evidence, climbing from its own kernel within its bounds."""
    rows, _ = some_distinct_rows(model.inputs, model.rows.weights, _MANY_ROWS)
    search = _Search(rows, inducing, laplace_evidence if by_laplace else ep_evidence)
    once = model.without_copies()
    best = search.among_copies(model, once) if once else search.highest(model)
    _warn_of_doubts(best, rows, is_default)
    model = model.with_kernel(best.kernel, inducing)
    if by_laplace:
        return replace(model, chosen_by="Laplace")
    sites = quick_ep(model, None if once else best.evidence.state, TOLERANCE).sites
    return replace(model, chosen_by="EP", sites=sites)


class _Search(NamedTuple):
    """`rows` are some of the distinct inputs, between which distances are measured."""

    rows: Array
    inducing: Array | None
    evidence_of: Callable[..., Evidence]

    def highest(self, model: GaussianProcess) -> _Maximum:
        best = self.climb(model, model.basis.kernel)
        gain = best.evidence.value - _at_the_base_rate(model)
        if gain > _TELLING and not _are_unrelated(best.kernel, self.rows):
            return best
        # Far from the right length scale the evidence is flat, and a search finds nothing there.
        starts = list(_at_the_rows_distances(model.basis.kernel, self.rows))
        for start in starts:
            maximum = self.climb(model, start)
            if maximum.evidence.value > best.evidence.value + _CLEARLY_HIGHER:
                best = maximum
        # Tall spikes drown the constant term, and so spare the evidence what that costs. It can
        # then prefer them to a weak trend, so they must also beat a smooth kernel on held-out rows.
        if starts and (best.kernel.theta < starts[1].theta)[_is_length(best.kernel)].any():
            smooth = self.climb(model, starts[0], shortest=starts[1])
            lead = self.held_out(model, best.kernel) - self.held_out(model, smooth.kernel)
            return best if lead > _TELLING else smooth
        return best

    def held_out(self, model: GaussianProcess, kernel: Kernel) -> float:
        """Σ ln p(a distinct input's label | the rows at all other inputs), by EP's cavities."""
        model = model.with_kernel(kernel, self.inducing)
        ep, rows, kinds = quick_ep(model, None, ROUGH), model.rows, model.kinds
        at_input = np.array([np.bincount(kinds, rows.weights * part)[kinds] for part in ep.sites])
        mean, variance, _ = cavities(ep.q.mean, ep.q.variance, at_input)
        shares = rows.weights / np.bincount(kinds, rows.weights)[kinds].clip(min=1)
        return float(shares @ model.likelihood.log_expected(mean, variance, rows.labels))

    def climb(
        self, model: GaussianProcess, kernel: Kernel, shortest: Kernel | None = None
    ) -> _Maximum:
        """No length scale falls below that of `shortest`."""
        bounds = kernel.bounds
        if shortest is not None:
            bounds[:, 0] = np.where(_is_length(kernel), shortest.theta, bounds[:, 0])
        last: Evidence | None = None

        def evidence(theta: Array) -> Evidence:
            nonlocal last
            last = self.evidence_of(model, kernel.clone_with_theta(theta), self.inducing, last)
            return last

        # More rows make a sharper peak, to which a given slope is nearer.
        flat = np.clip(_FLAT * len(self.rows) / _FEW_ROWS, _FLAT, _STEEP)
        theta, found, _ = maximise(evidence, kernel.theta, flat, bounds)
        is_free = abs(bounds.T - theta).min(axis=0) > 1e-6
        is_rising = abs(found.gradient[is_free]).max(initial=0) > _STEEP
        return _Maximum(kernel.clone_with_theta(theta), found, is_rising)

    def among_copies(self, model: GaussianProcess, once: GaussianProcess) -> _Maximum:
        """The evidence rewards foretelling a row from its own copies, so held-out inputs decide."""
        single = self.highest(once)
        # Copies make a fit too sure, so the amplitudes shrink for as long as that helps.
        kernel, score = single.kernel, -np.inf
        while (found := self.held_out(model, kernel)) > score + _STEEP:
            single, score = single._replace(kernel=kernel), found
            kernel = _moved(kernel, "constant_value", -1.0)
        if model.has_both_labels.any():
            # Here copies are trials in their own right, and the evidence of them all is sound.
            whole = self.highest(model)
            to_beat = self.held_out(model, whole.kernel) + _CLEARLY_HIGHER
            return single if score > to_beat else whole
        if score > _at_the_base_rate(once):
            return single
        # No input tells of another, as in a few cells. So each keeps its own label, and no more.
        return self.climb(model, _moved(model.basis.kernel, "length_scale", -np.inf))


def _at_the_base_rate(model: GaussianProcess) -> float:
    totals = model.rows.class_totals(2)
    return float(xlogy(totals, totals / totals.sum()).sum())


def _moved(kernel: Kernel, word: str, step: float) -> Kernel:
    """With a step in the logarithm of each parameter so named, within its bounds."""
    theta = kernel.theta + [step if word in name else 0 for name in _parameter_names(kernel)]
    return kernel.clone_with_theta(np.clip(theta, *kernel.bounds.T))


def _are_unrelated(kernel: Kernel, rows: Array) -> bool:
    """Whether most rows are all but uncorrelated with every other."""
    kernel = without_constant(kernel)
    sd = np.sqrt(kernel.diag(rows))
    others = abs(kernel(rows[:_FEW_ROWS], rows))
    np.fill_diagonal(others, 0)
    is_alone = (others < 0.01 * np.outer(sd[:_FEW_ROWS], sd)).all(axis=1)
    return len(rows) > 1 and is_alone.mean() > 0.5


def _at_the_rows_distances(kernel: Kernel, rows: Array) -> Iterator[Kernel]:
    """The kernel with its length scales at shares of the median distance between rows."""
    if (is_length := _is_length(kernel)).any() and len(rows) > 2:
        distance = np.median(cdist(rows[:_FEW_ROWS], rows))
        for share in _SHARES_OF_DISTANCE:
            move = np.log(share * distance) - kernel.theta[is_length].mean()
            yield _moved(kernel, "length_scale", move)


def _warn_of_doubts(maximum: _Maximum, rows: Array, is_default: bool) -> None:
    kernel = maximum.kernel
    at_bound = abs(kernel.bounds.T - kernel.theta).min(axis=0) < 1e-6
    if _are_unrelated(kernel, rows):
        warn(
            f"The search ended at {kernel}, under which most rows are correlated with no other. "
            "So all new rows get one probability. Either X says little of y, or the length scale "
            "cannot reach the distances between rows: use standardize=True, or free it.",
            ConvergenceWarning,
        )
    elif at_bound.any() and not is_default:
        names, values = _parameter_names(kernel), np.exp(kernel.theta)
        found = ", ".join(f"{names[j]} = {values[j]:.3g}" for j in np.flatnonzero(at_bound))
        warn(
            f"The evidence is highest at a bound of the kernel: {found}. An amplitude grows "
            "without end where the classes do not overlap, and vanishes where X says nothing of y. "
            "A length scale grows where its column says nothing. The fit uses the bound. To look "
            "further, widen it.",
            ConvergenceWarning,
        )
    if maximum.is_still_rising:
        warn(
            f"The search for the kernel stopped at {kernel}, where the evidence is still rising. "
            "Start from that kernel, or fix some of its parameters.",
            ConvergenceWarning,
        )


def _is_length(kernel: Kernel) -> Array:
    return np.array(["length_scale" in name for name in _parameter_names(kernel)])


def _parameter_names(kernel: Kernel) -> list[str]:
    """One for each entry of `kernel.theta`."""
    return [
        f"{free.name}[{j}]" if free.n_elements > 1 else free.name
        for free in kernel.hyperparameters
        if not free.fixed
        for j in range(free.n_elements)
    ]
