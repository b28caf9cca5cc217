"""Pictures of an influence fit, drawn from its tables."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.ticker import MaxNLocator

from stretto.results.plotting import GREY, colour, new_figure, plain

from .tables import UNSETTLED

MOST_ARROWS = 60
MOST_PANELS = 12
MOST_WORDS = 25
MOST_ROWS = 60
MOST_SLICES = 500


def graph_figure(edges: pd.DataFrame, processes: pd.Index) -> Figure:
    """The strongest edges: few enough to follow. `matrix_figure` shows them all."""
    shown = edges[: min(MOST_ARROWS, max(12, round(1.3 * len(processes))))]
    graph = nx.Graph()
    graph.add_nodes_from(processes if len(processes) <= 12 else [])
    graph.add_edges_from(shown[["source", "target"]].itertuples(index=False))
    side = float(np.clip(1.8 * np.sqrt(len(graph)), 4.5, 12))
    figure = new_figure(side * 1.15, side)
    axes, place = figure.subplots(), _layout(graph)
    box = {"boxstyle": "round,pad=0.3", "facecolor": "#f2f2f2", "edgecolor": GREY}
    size = 11 if len(graph) <= 12 else 8
    boxes = {
        k: axes.text(
            x, y, plain(k, 16), ha="center", va="center", bbox=box, size=size
        ).get_bbox_patch()
        for k, (x, y) in place.items()
    }
    twins = shown.groupby(
        [frozenset(p) for p in shown[["source", "target"]].to_numpy()], sort=False
    )
    bend = 0.2 * (twins["lag"].transform("size") > 1)
    bend *= 1 + shown.groupby(["source", "target"]).cumcount()
    for edge, rad in zip(shown.itertuples(), bend, strict=True):
        weight = np.sqrt(max(edge.score, 0) / max(shown["score"].max(), 1e-9))
        arrow = FancyArrowPatch(
            place[edge.source],
            place[edge.target],
            patchA=boxes[edge.source],
            patchB=boxes[edge.target],
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={rad}",
            mutation_scale=14,
            linewidth=0.5 + 2.5 * weight,
            color=GREY if edge.note == UNSETTLED else colour(int(edge.lag)),
            zorder=4,
        )
        axes.add_artist(arrow)
    key = {_lag_name(lag): colour(lag) for lag in sorted(set(shown["lag"]))}
    key |= {UNSETTLED: GREY} if (shown["note"] == UNSETTLED).any() else {}
    if key:
        lines = [Line2D([], [], color=c, linewidth=2) for c in key.values()]
        figure.legend(lines, key, loc="outside lower center", ncols=min(len(key), 4), frameon=False)
    which = "Edges" if len(shown) == len(edges) else f"The {len(shown)} strongest of {len(edges)}"
    axes.set_title(f"{which}, thicker for a higher score" if len(edges) else "No edge", loc="left")
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.1, 1.1))
    axes.set_axis_off()
    return figure


def _lag_name(lag: int) -> str:
    return f"{lag} slice{'s' * (lag > 1)} later" if lag else "same slice"


def _layout(graph: nx.Graph) -> dict[Any, Any]:
    if len(graph) <= 8:
        return nx.circular_layout(graph)
    steps = dict(nx.shortest_path_length(graph))
    # Separate parts lie a little further apart than the ends of the longest path would on average.
    apart = 1 + 0.6 * max(max(own.values()) for own in steps.values())
    distance = {a: {b: steps[a].get(b, apart) ** 0.8 for b in graph} for a in graph}
    at = np.array(list(nx.kamada_kawai_layout(graph, dist=distance).values()))
    for _ in range(200):  # Push apart the labels, which are wider than tall.
        at = 2 * (at - at.min(axis=0)) / np.maximum(np.ptp(at, axis=0), 1e-9) - 1
        gap = (at[:, None] - at) / [1.5, 1]
        length = np.linalg.norm(gap, axis=2, keepdims=True) + 1e-9
        at += (gap / length * np.maximum(1.05 / np.sqrt(len(at)) - length, 0)).sum(axis=1) / 4
    return dict(zip(graph, at.clip(-1.02, 1.02), strict=True))


def matrix_figure(edges: pd.DataFrame, processes: pd.Index) -> Figure:
    n = len(processes)
    scores = np.full((n, n), np.nan)
    cells = processes.get_indexer(edges["source"]), processes.get_indexer(edges["target"])
    np.fmax.at(scores, cells, np.maximum(edges["score"].to_numpy(), 1))
    side = float(np.clip(2.5 + 0.16 * n, 5, 12))
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    image = axes.imshow(scores, cmap="viridis_r", norm=LogNorm(1, max(10, np.nanmax(scores))))
    figure.colorbar(image, label="score of the strongest edge", shrink=0.6)
    ticks = range(0, n, -(-n // 80))
    labels = [plain(processes[i], 16) for i in ticks]
    axes.set_xticks(ticks, labels, rotation=90, size=7)
    axes.set_yticks(ticks, labels, size=7)
    axes.plot([0, n - 1], [0, n - 1], color=GREY, linewidth=0.5)
    axes.set(xlabel="target", ylabel="source")
    axes.set_title("Every edge", loc="left")
    return figure


def pulls_figure(pulls: pd.DataFrame) -> Figure:
    groups = list(pulls.groupby(["source", "target", "lag"], sort=False))
    figure, panels = _panels(min(len(groups), MOST_PANELS), 4, 2.3, 2.3)
    limit = max(pulls["log_odds"].abs().max(), 1e-9)
    for axes, ((source, target, lag), rows) in zip(panels, groups, strict=False):
        table = rows.pivot(index="parent_topic", columns="topic", values="log_odds")
        image = axes.imshow(table, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        axes.set_title(f"{plain(source, 10)} → {plain(target, 10)}, lag {lag}", size=9)
        axes.set_xlabel(f"topic of {plain(target, 14)}", size=8)
        axes.set_ylabel(f"topic of {plain(source, 14)}", size=8)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    figure.colorbar(image, ax=panels, label="log-odds added", shrink=0.8)
    if len(groups) > MOST_PANELS:
        figure.suptitle(f"The {MOST_PANELS} strongest of {len(groups)} edges", size=10)
    return figure


def words_figure(topic_words: pd.DataFrame) -> Figure:
    groups = list(topic_words.groupby("process", sort=False))
    figure, panels = _panels(min(len(groups), MOST_PANELS), 2, 4.8, 1.7)
    for axes, (process, rows) in zip(panels, groups, strict=False):
        n = rows["topic"].max() + 1
        table, words = rows["probability"].to_numpy().reshape(n, -1), rows["word"].to_numpy()
        kept = np.sort(np.argsort(-table.max(axis=0), kind="stable")[:MOST_WORDS])
        image = axes.imshow(np.sqrt(table[:, kept]), cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(kept)), [plain(w, 10) for w in words[kept]], rotation=90, size=7)
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set_ylabel("topic", size=8)
        axes.set_title(plain(process), loc="left", size=9)
    bar = figure.colorbar(image, ax=panels, label="probability of the word", shrink=0.8, aspect=30)
    bar.set_ticks(np.sqrt([0, 0.05, 0.25, 0.5, 1]).tolist(), labels=["0", ".05", ".25", ".5", "1"])
    if len(groups) > MOST_PANELS:
        figure.suptitle(f"The first {MOST_PANELS} of {len(groups)} processes", size=10)
    return figure


def topics_figure(topics: pd.DataFrame, processes: pd.Index) -> Figure:
    """The start of the first recording. The report's timeline has the rest."""
    first = topics[: len(topics) // len(processes)]
    shown = min(int((first["document"] == first["document"].iloc[0]).sum()), MOST_SLICES)
    topic, probability = (
        topics[name].to_numpy().reshape(len(processes), -1)[:MOST_ROWS, :shown]
        for name in ("topic", "probability")
    )
    n = int(topic.max()) + 1
    figure = new_figure(10, 1.5 + 0.18 * max(len(topic), 5))
    axes = figure.subplots()
    pixels = ListedColormap([colour(s) for s in range(n)])(topic)
    pixels[..., 3] = probability
    axes.imshow(pixels, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(topic)), [plain(k, 16) for k in processes[:MOST_ROWS]], size=8)
    ticks = np.arange(0, shown, -(-shown // 5))
    axes.set_xticks(ticks, first["time"].iloc[ticks].astype(str), size=8)
    part = f", in the first {shown:,} of {len(first):,} slices" * (shown < len(first))
    axes.set_title(f"The likeliest topic, paler where in doubt{part}", loc="left", size=10)
    patches = [Patch(color=colour(s), label=f"topic {s}") for s in range(n)]
    figure.legend(handles=patches, loc="outside lower center", ncols=min(n, 8), frameon=False)
    return figure


def _panels(n: int, columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    columns = min(n, columns)
    rows = -(-n // columns)
    figure = new_figure(columns * width + 1, rows * height + 0.2)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(n)]
