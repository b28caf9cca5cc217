"""Timed events of several processes, and the windows of delay in which they act."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh

from ..graph import Floats, Integers

WINDOWS = 16
STRAYS = 0.01  # This share of the events may lie off a clock's grid.
_RUN, _MOST_STEPS = 16, 8
ECHOES = (4, 16, 64)  # A process's own past acts up to these multiples of the longest delay.


@dataclass(frozen=True, eq=False)
class Streams:
    """Events in order of (process, document, time). Time is a count of the clock's ticks.

    time: from the start of the event's document, which lies at `origins` and lasts `spans`.
    tick: in the unit of the input, which is that of every rate.
    turn: each process's place within a tick. Its events act at once only on those that come later.
    neighbours: rows of two linked documents, each link in both orders.
    pool: in a negative control, 0 or 1 for each document. Those of a pool have traded processes.
    """

    process: Integers
    document: Integers
    time: Integers
    turn: Integers
    spans: Integers
    origins: Integers
    tick: float
    max_delay: int
    neighbours: Integers = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    pool: Integers | None = None

    @property
    def processes(self) -> int:
        return self.turn.size

    @cached_property
    def first(self) -> Integers:
        """Where each process's events begin, and then where the last one's end."""
        return np.searchsorted(self.process, np.arange(self.processes + 1))

    @cached_property
    def bounds(self) -> Integers:
        """Window b holds the delays above bounds[b], up to bounds[b + 1].

        The first is the same tick. The others widen evenly, to resolve short and long delays.
        """
        fractions = np.linspace(0, 1, WINDOWS + 1) ** 2
        return np.append(-1, np.unique(np.ceil(self.max_delay * fractions).astype(np.int64)))

    @cached_property
    def windows(self) -> Integers:
        """Rows of (after, until, across): an edge's windows, then those of a process's echo.

        `across` is 1 for a window that acts on the neighbouring documents.
        """
        near = [(a, b, 0) for a, b in pairwise(self.bounds)]
        across = [(a, b, 1) for a, b, _ in near if len(self.neighbours)]
        late = self.max_delay * np.array([1, *ECHOES])
        echoes = [(a, b, 0) for a, b in pairwise(late)]
        return np.array(near + across + echoes, np.int64)

    @property
    def edge_windows(self) -> int:
        return len(self.windows) - len(ECHOES)

    @cached_property
    def open(self) -> np.ndarray:
        """By source, target and window, whether the one can act on the other there."""
        in_turn = (self.turn[:, None] < self.turn)[:, :, None] | (self.windows[:, 1] > 0)
        is_own = np.eye(self.processes, dtype=bool)[:, :, None]
        return in_turn & (is_own | (np.arange(len(self.windows)) < self.edge_windows))

    @cached_property
    def own_windows(self) -> Integers:
        return np.flatnonzero(self.windows[:, 1] > 0)

    @cached_property
    def widths(self) -> Floats:
        return (self.windows[:, 1] - self.windows[:, 0]) * self.tick

    @cached_property
    def fan_out(self) -> Floats:
        """By window, on how many documents an event acts in the long run.

        Across documents, that is the spectral radius of the graph of neighbours.
        """
        if not len(self.neighbours):
            return np.ones(len(self.windows))
        size = self.spans.size
        links = csr_array((np.ones(len(self.neighbours)), tuple(self.neighbours.T)), (size, size))
        (radius,), _ = eigsh(links, 1, which="LA", v0=np.arange(size, 2.0 * size))
        return np.where(self.windows[:, 2], radius, 1.0)

    def reach(self, across: bool) -> tuple[Integers, Integers, Integers]:
        """Each event beside each document on which it acts, and its time as counted there."""
        if not across:
            return np.arange(self.time.size), self.document, self.time
        first, other = self.adjacency
        event, place = ranges(first[self.document], first[self.document + 1])
        shift = self.origins[self.document[event]] - self.origins[other[place]]
        return event, other[place], self.time[event] + shift

    def linked(self, document: Integers, other: Integers) -> np.ndarray:
        """Whether each document is the `other`, or a neighbour of it."""
        links = self.neighbours @ [self.spans.size, 1]
        return (document == other) | np.isin(document * self.spans.size + other, links)

    def exposure(self, block: Integers, blocks: int) -> Floats:
        """How many events a weight of 1 would set off: by the causes' block, process and window."""
        exposure = np.zeros((blocks * self.processes, len(self.windows)))
        for across in np.unique(self.windows[:, 2]):
            event, document, time = self.reach(across)
            cell, span = block[event] * self.processes + self.process[event], self.spans[document]
            for window in np.flatnonzero(self.windows[:, 2] == across):
                after, until, _ = self.windows[window]
                inside = np.clip(time + until + 1, 0, span) - np.clip(time + after + 1, 0, span)
                exposure[:, window] = np.bincount(cell, inside / (until - after), len(exposure))
        return exposure.reshape(blocks, self.processes, -1)

    def children_between(self, document: Integers, begin: Integers, end: Integers) -> Floats:
        """By span, source and window, how many events a weight of 1 would set off there."""
        children = np.zeros((document.size, self.processes, len(self.windows)))
        gap = self.windows[:, 1].max() + 1
        starts = np.cumsum(self.spans + 2 * gap) - self.spans - gap
        edges = starts[document] + np.array([begin, end])
        for across in np.unique(self.windows[:, 2]):
            event, where, time = self.reach(across)
            acts = starts[where] + np.clip(time, -gap, self.spans[where])
            for i, own in enumerate(np.split(acts, np.searchsorted(event, self.first[1:-1]))):
                own = np.sort(own)
                sums = np.append(0, np.cumsum(own))
                for window in np.flatnonzero(self.windows[:, 2] == across):
                    # The ticks since each event, summed, at both ends of the window.
                    moments = edges - 1 - self.windows[window, :2, None, None]
                    before = np.searchsorted(own, moments)
                    passed = -np.diff(before * moments - sums[before], axis=0)[0]
                    children[:, i, window] = (
                        (passed[1] - passed[0]) * self.tick / self.widths[window]
                    )
        return children

    def with_events(self, process: Integers, document: Integers, time: Integers) -> "Streams":
        order = np.lexsort((time, document, process))
        return replace(self, process=process[order], document=document[order], time=time[order])

    def holds(self, document: Integers, time: Integers) -> np.ndarray:
        """Whether each time lies in its document."""
        return (time >= 0) & (time < self.spans[document])

    def inside(self, process: Integers, document: Integers, time: Integers) -> "Streams":
        """`with_events`, without those that fall outside their document."""
        kept = self.holds(document, time)
        return self.with_events(process[kept], document[kept], time[kept])

    def moment(self, document: Integers, time: Integers) -> Integers:
        """Time along the documents laid end to end."""
        return (np.cumsum(self.spans) - self.spans)[document] + time

    def split_moment(self, moment: Integers) -> tuple[Integers, Integers]:
        starts = np.cumsum(self.spans) - self.spans
        document = np.searchsorted(starts, moment, "right") - 1
        return document, moment - starts[document]

    @cached_property
    def adjacency(self) -> tuple[Integers, Integers]:
        """Where each document's neighbours begin in the second array."""
        links = np.unique(self.neighbours, axis=0)
        first = np.searchsorted(links[:, 0], np.arange(self.spans.size + 1))
        return first, np.ascontiguousarray(links[:, 1])


def grid_of(times: Integers, strays: float = STRAYS) -> tuple[int, int]:
    """The step and the phase of the coarsest grid that holds all but a share of these times."""
    distinct = np.unique(times)
    runs = np.diff(distinct)[: (distinct.size - 1) // _RUN * _RUN].reshape(-1, _RUN)
    whole = int(np.gcd.reduce(distinct - distinct[:1])) or 1
    # A stray time spoils the common divisor of one run, and leaves that of the others.
    for step in np.unique(np.gcd.reduce(runs, axis=1))[::-1][:_MOST_STEPS]:
        phases, counts = np.unique(times % step, return_counts=True)
        if counts.max() >= (1 - strays) * times.size:
            return int(step), int(phases[counts.argmax()])
    return whole, int(distinct[:1].sum() % whole)


def ranges(begin: Integers, end: Integers) -> tuple[Integers, Integers]:
    """Every number from begin[k] to before end[k], beside its k."""
    size = end - begin
    owner = np.repeat(np.arange(size.size), size)
    return owner, np.arange(owner.size) + (end - np.cumsum(size))[owner]
