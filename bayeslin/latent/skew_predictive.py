"""Class probabilities from each row's scores, with their skew."""

from collections.abc import Callable
from dataclasses import dataclass

from bayeslin._util.arrays import Array
from bayeslin.inference.skew_posterior import SkewPosterior, SkewScores
from bayeslin.latent.predictor import RegressionPredictor, Rule


@dataclass(frozen=True, eq=False)
class SkewRegressionPredictor(RegressionPredictor):
    weights: SkewPosterior  # type: ignore[assignment]

    def _of_scores(self, formula: Callable[[SkewScores], Array]) -> Rule:
        q, skewness = self.weights.gaussian, self.weights.skewness
        mean, covariance = self.scoring.scorer(q.centre), self.scoring.covariance(q.root)
        root, features = self.design.standardiser.scorer(q.root.T), len(self.design.kept)
        return lambda u: formula(
            SkewScores(skewness, mean(u), root(u[:, :features]), covariance(u))
        )

    def _rules(self) -> dict[str, Callable[[], Rule]]:
        return {
            "plugin": self._plugin,
            "integral": lambda: self._of_scores(lambda a: a.log_proba(self.likelihood)),
        }

    def _quantiles(self, levels: Array) -> Rule:
        return self._of_scores(lambda a: a.proba_quantiles(self.likelihood, levels))

    @property
    def _scores_per_row(self) -> int:
        return 4 * self.likelihood.contrasts.shape[1] * len(self.weights.names)
