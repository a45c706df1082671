import base64
import io
import pickle
import subprocess
import sys
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from sklearn.pipeline import make_pipeline

import bayeslin as bl
from bayeslin.report import document
from bayeslin.report.embedding import figure_data_uri
from bayeslin.report.figures import surfaces
from bayeslin.report.style import METHODS, literal, new_figure
from tests.pages import skip_figures, skip_rendering
from tests.resampled import changed, compare, simulated

pytestmark = pytest.mark.slow

HOSTILE = ["<b>x</b> & $\\frac$", "_" + "long name " * 12]
SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@cache
def full():
    """Every section at once, with names that must stay text."""
    X, y = simulated(90, [2.0, -1.0])
    X, y = pd.DataFrame(X, columns=HOSTILE), np.where(y, SCRIPT, "$5 & $6")
    methods = {"laplace": "laplace", "<i>$a_$": "variational", "map": "map"}
    model = bl.LogisticRegression(inference="laplace")
    return compare(model, X[:30], y[:30], X_test=X[30:], y_test=y[30:], methods=methods)


@cache
def wide():
    return compare(
        bl.LogisticRegression(inference="laplace"), *simulated(400, np.linspace(0, 1, 13))
    )


def softmax():
    X, y = bl.datasets.load("iris")
    return compare(bl.LogisticRegression(inference="laplace"), X.iloc[::5, :1], y[::5])


@cache
def basis():
    model = make_pipeline(bl.GaussianBasis(centres=3), bl.LogisticRegression(inference="laplace"))
    X, y = simulated(40)
    return compare(model, pd.DataFrame(X, columns=["east", "north"]), y)


def one_weight():
    model = bl.LogisticRegression(
        fit_intercept=False, prior=bl.StudentTPrior(1, 2.5), inference="laplace"
    )
    methods = [bl.NUTS(draws=10), "laplace"]
    return compare(model, *simulated(20, [1.0]), methods=methods, reference=bl.NUTS(chains=1))


@cache
def on_the_edge():
    X = pd.DataFrame({"colour": list("rrrgggbbbb"), "size": np.arange(1.0, 11)})
    model, y = bl.NaiveBayes(family={"colour": "categorical", "size": "gamma"}), [0] * 5 + [1] * 5
    options = {"X_test": X, "y_test": y[::-1], "reference": bl.NUTS(draws=400)}
    return compare(model, X, y, methods=["mle", "auto"], **options)


def gaussian():
    X, y = simulated(16, [2.0])
    methods = ["exact", "laplace"]
    return compare(bl.GaussianClassifier(), X, y, methods=methods, reference=bl.NUTS(draws=400))


@pytest.fixture
def undrawn(monkeypatch):
    skip_rendering(monkeypatch)
    return lambda result: Page(document.report_page(result, None, None, None))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The full report, from a new process that only unpickles the comparison."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "result.pickle").write_bytes(pickle.dumps(full()))
    script = f"""
import pickle, sys
result = pickle.load(open({str(folder / "result.pickle")!r}, "rb"))
repr(result), result._repr_html_()
assert not {{"matplotlib", "arviz_plots", "pymc"}} & set(sys.modules)
about = "<b>One</b>\\n\\n<b>Two</b>"
result.to_html({str(folder / "report.html")!r}, title={SCRIPT!r}, about=about)
import matplotlib.pyplot
assert "pymc" not in sys.modules and not matplotlib.pyplot.get_fignums()
"""
    subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", script], check=True)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_page_is_small_and_needs_no_other_file(written):
    assert len(written.encode()) < 2_000_000
    links = [a[key] for _, a in Page(written).tags for key in ("src", "href") if key in a]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert "url(" not in written


def test_every_plot_is_on_the_page_with_a_caption_and_alternative_text(written):
    page = Page(written)
    plots = [name for name in dir(bl.Comparison) if name.startswith("plot_")]
    # The answer's own picture, the risk curves and the predictive check have no method.
    assert len(page.all("img")) == len(page.all("figcaption")) == len(plots) + 3
    for image in page.all("img"):
        assert len(image["alt"]) > 30
        picture = Image.open(io.BytesIO(base64.b64decode(image["src"].partition(",")[2])))
        assert picture.size == (int(image["width"]), int(image["height"]))


def test_the_answer_comes_first(written):
    sections = [section["id"] for section in Page(written).all("section")]
    assert sections[:5] == ["answer", "detail", "data", "reference", "coefficients"]
    assert sections[5:9] == ["effects", "predictions", "fit", "test"]
    assert sections[-3:] == ["cost", "evidence", "record"]


def test_names_stay_text_in_pages(written):
    for page in Page(written), Page(full()._repr_html_()):
        assert not page.all("script") + page.all("b") + page.all("i")
        assert HOSTILE[0] in page.text
        assert "<i>$a_$" in page.text
    assert all(words in Page(written).text for words in (SCRIPT, "<b>One</b>", "<b>Two</b>"))


def test_names_stay_text_in_plots():
    for figure in full().plot_forest(), full().plot_pair(), full().plot_contours():
        assert isinstance(figure, Figure)
        assert literal(HOSTILE[0]) in [text.get_text() for text in figure.findobj(Text)]


