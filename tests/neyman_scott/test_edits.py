"""An edit to the default model is honoured, or refused by name."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pymc as pm
import pytest
from pymc.logprob.abstract import _logprob
from pytensor.tensor.random.basic import GammaRV

from stretto.errors import StrettoError
from stretto.models.motifs import MotifData, timed_events
from stretto.models.motifs.covariates import Covariates
from stretto.samplers import MotifStep, UnsupportedEdit
from stretto.samplers.core.interpreter import interpreted
from stretto.samplers.core.step import initial_point
from stretto.samplers.crp.step import CollapsedStep
from stretto.samplers.neyman_scott.logp_check import kernel_terms
from stretto.samplers.neyman_scott.step import NeymanScottStep

_RNG = np.random.default_rng(0)
_ROWS = np.array([_RNG.integers(n, size=80) for n in (2, 40, 3)])
DATA = MotifData(*_ROWS[:, np.lexsort(_ROWS[::-1])], np.array([40, 40]), "abc", 4, slots=8)
DRIVEN = replace(DATA, covariates=Covariates.of(["x"], np.arange(80)[:, None] // 9 % 2, DATA.spans))
END = "    return model"
PARTS = {
    "hazard": [("hazard = pm.Gamma(", "hazard = None  # ")],
    "size_mean": [("size_mean = pm.", "size_mean = None  # ")],
    "size_shape": [("size_shape = pm.", "size_shape = None  # ")],
    "bumps": [("bump_widths = np.", "bump_widths = None  # ")],
    "stretch": [("stretch_spread = pm.", "stretch_spread = None  # ")],
    "slack": [("stretch_slack=0.008,", "")],
    "drift": [("steadiness = pm.", "# "), ("drift = SlowDrift(", "drift = None  # ")],
    "echo": [("echo = pm.", "echo = None  # ")],
    "bursts": [
        ("burst_rate = ", "# "),
        ("burst_size = ", "# "),
        ("bursts = W", "bursts = None  # "),
    ],
}


def added(line):
    return END, f"        {line}\n{END}"


HONOURED = [
    ("gamma = 1.0", 'gamma = pm.HalfCauchy("gamma", 0.1)'),
    ("data.length), 3.0)", 'data.length), pm.HalfNormal("between", 1), shape=2)'),
    ("np.ones(data.shape)", "np.linspace(2, 1, data.length)"),
    ('pm.Beta("background_share", 4.0, 1.0)', 'pm.LogitNormal("background_share", 0, 1)'),
    ('"echo", 0.5, 12.0', '"echo", pm.Exponential("echoing", 1), np.arange(3.0, 8)'),
    ('"size_mean", np.log(30)', '"size_mean", pm.StudentT("usual", nu=3, mu=2)'),
    ('"hazard", 1.0,', '"hazard", pm.LogNormal("regular"),'),
    added('pm.Potential("modest", -alpha.sum())'),
]
GENERAL = [
    ('pm.Gamma("hazard", 1.0, 1 /', 'pm.Weibull("hazard", 2.0,'),
    ('pm.Gamma("echo", 0.5, 12.0', 'pm.Weibull("echo", 0.5, 0.01'),
    ('"size_shape", np.log(6)', '"size_shape", np.arange(8.0) / 4'),
    ("25.0,", "25.0, default_transform=pm.distributions.transforms.Interval(1, 99),"),
    added('pm.Potential("small", -size_mean.sum() / 10)'),
]
REFUSED = {
    "echo": ('pm.Gamma("echo", 0.5, 12.0', 'pm.Normal("echo", 0.0, 0.1'),
    "alpha": ("size_mean=size_mean", "size_mean=alpha"),
    "few": added('pm.Potential("few", -model["log_phi"].sum())'),
    "heavy": added('pm.Normal("heavy", model["occurrences"][:, 4].sum(), observed=3)'),
    "switch": added('pm.Bernoulli("switch", 0.5)'),
    "events": ("eta = eta_scale *", "eta = np.arange(4) *"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_variable(edited, name):
    with pytest.raises(UnsupportedEdit, match=f"'{name}'"):
        MotifStep(model=edited(REFUSED[name])(DATA))


@pytest.mark.parametrize("seed", range(6))
def test_random_edits_agree_with_pymc_wherever_the_chain_goes(edited, seed):
    rng = np.random.default_rng(seed)
    edits = [HONOURED[i] for i in rng.choice(len(HONOURED), 3, replace=False)]
    edits += chain(*list(PARTS.values())[seed % 3 :: 3]) if seed < 3 else []
    edits = GENERAL if seed == 5 else edits
    model = edited(*edits)([DATA, DRIVEN][seed % 2])
    step = MotifStep(model=model, repair=False, rng=seed)
    point = initial_point(model)
    for _ in range(5):
        point, _ = step.step(point)
    ours = sum(kernel_terms(step._chain, step.points.values(point)).values())
    logp = interpreted(model.value_vars, [model.logp(jacobian=False)], simplify=False)
    (theirs,) = logp(*(point[v.name] for v in model.value_vars))
    assert ours + step.hyperparameters.log_prior(point) == pytest.approx(theirs, abs=1e-2)


def test_a_variable_of_the_right_type_with_another_logp_is_refused(edited):
    original = _logprob.dispatch(GammaRV)
    _logprob.register(GammaRV, lambda op, x, *rest, **kw: original(op, x, *rest, **kw) - x[0] ** 2)
    try:
        with pytest.raises(UnsupportedEdit, match=r"log density of '(hazard|echo|burst_rate)'"):
            MotifStep(model=edited()(DATA))
    finally:
        _logprob.register(GammaRV, original)


@pytest.mark.parametrize(
    ("parts", "step"), [({}, CollapsedStep), ({"size_mean": 9}, NeymanScottStep)]
)
def test_one_call_declares_the_papers_model_unless_it_is_given_further_parts(parts, step):
    with pm.Model(coords=DATA.coords) as model:
        background = {"background_share": 0.5, "background_words": np.full(3, 1 / 3)}
        timed_events("events", DATA, alpha=5, gamma=1, eta=0.1, **background, **parts)
    assert type(MotifStep(model=model)) is step
    assert ({"o", "k", "ost"} <= set(model.named_vars)) == (step is CollapsedStep)


def test_covariates_and_keywords_are_never_passed_over(edited):
    with pytest.raises(UnsupportedEdit, match="passes over the covariates"):
        MotifStep(model=edited(("if data.covariates:", "if False:"))(DRIVEN))
    with pytest.raises(ValueError, match=r"TypeError.*refractory"):
        edited(("gamma=gamma,", "gamma=gamma, refractory=2,"))(DATA)


@pytest.mark.slow
def test_pymc_samples_predicts_and_prints_the_model_by_itself(edited):
    model, fast = edited()(replace(DRIVEN, slots=32)), {"compile_kwargs": {"mode": "FAST_COMPILE"}}
    assert "Unknown" not in model.str_repr()
    assert "Occurrences(" in model.str_repr()
    prior = pm.sample_prior_predictive(8, model=model, random_seed=0, **fast)
    counts = (prior["prior_predictive"]["events"].values[0, :, :, 0] >= 0).sum(axis=1)
    assert np.unique(counts).size > 2  # Each draw has its own number of events.
    quiet = {"progressbar": False, "compute_convergence_checks": False}
    trace = pm.sample(5, tune=5, chains=1, model=model, random_seed=0, **quiet, **fast)
    assert np.unique(trace["posterior"]["background_effect"]).size == 5


@pytest.mark.parametrize("slack", ["-1", 'pm.HalfNormal("slack")'])
def test_the_slack_of_stretches_is_a_plain_number(edited, slack):
    with pytest.raises(StrettoError, match="stretch_slack must be a plain number"):
        edited(("stretch_slack=0.008", f"stretch_slack={slack}"))(DATA)


def test_a_prior_whose_mean_is_astronomical_is_sampled_down_to_the_data(edited):
    step = NeymanScottStep(model=edited(("data.length), 3.0)", "data.length), 9.0)"))(DATA))
    point = step.searched_point(np.random.default_rng(0))
    assert step.start["alpha_log__"] > 40 and point["alpha_log__"] < 15
