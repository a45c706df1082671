import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import bayeslin as bl
from bayeslin.report.style import class_look

pytestmark = pytest.mark.filterwarnings("error", "ignore:The Laplace fit of")
PENGUINS, SPECIES = bl.datasets.load("penguins")
BILLS = PENGUINS.iloc[:, :2]
X, y = make_moons(80, noise=0.25, random_state=0)
over_features = pytest.mark.parametrize(
    "plot",
    [bl.plots.decision_regions, bl.plots.probability_contours, bl.plots.posterior_boundaries],
)


def contours(figure, filled=False):
    drawn = figure.axes[0].collections
    return [each for each in drawn if isinstance(each, ContourSet) and each.filled == filled]


def points_on(contour):
    return np.vstack(contour.allsegs[0])


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_regions_have_their_class_colour_and_ambiguous_ones_are_hatched():
    fitted = bl.OneVsRest(bl.FisherDiscriminant()).fit(BILLS, SPECIES)
    figure = bl.plots.decision_regions(fitted, BILLS, SPECIES)
    *regions, hatched = contours(figure, filled=True)
    for k, region in enumerate(regions):
        inside = region.get_paths()[0].contains_points(BILLS)
        assert np.mean(inside == (fitted.predict(BILLS) == fitted.classes_[k])) > 0.99
        assert mpl.colors.to_hex(region.get_facecolor()[0]) == class_look(k).tint()
    inside = hatched.get_paths()[0].contains_points(BILLS)
    assert np.mean(inside == fitted.ambiguous(BILLS)) > 0.99 > np.mean(~inside)
    assert legend(figure) == ["Adelie", "Chinstrap", "Gentoo", "ambiguous"]


@pytest.mark.parametrize("predictive", ["plugin", "integral"])
def test_contours_lie_at_their_probability_in_the_original_features(predictive):
    fitted = make_pipeline(bl.GaussianBasis(), bl.LogisticRegression(inference="laplace")).fit(X, y)
    drawn = contours(bl.plots.probability_contours(fitted, X, y, predictive=predictive))
    assert len(drawn) >= 5
    for contour in drawn:
        proba = fitted.predict_proba(points_on(contour), predictive=predictive)
        assert_allclose(proba[:, 1], contour.levels[0], atol=2e-3)


@pytest.mark.slow
def test_drawn_boundaries_spread_as_the_posterior_does():
    fitted = bl.LogisticRegression(inference="laplace").fit(X, y)
    *draws, own = contours(bl.plots.posterior_boundaries(fitted, X, n=200, random_state=0))
    assert_allclose(fitted.decision_function(points_on(own)), 0, atol=1e-2)
    lines = [np.polyfit(*points_on(draw).T, 1, full=True) for draw in draws]
    # One straight line each, although the grid was drawn in several blocks.
    assert max(line[1][0] for line in lines) < 1e-12
    weights = fitted.posterior_.sample(50_000, 0)
    lower, upper = np.quantile(-weights[:, 1] / weights[:, 2], [0.25, 0.75])
    inside = np.mean([lower < line[0][0] < upper for line in lines])
    assert abs(inside - 0.5) < 3 * 0.5 / np.sqrt(200)


def test_a_seed_repeats_the_draws_through_a_pipeline():
    fitted = make_pipeline(bl.SigmoidBasis(), bl.LogisticRegression(inference="laplace")).fit(X, y)
    first, again, other = (
        points_on(contours(bl.plots.posterior_boundaries(fitted, X, n=1, random_state=seed))[0])
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_generative_boundary_is_where_the_best_classes_tie():
    fitted = bl.GaussianClassifier(covariance="separate").fit(BILLS, SPECIES)
    drawn = contours(bl.plots.posterior_boundaries(fitted, BILLS, n=3, random_state=0))
    assert len(drawn) == 2 * (3 + 1)
    on_boundary = pd.DataFrame(points_on(drawn[-1]), columns=BILLS.columns)
    ranked = np.sort(fitted.predict_proba(on_boundary))
    assert np.median(ranked[:, -1] - ranked[:, -2]) < 0.01


def test_one_feature_gives_a_curve_per_class():
    fitted = bl.LogisticRegression().fit(BILLS.to_numpy()[:, :1], SPECIES)
    curves = bl.plots.probability_contours(fitted, BILLS.to_numpy()[:, :1]).axes[0].lines
    expected = fitted.predict_proba(curves[0].get_xdata()[:, None])
    assert_allclose(np.transpose([curve.get_ydata() for curve in curves]), expected)


def test_the_margin_gives_way_to_a_features_support():
    positive = np.exp(2 * X)
    fitted = bl.NaiveBayes(family="lognormal").fit(positive, y)
    ax = bl.plots.probability_contours(fitted, positive, y).axes[0]
    assert_allclose(ax.get_xlim(), [positive[:, 0].min(), positive[:, 0].max()])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "column"),
    [
        ("poisson", BILLS.iloc[:, 1].round() - 13),
        ("bernoulli", BILLS.iloc[:, 1] > 16.5),
        ("categorical", BILLS.iloc[:, 1] // 2 * 2.5),
    ],
    ids=["count", "boolean", "category"],
)
def test_a_discrete_feature_is_drawn_at_the_values_that_it_takes(family, column):
    table = BILLS.assign(bill_depth_mm=column)
    fitted = bl.NaiveBayes(family={1: family}).fit(table, SPECIES)
    regions = contours(bl.plots.decision_regions(fitted, table, SPECIES), filled=True)
    for label, region in zip(fitted.classes_, regions, strict=True):
        inside = region.get_paths()[0].contains_points(table.astype(float))
        assert np.mean(inside == (fitted.predict(table) == label)) > 0.99
    assert contours(bl.plots.probability_contours(fitted, table, SPECIES))
    assert contours(bl.plots.posterior_boundaries(fitted, table, n=1, random_state=0))


