"""How probable the declared model finds a set of motifs, and each motif in it.

The estimate of the log marginal likelihood starts from the likelihood of a state that a sweep has
just drawn, and charges each motif for what was fitted:

- Its table, by the lesser of two charges, each of which errs on the high side. Predictive recursion
  scores each event by η and the events before it, which is tight for a faint table. Chib's
  identity, given the events' bumps, is tight for a sharp one.
- Its starts, by their prior under α, γ and the hazard, which is integrated out.
- Its sizes by Chib's identity, and the rest by Laplace's method.
"""

from math import log

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import entr, expit, xlogy

from stretto.models.factorials import log_rising

from ..core.kernels import index, kernel
from .arrays import Arrays, Floats, Longs
from .chain import NeymanScottChain
from .moves.hazards import log_marginal
from .rates import chance, document, gain, lay, mark, settle, share_inside, window
from .starts import all_start_terms, range_of
from .state import NeymanScottState

SHARP = 40  # events for each bump in use, from which predictive recursion is not worth its time


def score(chain: NeymanScottChain) -> float:
    """The estimate for the whole state, up to the background's constant."""
    return chain.log_likelihood() + charges(chain.state).sum()


def evidence(state: NeymanScottState) -> NDArray:
    """By slot: the log Bayes factor of a motif, against the rest and its words' own bursts."""
    kind = state.occurrences.kind[: state.occurrences.n[0]]
    return np.bincount(kind, gains(state), state.motifs.occupancy.size) + charges(state)


def gains(state: NeymanScottState) -> NDArray:
    """By occurrence: what it adds to the log likelihood, beyond what bursts could.

    A burst explains any one peak of one word, for the price of an occurrence. So no word is
    credited with more than that price for each of its peaks.
    """
    motifs, slots = state.motifs, state.slots
    cap = np.zeros(motifs.table.shape[:2])
    price = 1 + np.log1p(state.layout.axis.starts[-1] / motifs.occupancy[slots])
    cap[slots] = price[:, None] * _peaks(motifs.table[slots])
    return _weighed(state, cap)


def _weighed(state: NeymanScottState, cap: NDArray) -> NDArray:
    gains = np.empty(state.occurrences.n[0])
    _weigh_occurrences(state.arrays, cap, np.empty(state.layout.n_words), gains)
    return gains


def charges(state: NeymanScottState) -> NDArray:
    """By slot: all that a motif adds to the estimate, apart from the likelihood."""
    motifs, prior, slots = state.motifs, state.prior, state.slots
    terms, n = np.zeros(motifs.weight.size), motifs.occupancy[slots]
    counts = motifs.bump_counts[slots]
    faint = slots[counts.sum(axis=(1, 2)) < SHARP * np.count_nonzero(counts, axis=(1, 2))]
    terms[np.setdiff1d(slots, faint)] = -np.inf
    _predict_tables(state.arrays, faint, state.layout.basis, np.empty_like(prior.eta), terms)
    terms[slots] = np.maximum(terms[slots], [_given_bumps(state, k) for k in slots])
    placing = np.zeros(terms.size)
    placing[slots] = _of_starts(state) / n + _of_timing(state)
    numbers = np.log([motifs.size_mean, motifs.size_shape, motifs.spread])[:, slots]
    for values, (mu, sigma) in zip(numbers, prior.log_normal, strict=True):
        if sigma > 0:
            terms[slots] -= 0.5 * (((values - mu) / sigma) ** 2 + np.log1p(n * sigma**2))
    k, size = state.occurrences.kind[: n.sum()], state.occurrences.size[: n.sum()]
    shape, events = motifs.size_shape[k], state.occurrences.events[: k.size]
    rate = shape / motifs.size_mean[k]
    each = log_rising(shape, events) + shape * np.log(rate)
    each += size - (shape + events) * np.log1p(rate) - events * np.log(size)
    # A place with log odds x of an occurrence adds log(1 + e^x), but is seen only if it has one.
    each, gained = each + placing[k], _weighed(state, np.full(motifs.table.shape[:2], np.inf))
    odds = np.maximum(each + gained + 1, -30)
    each = np.logaddexp(0, odds) / expit(odds) - gained - 1
    return terms + np.bincount(k, each, terms.size)


def _given_bumps(state: NeymanScottState, k: int) -> float:
    """The log of a table's prior density over its conditional one."""
    used, eta = np.nonzero(state.motifs.bump_counts[k]), state.prior.eta
    counts, weights = state.motifs.bump_counts[k][used], state.motifs.bumps[k][used]
    marginal = log_rising(eta[used], counts).sum() - log_rising(eta.sum(), counts.sum())
    return float(marginal - counts @ np.log(np.maximum(weights, 1e-300)))


