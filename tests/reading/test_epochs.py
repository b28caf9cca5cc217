"""Epochs, each event's own row and time, and measurements kept as values."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stretto import Events, StrettoError, read_events

TABLE = pd.DataFrame(
    {"time": [7.25, 0.3, 2.0, 0.1, 4.5, 9.9], "word": list("abaabb"), "count": [1, 2, 1, 1, 1, 1]}
)


def stored(events, folder):
    events.to_dataset().to_netcdf(folder / "events.nc", engine="h5netcdf")
    return Events.from_dataset(xr.load_dataset(folder / "events.nc"))


def test_each_event_keeps_its_row_and_time(tmp_path):
    like = read_events(pd.DataFrame({"time": [0], "word": ["b"]}), bin=1)
    for events in (read_events(TABLE, bin=1), read_events(TABLE, like=like)):
        for part in (stored(events, tmp_path), *events.split(), events.select([0])):
            each = part.event_table()
            assert len(each) == part.total
            source = TABLE.iloc[each["row"]]
            assert each[["time", "word"]].values.tolist() == source.values[:, :2].tolist()
    assert events.time_of(0, [2.5, -0.25]).tolist() == [2.5, -0.25]
    gaps = read_events(TABLE.reindex([9, 0, 8, 2]), bin=1)
    assert gaps.row.tolist() == [3, 1]


def test_timestamps_come_back_exactly():
    times = pd.to_datetime(["2024-03-31 01:59:59.25", "2024-03-31 03:00:07.5"])
    times = times.tz_localize("Europe/Berlin")
    for width in ("7s", "1d"):
        events = read_events(pd.DataFrame({"time": times, "word": "a"}), bin=width)
        assert events.event_table()["time"].tolist() == list(times)


def test_large_counts_are_not_spelled_out():
    events = read_events(TABLE.assign(count=10**7), bin=1)
    assert events.row is None and events.offset is None


@pytest.mark.parametrize(
    "epochs",
    [
        [(0.2, 2), (7, 30), (0.25, 1)],
        np.array([[-5e300, -1], [0.2, 2], [7, 1e300]]),
        pd.DataFrame({"Start": [7, 0.2], "stop": [10, 2], "document": "0"}),
        "Run 1\nstart;end\n0,2;2\n7;10\n",
    ],
)
def test_events_outside_the_epochs_are_left_out(epochs, tmp_path):
    if isinstance(epochs, str):
        (tmp_path / "epochs.csv").write_text(epochs)
        epochs = tmp_path / "epochs.csv"
    for source in (TABLE, read_events(TABLE, bin=1)):
        events = stored(read_events(source, bin=1, epochs=epochs), tmp_path)
        assert events.event_table()["time"].tolist() == [0.3, 0.3, 2.0, 7.25, 9.9]
        assert events.observed().tolist() == [[0, 0, 3], [0, 7, 10]]
        assert "left out: 2" in events.describe()
    assert [part.epochs.tolist() for part in events.split(0.8)] == [
        [[0, 0, 3], [0, 7, 8]],
        [[0, 0, 2]],
    ]
    assert read_events(events, epochs=[(1, 8)]).epochs.tolist() == [[0, 1, 3], [0, 7, 8]]
    assert read_events(TABLE, bin=1, epochs=(0, 10)).epochs is None


def test_epochs_agree_with_a_loop_over_events():
    rng = np.random.default_rng(0)
    for _ in range(10):
        table = pd.DataFrame({"time": rng.integers(0, 300, 200) / 10, "word": "a"})
        table["document"] = rng.choice(["x", "y", "z"], 200)
        epochs = pd.DataFrame({"start": rng.integers(0, 300, 8), "document": ["y", "z"] * 4})
        epochs["end"] = (epochs["start"] + rng.integers(0, 60, 8)) / 10
        epochs["start"] /= 10
        pairs = table.reset_index().merge(epochs).query("start <= time <= end")
        events = read_events(table, bin=0.3, epochs=epochs)
        assert sorted(events.row) == sorted(set(pairs["index"]))
        seen = {(d, b) for d, first, end in events.epochs for b in range(first, end)}
        assert seen >= set(zip(events.document, events.bin, strict=True))
        assert len(seen) == np.diff(events.epochs[:, 1:]).sum()
        last = events.select(["z"]).epochs
        assert np.add(last, [2, 0, 0]).tolist() == [
            row for row in events.epochs.tolist() if row[0] == 2
        ]


@pytest.mark.parametrize(
    ("epochs", "message"),
    [
        ([(3, 1)], "before the epoch's start"),
        ([(3000, 4000)], "No event lies within"),
        ([1, 2, 3], "a start and an end"),
        ({"from": [1], "to": [2]}, "'start' and 'end'"),
        ({"start": [1], "end": [2], "document": ["b"]}, "lack the epochs' document 'b'"),
        ({"start": [1], "end": [None]}, "column 'end': an empty cell"),
        ({"start": [1, 3], "end": [2]}, "column 'end': an empty cell"),
        ([("2024-01-01", "2024-01-02")], "same kind of time"),
    ],
)
def test_bad_epochs(epochs, message):
    with pytest.raises(StrettoError, match=message):
        read_events(TABLE, bin=1, epochs=epochs)


def test_epochs_and_events_share_a_clock():
    table = pd.DataFrame({"time": ["2024-01-01T10:30+01:00", "2024-01-01T11:30+01:00"], "word": 0})
    epochs = [("2024-01-01 10:00", "2024-01-01 11:00")]
    with pytest.raises(StrettoError, match="--timezone"):
        read_events(table, bin="1min", epochs=epochs)
    events = read_events(table, bin="1min", epochs=epochs, timezone="Europe/Berlin")
    assert (events.row.tolist(), events.epochs.tolist()) == ([0], [[0, 0, 30]])


def test_values_are_averaged_in_each_bin(tmp_path):
    text = "time,b,a\n0,1.5,\n1,2.5,NA\n2,-1,7\n"
    events = stored(read_events(io.StringIO(text), wide=True, values=True, bin=2), tmp_path)
    found = events.to_frame()[["time", "process", "value"]].values.tolist()
    assert found == [[0, "b", 2.0], [2, "a", 7.0], [2, "b", -1.0]]
    later = read_events(pd.DataFrame({"time": [8], "b": [0.5]}), like=events.without_rows())
    assert (later.process.tolist(), later.value.tolist()) == ([1], [0.5])


def test_processes_need_no_words():
    table = TABLE.rename(columns={"word": "process"})
    events = read_events(table, with_process=True, max_delay=3)
    assert (list(events.processes), len(events.words), events.width) == (["a", "b"], 1, 0.05)
    assert read_events(table, like=events).total == 7
    with_words = read_events(table.assign(word="x"), with_process=True, bin=1)
    with pytest.raises(StrettoError, match="no column 'word'"):
        read_events(table, like=with_words)
