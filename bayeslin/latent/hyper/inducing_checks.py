"""Two signs that a fit has too few inducing points, neither of which needs the exact fit."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.terms.kernel.basis import has_white_noise, some_distinct_rows

# In probability, on average over the training rows.
_TOLERANCE = 0.02
_NEIGHBOURS, _MOST_ROWS = 10, 5000
# In standard errors.
_SIGNIFICANT = 4.0


def note_on_too_few_points(model: GaussianProcess, mean: Array) -> list[Note]:
    """Given the posterior `mean` of the weights z, move each score by its remainder's sd.

    A sparse fit cannot learn the remainder. Under the prior, what an exact fit would learn of it
    has at most the remainder's own variance.
    """
    sd = np.sqrt(model.basis.remainder(model.inputs, model.rows.X))
    scores = model.rows.X @ mean + [-sd, sd]
    low, high = model.likelihood.p(scores, np.ones(len(sd), dtype=int))
    shift = np.average(high - low, weights=model.rows.weights) / 2
    if shift <= _TOLERANCE:
        return []
    text = (
        f"This fit has too few inducing points ({model.size:,}). The part of the scores that they "
        f"miss could move a probability by about {fmt.significant(shift, 2)}, on average over the "
        f"rows. Double `inducing` until that is under {_TOLERANCE}, or use fewer columns."
    )
    if has_white_noise(model.basis.kernel, model.inputs):
        text += " No inducing point can carry white noise, so drop the WhiteKernel first."
    return [Note("Too few inducing points", text)]


def note_on_missed_detail(model: GaussianProcess) -> list[Note]:
    """Test whether neighbouring rows have like residuals, as in Moran's I.

    A search can settle on a kernel so smooth that few points carry it. That leaves no remainder,
    but it does leave a pattern in the residuals.
    """
    rows, scores = model.rows, model.latent_gaussian().at_mode()
    slopes = rows.weights * model.likelihood.terms(scores, rows.labels)[1]
    # Copies of a row count as one row with their weight.
    distinct, residuals = some_distinct_rows(model.inputs, slopes, _MOST_ROWS)
    if len(distinct) <= _NEIGHBOURS:
        return []
    graph = kneighbors_graph(distinct, _NEIGHBOURS)
    left, right = sparse.triu(graph + graph.T).nonzero()
    products = residuals[left] * residuals[right]
    if products.sum() <= _SIGNIFICANT * np.linalg.norm(products):
        return []
    text = (
        f"This fit may have too few inducing points ({model.size:,}). The search chose "
        f"{model.basis.kernel}, and neighbouring rows err in the same direction, so it misses "
        "finer detail. Double `inducing`, or start from a shorter length scale."
    )
    return [Note("Missed detail", text)]