def test_fishers_projection_shows_every_row():
    fitted = bl.FisherDiscriminant().fit(PENGUINS, SPECIES)
    gentoo = bl.plots.fisher_projection(fitted, PENGUINS, SPECIES).axes[0].lines[2]
    assert_allclose(gentoo.get_xydata(), fitted.transform(PENGUINS[SPECIES == "Gentoo"]))
    bars = bl.plots.fisher_projection(bl.FisherDiscriminant().fit(X, y), X, y).axes[0].patches
    assert [bar.get_data().values.sum() for bar in bars if not bar.get_fill()] == [40, 40]


@pytest.mark.slow
@over_features
@pytest.mark.parametrize("features", [1, 2])
def test_names_stay_text_on_the_users_own_axes(plot, features):
    frame = pd.DataFrame(X, columns=["$x^$", "y"]).iloc[:, :features]
    labels = np.array(["$5-$9", "_rest"])[y]
    figure = Figure()
    fitted = bl.LogisticRegression().fit(frame, labels)
    shuffled = frame.assign(note="extra").iloc[:, ::-1]
    assert plot(fitted, shuffled, labels, ax=figure.add_subplot()) is figure
    picture = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    assert figure.axes[0].get_xlabel() == r"\$x^\$"
    assert all(f"{text}</text>" in picture.getvalue() for text in ["$x^$", "$5-$9", "_rest"])


def test_a_large_table_is_thinned_without_losing_a_rare_class():
    rows, labels = np.random.default_rng(0).normal(size=(30_000, 2)), np.arange(30_000) < 7
    figure = bl.plots.decision_regions(bl.FisherDiscriminant().fit(rows, labels), rows, labels)
    assert [len(line.get_xdata()) for line in figure.axes[0].lines] == [1999, 7]


@over_features
def test_bad_input_is_named(plot):
    with pytest.raises(ValueError, match="one or two features, but X has 4"):
        plot(bl.LogisticRegression(inference="laplace").fit(PENGUINS, SPECIES), PENGUINS)
    with pytest.raises(ValueError, match=r"not among the classes .*: 2"):
        plot(bl.LogisticRegression().fit(X, y), X, y + 1)
    with pytest.raises(NotFittedError):
        plot(bl.LogisticRegression(), X)


