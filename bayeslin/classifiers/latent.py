"""What the regressions and the Gaussian process share: they are one latent Gaussian model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logit

from bayeslin._util.arrays import Array
from bayeslin._util.captioned import captioned
from bayeslin._util.formatting import capital
from bayeslin._util.messages import check_count, chosen
from bayeslin.classifiers.averaging import By, Reader, Weights, by_stratum, weights_for
from bayeslin.classifiers.internals import FitState
from bayeslin.classifiers.outcomes import has_counts, with_labels
from bayeslin.classifiers.probabilistic import ProbabilisticClassifier
from bayeslin.data.columns import TableLike, named_table
from bayeslin.data.matrices import is_dask
from bayeslin.data.rows import Rows
from bayeslin.data.sample import Sample, needing_training_data
from bayeslin.data.training import Training
from bayeslin.inference.effects.averages import Strata, mean_probabilities
from bayeslin.inference.effects.draws import DRAWS, LOG, LOGIT, PLAIN, Draws
from bayeslin.inference.effects.marginal import Effects, changes, effect_index
from bayeslin.inference.model import twin_of
from bayeslin.inference.posterior import check_prob
from bayeslin.inference.tree import MAX_CELLS
from bayeslin.likelihoods.cloglog import Cloglog
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit

LINKS = {"logistic": Logistic(), "probit": Probit(), "cloglog": Cloglog()}
# Each takes two average probabilities to their contrast.
_CONTRASTS: dict[str, Callable[[Array, Array], Array]] = {
    "difference": np.subtract,
    "ratio": np.divide,
    "odds_ratio": lambda these, those: np.exp(logit(these) - logit(those)),
}


class LatentClassifier(ProbabilisticClassifier):
    """Joint draws of the rows' scores give what people publish: averages, contrasts and effects.

    Point estimates use the delta method. A fit keeps enough to build its model again on some rows,
    and to know its own rows.
    """

    _models_one_class = True

    # The weight that every training row had, or None if they differed.
    _common_weight: float | None

    def predict_draws(self, X: TableLike, draws: int = DRAWS, groups: str = "known") -> Any:
        """Joint draws of the rows' probabilities, for anything that is made of several rows.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The rows. Over 10⁸ draws times rows times classes are refused.
        draws : int, default=4000
            How many. A sampler's own are thinned or repeated to this number. The seed is fixed.
        groups : {"known", "new"}, default="known"
            Whether each row has its own group's effect, or the average over the population of
            groups. Under "known", the rows of one group that training lacked share a drawn effect.

        Returns
        -------
        xarray.DataArray
            Over `draw`, `row` and `class`. A DataFrame's rows keep their labels.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression(inference="mle").fit(X, y)
        >>> fit.predict_draws(X, draws=500).sel({"class": "damaged"}).shape
        (500, 23)
        """
        import xarray as xr

        check_count("draws", draws, 1)
        reader = Reader(self, X, groups)
        rows, classes = np.shape(reader.X)[0], len(self.classes_)
        if (cells := int(draws) * rows * classes) > MAX_CELLS:
            raise ValueError(
                f"{draws:,} draws of {rows:,} rows would need {8 * cells / 1e9:,.1f} GB. Take "
                "fewer draws or rows, or use average_probability or contrast, which take any."
            )
        values = reader.values()
        with self._predicting(X):
            drawn = Draws.of(self._predictor, False, reader.population, int(draws))
            found = drawn.probabilities(values, classes)
        labels = named_table(reader.X).index.to_flat_index().rename("row")
        coords = {"draw": np.arange(draws), "row": labels, "class": self.classes_}
        return xr.DataArray(found, coords, list(coords), "probability")

    def average_probability(
        self,
        X: TableLike,
        *,
        by: By = None,
        weights: Weights = None,
        groups: str = "known",
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """The weighted average of the rows' probabilities, as in post-stratification.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The rows to average over.
        by : str or list of str, default=None
            Columns of X. Each of their combinations gets its own average.
        weights : array-like, str or float, default=None
            What each row counts for, or the column that says so. By default 1, or its trials if X
            holds a formula's counts. A fit that was made with unequal weights must be told.
        groups : {"known", "new"}, default="known"
            Whether each row has its own group's effect, as in `predict_proba`, or the average
            over the population of groups.
        prob : float, default=0.95
            The posterior probability that each interval holds.

        Returns
        -------
        DataFrame
            `mean`, `sd`, `lower` and `upper`, by the columns `by` and, past two classes, by class.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression(inference="mle").fit(X, y)
        >>> fit.average_probability(X).loc["all"].round(2).tolist()
        [0.3, 0.08, 0.17, 0.48]
        """
        check_prob(prob)
        reader = Reader(self, X, groups)
        values, draws = reader.values(), reader.draws()

        def summary(strata: Strata) -> Array:
            return draws.summary(mean_probabilities(draws, strata, values), prob, LOGIT)

        return self._averaged(X, by, weights, self._by_class, summary)

    def contrast(
        self,
        X: TableLike,
        these: Mapping[Any, Any],
        those: Mapping[Any, Any],
        *,
        scale: str = "difference",
        by: By = None,
        weights: Weights = None,
        groups: str = "known",
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """The average probability with some columns set one way, against another.

        Parameters
        ----------
        X : as in average_probability
        these, those : dict
            From columns to the value that every row is given, or to a value for each row. An
            empty dict leaves the rows as they are.
        scale : {"difference", "ratio", "odds_ratio"}, default="difference"
            How the average under `these` is held against that under `those`.
        by, weights, groups, prob : as in average_probability

        Returns
        -------
        DataFrame
            `mean`, `sd`, `lower` and `upper`, by the columns `by` and, past two classes, by class.
            `by` and `weights` are read from X as it was given.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression(inference="mle").fit(X, y)
        >>> cold = fit.contrast(X, {"temperature": 60}, {"temperature": 70}, scale="ratio")
        >>> cold["mean"].round(1).tolist()
        [3.3]
        """
        check_prob(prob)
        between = chosen("scale", scale, _CONTRASTS)
        reader, sides = Reader(self, X, groups), {"these": these, "those": those}
        for name, side in sides.items():
            if not isinstance(side, Mapping):
                raise ValueError(f"{name} must be a dict from columns to values, not {side!r}.")
        values, draws = [reader.values(side, name) for name, side in sides.items()], reader.draws()

        def summary(strata: Strata) -> Array:
            both = mean_probabilities(draws, strata, *values).clip(1e-150, 1 - 1e-16)
            found = between(both[:, :, 0], both[:, :, 1])
            return draws.summary(found, prob, PLAIN if scale == "difference" else LOG)

        words = f"{capital(scale.replace('_', ' '))}: {_worded(these)} against {_worded(those)}."
        return captioned(self._averaged(X, by, weights, self._by_class, summary), words)

    def effects(
        self,
        X: TableLike,
        prob: float = 0.95,
        *,
        by: By = None,
        weights: Weights = None,
        groups: str = "known",
    ) -> pd.DataFrame:
        """Average marginal effects on the probability, through every term that uses a column.

        Parameters
        ----------
        X, prob, by, weights, groups : as in average_probability

        Returns
        -------
        DataFrame
            `mean`, `sd`, `lower` and `upper`, by the columns `by`, past two classes by class, and
            by column. A number has a slope. A column of two values has the difference that the
            greater makes, and `column[level]` the difference from the baseline. A number that a
            formula only compares, as in `I(age > 65)`, has the difference across each step.
            If it is compared with other columns, that is from its least value to its greatest.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> effects = bl.LogisticRegression(inference="mle").fit(X, y).effects(X)
        >>> effects.loc["temperature"].round(3).tolist()
        [-0.033, 0.009, -0.051, -0.015]
        """
        check_prob(prob)
        reader = Reader(self, X, groups)
        values, draws = reader.values(), reader.draws()
        found = changes(draws.predictor.design, values)

        def summary(strata: Strata) -> Array:
            return draws.summary(Effects(draws, values, strata, found).values(), prob)

        table = self._averaged(X, by, weights, effect_index(found, self.classes_), summary)
        return captioned(table, self._baselines())

    def set_params(self, **params: Any) -> Self:
        if hasattr(self, "classes_"):
            self._has_new_settings = True
        return super().set_params(**params)

    def to_pymc(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        own = None
        if hasattr(self, "classes_") and "_has_new_settings" not in vars(self):
            # On its own rows, the model is the fit's, whatever the defaults have become since.
            with suppress(ValueError):
                own = self._training_model(*with_labels(self, X, y, sample_weight))[0]
        return twin_of(own).model(own) if own else super().to_pymc(X, y, sample_weight)

    def _remember(self, training: Training) -> None:
        super()._remember(training)
        self.__dict__.pop("_has_new_settings", None)

    def _averaged(
        self, X: TableLike, by: By, weights: Weights, within: pd.Index | None, summary: Any
    ) -> pd.DataFrame:
        with self._predicting(X):
            return self._headed(by_stratum(X, by, weights_for(self, X, weights), within, summary))

    @property
    def _by_class(self) -> pd.Index | None:
        return pd.Index(self.classes_, name="class") if len(self.classes_) > 2 else None

    def _baselines(self) -> str:
        levels = [f"{name} = {level}" for name, level in self._columns.baselines.items()]
        return f"Levels are against {', '.join(levels)}." if levels else ""

    def _note_weights(self, y: object, sample_weight: ArrayLike | None, continued: bool) -> None:
        seen, weights = {1.0}, cast(Any, sample_weight)
        # Labels beside a formula of counts are its trials, whose weights X's counts give again.
        if weights is not None and not (y is not None and has_counts(self)):
            weights = weights if is_dask(weights) else np.asarray(weights, dtype=float)
            seen = {float(weights.min()), float(weights.max())}
        is_common = len(seen) == 1 and not (continued and self._common_weight not in seen)
        self._common_weight = seen.pop() if is_common else None

    def _model_on(self, rows: Rows) -> Any:
        raise NotImplementedError

    def _difference(self, model: Any) -> str | None:
        """How the rows of a `_model_on` differ from the training rows, if they do."""
        raise NotImplementedError

    def _training_model(self, X: TableLike, y: Any, sample_weight: Any) -> tuple[Any, Array]:
        """The fitted model on its own rows, and their positions in X. Other rows are refused."""
        if self.__bayeslin_fit__().difference is None:
            raise ValueError(
                "to_arviz needs a fit to all the rows at once. Use fit, not partial_fit."
            )
        with needing_training_data("to_arviz"):
            sample = Sample.read(X, y, sample_weight)
            rows = Rows(self._read(sample.X), sample.codes(self.classes_), sample.weights)
            if found := self._difference(model := self._model_on(rows)):
                raise ValueError(f"These differ: {found}.")
        return model, sample.positions

    def __bayeslin_fit__(self) -> FitState:
        state, unequal = super().__bayeslin_fit__(), self._common_weight is None
        return state._replace(
            model_on=self._model_on, difference=self._difference, unequal_weights=unequal
        )


def _worded(settings: Mapping[Any, Any]) -> str:
    each = [f"{k} as given" if np.ndim(v) else f"{k} = {v}" for k, v in settings.items()]
    return ", ".join(each) or "the rows as they are"
