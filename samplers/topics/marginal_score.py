"""The marginal score: the posterior of graphs given the words, one pair of processes at a time.

Filled-in topics carry errors that hide weak edges and mimic others. Here the topics of a pair and
of its parents are summed out; only more distant ancestors keep topics that were drawn for them.
That is dear, so it is done for the closest races first, and within an allowance of work.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from copy import copy
from itertools import combinations
from math import prod
from typing import NamedTuple, Self

import numpy as np

from stretto.models.influence.assemble import Edge, Floats

from .complete_data_score import CompleteDataScore, by_stretch, descendants, parents_in
from .joint_em import Block, Estimate, Parameters, operations_per_slice
from .space import Graph
from .work import Work

Pair = tuple[int, int]
Members = frozenset[int]
Scores = dict[Graph, float]

# Joint states of a block: as a rule, in a triangle, and for a pair alone whose topics are in doubt.
FEW_STATES, MOST_STATES, MOST_PAIR_STATES = 27, 81, 243
# How often a process's likeliest topic is right. When certain, there is nothing to sum out.
FAIRLY_CERTAIN, CERTAIN = 0.9, 0.98
VAGUE, FEW_SLICES = 0.75, 500
TOLERANCE, FINE_TOLERANCE = 1.0, 0.1
MOST_STEPS, USUAL_STEPS = 30, 10  # of EM for one task
# How far a cheap score may mislead: a constant and so much a slice, more where a third process
# is linked to both of the pair.
LEAST_MARGIN, DOUBT, DOUBT_IN_TRIANGLE = 15.0, 0.004, 0.015
CLOSE, NEAR = 10.0, 5.0  # nats: a race that is run finely, and an edge that is raced in any case
# The work allowed, in multiplications of the filter: a constant, and so much a hidden topic.
LEAST_ALLOWANCE, ALLOWANCE_A_TOPIC = 8e9, 1.6e4
COST_A_MEMBER, COST_A_STEP = 100, 2e5  # what an E step costs besides: in each slice, and once
BATCH = 64  # pairs that are raced before the allowance is counted again


class Task(NamedTuple):
    """One marginal likelihood to compute, with the topics of the `members` summed out."""

    members: Members
    edges: Graph  # those into the members
    finely: Pair | None = None  # whose edges get a closer mode, and allow for the hidden topics

    @classmethod
    def of(cls, members: Members, graph: Graph, finely: Pair | None = None) -> Task:
        return cls(members, frozenset(edge for edge in graph if edge.target in members), finely)


def pair_of(edge: Edge) -> Pair:
    """Its two processes, the lower number first."""
    return min(edge.source, edge.target), max(edge.source, edge.target)


def links(graph: Graph, pair: Pair) -> Graph:
    """The edges between the two, in either direction."""
    return frozenset(edge for edge in graph if edge.source in pair and edge.target in pair)


class MarginalScore:
    """Compares the ways to link one pair, given the rest of a graph, by their log posterior.

    If `thorough`, it compares every way for every pair, however unlikely filled-in topics make it.
    """

    def __init__(
        self, complete_data: CompleteDataScore, estimates: list[Estimate], sum_out: bool = True
    ) -> None:
        self.imputed = complete_data  # Its topics stand in for the processes outside a block.
        self.complete_data, self.space, self.sum_out = complete_data, complete_data.space, sum_out
        self.log_words = [own.parameters[k].log_words for k, own in enumerate(estimates)]
        self.certainty = [own.smoothed[k].max(axis=1).mean() for k, own in enumerate(estimates)]
        self.allowance = LEAST_ALLOWANCE + ALLOWANCE_A_TOPIC * complete_data.topics.size
        self.spent, self.thorough = 0.0, False
        self.unraced: set[Pair] = set()  # for want of allowance
        self._scores: dict[Task, Floats] = {}  # by stretch of time
        # What summing out last added to each option: it stands in once the allowance is spent.
        self._corrections: dict[Pair, Scores] = {}

    def renewed(self, share: float) -> Self:
        """A copy with this share of the allowance, whose work this one does not see."""
        other = copy(self)
        other.allowance, other.spent = share * self.allowance, 0.0
        other._scores, other._corrections = dict(self._scores), dict(self._corrections)
        other.unraced = set(self.unraced)
        return other

    def pairs(self, graph: Graph) -> dict[Pair, list[Graph]]:
        """The pairs that are linked or nearly so, each with the sets of edges to compare."""
        near, candidates = set(graph), self.space.candidates
        for k in range(len(candidates)):
            parents = parents_in(graph, k)
            for edge in candidates[k] if self.thorough else self.complete_data.additions(k, graph):
                gain, price = self.complete_data.gain_and_price(k, parents, parents | {edge})
                if self.thorough or gain > min(price / 2, price - NEAR):
                    near.add(edge)
        options = {}
        for pair in sorted(set(map(pair_of, near))):
            now = links(graph, pair)
            possible = sorted(links(frozenset(candidates[pair[0]] + candidates[pair[1]]), pair))
            sets = [now, frozenset(), *(frozenset({edge}) for edge in possible)]
            sets += [now ^ {edge} for edge in sorted(links(frozenset(near), pair))]
            sets += [now ^ {e, e.turned()} for e in sorted(now)] + [
                frozenset(map(Edge.turned, now))
            ]
            for size in (2, 3) if self.thorough and len(possible) <= 4 else ():
                sets += map(frozenset, combinations(possible, size))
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
        most = MOST_STATES if in_triangle(pair, rest) else FEW_STATES
        members = self.with_parents(pair, rest, most * self._states(pair, frozenset()) // states)
        return members if min(self.certainty[k] for k in members) < CERTAIN else frozenset()

    def is_blind(self, pair: Pair, sets: list[Graph]) -> bool:
        """Whether its topics are in doubt, and yet have too many states to be summed out."""
        doubtful = min(self.certainty[k] for k in pair) < CERTAIN
        return doubtful and not self.members(pair, frozenset(), sets)

    def relearn(
        self, graph: Graph, estimates: list[Estimate], changed: list[int], work: Work
    ) -> list[Estimate]:
        """EM under a new graph: for all processes at once if they are few, or else for each
        `changed` one with its parents."""
        everyone, priors = frozenset(range(len(estimates))), self.space.priors
        if changed and self._states(everyone, graph) <= MOST_STATES:
            block, start = self._block(everyone, graph)
            return [block.fit(start, priors, TOLERANCE / 4)] * len(estimates)

        def fit(k: int) -> Estimate:
            block, start = self._block(self.with_parents([k], graph, FEW_STATES), graph)
            estimate = block.fit(start, priors, TOLERANCE, MOST_STEPS)
            return estimate._replace(smoothed={k: estimate.smoothed[k].copy()})

        new = dict(zip(changed, work.map(fit, changed), strict=True))
        return [new.get(k, estimate) for k, estimate in enumerate(estimates)]

    def _block(self, members: Members, graph: Graph) -> tuple[Block, dict[int, Parameters]]:
        start = {
            k: Parameters(self.log_words[k], self.imputed.fit(k, parents_in(graph, k)).weights)
            for k in members
        }
        families = [self.space.family(k, graph) for k in sorted(members)]
        return Block(families, self.imputed.topics), start

    def _run(self, task: Task) -> Floats:
        """The number of E steps taken, and then the log posterior shared out by stretch of time."""
        block, start = self._block(task.members, task.edges)
        tolerance, hidden = TOLERANCE, frozenset[Edge]()
        if task.finely:
            tolerance, hidden = FINE_TOLERANCE, links(task.edges, task.finely)
        value, by_slice = block.evidence(start, self.space.priors, tolerance, MOST_STEPS, hidden)
        value += self.space.priors.log_odds_of(task.edges)
        return np.append(block.steps_taken, by_stretch(by_slice, value))

    def _cost_of_a_step(self, task: Task) -> float:
        families = [self.space.family(k, task.edges) for k in sorted(task.members)]
        a_slice = operations_per_slice(families) + COST_A_MEMBER * len(families)
        return COST_A_STEP + a_slice * len(self.space.corpus.age)

    def _afford(self, races: list[list[Task]], work: Work) -> None:
        """Score the tasks of each race in turn, all or none, as far as the allowance goes."""
        for first in range(0, len(races), BATCH):
            costs: dict[Task, float] = {}
            for race in races[first : first + BATCH]:
                new = {t: self._cost_of_a_step(t) for t in race if t not in self._scores}
                if self.spent + USUAL_STEPS * sum((costs | new).values()) <= self.allowance:
                    costs |= new
            for task, result in zip(costs, work.kept(self._run, list(costs)), strict=True):
                self._scores[task] = result[1:]
                self.spent += result[0] * costs[task]
                work.reached(self.spent / self.allowance)

    def advantages(
        self, graph: Graph, rivals: list[tuple[Pair, Graph]], work: Work
    ) -> list[Floats]:
        """By stretch of time, how much the graph's log posterior exceeds that with other links
        for a pair: by the truest score that both have, and at least with the pair summed out."""
        options, ladders = self.pairs(graph), []
        for pair, other in rivals:
            rest = graph - links(graph, pair)
            block = self.members(pair, rest, [*options[pair], other])
            levels = [(block, pair), (block, None), (frozenset(pair), None)] if block else []
            ladders.append([[Task.of(m, g, f) for g in (graph, rest | other)] for m, f in levels])

        def truest(ladder: list[list[Task]]) -> list[Task]:
            return next((both for both in ladder if self._scores.keys() >= set(both)), [])

        self._afford([ladder[-1] for ladder in ladders if ladder and not truest(ladder)], work)
        found = []
        for (pair, other), ladder in zip(rivals, ladders, strict=True):
            ours, theirs = [self._scores[task] for task in truest(ladder)] or [
                sum(self.complete_data.by_stretch(k, parents_in(g, k)) for k in pair)
                for g in (graph, graph - links(graph, pair) | other)
            ]
            found.append(ours - theirs)
        return found

    def compare(
        self, graph: Graph, options: dict[Pair, list[Graph]], work: Work, rough: bool = False
    ) -> dict[Pair, Scores]:
        """Each allowed option's log posterior, less the best of its pair.

        The options race through four scores, each dearer and truer than the last: with filled-in
        topics, with the pair summed out, with its parents summed out too, and the same finely. A
        `rough` race stops after the first.
        """
        rest = {pair: graph - links(graph, pair) for pair in options}
        first = {pair: self._filled_in(pair, rest[pair], options[pair]) for pair in options}
        if rough:
            return first
        blocks = {pair: self.members(pair, rest[pair], options[pair]) for pair in options}
        scores, cut_short = {pair: dict(own) for pair, own in first.items()}, set()
        for level in ("pair", "parents", "finely"):
            races = {}
            for pair in (pair for pair in options if blocks[pair] and pair not in cut_short):
                entrants = self._contenders(pair, scores[pair], rest[pair], level == "finely")
                members = frozenset(pair) if level == "pair" else blocks[pair]
                finely = pair if level == "finely" else None
                if len(entrants) > 1:
                    races[pair] = {e: Task.of(members, rest[pair] | e, finely) for e in entrants}
            closest = sorted(races, key=lambda pair: -sorted(scores[pair].values())[-2])
            self._afford([list(races[pair].values()) for pair in closest], work)
            for pair, race in races.items():
                if self._scores.keys() >= set(race.values()):
                    scores[pair] |= _less_best({e: self._scores[t].sum() for e, t in race.items()})
                    self.unraced.discard(pair)
                else:
                    cut_short.add(pair)
        for pair, own in first.items():
            if pair in cut_short and (earlier := self._corrections.get(pair)):
                scores[pair] = _less_best(
                    {e: own[e] + earlier.get(e, min(earlier.values())) for e in own}
                )
            elif scores[pair] != own:
                self._corrections[pair] = {e: scores[pair][e] - own[e] for e in own}
            elif pair in cut_short:
                self.unraced.add(pair)
        return scores

    def _filled_in(self, pair: Pair, rest: Graph, sets: list[Graph]) -> Scores:
        downstream = {k for k in pair if k in descendants(rest, sum(pair) - k)}
        inward = frozenset(edge for edge in rest if edge.target in pair)
        own = {
            edges: sum(self.complete_data(k, parents_in(inward | edges, k)) for k in pair)
            for edges in sets
            if len(sources := {e.source for e in edges if e.lag == 0}) < 2
            and sources.isdisjoint(downstream)
        }
        return _less_best({e: value for e, value in own.items() if value > -np.inf})

    def _contenders(self, pair: Pair, scores: Scores, rest: Graph, finely: bool) -> list[Graph]:
        """The options that a truer score could put first."""
        doubt = DOUBT_IN_TRIANGLE if in_triangle(pair, rest) else DOUBT
        margin = CLOSE if finely else LEAST_MARGIN + doubt * len(self.space.corpus.age)
        best = max(scores, key=scores.__getitem__, default=frozenset[Edge]())

        # Where topics are barely known, filled-in ones much overstate the price of an edge.
        vague = min(self.certainty[k] for k in pair) < VAGUE
        patient = self.thorough and (vague or len(self.space.corpus.age) <= FEW_SLICES)

        def idle(edges: Graph) -> bool:
            """Further edges have to earn half their price to stay in the race."""
            before, after = ([parents_in(rest | own, k) for k in pair] for own in (best, edges))
            _, price = np.sum(
                [*map(self.complete_data.gain_and_price, pair, before, after)], axis=0
            )
            return scores[edges] < -max(price / 2, NEAR)

        return [
            edges
            for edges, score in scores.items()
            if score > -margin and (patient or not (edges > best and idle(edges)))
        ]


def in_triangle(pair: Pair, rest: Graph) -> bool:
    first, second = ({a + b - k for a, b, _ in rest if k in (a, b)} for k in pair)
    return not first.isdisjoint(second)


def _less_best(scores: Scores) -> Scores:
    best = max(scores.values(), default=0.0)
    return {edges: score - best for edges, score in scores.items()}
