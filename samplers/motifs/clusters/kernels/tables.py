"""Each motif's table, sizes and spread, given its events."""

from math import exp, expm1, lgamma, log, log1p, sqrt

from ...kernels.arrays import index, inner, kernel, log_rising, uniform
from .arrays import Floats, Ints, Motifs, Prior, Process, Rates, Shapes
from .draws import below, called, draw_from, first_at, gamma, log_uniform, normal
from .rates import document, mark, share_inside
from .stretches import accumulate_steps, log_normaliser, step_log_weight

FAINT = 1e-5  # Of a table's prior mass, this much is left out.
CARRIES = 3  # tries for each bump in use
STEPS = 2  # of Metropolis, for each of a motif's numbers
SIZE_MEAN, SIZE_SHAPE, SPREAD = 0, 1, 2  # rows of `prior.log_normal`


@inner
def bump_chance(shapes: Shapes, bump: int, lag: int) -> float:
    centre, width = divmod(bump, shapes.bump.shape[0])
    column = lag - centre + shapes.bump.shape[1] // 2
    if 0 <= column < shapes.bump.shape[1]:
        return shapes.bump[width, column] / shapes.bump_area[centre, width]
    return 0.0


@called
def render(motifs: Motifs, shapes: Shapes, k: int) -> None:
    """From a motif's bumps and spread to its table and running sums."""
    n_words, length = motifs.table.shape[1:]
    n_widths, reach = shapes.bump.shape[0], shapes.bump.shape[1] // 2
    for lag in range(length + 1):
        motifs.lags_before[k, lag] = 0.0
    for w in range(n_words):
        row, before = motifs.table[k, w], motifs.before[k, w]
        for lag in range(length):
            row[lag] = 0.0
        for b in range(length * n_widths):
            if motifs.bumps[k, w, index(b)]:
                centre, width = divmod(b, n_widths)
                own = shapes.bump_reach[width]
                height = motifs.bumps[k, w, b] / shapes.bump_area[centre, width]
                for lag in range(max(centre - own, 0), min(centre + own + 1, length)):
                    row[index(lag)] += height * shapes.bump[width, index(lag - centre + reach)]
        for lag in range(length):
            before[lag + 1] = before[lag] + row[lag]
            motifs.lags_before[k, lag + 1] += before[lag + 1]
        motifs.words_before[k, w + 1] = motifs.words_before[k, w] + before[length]
    accumulate_steps(shapes, motifs, k)


@kernel
def render_all(process: Process) -> None:
    for k in range(process.motifs.occupancy.size):
        if process.motifs.occupancy[k]:
            render(process.motifs, process.shapes, k)


@called
def draw_bumps(motifs: Motifs, prior: Prior, rates: Rates, k: int) -> None:
    """Dirichlet(η + counts), as Gamma(counts) + Gamma(η) in each bump.

    Where η is sparse, a few hundred pieces of a broken stick hold all of the second part.
    """
    bumps, counts, random, total = motifs.bumps[k], motifs.bump_counts[k], rates.random, 0.0
    whole = prior.eta_before[prior.eta.size]
    sparse = -log(FAINT) * whole < prior.eta.size
    for w in range(bumps.shape[0]):
        for b in range(index(bumps.shape[1])):
            shape = counts[w, b] + (0.0 if sparse else prior.eta[w, b])
            bumps[w, b] = gamma(shape, random) if shape else 0.0
            total += bumps[w, b]
    if sparse:
        # With no events its length does not matter, and a tiny one would underflow.
        stick, left = gamma(whole, random) if total else 1.0, 1.0
        while left > FAINT:
            piece = -left * expm1(log_uniform(random) / whole)
            w, b = divmod(draw_from(prior.eta_before, random), bumps.shape[1])
            bumps[w, b] += stick * piece
            total, left = total + stick * piece, left - piece
    for w in range(bumps.shape[0]):
        for b in range(index(bumps.shape[1])):
            bumps[w, b] *= 1 / total


