"""EM, the scores, and the graphs that the searches find."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from stretto.analyses.influence.simulate import links_of, plant, random_graph
from stretto.models.influence.assemble import Edge
from stretto.samplers.topics import independent_em, marginal_score, prediction
from stretto.samplers.topics.complete_data_score import CompleteDataScore, MutualInformationScore
from stretto.samplers.topics.joint_em import Block, Parameters
from stretto.samplers.topics.marginal_score import MarginalScore
from stretto.samplers.topics.relinking import refine
from stretto.samplers.topics.search import likeliest_topics, prune
from stretto.samplers.topics.work import Work

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("full_tables", [False, True])
def test_the_objective_of_em_never_falls(space_of, truth, full_tables):
    space = space_of(truth.record(200, words=2), full_tables=full_tables)
    rng = np.random.default_rng(0)
    families = [space.family(k, truth.edges) for k in range(3)]
    for exact in (True, False) * 2:
        start = {
            k: Parameters(
                np.log(rng.dirichlet(np.ones(space.corpus.counts[k].shape[1]), 3)),
                rng.normal(size=(family.n_features, 3)),
            )
            for k, family in enumerate(families)
        }
        block = Block(families, np.zeros((3, 200), np.int64), exact)
        objective = block.fit(start, space.priors, tolerance=1e-4, steps=40).objective
        assert np.diff(objective).min() > -1e-8
        assert objective[-1] > objective[0] + 100


def test_the_mutual_information_score_is_the_penalised_log_likelihood(space_of, truth):
    n, space = 400, space_of(truth.record(400), full_tables=True)
    topics = truth.draw_topics(n, np.random.default_rng(0))
    score, differences = MutualInformationScore(space, topics), []
    for parents in [[], [Edge(1, 2, 1)], [Edge(0, 2, 0)], [Edge(0, 2, 1), Edge(1, 2, 0)]]:
        inputs = [(2, 2, 1), *parents]
        given = [
            tuple(topics[a, t - lag] if t >= lag else None for a, _, lag in inputs)
            for t in range(n)
        ]
        cases, joint = Counter(given), Counter(zip(given, topics[2], strict=True))
        log_likelihood = sum(m * np.log(m / cases[case]) for (case, _), m in joint.items())
        bic = log_likelihood - np.log(n) / 2 * 2 * 3 ** len(inputs)
        differences.append(score(2, frozenset(parents)) - bic)
    assert differences == pytest.approx([differences[0]] * 4)


def test_pruning_drops_the_edge_that_noisy_topics_suggest(space_of):
    chain = plant(3, [(0, 1, 0), (1, 2, 0)], pull=2.5)
    rng, n = np.random.default_rng(0), 4000
    topics = chain.draw_topics(n, rng)
    space = space_of(chain.draw_events(topics, 3, rng))
    topics[1] = np.where(rng.random(n) < 0.3, rng.integers(3, size=n), topics[1])
    noisy, true = CompleteDataScore(space, topics), frozenset(chain.edges)
    shortcut, direct = Edge(0, 2, 0), Edge(1, 2, 0)
    assert noisy(2, frozenset({shortcut, direct})) > noisy(2, frozenset({direct}))
    assert prune(noisy, true | {shortcut}, list(np.log(chain.topic_words)), 0)[1] == true


def refined(space, start):
    n = len(space.n_topics)
    each = [independent_em.fit_independently(space.corpus, k, 3, space.priors, 0) for k in range(n)]
    score = MarginalScore(CompleteDataScore(space, likeliest_topics(space, each, 0)), each)
    return refine(score, frozenset(Edge(*edge) for edge in start), Work())


def test_the_allowance_lasts_until_a_dense_start_is_cleared(space_of):
    kept = [(0, 2, 0), (0, 3, 1), (1, 3, 1)]
    truth = plant(4, [*kept, (3, 2, 0)], seed=3)
    start = [*kept, (2, 3, 0), (3, 2, 1), (0, 2, 1), (1, 2, 1)]
    assert refined(space_of(truth.record(5000, 3, 3)), start) == set(truth.edges)


@pytest.mark.parametrize("seed", [10, 11, 14])
def test_a_turned_edge_is_not_held_in_place_by_the_false_edge_that_it_draws(space_of, seed):
    """With these seeds, no change of one pair improves on the start."""
    truth = plant(3, [(0, 2, 0), (1, 2, 0)], stickiness=0, seed=seed)
    start = [(0, 2, 0), (2, 1, 0), (0, 1, 0)]
    assert refined(space_of(truth.record(1000, 40, seed)), start) == set(truth.edges)


@pytest.mark.parametrize("seed", [2, 4, 6])
def test_two_causes_of_one_process_are_not_linked_where_topics_have_no_memory(search, seed):
    truth = plant(3, [(0, 2, 0), (1, 2, 0)], stickiness=0, pull=2, seed=seed)
    assert links_of(search(truth.record(1000, 40, seed)).edges) == truth.links


@pytest.mark.parametrize(
    ("n_processes", "n_edges", "lagged", "words"), [(4, 4, 0, 3), (5, 0, 0, 3), (10, 10, 4, 8)]
)
def test_planted_graphs_come_back_exactly(search, n_processes, n_edges, lagged, words):
    truth = plant(n_processes, random_graph(n_processes, n_edges, lagged))
    assert links_of(search(truth.record(1500, words)).edges) == truth.links


def test_the_poster_method_finds_a_clear_graph(search, truth):
    fit = search(truth.record(2000, words=20), method="poster")
    assert links_of(fit.edges) == truth.links


def test_feedback_and_long_lags(search):
    truth = plant(2, [(0, 1, 3), (1, 0, 1)])
    assert links_of(search(truth.record(1500, 8), max_lag=3).edges) == truth.links


def test_only_full_tables_find_a_pure_interaction(search):
    truth, rng = plant(3, [], n_topics=2, stickiness=0), np.random.default_rng(0)
    topics = truth.draw_topics(1000, rng)
    topics[2, 1:] = topics[0, :-1] ^ topics[1, :-1] ^ (rng.random(999) < 0.1)
    events, one = truth.draw_events(topics, 10, rng), [("p0", "p2", 1)]
    assert ("p1", "p2", 1) not in links_of(search(events, topics=2, require=one).edges)
    full = search(events, topics=2, require=one, full_tables=True)
    assert links_of(full.edges) == {("p0", "p2", 1), ("p1", "p2", 1)}


def test_bic_chooses_each_number_of_topics_unless_it_is_given(search):
    parts = [
        plant(1, [], n_topics=n, n_words=4 * n).record(800, 8, seed=n).assign(process=f"s{n}")
        for n in (1, 2, 3, 4)
    ]
    fit = search(pd.concat(parts), topics={"s3": 2})
    assert dict(fit.to_networkx().nodes(data="topics")) == {"s1": 1, "s2": 2, "s3": 2, "s4": 4}


@pytest.mark.parametrize("method", ["default", "poster"])
def test_constraints_hold(search, method):
    events = plant(3, [(0, 2, 0), (1, 2, 0)], pull=2.5).record(800, 12)
    found = links_of(
        search(events, method=method, require=[("p0", "p1", 1)], forbid=[("*", "p0")]).edges
    )
    assert found == {("p0", "p1", 1), ("p0", "p2", 0), ("p1", "p2", 0)}
    capped = search(events, method=method, max_parents=1, forbid=[("p0", "p2")], max_lag=0).edges
    assert capped["target"].is_unique and len(capped)
    assert set(capped["lag"]) == {0} and ("p0", "p2", 0) not in links_of(capped)


def test_recordings_are_not_joined(search):
    """Each recording's first slice repeats the last of the one before, and nothing else is tied."""
    truth, rng = plant(2, [], stickiness=0), np.random.default_rng(0)
    topics = truth.draw_topics(1200, rng)
    topics[1, 2::2] = topics[0, 1:-1:2]
    events = truth.draw_events(topics, 10, rng)
    assert links_of(search(events).edges) == {("p0", "p1", 1)}
    assert search(events.assign(document=events["time"] // 2)).edges.empty


def test_missing_slices_neither_hide_nor_make_edges(search):
    truth = plant(3, [(0, 1, 1)])
    events, rng = truth.record(3000, 8), np.random.default_rng(0)
    outage = (events["time"] // 40) % 3 == 0
    dropped = rng.random((3000, 3))[events["time"], events["process"].str[1].astype(int)] < 0.2
    assert links_of(search(events[~outage & ~dropped]).edges) == truth.links


@pytest.mark.parametrize("topics", [None, 3])
def test_measurements_with_no_memory_still_show_their_edges(search, topics):
    level = np.random.default_rng(0).normal(size=(1000, 3))
    level[1:, 1] += level[:-1, 0]
    fit = search(pd.DataFrame(level, columns=list("abc")), wide=True, levels=6, topics=topics)
    assert links_of(fit.edges) == {("a", "b", 1)}
    assert fit.to_networkx().nodes["c"]["topics"] == (topics or 1)


def test_many_candidates_let_no_edge_in_by_chance(search):
    """Two topics give an edge one parameter, which BIC alone grants about once in a hundred."""
    assert len(search(plant(30, [], n_topics=2).record(400, 20), topics=2).edges) <= 1


def test_an_interrupted_search_resumes_where_it_stopped(search, truth, tmp_path, monkeypatch):
    events, run, tasks = truth.record(400, 3), MarginalScore._run, []

    def counted(self, task):
        tasks.append(task)
        if len(tasks) == stop:
            raise KeyboardInterrupt
        return run(self, task)

    monkeypatch.setattr(MarginalScore, "_run", counted)
    stop = 0
    whole = search(events)
    needed, stop = len(tasks), len(tasks) + 6
    with pytest.raises(KeyboardInterrupt):
        search(events, checkpoint=tmp_path)
    monkeypatch.setattr(independent_em, "fit_independently", None)
    pd.testing.assert_frame_equal(search(events, checkpoint=tmp_path).pairs, whole.pairs)
    assert len(tasks) == 2 * needed + 1


def test_the_search_says_what_it_left_undone_for_want_of_time(search, truth, monkeypatch, capsys):
    monkeypatch.setattr(marginal_score, "LEAST_ALLOWANCE", -1e12)
    fit = search(truth.record(300, 3), quiet=False)
    assert "To bound its time" in str(fit.verdict) and "Refining" in "".join(capsys.readouterr())


def test_the_factored_filter_comes_close_to_the_exact_score(truth, fit, monkeypatch):
    held_out = truth.record(500, seed=1)
    exact = fit.score(held_out)
    monkeypatch.setattr(prediction, "MOST_OPERATIONS", 0)
    rough = fit.score(held_out)
    assert rough.baseline.sum() == pytest.approx(exact.baseline.sum(), abs=5)
    assert 0.8 * exact.gain < rough.gain < 1.05 * exact.gain
