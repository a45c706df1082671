"""Every example in the README and the manual runs and prints what is shown, and links hold.

`python tests/test_docs.py PAGE...` rewrites those pages' outputs and pictures.
"""

import contextlib
import io
import pkgutil
import re
import shlex
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import bayeslin as bl
from bayeslin import cli

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
# A block of code and, if a `text` block comes straight after it, what it prints.
BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```)?",
    re.M | re.S,
)
DECIMAL = re.compile(r"(-?\d+\.\d+)")


def commands(block):
    found = re.findall(r"(?:^|\$ |bin/)bayeslin (.*)", block["code"], re.M)
    # The lesson takes a minute to build, so its own tests run that command, once.
    return [shlex.split(line, comments=True) for line in found if not line.startswith("lesson")]


def examples(page):
    blocks = BLOCK.finditer(page.read_text("utf-8"))
    return [block for block in blocks if block["language"] == "python" or commands(block)]


def run(page, folder):
    """Each of the page's examples, with what it prints. One that says `# warns` must do so."""
    (folder / "models").symlink_to(ROOT / "models")
    namespace, outputs = {"__name__": "__main__"}, []
    # Or pandas would fit its tables to the terminal.
    wide = pd.option_context("display.width", 100, "display.max_columns", 20)
    with contextlib.chdir(folder), wide:
        for block in examples(page):
            warns = pytest.warns() if "# warns" in block["code"] else contextlib.nullcontext()
            with warns, contextlib.redirect_stdout(io.StringIO()) as printed:
                if block["language"] == "python":
                    exec(compile(block["code"], page.name, "exec"), namespace)
                else:
                    for command in commands(block):
                        assert cli.main(command) == 0, command
            outputs.append((block, re.sub(r" +$", "", printed.getvalue(), flags=re.M)))
    return outputs


def is_fresh(shown, printed):
    """Whether the words are the same, and the decimals within 3% or one in their last place.

    Another processor rounds otherwise, and gets other draws. A last word of `...` cuts it short.
    """
    old, new = (DECIMAL.sub(r" \1 ", text).split() for text in (shown, printed))
    if old[-1:] == ["..."]:
        old, new = old[:-1], new[: len(old) - 1]

    def matches(a, b):
        if not (DECIMAL.fullmatch(a) and DECIMAL.fullmatch(b)):
            return a == b
        last_place = 10.0 ** -len(a.partition(".")[2])
        return float(b) == pytest.approx(float(a), rel=0.03, abs=1.01 * last_place)

    return len(old) == len(new) and all(map(matches, old, new))


def pictures(page):
    """The pictures that a page both draws and shows."""
    text = page.read_text("utf-8")
    return [name for name in re.findall(r"!\[.*\]\((.*)\)", text) if f'"{name}"' in text]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    for block, printed in run(page, tmp_path):
        if block["shown"] is not None:
            assert is_fresh(block["shown"], printed), f"{block['code']}\nnow prints\n{printed}"
    assert [name for name in pictures(page) if not (tmp_path / name).exists()] == []


@pytest.mark.parametrize(
    ("printed", "fresh"),
    [
        ("9 rows:  0.24, agrees", True),
        ("9 rows: 0.27, agrees", False),
        ("9 rows: -0.25, agrees", False),
        ("8 rows: 0.25, agrees", False),
        ("9 rows: 0.25, differs", False),
        ("9 rows: 0.25,", False),
    ],
)
def test_stale_output_is_told_from_rounding(printed, fresh):
    assert is_fresh("9 rows: 0.25, agrees", printed) is fresh


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_files_that_pages_name_exist():
    pages = "".join(page.read_text("utf-8") for page in PAGES)
    names = re.findall(
        r"[` ](\w+/[\w/]*(?:\.py|(?<=/)))(?=[` ])", " ".join(re.findall("`.*?`", pages))
    )
    assert "inference/laplace.py" in names
    assert [n for n in names if not ((ROOT / n).exists() or (ROOT / "bayeslin" / n).exists())] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    topics = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*/*.md")]
    assert [page for page in topics if page not in readme] == []


def test_the_reference_lists_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in MANUAL)
    listed = {pkgutil.resolve_name(name) for name in re.findall(r"^::: (.*)", pages, re.M)}
    modules = (bl, bl.datasets, bl.families, bl.plots)
    public = {getattr(module, name) for module in modules for name in module.__all__}
    assert public - listed - set(modules) == set()


def refresh(page):
    with tempfile.TemporaryDirectory() as folder:
        text = page.read_text("utf-8")
        for block, printed in reversed(run(page, Path(folder))):
            if block["shown"] is not None and not is_fresh(block["shown"], printed):
                text = text[: block.start("shown")] + printed + text[block.end("shown") :]
        page.write_text(text, "utf-8")
        for name in pictures(page):
            picture = Image.open(Path(folder, name)).convert("RGB")
            picture.thumbnail((760, 760), Image.Resampling.LANCZOS)
            picture.quantize(128, Image.Quantize.FASTOCTREE).save(page.parent / name, optimize=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        refresh(Path(argument).resolve())
