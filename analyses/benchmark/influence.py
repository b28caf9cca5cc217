"""Influence: stretto beside hmmlearn with pyAgrum, and hmmlearn with tigramite's PCMCI+."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stretto.analyses.influence.peers import hmm_labels, pcmci_links, pyagrum_links
from stretto.analyses.influence.planted import CASES, Case
from stretto.analyses.influence.simulate import Link, hamming_distance, links_of

from .measure import measure

Result = tuple[set[Link], float, float]  # the edges, the least ESS and the largest R-hat
SEARCH, WHOLE = "stretto, search", "stretto, whole fit"
PYAGRUM, PCMCI = "hmmlearn + pyAgrum", "hmmlearn + PCMCI+"
SMALL = ("many words", "few words", "lags", "no edge", "daily cycle")


def _search(case: Case, events: pd.DataFrame) -> Result:
    return links_of(case.fit(events, draws=0).edges), np.nan, np.nan


def _whole(case: Case, events: pd.DataFrame, **options: int) -> Result:
    fit = case.fit(events, **options)
    return links_of(fit.edges), fit.diagnostics["ess_bulk"].min(), fit.diagnostics["r_hat"].max()


def _peer(link: Callable[..., set[Link]], case: Case, events: pd.DataFrame) -> Result:
    return link(hmm_labels(events, case.topics), case.period), np.nan, np.nan


METHODS: dict[str, Callable[..., Result]] = {
    SEARCH: _search,
    WHOLE: _whole,
    PYAGRUM: partial(_peer, pyagrum_links),
    PCMCI: partial(_peer, pcmci_links),
}


def _trial(method: str, case: Case, seeds: int) -> dict[str, Any]:
    """Means over seeds. A tiny fit comes first, and pays for imports and loading kernels."""
    start, tiny = time.process_time(), Case(3, 2, 300)
    brief = {"draws": 2, "tune": 2} if method == WHOLE else {}
    METHODS[method](tiny, tiny.draw(0)[0], **brief)
    start_up, rows = time.process_time() - start, []
    for seed in range(seeds):
        events, truth = case.draw(seed)
        start = time.process_time()
        found, ess, r_hat = METHODS[method](case, events)
        seconds, shd = time.process_time() - start, hamming_distance(truth, found)
        rows.append(
            {"shd": shd, "cpu_seconds": seconds, "ess_per_second": ess / seconds, "r_hat": r_hat}
        )
    table = pd.DataFrame(rows)
    return {"exact": (table["shd"] == 0).sum(), **table.mean(), "start_up_seconds": start_up}


def run(quick: bool) -> pd.DataFrame:
    """One row for each case and method. `shd` is the structural Hamming distance to the truth."""
    rivals, few = (SEARCH, PYAGRUM, PCMCI), CASES["few words"]
    if quick:
        plan = [("few words", few, method, 1) for method in METHODS]
    else:
        plan = [(name, CASES[name], method, 5) for name in SMALL for method in rivals]
        plan += [("50 processes", CASES["50 processes"], method, 1) for method in rivals]
        plan += [("few words", few, WHOLE, 1)]
        plan += [(f"{n:,} slices", replace(few, slices=n), SEARCH, 2) for n in (10**4, 10**5)]
        plan += [("100 processes", Case(100, 100, 5_000), m, 1) for m in (SEARCH, WHOLE)]
    rows = []
    for name, case, method, seeds in plan:
        measured = measure(_trial, method, case, seeds)
        about = {"case": name, "method": method, "seeds": seeds}
        rows.append(about | measured.value | {"peak_mb": measured.peak_mb})
    return pd.DataFrame(rows)
