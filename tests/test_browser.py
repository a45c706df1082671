"""Reports in a real browser. The lesson's checks are in lesson/test_lesson.py, which builds it."""

import re
import shutil
import subprocess
from collections import Counter
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import bayeslin as bl
from bayeslin.report import document, effects
from bayeslin.report.embedding import figure_data_uri, picture
from bayeslin.report.gallery import gallery_page
from tests import resampled
from tests.browser import WIDTHS, chromium, cut_off, opened, page_faults

pytestmark = pytest.mark.slow
AWKWARD = ["<script>alert(1)</script> & $x$", "a_name_with_no_spaces_" * 5]
REPORTS = ["report.html", "generative.html", "quick.html"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def smallest_type():
    """By alternative text, the height of a picture's smallest type as a share of its width."""
    return {}


@pytest.fixture(scope="module")
def fresh(browser, smallest_type, tmp_path_factory):
    """A folder with each kind of page, made from a table whose names are awkward."""

    def measured(figure, alt, *caption):
        drawn = picture(figure, alt, *caption)
        texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
        smallest_type[alt] = min(text.get_size() for text in texts) / 72 / figure.get_figwidth()
        return drawn

    X, y = bl.datasets.load("iris")
    X, y = X.iloc[50:, :2].set_axis(AWKWARD, axis=1), y[50:].replace("virginica", "<b>virginica")
    folder = tmp_path_factory.mktemp("reports")
    result = resampled.compare(
        bl.LogisticRegression(),
        X[::4],
        y[::4],
        methods=["laplace", "ep"],
        X_test=X[1::2],
        y_test=y[1::2],
        quantities={"odds": lambda draws: 2 ** draws[AWKWARD[0]]},
    )
    with pytest.MonkeyPatch.context() as patch:
        for module in document, effects:
            patch.setattr(module, "picture", measured)
        page = document.report_page(result, AWKWARD[0], AWKWARD[1], None, "index.html")
    (folder / "report.html").write_text(page, "utf-8")
    bl.check(bl.LogisticRegression(inference="laplace").fit(X, y), X, y, random_state=0).to_html(
        folder / "quick.html"
    )
    generative = resampled.compare(bl.GaussianClassifier(), X.iloc[:, :1], y)
    generative.to_html(folder / "generative.html")
    exhibit = "report.html", "\n".join(AWKWARD), result
    (folder / "index.html").write_text(gallery_page([exhibit]), "utf-8")
    return folder


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", [*REPORTS, "index.html"])
def test_a_fresh_report(browser, fresh, name, width):
    assert page_faults(browser, fresh / name, width) == []


def test_a_fresh_report_has_figures_and_shows_names_as_text(browser, fresh):
    with opened(browser, fresh / "report.html") as (page, _):
        assert page.locator("figure img:visible").count() >= 8
        assert page.locator("h1").inner_text().startswith(AWKWARD[0])
        assert AWKWARD[0] in page.locator("main").inner_text()


@pytest.mark.parametrize("name", REPORTS)
def test_the_answer_fits_a_laptops_first_screen(browser, fresh, name):
    with opened(browser, fresh / name, 1366, 768) as (page, _):
        parts = [".verdicts", "#remedy code", "#answer img"]
        parts += ["#cause"] * bool(page.locator(".verdicts .differs").count())
        for part in parts:
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] <= 768, part
        assert "inference=" in page.locator("#remedy code").inner_text()


@pytest.mark.parametrize("name", [*REPORTS, "index.html"])
def test_no_verdict_is_hidden_at_any_width_nor_any_number_on_a_phone(browser, fresh, name):
    with opened(browser, fresh / name, 375) as (page, _):
        assert page.locator("td .badge:visible").count() >= 4
        assert cut_off(page, "td, .badge") == []
        for width in 601, 801, 1366:
            page.set_viewport_size({"width": width, "height": 768})
            assert cut_off(page, ".badge") == []


def test_names_stay_in_view_in_a_table_that_scrolls(browser, fresh):
    with opened(browser, fresh / "report.html", 900) as (page, _):
        page.add_style_tag(content="td { min-width: 500px }")
        page.evaluate("document.querySelectorAll('.scroll').forEach((s) => s.scrollLeft = 900)")
        assert cut_off(page, "td")
        assert cut_off(page, "tbody th:first-child") == []


