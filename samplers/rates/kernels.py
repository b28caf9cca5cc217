"""The rate at each event, the birth and death of edges, and each event's cause.

`weight[source, target, window]` is how many events one event sets off there. The diagonal holds
each process's own bursts.
"""

from math import log, log1p

import numpy as np
from numpy.typing import NDArray

from stretto.models.compiled import compiled
from stretto.models.rates.intensity import TINY

from .precedents import Precedents

_FITTING_ROUNDS = 3


@compiled(fastmath=True)
def background_rates(
    first: NDArray,
    document: NDArray,
    patch: NDArray,
    height: NDArray,
    driver: NDArray,
    gain: NDArray,
    level: NDArray,
    base: NDArray,
) -> NDArray:
    rate = np.empty(document.size)
    for j in range(len(level)):
        for n in range(first[j], first[j + 1]):
            total = 0.0
            for k in range(patch.shape[1]):
                total += base[j, driver[patch[n, k]]] * gain[patch[n, k]] * height[n, k]
            rate[n] = max(total * level[j, document[n]], TINY)
    return rate


@compiled(error_model="numpy")
def add_links(
    rate: NDArray, precedents: Precedents, links: NDArray, weight: NDArray, widths: NDArray
) -> None:
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        _add(rate, precedents, i, j, weight[i, j] / widths)


@compiled()
def _add(rate: NDArray, precedents: Precedents, i: int, j: int, height: NDArray) -> None:
    first, last, event, window, count = precedents
    for e in range(first[i, j], last[i, j]):
        rate[event[e]] += height[window[e]] * count[e]


@compiled(error_model="numpy")
def toggle_edges(
    rate: NDArray,
    floor: NDArray,
    precedents: Precedents,
    pairs: NDArray,
    edge: NDArray,
    weight: NDArray,
    log_odds: NDArray,
    alpha: NDArray,
    beta: NDArray,
    exposure: NDArray,
    widths: NDArray,
    moving: bool,
    rng: np.random.Generator,
) -> NDArray:
    """Offer each pair's edge birth or death, with the causes summed out. Returns each log ratio
    for the edge against its absence, which is all that happens unless `moving`.

    `alpha` and `beta` hold a row for each pair. The weights are proposed from a fit that does not
    look at the edge's own state, so that one ratio serves both moves (Green 1995).
    """
    first, last, event, window, count = precedents
    ratios, windows = np.empty(len(pairs)), alpha.shape[1]
    offered, work = np.zeros(widths.size), np.zeros(rate.size)
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        entries = slice(first[i, j], last[i, j])
        events, present = event[entries], edge[i, j] != 0
        if present:
            _add(rate, precedents, i, j, -weight[i, j] / widths)
        lift = np.empty(events.size)
        for e in range(events.size):
            n, b = events[e], window[first[i, j] + e]
            rate[n] = max(rate[n], floor[n])  # against rounding in the subtraction
            lift[e] = count[first[i, j] + e] / (widths[b] * rate[n])
        posterior_rate = beta[pair] + exposure[i, :windows]
        trials, slope = _fit(events, window[entries], lift, alpha[pair], posterior_rate, work)

        ratio = log_odds[i, j]
        for b in range(windows):
            a, offered[b] = alpha[pair, b], 0.0
            if a == 0:  # closed to this pair
                continue
            log_total, children = _children(trials[b], slope[b] / posterior_rate[b], a, rng)
            drawn = max(rng.standard_gamma(a + children) / posterior_rate[b], TINY)
            offered[b] = weight[i, j, b] if present else drawn
            ratio += a * log(beta[pair, b] / posterior_rate[b]) + log_total
            ratio -= trials[b] * log1p(offered[b] * slope[b])
        ratios[pair] = ratio = ratio + _log_lift(events, window[entries], lift, offered)

        if moving and rng.standard_exponential() > (ratio if present else -ratio):
            present = not present
        edge[i, j] = present
        for b in range(windows):
            weight[i, j, b] = offered[b] if present else 0.0
        if present:
            _add(rate, precedents, i, j, offered / widths)
    return ratios


