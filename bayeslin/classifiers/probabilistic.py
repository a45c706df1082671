"""What classifiers with a likelihood share: model, inference and predictive as separate choices."""

from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bayeslin.arrays import Array, Seed
from bayeslin.classifiers.base import Classifier
from bayeslin.data.batches import read_batch
from bayeslin.data.matrices import is_dask
from bayeslin.data.training import Training
from bayeslin.descriptions.base import Description
from bayeslin.inference.base import Fit, Method, choose_method
from bayeslin.inference.chains import chain_table, to_datatree, warn_if_untrusted
from bayeslin.messages import listing
from bayeslin.posterior import Posterior, SampledPosterior
from bayeslin.progress import reporting
from bayeslin.twins import twin_of


class ProbabilisticClassifier(Classifier):
    """A subclass names its `_methods` and turns training data into a description."""

    _methods: ClassVar[tuple[type[Method], ...]]
    # The variable that holds the parameters in `to_arviz()`.
    _variable: ClassVar[str] = "theta"

    inference: Any
    predictive: str
    random_state: Seed

    def _describe(self, training: Training) -> Description:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the posterior. A `sample_weight` of w counts as w identical rows."""
        method = choose_method(self.inference, self._methods, type(self).__name__)
        _check_predictive(self.predictive, method.predictives, method)
        label = f"{type(self).__name__}: fitting"
        # NUTS reports its own progress.
        with nullcontext() if self._infers_by("nuts") else reporting(label):
            training = self._read_training(X, y, sample_weight)
            description = self._describe(training)
            fit = method.fit(description, self.random_state)
            self._keep(method, description, fit)
        self._remember(training)
        if isinstance(fit.posterior, SampledPosterior):
            self.converged_ = warn_if_untrusted(cast(SampledPosterior, self.posterior_))
        return self

    @available_if(lambda self: self._learns_in_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch of rows: the posterior so far is their prior.

        The first batch, or an earlier `fit`, fixes the columns, the classes and an "auto" prior.
        If it may lack a class, name them all in `classes`.
        """
        owner = type(self).__name__
        method = choose_method(self.inference, self._methods, owner)
        _check_predictive(self.predictive, method.predictives, method)
        fitted = (self._columns, self.classes_) if hasattr(self, "classes_") else None
        if fitted and self._method.name != method.name:
            raise ValueError(
                f"This fit was made by inference={self._method.name!r}, so partial_fit cannot "
                f"continue it by {method.name!r}. Call fit, or start from a clone."
            )
        with reporting(f"{owner}: fitting"):
            batch = read_batch(
                X, y, sample_weight, classes, fitted, self._accepts, owner, self._fits_sparse
            )
            description = self._continued(batch) if fitted else self._describe(batch)
            fit = method.fit(description, self.random_state)
        if fitted:
            # p(all rows) = p(earlier rows) p(these | earlier rows).
            total = self.log_evidence_ + cast(float, fit.log_evidence)
            fit = replace(fit, log_evidence=total, converged=fit.converged and self.converged_)
        self._keep(method, description, fit)
        self._remember(batch)
        return self

    @property
    def _learns_in_batches(self) -> bool:
        """Whether, under these settings, the posterior can serve as a prior."""
        return False

    def _continued(self, batch: Training) -> Description:
        """The fitted model on these rows alone, with its posterior as the prior."""
        raise NotImplementedError

    def _infers_by(self, *names: str) -> bool:
        """Whether `inference` is one of these. It has not been checked yet."""
        name = self.inference.name if isinstance(self.inference, Method) else self.inference
        return isinstance(name, str) and name in names

    def _keep(self, method: Method, description: Any, fit: Fit) -> None:
        predictor = description.predictor(fit.posterior)
        _check_predictive(self.predictive, predictor.predictives, method)
        self._method = method
        self._predictor = predictor
        self._log_evidence = fit.log_evidence
        self._setup_seconds = fit.setup_seconds
        self.converged_ = fit.converged
        self.n_iter_ = fit.iterations

    def predict(self, X: Any) -> Array:
        """The label of the likeliest class for each row."""
        if is_dask(X):
            return self._lazily(self._frozen().predict, X, self.classes_)
        return super().predict(X)

    def _frozen(self) -> Self:
        """A copy for Dask to predict from later, which refitting this one does not change."""
        check_is_fitted(self)
        return copy(self)

    def predict_log_proba(self, X: Any, predictive: str | None = None) -> Array:
        """ln p(Cₖ | x), a column per class. `predictive` overrides the constructor's."""
        if is_dask(X):
            return self._lazily(partial(self._frozen().predict_log_proba, predictive=predictive), X)
        values = self._read(X)
        return self._predictor.log_proba(values, self._chosen_predictive(predictive))

    def predict_proba(self, X: Any, predictive: str | None = None) -> Array:
        """p(Cₖ | x), a column per class. `predictive` overrides the constructor's."""
        log_proba = self.predict_log_proba(X, predictive)
        return np.exp(log_proba, out=None if is_dask(X) else log_proba)

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second class or, past two classes, the log probabilities."""
        log_proba = self.predict_log_proba(X)
        return log_proba[:, 1] - log_proba[:, 0] if len(self.classes_) == 2 else log_proba

    def predict_interval(self, X: Any, prob: float = 0.95) -> tuple[Array, Array]:
        """`(lower, upper)`: the central posterior interval of each class's probability."""
        if not (isinstance(prob, Real) and 0 < prob < 1):
            raise ValueError(f"prob must lie between 0 and 1, not {prob!r}.")
        if is_dask(X):
            fit, like = self._frozen(), np.empty((0, 2, len(self.classes_)))
            ends = self._lazily(lambda rows: np.stack(fit.predict_interval(rows, prob), 1), X, like)
            return ends[:, 0], ends[:, 1]
        values = self._read(X)
        return self._predictor.interval(values, prob)

    def _chosen_predictive(self, predictive: str | None = None) -> str:
        chosen = self.predictive if predictive is None else predictive
        _check_predictive(chosen, self._predictor.predictives, self._method)
        if chosen == "auto":
            return "plugin" if self._method.is_point else "integral"
        return chosen

    @property
    def posterior_(self) -> Posterior:
        check_is_fitted(self)
        return self._predictor.posterior

    @property
    def coef_(self) -> Array:
        return self._boundary()[0]

    @property
    def intercept_(self) -> Array:
        return self._boundary()[1]

    def _boundary(self) -> tuple[Array, Array]:
        check_is_fitted(self)
        boundary = self._predictor.boundary()
        if boundary is None:
            raise AttributeError("This boundary is not linear in x: it has no coef_ or intercept_.")
        return boundary

    @property
    def log_evidence_(self) -> float:
        check_is_fitted(self)
        if self._log_evidence is None:
            raise AttributeError(
                f"inference={self._method.name!r} gives no evidence. "
                f"Refit with inference={self._methods[0].name!r} for log_evidence_."
            )
        return self._log_evidence

    def summary(self) -> pd.DataFrame:
        """A row per parameter: mean, sd and 95% interval, with diagnostics under NUTS."""
        posterior = self.posterior_
        lower, upper = posterior.quantile([0.025, 0.975])
        table = pd.DataFrame(
            {"mean": posterior.mean, "sd": posterior.sd, "2.5%": lower, "97.5%": upper},
            index=pd.Index(posterior.names, name="parameter"),
        )
        if isinstance(posterior, SampledPosterior):
            table = table.assign(**chain_table(posterior))
        return table

    def to_arviz(self) -> Any:
        """An `xarray.DataTree`: NUTS's chains, or one chain of 4,000 independent draws."""
        return to_datatree(self.posterior_, self._variable, self.random_state)

    def to_pymc(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """This model and prior on these data as a `pymc.Model`. It needs no fit."""
        description = self._describe(self._read_training(X, y, sample_weight))
        return twin_of(description).model(description)


def _check_predictive(chosen: object, offered: tuple[str, ...], method: Method) -> None:
    choices = ("auto", *offered)
    if not (isinstance(chosen, str) and chosen in choices):
        raise ValueError(
            f"There is no predictive={chosen!r} for this model under inference={method.name!r}. "
            f"Choose from {listing(choices)}."
        )
