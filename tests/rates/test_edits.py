"""An edit to the rates model is honoured, or refused by name."""

import re

import numpy as np
import pymc as pm
import pytest

from stretto.analyses.rates.simulate import record
from stretto.inference.model_file import built_in_source
from stretto.influence.rates.problem import RateProblem
from stretto.influence.rates.reading import read_streams
from stretto.models import graph
from stretto.samplers import RateStep, UnsupportedEdit
from stretto.samplers.core.interpreter import interpreted

pytestmark = pytest.mark.slow

SETTINGS = {
    "max_delay": 4,
    "max_lag": 1,
    "require": [],
    "forbid": [],
    "period": None,
    "strays": 0.01,
}
STEPS = {"rates": RateStep}


def added(line):
    return "    return model", f"        {line}\n    return model"


HONOURED = [
    ('pm.Normal("density", ', 'pm.Cauchy("density", '),
    ("sigmoid(density", 'sigmoid(pm.HalfCauchy("tau", 1) * pm.Normal("raw") + density'),
    ('"peak", probability', '"peak", pm.math.where(data.pair("p0", "p1"), 0.9, probability)'),
    ('"peak", ', '"peak", pm.Beta("kept", 9, 1) * '),
    ("1.0, 0.01|0.1, 4.0", '2.0, pm.HalfNormal("width", pm.Data("scale", 2.0))'),
    (
        "direct, profile, ",
        'direct, profile, pm.HalfStudentT("local", 3, dims="target")[:, None] * ',
    ),
    ("peak, 1.0, 0.35", 'peak, pm.HalfNormal("usual", dims="target"), 0.5'),
    ('"peak_shape", weights', '"peak_shape", pm.LogNormal("spread") * weights'),
    added('pm.Potential("tilt", -density**2)'),
    added('pm.Normal("survey", density, 0.5, observed=-1.0)'),
    added('pm.Deterministic("parents", edge.sum(axis=0))'),
]
REFUSED = [
    (*added('pm.Potential("few", -edge.sum())'), "few"),
    (*added('pm.Poisson("counted", 1.0 + edge.sum(), observed=2)'), "counted"),
    (*added('pm.Poisson("whole", 1.0)'), "whole"),
    (r'("events", |"scores", )', r"\1 2 * ", "response|effect"),
    (r'Bursts\("burst", [^d]*data', 'pm.Normal("burst", 0.0, 4.0', "burst"),
    ('"correlograms", shape, height', '"correlograms", shape, 2 * height', "height"),
    ("[2.0, 0.5, 0.3, ", "[", "dispersion"),
    ('Deterministic("edge"', 'Deterministic("found"', "edge"),
    ("= data.observed", "= data.observed[::-1]", "events|scores"),
]


def edited(kind, *edits):
    text, namespace = built_in_source(kind).decode(), {}
    for old, new, *_ in edits:
        text, changes = re.subn(old if re.search(r"\||\\", old) else re.escape(old), new, text)
        assert changes, old
    exec(text, namespace)
    return namespace[f"{kind[:-1]}_model"]


@pytest.fixture(scope="module")
def data():
    events = read_streams(record(3, [(0, 1, 2.0)], 600).drop(columns="cause"), {"max_delay": 4})
    problems = {
        "rates": RateProblem(events, SETTINGS, {}),
    }
    return {kind: problem.data for kind, problem in problems.items()}


@pytest.mark.parametrize("half", range(2))
@pytest.mark.parametrize("kind", STEPS)
def test_random_edits_leave_the_density_that_pymc_gives(data, kind, half):
    chosen = np.sort(np.random.default_rng(len(kind)).permutation(len(HONOURED))[half::2])
    model = edited(kind, *(HONOURED[k] for k in chosen))(data[kind])
    step = STEPS[kind](model=model, rng=0)
    logp, point = interpreted(model.value_vars, [model.logp(jacobian=False)], False), step.start
    for _ in range(3):
        point, _ = step.step(point)
        ours = sum(step._kernel_terms(point).values()) + step.hyperparameters.log_prior(point)
        assert ours == pytest.approx(logp(*(point[v.name] for v in model.value_vars))[0], abs=1e-3)


def test_the_prior_draws_no_process_whose_own_bursts_run_away(data):
    burst = pm.draw(edited("rates")(data["rates"])["burst"], 300, 0, mode="FAST_COMPILE").sum(-1)
    assert 0.9 < burst.max() < 1


