"""All that is saved of a fit."""

from dataclasses import dataclass, field
from importlib.metadata import version
from platform import python_version
from typing import Any

import pandas as pd

from stretto.data.events import Events
from stretto.inference.chains import Chains
from stretto.inference.model_file import ModelSource

from .checks import Check
from .verdict import Verdict


def _versions() -> dict[str, str]:
    packages = ("stretto", "pymc", "pytensor", "arviz", "numba", "numpy")
    return {"python": python_version(), **{name: version(name) for name in packages}}


@dataclass(kw_only=True, eq=False, repr=False)
class Record:
    """A subclass adds no field.

    settings: JSON values that reproduce the fit.
    tables: each is saved as NAME.csv, without its index.
    diagnostics: from `diagnose`, on the quantities that do not depend on labels. Those in the
        trace's `posterior` or `sample_stats` are drawn by `trace_figure`.
    model_source: declares the PyMC model; see `load_model`.
    arrays: whatever else the kind needs, as nested dicts and lists of arrays.
    """

    events: Events
    chains: Chains
    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    diagnostics: pd.DataFrame
    verdict: Verdict
    model_source: ModelSource
    arrays: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)
    _checks: list[Check] | None = field(default=None, init=False)
