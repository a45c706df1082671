"""A Matplotlib figure as a picture that lives inside a page."""

import base64
import io
from dataclasses import dataclass

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from PIL import Image

# Sharp on a projector at the page's full width.
DPI = 130


@dataclass(frozen=True)
class Picture:
    """What the `figure` macro of `macros.html` shows. `alt` stands in for it, for any reader."""

    uri: str
    width: int
    height: int
    alt: str
    caption: str


def figure_data_uri(figure: Figure, dpi: float = DPI, compact: bool = False) -> str:
    """The figure as a `data:` URI. Lossless WebP takes a third of the room of PNG.

    `compact` nearly halves that again. It rounds colours by at most 4 in 255, and takes longer.
    """
    own_canvas, own_dpi = figure.canvas, figure.dpi
    canvas = FigureCanvasAgg(figure)
    if not compact:
        _spare_measuring(figure)
    try:
        figure.dpi = dpi
        # `savefig` would draw everything twice.
        canvas.draw()
        image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
    finally:
        figure.dpi = own_dpi
        figure.set_canvas(own_canvas)
    if compact:
        image = image.point(lambda level: round(level / 8.5) * 8.5)
    encoded = io.BytesIO()
    method, effort = (4, 80) if compact else (1, 0)
    image.save(encoded, "webp", lossless=True, method=method, quality=effort)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _spare_measuring(figure: Figure) -> None:
    """Matplotlib works out every tick anew to place a spine, a blank label or no minor ticks."""
    for ax in figure.axes:
        ax.spines[:].set_in_layout(False)
        for axis in ax.xaxis, ax.yaxis:
            if isinstance(axis.get_minor_locator(), NullLocator):
                axis.remove_overlapping_locs = False
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)


def picture(
    figure: Figure, alt: str, caption: str = "", dpi: float = DPI, compact: bool = False
) -> Picture:
    width, height = (int(inches * dpi) for inches in figure.get_size_inches())
    return Picture(figure_data_uri(figure, dpi, compact), width, height, alt, caption)
