"""What all pictures share. Figures stay out of pyplot, so they need no screen and no closing."""

import colorsys
import io
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from .labels import short_labels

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
    """No two are the same. Past the palette, hues go round by the golden angle."""
    if index < len(COLOURS):
        return COLOURS[index]
    return (*colorsys.hls_to_rgb(index * 0.381966 % 1, (0.3, 0.45, 0.62)[index % 3], 0.65), 1.0)


def as_numbers(times: Any) -> np.ndarray:
    """Times as floats in the input's unit. Timestamps become seconds since 1970."""
    index = pd.Index(times)
    if not isinstance(index, pd.DatetimeIndex):
        return index.to_numpy(float, na_value=np.nan)
    utc = index.tz_convert(None) if index.tz else index
    return (utc.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def plain(label: object, longest: int = 30) -> str:
    """A user's label as Matplotlib should print it. Every such label goes through here.

    Dollar signs would start mathematics, and a leading underscore would hide a legend entry.
    """
    text = " ".join(str(label).split())
    if len(text) > longest:
        kept = longest // 3  # Long labels often differ only in a number or a lag at their end.
        text = text[: longest - kept - 1] + "…" + text[len(text) - kept :]
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def plain_labels(labels: Iterable[Any], longest: int) -> list[str]:
    """`plain`, for labels that must stay distinct."""
    labels = list(labels)
    short = short_labels(labels, longest)
    return [plain(short[label], 2 * longest) for label in labels]


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="png", dpi=DPI, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
