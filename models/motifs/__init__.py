"""Temporal motifs: the model, its distributions and its data."""

from .counts import count_occurrences
from .data import MotifData
from .distributions import LogDirichlet, MotifSeating, OccurrenceSeating, Starts, TimedWords
from .lag_shapes import early_lags
from .parts import timed_events

__all__ = [
    "LogDirichlet",
    "MotifData",
    "MotifSeating",
    "OccurrenceSeating",
    "Starts",
    "TimedWords",
    "count_occurrences",
    "early_lags",
    "timed_events",
]
