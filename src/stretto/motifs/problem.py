"""From events to a declared model and its step."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from stretto.data.covariates import from_arrays
from stretto.data.events import Events
from stretto.errors import StrettoError
from stretto.inference.chains import Arrays
from stretto.inference.model_file import ModelSource
from stretto.inference.tasks import PerProcess
from stretto.models.motifs import MotifData
from stretto.models.motifs.covariates import Covariates
from stretto.samplers.core.model_reader import refuse_name_clashes
from stretto.samplers.core.motif_step import MotifStep, Snapshots
from stretto.samplers.crp.sweep import PRINTED_MOVES
from stretto.samplers.neyman_scott.step import NeymanScottStep

from .effects import as_covariates
from .summary.mixing import QUANTITIES

MOST_CELLS = 1_000_000  # words times lags
MOST_LAGS = 2_000
_BYTES_A_SLOT_AND_CELL = 24


def by_epoch(events: Events) -> Events:
    """Each observed stretch of time as a document, under its own document's label."""
    if events.epochs is None:
        return events
    document, first, end = events.epochs.T
    whole = np.append(0, np.cumsum(events.spans))
    begins = whole[document] + first
    epoch = np.searchsorted(begins, whole[events.document] + events.bin, "right") - 1
    return replace(
        events,
        document=epoch,
        bin=events.bin - first[epoch],
        documents=events.documents[document],
        spans=end - first,
        origins=events.origins[document] + first,
        epochs=None,
    )


def motif_data(
    events: Events, length: int, slots: int, covariates: Covariates | None = None
) -> MotifData:
    """One row for each event, within the limits. The model's documents are the epochs, if any."""
    events = by_epoch(events)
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
    return MotifData(
        document,
        time,
        word,
        events.spans,
        list(events.words),
        length,
        slots,
        covariates,
        list(events.documents),
    )


class Problem:
    """Travels to workers without its model and step, which each builds for itself."""

    def __init__(
        self, source: ModelSource, data: MotifData, sweeps: int | None, paper: bool
    ) -> None:
        self.source, self.data = source, data
        self._built = PerProcess(partial(_build, source, data, sweeps, paper))

    @classmethod
    def of(
        cls, events: Events, source: ModelSource, settings: dict[str, Any], stored: Any = None
    ) -> "Problem":
        """`stored` are the covariates, as a fit keeps them."""
        covariates = as_covariates(
            events, from_arrays(stored) if stored else None, settings["period"]
        )
        data = motif_data(events, settings["lags"], settings["slots"], covariates)
        return cls(source, data, settings["sweeps"], settings["paper"])

    @property
    def model(self) -> pm.Model:
        return self._built.value[0]

    @property
    def step(self) -> Any:
        return self._built.value[1]

    @property
    def searches(self) -> bool:
        """Whether warm-up begins with a search."""
        return isinstance(self.step, NeymanScottStep) and self.step.repair

    @property
    def corrected(self) -> list[str]:
        """The user's factors on the occurrences, for which each move is corrected."""
        outcomes = getattr(self.step, "outcomes", None)
        return outcomes.names if outcomes else []

    @property
    def traced(self) -> list[str]:
        """The hyperparameters, and every Deterministic."""
        scalars = [rv for rv in self.step.latent if not rv.ndim]
        return [
            v.name for v in (*self.step.hyperparameters.rvs, *scalars, *self.model.deterministics)
        ]

    @property
    def snapshots(self) -> Snapshots:
        return self._built.value[2]

    def keep(self, point: Arrays) -> Arrays:
        return self.snapshots.keep(point)

    def build(self) -> tuple[pm.Model, MotifStep]:
        return self.model, self.step

    def propose(self, data: MotifData, rng: np.random.Generator) -> NDArray:
        """The step's `propose`, in a form that can travel to workers."""
        return self.step.propose(data, rng)


def _build(
    source: ModelSource, data: MotifData, sweeps: int | None, paper: bool
) -> tuple[pm.Model, MotifStep, Snapshots]:
    model = source(data)
    step: Any = MotifStep(
        model=model, **({"moves": PRINTED_MOVES, "repair": False} if paper else {})
    )
    refuse_name_clashes(
        model, [*step.stats_dtypes_shapes, "by_slot", "by_block", "log_prior", *QUANTITIES]
    )
    step.sweeps = sweeps or step.usual_sweeps(data.time.size)
    same = data.shape == step.data.shape and data.slots == step.data.slots
    if not (same and all(map(np.array_equal, _rows(data), _rows(step.data)))):
        raise StrettoError(
            f"{source.name} declares the model for other data than it was given: "
            "change the events, --length or --slots instead."
        )
    return model, step, step.serve_fit(data)


def _rows(data: MotifData) -> list[NDArray]:
    return [data.document, data.time, data.word, data.spans[data.document]]
