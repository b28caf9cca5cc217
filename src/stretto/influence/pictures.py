"""Pictures of any graph of influence, drawn from its tables."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from stretto.results.plotting import GREY, colour, new_figure, plain

from .pairs import BOTH_WAYS, UNSETTLED

MOST_ARROWS = 60
_MOST_TICKS = 80


def edge_names(edges: pd.DataFrame) -> list[str]:
    lags = [f" at lag {lag}" for lag in edges["lag"]] if "lag" in edges else [""] * len(edges)
    ends = zip(edges["source"], edges["target"], lags, strict=True)
    return [f"{source} → {target}{lag}" for source, target, lag in ends]


def plot_graph(edges: pd.DataFrame, processes: pd.Index, ax: Axes | None = None) -> Axes:
    """The first edges: few enough to follow. `plot_pairs` shows them all."""
    shown = edges[: min(MOST_ARROWS, max(12, round(1.3 * len(processes))))]
    graph = nx.Graph()
    graph.add_nodes_from(processes if len(processes) <= 12 else [])
    graph.add_edges_from(shown[["source", "target"]].itertuples(index=False))
    side = float(np.clip(1.8 * np.sqrt(len(graph)), 4.5, 12))
    axes, place = ax or new_figure(side * 1.15, side).subplots(), _layout(graph)
    box = {"boxstyle": "round,pad=0.3", "facecolor": "#f2f2f2", "edgecolor": GREY}
    size = 11 if len(graph) <= 12 else 8
    boxes = {
        k: axes.text(
            x, y, plain(k, 24), ha="center", va="center", bbox=box, size=size
        ).get_bbox_patch()
        for k, (x, y) in place.items()
    }
    twins = shown.groupby(
        [frozenset(p) for p in shown[["source", "target"]].to_numpy()], sort=False
    )
    bend = 0.2 * (twins["score"].transform("size") > 1)
    bend *= 1 + shown.groupby(["source", "target"]).cumcount()
    scores = shown["score"].clip(0, shown["score"][np.isfinite(shown["score"])].max())
    key = {}
    for edge, rad, score in zip(shown.itertuples(), bend, scores, strict=True):
        lag = getattr(edge, "lag", None)
        name = edge.note if edge.note in (UNSETTLED, BOTH_WAYS) else _lag_name(lag)
        key[name] = {UNSETTLED: GREY, BOTH_WAYS: "#606060"}.get(name, colour(lag or 0))
        arrow = FancyArrowPatch(
            place[edge.source],
            place[edge.target],
            patchA=boxes[edge.source],
            patchB=boxes[edge.target],
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={rad}",
            mutation_scale=14,
            linewidth=0.5 + 2.5 * np.sqrt(score / scores.max() if score < scores.max() else 1),
            color=key[name],
            zorder=4,
        )
        axes.add_artist(arrow)
    if key:
        lines = [Line2D([], [], color=key[name], linewidth=2) for name in sorted(key)]
        below: dict[str, Any] = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "frameon": False,
        }
        axes.legend(lines, sorted(key), ncols=min(len(key), 3), **below)
    which = "Edges" if len(shown) == len(edges) else f"The first {len(shown)} of {len(edges)} edges"
    axes.set_title(f"{which}, thicker for a higher score" if len(edges) else "No edge", loc="left")
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.1, 1.1))
    axes.set_axis_off()
    return axes


def plot_pairs(pairs: pd.DataFrame, processes: pd.Index, ax: Axes | None = None) -> Axes:
    n = len(processes)
    cells = processes.get_indexer(pairs["source"]), processes.get_indexer(pairs["target"])
    probability = np.full((n, n), np.nan)
    probability[cells] = pairs["probability"]
    side = float(np.clip(2.5 + 0.16 * n, 4.5, 10))
    axes = ax or new_figure(side + 1, side).subplots()
    image = axes.imshow(probability, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, label="probability of an edge", shrink=0.6)
    ticks = range(0, n, -(-n // _MOST_TICKS))
    labels = [plain(processes[i], 24) for i in ticks]
    axes.set_xticks(ticks, labels, rotation=90, size=7)
    axes.set_yticks(ticks, labels, size=7)
    axes.plot([0, n - 1], [0, n - 1], color=GREY, linewidth=0.5)
    axes.set(xlabel="target", ylabel="source")
    axes.set_title("Every ordered pair", loc="left")
    return axes


def _lag_name(lag: int | None) -> str:
    if lag is None:
        return "direction settled"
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
