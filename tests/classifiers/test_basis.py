import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_circles, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.utils import estimator_checks

import bayeslin as bl

X = np.random.default_rng(0).normal(size=(80, 2))
LATTICE = np.indices((5, 5)).reshape(2, -1).T
CENTRES = np.array([[0.0, 1.0], [2.0, -1.0], [0.5, 0.5]])
both = pytest.mark.parametrize("basis", [bl.GaussianBasis, bl.SigmoidBasis])
any_widths = pytest.mark.parametrize(
    ("widths", "meaning"),
    [
        (0.7, np.full((3, 2), 0.7)),
        ([1, 2], [[1, 2]] * 3),
        ([1, 2, 3], [[1, 1], [2, 2], [3, 3]]),
        (CENTRES + 2, CENTRES + 2),
    ],
    ids=["one", "per column", "per centre", "all"],
)


@pytest.mark.slow
@estimator_checks.parametrize_with_checks([bl.GaussianBasis(), bl.SigmoidBasis()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@any_widths
def test_gaussians_are_normal_densities_with_peak_one(widths, meaning):
    normal = stats.norm(CENTRES, meaning)
    expected = (normal.pdf(X[:, None]) / normal.pdf(CENTRES)).prod(axis=2)
    assert_allclose(bl.GaussianBasis(centres=CENTRES, widths=widths).fit_transform(X), expected)


@any_widths
def test_sigmoids_are_logistic_distribution_functions(widths, meaning):
    steps = stats.logistic(CENTRES, meaning).cdf(X[:, None])
    found = bl.SigmoidBasis(centres=CENTRES, widths=widths).fit_transform(X)
    assert_allclose(found, np.hstack([steps[..., 0], steps[..., 1]]))


@both
@pytest.mark.parametrize("rows", [X, LATTICE], ids=["scattered", "tied"])
@pytest.mark.parametrize(("scale", "shift"), [([1e9, 1e-9], 0), (0.3, [1.7e9, -4])], ids=str)
def test_defaults_ignore_units_origins_and_row_order(basis, rows, scale, shift):
    moved = rows * scale + shift
    assert_allclose(
        basis().fit(moved[::-1]).transform(moved), basis().fit_transform(rows), atol=2e-5
    )


@both
def test_weights_repeat_and_drop_rows(basis):
    weights = np.arange(len(X)) % 4
    weighted = basis().fit(X, sample_weight=weights)
    assert_allclose(weighted.transform(X), basis().fit(X.repeat(weights, axis=0)).transform(X))


def test_default_centres_find_clusters_and_stop_when_the_points_run_out():
    corners = np.array([[0, 0], [0, 9], [9, 0], [9, 9]])
    assert_allclose(bl.GaussianBasis().fit(corners.repeat(5, axis=0)).centres_, corners)


def test_default_gaussians_reach_the_rows_in_many_dimensions():
    features = bl.GaussianBasis().fit_transform(bl.datasets.load("wdbc")[0])
    assert np.median(features.max(axis=1)) > 0.5


def test_a_constant_column_counts_for_nothing():
    padded = np.column_stack([X, np.full(len(X), 19.99)])
    assert_allclose(bl.GaussianBasis().fit_transform(padded), bl.GaussianBasis().fit_transform(X))
    assert_allclose(bl.SigmoidBasis().fit_transform(padded)[:, 10:], 0.5)


def test_a_rare_flag_keeps_its_effect():
    features = bl.SigmoidBasis().fit_transform((np.arange(100) == 0)[:, None])
    assert (features[0] - features[1] > 0.5).all()


@both
def test_columns_are_matched_by_name(basis):
    frame = pd.DataFrame(X, columns=["age", "dose"])
    assert_allclose(basis().fit(frame).transform(frame[["dose", "age"]]), basis().fit_transform(X))
    estimator_checks.check_transformer_get_feature_names_out_pandas(basis.__name__, basis())


def test_features_have_readable_names():
    basis = bl.SigmoidBasis(centres=2).set_output(transform="pandas")
    names = basis.fit_transform(pd.DataFrame(X, columns=["age", "dose"])).columns.tolist()
    assert names == ["age_sigmoid0", "age_sigmoid1", "dose_sigmoid0", "dose_sigmoid1"]


@pytest.mark.parametrize(
    "basis",
    [
        bl.GaussianBasis(),
        bl.SigmoidBasis(),
        PolynomialFeatures(3, include_bias=False),
        SplineTransformer(),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    ("make", "shape"), [(make_moons, {}), (make_circles, {"factor": 0.4})], ids=["moons", "rings"]
)
def test_a_basis_bends_the_boundary(basis, make, shape):
    train, test = (make(300, noise=0.12, random_state=seed, **shape) for seed in (0, 1))
    assert bl.LogisticRegression().fit(*train).score(*test) < 0.9
    assert make_pipeline(basis, bl.LogisticRegression()).fit(*train).score(*test) > 0.95


@both
@pytest.mark.parametrize(
    "settings",
    [
        {"centres": 0},
        {"centres": 2.5},
        {"centres": "many"},
        {"centres": np.zeros((4, 3))},
        {"centres": [[0, np.nan]]},
        {"widths": 0},
        {"widths": np.nan},
        {"widths": [1, 2, 3]},
    ],
    ids=str,
)
def test_bad_settings_are_named(basis, settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must"):
        basis(**settings).fit(X)


@both
def test_integer_column_labels_serve_wherever_names_do(basis):
    numbered, y = pd.DataFrame(X), X[:, 0] > X[:, 1] ** 2
    expected = basis().fit(X)
    assert (
        len(basis().fit(numbered).get_feature_names_out([0, 1])) == expected.transform(X).shape[1]
    )
    columns = make_column_transformer((basis(), [0, 1]), verbose_feature_names_out=False)
    table = columns.set_output(transform="pandas").fit_transform(numbered)
    assert list(table) == expected.get_feature_names_out().tolist()
    assert_allclose(table, expected.transform(X))
    fitted = make_pipeline(basis(), bl.LogisticRegression()).fit(numbered, y)
    assert_allclose(fitted.predict_proba(numbered[[1, 0]]), fitted.predict_proba(X))


@both
def test_labels_in_another_order_than_the_tables_are_refused(basis):
    table = pd.DataFrame(X, columns=["b", "a"])
    for name, value in {"centres": table[:3], "widths": table.std()}.items():
        assert_allclose(
            basis(**{name: value}).fit_transform(table),
            basis(**{name: value.to_numpy()}).fit_transform(X),
        )
        with pytest.raises(ValueError, match=f"{name} is labelled 'a', 'b', .* order 'b', 'a'"):
            basis(**{name: value[["a", "b"]]}).fit(table)
    with pytest.raises(ValueError, match="same index in different orders"):
        basis().fit(table, sample_weight=table["a"].abs().sort_values())
