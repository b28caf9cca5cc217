"""Are edges given 0.8 true 80% of the time, when the graph and all else come from the prior?"""

import argparse

import numpy as np
import pandas as pd
import pymc as pm

import stretto
from stretto.analyses.graphs import Pair, report_calibration
from stretto.influence.constraints import edge_rules
from stretto.models.rates import RateData
from stretto.models.rates.background import Background
from stretto.models.rates.model import rate_model
from stretto.models.rates.streams import Streams

PROCESSES, EVENTS_EACH, SPAN, MAX_DELAY = 10, 25, 400_000, 200  # The last two are in ticks.


def from_the_prior(count: int, seed: int) -> list[tuple[pd.DataFrame, set[Pair]]]:
    """Recordings that run away are passed over: a choice by the data alone biases no posterior."""
    names = np.array([f"p{k}" for k in range(PROCESSES)])
    process = np.arange(PROCESSES).repeat(EVENTS_EACH)
    time = np.tile(np.arange(EVENTS_EACH) * (SPAN // EVENTS_EACH), PROCESSES)
    extent = np.array([SPAN]), np.array([0])
    streams = Streams(process, process * 0, time, np.arange(PROCESSES), *extent, 1.0, MAX_DELAY)
    rules = edge_rules(list(names), [], [], None)
    model = rate_model(RateData(Background(streams), rules, list(names), ["all"]))
    drawn = pm.draw([model["edge"], model["events"]], 5 * count, seed, mode="FAST_COMPILE")
    recordings = []
    for edge, rows in zip(*drawn, strict=True):
        events = rows[rows[:, 0] >= 0]
        if len(events) < 0.9 * len(rows):
            table = pd.DataFrame({"time": events[:, 2], "process": names[events[:, 0]]})
            recordings.append((table, {(a, b) for a, b in names[np.argwhere(edge)].tolist()}))
    return recordings[:count]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("--simulations", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    fits = [
        (stretto.fit_influence(table, max_delay=MAX_DELAY, chains=1, cores=1, quiet=True), true)
        for table, true in from_the_prior(args.simulations, args.seed)
    ]
    report_calibration(fits, args.picture)
