"""Planted graphs of several shapes, and how often each search gets them back.

python -m stretto.analyses.influence.planted [--seeds N] [--method poster] [CASE ...]
"""

from __future__ import annotations

import argparse
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import stretto

from .simulate import Link, hamming_distance, links_of, plant, random_graph


@dataclass(frozen=True)
class Case:
    processes: int = 4
    edges: int = 4
    slices: int = 2_000
    words: int = 3  # of each process in each slice
    overlap: float = 0.5
    lagged: int = 0
    topics: int = 3
    pull: float = 1.5
    period: int | None = None
    missing: float = 0.0  # share of each process's slices
    topics_given: bool = True

    def draw(self, seed: int) -> tuple[pd.DataFrame, set[Link]]:
        graph = random_graph(self.processes, self.edges, self.lagged, seed)
        shape = {"n_topics": self.topics, "n_words": 5 * self.topics}
        truth = plant(
            self.processes, graph, **shape, overlap=self.overlap, pull=self.pull, seed=seed
        )
        truth = truth.with_clock(self.period) if self.period else truth
        events = truth.record(self.slices, self.words, seed)
        lost = np.random.default_rng([seed, 1]).random((self.slices, self.processes)) < self.missing
        return events[~lost[events["time"], events["process"].str[1:].astype(int)]], truth.links

    @property
    def options(self) -> dict[str, Any]:
        topics = self.topics if self.topics_given else None
        return {"topics": topics, "period": self.period, "cores": 1, "quiet": True}


CASES = {
    "many words": Case(words=20),
    "few words": Case(),
    "lags": Case(slices=5_000, lagged=2),
    "no edge": Case(6, 0, 5_000),
    "daily cycle": Case(6, 0, 5_000, period=24),
    "50 processes": Case(50, 50, 5_000),
    "topics unknown": Case(topics_given=False),
    "two topics": Case(topics=2),
    "five topics": Case(slices=5_000, topics=5),
    "dense": Case(8, 16, 5_000, lagged=4),
    "gaps": Case(slices=5_000, missing=0.3),
    "short": Case(slices=500),
    "weak": Case(pull=0.75),
}


def study(name: str, method: str, seeds: int) -> dict[str, Any]:
    case, distances, extra, seconds = CASES[name], [], [], []
    for seed in range(seeds):
        events, truth = case.draw(seed)
        start = time.process_time()
        found = links_of(
            stretto.fit_influence(events, method=method, draws=0, **case.options).edges
        )
        seconds.append(time.process_time() - start)
        distances.append(hamming_distance(truth, found))
        extra.append(hamming_distance(set(), truth | found) - case.edges)
    return {
        "case": name,
        "method": method,
        "exact": distances.count(0),
        "mean_shd": float(np.mean(distances)),
        "false_pairs": float(np.mean(extra)),
        "median_cpu_seconds": round(float(np.median(seconds)), 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--method", choices=["default", "poster"], default="default")
    args = parser.parse_args()
    for name in args.cases or CASES:
        print(study(name, args.method, args.seeds), flush=True)
