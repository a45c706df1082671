"""What classifiers with a likelihood share: model, inference and predictive as separate choices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import labelling_rows, listing
from bayeslin._util.progress import reporting
from bayeslin._util.threads import threads_for
from bayeslin.classifiers.base import SET_BY_FIT, Classifier
from bayeslin.classifiers.internals import FitState, PriorScales, Specification
from bayeslin.classifiers.outcomes import with_labels
from bayeslin.data.columns import TableLike, as_given, row_labels
from bayeslin.data.design import feature_names
from bayeslin.data.matrices import is_dask
from bayeslin.data.training import (
    Training,
    batch_classes,
    check_order,
    read_batch,
    refuse_no_labels,
)
from bayeslin.inference.base import Fit, Method, choose_method
from bayeslin.inference.diagnostics import warn_if_untrusted
from bayeslin.inference.model import Description, twin_of
from bayeslin.inference.posterior import Posterior, SampledPosterior, check_prob
from bayeslin.inference.predictor import Predictor
from bayeslin.inference.tree import Contents, refuse_too_many_rows


class ProbabilisticClassifier(Classifier):
    """A classifier with a likelihood, and so with a posterior and probabilities.

    A subclass names its `_methods` and turns training data into a description.
    """

    _methods: ClassVar[tuple[type[Method], ...]]
    # Whether, under its settings, the posterior can serve as a prior.
    _learns_in_batches: Any = False

    inference: Any
    prior: Any
    predictive: str
    random_state: Seed
    _method: Method = SET_BY_FIT
    _predictor: Predictor = SET_BY_FIT
    _log_evidence: float | None = SET_BY_FIT

    def _offered(self) -> tuple[tuple[type[Method], ...], str]:
        """The methods for the model that these settings specify, and its name in a message."""
        return self._methods, type(self).__name__

    def _chosen_method(self) -> Method:
        method = choose_method(self.inference, *self._offered())
        _check_predictive(self.predictive, ("plugin", "probit", "integral"), method)
        return method

    def _describe(self, training: Training) -> Description:
        raise NotImplementedError

    def fit(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Find the posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels. By default, a formula's left side.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of w counts as w identical rows.

        Returns
        -------
        self
            The fitted classifier.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> bl.LogisticRegression().fit(X, y).converged_
        True
        """
        method, label = self._chosen_method(), f"{type(self).__name__}: fitting"
        # NUTS reports its own progress.
        with nullcontext() if self._infers_by("nuts") else reporting(label):
            training = self._read_training(*with_labels(self, X, y, sample_weight))
            with threads_for((len(training.rows), self._weight_count(training))):
                with labelling_rows(row_labels(X)):
                    description = self._describe(training)
                description, fit = self._infer(method, description, training)
                self._keep(fit.method or method, description, fit)
        self._note_weights(y, sample_weight, continued=False)
        self._remember(training)
        if isinstance(fit.posterior, SampledPosterior):
            passes = warn_if_untrusted(cast(SampledPosterior, self.posterior_))
            self.converged_ = passes and fit.converged
        return self

    def _infer(self, method: Method, model: Any, training: Training) -> tuple[Description, Fit]:
        """The fit, after the description in whose coordinates it is."""
        return model, model.fit_by(method, self.random_state)

    def _weight_count(self, training: Training) -> int:
        """Roughly, and before the model is made."""
        return len(feature_names(training.columns)) * (len(training.classes) - 1)

    @available_if(lambda self: self._learns_in_batches)
    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of rows: the posterior so far is their prior.

        The first batch, or an earlier `fit`, fixes the columns, the classes and the prior's kind.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The batch's rows.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every class, if the first batch may lack one.
        sample_weight : as in fit

        Returns
        -------
        self
            The classifier, fitted to all batches so far.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.GaussianClassifier().partial_fit(X[::2], y[::2])
        >>> fit.partial_fit(X[1::2], y[1::2]).means_.round().ravel().tolist()
        [72.0, 64.0]
        """
        method, fitted = self._chosen_method(), hasattr(self, "classes_")
        if is_dask(X):
            raise ValueError("partial_fit takes a batch in memory. Pass a Dask collection to fit.")
        if fitted and (
            self._log_evidence is None if method.is_choice else self._method.name != method.name
        ):
            raise ValueError(
                f"This fit was made by inference={self._method.name!r}, so partial_fit cannot "
                f"continue it by {method.name!r}. Call fit, or start from a clone."
            )
        with reporting(f"{type(self).__name__}: fitting"):
            X, labels, weights = with_labels(self, X, y, sample_weight, training=False)
            columns = self._columns if fitted else self._learn_columns(X, weights, in_batches=True)
            classes = batch_classes(classes, self.classes_ if fitted else None)
            batch = read_batch(X, labels, weights, columns, classes, self._fits_sparse)
            check_order(labels, batch.classes, self._models_one_class)
            description = self._continued(batch) if fitted else self._describe(batch)
            description, fit = self._infer(method, description, batch)
        if fitted:
            # p(all rows) = p(earlier rows) p(these | earlier rows).
            total = self.log_evidence_ + cast(float, fit.log_evidence)
            fit = replace(fit, log_evidence=total, converged=fit.converged and self.converged_)
        self._keep(fit.method or method, description, fit)
        self._note_weights(y, sample_weight, continued=fitted)
        self._remember(batch)
        return self

    def _continued(self, batch: Training) -> Description:
        """The fitted model on these rows alone, with its posterior as the prior."""
        raise NotImplementedError

    def _note_weights(self, y: object, sample_weight: ArrayLike | None, continued: bool) -> None:
        """For a classifier that needs to know how its rows were weighted."""

    def _infers_by(self, *names: str) -> bool:
        """Whether `inference` is one of these. It has not been checked yet."""
        name = self.inference.name if isinstance(self.inference, Method) else self.inference
        return isinstance(name, str) and name in names

    def _keep(self, method: Method, description: Any, fit: Fit) -> None:
        predictor = description.predictor(fit.posterior)
        _check_predictive(self.predictive, predictor.allowed_predictives, method)
        self._method = method
        self._choice = fit.choice
        self._predictor = predictor
        self._log_evidence = fit.log_evidence
        self._setup_seconds = fit.setup_seconds
        self.converged_ = fit.converged
        self.n_iter_ = fit.iterations

    def predict(self, X: TableLike) -> Array:
        predictive, fit, classes = self._chosen_predictive(), self._predictor, self.classes_
        return self._answers(X, lambda rows: classes[fit.likeliest(rows, predictive)], classes)

    @contextmanager
    def _predicting(self, X: TableLike) -> Iterator[None]:
        """Messages name X's rows by their labels, and long work shows its progress."""
        with labelling_rows(row_labels(X)), reporting(f"{type(self).__name__}: predicting"):
            yield

    def _answers(
        self, X: TableLike, answer: Callable[[Array], Array], like: Array | None = None
    ) -> Any:
        """`answer` to X's numbers. For Dask it is lazy, with rows as in `like`, or by class."""
        if is_dask(X):
            from bayeslin.data.partitions import by_partition

            # From a copy, which a later fit does not change.
            like = np.empty((0, len(self.classes_))) if like is None else like
            return by_partition(partial(copy(self)._answers, answer=answer), X, like)
        values = self._read(X)
        with self._predicting(X):
            return answer(values)

    def predict_proba(self, X: TableLike, predictive: str | None = None) -> Array:
        """The probability of each class, p(Cₖ | x).

        Parameters
        ----------
        X : as in predict
        predictive : {"auto", "plugin", "probit", "integral"}, default=None
            How the posterior becomes a probability. None takes the constructor's.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> fit.predict_proba(X[:1]).round(2).tolist()
        [[0.1, 0.9]]
        """
        log_proba = self.predict_log_proba(X, predictive)
        return np.exp(log_proba, out=None if is_dask(X) else log_proba)

    def predict_log_proba(self, X: TableLike, predictive: str | None = None) -> Array:
        """The log probability of each class, ln p(Cₖ | x).

        Parameters
        ----------
        X, predictive : as in predict_proba

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> fit.predict_log_proba(X[:1]).round(2).tolist()
        [[-2.27, -0.11]]
        """
        predictive = self._chosen_predictive(predictive)
        return self._answers(X, partial(self._predictor.log_proba, predictive=predictive))

    def decision_function(self, X: TableLike) -> Array:
        """The log odds of the second class or, past two classes, the log probabilities.

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Scores from the same predictive as `predict_proba`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> fit.decision_function(X[:2]).round(1).tolist()
        [2.2, 1.6]
        """
        log_proba = self.predict_log_proba(X)
        return log_proba[:, 1] - log_proba[:, 0] if len(self.classes_) == 2 else log_proba

    def predict_interval(self, X: TableLike, prob: float = 0.95) -> tuple[Array, Array]:
        """The central posterior interval of each class's probability.

        Parameters
        ----------
        X : as in predict
        prob : float, default=0.95
            The posterior probability that each interval holds.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples, n_classes)
            The intervals' ends.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> lower, upper = fit.predict_interval(X[:1])
        >>> lower.round(2).tolist(), upper.round(2).tolist()
        ([[0.0, 0.51]], [[0.49, 1.0]])
        """
        check_prob(prob)
        fit, like = self._predictor, np.empty((0, 2, len(self.classes_)))
        ends = self._answers(X, lambda rows: np.stack(fit.interval(rows, prob), 1), like)
        return ends[:, 0], ends[:, 1]

    def _chosen_predictive(self, predictive: str | None = None) -> str:
        chosen = self.predictive if predictive is None else predictive
        _check_predictive(chosen, self._predictor.allowed_predictives, self._method)
        if chosen == "auto":
            return "plugin" if self._method.is_point else "integral"
        return chosen

    @property
    def posterior_(self) -> Posterior:
        """The posterior over the parameters, in the user's units.

        Returns
        -------
        Posterior
            It has `names`, `mean`, `sd`, `cov`, `quantile(levels)`, `interval(prob)` and
            `sample(n)`. `source` says what an approximation's `sample` draws from.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> fit.posterior_.names.tolist(), fit.posterior_.sd.round(1).tolist()
        (['intercept', 'temperature'], [7.4, 0.1])
        """
        return self._predictor.posterior

    @property
    def inference_(self) -> str:
        """The method that made the fit: under a regression's "auto", the one that it chose.

        Returns
        -------
        str
            A value of `inference`. `summary().attrs["choice"]` says why it was chosen.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> bl.LogisticRegression().fit(X, y).inference_
        'skew_ep'
        """
        return self._method.name

    @property
    def coef_(self) -> Array:
        """The slopes of the plug-in scores. A boundary that is not linear has none.

        Returns
        -------
        ndarray of shape (1, n_features) or (n_classes, n_features)
            With two classes, the one row is for the second. A regression has a column for
            each level of a category but its first.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> fit.coef_.round(2).tolist()
        [[-0.25]]
        """
        return self._boundary()[0]

    @property
    def intercept_(self) -> Array:
        """The plug-in scores at x = 0. A boundary that is not linear has none.

        Returns
        -------
        ndarray of shape (1,) or (n_classes,)
            One for each row of `coef_`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> fit.intercept_.round().tolist()
        [17.0]
        """
        return self._boundary()[1]

    def _boundary(self) -> tuple[Array, Array]:
        if (boundary := self._predictor.boundary()) is None:
            raise AttributeError("This boundary is not linear in x: it has no coef_ or intercept_.")
        return boundary

    @property
    def log_evidence_(self) -> float:
        """The log marginal likelihood. Point estimates and NUTS give none.

        Returns
        -------
        float
            ln p(y | X) for a regression, and ln p(X, y) for a generative classifier. For
            counts it is that of the single trials, without the binomial coefficients.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> round(fit.log_evidence_, 1)
        -13.9
        """
        if self._log_evidence is None:
            raise AttributeError(
                f"inference={self._method.name!r} gives no evidence. "
                f"Refit with inference={self._methods[0].name!r} for log_evidence_."
            )
        return self._log_evidence

    def summary(self) -> pd.DataFrame:
        """A table of the posterior, with a row per parameter.

        Returns
        -------
        DataFrame
            The mean, sd and central 95% interval, with diagnostics under a sampler. For a
            regression on two classes, `columns.name` and `attrs["modelled_class"]` name the class
            whose probability is modelled. `attrs["choice"]` says what "auto" chose, and why.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> table = fit.summary()
        >>> table.columns.name, table.columns.tolist()
        ('P(damaged)', ['mean', 'sd', '2.5%', '97.5%'])
        """
        posterior = self.posterior_
        lower, upper = posterior.quantile([0.025, 0.975])
        table = pd.DataFrame(
            {"mean": posterior.mean, "sd": posterior.sd, "2.5%": lower, "97.5%": upper},
            index=pd.Index(posterior.names, name="parameter"),
        )
        if isinstance(posterior, SampledPosterior):
            table = table.assign(**posterior.chain_table)
        if health := posterior.health():
            table = table.assign(**health.columns)
            table.attrs["diagnostics"] = str(health)
        if self._choice:
            table.attrs.update(inference=self.inference_, choice=self._choice)
        return self._headed(table)

    def _headed(self, table: pd.DataFrame) -> pd.DataFrame:
        if self._models_one_class and len(self.classes_) == 2:
            modelled = self.classes_.tolist()[1]
            table.columns.name = f"P({modelled})"
            table.attrs["modelled_class"] = modelled
        return table

    def to_arviz(
        self,
        X: TableLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Any:
        """The fit's draws for ArviZ and PyMC: NUTS's chains, or 4 × 1,000 independent draws.

        An approximation's draws are not the posterior's, as the tree's `attrs` say. For its
        leave-one-out score, use `bayeslin.loo`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), default=None
            The training rows. Others are refused, and so are over 10⁸ rows times draws.
        y : array-like of shape (n_samples,), default=None
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights in the fit, by which `log_likelihood` is multiplied.

        Returns
        -------
        xarray.DataTree
            `posterior` holds the parameters of `posterior_`, as `w` for a regression and else as
            `theta`, and the free variables of `to_pymc`. Given the data, there are also
            `observed_data`, `log_likelihood`, `log_prior` and `posterior_predictive`.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> fit = bl.LogisticRegression().fit(X, y)
        >>> tree = fit.to_arviz(X, y)
        >>> sorted(tree["posterior"].data_vars), tree["log_likelihood"]["y"].shape
        (['beta', 'w'], (4, 1000, 23))
        """
        method, data = self._method, None
        if X is not None:
            data = with_labels(self, X, y, sample_weight)
            refuse_no_labels(data[1], "to_arviz")
            refuse_too_many_rows(as_given(data[0]).shape[0], self.posterior_)
        elif y is not None or sample_weight is not None:
            raise ValueError("to_arviz takes y and sample_weight only together with X.")
        return self._tree(data).to_tree(method)

    def _tree(self, data: tuple[Any, Any, Any] | None) -> Contents:
        """The contents of `to_arviz`. Any X, y and weights but those of training are refused."""
        raise NotImplementedError

    def to_pymc(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        """This model and prior on these data, written in PyMC. It needs no fit.

        Parameters
        ----------
        X, y, sample_weight : as in fit

        Returns
        -------
        pymc.Model
            Its observed variable `y` holds each label's place among the sorted classes. A
            regression's data `X` are in the user's units, with ones for the intercept.

        Examples
        --------
        >>> import bayeslin as bl
        >>> X, y = bl.datasets.load("challenger")
        >>> model = bl.LogisticRegression().to_pymc(X, y)
        >>> [variable.name for variable in model.free_RVs + model.observed_RVs]
        ['beta', 'y']
        """
        description = self._describe(self._read_training(*with_labels(self, X, y, sample_weight)))
        if hasattr(self, "classes_"):
            return self._fitted_twin(description)
        return twin_of(description).model(description)

    def _fitted_twin(self, description: Any) -> Any:
        """The twin on new rows, with its variables on the scales that this fit's tree has."""
        return twin_of(description).model(description)

    def __bayeslin_model__(self) -> Specification:
        methods, _ = self._offered()
        return Specification(methods, self._read_training, self._describe, self._prior_scales)

    def __bayeslin_fit__(self) -> FitState:
        return FitState(
            method=self._method,
            predictor=self._predictor,
            predictive=self._chosen_predictive(),
            converged=self.converged_,
            iterations=self.n_iter_,
            log_evidence=self._log_evidence,
            bic=None,
            setup_seconds=self._setup_seconds,
            read=self._read,
            choice=self._choice,
        )

    def _prior_scales(self, description: Any) -> PriorScales:
        raise ValueError(
            f"over='prior_scale' is for regression, and {type(self).__name__}'s prior has no "
            "single scale. Use over='rows'."
        )


def _check_predictive(chosen: object, offered: tuple[str, ...], method: Method) -> None:
    choices = ("auto", *offered)
    if not (isinstance(chosen, str) and chosen in choices):
        raise ValueError(
            f"There is no predictive={chosen!r} for this model under inference={method.name!r}. "
            f"Choose from {listing(choices)}."
        )
