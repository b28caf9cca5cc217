"""Replicates, forecasts and fitted rates, against what the simulated recordings are known to be."""

from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import stretto
from stretto.analyses.values.simulate import record
from stretto.cli import main
from stretto.models.motifs.neyman_scott.process import Timed
from stretto.results.score import crps

pytestmark = pytest.mark.slow

QUICK = {"chains": 2, "tune": 20, "draws": 40, "cores": 1, "quiet": True}
KINDS = ["motifs", "rates", "values", "topics"]


def chain_of_events(span=8000):
    """a and c fire at 0.2. b fires at 0.1, and each a adds 0.6 events to it."""
    rng = np.random.default_rng(0)
    a, b, c = (rng.uniform(0, span, rng.poisson(rate * span)) for rate in (0.2, 0.1, 0.2))
    caused = a.repeat(rng.poisson(0.6, a.size))
    b = np.append(b, caused + rng.uniform(1, 2, caused.size))
    table = pd.DataFrame(
        {"t": np.r_[a, b, c], "alarm": np.repeat([*"abc"], [*map(len, (a, b, c))])}
    )
    return table[table["t"] < span].round(3)


def beat(span):
    """Words 0 to 5 in turn, twice each, about every 40 bins, among stray events."""
    rng = np.random.default_rng(0)
    starts = np.cumsum(rng.integers(38, 43, span // 38))
    time = np.append(np.add.outer(starts, np.arange(12) // 2), rng.integers(span, size=span // 10))
    word = np.append(np.tile(np.arange(12) // 2, starts.size), rng.integers(8, size=span // 10))
    return pd.DataFrame({"frame": time, "cell": word})[time < span], starts


def followers(slices=600):
    """The follower nearly always takes the topic that the leader had in the slice before."""
    rng = np.random.default_rng(0)
    leader = np.cumsum(rng.random(slices) < 0.1) % 2
    follower = np.roll(leader, 1) ^ (rng.random(slices) < 0.05)
    rows = [
        (t, name, f"w{topics[t] ^ (rng.random() < 0.05)}")
        for name, topics in (("leader", leader), ("follower", follower))
        for t in np.arange(slices).repeat(4)
    ]
    return pd.DataFrame(rows, columns=["time", "process", "word"])


@pytest.fixture(scope="module")
def rates():
    table = chain_of_events()
    return table, stretto.fit_influence(table, max_delay=4, time="t", process="alarm", **QUICK)


@pytest.fixture(scope="module")
def motifs():
    table = beat(2400)[0]
    return table, stretto.fit_motifs(table, 10, time="frame", word="cell", sweeps=1, **QUICK)


@pytest.fixture(scope="module")
def values():
    table = record(3, [(0, 1, 1, 0.8)], rows=400)
    table = table.assign(p0=100 + 10 * np.log(table["p0"]), p2=table["p2"] + 0.05 * table["time"])
    return table, stretto.fit_influence(table, wide=True, emission="values", **QUICK)


@pytest.fixture(scope="module")
def topics():
    table = followers()
    return table, stretto.fit_influence(table, topics=2, **QUICK)


@pytest.fixture(params=KINDS)
def each(request):
    return request.getfixturevalue(request.param)


def test_a_replicate_is_laid_out_like_the_input_and_is_about_as_large(each):
    table, fit = each
    drawn = fit.simulate(5)
    assert set(drawn) == {*table, "draw"}
    assert drawn.groupby("draw").size().mean() == pytest.approx(len(table), rel=0.08)
    numbers = table.select_dtypes("number")
    assert (abs(drawn[numbers.columns].mean() - numbers.mean()) < 0.3 * numbers.std()).all()
    assert drawn.equals(fit.simulate(5)) and not drawn.equals(fit.simulate(5, seed=1))


def test_a_forecast_follows_the_recording_and_its_summary_is_of_the_same_draws(each):
    table, fit = each
    time, drawn = table.columns[0], fit.forecast(60, 30)
    assert table[time].max() < drawn[time].min() and drawn[time].max() < table[time].max() + 62
    summary = fit.forecast_summary(60, 30, bin=60)
    if fit.kind == "values":
        assert summary["mean"].to_numpy() == pytest.approx(drawn[["p0", "p1", "p2"]].mean())
    else:
        assert summary["mean"].sum() == pytest.approx(len(drawn) / 30)
    assert len(fit.plot_forecast(fit.forecast_summary(60, 30)).axes) == len(summary)


def test_fitted_rates_add_up_to_the_observed(each):
    rate = each[1].rate()
    series = [name for name in ("process", "word") if name in rate]
    means, spread = rate.groupby(series)[["rate", "observed"]].mean(), rate["observed"].std()
    assert means["rate"].to_numpy() == pytest.approx(means["observed"], rel=0.1, abs=0.1 * spread)
    assert (rate["low"] <= rate["high"]).all()


def test_arviz_plots_the_replicates_and_pymc_refuses_the_partial_trace(each):
    _, fit = each
    assert az.plot_ppc_dist(fit.trace, num_samples=4, backend="none").viz
    with pytest.raises(stretto.StrettoError, match=r"fit\.simulate"):
        pm.sample_posterior_predictive(fit.trace, fit.model, progressbar=False)
    fast = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    drawn = pm.sample_posterior_predictive(fit.complete_draws(1), fit.model, **fast)
    assert drawn["posterior_predictive"].data_vars


def test_silencing_a_cause_takes_its_share_from_the_effect_and_leaves_the_rest(rates):
    def counts(**options):
        return rates[1].forecast_summary(1000, 100, bin=1000, **options)["mean"].to_numpy()

    assert counts() == pytest.approx([200, 220, 200], rel=0.08)
    assert counts(hold={"a": 0}) == pytest.approx([0, 100, 200], rel=0.12)
    assert counts(hold={"a": 1}) == pytest.approx([1000, 700, 200], rel=0.1)
    assert counts(hold={"b": 0}) == pytest.approx([200, 0, 200], rel=0.08)


def test_the_last_events_act_on_the_forecast():
    table = pd.concat([chain_of_events(3000), pd.DataFrame({"t": [3000.0], "alarm": "a"})])
    fit = stretto.fit_influence(table, max_delay=4, time="t", process="alarm", **QUICK)
    soon = fit.forecast(3, 400, hold={"a": 0})
    last = table.query("alarm == 'a' and t > 2998")["t"]
    due = 0.6 * np.minimum(last - 2998, 1).sum()
    assert (soon["alarm"] == "b").sum() / 400 == pytest.approx(0.3 + due, abs=0.2)


def test_a_motif_keeps_its_beat_into_the_future(motifs):
    starts = beat(2400)[1]
    due = starts[starts < 2400][-1] + 40
    drawn = motifs[1].forecast(400, 400)
    first = drawn.query("cell == 0").groupby("frame").size()
    assert first.loc[due - 8 : due + 8].sum() > 4 * first.loc[due + 12 : due + 28].sum()
    assert len(drawn) / 400 == pytest.approx(400 * (12 / 40 + 0.1), rel=0.15)
    held = motifs[1].forecast(400, 20, hold={0: 0, 7: 0.5}).groupby("cell").size() / 20
    assert 0 not in held and held[7] == pytest.approx(200, rel=0.1)


def test_a_motif_model_sums_its_rates_exactly(motifs):
    fit = motifs[1]
    draw, data = fit._problem.snapshots.draw(fit.chains.snapshots[0][-1]), fit._problem.data
    process, past = draw.process, Timed(data.document, data.time, data.word)
    process.echo[:] = 0.05
    time, word = np.indices((data.spans[0], len(data.words))).reshape(2, -1)
    rates = process.rates(Timed(0 * time, time, word), past).reshape(data.spans[0], -1)
    np.add.at(rates, (data.time, data.word), process.echo[data.word, 0])
    begin = np.arange(0, data.spans[0], 7)
    end = np.append(begin[1:], data.spans[0])
    summed = process.expected_between(0 * begin, begin, end, past)
    assert summed == pytest.approx(np.add.reduceat(rates, begin), abs=1e-3)


def test_holding_a_value_moves_its_child_as_the_impulse_response_says(values):
    table, fit = values
    high, low = (fit.forecast(30, 50, hold={"p0": value}) for value in (120, 100))
    assert (high["p0"] == 120).all()
    change = (high - low).groupby(high["time"]).mean()
    responses = fit.impulse_responses(29).set_index(["source", "target"]).sort_index()
    slope = np.linalg.lstsq(table[["p0", "p1"]][:-1].assign(one=1), table["p1"][1:])[0][0]
    assert change["p1"].iloc[:2].tolist() == pytest.approx([0, 20 * slope], abs=2 * slope)
    assert responses.loc["p0", "p1"]["response"].iloc[:2].tolist() == pytest.approx(
        [0, slope], abs=0.1 * slope
    )
    assert ("p1", "p0") not in responses.index and abs(change["p2"]).max() < 0.1
    assert low["p2"].mean() == pytest.approx(0.05 * (len(table) + 15), abs=1)


def test_heavy_tails_on_a_log_scale_give_a_forecast_of_the_size_of_the_data():
    logs = np.random.default_rng(0).standard_t(2, (500, 2)).cumsum(axis=0) / 12
    table = pd.DataFrame(np.exp(logs), columns=["a", "b"]).reset_index(names="time")
    fit = stretto.fit_influence(table, wide=True, emission="values", **QUICK)
    assert (fit.forecast(100, 300)[["a", "b"]].mean() < 10 * table[["a", "b"]].max()).all()
    own = fit._sampler.step.data.recording
    far, where = np.outer([-1e4, 0, 1e4], [1, 1]), (own.document[:3], own.elapsed[:3])
    assert own.scale.scores(own.scale.values(far, *where), *where) == pytest.approx(far, abs=1e-6)


def test_holding_a_topic_sets_the_words_of_its_follower(topics):
    fit = topics[1]
    likeliest = fit.topic_words.query("process == 'leader' and probability > 0.5")
    for topic, word in zip(likeliest["topic"], likeliest["word"], strict=True):
        drawn = fit.forecast(40, 20, hold={"leader": topic}).query("process == 'follower'")
        assert (drawn["word"] == word).mean() > 0.8
    with pytest.raises(stretto.StrettoError, match="from 0 to 1"):
        fit.forecast(5, hold={"leader": 2})


def test_a_statistic_of_ones_own_passes_if_the_model_has_it_and_fails_if_not(rates):
    def longest_silence(table):
        return table.sort_values("t").groupby("alarm")["t"].agg(lambda t: t.diff().max())

    assert rates[1].check(longest_silence, 50).passed
    rounded = rates[0].assign(
        t=lambda table: table["t"].where(table.index % 5 > 0, table["t"] // 1)
    )
    fit = stretto.fit_influence(rounded, max_delay=4, time="t", process="alarm", **QUICK)
    assert not fit.check(lambda table: np.mean(table["t"] % 1 < 0.01), 50).passed


def test_the_crps_is_that_of_a_normal_forecast():
    drawn = np.sort(np.random.default_rng(0).normal(size=(20, 20_000)), axis=0)
    assert crps(drawn, np.zeros(20_000)).mean() == pytest.approx(0.2337, abs=0.003)


def test_forecasts_rank_a_fit_that_knows_the_clock_first():
    rng, time = np.random.default_rng(0), np.arange(6000)
    time = time.repeat(rng.poisson(0.3 * np.exp(1.2 * np.cos(2 * np.pi * time / 200))))
    table = pd.DataFrame({"time": time, "word": rng.integers(4, size=time.size)})
    earlier, later = stretto.read_events(table).split(0.8)
    fits = {
        name: stretto.fit_motifs(earlier, 4, period=period, sweeps=1, **QUICK)
        for name, period in (("steady", None), ("clock", 200))
    }
    ranked = stretto.compare(fits, later, by="forecast", bin=25)
    assert ranked.index[0] == "clock"
    assert ranked["behind_best"]["steady"] > 4 * ranked["behind_best_se"]["steady"]
    assert 0.85 < ranked["coverage"]["clock"] < 0.99
    with pytest.raises(stretto.StrettoError, match="do not reach past"):
        fits["clock"].score_forecast(earlier)


@pytest.mark.parametrize(
    ("hold", "message"), [({"z": 0}, "knows a, b, c"), ({"a": -1}, "a rate of 0 or more")]
)
def test_a_wrong_hold_is_refused(rates, hold, message):
    with pytest.raises(stretto.StrettoError, match=message):
        rates[1].forecast(10, hold=hold)


def test_the_command_writes_a_forecast_and_never_over_a_fit(rates, tmp_path, capsys):
    rates[1].save(tmp_path / "fit")
    command = ["forecast", str(tmp_path / "fit"), "--horizon", "100", "--hold", "a=0", "--out"]
    assert not main([*command, str(tmp_path / "ahead")])
    summary = pd.read_csv(tmp_path / "ahead" / "forecast.csv").groupby("process")["mean"].sum()
    assert summary.to_numpy() == pytest.approx([0, 10, 20], rel=0.2)
    assert (tmp_path / "ahead" / "forecast.png").stat().st_size
    assert main([*command, str(tmp_path / "fit"), "--overwrite"])
    assert "holds a fit" in capsys.readouterr().err


@pytest.mark.parametrize(
    "folder",
    sorted((Path(__file__).parents[1] / "common" / "saved").glob("format-*")),
    ids=lambda path: path.name,
)
def test_every_stored_fit_simulates_and_forecasts(folder):
    fit = stretto.open_fit(folder)
    assert set(fit.simulate(2)["draw"]) == {0, 1}
    assert np.isfinite(fit.rate()["rate"]).any()
    assert len(fit.forecast(fit.events.spans[0] // 10 * fit.events.width, 5))


def test_power_scaling_sees_every_prior_of_the_file_also_after_more_draws(each):
    """Those of the variables that are drawn along time are set by the others."""
    fit = each[1].sample_more(3, cores=1, quiet=True)
    drawn_along_time = {"occurrences", "bursts", "log_phi", "gain", "topics", "graph", "order"}
    drawn_along_time |= {"glitch", "hidden", "volatility", "period", "missing"}
    drawn_along_time |= {"drift"} if fit.kind == "motifs" else set()
    sizes = {name: np.prod(shape) for name, shape in fit.model.eval_rv_shapes().items()}
    declared = {rv.name for rv in fit.model.free_RVs if sizes[rv.name]}
    logs = fit.trace["log_prior"].to_dataset()
    assert declared - set(logs) <= drawn_along_time
    assert np.isfinite(logs.to_dataarray()).all() and logs.sizes["draw"] == fit.chains.draws


def test_alarms_that_repeat_after_a_rest_keep_their_number_and_their_rest():
    """Runs of one alarm, 20 to 30 apart, and another that the first one's runs set off."""
    rng = np.random.default_rng(0)
    runs = [t + rng.uniform(20, 30, rng.geometric(0.15)).cumsum() for t in rng.uniform(0, 4e5, 300)]
    a = np.sort(np.concatenate(runs))
    a = a[np.diff(a, prepend=-99) > 20]
    b = np.append(a[rng.random(a.size) < 0.4] + 5, rng.uniform(0, 4e5, 500))
    table = pd.DataFrame({"time": np.r_[a, b].round(1), "process": ["a"] * a.size + ["b"] * b.size})
    drawn = stretto.fit_influence(table, max_delay=60, **QUICK).simulate(20)
    assert drawn.groupby("process").size().to_numpy() / 20 == pytest.approx([a.size, b.size], 0.15)
    assert drawn.query("process == 'a'").groupby("draw")["time"].diff().min() > 12


def test_a_replicate_keeps_an_inhibition_and_the_events_that_survive_it():
    rng = np.random.default_rng(0)
    a, b = np.sort(rng.uniform(0, 10_000, (2, 4000)))

    def soon_after(a, b):
        return b - a[np.searchsorted(a, b) - 1] < 1

    b = b[~soon_after(a, b) | (rng.random(b.size) < 0.2)]
    table = pd.DataFrame({"time": np.r_[a, b].round(3), "process": ["a"] * a.size + ["b"] * b.size})
    drawn = stretto.fit_influence(table, max_delay=3, **QUICK).simulate(1)
    new_a, new_b = (own.to_numpy() for _, own in drawn.groupby("process")["time"])
    assert new_b.size == pytest.approx(b.size, rel=0.07)
    assert soon_after(new_a, new_b).mean() == pytest.approx(soon_after(a, b).mean(), abs=0.06)
    assert soon_after(new_a, rng.uniform(1, 10_000, 4000)).mean() > 0.3  # With no inhibition.
