"""The two searches for a graph: the poster's, and the default with its pruning by stochastic EM."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from stretto.models.influence.assemble import Assemble, Edge, Floats, Integers

from .complete_data_score import (
    STRETCHES,
    CompleteDataScore,
    MutualInformationScore,
    best_operation,
    bic_climb,
    hill_climb,
    parents_in,
)
from .ffbs import draw_topics
from .independent_em import fill_in
from .joint_em import Estimate, Parameters
from .marginal_score import CERTAIN, MarginalScore, links, pair_of
from .relinking import refine
from .softmax_regression import maximise
from .space import Graph, Space
from .work import Work, as_graph, as_rows

CONTROL_FAMILIES = 100  # that the negative control weighs, over its replicates


class ChosenGraph(NamedTuple):
    """What a search ends with: its graph, and the score that chose it."""

    graph: Graph
    chooser: MarginalScore
    posterior: MarginalScore  # the declared model's, which in the default search is the chooser
    estimates: list[Estimate]  # for each process, one that holds its parameters under the graph

    @property
    def parameters(self) -> list[Parameters]:
        return [estimate.parameters[k] for k, estimate in enumerate(self.estimates)]

    def margins(self, work: Work) -> tuple[Floats, Floats]:
        """For each edge in order, the score that is lost without it, leaving aside the prior on
        graphs; and by stretch of time, that which is lost by the best way to turn it round.

        The second is NaN where the edge cannot be turned.
        """
        graph, score, edges = self.graph, self.chooser, sorted(self.graph)
        linked = set(map(pair_of, graph))
        options = {pair: sets for pair, sets in score.pairs(graph).items() if pair in linked}
        scores, rivals = score.compare(graph, options, work), {}
        for e, edge in enumerate(edges):
            own, now = scores[pair_of(edge)], links(graph, pair_of(edge))
            others = [s for s in own if edge not in s and any(o[0] == edge.target for o in s - now)]
            if all(other.source == edge.source for other in now):
                others = [s for s in others if all(other.source == edge.target for other in s)]
            if others:
                rivals[e] = pair_of(edge), max(others, key=own.__getitem__)
        without = [(pair_of(edge), links(graph, pair_of(edge)) - {edge}) for edge in edges]
        lost = np.reshape(
            score.advantages(graph, [*without, *rivals.values()], work), (-1, STRETCHES)
        )
        turned = np.full((len(edges), STRETCHES), np.nan)
        turned[list(rivals)] = lost[len(edges) :]
        prior = [score.complete_data.log_prior([edge]) for edge in edges]
        return lost[: len(edges)].sum(axis=1) - prior, turned

    def pair_scores(self, holds: Floats, work: Work) -> tuple[Floats, np.ndarray]:
        """By source and target: the log posterior odds of an edge at any lag, given the graph
        between all other pairs; and whether the pair was raced, and not only screened.

        An edge that would close a loop pays for the loop's weakest edge. Each of the graph's
        edges, in order, `holds` with these log odds.
        """
        graph, score, n = self.graph, self.posterior, len(self.estimates)
        odds, raced = np.full((n, n), -np.inf), np.zeros((n, n), bool)
        instant = [(e, hold) for e, hold in zip(sorted(graph), holds, strict=True) if not e.lag]
        weakest = np.zeros((n, n))  # of the edges on the strongest path within a slice
        for edge, hold in instant:
            weakest[edge[:2]] = max(hold, 0)
        for k in sorted({edge.target for edge, _ in instant}):
            weakest = np.maximum(weakest, np.minimum.outer(weakest[:, k], weakest[k]))
        for k in range(n):
            edges, values = score.complete_data.log_odds_of_additions(k, graph)
            source, _, lag = as_rows(edges).T
            np.logaddexp.at(odds[:, k], source, values - weakest[k, source] * (lag == 0))
        for pair, own in score.compare(graph, score.pairs(graph), work).items():
            for a, b in (pair, pair[::-1]):
                there = np.array([any(edge.source == a for edge in edges) for edges in own])
                sums = [
                    logsumexp([-np.inf, *np.compress(m, [*own.values()])]) for m in (there, ~there)
                ]
                if there.any():
                    odds[a, b], raced[a, b] = sums[0] - sums[1], True
        return odds, raced

    def shifted_scores(self, seed: int, work: Work) -> Floats:
        """The negative control: by replicate, source and target, the log posterior odds of an edge
        from the source shifted in time, which keeps its persistence but cannot act on the target.

        The topics are drawn under the graph. A target's own parents stay in place, and score NaN.
        """
        graph, score, rng = self.graph, self.posterior, np.random.default_rng(seed)
        topics = _stochastic_em(score.complete_data, graph, score.log_words, rng)
        (n, slices), space = topics.shape, score.space
        margin = min(max(slices // 10, 2 * space.rules.max_lag + 2), slices // 2)
        replicates = int(np.clip(CONTROL_FAMILIES // n, 2, 20))
        shifts = rng.integers(margin, slices - margin + 1, (replicates, n))
        moved = [np.array([*map(np.roll, topics.astype(np.int8), own)]) for own in shifts]

        def into(k: int) -> Floats:
            kept, odds = (
                [k, *(e.source for e in parents_in(graph, k))],
                np.full((replicates, n), -np.inf),
            )
            for own, shifted in zip(odds, moved, strict=True):
                shifted = shifted.astype(np.int64)
                shifted[kept] = topics[kept]
                edges, values = CompleteDataScore(space, shifted).log_odds_of_additions(
                    k, graph, kept
                )
                np.logaddexp.at(own, as_rows(edges)[:, 0], values)
            odds[:, kept] = np.nan
            return odds

        return np.stack(list(work.kept(into, range(n))), axis=2).astype(np.float32)


def likeliest_topics(space: Space, independent: list[Estimate], seed: int) -> Integers:
    """By process and slice, under each process's independent estimate."""
    return np.array([fill_in(space.corpus, estimate, seed) for estimate in independent])


