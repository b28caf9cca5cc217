"""From events to a declared model and its step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from stretto.data.events import Events
from stretto.errors import StrettoError
from stretto.inference.model_file import ModelSource
from stretto.models.motifs import MotifData
from stretto.samplers.guard import parents_among
from stretto.samplers.motifs import DEFAULT_MOVES, PRINTED_MOVES, MotifStep

MOST_CELLS = 1_000_000  # words times lags
MOST_LAGS = 2_000
_BYTES_A_SLOT_AND_CELL = 24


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


@dataclass
class Problem:
    """Travels to workers without its model and step, which each builds for itself."""

    source: ModelSource
    data: MotifData
    sweeps: int
    paper: bool

    @classmethod
    def of(cls, events: Events, source: ModelSource, settings: dict[str, Any]) -> "Problem":
        data = motif_data(events, settings["lags"], settings["slots"])
        return cls(source, data, settings["sweeps"], settings["paper"])

    @cached_property
    def model(self) -> pm.Model:
        if self.paper and not self.source.edited:
            from stretto.models.motifs.paper import motif_model

            return motif_model(self.data)
        return self.source(self.data)

    @cached_property
    def step(self) -> MotifStep:
        step = MotifStep(
            model=self.model,
            moves=PRINTED_MOVES if self.paper else DEFAULT_MOVES,
            sweeps=self.sweeps,
            repair=not self.paper,
            draw_phi=False,
        )
        ours, declared = self.data, step.data
        same = ours.shape == declared.shape and ours.slots == declared.slots
        if not (same and all(map(np.array_equal, _rows(ours), _rows(declared)))):
            raise StrettoError(
                f"{self.source.name} declares the model for other data than it was given: "
                "change the events, --length or --slots instead."
            )
        return step

    @property
    def traced(self) -> list[str]:
        """The hyperparameters, and Deterministics of them."""
        hidden = self.step.latent
        variables = [*self.model.free_RVs, *self.model.deterministics]
        return [v.name for v in variables if not parents_among([v], hidden)]

    @property
    def latent_names(self) -> list[str]:
        return [self.step.o, self.step.k, self.step.ost, self.step.log_phi]

    @cached_property
    def initial_hyperparameters(self) -> dict[str, NDArray]:
        point = self.model.initial_point(random_seed=0)
        return {name: point[name] for name in point if name not in self.latent_names}

    def build(self) -> tuple[pm.Model, MotifStep]:
        return self.model, self.step

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("model", "step")}


def _rows(data: MotifData) -> list[NDArray]:
    return [data.document, data.time, data.word, data.spans[data.document]]
