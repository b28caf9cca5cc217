"""One fit of planted motifs, and everything that a user does with it."""

from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest

import stretto
from stretto.analyses.motifs.recovery import recovery
from stretto.analyses.motifs.simulate import Scenario, simulate
from stretto.models.motifs import TimedWords


def test_the_planted_motifs_come_back(reopened, truth, later):
    fit = reopened
    earlier = replace(truth, occurrences=truth.occurrences.drop(later.occurrences.index))
    found = recovery(earlier, fit.motifs, fit.occurrences)
    assert (found["whole"], found["spurious"]) == (3, 0)
    assert found["f1"] > 0.95
    assert fit.summary["words_coupled"].all()
    assert "Searches that share nothing agree on motifs 1 to 3" in str(fit.verdict)
    assert (fit.summary["agreement"] > 0.95).all()
    assert "window" not in str(fit.verdict)
    assert fit.motifs.groupby("motif")["probability"].sum().values == pytest.approx(1)


def test_events_are_assigned_to_the_motif_that_made_them(reopened, truth):
    assigned = reopened.assignments()
    made_by = truth.events["occurrence"].map(truth.occurrences["motif"]).fillna(-1)
    table = pd.crosstab(made_by.values[: len(assigned)], assigned["motif"].fillna(0))
    assert table.max(axis=1).sum() > 0.85 * len(assigned)
    of_motif = assigned.dropna(subset="occurrence")
    listed = reopened.occurrences.loc[of_motif["occurrence"]]
    assert list(listed["motif"]) == list(of_motif["motif"])
    table = pd.crosstab(truth.events["occurrence"][of_motif.index], of_motif["occurrence"])
    assert table.drop(-1).max(axis=1).sum() > 0.85 * (made_by[: len(assigned)] >= 0).sum()


def test_assignments_give_each_events_own_row_and_time():
    rng = np.random.default_rng(0)
    frame = simulate(Scenario(600, 6, 1, 5, size=20, under_way=0.2), 0).events.sample(
        frac=1, random_state=0
    )
    frame = frame.assign(time=(frame["time"] + rng.uniform(0.1, 0.9, len(frame))).round(3))
    fit = stretto.fit_motifs(frame, 8, bin=1, chains=1, tune=20, draws=10, sweeps=1, quiet=True)
    assigned = fit.assignments()
    assert sorted(assigned["row"]) == list(range(len(frame)))
    own = frame.iloc[assigned["row"]]
    assert own[["time", "word"]].values.tolist() == assigned[["time", "word"]].values.tolist()
    assert (assigned["motif"].notna().values == (own["occurrence"] >= 0)).mean() > 0.8


def test_likely_occurrences_become_intervals(reopened):
    likely = reopened.occurrences.query("probability >= 0.5")
    assert len(reopened.to_intervals()) == len(likely)
    intervals, second = reopened.to_intervals(2), likely.query("motif == 2")
    assert intervals.start == pytest.approx(second["start"].values, abs=1e-4)
    assert np.median(intervals.end - intervals.start) == pytest.approx(8, abs=1)


def test_arviz_takes_the_trace_as_it_is(reopened):
    trace = reopened.trace
    names = {"alpha", "eta_scale", "background_share", "log_joint", "n_motifs", "n_occurrences"}
    assert names <= set(az.summary(trace).index)
    events = az.summary(trace, group="motifs", var_names="events")["mean"].astype(float)
    assert events.to_numpy() == pytest.approx(reopened.summary["events"], rel=0.02)
    assert list(trace["motifs"]["word"]) == list(reopened.events.words)
    assert az.plot_trace(trace, backend="matplotlib").viz["trace"].data_vars.keys() >= names
    ranks = az.plot_rank(trace, var_names="~n_motifs", backend="matplotlib")  # It may be constant.
    assert ranks.viz["plot"].data_vars.keys() >= names - {"n_motifs"}
    plt.close("all")


def test_a_crps_log_likelihood_is_pymcs_by_block(crp_fit):
    by_block = crp_fit.trace.log_likelihood["events"].values
    drawn = crp_fit.complete_draws(2).posterior.isel(chain=0, draw=-1)
    model, names = crp_fit.model, ("o", "k", "ost", "log_phi", "background_words")
    given = (drawn[name].values for name in names)
    observed = model.rvs_to_values[model["events"]]
    logp = TimedWords.logp(observed, *map(pt.as_tensor, given), pt.as_tensor(crp_fit.events.spans))
    assert by_block.shape[2] >= 100
    # The two draw their own φ, which moves the sum by some ten nats in 20,000.
    assert by_block[0, -1].sum() == pytest.approx(logp.eval(mode="FAST_COMPILE"), rel=0.005)


def test_a_reopened_fit_predicts_its_events(reopened):
    drawn = pm.sample_posterior_predictive(
        reopened.complete_draws(3),
        model=reopened.model,
        random_seed=0,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )

    def cells(events):
        return np.histogram2d(*events.T[:2], [np.arange(21), np.arange(1000)])[0].ravel()

    replicate = drawn.posterior_predictive["events"].values[0, 0]
    assert np.corrcoef(cells(replicate), cells(drawn.observed_data["events"].values))[0, 1] > 0.5


@pytest.mark.slow
def test_a_reopened_fit_goes_on(reopened):
    longer = reopened.sample_more(12, cores=1, quiet=True)
    before, after = (one.trace.posterior["log_joint"].values for one in (reopened, longer))
    assert np.array_equal(after[:, :-12], before)
    assert np.abs(after[:, -12:] - before.mean()).max() < 5 * before.std()
    assert len(longer.summary) == 3


@pytest.mark.slow
def test_a_motif_that_sets_off_another_gives_an_edge():
    rng = np.random.default_rng(0)
    first = 20 * np.flatnonzero(rng.random(500) < 0.3)
    second = first[rng.random(first.size) < 0.7] + 20
    parts = [
        pd.DataFrame({"time": np.repeat(starts + rng.integers(12, size=starts.size), 12)})
        .assign(lag=np.tile(np.arange(12) // 4, starts.size), motif=name)
        .assign(time=lambda d: d.time + d.lag, word=lambda d: d.motif + d.lag.astype(str))
        for name, starts in [("a", first), ("b", second)]
    ]
    options = {"chains": 1, "tune": 30, "draws": 20, "cores": 1, "quiet": True}
    fit = stretto.fit_motifs(pd.concat(parts), 5, sweeps=1, **options)
    edges = stretto.fit_influence(fit.to_processes(bin=20), **options).edges
    assert list(fit.summary["words"]) == ["a0, a1, a2", "b0, b1, b2"]
    assert edges[["source", "target", "lag"]].values.tolist() == [["motif 1", "motif 2", 1]]


@pytest.mark.slow
def test_a_seed_gives_one_result_on_any_number_of_cores():
    events = simulate(Scenario(1500, 10, 2, 5, size=20), 0).events
    one, two, other = (
        stretto.fit_motifs(
            events, 8, seed=seed, cores=cores, chains=3, tune=20, draws=9, sweeps=1, quiet=True
        )
        for seed, cores in [(5, 1), (5, 2), (6, 1)]
    )
    assert one.trace.posterior.to_dataset().equals(two.trace.posterior.to_dataset())
    assert not one.trace.posterior.to_dataset().equals(other.trace.posterior.to_dataset())
    assert len(one.occurrences)
    assert all(one.tables[name].equals(two.tables[name]) for name in one.tables)
