"""One large occurrence against two with the same motif, start and stretch.

Only its size tells them apart, so among thousands a random split would seldom come upon it.
"""

from math import log

from ...kernels.arrays import inner, kernel
from .arrays import Longs, Marks, Process
from .draws import gamma, log_uniform
from .occurrences import tilt
from .rates import document, gain, lay, log_gamma_density, mark, place, remove, settle, share_inside
from .stretches import admits, pull, sum_logs

LARGE = 1.2  # times its motif's mean size, for an occurrence to be worth the try


@kernel
def part_twins(process: Process, order: Longs, held: int) -> None:
    """Metropolis at each place that holds one or two. `order` sorts by start, motif and stretch."""
    cells, axis, shapes, motifs, occurrences, _, background, prior, rates = process
    random, sums, n = rates.random, rates.weight, order.size
    sum_logs(process, sums)
    last = 0
    while last < order.size:
        o, alike = order[last], 1
        while last + alike < order.size and _same(occurrences, o, order[last + alike]):
            alike += 1
        last += alike
        (start, k, stretch, _), d = mark(occurrences, o), document(occurrences, o)
        twin, mean, shape = order[last - 1], motifs.size_mean[k], motifs.size_shape[k]
        # The prior shrinks a pair's size less than it does that of one.
        growth = (2 * shape + 2 * mean) / (shape + 2 * mean)
        one = occurrences.size[o]
        if alike == 2:
            one = (one + occurrences.size[twin]) / growth
        if alike > 2 or one < LARGE * mean:
            continue
        joining, before, two = alike - 1, motifs.stretch_before[k], one * growth
        sign, seats = 1 - 2 * joining, motifs.occupancy[k]
        chance = (seats - joining) / (n - joining + held + prior.gamma)
        chance *= prior.rate[d] * (before[stretch + 1] - before[stretch])
        split = log(chance * growth / 2) + tilt(axis, motifs, d, start, k)
        split += log_gamma_density(two, 2 * shape, 2 * mean) - log_gamma_density(one, shape, mean)
        split -= (two - one) * share_inside(axis, shapes, motifs, d, start, k, stretch)
        first, end = lay(cells, shapes, motifs, rates.change, start, k, stretch, sign * (two - one))
        change = sign * shapes.log_stretch[stretch]
        ratio = sign * split + pull(shapes, sums[k], seats, change, sign)
        accepted = log_uniform(random) < ratio + gain(cells, rates, background.echo, first, end)
        accepted = accepted and admits(shapes, motifs, k, seats, seats + sign, random)
        settle(rates, first, end, accepted)
        if not accepted:
            continue
        n, motifs.occupancy[k], sums[k] = n + sign, seats + sign, sums[k] + change
        if joining:
            occurrences.size[o], occurrences.size[twin] = one, 0.0
        else:
            a, b = max(gamma(shape, random), 1e-300), max(gamma(shape, random), 1e-300)
            occurrences.size[o] = two * a / (a + b)
            place(occurrences, occurrences.n[0], d, start, k, stretch, two * b / (a + b))
            occurrences.n[0] += 1
    for o in range(occurrences.n[0] - 1, -1, -1):
        if occurrences.size[o] == 0:
            remove(occurrences, o)


@inner
def _same(marks: Marks, a: int, b: int) -> bool:
    return mark(marks, a)[:3] == mark(marks, b)[:3]
