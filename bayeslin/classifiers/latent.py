"""What the regressions and the Gaussian process share: they are one latent Gaussian model."""

from typing import Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from bayeslin._util.arrays import Array
from bayeslin.classifiers.internals import FitState
from bayeslin.classifiers.reporting import ReportsAverages
from bayeslin.data.columns import TableLike
from bayeslin.data.rows import Rows
from bayeslin.data.sample import Sample, needing_training_data
from bayeslin.data.training import Training
from bayeslin.inference.tree import Contents
from bayeslin.likelihoods.cloglog import Cloglog
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit

LINKS = {"logistic": Logistic(), "probit": Probit(), "cloglog": Cloglog()}


class LatentClassifier(ReportsAverages):
    """A fit keeps enough to build its model again on some rows, and to know its own rows."""

    _models_one_class = True
    _is_binary: ClassVar[bool] = False

    def _check_classes(self, training: Training) -> None:
        if self._is_binary and (count := len(training.classes)) > 2:
            name = type(self).__name__
            raise ValueError(
                f"Only binary classification is supported by {name}, and y has {count} "
                f"classes. Use OneVsRest({name}()), or LogisticRegression for softmax."
            )

    def _model_on(self, rows: Rows) -> Any:
        raise NotImplementedError

    def _difference(self, model: Any) -> str | None:
        """How the rows of a `_model_on` differ from the training rows, if they do."""
        raise NotImplementedError

    def _tree_on(self, data: tuple[Any, Array] | None) -> Contents:
        """`data` is the `_model_on` the training rows, and their positions in the user's X."""
        raise NotImplementedError

    def _tree(
        self, X: TableLike | None, y: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> Contents:
        if X is None:
            return self._tree_on(None)
        if self.__bayeslin_fit__().difference is None:
            raise ValueError(
                "to_arviz needs a fit to all the rows at once. Use fit, not partial_fit."
            )
        with needing_training_data("to_arviz"):
            sample = Sample.read(X, y, sample_weight)
            rows = Rows(self._read(sample.X), sample.codes(self.classes_), sample.weights)
            if found := self._difference(model := self._model_on(rows)):
                raise ValueError(f"These differ: {found}.")
        return self._tree_on((model, sample.positions))

    def __bayeslin_fit__(self) -> FitState:
        state = super().__bayeslin_fit__()
        return state._replace(model_on=self._model_on, difference=self._difference)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self._is_binary
        return tags
