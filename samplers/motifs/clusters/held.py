"""Occurrences in new events, with a fit's motifs held fixed."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stretto.models.motifs import MotifData
from stretto.models.motifs.clusters.geometry import Geometry
from stretto.models.motifs.clusters.process import Process

from ...hyperparameters import Point
from .chain import MOVES, ClusterChain
from .density import ClusterDensity
from .sketches import detect
from .state import ClusterState, Layout

WARM_UP, DRAWS = 30, 30
SEEN_OCCURRENCES, SEEN_EVENTS = 1.0, 5.0  # what the fit's rates weigh as priors for the new ones


def processes_under(
    tables: NDArray, fitted: Point, data: MotifData, rng: np.random.Generator
) -> Iterator[tuple[Process, NDArray]]:
    """Draws of the process, each with the events of its occurrences.

    `fitted` holds posterior means. The motifs, echoes, burst sizes and steadiness keep them. How
    often things happen is learned anew, since recordings differ in that.
    """
    geometry = Geometry(data, (0.0,), *fitted["parts"].tolist())
    state, n = ClusterState(Layout(geometry), len(tables)), data.time.size
    state.seed(rng)
    state.motifs.bumps[: len(tables)] = tables
    for name in ("size_mean", "size_shape", "spread"):
        getattr(state.motifs, name)[: len(tables)] = fitted[name]
    state.background.echo[:], state.background.burst_size[:] = fitted["echo"], fitted["burst_size"]
    state.background.words[:], per_document = (
        fitted["words"],
        np.ones(data.spans.size) / data.spans.size,
    )
    expected = max(float(fitted["occurrences_per_event"]) * n, 1e-3)
    inputs = {
        "alpha": expected * per_document,
        "gamma": np.array(0.0),
        "eta": np.ones(data.shape),
        "share": fitted["share"],
        "background_prior": fitted["words"] * len(data.words) * SEEN_EVENTS,
        "steadiness": fitted["steadiness"],
        **dict.fromkeys(["size_mean", "size_shape", "spread"], np.zeros(2)),
    }

    def update(density: ClusterDensity) -> Point:
        rate = rng.gamma(SEEN_OCCURRENCES + density.n_occurrences) / (
            SEEN_OCCURRENCES / expected + 1
        )
        share = rng.gamma(SEEN_EVENTS + density.steady.sum()) / (SEEN_EVENTS / fitted["share"] + n)
        return inputs | {"alpha": rate * per_document, "share": np.array(share)}

    chain = ClusterChain(state, inputs, rng, moves=MOVES[:2])
    detect(chain, np.arange(len(tables)), expected * fitted["popularity"])
    for sweep in range(WARM_UP + DRAWS):
        if sweep == WARM_UP // 3 and geometry.bursts:  # Any sooner, they would take the patterns.
            state.background.burst_rate[:] = bursts = fitted["bursts_per_event"] * n + 1e-9
            inputs["burst_rate"], chain.moves = np.array([1 + 0 * bursts, 1 / bursts]), MOVES
        chain.advance(1, update)
        if sweep >= WARM_UP:
            occurrences, background = state.read(state.occurrences), state.background
            given = (
                background.level.copy(),
                background.drift[1:].copy(),
                background.echo,
                state.read(state.bursts),
            )
            events = np.bincount(state.roots() + 1, minlength=occurrences.size.size + 1)[1:]
            yield Process(geometry, occurrences, tables, *given), events
