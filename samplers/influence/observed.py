"""The BIC of the observed words, and refinement of a graph by it, one pair of processes at a time.

Filled-in topics carry errors that hide weak edges and mimic others. Here the topics of a pair and
of its nearest relatives are summed out exactly; only more distant parents keep their filled-in
topics. A few processes with few topics form one block, and the score is then exact.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from math import prod

import numpy as np

from stretto.models.influence.assemble import Edge, Floats, is_acyclic

from .block import Block, Estimate, Parameters
from .completed import CompletedScore, parents_in
from .space import Graph, Map

Pair = tuple[int, int]
Members = frozenset[int]
Task = tuple[Members, Graph]

MOST_STATES = 81  # of a block's joint chain
MOST_PAIR_TOPICS = 25  # Past this, the two processes' topics stay filled in.
CERTAIN = 0.98  # A process's likeliest topics are right this often: nothing to sum out.
TOLERANCE = 0.3
MOST_ROUNDS = 12


def pair_of(edge: Edge) -> Pair:
    return min(edge.source, edge.target), max(edge.source, edge.target)


def links(graph: Graph, pair: Pair) -> Graph:
    return frozenset(edge for edge in graph if edge.source in pair and edge.target in pair)


class ObservedScore:
    """Compares the ways to link one pair, given the rest of a graph."""

    def __init__(
        self, completed: CompletedScore, log_words: list[Floats], certain: list[bool]
    ) -> None:
        self.completed, self.space = completed, completed.space
        self.log_words, self.certain = log_words, certain
        self._scores: dict[Task, float] = {}

    def pairs(self, graph: Graph) -> dict[Pair, list[Graph]]:
        """The pairs that are linked or nearly so, each with the sets of edges to compare."""
        near = set(graph)
        for k in range(len(self.log_words)):
            parents = parents_in(graph, k)
            for edge in self.completed.additions(k, graph):
                gain = self.completed(k, parents | {edge}) - self.completed(k, parents)
                if gain > -self.space.penalty * self.space.family(k, [edge]).dimension / 2:
                    near.add(edge)
        options = {}
        for pair in sorted(set(map(pair_of, near))):
            now = links(graph, pair)
            possible = links(frozenset(self.space.candidates[pair[0]]), pair)
            possible |= links(frozenset(self.space.candidates[pair[1]]), pair)
            sets = [now, frozenset(), *(frozenset({edge}) for edge in sorted(possible))]
            sets += [now ^ {edge} for edge in sorted(links(frozenset(near), pair))]
            sets += [now ^ {e, Edge(e.target, e.source, e.lag)} for e in sorted(now)]
            options[pair] = list(dict.fromkeys(sets))
        return options

    def members(self, core: Iterable[int], rest: Graph) -> Members:
        """The core and as many relatives as fit: shared parents first, then other ancestors."""
        n_topics, members = self.space.n_topics, set(core)
        depth = dict.fromkeys(members, self.space.rules.max_lag if len(members) > 1 else 1)

        def states(block: set[int]) -> int:
            lags = [(a, lag) for a, b, lag in rest if a in block and b in block]
            return prod(
                int(n_topics[k]) ** max(1, depth.get(k, 1), *(lag for a, lag in lags if a == k))
                for k in block
            )

        if prod(n_topics[list(members)]) > MOST_PAIR_TOPICS or states(members) > 9 * MOST_STATES:
            return frozenset()
        ties = Counter(a for a, b in {edge[:2] for edge in rest} if b in members)
        for k in sorted(ties, key=lambda k: (-ties[k], k)):
            if not self.certain[k] and states(members | {k}) <= MOST_STATES:
                members.add(k)
        return frozenset() if all(self.certain[k] for k in members) else frozenset(members)

    def fit(self, members: Members, graph: Graph, tolerance: float = TOLERANCE) -> Estimate:
        start = {
            k: Parameters(self.log_words[k], self.completed.fit(k, parents_in(graph, k)).weights)
            for k in members
        }
        families = [self.space.family(k, graph) for k in sorted(members)]
        return Block(families, self.completed.topics).fit(start, self.space.priors, tolerance)

    def _block_score(self, task: Task) -> float:
        members, edges = task
        dimension = sum(self.space.family(k, edges).dimension for k in members)
        return self.fit(members, edges).log_likelihood - self.space.penalty * dimension

    def compare(
        self, graph: Graph, options: dict[Pair, list[Graph]], map_: Map = map
    ) -> dict[Pair, dict[Graph, float]]:
        """Each allowed option's BIC, up to a constant for its pair."""
        scores: dict[Pair, dict[Graph, float]] = {pair: {} for pair in options}
        tasks = {}
        for pair, sets in options.items():
            rest = graph - links(graph, pair)
            members = self.members(pair, rest)
            for edges in sets:
                completed = sum(self.completed(k, parents_in(rest | edges, k)) for k in pair)
                if completed > -np.inf and is_acyclic(rest | edges):
                    scores[pair][edges] = completed
                    if members:
                        into = frozenset(e for e in rest | edges if e.target in members)
                        tasks[pair, edges] = members, into
        new = [task for task in dict.fromkeys(tasks.values()) if task not in self._scores]
        self._scores.update(zip(new, map_(self._block_score, new) if new else (), strict=True))
        for (pair, edges), task in tasks.items():
            scores[pair][edges] = self._scores[task]
        return scores


def refine(
    score: ObservedScore, graph: Graph, map_: Map
) -> tuple[Graph, dict[Pair, dict[Graph, float]]]:
    """Relink pairs until none gains. Returns the graph and its pairs' comparisons."""
    seen = {graph}
    while True:
        scores = score.compare(graph, score.pairs(graph), map_)
        best = {pair: max(own, key=own.__getitem__) for pair, own in scores.items()}
        gain = {p: scores[p][best[p]] - scores[p][links(graph, p)] for p in scores}
        better, touched = graph, set[int]()
        for pair in sorted(gain, key=gain.__getitem__, reverse=True):
            relinked = better - links(better, pair) | best[pair]
            if gain[pair] > 0 and touched.isdisjoint(pair) and is_acyclic(relinked):
                better = relinked
                touched.update(pair)
        # Different pairs sum out different blocks, so they could undo each other for ever.
        if better in seen or len(seen) > MOST_ROUNDS:
            return graph, scores
        graph = better
        seen.add(graph)
