"""Two corrections that the site needs, to show the pages and docstrings as they are meant."""

import re

import griffe


def on_page_content(html, **_):
    """In a table, GitHub needs the bar of `(1 | g)` escaped, and MkDocs would show the escape."""
    return html.replace("\\|", "|")


class PlainChoices(griffe.Extension):
    """Griffe takes the first of `{"a", "b"}` for the default, even of a required argument."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            choices = re.compile(r"^(\w+ : )?\{(\".*\")\}", re.M)
            obj.docstring.value = choices.sub(r"\1one of \2", obj.docstring.value)
