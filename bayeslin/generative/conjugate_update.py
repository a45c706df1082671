"""A conjugate generative model on a further batch of rows (§2.4.2).

The posterior has the prior's own form, so it serves as the next prior with no error at all.
"""

from typing import Any

from bayeslin._util.arrays import name_array
from bayeslin.data.batches import warn_of_left_out
from bayeslin.data.training import Training
from bayeslin.generative.gaussian_factor import GaussianFactor
from bayeslin.generative.gaussian_model import scatter_of
from bayeslin.generative.model import GenerativeModel, Submodel, used_columns
from bayeslin.generative.naive_bayes_model import summarise
from bayeslin.generative.predictive import GenerativePredictor


def updated(so_far: GenerativePredictor, batch: Training) -> GenerativeModel:
    """The model of `so_far` on `batch` alone, with the posterior so far as its prior."""
    fitted: Any = so_far
    _, *given_class = parts = fitted.parts
    used = used_columns(given_class, batch)
    warn_of_left_out(list(name_array(batch.columns.names)[~used]))
    sums: list[Any] = [batch.rows.class_totals(len(batch.classes))]
    if isinstance(parts[-1], GaussianFactor):
        sums += [scatter_of(batch, shared=parts[-1].alone is None).only(used)] * len(given_class)
    else:
        sums += [summarise(part, batch) for part in given_class]
    submodels = tuple(map(Submodel.of, parts, sums, fitted.found))
    return GenerativeModel(submodels, batch.rows, so_far.blank_row, {})
