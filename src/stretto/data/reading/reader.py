"""`read_events`: from any source to binned events."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stretto.data.durations import Duration, as_fraction, format_duration, has_unit, parse_duration
from stretto.data.events import Events, Integers
from stretto.errors import StrettoError

from .binning import bin_times
from .cells import in_natural_order, lookalikes, tidy_label
from .quantiles import quantile_words
from .rows import Labelled, Rows, rows_of
from .sources import pieces_of
from .table import Options, check_size
from .times import Times, could_be_serial_dates

_DEFAULT_LEVELS, _MOST_LEVELS = 5, 1000


def read_events(
    source: Any,
    *,
    bin: Duration | None = None,
    length: Duration | None = None,
    like: Events | None = None,
    with_process: bool = False,
    time: str | None = None,
    word: str | None = None,
    document: str | None = None,
    count: str | None = None,
    process: str | None = None,
    columns: str | Sequence[str] | None = None,
    wide: bool = False,
    levels: int | None = None,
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
        length: The longest duration of interest, which guides the default bin.
        like: Events whose bin, cut points and order of labels to use. New labels come last.
        with_process: Whether events belong to processes, as influence needs.
        time, word, document, count, process: The columns' names, if not these.
        columns: Names for the columns of a source without a header.
        wide: Each row is a time. Each column is a process's measurements if `with_process` or
            `levels` is given, and otherwise a word's counts.
        levels: Into how many quantile words measurements are cut; 5 by default.
        separator, decimal, encoding: How a text file is written, where it does not show.
        date_format: "day-first", "month-first", "serial", "number" or a `strptime` pattern.
        timezone: The zone of timestamps that name none, and of the results.
    """
    if isinstance(source, Events):
        return _checked(source, bin, length, like, with_process)
    roles = {"time": time, "word": word, "document": document, "count": count, "process": process}
    if isinstance(columns, str):
        columns = columns.split(",")
    if like is not None:
        with_process, wide = like.processes is not None, wide or like.cuts is not None
        levels = len(like.words) if like.cuts is not None and len(like.words) > 1 else None
    options = Options(
        names={role: str(name) for role, name in roles.items() if name is not None},
        with_process=with_process or levels is not None or process is not None,
        columns=None if columns is None else tuple(name.strip() for name in columns),
        wide=wide,
        separator=separator,
        decimal=decimal,
        date_format=date_format,
        timezone=timezone,
        encoding=encoding,
    )
    _check_options(options, levels)
    for name, duration in (("bin", bin), ("length", length)):
        if duration is not None:  # Before a long read, as far as it can be known.
            parse_duration(duration, name, timestamps=False)

    parts = _read_rows(source, options)
    notes = []
    if unused := list(dict.fromkeys(name for rows in parts for name in rows.unused)):
        notes.append("columns not used: " + ", ".join(map(repr, unused[:8])))
    times = _joined_times([rows.times for rows in parts], like)
    values = np.concatenate([rows.values for rows in parts])
    codes, labels = {}, {}
    for role in list(parts[0].labels):
        codes[role], labels[role] = _joined_labels([rows.labels.pop(role) for rows in parts])
        if alike := lookalikes(labels[role].tolist()):
            notes.append(f"{alike[0]!r} and {alike[1]!r} are kept apart")
            warnings.warn(f"{notes[-1]}. If they are one {role}, spell them alike.", stacklevel=2)
    del parts
    if not times.timestamps and any(has_unit(d) for d in (bin, length) if d is not None):
        _check_seconds(times, options)
        notes.append("times are taken as seconds")
    cuts = None
    if "word" not in codes:
        known = (like.cuts if like else None) or {}
        codes["word"], cuts = quantile_words(
            values, codes["process"], labels["process"], levels or _DEFAULT_LEVELS, known
        )
        most = max(map(len, cuts.values())) + 1
        labels["word"] = pd.Index([f"q{level + 1}" for level in range(most)])
        values = np.isfinite(values)
        if not values.all():
            notes.append(f"missing values: {np.count_nonzero(~values):,}")
    check_size(values.sum(), "The input")
    if not values.any():
        raise StrettoError("The input holds no events: every count is 0 or every cell is empty.")

    width = None if bin is None else parse_duration(bin, "bin", times.timestamps)
    reach = None if length is None else parse_duration(length, "length", times.timestamps)
    bins, width = bin_times(times, as_fraction(like.width) if like else width, reach, wide)
    origins = np.full(len(labels["document"]), np.iinfo(np.int64).max)
    np.minimum.at(origins, codes["document"], bins)
    bins -= origins[codes["document"]]
    spans = np.zeros_like(origins)
    np.maximum.at(spans, codes["document"], bins + 1)
    events = Events(
        document=codes["document"],
        bin=bins,
        word=codes["word"],
        process=codes.get("process"),
        count=values.astype(np.int64),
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
    )
    del codes, bins, values, times
    return _checked(_pooled(events), bin, length, like, with_process)


