"""From events and settings to what the rates model is declared for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stretto.data.covariates import from_arrays
from stretto.data.durations import format_duration, parse_duration
from stretto.data.events import Events
from stretto.errors import StrettoError
from stretto.models.graph import Integers
from stretto.models.rates import RateData
from stretto.models.rates.background import Background, Curves
from stretto.models.rates.streams import STRAYS, Streams
from stretto.report.wording import listed
from stretto.results.verdict import Finding

from ..constraints import edge_rules
from .clock import Clock
from .drivers import clock_curves, covariate_curves
from .recordings import Recordings

MOST_EVENTS = 50_000_000
MOST_PROCESSES = 1000
FEW_EVENTS = 20

LATER = 4  # times the longest delay: how far a check looks, and what advice then offers


@dataclass(frozen=True, eq=False)
class RateProblem:
    """side: the covariates, the neighbours and the `peak_windows`, if any.

    fitted: for held-out events, the fit's own problem.
    """

    events: Events
    settings: Mapping[str, Any]
    side: Mapping[str, Any]
    fitted: "RateProblem | None" = None

    @cached_property
    def data(self) -> RateData:
        processes = [str(name) for name in self.processes]
        if self.events.total > MOST_EVENTS or len(processes) > MOST_PROCESSES:
            raise StrettoError(
                f"{self.events.total:,} events of {len(processes):,} processes pass the limit of "
                f"{MOST_EVENTS:,} and {MOST_PROCESSES:,}. For large counts try --emission values."
            )
        rules = edge_rules(processes, self.settings["require"], self.settings["forbid"], None)
        background = Background(self.streams, tuple(self._known()))
        return RateData(
            background, rules, processes, self.recordings.labels, self.side.get("peak_windows")
        )

    def narrowed(self, peak_windows: np.ndarray) -> "RateProblem":
        """The same problem with these `peak_windows`, and with all that has been worked out."""
        narrowed = replace(self, side={**self.side, "peak_windows": peak_windows})
        vars(narrowed).update(
            vars(self) | vars(narrowed), data=self.data.replaced(peak_windows=peak_windows)
        )
        return narrowed

    @property
    def processes(self) -> pd.Index:
        assert self.events.processes is not None
        return self.events.processes

    @cached_property
    def clock(self) -> Clock:
        return self.fitted.clock if self.fitted else Clock.of(self.events, self.settings["strays"])

    @cached_property
    def recordings(self) -> Recordings:
        return Recordings(self.events, self.clock, together="neighbours" in self.side)

    @cached_property
    def order(self) -> Integers:
        """For each event of `streams`, its place among the rows of `Events.event_table`."""
        return np.lexsort((*self.recordings.places[::-1], self._process))

    @cached_property
    def streams(self) -> Streams:
        recordings, tick = self.recordings, self.clock.tick
        if self.max_delay < tick * Fraction(999_999, 1_000_000):
            raise StrettoError(
                f"The times lie {self.duration(tick)} apart: raise --max-delay to that or more."
            )
        ticks = round(self.max_delay / tick)
        if ticks > recordings.spans.max() and not self.fitted:
            longest = self.duration(tick * int(recordings.spans.max()))
            raise StrettoError(f"--max-delay must be shorter than the longest document, {longest}.")
        marks = self._process, *recordings.places
        return Streams(
            *(mark[self.order] for mark in marks),  # type: ignore[arg-type]
            turn=self.fitted.streams.turn
            if self.fitted
            else _turns(*marks, len(self.processes), ticks),
            spans=recordings.spans,
            origins=recordings.origins,
            tick=float(tick),
            max_delay=ticks,
            neighbours=recordings.linked(self.side.get("neighbours", np.zeros((0, 2), str))),
        )

    @property
    def max_delay(self) -> Fraction:
        return parse_duration(self.settings["max_delay"], "max-delay", self.events.timestamps)

    def duration(self, length: Fraction) -> str:
        """As an option takes it."""
        return format_duration(length, self.events.timestamps)

    def findings(self, tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
        edges = tables["edges"]
        if (
            len(late := edges[edges["delay"] > 0.85 * self.max_delay])
            and self.streams.max_delay > 2
        ):
            source, target = late.iloc[0][["source", "target"]]
            text = f"The response of {target} to {source} reaches the longest delay allowed."
            yield Finding(
                "warning", text, f"Try --max-delay {self.duration(LATER * self.max_delay)}."
            )
        yield from self._about_clocks()
        if (few := np.flatnonzero(np.diff(self.streams.first) < FEW_EVENTS)).size:
            names = ", ".join(map(str, self.processes[few[:3]])) + ", ..." * (few.size > 3)
            yield Finding(
                "note", f"With under {FEW_EVENTS} events, {names} can show only strong edges."
            )
        if len(self.events.words) > 1:
            yield Finding(
                "note", "Only the events' times and processes count, and not their words."
            )
        if self.settings["max_delay_assumed"]:
            text = f"With one word each, edges act on rates, within {self.settings['max_delay']}."
            yield Finding(
                "note",
                text,
                f"For slower ones, try --max-delay {self.duration(LATER * self.max_delay)}.",
            )

    def time_at(self, moment: int) -> str:
        """A tick along the recordings laid end to end, as the input would write its time."""
        recordings, events = self.recordings, self.events
        (recording,), (tick,) = self.streams.split_moment(np.array([moment]))
        document = recordings.document[[recording]]
        absolute_bin = int(
            (recordings.origins[recording] + tick) * self.clock.tick / self.clock.width
        )
        return events.name_of(document, absolute_bin - events.origins[document])[0]

    def _about_clocks(self) -> Iterator[Finding]:
        """What the time stamps hide: processes on one clock, twins, and a stray stamp."""
        streams, names, correlograms = self.streams, self.processes, self.data.correlograms
        if (periodic := np.flatnonzero(correlograms.periods)).size:
            periods = (
                self.duration(int(correlograms.periods[k]) * self.clock.tick) for k in periodic
            )
            which = listed(f"{names[k]} every {p}" for k, p in zip(periodic, periods, strict=True))
            yield Finding(
                "note",
                f"Some processes keep a clock: {which}.",
                "What follows the clock counts as an edge only if it stays away when they do.",
            )
        ties, events = _ties(streams), np.diff(streams.first)
        chance = correlograms.by_source_and_target(correlograms.level)
        twins = (2 * ties > np.minimum.outer(events, events)) & (ties > 5 * chance + FEW_EVENTS / 2)
        if (pairs := np.argwhere(np.triu(twins, 1))).size:
            which = listed(f"{names[i]} with {names[j]}" for i, j in pairs)
            yield Finding(
                "warning",
                f"Most events of {which} have the same time stamps, which show no direction.",
                "Leave out a copy, or give finer times.",
            )
        moments = np.sort(streams.moment(streams.document, streams.time))
        before = int(np.argmax(gaps := np.diff(moments, prepend=moments[0])))
        outside = min(before, moments.size - before)
        if gaps[before] > 0.9 * streams.spans.sum() and outside <= STRAYS * moments.size:
            stray = self.time_at(moments[before - (outside == before)])
            yield Finding(
                "warning",
                f"The time {stray} lies far from all but {outside} of the events.",
                "The silence between counts as observed. Mend that stamp, or give --epochs.",
            )

    @property
    def _process(self) -> Integers:
        assert self.events.process is not None
        return np.repeat(self.events.process, self.events.count)

    def _known(self) -> Iterator[Curves]:
        if self.settings["period"]:
            yield clock_curves(self.recordings, self.settings["period"])
        if "covariates" in self.side:
            own, fitted = (from_arrays(p.side["covariates"]) for p in (self, self.fitted or self))
            bins = self.max_delay // self.clock.width
            yield from covariate_curves(self.recordings, own, fitted, bins)


def _by_tick(process: Integers, document: Integers, time: Integers, n: int) -> tuple[Any, Any]:
    """The ticks that hold events, as document + i · time, and which processes fire in each."""
    moments, group = np.unique(document + 1j * time, return_inverse=True)
    counts = sparse.csr_array((np.ones(time.size), (group, process)), shape=(moments.size, n))
    return moments, counts.sign()


def _ties(streams: Streams) -> np.ndarray:
    """For each two processes, the ticks in which both fire."""
    _, counts = _by_tick(streams.process, streams.document, streams.time, streams.processes)
    return (counts.T @ counts).toarray()


def _turns(process: Integers, document: Integers, time: Integers, n: int, reach: int) -> Integers:
    """The order of the processes within a tick: of two that often coincide, that one comes first
    which more often leads when they fall just apart. A least-squares ranking joins the pairs."""
    moments, counts = _by_tick(process, document, time, n)
    gap = np.diff(moments)
    nearness = np.divide(
        1, gap.imag, out=np.zeros(gap.size), where=(gap.real == 0) & (gap.imag <= reach)
    )
    leads = (counts[:-1].T @ sparse.diags_array(nearness) @ counts[1:]).toarray()
    ties = np.log1p((counts.T @ counts).toarray()) + 1e-3
    ahead = (leads - leads.T) / (leads + leads.T + 1)
    earliness = np.linalg.lstsq(np.diag(ties.sum(axis=1)) - ties, (ties * ahead).sum(axis=1))[0]
    return np.argsort(-earliness.round(9), kind="stable").argsort()
