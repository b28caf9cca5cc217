"""Pictures of an influence fit, drawn from its tables."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from stretto.results.plotting import GREY, colour, new_figure, plain

MOST_PANELS = 12
MOST_WORDS = 25
MOST_ROWS = 60
MOST_SLICES = 500


def plot_scores(edges: pd.DataFrame, processes: pd.Index, ax: Axes | None = None) -> Axes:
    n = len(processes)
    scores = np.full((n, n), np.nan)
    cells = processes.get_indexer(edges["source"]), processes.get_indexer(edges["target"])
    np.fmax.at(scores, cells, np.maximum(edges["score"].to_numpy(), 1))
    side = float(np.clip(2.5 + 0.16 * n, 5, 12))
    axes = ax or new_figure(side + 1, side).subplots()
    image = axes.imshow(scores, cmap="viridis_r", norm=LogNorm(1, max(10, np.nanmax(scores))))
    axes.figure.colorbar(image, ax=axes, label="score of the strongest edge", shrink=0.6)
    ticks = range(0, n, -(-n // 80))
    labels = [plain(processes[i], 16) for i in ticks]
    axes.set_xticks(ticks, labels, rotation=90, size=7)
    axes.set_yticks(ticks, labels, size=7)
    axes.plot([0, n - 1], [0, n - 1], color=GREY, linewidth=0.5)
    axes.set(xlabel="target", ylabel="source")
    axes.set_title("Every edge", loc="left")
    return axes


def plot_pulls(rows: pd.DataFrame, ax: Axes | None = None, limit: float | None = None) -> Axes:
    """One edge's rows of `pulls`. Given a `limit` for the colours, it draws no bar for them."""
    axes, (source, target, lag) = ax or new_figure(3.8, 2.9).subplots(), rows.iloc[0, :3]
    table = rows.pivot(index="parent_topic", columns="topic", values="log_odds")
    reach = limit or max(rows["log_odds"].abs().max(), 1e-9)
    image = axes.imshow(table, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
    axes.set_title(f"{plain(source, 10)} → {plain(target, 10)}, lag {lag}", size=9)
    axes.set_xlabel(f"topic of {plain(target, 14)}", size=8)
    axes.set_ylabel(f"topic of {plain(source, 14)}", size=8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if not limit:
        axes.figure.colorbar(image, ax=axes, label="log-odds added")
    return axes


def pulls_figure(pulls: pd.DataFrame) -> Figure:
    groups = list(pulls.groupby(["source", "target", "lag"], sort=False))
    figure, panels = _panels(min(len(groups), MOST_PANELS), 4, 2.3, 2.3)
    for axes, (_, rows) in zip(panels, groups, strict=False):
        plot_pulls(rows, axes, max(pulls["log_odds"].abs().max(), 1e-9))
    figure.colorbar(panels[0].images[0], ax=panels, label="log-odds added", shrink=0.8)
    if len(groups) > MOST_PANELS:
        figure.suptitle(f"The {MOST_PANELS} strongest of {len(groups)} edges", size=10)
    return figure


def plot_topic_words(rows: pd.DataFrame, ax: Axes | None = None, bar: bool = True) -> Axes:
    """One process's rows of `topic_words`."""
    axes, n = ax or new_figure(6, 2.3).subplots(), rows["topic"].max() + 1
    table, words = rows["probability"].to_numpy().reshape(n, -1), rows["word"].to_numpy()
    kept = np.sort(np.argsort(-table.max(axis=0), kind="stable")[:MOST_WORDS])
    axes.imshow(np.sqrt(table[:, kept]), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(kept)), [plain(w, 10) for w in words[kept]], rotation=90, size=7)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set_ylabel("topic", size=8)
    axes.set_title(plain(rows["process"].iloc[0]), loc="left", size=9)
    if bar:
        _bar_of_words([axes])
    return axes


def _bar_of_words(panels: list[Axes]) -> None:
    image, label = panels[0].images[0], "probability of the word"
    bar = panels[0].figure.colorbar(image, ax=panels, label=label, shrink=0.8, aspect=30)
    bar.set_ticks(np.sqrt([0, 0.05, 0.25, 0.5, 1]).tolist(), labels=["0", ".05", ".25", ".5", "1"])


def words_figure(topic_words: pd.DataFrame) -> Figure:
    groups = list(topic_words.groupby("process", sort=False))
    figure, panels = _panels(min(len(groups), MOST_PANELS), 2, 4.8, 1.7)
    for axes, (_, rows) in zip(panels, groups, strict=False):
        plot_topic_words(rows, axes, bar=False)
    _bar_of_words(panels)
    if len(groups) > MOST_PANELS:
        figure.suptitle(f"The first {MOST_PANELS} of {len(groups)} processes", size=10)
    return figure


def plot_topics(topics: pd.DataFrame, processes: pd.Index, ax: Axes | None = None) -> Axes:
    """The start of the first recording. The report's timeline has the rest."""
    first = topics[: len(topics) // len(processes)]
    shown = min(int((first["document"] == first["document"].iloc[0]).sum()), MOST_SLICES)
    topic, probability = (
        topics[name].to_numpy().reshape(len(processes), -1)[:MOST_ROWS, :shown]
        for name in ("topic", "probability")
    )
    n = int(topic.max()) + 1
    axes = ax or new_figure(10, 1.5 + 0.18 * max(len(topic), 5)).subplots()
    pixels = ListedColormap([colour(s) for s in range(n)])(topic)
    pixels[..., 3] = probability
    axes.imshow(pixels, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(topic)), [plain(k, 16) for k in processes[:MOST_ROWS]], size=8)
    ticks = np.arange(0, shown, -(-shown // 5))
    axes.set_xticks(ticks, first["time"].iloc[ticks].astype(str), size=8)
    part = f", in the first {shown:,} of {len(first):,} slices" * (shown < len(first))
    axes.set_title(f"The likeliest topic, paler where in doubt{part}", loc="left", size=10)
    patches = [Patch(color=colour(s), label=f"topic {s}") for s in range(n)]
    axes.legend(handles=patches, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    return axes


def _panels(n: int, columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    columns = min(n, columns)
    rows = -(-n // columns)
    figure = new_figure(columns * width + 1, rows * height + 0.2)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(n)]
