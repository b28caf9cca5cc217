"""Metropolis-Hastings moves on occurrences, with the events' owners summed out."""

from math import floor, log

from ...kernels.arrays import index, inner, kernel, uniform
from .arrays import Axis, Cells, Floats, Longs, Motifs, Process, Random, Shapes, wide
from .draws import below, called, draw_from, first_at, gamma, log_uniform
from .rates import (
    document,
    gain,
    lay,
    log_gamma_density,
    mark,
    place,
    remove,
    row_at,
    settle,
    share_inside,
    worth,
)
from .stretches import admits, pull, step_log_weight, sum_logs
from .tables import draw_motif, render

ANYWHERE = 0.15  # of births: the rest begin at an event
STEPS, RELABEL = 8, 0.08  # for an occurrence that is taken out, and the share that relabel it
FIRST = 0.02  # of births are tried while there is no motif, since each must draw a table


@kernel
def births_and_deaths(process: Process, tries: int, held: int) -> None:
    """A birth draws its motif by Eq. 15, and its stretch and size from that motif's priors.

    `held` motifs have one seat for good, in `occupancy` too.
    """
    cells, axis, shapes, motifs, occurrences, _, background, prior, rates = process
    random, sums = rates.random, rates.weight
    sum_logs(process, sums)
    for _ in range(tries):
        n, dying = occurrences.n[0], uniform(random) < 0.5
        o = below(n, random) if dying else n
        if (n == 0) if dying else (n == occurrences.start.size):
            continue
        tried = FIRST if n - dying + held == 0 else 1.0
        if tried < 1 and not dying and uniform(random) > tried:
            continue
        if dying:
            (start, k, stretch, size), d = mark(occurrences, o), document(occurrences, o)
        else:
            k = _seat(motifs, uniform(random) * (n + held + prior.gamma))
            if k < 0:
                k = _free_slot(motifs, random)
                if k < 0:
                    continue
                draw_motif(motifs, shapes, prior, rates, k)
            stretch, shape = draw_from(motifs.stretch_before[k], random), motifs.size_shape[k]
            size = max(gamma(shape, random) * motifs.size_mean[k] / shape, 1e-300)
            d, start = _propose_start(cells, axis, shapes, motifs, k, stretch, random)
            if d < 0 or not _may_start(axis, d, start):
                continue
        sign = -1.0 if dying else 1.0
        first, end = lay(cells, shapes, motifs, rates.change, start, k, stretch, sign * size)
        at_events = 0.0
        for i in range(index(first), index(end)):
            w = index(cells.word[i])
            at_events += rates.change[i] / (cells.word_bounds[w + index(1)] - cells.word_bounds[w])
        proposal = ANYWHERE / axis.starts[axis.span.size]
        proposal += (1 - ANYWHERE) * at_events / (sign * size)
        birth = log(prior.rate[d] / (tried * proposal * (n + 1 - dying))) + tilt(
            axis, motifs, d, start, k
        )
        birth -= size * share_inside(axis, shapes, motifs, d, start, k, stretch)
        change, seats = sign * shapes.log_stretch[stretch], motifs.occupancy[k]
        ratio = sign * birth + gain(cells, rates, background.echo, first, end)
        accepted = log_uniform(random) < ratio + pull(shapes, sums[k], seats, change, 1 - 2 * dying)
        accepted = accepted and admits(shapes, motifs, k, seats, seats + 1 - 2 * dying, random)
        settle(rates, first, end, accepted)
        sums[k] += change * accepted
        if accepted and dying:
            motifs.occupancy[k] -= 1
            remove(occurrences, o)
        elif accepted:
            motifs.occupancy[k] += 1
            place(occurrences, o, d, start, k, stretch, size)
            occurrences.n[0] += 1


