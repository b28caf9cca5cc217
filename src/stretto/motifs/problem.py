"""From events to a declared model and its step."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from stretto.data.events import Events
from stretto.errors import StrettoError
from stretto.inference.model_file import ModelSource
from stretto.inference.tasks import PerProcess
from stretto.models.motifs import MotifData
from stretto.models.motifs.paper import motif_model as printed_model
from stretto.samplers.guard import parents_among
from stretto.samplers.motifs import DEFAULT_MOVES, PRINTED_MOVES, MotifStep
from stretto.samplers.motifs.chain import Chain
from stretto.samplers.motifs.state import State, as_stream
from stretto.samplers.step import initial_point

MOST_CELLS = 1_000_000  # words times lags
MOST_LAGS = 2_000
_BYTES_A_SLOT_AND_CELL = 24
ROUNDS, SWEEPS, SETTLING = 45, 5, 5  # of a short chain


def motif_data(events: Events, length: int, slots: int) -> MotifData:
    """One row for each event, within the limits."""
    cells = len(events.words) * length
    if length > MOST_LAGS or cells > MOST_CELLS:
        raise StrettoError(
            f"{len(events.words):,} words by {length:,} lags make {cells:,} cells a motif, about "
            f"{cells * slots * _BYTES_A_SLOT_AND_CELL / 1e9:.1f} GB a chain; the limits are "
            f"{MOST_CELLS:,} cells and {MOST_LAGS:,} lags. Widen --bin, shorten --length, or drop "
            "rare words."
        )
    document, word = (
        np.repeat(a.astype(np.int32), events.count) for a in (events.document, events.word)
    )
    time = np.repeat(events.bin, events.count)
    return MotifData(document, time, word, events.spans, list(events.words), length, slots)


class Problem:
    """Travels to workers without its model and step, which each builds for itself."""

    def __init__(self, source: ModelSource, data: MotifData, sweeps: int, paper: bool) -> None:
        self.source, self.data, self.paper = source, data, paper
        self._built = PerProcess(partial(_build, source, data, sweeps, paper))

    @classmethod
    def of(cls, events: Events, source: ModelSource, settings: dict[str, Any]) -> "Problem":
        data = motif_data(events, settings["lags"], settings["slots"])
        return cls(source, data, settings["sweeps"], settings["paper"])

    @property
    def model(self) -> pm.Model:
        return self._built.value[0]

    @property
    def step(self) -> MotifStep:
        return self._built.value[1]

    @property
    def traced(self) -> list[str]:
        """The hyperparameters, and Deterministics of them."""
        hidden = self.step.latent
        variables = [*self.model.free_RVs, *self.model.deterministics]
        return [v.name for v in variables if not parents_among([v], hidden)]

    @property
    def latent_names(self) -> list[str]:
        return [self.step.o, self.step.k, self.step.ost, self.step.log_phi]

    def build(self) -> tuple[pm.Model, MotifStep]:
        return self._built.value

    def new_chain(self, state: State, rng: np.random.Generator) -> Chain:
        """On any events with this vocabulary, from the priors' initial values."""
        state.seed(rng)
        return self.step.new_chain(state, initial_point(self.model), rng)

    def refit(self, data: MotifData, rng: np.random.Generator) -> NDArray:
        """The counts of the recurring motifs that a short chain finds in other data."""
        state = State(as_stream(data), len(data.words), data.slots)
        chain = self.new_chain(state, rng)
        chain.moves = DEFAULT_MOVES
        for round_ in range(ROUNDS):
            chain.advance(SWEEPS, repair=round_ < ROUNDS - SETTLING)
        return state.motif_counts(np.flatnonzero(state.tables.occupancy > 1)).astype(float)


def _build(
    source: ModelSource, data: MotifData, sweeps: int, paper: bool
) -> tuple[pm.Model, MotifStep]:
    model = printed_model(data) if paper and not source.edited else source(data)
    moves = PRINTED_MOVES if paper else DEFAULT_MOVES
    step = MotifStep(model=model, moves=moves, sweeps=sweeps, repair=not paper, draw_phi=False)
    same = data.shape == step.data.shape and data.slots == step.data.slots
    if not (same and all(map(np.array_equal, _rows(data), _rows(step.data)))):
        raise StrettoError(
            f"{source.name} declares the model for other data than it was given: "
            "change the events, --length or --slots instead."
        )
    return model, step


def _rows(data: MotifData) -> list[NDArray]:
    return [data.document, data.time, data.word, data.spans[data.document]]
