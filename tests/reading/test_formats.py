"""The same spikes, as the field's libraries hold and write them."""

import sys
from datetime import UTC, datetime, time

import neo
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pynapple as nap
import pynwb
import pytest
import quantities as pq
import xarray as xr
from phylib.utils._misc import write_python, write_tsv

from stretto import StrettoError, read_events
from stretto.data.intervals import to_interval_set

RATE = 30_000
_RNG = np.random.default_rng(0)
SAMPLES = {unit: np.unique([*_RNG.integers(0, 10 * RATE, 40), 6000 * unit]) for unit in (2, 5, 11)}
SPIKES = {unit: samples / RATE for unit, samples in SAMPLES.items()}
TABLE = pd.DataFrame([(t, u) for u, own in SPIKES.items() for t in own], columns=["time", "word"])
TRIALS = [(1.0, 3.0), (3.0, 4.5), (20.0, 21.0)]


def binned(source, **options):
    frame = read_events(source, **({"bin": 0.2} | options)).to_frame()
    return frame.drop(columns="document").astype({"word": str}).values.tolist()


def nwb_file(**unit):
    file = pynwb.NWBFile("spikes", "1", datetime(2024, 1, 1, tzinfo=UTC))
    file.add_unit_column("label", "a label")
    for number, times in SPIKES.items():
        file.add_unit(id=number, spike_times=times, label=f"u{number}", **unit)
    for start, stop in TRIALS:
        file.add_trial(start_time=start, stop_time=stop)
    return file


@pytest.fixture(scope="module")
def nwb(tmp_path_factory):
    path = tmp_path_factory.mktemp("nwb") / "session.nwb"
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(nwb_file())
    return path


@pytest.fixture
def sorting(tmp_path):
    spikes = [(s, u) for u, own in (SAMPLES | {7: [10, 20]}).items() for s in own]
    samples, clusters = np.array(sorted(spikes)).T
    np.save(tmp_path / "spike_times.npy", samples.astype(np.uint64)[:, None])
    np.save(tmp_path / "spike_clusters.npy", clusters.astype(np.int32))
    write_python(tmp_path / "params.py", {"dat_path": "my data.bin", "sample_rate": float(RATE)})
    labels = [{"cluster_id": u, "KSLabel": "mua" if u == 7 else "good"} for u in (2, 5, 7, 11)]
    write_tsv(tmp_path / "cluster_KSLabel.tsv", labels, first_field="cluster_id")
    return tmp_path


def segment(shift=0):
    made = neo.Segment()
    for (unit, times), scale in zip(SPIKES.items(), (pq.s, pq.ms, pq.min), strict=True):
        own = ((times + shift) * pq.s).rescale(scale)
        bounds = {"t_start": (shift - 1) * pq.s, "t_stop": (shift + 12) * pq.s}
        made.spiketrains.append(neo.SpikeTrain(own, name=str(unit), **bounds))
    return made


def group(support=((0, 10),)):
    support = nap.IntervalSet(np.array(support, dtype=float))
    return nap.TsGroup({unit: nap.Ts(times) for unit, times in SPIKES.items()}, support)


def test_every_form_gives_the_same_events(nwb, sorting):
    TABLE.to_excel(sorting / "spikes.xlsx", index=False)
    forms = [nwb, nwb_file(), sorting, sorting / "params.py", sorting / "spikes.xlsx"]
    forms += [group(), dict(group()), segment(), segment().spiketrains, list(segment().spiketrains)]
    for form in forms:
        assert binned(form) == binned(TABLE)
        assert read_events(form, length=6).width == 0.2
    assert binned(segment(), bin=200 * pq.ms) == binned(TABLE)
    processes = read_events(nwb, bin=1, with_process=True, process="label").processes
    assert list(processes) == ["u2", "u5", "u11"]


def test_nwb_trials_as_documents_or_as_epochs(nwb):
    trials = read_events(nwb, bin=0.5, document="trials")
    assert (trials.origins.tolist(), trials.spans.tolist()) == ([2, 6, 40], [4, 3, 2])
    assert trials.total == TABLE["time"].between(1, 4.5).sum()
    for epochs in ("trials", nwb, nwb_file().trials):
        events = read_events(nwb, bin=0.5, epochs=epochs)
        assert (events.epochs + events.origins[0] * np.array([0, 1, 1])).tolist() == [[0, 2, 9]]
        assert events.total == trials.total
    with pytest.raises(StrettoError, match=r"called 'runs'; it has trials"):
        read_events(nwb, bin=1, epochs="runs")


def test_time_that_a_format_calls_unobserved():
    file = nwb_file(obs_intervals=[[0.0, 8.0]])
    file.add_invalid_time_interval(2.5, 5.0)
    epoch = neo.Epoch([0, 5000] * pq.ms, [2.5, 3] * pq.s)
    for source, epochs in [
        (file, None),
        (group([(0, 2.5), (5, 8)]), None),
        (TABLE, nap.IntervalSet([0, 5], [2.5, 8])),
        (TABLE, epoch),
        (TABLE, [[0, 2500], [5000, 8000]] * pq.ms),
    ]:
        events = read_events(source, bin=0.5, epochs=epochs)
        assert events.observed().tolist() == [[0, 0, 5], [0, 10, 16]]
        assert events.total == len(TABLE.query("time <= 2.5 or 5 <= time <= 8"))