@kernel
def move_occurrences(process: Process, tries: int, held: int) -> None:
    """Take one occurrence out, shift, stretch or relabel it a few times, and put it back."""
    cells, axis, shapes, motifs, occurrences, _, background, _, rates = process
    random, n, sums = rates.random, occurrences.n[0], rates.weight
    sum_logs(process, sums)
    for _ in range(tries if n else 0):
        o = below(n, random)
        (start, k, stretch, size), d = mark(occurrences, o), document(occurrences, o)
        first, end = lay(cells, shapes, motifs, rates.change, start, k, stretch, -size)
        settle(rates, first, end, True)
        motifs.occupancy[k] -= 1
        sums[k] -= shapes.log_stretch[stretch]
        new_start, new_k, new_stretch, current = start, k, stretch, 0.0
        for step in range(1 + STEPS):  # The first only weighs it as it is.
            if step:
                new_start, new_k, new_stretch = _nearby(shapes, motifs, start, k, stretch, random)
                if motifs.occupancy[k] and uniform(random) < RELABEL:  # By Eq. 15.
                    new_k = _seat(motifs, uniform(random) * (n + held - 1))
                    new_start, new_stretch = start + below(3, random) - 1, stretch
                same = new_start == start and new_stretch == stretch and new_k == k
                if same:
                    continue
            if not _may_start(axis, d, new_start):
                continue
            weight = _log_prior(shapes, motifs, new_k, new_stretch, size)
            seats, change = motifs.occupancy[new_k], shapes.log_stretch[new_stretch]
            weight += pull(shapes, sums[new_k], seats, change, wide(1))
            weight += tilt(axis, motifs, d, new_start, new_k)
            weight -= size * share_inside(axis, shapes, motifs, d, new_start, new_k, new_stretch)
            weight += worth(
                cells, shapes, motifs, rates, background.echo, new_start, new_k, new_stretch, size
            )
            if step and not log_uniform(random) < weight - current:
                continue
            left = motifs.occupancy[k]
            if new_k == k or (
                admits(shapes, motifs, k, left + 1, left, random)
                and admits(shapes, motifs, new_k, seats, seats + 1, random)
            ):
                start, k, stretch, current = new_start, new_k, new_stretch, weight
        motifs.occupancy[k] += 1
        sums[k] += shapes.log_stretch[stretch]
        place(occurrences, o, d, start, k, stretch, size)
        lay(cells, shapes, motifs, rates.total, start, k, stretch, size)


