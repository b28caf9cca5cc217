"""Complete-data scores of graphs, with each hidden topic filled in, and hill-climbing on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np
from scipy.special import xlogy

from stretto.models.influence.assemble import Edge, Floats, Integers, is_acyclic

from .family import Family
from .laplace import FamilyFit, fit_family
from .softmax_regression import predict
from .space import Graph, Space
from .work import Work

SHORTLIST = 4  # Candidate parents that are fitted in full, of those that the residuals point to.
STRETCHES = 25  # of time, among which a score is shared out so that they can be resampled
INDICATORS = 4_000_000  # held at once


class CompleteDataScore:
    """Each family's log evidence given the topics, plus the log prior odds of its edges."""

    def __init__(self, space: Space, topics: Integers) -> None:
        self.space, self.topics = space, topics
        self._fits: dict[tuple[int, Graph], FamilyFit] = {}
        self._scores: dict[tuple[int, Graph], float] = {}
        self._shortlists: dict[tuple[int, Graph], list[Edge]] = {}

    def log_prior(self, edges: Iterable[Edge]) -> float:
        """The log prior odds of these edges against none."""
        return self.space.priors.log_odds_of(edges)

    def fit(self, k: int, parents: Graph) -> FamilyFit:
        """Process k's posterior mode and evidence under these parents."""
        if (k, parents) not in self._fits:
            family = self.space.family(k, parents)
            self._fits[k, parents] = fit_family(family, self.space.priors, self.topics)
        return self._fits[k, parents]

    def __call__(self, k: int, parents: Graph) -> float:
        """The score of process k under these parents, or -inf if the rules forbid them."""
        if (k, parents) not in self._scores:
            family = self.space.family(k, parents)
            self._scores[k, parents] = self.of(family) if self.space.allows(family) else -np.inf
        return self._scores[k, parents]

    def of(self, family: Family) -> float:
        """The score of a family, whether or not the rules allow it."""
        fit = self.fit(family.process, frozenset(family.parents))
        return fit.log_evidence + self.log_prior(family.parents)

    def gain_and_price(self, k: int, parents: Graph, others: Graph) -> tuple[float, float]:
        """The log-likelihood that other parents gain, and what the score takes off that."""
        if (difference := self(k, others) - self(k, parents)) == -np.inf:
            return 0.0, np.inf
        gain = self.fit(k, others).log_likelihood - self.fit(k, parents).log_likelihood
        return gain, gain - difference

    def by_stretch(self, k: int, parents: Graph) -> Floats:
        """That score, shared out among stretches of time."""
        p = self._expected(k, parents)[np.arange(self.topics.shape[1]), self.topics[k]]
        return by_stretch(np.log(p), self.of(self.space.family(k, parents)))

    def _expected(self, k: int, parents: Graph) -> Floats:
        design, _, case = self.space.family(k, parents).tabulate(self.topics)
        return predict(design, self.fit(k, parents).weights)[case]

    def _screen(self, k: int, parents: Graph, edges: list[Edge]) -> tuple[Floats, Floats, Floats]:
        """For each edge: a bound on its gain, its free parameters and its log prior odds."""
        source, _, lag = np.array(edges).T
        n, priors = self.space.n_topics, self.space.priors
        gains = residual_information(self.topics, k, self._expected(k, parents), self.space)
        odds = np.array([priors.log_odds_of([edge]) for edge in edges])
        return gains[lag, source], (n[source] - 1.0) * (n[k] - 1), odds

    def shortlist(self, k: int, parents: Graph) -> list[Edge]:
        """The edges that are worth trying to add."""
        if (k, parents) not in self._shortlists:
            edges = [edge for edge in self.space.candidates[k] if edge not in parents]
            # Residuals show no pure interaction, so full tables try every edge.
            if len(edges) > SHORTLIST and not self.space.rules.full_tables:
                gains, free, odds = self._screen(k, parents, edges)
                gains = (gains + odds - odds.min()) / (free * self.space.penalty)
                order = np.argsort(-gains, kind="stable")
                edges = [edges[i] for i in order if gains[i] > 0.2 or odds[i] > 0]
            self._shortlists[k, parents] = edges
        return self._shortlists[k, parents]

    def additions(self, k: int, graph: Graph) -> list[Edge]:
        """The best few of the shortlist that would close no loop."""
        edges, below = self.shortlist(k, parents_in(graph, k)), descendants(graph, k)
        edges = [edge for edge in edges if edge.lag or edge.source not in below]
        return edges if self.space.rules.full_tables else edges[:SHORTLIST]

    def log_odds_of_additions(
        self, k: int, graph: Graph, not_from: Collection[int] = ()
    ) -> tuple[list[Edge], Floats]:
        """Of each edge into k, whether or not it would close a loop. The best few are fitted, and
        the others pay their price for each parameter."""
        parents = parents_in(graph, k)
        edges = [
            e for e in self.space.candidates[k] if e not in parents and e.source not in not_from
        ]
        if not edges:
            return [], np.zeros(0)
        gains, free, odds = self._screen(k, parents, edges)
        best = np.argsort(-gains / free, kind="stable")
        best = best if self.space.rules.full_tables else best[:SHORTLIST]
        gain, price = np.transpose(
            [self.gain_and_price(k, parents, parents | {edges[i]}) for i in best]
        )
        values = gains + odds - free * np.min((price + odds[best]) / free[best])
        values[best] = gain - price
        return edges, values

    def prepare(self, graph: Graph, work: Work, show: bool = False) -> None:
        """Score every process's candidate parents on the workers."""

        def explore(k: int) -> tuple[dict, ...]:
            local, parents = type(self)(self.space, self.topics), parents_in(graph, k)
            for edge in local.additions(k, graph):
                local(k, parents | {edge})
            return local._fits, local._scores, local._shortlists

        for k, (fits, scores, shortlists) in enumerate(work.map(explore, range(len(self.topics)))):
            self._fits |= fits
            self._scores |= scores
            self._shortlists |= shortlists
            work.reached(show * k / len(self.topics) / 2)


