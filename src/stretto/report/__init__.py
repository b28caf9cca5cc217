"""report.html: one page that needs no network."""

from .page import render

__all__ = ["render"]