@inner
def _nearby(
    shapes: Shapes, motifs: Motifs, start: int, k: int, stretch: int, random: Random
) -> tuple[int, int, int]:
    """A symmetric proposal: a shift, or a stretch about a point of the table, which stays put."""
    length, sign = motifs.table.shape[2], 2 * below(2, random) - 1
    if shapes.stretch.size == 1 or uniform(random) < 0.5:
        reach = length // 3 + 1 if uniform(random) < 0.25 else 1 + below(2, random)
        return start + sign * (1 + below(reach, random)), k, stretch
    new = stretch + sign * (1 + below(4, random) // 3)
    if not 0 <= new < shapes.stretch.size:
        return start, k, stretch
    pivot = draw_from(motifs.lags_before[k], random) + 0.5 - length / 2
    moved = pivot * (shapes.stretch[stretch] - shapes.stretch[new])
    return start + wide(floor(moved + uniform(random))), k, new


@kernel
def split_or_join(process: Process, tries: int, held: int) -> None:
    """One occurrence becomes two of its motif, which share its size and keep its centre; or back.

    Every stretch is drawn anew from its prior.
    """
    cells, axis, shapes, motifs, occurrences, _, background, prior, rates = process
    random, sums = rates.random, rates.weight
    sum_logs(process, sums)
    for _ in range(tries):
        reach = axis.length // 2 if uniform(random) < 0.5 else min(1, axis.length // 2)
        n, splitting = occurrences.n[0], uniform(random) < 0.5
        if n == 0 or (splitting and n == occurrences.start.size):
            continue
        o, other = below(n, random), n
        (start, k, stretch, size), d = mark(occurrences, o), document(occurrences, o)
        drawn = draw_from(motifs.stretch_before[k], random)
        if splitting:
            gap, part = below(2 * reach + 1, random) - reach, uniform(random)
            whole, one = (
                (start, stretch, size),
                (start - wide(floor(gap * part + 0.5)), drawn, size * (1 - part)),
            )
            two = one[0] + gap, draw_from(motifs.stretch_before[k], random), size * part
        else:
            one, two, whole = (start, stretch, size), (start, stretch, size), (start, stretch, size)
        near = wide(splitting)  # the partners that the first of the two could be joined with
        for m in range(n):
            if occurrences.kind[m] == k and abs(occurrences.start[m] - one[0]) <= reach and m != o:
                near += 1
                if not splitting and below(near, random) == 0:
                    other = m
        if not splitting and near:
            start, _, stretch, size = mark(occurrences, other)
            two, part = (start, stretch, size), size / (size + one[2])
            whole = one[0] + wide(floor((start - one[0]) * part + 0.5)), drawn, size + one[2]
        if not (
            near and two[2] > 0 and _may_start(axis, d, one[0]) and _may_start(axis, d, two[0])
        ):
            continue
        before, sign = n - 1 + splitting, 1.0 if splitting else -1.0
        seats = (motifs.occupancy[k] - 1 + splitting) / (before + held + prior.gamma)
        split = log(
            prior.rate[d] * seats * whole[2] * (2 * reach + 1) * before / ((before + 1) * near)
        )
        first, end, change = cells.time.size, 0, 0.0
        for turn, (start, stretch, size) in enumerate((whole, one, two)):
            side = 1.0 if turn else -1.0
            split += side * log_gamma_density(size, motifs.size_shape[k], motifs.size_mean[k])
            split += side * tilt(axis, motifs, d, start, k)
            split -= side * size * share_inside(axis, shapes, motifs, d, start, k, stretch)
            a, b = lay(cells, shapes, motifs, rates.change, start, k, stretch, sign * side * size)
            first, end = min(first, a), max(end, b)
            change += sign * side * shapes.log_stretch[stretch]
        had, more = motifs.occupancy[k], 2 * splitting - 1
        ratio = sign * split + pull(shapes, sums[k], had, change, more)
        accepted = log_uniform(random) < ratio + gain(cells, rates, background.echo, first, end)
        accepted = accepted and admits(shapes, motifs, k, had, had + more, random)
        settle(rates, first, end, accepted)
        sums[k] += change * accepted
        if accepted and splitting:
            place(occurrences, o, d, one[0], k, one[1], one[2])
            place(occurrences, other, d, two[0], k, two[1], two[2])
            occurrences.n[0] += 1
            motifs.occupancy[k] += 1
        elif accepted:
            place(occurrences, o, d, whole[0], k, whole[1], whole[2])
            remove(occurrences, other)
            motifs.occupancy[k] -= 1


@kernel
def shift_motif(process: Process, k: int) -> None:
    """Eqs. 21-22 for one bin: a motif's bumps go round by one lag, and its starts the other way.

    η must be the same at every lag.
    """
    cells, axis, shapes, motifs, occurrences, _, background, _, rates = process
    later = 2 * below(2, rates.random) - 1
    for o in range(occurrences.n[0]):
        if occurrences.kind[o] == k and not _may_start(
            axis, document(occurrences, o), occurrences.start[o] + later
        ):
            return
    ratio = 0.0
    for turn in range(3):  # take away, put back shifted, and undo that unless it is accepted
        if turn == 2:
            accepted = log_uniform(rates.random) < ratio + gain(
                cells, rates, background.echo, 0, cells.time.size
            )
            settle(rates, 0, cells.time.size, accepted)
            if accepted:
                return
            later = -later
        if turn:
            _rotate(motifs.bumps[k], rates.weight, later * shapes.bump.shape[0])
            render(motifs, shapes, k)
        for o in range(occurrences.n[0]):
            if occurrences.kind[o] == k:
                occurrences.start[o] += later * (turn > 0)
                (start, _, stretch, size), d = mark(occurrences, o), document(occurrences, o)
                if turn < 2:
                    size *= 2 * turn - 1
                    ratio += (2 * turn - 1) * tilt(axis, motifs, d, start, k)
                    lay(cells, shapes, motifs, rates.change, start, k, stretch, size)
                    ratio -= size * share_inside(axis, shapes, motifs, d, start, k, stretch)


@called
def _rotate(bumps: Floats, spare: Floats, by: int) -> None:
    n = bumps.shape[1]
    for w in range(bumps.shape[0]):
        for b in range(n):
            spare[b] = spare[n + b] = bumps[w, b]
        for b in range(n):
            bumps[w, b] = spare[by % n + b]


@inner
def _may_start(axis: Axis, d: int, start: int) -> bool:
    return -axis.length < start - axis.origin[d] < axis.span[d]


@called
def tilt(axis: Axis, motifs: Motifs, d: int, start: int, k: int) -> float:
    if motifs.tilt.shape[1] == 1:
        return 0.0
    return motifs.tilt[k, row_at(axis, d, start + axis.length // 2)]


@called
def _seat(motifs: Motifs, ticket: float) -> int:
    """The motif that holds this seat, or -1 past the last."""
    for k in range(motifs.occupancy.size):
        ticket -= motifs.occupancy[k]
        if ticket < 0:
            return k
    return -1


@called
def _free_slot(motifs: Motifs, random: Random) -> int:
    """Any with equal chance, or -1 if there is none."""
    chosen, seen = -1, 0
    for k in range(motifs.occupancy.size):
        if motifs.occupancy[k] == 0:
            seen += 1
            if below(seen, random) == 0:
                chosen = k
    return chosen


@called
def _log_prior(shapes: Shapes, motifs: Motifs, k: int, stretch: int, size: float) -> float:
    middle = shapes.stretch.size // 2
    rigid = motifs.stretch_before[k, middle + 1] - motifs.stretch_before[k, middle]
    of_stretch = log(rigid) + step_log_weight(shapes, stretch, motifs.spread[k])
    return of_stretch + log_gamma_density(size, motifs.size_shape[k], motifs.size_mean[k])


@inner
def _propose_start(
    cells: Cells, axis: Axis, shapes: Shapes, motifs: Motifs, k: int, stretch: int, random: Random
) -> tuple[int, int]:
    """Anywhere; or such that a draw from the table falls on a random cell of its word."""
    if uniform(random) < ANYWHERE:
        position = below(axis.starts[axis.span.size], random)
        d = first_at(axis.starts, 0, axis.span.size, position + 1) - 1
        return d, axis.origin[d] + position - axis.starts[d] - axis.length + 1
    w = draw_from(motifs.words_before[k], random)
    low, high = cells.word_bounds[w], cells.word_bounds[w + 1]
    if low == high:
        return -1, 0
    time = cells.word_time[low + below(high - low, random)]
    offset = stretched(axis, shapes, draw_from(motifs.before[k, w], random), stretch, random)
    return first_at(axis.origin, 0, axis.span.size, time + 1) - 1, time - offset


@inner
def stretched(axis: Axis, shapes: Shapes, lag: int, stretch: int, random: Random) -> int:
    """The bin, from its occurrence's start, of an event at this lag."""
    middle = axis.length / 2
    return wide(floor(middle + shapes.stretch[stretch] * (lag + uniform(random) - middle)))


@kernel
def match_starts(
    process: Process, k: int, stretch: int, size: float, starts: Longs, out: Floats
) -> None:
    """What one more occurrence would add to the log likelihood, at each of these starts."""
    cells, axis, shapes, motifs, _, _, background, _, rates = process
    for s in range(starts.size):
        d = first_at(axis.origin, 0, axis.span.size, starts[s] + axis.length) - 1
        out[s] = -1e300
        if d >= 0 and _may_start(axis, d, starts[s]):
            out[s] = worth(
                cells, shapes, motifs, rates, background.echo, starts[s], k, stretch, size
            )
            out[s] -= size * share_inside(axis, shapes, motifs, d, starts[s], k, stretch)


@kernel
def weigh_occurrences(process: Process, cap: Floats, by_word: Floats, out: Floats) -> None:
    """What each occurrence adds to the log likelihood, with a cap by slot and word."""
    cells, axis, shapes, motifs, occurrences, _, background, _, rates = process
    for o in range(occurrences.n[0]):
        start, k, stretch, size = mark(occurrences, o)
        seen = size * share_inside(
            axis, shapes, motifs, document(occurrences, o), start, k, stretch
        )
        for w in range(by_word.size):
            by_word[w] = -seen * motifs.before[k, w, axis.length]
        first, end = lay(cells, shapes, motifs, rates.change, start, k, stretch, -size)
        for i in range(first, end):
            by_word[cells.word[i]] -= gain(cells, rates, background.echo, i, i + 1)
        settle(rates, first, end, False)
        out[o] = 0.0
        for w in range(by_word.size):
            out[o] += min(by_word[w], cap[k, w])
