"""Are edges given 0.8 true 80% of the time, when the graph and its effects come from the prior?

The prior on a process's own past is too vague to draw a stable series from, so that is fixed.
"""

import argparse
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pymc as pm

import stretto
from stretto.analyses.graphs import Pair, report_calibration
from stretto.influence.constraints import edge_rules
from stretto.models.values import ValueData
from stretto.models.values.model import value_model

from .simulate import record

PROCESSES, ROWS, PERSISTENCE = 10, 80, 0.4


def from_the_prior(count: int, seed: int) -> Iterator[tuple[pd.DataFrame, set[Pair]]]:
    """Series that run away are passed over: a choice by the data alone biases no posterior."""
    names = [f"p{k}" for k in range(PROCESSES)]
    rows = np.zeros((ROWS, PROCESSES)), np.arange(ROWS), np.ones((ROWS, 1))
    model = value_model(ValueData(*rows, edge_rules(names, [], [], 1), 3, names, ["constant"]))
    effects = model["effect"] / pm.math.sqrt(model["noise"])[:, None]
    for k, effect in enumerate(pm.draw(effects, 5 * count, seed, mode="FAST_COMPILE")):
        edges = [(i, j, lag, effect[i, j, lag]) for i, j, lag in np.argwhere(effect)]
        table = record(PROCESSES, edges, ROWS, persistence=PERSISTENCE, seed=1000 * seed + k)
        early, late = (part[names].diff().abs().median() for part in (table[:20], table[-20:]))
        if (late < 5 * early).all() and (table[names].corr().abs() > 0.98).sum().max() == 1:
            yield table, {(names[i], names[j]) for i, j, _, _ in edges}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("--simulations", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    recordings = islice(from_the_prior(args.simulations, args.seed), args.simulations)
    fits = [
        (stretto.fit_influence(table, wide=True, emission="values", chains=1, quiet=True), true)
        for table, true in recordings
    ]
    report_calibration(fits, args.picture)
