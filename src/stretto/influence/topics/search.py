"""Everything before the posterior draws: the search, and where the chains start.

Results are dicts of arrays, which a checkpoint and a saved fit can hold.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from stretto.inference.model_file import ModelSource
from stretto.models.influence.assemble import Assemble, Floats
from stretto.results.run import Run
from stretto.samplers.core.model_reader import UnsupportedEdit, data_of
from stretto.samplers.topics.complete_data_score import CompleteDataScore, bic_climb, hill_climb
from stretto.samplers.topics.family import Family
from stretto.samplers.topics.graph_chains import run_graph_chains
from stretto.samplers.topics.independent_em import (
    MOST_TOPICS,
    fill_in,
    fit_each_independently,
    fit_independently,
    refit_independently,
)
from stretto.samplers.topics.joint_em import Estimate, Parameters
from stretto.samplers.topics.pilot import CandidatePriors, run_pilot, verify_early
from stretto.samplers.topics.relabelling import closest
from stretto.samplers.topics.search import (
    ChosenGraph,
    default_search,
    likeliest_topics,
    poster_search,
)
from stretto.samplers.topics.space import Graph, Space
from stretto.samplers.topics.work import Work, as_graph, as_rows

from .checkpointed_work import CheckpointedWork
from .posterior import refuse_clashes, refuse_large_trace
from .problem import Problem, topics_of
from .rhythms import find_rhythms

METHODS = {"default": default_search, "poster": poster_search}
WORTH_PROCESSES = 40_000  # processes × slices
SCRAMBLED = 0.3  # of a chain's first topics
NEGLIGIBLE = 10.0  # A mode of EM this many nats below the search's is no place to start a chain.
FEW_CANDIDATES = 40  # With no more, every way to link every pair is weighed in full.
WEIGHING = 1 / 8  # of the allowance of work for choosing the graph, whose scores are kept
NO_EDGE = np.zeros((0, 3), np.int64)


def search(problem: Problem, run: Run) -> dict[str, Any]:
    """Choose the numbers of topics and the graph, and weigh its edges."""
    small = len(problem.corpus.counts) * len(problem.corpus.age) < WORTH_PROCESSES
    with CheckpointedWork(run.workers, run.checkpoint, small) as work, threadpool_limits(1):
        return _search(problem, run.source, work)


def _search(
    problem: Problem, source: ModelSource, work: Work, rhythms: bool = True
) -> dict[str, Any]:
    corpus, settings, seed = problem.corpus, problem.settings, problem.settings["seed"]
    given, rules = topics_of(corpus, settings["topics"]), problem.rules
    refuse_large_trace(problem.assemble(np.array([n or 1 for n in given]), NO_EDGE), settings)
    widest = problem.assemble(np.array([n or MOST_TOPICS for n in given]), NO_EDGE)
    candidates = CandidatePriors(source, widest)
    if source.edited:
        refuse_clashes(verify_early(source, widest))
    priors = candidates.at_start()
    single, on_trial, supported = fit_each_independently(corpus, given, priors, seed, work)

    left_out = {"rhythms_left_out": np.zeros(0)}
    if rhythms and settings["method"] != "poster" and (chance := _rhythm_probability(candidates)):
        with work.stage("Looking for cycles and drift"):
            each = [on_trial.get(k, estimate) for k, estimate in enumerate(single)]
            topics = np.array([fill_in(corpus, estimate, seed) for estimate in each])
            shared, left = find_rhythms(corpus, topics, problem.time, chance)
        left_out = {"rhythms_left_out": np.array([rhythm.period for rhythm in left])}
        if shared:
            return _search(replace(problem, rhythms=tuple(shared)), source, work, False) | left_out

    # Lone words with no memory show one topic by themselves. They keep more only for an edge.
    while True:
        independent = [on_trial.get(k, estimate) for k, estimate in enumerate(single)]
        n_topics = np.array(
            [estimate.smoothed[k].shape[1] for k, estimate in enumerate(independent)]
        )
        space = Space(corpus, n_topics, rules, priors)
        with work.stage("Finding a first graph"):
            graph = as_graph(work.once(partial(_first_graph, space, independent, seed, work)))
        if _ends(graph) >= on_trial.keys():
            assemble = problem.assemble(n_topics, as_rows(graph))
            if (n_topics != candidates.assemble.n_topics).any():
                candidates = CandidatePriors(source, assemble)
            with work.stage("Learning the hyperparameters"):
                topics = likeliest_topics(space, independent, seed)
                pilot = work.once(partial(run_pilot, source, assemble, topics, seed, work))
                space, independent = _learnt(pilot, candidates, space, independent, seed)
            with work.stage("Refining the graph"):
                found = METHODS[settings["method"]](space, independent, graph, seed, work)
            if _ends(graph := found.graph) >= on_trial.keys():
                break
        on_trial = {k: on_trial[k] for k in on_trial.keys() & _ends(graph)}

    rows = as_rows(found.graph)
    smoothed = [estimate.smoothed[k] for k, estimate in enumerate(found.estimates)]
    unlinked = [estimate.parameters[k] for k, estimate in enumerate(independent)]
    result = _weigh(found, settings["draws"], seed, work) | {
        "n_topics": n_topics,
        "profiles": problem.profiles,
        "rhythms": [[np.array(period), knots] for period, knots in problem.rhythms],
        "supported_topics": supported,
        "outcomes": pilot["outcomes"],
        "outcomes_seen": pilot["outcomes_seen"],
        "edges": rows,
        "mode": stacked(problem.assemble(n_topics, rows), found.parameters),
        "baseline": stacked(problem.assemble(n_topics, NO_EDGE), unlinked),
        "topics": np.array([own.argmax(axis=1) for own in smoothed], np.int8),
        "certainty": np.array([own.max(axis=1) for own in smoothed], np.float32),
    }
    if settings["draws"]:
        start = partial(_first_topics, space, independent, seed, settings["chains"])
        starts = work.each("Dispersing the starts", start, range(len(independent)))
        result["starts"] = np.stack(starts, axis=1)
    return result | left_out


def _rhythm_probability(candidates: CandidatePriors) -> float:
    """The model file's. One that states none has no place for rhythms."""
    probability = float(data_of(candidates.declared.model).get("rhythm_probability", 0))
    if not 0 <= probability < 1:
        raise UnsupportedEdit("'rhythm_probability' must be at least 0, and below 1.")
    return probability


