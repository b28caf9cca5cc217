"""Durations as users give them (6, 0.2, "1/30", "90s", a timedelta), as exact fractions."""

import math
import re
from datetime import timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from stretto.data.extras import is_a
from stretto.errors import StrettoError

type Duration = float | str | Fraction | timedelta | np.timedelta64

DAY = 86_400
_SECONDS_IN = {
    name: Fraction(seconds)
    for names, seconds in {
        "ns nanosecond nanoseconds": "1e-9",
        "us µs microsecond microseconds": "1e-6",
        "ms millisecond milliseconds": "1e-3",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
        "w week weeks": "604800",
    }.items()
    for name in names.split()
}
_WRITTEN = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d{1,2})?)(?:/([\d.]+))?\s*([^\W\d]*)")
_TIMEDELTA = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")  # As it prints.


def as_fraction(number: float) -> Fraction:
    """The simple fraction that a float stands for: 1/30 for 0.03333333333333333."""
    simple = Fraction(number).limit_denominator(10**7)
    return simple if math.isclose(simple, number, rel_tol=4e-16) else Fraction(str(number))


def parse_duration(value: Duration, name: str, timestamps: bool) -> Fraction:
    """A positive duration, in seconds if it has a unit. Errors call it `--name`.

    Plain numbers in a time column count as seconds where a duration has a unit.
    """
    written = _WRITTEN.fullmatch(_spelled(value))
    try:
        number, divisor, unit = written.groups() if written else ("", "", "")
        duration = Fraction(number) / Fraction(divisor or 1)
        # "1M" is a month to many users, so it is not taken for a minute.
        duration *= _SECONDS_IN[unit if unit == "M" else unit.lower() or "s"]
    except (ValueError, ZeroDivisionError, KeyError):
        raise StrettoError(
            f"--{name} {value} is not a duration: write a number such as 6, 0.2 or 1/30, "
            "with or without one of the units us, ms, s, min, h, d, w."
        ) from None
    if duration <= 0:
        raise StrettoError(f"--{name} must be greater than 0, not {value}.")
    if timestamps and not unit:
        raise StrettoError(
            f"--{name} {value} needs a unit, since the times are timestamps: "
            f"write {value}s, {value}min, {value}h or {value}d."
        )
    return as_fraction(float(duration))


def has_unit(value: Duration) -> bool:
    return _spelled(value)[-1:].isalpha()


def in_seconds(value: Any) -> Any:
    """A quantity of time, such as neo's, as plain seconds. Anything else as it is."""
    if not is_a(value, "quantities", "Quantity"):
        return value
    try:
        return value.magnitude.astype(float) * float(value.units.rescale("s"))
    except ValueError:
        raise StrettoError(f"{value.dimensionality} is not a unit of time.") from None


def _spelled(value: Duration) -> str:
    if isinstance(value, timedelta | np.timedelta64):
        return f"{np.timedelta64(value, 'us').astype(np.int64)}us"
    if (seconds := in_seconds(value)) is not value:
        return f"{seconds}s"
    if clock := _TIMEDELTA.fullmatch(text := str(value).strip()):
        days, hours, minutes, rest = map(Fraction, clock.groups("0"))
        return f"{days * DAY + hours * 3600 + minutes * 60 + rest}s"
    return text


def format_duration(duration: Fraction, timestamps: bool) -> str:
    """A duration written so that `parse_duration` reads it back."""
    unit = "s" if timestamps else ""
    for larger in ("d", "h", "min") if timestamps else ():
        if duration % _SECONDS_IN[larger] == 0:
            return f"{duration // _SECONDS_IN[larger]}{larger}"
    decimal = f"{float(duration):.15g}"
    return (decimal if Fraction(decimal) == duration else str(duration)) + unit
