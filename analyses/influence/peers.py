"""Other ways to a graph of influence: label the slices with hmmlearn, then link the labels.

Each takes what `fit_influence` is given: the events, the number of topics, and any period.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from .simulate import Link

RESTARTS = 3
SIGNIFICANCE = 1e-4  # of each of PCMCI+'s tests
LAGGED_CONDITIONS = 2  # for each end of a link. With no cap, 50 processes take over 20 minutes.


def hmm_labels(events: pd.DataFrame, n_topics: int) -> pd.DataFrame:
    """slice × process: the likeliest state of the best of a few hidden Markov models."""
    from hmmlearn.hmm import MultinomialHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    sticky = (1 + 5 * np.eye(n_topics)) / (n_topics + 5)
    labels = {}
    for process, rows in events.groupby("process"):
        counts = rows.pivot(index="time", columns="word", values="count").fillna(0).to_numpy(int)
        models = []
        for seed in range(RESTARTS):
            model = MultinomialHMM(
                n_topics,
                n_iter=100,
                tol=0.1,
                init_params="se",
                implementation="scaling",
                random_state=seed,
            )
            model.transmat_ = sticky
            models.append(model.fit(counts))
        best = max(models, key=lambda model: model.monitor_.history[-1])
        labels[process] = best.predict_proba(counts).argmax(axis=1)
    return pd.DataFrame(labels)


def pyagrum_links(labels: pd.DataFrame, period: int | None) -> set[Link]:
    """Hill-climbing with BIC on a two-slice network, in which each process has its own past."""
    import pyagrum

    table = labels.join(labels.shift().add_prefix("past "))[1:].astype(int)
    if period:
        table["clock"] = _clock(table.index, period)
    learner = pyagrum.BNLearner(table.astype(str))
    learner.setNumberOfThreads(1)
    learner.useScoreBIC()
    learner.useGreedyHillClimbing()
    for name in table.columns.difference(labels.columns):
        learner.addNoParentNode(name)
    for name in labels:
        learner.addMandatoryArc(f"past {name}", name)
    links = set()
    for tail, head in learner.learnDAG().arcs():
        parent, target = learner.nameFromId(tail), learner.nameFromId(head)
        if (source := parent.removeprefix("past ")) not in (target, "clock"):
            links.add((source, target, int(source != parent)))
    return links


def pcmci_links(labels: pd.DataFrame, period: int | None) -> set[Link]:
    """PCMCI+ with the G² test. A link that it leaves without a direction gets either."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.gsquared import Gsquared
    from tigramite.pcmci import PCMCI

    table = labels.assign(clock=_clock(labels.index, period)) if period else labels
    n = labels.shape[1]
    possible = {
        b: {(a, 0): "o?o" for a in range(n) if a != b} | {(a, -1): "-?>" for a in range(n)}
        for b in range(n)
    }
    if period:  # The clock acts within the slice, and has no parent.
        possible = {b: own | {(n, 0): "-?>"} for b, own in possible.items()}
        possible[n] = {(b, 0): "<?-" for b in range(n)}
    graph = PCMCI(DataFrame(table.to_numpy()), Gsquared()).run_pcmciplus(
        link_assumptions=possible,
        tau_max=1,
        pc_alpha=SIGNIFICANCE,
        max_conds_py=LAGGED_CONDITIONS,
        max_conds_px=LAGGED_CONDITIONS,
    )["graph"][:n, :n]
    return {
        (labels.columns[a], labels.columns[b], int(lag))
        for a, b, lag in np.argwhere(graph != "")
        if a != b and (graph[a, b, lag] == "-->" or (graph[a, b, lag] != "<--" and a < b))
    }


def _clock(slices: pd.Index, period: int) -> np.ndarray:
    """Six parts of the period: a table over every phase would cost too much to be chosen."""
    return np.asarray(slices % period * 6 // period)
