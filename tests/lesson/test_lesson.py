"""Every test that needs the built lesson is here, so that one worker builds it once."""

import dataclasses
import io
import re
import shutil
import subprocess
import sys
import warnings
from contextlib import redirect_stderr
from html import unescape
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin import cli, lesson
from bayeslin.inference.laplace import LaplaceShiftWarning
from bayeslin.lesson import SECTIONS, preamble, running, write_lesson
from bayeslin.report.embedding import figure_data_uri
from tests.browser import WIDTHS, chromium, opened, page_faults
from tests.lesson import claims

pytestmark = pytest.mark.slow

EXHIBITS = [exhibit for section in SECTIONS for exhibit in section.exhibits]
SLIDING = [exhibit for exhibit in EXHIBITS if exhibit.sliders]


def each(exhibits):
    return pytest.mark.parametrize("exhibit", exhibits, ids=lambda exhibit: exhibit.name)


MANUAL = Path(__file__).parents[2] / "docs" / "guides" / "teaching.md"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The lesson, by the manual's command, for a caller with an open figure and other settings."""
    folder, drawn, said = tmp_path_factory.mktemp("lesson"), {}, io.StringIO()

    def kept(exhibit, stem):
        return drawn.setdefault(exhibit.name, list(running.frames(exhibit, stem)))

    with (
        pytest.MonkeyPatch.context() as patch,
        plt.rc_context({"backend": "agg", "axes.grid": True, "lines.marker": "x"}),
        warnings.catch_warnings(),
        redirect_stderr(said),
    ):
        patch.setattr(lesson, "frames", kept)
        warnings.simplefilter("error", ConvergenceWarning)
        own = plt.figure()
        before = (dict(plt.rcParams), plt.get_fignums())
        patch.chdir(folder)
        (command,) = re.findall(r"^bayeslin (lesson .*)", MANUAL.read_text("utf-8"), re.M)
        assert cli.main(command.split()) == 0
        after = (dict(plt.rcParams), plt.get_fignums())
        plt.close(own)
    return SimpleNamespace(
        path=folder / "lesson.html",
        page=(folder / "lesson.html").read_text(encoding="utf-8"),
        slides=folder / "slides",
        drawn=drawn,
        said=said.getvalue(),
        pyplot=(before, after),
    )


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def desktop(browser, built):
    """The page and its faults. It is slow to load, so each test keeps to an exhibit of its own."""
    with opened(browser, built.path) as page_and_faults:
        yield page_and_faults


@pytest.fixture(scope="module")
def phone(browser, built):
    with opened(browser, built.path, 375, 400) as (page, _):
        yield page


def code_and_picture(page, exhibit):
    """What a reader finds on opening the page."""
    article = re.search(f'<article id="{exhibit.name}">.*?</article>', page, re.DOTALL)[0]
    code = re.search("<pre><code>(.*?)</code>", article, re.DOTALL)[1]
    uri = re.search('<figure>.*?<img src="(.*?)"', article, re.DOTALL)[1]
    return unescape(re.sub("<[^>]+>", "", code)), unescape(uri)


