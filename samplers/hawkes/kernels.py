"""The rate at each event, the birth and death of edges, and each event's cause.

`weight[source, target, window]` is how many events one event sets off there. The diagonal holds
each process's own bursts.
"""

from math import log, log1p

import numpy as np
from numpy.typing import NDArray

from stretto.models.compiled import compiled

from . import subcritical
from .design_matrix import DesignMatrix

_TINY = 1e-300  # Gamma draws of a small shape can underflow.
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
            rate[n] = max(total * level[j, document[n]], _TINY)
    return rate


@compiled()
def add_links(
    rate: NDArray, design: DesignMatrix, links: NDArray, weight: NDArray, widths: NDArray
) -> None:
    for link in range(len(links)):
        _add(rate, design, links[link, 0], links[link, 1], weight, widths, 1.0)


@compiled(error_model="numpy")
def _add(
    rate: NDArray,
    design: DesignMatrix,
    i: int,
    j: int,
    weight: NDArray,
    widths: NDArray,
    sign: float,
) -> None:
    first, last, event, window, causes = design
    for e in range(first[i, j], last[i, j]):
        rate[event[e]] += sign * weight[i, j, window[e]] / widths[window[e]] * causes[e]


@compiled(error_model="numpy")
def toggle_edges(
    rate: NDArray,
    floor: NDArray,
    design: DesignMatrix,
    pairs: NDArray,
    edge: NDArray,
    weight: NDArray,
    log_odds: NDArray,
    alpha: NDArray,
    beta: NDArray,
    exposure: NDArray,
    widths: NDArray,
    fixed: NDArray,
    fan_out: NDArray,
    cascades: NDArray,
    moving: bool,
    rng: np.random.Generator,
) -> NDArray:
    """Offer each pair's edge birth, or else new weights and then death, with the causes summed out.

    Returns each log ratio for the edge against its absence, which is all that happens unless
    `moving`. `alpha` and `beta` hold a row for each pair. The weights are proposed from a fit that
    does not look at the edge's own state, so that one ratio serves every move (Green 1995).
    If `fixed` has rows too, they are the weights that each edge has whenever it is present.
    """
    first, last, event, window, causes = design
    ratios, scratch = np.zeros(len(pairs)), np.zeros(rate.size)
    offered, tilted = np.zeros(alpha.shape[1]), np.zeros(alpha.shape[1])
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        events, windows = event[first[i, j] : last[i, j]], window[first[i, j] : last[i, j]]
        present, lift = edge[i, j] != 0, np.zeros(events.size)
        if present:
            _add(rate, design, i, j, weight, widths, -1.0)
        for e in range(events.size):
            n = events[e]
            rate[n] = max(rate[n], floor[n])  # against rounding in the subtraction
            lift[e] = causes[first[i, j] + e] / (widths[windows[e]] * rate[n])
        for b in range(tilted.size):
            tilted[b] = beta[pair, b] + exposure[i, b]
        trials = slope = np.zeros(tilted.size)
        if not fixed.size:
            trials, slope = _fit(events, windows, lift, alpha[pair], tilted, scratch)

        common = log_odds[i, j]
        for b in range(offered.size):
            a, offered[b] = alpha[pair, b], 0.0
            if fixed.size:
                offered[b] = fixed[pair, b]
                common -= offered[b] * exposure[i, b]
            elif a > 0:  # or else the window is closed to this pair
                log_total, children = _children(int(trials[b]), slope[b] / tilted[b], a, rng)
                offered[b] = max(rng.standard_gamma(a + children) / tilted[b], _TINY)
                common += a * log(beta[pair, b] / tilted[b]) + log_total
        ratio = common + _log_excess(events, windows, lift, offered, trials, slope)
        before = after = 0.0
        for b in range(offered.size):
            before += weight[i, j, b] * fan_out[b]
            after += offered[b] * fan_out[b]
        renewed = moving and subcritical.allows(cascades, i, j, after - before)
        if present:
            kept = common + _log_excess(events, windows, lift, weight[i, j], trials, slope)
            renewed = renewed and log(rng.random()) < ratio - kept
            ratio = ratio if renewed else kept
        ratios[pair] = ratio

        if moving and (present or renewed) and log(rng.random()) < (-ratio if present else ratio):
            present = not present
        edge[i, j] = present
        for b in range(offered.size):
            weight[i, j, b] = present * (offered[b] if renewed else weight[i, j, b])
        subcritical.apply(cascades, i, j, present * (after if renewed else before) - before)
        if present:
            _add(rate, design, i, j, weight, widths, 1.0)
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
    trials, slope = np.zeros(alpha.size), np.zeros(alpha.size)
    for b in range(alpha.size):
        if square[b] > 0:
            trials[b] = int(share[b] * share[b] / square[b] + 0.999)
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
def _log_excess(
    event: NDArray, window: NDArray, lift: NDArray, weight: NDArray, trials: NDArray, slope: NDArray
) -> float:
    """Σ log(rate with the edge / rate without) over the target's events, less its stand-in."""
    result, product, factor = 0.0, 1.0, 1.0
    for b in range(trials.size):
        result -= trials[b] * log1p(weight[b] * slope[b])
    for e in range(event.size):
        factor += weight[window[e]] * lift[e]
        if e + 1 == event.size or event[e + 1] != event[e]:
            if product > 1e100 or factor > 1e100:
                result, product = result + log(product), 1.0
            product, factor = product * factor, 1.0
    return result + log(product)


@compiled(error_model="numpy")
def credit_links(
    mark: NDArray, design: DesignMatrix, links: NDArray, weight: NDArray, widths: NDArray
) -> NDArray:
    """Count, by link and window, the events whose `mark` falls in that part of their rate.

    A mark is uniform below the event's rate. Those that are used up become infinite.
    """
    first, last, event, window, causes = design
    children = np.zeros((len(links), widths.size))
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        for e in range(first[i, j], last[i, j]):
            mark[event[e]] -= weight[i, j, window[e]] / widths[window[e]] * causes[e]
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