@called
def draw_motif(motifs: Motifs, shapes: Shapes, prior: Prior, rates: Rates, k: int) -> None:
    """From the prior, into an empty slot."""
    for w in range(motifs.bump_counts.shape[1]):
        for b in range(motifs.bump_counts.shape[2]):
            motifs.bump_counts[k, w, b] = 0
    draw_bumps(motifs, prior, rates, k)
    for row, values in enumerate((motifs.size_mean, motifs.size_shape, motifs.spread)):
        values[k] = exp(prior.log_normal[row, 0] + prior.log_normal[row, 1] * normal(rates.random))
    render(motifs, shapes, k)


@kernel
def count_bumps(process: Process, lags: Ints, used: Ints) -> None:
    """Draw each event's bump, and then carry bumps and their events to other centres and widths.

    `lags`, bump by lag, is zero before and after. `used` has room for two lists of bumps.
    """
    shapes, motifs, rates = process.shapes, process.motifs, process.rates
    n_bumps, length = lags.shape
    present, weight, cumulative = used[n_bumps:], rates.weight, rates.weight[n_bumps:]
    for k in range(motifs.occupancy.size):
        for w in range(motifs.counts.shape[1] if motifs.occupancy[k] else 0):
            counts, n_present, n_used = motifs.bump_counts[k, w], 0, 0
            events = 0
            for lag in range(index(length)):
                events += motifs.counts[k, w, lag]
            for b in range(index(n_bumps)):
                counts[b] = 0
            for b in range(n_bumps if events else 0):
                if motifs.bumps[k, w, index(b)]:
                    present[n_present], weight[n_present] = b, motifs.bumps[k, w, b]
                    n_present += 1
            for lag in range(length):
                if motifs.counts[k, w, lag] and n_present:
                    total = 0.0
                    for p in range(n_present):
                        total += weight[p] * bump_chance(shapes, present[p], lag)
                        cumulative[p] = total
                    for _ in range(motifs.counts[k, w, lag]):
                        mass = (1 - uniform(rates.random)) * total
                        b = present[first_at(cumulative, 0, n_present - 1, mass)]
                        used[n_used] = b
                        n_used += counts[b] == 0
                        counts[b] += 1
                        lags[b, lag] += 1
            for _ in range(CARRIES * n_used if shapes.bump.shape[1] > 1 else 0):
                _carry(shapes, process.prior.eta[w], rates, counts, lags, used, n_used)
            for b in used[:n_used]:
                for lag in range(length):
                    lags[b, lag] = 0


