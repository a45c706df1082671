"""Everything that people write in a model, and the arguments that choose from it."""

import re

import numpy as np
import pymc as pm
import pytest
from scipy.special import expit

import bayeslin as bl
from bayeslin.pymc_model import methods
from bayeslin.pymc_model.model import FlatModel
from tests.pymc_model import cases

pytestmark = pytest.mark.slow

MODEL, MEAN, COV = cases.LINEAR
EXACT = cases.exact_weights(8000)


@pytest.fixture(scope="module")
def everything():
    with pm.Model(coords={"colour": ["red", "green", "blue"]}) as model:
        top = pm.Gamma("top", 9, 3)
        pm.Uniform("bounded", 0, top)
        pm.Dirichlet("shares", np.array([4.0, 6, 10]), dims="colour")
        ordered = pm.distributions.transforms.ordered
        pm.Normal("cuts", [-1, 1], 0.3, transform=ordered, initval=[-1, 1])
        pm.ZeroSumNormal("contrast", dims="colour")
        pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=pm.Gamma.dist(5, 5))
        with pm.Model("inner"):
            pm.Potential("pull", -((pm.Normal("x") - pm.Data("goal", 2.0)) ** 2) / 2)
    return model


@pytest.fixture(scope="module")
def flat(everything):
    return FlatModel(everything)


def test_the_density_and_the_hessian_are_the_models(everything, flat, flat_log_density):
    peer, start = flat_log_density(everything, derivatives=True)
    point = start + 0.2 * np.random.default_rng(0).standard_normal(len(start))
    value, gradient, precision = flat.expand(point)
    assert value == pytest.approx(peer(point)[0])
    assert gradient == pytest.approx(peer(point)[1])
    steps = 1e-5 * np.eye(len(point))
    differences = [(peer(point - step)[1] - peer(point + step)[1]) / 2e-5 for step in steps]
    assert precision == pytest.approx(np.array(differences), abs=1e-6)


def test_a_batch_gives_what_each_point_does_and_no_density_beyond_a_wall(flat):
    with pm.Model() as model:
        pm.Exponential("wait", 2, default_transform=None)
    values, gradients = FlatModel(model).at_each(np.array([[-1.0], [3.0]]))
    assert values == pytest.approx([-np.inf, np.log(2) - 6])
    assert gradients[:, 0] == pytest.approx([0, -2])
    points = flat.start() + np.random.default_rng(0).standard_normal((3, flat.size))
    for point, value, gradient in zip(points, *flat.at_each(points), strict=True):
        assert np.r_[value, gradient] == pytest.approx(np.r_[flat.value_and_gradient(point)])


def test_constrained_variables_are_judged_and_labelled(everything, flat, monkeypatch):
    # The reference is Laplace's own Gaussian, so that every gap should be nil.
    monkeypatch.setattr("bayeslin.pymc_model.draws.contradiction", lambda *_: None)
    before = list(everything.named_vars)
    mode = flat.search.modes.heaviest
    cov = np.linalg.inv(mode.expansion.precision)
    draws = flat.own_scale(np.random.default_rng(0).multivariate_normal(mode.point, cov, 8000))
    with pm.Model() as open_model:
        result = bl.compare(everything, reference=draws, random_state=0)
    assert (list(everything.named_vars), open_model.named_vars) == (before, {})

    table = result.coefficients.loc["laplace"]
    assert result.verdict("coefficients") == result.verdict("intervals") == "agrees"
    assert {"shares[blue]", "contrast[blue]", "cuts[1]", "chol[2]", "bounded"} <= set(table.index)
    assert table.loc["inner::x", ["mean", "sd"]].tolist() == pytest.approx([1, np.sqrt(0.5)])
    shares = table.filter(like="shares", axis=0)["true_mean"].to_numpy()
    assert shares == pytest.approx(draws["shares"].mean(axis=0))
    # The mode of a Dirichlet's log ratios is at its mean.
    assert flat.own_scale(mode.point[None])["shares"][0] == pytest.approx([0.2, 0.3, 0.5])
    quantities = set(result.quantities.loc["laplace"].index)
    assert "chol_corr[0, 1]" in quantities
    assert "chol_corr[0, 0]" not in quantities


