"""The rates sampler against answers that share no code with it."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pymc as pm
import pytest
from scipy.special import gammaln, logsumexp

from stretto.models.rates import Bursts, Edges, RateData, Responses, TimedEvents
from stretto.models.rates.background import Background, Curves
from stretto.models.rates.intensity import Parameters, draw_events
from stretto.models.rates.stability import cascades, is_subcritical
from stretto.models.rates.streams import Streams
from stretto.samplers import RateStep
from stretto.samplers.hawkes import kernels, reallocation, subcritical
from stretto.samplers.hawkes import step as hawkes
from stretto.samplers.hawkes.design_matrix import design_matrix

# (process, document, tick). Two share a tick, and one has two causes in one window.
EVENTS = [(0, 0, 3), (1, 0, 3), (0, 0, 4), (1, 0, 5), (2, 0, 6), (1, 1, 2), (2, 1, 3), (0, 1, 38)]
SPANS, ORIGINS, TURN, REACH = np.array([30, 40]), np.array([0, 3]), np.array([0, 1, 2]), 2
PAIRS = [(i, j) for i in range(3) for j in range(3) if i != j]
PINNED = 1e8


def data_of(neighbours=False, known=()):
    empty = np.zeros(0, int)
    streams = Streams(empty, empty, empty, TURN, SPANS, ORIGINS, 0.5, REACH)
    if neighbours:
        streams = replace(streams, neighbours=np.array([[0, 1], [1, 0]]))
    background = Background(streams.with_events(*np.array(EVENTS).T), known)
    return RateData(background, -np.eye(3, dtype=np.int8), list("abc"), list("xy"))


def counted(streams, source, target, document, tick, window):
    """The source's events that lie in a window before this moment, per unit of time."""
    after, until, across = streams.windows[window]
    delays = [
        tick + ORIGINS[document] - t - ORIGINS[d]
        for i, d, t in EVENTS
        if i == source and (d != document) == across
    ]
    if (until == 0 and TURN[source] >= TURN[target]) or (until > REACH and source != target):
        return 0
    return sum(after < delay <= until for delay in delays) / (until - after) / streams.tick


def features(streams):
    """By source, target and window: at each event, and summed over all time."""
    shape = 3, 3, len(streams.windows)
    at, total = np.zeros((len(EVENTS), *shape)), np.zeros(shape)
    for i, j, b in np.ndindex(shape):
        moments = [(d, t) for d in range(2) for t in range(SPANS[d])]
        total[i, j, b] = sum(counted(streams, i, j, d, t, b) for d, t in moments) * streams.tick
        at[:, i, j, b] = [counted(streams, i, j, d, t, b) * (p == j) for p, d, t in EVENTS]
    return at, total


def run(model, draws, **memory):
    step = RateStep(model=model, rng=1)
    step.memory |= memory
    point, points = step.start, []
    for _ in range(draws + 20):
        point, _ = step.step(point)
        points.append(point | step.state_of(point))
    return {name: np.array([p[name] for p in points[20:]]) for name in points[0]}


def distance(chain, expected):
    """The largest error of a mean, in standard errors from 20 batches."""
    batches = chain.reshape(20, -1, *chain.shape[1:]).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(20)
    return np.max(
        np.abs(batches.mean(axis=0) - expected) / (error + 0.01 * np.abs(expected) + 1e-3)
    )


@pytest.fixture(scope="module")
def enumerated():
    """A model with a known background, and each edge's probability over all graphs and causes."""
    data, steady, chance = data_of(neighbours=True), 0.1, 0.3
    with pm.Model(coords=data.coords) as model:
        edge = Edges("edge", chance, data)
        response = Responses("response", edge, 0.3, 2.0, data)
        burst = pm.Gamma("burst", 0.3, 2.0, dims=("process", "own_window"))
        rates = np.array([1e-9] * 4 + [steady])
        base = pm.Gamma("base", PINNED, PINNED / rates, dims=("process", "driver"))
        level = pm.Gamma("level", PINNED, PINNED, dims=("process", "document"))
        gain = pm.Gamma("gain", data.knots, data.knots)
        TimedEvents("events", response, burst, level, base, gain, data, observed=data.observed)

    at, total = features(data.streams)
    probability = np.zeros((3, 3))
    for j in range(3):
        others, mass = [i for i in range(3) if i != j], {}
        own = [n for n, event in enumerate(EVENTS) if event[0] == j]
        for present in product((0, 1), repeat=2):
            sources = [j, *(i for i, on in zip(others, present, strict=True) if on)]
            cells = [(i, j, b) for i in sources for b in range(len(data.streams.windows))]
            evidence = 0.0
            for causes in product(*([None, *(c for c in cells if at[n][c])] for n in own)):
                term = np.prod(
                    [at[n][c] if c else steady for n, c in zip(own, causes, strict=True)]
                )
                children = np.array([Counter(causes)[cell] for cell in cells])
                rate = 2.0 + np.array([total[cell] for cell in cells])
                logs = gammaln(0.3 + children) - gammaln(0.3) + 0.3 * np.log(2.0)
                evidence += term * np.exp(np.sum(logs - (0.3 + children) * np.log(rate)))
            mass[present] = evidence * np.prod(np.where(present, chance, 1 - chance))
        probability[others, j] = np.average(list(mass), axis=0, weights=list(mass.values()))
    return model, probability


