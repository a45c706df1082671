"""A conjugate generative model on a further batch of rows (§2.4.2).

The posterior has the prior's own form, so it serves as the next prior with no error at all.
"""

from typing import Any

import numpy as np

from bayeslin._util.arrays import name_array
from bayeslin.data.batches import warn_of_left_out
from bayeslin.data.training import Training
from bayeslin.generative.gaussian_factor import GaussianFactor
from bayeslin.generative.gaussian_model import gaussian_submodel, scatter_of
from bayeslin.generative.model import GenerativeModel, Submodel, shares_submodel
from bayeslin.generative.naive_bayes_model import features_submodel, summarise
from bayeslin.generative.predictive import GenerativePredictor


def updated(so_far: GenerativePredictor, batch: Training) -> GenerativeModel:
    """The model of `so_far` on `batch` alone, with the posterior so far as its prior."""
    fitted: Any = so_far
    (shares, *parts), (counts, *laws) = fitted.parts, fitted.found
    names, used = name_array(batch.columns.names), np.zeros(len(batch.columns), dtype=bool)
    for part in parts:
        used[part.columns] = True
    warn_of_left_out(list(names[~used]))
    submodels: list[Submodel] = [shares_submodel(shares, batch.rows, counts)]
    if parts and isinstance(parts[0], GaussianFactor):
        sums = scatter_of(batch, shared=parts[0].alone is None).only(used)
        submodels += [
            gaussian_submodel(part, sums, law) for part, law in zip(parts, laws, strict=True)
        ]
    else:
        for part, law in zip(parts, laws, strict=True):
            submodels.append(features_submodel(part, summarise(part, batch), law))
    return GenerativeModel(tuple(submodels), batch.rows, so_far.blank_row, {})
