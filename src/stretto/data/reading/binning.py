"""Choosing the width of a bin, and putting times into bins aligned to its multiples."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from stretto.data.durations import DAY, as_fraction, format_duration
from stretto.errors import StrettoError

from .grid import Grid
from .times import Times

_MOST_BINS_IN_LENGTH, _USUAL_BINS_IN_LENGTH = 64, 30
_MICROSECONDS = 10**6
_LONGEST_SECONDS = 36_500 * DAY
_ROUND_SECONDS = (
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    10800,
    21600,
    43200,
)


def bin_times(
    times: Times, width: Fraction | None, length: Fraction | None, one_row_a_step: bool
) -> tuple[NDArray[np.int64], NDArray[np.float64], Fraction]:
    """Each time's bin from time 0, its offset in the bin, and the width, chosen if not given."""
    unit = _MICROSECONDS if times.timestamps else 1
    if not times.timestamps and np.abs(times.values).max() >= 2.0**62:
        raise StrettoError("The times are too large to count in bins: rescale the time column.")
    longest = _LONGEST_SECONDS if times.timestamps else 2**61
    for name, duration in (("--bin", width), ("The length or delay", length)):
        if duration and duration > longest:
            limit = format_duration(Fraction(longest), times.timestamps)
            raise StrettoError(f"{name} is past the limit of {limit}: lower it, or check its unit.")
    if times.timezone and width is None:
        # Daily times keep to the wall clock when it changes for the summer.
        step = Grid(times.by_wall_clock().values, True).step
        daily = step and step % (DAY * unit) == 0
        width = _default_width(times.by_wall_clock() if daily else times, length, one_row_a_step)
    if width is not None and width % DAY == 0:
        times = times.by_wall_clock()
    grid = Grid(times.values, times.timestamps)
    width = as_fraction(float(width or _default_width(times, length, one_row_a_step, grid)))
    step = width * unit
    first_bin, phase = divmod(grid.base, step)
    if grid.times[-1] / step > 1e14 or abs(first_bin) > 2**62 or (times.timestamps and step < 1):
        raise StrettoError(
            f"A bin of {format_duration(width, times.timestamps)} is too narrow for these times: "
            "raise --bin. The limits are 1e14 bins from first to last, and 1us for timestamps."
        )
    rounding = max(grid.shortfall(step), grid.shortfall(grid.step) if grid.step else 0)
    slack = rounding + min(grid.noise, float(step) / 4)
    position = grid.from_base(times.values) + float(phase)
    bins = np.floor((position + slack) / float(step))
    offset = np.clip(position / float(step) - bins, 0, np.nextafter(1, 0))
    return bins.astype(np.int64) + first_bin, offset, width


def _default_width(
    times: Times, length: Fraction | None, one_row_a_step: bool, grid: Grid | None = None
) -> Fraction:
    grid = grid or Grid(times.values, times.timestamps)
    if grid.whole:
        return (one_row_a_step and grid.step) or Fraction(1)
    step = grid.step and grid.step / (_MICROSECONDS if times.timestamps else 1)
    if length is None:
        if step == DAY and np.diff(grid.times).min() >= 28 * DAY * _MICROSECONDS:
            raise StrettoError(
                "The times are months or years apart, and those differ in length: "
                "number them 1, 2, 3, ... in the time column, or give --bin."
            )
        if step and grid.is_evident:
            return step
        example = "1s or 5min" if times.timestamps else "0.1 or 1/30"
        raise StrettoError(
            f"The times lie on no regular grid: give the width of a time step with --bin, "
            f"such as {example}."
        )
    if step and length / step <= _MOST_BINS_IN_LENGTH and (step <= length or grid.is_evident):
        return step
    return _round_width(length / _USUAL_BINS_IN_LENGTH, step, times.timestamps)


def _round_width(target: Fraction, step: Fraction | None, timestamps: bool) -> Fraction:
    """A round number near the target. Every bin holds equally many steps of a coarse grid."""
    unit = DAY if timestamps and target > DAY * 0.7 else 1
    decade = Fraction(10) ** math.floor(math.log10(target / unit))
    widths = [digit * decade * unit for digit in (1, 2, 5, 10)]
    if timestamps and target > 1:
        widths = [w for w in widths if w % DAY == 0] if unit == DAY else []
        widths = widths or [Fraction(seconds) for seconds in _ROUND_SECONDS]
    if step and 1 < target / step < 50:
        widths = [width for width in widths if width % step == 0 and 0.6 < width / target < 1.6]
        widths = widths or [round(target / step) * step]
    return min(widths, key=lambda width: abs(math.log(width / target)))
