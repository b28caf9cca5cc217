"""report.html, one page that needs no network, and its timeline as a figure."""

from .page import render
from .raster import plot_timeline

__all__ = ["plot_timeline", "render"]
