"""The page of a fit: what goes on it, and how its values are written."""

import json
import re
import struct
from base64 import b64encode
from importlib import resources
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from stretto.kinds import kinds
from stretto.results.fit import Fit

from .timeline import pack_timeline

MOST_ROWS = 200
_WRITTEN_IN_FULL = ("time", "start", "end", "word", "document", "process", "source", "target")


def render(fit: Fit) -> str:
    """The whole of report.html."""
    files = resources.files(__package__)
    style, script, template = (
        (files / name).read_text(encoding="utf-8")
        for name in ("style.css", "timeline.js", "page.html")
    )
    pictures = {name: _picture(name, png) for name, png in fit.pictures().items()}
    traces = pictures.pop("traces", None)
    check_pictures = [pictures.pop(name) for name in list(pictures) if name.startswith("check-")]
    tables = {name: _table(frame) for name, frame in fit.tables.items()}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["with_code"] = _with_code
    return environment.from_string(template).render(
        fit=fit,
        title=kinds()[fit.kind].title,
        captions=kinds()[fit.kind].captions,
        style=style,
        script=script,
        pictures=pictures.values(),
        main_table=tables.pop(fit.main_table),
        tables=tables,
        timeline=pack_timeline(fit.timeline(), fit.events),
        checks=list(zip(fit.checks(), check_pictures, strict=True)),
        traces=traces,
        diagnostics=_table(fit.diagnostics),
        settings={name: _setting(value) for name, value in fit.settings.items()},
    )


def _with_code(advice: str) -> list[str]:
    """Pieces of text in which every second one is a command or an option."""
    return [piece.strip("`") for piece in re.split(r"(`[^`]+`|--[a-z][a-z-]*)", advice)]


def _picture(name: str, png: bytes) -> dict[str, Any]:
    width, height = struct.unpack(">II", png[16:24])
    return {"name": name, "width": width, "height": height, "data": b64encode(png).decode()}


def _table(frame: pd.DataFrame) -> dict[str, Any]:
    shown = frame.head(MOST_ROWS)
    cells = [[_cell(value, name) for value in shown[name]] for name in shown]
    return {
        "columns": list(frame.columns),
        "numeric": [dtype.kind in "iuf" for dtype in frame.dtypes],
        "rows": list(zip(*cells, strict=True)),
        "total": len(frame),
    }


def _cell(value: Any, column: str) -> str:
    if pd.isna(value) is True:
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not pd.api.types.is_float(value):
        return str(value)
    if column in _WRITTEN_IN_FULL:
        return f"{value:.13g}"
    if column == "r_hat":
        return f"{value:.3f}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
