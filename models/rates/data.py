"""What the rates model is declared for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..graph import Floats, Integers
from .background import Background
from .correlograms import CrossCorrelograms
from .peaks import PeakLibrary
from .streams import Streams


@dataclass(frozen=True, eq=False)
class RateData:
    """The events, and the names that a model file may use.

    rules: by source and target, whether an edge is forbidden (-1), free (0) or required (1).
    peak_windows: by source, target and window, where the correlograms leave room for a response.
        A fit takes these from a short run of the model's first part. By default, everywhere.
    """

    background: Background
    rules: np.ndarray
    processes: list[str]
    documents: list[str]
    peak_windows: np.ndarray | None = None

    @property
    def streams(self) -> Streams:
        return self.background.streams

    @property
    def correlograms(self) -> CrossCorrelograms:
        """The cross-correlogram of every pair."""
        return self.peak_library.correlograms

    @cached_property
    def peak_library(self) -> PeakLibrary:
        """The shapes of a peak, and the kinds of common input."""
        return PeakLibrary(CrossCorrelograms(self.streams))

    def with_drive(self, *scales: int) -> "RateData":
        """The same data, for a hidden drive whose knots lie so many longest delays apart.

        Example:
            data = data.with_drive(1, 8, 64)
        """
        if not scales or any(int(scale) != scale or scale < 1 for scale in scales):
            raise ValueError("The drive's time scales must be whole numbers, from 1.")
        known = self.background.known[:-1]
        return self.replaced(background=Background(self.streams, known, tuple(map(int, scales))))

    def replaced(self, **fields: Any) -> "RateData":
        """A copy with other fields, but the same events."""
        copy = replace(self, **fields)
        vars(copy)["peak_library"] = self.peak_library  # It is slow to make again.
        return copy

    @cached_property
    def open(self) -> np.ndarray:
        """By source, target and window, where an edge may have a response."""
        in_turn = self.streams.open[:, :, : self.windows]
        return in_turn if self.peak_windows is None else in_turn & self.peak_windows

    @property
    def candidates(self) -> np.ndarray:
        """By source and target, whether there is room for an edge that raises a rate."""
        return self.open.any(axis=2)

    @property
    def coords(self) -> dict[str, Any]:
        tick, names = self.streams.tick, []
        for _, until, across in self.streams.windows:
            names.append(f"to {until * tick:g}" + " across" * across)
        return {
            **dict.fromkeys(("process", "source", "target"), self.processes),
            "pair": np.arange(len(self.processes) * (len(self.processes) - 1) // 2),
            "document": self.documents,
            "driver": self.background.labels,
            "window": names[: self.streams.edge_windows],
            "own_window": [names[window] for window in self.streams.own_windows],
        }

    @property
    def even_split(self) -> Floats:
        """Each process's mean rate, shared evenly among the drivers: a column."""
        streams = self.streams
        counts = np.maximum(np.diff(streams.first), 1)[:, None]
        return counts / (streams.spans.sum() * streams.tick * self.background.drivers)

    @property
    def windows(self) -> int:
        return self.streams.edge_windows

    @property
    def knots(self) -> Integers:
        """How many knots of the drive each gain is the mean of."""
        return self.background.knots

    @property
    def scale(self) -> Integers:
        """Which of the drive's time scales each gain belongs to, from the shortest."""
        return self.background.driver[: self.knots.size]

    def repeats(self, burst: Floats) -> Floats:
        """By process, the events of its own that one sets off under these bursts."""
        return burst @ self.streams.fan_out[self.streams.own_windows]

    def pair(self, source: str, target: str) -> np.ndarray:
        """True for that edge alone."""
        names = np.array(self.processes)
        if missing := {str(source), str(target)} - set(self.processes):
            raise ValueError(f"There is no process {min(missing)!r}.")
        return np.outer(names == str(source), names == str(target))

    @cached_property
    def observed(self) -> Floats:
        """Rows of (process, document, tick). Rows of -1 leave room for a larger replicate.

        They are floats, since PyMC would cut whole numbers to 32 bits.
        """
        streams = self.streams
        rows = np.full((2 * streams.time.size + 1000, 3), -1.0)
        rows[: streams.time.size] = np.column_stack(
            [streams.process, streams.document, streams.time]
        )
        return rows
