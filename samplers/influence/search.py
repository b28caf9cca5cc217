"""The two searches for a graph: the poster's, and the default."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from stretto.models.influence.assemble import Corpus, Edge

from .alone import fill_in
from .block import Estimate, Parameters
from .completed import CompletedScore, MutualInformationScore, best_operation, hill_climb
from .family import Priors
from .observed import CERTAIN, ObservedScore, links, pair_of, refine
from .pruning import prune
from .space import Graph, Map, Rules, Space


class ChosenGraph(NamedTuple):
    graph: Graph
    score: ObservedScore  # what chose it
    estimates: list[Estimate]  # for each process, one that holds its parameters under the graph

    @property
    def parameters(self) -> list[Parameters]:
        return [estimate.parameters[k] for k, estimate in enumerate(self.estimates)]

    def margins(self, map_: Map) -> dict[Edge, tuple[float, float]]:
        """For each edge, the BIC that is lost without it, and by the best way to turn it round.

        The second is NaN where the edge cannot be turned, or its reverse is there too.
        """
        graph, score = self.graph, self.score
        linked = set(map(pair_of, graph))
        options = {pair: sets for pair, sets in score.pairs(graph).items() if pair in linked}
        scores, margins = score.compare(graph, options, map_), {}
        for edge, worth in score.worth(graph, map_).items():
            own, now = scores[pair_of(edge)], links(graph, pair_of(edge))
            turned = [v for edges, v in own.items() if {e.source for e in edges} == {edge.target}]
            one_way = all(other.source == edge.source for other in now)
            margins[edge] = worth, own[now] - max(turned) if turned and one_way else np.nan
        return margins


def _start(
    corpus: Corpus, alone: list[Estimate], rules: Rules, priors: Priors, seed: int
) -> tuple[Space, np.ndarray]:
    n_topics = np.array([estimate.smoothed[k].shape[1] for k, estimate in enumerate(alone)])
    topics = np.array([fill_in(corpus, estimate, seed) for estimate in alone])
    return Space(corpus, n_topics, rules, priors), topics


def default_search(
    corpus: Corpus, alone: list[Estimate], rules: Rules, priors: Priors, seed: int, map_: Map
) -> ChosenGraph:
    """Hill-climb on the likeliest topics, prune on jointly drawn ones, then refine by the BIC of
    the observed words."""
    completed = CompletedScore(*_start(corpus, alone, rules, priors, seed))
    graph = hill_climb(completed, rules.required, map_)
    score = ObservedScore(completed, alone)
    if graph and min(score.certainty) < CERTAIN:
        score.imputed, graph = prune(completed, graph, score.log_words, seed)
    graph = refine(score, graph, map_)
    changed = sorted({edge.target for edge in graph})
    return ChosenGraph(graph, score, score.relearn(graph, alone, changed, map_))


def poster_search(
    corpus: Corpus, alone: list[Estimate], rules: Rules, priors: Priors, seed: int, map_: Map
) -> ChosenGraph:
    """Figure 2: (ii) score the completed data, (v) make the best operation, (iii) relearn."""
    space, topics = _start(corpus, alone, rules, priors, seed)
    graph, estimates, seen = frozenset[Edge](), alone, {rules.required}
    better: Graph | None = rules.required
    score = MutualInformationScore(space, topics)
    while better is not None:
        changed, graph = sorted({edge.target for edge in graph ^ better}), better
        relearnt = ObservedScore(score, estimates).relearn(graph, estimates, changed, map_)
        topics = topics.copy()
        for k, estimate in enumerate(relearnt):
            if estimate is not estimates[k]:
                topics[k] = fill_in(corpus, estimate, seed, k)
        estimates, score = relearnt, MutualInformationScore(space, topics)
        score.prepare(graph, map_)
        better = best_operation(score, graph)
        if better in seen:  # Each completion is new data, so the score alone cannot end a cycle.
            break
        seen.add(better or graph)
    return ChosenGraph(graph, ObservedScore(score, estimates, sum_out=False), estimates)
