"""`read_events`: from any source to binned events."""

import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from stretto.data.durations import Duration, as_fraction, format_duration, has_unit, parse_duration
from stretto.data.events import Events, Integers
from stretto.errors import StrettoError

from .binning import bin_times
from .cells import in_natural_order, lookalikes, tidy_label
from .epochs import read_epochs, within
from .parts import Part
from .pooling import pooled, with_labels_of
from .quantiles import quantile_words
from .rows import ONLY_WORD, Labelled, Rows, rows_of
from .sources import pieces_of
from .table import Options, check_size
from .times import Times, could_be_serial_dates

OFFSETS_DIFFER = "the UTC offsets differ, so times are given in UTC"
_DEFAULT_LEVELS, _MOST_LEVELS = 5, 1000
# Beyond this, a few rows with large counts would take the memory of many.
_EVENTS_A_ROW, _FEW_EVENTS = 4, 2_000_000


def read_events(
    source: Any,
    *,
    bin: Duration | None = None,
    length: Duration | None = None,
    max_delay: Duration | None = None,
    like: Events | None = None,
    epochs: Any = None,
    with_process: bool = False,
    time: str | None = None,
    word: str | None = None,
    document: str | None = None,
    count: str | None = None,
    process: str | None = None,
    columns: str | Sequence[str] | None = None,
    wide: bool = False,
    levels: int | None = None,
    values: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
) -> Events:
    """Read timed events and put them into bins.

    Args:
        source: A file (CSV, TSV, Parquet, .tdoc, JSON), a Parquet folder, a DataFrame, a
            words-by-time count matrix, or a list or dict with one array of times for each word.
            A list or dict of files, DataFrames or matrices is several documents.
        bin: The width of a time step, such as 0.2, "1/30" or "5min". By default 1 for whole
            numbers, else the grid that the times lie on, else about `length / 30`.
        length, max_delay: The longest duration of interest, which guides the default bin.
        like: Events whose bin, cut points and order of labels to use. New labels come last.
        epochs: The time that was observed: a table with `start`, `end` and optionally `document`,
            pairs of times, or an `IntervalSet`. Events outside are left out.
        with_process: Whether events belong to processes, as influence needs.
        time, word, document, count, process: The columns' names, if not these.
        columns: Names for the columns of a source without a header.
        wide: Each row is a time. Each column is a process's measurements if `with_process` or
            `levels` is given, and otherwise a word's counts.
        levels: Into how many quantile words measurements are cut; 5 by default.
        values: Keep measurements as they are, in `Events.value`, with each bin's mean.
        separator, decimal, encoding: How a text file is written, where it does not show.
        date_format: "day-first", "month-first", "serial", "number" or a `strptime` pattern.
        timezone: The zone of timestamps that name none, and of the results.
    """
    roles = {"time": time, "word": word, "document": document, "count": count, "process": process}
    if isinstance(columns, str):
        columns = columns.split(",")
    if like is not None:
        with_process, values = like.processes is not None, like.value is not None
        wide = wide or values or like.cuts is not None
        levels = len(like.words) if like.cuts is not None and len(like.words) > 1 else None
    options = Options(
        names={role: str(name) for role, name in roles.items() if name is not None},
        with_process=with_process or values or levels is not None or process is not None,
        columns=None if columns is None else tuple(name.strip() for name in columns),
        wide=wide,
        separator=separator,
        decimal=decimal,
        date_format=date_format,
        timezone=timezone,
        encoding=encoding,
        values=values,
        needs_word=like is not None and like.words.tolist() != [ONLY_WORD],
    )
    given = {"length": length, "max-delay": max_delay}
    reach = {name: duration for name, duration in given.items() if duration is not None}
    events = source
    if not isinstance(source, Events):
        _check_options(options, levels)
        for name, duration in (reach if bin is None else {"bin": bin} | reach).items():
            parse_duration(duration, name, timestamps=False)  # Before a long read.
        events = binned(source, options, bin, next(iter(reach.items()), None), levels, like)
    _check_agreement(events, bin, reach, with_process and like is None, values)
    if like is not None:
        events = with_labels_of(like, events)
    if epochs is not None:
        events = within(events, read_epochs(epochs, options), one_of_many=isinstance(source, Part))
    return events


