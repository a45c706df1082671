"""Bambi reports other variables than those that it samples."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

import bayeslin as bl
from bayeslin.pymc_model import bambi_models
from bayeslin.pymc_model.draws import read_draws
from bayeslin.pymc_model.model import FlatModel

bambi = pytest.importorskip("bambi", reason="Bambi comes with the test extra")
# Bambi itself calls pandas in a way that is deprecated.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:For backward compatibility")]

X = np.linspace(4, 6, 30)
DATA = pd.DataFrame({"x": X, "y": 1 + 2 * X + np.sin(7 * np.arange(30)), "g": list("abc") * 10})


def test_the_draws_of_fit_are_moved_back_or_refused():
    priors = {name: bambi.Prior("Normal", mu=0, sigma=10) for name in ("Intercept", "x")}
    model = bambi.Model("y ~ x", DATA, priors=priors | {"sigma": 1.0})
    design = np.column_stack([np.ones(30), X - X.mean()])
    cov = np.linalg.inv(design.T @ design + np.eye(2) / 100)
    exact = np.random.default_rng(0).multivariate_normal(cov @ design.T @ DATA["y"], cov, 8000)
    sampled = {"Intercept": exact[:, 0], "x": exact[:, 1]}
    moved = sampled | {"Intercept": exact @ [1, -X.mean()]}
    fitted = xr.Dataset({name: ("draw", own) for name, own in moved.items()})
    fitted.attrs["modeling_interface"] = "bambi"

    methods = {"laplace": "laplace", "sampled": sampled, "moved": moved}
    result = bl.compare(model, methods=methods, reference=fitted)
    assert (model.built, result.verdict("coefficients")) == (False, "agrees")
    for label in ("sampled", "moved", "reference"):
        assert result.fits[label]["Intercept"] == pytest.approx(exact[:4000, 0])

    model.build()
    with pytest.raises(ValueError, match=r"cannot be this model's posterior.*'Intercept'"):
        bl.compare(model.backend.model, reference=moved)
    with pytest.raises(ValueError, match=r"pass the bambi\.Model itself"):
        bl.compare(model.backend.model, methods={"fitted": fitted}, reference=sampled)


def test_group_offsets_are_recovered_and_no_intercept_is_described():
    model = bambi.Model("y ~ 0 + x + (1 | g)", DATA)
    assert "Intercept" not in bambi_models.statements(model)
    z = np.random.default_rng(0).standard_normal((300, 6))
    sd = np.exp(z[:, 2])
    draws = {"sigma": np.exp(z[:, 0]), "x": z[:, 1], "1|g_sigma": sd, "1|g": z[:, 3:] * sd[:, None]}
    assert read_draws(draws, model, FlatModel(bambi_models.pymc_model_of(model)), "").points == (
        pytest.approx(z)
    )


@pytest.mark.parametrize("family", ["cumulative", "sratio"])
def test_an_ordinal_model_has_a_probability_for_each_class(family):
    data = DATA.assign(g=pd.Categorical(DATA["g"], ordered=True))
    model = bambi.Model("g ~ 0 + x", data, family=family)
    flat = FlatModel(bambi_models.pymc_model_of(model))
    (rows,) = bambi_models.class_probabilities(model, flat.variables).values()
    point = np.array([[0.1, 0.2, 0.3]])
    own = flat.own_scale(point)
    first, second = expit(own["threshold"].T - own["x"] * X)
    middle = second - first if family == "cumulative" else second * (1 - first)
    expected = np.column_stack([first, middle, 1 - first - middle])
    assert rows.value.eval({flat.point: point[0]}, mode="FAST_COMPILE") == pytest.approx(expected)
    assert rows.labels[:3] == ["p[0, a]", "p[0, b]", "p[0, c]"]
