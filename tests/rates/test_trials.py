"""What trials or devices share through their clock gives no edge, and hides no true one."""

import numpy as np
import pandas as pd
import pytest

from stretto.analyses.rates.confounders import streams_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]
LATENCIES = {"c": 0.030, "d": 0.038, "e": 0.050}


def recorded(rng, responses, span, starts=None, strength=0.12):
    """One document for each of `responses`, over six neurons at 8 Hz of which a drives b."""
    rows = []
    for document, evoked in enumerate(responses):
        times = {
            name: np.append(rng.uniform(0, span, rng.poisson(8 * span)), evoked.get(name, []))
            for name in "abcdef"
        }
        causes = times["a"][rng.random(times["a"].size) < strength]
        times["b"] = np.append(times["b"], causes + rng.uniform(0.002, 0.004, causes.size))
        table = streams_table(times).query("0 <= time < @span").assign(document=document)
        rows.append(table.assign(time=table["time"] + (starts[document] if starts else 0)))
    return pd.concat(rows).round(4)


def response(rng, onset, spikes, names="cde"):
    return {name: rng.normal(onset + LATENCIES[name], 0.002, rng.poisson(spikes)) for name in names}


def a_rare_stimulus(rng):
    return recorded(rng, [response(rng, 0.1, 2 * (rng.random() < 0.25)) for _ in range(300)], 0.5)


def four_onsets(rng):
    return recorded(rng, [response(rng, 0.1 + 0.2 * s, 1) for s in rng.integers(4, size=300)], 1)


def a_stimulus_for_each_neuron(rng):
    return recorded(rng, [response(rng, 0.1, 4, s) for s in rng.choice(list("cde"), 300)], 0.5)


def a_gain_that_cause_and_others_share(rng):
    gains = rng.gamma(2, 1, 300)
    return recorded(
        rng, [response(rng, 0.1, g, "c") | {"a": response(rng, 0.1, g)["d"]} for g in gains], 0.5
    )


def on_devices(rng, starts):
    """Three incidents a second each bring c, and d 8 ms later, to half of the devices."""
    incidents = rng.uniform(0, 100 + max(starts), 3 * (100 + max(starts)))
    responses = [
        {
            name: rng.normal(incidents[rng.random(incidents.size) < 0.5] + lag - start, 0.001)
            for name, lag in (("c", 0), ("d", 0.008))
        }
        for start in starts
    ]
    return recorded(rng, responses, 100, starts)


def two_devices(rng):
    return on_devices(rng, [0, 0])


def staggered_devices(rng):
    return on_devices(rng, [0, 45, 90, 135, 180])


@pytest.mark.parametrize(
    "design",
    [
        a_rare_stimulus,
        four_onsets,
        a_stimulus_for_each_neuron,
        a_gain_that_cause_and_others_share,
        two_devices,
        staggered_devices,
    ],
)
def test_only_the_true_edge_is_found(quickly, design):
    table = design(np.random.default_rng(0))
    fit = quickly(table, max_delay=0.02, document="document", chains=2, draws=40)
    (edge,) = fit.edges.itertuples()
    assert (edge.source, edge.target) == ("a", "b")
    assert edge.strength == pytest.approx(0.12, abs=0.04)


@pytest.mark.parametrize("documents", [5, 10, 13])
def test_a_strong_edge_leaves_no_trace_in_the_control(quickly, documents):
    rng = np.random.default_rng(0)
    table = recorded(rng, [{}] * documents, 1500 / documents, strength=0.8)
    fit = quickly(table, max_delay=0.02, document="document", chains=2, draws=40)
    assert fit.edges[["source", "target"]].values.tolist() == [["a", "b"]]
    assert fit.control.edges == 0
