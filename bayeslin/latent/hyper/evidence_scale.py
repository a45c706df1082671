"""Choosing the prior's scale by the evidence (§3.5), in its Laplace approximation (§4.4.1).

The scale s maximises ln evidence + ln s + the ln of a half-normal density on the sd that the
coefficients give the score. The last two keep it from zero and from infinity.
"""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array
from bayeslin.data.centred_design import CentredDesign
from bayeslin.data.rows import Rows
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import bracketed_root, find_mode
from bayeslin.latent.laplace_shift import whitened_offset
from bayeslin.latent.model import Regression, plain_design
from bayeslin.latent.terms.default_priors import DefaultPrior

# The half-normal's scale, in logits.
SCORE_SD_SCALE = 15.0
# The search starts where the coefficients give the score this sd.
_FIRST_SCORE_SD = 3.0
# In ln s. The last step, which is taken unchecked, leaves far less than its own length.
_TOLERANCE = 0.02
_LONGEST_STEP = 1.5
# MacKay's own steps go about a third of the way.
_FIRST_STRIDE = 3
# In posterior sds.
_MODE_TOLERANCE = 0.003


def by_evidence(model: Regression, in_span: bool) -> DefaultPrior:
    """The model's default prior, at its best scale."""
    prior = cast(DefaultPrior, model.prior)
    if not (spread := _score_sd(model, prior) / prior.scale):
        return prior
    scale = _best_scale(_reduced(model, prior) if in_span else model, spread)
    return replace(prior.at(scale), by_evidence=True)


def _best_scale(model: Regression, spread: float) -> float:
    """MacKay's re-estimation (3.92), hastened by secants. The score has an sd of `spread` × s."""
    prior, unit = cast(DefaultPrior, model.prior), spread * model.likelihood.logits_per_unit
    start, last, step = None, None, 0.0

    def step_at(t: float) -> float:
        nonlocal start, last, step
        penalty = (np.exp(t) * unit / SCORE_SD_SCALE) ** 2
        mackay, mode, drift = _reestimate(replace(model, prior=prior.at(np.exp(t))), start, penalty)
        slope = (last[1] - mackay) / (t - last[0]) if last else 1 / _FIRST_STRIDE
        step = mackay / max(slope, abs(mackay) / _LONGEST_STEP, 1e-12)
        is_short = abs(step) < (_TOLERANCE if last else _TOLERANCE**2)
        start, last = mode + step * drift, (t, mackay)
        return 0.0 if is_short else step

    return float(np.exp(bracketed_root(step_at, np.log(_FIRST_SCORE_SD / unit), -50, 50) + step))


def _reestimate(
    model: Regression, start: Array | None, penalty: float
) -> tuple[float, Array, Array]:
    """MacKay's step in ln s, which is zero at the best scale; the mode, and its slope in ln s."""
    mode = model.quick_mode() if start is None else find_mode(model, start, _MODE_TOLERANCE)
    prior, q = cast(DefaultPrior, model.prior), gaussian_at(mode, model.names)[0]

    def whitened(steps: Array) -> Array:
        by_score = steps.reshape(len(steps), model.score_count, -1)[..., : len(prior.sds)]
        return (prior.unmixed(by_score) / prior.sds)[..., prior.scaled].reshape(len(steps), -1)

    # A mean that all classes share drops out of their contrasts.
    gap = q.centre[: len(prior.sds)] - prior.mean if model.score_count == 1 else q.centre
    (u,), root = whitened(gap[None]), whitened(q.root.T)
    well_determined = len(u) - np.vdot(root, root)  # γ (3.91)
    drift = 2 * root @ u
    # MacKay holds the curvature fixed. Here it changes as the mode drifts.
    flattening = drift @ whitened_offset(model, q)
    rise, fall = u @ u + 1 + max(flattening, 0), well_determined + penalty - min(flattening, 0)
    return np.log(rise / fall) / 2, q.centre, q.root @ drift


def _score_sd(model: Regression, prior: DefaultPrior) -> float:
    """The root mean square, over the rows and the prior, of the scaled coefficients' scores."""
    first, root = int(model.design.intercept), prior.root()
    if root.ndim == 1 and not isinstance(model.design, CentredDesign):
        # Each column of Φ has a mean square of 1.
        return float(np.linalg.norm(root[prior.scaled]))
    root = root if root.ndim == 2 else sparse.diags_array(root, format="csr")
    slopes = sparse.diags_array(1.0 * (np.arange(len(prior.sds)) >= first)) @ root[:, prior.scaled]
    design = model.design

    def sums(block: Rows) -> tuple[float, float]:
        scores = design.matrix(block.X) @ slopes
        return block.weights @ np.vecdot(scores, scores), block.weights.sum()

    total, weight = model.rows.total(sums, made=design.width, least=64)
    return float(np.sqrt(total / weight))


def _reduced(full: Regression, prior: DefaultPrior) -> Regression:
    """A model with about as many weights as rows, and the evidence of `full` at every scale.

    Only the rows' inner products under the prior matter, so any features that have them serve.
    """
    rows, root = full.rows.take(slice(None)), prior.root()
    psi = full.design.matrix(rows.X)
    offset = rows.add_offset(psi @ prior.mean) if full.score_count == 1 else None
    psi = np.multiply(psi, root, out=psi) if root.ndim == 1 else psi @ root
    fixed = psi[:, ~prior.scaled]
    psi[:, ~prior.scaled] = 0.0
    variances, axes = linalg.eigh(psi @ psi.T)
    features = np.hstack([fixed, axes * np.sqrt(variances.clip(min=0))])
    count = features.shape[1]
    scaled = np.arange(count) >= fixed.shape[1]
    unit = replace(prior, mean=np.zeros(count), sds=np.ones(count), mixing=None, scaled=scaled)
    reduced = Rows(features, rows.labels, rows.weights, offset)
    return replace(full, prior=unit, design=plain_design(count), rows=reduced)