def _ends(graph: Graph) -> set[int]:
    return {k for edge in graph for k in edge[:2]}


def _first_graph(space: Space, independent: list[Estimate], seed: int, work: Work) -> np.ndarray:
    score = CompleteDataScore(space, likeliest_topics(space, independent, seed))
    # Strong edges settle their directions before weak ones, by closing loops, can lock them in.
    return as_rows(hill_climb(score, bic_climb(score, work, show=True), work))


def _learnt(
    pilot: dict[str, Any],
    candidates: CandidatePriors,
    space: Space,
    independent: list[Estimate],
    seed: int,
) -> tuple[Space, list[Estimate]]:
    """The space under the priors that the pilot learnt, and each process's estimate under them,
    with its topics numbered as the model favours."""
    side = {int(k): table for k, table in pilot["side_evidence"].items()}
    corpus = replace(space.corpus, side_evidence=side) if side else space.corpus
    priors = candidates.learnt(pilot, seed)
    before, space = space, replace(space, corpus=corpus, priors=priors)

    def refit(k: int) -> Estimate:
        family, own = space.family(k, ()), independent[k].parameters[k]
        n, words = len(own.log_words), corpus.vocabulary(k)
        old, new = ([*family.prior(p), p.concentration[:n, words]] for p in (before.priors, priors))
        if not pilot["told_apart"][k] and all(map(np.allclose, old, new)):
            return independent[k]
        order = np.arange(n)
        if pilot["told_apart"][k]:
            order = closest(np.exp(own.log_words), pilot["topic_words"][:n, words])
        return refit_independently(corpus, k, own, order, priors)

    return space, [refit(k) for k in range(len(independent))]


def _weigh(found: ChosenGraph, draws: int, seed: int, work: Work) -> dict[str, Any]:
    """The evidence for each edge and pair; with `draws`, their probabilities too."""
    same, posterior = found.chooser is found.posterior, found.posterior.renewed(WEIGHING)
    found = found._replace(chooser=posterior if same else found.chooser, posterior=posterior)
    with work.stage("Weighing the edges"):
        worth, turned = found.margins(work)
        posterior.thorough = (
            draws > 0 and sum(map(len, posterior.space.candidates)) <= FEW_CANDIDATES
        )
        odds, raced = found.pair_scores(np.fmin(worth, turned.sum(axis=1)), work)
    with work.stage("Running the negative control"):
        shifted = found.shifted_scores(seed, work)
    result = {
        "shifted_scores": shifted,
        "margins": np.column_stack([worth, turned.sum(axis=1)]),
        "turned": turned,
        "pair_scores": odds,
        "unraced": np.array(sorted(posterior.unraced), np.int64).reshape(-1, 2),
    }
    if draws:
        chains = run_graph_chains(posterior, found.graph, draws, seed, work)
        shares = [
            dict(zip(map(tuple, c["edges"].tolist()), c["probability"], strict=True))
            for c in chains
        ]
        seen = [*sorted(found.graph), *sorted(set().union(*shares) - found.graph)]
        result["visited"] = np.array(seen, np.int64).reshape(-1, 3)
        result["by_chain"] = np.array([[chain.get(e, 0.0) for e in seen] for chain in shares])
        visits = np.mean([chain["pairs"] for chain in chains], axis=0)
        result["pair_probabilities"] = np.where(raced, visits, expit(odds))
        linked = np.mean([chain["links"] for chain in chains], axis=0)
        screened = expit(np.logaddexp(odds, odds.T))
        result["link_probabilities"] = np.where(raced | raced.T, linked, screened)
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
    space: Space, independent: list[Estimate], seed: int, chains: int, k: int
) -> np.ndarray:
    """One process's topics in each chain: from restarts of EM of the chain's own, scrambled."""
    best, corpus, n = independent[k], space.corpus, space.n_topics[k]
    rng, starts = np.random.default_rng([seed, k]), []
    for chain in range(chains):
        own = (
            fit_independently(corpus, k, n, space.priors, int(rng.integers(2**31)))
            if chain
            else best
        )
        own = own if own.objective[-1] > best.objective[-1] - NEGLIGIBLE else best
        order = closest(*(np.exp(each.parameters[k].log_words) for each in (own, best)))
        topics = order.argsort()[fill_in(corpus, own, seed)]
        scrambled = rng.random(len(topics)) < SCRAMBLED
        starts.append(np.where(scrambled, rng.integers(n, size=len(topics)), topics))
    return np.array(starts, np.int8)
