"""A table's cells as rows of time, labels and count, for long tables and for wide ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stretto.errors import StrettoError

from . import cells
from .table import WIDE_TIME_NAMES, Options, Table, check_size, folded, missing_column
from .times import Times, read_times

ONLY_WORD = "event"  # Of processes whose events have no words.

type Labelled = tuple[NDArray[np.intp], list[Any]]  # Positions in a list of labels.


@dataclass
class Rows:
    times: Times
    labels: dict[str, Labelled]  # By role: document, process, word.
    values: NDArray[np.float64]  # Counts; or measurements, which have no words yet.
    unused: list[str]
    row: NDArray[np.int64]  # In the input.


def rows_of(table: Table, options: Options) -> Rows:
    if table.canonical:
        options = replace(options, names={}, wide=False)
        if options.with_process and not options.needs_word:  # Each unit is a process.
            table = replace(table, frame=table.frame.rename(columns={"word": "process"}))
    if options.beside:
        names = {role: n for role, n in options.names.items() if table.column(n) is not None}
        options = replace(options, names=names)
    if table.frame.empty:
        raise StrettoError(f"{table.name} holds no events.")
    roles = ["time", "document"]
    if not options.wide:
        roles += ["word", "count", *(["process"] if options.with_process else [])]
    columns = _find_columns(table, roles, options)
    taken = {column.name for column in columns.values()}
    time = columns.pop("time")
    date = table.column("date")
    if date is not None and date.name not in taken and _is_clock(time):
        time = (cells.as_text(date) + " " + cells.as_text(time)).rename(time.name)
        taken.add(date.name)
    times = read_times(time, table, options)
    count = columns.pop("count", None)
    labels = {role: cells.labels(column, table) for role, column in columns.items()}
    rest = table.frame.loc[:, [name not in taken for name in table.frame.columns]]
    row = np.arange(len(time)) if table.rows is None else np.asarray(table.rows)
    if options.wide:
        if {"word", "process"} & set(map(folded, rest.columns)):
            raise StrettoError(f"{table.name} has a row for each event: leave out --wide.")
        rest = rest.apply(cells.truth_as_numbers)
        remarks = np.array([cells.is_prose(column) for _, column in rest.items()], dtype=bool)
        rows = Rows(times, labels, np.empty(0), list(map(str, rest.columns[remarks])), row)
        return _stacked(rest.loc[:, ~remarks], rows, table, options)
    labels.setdefault("word", (np.zeros(len(time), dtype=np.intp), [ONLY_WORD]))
    values = np.ones(len(time)) if count is None else cells.counts(count, table, options)
    return Rows(times, labels, values, [str(name) for name in rest.columns if name != ""], row)


def _find_columns(table: Table, roles: list[str], options: Options) -> dict[str, pd.Series]:
    found = {}
    claimed = {folded(name) for role, name in options.names.items() if role in roles}
    if len(claimed) < len(options.names.keys() & roles):
        raise StrettoError(f"One column is named for two purposes: {options.names}.")
    optional = ["document", "count"]
    if options.with_process and not options.needs_word:
        optional.append("word")
    for role in roles:
        named = role in options.names
        column = table.column(options.name_of(role)) if named or role not in claimed else None
        if column is None and role == "time" and options.wide and not named:
            column = _time_of_wide(table)
        if column is not None:
            found[role] = column
        elif named or role not in optional:
            raise missing_column(table.name, role, options.name_of(role), table.frame.columns)
    return found


def _time_of_wide(table: Table) -> pd.Series | None:
    for name in WIDE_TIME_NAMES:
        if (column := table.column(name)) is not None:
            return column
    first = table.frame.iloc[:, 0]
    is_header = not any(character.isdigit() for character in str(first.name))
    return first if first.name == "" or (is_header and not cells.look_like_numbers(first)) else None


def _is_clock(time: pd.Series) -> bool:
    return bool(cells.as_text(time.iloc[:100]).str.match(r"\d\d?:\d\d").any())


def _stacked(frame: pd.DataFrame, rows: Rows, table: Table, options: Options) -> Rows:
    """One row for each cell. A column is a process of measurements, or a word with its counts."""
    role = "process" if options.with_process else "word"
    names = [cells.tidy_label(name) for name in frame.columns]
    if not names:
        raise StrettoError(f"{table.name} has no column of numbers beside the time, so no {role}.")
    if "" in names or len(set(names)) < len(names):
        raise StrettoError(f"{table.name}: each column is a {role} and needs a name of its own.")
    check_size(frame.size, table.name)
    columns = [column for _, column in frame.items()]
    if not all(map(pd.api.types.is_numeric_dtype, columns)):
        columns = [cells.as_text(column) for column in columns]
    else:
        columns = [column.astype(float) for column in columns]
    # Together, the columns settle the decimal mark where one alone might not.
    stacked = pd.concat(columns, keys=list(map(str, names))).rename(None)
    read = cells.numbers if options.with_process else cells.counts
    values = read(stacked, table, options, allow_missing=True).astype(float)
    labels = {key: (np.tile(at, len(names)), found) for key, (at, found) in rows.labels.items()}
    labels[role] = np.repeat(np.arange(len(names)), len(frame)), names
    times = rows.times._replace(values=np.tile(rows.times.values, len(names)))
    return Rows(times, labels, values, rows.unused, np.tile(rows.row, len(names)))
