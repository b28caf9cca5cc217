"""Trades between bumps, with the events' owners summed out too.

Where occurrences overlap, an event's lag is drawn mostly from the table itself, which then holds
its own shape in place. But a word's rates are linear in its row of the table.
"""

from math import log

from ...kernels.arrays import index, inner, kernel
from .arrays import Floats, Ints, Process, Shapes
from .draws import called, log_uniform
from .rates import document, mark, times_ratio, window
from .tables import render
from .trades import offer, tries_for


@kernel
def reshape_tables(process: Process, effort: float, design: Floats, places: Ints) -> None:
    """Scratch: `design` is lag by cell + 1, and `places` 2 by cell."""
    cells, _, shapes, motifs, _, _, background, prior, rates = process
    length, reached, change, rise = design.shape[0], places[1], rates.weight, rates.ticket
    for k in range(motifs.occupancy.size):
        if not motifs.occupancy[k]:
            continue
        (n, size), high = _lay_out(process, k, design, places), 0
        for w in range(motifs.table.shape[1]):
            low, whole, theta = high, motifs.before[k, w, length], background.echo[w, 0]
            while high < n and cells.word[reached[high]] == w:
                high += 1
            own, bumps = reached[low:high], motifs.bumps[k, w]
            for _ in range(tries_for(size * whole, effort)):
                trade, first, end, ratio = offer(shapes, prior.eta[w], bumps, whole, rates)
                if first == end:
                    continue
                for m in range(index(own.size)):
                    rise[m] = 0.0
                for lag in range(first, end):
                    by, column = change[lag], design[lag, low:high]
                    ratio += by * design[lag, n]
                    for m in range(index(own.size)):
                        rise[m] += by * column[m]
                product = 1.0
                for m in range(index(own.size)):
                    i = index(own[m])
                    rise[m] = max(rates.total[i] + rise[m], rates.base[i])
                    ratio, product = times_ratio(
                        ratio, product, cells.count[i], theta, rates.total[i], rise[m]
                    )
                if log_uniform(rates.random) < ratio + log(product):
                    bumps[trade[0]], bumps[trade[1]] = trade[2:]
                    for m in range(own.size):
                        rates.total[own[m]] = rise[m]
        render(motifs, shapes, k)


@called
def _lay_out(process: Process, k: int, design: Floats, places: Ints) -> tuple[int, float]:
    """List the n cells that a motif reaches, by word, and return n and its occurrences' size.

    `design` gets their rates for a unit of probability at each lag, and in column n the events
    that it would put outside their documents.
    """
    cells, axis, shapes, _, occurrences, _, _, _, _ = process
    column, reached, n, whole = places[0], places[1], 0, 0.0
    for i in range(index(column.size)):
        column[i] = 0
    for o in range(occurrences.n[0]):
        start, kind, stretch, _ = mark(occurrences, o)
        if kind == k:
            first, end = window(cells, shapes, start, stretch)
            for i in range(index(first), index(end)):
                column[i] = 1
    for m in range(index(column.size)):
        i = index(cells.by_word[m])
        reached[index(n)], column[i], n = i, n, n + column[i]
    for lag in range(index(design.shape[0])):
        for m in range(index(n + 1)):
            design[lag, m] = 0.0
    for o in range(occurrences.n[0]):
        (start, kind, stretch, size), d = mark(occurrences, o), document(occurrences, o)
        if kind == k:
            begin, extent = start + shapes.earliest[stretch], shapes.extent[stretch]
            first, end = window(cells, shapes, start, stretch)
            for i in range(first, end):
                place = cells.time[i] - begin
                _spread(shapes, design, column[i], stretch, place, place + 1, size)
            opens = axis.origin[d] - begin
            for low, high in ((0, min(opens, extent)), (max(opens + axis.span[d], 0), extent)):
                if low < high:
                    _spread(shapes, design, n, stretch, low, high, size)
            whole += size
    return n, whole


@inner
def _spread(
    shapes: Shapes, design: Floats, column: int, stretch: int, low: int, high: int, size: float
) -> None:
    """Over the lags that an occurrence passes between two edges of its bins."""
    first, last = shapes.edge_lag[stretch, low], shapes.edge_lag[stretch, high]
    for lag in range(first, last + 1):
        part = shapes.edge_part[stretch, high] if lag == last else 1.0
        design[lag, column] += size * (part - shapes.edge_part[stretch, low] * (lag == first))
