"""Every example in the README and the manual runs, and every link leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import bayeslin as bl
from bayeslin import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    """Each Python block and each use of the command, in order."""
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            yield block
        elif language in ("sh", "bash", "console"):
            for arguments in re.findall(r"(?:^|\$ |bin/)bayeslin (.*)", block, re.M):
                # The lesson takes a minute to build, so its own tests run that command, once.
                if not arguments.startswith("lesson"):
                    yield shlex.split(arguments, comments=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").symlink_to(ROOT / "models")
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), namespace)
        else:
            assert cli.main(example) == 0, example


@every_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"/{page.name}" not in readme] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    assert [name for name in bl.__all__ if not re.search(rf"`{name}\b", reference)] == []
