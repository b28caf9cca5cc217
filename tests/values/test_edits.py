"""An edit to the values model is honoured, or refused by name."""

import numpy as np
import pymc as pm
import pytest

import stretto
from stretto.analyses.values.simulate import record
from stretto.inference.model_file import built_in_source
from stretto.influence.values.problem import ValueProblem
from stretto.models import graph
from stretto.samplers import UnsupportedEdit, ValueStep
from stretto.samplers.core.interpreter import interpreted


def added(line):
    return "    return model", f"        {line}\n    return model"


HONOURED = [
    ('pm.Normal("density", ', 'pm.Cauchy("density", '),
    ('"edge", probability', '"edge", pm.math.where(data.pair("p0", "p1"), 0.9, probability)'),
    ('"noise", 2.0, 1.0', '"noise", 2.0, pm.HalfNormal("width", pm.Data("scale", 2.0))'),
    ("edge, 0.0, ", 'edge, 0.1, pm.HalfStudentT("local", 3, dims="target")[:, None] * '),
    ('"shift_at", 0.02', '"shift_at", pm.Beta("often", 1, 9, dims="process")[:, None]'),
    ('"bend_at", 0.02', '"bend_at", 0'),
    ('"follows", 0.02', '"follows", pm.Beta("shared", 1, 9, dims="cycle")'),
    ('"integrated", walk_share', '"integrated", np.array([0.0, 1.0, 0.5])'),
    ('"glitch", 0.002, 5.0', '"glitch", pm.Beta("wild", 1, 99), pm.HalfNormal("far", 5)'),
    ("nu=nu", "nu=4.0"),
    ('pm.Normal("shift"', 'pm.Laplace("shift"'),
    ('"forgetting", -4.0, 3.0', '"forgetting", -1.0, 3.0, dims="process"'),
    ("persistence, 6.0", 'persistence, 2 + pm.Exponential("own_nu", 0.2)'),
    ('"drifts", 0.2', '"drifts", 0.0'),
    added('pm.Potential("tilt", -density**2)'),
    added('pm.Deterministic("parents", edge.sum(axis=0))'),
]
REFUSED = [
    (*added('pm.Potential("few", -edge.sum())'), "few"),
    (*added('pm.Poisson("counted", 1.0 + integrated.sum(), observed=2)'), "counted"),
    ("effect=effect", "effect=2 * effect", "effect"),
    ('pm.Bernoulli("drifts"', 'pm.Poisson("drifts"', "drifts"),
    ('"shift_at", 0.02', '"renamed", 0.02', "renamed"),
    (
        'effect = Effects("effect", edge, 0.0, spread, noise, data,',
        'effect = pm.Laplace("size", 0, 1,',
        "effect",
    ),
    ("observed=data.observed", "observed=data.observed[::-1]", "scores"),
    ('dims=("process", "term")', "shape=(3, 3)", "trend"),
]


def edited(*edits):
    text, namespace = built_in_source("values").decode(), {}
    for old, new, *_ in edits:
        assert old in text, old
        text = text.replace(old, new)
    exec(text, namespace)
    return namespace["value_model"]


@pytest.fixture(scope="module")
def data():
    events = stretto.read_events(record(3, [], 30, missing=0.1), wide=True, values=True)
    settings = {"max_lag": 1, "require": [], "forbid": [], "period": None}
    return ValueProblem(events, settings, {"hidden_drivers": (1, 2)}).data


@pytest.mark.parametrize("half", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_edits_leave_the_density_that_pymc_gives(data, half):
    model = edited(*HONOURED[half::2])(data)
    step = ValueStep(model=model)
    logp, point = interpreted(model.value_vars, [model.logp(jacobian=False)], False), step.start
    step.setup_chain(np.random.default_rng(0), 6, 0)
    for _ in range(6):
        point, _ = step.step(point)
        ours = sum(step._kernel_terms(point).values()) + step.hyperparameters.log_prior(point)
        assert ours == pytest.approx(logp(*(point[v.name] for v in model.value_vars))[0], abs=1e-3)
        assert np.isfinite(ours)


@pytest.mark.parametrize("edit", REFUSED, ids=lambda edit: edit[2])
def test_a_bad_edit_is_named(data, edit):
    with pytest.raises(UnsupportedEdit, match=f"'{edit[2]}'"):
        ValueStep(model=edited(edit)(data), pilot=True)


def test_a_subclass_with_its_own_density_is_refused(data, monkeypatch):
    class FewerRV(graph.EdgesRV):
        def logp(self, value, *parameters):
            return super().logp(value, *parameters) - value.sum()

    monkeypatch.setattr(graph.EdgesRV, "declare", FewerRV.declare)
    with pytest.raises(UnsupportedEdit, match="log density of 'edge'"):
        ValueStep(model=edited()(data))


def test_a_part_that_is_unknown_or_left_out_is_named(data):
    with pytest.raises(TypeError, match="takes no 'season'"):
        edited(("nu=nu", "nu=nu, season=1"))(data)
    with pytest.raises(TypeError, match="needs the 'nu'"):
        edited(("nu=nu,", ""))(data)


def test_pymc_shows_our_variables_by_name(data):
    model = edited()(data)
    for text in (model.str_repr(), pm.model_to_mermaid(model)):
        assert all(name in text for name in ("Edges", "ChangePoints", "Measurements"))
        assert "Unknown" not in text


def test_a_prior_on_one_edge_moves_its_odds_by_as_much(data):
    """Bayes' rule: the same state under another prior."""
    prior = 'pm.math.where(data.pair("p2", "p0"), pm.Data("chance", 0.2), 0.2)'
    model = edited(('"edge", probability', f'"edge", {prior}'))(data)
    step = ValueStep(model=model, pilot=True)

    def odds(chance):
        model.set_data("chance", chance)
        step.setup_chain(np.random.default_rng(0), 0, 0)
        return np.nan_to_num(step.evidence(step.start), neginf=0)[:, :, -1]

    assert odds(0.8) - odds(0.2) == pytest.approx(np.log(16) * np.outer([0, 0, 1], [1, 0, 0]))
