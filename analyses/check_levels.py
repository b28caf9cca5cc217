"""How often each predictive check fails on data from its own model.

A small recording is fitted once. Each future that this fit draws is then a recording from the
model, and is fitted and checked as any other.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import stretto

from .influence.simulate import plant
from .motifs.simulate import Scenario, simulate
from .rates import simulate as rates
from .values import simulate as values

KINDS = "motifs", "rates", "values", "topics"
EXPECTED = "motifs, as their priors expect"


def failures(kind: str, recordings: int, seed: int) -> pd.DataFrame:
    """By recording and check, whether it failed."""
    table, span, fitted = _case(kind, seed)
    fitted = partial(fitted, chains=1, draws=30, seed=seed, cores=1, quiet=True)
    futures = fitted(table).forecast(span, recordings, seed=seed).groupby("draw")
    fits = (fitted(future.drop(columns="draw")) for _, future in futures)
    return pd.DataFrame([{check.name: not check.passed for check in f.checks()} for f in fits])


def _case(kind: str, seed: int) -> tuple[pd.DataFrame, int, Callable[..., Any]]:
    """A recording, its span, and the function that fits it."""
    if kind in ("motifs", EXPECTED):
        scenario = Scenario(3000, 20, 2)
        events = _expected(scenario, seed) if kind == EXPECTED else simulate(scenario, seed).events
        table = events[["time", "word"]]
        return table, int(table["time"].max()), partial(stretto.fit_motifs, length=scenario.length)
    if kind == "rates":
        table = rates.record(4, rates.random_edges(4, 3, seed), 8000, drive=0.5, seed=seed)
        return table[["time", "process"]], 8000, partial(stretto.fit_influence, max_delay=5)
    if kind == "values":
        table = values.record(3, [(0, 1, 0, 0.4), (1, 2, 1, -0.4)], 300, seed=seed)
        return table, 300, partial(stretto.fit_influence, wide=True, emission="values", tune=40)
    table = plant(2, [(0, 1, 0)], n_topics=2, seed=seed).record(500, seed=seed)
    return table, 500, partial(stretto.fit_influence, topics=2, tune=20)


def _expected(scenario: Scenario, seed: int) -> pd.DataFrame:
    """Planted events, thinned so that sizes vary and no motif starts again while under way."""
    twice = replace(scenario, events=2 * scenario.events, size=2 * scenario.size)
    truth, rng = simulate(twice, seed), np.random.default_rng(seed)
    gaps = truth.occurrences.sort_values("start").groupby("motif")["start"].diff().sort_index()
    kept = np.where(gaps < scenario.duration, 0, rng.gamma(6, 1 / 12, len(gaps)))
    chance = np.append(kept, 0.5)[truth.events["occurrence"]]  # The last is the background's.
    return truth.events[rng.random(chance.size) < chance]