def test_responses_of_another_family_find_the_edge_and_its_strength(table, quickly):
    any_prior = r"Responses\(.*data,", 'direct[:, :, None] * pm.HalfCauchy("size", 0.01,'
    fit = quickly(table[["time", "process"]], model=edited("rates", any_prior), draws=60)
    assert sorted(fit.edges["source"] + fit.edges["target"]) == ["p0p1", "p1p2"]
    assert fit.edges["strength"].tolist() == pytest.approx([0.6, 0.6], abs=0.15)
    assert "slice sampling draws 'size'" in str(fit.verdict) and len(fit.simulate(2))


def test_a_narrow_prior_on_heights_keeps_the_odds_of_a_peak(data):
    def odds(sigma):
        step = RateStep(
            model=edited("rates", ("1.0, 0.35", f"1.0, {sigma}"))(data["rates"]), pilot=True
        )
        priors = step.hyperparameters.inputs(step.start)
        priors["chance"] = step.chance(priors, "peak")
        return step.peaks.log_odds(step.state_of(step.start), priors)[0, 0, 1]

    assert odds(0.001) == pytest.approx(odds(0.03), abs=0.1)


def test_a_supercritical_start_is_moved_and_such_a_state_has_no_density(data):
    wide = r'Bursts\("burst", [^d]*data', 'pm.HalfNormal("burst", 1.0'
    step = RateStep(model=edited("rates", wide)(data["rates"]))
    logp = interpreted(step.model.value_vars, [step.model.logp()], False)
    for factor, finite in ((1, True), (5, False)):
        point = step.start | {"burst_log__": step.start["burst_log__"] + np.log(factor)}
        assert np.isfinite(logp(*(point[v.name] for v in step.model.value_vars))[0]) == finite


@pytest.mark.parametrize("place", range(len(REFUSED)))
@pytest.mark.parametrize("kind", STEPS)
def test_a_bad_edit_is_named_among_random_good_ones(data, kind, place):
    chosen = np.sort(np.random.default_rng(place).permutation(len(HONOURED))[:2])
    declare = edited(kind, *(HONOURED[k] for k in chosen), REFUSED[place])
    with pytest.raises(UnsupportedEdit, match=f"'({REFUSED[place][2]})'"):
        STEPS[kind](model=declare(data[kind]))


@pytest.mark.parametrize("kind", STEPS)
def test_a_subclass_with_its_own_density_is_refused(data, kind, monkeypatch):
    class FewerRV(graph.EdgesRV):
        def logp(self, value, *parameters):
            return super().logp(value, *parameters) - value.sum()

    monkeypatch.setattr(graph.EdgesRV, "declare", FewerRV.declare)
    with pytest.raises(UnsupportedEdit, match="log density of 'peak'"):
        STEPS[kind](model=edited(kind)(data[kind]))


@pytest.mark.parametrize("kind", STEPS)
def test_an_unknown_keyword_is_refused(data, kind):
    with pytest.raises(TypeError, match="'sparsity'"):
        edited(kind, ("probability, data", "probability, data, sparsity=2"))(data[kind])


@pytest.mark.parametrize(("kind", "names"), [("rates", "Responses TimedEvents")])
def test_pymc_shows_our_variables_by_name(data, kind, names):
    model = edited(kind)(data[kind])
    for text in (model.str_repr(), pm.model_to_mermaid(model)):
        assert all(name in text for name in ["Edges", *names.split()]) and "Unknown" not in text


@pytest.mark.parametrize("kind", STEPS)
def test_a_prior_on_one_edge_moves_its_odds_by_as_much(data, kind):
    """Bayes' rule: the same state under another prior."""
    prior = 'pm.math.where(data.pair("p2", "p0"), pm.Data("chance", 0.2), 0.2)'
    model = edited(kind, ('"peak", probability', f'"peak", {prior}'))(data[kind])
    step = STEPS[kind](model=model)

    def odds(chance):
        model.set_data("chance", chance)
        step.setup_chain(np.random.default_rng(0), 0, 0)
        priors = step.hyperparameters.inputs(step.start)
        priors["chance"] = step.chance(priors, "peak")
        return np.nan_to_num(step.peaks.log_odds(step.state_of(step.start), priors)[0], neginf=0)

    assert odds(0.8) - odds(0.2) == pytest.approx(np.log(16) * np.outer([0, 0, 1], [1, 0, 0]))
