"""The last climb of the default search: on the marginal score, one pair of processes at a time."""

from __future__ import annotations

from typing import NamedTuple

from stretto.models.influence.assemble import is_acyclic

from .marginal_score import LEAST_MARGIN, MarginalScore, Pair, Scores, in_triangle, links
from .space import Graph
from .work import Work

MOST_ROUNDS = 12
LEAST_LOG_ODDS = 1.0  # for an edge to be chosen: a false one is taken to cost e times a missed one


class Summit(NamedTuple):
    """Where a climb ends, what it gained, and what each way to relink a pair would add to that."""

    graph: Graph
    gain: float
    changes: dict[Pair, Scores]


def refine(score: MarginalScore, graph: Graph, work: Work) -> Graph:
    """Climb, and then look one step downhill.

    An edge that points the wrong way draws false edges from its ends' parents, and those then hold
    it in place. So each close direction in a triangle is turned, and its neighbours are relinked.
    """
    summit, tried = _climb(score, graph, work), set[Pair]()
    while turns := [turn for turn in _close_turns(summit) if turn[1] not in tried]:
        change, pair, edges = max(turns, key=lambda turn: turn[0])
        tried.add(pair)
        trial = _climb(score, summit.graph - links(summit.graph, pair) | edges, work, beside=pair)
        if change + trial.gain > 0:
            summit = _climb(score, trial.graph, work)
    return summit.graph


def _close_turns(summit: Summit) -> list[tuple[float, Pair, Graph]]:
    """For each pair in a triangle, the best way to turn its same-slice edge, if it is cheap."""
    graph, turns = summit.graph, []
    for pair, own in summit.changes.items():
        now = links(graph, pair)
        ends = {edge.target for edge in now if not edge.lag}
        turned = [edges for edges in own if any(not e.lag and e.source in ends for e in edges)]
        if turned and in_triangle(pair, graph - now):
            best = max(turned, key=own.__getitem__)
            if own[best] > -LEAST_MARGIN:
                turns.append((own[best], pair, best))
    return turns


def _climb(score: MarginalScore, graph: Graph, work: Work, beside: Pair | None = None) -> Summit:
    """Relink pairs until none gains, but for those on which the score is blind.

    With `beside`, only the pairs that share one process with that one are relinked.
    """
    seen, gain = {graph}, 0.0
    while True:
        options = {
            pair: sets
            for pair, sets in score.pairs(graph).items()
            if (not beside or len({*pair} & {*beside}) == 1) and not score.is_blind(pair, sets)
        }
        changes = {}
        for pair, own in score.compare(graph, options, work).items():
            net = {edges: value - LEAST_LOG_ODDS * len(edges) for edges, value in own.items()}
            changes[pair] = {edges: net[edges] - net[links(graph, pair)] for edges in net}
        best = {pair: max(own, key=own.__getitem__) for pair, own in changes.items()}
        better, touched, more = graph, set[int](), 0.0
        for pair in sorted(best, key=lambda pair: -changes[pair][best[pair]]):
            relinked, change = better - links(better, pair) | best[pair], changes[pair][best[pair]]
            if change > 0 and touched.isdisjoint(pair) and is_acyclic(relinked):
                better, more = relinked, more + change
                touched.update(pair)
        # Different pairs sum out different blocks, so they could undo each other for ever.
        if better in seen or len(seen) > MOST_ROUNDS:
            return Summit(graph, gain, changes)
        graph, gain = better, gain + more
        seen.add(graph)
