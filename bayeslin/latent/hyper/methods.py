"""What only a model with sds has: quadrature, and its own judgement of skew EP."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._util.arrays import Seed
from bayeslin.inference.auto import Assessment
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.disclosure import MarginalSkewness, kept_skewness
from bayeslin.inference.ep_steps import PER_BOUNDARY, Figures, by_worst, left_by_skew
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.tolerances import shares_of
from bayeslin.latent.hyper.nested import REMEDY

# The share of what the skew changes in a probability that is left as error. It is larger than in a
# plain regression, since a small group or a smooth's lone row is far from Gaussian at a large sd.
_LEFT_OF_PROBABILITIES = 0.8


@dataclass(frozen=True)
class Quadrature(Method):
    """Laplace's method for the coefficients, with the effects by Gauss–Hermite quadrature."""

    name = "quadrature"
    merit = "Quadrature follows the true shape of each group's effect, however few its rows."

    @classmethod
    def obstacle(cls, description: Any) -> str | None:
        widths = [len(group.term_names) for group in description.design.columns.groups]
        return None if widths == [1] else "group effects of one factor with one term"

    def fit(self, description: Any, random_state: Seed) -> Fit:
        if obstacle := self.obstacle(description):
            raise NotApplicableError(
                f"inference='quadrature' needs {obstacle}. Use inference='auto'."
            )
        return description.by_laplace(quadrature=True).fit()


@dataclass(eq=False)
class SkewEPStep:
    model: Any

    def fit(self) -> Fit:
        self._run = run = self.model.by_ep()
        if fault := run.fault:
            # A sampler takes over where one is affordable. If not, this is what the user is told.
            raise NotApplicableError(f"{fault}, and sampling would take minutes. {REMEDY}")
        at = run.central
        kept = kept_skewness(at, self.model.in_full)
        # Unless it has lost some of the skew, what is kept is the summed tensor itself.
        is_whole = not isinstance(kept, MarginalSkewness)
        whole = replace(at.corrected, skewness=kept) if is_whole else at.corrected.without_rows()
        self._next = run.reweighted(posterior := run.posterior(whole))
        return run.as_fit(replace(posterior, skewness=kept, error=posterior.mean - self._next.mean))

    def assess(self, fit: Fit) -> Assessment:
        model, run, at = self.model, self._run, self._run.central
        X, totals = at.least_certain(model.rows.X), model.rows.class_totals(len(model.classes))

        def figures(posterior: Posterior) -> Figures:
            found = model.predictor(posterior)
            return Figures.of(found.compared, found.log_proba(X, "integral"))

        own, plain = figures(fit.posterior), figures(run.posterior())
        following = figures(self._next)
        shares = at.correction.inflation, _LEFT_OF_PROBABILITIES
        gaps = left_by_skew(own.gaps(plain), own.gaps(following), *shares)
        of_empty = PER_BOUNDARY * (totals == 0).sum() * (at.correction.inflation - 1)
        errors = own.in_tolerances(gaps, totals, of_empty + run.error + at.error)
        in_order = np.argsort(getattr(model.likelihood, "ranks", (0, 1)))
        errors["a probability"] += at.unkept_skew(shares_of(totals)[in_order])
        return by_worst(errors, most=1.0)
