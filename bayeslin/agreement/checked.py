"""Everything that a check without MCMC measured. Its text and its page are drawn from this."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bayeslin.agreement.gaps import ParameterGaps, PredictionGaps, judgements_on
from bayeslin.agreement.verdicts import Judgement, Tolerances, Verdict, overall
from bayeslin.arrays import Array
from bayeslin.messages import listing


@dataclass(frozen=True, eq=False, repr=False)
class Checked:
    """A fit against the true posterior, as importance sampling found it."""

    # The shape of the weights' tail, and where it would fall under nine seeds in ten.
    pareto_k: float
    pareto_k_range: tuple[float, float]
    ess: float
    draws: int
    # Why the verdicts are all inconclusive, if they are.
    faults: tuple[str, ...]
    # The true ln evidence and its standard error, or NaN where the weights cannot be trusted.
    log_evidence: float
    log_evidence_error: float
    tolerances: Tolerances
    method: str
    predictive: str
    # Whether medians and half 68% intervals stand in for means and sds.
    robust: bool
    _own_log_evidence: float | None
    _ep_may_help: bool
    _names: Array
    _positions: Array
    _parameters: ParameterGaps
    _predictions: Mapping[str, PredictionGaps]
    _statements: Mapping[str, str]

    @property
    def trusted(self) -> bool:
        return not self.faults

    def verdict(self, question: str, predictive: str | None = None) -> Verdict:
        """Whether the fit agrees with the truth on "coefficients", "probabilities" or "decisions".

        The default predictive is the estimator's own.
        """
        judgements = self._judgements(question, predictive)
        return overall(judgements) if self.trusted else "inconclusive"

    @property
    def coefficients(self) -> pd.DataFrame:
        """A row per parameter. `shift` is in true sds."""
        gaps = self._parameters
        columns = {
            "mean": gaps.own.centre,
            "sd": gaps.own.spread,
            "true_mean": gaps.reference.centre,
            "true_sd": gaps.reference.spread,
            "shift": gaps.shift,
            "shift_mcse": gaps.shift_error,
            "sd_ratio": gaps.sd_ratio,
            "sd_ratio_mcse": gaps.sd_ratio_error,
        }
        return pd.DataFrame(columns, index=pd.Index(self._names, name="parameter"))

    def _judgements(self, question: str, predictive: str | None = None) -> list[Judgement]:
        chosen = self.predictive if predictive in (None, "auto") else predictive
        if chosen not in self._predictions:
            raise ValueError(
                f"This fit has no predictive {chosen!r}. Choose from {listing(self._predictions)}."
            )
        return judgements_on(question, self._parameters, self._predictions[chosen], self.tolerances)
