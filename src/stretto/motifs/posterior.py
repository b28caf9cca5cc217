"""Run a motif fit's chains until they hold enough draws."""

from dataclasses import replace
from functools import partial

import xarray as xr

from stretto.errors import StrettoError
from stretto.inference.chains import Chains
from stretto.results.diagnostics import MAX_R_HAT, MIN_ESS, diagnose
from stretto.results.run import Run
from stretto.samplers.motifs import OutOfSlots

from .problem import Problem
from .snapshots import snapshot

DRAWS = 300
# Chains that are close to mixing well go on for more draws, within these bounds.
MORE_DRAWS, MOST_DRAWS, MOST_EVENT_DRAWS, CLOSE_R_HAT = 150, 900, 300_000_000, 1.2


def sample(run: Run, problem: Problem) -> Chains:
    """Until the chains hold `settings["draws"]`, or enough if that is None."""
    keep = partial(snapshot, problem.latent_names)
    until = partial(run.sample, problem.build, var_names=problem.traced, snapshot=keep)
    try:
        chains = until(run.earlier.chains if run.earlier else None, run.settings["draws"] or DRAWS)
        while run.settings["draws"] is None and _worth_extending(chains, run.events.total):
            chains = until(chains, chains.draws + MORE_DRAWS)
    except OutOfSlots:
        slots = run.settings["slots"]
        raise StrettoError(
            f"The data hold more than {slots} motifs: fit again with --slots {4 * slots}."
        ) from None
    # φ was never drawn, and a chain goes on without it.
    points = [{n: v for n, v in p.items() if n != problem.step.log_phi} for p in chains.last_points]
    return replace(chains, last_points=points)


def label_free(chains: Chains) -> xr.Dataset:
    return chains.trace["posterior"].to_dataset().assign(chains.trace["sample_stats"].data_vars)


def _worth_extending(chains: Chains, n_events: int) -> bool:
    table = diagnose(label_free(chains))
    r_hat, ess = table["r_hat"].max(), table["ess_bulk"].min()
    affordable = chains.draws + MORE_DRAWS <= min(MOST_DRAWS, MOST_EVENT_DRAWS / n_events)
    return affordable and r_hat <= CLOSE_R_HAT and (r_hat > MAX_R_HAT or ess < MIN_ESS)
