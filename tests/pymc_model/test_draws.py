"""Draws that the user brings, as a method or as the reference."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from tests.pymc_model import cases

pytestmark = pytest.mark.slow

MODEL, MEAN, COV = cases.LINEAR
EXACT = cases.exact_weights(8000)
PYTHON = {"mode": "FAST_COMPILE"}


def tree(weights, labels=("age", "dose"), **stats):
    posterior = xr.Dataset({"w": (("chain", "draw", "column"), weights)}, {"column": list(labels)})
    found = xr.Dataset({name: (("chain", "draw"), values) for name, values in stats.items()})
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": found})


def test_exact_draws_are_never_said_to_differ():
    model, verdicts = cases.rate(), []
    for seed in range(10):
        methods = {str(k): cases.exact_rates(300, [seed, k + 1]) for k in range(10)}
        result = bl.compare(model, methods=methods, reference=cases.exact_rates(2000, seed))
        verdicts += [result.verdict(q, m) for m in methods for q in ("coefficients", "intervals")]
    assert len(verdicts) == 200
    assert "differs" not in verdicts


def test_independent_draws_have_their_own_error():
    result = bl.compare(MODEL, methods={"mine": cases.exact_weights(1000, 1)}, reference=EXACT)
    errors = result.coefficients["shift_mcse"].to_numpy()
    assert errors == pytest.approx(np.sqrt(1 / 1000 + 1 / 8000), rel=0.1)


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_variable_of_no_length_needs_no_draws(is_listed):
    with pm.Model() as model:
        rate, spare = pm.Gamma("rate", 1, 1), pm.HalfNormal("spare", shape=(2, 0))
        pm.Deterministic("twice", 2 * spare)
        pm.Poisson("events", rate + spare.sum(), observed=np.zeros(3, dtype=int))
    draws = cases.exact_rates(2000, 0)
    expected = bl.compare(cases.rate(), reference=draws).coefficients
    empty = {"spare": np.empty((2000, 2, 0))} if is_listed else {}
    result = bl.compare(model, reference=draws | empty)
    pd.testing.assert_frame_equal(result.coefficients[["shift"]], expected[["shift"]])
    assert result.fits["reference"]["spare"].shape == (2000, 2, 0)


def test_labelled_draws_are_put_in_the_models_order():
    chains = EXACT["w"].reshape(4, -1, 2)
    turned = tree(chains[..., ::-1], ["dose", "age"])["posterior"].to_dataset().transpose()
    result = bl.compare(MODEL, methods={"turned": turned}, reference=tree(chains))
    assert result.coefficients["shift"].to_numpy() == pytest.approx(0, abs=1e-12)
    assert result.fits["turned"]["w"] == pytest.approx(chains)


def test_axes_and_labels_are_matched_where_only_some_names_are_the_models():
    with pm.Model(coords={"site": ["north", "south"], "dose": [1, 0]}) as model:
        pm.Normal("b", [[0, 1], [2, 3]], dims=("site", "dose"))
    b = np.random.default_rng(0).normal([[0, 1], [2, 3]], size=(500, 2, 2))
    turned = xr.DataArray(b.swapaxes(1, 2), dims=("draw", "b_dim_0", "site"))
    places = xr.DataArray(b[:, ::-1], {"place": ["south", "north"]}, ("iteration", "place", "dose"))
    methods = {"turned": {"b": turned}, "places": {"b": places}}
    result = bl.compare(model, methods=methods, reference={"b": b})
    for label in methods:
        assert result.fits[label]["b"] == pytest.approx(b)


def test_a_tables_columns_are_matched_and_other_labels_are_refused():
    table = pd.DataFrame(EXACT["w"][:500, ::-1], columns=["dose", "age"])
    result = bl.compare(MODEL, methods={"table": {"w": table}}, reference=EXACT)
    assert result.fits["table"]["w"] == pytest.approx(EXACT["w"][:500])
    with pytest.raises(ValueError, match="labelled 'dose', 'Age', and in the model 'age', 'dose'"):
        bl.compare(MODEL, reference=tree(EXACT["w"].reshape(4, -1, 2), ["dose", "Age"]))


def test_inference_data_is_read():
    prior = pm.sample_prior_predictive(400, MODEL, var_names=["w"], compile_kwargs=PYTHON)
    prior["posterior"] = prior["prior"]
    result = bl.compare(MODEL, methods={"prior": prior}, reference=EXACT)
    assert result.verdict("coefficients") == "differs"


def test_divergences_make_a_given_reference_untrusted(tmp_path):
    diverging = np.arange(8000).reshape(4, -1) < 3
    with pytest.warns(ConvergenceWarning, match="3 of its transitions diverged"):
        result = bl.compare(
            MODEL, reference=tree(EXACT["w"].reshape(4, -1, 2), diverging=diverging)
        )
    assert result.verdict("coefficients") == "inconclusive"
    assert "reference=bl.NUTS()" in repr(result)


def test_one_chain_is_diagnosed_by_its_halves():
    one = tree(EXACT["w"][None, :2001], diverging=np.arange(2001)[None] == 1500)
    with pytest.warns(ConvergenceWarning, match="1 of its transitions diverged"):
        result = bl.compare(MODEL, reference=one)
    assert result.fits["reference"]["w"] == pytest.approx(EXACT["w"][:2000].reshape(2, 1000, 2))


def test_thinned_draws_of_a_deterministic_keep_their_divergences(monkeypatch):
    monkeypatch.setattr("bayeslin.pymc_model.outputs._MOST_CELLS", 1)
    diverging = np.arange(8000).reshape(4, -1) == 2008
    chains = tree(EXACT["w"].reshape(4, -1, 2), diverging=diverging)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        result = bl.compare(MODEL, var_names="total", reference=chains)
    assert np.argwhere(result.reference.posterior.stats["diverging"]).tolist() == [[1, 1]]


def test_a_pooled_chain_is_not_taken_for_independent_draws():
    sticky = MEAN + lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], EXACT["w"] - MEAN, axis=0)
    with pytest.warns(ConvergenceWarning, match="'sticky' cannot be trusted.*ESS"):
        result = bl.compare(MODEL, methods={"sticky": {"w": sticky}}, reference=EXACT)
    assert result.verdict("coefficients") == "inconclusive"


@pytest.mark.parametrize(("shift", "factor", "what"), [(0.5, 1, "place"), (0, 1.3, "spread")])
def test_a_reference_that_the_gradient_contradicts_is_refused(shift, factor, what):
    wrong = MEAN + factor * (EXACT["w"] - MEAN) + shift * np.sqrt(np.diag(COV))
    with pytest.raises(ValueError, match=f"cannot be this model's posterior.*{what} of 'w'"):
        bl.compare(MODEL, reference={"w": wrong})


def test_true_draws_against_a_wall_are_not_refused():
    with pm.Model() as model:
        pm.Exponential("wait", 1, default_transform=None)
    exact = {"wait": np.random.default_rng(0).exponential(size=8000)}
    assert bl.compare(model, methods={"same": exact}, reference=exact).trusted


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"log_rate": np.ones(500)}, "no draws of 'rate'"),
        ({"rate": np.ones((2, 300, 2))}, r"'rate' has shape \(2, 300, 2\)"),
        ({"rate": np.linspace(-1, 1, 500)}, "'rate' are NaN, or on or outside its bounds"),
        ({"rate": np.ones(500)}, "'rate' has one value"),
        (cases.exact_rates(50), "has 50 draws"),
    ],
)
def test_bad_draws_are_refused_by_name(draws, message):
    with pytest.raises(ValueError, match=message):
        bl.compare(cases.rate(), reference=draws)