@inner
def _carry(
    shapes: Shapes, eta: Floats, rates: Rates, counts: Ints, lags: Ints, used: Ints, n_used: int
) -> None:
    """Metropolis, with the weights integrated out: one bump's events go to a bump not in use."""
    n_widths, reach, length = shapes.bump.shape[0], shapes.bump.shape[1] // 2, lags.shape[1]
    which = below(n_used, rates.random)
    old = used[which]
    centre = old // n_widths + below(5, rates.random) - 2
    new = centre * n_widths + below(n_widths, rates.random)
    if not 0 <= centre < length or counts[new]:
        return
    near = range(max(old // n_widths - reach, 0), min(old // n_widths + reach + 1, length))
    ratio = 0.0
    if eta[new] != eta[old]:
        ratio = log_rising(eta[new], counts[old]) - log_rising(eta[old], counts[old])
    for lag in near:
        if lags[old, lag]:
            ratio += lags[old, lag] * log(
                bump_chance(shapes, new, lag) / bump_chance(shapes, old, lag)
            )
    if log_uniform(rates.random) < ratio:
        used[which], counts[new], counts[old] = new, counts[old], 0
        for lag in near:
            lags[new, lag], lags[old, lag] = lags[old, lag], 0


@kernel
def draw_tables(process: Process) -> None:
    for k in range(process.motifs.occupancy.size):
        if process.motifs.occupancy[k]:
            draw_bumps(process.motifs, process.prior, process.rates, k)
            render(process.motifs, process.shapes, k)


@kernel
def draw_sizes(process: Process, learn: bool) -> None:
    """Each motif's mean and shape with the sizes integrated out, its spread, and then the sizes."""
    _, axis, shapes, motifs, occurrences, _, _, prior, rates = process
    random, n = rates.random, occurrences.n[0]
    events, inside, by_stretch = rates.weight, rates.weight[n:], rates.weight[2 * n :]
    for k in range(motifs.occupancy.size):
        m = 0
        for s in range(shapes.stretch.size):
            by_stretch[s] = 0.0
        for o in range(n if motifs.occupancy[k] else 0):
            if occurrences.kind[o] == k:
                start, _, stretch, _ = mark(occurrences, o)
                d = document(occurrences, o)
                events[m] = occurrences.events[o]
                inside[m] = share_inside(axis, shapes, motifs, d, start, k, stretch)
                by_stretch[stretch] += 1
                m += 1
        if m == 0:
            continue
        for row, values in enumerate((motifs.size_mean, motifs.size_shape, motifs.spread)):
            mu, sigma = prior.log_normal[row, 0], prior.log_normal[row, 1]
            if not learn:
                break
            if sigma == 0:
                values[k] = exp(mu)
                continue
            x = log(values[k])
            current = _fit(shapes, motifs, k, row, events[:m], inside, by_stretch)
            near = 3.0 if row != SIZE_MEAN else 2.4 * sqrt(1 / motifs.size_shape[k] + 0.03)
            for step in range(STEPS * (1 if row == SIZE_SHAPE else 4)):
                width = sigma if step % 4 == 1 else near / sqrt(m)
                y = x + width * normal(random)
                values[k] = exp(y)
                proposed = _fit(shapes, motifs, k, row, events[:m], inside, by_stretch)
                belief = ((x - mu) ** 2 - (y - mu) ** 2) / (2 * sigma**2)
                if log_uniform(random) < proposed - current + belief:
                    x, current = y, proposed
            values[k] = exp(x)
        accumulate_steps(shapes, motifs, k)
        shape, m = motifs.size_shape[k], 0
        for o in range(n):
            if occurrences.kind[o] == k:
                drawn = gamma(shape + events[m], random) / (shape / motifs.size_mean[k] + inside[m])
                occurrences.size[o] = max(drawn, 1e-300)
                m += 1


@kernel
def draw_size_means(process: Process) -> None:
    """Given the sizes, so with no owners. They are proposed from the likelihood."""
    _, _, _, motifs, occurrences, _, _, prior, rates = process
    mu, sigma, sums = prior.log_normal[SIZE_MEAN, 0], prior.log_normal[SIZE_MEAN, 1], rates.weight
    for k in range(motifs.occupancy.size):
        sums[k] = 0.0
    for o in range(occurrences.n[0]):
        sums[occurrences.kind[o]] += occurrences.size[o]
    for k in range(motifs.occupancy.size if sigma else 0):
        if motifs.occupancy[k]:
            shape, old = motifs.size_shape[k], motifs.size_mean[k]
            new = shape * sums[k] / gamma(shape * motifs.occupancy[k], rates.random)
            belief = ((log(old) - mu) ** 2 - (log(new) - mu) ** 2) / (2 * sigma**2)
            if log_uniform(rates.random) < belief:
                motifs.size_mean[k] = new


@called
def _fit(
    shapes: Shapes, motifs: Motifs, k: int, row: int, events: Floats, inside: Floats, steps: Floats
) -> float:
    """The log likelihood, up to a constant, of the motif's number in this row."""
    if row == SPREAD:
        total = -events.size * log(accumulate_steps(shapes, motifs, k))
        total -= log_normaliser(shapes, motifs, k, events.size)
        for s in range(shapes.stretch.size):
            total += steps[s] * step_log_weight(shapes, s, motifs.spread[k])
        return total
    shape = motifs.size_shape[k]
    scale, total = motifs.size_mean[k] / shape, -events.size * lgamma(shape)
    log_scale, whole = log(scale), log1p(scale)
    for m in range(events.size):  # negative binomial
        total += events[m] * log_scale
        total -= (shape + events[m]) * (whole if inside[m] == 1 else log1p(scale * inside[m]))
        if row == SIZE_SHAPE:
            total += lgamma(shape + events[m])
    return total
