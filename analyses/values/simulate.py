"""Measurements from a known graph."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_RUN_IN = 50


def record(
    processes: int,
    edges: Sequence[tuple[int, int, int, float]],
    rows: int,
    *,
    persistence: float = 0.7,
    missing: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Columns time, "p0", "p1", ..., every third on a skewed scale.

    edges: (source, target, lag, effect). missing: the share of cells that are left empty.
    """
    rng = np.random.default_rng(seed)
    effects = np.zeros((max([1, *(edge[2] for edge in edges)]) + 1, processes, processes))
    effects[1] = persistence * np.eye(processes)
    for source, target, lag, effect in edges:
        effects[lag, source, target] = effect
    at_once = np.linalg.inv(np.eye(processes) - effects[0])
    values = rng.normal(size=(rows + _RUN_IN, processes))
    for t in range(len(effects), len(values)):
        past = sum(values[t - lag] @ effects[lag] for lag in range(1, len(effects)))
        values[t] = (values[t] + past) @ at_once
    values = values[_RUN_IN:] / values[_RUN_IN:].std(axis=0)
    values[:, ::3] = np.exp(values[:, ::3])
    values[rng.random(values.shape) < missing] = np.nan
    return pd.DataFrame(values).add_prefix("p").rename_axis("time").reset_index()


def random_edges(processes: int, count: int, seed: int) -> list[tuple[int, int, int, float]]:
    """With no loop, lags from 0 to 2, and effects of ±0.3."""
    rng = np.random.default_rng([seed, 1])
    pairs = rng.permutation(np.transpose(np.triu_indices(processes, 1)))[:count]
    ends = rng.permutation(processes)[pairs]
    return [
        (int(a), int(b), int(rng.integers(3)), 0.6 * int(rng.integers(2)) - 0.3) for a, b in ends
    ]
