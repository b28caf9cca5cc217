"""Whatever the user passes, as a sequence of tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stretto.errors import StrettoError

from .formats import read_file, read_text, records_table
from .parts import Part, is_path, list_parts, read_parquet
from .table import WIDE_TIME_NAMES, Options, Table, folded, options_beside


class Piece(NamedTuple):
    table: Table
    document: Any = 0  # The label of its events if it has no column of documents.
    prefixed: bool = False  # Whether labels in such a column get `document` in front.


def pieces_of(source: Any, options: Options) -> Iterator[Piece]:
    for part in list_parts(source, options.names.get("document")):
        if isinstance(part, Part) and part.root:
            name = str(part.files[0] if len(part.files) == 1 else part.root)
            frame = read_parquet(part.files, part.root)
            yield Piece(_from_frame(Table(frame, name), options), part.name)
        elif isinstance(part, Part):
            yield Piece(table_of(part.files[0], options), part.name, part.prefixed)
        elif isinstance(part, Mapping | list | tuple) and all(map(_is_document, _values(part))):
            for label, member in _items(part):
                yield Piece(table_of(member, options, f"Document {label!r}"), label, True)
        else:
            yield Piece(table_of(part, options))


def read_beside(source: Any, reading: Mapping[str, Any], name: str) -> Table:
    """A second table, from a file or a frame. `reading` holds the events' keywords."""
    return table_of(source, options_beside(reading), name)


def _items(members: Any) -> list[tuple[Any, Any]]:
    return list(members.items() if isinstance(members, Mapping) else enumerate(members))


def _values(members: Any) -> Any:
    return members.values() if isinstance(members, Mapping) else members


def _is_document(member: Any) -> bool:
    if isinstance(member, Mapping):
        return all(np.ndim(times) == 1 for times in member.values())
    return is_path(member) or (getattr(member, "ndim", 0) == 2 and member.shape[1] > 1)


def table_of(source: Any, options: Options, name: str = "The data") -> Table:
    if is_path(source):
        table = read_file(Path(source), options)
        return table if table.canonical else _from_frame(table, options)
    if hasattr(source, "read"):
        suffix = Path(str(getattr(source, "name", ""))).suffix.lower()
        return read_text(source.read(), name, suffix, options)
    if hasattr(source, "to_pandas") and not hasattr(source, "dims"):  # Arrow and Polars tables.
        source = source.to_pandas()
    if isinstance(source, list | tuple) and isinstance(source[0], dict):
        return records_table(list(source), name, options)
    if isinstance(source, pd.DataFrame):
        return _from_frame(Table(source, name), options)
    named_columns = isinstance(source, Mapping) and options.name_of("time") in source
    if named_columns or options.columns or getattr(getattr(source, "dtype", None), "names", None):
        try:
            return _from_frame(Table(pd.DataFrame(source), name), options)
        except (ValueError, TypeError) as error:
            raise StrettoError(f"{name} is not a table: {error}") from None
    if getattr(source, "ndim", 0) == 2:
        return _from_matrix(source, name)
    if isinstance(source, Mapping | list | tuple) or getattr(source, "dtype", None) == np.dtype(
        "O"
    ):
        return _from_spike_times(source, name)
    raise StrettoError(
        f"Cannot read events from a {type(source).__name__}: give a file, a DataFrame, "
        "a words-by-time matrix or one array of times for each word."
    )


def _from_frame(table: Table, options: Options) -> Table:
    """Columns renamed by `columns`, with an index that holds data made into columns."""
    frame = table.frame
    if frame.columns.nlevels > 1:
        flat = [" ".join(map(str, names)).strip() for names in frame.columns]
        frame = frame.set_axis(flat, axis="columns")
    if options.columns:
        if len(options.columns) != frame.shape[1]:
            raise StrettoError(
                f"--columns names {len(options.columns)} columns, "
                f"but {table.name} has {frame.shape[1]}."
            )
        frame = frame.set_axis(list(options.columns), axis="columns")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    times = (options.name_of("time"), *(WIDE_TIME_NAMES if options.wide else ()))
    has_time = set(map(folded, times)) & set(map(folded, [*frame.columns, *levels]))
    in_memory = table.place is Table.place
    index_is_time = options.wide or frame.index.dtype.kind in "Mm"
    needs_time = in_memory and not (has_time or frame.empty or "time" in options.names)
    if needs_time and index_is_time and frame.index.nlevels == 1 and not _has_dates_first(frame):
        frame, levels = frame.rename_axis("time"), ["time"]
    if levels:
        frame = frame.reset_index(levels)
    if in_memory and not (filled := frame.notna().any(axis="columns")).all():
        return replace(table, frame=frame[filled], rows=np.flatnonzero(filled))
    return replace(table, frame=frame)


def _has_dates_first(frame: pd.DataFrame) -> bool:
    first = frame.iloc[:, 0]
    return isinstance(frame.index, pd.RangeIndex) and not pd.api.types.is_numeric_dtype(first)


def _from_matrix(matrix: Any, name: str) -> Table:
    words, steps = matrix.shape
    if steps <= 3 < words:
        raise StrettoError(
            f"A count matrix has a row for each word and a column for each time step, but this is "
            f'{words} by {steps}: transpose it or, if rows are events, give columns="word,time".'
        )
    if hasattr(matrix, "tocoo"):
        cells = matrix.tocoo()
        word, time, count = cells.row, cells.col, cells.data
    else:
        matrix = np.asarray(matrix)
        word, time = np.nonzero(matrix)
        count = matrix[word, time]
    # Counts of zero keep silent words and the empty steps at either end.
    word = np.concatenate([word, np.arange(words), [0]])
    time = np.concatenate([time, np.zeros(words, dtype=int), [steps - 1]])
    count = np.concatenate([count, np.zeros(words + 1, dtype=int)])
    frame = pd.DataFrame({"word": word, "time": time, "count": count})
    return Table(frame, name, lambda i: f"entry [{word[i]}, {time[i]}]", canonical=True, rows=time)


def _from_spike_times(source: Any, name: str) -> Table:
    trains = {}
    for word, times in _items(source.to_dict() if isinstance(source, pd.Series) else source):
        if isinstance(times, np.ndarray) and times.shape[1:] == (1,):
            times = times[:, 0]
        if not pd.api.types.is_list_like(times) or getattr(times, "ndim", 1) != 1:
            raise StrettoError(
                f"{name}: word {word!r} needs one array of times, not {times!r:.40}."
            )
        if len(times):
            trains[word] = pd.Series(times).reset_index(drop=True)
    if not trains:
        raise StrettoError(f"{name} holds no events.")
    time = pd.concat(trains.values(), keys=range(len(trains)))
    words = pd.Index(list(trains), tupleize_cols=False)
    frame = pd.DataFrame({"time": time, "word": words[time.index.get_level_values(0)]})
    table = Table(frame, name, lambda at: f"time {at[1]} of word {words[at[0]]}", canonical=True)
    return replace(table, rows=time.index.get_level_values(1))