def pasted(code):
    """The picture that this code shows, starting from Matplotlib's own settings."""
    shown = []
    with (
        pytest.MonkeyPatch.context() as patch,
        plt.style.context("default"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", LaplaceShiftWarning)
        patch.setattr(
            plt, "show", lambda: shown.append(figure_data_uri(plt.gcf(), running.DPI, compact=True))
        )
        exec(code, {})
        plt.close()
    return shown


def test_it_is_one_small_page_of_fourteen_sections(built):
    assert built.path.stat().st_size < 10_000_000
    assert re.findall(r"<h2>(\d+)\.", built.page) == [str(n) for n in range(1, 15)]
    assert [n for n, s in enumerate(SECTIONS, 1) if set(s.exhibits) & set(SLIDING)] == [
        4,
        10,
        11,
        13,
        14,
    ]
    assert len(built.drawn) == len(EXHIBITS)


def test_its_code_uses_only_public_names():
    code = "".join(exhibit.source(exhibit.start) for exhibit in EXHIBITS)
    assert set(re.findall(r"(?:from|import) bayeslin.*", code)) == {"import bayeslin as bl"}
    assert set(re.findall(r"\bbl\.(\w+)", code)) <= {*bl.__all__, "datasets", "plots"}
    assert re.findall(r"\._\w+", code) == []


@pytest.mark.parametrize(
    ("update", "states"),
    [(0, ["no boundary yet", "no boundary yet"]), (1000, ["finished at", "cut off"])],
)
def test_the_perceptrons_code_is_right_past_the_ends_of_its_slider(update, states):
    slider = dataclasses.replace(SLIDING[0].sliders[0], values=(update,))
    (frame,) = running.frames(dataclasses.replace(SLIDING[0], sliders=(slider,)))
    for ax, state in zip(frame.variables["axes"], states, strict=True):
        assert state in ax.get_xlabel()
        # The two classes and no ring; the tints and a boundary, but no earlier boundary.
        assert len(ax.lines) == 2
        assert len(ax.collections) == (2 if update else 0)


def test_it_shows_progress(built):
    assert re.findall(r"Section (\d+) of 14", built.said) == [str(n) for n in range(1, 15)]


def test_the_callers_figures_and_settings_are_left_alone(built):
    before, after = built.pyplot
    assert after == before


def test_every_figure_is_saved_as_svg_and_pdf(built):
    files = sorted(built.slides.iterdir())
    expected = [f"{exhibit.name}.{kind}" for exhibit in EXHIBITS for kind in ("pdf", "svg")]
    assert [path.name[len("01a-") :] for path in files] == expected
    for pdf, svg in zip(files[::2], files[1::2], strict=True):
        assert pdf.read_bytes().startswith(b"%PDF")
        assert len(ElementTree.parse(svg).findall(".//{*}path")) > 10


def test_a_bad_destination_is_refused_before_any_work(tmp_path, capsys):
    with pytest.raises(FileNotFoundError, match="no folder"):
        write_lesson(tmp_path / "absent" / "lesson.html")
    (tmp_path / "taken").touch()
    with pytest.raises(FileExistsError, match="taken"):
        write_lesson(tmp_path / "lesson.html", figures=tmp_path / "taken")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["01a-boundary.svg", "14a-one-site.pdf"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_file_of_the_users_is_never_replaced_by_a_figure(
    built, tmp_path, capsys, name, is_edited
):
    slides = shutil.copytree(built.slides, tmp_path / "slides")
    theirs = (slides / name).read_bytes().replace(b"1", b"2", 1) if is_edited else b"mine"
    (slides / name).write_bytes(theirs)
    assert cli.main(["lesson", "--out", f"{tmp_path}/lesson.html", "--figures", str(slides)]) == 1
    said = capsys.readouterr().err
    assert name in said
    assert "Section 1" not in said
    assert (slides / name).read_bytes() == theirs


def test_its_own_figures_are_replaced(built, tmp_path, monkeypatch):
    slides = shutil.copytree(built.slides, tmp_path / "slides")
    before = (slides / "01a-boundary.svg").stat()
    monkeypatch.setattr(lesson, "SECTIONS", SECTIONS[:1])
    write_lesson(tmp_path / "lesson.html", slides)
    assert (slides / "01a-boundary.svg").stat().st_ino != before.st_ino


def test_a_failed_save_leaves_the_old_figure(tmp_path, monkeypatch):
    def half_written(figure, path):
        path.write_text("half")
        raise OSError("disk full")

    (tmp_path / "old.svg").write_text("whole")
    monkeypatch.setattr(plt.Figure, "savefig", half_written)
    with pytest.raises(OSError, match="disk full"):
        list(running.frames(EXHIBITS[0], tmp_path / "old"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


@each(EXHIBITS)
def test_what_it_says_is_true(built, exhibit):
    check = getattr(claims, exhibit.name.replace("-", "_"))
    check([SimpleNamespace(**frame.variables) for frame in built.drawn[exhibit.name]])


@each(EXHIBITS)
def test_the_page_shows_the_code_that_ran_and_what_it_drew(built, exhibit):
    (frame,) = (frame for frame in built.drawn[exhibit.name] if frame.setting == exhibit.start)
    expected = exhibit.source(exhibit.start) + "plt.show()", frame.picture.uri
    assert code_and_picture(built.page, exhibit) == expected
    assert not re.search(r"default_rng\(\)|np\.random\.(?!default_rng)", exhibit.code)


# One of each source of chance: NumPy, NUTS, a posterior's draws, ArviZ and scikit-learn.
@each([e for e in EXHIBITS if e.name in ("boundary", "approximations", "rank", "other-curves")])
def test_the_code_on_the_page_draws_the_figure_on_the_page(built, exhibit):
    code, uri = code_and_picture(built.page, exhibit)
    assert [shown == uri for shown in pasted(code)] == [True]


def test_a_student_can_change_the_code_in_a_fresh_python(built):
    code, _ = code_and_picture(built.page, SLIDING[0])
    script = code.replace("update = 2\n", "update = 5\n").replace(
        "plt.show()",
        "from bayeslin.report.embedding import figure_data_uri\n"
        f"print(figure_data_uri(figure, {running.DPI}, compact=True))",
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    matches = [f.setting for f in built.drawn[SLIDING[0].name] if f.picture.uri in done.stdout]
    assert matches == [{"update": 5}]


@pytest.mark.parametrize("width", WIDTHS)
def test_it_loads_whole_and_alone_in_a_browser(browser, built, width):
    assert page_faults(browser, built.path, width) == []


@each(SLIDING)
def test_sliders_change_figure_sentence_and_code_from_the_keyboard(desktop, built, exhibit):
    frames, setting = built.drawn[exhibit.name], exhibit.start
    page, faults = desktop
    article = page.locator(f"#{exhibit.name}")
    shown = article.locator("figure:visible img")
    seen = [shown.get_attribute("src")]
    # The last stop before this exhibit is the fold or the link that ends what is above.
    article.locator("xpath=preceding::*[self::summary or self::a][1]").focus()
    for slider in exhibit.sliders:
        page.keyboard.press("Tab")
        for key, place in [("End", -1), ("ArrowLeft", -2), ("Home", 0)]:
            page.keyboard.press(key)
            setting[slider.variable] = value = slider.values[place]
            (expected,) = (frame.picture for frame in frames if frame.setting == setting)
            seen.append(shown.get_attribute("src"))
            assert [uri == expected.uri for uri in seen[-2:]] == [False, True]
            assert expected.caption in article.locator("figcaption:visible").inner_text()
            spoken = article.get_by_label(slider.label).get_attribute("aria-valuetext")
            assert spoken == str(value)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert article.locator("code").inner_text() == exhibit.source(setting) + "plt.show()"
    page.keyboard.press("Enter")
    assert not article.locator("code").is_visible()
    assert faults == []


def drawn_texts(figure):
    """Each piece of text that the figure really draws, with its box in the figure's pixels."""
    found, draw = [], Text.draw

    def noted(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found.append((text, text.get_window_extent(renderer)))

    figure.set_layout_engine("none")
    with pytest.MonkeyPatch.context() as patch, plt.style.context("default"):
        # The choice of ticks depends on the settings in force.
        exec(preamble.SETTINGS, {"plt": plt})
        patch.setattr(Text, "draw", noted)
        figure.draw_without_rendering()
    return found


def test_figure_text_is_whole_and_at_least_11_pixels_on_a_phone(phone, built):
    faults = {}
    for exhibit in EXHIBITS:
        (frame,) = (f for f in built.drawn[exhibit.name] if f.setting == exhibit.start)
        image = phone.locator(f"#{exhibit.name} figure:visible img")
        assert image.evaluate("image => image.currentSrc") == frame.phone_picture.uri
        # The figure is left as it was laid out for the phone.
        figure = frame.variables["figure"]
        width = figure.get_figwidth()
        assert image.evaluate("image => image.naturalWidth") == int(width * running.PHONE_DPI)
        pixels_per_point = image.bounding_box()["width"] / (72 * width)
        texts = drawn_texts(figure)
        assert texts
        for text, box in texts:
            if (size := text.get_fontsize() * pixels_per_point) < 11:
                faults[exhibit.name, text.get_text()] = f"{size:.1f} px"
            if np.any(box.min < -2) or np.any(box.max > figure.bbox.max + 2):
                faults[exhibit.name, text.get_text()] = "clipped"
    assert faults == {}


@each(SLIDING)
def test_on_a_phone_the_sliders_stay_in_view_with_their_figure(phone, exhibit):
    article = phone.locator(f"#{exhibit.name}")
    article.locator("figure:visible img").evaluate("image => image.scrollIntoView(false)")
    box = article.locator(".sliders").bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] < 400 / 3


def test_each_section_leads_back_to_the_contents(phone):
    links = phone.locator("section").get_by_role("link", name="Contents")
    assert links.count() == len(SECTIONS)
    links.last.click()
    assert abs(phone.get_by_role("navigation").bounding_box()["y"]) < 1


def test_the_copy_button_copies_the_code_as_the_sliders_stand(browser, built):
    exhibit = SLIDING[0]
    with opened(browser, built.path) as (page, faults):
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        article = page.locator(f"#{exhibit.name}")
        article.get_by_role("slider").press("Home")
        article.locator("summary").click()
        code = exhibit.source({"update": 1}) + "plt.show()"
        article.get_by_role("button", name="Copy").click()
        article.get_by_text("Copied.").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == code + "\n"

        page.evaluate("delete Navigator.prototype.clipboard")
        article.get_by_role("button", name="Copy").click()
        article.get_by_text("Selected.").wait_for()
        assert page.evaluate("getSelection().toString()") == code
    assert faults == []
