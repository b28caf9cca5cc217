"""Forward draws from each distribution of the motif model, on plain arrays."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

UNUSED = -1  # an event in the background, or an occurrence slot that holds no occurrence


def draw_log_dirichlet(rng: Generator, eta: NDArray) -> NDArray:
    """Dirichlet over the last two axes, in log space, where small η would give exact zeros."""
    log_gamma = np.log(rng.standard_gamma(eta + 1.0)) - rng.standard_exponential(eta.shape) / eta
    log_gamma -= log_gamma.max(axis=(-2, -1), keepdims=True)
    return log_gamma - np.log(np.exp(log_gamma).sum(axis=(-2, -1), keepdims=True))


def draw_restaurants(
    rng: Generator, concentration: NDArray | float, restaurant: NDArray
) -> NDArray:
    """For each customer, the first customer at its table. `restaurant` is sorted."""
    customer = np.arange(restaurant.size)
    door = np.searchsorted(restaurant, restaurant)
    ticket = rng.random(customer.size) * (customer - door + concentration)
    # Joining a table in proportion to its size is following a uniform earlier customer.
    leader = np.minimum(door + ticket, customer).astype(np.int64)
    while not np.array_equal(further := leader[leader], leader):
        leader = further
    return leader


def draw_occurrences(rng: Generator, alpha: NDArray, share: float, document: NDArray) -> NDArray:
    """alpha is one number, or one for each document."""
    o = np.full(document.size, UNUSED)
    seated = np.flatnonzero(rng.random(document.size) >= share)
    own = np.take(alpha, document[seated], mode="clip")
    o[seated] = seated[draw_restaurants(rng, own, document[seated])]
    return o


def draw_motifs(rng: Generator, gamma: float, o: NDArray, slots: int) -> NDArray:
    used = o == np.arange(o.size)
    leaders, motif = np.unique(
        draw_restaurants(rng, gamma, np.zeros(used.sum())), return_inverse=True
    )
    if leaders.size > slots:
        raise ValueError(f"The prior drew {leaders.size} motifs for {slots} slots; add slots.")
    k = np.full(o.size, UNUSED)
    k[used] = rng.permutation(int(slots))[motif]
    return k


def draw_starts(rng: Generator, o: NDArray, span: NDArray, length: int) -> NDArray:
    return np.where(o == np.arange(o.size), rng.integers(1 - length, span), 0)


def draw_timed_words(
    rng: Generator,
    o: NDArray,
    k: NDArray,
    ost: NDArray,
    log_phi: NDArray,
    background_words: NDArray,
    span: NDArray,
) -> NDArray:
    """Rows of (word, time). An occurrence near an end may put events outside its document."""
    word, time = np.empty((2, o.size), np.int64)
    motif = np.where(o == UNUSED, UNUSED, k[o])
    for slot in np.flatnonzero(np.bincount(motif + 1)) - 1:
        mine = np.flatnonzero(motif == slot)
        if slot == UNUSED:
            word[mine] = _draw_categories(rng, background_words, mine.size)
            time[mine] = rng.integers(span[mine])
        else:
            cell = _draw_categories(rng, np.exp(log_phi[slot]).ravel(), mine.size)
            word[mine], lag = np.divmod(cell, log_phi.shape[-1])
            time[mine] = ost[o[mine]] + lag
    return np.column_stack([word, time])


def _draw_categories(rng: Generator, weights: NDArray, size: int) -> NDArray:
    counts = rng.multinomial(size, weights / weights.sum())
    return rng.permutation(np.repeat(np.arange(weights.size), counts))
