"""Gaussian process classification (§6.4.5)."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF, CompoundKernel, ConstantKernel, Kernel

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.formatting import Note
from bayeslin._util.messages import check_flag, chosen, warn
from bayeslin.classifiers.internals import Specification
from bayeslin.classifiers.latent import LINKS, LatentClassifier
from bayeslin.data.columns import Accepts, Columns, TableLike
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.inference.auto import Auto
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.importance import Importance
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.inference.tree import Contents, refuse_too_many_rows
from bayeslin.latent import auto, tree
from bayeslin.latent.hyper.inducing_checks import note_on_missed_detail, note_on_too_few_points
from bayeslin.latent.hyper.kernel_search import with_best_kernel
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.terms.default_priors import INTERCEPT_SD
from bayeslin.latent.terms.kernel.basis import (
    KernelBasis,
    has_white_noise,
    inducing_points,
    kernel_inputs,
    note_on_lost_precision,
    without_baselines,
)
from bayeslin.latent.terms.kernel.term import KernelTerm

# Time grows with the cube of the points that carry the process, and memory with their square.
MAX_POINTS = 5000
# Rows times inducing points: 4 GB of features.
MAX_CELLS = 5 * 10**8
# In logits. Where classes separate, the evidence would raise the scores' sd without end. Past this,
# held-out rows gain next to nothing, and the posterior defeats every method.
_LARGEST_SD = 20.0


class GaussianProcessClassifier(LatentClassifier):
    """Two-class classification whose score f(x) has a Gaussian process prior.

    Parameters
    ----------
    kernel : sklearn.gaussian_process.kernels.Kernel, default=None
        The covariance of the scores. By default `ConstantKernel(1) * RBF(√d)`, for d coded columns,
        plus a fixed constant, which gives the scores an intercept with a regression's prior. Its
        amplitude is at most 20², in logits.
    link : {"logistic", "probit", "cloglog"}, default="logistic"
        How a score becomes the second class's probability.
    inference : {"auto", "ep", "skew_ep", "laplace", "importance", "nuts"} or NUTS, default="auto"
        How the posterior is found. "auto" is the cheapest method that holds on these data.
    predictive : {"auto", "plugin", "probit", "integral"}, default="auto"
        How a posterior becomes a probability. "auto" is the integral.
    optimize : bool, default=True
        Whether the kernel's free parameters climb to a maximum of the evidence: Laplace's under
        "laplace", and otherwise EP's. One of your own that ends at a bound gets a warning.
    inducing : int, default=None
        The number of inducing points of a sparse approximation, whose time and memory are linear
        in the rows. Too few get a warning. Without it, the limit is 5,000 rows.
    standardize : bool, default=True
        Whether the kernel sees each coded column with mean 0 and sd 1. A category's indicators
        are also made uncorrelated, so that it does not matter which level comes first.
    random_state : int, numpy.random.Generator or None, default=None
        The seed of the methods that sample, and of `to_arviz`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels. The probability of the second is modelled.
    kernel_ : Kernel
        The kernel of the fit.
    posterior_ : Posterior
        The distribution of the training rows' scores, which are named f[0], f[1] and so on.
    log_evidence_ : float
        ln p(y | X) under `kernel_`, as the inference approximates it. Not under "nuts".
    inference_ : str
        The method that made the fit.
    converged_ : bool
        Whether the inference converged, or its draws passed their diagnostics.
    n_iter_ : int
        The number of steps, sweeps or draws that the inference took.
    n_features_in_, feature_names_in_ : as in Classifier

    See Also
    --------
    OneVsRest : For more than two classes.
    compare : Hold a fast fit against NUTS, under one kernel.

    Examples
    --------
    >>> import bayeslin as bl
    >>> import numpy as np
    >>> x = np.linspace(-3, 3, 40)[:, None]
    >>> y = (abs(x[:, 0]) < 1.5) ^ (np.arange(40) % 10 == 3)
    >>> fit = bl.GaussianProcessClassifier().fit(x, y)
    >>> fit.predict([[-2.5], [0.0], [2.5]]).tolist()
    [False, True, False]
    """

    _accepts = Accepts(categories=True)
    _is_binary = True
    _methods = (ExpectationPropagation, SkewEP, Laplace, Importance, NUTS, Auto)
    _predictor: Any

    def __init__(
        self,
        *,
        kernel: Kernel | None = None,
        link: str = "logistic",
        inference: str | Method = "auto",
        predictive: str = "auto",
        optimize: bool = True,
        inducing: int | None = None,
        standardize: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.kernel = kernel
        self.link = link
        self.inference = inference
        self.predictive = predictive
        self.optimize = optimize
        self.inducing = inducing
        self.standardize = standardize
        self.random_state = random_state

    def predict_latent(self, X: TableLike) -> tuple[Array, Array]:
        """The posterior mean and sd of each row's score f(x).

        Parameters
        ----------
        X : as in predict

        Returns
        -------
        mean, sd : ndarray of shape (n_samples,)
            Far from the training rows, they return to the intercept's, with the prior's spread.
        """
        return self._predictor.latent(self._read(X))

    @property
    def kernel_(self) -> Kernel:
        """The kernel of the fit, on the standardised columns if `standardize` is set."""
        return self._predictor.term.basis.kernel

    def _describe(self, training: Training) -> GaussianProcess:
        self._check_settings()
        self._check_classes(training)
        self._check_size(len(training.rows))
        link, rows = chosen("link", self.link, LINKS), training.rows.whole()
        design = self._design(training.columns, rows)
        inputs = kernel_inputs(design, rows.X)
        amplitude = ConstantKernel(1.0, (1e-5, (_LARGEST_SD / link.logits_per_unit) ** 2))
        default = amplitude * RBF(np.sqrt(max(inputs.shape[1], 1)))
        default += ConstantKernel((INTERCEPT_SD / link.logits_per_unit) ** 2, "fixed")
        kernel = default if self.kernel is None else clone(self.kernel)
        _check_kernel(kernel, inputs.shape[1])
        if not self.inducing and (rows.weights != 1).any() and has_white_noise(kernel, inputs):
            raise ValueError(
                "A sample_weight counts repeats of a row, but under a WhiteKernel each repeat has "
                "noise of its own, which a weight cannot stand for. Repeat the rows, or drop the "
                "WhiteKernel."
            )
        points = inducing_points(inputs, rows.weights, self.inducing) if self.inducing else None
        basis, positions = KernelBasis.of(kernel, inputs, points), np.asarray(training.positions)
        term = KernelTerm(design, basis, inputs, positions)
        model = GaussianProcess.of(term, link, training.classes, rows)
        if not (self.optimize and kernel.n_dims):
            return model
        return with_best_kernel(model, points, self._infers_by("laplace"), self.kernel is None)

    def _infer(self, method: Method, model: Any, training: Training) -> tuple[Any, Fit]:
        given = auto.ladder(model) if isinstance(method, Auto) else model
        return model, method.fit(given, self.random_state)

    def _weight_count(self, training: Training) -> int:
        self._check_settings()
        return self.inducing or len(training.rows)

    def _design(self, columns: Columns, rows: Rows) -> Design:
        design = Design.learn(columns, rows, keep_constant=True)
        if not self.standardize:
            return replace(design, centre=0 * design.centre, scale=np.ones_like(design.scale))
        # A constant column has no unit. It keeps its place, for a kernel with a length scale for
        # each column, and an infinite scale hides its values.
        varying = Design.learn(columns, rows)
        varying.warn_of_constants()
        scale = np.where(np.isin(design.kept, varying.kept), design.scale, np.inf)
        return without_baselines(replace(design, scale=scale))

    def _check_settings(self) -> None:
        if not (self.kernel is None or isinstance(self.kernel, Kernel)):
            raise ValueError(
                "kernel must be one of sklearn.gaussian_process.kernels, such as RBF(), "
                f"not {self.kernel!r}."
            )
        check_flag("optimize", self.optimize)
        check_flag("standardize", self.standardize)
        is_count = isinstance(self.inducing, Integral) and not isinstance(self.inducing, bool)
        if self.inducing is not None and not (is_count and 1 <= self.inducing <= MAX_POINTS):
            raise ValueError(
                f"inducing must be None or a whole number from 1 to {MAX_POINTS:,}, "
                f"not {self.inducing!r}."
            )

    def _check_size(self, rows: int) -> None:
        if self.inducing is None and rows > MAX_POINTS:
            raise ValueError(
                f"An exact Gaussian process takes at most {MAX_POINTS:,} rows, and X has {rows:,}. "
                "Pass inducing=200, say, for a sparse approximation."
            )
        if self.inducing and rows * self.inducing > MAX_CELLS:
            raise ValueError(
                f"On {rows:,} rows, inducing={self.inducing} would need "
                f"{8 * rows * self.inducing / 1e9:.0f} GB. Use at most {MAX_CELLS // rows:,}."
            )

    def _keep(self, method: Method, description: GaussianProcess, fit: Fit) -> None:
        super()._keep(method, description, fit)
        rows = description.rows
        self._labels, self._weights = rows.labels.copy(), rows.weights.copy()
        self._kernel_chosen_by = description.chosen_by
        for note in self._notes_on_basis(description, fit.posterior.mean):
            warn(note.text)

    def _notes_on_basis(self, model: GaussianProcess, mean: Array) -> list[Note]:
        lost = note_on_lost_precision(model.basis, model.inputs)
        if not self.inducing:
            return lost
        was_searched = self.optimize and model.basis.kernel.n_dims
        missed = note_on_missed_detail(model) if was_searched else []
        return [*lost, *missed, *note_on_too_few_points(model, mean)]

    def __bayeslin_model__(self) -> Specification:
        def same_kernel(model: GaussianProcess) -> dict[str, object]:
            return {"kernel": model.basis.kernel, "optimize": False}

        def cautions(model: GaussianProcess, fit: Any) -> list[Note]:
            return self._notes_on_basis(model, fit.predictor.weights.mean)

        return super().__bayeslin_model__()._replace(shared_settings=same_kernel, cautions=cautions)

    def _model_on(self, rows: Rows) -> GaussianProcess:
        fit, chosen_by = self._predictor, self._kernel_chosen_by
        model = GaussianProcess.of(fit.term, fit.likelihood, fit.classes, rows)
        return replace(model, chosen_by=chosen_by)

    def _difference(self, model: GaussianProcess) -> str | None:
        for what, given, fitted in (
            ("columns", kernel_inputs(model.term.design, model.given_rows.whole().X), model.inputs),
            ("labels", model.rows.labels, self._labels),
            ("weights", model.rows.weights, self._weights),
        ):
            if given.shape != fitted.shape or not np.allclose(given, fitted, 1e-9, 1e-9):
                return f"their {what} are not the fit's, row for row"
        return None

    def _tree(self, data: tuple[Any, Any, Any] | None) -> Contents:
        fit = self._predictor
        refuse_too_many_rows(len(fit.term.inputs), fit.weights)
        own = data and (self._training_model(*data)[0], fit.term.positions)
        return tree.contents(fit, tree.scores, self.random_state, own)


def _check_kernel(kernel: Kernel, columns: int) -> None:
    if isinstance(kernel, CompoundKernel):
        raise ValueError("A CompoundKernel is one kernel for each class. Pass a single kernel.")
    for setting in kernel.hyperparameters:
        if setting.name.endswith("length_scale") and setting.n_elements not in (1, columns):
            raise ValueError(
                f"The kernel has {setting.n_elements} length scales, and needs one, or one for "
                f"each coded column. X has {columns}, counting each category's indicators."
            )
