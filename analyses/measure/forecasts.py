"""The figures on predictions: the checks' levels, and the forecasts' coverage and scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import stretto
from stretto.inference.model_file import built_in
from stretto.results.score import crps

from .. import check_levels
from ..influence.planted import Case
from ..motifs.simulate import Scenario, simulate
from ..rates import simulate as rates
from ..values import simulate as values
from .setting import QUIET, Setting

SHORT = {"chains": 2} | QUIET
SEASONS = 4  # that the seasonal-naive forecast draws on


def coverage(setting: Setting) -> pd.DataFrame:
    """Of 90% intervals, on the last tenth of simulated recordings, in five steps."""

    def of_motifs(seed: int) -> Any:
        events = simulate(scenario := Scenario(8000, 20, 2), seed).events[["time", "word"]]
        earlier, later = stretto.read_events(events).split(0.9)
        return stretto.fit_motifs(earlier, scenario.length, **SHORT), later

    def of_rates(seed: int) -> Any:
        table = rates.record(6, rates.random_edges(6, 6, seed), 40_000, seed=seed)
        earlier, later = stretto.read_events(
            table[["time", "process"]], with_process=True, bin=5
        ).split(0.9)
        return stretto.fit_influence(earlier, max_delay=5, **SHORT), later

    def of_values(seed: int) -> Any:
        table = values.record(6, values.random_edges(6, 6, seed), 300, seed=seed)
        earlier, later = stretto.read_events(table, wide=True, values=True).split(0.9)
        return stretto.fit_influence(earlier, emission="values", max_lag=2, **SHORT), later

    def of_topics(seed: int) -> Any:
        case = Case(3, 2, 1500)
        earlier, later = stretto.read_events(case.draw(seed)[0], with_process=True).split(0.9)
        return stretto.fit_influence(earlier, **case.options | SHORT | {"draws": 100}), later

    rows = []
    for fitted in (of_motifs, of_rates, of_values, of_topics):
        tables = []
        for fit, later in map(fitted, setting.seeds(8)):
            step = -(-later.spans.max() // 5) * later.width
            tables.append(fit.score_forecast(later, bin=step).dropna())
        table = pd.concat(tables)
        covered = table["observed"].between(table["low"], table["high"]).mean()
        rows.append({"model": fitted.__name__[3:], "intervals": len(table), "covered": covered})
    return pd.DataFrame(rows)


def failed_checks(setting: Setting) -> pd.DataFrame:
    """How often the predictive checks fail on recordings from their own model."""
    rows = []
    for kind in (check_levels.EXPECTED, *check_levels.KINDS):
        failed = pd.concat(check_levels.failures(kind, 25, seed) for seed in setting.seeds(2))
        counts = {"checks": int(failed.count().sum()), "failed": int(failed.sum().sum())}
        rows.append(
            {"model": kind} | counts | {"most failures of one check": int(failed.sum().max())}
        )
    return pd.DataFrame(rows)


def real_forecasts(setting: Setting) -> pd.DataFrame:
    """The mean CRPS over the end of each recording, which no fit has seen."""
    motif_file, no_edge = built_in("motifs"), {"forbid": [("*", "*")]}
    assert motif_file.text
    no_motif = replace(motif_file, text=motif_file.text.replace("alpha=alpha,", "alpha=1e-9,"))
    alarms = pd.read_csv(setting.data / "alarms_18/events.csv.gz")
    span = [(alarms["time"].min(), alarms["time"].max())]
    river = pd.read_csv(setting.data / "danube/discharge.csv")[-5 * 365 :]
    plan: dict[str, tuple[Any, ...]] = {
        "alarms: a day, in steps of 6 h": (
            stretto.read_events(alarms, with_process=True, document="device", bin=600, epochs=span),
            (144, 36, 144),
            lambda events, **more: stretto.fit_influence(events, max_delay=600, **more, **SHORT),
            no_edge,
        ),
        "Danube: 30 days, day by day": (
            stretto.read_events(river, wide=True, values=True),
            (30, 1, 365),
            lambda events, **more: stretto.fit_influence(
                events, emission="values", **more, **SHORT
            ),
            no_edge,
        ),
        "traffic: 260 s, in steps of 10 s": (
            stretto.read_events(setting.data / "traffic/events.csv", bin=2),
            (130, 5, 65),
            lambda events, **more: stretto.fit_motifs(events, 40, **more, **SHORT),
            {"model": no_motif},
        ),
    }
    return pd.DataFrame([{"forecast": name} | _scores(*parts) for name, parts in plan.items()])


def _scores(
    events: Any, bins: tuple[int, int, int], fitted: Callable[..., Any], without: dict[str, Any]
) -> dict[str, str]:
    """`bins` are those of the horizon, of a step and of a season."""
    horizon, seconds, season = np.multiply(bins, events.width)
    step = f"{seconds}s" if events.timestamps else seconds
    earlier, later = events.split(1 - bins[0] / events.spans.max())
    full, bare = (fitted(earlier, **more).score_forecast(later, bin=step) for more in ({}, without))
    scores = {"stretto": full["crps"], "with no edge or motif": bare["crps"]}
    lags = season * (np.ceil(horizon / season) + np.arange(SEASONS))
    naive = np.sort([_totals(earlier, full, lag) for lag in lags], axis=0)
    scores["seasonal naive"] = pd.Series(crps(naive, full["observed"].to_numpy()))
    return {name: f"{score.mean():.3g}" for name, score in scores.items()}


def _totals(events: Any, steps: pd.DataFrame, lag: float) -> np.ndarray:
    """The count or the value in each of these rows' steps, so long before."""
    series, measured = "word" if events.processes is None else "process", events.value is not None
    shift = pd.Timedelta(seconds=lag) if events.timestamps else lag
    cells = dict(list(events.to_frame().groupby(["document", series], observed=True)))
    totals = []
    for *key, begin, end in steps[["document", series, "time", "end"]].itertuples(index=False):
        if (own := cells.get(tuple(key))) is None:
            totals.append(0.0)
            continue
        own = own[own["time"].between(begin - shift, end - shift, "left")]
        totals.append(own["value"].mean() if measured else own["count"].sum())
    return np.array(totals, float)


PARTS = failed_checks, coverage, real_forecasts
