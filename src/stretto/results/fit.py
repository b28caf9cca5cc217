"""What a motif fit and an influence fit have in common."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stretto.inference.chains import Chains
from stretto.inference.model_file import ModelSource
from stretto.inference.workers import FORKS, Workers
from stretto.results.checks import Check
from stretto.results.comparison import Score
from stretto.results.diagnostics import scalar_series
from stretto.results.plotting import colour, new_figure, plain, to_png
from stretto.results.verdict import Verdict

if TYPE_CHECKING:
    from stretto.data.events import Events

_MOST_TRACES = 8
_MOST_ROWS = 10


def _versions() -> dict[str, str]:
    packages = ("stretto", "pymc", "pytensor", "arviz", "numba", "numpy")
    return {"python": python_version(), **{name: version(name) for name in packages}}


@dataclass(kw_only=True, eq=False, repr=False)
class Fit(ABC):
    """A finished fit. These fields are all that is saved, so a subclass adds none.

    settings: JSON values that reproduce the fit.
    tables: each is saved as NAME.csv, without its index.
    diagnostics: from `diagnose`, on the quantities that do not depend on labels. Those in the
        trace's `posterior` or `sample_stats` are drawn by `trace_figure`.
    model_source: declares the PyMC model; see `load_model`.
    arrays: whatever else the subclass needs, as nested dicts and lists of arrays.
    """

    kind: ClassVar[str]  # "motifs" or "influence"
    main_table: ClassVar[str]  # The table that summaries show.

    events: "Events"
    chains: Chains
    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    diagnostics: pd.DataFrame
    verdict: Verdict
    model_source: ModelSource
    arrays: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)
    _checks: list[Check] | None = field(default=None, init=False)
    _pictures: dict[str, bytes] | None = field(default=None, init=False)

    @property
    def trace(self) -> xr.DataTree:
        """The ArviZ trace."""
        return self.chains.trace

    @abstractmethod
    def describe(self) -> str:
        """One sentence on what was found."""

    @abstractmethod
    def figures(self) -> dict[str, Figure]:
        """The pictures of the result, by name. Each is saved as NAME.png."""

    @abstractmethod
    def timeline(self) -> pd.DataFrame:
        """What the report's timeline draws: one row for each point or span.

        Columns: `document`; `time`, in the input's own unit or as a timestamp; optionally `end`,
        which makes the row a span unless it is missing; `row`, the label on the vertical axis;
        `group`, which sets the colour, and is missing for the grey background. `row` and `group`
        are categorical, with categories in the order of display.
        """

    @abstractmethod
    def score(self, held_out: Any) -> Score:
        """The log predictive score of events that the fit has not seen."""

    @abstractmethod
    def sample_more(
        self,
        draws: int,
        *,
        cores: int | None = None,
        scheduler: Any = None,
        checkpoint: Any = None,
        quiet: bool = False,
    ) -> Self:
        """A new fit whose chains go on from where these stopped, for `draws` more each."""

    @abstractmethod
    def _compute_checks(self) -> list[Check]:
        """Run the predictive checks, seeded from the settings."""

    def checks(self) -> list[Check]:
        """The posterior predictive checks. They are run once, and saved with the fit."""
        if self._checks is None:
            self._checks = self._compute_checks()
        return self._checks

    def trace_figure(self) -> Figure:
        """Each chain's path through the quantities in `diagnostics`: of many, the worst."""
        names = {name.partition("[")[0] for name in self.diagnostics["quantity"]}
        children = self.trace.children
        groups = [children[g].dataset for g in ("sample_stats", "posterior") if g in children]
        series = scalar_series({n: group[n] for group in groups for n in names if n in group})
        rows = self.diagnostics[self.diagnostics["quantity"].isin(series)]
        rows = rows.sort_values("r_hat", ascending=False)[:_MOST_TRACES].sort_index()
        height = max(1, (len(rows) + 1) // 2)
        figure = new_figure(10, 0.3 + 1.6 * height)
        for i, row in enumerate(rows.itertuples()):
            axes = figure.add_subplot(height, 2, i + 1)
            for chain, values in enumerate(series[row.quantity]):
                axes.plot(values, color=colour(chain), linewidth=0.6, alpha=0.8)
            mixing = f": R-hat {row.r_hat:.2f}, ESS {row.ess_bulk:.0f}" * pd.notna(row.r_hat)
            axes.set_title(plain(row.quantity, 40) + mixing, loc="left", fontsize=10, y=1)
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.ticklabel_format(axis="y", style="plain", useOffset=False)
            axes.margins(x=0)
        figure.supxlabel("draw, with one colour for each chain", fontsize=10)
        return figure

    def pictures(self, cores: int | None = 1) -> dict[str, bytes]:
        """PNG images, drawn once: those of `figures()`, then "check-NAME" for each check in
        order, then "traces" if anything was drawn."""
        if self._pictures is None:
            drawings: dict[str, Callable[[], Figure]] = {
                name: partial(lambda figure: figure, figure)
                for name, figure in self.figures().items()
            }
            for check in self.checks():
                drawings["check-" + re.sub(r"\W+", "-", check.name.lower())] = check.figure
            if self.chains.draws:
                drawings["traces"] = self.trace_figure
            workers = Workers(cores if FORKS else 1, quiet=True)  # Spawning costs what it saves.
            images = workers.map(lambda name: to_png(drawings[name]()), list(drawings))
            self._pictures = dict(zip(drawings, images, strict=True))
        return self._pictures

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the tables, trace, pictures and report. `stretto.open_fit` reads them back."""
        from stretto.results.storage import save_fit

        save_fit(self, Path(folder), overwrite)

    def __repr__(self) -> str:
        table = self.tables[self.main_table]
        parts = [self.describe()]
        if len(table):
            parts.append(table[:_MOST_ROWS].to_string(index=False, float_format=_number, na_rep=""))
        if len(table) > _MOST_ROWS:
            parts.append(f"... and {len(table) - _MOST_ROWS} more in the {self.main_table} table")
        return "\n".join([*parts, "", str(self.verdict)])

    def _repr_html_(self) -> str:
        table = self.tables[self.main_table]
        findings = "".join(f"<li>{html.escape(str(f))}</li>" for f in self.verdict.findings)
        rows = table.to_html(index=False, max_rows=_MOST_ROWS, float_format=_number, na_rep="")
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{self.verdict.headline}</strong> {html.escape(self.describe())}</p>"
            f"<ul>{findings}</ul>{rows if len(table) else ''}</div>"
        )


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
