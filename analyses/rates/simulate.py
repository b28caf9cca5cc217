"""Events from a known graph. Neither the delays nor the drive have the model's own form."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d


def record(
    processes: int,
    edges: Sequence[tuple[int, int, float]],
    span: int,
    *,
    rate: float = 0.02,
    strength: float = 0.3,
    burst: float = 0.3,
    drive: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Columns time, process ("p0", ...) and `cause`, the process that set each event off.

    edges: (source, target, mean delay). Delays have a standard deviation of 0.3.
    burst: how many more of its own an event sets off, on average 2 later.
    drive: the standard deviation of a log rate that all share, smooth over about 60.
    """
    rng = np.random.default_rng(seed)
    curve = gaussian_filter1d(rng.normal(size=span), 60, mode="wrap")
    gain = np.exp(drive * curve / curve.std())
    counts = rng.poisson(np.outer(gain / gain.mean(), rate * rng.lognormal(0, 0.5, processes)))
    time, process = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    newest = pd.DataFrame({"time": time + rng.random(time.size), "process": process, "cause": -1})
    links = pd.DataFrame(
        [(a, b, strength, (delay / 0.3) ** 2, delay) for a, b, delay in edges]
        + [(k, k, burst, 1.0, 2.0) for k in range(processes)],
        columns=["process", "target", "strength", "shape", "delay"],
    )
    generations = []
    while len(newest := newest[newest["time"] < span]):
        generations.append(newest)
        offers = newest.merge(links)
        born = offers.loc[offers.index.repeat(rng.poisson(offers["strength"]))]
        time = born["time"] + rng.gamma(born["shape"], born["delay"] / born["shape"])
        newest = pd.DataFrame({"time": time, "process": born["target"], "cause": born["process"]})
    table = pd.concat(generations).round(3).sort_values("time", ignore_index=True)
    names = {k: f"p{k}" for k in range(processes)}
    return table.assign(process=table["process"].map(names), cause=table["cause"].map(names))


def random_edges(processes: int, count: int, seed: int) -> list[tuple[int, int, float]]:
    """With no loop, and delays between 1 and 3."""
    rng = np.random.default_rng([seed, 1])
    pairs = rng.permutation(np.transpose(np.triu_indices(processes, 1)))[:count]
    return [(int(a), int(b), rng.uniform(1, 3)) for a, b in rng.permutation(processes)[pairs]]
