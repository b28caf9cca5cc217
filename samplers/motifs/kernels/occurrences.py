"""Eqs. 18-20: each occurrence's motif and start."""

from .arrays import (
    Prior,
    Scratch,
    Seating,
    Stream,
    Tables,
    delay,
    free_slot,
    has_room,
    inner,
    kernel,
    lag_range,
    pick,
    slots_in_use,
    tally,
    uniform,
)

TINY = 1e-100  # products are kept as weight * TINY ** exponent, which spares logarithms
RESCALE_EVERY = 8


@kernel
def reseat_occurrences(
    stream: Stream,
    prior: Prior,
    seating: Seating,
    tables: Tables,
    scratch: Scratch,
    jointly: bool,
    printed: bool,
    budget: float,
) -> None:
    """Redraw motif and start, together or one after the other.

    An occurrence of n events is visited with probability budget / n. Large ones rarely move, and
    the choice is exact because the move leaves n alone. `printed` multiplies independent terms as
    Eq. 19 does, which is the true conditional only when the motifs are held fixed.
    """
    length = stream.length
    for o in range(seating.in_use[0]):
        # The event pass already redraws the motif and start of a lone event.
        if jointly and seating.size[o] == 1:
            continue
        if uniform(scratch.random) * seating.size[o] >= budget:
            continue
        tally(seating, tables, length, o, -1)
        for turn in range(1 if jointly else 2):
            motifs, starts = jointly or turn == 0, jointly or turn == 1
            _redraw(prior, seating, tables, scratch, length, o, motifs, starts, printed)
        tally(seating, tables, length, o, 1)


@inner
def _redraw(
    prior: Prior,
    seating: Seating,
    tables: Tables,
    scratch: Scratch,
    length: int,
    o: int,
    vary_motif: bool,
    vary_start: bool,
    printed: bool,
) -> None:
    weight, exponent = scratch.weight, scratch.exponent
    free, lowest, n_motifs = free_slot(tables.occupancy), seating.motif[o], 1
    if vary_motif:
        lowest, n_motifs = 0, max(slots_in_use(tables.occupancy), free + 1)
    earliest, n_starts = 0, 1
    if vary_start:
        first_lag, last_lag = lag_range(seating, length, o)
        earliest, n_starts = last_lag - length + 1, length - (last_lag - first_lag)
    n = n_starts * n_motifs
    if n == 1 and not vary_motif:
        return

    for s in range(n_starts):
        for k in range(n_motifs):
            seats = prior.gamma if k == free else tables.occupancy[k]  # Eq. 15
            weight[s * n_motifs + k] = seats if vary_motif else 1.0
            exponent[s * n_motifs + k] = 0

    # The sequential Dirichlet-multinomial: each event also sees those before it in the occurrence.
    previous, repeats = -1, 0
    for m in range(seating.size[o]):
        cell = seating.cells[seating.offset[o] + m]
        repeats = repeats + 1 if cell == previous and not printed else 0
        previous = cell
        if m == 0 or not printed:
            for k in range(n_motifs):
                scratch.inverse[k] = 1.0 / (tables.total[lowest + k] + prior.eta_total + m)
        for s in range(n_starts):
            shifted = cell - earliest - s
            counts = tables.counts[shifted, lowest:]
            row, pseudo = weight[s * n_motifs :], prior.eta[shifted] + repeats
            for k in range(n_motifs):
                row[k] *= (counts[k] + pseudo) * scratch.inverse[k]
        if m % RESCALE_EVERY == RESCALE_EVERY - 1:
            for c in range(n):
                if weight[c] < TINY:
                    weight[c] /= TINY
                    exponent[c] += 1

    least = seating.size[o]
    for c in range(n):
        least = min(least, exponent[c])
    for c in range(n):
        if exponent[c] > least:
            weight[c] *= TINY if exponent[c] == least + 1 else 0.0
    s, k = divmod(pick(weight, n, scratch.random), n_motifs)
    if has_room(tables, lowest + k):
        seating.motif[o] = lowest + k
        if earliest + s:
            delay(seating, o, earliest + s)