class BICScore(CompleteDataScore):
    """BIC, which admits only strong edges. It may share its fits with another score."""

    def __init__(self, space: Space, topics: Integers, fits: dict | None = None) -> None:
        super().__init__(space, topics)
        self._fits = {} if fits is None else fits

    def of(self, family: Family) -> float:
        fit = self.fit(family.process, frozenset(family.parents))
        price = self.space.penalty * family.dimension
        return fit.log_likelihood - price + self.log_prior(family.parents)


class MutualInformationScore(CompleteDataScore):
    """The poster's score, M · Σ I(X; Pa X) − (log M / 2) · DIM[G], one family at a time."""

    def log_prior(self, edges: Iterable[Edge]) -> float:
        return 0.0

    def of(self, family: Family) -> float:
        _, counts, _ = family.tabulate(self.topics)
        # With covariates, each of their settings has a table of its own.
        dimension = family.dimension * len(self.space.corpus.drivers)
        return counts.sum() * mutual_information(counts) - self.space.penalty * dimension


def by_stretch(by_slice: Floats, total: float) -> Floats:
    """Log-likelihoods summed by stretch, each with an equal share of the rest of a `total`."""
    stretch = np.arange(len(by_slice)) * STRETCHES // len(by_slice)
    return np.bincount(stretch, by_slice, STRETCHES) + (total - by_slice.sum()) / STRETCHES