@compiled(error_model="numpy")
def _fit(
    event: NDArray, window: NDArray, lift: NDArray, alpha: NDArray, rate: NDArray, total: NDArray
) -> tuple[NDArray, NDArray]:
    """Stand (1 + slope·w)^trials in for each window's likelihood, matched in gradient and
    curvature near the weights that EM finds. `total` is scratch, zero before and after."""
    weight, share, square = np.zeros(alpha.size), np.zeros(alpha.size), np.zeros(alpha.size)
    for e in range(event.size):
        share[window[e]] += lift[e] / (lift[e] + rate[window[e]] / (1 + alpha[window[e]]))
    for _ in range(_FITTING_ROUNDS):
        for b in range(alpha.size):
            weight[b] = (alpha[b] + share[b]) / rate[b]
            share[b] = square[b] = 0.0
        for e in range(event.size):
            total[event[e]] += weight[window[e]] * lift[e]
        for e in range(event.size):
            part = weight[window[e]] * lift[e] / (1 + total[event[e]])
            share[window[e]] += part
            square[window[e]] += part * part
        for e in range(event.size):
            total[event[e]] = 0.0
    trials, slope = np.zeros(alpha.size, np.int64), np.zeros(alpha.size)
    for b in range(alpha.size):
        if square[b] > 0:
            trials[b] = int(share[b] ** 2 / square[b] + 0.999)
            mean = min(share[b] / trials[b], 1 - 1e-12)
            slope[b] = mean / ((1 - mean) * weight[b])
    return trials, slope


@compiled(error_model="numpy")
def _children(
    trials: int, odds: float, alpha: float, rng: np.random.Generator
) -> tuple[float, int]:
    """The proposal is a mixture of Gamma(α + k) with weights C(trials, k)·oddsᵏ·Γ(α + k)/Γ(α).
    Returns the log of their sum, and a draw of k."""
    term, total, log_scale, chosen = 1.0, 1.0, 0.0, 0
    threshold = 1 / rng.random()  # One reservoir draw, by jumps of the running sum.
    for k in range(trials):
        step = (trials - k) / (k + 1) * odds * (alpha + k)
        term *= step
        total += term
        if total > threshold:
            chosen, threshold = k + 1, total / rng.random()
        if total > 1e100:
            log_scale += log(total)
            term, threshold, total = term / total, threshold / total, 1.0
        if term < 1e-17 * total and (trials - k) * odds * max(alpha, 1.0) < 0.99:
            break
    return log_scale + log(total), chosen


@compiled()
def _log_lift(event: NDArray, window: NDArray, lift: NDArray, weight: NDArray) -> float:
    """Σ log(rate with the edge / rate without), over the target's events."""
    result, product, factor = 0.0, 1.0, 1.0
    for e in range(event.size):
        factor += weight[window[e]] * lift[e]
        if e + 1 == event.size or event[e + 1] != event[e]:
            if product > 1e100 or factor > 1e100:
                result, product = result + log(product), 1.0
            product, factor = product * factor, 1.0
    return result + log(product)


@compiled(error_model="numpy")
def credit_links(
    mark: NDArray, precedents: Precedents, links: NDArray, weight: NDArray, widths: NDArray
) -> NDArray:
    """Count, by link and window, the events whose `mark` falls in that part of their rate.

    A mark is uniform below the event's rate. Those that are used up become infinite.
    """
    first, last, event, window, count = precedents
    children = np.zeros((len(links), widths.size))
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        height = weight[i, j] / widths
        for e in range(first[i, j], last[i, j]):
            mark[event[e]] -= height[window[e]] * count[e]
            if mark[event[e]] < 0:
                mark[event[e]] = np.inf
                children[link, window[e]] += 1
    return children


@compiled()
def credit_background(
    mark: NDArray,
    first: NDArray,
    document: NDArray,
    patch: NDArray,
    height: NDArray,
    driver: NDArray,
    gain: NDArray,
    level: NDArray,
    base: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    """Count the events that no link has taken, for each gain, each level and each base rate."""
    by_gain, by_level, by_base = np.zeros(gain.size), np.zeros(level.shape), np.zeros(base.shape)
    for j in range(len(level)):
        for n in range(first[j], first[j + 1]):
            if mark[n] == np.inf:
                continue
            left, p = mark[n] / level[j, document[n]], 0
            for k in range(patch.shape[1]):
                p = patch[n, k]
                left -= base[j, driver[p]] * gain[p] * height[n, k]
                if left < 0:
                    break
            by_gain[p] += 1
            by_level[j, document[n]] += 1
            by_base[j, driver[p]] += 1
    return by_gain, by_level, by_base


@compiled()
def filter_gains(
    order: NDArray, known: NDArray, patch: NDArray, unit: NDArray, shape: NDArray
) -> tuple[NDArray, NDArray]:
    """Each event's rate given those before it, and the share of it credited to each of its gains.

    A gain stays Gamma: its `shape` grows by those shares. It adds `unit` · shape to the rate.
    """
    rate, credit = known.copy(), np.empty(unit.shape)
    for n in order:
        for k in range(patch.shape[1]):
            credit[n, k] = unit[n, k] * shape[patch[n, k]]
            rate[n] += credit[n, k]
        for k in range(patch.shape[1]):
            credit[n, k] /= rate[n]
            shape[patch[n, k]] += credit[n, k]
    return rate, credit
