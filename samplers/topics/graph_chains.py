"""Markov chains over graphs, from dispersed starts, which give an edge its probability.

A sweep draws the edges of each linked or nearly linked pair from their conditional given the rest
of the graph, with the tables integrated out. That is a Gibbs update, so it is always accepted.
Other pairs stay unlinked. An edge's probability is the mean of those conditionals.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import softmax

from stretto.models.influence.assemble import Edge, Floats, is_acyclic

from .complete_data_score import descendants
from .marginal_score import MarginalScore, Pair, links
from .space import Graph, Space
from .work import Work, as_rows

# A chain sets out on the cheap score of filled-in topics, goes on with the corrections that the
# search found for it, and only then sums out topics for the graphs that it meets.
ROUGH_SWEEPS, CORRECTED_SWEEPS, WARM_SWEEPS = 2, 4, 6
FEWEST_SWEEPS, DRAWS_A_SWEEP = 10, 4
ALLOWANCE = 0.5  # of the score's, for each chain


def run_graph_chains(
    score: MarginalScore, graph: Graph, draws: int, seed: int, work: Work
) -> list[dict[str, Floats]]:
    """From the graph, from its reverse and from no edge. Each gives `edges` as rows with their
    `probability`, and by source and target that of any edge, as `pairs`, and of any edge in
    either direction, as `links`."""
    starts = [graph, reverse(score.space, graph), score.space.rules.required]
    run = partial(_run, score, score.pairs(graph), max(FEWEST_SWEEPS, draws // DRAWS_A_SWEEP), seed)
    return work.each("Running chains over graphs", run, list(enumerate(starts)))


def reverse(space: Space, graph: Graph) -> Graph:
    """As many of the edges turned round as the rules allow."""
    turned = space.rules.required
    for edge in sorted(graph - turned):
        more = turned | {edge.turned()}
        if is_acyclic(more) and space.allows(space.family(edge.source, more)):
            turned = more
    return turned


def _run(
    given: MarginalScore,
    options: dict[Pair, list[Graph]],
    sweeps: int,
    seed: int,
    start: tuple[int, Graph],
) -> dict[str, Floats]:
    (chain, graph), score, pairs = start, given.renewed(0), sorted(options)
    rng, n = np.random.default_rng([seed, chain]), len(score.space.n_topics)
    shares: dict[Graph, float] = defaultdict(float)
    conditionals: dict[tuple, tuple[list[Graph], Floats]] = {}
    for sweep in range(WARM_SWEEPS + sweeps):
        rough = chain > 0 and sweep < ROUGH_SWEEPS
        if sweep == CORRECTED_SWEEPS:
            score = given.renewed(ALLOWANCE)
        if sweep in (ROUGH_SWEEPS, CORRECTED_SWEEPS):
            conditionals.clear()
        for pair in (pairs[i] for i in rng.permutation(len(pairs))):
            now = links(graph, pair)
            sets, rest = list(dict.fromkeys([*options[pair], now])), graph - now
            parents = frozenset(edge for edge in rest if edge.target in pair)
            loops = [sum(pair) - k in descendants(rest, k) for k in pair]
            if (key := (pair, sets[-1], parents, *loops)) not in conditionals:
                scores = score.compare(graph, {pair: sets}, Work(), rough)[pair]
                conditionals[key] = list(scores), softmax(list(scores.values()))
            allowed, p = conditionals[key]
            graph = rest | allowed[np.searchsorted(p[:-1].cumsum(), rng.random(), "right")]
            for edges, share in zip(allowed, p, strict=True) if sweep >= WARM_SWEEPS else ():
                shares[edges] += share / sweeps
    by_edge: dict[Edge, float] = defaultdict(float)
    by_pair, by_link = np.zeros((2, n, n))
    for edges, share in shares.items():
        for edge in edges:
            by_edge[edge] += share
        for ends in {edge[:2] for edge in edges}:
            by_pair[ends] += share
        for a, b, _ in sorted(edges)[:1]:
            by_link[[a, b], [b, a]] += share
    probability = np.array([by_edge[edge] for edge in sorted(by_edge)])
    return {
        "edges": as_rows(by_edge),
        "probability": probability,
        "pairs": by_pair,
        "links": by_link,
    }
