"""Formulas as SVG outlines, which need neither a script nor a font."""

import base64
import io

import matplotlib.style
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser, math_to_image

_POINTS = 20


def typeset(tex: str) -> tuple[str, float]:
    """A `data:` URI, and its width in ems, so that the formula grows with the page's type."""
    # The thin spaces keep a slanted first or last letter from being clipped.
    text, drawn = rf"$\,{tex}\,$", io.BytesIO()
    with matplotlib.style.context("default"):
        font = FontProperties(size=_POINTS, math_fontfamily="stix")
        math_to_image(text, drawn, font, format="svg")
        width = MathTextParser("path").parse(text, prop=font).width
    uri = f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
    return uri, width / _POINTS