def test_edge_probabilities_are_those_of_all_graphs_enumerated(enumerated):
    model, probability = enumerated
    assert probability.max() > 0.5
    assert distance(run(model, 2000)["edge"], probability) < 3


def test_they_stay_so_when_births_are_seldom_offered(enumerated):
    model, probability = enumerated
    assert distance(run(model, 1000, visits=np.full((3, 3), 0.3))["edge"], probability) < 3


def test_the_enumeration_exposes_a_birth_that_ignores_its_price(enumerated, monkeypatch):
    right = kernels.toggle_edges

    def wrong(*arguments):
        return right(*arguments[:9], arguments[9] * 0.6, *arguments[10:])

    monkeypatch.setattr(kernels, "toggle_edges", wrong)
    assert distance(run(enumerated[0], 600)["edge"], enumerated[1]) > 4


@pytest.mark.parametrize("conjugate", [True, False])
@pytest.mark.slow
def test_the_drive_levels_and_hyperparameters_match_importance_sampling(conjugate):
    """The reference has a gain for every knot, quiet or not. Its Gammas may come in disguise."""
    curves = Curves(["x"], np.array([0, 5, 70]), np.zeros((2, 1), int), np.array([[3.0], [0.5]]))
    data, size, rng = data_of(known=(curves,)), 400_000, np.random.default_rng(0)
    with pm.Model(coords=data.coords) as model:
        sends = pm.Normal("sends", -1.0, 1.0, dims="source")
        edge = Edges("edge", pm.math.sigmoid(sends)[:, None], data)
        shape = pm.LogNormal("shape", 0.0, 0.5)
        response = Responses("response", edge, shape, 3.0, data)
        if conjugate:
            burst = pm.Gamma("burst", 1.0, 20.0, dims=("process", "own_window"))
            base = pm.Gamma("base", 2.0, 150.0, dims=("process", "driver"))
            level = pm.Gamma("level", 3 * shape, 3.0, dims=("process", "document"))
        else:
            burst = pm.Exponential("burst", 20.0, dims=("process", "own_window"))
            base = 1 / pm.InverseGamma("wait", 2.0, 150.0, dims=("process", "driver"))
            level = pm.Gamma("raw", 3 * shape, 1.0, dims=("process", "document")) / 3
        gain = pm.Gamma("gain", 0.3 * data.knots, 0.3 * data.knots)
        TimedEvents("events", response, burst, level, base, gain, data, observed=data.observed)

    prior = {"sends": rng.normal(-1, 1, (size, 3)), "shape_log__": rng.normal(0, 0.5, size)}
    shapes, (at, total) = np.exp(prior["shape_log__"])[:, None, None], features(data.streams)
    prior["edge"] = rng.logistic(size=(size, 3, 3)) < prior["sends"][:, :, None]
    prior["edge"] &= ~np.eye(3, dtype=bool)
    prior["level"] = rng.gamma(3 * shapes, 1 / 3, (size, 3, 2))
    prior["base"] = rng.gamma(2.0, 1 / 150, (size, 3, 6))
    weight = rng.gamma(shapes[..., None], 1 / 3, (size, *total.shape)) * prior["edge"][..., None]
    weight[:, range(3), range(3)] = rng.gamma(1.0, 1 / 20, (size, 3, total.shape[2]))
    rate, expected = np.einsum("sijb,nijb->sn", weight, at), np.einsum("sijb,ijb->s", weight, total)
    for d, span in enumerate(SPANS):
        ticks, drivers = np.arange(span), []
        for spacing in (2, 8, 32, 128):
            hats = np.maximum(
                1 - np.abs(ticks / spacing - np.arange(span // spacing + 2)[:, None]), 0
            )
            drivers.append((rng.gamma(0.3, 1 / 0.3, (size, len(hats))), hats))
        fixed = np.where((ticks < 5) & (d == 0), 3.0, 0.5), np.ones(span)
        drivers += [(np.ones((size, 1)), curve[None]) for curve in fixed]
        for f, (gains, hats) in enumerate(drivers):
            pull = prior["level"][:, :, d] * prior["base"][:, :, f]
            expected += pull.sum(axis=1) * (gains @ hats.sum(axis=1)) * data.streams.tick
            for n, (j, document, tick) in enumerate(EVENTS):
                if document == d:
                    rate[:, n] += pull[:, j] * (gains @ hats[:, tick])
    importance = np.exp(np.log(rate).sum(axis=1) - expected)
    assert importance.sum() ** 2 / np.sum(importance**2) > 1000

    chain = run(model, 1200)
    for name, values in prior.items():
        assert distance(chain[name], np.average(values, axis=0, weights=importance)) < 3.5, name


def radius(weight):
    """Of the branching matrices of the two linked documents, in which each event acts on both."""
    return np.abs(np.linalg.eigvals(weight.sum(axis=-1))).max(axis=-1)


@pytest.fixture(scope="module")
def near_critical():
    """By importance sampling, the posterior under a prior that is mostly supercritical."""
    data, size, rng = data_of(), 300_000, np.random.default_rng(0)
    at, total = features(data.streams)
    prior = {"scale_log__": rng.normal(np.log(0.3), 0.5, size)}
    prior["edge"] = (rng.random((size, 3, 3)) < 0.7) & ~np.eye(3, dtype=bool)
    scale, own = np.exp(prior["scale_log__"])[:, None, None, None], data.streams.own_windows
    weight = rng.exponential(scale, (size, *total.shape)) * prior["edge"][..., None]
    weight *= data.streams.open
    prior["burst"] = rng.exponential(0.12, (size, 3, own.size))
    weight[:, np.arange(3)[:, None], np.arange(3)[:, None], own] = prior["burst"]
    prior["response"] = weight[..., : data.windows] * prior["edge"][..., None]
    logs = np.log(0.01 + np.einsum("sijb,nijb->sn", weight, at)).sum(axis=1)
    importance = np.exp(logs - np.einsum("sijb,ijb->s", weight, total)) * (radius(weight) < 1)
    assert importance.sum() ** 2 / np.sum(importance**2) > 2000
    sums = {name: value.reshape(size, -1).sum(axis=1) for name, value in prior.items()}
    return {name: np.average(value, weights=importance) for name, value in sums.items()}


@pytest.mark.slow
@pytest.mark.parametrize(("conjugate", "restricted"), [(True, True), (False, True), (True, False)])
def test_only_a_restricted_chain_matches_the_subcritical_posterior(
    near_critical, conjugate, restricted
):
    data, dims = data_of(), ("process", "own_window")
    with pm.Model(coords=data.coords) as model:
        edge, scale = Edges("edge", 0.7, data), pm.LogNormal("scale", np.log(0.3), 0.5)
        if conjugate:
            response = Responses("response", edge, 1.0, 1 / scale, data)
            burst = Bursts("burst", 1.0, 1 / 0.12, data)
        else:
            size = pm.Weibull("size", 1.0, scale, dims=("source", "target", "window"))
            response, burst = edge[:, :, None] * size, pm.Weibull("burst", 1.0, 0.12, dims=dims)
        rates = np.array([1e-9] * 4 + [0.01])
        base = pm.Gamma("base", PINNED, PINNED / rates, dims=("process", "driver"))
        level = pm.Gamma("level", PINNED, PINNED, dims=("process", "document"))
        parts = response, burst, level, base, pm.Gamma("gain", data.knots, data.knots)
        TimedEvents("events", *parts, data, subcritical=restricted, observed=data.observed)
    chain = run(model, 3000)
    errors = {
        name: distance(chain[name].reshape(3000, -1).sum(axis=1), mean)
        for name, mean in near_critical.items()
    }
    assert (max(errors.values()) < 3) == restricted, errors


def test_subcritical_means_a_spectral_radius_under_one():
    """Also between two neighbours, whose graph has a radius of 1, and as entries change in turn."""
    streams, rng, verdicts = data_of(neighbours=True).streams, np.random.default_rng(0), []
    weight, reached = np.zeros(streams.open.shape), np.eye(3)
    for link in rng.integers(3, size=(300, 1, 2)):
        offered = weight.copy()
        offered[*link[0]] = rng.exponential(0.05, weight.shape[2])
        verdicts.append(radius(offered) < 1)
        assert is_subcritical(streams, offered) == verdicts[-1]
        assert subcritical.in_turn(reached, link, (offered - weight).sum()[None]) == verdicts[-1]
        weight = offered if verdicts[-1] else weight
    assert 0.2 < np.mean(verdicts) < 0.8
    np.testing.assert_allclose(reached, cascades(streams, weight), 1e-6)


def test_an_event_acts_on_as_many_documents_as_the_neighbours_allow():
    star = np.array([[0, k] for k in range(1, 5)])
    streams = replace(
        data_of().streams, spans=np.full(5, 30), neighbours=np.vstack([star, star[:, ::-1]])
    )
    assert streams.fan_out == pytest.approx(1 + streams.windows[:, 2])


@pytest.mark.parametrize("lost", [0, 1])
def test_trades_keep_the_posterior_along_their_line_unless_a_jacobian_is_lost(lost):
    """Only the window of one tick is in use, so the ratio of its weight to the base is all."""
    streams, rng = data_of().streams, np.random.default_rng(0)
    at, total = (x[..., 0, 1, 1] for x in features(streams))
    at, design = at[[j == 1 for j, _, _ in EVENTS]], design_matrix(streams, np.ones((3, 3), bool))
    grid = np.linspace(0, 2, 2001)[1:-1, None]  # Events that the link expects, of 2 in all.
    w, base = grid / total, (2 - grid) / 10
    density = (
        np.prod(base + w * at, axis=1, keepdims=True) * w**0.5 * base * np.exp(-2 * w - 3 * base)
    )

    weight, base, drawn = np.zeros(streams.open.shape), 0.1, []
    weight[0, 1, 1], exposure = 1 / total, streams.exposure(np.zeros(len(EVENTS), int), 1)[0]
    alpha, links = np.tile(np.eye(6)[1] * (1.5 - lost), (10, 1)), np.tile([0, 1], (10, 1))
    for _ in range(4000):
        floor = np.full(len(EVENTS), base)
        rate, background = floor.copy(), np.tile([10 * base, 2.0, 3 * base], (3, 1))
        kernels.add_links(rate, design, links[:1], weight, streams.widths)
        given = weight, alpha, alpha * 0 + 2, exposure, streams.widths, background
        given += streams.fan_out, np.zeros((0, 0)), rng
        base *= reallocation.reallocate(rate, floor, streams.first, design, links, *given)[0][1]
        drawn.append(weight[0, 1, 1])
    assert (distance(np.array(drawn), np.average(w, weights=density)) > 3) == lost


def test_the_reported_likelihood_is_near_its_mean_over_the_gains(enumerated):
    step, rng = RateStep(model=enumerated[0]), np.random.default_rng(0)
    priors = step.hyperparameters.inputs(step.start)
    state = step.scattered_state(priors, rng) | {"base": np.full((3, 5), 0.1)}
    shape, scale = priors["gain"]
    given = [step.log_likelihood(state | {"gain": rng.gamma(shape, scale)}) for _ in range(3000)]
    floor, rate = step.rates(state)
    mean = logsumexp(given) - np.log(len(given))
    assert step.by_block(state, priors, rate - floor).sum() == pytest.approx(mean, abs=0.2)
    assert mean > np.mean(given) + 0.4


def test_the_generator_draws_from_the_density():
    """Under its own parameters, each cell holds as many events as its rate integrates to."""
    data, rng = data_of(neighbours=True), np.random.default_rng(0)
    streams, background = data.streams, data.background
    weight = rng.uniform(0, 0.04, streams.open.shape) * streams.open
    level, base = rng.uniform(0.5, 2, (3, 2)), rng.uniform(0.01, 0.1, (3, 5))
    gain = np.ones(data.knots.size)
    excess = np.zeros((400, 3))
    for row in excess:
        drawn = draw_events(rng, background, Parameters(weight, level, base, gain), gain, 10_000)
        exposure = drawn.exposure(np.zeros_like(drawn.time), 1)[0]
        row += np.diff(drawn.first) - np.einsum("ijb,ib->j", weight, exposure)
        row -= base.sum(axis=1) * (level @ SPANS) * streams.tick
    assert np.abs(excess.mean(axis=0) / excess.std(axis=0) * np.sqrt(len(excess))).max() < 3


def test_quiet_knots_cluster_as_independent_gains_would():
    empty, rng = np.zeros(0, int), np.random.default_rng(0)
    streams = Streams(empty, empty, empty, np.arange(1), np.array([400_000]), np.array([0]), 1, 10)
    background = Background(streams)
    assert background.knots.max() > 50
    gain, base = rng.gamma(0.2 * background.knots, 5 / background.knots), np.eye(5)[:1] / 10
    parameters = Parameters(np.zeros(streams.open.shape), np.ones((1, 1)), base, gain)
    drawn = draw_events(rng, background, parameters, np.full(gain.size, 0.2), 10**6)
    counts = np.bincount(drawn.time // 200)  # 20 knots of mean 1 and variance 1 + 1 / 0.2
    assert counts.mean() == pytest.approx(20, rel=0.05)
    assert counts.var() == pytest.approx(120, rel=0.15)


def test_levels_that_are_all_but_equal_have_the_likelihood_of_equal_ones():
    """Rounding there would hold a chain at a `likeness` of 1e15."""
    count, exposure = np.random.default_rng(0).poisson(3.0, 30_000), 3.0
    logs = hawkes._log_negative_binomial(count, exposure, np.array(1e15), np.array(1e-15))
    assert logs.sum() == pytest.approx(-exposure * count.size, abs=1e-3)
