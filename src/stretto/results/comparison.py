"""Comparing fits by how well they predict held-out events."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stretto.errors import StrettoError

if TYPE_CHECKING:
    from stretto.results.fit import Fit

BLOCKS = 20


def block_of(spans: np.ndarray, document: np.ndarray, bin: np.ndarray) -> np.ndarray:
    """Which of `BLOCKS` equal stretches of the documents, laid end to end, holds each bin."""
    position = (np.cumsum(spans) - spans)[document] + np.clip(bin, 0, spans[document] - 1)
    return np.minimum(position / spans.sum() * BLOCKS, BLOCKS - 1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Score:
    """Log predictive probability of held-out events, in nats, summed in each of `BLOCKS` blocks.

    `baseline` is that of the model with no motif, or no edge. Blocks come from `block_of`, so they
    are the same for every fit, and are long enough to count as independent.
    """

    fitted: np.ndarray
    baseline: np.ndarray
    events: int

    @property
    def gain(self) -> float:
        return float(np.sum(self.fitted - self.baseline))

    @property
    def gain_se(self) -> float:
        return _standard_error(self.fitted - self.baseline)

    def __repr__(self) -> str:
        return (
            f"Log score {self.fitted.sum():.1f} on {self.events:,} held-out events: "
            f"{self.gain:+.1f} ± {self.gain_se:.1f} against the baseline"
        )


def _standard_error(blocks: np.ndarray) -> float:
    return float(np.sqrt(len(blocks) * np.var(blocks, ddof=1)))


def compare(fits: Mapping[str, "Fit"], held_out: Any) -> pd.DataFrame:
    """Rank named fits by their log predictive score on events that none was fitted to.

    `gain` is the score above the no-motif or no-edge baseline, and `behind_best` the distance
    from the first row. Each has a standard error, paired over blocks of time.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise StrettoError('compare needs named fits, such as {"short": fit, "long": other}.')
    if len({fit.kind for fit in fits.values()}) > 1:
        raise StrettoError("Motif fits and influence fits predict different things: compare apart.")
    if len({fit.events.width for fit in fits.values()}) > 1:
        raise StrettoError("Scores at different bin widths are not comparable: use one bin.")
    scores = {name: fit.score(held_out) for name, fit in fits.items()}
    if len({score.events for score in scores.values()}) > 1:
        raise StrettoError("These fits know different words, so they score different events.")
    best = max(scores.values(), key=lambda score: score.fitted.sum())
    rows = {
        name: {
            "log_score": score.fitted.sum(),
            "baseline": score.baseline.sum(),
            "gain": score.gain,
            "gain_se": score.gain_se,
            "behind_best": np.sum(best.fitted - score.fitted),
            "behind_best_se": _standard_error(best.fitted - score.fitted),
            "trusted": fits[name].verdict.trusted,
        }
        for name, score in scores.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("fit")
    return table.sort_values("behind_best", kind="stable")
