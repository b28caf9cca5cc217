"""Planted graphs of rates, as stretto, tick and gCastle's TTPM find them."""

import importlib.util
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stretto.analyses.graphs import Found, Pair, compare, found_by, from_matrices

from .simulate import random_edges, record

MAX_DELAY = 5
DECAYS = [0.25, 0.5, 1.0, 2.0, 4.0]
LEAST_STRENGTH = 0.15  # tick chooses no edges. This is half the true strength, which favours it.


def planted(
    processes: int, edges: int, span: int, drive: float, seed: int
) -> tuple[pd.DataFrame, set[Pair]]:
    links = random_edges(processes, edges, seed)
    table = record(processes, links, span, drive=drive, seed=seed)
    return table[["time", "process"]], {(f"p{a}", f"p{b}") for a, b, _ in links}


def by_stretto(table: pd.DataFrame, **options: Any) -> Found:
    from stretto import fit_influence

    return found_by(fit_influence(table, max_delay=MAX_DELAY, cores=1, quiet=True, **options))


def by_tick(table: pd.DataFrame) -> Found:
    """Least squares for sums of exponentials."""
    from tick.hawkes import HawkesSumExpKern

    times = {str(name): own.to_numpy(copy=True) for name, own in table.groupby("process")["time"]}
    learner = HawkesSumExpKern(DECAYS, max_iter=1000).fit(list(times.values()))
    strength = learner.adjacency.sum(axis=2).T
    return from_matrices(list(times), strength > LEAST_STRENGTH, strength)


def by_ttpm(table: pd.DataFrame) -> Found:
    """Loaded from its file, since the package that holds it imports PyTorch for its other parts."""
    import castle

    path = Path(castle.__file__).parent / "algorithms" / "ttpm" / "ttpm.py"
    spec: Any = importlib.util.spec_from_file_location("ttpm", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    learner = module.TTPM(np.zeros((1, 1)), delta=0.5, max_iter=100)
    learner.learn(table.rename(columns={"time": "timestamp", "process": "event"}).assign(node=0))
    return from_matrices(sorted(table["process"].unique()), np.array(learner.causal_matrix), None)


CASES = {
    "delays": partial(planted, 10, 12, 20_000, 0.0),
    "shared-drive": partial(planted, 10, 12, 20_000, 1.0),
    "no-edge": partial(planted, 10, 0, 20_000, 1.0),
    "many": partial(planted, 200, 200, 100_000, 0.0),
}
METHODS: dict[str, Any] = {
    "stretto": by_stretto,
    "short-chain": partial(by_stretto, chains=1, tune=30, draws=30),
    "tick": by_tick,
    "ttpm": by_ttpm,
}

if __name__ == "__main__":
    compare(CASES, METHODS, __doc__)
