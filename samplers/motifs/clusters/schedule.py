"""How often a sweep makes each move."""

from typing import NamedTuple, Self

import numpy as np


class Schedule(NamedTuple):
    """Among few events more is in doubt, and the tables cost more than the occurrences do.

    Among many, occurrences and tables fix each other firmly.
    """

    births: float  # tries for each window's worth of events
    splits: float  # likewise
    split_rounds: int
    visits: float  # to each occurrence
    shifts: float  # of each motif
    trades: float  # a factor on those between bumps
    background: float  # the chance of each move that looks at all events
    patience: float  # a factor on the sweeps of a trial in the search

    @classmethod
    def of(cls, n_events: int, held: bool = False) -> Self:
        """`held` tables cost nothing, so a sweep need not make the most of them."""
        n = max(n_events, 1)
        doubt = float(np.clip((22_000 / n) ** 2, 0.15, 2))
        cheapness = float(np.clip(16_000 / n, 1, 4))
        return cls(
            births=1.0 if held else max(cheapness, doubt),
            splits=1.0 if held else 2 * doubt,
            split_rounds=1 if held else round(cheapness),
            visits=doubt,
            shifts=doubt**2 / 2,
            trades=max(2 * doubt, 1.0),
            background=min(2 * doubt, 1.0),
            patience=min(cheapness, 2.0),
        )
