"""Run a motif fit's chains until they hold enough draws."""

from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from stretto.inference.chains import Chains
from stretto.results.diagnostics import MAX_R_HAT, MIN_ESS, diagnose
from stretto.results.run import Run
from stretto.samplers.motifs.clusters.step import SKETCHES

from .problem import Problem

DRAWS = 300
# Chains that are close to mixing well go on for more draws, within these bounds.
MORE_DRAWS, MOST_DRAWS, MOST_EVENT_DRAWS, CLOSE_R_HAT = 150, 900, 300_000_000, 1.2


def sample(run: Run, problem: Problem, scouts: dict[str, Any]) -> Chains:
    """Until the chains hold `settings["draws"]`, or enough if that is None."""
    first = [{SKETCHES: scouts["pooled"]}] * run.settings["chains"] if scouts else None
    until = partial(
        run.sample,
        problem.build,
        var_names=problem.traced,
        snapshot=problem.keep,
        initvals=first,
        rehearse=not scouts or run.earlier is not None,
    )
    chains = until(run.earlier.chains if run.earlier else None, run.settings["draws"] or DRAWS)
    while run.settings["draws"] is None and _worth_extending(chains, run.events.total):
        chains = until(chains, chains.draws + MORE_DRAWS)
    return replace(chains, last_points=[problem.snapshots.last(p) for p in chains.last_points])


def label_free(chains: Chains) -> xr.Dataset:
    statistics = chains.trace["sample_stats"].data_vars
    scalars = {name: values for name, values in statistics.items() if values.ndim == 2}
    return chains.trace["posterior"].to_dataset().assign(scalars)


def _worth_extending(chains: Chains, n_events: int) -> bool:
    quantities = label_free(chains)
    if (by_slot := chains.trace["sample_stats"].dataset.get("by_slot")) is not None:
        # Chains that began with the same motifs keep them in the same slots.
        quantities["by_slot"] = by_slot[:, :, by_slot.values[..., 0].all(axis=(0, 1))]
    table = diagnose(quantities)
    r_hat, ess = table["r_hat"].max(), table["ess_bulk"].min()
    affordable = chains.draws + MORE_DRAWS <= min(MOST_DRAWS, MOST_EVENT_DRAWS / n_events)
    return affordable and r_hat <= CLOSE_R_HAT and (r_hat > MAX_R_HAT or ess < MIN_ESS)
