"""What a motif model is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

DEFAULT_SLOTS = 80
ECHO_SCALES = 4  # beside the echo within a bin
BURST_WIDTHS = 4


@dataclass(frozen=True)
class MotifData:
    """One row an event, sorted by document, time and word. All three count from 0."""

    document: NDArray[np.integer]
    time: NDArray[np.integer]
    word: NDArray[np.integer]
    spans: NDArray[np.integer]  # T_j, the bins in each document
    words: Sequence[Any]  # labels
    length: int  # L, the lags in a motif
    slots: int = DEFAULT_SLOTS  # storage for motifs; sampling stops if it runs out

    @property
    def shape(self) -> tuple[int, int]:
        """Of a motif: words by lags."""
        return len(self.words), self.length

    @property
    def starts(self) -> NDArray[np.integer]:
        """L_j, the number of possible starts in each document."""
        return self.spans + self.length - 1

    @property
    def observed(self) -> NDArray[np.int64]:
        return np.column_stack([self.word, self.time]).astype(np.int64)

    @property
    def coords(self) -> dict[str, Any]:
        return {
            "word": list(self.words),
            "lag": range(self.length),
            "slot": range(self.slots),
            "echo_scale": range(1 + ECHO_SCALES),
            "burst_width": range(BURST_WIDTHS),
            "field": ["word", "time"],
        }


def document_origins(spans: NDArray, length: int) -> NDArray[np.int64]:
    """Where each document's bin 0 lies on the common axis, on which no occurrence reaches two."""
    return np.cumsum(spans + length, dtype=np.int64) - spans
