"""What people publish from a regression: odds ratios, and effects on the probability."""

from typing import Any

import pandas as pd

from bayeslin.classifiers.internals import FitState, fit_state
from bayeslin.classifiers.outcomes import trials_of
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier
from bayeslin.data.columns import TableLike, as_given
from bayeslin.inference.effects.linear_part import LinearPart
from bayeslin.inference.effects.marginal import Effects
from bayeslin.inference.effects.odds import has_odds_ratios, odds_ratios
from bayeslin.inference.posterior import check_prob


def linear_part(fit: FitState, wanted: str) -> LinearPart:
    found: Any = fit.predictor.linear_part()
    if found is None:
        raise ValueError(f"{wanted} is for regression, and this model has no coefficients.")
    return found


class ReportsEffects(ProbabilisticClassifier):
    def odds_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        """The factor by which one more unit of each feature multiplies the odds.

        Parameters
        ----------
        prob : float, default=0.95
            The posterior probability that each interval holds.

        Returns
        -------
        DataFrame
            By parameter, the `median`, the interval's `lower` and `upper` ends, and
            `prob_above_one`. The intercept's row is the odds where every feature is 0. Past two
            classes, the odds are of each class against the first.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> ratios = bl.LogisticRegression().fit(X, y).odds_ratios()
        >>> ratios.loc["temperature"].round(2).tolist()
        [0.78, 0.61, 0.93, 0.0]
        """
        check_prob(prob)
        model = linear_part(fit_state(self), "odds_ratios")
        if not has_odds_ratios(model):
            raise ValueError(
                f"The coefficients of {type(self).__name__} are not log odds. Use effects, or "
                "LogisticRegression."
            )
        return odds_ratios(model, self.posterior_, prob)

    def effects(self, X: TableLike, prob: float = 0.95) -> pd.DataFrame:
        """Average marginal effects on the probability, through every term that uses a column.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The rows to average over. If they hold the counts of a formula's left side, each
            counts once for each trial.
        prob : float, default=0.95
            The posterior probability that each interval holds.

        Returns
        -------
        DataFrame
            `mean`, `sd`, `lower` and `upper` by column or, past two classes, by class and column.
            A number has a slope. A column of two values has the difference that the greater
            makes, and `column[level]` the difference from the baseline. They come from 4,000
            draws, or from the delta method under "mle" and "map".

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> effects = bl.LogisticRegression(inference="mle").fit(X, y).effects(X)
        >>> effects.loc["temperature"].round(3).tolist()
        [-0.033, 0.009, -0.051, -0.015]
        """
        check_prob(prob)
        fit = fit_state(self)
        model, values = linear_part(fit, "effects"), fit.read(as_given(X))
        effects = Effects.of(model, values, trials_of(self, X, len(values)))
        return effects.table(self.posterior_, fit.method.is_point, prob)
