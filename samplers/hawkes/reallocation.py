"""Reallocate events between a link and its target's background, with the causes summed out.

Where most events have a source's just before them, the link is nearly a constant, and draws that
are given each event's cause move it by only a few events at a time.
"""

from math import exp, log

import numpy as np
from numpy.typing import NDArray

from stretto.models.compiled import compiled

from . import subcritical
from .design_matrix import DesignMatrix


@compiled(error_model="numpy")
def reallocate(
    rate: NDArray,
    floor: NDArray,
    begins: NDArray,
    design: DesignMatrix,
    links: NDArray,
    weight: NDArray,
    alpha: NDArray,
    beta: NDArray,
    exposure: NDArray,
    widths: NDArray,
    background: NDArray,
    fan_out: NDArray,
    cascades: NDArray,
    rng: np.random.Generator,
) -> tuple[NDArray, int]:
    """For each link, scale some adjacent windows and the background so that the number of events
    that they expect together stays the same. The log of their ratio takes a Metropolis step.

    `alpha` and `beta` hold a row for each link. `background` holds one for each process: the events
    that it expects, the sum of its Gamma shapes, and that of its values times their Gamma rates.
    Returns the factor on each process's background, and how many moves were accepted.
    """
    first, last, event, window, causes = design
    factor, accepted = np.ones(len(background)), 0
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        ends = rng.integers(0, widths.size), rng.integers(0, widths.size)
        low, high = min(ends), max(ends) + 1
        expected = shape = price = branching = 0.0
        for b in range(low, high):
            expected += weight[i, j, b] * exposure[i, b]
            shape += alpha[link, b]
            branching += weight[i, j, b] * fan_out[b]
            price += weight[i, j, b] * beta[link, b]
        if expected < 1e-100:
            continue
        others = background[j, 0] * factor[j]
        tilt = exp(rng.standard_normal() * 30 ** -rng.random())
        down = (expected + others) / (expected * tilt + others)
        up = down * tilt
        if not subcritical.allows(cascades, i, j, (up - 1) * branching):
            continue

        change = (down - 1) * floor[begins[j] : begins[j + 1]]
        for e in range(first[i, j], last[i, j]):
            if low <= window[e] < high:
                height = weight[i, j, window[e]] / widths[window[e]]
                change[event[e] - begins[j]] += (up - 1) * height * causes[e]
        ratio = shape * log(up) - (up - 1) * price
        ratio += background[j, 1] * log(down) - (down - 1) * background[j, 2] * factor[j]
        product = 1.0
        for n in range(change.size):
            product *= 1 + change[n] / rate[begins[j] + n]
            if not 1e-100 < product < 1e100:
                ratio, product = ratio + log(product), 1.0
        if rng.standard_exponential() > -ratio - log(product):
            rate[begins[j] : begins[j + 1]] += change
            floor[begins[j] : begins[j + 1]] *= down
            weight[i, j, low:high] *= up
            subcritical.apply(cascades, i, j, (up - 1) * branching)
            factor[j] *= down
            accepted += 1
    return factor, accepted
