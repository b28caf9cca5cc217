"""Compiled draws of hidden topics: forward filtering, backward sampling, and a particle filter."""

import numpy as np
from numba import njit

from stretto.models.influence.transitions import Floats, Integers, Wiring, choose, topic_odds


@njit(cache=True, error_model="numpy")
def sample_process(
    wiring: Wiring,
    odds: Floats,
    drive: Floats,
    topics: Integers,
    k: int,
    children: Integers,
    evidence: Floats,
    free: np.ndarray,
    uniform: Floats,
) -> None:
    """Redraw the `free` slices of process k, in place, given every other topic.

    `children` holds a (target, lag) for each edge out of k. No child's topic may have two free
    slices of k among its inputs.
    """
    n, n_slices, age = wiring.n_topics[k], len(uniform), wiring.age
    out, filtered, local = np.empty(odds.shape[1]), np.empty(n), np.empty(n)
    joint = np.zeros((n_slices, n, n))  # ∝ p(topic t, topic t − 1 | evidence up to t)
    for t in range(n_slices):
        now = topics[k, t]
        for s in range(n):
            local[s] = evidence[t, s] if free[t] else 1.0 * (s == now)
        for e in range(len(children) if free[t] else 0):
            child, later = children[e, 0], t + children[e, 1]
            if later < n_slices and age[later] >= children[e, 1]:
                for s in range(n):
                    topics[k, t] = s
                    total = topic_odds(wiring, odds, drive, topics, child, later, out)
                    local[s] *= out[topics[child, later]] / total
        topics[k, t] = now

        before = topics[k, t - 1]
        for r in range(n):
            # A recording's first topic ignores the last one, so the same recursion serves.
            weight = filtered[r] if t else 1.0
            if weight > 0:
                topics[k, t - 1] = r
                weight /= topic_odds(wiring, odds, drive, topics, k, t, out)
                for s in range(n):
                    joint[t, s, r] = weight * out[s] * local[s]
        topics[k, t - 1] = before
        total = 0.0
        for s in range(n):
            filtered[s] = 0.0
            for r in range(n):
                filtered[s] += joint[t, s, r]
            total += filtered[s]
        for s in range(n):
            filtered[s] /= total

    topics[k, -1] = choose(filtered, n, uniform[0])
    for t in range(n_slices - 1, 0, -1):
        total = 0.0
        for r in range(n):
            local[r] = joint[t, topics[k, t], r]
            total += local[r]
        topics[k, t - 1] = choose(local, n, uniform[t] * total)


@njit(cache=True, error_model="numpy")
def filter_particles(
    wiring: Wiring, odds: Floats, drive: Floats, evidence: Floats, n_particles: int, seed: int
) -> Floats:
    """The predictive probability of each process's evidence in each slice, given all before it.

    Each process resamples its own particles, so that their number need not grow with the number
    of processes. That forgets some dependence: the result is a proper but weaker prediction.
    """
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator)
    n_processes, n_slices, width = evidence.shape
    now = wiring.lag.max()
    age, context = np.zeros(now + 1, np.int64), np.zeros(now + 1, np.int64)
    window = Wiring(*wiring[:-2], age, context)
    particles = np.zeros((n_particles, n_processes, now + 1), np.int64)
    past = np.zeros((n_particles, now + 1), np.int64)
    out, mass = np.empty(width), np.zeros((n_particles, width))
    predictive = np.zeros((n_processes, n_slices))
    for t in range(n_slices):
        age[now], context[now] = wiring.age[t], wiring.context[t]
        for m, k, i in np.ndindex(n_particles, n_processes, now):
            particles[m, k, i] = particles[m, k, i + 1]
        for k in wiring.order:
            n = wiring.n_topics[k]
            for m in range(n_particles):
                total = topic_odds(window, odds, drive, particles[m], k, now, out)
                for s in range(n):
                    mass[m, s] = out[s] / total * evidence[k, t, s] / n_particles
                    predictive[k, t] += mass[m, s]
                for i in range(now):
                    past[m, i] = particles[m, k, i]
            # Systematic resampling of (particle, topic), dealt out in a random order.
            places = np.random.permutation(n_particles)  # noqa: NPY002
            offset, cell, reached = np.random.random(), 0, mass[0, 0]  # noqa: NPY002
            for m in range(n_particles):
                target = (m + offset) / n_particles * predictive[k, t]
                while reached < target and cell < n_particles * n - 1:
                    cell += 1
                    reached += mass[cell // n, cell % n]
                for i in range(now):
                    particles[places[m], k, i] = past[cell // n, i]
                particles[places[m], k, now] = cell % n
    return predictive
