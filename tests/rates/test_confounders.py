"""What is ordinary in real recordings gives no edge, and hides no true one."""

import numpy as np
import pandas as pd
import pytest

from stretto.analyses.rates.confounders import CONFOUNDERS, spikes, streams_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]
HOURS = 40 * 3600


def signed(fit):
    edges = fit.edges
    return set(zip(edges["source"], edges["target"], np.sign(edges["strength"]), strict=True))


def said(fit):
    return " ".join(map(str, fit.verdict.findings))


@pytest.fixture
def logs():
    """Four independent processes, in seconds."""
    rng = np.random.default_rng(3)
    return rng, {name: np.sort(rng.uniform(0, HOURS, 500)) for name in "abcd"}


@pytest.mark.parametrize("confounder", CONFOUNDERS)
def test_signed_edges_are_found_among_common_input(quickly, confounder):
    table, true = spikes(8, 5, 300, confounder, seed=1)
    options = {"document": "trial"} if "trial" in table else {}
    fit = quickly(table, max_delay=0.02, chains=2, draws=40, **options)
    assert signed(fit) == true
    assert fit.control.edges == 0 and fit.edges["trusted"].sum() >= 3
    assert fit.timing["refractory"].tolist() == pytest.approx([0.002] * 8, abs=0.0008)


def test_inhibition_has_its_depth_and_its_length(quickly, logs):
    rng, _ = logs
    a, b = (np.sort(rng.uniform(0, 400, n)) for n in (2000, 8000))
    silenced = b - a[np.searchsorted(a, b).clip(1) - 1] < 0.01
    lost = silenced & (rng.random(b.size) < 0.8)
    fit = quickly(streams_table({"a": a, "b": b[~lost]}), max_delay=0.02)
    (edge,) = fit.edges.itertuples()
    assert (edge.source, edge.target, edge.settled) == ("a", "b", True)
    assert edge.lowers_by == pytest.approx(0.8, abs=0.1)
    assert edge.strength == pytest.approx(-lost.sum() / a.size, rel=0.2)
    assert edge.delay == pytest.approx(0.005, abs=0.001)
    assert "edge" not in set(fit.causes["cause"])
    assert fit.plot_responses().get_ylim()[0] < 0
    assert "lowers the rate of b" in fit._page()


@pytest.mark.parametrize("delays", [(1, 10), (0, 15), (3, 7)])
def test_a_broad_response_is_not_taken_for_common_input(quickly, logs, delays):
    rng, times = logs
    b = np.append(times["b"], times["a"][::2] + rng.uniform(*delays, 250))
    fit = quickly(streams_table({"a": times["a"], "b": b}), max_delay=15)
    assert signed(fit) == {("a", "b", 1)} and fit.edges["score"][0] > 8