def residual_information(topics: Integers, k: int, p: Floats, space: Space) -> Floats:
    """By lag and candidate parent, Σ observed · log(observed / expected) over its topics and those
    of process k, where `p` (slice × topic) is what the present parents expect.

    One step of iterative scaling gains at least this much log-likelihood.
    """
    (n_slices, n), width = p.shape, space.n_topics.max()
    lags, both = range(space.rules.max_lag + 1), np.hstack([np.eye(n)[topics[k]], p])
    later = [np.roll(both * (space.corpus.age >= lag)[:, None], -lag, axis=0) for lag in lags]
    columns, sums = np.hstack(later).astype(np.float32), []
    for part in np.array_split(topics, min(len(topics), topics.size * width // INDICATORS + 1)):
        indicators = part.astype(np.int8)[:, None] == np.arange(width, dtype=np.int8)[:, None]
        sums.append(indicators.reshape(-1, n_slices).astype(np.float32) @ columns)
    table = np.vstack(sums).astype(float).reshape(len(topics), width, len(lags), 2, n)
    observed, expected = table[..., 0, :], np.maximum(table[..., 1, :], 1e-30)
    return (xlogy(observed, observed / expected) - observed + expected).sum(axis=(1, 3)).T


def mutual_information(counts: Floats) -> float:
    """Between the rows and the columns of a table, under its empirical distribution."""
    joint = counts / counts.sum()
    margins = np.concatenate([joint.sum(axis=0), joint.sum(axis=1)])
    return float(xlogy(joint, joint).sum() - xlogy(margins, margins).sum())


def parents_in(graph: Graph, k: int) -> Graph:
    """The edges into process k."""
    return frozenset(edge for edge in graph if edge.target == k)


def descendants(graph: Graph, k: int) -> set[int]:
    """k and whatever it reaches within a slice."""
    found, newest = {k}, {k}
    while newest := {b for a, b, lag in graph if lag == 0 and a in newest} - found:
        found |= newest
    return found


def best_operation(
    score: CompleteDataScore, graph: Graph, further: Iterable[Graph] = ()
) -> Graph | None:
    """The graph one addition, removal, reversal or change of lag away that scores best, if any
    scores better than this one. A `further` operation is a set of edges to add or remove."""
    parents = [parents_in(graph, k) for k in range(len(score.topics))]

    def gain(change: Graph) -> float:
        return sum(
            score(k, parents[k] ^ parents_in(change, k)) - score(k, parents[k])
            for k in sorted({edge.target for edge in change})
        )

    gains = {change: gain(change) for change in (*_changes(score, graph), *further)}
    for change in sorted(gains, key=gains.__getitem__, reverse=True):
        if gains[change] > 1e-6 and is_acyclic(graph ^ change):
            return graph ^ change
    return None


def _changes(score: CompleteDataScore, graph: Graph) -> Iterator[Graph]:
    for k in range(len(score.topics)):
        yield from (frozenset({edge}) for edge in score.additions(k, graph))
    for edge in sorted(graph):
        yield frozenset({edge})
        for lag in range(score.space.rules.max_lag + 1):
            for other in (edge._replace(lag=lag), edge.turned()._replace(lag=lag)):
                if other not in graph:
                    yield frozenset({edge, other})


def _colliders(graph: Graph) -> Iterator[Graph]:
    """For each same-slice triangle, the changes that drop a side and point the others at its apex.

    Every order of a triangle scores about the same, so single reversals seldom lead there.
    """
    instant = {edge for edge in graph if not edge.lag}
    linked = defaultdict(set)
    for a, b, _ in instant:
        linked[a].add(b)
        linked[b].add(a)
    for side in sorted(instant):
        for apex in sorted(linked[side.source] & linked[side.target]):
            outward = instant & {Edge(apex, end, 0) for end in side[:2]}
            yield frozenset({side, *outward, *map(Edge.turned, outward)})


def bic_climb(score: CompleteDataScore, work: Work, show: bool = False) -> Graph:
    """`hill_climb` by BIC, from the required edges alone."""
    bic = BICScore(score.space, score.topics, score._fits)
    return hill_climb(bic, score.space.rules.required, work, show)


def hill_climb(score: CompleteDataScore, graph: Graph, work: Work, show: bool = False) -> Graph:
    """Make the best operation on the graph until none gains. With `show`, report progress."""
    score.prepare(graph, work, show)
    while (better := best_operation(score, graph, _colliders(graph))) is not None:
        graph = better
        work.reached(show * (1 - 0.5 ** (1 + len(graph) / len(score.topics))))
    return graph
