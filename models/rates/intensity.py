"""The rate of events given all parameters: their log density, and drawing them."""

from typing import NamedTuple

import numpy as np

from ..graph import Floats, Integers
from .background import Background
from .streams import Streams

TINY = 1e-300  # Gamma draws of a small shape can underflow.


class Parameters(NamedTuple):
    """`weight[source, target, window]` holds the responses, with the bursts on its diagonal."""

    weight: Floats
    level: Floats
    base: Floats
    gain: Floats


def weights_of(streams: Streams, response: Floats, burst: Floats) -> Floats:
    weight, own = np.zeros(streams.open.shape), np.arange(streams.processes)[:, None]
    weight[:, :, : streams.edge_windows] = response
    weight[own, own, streams.own_windows] = burst
    return weight


def log_density(background: Background, events: Streams, parameters: Parameters) -> float:
    """Σ log rate − ∫ rate, straight from the definition."""
    weight, level, base, gain = parameters
    patch, height = background.over(events.document, events.time)
    gains, rate = background.with_known(gain), np.zeros(events.time.size)
    for p, h in zip(patch.T, height.T, strict=True):
        rate += base[events.process, background.driver[p]] * gains[p] * h
    rate *= level[events.process, events.document]

    # A gap between documents keeps every window inside its own.
    gap = events.windows[:, 1].max() + 1
    starts = np.cumsum(events.spans + 2 * gap) - events.spans - gap
    when = starts[events.document] + events.time
    for across in np.unique(events.windows[:, 2]):
        event, document, time = events.reach(across)
        acts = starts[document] + np.clip(time, -gap, events.spans[document])
        first = np.searchsorted(event, events.first)
        for i, j in np.argwhere(weight.any(axis=2)):
            causes, own = np.sort(acts[first[i] : first[i + 1]]), slice(*events.first[j : j + 2])
            for b in np.flatnonzero((events.windows[:, 2] == across) & (weight[i, j] > 0)):
                late, early = (
                    np.searchsorted(causes, when[own] - t) for t in events.windows[b, :2]
                )
                rate[own] += (late - early) * weight[i, j, b] / events.widths[b]

    exposure = events.exposure(np.zeros_like(events.time), 1)[0]
    expected = np.sum(weight * exposure[:, None])
    expected += np.sum(level * (base @ background.exposure(gain).T))
    return float(np.log(rate).sum() - expected)


def draw_events(
    rng: np.random.Generator,
    background: Background,
    parameters: Parameters,
    gain_shape: Floats,
    most: int,
) -> Streams:
    """A whole recording. Of more than `most` events, only the earliest are kept."""
    streams = background.streams
    every = newest = draw_background(rng, background, parameters, gain_shape)
    while newest.size:
        if every.shape[1] > most:
            moments = streams.origins[every[1]] + every[2]
            kept = np.sort(np.argsort(moments, kind="stable")[:most])
            every, newest = every[:, kept], every[:, kept[kept >= moments.size - newest.shape[1]]]
        newest = draw_children(rng, streams.with_events(*newest), parameters.weight)[:3]
        every = np.hstack([every, newest])
    return streams.with_events(*every)


def draw_children(rng: np.random.Generator, causes: Streams, weight: Floats) -> Integers:
    """The events that these set off directly: rows of process, document, tick and source."""
    source, target, window = np.nonzero(weight)
    parts = []
    for across in np.unique(causes.windows[:, 2]):
        event, document, time = causes.reach(across)
        first = np.searchsorted(event, causes.first)
        expected = weight[source, target, window] * np.diff(first)[source]
        counts = rng.poisson(expected * (causes.windows[window, 2] == across))
        i, j, b = (np.repeat(index, counts) for index in (source, target, window))
        cause = rng.integers(first[i], first[i + 1])
        delay = rng.integers(causes.windows[b, 0], causes.windows[b, 1]) + 1
        parts.append((j, document[cause], time[cause] + delay, i))
    return _inside(causes, np.hstack(parts))


def draw_background(
    rng: np.random.Generator, background: Background, parameters: Parameters, gain_shape: Floats
) -> Integers:
    """The process, document and tick of each root. `gain_shape` is that of one knot's Gamma."""
    streams, (_, level, base, gain) = background.streams, parameters
    area = background.area.copy()
    spacings = np.array([scale.spacing for scale in background.scales])
    # Whole hats: what falls outside its document is dropped below.
    area[: gain.size] = background.knots * spacings[background.driver[: gain.size]] * streams.tick
    total = (level.T @ base)[background.document, background.driver]
    patch = np.repeat(np.arange(area.size), rng.poisson(total * background.with_known(gain) * area))
    document, driver, time = background.document[patch], background.driver[patch], patch.copy()

    for f, scale in enumerate(background.scales):
        own = patch[driver == f]
        member = _urn(rng, own, background.knots[own], gain_shape[own])
        _, centre = scale.centre(scale.knot_of(own - background.first[f], member))
        up, down = rng.integers(scale.spacing, size=(2, own.size))
        time[driver == f] = centre + up - down
    for f, (known, curve) in enumerate(background.curves, len(background.scales)):
        piece = (patch[driver == f] - gain.size) // len(background.curves)
        areas = known.area_before(curve, background.pieces.edges)
        moment = known.moment_of(curve, rng.uniform(areas[piece], areas[piece + 1]))
        time[driver == f] = moment - streams.moment(document[driver == f], np.array(0))

    process = np.zeros_like(patch)
    for f in range(background.drivers):
        # One search serves all documents, whose cumulated shares are stacked.
        shares = level.T * base[:, f] + TINY
        stacked = np.cumsum(shares / shares.sum(axis=1, keepdims=True))
        own = document[driver == f]
        place = np.searchsorted(stacked, own + rng.random(own.size)) - own * streams.processes
        process[driver == f] = np.clip(place, 0, streams.processes - 1)
    return _inside(streams, np.array([process, document, time]))


def _urn(rng: np.random.Generator, patch: Integers, knots: Integers, shape: Floats) -> Integers:
    """Which of its patch's knots each event falls on: their shares are Dirichlet, so by urn."""
    first = np.searchsorted(patch, patch)
    earlier = np.arange(patch.size) - first
    pick = rng.random(patch.size) * (earlier + knots * shape)
    copied = first + np.minimum(pick, earlier).astype(np.int64)
    while (copied[copied] != copied).any():
        copied = copied[copied]
    return rng.integers(knots)[copied]


def _inside(streams: Streams, marks: Integers) -> Integers:
    return marks[:, streams.holds(marks[1], marks[2])]