def test_correlations_are_judged_on_pymcs_own_coordinates():
    with pm.Model() as model:
        pm.LKJCorr("corr", n=3, eta=4)
    flat, points = FlatModel(model), np.array([[0.1, 0.2, 0.3]])
    (own,) = flat.parameters
    assert len(own.labels) == 3
    assert np.sort(flat.judged(points)) == pytest.approx(points)


def test_new_data_are_never_sampled_by_an_old_compilation():
    model, *_ = cases.linear_gaussian()

    def target():
        return FlatModel(model).target(np.zeros(2), np.eye(2))

    first = target()
    pm.set_data({"X": np.ones((40, 2))}, model=model)
    assert target().key == first.key
    assert list(target().data["numbers"]) == [1] * 80
    with model:
        pm.Potential("tilt", model["w"][pm.Data("place", np.array(0))])
    second = target()
    pm.set_data({"place": np.array(1)}, model=model)
    assert len({first.key, second.key, target().key}) == 3


def test_var_names_may_name_only_deterministics():
    result = bl.compare(MODEL, var_names=["total"], reference=EXACT, random_state=0)
    assert list(result.coefficients.loc["laplace"].index) == ["total"]
    with pytest.raises(ValueError, match="deterministics, and none was compared"):
        bl.compare(MODEL, var_names="w", reference=EXACT).verdict("quantities")


def test_rows_are_judged_by_their_probabilities(tmp_path):
    model, *_ = cases.linear_gaussian()
    with model:
        pm.Deterministic("p", pm.math.sigmoid(model["X"] @ model["w"]))
    moved = {"w": EXACT["w"] + [1, 0]}
    result = bl.compare(model, methods={"moved": moved}, probabilities="p", reference=EXACT)
    own, true = (expit(d["w"] @ model["X"].get_value().T).mean(axis=0) for d in (moved, EXACT))
    row = result.predictions.iloc[0]
    assert row["max_gap"] == pytest.approx(abs(own - true).max())
    assert row["flipped"] == pytest.approx(np.mean((own > 0.5) != (true > 0.5)))
    assert result.verdict("probabilities") == result.verdict("decisions") == "differs"
    result.save(tmp_path / "saved")
    bl.load(tmp_path / "saved").to_html(tmp_path / "page.html")
    assert "40 rows" in (tmp_path / "page.html").read_text("utf-8")


def test_a_model_of_thousands_of_parameters_leads_with_its_worst(tmp_path):
    with pm.Model() as model:
        pm.Normal("w", shape=2000)
    rng = np.random.default_rng(0)
    exact, moved = rng.standard_normal((2, 1000, 2000))
    moved[:, 1234] += 2
    result = bl.compare(model, methods={"moved": {"w": moved}}, reference={"w": exact})
    assert result.verdict("coefficients") == "differs"
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    in_view = set(re.findall(r"w\[\d+\]", re.sub("<details.*?</details>", "", page, flags=re.S)))
    assert "w[1234]" in in_view
    assert len(in_view) < 50


def test_a_discrete_variable_is_refused_by_name():
    with pm.Model() as model:
        pm.Normal("y", pm.Poisson("switch", 3), observed=1.0)
    with pytest.raises(ValueError, match="discrete: 'switch'"):
        bl.compare(model)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"var_names": ["v"]}, "not 'v'. Choose from 'w', 'total'"),
        ({"probabilities": "w"}, "'w' must lie between 0 and 1"),
        ({"methods": ["ep"]}, "Choose from 'laplace', 'advi'"),
        ({"methods": [EXACT]}, "draws under a label"),
        ({"X": np.ones((2, 2))}, "holds its own data"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        bl.compare(MODEL, reference=EXACT, **arguments)


def test_without_pymc_extras_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr(methods, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"pip install \"bayeslin\[pathfinder\]\""):
        bl.compare(MODEL, methods=["pathfinder"])


@pytest.mark.filterwarnings("ignore")
def test_pathfinder_finds_a_gaussian_posterior():
    pytest.importorskip("pymc_extras", reason="pymc-extras holds back PyMC, so it is optional")
    result = bl.compare(MODEL, methods=["pathfinder"], reference=EXACT, random_state=0)
    assert abs(result.coefficients["shift"]).max() < 0.25
