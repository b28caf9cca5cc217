"""The BIC of the observed words, and refinement of a graph by it, one pair of processes at a time.

Filled-in topics carry errors that hide weak edges and mimic others. Here the topics of a pair and
of its parents are summed out; only more distant ancestors keep topics that were drawn for them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from math import prod

import numpy as np

from stretto.models.influence.assemble import Edge, is_acyclic

from .block import Block, Estimate, Parameters
from .completed import CompletedScore, descendants, parents_in
from .space import Graph, Map

Pair = tuple[int, int]
Members = frozenset[int]
Task = tuple[Members, Graph]

# Joint states of a block: as a rule, in a triangle, and for a pair alone whose topics are in doubt.
FEW_STATES, MOST_STATES, MOST_PAIR_STATES = 27, 81, 243
# How often a process's likeliest topic is right. When certain, there is nothing to sum out.
FAIRLY_CERTAIN, CERTAIN = 0.9, 0.98
TOLERANCE = 1.0
# How far a cheap score may mislead: a constant and so much a slice, more where a third process
# is linked to both of the pair.
LEAST_MARGIN, DOUBT, DOUBT_IN_TRIANGLE = 15.0, 0.004, 0.015
MOST_ROUNDS = 12


def pair_of(edge: Edge) -> Pair:
    return min(edge.source, edge.target), max(edge.source, edge.target)


def links(graph: Graph, pair: Pair) -> Graph:
    return frozenset(edge for edge in graph if edge.source in pair and edge.target in pair)


class ObservedScore:
    """Compares the ways to link one pair, given the rest of a graph."""

    def __init__(
        self, completed: CompletedScore, estimates: list[Estimate], sum_out: bool = True
    ) -> None:
        self.imputed = completed  # Its topics stand in for the processes outside a block.
        self.completed, self.space, self.sum_out = completed, completed.space, sum_out
        self.log_words = [own.parameters[k].log_words for k, own in enumerate(estimates)]
        self.certainty = [own.smoothed[k].max(axis=1).mean() for k, own in enumerate(estimates)]
        self._scores: dict[Task, float] = {}

    def pairs(self, graph: Graph) -> dict[Pair, list[Graph]]:
        """The pairs that are linked or nearly so, each with the sets of edges to compare."""
        near = set(graph)
        for k in range(len(self.log_words)):
            parents = parents_in(graph, k)
            for edge in self.completed.additions(k, graph):
                gain = self.completed(k, parents | {edge}) - self.completed(k, parents)
                if gain > -self.space.price(self.space.family(k, [edge])) / 2:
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

    def with_parents(self, core: Iterable[int], edges: Graph, most_states: int) -> Members:
        """The core and as many of its parents as fit, first those with most ties to the core."""
        members = set(core)
        ties = Counter(a for a, b in {edge[:2] for edge in edges} if b in members)
        ties.update(b for a, b in {edge[:2] for edge in edges} if a in members and b in ties)
        for k in sorted(ties, key=lambda k: (-ties[k], k)):
            if self.certainty[k] < CERTAIN and self._states(members | {k}, edges) <= most_states:
                members.add(k)
        return frozenset(members)

    def _states(self, members: Collection[int], edges: Graph) -> int:
        depth = dict.fromkeys(members, 1)
        for source, target, lag in edges:
            if source in members and target in members:
                depth[source] = max(depth[source], lag)
        return prod(int(self.space.n_topics[k]) ** depth[k] for k in members)

    def members(self, pair: Pair, rest: Graph, sets: list[Graph]) -> Members:
        """The processes to sum out when comparing these sets of edges: none if it is too dear."""
        states = max(self._states(pair, edges) for edges in sets)
        doubtful = min(self.certainty[k] for k in pair) < FAIRLY_CERTAIN
        if not self.sum_out or states > (MOST_PAIR_STATES if doubtful else FEW_STATES):
            return frozenset()
        most = MOST_STATES if _in_triangle(pair, rest) else FEW_STATES
        members = self.with_parents(pair, rest, most * self._states(pair, frozenset()) // states)
        return members if min(self.certainty[k] for k in members) < CERTAIN else frozenset()

    def relearn(
        self, graph: Graph, estimates: list[Estimate], changed: list[int], map_: Map
    ) -> list[Estimate]:
        """EM under a new graph: for all processes at once if they are few, or else for each
        `changed` one with its parents."""
        everyone = frozenset(range(len(estimates)))
        if changed and self._states(everyone, graph) <= MOST_STATES:
            return [self.fit(everyone, graph, TOLERANCE / 4)] * len(estimates)

        def fit(k: int) -> Estimate:
            block = self.fit(self.with_parents([k], graph, FEW_STATES), graph)
            return block._replace(smoothed={k: block.smoothed[k].copy()})

        new = dict(zip(changed, map_(fit, changed) if changed else (), strict=True))
        return [new.get(k, estimate) for k, estimate in enumerate(estimates)]

    def fit(self, members: Members, graph: Graph, tolerance: float = TOLERANCE) -> Estimate:
        start = {
            k: Parameters(self.log_words[k], self.imputed.fit(k, parents_in(graph, k)).weights)
            for k in members
        }
        families = [self.space.family(k, graph) for k in sorted(members)]
        return Block(families, self.imputed.topics).fit(start, self.space.priors, tolerance)

    def _block_score(self, task: Task) -> float:
        members, edges = task
        price = sum(self.space.price(self.space.family(k, edges)) for k in members)
        return self.fit(members, edges).log_likelihood - price

    def _compute(self, tasks: Iterable[Task], map_: Map) -> None:
        if new := [task for task in dict.fromkeys(tasks) if task not in self._scores]:
            self._scores.update(zip(new, map_(self._block_score, new), strict=True))

    def worth(self, graph: Graph, map_: Map) -> dict[Edge, float]:
        """The BIC lost without each edge, by the truest score that its pair needed."""
        tasks, worth, options = {}, {}, self.pairs(graph)
        for edge in sorted(graph):
            pair = pair_of(edge)
            if block := self.members(pair, graph - links(graph, pair), options[pair]):
                known = all(_task(block, g) in self._scores for g in (graph, graph - {edge}))
                members = block if known else frozenset(pair)
                tasks[edge] = [_task(members, g) for g in (graph, graph - {edge})]
            else:
                kept, lost = (self.space.family(edge.target, g) for g in (graph, graph - {edge}))
                worth[edge] = self.completed.of(kept) - self.completed.of(lost)
        self._compute((task for both in tasks.values() for task in both), map_)
        worth |= {e: self._scores[a] - self._scores[b] for e, (a, b) in tasks.items()}
        return {edge: value + self.completed.edge_price for edge, value in worth.items()}

    def compare(
        self, graph: Graph, options: dict[Pair, list[Graph]], map_: Map = map, rough: bool = False
    ) -> dict[Pair, dict[Graph, float]]:
        """Each allowed option's BIC, less the best of its pair.

        The options race through three scores, each dearer and truer than the last: with filled-in
        topics, with the pair summed out, and with its parents summed out too. A `rough` race stops
        after the first.
        """
        rest = {pair: graph - links(graph, pair) for pair in options}
        blocks = {pair: self.members(pair, rest[pair], options[pair]) for pair in options}
        scores: dict[Pair, dict[Graph, float]] = {}
        for pair, sets in options.items():
            downstream = {k for k in pair if k in descendants(rest[pair], sum(pair) - k)}
            own = {
                edges: sum(self.completed(k, parents_in(rest[pair] | edges, k)) for k in pair)
                for edges in sets
                if len(sources := {e.source for e in edges if e.lag == 0}) < 2
                and sources.isdisjoint(downstream)
            }
            scores[pair] = _less_best({e: value for e, value in own.items() if value > -np.inf})

        for with_parents in () if rough else (False, True):
            tasks = {}
            for pair in (pair for pair in options if blocks[pair]):
                entrants = self._contenders(pair, scores[pair], rest[pair])
                members = blocks[pair] if with_parents else frozenset(pair)
                for edges in entrants if len(entrants) > 1 else ():
                    tasks[pair, edges] = _task(members, rest[pair] | edges)
            self._compute(tasks.values(), map_)
            for pair, own in scores.items():
                truer = {e: self._scores[tasks[pair, e]] for e in own if (pair, e) in tasks}
                own |= _less_best(truer)
        return scores

    def _contenders(self, pair: Pair, scores: dict[Graph, float], rest: Graph) -> set[Graph]:
        """The options that a truer score could put first."""
        doubt = DOUBT_IN_TRIANGLE if _in_triangle(pair, rest) else DOUBT
        margin = LEAST_MARGIN + doubt * len(self.space.corpus.age)
        price = {
            edges: sum(self.space.price(self.space.family(k, rest | edges)) for k in pair)
            for edges in scores
        }
        best = max(scores, key=scores.__getitem__, default=frozenset[Edge]())
        # Further edges have to earn half their price to stay in the race.
        return {
            edges
            for edges, score in scores.items()
            if score > -margin and not (edges > best and score < (price[best] - price[edges]) / 2)
        }


def _task(members: Members, graph: Graph) -> Task:
    return members, frozenset(edge for edge in graph if edge.target in members)


def _in_triangle(pair: Pair, rest: Graph) -> bool:
    first, second = ({a + b - k for a, b, _ in rest if k in (a, b)} for k in pair)
    return not first.isdisjoint(second)


def _less_best(scores: dict[Graph, float]) -> dict[Graph, float]:
    best = max(scores.values(), default=0.0)
    return {edges: score - best for edges, score in scores.items()}


def refine(score: ObservedScore, graph: Graph, map_: Map) -> Graph:
    """Relink pairs until none gains."""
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
            return graph
        graph = better
        seen.add(graph)
