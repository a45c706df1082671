"""Corrections that the site needs, to show the pages and docstrings as they are meant."""

import inspect
import re
from pkgutil import resolve_name

import griffe


def on_page_content(html, **_):
    """In a table, GitHub needs the bar of `(1 | g)` escaped, and MkDocs would show the escape."""
    return html.replace("\\|", "|")


class SharedEntries(griffe.Extension):
    """Griffe reads the source, where a line such as `X : as in predict` is not filled in yet."""

    def on_instance(self, *, obj, **_):
        if obj.docstring and re.search(r" : as in \w+$", obj.docstring.value, re.M):
            obj.docstring.value = inspect.getdoc(resolve_name(obj.path))


class PlainChoices(griffe.Extension):
    """Griffe takes the first of `{"a", "b"}` for the default, even of a required argument."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            choices = re.compile(r"^(\w+ : )?\{(\".*\")\}", re.M)
            obj.docstring.value = choices.sub(r"\1one of \2", obj.docstring.value)
