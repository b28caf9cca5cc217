"""Posterior predictive checks: whole new recordings, topics included, against the real one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from stretto.models.influence.assemble import Assemble, Floats, Integers
from stretto.models.influence.distributions import draw_terms
from stretto.models.influence.transitions import simulate_topics
from stretto.results.checks import Check

from ..trust import ANY, PairCheck
from .problem import Problem

CROSS_PROCESS = "cross-process dependence"
REPLICATES = 60
STRETCHES = 10
OWN_LAGS = (1, 2, 3, 5, 10, 20)
MOST_PAIRED = 60  # processes whose pairs are checked
MOST_SLICES = 10_000  # the earliest of longer data


def predictive_checks(
    problem: Problem, assemble: Assemble, tables: dict[str, Floats], rng: np.random.Generator
) -> list[Check]:
    """The checks of word counts, of persistence and of dependence, from draws of the `tables`.

    A misfit in persistence bears on all edges of that process, and one in dependence on that pair.
    """
    corpus, names, max_lag = assemble.corpus, assemble.corpus.processes, problem.settings["max_lag"]
    statistics = _Statistics(assemble, tables["topic_words"].mean(axis=0), max_lag + 2)
    rows = [statistics(statistics.terms)]
    for i in rng.integers(len(tables["topic_words"]), size=REPLICATES):
        odds = assemble.odds(assemble.stack({name: table[i] for name, table in tables.items()}))
        uniform = rng.random((len(names), len(statistics.age)))
        topics = simulate_topics(assemble.wiring, *odds, uniform).take(statistics.cells)
        words = tables["topic_words"][i]
        rows.append(statistics(draw_terms(rng, words, topics, statistics.process, corpus)))
    counts, own, cross = (np.array(values) for values in zip(*rows, strict=True))

    def located(check: PairCheck, compared: Integers) -> PairCheck:
        """Its advice begins with the times at which its worst statistic is furthest out."""
        worst = check.misfit.position
        parts = statistics.by_stretch(*compared[worst]) * np.sign(check.misfit.size)
        ends = np.array_split(np.arange(statistics.age.size), parts.size)[parts.argmax()][[0, -1]]
        times = " to ".join(
            problem.events.name_of(problem.slices.document[ends], problem.slices.bin[ends])
        )
        return replace(check, advice=f"It is plainest from {times}. {check.advice}")

    selves = np.array([(lag, k, k) for lag in OWN_LAGS for k in range(len(names))])
    checks: list[Check] = [
        Check(
            "word counts",
            counts[0],
            counts[1:],
            corpus.terms,
            "process and word",
            "events",
            "The fit misses how often words occur: weaken the priors, or check for a trend.",
        ),
        located(
            PairCheck(
                "persistence",
                own[0],
                own[1:],
                [f"{names[k]} +{lag}" for lag, k, _ in selves],
                "process, and lag in bins",
                "autocorrelation of its words",
                "Words persist in another way than a Markov chain of these topics does, as when "
                "topics are too few or last a fixed time: "
                f"try --topics {assemble.n_topics.max() + 1}.",
                bears_on=np.array([(k, ANY) for _, k, _ in selves]),
            ),
            selves,
        ),
    ]
    if len(names) > 1:
        pairs = np.argwhere(statistics.pairs)
        labels = [f"{names[a]}→{names[b]} +{lag}" for lag, a, b in pairs]
        advice = (
            f"The graph misses some dependence between processes: try --max-lag {max_lag + 2}. "
            "A known driver needs --covariates, and parents that interact --full-tables. --forbid "
            "and --max-parents may keep a true edge out."
        )
        axes = "pair of processes, and lag in bins", "correlation of their words"
        check = PairCheck(
            CROSS_PROCESS, cross[0], cross[1:], labels, *axes, advice, bears_on=pairs[:, 1:]
        )
        checks.append(located(check, pairs))
    return checks


class _Statistics:
    """Correlations between slices, each described by the topic that its own words suggest."""

    def __init__(self, assemble: Assemble, words: Floats, max_lag: int) -> None:
        corpus, self.n_terms = assemble.corpus, words.shape[1]
        slices, terms = corpus.tokens
        self.age, self.terms = corpus.age[:MOST_SLICES], terms[slices < MOST_SLICES]
        self.process = corpus.term_process[self.terms]
        self.cells = self.process * len(self.age) + slices[slices < MOST_SLICES]
        self.log_words = np.log(words)
        self.unused = np.arange(len(words))[:, None] >= assemble.n_topics
        size = len(assemble.n_topics) * len(self.age)
        self.seen = np.bincount(self.cells, minlength=size).reshape(-1, len(self.age)) > 0
        n = min(len(assemble.n_topics), MOST_PAIRED)
        self.pairs = np.tile(~np.eye(n, dtype=bool), (max_lag + 1, 1, 1))
        self.pairs[0] = np.triu(self.pairs[0])

    def by_stretch(self, lag: int, a: int, b: int) -> Floats:
        """In the observed words, how much process a says of b so many slices later."""
        x = self._features(self.terms)
        later = np.roll(x[:, b] * (self.age >= lag), -lag, axis=-1)
        parts = np.array_split(np.arange(self.age.size), min(STRETCHES, self.age.size))
        products = np.array([x[:, a, part] @ later[:, part].T for part in parts])
        return np.einsum("pij,ij->p", products, products.sum(axis=0))

    def _features(self, terms: Integers) -> Floats:
        sums = [np.bincount(self.cells, row[terms], self.seen.size) for row in self.log_words]
        x = np.reshape(sums, (-1, *self.seen.shape))  # topic × process × slice
        x[self.unused] = -np.inf
        x = softmax(x, axis=0) * self.seen
        x -= (x.sum(axis=2) / np.maximum(self.seen.sum(axis=1), 1))[..., None] * self.seen
        return (x / np.sqrt((x**2).sum(axis=(0, 2), keepdims=True) + 1e-9)).astype(np.float32)

    def __call__(self, terms: Integers) -> tuple[Floats, Floats, Floats]:
        x = self._features(terms)

        def later(of: Floats, lag: int) -> Floats:
            return np.roll(of * (self.age >= lag), -lag, axis=-1)

        own = [np.einsum("skt,skt->k", x, later(x, lag)) for lag in OWN_LAGS]
        n = self.pairs.shape[1]
        flat = x[:, :n].reshape(-1, len(self.age))
        products = np.array([flat @ later(flat, lag).T for lag in range(len(self.pairs))])
        cross = np.sqrt((products.reshape(-1, len(x), n, len(x), n) ** 2).sum(axis=(1, 3)))
        return np.bincount(terms, minlength=self.n_terms), np.ravel(own), cross[self.pairs]
