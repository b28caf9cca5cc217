"""Join the occurrences that make up one episode.

A rendition that is slower than its motif, or whose words burst, is explained by several occurrences
a few bins apart. Where a motif's occurrences huddle far beyond chance, they count as one.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .occurrences import SEEN_SIZE, typical_size

BEYOND_CHANCE = 2.0  # times the pairs at a distance of one to three lengths
LEAST_PAIRS = 0.03  # more than that, for each occurrence


def episode_reach(seen: Sequence[tuple[NDArray, NDArray]], length: int) -> int:
    """The distance up to which occurrences huddle, from each draw's sorted starts and sizes."""
    least = SEEN_SIZE * typical_size(np.concatenate([sizes for _, sizes in seen]))
    pairs, n = np.zeros(3 * length + 1), 0
    for starts, sizes in seen:
        start = starts[sizes >= least]
        n += start.size
        for _, _, distance in _pairs(start, 3 * length):
            pairs += np.bincount(distance, minlength=pairs.size)
    huddled = pairs[: length // 2 + 1] > BEYOND_CHANCE * pairs[length:].mean() + LEAST_PAIRS * n
    # The first gap ends it: beyond lie renditions that follow one another.
    distances = np.append(0, np.flatnonzero(huddled))
    return int(distances[np.append(np.diff(distances) > max(1, length // 10), True).argmax()])


def episodes(start: NDArray, size: NDArray, reach: int) -> tuple[NDArray, NDArray]:
    """Each occurrence follows the densest one within reach. An episode starts at their mean."""
    if not reach:
        return start, size
    pairs, density = list(_pairs(start, reach)), size.astype(float)
    for earlier, later, distance in pairs:
        density[earlier] += size[later] * (1 - distance / (reach + 1))
        density[later] += size[earlier] * (1 - distance / (reach + 1))
    rank, leader = np.argsort(np.argsort(density, kind="stable")), np.arange(start.size)
    for earlier, later, _ in pairs:
        for one, other in [(earlier, later), (later, earlier)]:
            denser = rank[other] > rank[leader[one]]
            leader[one[denser]] = other[denser]
    while not np.array_equal(further := leader[leader], leader):
        leader = further
    leaders, episode = np.unique(leader, return_inverse=True)
    sizes = np.bincount(episode, size)
    offset = np.bincount(episode, size * (start - start[leader])) / sizes
    return start[leaders] + np.rint(offset).astype(np.int64), sizes


def _pairs(start: NDArray, reach: int) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
    """Positions and distances of sorted starts within reach: neighbours, next neighbours, ..."""
    for apart in range(1, start.size):
        earlier = np.flatnonzero(start[apart:] - start[:-apart] <= reach)
        if not earlier.size:
            return
        yield earlier, earlier + apart, start[earlier + apart] - start[earlier]
