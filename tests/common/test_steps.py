"""Every step method keeps its contract with PyMC."""

from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from pymc.sampling.mcmc import assign_step_methods
from scipy import stats

import stretto
from stretto.models.motifs.model import motif_model
from stretto.motifs.problem import motif_data
from stretto.samplers import InfluenceStep, MotifStep, UnsupportedEdit
from stretto.samplers.core.power_scaling import centred_log_gamma
from stretto.samplers.core.step import initial_point
from stretto.samplers.crp.chain import Chain

KINDS = {
    "motifs": (MotifStep, "alpha", "o"),
    "clusters": (MotifStep, "alpha", "occurrences"),
    "influence": (InfluenceStep, "strength", "topics"),
}


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    name = request.param.replace("clusters", "motifs")
    fit = stretto.open_fit(Path(__file__).parent / "saved" / f"format-1-{name}")
    model = fit.model if name == request.param else motif_model(motif_data(fit.events, 8, 20))
    return model, *KINDS[request.param]


def walk(step, point, draws):
    for _ in range(draws):
        point, _ = step.step(point)
    return point


def test_the_step_is_chosen_outside_the_models_context(kind):
    model, step_class, *_ = kind
    assert assign_step_methods(model)[1] == {step_class: model.value_vars}


def test_it_is_not_chosen_for_another_model(kind):
    with pm.Model() as other:
        pm.Normal("x")
    assert list(assign_step_methods(other)[1]) == [pm.NUTS]


def test_a_variable_of_another_step_is_left_alone(kind):
    model, step_class, hyperparameter, latent = kind
    theirs = model.rvs_to_values[model[hyperparameter]]
    step = step_class([v for v in model.value_vars if v is not theirs], model=model, rng=0)
    step.setup_chain(np.random.default_rng(0), 30, 0)  # With no search, a first motif is rare.
    start = initial_point(model)
    end = walk(step, start, 3)
    assert theirs not in step.vars
    assert end[theirs.name] == start[theirs.name]
    assert not np.array_equal(end[latent], start[latent])
    with pytest.raises(UnsupportedEdit, match=f"'{latent}'"):
        step_class([rv for rv in model.free_RVs if rv.name != latent], model=model)


def test_unblocked_it_is_still_one_step(kind):
    model, step_class, *_ = kind
    assert isinstance(step_class(model=model, blocked=False), step_class)


def test_a_restored_state_repeats_the_draws(kind):
    model, step_class, *_ = kind
    step, fresh = step_class(model=model), step_class(model=model)
    step.setup_chain(np.random.default_rng(0), 30, 0)
    point = walk(step, initial_point(model), 12)
    state = step.sampling_state
    expected = walk(step, point, 8)
    for restored in (step, fresh):
        restored.sampling_state = state
        np.testing.assert_equal(walk(restored, point, 8), expected)


def test_a_chain_resumed_late_in_warm_up_makes_no_inexact_move(kind, monkeypatch):
    model, step_class, *_ = kind
    inexact = []
    monkeypatch.setattr(Chain, "_repair", lambda *_: inexact.append(1))
    monkeypatch.setattr("stretto.samplers.neyman_scott.step.weed", lambda _: inexact.append(1))
    monkeypatch.setattr(InfluenceStep, "_settle", lambda _, point, __: inexact.append(1) or point)
    step = step_class(model=model)
    for done, expected in [(80, False), (0, True)]:
        step.setup_chain(np.random.default_rng(0), 100, 0)
        step.iter_count = done
        walk(step, initial_point(model), 3)
        assert bool(inexact) == expected


@pytest.mark.parametrize("shape", [0.1, 3.0])
def test_a_centred_log_prior_is_that_of_the_log_less_its_mean(shape):
    value = np.random.default_rng(0).gamma(shape, 2.0, 200_000)
    logs = stats.loggamma.logpdf(np.log(value / 2), shape)
    assert centred_log_gamma(value, shape, 2.0) == pytest.approx(logs - logs.mean(), abs=0.01)