def _of_starts(state: NeymanScottState) -> NDArray:
    """For each motif in use, the log prior of its starts."""
    motifs, prior, slots = state.motifs, state.prior, state.slots
    n, weight, starts = (
        motifs.occupancy[slots],
        motifs.weight[slots],
        state.layout.geometry.data.starts,
    )
    logs, excess = np.empty((2, motifs.weight.size))
    all_start_terms(state.arrays, logs, excess)
    terms = logs[slots] + xlogy(n, weight) - weight * (prior.rate @ starts)
    if prior.hazard.size:
        statistics, (a, b) = state.start_statistics(), prior.hazard
        gaps, exposure = statistics.gaps[slots], statistics.at(prior.rate * starts.mean())[1][slots]
        terms += log_marginal(prior.hazard, gaps, weight[:, None] * exposure)
        terms += (a * np.log(b) + log_rising(a, gaps) - gaps * np.log(motifs.hazard[slots])).sum(1)
    return terms + np.log(prior.gamma) - 0.5 * np.log(n / (2 * np.pi))


def _of_timing(state: NeymanScottState) -> NDArray:
    """For one occurrence of each motif: its start's entropy, less what its stretch has learned."""
    motifs, slots, layout = state.motifs, state.slots, state.layout
    rates = motifs.table[slots] * motifs.size_mean[slots, None, None]
    others = state.background.level[:, None] / layout.timeline.bins + 1e-9
    # The Fisher information of a shift, by lag.
    roots = np.sqrt(np.pad(rates, ((0, 0), (0, 0), (1, 1))) + others)
    information = 4 * np.square(np.diff(roots)).sum(axis=1) + 1e-9
    lags, total = np.arange(information.shape[1]), information.sum(axis=1)
    of_stretch = information @ lags**2 - (information @ lags) ** 2 / total
    most = entr(layout.geometry.stretch_probabilities(motifs.spread[slots])).sum(axis=1)
    learned = np.minimum(0.5 * np.log1p(of_stretch * motifs.spread[slots] ** 2), most)
    return (
        0.5 * np.log1p(np.minimum(2 * np.pi * np.exp(1) / total, layout.axis.length**2)) - learned
    )


def _peaks(tables: NDArray) -> NDArray:
    """Slot by word: how often its probability rises from under a fifth to over half its top."""
    smooth = gaussian_filter1d(tables, 0.5, mode="constant")
    top = smooth.max(axis=2, keepdims=True)
    peaks, low = np.zeros(tables.shape[:2]), np.ones(tables.shape[:2], bool)
    for level in np.moveaxis(smooth / np.maximum(top, 1e-300), 2, 0):
        peaks += low & (level > 0.5)
        low = (low | (level < 0.2)) & (level <= 0.5)
    return np.maximum(peaks, 1)


@kernel
def _predict_tables(arrays: Arrays, slots: Longs, basis: Floats, seen: Floats, out: Floats) -> None:
    """By slot: the log likelihood under predicted tables, less that under the drawn one.

    `basis` is lag by bump, and `seen` has room for η and the bumps' shares of the events so far.
    """
    cells, axis, shapes, motifs, occurrences, _, background, prior, rates = arrays
    middle = axis.length / 2
    for k in slots:
        low, high = range_of(occurrences, k)
        whole = prior.eta_before[prior.eta.size]
        for w in range(seen.shape[0]):
            for b in range(seen.shape[1]):
                seen[w, b] = prior.eta[w, b]
        for o in range(low, high):
            start, _, stretch, size = mark(occurrences, o)
            (first, end), scale = window(cells, shapes, start, stretch), shapes.stretch[stretch]
            for i in range(first, end):
                w, offset, count = cells.word[i], cells.time[i] - start, cells.count[i]
                drawn = size * chance(
                    motifs, shapes, k, w, stretch, offset - shapes.earliest[stretch]
                )
                lag = min(max(int(middle + (offset + 0.5 - middle) / scale), 0), axis.length - 1)
                row, shares, height = basis[lag], seen[w], 0.0
                for b in range(index(row.size)):
                    height += shares[b] * row[b]
                old, own = rates.total[i], size * height / (whole * scale)
                new, within = max(old - drawn, rates.base[i]) + own, count * background.echo[w, 0]
                out[k] += log(new / old)
                if count > 1:
                    out[k] += (count - 1) * log((new + within) / (old + within))
                events = own / new + (count - 1) * own / (new + within)
                whole += events
                for b in range(index(row.size)):
                    shares[b] += events / height * shares[b] * row[b]


@kernel
def _weigh_occurrences(arrays: Arrays, cap: Floats, by_word: Floats, out: Floats) -> None:
    cells, axis, shapes, motifs, occurrences, _, background, _, rates = arrays
    for o in range(occurrences.n[0]):
        (start, k, stretch, size), d = mark(occurrences, o), document(occurrences, o)
        seen = size * share_inside(axis, shapes, motifs, d, start, k, stretch)
        for w in range(by_word.size):
            by_word[w] = -seen * motifs.before[k, w, axis.length]
        first, end = lay(cells, shapes, motifs, rates.change, start, k, stretch, -size)
        for i in range(first, end):
            by_word[cells.word[i]] -= gain(cells, rates, background.echo, i, i + 1)
        settle(rates, first, end, False)
        out[o] = 0.0
        for w in range(by_word.size):
            out[o] += min(by_word[w], cap[k, w])