def test_the_empty_bins_of_many_sparse_pairs_are_not_inhibition(quickly):
    """Six coincidences are expected in a tick, and some of the 6,000 such bins hold none."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"time": rng.integers(15_000, size=24_000), "process": np.arange(24_000) % 80}
    )
    fit = quickly(table, max_delay=40, draws=10)
    # The deepest dip of this sample has even odds, which ten draws put on either side of a half.
    assert fit.pairs["probability"].max() < 0.9 and fit.trace["sample_stats"]["edges"].mean() < 1.5


@pytest.mark.parametrize("devices", [6, 12])
def test_among_neighbours_an_edge_is_trusted_and_a_shared_clock_is_no_edge(quickly, devices):
    """On a line of devices, a sets off b next door. Incidents bring c and then d everywhere."""
    rng, rows = np.random.default_rng(1), []
    incidents = rng.uniform(0, 20_000, 150)
    for device in range(devices):
        times = {name: rng.uniform(0, 20_000, 150) for name in "abcd"}
        for name, lag in (("c", 0), ("d", 2)):
            times[name][:75] = rng.choice(incidents, 75, replace=False) + rng.normal(lag, 0.3, 75)
        rows.append(streams_table(times).assign(device=device))
        for other in {device - 1, device + 1} & set(range(devices)):
            effects = rng.choice(times["a"], 45, replace=False) + rng.uniform(1, 2, 45)
            rows.append(streams_table({"b": effects}).assign(device=other))
    line = [(device, device + 1) for device in range(devices - 1)]
    options = {"document": "device", "neighbours": line, "chains": 2, "draws": 200}
    fit = quickly(pd.concat(rows), max_delay=5, **options)
    assert signed(fit) == {("a", "b", 1)} and fit.edges["trusted"].all()
    assert fit.control.edges == 0


def flushed(rng, times):
    """Two hours of events arrive within three seconds."""
    late = [
        np.where((t > 50_000) & (t < 57_200), 57_200 + rng.uniform(0, 3, t.size), t)
        for t in times.values()
    ]
    return dict(zip(times, late, strict=True))


def on_duty(rng, times):
    """Recorded for ten minutes of each hour."""
    return {name: t // 3600 * 3600 + t % 3600 / 6 for name, t in times.items()}


def glitched(rng, times):
    glitches = rng.uniform(0, HOURS, 60)
    return {name: np.append(t, glitches) for name, t in times.items()}


def in_minutes(rng, times):
    """But for one event."""
    minutes = {name: t // 60 * 60 for name, t in times.items()}
    return minutes | {"a": np.append(minutes["a"], 1234)}


def of_two_resolutions(rng, times):
    return times | {name: times[name] // 60 * 60 for name in "ab"}


@pytest.mark.parametrize("fault", [flushed, on_duty, glitched, in_minutes, of_two_resolutions])
def test_a_fault_of_the_recording_makes_no_edge_and_hides_none(quickly, logs, fault):
    rng, times = logs
    times = fault(rng, times)
    # The delay is longer than the coarsest clock's step, or its sign would not be known.
    times["e"] = times["d"][::2] + 80 + rng.uniform(0, 60, times["d"][::2].size)
    fit = quickly(streams_table(times), max_delay=180)
    assert signed(fit) == {("d", "e", 1)}
    assert fit.edges["strength"][0] == pytest.approx(0.5, abs=0.1)


def test_a_stray_stamp_is_named_and_changes_no_edge(quickly, logs):
    rng, times = logs
    times["b"] = np.concatenate([times["b"], times["a"][::2] + rng.uniform(5, 20, 250), [3e9]])
    fit = quickly(streams_table(times), max_delay=60)
    assert signed(fit) == {("a", "b", 1)}
    assert fit.edges["strength"][0] == pytest.approx(0.5, abs=0.1)
    assert "The time 3000000000 lies far" in said(fit)


def test_jobs_on_one_clock_are_not_linked_unless_one_waits_for_the_other(quickly, logs):
    rng, _ = logs
    a, b = (np.flatnonzero(rng.random(600) < 0.3) * 900.0 for _ in range(2))
    times = {"a": a + 5, "b": b + 25, "c": a + 45}
    fit = quickly(
        streams_table({k: t + rng.uniform(0, 4, t.size) for k, t in times.items()}), max_delay=60
    )
    assert signed(fit) == {("a", "c", 1)}
    assert fit.timing["period"].tolist() == pytest.approx([900] * 3, abs=0.5)
    assert "keep a clock: a every 900" in said(fit) or "keep a clock: a every 899.9" in said(fit)


def test_twins_are_named_and_have_no_direction(quickly, logs):
    _, times = logs
    fit = quickly(streams_table(times | {"b": times["a"]}), max_delay=5)
    assert fit.edges.empty and "a with b have the same time stamps" in said(fit)


def test_an_hour_in_microseconds_is_fitted(quickly, logs):
    rng, _ = logs
    a = rng.uniform(0, 3600, 300)
    table = pd.DataFrame({"a": a, "b": a + rng.uniform(0.002, 0.004, 300)}).round(6)
    fit = quickly(table.melt(var_name="process", value_name="time"), max_delay=0.02)
    assert fit._problem.streams.spans[0] > 2**31 and signed(fit) == {("a", "b", 1)}


def test_an_edge_that_rests_on_one_episode_is_not_trusted(quickly, logs):
    rng, times = logs
    times["a"] = np.sort(rng.uniform(0, HOURS, 3000))
    during = times["a"][(times["a"] > 73_000) & (times["a"] < 79_000)]
    times["b"] = np.append(times["b"], during + rng.uniform(1, 2, during.size))
    fit = quickly(streams_table(times), max_delay=5, chains=2, draws=40)
    assert fit.edges["trusted"].tolist() == [False]
    assert "The check of edges over time failed: 'a → b from 72" in said(fit)
