"""How sharply a motif's words line up in blocks of time, as observed and when shifted apart."""

import numpy as np
from numpy.typing import NDArray

from stretto.models.compiled import compiled


@compiled(error_model="numpy", nogil=True)
def coincidences(
    activity: NDArray[np.float64],  # block by word by bin
    widths: NDArray[np.int64],  # by block: its bins
    table: NDArray[np.float64],  # word by lag
    shifts: NDArray[np.int64],  # block by replicate by word
    matched: NDArray[np.float64],  # scratch: word by twice the bins
    total: NDArray[np.float64],  # scratch: by bin
    energy: NDArray[np.float64],  # out: block by replicate
) -> None:
    """The energy of the matched filter, with each word shifted circularly inside each block.

    A word's products with itself do not change under its shift, so only cross-word terms vary.
    """
    for b, width in enumerate(widths):
        for w in range(table.shape[0]):
            for start in range(2 * width):
                matched[w, start] = 0.0
            for t in range(width):
                if activity[b, w, t]:
                    for lag in range(table.shape[1]):
                        start = (t - lag) % width
                        matched[w, start] += activity[b, w, t] * table[w, lag]
                        matched[w, start + width] = matched[w, start]
        for r in range(shifts.shape[1]):
            for start in range(width):
                total[start] = 0.0
            for w in range(table.shape[0]):
                row = matched[w, shifts[b, r, w] :]
                for start in range(width):
                    total[start] += row[start]
            squares = 0.0
            for start in range(width):
                squares += total[start] ** 2
            energy[b, r] = squares
