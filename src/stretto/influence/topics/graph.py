"""Everything before the posterior draws: the search, and where the chains start.

Results are dicts of arrays, which a checkpoint and a saved fit can hold.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stretto.inference.model_file import ModelSource
from stretto.inference.workers import Workers
from stretto.models.influence.assemble import Assemble, Corpus, Floats
from stretto.samplers.influence.alone import (
    MOST_TOPICS,
    fill_in,
    fit_alone,
    fit_each_alone,
)
from stretto.samplers.influence.block import Estimate, Parameters
from stretto.samplers.influence.declaration import search_priors
from stretto.samplers.influence.emission import WordEmission
from stretto.samplers.influence.family import Family, Priors
from stretto.samplers.influence.graph_chains import edge_probabilities
from stretto.samplers.influence.search import default_search, poster_search
from stretto.samplers.influence.space import Map

from .posterior import refuse_large_trace
from .problem import Problem
from .rules import rules_of, topics_of

METHODS = {"default": default_search, "poster": poster_search}
WORTH_PROCESSES = 40_000  # processes × slices
BANDS = 3  # topics to try for lone words with no memory
SCRAMBLED = 0.3  # of a chain's first topics
NEGLIGIBLE = 10.0  # A mode of EM this many nats below the search's is no place to start a chain.


def search(problem: Problem, source: ModelSource, workers: Workers) -> dict[str, Any]:
    if not workers.quiet:
        print("Searching for the graph.", file=sys.stderr, flush=True)
    map_ = spread_over(workers, problem)
    corpus, settings, seed = problem.corpus, problem.settings, problem.settings["seed"]
    given = topics_of(corpus, settings["topics"])
    rules = rules_of(corpus, settings, given)
    width = max(n or MOST_TOPICS for n in given)
    priors = search_priors(source, corpus, width, rules.candidates(len(given)))
    fewest = np.array([n or 1 for n in given])
    refuse_large_trace(problem.assemble(fewest, np.zeros((0, 3), np.int64)), settings)
    alone = fit_each_alone(corpus, given, priors, seed, map_)
    method = partial(METHODS[settings["method"]], corpus, rules=rules, priors=priors, seed=seed)

    # Lone words with no memory show one topic by themselves. They keep more only for an edge.
    on_trial = {
        k: fit_alone(corpus, k, min(BANDS, corpus.counts[k].shape[1]), priors, seed)
        for k, estimate in enumerate(alone)
        if not given[k] and estimate.smoothed[k].shape[1] == 1 and WordEmission(corpus).is_lone(k)
    }
    while True:
        tried = [on_trial.get(k, estimate) for k, estimate in enumerate(alone)]
        found = method(tried, map_=map_)
        linked = {k for edge in found.graph for k in edge[:2]}
        if linked >= on_trial.keys():
            break
        on_trial = {k: on_trial[k] for k in on_trial.keys() & linked}
    alone = tried

    margins = found.margins(map_)
    edges = sorted(found.graph)
    n_topics, rows = found.score.space.n_topics, np.array(edges, np.int64).reshape(-1, 3)
    smoothed = [estimate.smoothed[k] for k, estimate in enumerate(found.estimates)]
    unlinked = [estimate.parameters[k] for k, estimate in enumerate(alone)]
    result = {
        "n_topics": n_topics,
        "edges": rows,
        "margins": np.array([margins[edge] for edge in edges]).reshape(-1, 2),
        "mode": stacked(problem.assemble(n_topics, rows), found.parameters),
        "baseline": stacked(problem.assemble(n_topics, rows[:0]), unlinked),
        "topics": np.array([own.argmax(axis=1) for own in smoothed], np.int8),
        "certainty": np.array([own.max(axis=1) for own in smoothed], np.float32),
    }
    if settings["draws"]:
        chains = edge_probabilities(found.score, found.graph, seed, map_)
        seen = [*edges, *sorted(set().union(*chains) - found.graph)]
        result["visited"] = np.array(seen, np.int64).reshape(-1, 3)
        result["by_chain"] = np.array([[chain.get(e, 0.0) for e in seen] for chain in chains])
        start = partial(_first_topics, corpus, priors, seed, settings["chains"])
        result["starts"] = np.stack(list(map_(start, list(enumerate(alone)))), axis=1)
    return result


def stacked(assemble: Assemble, parameters: list[Parameters]) -> dict[str, Floats]:
    """Each process's parameters, as the model's `topic_words` and stacked log-odds."""
    corpus, width = assemble.corpus, assemble.n_topics.max()
    words = np.tile(1 / np.diff(corpus.first_term)[corpus.term_process], (width, 1))
    weights = np.zeros((assemble.n_rows, width))
    for k, (log_words, own) in enumerate(parameters):
        words[: len(log_words), corpus.vocabulary(k)] = np.exp(log_words)
        weights[Family.of(assemble, k).cells(assemble)] = own
    return {"topic_words": words, "weights": weights}


def _first_topics(
    corpus: Corpus, priors: Priors, seed: int, chains: int, task: tuple[int, Estimate]
) -> np.ndarray:
    """One process's topics in each chain: from restarts of EM of the chain's own, scrambled."""
    k, best = task
    n, rng, starts = best.smoothed[k].shape[1], np.random.default_rng([seed, k]), []
    for chain in range(chains):
        own = fit_alone(corpus, k, n, priors, int(rng.integers(2**31))) if chain else best
        plausible = own.objective[-1] > best.objective[-1] - NEGLIGIBLE
        topics = fill_in(corpus, own if plausible else best, seed)
        scrambled = rng.random(len(topics)) < SCRAMBLED
        starts.append(np.where(scrambled, rng.integers(n, size=len(topics)), topics))
    return np.array(starts, np.int8)


def spread_over(workers: Workers, problem: Problem) -> Map:
    """A map for the search's tasks. Small problems are done before local processes could start."""
    small = len(problem.corpus.counts) * len(problem.corpus.age) < WORTH_PROCESSES
    local = Workers(1, quiet=workers.quiet)

    def map_(function: Callable[[Any], Any], tasks: list[Any]) -> list[Any]:
        if small and workers.scheduler is None:
            return list(local.map(function, tasks))
        # The first task loads the kernels here, for forked workers to inherit.
        return [*local.map(function, tasks[:1]), *workers.map(function, tasks[1:])]

    return map_
