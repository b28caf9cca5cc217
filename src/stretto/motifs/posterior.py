"""Run a motif fit's chains until they hold enough draws."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from stretto.inference.chains import Chains
from stretto.results.diagnostics import MAX_R_HAT, MIN_ESS, diagnose
from stretto.results.run import Run
from stretto.samplers.motifs import MotifStep
from stretto.samplers.motifs.clusters.step import SKETCHES

from .problem import Problem
from .summary.mixing import LEAST_ESS, rates

# The first draws, and those by which chains go on while that is likely to make them mix.
DRAWS, MORE_DRAWS = 300, 150
BRIEF = 150, 50  # the same for costly draws after a search, which leaves the chains less to do
MOST_DRAWS, HOPE = 3_600, 1.5
MOST_WORK, COSTLY_DRAW = 75_000_000, 150_000  # events times sweeps
MARGIN = 0.003  # of R-hat, since the verdict draws the rates anew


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
    work = run.events.total * problem.step.sweeps
    brief = problem.searches and work >= COSTLY_DRAW
    usual, more = BRIEF if brief else (DRAWS, MORE_DRAWS)
    most = 2 * usual if brief else float(np.clip(MOST_WORK / work, 2 * usual, MOST_DRAWS))
    chains = until(
        _as_sampled(run.earlier.chains) if run.earlier else None, run.settings["draws"] or usual
    )
    while run.settings["draws"] is None and chains.draws + more <= most:
        if not _worth_extending(chains, most, for_fit=not brief):
            break
        chains = until(chains, chains.draws + more)
    return replace(chains, last_points=[problem.snapshots.last(p) for p in chains.last_points])


def _as_sampled(chains: Chains) -> Chains:
    """A finished fit keeps the sampler's `by_block` as its log likelihood."""
    if "log_likelihood" not in chains.trace:
        return chains
    (by_block,), trace = chains.trace["log_likelihood"].data_vars.values(), chains.trace.copy()
    trace["sample_stats"] = trace["sample_stats"].to_dataset().assign(by_block=by_block)
    return replace(chains, trace=trace)


def label_free(chains: Chains) -> xr.Dataset:
    statistics = chains.trace["sample_stats"].data_vars
    scalars = {
        name: values
        for name, values in statistics.items()
        if values.ndim == 2 and name in MotifStep.stats_dtypes_shapes
    }
    return chains.trace["posterior"].to_dataset().assign(scalars)


def _worth_extending(chains: Chains, most: float, for_fit: bool) -> bool:
    """Whether `most` draws are likely to settle some motif, or else the fit as a whole."""
    judged = [(label_free(chains), MIN_ESS)] if for_fit else []
    if (by_slot := chains.trace["sample_stats"].dataset.get("by_slot")) is not None:
        # Chains that began with the same motifs keep them in the same slots.
        for slot in np.flatnonzero(by_slot.values[..., 0].all(axis=(0, 1))):
            own = by_slot[:, :, slot].astype(float)
            own[..., 0] = rates(own.values[..., 0])
            judged.append((xr.Dataset({"own": own}), LEAST_ESS))

    def nearly(quantities: xr.Dataset, enough: float) -> bool:
        table = diagnose(quantities)
        r_hat, ess = table["r_hat"].max(), table["ess_bulk"].min()
        in_the_end = 1 + (r_hat - 1) * chains.draws / most / HOPE  # Its excess falls as 1 / draws.
        return in_the_end <= MAX_R_HAT and (r_hat > MAX_R_HAT - MARGIN or ess < enough)

    return any(nearly(*one) for one in judged)
