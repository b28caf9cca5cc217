"""Motifs fitted to the first half of a recording, applied to the second.

python -m stretto.analyses.motifs.reuse
"""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import stretto

from .recovery import recovery
from .simulate import SCENARIOS, Truth, simulate


def from_time(truth: Truth, first: int) -> Truth:
    events, occurrences = truth.events, truth.occurrences
    return Truth(
        events[events["time"] >= first], truth.tables, occurrences[occurrences["start"] >= first]
    )


def surprise_auc(fit: "stretto.MotifFit", truth: Truth, share: float, seed: int = 0) -> float:
    """Shuffle the order of some occurrences' events, and rank all by their summed surprise."""
    rng, starts = np.random.default_rng(seed), truth.occurrences["start"]
    broken = rng.choice(starts.index, round(share * len(starts)), replace=False)
    events = truth.events.copy()
    rows = events["occurrence"].isin(broken)
    events.loc[rows, "time"] = events[rows].groupby("occurrence")["time"].transform(rng.permutation)
    surprise = fit.apply(events).surprise.set_index("time")["surprise"]
    duration = truth.tables.shape[2]
    total = starts.map(lambda start: surprise.loc[start : start + duration - 1].sum())
    wins = mannwhitneyu(total[broken], total.drop(broken)).statistic
    return float(wins / broken.size / (total.size - broken.size))


if __name__ == "__main__":
    scenario, rows = SCENARIOS["half background"], []
    for seed in range(3):
        truth = simulate(scenario, seed)
        middle = truth.events["time"].max() // 2
        earlier, later = truth.events[truth.events["time"] < middle], from_time(truth, middle)
        fit = stretto.fit_motifs(earlier, scenario.length, seed=seed, quiet=True)
        f1 = recovery(later, fit.motifs, fit.apply(later.events).occurrences)["f1"]
        rows.append({"seed": seed, "f1": f1, "auc": surprise_auc(fit, later, 0.02)})
    print(pd.DataFrame(rows).round(3).to_string(index=False))