def _check_options(options: Options, levels: int | None) -> None:
    if levels is not None and not options.wide:
        raise StrettoError("--levels cuts the columns of a wide table: add --wide.")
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
    zone = zones.pop() if len(zones) == 1 else "UTC"
    if zone and like and like.timezone:
        zone = like.timezone
    return Times(np.concatenate([times.values for times in parts]), parts[0].timestamps, zone)


def _joined_labels(parts: list[Labelled]) -> tuple[Integers, pd.Index]:
    ordered = in_natural_order([label for _, found in parts for label in found])
    position = {str(label): index for index, label in enumerate(ordered)}
    codes = [np.array([position[str(label)] for label in found])[at] for at, found in parts]
    return np.concatenate(codes), pd.Index(ordered)


def _pooled(events: Events) -> Events:
    """Rows sorted, with equal ones added up and counts of zero dropped."""
    words, processes = len(events.words), 1 if events.processes is None else len(events.processes)
    if events.spans.sum(dtype=float) * words * processes > 2.0**62:
        raise StrettoError(f"{events.spans.sum():,} bins are too many: raise --bin.")
    key = (np.cumsum(events.spans) - events.spans)[events.document] + events.bin
    if events.process is not None:
        key = key * processes + events.process
    key = key * words + events.word
    order = np.argsort(key)
    order = order[events.count[order] > 0]
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    del key
    count, kept = np.add.reduceat(events.count[order], firsts), order[firsts]
    return replace(
        events,
        document=events.document[kept],
        bin=events.bin[kept],
        word=events.word[kept],
        process=None if events.process is None else events.process[kept],
        count=count,
    )


def _checked(
    events: Events,
    bin: Duration | None,
    length: Duration | None,
    like: Events | None,
    with_process: bool,
) -> Events:
    """The events with `like`'s labels, if they agree with everything else that was asked for."""
    width = as_fraction(events.width)
    shown = format_duration(width, events.timestamps)
    if bin is not None and parse_duration(bin, "bin", events.timestamps) != width:
        raise StrettoError(f"The bin is already fixed at {shown}, so it cannot be {bin}.")
    if with_process and events.processes is None:
        raise StrettoError("These events have no processes: read them with with_process=True.")
    if length is not None and events.bins_in(length) > 2 * events.spans.max():
        raise StrettoError(
            f"--length {length} is {events.bins_in(length):,} bins of {shown}, but the longest "
            f"document has only {events.spans.max():,}: lower --length, or check its unit."
        )
    if like is None:
        return events
    if events.timestamps != like.timestamps:
        kind = "timestamps" if like.timestamps else "plain numbers"
        raise StrettoError(f"The fit's times were {kind}, and the new ones must be too.")
    if events.width != like.width or not (like.cuts or {}).items() <= (events.cuts or {}).items():
        raise StrettoError(
            "These events were binned or cut unlike the fit's: read them with like=fit.events."
        )
    if (events.processes is None) != (like.processes is None):
        raise StrettoError("Either both sets of events have processes, or neither has.")
    word, words = _relabelled(events.words, like.words)
    changes: dict[str, Any] = {"word": word[events.word], "words": words}
    if events.processes is not None:
        process, processes = _relabelled(events.processes, like.processes)
        changes |= {"process": process[events.process], "processes": processes}
    return _pooled(replace(events, **changes))


def _relabelled(new: pd.Index, known: pd.Index) -> tuple[Integers, pd.Index]:
    """Where each new label stands among the known ones, followed by those not known."""
    position = {str(label): index for index, label in enumerate(known)}
    keys = [str(label) for label in new]
    if pd.api.types.is_numeric_dtype(new) != pd.api.types.is_numeric_dtype(known):
        # The unit 3 of a DataFrame is the "3.0" of a file.
        position = {key.removesuffix(".0"): index for key, index in position.items()} | position
        keys = [key if key in position else key.removesuffix(".0") for key in keys]
    codes = np.array([position.get(key, -1) for key in keys])
    unseen = codes < 0
    codes[unseen] = len(known) + np.arange(unseen.sum())
    return codes, pd.Index([*known.tolist(), *new[unseen].tolist()])
