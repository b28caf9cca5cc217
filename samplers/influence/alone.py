"""Step (i) of the poster: EM for each process alone, with restarts, and its number of topics."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from stretto.models.influence.assemble import Assemble, Corpus, Integers

from .block import Block, Estimate, Parameters
from .emission import WordEmission
from .family import Family, Priors
from .space import Map
from .topic_draws import sample_process

MOST_TOPICS = 6  # that BIC may choose
RESTARTS = 6
TRIAL_STEPS = 5
FINALISTS = 2


def fit_each_alone(
    corpus: Corpus, n_topics: list[int | None], priors: Priors, seed: int, map_: Map
) -> list[Estimate]:
    """BIC chooses where `n_topics` is None."""
    tasks = list(enumerate(n_topics))
    return list(map_(partial(_choose_topics, corpus, priors, seed), tasks))


def _choose_topics(
    corpus: Corpus, priors: Priors, seed: int, task: tuple[int, int | None]
) -> Estimate:
    k, given = task
    if given:
        return fit_alone(corpus, k, given, priors, seed)
    tried: list[tuple[float, Estimate]] = []
    for n in range(1, MOST_TOPICS + 1 if corpus.counts[k].shape[1] > 1 else 2):
        estimate = _best_restart(corpus, k, n, priors, seed)
        tried.append((_bic(corpus, k, estimate), estimate))
        if n > 1 and tried[-1][0] < tried[-2][0]:
            break
    return max(tried, key=lambda each: each[0])[1]


def _bic(corpus: Corpus, k: int, estimate: Estimate) -> float:
    n, n_words = estimate.parameters[k].log_words.shape
    dimension = n * (n_words - 1) + (n + len(corpus.covariates)) * (n - 1)
    filled = WordEmission(corpus).filled(k).sum()
    return estimate.log_likelihood - np.log(max(filled, 2)) / 2 * dimension


def fit_alone(corpus: Corpus, k: int, n: int, priors: Priors, seed: int) -> Estimate:
    estimate = _best_restart(corpus, k, n, priors, seed)
    if n > 1 and WordEmission(corpus).is_lone(k):
        single = _best_restart(corpus, k, 1, priors, seed)
        if _bic(corpus, k, single) > _bic(corpus, k, estimate):
            return _bands(corpus, k, n, priors)
    return estimate


def _block(corpus: Corpus, k: int, n: int) -> Block:
    family = Family(corpus, np.full(len(corpus.counts), n), k, (), False)
    return Block([family], np.zeros((k + 1, len(corpus.age)), np.int64))


def _bands(corpus: Corpus, k: int, n: int, priors: Priors) -> Estimate:
    """Without memory all topics fit lone words equally well. Bands keep most for edges to use."""
    block = _block(corpus, k, n)
    start = Parameters(block.emission.bands(k, n), np.zeros((block.families[0].n_features, n)))
    return block.fit({k: start}, priors, tolerance=0.1, steps=3)


def _best_restart(corpus: Corpus, k: int, n: int, priors: Priors, seed: int) -> Estimate:
    rng, block = np.random.default_rng([seed, k, n]), _block(corpus, k, n)
    (family,) = block.families
    trials = [
        block.fit({k: _random_start(family, rng)}, priors, tolerance=0.1, steps=TRIAL_STEPS)
        for _ in range(RESTARTS if n > 1 else 1)
    ]
    trials.sort(key=lambda estimate: -estimate.objective[-1])
    finalists = [block.fit(trial.parameters, priors, 0.05) for trial in trials[:FINALISTS]]
    best = max(finalists, key=lambda estimate: estimate.objective[-1])

    # Number the topics from low words to high, unless the priors tell the topics apart.
    log_words, weights = best.parameters[k]
    order = np.argsort(np.exp(log_words) @ np.arange(log_words.shape[1]))
    rows = np.r_[0, 1 + order, n + 1 : len(weights)]
    renamed = Parameters(log_words[order], weights[np.ix_(rows, order)])
    ordered = block.fit({k: renamed}, priors, tolerance=0.05, steps=0)
    return ordered if ordered.objective[-1] > best.objective[-1] - 1e-3 else best


def fill_in(corpus: Corpus, estimate: Estimate, seed: int, k: int | None = None) -> Integers:
    """A process's likeliest topics, or in slices with no word a draw between its neighbours.

    The likeliest topic would stay put through a gap, and so tie processes that share their gaps.
    """
    k = next(iter(estimate.smoothed)) if k is None else k
    topics, n = estimate.smoothed[k].argmax(axis=1)[None], estimate.smoothed[k].shape[1]
    empty = ~WordEmission(corpus).filled(k)
    if empty.any():
        own = replace(corpus, counts=corpus.counts[k : k + 1], drivers=corpus.drivers[:, :0])
        chain = Assemble(replace(own, covariates=[]), np.array([n]))
        odds = chain.odds(estimate.parameters[k].weights[: n + 1])
        uniform = np.random.default_rng([seed, k]).random(len(empty))
        flat = np.ones((len(empty), n))
        sample_process(chain.wiring, *odds, topics, 0, flat, empty, uniform)
    return topics[0]


def _random_start(family: Family, rng: np.random.Generator) -> Parameters:
    n = family.radix[0]
    weights = np.zeros((family.n_features, n))
    weights[1 : n + 1] = 2 * np.eye(n)
    return Parameters(WordEmission(family.corpus).random_start(family.process, n, rng), weights)