def binned(
    source: Any,
    options: Options,
    bin: Duration | None = None,
    reach: tuple[str, Any] | None = None,
    levels: int | None = None,
    like: Events | None = None,
) -> Events:
    """`reach` is the name and value of a duration that guides the default bin."""
    parts = _read_rows(source, options)
    notes = []
    if unused := list(dict.fromkeys(name for rows in parts for name in rows.unused)):
        notes.append("columns not used: " + ", ".join(map(repr, unused[:8])))
    times = _joined_times([rows.times for rows in parts], like)
    values = np.concatenate([rows.values for rows in parts])
    row = np.concatenate([rows.row for rows in parts])
    if times.offsets_differ:
        notes.append(OFFSETS_DIFFER)
    codes, labels = {}, {}
    for role in list(parts[0].labels):
        codes[role], labels[role] = _joined_labels([rows.labels.pop(role) for rows in parts])
        if alike := lookalikes(labels[role].tolist()):
            notes.append(f"{alike[0]!r} and {alike[1]!r} are kept apart")
            warnings.warn(f"{notes[-1]}. If they are one {role}, spell them alike.", stacklevel=2)
    del parts
    if not times.timestamps and any(has_unit(d) for d in (bin, reach and reach[1]) if d):
        _check_seconds(times, options)
        notes.append("times are taken as seconds")
    cuts, value, measured = None, None, "word" not in codes
    if options.values:
        codes["word"], labels["word"], value = np.zeros_like(row), pd.Index(["value"]), values
    elif measured:
        known = (like.cuts if like else None) or {}
        codes["word"], cuts = quantile_words(
            values, codes["process"], labels["process"], levels or _DEFAULT_LEVELS, known
        )
        most = max(map(len, cuts.values())) + 1
        labels["word"] = pd.Index([f"q{level + 1}" for level in range(most)])
    if measured:
        values = np.isfinite(values)
        if not values.all():
            notes.append(f"missing values: {np.count_nonzero(~values):,}")
    check_size(values.sum(), "The input")
    if not values.any():
        raise StrettoError("The input holds no events: every count is 0 or every cell is empty.")

    width: Fraction | None = as_fraction(like.width) if like else None
    if like is None and bin is not None:
        width = parse_duration(bin, "bin", times.timestamps)
    longest = reach and parse_duration(reach[1], reach[0], times.timestamps)
    bins, offset, width = bin_times(times, width, longest, options.wide)
    origins = np.full(len(labels["document"]), np.iinfo(np.int64).max)
    np.minimum.at(origins, codes["document"], bins)
    bins -= origins[codes["document"]]
    spans = np.zeros_like(origins)
    np.maximum.at(spans, codes["document"], bins + 1)
    count = values.astype(np.int64)
    one_by_one = not measured and count.sum() <= _EVENTS_A_ROW * len(count) + _FEW_EVENTS
    events = Events(
        document=codes["document"],
        bin=bins,
        word=codes["word"],
        process=codes.get("process"),
        count=count,
        documents=labels["document"],
        words=labels["word"],
        processes=labels.get("process"),
        spans=spans,
        origins=origins,
        width=int(width) if width.denominator == 1 else float(width),
        timestamps=times.timestamps,
        timezone=times.timezone,
        cuts=cuts,
        notes=tuple(notes),
        row=row.repeat(count) if one_by_one else None,
        offset=offset.repeat(count) if one_by_one else None,
        value=value,
    )
    del codes, bins, values, times, row, offset
    return pooled(events)


