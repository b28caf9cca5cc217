"""Each predictive check passes on data from Eqs. 1-8, and fails where that model is wrong."""

import numpy as np
import pandas as pd
import pytest

import stretto
from stretto.analyses.motifs.simulate import sequence
from stretto.models.motifs import crp, restaurants

pytestmark = pytest.mark.slow

WORDS, LENGTH, SPAN, EVENTS = 8, 6, 1500, 3000


def from_the_model(seed, starts=None, sizes=None):
    rng, document = np.random.default_rng(seed), np.zeros(EVENTS, int)
    o = restaurants.draw_occurrences(rng, 60.0, 0.2, document)
    if sizes:
        o = np.where(o < 0, o, np.arange(EVENTS) // sizes * sizes)
    span = np.full(EVENTS, SPAN)
    ost = rng.integers(SPAN - LENGTH, size=EVENTS) if starts is None else starts
    phi = np.array([sequence(rng, WORDS, LENGTH) for _ in range(2)]) + 1e-3
    k, words = rng.integers(2, size=EVENTS), rng.dirichlet(np.ones(WORDS))
    rows = restaurants.draw_timed_words(rng, o, k, ost, np.log(phi), words, span)
    return pd.DataFrame(rows, columns=["word", "time"])


def failed(events, model=crp.motif_model):
    options = {"chains": 2, "tune": 50, "draws": 10, "sweeps": 4, "cores": 1, "quiet": True}
    checks = stretto.fit_motifs(events, LENGTH + 2, model=model, **options).checks()
    assert len(checks) >= 5
    return {check.name for check in checks if not check.passed}


def test_all_pass_on_data_from_the_model():
    assert failed(from_the_model(0)) == set()


def test_a_prior_that_denies_the_word_frequencies(edited):
    model = edited(
        ("np.log(0.1), 1.5", "np.log(1e4), 0.01"), ("np.ones(len(data.words))", "np.full(8, 1e5)")
    )
    assert "word counts" in failed(from_the_model(0), model=model)


def test_a_recorder_that_keeps_two_events_a_bin():
    assert "events per bin" in failed(from_the_model(0).groupby("time").head(2))


def test_words_that_need_a_rest_after_each_event():
    events = from_the_model(0).sort_values("time")
    rested = events[events.groupby("word")["time"].diff().fillna(9) > 3]
    assert "lagged co-occurrence" in failed(rested)


def test_occurrences_of_one_size():
    assert "occurrence sizes" in failed(from_the_model(0, sizes=20))


def test_occurrences_that_keep_a_beat():
    assert "occurrence gaps" in failed(from_the_model(0, sizes=20, starts=np.arange(EVENTS) // 2))


def test_a_rate_that_swings_twentyfold():
    rng = np.random.default_rng(0)
    time = np.arange(SPAN).repeat(rng.poisson(20 ** (np.sin(np.arange(SPAN) / 80) / 2)))
    events = pd.DataFrame({"time": time, "word": rng.integers(WORDS, size=time.size)})
    assert "event rate" in failed(events)


@pytest.mark.parametrize("model", ["fit", "crp_fit"])
def test_long_data_are_checked_on_their_own_early_stretch(model, request, monkeypatch):
    monkeypatch.setattr("stretto.motifs.checks.MOST_EVENTS", 1500)
    checks = {c.name: c for c in request.getfixturevalue(model)._compute_checks()}
    rate = checks["event rate"]
    assert rate.replicated.sum(axis=1).mean() == pytest.approx(rate.observed.sum(), rel=0.25)
