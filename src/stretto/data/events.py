"""Binned events: what the reader returns and every model takes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from stretto.data.durations import (
    Duration,
    as_fraction,
    format_duration,
    from_months,
    parse_duration,
    starts_at_midnight,
    whole_months,
)
from stretto.errors import StrettoError

if TYPE_CHECKING:
    import xarray as xr

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
ONLY_WORD = "event"  # The word of events that have only a process.
_ROW_FIELDS = ("document", "bin", "process", "word", "count", "value")
_EVENT_FIELDS = ("row", "offset")


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Counts of words in bins of time, in one or more documents (separate recordings).

    `read_events` makes them. The arrays `document`, `bin`, `word`, `count`, `process` and `value`
    have an entry for each cell that is not empty, sorted by document, bin, process and word.

    Attributes:
        document, word, process: Positions in the labels `documents`, `words` and `processes`.
            The last is None where events belong to no process.
        bin: From 0 to the document's span, less one.
        count: The number of events in the cell.
        value: For measurements that are not cut into words, the mean in the cell.
        spans: Each document's number of bins.
        origins: Each document's bin 0, counted in bins from time 0, or from 1970.
        width: Of a bin, in the unit of the time column, or in seconds for timestamps. A calendar
            month counts as its mean length, 2,629,746 s.
        timestamps, timezone: Whether the times were timestamps, and their zone if they had one.
        cuts: For measurements that are cut into words, each process's cut points.
        notes: What the reader left out or assumed.
        row, offset: For each single event, the position of its row in the input, and where in its
            bin it lies, from 0 up to 1. They are None for measurements and for very large counts.
        epochs: The rows of `observed()`, or None if every span was observed throughout.
        fixed_spans: Whether the spans were declared or cut, so that epochs can only narrow them.
            Otherwise they run from the first event to the last, and epochs may widen them.
        columns, wide: The input's name for each role that it had a column for, and whether it had
            a column for each word or process. Replicates are laid out alike.

    Example:
        >>> events = read_events({"a": [0.1, 2.0], "b": [0.3, 0.35]}, bin=0.2)
        >>> events.bin.tolist(), events.count.tolist()
        ([0, 1, 10], [1, 2, 1])
    """

    document: Integers
    bin: Integers
    word: Integers
    count: Integers
    documents: pd.Index
    words: pd.Index
    spans: Integers
    origins: Integers
    width: float = 1
    process: Integers | None = None
    processes: pd.Index | None = None
    timestamps: bool = False
    timezone: str | None = None
    cuts: dict[str, list[float]] | None = None
    notes: tuple[str, ...] = ()
    row: Integers | None = None
    offset: Floats | None = None
    epochs: Integers | None = None
    value: Floats | None = None
    fixed_spans: bool = False
    columns: dict[str, str] | None = None
    wide: bool = False

    @property
    def total(self) -> int:
        """The number of events, counts included."""
        return int(self.count.sum())

    def observed(self) -> Integers:
        """List the time that was observed.

        Returns:
            A row for each epoch, sorted and disjoint: its document, its first bin, and the first
            bin after it.

        Example:
            >>> read_events({"a": [1, 8]}, epochs=[(0, 3), (7, 10)]).observed().tolist()
            [[0, 0, 3], [0, 7, 10]]
        """
        if self.epochs is not None:
            return self.epochs
        return np.column_stack([np.arange(len(self.spans)), np.zeros_like(self.spans), self.spans])

    def absolute_bin(self, document: ArrayLike, bin: ArrayLike) -> Integers:
        """Count bins from time 0, so that a clock has the same phase in every document.

        Args:
            document: Positions in `documents`.
            bin: A bin of each of those documents.

        Returns:
            The same bins, counted from time 0, or from 1970 for timestamps.

        Example:
            >>> read_events({"a": [5, 8]}).absolute_bin(0, [0, 3]).tolist()
            [5, 8]
        """
        return self.origins[np.asarray(document, dtype=np.int64)] + np.asarray(bin, dtype=np.int64)

    def time_of(self, document: ArrayLike, bin: ArrayLike) -> Any:
        """Convert bins to the input's own time.

        Args:
            document: Positions in `documents`.
            bin: A bin of each, which may lie outside the span. Bin 2.5 is the middle of bin 2.

        Returns:
            When each bin starts, as an array of numbers or as a `DatetimeIndex`.

        Example:
            >>> read_events({"a": [5, 8]}, bin=2).time_of(0, [0, 1.5]).tolist()
            [4, 7]
        """
        bin = np.asarray(bin)
        whole = np.floor(bin) if bin.dtype.kind == "f" else bin
        return self._time_at(self.absolute_bin(document, whole), bin - whole)

    def name_of(self, document: ArrayLike, bin: ArrayLike) -> list[str]:
        """Name bins for a reader: by their time, and their document if there are several.

        Example:
            >>> read_events({"a": [5, 8]}, bin=1 / 30).name_of([0, 0], [0, 2])
            ['5', '5.067']
        """
        places = max(0, math.ceil(-math.log10(self.width)) + 1)
        times = [
            np.format_float_positional(t, places, trim="-") if isinstance(t, float) else str(t)
            for t in self.time_of(document, bin)
        ]
        if self.documents.nunique() == 1:
            return times
        homes = self.documents[np.asarray(document)]
        return [f"{time} in {home}" for time, home in zip(times, homes, strict=True)]

    def _time_at(self, bins: Integers, offset: Any) -> Any:
        width = as_fraction(self.width)
        if not self.timestamps:
            if width.denominator == 1:
                inside = offset * width.numerator
                if np.allclose(inside, np.rint(inside), rtol=0, atol=1e-6):
                    return bins * width.numerator + np.rint(inside).astype(np.int64)
            return (bins + offset) * float(width.numerator) / float(width.denominator)
        if months := whole_months(width, self.timestamps):
            micros = from_months(np.atleast_1d(bins) * months, np.asarray(offset) * months)
        else:
            whole, part = np.divmod(np.atleast_1d(bins), width.denominator)
            per_bin = width.numerator * 10**6
            inside = np.rint((part + offset) * (per_bin / width.denominator)).astype(np.int64)
            micros = whole * per_bin + inside
        times = pd.DatetimeIndex(micros.astype("datetime64[us]"))
        if self.timezone and starts_at_midnight(width):
            first = np.ones(len(times), dtype=bool)
            times = times.tz_localize(self.timezone, ambiguous=first, nonexistent="shift_forward")
        elif self.timezone:
            times = times.tz_localize("UTC").tz_convert(self.timezone)
        return times if bins.ndim else times[0]

    def bins_in(self, duration: Duration, name: str = "length") -> int:
        """Convert a duration to bins.

        Args:
            duration: Such as 6, "1/30", "90s" or "3mo". It must last at least one bin.
            name: The option that gave it, which errors call `--name`.

        Returns:
            The number of whole bins that cover it.

        Example:
            >>> read_events({"a": [0.5]}, bin=0.2).bins_in("1.1s")
            6
        """
        bins = parse_duration(duration, name, self.timestamps) / as_fraction(self.width)
        if bins < Fraction(999_999, 1_000_000):
            raise StrettoError(
                f"--{name} {duration} is shorter than one bin of {self._duration(1)}: "
                f"raise --{name} or lower --bin."
            )
        return -int((Fraction(1, 1_000_000) - bins) // 1)

    def bins_after(self, duration: Duration, name: str = "horizon") -> Integers:
        """Convert a duration that follows the end of each document to bins.

        Unlike `bins_in`, this counts the days of the very months that follow.

        Args:
            duration: Such as 100, "36h" or "3mo". It must last at least one bin.
            name: The option that gave it, which errors call `--name`.

        Returns:
            For each document, the number of whole bins that cover it.

        Example:
            >>> read_events({"a": ["2023-01-31"]}, bin="1d").bins_after("1mo").tolist()
            [28]
        """
        bins = np.full(len(self.spans), self.bins_in(duration, name))
        months = whole_months(parse_duration(duration, name, self.timestamps), self.timestamps)
        if not months or whole_months(self.width, self.timestamps):
            return bins
        end = self.time_of(np.arange(len(self.spans)), self.spans)
        later = end.tz_localize(None) + pd.DateOffset(months=months)
        if end.tz is None or starts_at_midnight(self.width):
            end = end.tz_localize(None)
        else:
            summer = np.ones(len(later), dtype=bool)
            later = later.tz_localize(end.tz, ambiguous=summer, nonexistent="shift_forward")
        return np.ceil((later - end).total_seconds().to_numpy() / self.width - 1e-6).astype(
            np.int64
        )

    def describe(self) -> str:
        """Say what was read.

        Returns:
            One line, with the counts, the bins and the reader's notes.

        Example:
            >>> read_events({"a": [1, 8]}).describe()
            '2 events, 1 word, 1 document; 8 bins of 1, from 1 to 9'
        """
        counted = [_counted(self.total, "event"), _counted(len(self.words), "word")]
        if self.value is not None:
            counted = [_counted(self.total, "value")]
        if self.processes is not None:
            counted.append(_counted(len(self.processes), "process"))
        counted.append(_counted(len(self.documents), "document"))
        first, last = self.origins.argmin(), (self.origins + self.spans).argmax()
        start, end = self.time_of([first, last], [0, self.spans[last]])
        if isinstance(start, np.floating):
            digits = max(3, 2 - int(np.floor(np.log10(self.width))))
            start, end = (np.format_float_positional(t, digits, trim="-") for t in (start, end))
        bins = _counted(int(self.spans.sum()), "bin")
        line = f"{', '.join(counted)}; {bins} of {self._duration(1)}, from {start} to {end}"
        if self.epochs is not None:
            line += f", with {np.diff(self.epochs[:, 1:]).sum():,} observed"
        return "; ".join([line, *self.notes])

    def split(self, fraction: float = 0.5) -> tuple[Events, Events]:
        """Cut each document in two, as for a held-out score.

        Args:
            fraction: The share of each document's span that the earlier part takes.

        Returns:
            The earlier part and the later one, with the same labels.

        Example:
            >>> earlier, later = read_events({"a": [0, 1, 9]}).split(0.8)
            >>> earlier.total, later.total
            (2, 1)
        """
        if not 0 < fraction < 1:
            raise StrettoError(f"The fraction to split at must lie between 0 and 1: {fraction}.")
        if self.spans.min() < 2:
            raise StrettoError("A document of one bin cannot be split: use select(documents).")
        cut = np.clip(np.rint(self.spans * fraction).astype(np.int64), 1, self.spans - 1)
        early = self.bin < cut[self.document]
        earlier = self._rows(early, spans=cut, fixed_spans=True)
        later = self._rows(~early, spans=self.spans - cut, origins=self.origins + cut)
        later = replace(later, bin=later.bin - cut[later.document], fixed_spans=True)
        if self.epochs is None:
            return earlier, later
        moved = self.epochs - np.outer(cut[self.epochs[:, 0]], [0, 1, 1])
        return (
            replace(earlier, epochs=_clipped(self.epochs, earlier.spans)),
            replace(later, epochs=_clipped(moved, later.spans)),
        )

    def select(self, documents: Iterable[Any]) -> Events:
        """Take some of the documents.

        Args:
            documents: Their labels.

        Returns:
            Their events, with the same words and processes.

        Example:
            >>> read_events({"day 1": {"a": [1, 2]}, "day 2": {"a": [5]}}).select(["day 2"]).total
            1
        """
        wanted = [documents] if isinstance(documents, str) else list(documents)
        found = self.documents.get_indexer(pd.Index(wanted))
        if not wanted or found.min() < 0:
            missing = repr(wanted[found.argmin()]) if wanted else "selected"
            raise StrettoError(f"No document {missing}; the first is {self.documents[0]!r}.")
        kept = np.unique(found)
        part = self._rows(
            np.isin(self.document, kept),
            documents=self.documents[kept],
            spans=self.spans[kept],
            origins=self.origins[kept],
            fixed_spans=True,
        )
        epochs = self.epochs
        if epochs is not None:
            epochs = epochs[np.isin(epochs[:, 0], kept)]
            epochs[:, 0] = np.searchsorted(kept, epochs[:, 0])
        return replace(part, document=np.searchsorted(kept, part.document), epochs=epochs)

    def keep(self, chosen: NDArray[np.bool_]) -> Events:
        """Take the `chosen` events. It has an entry for each single event, as `row` does."""
        count = np.add.reduceat(chosen, np.cumsum(self.count) - self.count, dtype=np.int64)
        each = {name: values[chosen] for name, values in self._arrays(_EVENT_FIELDS).items()}
        return replace(self, count=count, **each)._rows(count > 0)

    def without_rows(self) -> Events:
        """Drop every event, to leave a small stand-in for `read_events(like=...)`."""
        return self._rows(np.zeros(len(self.count), dtype=bool))

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the cells that are not empty.

        Returns:
            The columns `document`, `time` (the start of the bin), `process` if there is one, and
            either `word` and `count`, or `value`.

        Example:
            >>> read_events({"a": [0.3, 0.35]}, bin=0.2).to_frame().values.tolist()
            [[0, 0.2, 'a', 2]]
        """
        table = self._labelled(slice(None), self.time_of(self.document, self.bin))
        if self.value is not None:
            return table.drop(columns="word").assign(value=self.value)
        return table.assign(count=self.count)

    def event_table(self) -> pd.DataFrame:
        """Tabulate the single events.

        Returns:
            The columns `document`, `time`, `process` if there is one, `word`, and `row`, the
            position in the input. Where an event's own time and row are not kept, the time is the
            start of its bin and `row` is missing.

        Example:
            >>> read_events({"a": [0.3, 0.35]}, bin=0.2).event_table()["time"].tolist()
            [0.3, 0.35]
        """
        of = np.repeat(np.arange(len(self.count)), self.count)
        bins = self.absolute_bin(self.document, self.bin)[of]
        time = self._time_at(bins, 0 if self.offset is None else self.offset)
        if time.dtype.kind == "f" and time.any():  # 0.3, not 0.30000000000000004.
            largest = np.abs(time).max()
            short = time.round(12 - int(np.log10(largest)))
            time = np.where(np.abs(short - time) <= 4 * np.spacing(largest), short, time)
        row = pd.array([None], "Int64").repeat(len(of)) if self.row is None else self.row
        return self._labelled(of, time).assign(row=row)

    def to_dataset(self) -> xr.Dataset:
        """Put everything in a form that netCDF can store."""
        import xarray as xr

        rows: dict[str, Any] = {name: ("row", a) for name, a in self._arrays(_ROW_FIELDS).items()}
        rows |= {f"event_{name}": ("event", a) for name, a in self._arrays(_EVENT_FIELDS).items()}
        if self.epochs is not None:
            rows["epochs"] = (("epoch", "document_first_end"), self.epochs)
        about = {
            "documents": self.documents.tolist(),
            "words": self.words.tolist(),
            "processes": None if self.processes is None else self.processes.tolist(),
            **{name: getattr(self, name) for name in ("width", "timestamps", "timezone", "cuts")},
            "notes": self.notes,
            **{name: getattr(self, name) for name in ("fixed_spans", "columns", "wide")},
        }
        extents = {"spans": ("documents", self.spans), "origins": ("documents", self.origins)}
        return xr.Dataset({**rows, **extents}, attrs={"about": json.dumps(about)})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Events:
        """The inverse of `to_dataset`."""
        fields = json.loads(dataset.attrs["about"])
        for name in ("documents", "words", "processes"):
            if fields[name] is not None:
                fields[name] = pd.Index(fields[name])
        fields["notes"] = tuple(fields["notes"])
        for stored, array in dataset.items():
            name = str(stored).removeprefix("event_")
            fields[name] = np.asarray(array, float if name in ("offset", "value") else np.int64)
        return cls(**fields)

    def __repr__(self) -> str:
        return f"<Events: {self.describe()}>"

    def _labelled(self, rows: Any, time: Any) -> pd.DataFrame:
        table = {"document": self.documents[self.document[rows]], "time": time}
        if self.processes is not None and self.process is not None:
            table["process"] = self.processes[self.process[rows]]
        return pd.DataFrame({**table, "word": self.words[self.word[rows]]})

    def _arrays(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def _rows(self, kept: NDArray[np.bool_], **changes: Any) -> Events:
        changes |= {name: values[kept] for name, values in self._arrays(_ROW_FIELDS).items()}
        for name, values in self._arrays(_EVENT_FIELDS).items():
            changes[name] = values[kept.repeat(self.count)]
        return replace(self, **changes)

    def _duration(self, bins: int) -> str:
        """So many bins, written as an option takes a duration."""
        return format_duration(bins * as_fraction(self.width), self.timestamps)


def pooled(events: Events) -> Events:
    """Sort the cells, add up those that repeat (or average their values), and drop empty ones."""
    words, processes = len(events.words), 1 if events.processes is None else len(events.processes)
    if events.spans.sum(dtype=float) * words * processes > 2.0**62:
        raise StrettoError(f"{events.spans.sum(dtype=float):,.0f} bins are too many: raise --bin.")
    key = (np.cumsum(events.spans) - events.spans)[events.document] + events.bin
    if events.process is not None:
        key = key * processes + events.process
    key = key * words + events.word
    changes: dict[str, Any] = {}
    if events.row is not None and events.offset is not None:
        order = np.lexsort((events.offset, key.repeat(events.count)))
        changes = {"row": events.row[order], "offset": events.offset[order]}
    if not (changes and (events.count == 1).all()):  # Otherwise rows and events share an order.
        order = np.argsort(key, kind="stable")
    order = order[events.count[order] > 0]
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    del key
    count, kept = np.add.reduceat(events.count[order], firsts), order[firsts]
    if events.value is not None:
        changes["value"] = np.add.reduceat(events.value[order], firsts) / count
        count = np.ones_like(count)
    return replace(
        events,
        document=events.document[kept],
        bin=events.bin[kept],
        word=events.word[kept],
        process=None if events.process is None else events.process[kept],
        count=count,
        **changes,
    )


def _clipped(epochs: Integers, spans: Integers) -> Integers:
    """The parts of the epochs that lie within their documents."""
    bounds = np.clip(epochs[:, 1:], 0, spans[epochs[:, :1]])
    return np.column_stack([epochs[:, 0], bounds])[bounds[:, 0] < bounds[:, 1]]


def _counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"