@pytest.mark.parametrize(
    ("media", "width", "pixels"),
    # 12 pixels are 9 points, and A4 leaves about 700 between its margins.
    [("screen", 375, 11), ("screen", 1366, 11), ("print", 700, 12)],
)
def test_the_type_in_figures_can_be_read(browser, fresh, smallest_type, media, width, pixels):
    with opened(browser, fresh / "report.html", width) as (page, _):
        page.emulate_media(media=media)
        for image in page.locator("figure img").all():
            box, alt = image.bounding_box(), image.get_attribute("alt")
            shape = int(image.get_attribute("width")) / int(image.get_attribute("height"))
            assert min(box["width"], shape * box["height"]) * smallest_type[alt] >= pixels, alt


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="there is no pdftotext on PATH")
def test_every_cell_is_on_the_printed_page_at_its_full_size(browser, tmp_path):
    X, y = resampled.simulated(300, np.linspace(-1, 1, 13))
    X = pd.DataFrame(X * np.geomspace(1e-5, 1e5, 13)).add_prefix("a rather long column's name ")
    X = X.rename(columns={X.columns[0]: AWKWARD[1]})
    quantities = {"sum": lambda draws: draws.sum(axis=1)}
    result = resampled.compare(
        bl.LogisticRegression(),
        X,
        y,
        methods=["laplace", "ep", "variational", "map"],
        X_test=X[:50],
        y_test=y[:50],
        quantities=quantities,
        reference=bl.NUTS(draws=250),
    )
    result.to_html(tmp_path / "wide.html")
    with opened(browser, tmp_path / "wide.html", 1366) as (page, _):
        assert cut_off(page, "#effects td") == []
        assert page.locator("details:not([open]) td").count() > 90
        cells = page.locator("td").all_text_contents()
        page.pdf(
            path=tmp_path / "wide.pdf", format="A4", margin=dict.fromkeys(["left", "right"], "1cm")
        )
    boxes = subprocess.check_output(["pdftotext", "-bbox", tmp_path / "wide.pdf", "-"], text=True)
    words = re.findall(r'yMin="(\S+)" xMax="\S+" yMax="(\S+)">(.*?)<', boxes)
    printed = Counter(unescape(word) for *_, word in words)
    assert Counter(" ".join(cells).split()) - printed == {}
    # Chromium shrinks a page that is too wide. A table's type is 8.4 points.
    assert min(float(end) - float(top) for top, end, word in words if word == "±") > 8.4


def test_only_a_report_in_the_gallery_links_back(browser, fresh):
    with opened(browser, fresh / "report.html") as (page, _):
        page.locator("header a").click()
        assert page.locator("h1").inner_text() == "Worked models"
    assert "index.html" not in (fresh / "quick.html").read_text("utf-8")


def test_the_checks_find_each_kind_of_fault(browser, tmp_path):
    blank = figure_data_uri(Figure((1, 1)))
    path = tmp_path / "faulty.html"
    path.write_text(
        f"""<!DOCTYPE html><img src="missing.png" alt="absent"><img src="{blank}">
        <img src="{blank}" alt="unseen" style="display: none">
        <details><summary>more</summary><p style="width: 500px">wide</p></details>
        <script>console.error("logged"); undefinedFunction()</script>"""
    )
    found = "\n".join(page_faults(browser, path, 375))
    for fault in (
        f"requests {tmp_path.resolve().as_uri()}/missing.png",
        "picture 0 does not load",
        "picture 1 has no alternative text",
        "picture 1 is blank",
        "picture 2 is not shown",
        "overflows: <p",
        "scrolls sideways",
        "console error: logged",
        "script error",
    ):
        assert fault in found


def test_the_gallery_has_every_worked_model():
    root = Path(__file__).parents[1]
    pages = {f"{model.stem}.html" for model in (root / "models").glob("*.py")}
    assert {page.name for page in (root / "reports").glob("*.html")} == {*pages, "index.html"}
    index = (root / "reports" / "index.html").read_text("utf-8")
    assert [page for page in pages if f'href="{page}"' not in index] == []
