"""What all pictures share. Figures stay out of pyplot, so they need no screen and no closing."""

import io
import warnings
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

DPI = 110
GREY = "#b0b0b0"
_TAB20 = colormaps["tab20"]
# Strong colours first, then their pale partners; grey is kept for the background.
COLOURS = [_TAB20(i) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i not in (14, 15)]


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        return to_png(self)


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, in inches, with constrained layout."""
    return _NotebookFigure(figsize=(width, height), dpi=DPI, layout="constrained")


def colour(index: int) -> Any:
    return COLOURS[index % len(COLOURS)]


def plain(label: object, longest: int = 30) -> str:
    """A user's label as Matplotlib should print it. Every such label goes through here.

    Dollar signs would start mathematics, and a leading underscore would hide a legend entry.
    """
    text = " ".join(str(label).split())
    if len(text) > longest:
        kept = longest // 3  # Long labels often differ only in a number or a lag at their end.
        text = text[: longest - kept - 1] + "…" + text[len(text) - kept :]
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=DPI, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
