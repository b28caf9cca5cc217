"""What the default model makes of bursts, drift, stretch, epochs and covariates."""

import warnings
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest

import stretto
from stretto.analyses.motifs.recovery import recovery
from stretto.analyses.motifs.simulate import ROUGH, Scenario, chords, sequence, simulate
from stretto.motifs.artefacts import artefacts
from stretto.results.storage import save_fit

pytestmark = pytest.mark.slow

QUICK = {"chains": 2, "tune": 30, "draws": 60, "sweeps": 2, "cores": 1, "quiet": True}
SMALL = replace(ROUGH, events=4000, words=25, motifs=2, duration=10)


def fitted(events, length, **options):
    return stretto.fit_motifs(events, length, **QUICK | options)


def renditions(starts, rng, span, noise=300):
    """One sequence of six words at each start, two events a word, among stray events."""
    time = np.append(np.add.outer(starts, np.arange(12) // 2), rng.integers(span, size=noise))
    word = np.append(np.tile(np.arange(12) // 2, len(starts)), rng.integers(10, size=noise))
    return pd.DataFrame({"time": time, "word": word})


@pytest.fixture(scope="module")
def rough():
    scenario = replace(SMALL, burst=4, drift=1, stretch=1.5)
    truth = simulate(scenario, 1)
    return truth, fitted(truth.events, scenario.length)


def test_motifs_come_back_alone_from_among_bursts_and_drift(rough):
    truth, fit = rough
    score = recovery(truth, fit.motifs, fit.occurrences)
    assert (score["whole"], score["spurious"]) == (2, 0)
    assert score["f1"] > 0.9
    assert fit.summary[["words_coupled", "ordered"]].all(axis=None)


def test_each_occurrence_has_its_stretch(rough):
    truth, fit = rough
    likely, planted = fit.occurrences.query("probability >= 0.5"), truth.occurrences
    apart = np.abs(likely["start"].to_numpy()[:, None] - planted["start"].to_numpy())
    errors = np.log(likely["stretch"] / planted["stretch"].to_numpy()[apart.argmin(axis=1)])
    errors = errors[apart.min(axis=1) < SMALL.duration]  # A false one has no true stretch.
    assert errors.size > 0.9 * len(planted)
    assert np.sqrt(np.mean(errors**2)) < 0.12
    assert fit.model["events"].owner.op.geometry.stretch_slack < 0.1


def test_counts_agree_in_the_summary_the_table_and_the_trace(rough):
    _, fit = rough
    listed = fit.occurrences.query("probability >= 0.5").groupby("motif").size()
    assert listed.tolist() == fit.summary["occurrences"].tolist()
    drawn = fit.trace["sample_stats"]["motif_occurrences"].mean(["chain", "draw"])
    assert drawn.values == pytest.approx(listed, abs=3)


def test_bursts_and_drift_alone_are_no_motif():
    scenario = replace(SMALL, motifs=0, background=1.0, burst=5, drift=1.5)
    fit = fitted(simulate(scenario, 1).events, scenario.length, chains=4)
    assert fit.summary.empty
    assert "No chain found a motif" in str(fit.verdict)
    assert fit.trace["posterior"]["motif_share"].mean() < 0.01


def test_a_synchronous_burst_is_not_ordered_however_sure_its_small_latencies_are():
    rng = np.random.default_rng(0)
    word = rng.integers(8, size=(150, 30))
    time = 60 * np.arange(150)[:, None] + rng.uniform(0, 30, (150, 1)) + rng.normal(word / 4, 2.5)
    fit = fitted(pd.DataFrame({"time": time.ravel(), "word": word.ravel()}), 16, bin=1)
    assert fit.summary[["trusted", "ordered"]].values.tolist() == [[True, False]]


def test_a_chord_stays_sharp_and_rigid_and_is_not_ordered():
    def chord(rng, words, duration):
        return chords(rng, words, duration) * (np.arange(duration) == 0)

    truth = simulate(Scenario(3000, 20, 2, 8, 16, 0.3, shapes=(sequence, chord)), 2)
    fit = fitted(truth.events, 12)
    assert recovery(truth, fit.motifs, fit.occurrences)["whole"] == 2
    by_duration = fit.summary.sort_values("duration")
    assert by_duration["ordered"].tolist() == [False, True]
    assert by_duration["duration"].iloc[0] == 1
    moving = fit.occurrences[fit.occurrences["motif"] == by_duration["motif"].iloc[1]]
    assert np.log(moving["stretch"]).std() < 0.06


def test_a_motif_that_has_not_converged_is_still_trusted_and_condemns_no_other():
    rng = np.random.default_rng(0)
    first, second = (renditions(50 * rng.permutation(40)[:n], rng, 2000, 50) for n in (25, 15))
    second = second.assign(time=second["time"] + 25, word=second["word"] + 10)
    longer = fitted(pd.concat([first, second]), 9, draws=200)
    assert longer.summary[["trusted", "converged"]].all(axis=None)
    by_slot = longer.trace["sample_stats"]["by_slot"].values
    by_slot[0, :, int(longer.trace["motifs"]["slot"][0, -1, 1]), 1] *= 2
    split = longer.sample_more(2, cores=1, quiet=True)
    assert split.summary["trusted"].all()
    assert split.summary["converged"].tolist() == [True, False]
    assert split.verdict.trusted and not split.verdict.converged
    assert "can be trusted. The chains have not converged" in split.verdict.headline
    assert "motif_size[2] (R-hat" in str(split.verdict)
    assert "stretto continue" in str(split.verdict) and "hardly help" not in str(split.verdict)
    assert split.trace["log_likelihood"].sizes["draw"] == 202


def test_uneven_renditions_are_counted_once_and_their_beat_is_reported():
    """Some are three times as strong as others, which Poisson starts would explain by stacking."""
    rng = np.random.default_rng(0)
    starts = 10 + np.cumsum(rng.integers(26, 32, 60))
    fit = fitted(renditions(starts.repeat(rng.choice([1, 1, 3], 60)), rng, starts[-1] + 20), 10)
    assert fit.summary["occurrences"].tolist() == [60]
    gaps = fit.gaps.set_index("gap_from")
    assert gaps["probability"].sum() == pytest.approx(1, abs=0.01)
    assert gaps["probability"].idxmax() == gaps["gaps"].idxmax() == pytest.approx(25.2)
    assert gaps.loc[:15, "probability"].sum() < 0.2
    assert gaps["hazard"][25.2] > 10 * gaps["hazard"][12.6]


def test_a_period_shows_when_a_motif_is_common():
    rng, time = np.random.default_rng(0), np.arange(12_000)
    starts = np.flatnonzero(rng.random(time.size) < 0.006 * np.exp(np.cos(2 * np.pi * time / 240)))
    events = renditions(starts, rng, time.size, 1000)
    fit = fitted(events, 10, period=240)
    motif, background = (
        rows.set_index("phase") for _, rows in fit.clock.groupby("rate_of", sort=False)
    )
    assert np.corrcoef(motif["effect"], np.cos(2 * np.pi * motif.index / 240))[0, 1] > 0.8
    assert motif["effect"][0] - motif["effect"][120] == pytest.approx(2, abs=1)
    assert background["effect"].abs().max() < 0.25
    assert "effects" not in fit.tables
    assert fit.apply(events, cores=1).control["found"][0] == pytest.approx(starts.size, abs=4)


def test_trials_that_are_shorter_than_the_length_give_no_table_past_their_end():
    rng = np.random.default_rng(0)
    trials = [renditions(np.array([2]), rng, 10, 3).assign(document=n) for n in range(40)]
    epochs = pd.DataFrame({"document": range(40), "start": 0, "end": 10})
    fit = fitted(pd.concat(trials), 16, epochs=epochs, conditions=dict(enumerate("ab" * 20)))
    assert fit.summary["occurrences"].tolist() == [40]
    assert fit.motifs["lag"].max() + fit.occurrences["start"].median() < 10
    assert "--length" not in str(fit.verdict)
    assert fit.rates["rate"].mean() == pytest.approx(0.1, rel=0.05)
    assert fit.tables["conditions"][["condition", "documents"]].values.tolist() == [
        ["a", 20],
        ["b", 20],
    ]


def test_time_outside_the_epochs_is_not_silence():
    rng, begins = np.random.default_rng(0), 100 * np.arange(60)
    time = rng.choice(begins, 2500) + rng.uniform(0, 8, 2500)
    events = pd.DataFrame({"time": time, "word": rng.integers(12, size=time.size)})
    epochs = pd.DataFrame({"start": begins, "end": begins + 7.999})
    assert fitted(events, 12, bin=1).summary["words_coupled"].any()
    assert fitted(events, 12, bin=1, epochs=epochs).summary.empty


def test_copied_words_dominant_words_and_flushes_are_named():
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"time": rng.uniform(0, 500, 900), "word": rng.choice([*"abcdef"], 900)})

    def warned(*more):
        read = stretto.read_events(pd.concat([events, *more]), bin=1)
        return " ".join(finding.text for finding in artefacts(read))

    assert not warned()
    assert "a and twin" in warned(events.query("word == 'a'").assign(word="twin"))
    loud = pd.DataFrame({"time": rng.uniform(0, 500, 2000), "word": "loud"})
    assert "The word loud holds 69%" in warned(loud)
    flushed = events.sample(120, random_state=0).assign(time=np.repeat([100.5, 300.25], 60))
    assert "120 events share just 2 instants (100.5, 300.25)" in warned(flushed)


@pytest.fixture(scope="module")
def stimulated():
    """The motif is commoner under the stimulus, and the background rarer."""
    rng, span = np.random.default_rng(0), 6000
    on = np.arange(span) // 50 % 2
    starts = np.flatnonzero(rng.random(span - 6) < np.where(on[3:-3], 0.02, 0.005))
    stray = np.flatnonzero(rng.random(span) < np.where(on, 0.1, 0.2))
    noise = pd.DataFrame({"time": stray, "word": rng.integers(10, size=stray.size)})
    events = pd.concat([renditions(starts, rng, span, 0), noise])
    stimulus = pd.DataFrame({"time": np.arange(span), "light": on})
    return fitted(events, 10, covariates=stimulus), events, on[starts + 3], on[stray]


def test_effects_match_those_counted_from_the_truth(stimulated, edited, tmp_path):
    fit, events, *truths = stimulated
    assert fit.effects["rate_of"].tolist() == ["motif", "background"]
    assert (fit.effects["low"] < np.log([4, 0.5])).all()
    assert (fit.effects["high"] > np.log([4, 0.5])).all()
    # Only with no hazard is an effect the log of a ratio of counts.
    lit = pd.DataFrame({"time": np.arange(6000), "light": np.arange(6000) // 50 % 2})
    poisson = edited(("hazard = pm.Gamma(", "hazard = None  # "))
    effects = fitted(events, 10, covariates=lit, model=poisson).effects
    for row, on in zip(effects.itertuples(), truths, strict=True):
        counts = np.bincount(on)
        error = np.sqrt(np.sum(1 / counts))  # of the log of a ratio of two Poisson counts
        assert row.effect == pytest.approx(np.log(counts[1] / counts[0]), abs=0.7 * error)
        assert row.high - row.low == pytest.approx(4 * error, rel=0.35)
    with pytest.warns(UserWarning, match="has covariates"):
        found = fit.apply(events, cores=1).occurrences.query("probability >= 0.5")
    assert len(found) == pytest.approx(truths[0].size, abs=3)
    right, wrong = (fit.score(events, covariates=c) for c in (lit, lit.assign(light=1 - lit.light)))
    assert right.gain > wrong.gain + 0.05
    save_fit(fit, {}, tmp_path / "fit", overwrite=False)
    again = stretto.open_fit(tmp_path / "fit").sample_more(10, cores=1, quiet=True)
    assert again.effects["effect"].to_numpy() == pytest.approx(fit.effects["effect"], abs=0.1)


def test_arviz_compares_fits_and_weighs_their_priors(stimulated):
    fit, events, *_ = stimulated
    with warnings.catch_warnings(action="ignore"):
        ranked = az.compare({"plain": fitted(events, 10).trace, "lit": fit.trace})
        sensitivity = az.psense_summary(fit.trace, var_names=["alpha", "background_effect"])
        assert az.loo(fit.trace).n_data_points > 100
    assert ranked.index[0] == "lit"
    assert np.isfinite(sensitivity[["prior", "likelihood"]]).all(axis=None)


def test_rates_by_document_and_deterministics_of_latents(edited):
    rng, counts = np.random.default_rng(0), {"calm": 10, "roused": 40}
    events = pd.concat(
        renditions(rng.integers(4000, size=n), rng, 4000).assign(document=name)
        for name, n in counts.items()
    )
    model = edited(
        (
            "np.log(0.1 * data.starts.mean() / data.length), 3.0)",
            'pm.Normal("mu", 3, 3), 2.0, shape=2)',
        ),
        ("    return", '        pm.Deterministic("echoes", model["echo"].sum())\n    return'),
    )
    fit = fitted(events, 10, model=model)
    posterior = fit.trace["posterior"]
    assert posterior["alpha"].mean(["chain", "draw"]).values == pytest.approx([10, 40], rel=0.3)
    assert fit.rates["occurrences"].to_numpy() == pytest.approx([10, 40], abs=1.5)
    assert 0 < posterior["echoes"].std() < posterior["echoes"].mean()


def test_behaviour_that_depends_on_the_occurrences(edited):
    rng = np.random.default_rng(0)
    starts = 50 * np.flatnonzero(rng.random(60) < 0.5) + 20
    count = np.bincount(starts // 50, minlength=60)
    speed = rng.normal(2 * count, 1)
    lines = f"""
        counts = count_occurrences(50 * np.arange(60), 50 * np.arange(1, 61))
        gain = pm.Normal("gain", 0, 10)
        pm.Normal("speed", gain * counts.sum(axis=1), 1, observed={speed.tolist()})
    return"""
    model = edited(
        ("import MotifData,", "import MotifData, count_occurrences,"), ("\n    return", lines)
    )
    events = pd.concat([renditions(starts, rng, 3000), pd.DataFrame({"time": [0], "word": 0})])
    fit = fitted(events, 10, model=model, sweeps=1, slots=10, draws=100)
    gain = fit.trace["posterior"]["gain"]
    # The counts are all but certain, so the posterior is that of least squares. Its sd is 0.19,
    # and 200 draws leave an error of about 0.015 in their mean.
    assert gain.mean() == pytest.approx(speed[count > 0].mean(), abs=0.06)
    assert gain.std() == pytest.approx(1 / np.sqrt(count.sum()), rel=0.3)
    assert "'speed' depends on the occurrences" in str(fit.verdict)
