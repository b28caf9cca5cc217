"""The bundled recordings, against what is known of them.

python -m stretto.analyses.motifs.recordings [SEEDS]
"""

import sys
from importlib import resources
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import comb
from scipy.stats.contingency import crosstab

import stretto

from .recovery import matched, mixing

EXAMPLES = resources.files("stretto") / "examples"
TRACK: dict[str, Any] = {"length": 6, "bin": 0.2, "word": "unit", "quiet": True}


def adjusted_rand(a: NDArray, b: NDArray) -> float:
    table = crosstab(a, b).count
    both, rows, columns = (comb(n, 2).sum() for n in (table, table.sum(0), table.sum(1)))
    chance = rows * columns / comb(a.size, 2)
    return (both - chance) / ((rows + columns) / 2 - chance)


def songbird(seed: int) -> dict[str, Any]:
    """Do the chains agree on which events belong to the two largest motifs?"""
    spikes = str(EXAMPLES / "songbird/spikes.txt")
    fit = stretto.fit_motifs(spikes, 1, columns="word,time", seed=seed, quiet=True)
    largest = fit.summary.nlargest(2, "events")
    labels = fit.trace["assignments"]["by_chain"].to_numpy()
    pairs = list(combinations(np.where(np.isin(labels, largest["motif"]), labels, 0), 2))
    of_all = [adjusted_rand(a, b) for a, b in pairs]
    of_theirs = [adjusted_rand(a[a * b > 0], b[a * b > 0]) for a, b in pairs]
    return {
        "coupled": largest["words_coupled"].sum(),
        "ari_mean": np.mean(of_all),
        "ari_least": min(of_all),
        "ari_within_least": min(of_theirs),
    } | mixing(fit)


def linear_track(seed: int) -> dict[str, Any]:
    """For each direction: how well one coupled motif marks the middle of the runs, to 1 s."""
    fit = stretto.fit_motifs(_table("spikes"), seed=seed, **TRACK)
    coupled = fit.summary.loc[fit.summary["words_coupled"], "motif"]
    likely = fit.occurrences[fit.occurrences["probability"] >= 0.5]
    starts = [likely.loc[likely["motif"] == motif, "start"].to_numpy() for motif in coupled]

    def best_f1(midway: NDArray) -> float:
        scores = (
            2 * matched(midway, start + delay, 1.0) / (midway.size + start.size)
            for start in starts
            for delay in np.linspace(-6, 6, 121)
        )
        return max(scores, default=0.0)

    runs = _table("traversals").groupby("direction")["midway"]
    f1 = {direction: best_f1(midway.to_numpy()) for direction, midway in runs}
    return {"motifs": len(fit.summary), "coupled": len(coupled)} | f1 | mixing(fit)


def shifted_track(seed: int) -> dict[str, Any]:
    """Each unit is rotated in time on its own, which keeps its bursts and ends all coupling."""
    spikes, rng = _table("spikes"), np.random.default_rng(seed)
    time, unit = spikes["time"] - spikes["time"].min(), spikes["unit"].factorize()[0]
    spikes["time"] = (time + rng.uniform(0, time.max(), unit.max() + 1)[unit]) % time.max()
    fit = stretto.fit_motifs(spikes, seed=seed, **TRACK)
    return {"motifs": len(fit.summary), "coupled": fit.summary["words_coupled"].sum()}


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(str(EXAMPLES / f"linear_track/{name}.csv"))


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
    for analysis in (songbird, linear_track, shifted_track):
        table = pd.DataFrame(map(analysis, seeds)).rename_axis("seed")
        print(analysis.__name__, table.round(2).to_string(), "", sep="\n", flush=True)
