"""Where each process stands in a picture of its graph. One unit has room for one label."""

from typing import Any, NamedTuple

import networkx as nx
import numpy as np

_MOST_ABREAST = 5


class Layout(NamedTuple):
    """Places are centred on x = 0, and go down from y = 0. `size` is a width and a height."""

    place: dict[Any, Any]
    size: tuple[float, float]


def layers_of(graph: nx.DiGraph) -> list[list[Any]]:
    """Causes before their effects, each near its parents. Lone processes are left out.

    Of a loop, the edge of the last `rank` is ignored.
    """
    forward = nx.DiGraph()
    for source, target, _ in sorted(graph.edges(data="rank"), key=lambda edge: edge[2]):
        forward.add_nodes_from([source, target])
        if not nx.has_path(forward, target, source):
            forward.add_edge(source, target)
    across: dict[Any, float] = {}
    layers = []
    for layer in nx.topological_generations(forward):
        layer.sort(key=lambda k: np.mean([across[p] for p in forward.predecessors(k)] or [0]))
        across |= {k: i - (len(layer) - 1) / 2 for i, k in enumerate(layer)}
        layers.append(layer)
    return layers


def in_layers(graph: nx.DiGraph) -> Layout | None:
    """None if a layer would be too wide."""
    layers, lone = layers_of(graph), list(nx.isolates(graph))
    width = max([3, *map(len, layers)])
    if width > _MOST_ABREAST:
        return None
    layers += [lone[first : first + width] for first in range(0, len(lone), width)]
    place = {
        k: (i - (len(layer) - 1) / 2, -depth)
        for depth, layer in enumerate(layers)
        for i, k in enumerate(layer)
    }
    return Layout(place, (width, max(len(layers), 1)))


def spread_out(graph: nx.DiGraph) -> Layout:
    links = graph.to_undirected()
    steps = dict(nx.shortest_path_length(links))
    # Separate parts lie a little further apart than the ends of the longest path would on average.
    apart = 1 + 0.6 * max(max(own.values()) for own in steps.values())
    distance = {a: {b: steps[a].get(b, apart) ** 0.8 for b in links} for a in links}
    at = np.array(list(nx.kamada_kawai_layout(links, dist=distance).values()))
    for _ in range(200):  # Push apart the labels, which are wider than tall.
        at = 2 * (at - at.min(axis=0)) / np.maximum(np.ptp(at, axis=0), 1e-9) - 1
        gap = (at[:, None] - at) / [1.5, 1]
        length = np.linalg.norm(gap, axis=2, keepdims=True) + 1e-9
        at += (gap / length * np.maximum(1.05 / np.sqrt(len(at)) - length, 0)).sum(axis=1) / 4
    side = 1.6 * np.sqrt(len(at))
    at = (at.clip(-1, 1) - [0, 1]) * (side - 1) / 2
    return Layout(dict(zip(links, at, strict=True)), (side, side))
