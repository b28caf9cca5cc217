"""Each motif's own quantities in every draw, by whose R-hat and ESS it is judged."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import entr

from .draw import Draw
from .support import FoundMotif

# As in the sampler's `by_slot`. The last two describe the table.
QUANTITIES = "motif_occurrences", "motif_size", "motif_lag_spread", "motif_word_entropy"


def motif_series(
    reported: Sequence[FoundMotif], draws: Sequence[Sequence[Draw]], by_slot: NDArray | None
) -> xr.Dataset:
    """From `by_slot`, chain by draw by slot by quantity, or else from the kept draws.

    A chain without the motif holds zeros.
    """
    slots = [_usual_slots(one, draws) for one in reported]
    if by_slot is not None and np.max(slots, initial=0) < by_slot.shape[2]:
        chains = np.arange(len(draws))
        values = [by_slot[chains, :, own] * (own >= 0)[:, None, None] for own in slots]
        shape = by_slot.shape[:2]
    else:
        values, shape = (
            [_in_kept_draws(one, draws) for one in reported],
            (len(draws), len(draws[0])),
        )
    columns = np.reshape(values, (len(reported), *shape, len(QUANTITIES))).transpose(3, 1, 2, 0)
    variables = {
        name: (("chain", "draw", "motif"), c) for name, c in zip(QUANTITIES, columns, strict=True)
    }
    return xr.Dataset(variables, {"motif": np.arange(1, len(reported) + 1)})


def _usual_slots(one: FoundMotif, draws: Sequence[Sequence[Draw]]) -> NDArray:
    held: list[list[int]] = [[] for _ in draws]
    for sighting in one.motif.sightings:
        held[sighting.chain].append(draws[sighting.chain][sighting.draw].slots[sighting.motif])
    return np.array([np.bincount(slots).argmax() if slots else -1 for slots in held])


def _in_kept_draws(one: FoundMotif, draws: Sequence[Sequence[Draw]]) -> NDArray:
    values = np.zeros((len(draws), len(draws[0]), len(QUANTITIES)))
    for (c, d, k, *_), seen in zip(one.motif.sightings, one.seen, strict=True):
        draw = draws[c][d]
        events = np.flatnonzero(np.append(draw.motif == k, False)[draw.seat])
        if events.size and seen.events.size:
            lags = draw.data.time[events] - draw.start[draw.seat[events]]
            entropy = entr(np.bincount(draw.data.word[events]) / events.size).sum()
            values[c, d] = seen.events.size, seen.events.mean(), lags.std(), entropy
    return values
