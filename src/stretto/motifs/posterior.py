"""Run a motif fit's searches and chains."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stretto.inference.chains import Arrays, Chains
from stretto.inference.pools import FORKS
from stretto.inference.progress import progress_bar
from stretto.inference.runner import sample_chains
from stretto.results.run import Run
from stretto.results.trace import chains_to_continue

from .problem import Problem
from .summary.tables import leading_words

WITNESSES: dict[str, Any] = {"chains": 3, "tune": 50, "draws": 40, "snapshot_every": 4}
MOST_SHOWN = 12


def sample(run: Run, problem: Problem) -> Chains:
    """Sample until the chains hold the draws of the settings. They share nothing."""
    after, scaled = None, list(problem.step.scaled_priors.values())
    if run.earlier:
        after = chains_to_continue(run.earlier, problem.model, by_block="by_block", scaled=scaled)
    searches = problem.searches and run.settings["tune"] and not after
    starts = run.remember("search", lambda: _search(run, problem)) if searches else None
    chains = run.sample(
        problem.build,
        after,
        var_names=problem.traced,
        snapshot=problem.keep,
        initvals=starts,
        rehearse=not searches,
    )
    return replace(chains, last_points=[problem.snapshots.last(p) for p in chains.last_points])


def _search(run: Run, problem: Problem) -> list[Arrays]:
    """Return the point with which each chain begins. The first one's motifs are shown at once."""
    chains, workers, points = run.settings["chains"], run.workers, list[Arrays]()
    if FORKS and workers.scheduler is None and workers.cores > 1:
        problem.step.load_kernels()
    search, shown = partial(_one_search, problem, run.settings["seed"]), list[str]()
    with progress_bar("Searching for motifs", chains, workers.quiet) as show:
        for point, tables, counts in workers.map(search, range(chains)):
            if not points:
                shown = [
                    f"  {counts[k]:,} times, the words {leading_words(tables[k], run.events.words)}"
                    for k in np.argsort(-counts, kind="stable")[:MOST_SHOWN]
                ]
            points.append(point)
            show(len(points))
    if shown and not workers.quiet:
        print(
            "The first search found these, before any sampling or test:",
            *shown,
            sep="\n",
            file=sys.stderr,
        )
    return points


def _one_search(problem: Problem, seed: int, chain: int) -> tuple[Arrays, np.ndarray, np.ndarray]:
    point = problem.step.searched_point(np.random.default_rng([seed, chain, 2**30]))
    state = problem.step.state
    return (
        point,
        state.motifs.table[state.slots],
        state.motifs.occupancy[state.slots],
    )


def witnesses(run: Run, problem: Problem) -> list[list[Arrays]]:
    """Return the kept states of short new chains, for a fit whose own chains share a start."""
    rest: Any = WITNESSES | {
        "seed": run.settings["seed"] + 1,
        "var_names": [],
        "workers": run.workers,
    }
    return sample_chains(problem.build, snapshot=problem.keep, **rest).snapshots
