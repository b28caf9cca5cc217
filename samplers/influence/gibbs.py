"""Compiled draws of hidden topics: forward filtering, backward sampling, and a particle filter."""

import numpy as np
from numba import njit

from stretto.models.influence.transitions import Floats, Integers, Wiring, topic_odds

from .kernels import group_slices


@njit(cache=True, error_model="numpy", fastmath=True)
def _tables_by_input(
    wiring: Wiring, odds: Floats, drive: Floats, topics: Integers, k: int, varied: int
) -> tuple[Floats, Integers]:
    """p(topic of k | each topic of one input, the others as they are), as case × input's topic ×
    topic, and each slice's case."""
    n_topics, _, first_input, source, lag, row, interaction_row, age, context = wiring
    inputs = np.arange(first_input[k], first_input[k + 1])
    held = topics[source[inputs]]
    held[varied - first_input[k]] = 0
    case, example = group_slices(context, age, held, inputs - first_input[k], lag[inputs])
    n, n_values = n_topics[k], n_topics[source[varied]]
    tables = np.empty((len(example), n_values, n))
    for c, t in enumerate(example):
        for value in range(n_values):
            for s in range(n):
                tables[c, value, s] = drive[context[t], k, s] * (odds[k, s] if age[t] == 0 else 1.0)
            configuration, interacts = 0, interaction_row[k] >= 0
            for i in range(first_input[k], first_input[k + 1]):
                if lag[i] > age[t]:
                    interacts = False
                    continue
                given = value if i == varied else topics[source[i], t - lag[i]]
                configuration = configuration * n_topics[source[i]] + given
                for s in range(n):
                    tables[c, value, s] *= odds[row[i] + given, s]
            total = 0.0
            for s in range(n):
                if interacts:
                    tables[c, value, s] *= odds[interaction_row[k] + configuration, s]
                total += tables[c, value, s]
            for s in range(n):
                tables[c, value, s] /= total
    return tables, case


@njit(cache=True, error_model="numpy", fastmath=True)
def sample_process(
    wiring: Wiring,
    odds: Floats,
    drive: Floats,
    topics: Integers,
    k: int,
    evidence: Floats,
    free: np.ndarray,
    uniform: Floats,
) -> None:
    """Redraw the `free` slices of process k, in place, given every other topic.

    No child's topic may have two free slices of k among its inputs.
    """
    n, n_slices, age = wiring.n_topics[k], len(uniform), wiring.age
    filtered = evidence.copy()  # Each row becomes p(topic | evidence so far).
    for child in range(len(topics)):
        for i in range(wiring.first_input[child] + 1, wiring.first_input[child + 1]):
            if wiring.source[i] == k:
                tables, case = _tables_by_input(wiring, odds, drive, topics, child, i)
                lag = wiring.lag[i]
                for t in range(n_slices - lag):
                    c, taken = np.uint64(case[t + lag]), np.uint64(topics[child, t + lag])
                    for s in range(n):
                        filtered[t, s] *= tables[c, s, taken]

    # A recording's first topic ignores the last one, so one recursion serves all recordings.
    tables, case = _tables_by_input(wiring, odds, drive, topics, k, wiring.first_input[k])
    for t in range(n_slices):
        c, before, total = np.uint64(case[t]), np.uint64(max(t - 1, 0)), 0.0
        for s in range(n):
            expected = 0.0
            for r in range(n):
                expected += filtered[before, r] * tables[c, r, s]
            if age[t] == 0:
                expected = tables[c, 0, s]
            filtered[t, s] = filtered[t, s] * expected if free[t] else 1.0 * (s == topics[k, t])
            total += filtered[t, s]
        for s in range(n):
            filtered[t, s] /= total

    for t in range(n_slices - 1, -1, -1):
        total = 0.0
        for s in range(n):
            if t < n_slices - 1:
                filtered[t, s] *= tables[np.uint64(case[t + 1]), s, np.uint64(topics[k, t + 1])]
            total += filtered[t, s]
        threshold, chosen = uniform[t] * total, 0
        for s in range(n - 1):
            threshold -= filtered[t, s]
            chosen += threshold >= 0
        topics[k, t] = chosen


@njit(cache=True, error_model="numpy")
def filter_particles(
    wiring: Wiring,
    odds: Floats,
    drive: Floats,
    evidence: Floats,
    n_particles: int,
    rng: np.random.Generator,
) -> Floats:
    """The predictive probability of each process's evidence in each slice, given all before it.

    Each process resamples its own particles, so that their number need not grow with the number
    of processes. That forgets some dependence: the result is a proper but weaker prediction.
    """
    n_processes, n_slices, width = evidence.shape
    now = wiring.lag.max()
    age, context = np.zeros(now + 1, np.int64), np.zeros(now + 1, np.int64)
    window = Wiring(*wiring[:-2], age, context)
    particles = np.zeros((n_particles, n_processes, now + 1), np.int64)
    shifted, places = particles.reshape(-1), np.arange(n_particles)
    past = np.zeros((n_particles, now + 1), np.int64)
    out, mass = np.empty(width), np.zeros((n_particles, width))
    predictive = np.zeros((n_processes, n_slices))
    for t in range(n_slices):
        age[now], context[now] = wiring.age[t], wiring.context[t]
        for i in range(len(shifted) - 1):
            shifted[i] = shifted[i + 1]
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
            for m in range(n_particles):
                other = int(rng.random() * (m + 1))
                places[m], places[other] = places[other], places[m]
            offset, cell, reached = rng.random(), 0, mass[0, 0]
            for m in range(n_particles):
                target = (m + offset) / n_particles * predictive[k, t]
                while reached < target and cell < n_particles * n - 1:
                    cell += 1
                    reached += mass[cell // n, cell % n]
                for i in range(now):
                    particles[places[m], k, i] = past[cell // n, i]
                particles[places[m], k, now] = cell % n
    return predictive