def test_the_forest_shows_the_true_intervals_in_the_methods_colours():
    result, nuts = full(), full().fits["nuts"].posterior_
    lines = result.plot_forest().axes[0].lines
    drawn = [
        tuple(line.get_xdata()) for line in lines if line.get_color() == METHODS["laplace"].color
    ]
    table = result.fits["laplace"].summary()
    for ends in (table[["2.5%", "97.5%"]].to_numpy() - nuts.mean[:, None]) / nuts.sd[:, None]:
        assert any(np.allclose(ends, bar) for bar in drawn)


def test_the_outer_ellipse_is_where_the_gaussian_holds_95_percent():
    ax, posterior = full().plot_pair().axes[0], full().fits["laplace"].posterior_
    starts = [literal(name[:5]) for name in posterior.names]
    labels = ax.get_xlabel(), ax.get_ylabel()
    places = [next(j for j, s in enumerate(starts) if label.startswith(s)) for label in labels]
    offsets = ax.lines[-1].get_xydata() - posterior.mean[places]
    precision = np.linalg.inv(posterior.cov[np.ix_(places, places)])
    # The 95% point of χ² with two degrees of freedom.
    assert np.einsum("ni,ij,nj->n", offsets, precision, offsets) == pytest.approx(5.9915, abs=1e-3)


def test_the_last_step_is_the_integrals_gap():
    heights = [bar.get_height() for bar in full().plot_error_steps().axes[1].patches]
    assert len(heights) == 3
    assert heights[-1] == pytest.approx(full().predictions.loc[("laplace", "integral"), "max_gap"])


def test_evidence_errors_and_bic_are_on_one_scale(undrawn, monkeypatch):
    skip_figures(monkeypatch)
    result = changed(full(), sampling={"log_evidence": (-20.0, 0.01)})
    fit, text = result.fits["laplace"], undrawn(result).text
    assert f"Laplace{fit.log_evidence_:.2f}{fit.log_evidence_ + 20:+.2f}" in text
    best = min(result.fits[method].bic_ for method in result.records)
    assert f"BIC{-best / 2:.2f}{20 - best / 2:+.2f}" in text


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("case", "words"),
    [
        (wide, "Shown are the 12 of 14 parameters"),
        (softmax, "The curves are the probability of each class"),
        (basis, "End your pipeline with"),
        (one_weight, "The second NUTS run cannot be trusted"),
        (on_the_edge, "An estimate on the edge"),
        (gaussian, "on scales without bounds"),
    ],
)
def test_every_kind_of_model_has_a_report(case, words, undrawn):
    text = undrawn(case()).text
    assert words in text
    assert not {"nan", "nan%", "None"} & set(text.split())


def test_a_wild_point_estimate_does_not_flatten_the_plots(undrawn, monkeypatch):
    result = on_the_edge()
    assert result.coefficients["shift"].abs().max() > 100
    assert max(map(abs, result.plot_forest().axes[0].get_xlim())) < 10
    skip_figures(monkeypatch)
    assert "these plots draw it at most 6 sds off" in undrawn(result).text


@pytest.mark.parametrize("families", [["poisson"], ["bernoulli"], ["poisson", "normal"]])
def test_counts_and_booleans_are_drawn_at_values_that_the_model_takes(families):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    columns = {
        "poisson": rng.poisson(2 + 3 * y),
        "bernoulli": rng.random(60) < 0.3 + 0.4 * y,
        "normal": rng.normal(y),
    }
    X = pd.DataFrame({name: columns[name] for name in families})
    model = bl.NaiveBayes(family={name: name for name in families})
    result = compare(model, X, y, reference=bl.NUTS(draws=250))
    asked = surfaces.feature_grid(result).table
    assert set(asked.iloc[:, 0]) == set(range(int(X.iloc[:, 0].max()) + 1))
    assert "normal" not in families or asked["normal"].max() > X["normal"].max()
    assert result.plot_contours().get_supxlabel() == families[0]


def test_a_pipelines_contours_are_over_the_original_features():
    figure = basis().plot_contours()
    assert (figure.get_supxlabel(), figure.get_supylabel()) == ("east", "north")


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda: wide().plot_contours(), "one or two features"),
        (lambda: wide().plot_calibration(), "y_test"),
        (lambda: wide().plot_pair("ep"), "No method 'ep'"),
        (lambda: full().plot_error_steps("map"), "one predictive"),
    ],
)
def test_a_plot_that_does_not_apply_says_why(plot, message):
    with pytest.raises(ValueError, match=message):
        plot()


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        full().to_html(tmp_path / "missing" / "report.html")


def test_embedding_keeps_colours_exactly_and_leaves_the_figure_as_it_was():
    figure = new_figure(2, 1)
    figure.set_facecolor("#d55e00")
    encoded = figure_data_uri(figure, dpi=50).partition(",")[2]
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
    assert picture.getcolors() == [(100 * 50, (0xD5, 0x5E, 0x00))]
    assert figure.dpi == 100
