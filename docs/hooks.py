"""What MkDocs must do so that one source reads well both in the repository and on the site."""


def on_page_content(html, **_):
    # In a table, GitHub needs the bar of `(1 | g)` escaped, and Python-Markdown shows the escape.
    return html.replace("\\|", "|")
