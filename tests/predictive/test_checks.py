"""Each check fails on data with the fault that it names, and seldom on data from its model.

The checks of Eqs. 1-8 have their faults in tests/motifs/test_checks.py.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import stretto
from stretto.analyses import check_levels
from stretto.analyses.influence.simulate import plant
from stretto.analyses.rates.simulate import record
from stretto.inference.model_file import built_in

pytestmark = pytest.mark.slow
QUICK = {"chains": 1, "draws": 30, "tune": 30, "cores": 1, "quiet": True}


@pytest.mark.parametrize("kind", check_levels.KINDS)
def test_no_check_fails_much_oftener_than_its_level(kind):
    """At a level of 0.02, three failures in 15 have a chance of 0.003."""
    failed = check_levels.failures(kind, 15, seed=1).sum()
    assert len(failed) >= 3 and failed.max() <= 2, failed


def failed(fit):
    return {check.name for check in fit.checks() if not check.passed}


def edited(kind, *replacements):
    model = built_in(kind)
    for old, new in replacements:
        assert old in model.text
        model = replace(model, name="mine.py", text=model.text.replace(old, new))
    return model


def streams(**times):
    return pd.DataFrame([(t, k) for k in times for t in times[k]], columns=["time", "process"])


def rates_with(fault, rng):
    """Events, and options for their fit."""
    a, b, c = rng.uniform(0, 20_000, (3, 800))
    if fault == "cross-process dependence":
        unlinked = edited("rates", ("direct_share * data.candidates", "0.0"))
        return streams(a=a, b=np.r_[b, a[:400] + 2], c=c), {"model": unlinked}
    if fault == "longer delays":
        return streams(a=a, b=np.r_[b, a[:400] + rng.uniform(12, 14, 400)], c=c), {}
    if fault == "own bursts":
        rigid = edited("rates", ("0.1, 4.0, data", "0.1, 1e7, data"))
        return streams(a=np.r_[a, a + rng.uniform(1, 2, 800)], b=b, c=c), {"model": rigid}
    if fault == "the rate over time":
        steady = edited(
            "rates", ("gain_shape = 0.2", "gain_shape = 1e4"), ("4.0, data", "1e7, data")
        )
        return streams(a=a, b=b, c=c).query("not 9000 < time < 12_000"), {"model": steady}
    incident = rng.uniform(9100, 9900, 20)
    return streams(a=np.r_[a[:40], incident], b=np.r_[b[:60], incident + 2], c=c), {}


@pytest.mark.parametrize(
    "fault",
    [
        "cross-process dependence",
        "longer delays",
        "own bursts",
        "the rate over time",
        "edges over time",
    ],
)
def test_rates(fault):
    table, options = rates_with(fault, np.random.default_rng(0))
    assert fault in failed(stretto.fit_influence(table.round(3), max_delay=4, **QUICK | options))


def values_with(fault, rng):
    x, options = rng.normal(size=(1000, 3)), {}
    if fault == "cross-process dependence":
        x[:, 1] += 0.5 * x[:, 0]
        options = {"forbid": [("*", "*")]}
    elif fault == "longer lags":
        x[3:, 1] += 0.5 * x[:-3, 0]
    elif fault == "own past":
        x[5:, 0] += 0.7 * x[:-5, 0]
    elif fault == "shape of errors":
        x[:, 0] = np.sign(x[:, 0]) + 0.2 * rng.normal(size=1000)
    else:
        x[400:600] *= 3
        options = {"model": edited("values", ("pm.math.sigmoid(restlessness)", "0.0"))}
    table = pd.DataFrame(lfilter([1], [1, -0.5], x, axis=0), columns=list("abc"))
    return table.reset_index(names="time"), options


@pytest.mark.parametrize(
    "fault",
    ["cross-process dependence", "longer lags", "own past", "shape of errors", "noise over time"],
)
def test_values(fault):
    table, options = values_with(fault, np.random.default_rng(0))
    assert fault in failed(
        stretto.fit_influence(table, wide=True, emission="values", **QUICK | options)
    )


@pytest.mark.parametrize("fault", ["word counts", "persistence", "cross-process dependence"])
def test_topics(fault):
    truth, rng, options = plant(2, [(0, 1, 0)], n_topics=2), np.random.default_rng(0), {}
    topics = truth.draw_topics(800, rng)
    if fault == "word counts":
        options = {"model": edited("influence", ("concentration = 0.5", "concentration = 1e4"))}
    elif fault == "persistence":  # Each topic lasts 8 to 12 slices, which no Markov chain does.
        topics[0] = np.repeat(np.arange(200) % 2, rng.integers(8, 13, 200))[:800]
    else:
        options = {"max_parents": 0}
    events = truth.draw_events(topics, 8, rng)
    assert fault in failed(stretto.fit_influence(events, topics=2, **QUICK | options))


def motifs_with(fault, rng):
    """One sequence of six words among stray events, but for the fault."""
    starts, repeats, model = rng.integers(6000, size=120), np.full(120, 18), None
    if fault == "occurrence sizes":
        repeats = rng.choice([8, 90], 120, p=[0.7, 0.3])
    elif fault == "occurrence gaps":  # A beat that is slower than any hazard reaches.
        starts, repeats = np.arange(25) * 240, repeats[:25]
    elif fault == "event rate":
        starts = starts // 3
    word = rng.integers(6, size=repeats.sum())
    time = np.append(starts.repeat(repeats) + word, rng.integers(6000, size=1500))
    table = pd.DataFrame({"time": time, "word": np.append(word, rng.integers(8, size=1500))})
    if fault == "word counts":
        model = edited(
            "motifs",
            ("np.ones(len(data.words))", "np.arange(1, 9) ** 3 * 1e4"),
            ("0.5, 12.0", "0.5, 1e7"),
            ("0.25 / few", "1e7"),
            ("np.log(0.1 * data.starts.mean() / data.length), 3.0", "-300, 0.01"),
        )
    elif fault == "events per bin":
        table = table.groupby("time").head(2)
    elif fault == "lagged co-occurrence":
        table = table[table["word"] < 7]
        beat = np.cumsum(rng.integers(9, 12, 560))
        table = pd.concat([table, pd.DataFrame({"time": beat, "word": 7})])
    return table, model


@pytest.mark.parametrize(
    "fault",
    [
        "word counts",
        "events per bin",
        "lagged co-occurrence",
        "occurrence sizes",
        "occurrence gaps",
        "event rate",
    ],
)
def test_motifs(fault):
    table, model = motifs_with(fault, np.random.default_rng(0))
    assert fault in failed(stretto.fit_motifs(table, 8, model=model, sweeps=1, **QUICK))


def test_a_model_whose_replicates_run_away_fails_a_check_that_it_would_pass():
    """Its prior holds each process's bursts at a sum of 1.5."""
    table = record(2, [], 3000)[["time", "process"]]
    explosive = edited(
        "rates",
        ('Bursts("burst", 0.1, 4.0, data', 'pm.Gamma("burst", 1e4, 1e4 * 19 / 1.5'),
        ("subcritical=True", "subcritical=False"),
    )
    fit = stretto.fit_influence(table, max_delay=4, model=explosive, **QUICK)
    with pytest.warns(UserWarning, match="runs away"):
        check = fit.check(lambda events: 1.0, 50)
    assert check.tail_probability == 1 and not check.passed and "ran away" in repr(check)
