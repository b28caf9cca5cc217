"""Known drivers of the rates, which are constant over pieces of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Covariates:
    """Ticks count the bins of all documents end to end. Every document begins a piece."""

    names: Sequence[str]
    values: NDArray[np.float64]  # the distinct rows, by covariate, less their means over time
    spread: NDArray[np.float64]  # by covariate: its standard deviation over time
    begins: NDArray[np.int64]  # by piece: its first tick
    rows: NDArray[np.int64]  # by piece: its row of `values`

    @classmethod
    def of(cls, names: Sequence[str], by_tick: NDArray, spans: NDArray) -> Self:
        """From a row of values for every tick."""
        changes = np.append(True, np.diff(by_tick, axis=0).any(axis=1))
        changes[np.cumsum(spans)[:-1]] = True
        values, rows = np.unique(by_tick[changes], axis=0, return_inverse=True)
        centred = values - by_tick.mean(axis=0)
        return cls(list(names), centred, by_tick.std(axis=0), np.flatnonzero(changes), rows.ravel())

    @classmethod
    def none(cls, spans: NDArray) -> Self:
        begins = np.cumsum(spans, dtype=np.int64) - spans
        return cls([], np.zeros((1, 0)), np.zeros(0), begins, 0 * begins)

    def row_at(self, tick: NDArray) -> NDArray[np.int64]:
        return self.rows[np.searchsorted(self.begins, tick, "right") - 1]

    def gains(self, effect: NDArray) -> NDArray[np.float64]:
        """exp(effect · values) by row, for each vector of effects, with a largest value of 1."""
        logs = effect @ self.values.T
        return np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), -200))