def _check_options(options: Options, levels: int | None) -> None:
    if levels is not None and not options.wide:
        raise StrettoError("--levels cuts the columns of a wide table: add --wide.")
    if options.values and not options.wide:
        raise StrettoError("Values are read from a table with a column each: add --wide.")
    if options.values and levels is not None:
        raise StrettoError("--levels cuts measurements into words, so it cannot go with values.")
    if levels is not None and levels not in range(2, _MOST_LEVELS + 1):
        raise StrettoError(f"--levels must be from 2 to {_MOST_LEVELS}, not {levels}.")
    if options.decimal not in (None, ".", ","):
        raise StrettoError(f"--decimal must be . or , and not {options.decimal!r}.")
    named = (None, "day-first", "month-first", "serial", "number")
    if options.date_format not in named and "%" not in str(options.date_format):
        raise StrettoError(
            "--date-format must be day-first, month-first, serial, number or a pattern like "
            "%d.%m.%Y."
        )
    try:
        pd.Timestamp(0, tz=options.timezone)
    except (LookupError, ValueError, TypeError, OSError):
        raise StrettoError(
            f"--timezone {options.timezone} is not known: write it like Europe/Berlin or +01:00."
        ) from None


def _check_seconds(times: Times, options: Options) -> None:
    if not options.date_format and could_be_serial_dates(times.values):
        raise StrettoError(
            f"Times such as {times.values[0]} may be seconds or a spreadsheet's serial dates: give "
            "--date-format number or --date-format serial."
        )
    if np.abs(times.values).max() > 1e11:  # As seconds since 1970, past the year 5000.
        raise StrettoError(
            f"Times such as {times.values[0]} do not look like seconds: give --bin and --length "
            "in the column's own unit, without s or ms (--bin 1000 for a second of milliseconds)."
        )


def _read_rows(source: Any, options: Options) -> list[Rows]:
    parts, total = [], 0
    for table, name, prefixed in pieces_of(source, options):
        rows = rows_of(table, options)
        check_size(total := total + len(rows.values), "The input")
        if "document" not in rows.labels:
            rows.labels["document"] = np.zeros(len(rows.values), dtype=np.intp), [tidy_label(name)]
        elif prefixed:
            codes, found = rows.labels["document"]
            rows.labels["document"] = codes, [f"{name}/{label}" for label in found]
        parts.append(rows)
    if not parts:
        raise StrettoError("The input holds no events.")
    return parts


def _joined_times(parts: list[Times], like: Events | None) -> Times:
    if len({(times.timestamps, times.timezone is None) for times in parts}) > 1:
        raise StrettoError(
            "The documents keep time in different ways: all need numbers, or all timestamps "
            "(with --timezone if only some name a zone)."
        )
    zones = {times.timezone for times in parts}
    differ = len(zones) > 1 or any(times.offsets_differ for times in parts)
    zone = zones.pop() if len(zones) == 1 else "UTC"
    if zone and like and like.timezone:
        zone, differ = like.timezone, False
    values = np.concatenate([times.values for times in parts])
    return Times(values, parts[0].timestamps, zone, differ)


def _joined_labels(parts: list[Labelled]) -> tuple[Integers, pd.Index]:
    ordered = in_natural_order([label for _, found in parts for label in found])
    position = {str(label): index for index, label in enumerate(ordered)}
    codes = [np.array([position[str(label)] for label in found])[at] for at, found in parts]
    return np.concatenate(codes), pd.Index(ordered)


def _check_agreement(
    events: Events, bin: Duration | None, reach: dict[str, Any], with_process: bool, values: bool
) -> None:
    width = as_fraction(events.width)
    shown = format_duration(width, events.timestamps)
    if bin is not None and parse_duration(bin, "bin", events.timestamps) != width:
        raise StrettoError(f"The bin is already fixed at {shown}, so it cannot be {bin}.")
    if with_process and events.processes is None:
        raise StrettoError("These events have no processes: read them with with_process=True.")
    if values and events.value is None:
        raise StrettoError("These events hold no values: read them with wide=True, values=True.")
    for name, duration in reach.items():
        if (bins := events.bins_in(duration, name)) > 2 * events.spans.max():
            raise StrettoError(
                f"--{name} {duration} is {bins:,} bins of {shown}, but the longest document has "
                f"only {events.spans.max():,}: lower --{name}, or check its unit."
            )
