"""A fitted classifier as a notebook shows it: what was fitted, how, and what was found."""

from html import escape

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from bayeslin._util.messages import listing
from bayeslin.classifiers.internals import fit_state, input_columns
from bayeslin.inference.diagnostics import diagnose, faults
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.laplace_shift import LARGE_SHIFT

MOST_ROWS = 32
MOST_COLUMNS = 12
# The "ignore" classes keep MathJax off a "$" in users' text.
_FRAME = '<div class="bayeslin-fit tex2jax_ignore mathjax_ignore">{}</div>'
_FORMATS = dict.fromkeys(["ess", "ess_bulk", "ess_tail"], "{:,.0f}".format)
_FORMATS |= {"r_hat": "{:.3f}".format, "pareto_k": "{:.2f}".format}


def fit_html(fitted: BaseEstimator) -> str:
    """An HTML fragment in the notebook's own colours, with users' text escaped."""
    classes = getattr(fitted, "order_", fitted.classes_)
    facts = {"Classes": listing(classes), "Columns": f"{fitted.n_features_in_:,}"}
    if hasattr(fitted, "posterior_"):
        if len(fitted.classes_) == 2 and not hasattr(fitted, "order_"):
            facts["Modelled"] = f"the probability of {listing(fitted.classes_[1:])}"
        facts |= _inference_facts(fitted)
        summary = fitted.summary()
        if caption := summary.attrs.get("caption"):
            facts["Reading the table"] = caption
        table = _table(summary)
    else:
        table = _table(_weights(fitted)) if hasattr(fitted, "coef_") else ""
        if hasattr(fitted, "converged_"):
            facts["Convergence"] = _convergence(fitted)
    lines = "<br>".join(f"<b>{name}:</b> {escape(fact)}" for name, fact in facts.items())
    return _FRAME.format(f"<p><code>{escape(repr(fitted))}</code></p><p>{lines}</p>{table}")


def _inference_facts(fitted: BaseEstimator) -> dict[str, str]:
    posterior = fitted.posterior_
    sampled = isinstance(posterior, SampledPosterior)
    state = fit_state(fitted)
    facts = {
        "Inference": f"{state.method.name}, with the {state.predictive} predictive",
        "Convergence": _chain_health(posterior) if sampled else _convergence(fitted),
    }
    if health := posterior.health():
        facts["Convergence"] = str(health)
    if state.choice:
        facts["Automatic choice"] = state.choice
    if hasattr(fitted, "log_evidence_"):
        # A generative model's evidence covers X too, so the two kinds cannot be compared.
        of = "ln p(X, y)" if hasattr(fitted, "predict_joint_log_proba") else "ln p(y | X)"
        relation = "=" if state.method.is_exact else "≥" if state.method.bounds_evidence else "≈"
        facts["Evidence"] = f"{of} {relation} {fitted.log_evidence_:,.2f}"
    if np.any(getattr(fitted, "estimated_shift_", 0)):
        shifts = np.abs(fitted.estimated_shift_)
        worst = f"{shifts.max():.2f} sds, for {posterior.names[shifts.argmax()]}"
        if shifts.max() > LARGE_SHIFT:
            worst += ". NOT to be trusted: see the warning from fit."
        facts["Worst estimated shift from the posterior's mean"] = worst
    return facts


def _convergence(fitted: BaseEstimator) -> str:
    if fitted.converged_:
        return "converged"
    return "NOT converged. The warning from fit gives the cause and the remedy."


def _chain_health(posterior: SampledPosterior) -> str:
    found = diagnose(posterior)
    if problems := faults(found):
        return f"NOT to be trusted: {'; '.join(problems)}."
    chains, draws = posterior.shape
    return (
        f"{chains} chains of {draws:,} draws agree, with R-hat at most {found['r_hat']:.3f}, ESS "
        f"at least {min(found['ess_bulk'], found['ess_tail']):,.0f} and no divergence"
    )


def _weights(fitted: BaseEstimator) -> pd.DataFrame:
    """A column per score: one for each class, or for the second of two."""
    names = ["intercept", *input_columns(fitted).names]
    weights = np.vstack([fitted.intercept_, fitted.coef_.T])
    return pd.DataFrame(
        weights, names, [f"weight for {k}" for k in fitted.classes_[-len(weights.T) :]]
    )


def _table(table: pd.DataFrame) -> str:
    return table.to_html(
        max_rows=MOST_ROWS,
        max_cols=MOST_COLUMNS,
        show_dimensions="truncate",
        index_names=False,
        float_format="{:.4g}".format,
        formatters=_FORMATS,
    )
