"""A fit of either model, put to events that it has not seen."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import mannwhitneyu

import stretto
from stretto.analyses.motifs.recovery import pair_up, recovery
from stretto.analyses.motifs.reuse import spanning
from stretto.models.motifs import model as default
from stretto.models.motifs.neyman_scott.process import Timed
from stretto.motifs.apply import Request, recordings
from stretto.motifs.permutation_kernel import shuffled_scores
from stretto.motifs.problem import Problem
from stretto.motifs.scoring import predictive
from stretto.results.storage import save_fit

pytestmark = pytest.mark.slow

SHARE = 'pm.Beta("background_share", 1.0, 1.0)'


def surprise_auc(fit, truth, share, seed=0):
    """Shuffle the order of some occurrences' events, and rank all by their summed surprise."""
    rng, starts = np.random.default_rng(seed), truth.occurrences["start"]
    broken = rng.choice(starts.index, round(share * len(starts)), replace=False)
    events = truth.events.copy()
    rows = events["occurrence"].isin(broken)
    events.loc[rows, "time"] = events[rows].groupby("occurrence")["time"].transform(rng.permutation)
    surprise = fit.apply(events).surprise.set_index("time")["surprise"]
    duration = truth.tables.shape[2]
    total = starts.map(lambda start: surprise.loc[start : start + duration - 1].sum())
    wins = mannwhitneyu(total[broken], total.drop(broken)).statistic
    return float(wins / broken.size / (total.size - broken.size))


def request(fit):
    return Request.of(fit, None, None, None, 0, {})


def test_fixed_motifs_are_found_in_new_events(reopened, later):
    events = pd.concat([later.events, later.events[:3].assign(word=99)])
    applied = reopened.apply(events, cores=1)
    assert recovery(later, reopened.motifs, applied.occurrences)["f1"] > 0.95
    assert applied.unseen_words.values.tolist() == [[99, 3]]
    assert list(applied.surprise) == ["document", "time", "surprise"]
    likely = applied.occurrences.query("probability >= 0.5").groupby("motif").size()
    control = applied.control.query("probability == 0.5")
    assert control["found"].tolist() == likely.tolist()
    assert control["fdr"].max() < 0.15
    assert applied.rates["occurrences"].to_numpy() == pytest.approx(likely, abs=2)


def test_only_the_motifs_asked_for_are_listed(fit, later, truth):
    events = later.events[:1000]
    every, two = (fit.apply(events, motifs=motifs).occurrences for motifs in (None, "3, 1"))
    columns = ["motif", "start", "probability"]
    assert two[columns].equals(every.query("motif != 2")[columns].reset_index(drop=True))
    replays = fit.apply(replayed(truth, np.random.default_rng(0))[0], motifs=2, stretch=0.2)
    assert set(replays.occurrences["motif"]) == set(replays.control["motif"]) == {2}
    for motifs in ("4", [0], "first", []):
        with pytest.raises(stretto.StrettoError, match=r"--motifs.*3 motifs"):
            fit.apply(events, motifs=motifs)


def test_the_control_finds_as_many_as_chance_does(fit, monkeypatch):
    """Once bursts of single words pass for replays, the false discovery rate must own up to it."""
    monkeypatch.setattr("stretto.motifs.replay.repeat_odds", lambda time, *_: 0 * time)
    control = fit.apply(bursts_alone(), stretch=(0.1, 0.4)).control.query("probability == 0.5")
    assert control["found"].sum() > 100
    assert control["fdr"].min() > 0.75


def test_broken_occurrences_are_surprising(reopened, later):
    assert surprise_auc(reopened, later, share=0.1) > 0.9


def test_held_out_events_prefer_a_length_that_holds_the_motifs(fit, halves):
    short = stretto.fit_motifs(
        halves[0], 3, chains=1, tune=40, draws=30, sweeps=1, cores=1, quiet=True
    )
    table = stretto.compare({"short": short, "long": fit}, halves[1])
    assert list(table.index) == ["long", "short"]
    assert (table["gain"] > 5 * table["gain_se"]).all()
    assert table.loc["short", "behind_best"] > 2 * table.loc["short", "behind_best_se"]
    assert "length is probably too short" in str(short.verdict)


def test_they_are_found_with_two_fifths_of_the_events(reopened, later):
    thinned = later.events.sample(frac=0.4, random_state=0)
    assert recovery(later, reopened.motifs, reopened.apply(thinned).occurrences)["f1"] > 0.9


