"""Whole motif fits: beside tomotopy's HDP, at a million events, and the demo."""

import os
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import stretto
from stretto.motifs.fitting import DRAWS, TUNE
from stretto.results.diagnostics import diagnose

from ..motifs.recordings import adjusted_rand
from ..motifs.recovery import mixing, recovery
from ..motifs.simulate import MILLION, SCENARIOS, Scenario, Truth, simulate
from .measure import measure
from .sweeps import FEWEST_SWEEPS, windowed_hdp


def whole_fits(quick: bool) -> pd.DataFrame:
    """Four chains. `ari` compares each event's motif, or topic, with its true source."""
    name = "no background" if quick else "half background"
    plan = [(name, SCENARIOS[name], method) for method in (_stretto, _tomotopy)]
    if not quick:
        plan.append(("a million events", MILLION, _stretto))
    rows = []
    for name, scenario, method in plan:
        result, cpu, wall, peak = measure(method, scenario)
        costs = {"ess_a_cpu_s": result["ess"] / cpu, "cpu_s": cpu, "wall_s": wall, "peak_mb": peak}
        rows.append({"scenario": name, "method": method.__name__.strip("_")} | result | costs)
    return pd.DataFrame(rows)


def demo(quick: bool) -> pd.DataFrame:
    """`stretto demo` with empty caches, and again."""
    with tempfile.TemporaryDirectory() as folder:
        runs = {name: measure(_demo, folder) for name in ("first run", "cached")}
    return pd.DataFrame([{"run": name} | run._asdict() for name, run in runs.items()]).drop(
        columns="value"
    )


def _demo(folder: str) -> None:
    caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    command = [sys.executable, "-c", "from stretto.cli import main; exit(main())", "demo"]
    subprocess.run(
        [*command, "--out", f"{folder}/fit", "--overwrite"],
        env=os.environ | caches,
        capture_output=True,
        check=True,
    )


def _sources(truth: Truth) -> NDArray:
    return np.append(truth.occurrences["motif"], -1)[truth.events["occurrence"]]


def _stretto(scenario: Scenario) -> dict[str, Any]:
    truth = simulate(scenario, 0)
    fit = stretto.fit_motifs(truth.events, scenario.length, quiet=True)
    ari = adjusted_rand(_sources(truth), fit.trace["assignments"]["motif"].to_numpy())
    return recovery(truth, fit.motifs, fit.occurrences) | {"ari": ari} | mixing(fit)


def _tomotopy(scenario: Scenario) -> dict[str, Any]:
    """As many sweeps as ours, one chain after another. It knows no lags, so it has no starts."""
    truth, likelihoods, aris = simulate(scenario, 0), np.empty((4, TUNE + DRAWS)), []
    for chain in range(4):
        hdp = windowed_hdp(truth.events, scenario.length, chain)
        for draw in range(TUNE + DRAWS):
            hdp.train(FEWEST_SWEEPS, workers=1)
            likelihoods[chain, draw] = hdp.ll_per_word
        aris.append(adjusted_rand(_sources(truth), np.concatenate([d.topics for d in hdp.docs])))
    table = diagnose({"ll": xr.DataArray(likelihoods[:, TUNE:], dims=("chain", "draw"))})
    return {"ari": max(aris), "r_hat": table["r_hat"].item(), "ess": table["ess_bulk"].item()}
