"""What is ordinary in real measurements has a place in the model other than an edge."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import stretto
from stretto.analyses.values.traps import CASES, plant
from stretto.inference.model_file import built_in
from stretto.influence.values.control import shifted_sources
from stretto.results.migrations.stored import RELEASED

pytestmark = pytest.mark.slow


def quickly(table, **options):
    defaults = {"chains": 1, "draws": 60, "tune": 40, "cores": 1, "quiet": True}
    return stretto.fit_influence(table, wide=True, emission="values", **defaults | options)


@pytest.mark.parametrize(
    "case",
    [
        *("totals", "driver", "short", "curves", "many-shifts", "sharp-seasons", "weeks"),
        *("late-driver", "star", "storms", "glitches", "short-walks"),
    ],
)
def test_the_edges_are_the_true_ones(case):
    table, true = CASES[case](3)
    edges = quickly(table).edges.query("probability >= 0.9")
    assert {(e.source, e.target): np.sign(e.effect) for e in edges.itertuples()} == true


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_a_chain_of_strong_edges_needs_no_hidden_driver(seed):
    """Its means are known far better with the edges than without."""
    x = np.random.default_rng(seed).normal(0, [1, 0.5, 0.5], (700, 3))
    for t in range(1, 700):
        x[t] += np.array([[0.5, 0, 0], [0.8, 0.7, 0], [0, 0.6, 0.3]]) @ x[t - 1]
    fit = quickly(pd.DataFrame(x, columns=list("abc")).reset_index(names="time"))
    assert not fit.model.coords["hidden_driver"]
    assert sorted(fit.edges["source"] + fit.edges["target"]) == ["ab", "bc"]


def test_each_component_is_named_with_its_time_and_size():
    table, row = plant(seed=0, processes=5, edges=0, rows=400)[0], np.arange(400)
    table["time"] = pd.date_range("2026-01-01", periods=400, freq="h")
    table["p0"] += 9 * (row >= 240)
    table["p1"] += 4 * np.sin(2 * np.pi * row / 17.5) + 0.05 * row
    table["p2"] = table["p2"].cumsum()
    table.loc[100, "p3"] -= 50
    fit = quickly(table)
    found = fit.components.query("share > 0.9").set_index(["process", "component"])
    assert found.loc[("p0", "shift"), "time"] == pd.Timestamp("2026-01-11")
    assert found.loc[("p1", "cycle"), "period"] == pytest.approx(17.5 * 3600, rel=0.003)
    assert found.loc[("p3", "glitch"), "time"] == table["time"][100]
    sizes = found.loc[[("p0", "shift"), ("p1", "cycle"), ("p1", "trend"), ("p3", "glitch")], "size"]
    assert sizes.tolist() == pytest.approx([9, 4, 20, -50], rel=0.12)
    assert ("p2", "random walk") in found.index and "p4" not in found.index
    assert np.abs(fit.plot_baselines("p0").lines[1].get_ydata() - 9 * (row >= 240)).max() < 1


def test_a_long_memory_is_told_from_a_walk_and_its_forecast_returns():
    """Steps that follow one another, and a level that loses a twentieth in each row."""
    shocks = np.random.default_rng(0).normal(size=(3000, 2))
    steps = lfilter([1], [1, -0.5, 0.3, -0.4], shocks, axis=0)
    tables = [pd.DataFrame(lfilter([1], [1, -kept], steps, axis=0)) for kept in (0.95, 1.0)]
    fading, walking = (quickly(table.add_prefix("p").reset_index(names="time")) for table in tables)
    half_lives = fading.components.query("component == 'long memory'")["size"]
    assert half_lives.tolist() == pytest.approx([np.log(0.5) / np.log(0.95)] * 2, rel=0.35)
    assert (walking.components["component"] == "random walk").sum() == 2
    ahead = fading.forecast(400).query("time > 3300")
    far, usual = (np.ptp(x.quantile([0.05, 0.95])) for x in (ahead["p0"], tables[0][0]))
    assert far == pytest.approx(usual, rel=0.25)


def test_priors_of_other_families_find_the_same_edges_and_shift():
    table, true = plant(seed=0, processes=4, edges=2, rows=400)
    table["p0"] += 9 * (np.arange(400) >= 240)
    text = built_in("values").text.replace('pm.Normal("shift", 0.0', 'pm.Laplace("shift", 0.0')
    text = re.sub(r'Effects\("effect".*data,', 'edge * pm.Laplace("size", 0, 0.4,', text)
    fit = quickly(table, model=replace(built_in("values"), name="mine.py", text=text))
    edges = fit.edges.query("probability >= 0.9")
    assert {(e.source, e.target): np.sign(e.effect) for e in edges.itertuples()} == true
    shift = fit.components.query("component == 'shift' and share > 0.9")
    assert shift["size"].tolist() == pytest.approx([9], rel=0.15)
    assert "slice sampling draws 'size', 'shift'" in str(fit.verdict)
    assert fit.score(table).gain > 0 and len(fit.forecast(5, 3)) == 15


def test_the_control_exposes_a_model_that_has_no_place_for_a_season():
    """The plain autoregression links columns that only share a cycle, and so does its control."""
    trusted = 0
    for seed in range(4):
        table = plant(seed=seed, processes=4, edges=0)[0]
        table.iloc[:, 1:] += 4 * np.sin(np.arange(600)[:, None] / 4 + np.arange(4))
        fit = quickly(table, model=RELEASED / "0.2.0/values.py", chains=2, draws=200)
        assert len(fit.edges) > 7 and fit.expected_false_edges > 0.7 * len(fit.edges)
        trusted += fit.edges["trusted"].sum()
    assert trusted <= 1  # The control's threshold lets an edge through in one fit of twenty.


def test_the_control_weighs_a_source_as_the_sampler_does(monkeypatch):
    """With no shift, and no edge in the graph, its odds are those of the real edges."""
    fit = quickly(
        plant(seed=1, processes=2, edges=0)[0], model=RELEASED / "0.2.0/values.py", draws=1
    )
    draws, roll = fit._draws, np.roll
    vars(draws)["points"] = [point := draws.points[0] | {"edge": np.zeros((2, 2, 2), np.int8)}]
    lags = iter(np.tile([0, 0, 1, 1], 100))
    monkeypatch.setattr(np, "roll", lambda row, _: roll(row, next(lags)))
    first, second = np.argsort(point["order"])
    expected = np.logaddexp.reduce(draws.step.evidence(point)[first, second])
    assert shifted_sources(draws)[:, first, second] == pytest.approx(expected, abs=1e-4)
