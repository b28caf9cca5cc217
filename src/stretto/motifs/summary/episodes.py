"""Join the occurrences that make up one episode.

A rendition that is slower than its motif, or whose words burst, is explained by several occurrences
a few bins apart. Where a motif's occurrences huddle far beyond chance, they count as one.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stretto.models.motifs.huddles import close_pairs, huddled_distances, typical_size

from .occurrences import SEEN_SIZE


def episode_reach(seen: Sequence[tuple[NDArray, NDArray]], length: int) -> int:
    """The distance up to which occurrences huddle, from each draw's sorted starts and sizes."""
    least = SEEN_SIZE * typical_size(np.concatenate([sizes for _, sizes in seen]))
    huddled = huddled_distances((starts[sizes >= least] for starts, sizes in seen), length)
    # The first gap ends it: beyond lie renditions that follow one another.
    distances = np.append(0, huddled[huddled <= length // 2])
    return int(distances[np.append(np.diff(distances) > max(1, length // 10), True).argmax()])


def episodes(start: NDArray, size: NDArray, reach: int) -> tuple[NDArray, NDArray]:
    """Each occurrence follows the densest one within reach. An episode starts at their mean."""
    if not reach:
        return start, size
    pairs, density = list(close_pairs(start, reach)), size.astype(float)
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