def test_time_outside_the_epochs_is_unobserved(reopened, later):
    first = later.events["time"].min()
    epochs = pd.DataFrame({"start": [first, first + 250], "end": [first + 150, first + 400]})
    applied = reopened.apply(later.events[["time", "word"]], epochs=epochs)
    assert (spanning(epochs.assign(probability=1), applied.surprise["time"]) >= 0).all()

    def well_inside(table):
        narrow = epochs.assign(start=epochs["start"] + 2, end=epochs["end"] - 10, probability=1)
        return table[spanning(narrow, table["start"]) >= 0]

    inside = replace(later, occurrences=well_inside(later.occurrences))
    assert recovery(inside, reopened.motifs, well_inside(applied.occurrences))["f1"] > 0.9
    assert not applied.occurrences["start"].between(first + 155, first + 235).any()


def test_a_document_gets_the_same_result_in_any_company(reopened, later):
    one, other = later.events[:500].assign(document="a"), later.events[500:900].assign(document="b")
    together = reopened.apply(pd.concat([one, other]), cores=1).occurrences
    alone = reopened.apply(other).occurrences
    assert together[together["document"] == "b"].reset_index(drop=True).equals(alone)


def test_the_predictions_that_are_scored_sum_to_one(reopened, later):
    """Or a model could win a comparison by inflating them."""
    epochs = pd.DataFrame({"start": [0, 130], "end": [100, 200]}) + later.events["time"].min()
    events = stretto.read_events(
        later.events[["time", "word"]], like=reopened.events, epochs=epochs
    )
    ((_, seen, _),) = recordings(request(reopened), events)
    cells = [
        (d, t, w) for d, span in enumerate(seen.spans) for t in range(span) for w in seen.words
    ]
    chances = predictive(
        reopened._reusable, seen, Timed(*np.transpose(cells)), np.random.default_rng(0)
    )
    assert chances.min() > 0
    assert chances.sum() == pytest.approx(1)


def redeclared(fit, source):
    """The fit's motifs under another model file with the same variables."""
    fit = replace(fit, model_source=source)
    fit._problem = Problem.of(fit.events, source, fit.settings)
    return fit


@pytest.mark.parametrize(
    ("prior", "share"),
    [
        ('pm.Beta("background_share", 9e5, 1e5)', 0.9),
        (f'{SHARE}\n        pm.Potential("pull", -1e7 * (background_share - 0.6) ** 2)', 0.6),
    ],
)
def test_a_crps_background_follows_its_declared_prior(crp_fit, edited, later, prior, share):
    mine = redeclared(crp_fit, edited((SHARE, prior)))
    events = stretto.read_events(later.events[:800], like=mine.events)
    ((_, data, _),) = recordings(request(mine), events)
    drawn = [
        one.levels.sum() / 800
        for one, _ in mine._reusable.processes(data, np.random.default_rng(0))
    ]
    assert drawn == pytest.approx([share] * len(drawn), abs=0.01)
    assert np.isfinite(mine.score(later.events[:800].replace({"word": {0: 99}})).gain)


def test_the_default_models_priors_count_too(fit, edited, later):
    def drawn(*edits):
        mine = redeclared(fit, edited(*edits, original=default))
        events = stretto.read_events(
            later.events[:1500].sample(600, random_state=0), like=fit.events
        )
        ((_, data, _),) = recordings(request(mine), events)
        *_, (process, _) = mine._reusable.processes(data, np.random.default_rng(0))
        return process.occurrences.size, process.levels.sum() / 600

    sizes, share = drawn()
    assert (
        sizes.size > 0.5 * later.events[:1500]["occurrence"].nunique()
        and sizes.mean() < 15
        and share < 0.4
    )
    text = Path(default.__file__).read_text("utf-8")
    usual_share, usual_alpha = (
        re.search(rf'pm\.\w+\("{name}".*\)', text)[0] for name in ("background_share", "alpha")
    )
    tight = drawn((usual_share, 'pm.Beta("background_share", 9e3, 1e3)'))
    assert tight[1] == pytest.approx(0.9, abs=0.02)
    assert drawn((usual_alpha, 'pm.LogNormal("alpha", -150.0, 0.1)'))[0].size < 5


