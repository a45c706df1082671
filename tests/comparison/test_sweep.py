import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslin as bl
from bayeslin.comparison.sweep import nested_subsets
from bayeslin.inference import compiled

pytestmark = pytest.mark.slow

QUIET = {"reference": bl.NUTS(draws=3000, progress=False), "random_state": 0}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 2))
    return X, rng.random(1500) < expit(X @ [2.5, -1.0])


@pytest.fixture(scope="module")
def by_rows(data):
    methods = {"laplace": "laplace", "$_mode$": "map"}
    return bl.sweep(
        bl.LogisticRegression(inference="laplace"),
        *data,
        values=[1500, 30],
        methods=methods,
        **QUIET,
    )


def test_laplace_becomes_good_enough_with_more_rows(by_rows):
    table = by_rows.table.loc["laplace"]
    assert list(table.index) == [30, 1500]
    assert list(table["coefficients"]) == ["differs", "agrees"]
    assert table.loc[1500, "probability_high"] < table.loc[30, "probability_low"]
    assert "laplace agrees on every question at rows = 1500." in repr(by_rows)


def test_all_the_rows_give_the_plain_comparison(by_rows, data):
    result = bl.compare(bl.LogisticRegression(inference="laplace"), *data, **QUIET)
    found = by_rows.table.loc["laplace", 1500]
    assert found["shift"] == pytest.approx(result.coefficients["shift"].abs().max())
    expected = result.predictions.loc[("laplace", "integral"), "max_gap"]
    assert found["probability"] == pytest.approx(expected)


def test_the_plot_draws_the_table(by_rows, tmp_path):
    figure = by_rows.plot()
    figure.savefig(tmp_path / "sweep.png")
    measures = "shift", "sd_ratio", "probability", "flipped", "interval"
    for ax, measure in zip(figure.axes[:5], measures, strict=True):
        expected = by_rows.table.loc["laplace", measure]
        np.testing.assert_allclose(ax.lines[0].get_xydata(), expected.reset_index())


def test_a_wider_prior_widens_the_gap_without_compiling_again(by_rows, data):
    X, y = data[0][:30], data[1][:30]
    before = len(compiled._compiled)
    result = bl.sweep(
        bl.LogisticRegression(inference="laplace"), X, y, "prior_scale", values=[0.1, 2.5], **QUIET
    )
    assert len(compiled._compiled) == before
    narrow, default = result.table["shift"]
    assert narrow < 0.25 < default
    plain = bl.compare(bl.LogisticRegression(inference="laplace"), X, y, **QUIET)
    assert default == pytest.approx(plain.coefficients["shift"].abs().max())


def test_a_prior_object_has_its_scale_multiplied(data):
    X, y = data[0][:30], data[1][:30]
    narrow, wide = (
        bl.LogisticRegression(prior=bl.GaussianPrior(0.2, v), inference="laplace") for v in (1, 9)
    )
    found = bl.sweep(narrow, X, y, "prior_scale", values=[3], **QUIET).table["shift"].item()
    assert found == pytest.approx(bl.compare(wide, X, y, **QUIET).coefficients["shift"].abs().max())


def test_a_group_sd_is_estimated_as_an_sd_and_not_as_its_log():
    rng, groups = np.random.default_rng(0), np.arange(240) % 20
    y = rng.random(240) < expit(rng.normal(0, 2, 20)[groups])
    X = pd.DataFrame({"x": rng.standard_normal(240), "g": groups})
    model = bl.LogisticRegression(formula="~ x + (1 | g)", inference="ep")
    found = bl.sweep(model, X, y, values=[240], **QUIET).estimates.xs("sd(g)", level="parameter")
    expected = model.fit(X, y).summary().loc["sd(g)", ["mean", "2.5%", "97.5%"]]
    np.testing.assert_allclose(found.loc["ep", 240], expected)
    assert found.loc[("nuts", 240), "lower"] < expected["mean"] < found.loc[("nuts", 240), "upper"]


def test_weighted_rows_are_counted_as_that_many():
    X, y, counts = np.tile(np.eye(3, 2), (2, 1)), np.repeat([0, 1], 3), [90, 40, 70, 20, 80, 100]
    result = bl.sweep(
        bl.LogisticRegression(inference="laplace"), X, y, sample_weight=counts, **QUIET
    )
    assert list(result.table.index.unique("rows")) == [20, 36, 66, 121, 220, 400]


def test_subsets_are_nested_and_keep_every_class_in_proportion():
    labels, copies = np.repeat([0, 1, 2], [300, 100, 1]), np.append(np.tile([1, 3], 200), 1)
    sizes = np.array([3, 41, 400, 801])
    subsets = np.array(nested_subsets(labels, copies, sizes, np.random.default_rng(0)))
    assert list(subsets.sum(axis=1)) == list(sizes)
    assert (np.diff(subsets, axis=0) >= 0).all()
    assert (subsets[-1] == copies).all()
    assert list(np.bincount(labels, subsets[0])) == [1, 1, 1]
    np.testing.assert_allclose(np.bincount(labels, subsets[1]), [30, 10, 1], atol=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "columns"}, "Choose from 'rows', 'prior_scale'"),
        ({"values": []}, "positive numbers"),
        ({"values": ["many"]}, "positive numbers"),
        ({"over": "prior_scale", "values": [0, 1]}, "positive numbers"),
        ({"values": [20, 5000]}, "whole numbers of rows from 2, one per class, to 1,500"),
        ({"values": [20.5]}, "whole numbers"),
        ({"values": [2], "methods": ["mle"]}, "At rows=2: "),
    ],
)
def test_bad_arguments_are_refused(options, message, data):
    with pytest.raises(ValueError, match=message):
        bl.sweep(bl.LogisticRegression(), *data, **options)


def test_a_generative_prior_has_no_scale_to_sweep(data):
    with pytest.raises(ValueError, match="Use over='rows'"):
        bl.sweep(bl.GaussianClassifier(), *data, "prior_scale")
