"""`fit_influence`: from events to a fit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from stretto.data.durations import Duration
from stretto.data.options import sampling_options, whole_number
from stretto.data.reading import read_events
from stretto.errors import StrettoError
from stretto.inference.model_file import ModelArgument
from stretto.inference.workers import Workers

from .topics.covariates import read_covariates
from .topics.fit import InfluenceFit
from .topics.graph import METHODS
from .topics.posterior import SNAPSHOTS
from .topics.problem import Problem
from .topics.rules import MAX_LAG


def fit_influence(
    events: Any,
    *,
    topics: int | Mapping[Any, int] | None = None,
    max_lag: int = 1,
    period: Duration | None = None,
    covariates: Any = None,
    full_tables: bool = False,
    require: Iterable[Sequence[Any]] = (),
    forbid: Iterable[Sequence[Any]] = (),
    max_parents: int | None = None,
    method: str = "default",
    model: ModelArgument = None,
    chains: int = 4,
    draws: int = 400,
    tune: int = 100,
    seed: int = 0,
    cores: int | None = None,
    scheduler: Any = None,
    checkpoint: Any = None,
    quiet: bool = False,
    **reading: Any,
) -> InfluenceFit:
    """Learn which hidden processes influence which.

    Args:
        events: Anything that `read_events` takes, with a process for each event. `reading` holds
            its keywords, such as `bin`, or `wide=True, levels=10` for a table of measurements.
        topics: How many for every process, or for some by name. BIC chooses the others.
        max_lag: Edges act in the same slice or up to this many slices later.
        period: Of a clock that may drive every process, in the unit of time.
        covariates: Known drivers: a table with a time column and one column of numbers each.
        full_tables: A full conditional table for each process, in place of additive influence.
        require: Edges as (source, target, lag); the lag is 0 if left out.
        forbid: Likewise, for all lags if none is given. "*" stands for every process.
        max_parents: The most processes that may influence any one.
        method: "default", or "poster" for the poster's search, which implies `full_tables`.
        model: An edited model file, or a function like `influence_model`.
        chains, draws, tune, seed: For the posterior given the graph. With `draws=0` only the
            search runs.
        cores, scheduler: How many local processes, or a Dask client or address.
        checkpoint: A folder in which to keep unfinished work, and from which to resume it.
    """
    if method not in METHODS:
        raise StrettoError(f"--method must be default or poster, not {method!r}.")
    if isinstance(topics, Mapping):
        topics = {str(name): whole_number(n, "--topics", 1) for name, n in topics.items()}
    elif topics is not None:
        topics = whole_number(topics, "--topics", 1)
    if max_parents is not None:
        max_parents = whole_number(max_parents, "--max-parents", 0)
    settings = {
        "topics": topics,
        "max_lag": whole_number(max_lag, "--max-lag", 0, MAX_LAG),
        "period": None if period is None else str(period),
        "full_tables": bool(full_tables) or method == "poster",
        "require": _as_lists(require, "require"),
        "forbid": _as_lists(forbid, "forbid"),
        "max_parents": max_parents,
        "method": method,
        **sampling_options(chains, whole_number(draws, "--draws", 0), tune, seed, fewest_draws=0),
        "keep_every": max(1, int(draws) // SNAPSHOTS),
    }
    workers = Workers(cores, scheduler, quiet)
    reading["with_process"] = True
    events = read_events(events, **reading)
    drivers = None if covariates is None else read_covariates(covariates, events, reading)
    problem = Problem(events, settings, drivers)
    settings["covariates"] = None if drivers is None else _summary(problem)
    return InfluenceFit.run(events, model, settings, workers, checkpoint, drivers=drivers)


def _as_lists(edges: Iterable[Sequence[Any]], name: str) -> list[list[Any]]:
    edges = list(edges)
    if not all(isinstance(edge, tuple | list | np.ndarray) for edge in edges):
        raise StrettoError(f'{name} takes a list of edges, such as [("a", "b"), ("b", "c", 1)].')
    return [
        [*map(str, edge[:2]), *(whole_number(lag, f"The lag of --{name}", 0) for lag in edge[2:])]
        for edge in edges
    ]


def _summary(problem: Problem) -> str:
    """The covariates' names, and a digest by which a checkpoint notices other values."""
    corpus, drivers = problem.corpus, problem.drivers
    assert drivers is not None and drivers.processes is not None
    digest = crc32(corpus.context.tobytes() + corpus.drivers.tobytes())
    return f"{', '.join(map(str, drivers.processes))} (CRC {digest:08x})"
