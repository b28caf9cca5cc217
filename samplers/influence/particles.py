"""A particle filter, for graphs too large for the exact one."""

import numpy as np

from stretto.models.compiled import compiled
from stretto.models.influence.transitions import Floats, Integers, Wiring, topic_odds


def filter_particles(
    wiring: Wiring, odds: Floats, drive: Floats, evidence: Floats, n_particles: int, seed: int
) -> Floats:
    """The predictive probability of each process's evidence in each slice, given all before it.

    Each process resamples its own particles, so that their number need not grow with the number
    of processes. That forgets some dependence: the result is a proper but weaker prediction.
    """
    rng, (n_processes, n_slices, _) = np.random.default_rng(seed), evidence.shape
    window = wiring.lag.max() + 1
    particles = np.zeros((n_particles, n_processes, window), np.int64)
    predictive = np.empty((n_processes, n_slices))
    for t in range(n_slices):
        now = {name: np.full(window, getattr(wiring, name)[t]) for name in ("age", "context")}
        particles = np.roll(particles, -1, axis=2)
        uniform = rng.random((n_processes, n_particles + 1))
        own = np.ascontiguousarray(evidence[:, t])
        predictive[:, t] = _advance(wiring._replace(**now), odds, drive, own, particles, uniform)
    return predictive


@compiled(error_model="numpy")
def _advance(
    wiring: Wiring,
    odds: Floats,
    drive: Floats,
    evidence: Floats,
    particles: Integers,
    uniform: Floats,
) -> Floats:
    """Fill the last slice of each particle's window, and resample by its evidence."""
    n_particles, n_processes, window = particles.shape
    now, places = window - 1, np.arange(n_particles)
    out, mass = np.empty(odds.shape[1]), np.zeros((n_particles, odds.shape[1]))
    past, predictive = np.zeros((n_particles, now), np.int64), np.zeros(n_processes)
    for k in wiring.order:
        n = wiring.n_topics[k]
        for m in range(n_particles):
            total = topic_odds(wiring, odds, drive, particles[m], k, now, out)
            for s in range(n):
                mass[m, s] = out[s] / total * evidence[k, s] / n_particles
                predictive[k] += mass[m, s]
            for i in range(now):
                past[m, i] = particles[m, k, i]
            other = int(uniform[k, m] * (m + 1))
            places[m], places[other] = places[other], places[m]
        # Systematic resampling, topic by topic so that each keeps its share, in a random order.
        cell, reached = 0, mass[0, 0]
        for m in range(n_particles):
            target = (m + uniform[k, -1]) / n_particles * predictive[k]
            while reached < target and cell < n_particles * n - 1:
                cell += 1
                reached += mass[cell % n_particles, cell // n_particles]
            for i in range(now):
                particles[places[m], k, i] = past[cell % n_particles, i]
            particles[places[m], k, now] = cell // n_particles
    return predictive