def default_search(
    space: Space, independent: list[Estimate], first: Graph, seed: int, work: Work
) -> ChosenGraph:
    """Hill-climb on the likeliest topics, prune on jointly drawn ones, then refine by the
    posterior given the observed words."""
    complete_data = CompleteDataScore(space, likeliest_topics(space, independent, seed))
    score = MarginalScore(complete_data, independent)

    def climb_and_prune() -> dict[str, Any]:
        # Errors in the likeliest topics pass for weak edges, which only summing out can undo.
        options = score.pairs(first)
        blind = any(score.is_blind(pair, options[pair]) for pair in map(pair_of, first))
        graph = bic_climb(complete_data, work) if blind else hill_climb(complete_data, first, work)
        imputed = complete_data
        if graph and min(score.certainty) < CERTAIN:
            imputed, graph = prune(complete_data, graph, score.log_words, seed)
        return {"edges": as_rows(graph), "topics": imputed.topics.astype(np.int8)}

    pruned = work.once(climb_and_prune)
    score.imputed = CompleteDataScore(space, pruned["topics"].astype(np.int64))
    graph = refine(score, as_graph(pruned["edges"]), work)
    changed = sorted({edge.target for edge in graph})
    return ChosenGraph(graph, score, score, score.relearn(graph, independent, changed, work))


def poster_search(
    space: Space, independent: list[Estimate], first: Graph, seed: int, work: Work
) -> ChosenGraph:
    """Figure 2: (ii) score the completed data, (v) make the best operation, (iii) relearn."""
    topics, required = likeliest_topics(space, independent, seed), space.rules.required
    graph, estimates, seen = frozenset[Edge](), independent, {required}
    better: Graph | None = required
    score = MutualInformationScore(space, topics)
    while better is not None:
        changed, graph = sorted({edge.target for edge in graph ^ better}), better
        relearnt = MarginalScore(score, estimates).relearn(graph, estimates, changed, work)
        topics = topics.copy()
        for k, estimate in enumerate(relearnt):
            if estimate is not estimates[k]:
                topics[k] = fill_in(space.corpus, estimate, seed, k)
        estimates, score = relearnt, MutualInformationScore(space, topics)
        score.prepare(graph, work)
        better = best_operation(score, graph)
        work.reached(len(graph) / (len(first) + 1))
        if better in seen:  # Each completion is new data, so the score alone cannot end a cycle.
            break
        seen.add(better or graph)
    posterior = MarginalScore(
        CompleteDataScore(space, likeliest_topics(space, independent, seed)), independent
    )
    posterior.imputed = score
    return ChosenGraph(graph, MarginalScore(score, estimates, sum_out=False), posterior, estimates)


ROUNDS, SWEEPS = 4, 5  # Each round of sweeps ends with a pruning.


def prune(
    score: CompleteDataScore, graph: Graph, log_words: list[Floats], seed: int
) -> tuple[CompleteDataScore, Graph]:
    """The score of topics drawn under the graph, less the edges that those topics do not need.

    A process's likeliest topics are a noisy copy of its true ones, so they leave its neighbours
    dependent, which looks like further edges. Topics drawn from the joint posterior do not. Those
    drawn under an edge flatter it, so only a clearly idle edge goes.
    """
    rng = np.random.default_rng(seed)
    for _ in range(ROUNDS):
        score = CompleteDataScore(score.space, _stochastic_em(score, graph, log_words, rng))
        for k in range(len(log_words)):
            parents = parents_in(graph, k)
            while parents:
                idlest = max(sorted(parents), key=lambda edge: score(k, parents - {edge}))
                if score(k, parents - {idlest}) <= score(k, parents):
                    break
                graph, parents = graph - {idlest}, parents - {idlest}
    return score, graph


def _stochastic_em(
    score: CompleteDataScore, graph: Graph, log_words: list[Floats], rng: np.random.Generator
) -> Integers:
    space, topics = score.space, score.topics.copy()
    assemble = Assemble(space.corpus, space.n_topics, tuple(sorted(graph)), space.rules.full_tables)
    families = [space.family(k, graph) for k in range(len(topics))]
    cells = [family.cells(assemble) for family in families]
    priors = [family.prior(space.priors) for family in families]
    weights = np.zeros((assemble.n_rows, space.n_topics.max()))
    for sweep in range(SWEEPS):
        for k, family in enumerate(families):
            if sweep:
                design, counts, _ = family.tabulate(topics)
                weights[cells[k]] = maximise(design, counts, priors[k], weights[cells[k]], 1)[0]
            else:
                weights[cells[k]] = score.fit(k, parents_in(graph, k)).weights
        odds = assemble.odds(weights)
        for k, own in enumerate(log_words):
            draw_topics(assemble, odds, own, topics, k, rng)
    return topics
