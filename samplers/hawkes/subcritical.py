"""Keep the branching matrix subcritical while its entries change one at a time.

`cascades` is the inverse of the identity less that matrix. A model with no such restriction passes
an empty one, which allows everything.
"""

import numpy as np
from numpy.typing import NDArray

from stretto.models.compiled import compiled


@compiled()
def allows(cascades: NDArray, i: int, j: int, change: float) -> bool:
    """Whether the entry from i to j may gain so much, by the matrix determinant lemma."""
    return cascades.size == 0 or change * cascades[j, i] < 1


@compiled(fastmath=True)
def apply(cascades: NDArray, i: int, j: int, change: float) -> None:
    """Bring `cascades` up to date with that change, by the Sherman-Morrison formula."""
    if cascades.size and change:
        row = cascades[j] * (change / (1 - change * cascades[j, i]))
        for a in range(len(cascades)):
            reaching = cascades[a, i]
            for b in range(row.size if abs(reaching) > 1e-14 else 0):
                cascades[a, b] += reaching * row[b]


@compiled()
def in_turn(cascades: NDArray, links: NDArray, changes: NDArray) -> NDArray:
    """Make each link's change if it is allowed after those before it. Returns which were."""
    made = np.zeros(len(links), np.bool_)
    for link in range(len(links)):
        made[link] = allows(cascades, links[link, 0], links[link, 1], changes[link])
        if made[link]:
            apply(cascades, links[link, 0], links[link, 1], changes[link])
    return made
