"""Replicates, forecasts and fitted rates in the input's own terms, for every kind of fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from matplotlib.figure import Figure

from stretto.data.durations import Duration
from stretto.data.events import Events, Floats, Integers
from stretto.data.options import whole_number
from stretto.data.reading import read_events
from stretto.errors import StrettoError

from .checks import MIN_REPLICATES, Check, marking_runaways
from .fan_chart import fan_chart
from .record import Record
from .score import crps

INTERVAL = 0.9
REPLICATED = "binned"  # The variable of the trace's `posterior_predictive` group.
FITTED_DRAWS = 40  # behind a fitted rate
COVARIATES_END = "The covariates end before the horizon: fit with covariates that reach that far."
_STEPS = 50  # of a forecast's summary, and of the trace's replicates
_MOST_CELLS = 20_000_000


class Drawn(NamedTuple):
    """One recording from a model, with an entry for each event or measurement.

    document, process, word: positions among the fit's labels. A kind gives None for what it lacks.
    bin: from the document's start. Its fraction is the place within the bin.
    """

    document: Integers
    bin: np.ndarray
    process: Integers | None = None
    word: Integers | None = None
    value: Floats | None = None


class Predictive(Record, ABC):
    """What a fit can draw from its posterior. A kind writes the three methods that are left open.

    A series is one process, one word, or for topics one word of one process. Series are numbered
    as process · words + word.
    """

    _draws_words: ClassVar[bool] = True  # Whether the model tells words apart.

    @abstractmethod
    def _replicates(self, draws: int, rng: np.random.Generator) -> Iterator[Drawn]:
        """New recordings of the observed time, each from a posterior draw."""

    @abstractmethod
    def _forecasts(
        self, bins: Integers, hold: dict[int, float], draws: int, rng: np.random.Generator
    ) -> Iterator[Drawn]:
        """The `bins` that follow each document. `hold` is keyed by process, or else by word."""

    @abstractmethod
    def _expected(self, steps: Integers, rng: np.random.Generator) -> Floats:
        """By posterior draw, step and series: the fitted number of events, or the mean value.

        `steps` has rows of a document, its first bin and the bin after its last.
        """

    @abstractmethod
    def _require_draws(self) -> None: ...

    def simulate(self, draws: int = 20, *, seed: int = 0) -> pd.DataFrame:
        """Draw replicates of the recording from the posterior predictive distribution.

        Args:
            draws: How many replicates.
            seed: The same seed gives the same ones.

        Returns:
            A table with the input's own columns, labels and units, and the column `draw`.

        Example:
            fit.simulate(100).groupby("draw").size().describe()
        """
        drawn = self._replicates(self._draw_count(draws), np.random.default_rng(seed))
        return _numbered(self._as_input(one, self.events.observed()) for one in drawn)

    def forecast(
        self,
        horizon: Duration,
        draws: int = 200,
        *,
        hold: Mapping[Any, float] | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Continue each document past its end, with the uncertainty of the whole posterior.

        Args:
            horizon: How far, in the unit of the times, or such as "2h" or "3mo".
            draws: How many futures.
            hold: Processes or words to fix, each at a rate in events per unit of time (per second
                for timestamps), at a value, or in a topic. It assumes that the edges are causal,
                and that the intervention changes nothing else.
            seed: The same seed gives the same futures.

        Returns:
            A table with the input's own columns, labels and units, and the column `draw`.

        Example:
            fit.forecast("1d", hold={"pump": 0}).groupby(["draw", "process"]).size()
        """
        future, drawn = self._future(horizon, draws, hold, seed)
        return _numbered(self._as_input(one, future) for one in drawn)

    def forecast_summary(
        self,
        horizon: Duration,
        draws: int = 200,
        *,
        hold: Mapping[Any, float] | None = None,
        bin: Duration | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Summarise the futures that `forecast` gives for the same arguments.

        Args:
            horizon, draws, hold, seed: As for `forecast`.
            bin: The length of a step; by default a fiftieth of the horizon, or one bin of the fit.

        Returns:
            For each document, step and series: the step's `time` and `end`, and the `mean` number
            of events or value, its 90% interval from `low` to `high`, and its `median`.

        Example:
            fit.forecast_summary(1000, bin=1000)
        """
        future, drawn = self._future(horizon, draws, hold, seed)
        steps = self._steps(future, bin)
        totals = np.array([self._totals(one, steps) for one in drawn])
        return self._summary(steps, totals, "mean").assign(median=np.median(totals, 0).ravel())

    def score_forecast(
        self, later: Any, draws: int = 200, *, bin: Duration | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Set a forecast beside what then happened.

        Args:
            later: The events that followed the fit's, as anything that `read_events` takes.
            draws, bin, seed: As for `forecast_summary`.

        Returns:
            The columns of `forecast_summary` over the time of `later`, with the `observed` count or
            value, and the `crps`: the continuous ranked probability score, where less is better.

        Example:
            earlier, later = stretto.read_events("alarms.csv").split(0.9)
            stretto.fit_influence(earlier, max_delay=60).score_forecast(later)["crps"].mean()
        """
        events, later = self.events, read_events(later, like=self.events)
        document = events.documents.get_indexer(later.documents)
        if document.min() < 0:
            raise StrettoError(f"The fit has no document {later.documents[document.argmin()]!r}.")
        shift = later.origins - events.origins[document]
        own, first, end = later.observed().T
        epochs = np.column_stack([document[own], first + shift[own], end + shift[own]])
        epochs[:, 1] = np.maximum(epochs[:, 1], events.spans[epochs[:, 0]])
        if not len(epochs := np.unique(epochs[epochs[:, 1] < epochs[:, 2]], axis=0)):
            raise StrettoError("These events do not reach past the end of the fit's own.")
        steps, bins = self._steps(epochs, bin), np.ones_like(events.spans)
        np.maximum.at(bins, epochs[:, 0], epochs[:, 2] - events.spans[epochs[:, 0]])
        drawn = self._forecasts(bins, {}, self._draw_count(draws), np.random.default_rng(seed))
        totals = np.sort([self._totals(one, steps) for one in drawn], axis=0)

        seen = self._observed(later)
        seen = seen._replace(document=document[seen.document], bin=seen.bin + shift[seen.document])
        observed = self._totals(seen, steps)
        return self._summary(steps, totals, "mean").assign(
            median=np.median(totals, axis=0).ravel(),
            observed=observed.ravel(),
            crps=crps(totals, observed).ravel(),
        )

    def plot_forecast(self, summary: pd.DataFrame) -> Figure:
        """Draw a fan chart: the end of the recording, and the forecast's means and intervals.

        Args:
            summary: From `forecast_summary`, or some of its rows.

        Returns:
            A figure with a panel for each of the first 12 series of its first document.

        Example:
            fit.plot_forecast(fit.forecast_summary("2d")).savefig("forecast.pdf")
        """
        summary = summary[summary["document"] == summary["document"].iloc[0]]
        document = self.events.documents.get_loc(summary["document"].iloc[0])
        ends = self.events.spans[document] - summary.attrs["bins"] * np.arange(
            2 * summary["time"].nunique(), -1, -1
        )
        steps = np.column_stack([np.full(ends.size - 1, document), ends[:-1], ends[1:]])
        steps = steps[steps[:, 1] >= 0]
        past = self._summary(steps, self._totals(self._observed(), steps)[None], "mean")
        step = self.events._duration(summary.attrs["bins"]) if self.events.value is None else None
        return fan_chart(past, summary, list(self._series), step)

    def rate(self, bin: Duration | None = None, *, seed: int = 0) -> pd.DataFrame:
        """The fitted rate of each word or process over the recording. For values, the fitted mean.

        Args:
            bin: The length of a step; by default a fiftieth of the longest document.
            seed: The same seed gives the same intervals.

        Returns:
            For each document, step and series: the step's `time` and `end`, the `rate` in events
            per unit of time with its 90% interval (`low`, `high`), and the `observed` rate.

        Example:
            fit.rate("1h").query("process == 'pump'").plot("time", ["rate", "observed"])
        """
        self._require_draws()
        events, steps = self.events, self._steps(self.events.observed(), bin)
        length = 1 if events.value is not None else np.diff(steps[:, 1:]) * events.width
        table = self._summary(
            steps, self._expected(steps, np.random.default_rng(seed)) / length, "rate"
        )
        return table.assign(observed=np.ravel(self._totals(self._observed(), steps) / length))

    def check(
        self, statistic: Callable[[pd.DataFrame], Any], draws: int = 100, *, seed: int = 0
    ) -> Check:
        """Make a posterior predictive check of a statistic of your own.

        Args:
            statistic: From a table like the input to a number, an array, or a labelled Series.
            draws: How many replicates; at least 50.
            seed: The same seed gives the same ones.

        Returns:
            The check, with its `tail_probability`, `passed` and `figure()`. It fails if a
            replicate runs away.

        Example:
            fit.check(lambda table: table.groupby("process")["time"].agg(lambda t: t.diff().max()))
        """
        draws, observed = whole_number(draws, "draws", MIN_REPLICATES), self.events.observed()
        drawn = self._replicates(self._draw_count(draws), np.random.default_rng(seed))
        rows, sizes = [], []
        for one in chain([self._observed()], drawn):
            rows.append(pd.Series(statistic(self._as_input(one, observed))))
            sizes.append(one.bin.size)
        table = pd.concat(rows, axis=1)
        name = getattr(statistic, "__name__", "<").replace("_", " ")
        name = "your statistic" if "<" in name else name
        labels = [name] if list(table.index) == [0] else list(map(str, table.index))
        values = table.to_numpy(float).T
        return Check(name, values[0], marking_runaways(values[1:], sizes[1:], sizes[0]), labels)

    def _add_replicates_to_trace(self, draws: int) -> None:
        """The groups that ArviZ's predictive plots read: each series's total in blocks of time."""
        observed, seed = self.events.observed(), self.settings["seed"]
        steps = self._steps(observed, None, int(np.diff(observed[:, 1:]).sum()))
        block = np.arange(len(steps)) * min(_STEPS, len(steps)) // len(steps)
        drawn = self._observed(), *self._replicates(draws, np.random.default_rng(seed))
        frames = (pd.DataFrame(self._totals(one, steps)).groupby(block) for one in drawn)
        measured = self.events.value is not None
        totals = np.array([frame.mean() if measured else frame.sum() for frame in frames])
        name, dims = REPLICATED, ("time_block", "series")
        coords = {"series": self._series.astype(str).agg(" ".join, axis=1).to_numpy(str)}
        trace = self.chains.trace
        data = trace["observed_data"].to_dataset() if "observed_data" in trace else xr.Dataset()
        trace["observed_data"] = data.assign({name: (dims, totals[0])}).assign_coords(coords)
        coords |= {"chain": np.arange(1), "draw": np.arange(draws)}
        replicated: dict[str, Any] = {name: (("chain", "draw", *dims), totals[None, 1:])}
        for name in map(str, set(data) - {REPLICATED}):  # ArviZ looks for each observed variable.
            rows = [self._as_observed(one) for one in drawn[1:]]
            padded = np.full((1, draws, max(map(len, rows)), *rows[0].shape[1:]), np.nan)
            for room, own in zip(padded[0], rows, strict=True):
                room[: len(own)] = own
            replicated[name] = ("chain", "draw", *map(str, data[name].dims)), padded
        trace["posterior_predictive"] = xr.Dataset(replicated, coords)

    def _as_observed(self, drawn: Drawn) -> np.ndarray:
        """A replicate like the model's variable in `observed_data`, for a kind that keeps one."""
        return np.column_stack([np.asarray(drawn.word), drawn.bin])

    def _draw_count(self, draws: int) -> int:
        self._require_draws()
        return whole_number(draws, "--draws", 1)

    def _future(
        self, horizon: Duration, draws: int, hold: Mapping[Any, float] | None, seed: int
    ) -> tuple[Integers, Iterator[Drawn]]:
        """The forecast's time as rows like those of `Events.observed`, and its draws."""
        events, bins = self.events, self.events.bins_after(horizon)
        labels = (events.words if events.processes is None else events.processes).astype(str)
        held = {}
        for name, value in (hold or {}).items():
            if str(name) not in labels:
                known = ", ".join(labels[:8]) + ", ..." * (len(labels) > 8)
                raise StrettoError(f"--hold names {name!r}, but the fit knows {known}.")
            number = pd.to_numeric(value, errors="coerce")
            if not np.isfinite(number) or (number < 0 and events.value is None):
                what = "a rate of 0 or more" if events.value is None else "a number"
                raise StrettoError(f"--hold {name} needs {what}, not {value!r}.")
            held[int(np.argmax(labels == str(name)))] = float(number)
        future = np.column_stack([np.arange(bins.size), events.spans, events.spans + bins])
        return future, self._forecasts(
            bins, held, self._draw_count(draws), np.random.default_rng(seed)
        )

    @property
    def _series(self) -> pd.DataFrame:
        """The labels of each series: its `process` and its `word`, as far as it has them."""
        levels = {
            "process": self.events.processes,
            "word": self.events.words if self._draws_words else None,
        }
        levels = {name: labels for name, labels in levels.items() if labels is not None}
        return pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(
            index=False
        )

    def _series_of(self, drawn: Drawn) -> Integers:
        words = len(self.events.words) if self._draws_words else 1
        process = 0 if drawn.process is None else drawn.process
        return np.asarray(process * words + (0 if drawn.word is None else drawn.word))

    def _observed(self, events: Events | None = None) -> Drawn:
        """The fit's own events, or of others those whose labels it knows."""
        own, events = self.events, events or self.events
        each = np.repeat(np.arange(events.count.size), events.count)
        known = (events.word[each] < len(own.words)) | (not self._draws_words)
        if events.process is not None and own.processes is not None:
            known &= events.process[each] < len(own.processes)
        bin, each = events.bin[each] + (0 if events.offset is None else events.offset), each[known]
        return Drawn(
            events.document[each],
            bin[known],
            None if events.process is None else events.process[each],
            events.word[each] if self._draws_words else None,
            None if events.value is None else events.value[each],
        )

    def _steps(self, epochs: Integers, bin: Duration | None, span: int | None = None) -> Integers:
        """The epochs cut into steps, from the start of each."""
        lengths = epochs[:, 2] - epochs[:, 1]
        width = self.events.bins_in(bin, "bin") if bin else -(-(span or lengths.max()) // _STEPS)
        if (cells := float(np.sum(-(-lengths // width))) * len(self._series)) > _MOST_CELLS:
            raise StrettoError(f"That makes {cells:,.0f} rows: give a wider --bin.")
        return _cut(epochs, width)

    def _totals(self, drawn: Drawn, steps: Integers) -> Floats:
        """By step and series, the number of events or the mean value."""
        step = step_of(steps, drawn.document, drawn.bin)
        kept = (step >= 0) & (steps[step, 0] == drawn.document) & (drawn.bin < steps[step, 2])
        shape = len(steps), len(self._series)
        cell = (step * shape[1] + self._series_of(drawn))[kept]
        counts = np.bincount(cell, minlength=shape[0] * shape[1]).astype(float)
        if drawn.value is not None:
            counts = np.bincount(cell, drawn.value[kept], counts.size) / np.where(
                counts, counts, np.nan
            )
        return counts.reshape(shape)

    def _summary(self, steps: Integers, drawn: Floats, name: str) -> pd.DataFrame:
        """From values by draw, step and series."""
        events, (document, first, end) = self.events, steps.T
        times = {"time": events.time_of(document, first), "end": events.time_of(document, end)}
        table = pd.DataFrame({"document": events.documents[document], **times})
        table = table.merge(self._series, how="cross")
        low, high = np.quantile(drawn, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
        table = table.assign(
            **{name: drawn.mean(axis=0).ravel()}, low=low.ravel(), high=high.ravel()
        )
        table.attrs["bins"] = int(np.max(end - first, initial=1))
        return table

    def _as_input(self, drawn: Drawn, epochs: Integers) -> pd.DataFrame:
        """The recording of these epochs, laid out as the input was."""
        events, names = self.events, self.events.columns or {}
        if events.wide and events.cuts is None and self._series.shape[1] == 1:
            steps = _cut(epochs, 1)
            totals = self._totals(drawn, steps)
            totals = totals if events.value is not None else totals.astype(np.int64)
            table = pd.DataFrame(totals, columns=self._series.iloc[:, 0].rename(None))
            document, time = steps[:, 0], events.time_of(*steps[:, :2].T)
        else:
            order = np.lexsort((drawn.bin, drawn.document))
            table = self._series.iloc[self._series_of(drawn)[order]].reset_index(drop=True)
            if drawn.value is not None:
                table["value"] = drawn.value[order]
            if "process" not in names and table.shape[1] == 1 and "word" in names:
                table.columns = pd.Index(["word"])  # Each word was taken as a process.
            if "count" in names:
                table["count"] = 1
            table = table.rename(columns=names)
            document = drawn.document[order]
            time = events.time_of(document, drawn.bin[order])
        table.insert(0, names.get("time", "time"), time, allow_duplicates=True)
        if "document" in names or len(events.documents) > 1:
            table.insert(0, names.get("document", "document"), events.documents[document])
        return table


def guarded(model: pm.Model) -> pm.Model:
    """Make `pm.sample_posterior_predictive(fit.trace, model)` stop, and say what to call instead.

    The trace lacks the large latent variables, which PyMC would draw from their priors. PyMC also
    evaluates any variable of the model that is named in the trace's `observed_data`. So the name
    that only that trace has there becomes a variable that cannot be evaluated.
    """
    if REPLICATED not in model:
        stop = pytensor.wrap_py([pt.dscalar], [pt.dscalar])(_refuse)
        guard = stop(pytensor.shared(np.float64(0)))
        guard.name = REPLICATED
        model.add_named_variable(guard)
    return model


def _refuse(_: np.ndarray) -> np.ndarray:
    raise StrettoError(
        "fit.trace lacks the model's large variables, which PyMC would draw from their priors. Use "
        "fit.simulate(), or pm.sample_posterior_predictive(fit.complete_draws(), fit.model)."
    )


def following(events: Events, bins: Integers) -> Events:
    """The time after each document, so many `bins` long, with no event in it."""
    empty = events.without_rows()
    return replace(empty, spans=bins, origins=events.origins + events.spans, epochs=None)


def step_of(steps: Integers, document: Integers, bin: np.ndarray) -> Integers:
    """The last step to begin by each bin. Complex numbers sort by document, and then by bin."""
    return np.searchsorted(steps[:, 0] + 1j * steps[:, 1], document + 1j * bin, "right") - 1


def _cut(epochs: Integers, width: int) -> Integers:
    pieces = -(-(epochs[:, 2] - epochs[:, 1]) // width)
    steps = epochs.repeat(pieces, axis=0)
    steps[:, 1] += width * (np.arange(len(steps)) - np.repeat(np.cumsum(pieces) - pieces, pieces))
    steps[:, 2] = np.minimum(steps[:, 2], steps[:, 1] + width)
    return steps


def _numbered(tables: Iterator[pd.DataFrame]) -> pd.DataFrame:
    def with_draw(draw: int, table: pd.DataFrame) -> pd.DataFrame:
        if "draw" in table:
            raise StrettoError("The input has a column named 'draw': rename it, and fit again.")
        return table.assign(draw=draw)

    return pd.concat([with_draw(*numbered) for numbered in enumerate(tables)], ignore_index=True)
