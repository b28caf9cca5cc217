"""A matched filter for motifs played at other speeds or backwards, and a shuffle test of order.

Both ask only which word comes when, given the times of the events. So the background follows the
population's rate, and a burst of all words is no evidence.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp

from stretto.errors import StrettoError

from .fixed import FixedMotifs
from .summary.occurrences import LEAST_PROBABILITY, Extent

STEP = 2 ** (1 / 3)  # at most, between two speeds
LIMITS = 1e-3, 1e3
BLUR = 0.03  # of the length: for a speed between two steps, and a rendition that is not exact
MOST_OWN = 0.85  # of the events at any lag, that the motif is taken to explain
WEAKEST = 1.0  # nats
SHUFFLES = 199
MOST_SHUFFLED = 200  # events of one occurrence: a random sample of more


@dataclass(frozen=True)
class Speeds:
    """The stretches to try. A negative one is played backwards."""

    low: float
    high: float
    reverse: bool

    @classmethod
    def of(cls, stretch: Any, reverse: bool) -> "Speeds | None":
        """From "0.05:0.2", a pair of numbers, or one."""
        if stretch is None:
            return cls(1.0, 1.0, True) if reverse else None
        try:
            ends = [
                float(x)
                for x in (stretch.split(":") if isinstance(stretch, str) else np.ravel(stretch))
            ]
        except (TypeError, ValueError):
            ends = []
        if len(ends) not in (1, 2) or not LIMITS[0] <= ends[0] <= ends[-1] <= LIMITS[1]:
            raise StrettoError(
                f"--stretch {stretch} must be LOW:HIGH, such as 0.05:0.2, with LOW at most HIGH "
                f"and both from {LIMITS[0]:g} to {LIMITS[1]:g}."
            )
        return cls(ends[0], ends[-1], bool(reverse))

    @property
    def stretches(self) -> NDArray:
        steps = int(np.ceil(np.log(self.high / self.low) / np.log(STEP) - 1e-9))
        forward = np.geomspace(self.low, self.high, steps + 1)
        return np.append(forward, -forward) if self.reverse else forward


class Replays(NamedTuple):
    motif: NDArray
    middle: NDArray  # when it passes the middle of its extent
    stretch: NDArray  # negative if backwards
    events: NDArray
    probability: NDArray


@dataclass(frozen=True, eq=False)
class Filter:
    """For events at these sorted times, which are in bins and need not be whole."""

    fixed: FixedMotifs
    time: NDArray
    word: NDArray
    span: float  # that was observed

    def find(self, speeds: Speeds) -> Replays:
        """Each stretch of time goes to its best match, whose probability is against all rivals."""
        rows = [np.zeros((4, 0))]
        for k in range(self.fixed.onsets.size):
            for stretch in speeds.stretches:
                middle, score = self._scores(k, stretch)
                rows.append(np.array(np.broadcast_arrays(k, middle, stretch, score)))
        motif, middle, stretch, score = np.hstack(rows)
        motif, order = motif.astype(np.int64), np.argsort(middle, kind="stable")
        motif, middle, stretch, score = motif[order], middle[order], stretch[order], score[order]
        half = np.array([(e.end - e.onset) / 2 for e in self._extents])[motif] * np.abs(stretch)
        # The weight of a candidate, in a prior of one occurrence anywhere.
        weight = score + np.log(np.abs(stretch) / self.span / max(len(rows) - 1, 1))
        free, peaks, reach = np.ones(score.size, bool), [], 2 * half.max(initial=0)
        for best in np.argsort(-score, kind="stable"):
            if free[best]:
                near = np.arange(*np.searchsorted(middle, middle[best] + [-reach, reach + 1e-9]))
                near = near[
                    free[near] & (np.abs(middle[near] - middle[best]) < half[near] + half[best])
                ]
                free[near] = False
                own = logsumexp(weight[near[motif[near] == motif[best]]])
                peaks.append((best, own, logsumexp(weight[near])))
        index, own, rivals = np.reshape(peaks, (-1, 3)).T
        expected = 1.0
        for _ in range(20):  # EM for how many there are
            expected = 0.5 + np.exp(rivals - np.logaddexp(rivals, -np.log(expected))).sum()
        probability = np.exp(own - np.logaddexp(rivals, -np.log(expected)))
        kept = probability >= LEAST_PROBABILITY
        best = index[kept].astype(np.int64)
        events = [self._own_events(motif[i], middle[i], stretch[i]) for i in best]
        return Replays(
            motif[best], middle[best], stretch[best], np.array(events), probability[kept]
        )

    def order_p(
        self, k: int, middle: float, stretch: float, rivals: NDArray, rng: np.random.Generator
    ) -> float:
        """How often the span's words, shuffled among its times, match as well at any of the
        `rivals` stretches and at any start nearby."""
        extent = self._extents[k]
        half = abs(stretch) * (extent.end - extent.onset) / 2
        events = np.arange(*np.searchsorted(self.time, [middle - half, middle + half]))
        if events.size > MOST_SHUFFLED:
            events = rng.choice(events, MOST_SHUFFLED, replace=False)
        words, word = np.unique(self.word[events], return_inverse=True)
        shuffled = np.vstack([word, rng.permuted(np.tile(word, (SHUFFLES, 1)), axis=1)])
        slips = np.arange(-1, 2) if rivals.size == 1 else np.arange(-3, 4)
        best = np.full(len(shuffled), -np.inf)
        for rival in rivals:
            table = np.pad(self._log_ratios(k, rival)[words], ((0, 0), (1, 1)))
            lag = self._lags(k, self.time[events], middle, rival) + slips[:, None]
            scores = table[shuffled[:, None], np.clip(lag + 1, 0, table.shape[1] - 1)].sum(axis=2)
            best = np.maximum(best, scores.max(axis=1))
        return float(np.mean(best >= best[0] - 1e-9))

    @cached_property
    def _extents(self) -> list[Extent]:
        return self.fixed.extents

    @cached_property
    def _usual(self) -> NDArray:
        counts = (
            np.bincount(self.word, minlength=self.fixed.all_words.size) + 20 * self.fixed.all_words
        )
        return counts / counts.sum()

    @cached_property
    def _rates(self) -> NDArray:
        tables = self.fixed.phi[: self.fixed.onsets.size] * self.fixed.typical_sizes[:, None, None]
        return gaussian_filter1d(tables, BLUR * self.fixed.length, mode="constant")

    @cached_property
    def _known(self) -> dict[tuple[int, float], NDArray]:
        return {}

    def _log_ratios(self, k: int, stretch: float) -> NDArray:
        """Word by lag: the word's probability during an occurrence, against its usual one."""
        if (key := (k, round(abs(stretch), 2 if abs(stretch) > 0.4 else 6))) not in self._known:
            by_lag = self._rates[k].sum(axis=0) + 1e-300
            own = self._own_share(k, key[1])
            self._known[key] = np.log(
                1 - own + own * self._rates[k] / by_lag / self._usual[:, None]
            )
        return self._known[key]

    def _own_share(self, k: int, stretch: float) -> NDArray:
        by_lag = self._rates[k].sum(axis=0)
        return MOST_OWN * by_lag / (by_lag + abs(stretch) * self.time.size / self.span)

    def _lags(self, k: int, time: NDArray, middle: float, stretch: float) -> NDArray:
        extent = self._extents[k]
        return np.floor((extent.onset + extent.end) / 2 + (time - middle) / stretch).astype(
            np.int64
        )

    def _scores(self, k: int, stretch: float) -> tuple[NDArray, NDArray]:
        """The middles, one lag apart, at which the log likelihood ratio is worth a look."""
        table, length = self._log_ratios(k, stretch), self.fixed.length
        at_zero = self._lags(k, self.time, 0.0, stretch)
        places, place = np.unique(at_zero, return_inverse=True)
        # Silences are closed up, so that memory follows the events.
        closed = length + np.cumsum(np.minimum(np.diff(places, prepend=places[:1]), length))
        scores = np.zeros(closed.max(initial=0) + 1)
        for lag in range(length):
            scores[closed - lag] += np.bincount(place, table[self.word, lag], places.size)
        good = np.flatnonzero(scores > WEAKEST)
        after = np.searchsorted(closed, good)
        return (places[after] - closed[after] + good) * stretch, scores[good]

    def _own_events(self, k: int, middle: float, stretch: float) -> float:
        reach = abs(stretch) * self.fixed.length
        events = slice(*np.searchsorted(self.time, [middle - reach, middle + reach]))
        lag = self._lags(k, self.time[events], middle, stretch)
        inside = (lag >= 0) & (lag < self.fixed.length)
        ratio = np.exp(self._log_ratios(k, stretch)[self.word[events][inside], lag[inside]])
        return float(np.sum(1 - (1 - self._own_share(k, stretch)[lag[inside]]) / ratio))
