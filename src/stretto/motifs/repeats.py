"""Which events merely repeat their word, as in a burst.

Without this, one word's burst would count as many pieces of evidence for a motif.
"""

import numpy as np
from numpy.typing import NDArray

GAPS = np.geomspace(1 / 64, 4, 5)  # between two events of a word, in mean gaps between any two


def repeat_odds(time: NDArray, word: NDArray, span: float) -> NDArray:
    """For each event, the odds that it is a repeat. Times are sorted.

    How much likelier a word is soon after its last event is learned from all words together.
    """
    n, order = max(time.size, 1), np.argsort(word, kind="stable")
    again = word[order][1:] == word[order][:-1]
    earlier, later = order[:-1][again], order[1:][again]
    expected, passed, odds = np.bincount(word)[word[earlier]] / n, earlier + 1, np.zeros(time.size)
    for gap in GAPS * span / n:
        # Each event of any word, in this class of gaps, is a chance for the word to repeat.
        reach = np.minimum(np.searchsorted(time, time[earlier] + gap, "right"), later + 1)
        hit = (passed <= later) & (later < reach)
        chances = reach - passed
        repeats, others = max(hit.sum() - chances @ expected, 0), chances.sum() - hit.sum()
        odds[later[hit]], passed = repeats / (others + 1) / expected[hit], reach
    return odds
