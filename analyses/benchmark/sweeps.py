"""The speed of the motif kernels: beside tomotopy's HDP, under `pm.sample`, and as data grow."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import stretto
from stretto.inference.model_file import load_model
from stretto.inference.runner import sample_chains
from stretto.inference.workers import Workers
from stretto.motifs.problem import Problem, motif_data
from stretto.samplers.motifs import DEFAULT_MOVES, PRINTED_MOVES
from stretto.samplers.motifs.chain import Chain
from stretto.samplers.motifs.state import Assignment, State, as_stream, document_origins

from ..motifs.simulate import SCENARIOS, Scenario, Truth, simulate
from .measure import measure

SLOTS, FEWEST_SWEEPS = 80, 2


def beside_tomotopy(quick: bool) -> pd.DataFrame:
    """Millions of events a CPU second, each sampler timed after its own warm-up."""
    names = ["no background"] if quick else [n for n, s in SCENARIOS.items() if s.motifs][:4]
    return pd.DataFrame([{"scenario": n} | measure(_rates, SCENARIOS[n]).value for n in names])


def overhead(quick: bool) -> pd.DataFrame:
    """What `pm.sample`, the hyperparameters and the trace add to the moves of a chain."""
    return pd.DataFrame([measure(_overhead, SCENARIOS["half background"], quick).value])


def scaling(quick: bool) -> pd.DataFrame:
    """Time and memory of the default sweep, begun at the truth so that all sizes start alike."""
    base = Scenario(documents=10)
    changes: list[dict[str, Any]] = [{}, {"events": 1_000_000}]
    if not quick:
        changes += [{"events": 10_000_000}, {"words": 500}, {"words": 5000}]
        changes += [{"duration": 56}, {"duration": 224}, {"motifs": 24}, {"motifs": 60}]
    rows = []
    for change in changes:
        s = replace(base, **change)
        measured = measure(_nanoseconds, s)
        sizes = {"events": s.events, "words": s.words, "length": s.length, "motifs": s.motifs}
        rows.append(sizes | {"ns_an_event": measured.value, "peak_mb": measured.peak_mb})
    return pd.DataFrame(rows)


def windowed_hdp(events: pd.DataFrame, length: int, seed: int = 0) -> Any:
    """tomotopy's HDP on windows of the motif length, with the concentrations that suit it here."""
    import tomotopy

    hdp = tomotopy.HDPModel(initial_k=10, alpha=1.0, eta=0.1, gamma=1.0, seed=seed)
    hdp.optim_interval = 0  # Learning them slows it by a quarter, and recovers hardly more.
    for _, words in events.groupby([events["document"], events["time"] // length])["word"]:
        hdp.add_doc(words.astype(str).tolist())
    return hdp


def _problem(truth: Truth, length: int, paper: bool = False) -> Problem:
    data = motif_data(stretto.read_events(truth.events), length, SLOTS)
    return Problem(load_model("motifs"), data, FEWEST_SWEEPS, "paper" if paper else "crp")


def _chain(problem: Problem, begin: Assignment | None = None) -> Chain:
    data = problem.data
    state = State(as_stream(data), len(data.words), data.slots)
    if begin:
        state.assign(begin)
    return problem.new_chain(state, np.random.default_rng(0))


def _seconds(*tasks: Callable[[], object], rounds: int) -> list[float]:
    """The median CPU time of each task. They take turns, so that all meet the same machine."""
    seconds = np.empty((rounds, len(tasks)))
    for round_, task in np.ndindex(seconds.shape):
        begun = time.process_time()
        tasks[task]()
        seconds[round_, task] = time.process_time() - begun
    return np.median(seconds, axis=0).tolist()


def _sweeper(chain: Chain, sweeps: int) -> Callable[[], object]:
    return lambda: [move(chain.state) for move in [*chain.moves] * sweeps]


def _rates(scenario: Scenario) -> dict[str, float]:
    truth, sweeps = simulate(scenario, 0), 10
    default, printed = (_chain(_problem(truth, scenario.length)) for _ in range(2))
    paper = _chain(_problem(truth, scenario.length, paper=True))
    for draw in range(80):
        for chain in (default, printed, paper):
            chain.advance(FEWEST_SWEEPS, repair=draw < 60 and chain is not paper)
    default.moves, printed.moves = DEFAULT_MOVES, PRINTED_MOVES
    hdp = windowed_hdp(truth.events, scenario.length)
    hdp.train(80 * FEWEST_SWEEPS, workers=1)
    tasks = {
        "tomotopy": lambda: hdp.train(sweeps, workers=1),
        "paper's sweep": _sweeper(printed, sweeps),
        "paper's sweep and model": _sweeper(paper, sweeps),
        "default sweep": _sweeper(default, sweeps),
    }
    rates = len(truth.events) * sweeps / 1e6 / np.array(_seconds(*tasks.values(), rounds=7))
    return dict(zip(tasks, rates, strict=True))


def _overhead(scenario: Scenario, quick: bool) -> dict[str, float]:
    problem, in_moves = _problem(simulate(scenario, 0), scenario.length), [0.0]

    def timed(move: Callable[[State], object], state: State) -> None:
        begun = time.process_time()
        move(state)
        in_moves[0] += time.process_time() - begun

    problem.step.moves = [partial(timed, move) for move in DEFAULT_MOVES]
    sample = partial(
        sample_chains,
        problem.build,
        chains=1,
        seed=0,
        var_names=problem.traced,
        snapshot=problem.keep,
        snapshot_every=10,
        workers=Workers(1, quiet=True),
    )
    sample(tune=5, draws=1)  # loads the kernels
    in_moves[0] = 0.0
    (whole,) = _seconds(partial(sample, tune=100, draws=50 if quick else 300), rounds=1)
    return {"moves_s": in_moves[0], "whole_s": whole, "added": whole / in_moves[0] - 1}


def _nanoseconds(scenario: Scenario) -> float:
    scenario = replace(scenario, words=max(scenario.words, scenario.duration))
    truth = simulate(scenario, 0)
    problem, planted = _problem(truth, scenario.length), truth.occurrences
    first_bins = truth.events.groupby("document")["time"].min().to_numpy()
    origins = document_origins(problem.data.spans, scenario.length)
    start = planted["start"] + (origins - first_bins)[planted["document"]]
    seat = truth.events["occurrence"].to_numpy()
    chain = _chain(problem, Assignment(seat, planted["motif"].to_numpy(), start.to_numpy()))
    for _ in range(10):
        chain.advance(2)
    (seconds,) = _seconds(_sweeper(chain, 1), rounds=9)
    return 1e9 * seconds / seat.size
