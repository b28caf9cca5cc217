"""Compiled loops over time slices: grouping, word evidence and forward-backward."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]  # Unsigned, so that Numba skips its test for negative indices.

TINY = 1e-30  # The least evidence for a topic: keeps a slice's joint evidence from underflowing.


class Circuit(NamedTuple):
    """One slice of a joint chain, as a list of `node[head] += node[tail] * table[cell]`.

    The first `n_states` nodes are the joint state before the slice; the last, the state after.
    """

    tail: Indices
    head: Indices
    cell: Indices
    n_nodes: int
    n_states: int
    first_cell: Integers  # process + 1: its table, configuration × topic, among the cells
    n_topics: Integers  # process


@njit(cache=True)
def group_slices(
    context: Integers, age: Integers, topics: Integers, sources: Integers, lags: Integers
) -> tuple[Integers, Integers]:
    """Number the distinct (context, lagged topics). Returns the groups and one slice of each."""
    group = context.copy()
    for i in range(len(sources)):
        values = topics[sources[i]]
        radix = values.max() + 2
        number = np.full((group.max() + 1) * radix, -1, np.int64)
        n = 0
        for t in range(len(group)):
            key = group[t] * radix + (values[t - lags[i]] + 1 if age[t] >= lags[i] else 0)
            if number[key] < 0:
                number[key] = n
                n += 1
            group[t] = number[key]
    example = np.zeros(group.max() + 1, np.int64)
    for t in range(len(group)):
        example[group[t]] = t
    return group, example


@njit(cache=True, error_model="numpy")
def scale_evidence(log_evidence: Floats, out: Floats) -> float:
    """Exponentiate slice × topic with each slice's best at 1. Returns the log of the scale."""
    scale = 0.0
    for t in range(log_evidence.shape[0]):
        best = log_evidence[t, 0]
        for s in range(1, log_evidence.shape[1]):
            best = max(best, log_evidence[t, s])
        scale += best
        for s in range(log_evidence.shape[1]):
            out[t, s] = max(np.exp(log_evidence[t, s] - best), TINY)
    return scale


@njit(cache=True, error_model="numpy")
def forward_backward(
    circuit: Circuit, tables: Floats, offset: Integers, evidence: Floats, age: Integers
) -> tuple[Floats, Floats, Floats]:
    """Exact inference on the joint chain of a few processes.

    Process k's table in slice t begins at `tables[offset[k, t]]`; `evidence` is process × slice ×
    topic. Returns each slice's predictive probability, the expected count of every table entry,
    and the smoothed topics in the shape of `evidence`.
    """
    tail, head, cell, n_nodes, n_states, first_cell, n_topics = circuit
    n_slices, last = len(age), n_nodes - n_states
    before = np.zeros((n_slices + 1, n_states))
    predictive = np.empty(n_slices)
    counts, smoothed = np.zeros(len(tables)), np.zeros(evidence.shape)
    forward, backward = np.zeros(n_nodes), np.zeros(n_nodes)
    table, slope = np.empty(first_cell[-1]), np.zeros(first_cell[-1])

    # The way back repeats each slice's forward pass: that is cheaper than storing every node.
    for step in range(2 * n_slices):
        t = step if step < n_slices else 2 * n_slices - 1 - step
        for k in range(len(n_topics)):
            shift = offset[k, t] - first_cell[k]
            for s in range(n_topics[k]):
                weight = evidence[k, t, s]
                for c in range(first_cell[k] + s, first_cell[k + 1], n_topics[k]):
                    table[np.uint64(c)] = tables[np.uint64(c + shift)] * weight
        for i in range(n_states):
            forward[i] = before[t, i] if age[t] else 1.0 / n_states
        for i in range(n_states, n_nodes):
            forward[np.uint64(i)] = 0.0
        for op in range(len(tail)):
            forward[head[op]] += forward[tail[op]] * table[cell[op]]

        if step < n_slices:
            total = 0.0
            for i in range(n_states):
                total += forward[np.uint64(last + i)]
            predictive[t] = total
            for i in range(n_states):
                before[t + 1, i] = forward[np.uint64(last + i)] / total
            continue

        ends = t == n_slices - 1 or age[t + 1] == 0
        for i in range(n_states):
            backward[np.uint64(last + i)] = (1.0 if ends else backward[i]) / predictive[t]
        for i in range(last):
            backward[i] = 0.0
        for back in range(len(tail)):
            op = np.uint64(len(tail) - 1 - back)
            message = backward[head[op]]
            backward[tail[op]] += message * table[cell[op]]
            slope[cell[op]] += message * forward[tail[op]]
        for k in range(len(n_topics)):
            shift = offset[k, t] - first_cell[k]
            for s in range(n_topics[k]):
                total = 0.0
                for c in range(first_cell[k] + s, first_cell[k + 1], n_topics[k]):
                    expected = slope[np.uint64(c)] * table[np.uint64(c)]
                    counts[np.uint64(c + shift)] += expected
                    total += expected
                    slope[np.uint64(c)] = 0.0
                smoothed[k, t, s] = total
    return predictive, counts, smoothed


@njit(cache=True, error_model="numpy")
def residual_information(
    child: Integers, p: Floats, topics: Integers, age: Integers, sources: Integers, lags: Integers
) -> Floats:
    """For each candidate parent, Σ observed · log(observed / expected) over its topics and the
    child's, where `p` (slice × topic) is what the present parents expect.

    One step of iterative scaling gains at least this much log-likelihood.
    """
    gains = np.zeros(len(sources))
    for i in range(len(sources)):
        values = topics[sources[i]]
        observed = np.zeros((values.max() + 1, p.shape[1]))
        expected = np.zeros(observed.shape)
        for t in range(lags[i], len(child)):
            if age[t] >= lags[i]:
                value = np.uint64(values[np.uint64(t - lags[i])])
                observed[value, np.uint64(child[t])] += 1
                for s in range(p.shape[1]):
                    expected[value, s] += p[t, s]
        for v in range(observed.shape[0]):
            for s in range(observed.shape[1]):
                if observed[v, s] > 0:
                    gains[i] += observed[v, s] * np.log(observed[v, s] / expected[v, s])
    return gains