def test_signals_keep_their_clock():
    counts = group().count(0.2)
    assert binned(counts, bin=None) == binned(TABLE)
    array = xr.DataArray(counts.values.T, {"unit": list(SPIKES), "time": counts.t})
    assert binned(array, bin=None) == binned(TABLE)
    signal = neo.AnalogSignal([[1, 2], [3, 4]], "mV", sampling_rate=2 * pq.Hz, t_start=1 * pq.min)
    values = read_events(signal, values=True, bin=0.5).to_frame()
    assert values[["time", "value"]].values.tolist() == [[60, 1], [60, 2], [60.5, 3], [60.5, 4]]


def test_neo_segments_are_documents():
    block = neo.Block()
    block.segments.extend([segment(), segment(30_000)])
    events = read_events(block, bin="1s")
    assert (events.origins.tolist(), events.spans.tolist()) == ([-1, 29_999], [13, 13])
    with pytest.raises(StrettoError, match="neither measurements"):
        read_events(block, wide=True, values=True)
    with pytest.raises(StrettoError, match="only some trains have a unit"):
        read_events([[1, 2] * pq.ms, [1.5]], bin=1)
    with pytest.raises(StrettoError, match="not a unit of time"):
        read_events(TABLE, bin=1 * pq.mV)


def test_kilosort_units_are_chosen_by_their_label(sorting):
    def units(**options):
        return list(read_events(sorting, bin=1, **options).words)

    assert "units kept: 3 of 4 (good)" in read_events(sorting, bin=1).describe()
    assert units(units="all") == units(units=["good", "MUA"]) == [2, 5, 7, 11]
    curated = [{"cluster_id": 7, "group": "good"}, {"cluster_id": 2, "group": "noise"}]
    write_tsv(sorting / "cluster_group.tsv", curated, first_field="cluster_id")
    assert units() == [7]
    (sorting / "cluster_group.tsv").write_text("Group;Cluster_ID\nGood ;5\nnoise;2\n")
    assert units() == [5]
    with pytest.raises(StrettoError, match="--units all"):
        units(units="mua")
    (sorting / "params.py").write_text("raise SystemExit")
    with pytest.raises(StrettoError, match="sample_rate"):
        units()


def test_a_workbook_as_people_keep_it(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Visits"],
        [],
        ["Date", "Time", "word"],
        [datetime(2024, 1, 2), time(9, 5), "007"],
    ]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path := tmp_path / "visits.xlsm")
    assert binned(path, bin="1min") == [[pd.Timestamp("2024-01-02 09:05"), "007", 1]]
    more = book.create_sheet("More")
    for row in [["time", "word"], [1.234, "a"], ["2,5", "b"], [None, None], ["soon", "c"]]:
        more.append(row)
    book.save(path)
    with pytest.raises(StrettoError, match="'Sheet', 'More': name one with --sheet"):
        read_events(path)
    with pytest.raises(StrettoError, match="line 5, column 'time': 'soon'"):
        read_events(path, sheet="more", decimal=",")
    more.delete_rows(5)
    book.save(path)
    assert binned(path, bin=0.5, sheet="More", decimal=",") == [[1.0, "a", 1], [2.5, "b", 1]]


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.nwb", "pynwb", "nwb"), ("a.xlsx", "openpyxl", "excel")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(StrettoError, match=rf"stretto\[{extra}\]"):
        read_events(tmp_path / name)


def test_each_trial_is_a_document_even_if_silent():
    frames = [TABLE, TABLE[:0], TABLE]
    trains = list(SPIKES.values())
    for trials in (
        frames,
        [pl.from_pandas(frame) for frame in frames],
        [SPIKES, {unit: [] for unit in SPIKES}, SPIKES],
        [trains, [[], [], []], trains],
    ):
        events = read_events(trials, bin=0.2)
        assert list(events.documents) == [0, 1, 2]
        assert np.bincount(events.document, events.count).tolist() == [len(TABLE), 0, len(TABLE)]


@pytest.mark.filterwarnings("error::UserWarning")
def test_occurrences_come_back_as_intervals():
    table = pd.DataFrame({"start": [5, 1, 2, 5, 9], "end": [6, 3, 4, 7, 9], "motif": list("cabde")})
    intervals = to_interval_set(table)
    assert list(intervals.motif) == list("abcde")
    assert np.allclose(intervals.values, [[1, 2], [2, 4], [5, 5], [5, 7], [9, 9]], atol=1e-5)
    assert len(to_interval_set(table[:0])) == 0
    with pytest.raises(StrettoError, match="overlap"):
        to_interval_set(table.assign(document=[0, 0, 1, 1, 1]))
