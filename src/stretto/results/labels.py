"""Users' labels, made short without making two of them the same."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Any

_PIECE = re.compile(r"(?:[^\W\d_]{1,12}|\d{1,12}|[\W_])[\W_]?")


def short_labels(labels: Iterable[Any], longest: int) -> dict[Any, str]:
    """Give all of a fit's words or processes, so that each is written alike everywhere.

    A long label keeps the pieces that fewest others share, and then their surroundings.
    """
    texts = {label: str(label) for label in labels}
    long = {label: _PIECE.findall(text) for label, text in texts.items() if len(text) > longest}
    shared = Counter(placed for pieces in long.values() for placed in enumerate(pieces))
    taken: Counter[str] = Counter()
    for label, pieces in long.items():
        text = _rarest(pieces, [shared[placed] for placed in enumerate(pieces)], longest)
        taken[text] += 1
        texts[label] = text + f" ({taken[text]})" * (taken[text] > 1)
    return texts


def _rarest(pieces: list[str], shared: list[int], longest: int) -> str:
    rarest, kept, text = shared.index(min(shared)), set(), ""
    for k in sorted(range(len(pieces)), key=lambda k: (shared[k], abs(k - rarest))):
        kept.add(k)
        runs = groupby(range(len(pieces)), kept.__contains__)
        longer = "".join("".join(pieces[i] for i in run) if own else "…" for own, run in runs)
        if text and len(longer) > longest:
            break
        text = longer
    return text
