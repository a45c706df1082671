"""A datum on x² gives two modes, and quadrature says what each holds."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayeslin as bl
from bayeslin.pymc_model.model import FlatModel

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

with pm.Model() as SQUARE:
    centre, spread, seen, noise = (pm.Data(name, 1.0) for name in "abcd")
    pm.Normal("y", pm.Normal("x", centre, spread) ** 2, noise, observed=seen)


def square(*numbers):
    """The model with these numbers, and the grid and masses of its posterior."""
    pm.set_data(dict(zip("abcd", map(float, numbers), strict=True)), model=SQUARE)
    centre, spread, seen, noise = numbers
    x = np.linspace(-6, 6, 24_001)
    log_p = stats.norm.logpdf(x, centre, spread) + stats.norm.logpdf(seen, x**2, noise)
    return SQUARE, x, special.softmax(log_p)


@pytest.mark.parametrize("numbers", [(1.1, 1.65, 16, 1), (1.7, 2, 16, 1), (4, 2, 0.25, 0.02)])
def test_the_modes_masses_show_that_laplace_differs(numbers, tmp_path):
    model, x, mass = square(*numbers)
    with pytest.warns(UserWarning, match="several modes.*'x' is -"):
        result = bl.compare(model, random_state=0)
    assert result.second_mode.mass == pytest.approx(mass[x < 0].sum(), rel=0.01)
    assert result.verdict("coefficients") == "differs"
    assert result.verdict("intervals") != "agrees"
    assert "since “x” has several modes" in " ".join(repr(result).split())
    assert "Chains in different modes" in repr(result) or result.missed_a_mode
    result.save(tmp_path / "saved")
    assert repr(bl.load(tmp_path / "saved")) == repr(result)


def test_a_mode_too_light_to_move_an_sd_leaves_the_verdict():
    model, x, mass = square(3, 1, 16, 1)
    assert 0 < mass[x < 0].sum() < 1e-9
    assert bl.compare(model, random_state=0).verdict("coefficients") == "agrees"


def test_a_reference_must_visit_the_modes_in_proportion():
    model, x, mass = square(2.5, 2, 16, 1)
    rng = np.random.default_rng(0)

    def drawn(weights):
        return {"x": rng.choice(x, 100_000, p=weights / weights.sum())}

    methods = {"laplace": "laplace", "exact": drawn(mass), "one": drawn(mass * (x > 0))}

    def verdicts(weights):
        result = bl.compare(model, methods=methods, reference=drawn(weights))
        return [result.verdict("coefficients", label) for label in methods]

    # Under 1% of the mass, which medians would not show, makes the sd five times as wide.
    assert verdicts(mass) == ["differs", "agrees", "differs"]
    for weights in (mass * (x > 0), mass * (x < 0), mass * np.where(x < 0, 100, 1)):
        assert verdicts(weights) == ["differs", "inconclusive", "differs"]


def test_a_narrow_mode_far_out_in_the_prior_is_found():
    with pm.Model() as model:
        pm.StudentT("y", nu=4, mu=pm.Normal("x", 9.5, 1), sigma=1e-4, observed=0.0)
    found = sorted(mode.point[0] for mode in FlatModel(model).search.modes.found)
    # Far from the datum, the t's slope is −5/x.
    assert found == pytest.approx([0, (9.5 + np.sqrt(9.5**2 - 20)) / 2], abs=1e-4)


def test_an_initval_does_not_hide_labels_that_can_switch():
    rng = np.random.default_rng(0)
    seen = np.r_[rng.normal(55, 6, 60), rng.normal(80, 6, 60)]
    with pm.Model() as model:
        means = pm.Normal("x", 70, 20, shape=2, initval=[50.0, 85.0])
        pm.NormalMixture("y", [0.5, 0.5], means, sigma=6, observed=seen)
    modes = FlatModel(model).search.modes
    assert modes.masses[:2] == pytest.approx([0.5, 0.5])
    assert modes.found[1].point == pytest.approx(modes.found[0].point[::-1])
