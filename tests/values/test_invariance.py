"""Each move of the whole model leaves the joint distribution of parameters and data as it is.

Parameters and data are drawn from the model by its own generators, as in Geweke's test. A right
move, given those data, gives parameters that are again such a draw: no statistic's mean changes.
"""

import re

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import stretto
from stretto.inference.model_file import built_in_source
from stretto.influence.values.problem import ValueProblem
from stretto.models.values.stationarity import is_stationary, lag_matrices
from stretto.samplers import ValueStep
from stretto.samplers.var import (
    baseline,
    cells,
    differencing,
    hidden_drivers,
    nonconjugate,
    step,
    volatility,
)

LIMIT = 3.7  # standard errors, for the worst of some 40 statistics
# Every part is common here, and no prior is centred on 0.
EDITS = {
    r'pm.Normal\("density".*': "-1.0",
    r'pm.LogNormal\("(own_|drive_|)spread", np.log\(0.5\), [\d.]+\)': "0.6",
    r"= OwnPast\(": "= Coefficients(",  # Its draws are then rejected together with the loops'.
    r'"extra_nu", 2.0, 0.1': '"extra_nu", 2.0, 0.5',
    r'"restlessness", -5.0, 3.0': '"restlessness", -1.5, 1.0',
    r'pm.Beta\("walk_share".*': "0.4",
    r'1 - pm.math.sigmoid\(pm.Normal\("forgetting".*': 'pm.math.sigmoid(pm.Normal("kept", 1, 1))',
    r'"drifts", 0.2': '"drifts", 0.4',
    r'"(shift_at|bend_at)", 0.02': r'"\1", 0.1',
    r'"follows", 0.02': '"follows", 0.015',
    r'"(trend|shift|bend|amplitude)", 0.0, [\d.]+': r'"\1", 0.3, 0.8',
    r'"glitch", 0.002, 5.0': '"glitch", 0.05, 2.0',
}


