"""Textbook models at which a library underneath gives up."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.inference.laplace import Laplace
from bayeslin.pymc_model.graphs import Joined
from bayeslin.pymc_model.model import FlatModel
from tests.pymc_model import cases

pytestmark = pytest.mark.slow

QUIET = bl.NUTS(progress=False)


def assert_means(result, **expected):
    """The reference's, on the unconstrained scale."""
    found = result.reference.marginals
    for name, mean in expected.items():
        j = list(result.names).index(name)
        assert found.centre[j] == pytest.approx(mean, abs=4.5 * found.centre_error[j])


def test_a_gradient_of_exactly_zero_at_the_mode_stops_no_chain():
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta("coin", 1, 1), observed=5)
        pm.Normal("y", pm.Normal("mean", 2, 10), 1, observed=[1.0, 2, 3])
        pm.Normal("level_with_no_rows")
    assert_means(bl.compare(model, reference=QUIET, random_state=0), coin=0, mean=2)


def test_a_sum_of_many_terms():
    with pm.Model() as model:
        x = pm.Normal("x")
        for k in range(35):
            pm.Potential(f"y{k}", -((x - k) ** 2) / 2)
        pm.Deterministic("total", pytensor.tensor.add(*[x * k for k in range(35)]))
    flat = FlatModel(model)
    _, gradient, precision = flat.expand(np.zeros(1))
    assert (gradient[0], precision[0, 0]) == pytest.approx((595, 36))
    assert Joined(flat.point, [(flat.variables["total"].value, ["total"])])(np.ones(1)) == [595]


def test_an_inner_graph_is_taken_apart_without_a_logged_traceback(caplog):
    with pm.Model() as model:
        pm.Deterministic("wide", pytensor.tensor.pad(pm.Normal("x", shape=2), 1))
    flat = FlatModel(model)
    wide = Joined(flat.point, [(flat.variables["wide"].value, list("abcd"))])
    assert wide(np.array([[1.0, 2], [3, 4]])).tolist() == [[0, 1, 2, 0], [0, 3, 4, 0]]
    assert caplog.text == ""


def test_a_missing_second_derivative_is_taken_by_differences():
    angles = np.array([0.3, -0.5, 0.9, 0.1])
    with pm.Model() as model:
        pm.VonMises("y", 0, pm.Exponential("kappa", 1), observed=angles)
    # In ln κ, at κ = 2, with A = I₁/I₀ and A′ = 1 − A/κ − A².
    ratio = special.i1(2) / special.i0(2)
    bend = 2 * (np.cos(angles).sum() - 1 - 4 * ratio) - 16 * (1 - ratio / 2 - ratio**2)
    assert FlatModel(model).expand(np.log([2.0])).precision[0, 0] == pytest.approx(-bend)


def test_a_second_derivative_of_nan_is_not_blamed_on_the_prior():
    def mode(dose):
        with pm.Model() as model:
            pm.Normal("y", (pm.LogNormal("a") * dose) ** 1.5, 0.3, observed=dose**1.5)
        return FlatModel(model).search.modes.heaviest

    # A dose of zero says nothing of a.
    with_zero, without = mode(np.arange(4.0)), mode(np.arange(1.0, 4))
    assert with_zero.expansion.precision == pytest.approx(without.expansion.precision)


def test_a_model_with_labelled_tensors():
    import pymc.dims as pmd

    with pm.Model(coords={"site": ["north", "south"]}) as model:
        level = pmd.LogNormal("level", 0, 1, dims="site")
        pmd.Deterministic("total", level.sum("site"))
        seen = pmd.Data("seen", np.array([2.0, -1]), dims="site")
        pmd.Normal("y", pmd.math.log(level), 1, observed=seen, dims="site")
    result = bl.compare(model, reference=QUIET, random_state=0)
    assert result.records["laplace"].posterior.mean == pytest.approx([1, -0.5])
    assert_means(result, **{"level[north]": 1, "level[south]": -0.5})
    again = bl.compare(model, reference=result.fits["nuts"], random_state=0)
    assert again.reference.marginals.centre == pytest.approx(result.reference.marginals.centre)


@pytest.mark.skipif(pm.__version__ < "6", reason="PyMC 5 has no frozen models")
def test_a_frozen_model():
    from pymc.model.transform.optimization import freeze_model

    model, mean, _ = cases.LINEAR
    result = bl.compare(freeze_model(model), reference=cases.exact_weights(1000))
    assert result.records["laplace"].posterior.mean == pytest.approx(mean)


def test_advi_in_single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        model, mean, cov = cases.linear_gaussian()
        exact = cases.exact_weights(1000)
        result = bl.compare(model, methods=["fullrank_advi"], reference=exact, random_state=0)
    fit = result.records["fullrank_advi"].posterior
    assert (fit.mean, fit.cov) == (pytest.approx(mean, rel=0.02), pytest.approx(cov, rel=0.02))


def test_one_methods_failure_leaves_the_others(monkeypatch):
    monkeypatch.setattr(Laplace, "fit", lambda *_: 1 / 0)
    asked = {"laplace": "laplace", "exact": cases.exact_rates(20_000, 1)}
    with pytest.warns(ConvergenceWarning, match="Laplace has no answer.*ZeroDivisionError"):
        result = bl.compare(cases.rate(), methods=asked, reference=cases.exact_rates(20_000))
    assert [result.verdict("coefficients", m) for m in asked] == ["inconclusive", "agrees"]


def test_a_fit_that_strays_outside_the_probabilities_leaves_the_others():
    model, exact = cases.rate(), cases.exact_rates(2000)
    with model:
        pm.Deterministic("p", model["rate"][None] / 4)
    asked = {"laplace": "laplace", "exact": cases.exact_rates(2000, 1)}
    with pytest.warns(ConvergenceWarning, match="Laplace has no answer.*between 0 and 1"):
        result = bl.compare(
            model, methods=asked, probabilities="p", reference=exact, random_state=0
        )
    assert result.verdict("decisions", "exact") == "agrees"


def test_an_angle_is_judged_on_its_circle():
    with pm.Model() as model:
        pm.VonMises("angle", 3.1, 30)
    exact = stats.vonmises(30, 3.1).rvs(20_000, np.random.default_rng(0))
    assert 0.3 < np.mean(exact < 0) < 0.5
    result = bl.compare(model, reference={"angle": exact}, random_state=0)
    assert result.verdict("coefficients") == result.verdict("intervals") == "agrees"
    row = result.coefficients.loc["laplace", "angle"]
    assert row["true_mean"] % (2 * np.pi) == pytest.approx(3.1, abs=4 / np.sqrt(30 * 20_000))


def test_threads_leave_pytensors_flags_as_they_were():
    def flags():
        return pytensor.config.mode, pytensor.config.cxx, pytensor.config.floatX

    def evaluate(flat):
        return [flat.log_density(np.zeros(1)) for _ in range(1500)]

    before = flags()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(evaluate, [FlatModel(cases.rate()) for _ in range(4)]))
    assert flags() == before


def test_an_axis_names_the_scale_that_it_shows():
    with pm.Model() as model:
        pm.LogNormal("sd")
        pm.Normal("mean")
    z = np.random.default_rng(0).standard_normal((2, 4, 500))
    result = bl.compare(model, reference={"sd": np.exp(z[0]), "mean": z[1]})
    assert {ax.get_title("left") for ax in result.plot_trace().axes} == {"log sd", "mean"}
    (ax,) = result.plot_pair().axes
    assert {ax.get_xlabel(), ax.get_ylabel()} == {"log sd", "mean"}
