"""An estimator, its fitted copies and the user's rows, as the subject of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin._util.source import Writer
from bayeslin.classifiers.internals import fit_state, specification
from bayeslin.classifiers.outcomes import holds_labels, row_numbers
from bayeslin.classifiers.pipelines import final_input, final_step
from bayeslin.comparison.records import SECOND_RUN, Record
from bayeslin.comparison.subject import Call, ComparedRows, Subject
from bayeslin.data.columns import TableLike
from bayeslin.data.rows import Rows
from bayeslin.data.sample import Sample
from bayeslin.inference.auto import Auto
from bayeslin.inference.base import Method
from bayeslin.inference.density import visited_modes
from bayeslin.inference.model import Description
from bayeslin.inference.modes import ModeMixture
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.tolerances import shares_of

# The heading in `statements` for rows of weight zero.
LEFT_OUT = "Left out"
# Those for labels from a formula, for its counts, and for a sample_weight on top of the counts.
OUTCOME, COUNTS, WEIGHTS = "Outcome", "Counts", "Sample weights"
TEST_WEIGHTS = "Test weights"


@dataclass(frozen=True, eq=False)
class EstimatorSubject(Subject):
    """`fits` are by label. They all read the rows alike, and `estimator` is not fitted."""

    estimator: BaseEstimator
    fits: Mapping[str, Any]
    training: Sample
    test: Sample | None
    statements: Mapping[str, str]

    @property
    def name(self) -> str:
        return type(final_step(self.estimator)).__name__

    @property
    def is_pipeline(self) -> bool:
        return isinstance(self.estimator, Pipeline)

    @property
    def fitted(self) -> Any:
        return next(iter(self.fits.values()))

    @property
    def chosen(self) -> str | None:
        if final_step(self.estimator).inference != Auto.name:
            return None
        return next((label for label in self.fits if self._is_choice(label)), None)

    def _is_choice(self, label: str) -> bool:
        return fit_state(self.fits[label]).choice is not None

    @property
    def compared(self) -> Sample:
        """The rows on which probabilities and decisions are compared."""
        return self.test or self.training

    @cached_property
    def rows(self) -> ComparedRows:
        sample, noun = self.compared, "test row" if self.test else "training row"
        shares = class_shares(self.training, classes := self.fitted.classes_)
        numbers = row_numbers(self.estimator, sample)
        return ComparedRows(noun, numbers, sample.weights, sample.y, classes, shares)

    @property
    def setting(self) -> str:
        weights = self.training.weights
        rows = fmt.counted(weights.sum(), "row")
        if (weights != 1).any():
            rows = f"{fmt.counted(len(weights), 'row')} (weighted, and counted as {rows})"
        if COUNTS in self.statements:
            rows = fmt.counted(weights.sum(), "trial")
        columns = fmt.counted(self.fitted.n_features_in_, "column")
        return f"{self.name} on {rows}, {columns} and {len(self.fitted.classes_)} classes"

    def read(self, X: TableLike) -> Array:
        """The user's rows as the fits' predictors take them."""
        return fit_state(self.fitted).read(final_input(self.fitted, X))

    def training_rows(self) -> Rows:
        sample = self.training
        return Rows(self.read(sample.X), sample.codes(self.fitted.classes_), sample.weights)

    @property
    def model(self) -> Description | None:
        """The fitted model on the training rows, where a fit can give it."""
        model_on = fit_state(self.fitted).model_on
        return model_on(self.training_rows()) if model_on else None

    def own_scale(self, record: Record) -> Posterior | None:
        shown = record.predictor.posterior
        return None if shown is record.posterior else shown

    def visited_modes(self, reference: Record) -> ModeMixture | None:
        model = self.model
        return visited_modes(model.factors(), reference.predictor.working_draws) if model else None

    def closer_methods(self) -> list[type[Method]]:
        offered, model = specification(self.estimator).methods, self.model
        return [m for m in offered if m.merit and model and m.obstacle(model) is None]

    @property
    def note_on_parameters(self) -> str | None:
        note = "These parameters belong to the features that the pipeline makes from the columns."
        return note if self.is_pipeline else None

    def cautions(self, label: str) -> list[Note]:
        model, fit = self.model, fit_state(self.fits[label])
        return specification(self.estimator).cautions(model, fit) if model else []

    def notes_on_data(self, reference: Record, misshapen: bool) -> list[Note]:
        return reference.predictor.notes_on_data(self.training_rows(), misshapen)

    def selecting(self, method: Method, predictive: str = "auto") -> str:
        """The user's classifier with another inference, always spelt out, and predictive."""
        writer, chosen = Writer(), clone(final_step(self.estimator))
        chosen.set_params(predictive=predictive)
        others = [text for text in writer.arguments(chosen) if not text.startswith("inference=")]
        arguments = ", ".join([f"inference={writer.write(method.as_argument())}", *others])
        line = f"{writer.name_of(type(chosen)) or type(chosen).__name__}({arguments})"
        return "\n".join([*writer.import_lines(), line])

    def call(self, writer: Writer, records: Mapping[str, Record], refits: bool) -> Call:
        lines = [f"estimator = {writer.write(self.estimator)}"]
        # A report cannot write these out.
        test = self.test
        in_table = test and OUTCOME in self.statements and holds_labels(self.estimator, test.X)
        given = {
            "X_test": test is not None,
            "y_test": test is not None and test.y is not None and not in_table,
            "test_weight": TEST_WEIGHTS in self.statements,
            "sample_weight": self._is_weighted,
            "quantities": any(record.quantities is not None for record in records.values()),
        }
        options = {name: name for name in given if given[name]}
        data = ["X"] if OUTCOME in self.statements else ["X", "y"]
        needed = [*data, *options]
        if refits:
            if methods := self._methods_argument(records):
                options = {"methods": writer.write(methods)} | options
        else:
            path, step = "", self.estimator
            while isinstance(step, Pipeline):
                path, step = f"{path}{step.steps[-1][0]}__", step.steps[-1][1]
            weights = f", {path}sample_weight=sample_weight" if self._is_weighted else ""
            lines.append(f"estimator.fit({', '.join(data)}{weights})")
        return Call(lines, ["estimator", *data], options, needed)

    def _methods_argument(self, records: Mapping[str, Record]) -> object:
        """The `methods` of a comparison that makes these records."""
        if self.chosen and self.chosen in (records[self.chosen].method.name, SECOND_RUN):
            # The choice goes by its own name only where no method was named.
            return "all" if list(records)[-1] != self.chosen else None
        methods = {
            label: Auto.name if self._is_choice(label) else record.method.as_argument()
            for label, record in records.items()
        }
        return list(methods) if all(label == m for label, m in methods.items()) else methods

    @property
    def _is_weighted(self) -> bool:
        if COUNTS in self.statements:
            return WEIGHTS in self.statements
        training = self.training
        # Gaps are the only sign of left-out rows in a saved comparison that lacks the statement.
        has_gaps = training.positions[-1] >= len(training.positions)
        return bool((training.weights != 1).any() or has_gaps or LEFT_OUT in self.statements)


def class_shares(sample: Sample, classes: Array) -> Array:
    return shares_of(np.bincount(sample.codes(classes), sample.weights, len(classes)))
