"""An edge's probability and direction, against graphs that are enumerated."""

from itertools import compress, product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit, logit, softmax

from stretto.analyses.influence.enumerated import pair_probabilities
from stretto.analyses.influence.simulate import plant
from stretto.models.influence.assemble import Edge, is_acyclic
from stretto.samplers.topics import graph_chains
from stretto.samplers.topics.complete_data_score import CompleteDataScore, parents_in
from stretto.samplers.topics.independent_em import fit_independently
from stretto.samplers.topics.marginal_score import MarginalScore
from stretto.samplers.topics.work import Work

pytestmark = pytest.mark.slow

PRIOR = "edge_probability = 1 / (1 + possible_parents)"
BARE = {"topics": 2, "max_lag": 0, "chains": 1, "draws": 2, "tune": 0}


@pytest.fixture(scope="module")
def weak():
    """Events, and the log Bayes factor of their one edge by importance sampling."""
    events = plant(2, [(0, 1, 0)], n_topics=2, n_words=4, pull=0.6).record(200, 6)
    return events, logit(pair_probabilities(events, [Edge(0, 1, 0)], 0.5)[0, 1])


@pytest.mark.parametrize(
    ("prior", "mean"), [(PRIOR, 0.5), ('edge_probability = pm.Beta("density", 2, 8)', 0.2)]
)
def test_probability_is_the_posterior_under_the_files_prior(search, edited, weak, prior, mean):
    events, log_bayes_factor = weak
    pairs = search(events, model=edited((PRIOR, prior)), forbid=[("p1", "p0")], **BARE).pairs
    expected = log_bayes_factor + logit(mean)
    assert abs(expected) < 5 and pairs["score"][0] == pytest.approx(expected, abs=0.5)
    assert list(pairs["probability"]) == pytest.approx([expit(pairs["score"][0]), 0], abs=1e-4)


@pytest.mark.parametrize("temperature", [1, 1.5])
def test_chains_over_graphs_keep_the_enumerated_posterior_and_wrong_ones_do_not(
    space_of, temperature, monkeypatch
):
    truth, rng = plant(3, [(0, 1, 0), (1, 2, 0), (0, 2, 0)], pull=1.0), np.random.default_rng(0)
    topics = truth.draw_topics(100, rng)
    space = space_of(truth.draw_events(topics, 5, rng), max_lag=0)
    complete_data, candidates = CompleteDataScore(space, topics), space.rules.candidates(3)
    subsets = (frozenset(compress(candidates, there)) for there in product((0, 1), repeat=6))
    graphs = list(filter(is_acyclic, subsets))
    posterior = softmax([sum(complete_data(k, parents_in(g, k)) for k in range(3)) for g in graphs])
    exact = posterior @ [[edge in graph for edge in candidates] for graph in graphs]
    assert len(graphs) == 25 and np.sum((exact > 0.1) & (exact < 0.9)) > 1

    alone = [fit_independently(space.corpus, k, 3, space.priors, 0) for k in range(3)]
    score = MarginalScore(complete_data, alone, sum_out=False)
    score.thorough = True
    monkeypatch.setattr(graph_chains, "softmax", lambda x: softmax(np.divide(x, temperature)))
    chains = graph_chains.run_graph_chains(score, frozenset(truth.edges), 16_000, 0, Work())
    found = np.mean([chain["pairs"] for chain in chains], axis=0)
    error = np.abs([found[edge[:2]] for edge in candidates] - exact).max()
    assert (error < 0.02) == (temperature == 1), error


def test_pairs_ranks_every_ordered_pair(truth, fit):
    pairs = fit.pairs
    assert list(pairs) == ["source", "target", "score", "probability", "link_probability"]
    assert len(pairs) == 6 and (pairs["link_probability"] >= pairs["probability"] - 1e-6).all()
    assert set(zip(pairs["source"][:2], pairs["target"][:2], strict=True)) == {
        link[:2] for link in truth.links
    }
    assert pairs["score"].is_monotonic_decreasing and np.isfinite(pairs["score"]).all()
    assert pairs["probability"][1] > 0.99 and pairs["probability"][2] < 0.05


def test_a_direction_that_the_data_cannot_settle_is_marked(search, fit):
    without_memory = search(plant(2, [(0, 1, 0)], stickiness=0).record(500, 10))
    assert list(without_memory.edges["note"]) == ["direction not settled"]
    assert "do not settle the direction" in str(without_memory.verdict)
    assert set(fit.edges["note"]) == {""} and fit.edges["direction"].min() > 0.99


def test_exchangeable_columns_get_no_confident_direction(search):
    shared, a, b = lfilter([1], [1, -0.9], np.random.default_rng(9).normal(size=(3, 1000)))
    edges = search(pd.DataFrame({"a": shared + a / 2, "b": shared + b / 2}), wide=True).edges
    assert edges["direction_score"].min() > 5  # One way wins by chance, in a few stretches.
    assert set(edges["note"]) == {"direction not settled"}
