"""Fit temporal motifs to events."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from stretto.data.durations import Duration
from stretto.data.events import Events
from stretto.data.reading import read_events
from stretto.errors import StrettoError
from stretto.inference.chains import Chains
from stretto.inference.checkpoint import Checkpoint, open_checkpoint
from stretto.inference.model_file import ModelArgument, ModelSource, load_model
from stretto.inference.progress import announce_compilation
from stretto.inference.runner import sample_chains
from stretto.inference.workers import Workers
from stretto.models.motifs.data import DEFAULT_SLOTS
from stretto.results.diagnostics import MAX_R_HAT, MIN_ESS, diagnose
from stretto.samplers.motifs import OutOfSlots

from .fit import MotifFit
from .fixed import FixedMotifs
from .problem import Problem
from .summary import tables as results
from .summary.draw import Draw, snapshot
from .summary.findings import event_motifs, find
from .verdict import judge

DRAWS, TUNE = 300, 100
# Among few events a sweep costs less than the rest of a draw, so they get more.
SWEPT_EVENTS, FEWEST_SWEEPS, MOST_SWEEPS = 40_000, 4, 10
# Chains that are close to mixing well go on for more draws, within these bounds.
MORE_DRAWS, MOST_DRAWS, MOST_EVENT_DRAWS, CLOSE_R_HAT = 150, 900, 300_000_000, 1.2
# Whole states are kept for this many events' worth a chain, within the bounds that follow.
KEPT_EVENTS, FEWEST_KEPT, MOST_KEPT = 3_000_000, 10, 50


def fit_motifs(
    events: Any,
    length: Duration,
    *,
    bin: Duration | None = None,
    seed: int = 0,
    chains: int = 4,
    draws: int | None = None,
    tune: int = TUNE,
    sweeps: int | None = None,
    slots: int = DEFAULT_SLOTS,
    model: ModelArgument = None,
    paper: bool = False,
    cores: int | None = None,
    scheduler: Any = None,
    checkpoint: str | Path | Checkpoint | None = None,
    quiet: bool = False,
    **reading: Any,
) -> MotifFit:
    """Find the patterns that recur in timed events, and when they occur.

    Args:
        events: A DataFrame or file with `time` and `word`, or anything else `read_events` takes.
        length: The longest duration of interest, in the unit of the times, or such as "60s".
        bin: The width of a time step; see `read_events` for the default.
        seed: The same seed gives the same result, on any number of cores.
        chains, tune: As in `pm.sample`.
        draws: For each chain. By default 300, and up to 900 if that is nearly enough.
        sweeps: Passes over the events in each draw: by default 4, and up to 10 for few events.
        slots: Storage for motifs. A fit that runs out of it stops and says so.
        model: An edited model file, or a function like its `motif_model`.
        paper: Use the paper's model and sampler, as printed.
        cores, scheduler: Local processes, or a Dask client or scheduler address.
        checkpoint: A folder in which chains save their progress, and from which they resume.
        reading: Column names and other options of `read_events`.
    """
    events = read_events(events, bin=bin, length=length, **reading)
    if not quiet:
        print(f"Read {events.describe()}", flush=True)
    if sweeps is None:
        sweeps = int(np.clip(SWEPT_EVENTS // events.total, FEWEST_SWEEPS, MOST_SWEEPS))
    for name, value in {"sweeps": sweeps, "slots": slots, "draws": draws}.items():
        if value is not None and not (isinstance(value, int | np.integer) and value >= 1):
            raise StrettoError(f"{name} must be a whole number of at least 1, not {value}.")
    lags = events.bins_in(length)
    kept = np.clip(
        KEPT_EVENTS // max(events.total, len(events.words) * lags), FEWEST_KEPT, MOST_KEPT
    )
    settings = {
        "length": length if isinstance(length, int | float) else str(length),
        "bin": events.width,
        "lags": lags,
        "seed": seed,
        "chains": chains,
        "draws": draws,
        "tune": tune,
        "sweeps": int(sweeps),
        "slots": int(slots),
        "paper": bool(paper),
        "keep_every": max(1, int((draws or DRAWS) // kept)),
    }
    workers = Workers(cores, scheduler, quiet)
    return run(events, load_model("motifs", model), settings, workers, checkpoint)


def run(
    events: Events,
    source: ModelSource,
    settings: dict[str, Any],
    workers: Workers,
    checkpoint: str | Path | Checkpoint | None,
    after: Chains | None = None,
) -> MotifFit:
    """Sample until the chains hold `settings["draws"]`, or enough if that is None; summarise."""
    problem = Problem.of(events, source, settings)
    sample = partial(
        sample_chains,
        problem.build,
        tune=settings["tune"],
        chains=settings["chains"],
        seed=settings["seed"],
        var_names=problem.traced,
        snapshot=partial(snapshot, problem.latent_names),
        snapshot_every=settings["keep_every"],
        workers=workers,
        checkpoint=open_checkpoint(checkpoint, events, settings, source),
    )
    try:
        wanted = (settings["draws"] or DRAWS) - (after.draws if after else 0)
        chains = sample(draws=wanted, after=after)
        while settings["draws"] is None and _worth_extending(chains, events.total):
            chains = sample(draws=MORE_DRAWS, after=chains)
    except OutOfSlots:
        slots = settings["slots"]
        raise StrettoError(
            f"The data hold more than {slots} motifs: fit again with --slots {4 * slots}."
        ) from None
    # φ was never drawn, and a chain goes on without it.
    points = [{n: v for n, v in p.items() if n != problem.step.log_phi} for p in chains.last_points]
    with announce_compilation(workers.quiet):
        return summarise(events, problem, replace(chains, last_points=points), settings, workers)


def _label_free(chains: Chains) -> xr.Dataset:
    return chains.trace["posterior"].to_dataset().assign(chains.trace["sample_stats"].data_vars)


def _worth_extending(chains: Chains, n_events: int) -> bool:
    table = diagnose(_label_free(chains))
    r_hat, ess = table["r_hat"].max(), table["ess_bulk"].min()
    affordable = chains.draws + MORE_DRAWS <= min(MOST_DRAWS, MOST_EVENT_DRAWS / n_events)
    return affordable and r_hat <= CLOSE_R_HAT and (r_hat > MAX_R_HAT or ess < MIN_ESS)


def summarise(
    events: Events, problem: Problem, chains: Chains, settings: dict[str, Any], workers: Workers
) -> MotifFit:
    draws = [[Draw.of(kept, problem.step) for kept in chain] for chain in chains.snapshots]
    found = find(problem, draws, settings["seed"], workers)
    reported = [one for one in found if one.reported]

    trace = chains.trace
    statistics, label_free = trace["sample_stats"].to_dataset(), _label_free(chains)
    # ArviZ cannot draw a constant, so those stay in sample_stats alone.
    constant = [n for n, values in statistics.items() if n != "log_joint" and not values.std()]
    trace["posterior"] = label_free.drop_vars(constant)
    trace["motifs"] = results.aligned_group(events, reported, draws, settings["keep_every"])
    for name, group in results.data_groups(
        events, draws[0][0], event_motifs(reported, draws)
    ).items():
        trace[name] = group

    diagnostics = diagnose(label_free)
    fit = MotifFit(
        events=events,
        chains=chains,
        settings=settings,
        tables=results.result_tables(events, reported, settings["lags"]),
        diagnostics=diagnostics,
        verdict=judge(
            found, diagnostics, events.words, events.total, len(draws), chains.draws, problem.paper
        ),
        model_source=problem.source,
        arrays={
            "fixed": vars(FixedMotifs.of(found, draws)),
            "starts": results.likely_starts(events, reported, settings["lags"]),
        },
    )
    fit._problem = problem
    return fit
