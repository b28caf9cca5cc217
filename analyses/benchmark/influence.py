"""Influence: stretto beside hmmlearn with pyAgrum, and hmmlearn with tigramite's PCMCI+."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import stretto
from stretto.analyses.influence import peers

from .measure import measure

SEARCH, WHOLE = "stretto, search", "stretto, whole fit"
PYAGRUM, PCMCI = "hmmlearn + pyAgrum", "hmmlearn + PCMCI+"
SMALL = ("many words", "few words", "lags", "no edge", "daily cycle")


def _fit(method: str, events: pd.DataFrame, options: dict[str, Any]) -> dict[str, Any]:
    start, mixing = time.process_time(), {}
    if method in (PYAGRUM, PCMCI):
        link = peers.pyagrum_links if method == PYAGRUM else peers.pcmci_links
        links = link(peers.hmm_labels(events, options["topics"]), options["period"])
    else:
        fit = stretto.fit_influence(events, **options | ({"draws": 0} if method == SEARCH else {}))
        links = set(fit.edges[["source", "target", "lag"]].itertuples(index=False, name=None))
        mixing = {"r_hat": fit.diagnostics["r_hat"].max(), "ess": fit.diagnostics["ess_bulk"].min()}
    return {"links": links, "cpu_seconds": time.process_time() - start, **mixing}


def _fit_each(method: str, recordings: list[pd.DataFrame], options: dict[str, Any]) -> list[dict]:
    """The first recording is tiny, and pays for imports and for loading kernels."""
    first = _fit(method, recordings[0], options | {"draws": 2, "tune": 2})
    rows = [_fit(method, events, options) for events in recordings[1:]]
    return [row | {"start_up_seconds": first["cpu_seconds"]} for row in rows]


def run(quick: bool) -> pd.DataFrame:
    """Means over seeds, for each case and method. `shd` is the structural Hamming distance."""
    # Imported here, so that a peer's process does not hold PyMC.
    from stretto.analyses.influence.planted import CASES, Case
    from stretto.analyses.influence.simulate import hamming_distance

    rivals, few = (SEARCH, PYAGRUM, PCMCI), CASES["few words"]
    if quick:
        plan = [(name, CASES[name], method, 2) for name in SMALL for method in rivals[:2]]
        plan += [("50 processes", CASES["50 processes"], method, 1) for method in rivals[:2]]
        plan += [("few words", few, PCMCI, 2), ("few words", few, WHOLE, 1)]
    else:
        plan = [(name, CASES[name], method, 5) for name in SMALL for method in rivals]
        plan += [("50 processes", CASES["50 processes"], method, 1) for method in rivals]
        plan += [("few words", few, WHOLE, 1)]
        plan += [(f"{n:,} slices", replace(few, slices=n), SEARCH, 2) for n in (10**4, 10**5)]
        plan += [("100 processes", Case(100, 100, 5_000), m, 1) for m in (SEARCH, WHOLE)]
    tiny, rows = Case(2, 1, 300).draw(0)[0], []
    for name, case, method, seeds in plan:
        recordings, truths = zip(*map(case.draw, range(seeds)), strict=True)
        measured = measure(_fit_each, method, [tiny, *recordings], case.options)
        table = pd.DataFrame(measured.value)
        shd = np.array(list(map(hamming_distance, truths, table.pop("links"))))
        about = {"case": name, "method": method, "seeds": seeds, "exact": np.sum(shd == 0)}
        rows.append({**about, "shd": shd.mean(), **table.mean(), "peak_mb": measured.peak_mb})
    return pd.DataFrame(rows).assign(ess_per_second=lambda t: t["ess"] / t["cpu_seconds"])
