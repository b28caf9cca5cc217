"""Replicates, forecasts and fitted rates of a rates fit."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from stretto.errors import StrettoError
from stretto.inference.chains import Arrays
from stretto.models.graph import Floats, Integers
from stretto.models.rates.background import Background
from stretto.models.rates.intensity import Parameters, draw_background
from stretto.results.predictive import COVARIATES_END, FITTED_DRAWS, Drawn, following, step_of

from .problem import RateProblem
from .thinning import Thinning, draw_in_time, lifts

_RUNAWAY = 20  # A recording is cut short at so many times the events of the observed rate.
_LIFTED = 2  # draws from which the effect of thinning is measured


def replicates(fit: Any, draws: int, rng: np.random.Generator) -> Iterator[Drawn]:
    """New recordings, each given a draw's hidden drive."""
    step, problem = fit._sampler.step, fit._problem
    history, shape = np.zeros((3, 0), np.int64), fit.arrays["gain_prior"][0, step.data.scale]
    for state, lift in _with_lifts(fit, draws, rng):
        marks = _draw(
            fit, step.background, step.parameters(state), shape, state, lift, history, {}, rng
        )
        yield _as_drawn(problem, marks, 0)


def forecasts(
    fit: Any, bins: Integers, hold: dict[int, float], draws: int, rng: np.random.Generator
) -> Iterator[Drawn]:
    """The last events go on acting, and the hidden drive varies as it has in each draw."""
    step, past = fit._sampler.step, fit._problem
    side = {name: value for name, value in past.side.items() if name != "peak_windows"}
    future = RateProblem(following(fit.events, bins), fit.settings, side, past)
    background = future.data.with_drive(*fit.arrays["drive_scales"]).background
    of_covariates = background.known[bool(fit.settings["period"]) : -1]
    if any((curves.height.sum(axis=1) == 0).any() for curves in of_covariates):
        raise StrettoError(COVARIATES_END)
    # Each document goes on from its last epoch, whose events still act.
    last = np.searchsorted(past.recordings.document, np.arange(bins.size), "right") - 1
    streams = past.streams
    document = past.recordings.document[streams.document]
    time = streams.time + streams.origins[streams.document] - future.streams.origins[document]
    history = np.array([streams.process, document, time])[:, time >= -streams.windows[:, 1].max()]
    scale = background.driver[: background.knots.size]
    for state, lift in _with_lifts(fit, draws, rng):
        weight, level, base, gain = step.parameters(state)
        mean, shape = _gain_moments(fit, gain)[:, scale]
        gain = rng.gamma(shape * background.knots, mean / (shape * background.knots))
        parameters = Parameters(weight, level[:, last], base, gain)
        marks = _draw(fit, background, parameters, shape, state, lift, history, hold, rng)
        yield _as_drawn(future, marks, fit.events.spans[marks[1]])


def expected_counts(fit: Any, steps: Integers, rng: np.random.Generator) -> Floats:
    """By posterior draw, step and process, the Hawkes rate's integral given the observed events."""
    step, problem = fit._sampler.step, fit._problem
    streams, recordings, events = problem.streams, problem.recordings, fit.events
    document = step_of(events.observed(), steps[:, 0], steps[:, 1])
    ticks = problem.clock.first_tick(events.absolute_bin(steps[:, :1], steps[:, 1:]))
    begin, end = np.clip(
        ticks - recordings.origins[document, None], 0, streams.spans[document, None]
    ).T
    caused = streams.children_between(document, begin, end)
    counts = []
    for state in map(step.state_of, fit._points(FITTED_DRAWS)):
        weight, level, base, gain = step.parameters(state)
        areas = step.background.area_between(gain, document, begin, end)
        counts.append(
            level.T[document] * (areas @ base.T) + np.tensordot(caused, weight, ([1, 2], [0, 2]))
        )
    return np.array(counts)


def _gain_moments(fit: Any, gain: Floats) -> Floats:
    """By time scale, the mean and the Gamma shape that match a draw's gains, knot by knot."""
    data = fit._sampler.step.data
    prior = fit.arrays["gain_prior"][0, data.scale]
    # Within a pool of quiet knots, the prior says how they differ.
    squares = gain**2 * (prior + 1) * data.knots / (prior * data.knots + 1)
    count, first, second = (np.bincount(data.scale, data.knots * x) for x in (1, gain, squares))
    mean = first / count
    return np.array([mean, mean**2 / np.maximum(second / count - mean**2, 1e-6 * mean**2)])


def _with_lifts(fit: Any, draws: int, rng: np.random.Generator) -> Iterator[tuple[Arrays, Floats]]:
    """Each draw's state, and the factors that make up for thinning, which all draws share."""
    step = fit._sampler.step
    shape, points = fit.arrays["gain_prior"][0, step.data.scale], fit._points(max(draws, _LIFTED))
    lift = lifts(step, [step.state_of(point) for point in points[:_LIFTED]], shape, rng)
    return ((step.state_of(point), lift) for point in points[:draws])


def _draw(
    fit: Any,
    background: Background,
    parameters: Parameters,
    gain_shape: Floats,
    state: Arrays,
    lift: Floats,
    history: Integers,
    hold: dict[int, float],
    rng: np.random.Generator,
) -> Integers:
    """Rows of process, document and tick. `history` has earlier events, at negative ticks."""
    step, streams = fit._sampler.step, background.streams
    (weight, level, base, gain), held, lift = parameters, list(hold), lift.copy()
    lift[:, held] = 0
    weight, level, base = weight * lift[:-1, :, None], level.copy(), base * lift[-1, :, None]
    level[held], base[held, -1] = 1, list(hold.values())
    roots = draw_background(rng, background, Parameters(weight, level, base, gain), gain_shape)

    usual = step.streams.time.size / step.streams.spans.sum() + sum(hold.values()) * streams.tick
    most, thinning = (
        int(_RUNAWAY * usual * streams.spans.sum()) + 10_000,
        Thinning.of(step, state, held),
    )
    marks = draw_in_time(rng, streams, np.hstack([history, roots]), weight, thinning, most)
    if marks.shape[1] >= most:
        text = f"The fitted process runs away: a draw stops at {_RUNAWAY} times the usual events."
        warnings.warn(text, stacklevel=1)
    return marks


def _as_drawn(problem: RateProblem, marks: Integers, earlier_bins: Any) -> Drawn:
    process, recording, time = marks
    clock, document = problem.clock, problem.recordings.document[recording]
    part = clock.phase + (time + problem.streams.origins[recording]) * clock.stride
    part -= (problem.events.origins[document] - earlier_bins) * clock.parts
    return Drawn(document, (part + max(clock.shift, 0)) / clock.parts, process)
