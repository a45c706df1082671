"""A fingerprint of the training data, so that `check` can refuse other data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.data.design import Design, feature_names
from bayeslin.data.rows import Rows
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.model import Regression


@dataclass(frozen=True, eq=False)
class FittedData(Stored):
    """Each class's total weight, and ln p(t | w) at the posterior mean."""

    class_totals: Array
    log_likelihood: float

    @classmethod
    def of(cls, model: Regression, method: Method, fit: Fit) -> Self:
        q = fit.posterior
        if isinstance(method, Laplace) and isinstance(q, GaussianPosterior):
            # The evidence (4.135) holds the density at the mode, which saves a pass over the rows.
            # Laplace's root is triangular.
            volume = model.size / 2 * np.log(2 * np.pi) + np.log(np.diag(q.root)).sum()
            log_likelihood = fit.log_evidence - volume - model.log_prior(q.mean)
        else:
            log_likelihood = model.log_likelihood(q.mean)
        return cls(model.rows.class_totals(len(model.classes)), float(log_likelihood))

    def difference(self, model: Regression, mean: Array) -> str | None:
        """How `model`'s rows differ from the remembered ones, if they do. Order does not matter."""
        totals = model.rows.class_totals(len(model.classes))
        if not np.allclose(totals, self.class_totals, rtol=1e-9, atol=0):
            return (
                f"their classes hold {_in_words(totals)} rows, counting sample_weight, and the "
                f"fit's held {_in_words(self.class_totals)}"
            )
        if not np.isclose(model.log_likelihood(mean), self.log_likelihood, rtol=1e-9, atol=1e-6):
            return "the fit gives their labels another likelihood"
        if not _has_its_moments(model.in_full.design, model.in_full.rows):
            return "their columns have other means or spreads"
        return None


def _has_its_moments(known: Design, rows: Rows) -> bool:
    kept = np.isin(np.arange(len(feature_names(known.columns))), known.kept)
    found = Design.learn(known.columns, rows, known.intercept, kept)
    if not np.array_equal(known.kept, found.kept):
        return False
    rounding = 1e-8 * known.scale + 1e-13 * abs(known.centre)
    gaps = np.maximum(abs(known.centre - found.centre), abs(known.scale - found.scale))
    return bool((gaps <= rounding).all())


def _in_words(totals: Array) -> str:
    return ", ".join(f"{total:.10g}" for total in totals)
