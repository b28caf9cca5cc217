"""Markov chains over graphs, from dispersed starts, which give an edge its probability.

The target is exp(BIC) times the prior of the graph. A sweep redraws the edges of each linked or
nearly linked pair given the rest of the graph; other pairs stay unlinked.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import softmax

from stretto.models.influence.assemble import Edge, is_acyclic

from .observed import ObservedScore, links, pair_of
from .space import Graph, Map, Space

ROUGH_SWEEPS = 2  # These first ones use the cheap score of filled-in topics.
WARM_SWEEPS = 4
KEPT_SWEEPS = 6


def edge_probabilities(
    score: ObservedScore, graph: Graph, seed: int, map_: Map
) -> list[dict[Edge, float]]:
    """By chains that start from the graph, from its reverse and from no edge."""
    starts = [graph, reverse(score.space, graph), score.space.rules.required]
    return list(map_(partial(_run, score, graph, seed), list(enumerate(starts))))


def reverse(space: Space, graph: Graph) -> Graph:
    """As many of the edges turned round as the rules allow."""
    turned = space.rules.required
    for source, target, lag in sorted(graph - turned):
        more = turned | {Edge(target, source, lag)}
        if is_acyclic(more) and space.allows(space.family(source, more)):
            turned = more
    return turned


def _run(
    score: ObservedScore, chosen: Graph, seed: int, start: tuple[int, Graph]
) -> dict[Edge, float]:
    chain, graph = start
    rng = np.random.default_rng([seed, chain])
    options = score.pairs(chosen)
    pairs = sorted(options.keys() | set(map(pair_of, graph)))
    probability: dict[Edge, float] = defaultdict(float)
    for sweep in range(WARM_SWEEPS + KEPT_SWEEPS):
        rough = chain > 0 and sweep < ROUGH_SWEEPS
        for pair in (pairs[i] for i in rng.permutation(len(pairs))):
            now = links(graph, pair)
            sets = list(dict.fromkeys([*options[pair], now]))
            scores = score.compare(graph, {pair: sets}, rough=rough)[pair]
            p = softmax(list(scores.values()))
            graph = graph - now | list(scores)[rng.choice(len(p), p=p)]
            for edges, share in zip(scores, p, strict=True):
                for edge in edges if sweep >= WARM_SWEEPS else ():
                    probability[edge] += share / KEPT_SWEEPS
    return dict(probability)