def test_a_plot_that_the_classifier_cannot_give_is_refused():
    fitted = bl.LeastSquaresClassifier().fit(X, y)
    for plot, message in [
        (bl.plots.probability_contours, "gives no probabilities"),
        (bl.plots.posterior_boundaries, "has no posterior"),
        (bl.plots.fisher_projection, "needs a FisherDiscriminant"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(fitted, X, y)


@pytest.mark.slow
@over_features
def test_a_polars_table_is_read_by_its_column_names(plot):
    polars = pytest.importorskip("polars")
    wider = polars.from_pandas(PENGUINS.iloc[:, [2, 1, 0]])
    ax = plot(bl.LogisticRegression().fit(BILLS, SPECIES == "Chinstrap"), wider).axes[0]
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(BILLS.columns)
    assert np.mean(ax.get_xlim()) == pytest.approx(BILLS.iloc[:, 0].agg(["min", "max"]).mean())


@pytest.mark.slow
def test_long_names_that_differ_in_the_middle_stay_apart():
    long = "systolic_blood_pressure_taken_{}_by_the_nurse_on_the_ward".format
    names = np.array([long("MORNING"), long("EVENING")])
    table = pd.DataFrame(X, columns=names)
    figure = bl.plots.decision_regions(
        bl.LogisticRegression().fit(table, names[y]), table, names[y]
    )
    shown = [figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel(), *legend(figure)]
    for word, label in zip(["MORNING", "EVENING", "EVENING", "MORNING"], shown, strict=True):
        assert word in label


@pytest.mark.slow
@pytest.mark.skipif(
    "Noto Sans CJK JP" not in fontManager.get_font_names(), reason="there is no Japanese font"
)
@pytest.mark.parametrize("own_axes", [False, True])
def test_japanese_names_are_drawn(own_axes):
    table, labels = pd.DataFrame(X, columns=["身長", "体重"]), np.array(["はい", "いいえ"])[y]
    ax = Figure().add_subplot() if own_axes else None
    fitted = bl.LogisticRegression().fit(table, labels)
    figure = bl.plots.probability_contours(fitted, table, labels, ax=ax)
    # A missing glyph is a warning, and so an error here.
    figure.savefig(io.BytesIO(), format="png")
    assert legend(figure) == ["いいえ", "はい"]


@pytest.mark.slow
@pytest.mark.parametrize("margin", [0.1, 1, 5])
def test_a_contours_label_crosses_no_other_contour(margin):
    figure = bl.plots.probability_contours(
        bl.LogisticRegression(inference="laplace").fit(X, y), X, y, margin=margin
    )
    figure.canvas.draw()
    ax = figure.axes[0]
    assert {"0.01", "0.99"} <= {text.get_text() for text in ax.texts}
    for text in ax.texts:
        patch = text.get_bbox_patch()
        outline = patch.get_transform().transform_path(patch.get_path())
        for contour in contours(figure):
            crossed = outline.contains_points(ax.transData.transform(points_on(contour))).any()
            assert not crossed or contour.levels[0] == float(text.get_text())


def test_a_pipelines_curve_is_along_the_column_that_its_transformers_so_name():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((200, 2)), columns=["x1", "x2"])
    labels = 2 * (table.x1 - table.x2) + rng.logistic(size=200) > 0
    model = bl.LogisticRegression(inference="laplace")
    fits = make_pipeline(StandardScaler(), clone(model)), model
    piped, plain = (
        bl.plots.effect_curve(fit.fit(table, labels), table, "x1", by="x2").axes[0].lines[0]
        for fit in fits
    )
    np.testing.assert_allclose(piped.get_ydata(), plain.get_ydata(), atol=1e-6)


def test_features_that_a_transformer_cannot_name_count_from_x0():
    X, y = bl.datasets.load("challenger")
    logs = make_column_transformer((FunctionTransformer(np.log), ["temperature"]))
    fit = make_pipeline(logs, bl.LogisticRegression(inference="laplace")).fit(X, y)
    (ax,) = bl.plots.effect_curve(fit, X, "x0").axes
    assert ax.get_xlim()[1] == pytest.approx(np.log(X.temperature.max()))


def test_a_pipelines_curve_says_that_its_axis_is_not_in_the_users_units():
    X, y = bl.datasets.load("challenger")
    scaler = StandardScaler().set_output(transform="pandas")
    fit = make_pipeline(scaler, bl.LogisticRegression(inference="laplace")).fit(X, y)
    (ax,) = bl.plots.effect_curve(fit, X, "temperature").axes
    assert ax.get_xlabel() == "temperature, as the pipeline transforms it"
    assert ax.get_xlim()[1] == pytest.approx(fit[0].transform(X).temperature.max())


@over_features
def test_rows_are_marked_by_the_labels_that_a_fit_would_take(plot):
    table = BILLS.assign(species=SPECIES)
    formula = 'species["Adelie"] ~ bill_length_mm'
    fitted = bl.LogisticRegression(formula=formula, inference="laplace").fit(table)
    marks = {line.get_label(): line for line in plot(fitted, table, SPECIES).axes[0].lines}
    assert_allclose(marks["True"].get_xdata(), table.bill_length_mm[SPECIES == "Adelie"])
    with pytest.raises(ValueError, match="same index in different orders"):
        plot(fitted, table.sort_values("bill_length_mm"), SPECIES)


def test_a_plot_over_features_says_that_it_cannot_show_groups():
    table = pd.DataFrame({"x": X[:, 0], "ward": np.arange(80) % 5})
    fitted = bl.LogisticRegression(formula="~ x + (1 | ward)", inference="mle").fit(table, y)
    with pytest.raises(ValueError, match=r"groups of 'ward'\. Use effect_curve"):
        bl.plots.probability_contours(fitted, table)
