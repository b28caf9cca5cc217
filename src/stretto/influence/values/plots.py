"""Pictures of a values fit, drawn from its tables."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stretto.report.wording import Units
from stretto.results.plotting import GREY, colour, new_figure

from ..pictures import chosen_edges, labels_of, plot_graph, plot_pairs, when

MOST_ROWS = 40


def figures(fit: Any, *, edges: Any = None) -> dict[str, Figure]:
    """The graph and the effects of `edges`, and every pair."""
    drawn: dict[str, Any] = {"graph": plot_graph(fit, edges=edges).figure}
    if len(chosen_edges(fit, edges)):
        drawn["effects"] = plot_effects(fit, edges=edges).figure
    drawn["pairs"] = plot_pairs(fit).figure
    return drawn


def plot_effects(fit: Any, ax: Axes | None = None, edges: Any = None) -> Axes:
    """The effect of each of `edges`, by default the first 40, with its 95% interval."""
    shown, labels, units = chosen_edges(fit, edges, MOST_ROWS), labels_of(fit), Units.of(fit)
    names = [
        f"{labels[edge.source]} → {labels[edge.target]}, {when(edge.lag, units)}"
        for edge in shown.itertuples()
    ]
    width = 4 + 0.06 * max(map(len, names), default=0)
    axes, place = ax or new_figure(width, 1.3 + 0.22 * len(shown)).subplots(), np.arange(len(shown))
    shades = [colour(0) if settled else GREY for settled in shown["settled"]]
    axes.hlines(place, shown["effect_low"], shown["effect_high"], shades)
    axes.scatter(shown["effect"], place, c=shades or None, s=18, zorder=3)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(place, names, size=8)
    axes.set(ylim=(max(len(shown), 1) - 0.5, -0.5), xlabel="effect, in standard deviations")
    grey = "; grey if the direction is not settled" * (not shown["settled"].all())
    axes.set_title(f"95% intervals{grey}", loc="left", size=9)
    return axes