def sampler_of(edits):
    """Three processes in two documents, with a break, a known driver and missing cells."""
    rng, time = np.random.default_rng(0), np.r_[0:9, 30:36, 3:12]
    values = np.where(rng.random((24, 3)) < 0.1, np.nan, rng.normal(size=(24, 3)).cumsum(axis=0))
    table = pd.DataFrame(values).assign(time=time, document=np.arange(24) // 15)
    events = stretto.read_events(table, wide=True, values=True)
    settings = {"max_lag": 1, "require": [], "forbid": [], "period": 3}
    data = ValueProblem(events, settings, {"hidden_drivers": (2, 3)}).data
    text, namespace = built_in_source("values").decode(), {}
    for old, new in edits.items():
        text, changes = re.subn(old, new, text)
        assert changes, old
    exec(text, namespace)
    sampler = ValueStep(model=namespace["value_model"](data))
    assert sampler._frequency_proposal.size  # It is made once, so the data below do not move it.
    return sampler


def draws_of(sampler):
    """A function from a number to so many points, each with its data."""
    model, data, kept = sampler.model, sampler.data, []
    forward = pm.compile(
        [], [*model.free_RVs, sampler.observed], random_seed=0, mode="FAST_COMPILE"
    )

    def first(count):
        while len(kept) < count:
            *values, scores = forward()
            drawn = dict(zip([rv.name for rv in model.free_RVs], values, strict=True))
            effect = drawn["effect"] if "effect" in drawn else drawn["edge"] * drawn["size"]
            if is_stationary(effect, drawn["own_past"]):
                drawn["missing"], persistence = scores[data.gaps], drawn.pop("persistence")
                drawn["persistence_logodds__"] = np.log(persistence / (1 - persistence))
                drawn |= {
                    f"{name}_log__": np.log(drawn.pop(name)) for name in ("noise", "extra_nu")
                }
                kept.append((drawn, scores * ~np.isnan(data.scores)))
        return kept[:count]

    return first


@pytest.fixture(scope="module")
def sampler():
    return sampler_of(EDITS)


@pytest.fixture(scope="module")
def draws(sampler):
    return draws_of(sampler)


def statistics(sampler, point):
    state, priors = sampler.state_of(point), sampler.hyperparameters.inputs(point)
    residuals, followed = sampler.residuals(state), state["follows"].any(axis=0)
    standard = residuals.errors / np.sqrt(sampler.variance(state))
    sizes = {name: state[name] for name in ("trend", "drift", "shift", "bend", "amplitude")}
    sizes |= {name: state[name] for name in ("effect", "own_past", "loading", "hidden", "glitch")}
    sizes |= {"errors": standard, "first": residuals.level[:, sampler.whole == 0] / 3}
    counted = ("edge", "integrated", "drifts", "follows", "volatility")
    return {
        **{f"sum of {name}": np.tanh(value).sum() for name, value in sizes.items()},
        **{f"size of {name}": np.sum(np.tanh(value) ** 2) for name, value in sizes.items()},
        **{name: state[name].sum() for name in counted},
        **{name: np.sum(state[name] >= 0) for name in ("shift_at", "bend_at")},
        **{f"rows of {name}": np.sum(state[name] + 1) for name in ("shift_at", "bend_at")},
        **{name: np.sum(point[name]) for name in (*sampler.hyperparameters.updated, "noise_log__")},
        "kept by walks": np.tanh(point["kept"] - 1) * np.tanh(standard**2 / 9).sum(),
        "glitches": np.count_nonzero(state["glitch"]),
        "stationary": float(is_stationary(state["effect"], state["own_past"])),
        "changes of volatility": np.count_nonzero(np.diff(state["volatility"])),
        "periods": np.log(state["period"][followed] / 15).sum(),
        "cycles": followed.sum(),
        "integrated with a drift": state["integrated"] @ state["drifts"],
        "memory of errors": np.tanh(standard[:, 1:] * standard[:, :-1]).sum(),
        "memory of drivers": np.tanh(state["hidden"][1:] * state["hidden"][:-1]).sum(),
        "tails": np.tanh(standard**2 / 9).sum(axis=1) @ (1 / sampler.nu(priors)),
    }


def weighted(sampler, state, priors):
    residuals = sampler.residuals(state)
    weight = sampler.draw_weights(state, priors, residuals.errors)
    residuals.precision[:] = weight / state["noise"][:, None]
    return residuals, weight


def baselines(sampler, state, priors):
    residuals, _ = weighted(sampler, state, priors)
    for _ in range(4):
        sampler.update_baselines(state, priors, residuals)
    sampler.update_missing(state, residuals)
    np.testing.assert_allclose(residuals.errors, sampler.residuals(state).errors, atol=1e-6)


def glitches(sampler, state, priors):
    residuals = sampler.residuals(state)
    for _ in range(30):
        sampler.update_glitches(state, priors, residuals)
    np.testing.assert_allclose(residuals.errors, sampler.residuals(state).errors, atol=1e-6)


def drivers_and_volatility(sampler, state, priors):
    residuals, weight = weighted(sampler, state, priors)
    weight = sampler.update_volatility(state, priors, residuals.errors, weight)
    sampler.update_hidden(state, priors, residuals.errors, weight / state["noise"][:, None])


def flips(sampler, state, priors):
    residuals, weight = weighted(sampler, state, priors)
    given = sampler.regression_priors(priors, sampler.chance(priors))
    for j in range(3):
        sampler.flip_differencing(j, state, priors, residuals.level, weight, given)
    np.testing.assert_allclose(residuals.level, sampler.level(state), atol=1e-6)


def graphs(sampler, state, priors):
    residuals, weight = weighted(sampler, state, priors)
    sampler.update_regressions(state, priors, residuals.level, weight)


def worst_change(sampler, draws, move):
    """The statistic whose mean changes most, and by how many standard errors."""
    sampler.setup_chain(np.random.default_rng(1), 0, 0)
    changes = []
    for point, scores in draws:
        sampler.data.observed[:], moved = scores, point
        if move:
            state = sampler.state_of(point)
            move(sampler, state, sampler.hyperparameters.inputs(point))
            moved = point | sampler.point_of(state)
        for _ in range(0 if move else 4):
            moved, _ = sampler.step(moved)
        before, after = statistics(sampler, point), statistics(sampler, moved)
        changes.append({name: after[name] - before[name] for name in before})
    table = pd.DataFrame(changes)
    errors = (table.mean() / (table.sem() + 1e-9)).abs()
    return errors.idxmax(), errors.max()


MOVES = [baselines, glitches, drivers_and_volatility, flips, graphs]


@pytest.mark.parametrize("count", [300, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("move", MOVES)
def test_a_move_keeps_the_joint_distribution(sampler, draws, move, count):
    name, errors = worst_change(sampler, draws(count), move)
    assert 0.5 < errors < LIMIT, name


@pytest.mark.slow
def test_whole_draws_keep_the_joint_distribution(sampler, draws):
    name, errors = worst_change(sampler, draws(1000), None)
    assert errors < LIMIT, name


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [False, True])
def test_so_they_do_with_a_half_normal_noise_unless_its_likelihood_is_wrong(wrong):
    sampler = sampler_of(EDITS | {r'InverseGamma\("noise", 2.0, 1.0': 'HalfNormal("noise", 1.0'})
    assert sampler.sliced == ["noise"]
    if wrong:
        right = sampler.noise_term
        sampler.noise_term = lambda *given: lambda noise: right(*given)(noise) + np.log(noise)
    name, errors = worst_change(sampler, draws_of(sampler)(400), None)
    assert (errors > LIMIT) == wrong, name


ANY_PRIOR = {
    r'Effects\("effect".*data,': 'edge * pm.Laplace("size", 0.1, 0.3,',
    r'Coefficients\("own_past".*noise,': 'pm.Laplace("own_past", 0.1, 0.2,',
    r'Coefficients\(\s*"(drive|loading)",.*noise,': r'pm.Logistic("\1", 0.1, 0.3,',
    r'pm.Normal\("(trend|shift|bend|amplitude)"': r'pm.Logistic("\1"',
    r'pm.Normal\(\s*"drift"': 'pm.Laplace("drift"',
}


@pytest.mark.slow
@pytest.mark.parametrize("wrong", [False, True])
def test_and_with_no_normal_prior_at_all_unless_the_auxiliary_variable_is_wrong(wrong, monkeypatch):
    sampler = sampler_of(EDITS | ANY_PRIOR)
    assert len(sampler.sliced) == 9
    if wrong:
        right = nonconjugate.Quadratic.decoupled

        def too_narrow(self, value, rng):
            term = right(self, value, rng)
            return lambda new: 3 * term(new)

        monkeypatch.setattr(nonconjugate.Quadratic, "decoupled", too_narrow)
    name, errors = worst_change(sampler, draws_of(sampler)(120), None)
    assert (errors > LIMIT) == wrong, name


def changing(place, change):
    """Wraps a function so that one of its arguments is wrong."""
    return lambda f: lambda *given: f(*given[:place], change(given[place]), *given[place + 1 :])


WRONG = {
    "slots too likely": (
        baselines,
        (
            baseline,
            "update_baselines",
            changing(1, lambda b: b._replace(log_odds=b.log_odds + 0.3)),
        ),
    ),
    "a proposal that does not sum to 1": (
        baselines,
        (baseline, "update_baselines", changing(3, lambda proposal: 3 * proposal)),
    ),
    "glitches under the wrong tails": (
        glitches,
        (cells, "update_glitches", changing(4, lambda nu: 10 * nu)),
    ),
    "drivers with no memory": (
        drivers_and_volatility,
        (hidden_drivers, "draw_hidden", changing(3, lambda persistence: 0 * persistence)),
    ),
    "volatility that changes too often": (
        drivers_and_volatility,
        (volatility, "draw_volatility", changing(4, lambda change: change**0.5)),
    ),
    "a flip without its proposal's density": (
        flips,
        (differencing.SizeProposal, "log_density", lambda _: lambda *_: 0.0),
    ),
    "loops that may explode": (graphs, (step, "loops_are_stable", lambda _: lambda *_: True)),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_move_does_not(sampler, draws, monkeypatch, fault):
    move, (owner, name, spoil) = WRONG[fault]
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    assert worst_change(sampler, draws(2000), move)[1] > LIMIT


def test_stationarity_is_that_of_the_companion_matrix():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(200):
        effect = (
            rng.normal(0, 0.6, (4, 4, 2))
            * (rng.random((4, 4, 2)) < 0.3)
            * (1 - np.eye(4))[..., None]
        )
        effect[..., 0], own_past = np.triu(effect[..., 0]), rng.normal(0, 0.35, (4, 3))
        at_once, *lagged = lag_matrices(effect, own_past)
        reduced = np.hstack([np.linalg.solve(np.eye(4) - at_once.T, each.T) for each in lagged])
        roots = [np.linalg.eigvals(np.vstack([reduced, np.eye(8, 12)]))]
        roots += [np.roots([1, *-own]) for own in own_past]
        verdicts.append(np.abs(np.concatenate(roots)).max() < 1)
        assert is_stationary(effect, own_past) == verdicts[-1]
    assert 0.2 < np.mean(verdicts) < 0.8