def test_a_model_that_is_not_named_is_not_run(crp_fit, later, tmp_path):
    save_fit(crp_fit, {}, tmp_path / "fit", overwrite=False)
    with pytest.warns(UserWarning, match=r"edited model.*--model"):
        applied = stretto.open_fit(tmp_path / "fit").apply(later.events)
    assert recovery(later, crp_fit.motifs, applied.occurrences)["f1"] > 0.95


def replayed(truth, rng, scrambled=False):
    """Forty occurrences, fast and either way round, among as many stray events again."""
    chosen = truth.occurrences[:40].assign(
        middle=20.0 + 30 * np.arange(40),
        stretch=rng.uniform(0.1, 0.4, 40) * rng.choice([-1, 1], 40),
    )
    own = truth.events.merge(chosen, left_on="occurrence", right_index=True)
    lag = own["time"] + rng.random(len(own)) - own["start"] - truth.tables.shape[2] / 2
    time = np.append(own["middle"] + own["stretch"] * lag, rng.uniform(0, 1220, len(own)))
    events = pd.DataFrame(
        {"time": time, "word": np.append(own["word"], rng.integers(20, size=len(own)))}
    )
    if scrambled:
        events["word"] = events.groupby((events["time"] - 15) // 10)["word"].transform(
            rng.permutation
        )
    return events, chosen


def test_replays_are_found_with_their_speed_and_sense(reopened, truth):
    events, planted = replayed(truth, np.random.default_rng(0))
    found = reopened.apply(events, stretch="0.1:0.4", reverse=True).occurrences
    likely = found[found["probability"] >= 0.5]
    hits = likely.loc[spanning(likely, planted["middle"])]
    numbers = {a: b + 1 for a, b, *_ in pair_up(truth.tables, reopened._fixed.phi[:3, :-1])}
    assert len(likely) <= 42
    assert list(hits["motif"]) == list(planted["motif"].map(numbers))
    assert list(hits["reversed"]) == list(planted["stretch"] < 0)
    assert np.log(hits["stretch"] / planted["stretch"].abs().values).abs().median() < 0.15
    assert (hits["order_p"] <= 0.05).mean() > 0.9
    assert not reopened.apply(events, stretch=(0.1, 0.4)).occurrences["reversed"].any()


def bursts_alone():
    rng = np.random.default_rng(0)
    time = rng.uniform(0, 1500, 600).repeat(6) + rng.uniform(0, 0.2, 3600)
    return pd.DataFrame({"time": time, "word": rng.integers(20, size=600).repeat(6)})


def test_one_words_burst_is_no_replay(fit):
    found = fit.apply(bursts_alone(), stretch=(0.1, 0.4)).occurrences
    assert (found["probability"] >= 0.5).sum() < 10


def test_the_right_words_in_no_order_are_not_called_ordered(fit, truth):
    rng = np.random.default_rng(0)
    recordings = [replayed(truth, rng, scrambled=True)[0] for _ in range(3)]
    p = fit.apply(recordings, stretch=(0.1, 0.4), reverse=True, cores=1).occurrences["order_p"]
    assert len(p) > 50
    assert (p <= 0.05).mean() < 0.12
    assert p.mean() > 0.4


@pytest.mark.parametrize("knows_the_floor", [True, False])
def test_the_best_of_many_random_orders_have_uniform_p_values(knows_the_floor):
    rng = np.random.default_rng(0)
    gains, orders = (
        rng.normal(size=(12, 6, 3)),
        rng.permuted(np.tile(np.arange(12) // 2, (6000, 1)), axis=1),
    )
    sums = gains[np.arange(12), orders].sum(axis=1)
    floor, scores, p = np.quantile(sums.max(axis=1), 0.95), np.empty(99), []
    for i in np.flatnonzero(sums.max(axis=1) >= floor):
        state, random = (
            (np.tile(x[i], (2, 1)) for x in (orders, sums)),
            rng.integers(2**64, size=1, dtype=np.uint64),
        )
        shuffled_scores(gains, *state, floor if knows_the_floor else -np.inf, 60, random, scores)
        p.append((np.sum(scores > sums[i].max()) + rng.random()) / 100)
    assert (stats.kstest(p, "uniform").pvalue > 0.01) == knows_the_floor


@pytest.mark.parametrize("stretch", ["fast", "0.2:0.05", "0:1", (1, 2, 3), "1:inf"])
def test_a_senseless_stretch_is_named(fit, later, stretch):
    with pytest.raises(stretto.StrettoError, match=r"--stretch.*LOW:HIGH"):
        fit.apply(later.events, stretch=stretch)
