"""A table that says, when it is printed, what its numbers are measured against."""

from html import escape

import pandas as pd


class Captioned(pd.DataFrame):
    """A DataFrame that shows `attrs["caption"]` under itself."""

    @property
    def _constructor(self) -> type[pd.DataFrame]:
        return Captioned

    def __repr__(self) -> str:
        return "\n".join(filter(None, [super().__repr__(), self.attrs.get("caption")]))

    def _repr_html_(self) -> str | None:
        table, caption = super()._repr_html_(), escape(self.attrs.get("caption", ""))
        return table and f'{table}<p class="tex2jax_ignore mathjax_ignore">{caption}</p>'


def captioned(table: pd.DataFrame, *sentences: str) -> pd.DataFrame:
    if not any(sentences):
        return table
    found = Captioned(table)
    found.attrs = table.attrs | {"caption": "\n".join(filter(None, sentences))}
    return found
