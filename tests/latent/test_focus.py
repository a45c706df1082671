import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin.classifiers.internals import specification
from bayeslin.inference.ep import propagate

ROWS = 12_000


def table(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, 4))
    X[:, 3] = np.arange(ROWS) % 2000 == 7
    scores = X[:, :3] @ [1, -0.5, 0.2] + rng.logistic(size=ROWS)
    y = {
        "rare level": scores > 3,
        "rare events": scores > 7,
        "classes": np.digitize(scores, [0, 2]),
    }
    return X, np.where(X[:, 3], 0, y[kind])


@pytest.mark.parametrize(
    "kind", ["rare level", "rare events", pytest.param("classes", marks=pytest.mark.slow)]
)
def test_a_few_rows_give_the_ep_of_all(kind):
    model = specification(bl.LogisticRegression(inference="ep"))
    description = model.describe(model.read_training(*table(kind), None))
    few = description.latent_gaussian(every_row=False)
    found, expected = propagate(few), propagate(description.latent_gaussian())
    q, whole = found.q.posterior, expected.q.posterior
    assert len(few.labels) < ROWS / 4
    assert abs((description.quick_mode().point - whole.mean) / whole.sd).max() > 0.2
    assert abs((q.mean - whole.mean) / whole.sd).max() < 0.03
    assert q.sd == pytest.approx(whole.sd, rel=0.02)
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1000, ROWS])
@pytest.mark.parametrize("held", [sparse.csr_array, lambda X: da.from_array(X, (len(X) // 3, -1))])
def test_sparse_and_dask_rows_get_the_default_fit_of_dense_ones(held, rows):
    X, y = (part[:rows] for part in table("rare level"))
    X[:6, 3], y[:6] = 1, 0
    found, expected = bl.LogisticRegression().fit(held(X), y), bl.LogisticRegression().fit(X, y)
    assert found.inference_ == expected.inference_ == "skew_ep"
    gaps = np.subtract(found.posterior_.interval(), expected.posterior_.interval())
    assert abs(gaps / expected.posterior_.sd).max() < 0.03
    assert found.predict_proba(sparse.csr_array(X[:9])) == pytest.approx(
        expected.predict_proba(X[:9]), abs=1e-3
    )


def test_the_picked_rows_keep_their_offsets_and_weights():
    X, y = table("rare level")
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "level": X[:, 3]})
    model = bl.LogisticRegression(formula="~ x + level + offset(z)", inference="ep")
    weights = 1 + np.arange(ROWS) % 2
    weighted = model.fit(frame, y, weights).posterior_
    repeated = model.fit(frame.loc[frame.index.repeat(weights)], y.repeat(weights)).posterior_
    assert abs((weighted.mean - repeated.mean) / repeated.sd).max() < 0.03
