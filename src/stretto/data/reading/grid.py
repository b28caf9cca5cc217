"""The regular grid, if any, that times were recorded on, seen through their rounding."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BY_CHANCE = 1e-6


class Grid:
    """The distinct times, measured from a whole-number base so that floats lose nothing."""

    def __init__(self, values: NDArray[Any], timestamps: bool) -> None:
        distinct = np.sort(values)  # np.unique hashes integers, which is ten times slower.
        distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
        self.base = math.floor(distinct[0])
        self.times = self.from_base(distinct)
        floats = values.dtype.kind == "f"
        largest = np.abs(distinct).max()
        # The error of floating point: of the input, of our arithmetic and of a running sum.
        self.noise = float(np.spacing(largest)) + 1e-11 * self.times[-1] if floats else 0.0
        self.noise += 4 * float(np.spacing(self.times[-1] + 1))
        self.whole = not timestamps and bool((distinct == np.rint(distinct)).all())
        self.resolution = Fraction(1)  # The last decimal place in use; 0 at full precision.
        self.roundings = [0.0]  # The steps to which the times may have been rounded.
        if timestamps:
            coarsest = max(step for step in (1, 1000, 10**6) if not (distinct % step).any())
            self.resolution = Fraction(coarsest)
            self.roundings = [coarsest if coarsest < 10**6 else 0]
        elif not self.whole:
            self.resolution = _last_place(distinct.astype(float), self.noise)
            # Times written to so many significant digits are coarsest where they are largest.
            sizes = np.abs(distinct[distinct != 0]).astype(float)
            scaled = sizes * 10 ** (np.floor(np.log10(largest)) - np.floor(np.log10(sizes)))
            coarse = max(self.resolution, _last_place(scaled, 10 * self.noise))
            self.roundings = sorted({float(self.resolution), float(coarse)})

    def from_base(self, values: NDArray[Any]) -> NDArray[np.float64]:
        exact = values.astype(float, copy=False) if values.dtype.kind == "f" else values
        return (exact - self.base).astype(float, copy=False)

    @cached_property
    def step(self) -> Fraction | None:
        """The coarsest step of which all gaps between times are multiples."""
        if len(self.times) < 2:
            return None
        gaps = np.diff(self.times)
        exact = Fraction(0)
        if self.resolution:
            ticks = np.rint(gaps / float(self.resolution)).astype(np.int64)
            exact = self.resolution * int(np.gcd.reduce(ticks))
        for rounding in self.roundings:
            error = rounding + 2 * self.noise
            real_gaps = gaps[gaps > error]
            for parts in range(1, 13 if len(real_gaps) else 0):
                step = self._step_near(real_gaps, parts, error)
                if step and step > exact:
                    return step
        return exact or None

    @property
    def is_evident(self) -> bool:
        """Whether the step says more than that times are written to so many decimals."""
        if self.step is None:
            return False
        crowded = np.median(np.diff(self.times)) <= 3 * self.step + self.noise
        return bool(crowded or (self.resolution / self.step) ** min(len(self.times), 50) < 1e-3)

    def shortfall(self, step: Fraction) -> float:
        """How far rounding left times below multiples of `step`, if they all lie on those."""
        if self.resolution and step % self.resolution == 0:
            return 0.0
        off = self._offsets(self.times + float(self.base % step), step)
        for rounding in self.roundings:
            # Enough times can show that they were cut short rather than rounded.
            allowed = rounding * (1 if len(off) >= 20 else 0.5) + self.noise
            if step >= 3 * rounding and np.abs(off).max() <= allowed:
                return max(0.0, -float(off.min()))
        return 0.0

    def _step_near(self, gaps: NDArray[np.float64], parts: int, error: float) -> Fraction | None:
        """Narrow `smallest gap / parts` down by ever longer distances, then try it on all times."""
        smallest = float(gaps.min())
        low, high = (smallest - error) / parts, (smallest + error) / parts
        if high < 3 * error or (1.5 * error / high) ** (len(gaps) - 2) > _BY_CHANCE:
            return None
        low = max(low, 3 * error)  # A finer grid could not be seen through the rounding.
        picks = np.unique(np.geomspace(1, len(self.times) - 1, 200).astype(int))
        for distance in np.union1d(gaps[:200], self.times[picks] - self.times[0]):
            fewest, most = math.ceil((distance - error) / high), (distance + error) // low
            if fewest > most:
                return None
            if fewest == most > 0:
                low, high = (
                    max(low, (distance - error) / most),
                    min(high, (distance + error) / most),
                )
        # A frame's duration is a simple fraction of a second, or of video's 1.001 s.
        second = Fraction(10**6 if self.resolution >= 1 else 1)
        units = (second, second * Fraction(1001, 1000))
        simple = [_simplest_between(Fraction(low) / u, Fraction(high) / u) for u in units]
        for _, step in sorted((s.denominator, s * u) for s, u in zip(simple, units, strict=True)):
            if np.ptp(self._offsets(self.times - self.times[0], step)) <= 1.5 * error:
                return step
        return None

    @staticmethod
    def _offsets(times: NDArray[np.float64], step: Fraction) -> NDArray[np.float64]:
        return times - np.rint(times / float(step)) * float(step)


def _last_place(values: NDArray[np.float64], noise: float) -> Fraction:
    for decimals in range(13):
        if 10.0**-decimals < 20 * noise:
            break
        parts = (values[:100], values)  # The first is enough to rule most places out.
        if all(np.abs(part - np.round(part, decimals)).max() <= noise for part in parts):
            return Fraction(1, 10**decimals)
    return Fraction(0)


def _simplest_between(low: Fraction, high: Fraction) -> Fraction:
    if math.ceil(low) <= high or low >= high:
        return Fraction(math.ceil(low))
    whole = math.floor(low)
    return whole + 1 / _simplest_between(1 / (high - whole), 1 / (low - whole))
