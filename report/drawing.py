"""The house style of figures, and their making as SVG in which text stays text."""

import functools
import io
import warnings
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

P = ParamSpec("P")

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a949e"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cellwright",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def drawn(
    width: float, height: float, box: tuple[float, float, float, float]
) -> Callable[[Callable[Concatenate[Axes, P], None]], Callable[P, str]]:
    """Turns a function that draws on axes into one that returns SVG. A fixed `box` is thrice as fast as a layout."""

    def decorate(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
        @functools.wraps(draw)
        def svg(*arguments: P.args, **options: P.kwargs) -> str:
            with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # pyright: ignore[reportArgumentType]
                warnings.filterwarnings("ignore", "Glyph")  # the browser picks the font
                figure, text = Figure((width, height)), io.StringIO()
                draw(figure.add_axes(box), *arguments, **options)
                figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
            return text.getvalue()[text.getvalue().index("<svg") :]

        return svg

    return decorate
