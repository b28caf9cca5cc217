"""Pictures of a rates fit, drawn from its tables."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stretto.results.plotting import GREY, colour, new_figure, plain

MOST_PANELS = 12
MOST_ROWS = 40


def plot_responses(
    responses: pd.DataFrame, edges: pd.DataFrame, unit: str, ax: Axes | None = None
) -> Axes:
    """One curve for each of `edges`, with its 95% band."""
    axes = ax or new_figure(6.5, 3.5).subplots()
    top = 0.0
    for k, (source, target) in enumerate(zip(edges["source"], edges["target"], strict=True)):
        rows = responses[(responses["source"] == source) & (responses["target"] == target)]
        bounds, name = [rows["delay_from"].iloc[0], *rows["delay_to"]], _name(source, target)
        low, high = rows["rate_low"].to_numpy(), rows["rate_high"]
        axes.stairs(high, bounds, baseline=low, fill=True, color=colour(k), alpha=0.2)
        axes.stairs(rows["rate"], bounds, baseline=None, color=colour(k), lw=1.5, label=name)
        # A sliver of a window can be tall and still hold next to nothing.
        mass = rows["rate"] * np.diff(bounds)
        top = max(top, high[mass > mass.sum() / 30].max())
    if len(edges) > 1:
        axes.legend(frameon=False, fontsize=8)
    else:
        axes.set_title(name if len(edges) else "No edge", loc="left", fontsize=10)
    axes.margins(x=0)
    axes.set_ylim(0, 1.05 * top or None)
    axes.set(xlabel=f"delay ({unit})", ylabel=f"added events per {unit}")
    return axes


def responses_figure(responses: pd.DataFrame, edges: pd.DataFrame, unit: str) -> Figure:
    shown = min(len(edges), MOST_PANELS)
    columns = min(shown, 3)
    rows = -(-shown // columns)
    figure = new_figure(1.5 + 2.8 * columns, 1 + 1.7 * rows)
    for k in range(shown):
        axes = plot_responses(
            responses, edges[k : k + 1], unit, figure.add_subplot(rows, columns, k + 1)
        )
        labels = axes.get_xlabel(), axes.get_ylabel()
        axes.set(xlabel="", ylabel="")
    figure.supxlabel(labels[0], fontsize=10)
    figure.supylabel(labels[1], fontsize=10)
    which = "each edge" if shown == len(edges) else f"the first {shown} of {len(edges)} edges"
    figure.suptitle(f"The response along {which}, with 95% bands", x=0.01, ha="left")
    return figure


def plot_shares(shares: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """What sets off the events of each process: of many, those that edges explain most."""
    shown = shares.sort_values("edges", ascending=False, kind="stable")[:MOST_ROWS]
    axes = ax or new_figure(7, 1.4 + 0.2 * len(shown)).subplots()
    left, place = np.zeros(len(shown)), np.arange(len(shown))
    for k, name in enumerate(shares.columns[2:]):
        shade = GREY if name == "steady" else colour(k)
        axes.barh(place, shown[name], left=left, color=shade, label=name.replace("_", " "))
        left += shown[name].to_numpy()
    axes.set_yticks(place, [plain(name, 24) for name in shown["process"]], size=8)
    part = f", in {len(shown)} of {len(shares)} processes" * (len(shown) < len(shares))
    axes.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5), xlabel=f"share of events{part}")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False, fontsize=8)
    return axes


def _name(source: object, target: object) -> str:
    return f"{plain(source, 16)} → {plain(target, 16)}"
