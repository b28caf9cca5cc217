"""An edit to the model file changes the result as it should, or is refused by name."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import softmax

import stretto
from stretto.analyses.influence.simulate import links_of, plant
from stretto.samplers import InfluenceStep, UnsupportedEdit

pytestmark = pytest.mark.slow

STRENGTH = 'pm.LogNormal("strength", np.log(1.0), 0.5)'
INFLUENCE = 'pm.Normal("influence", 0.0, strength,'
END = "    return model"
SHORT = {"chains": 1, "draws": 30, "tune": 20}


def added(line):
    return END, f"        {line}\n{END}"


@pytest.mark.parametrize("method", ["default", "poster"])
def test_both_searches_use_the_priors(search, truth, edited, method):
    events = truth.record(1000, words=10)
    usual = search(events, method=method)
    model = edited((STRENGTH, "0.01"), ('"interaction", 0.0, 1.0', '"interaction", 0.0, 0.01'))
    tight = search(events, method=method, model=model)
    assert usual.edges["strength"].min() > 1
    # The poster's score is of counts alone, so there the priors shape only the parameters.
    assert tight.edges.empty if method == "default" else tight.edges["strength"].max() < 0.1


def test_a_prior_for_one_edge_reaches_that_edge(search, events, edited):
    sigma = 'np.array([0.05 if "p1 -> p2" in e else 1.0 for e in model.coords["edge"]])'
    model = edited((STRENGTH, f"{sigma}[:, None, None]"))
    rules = {"require": [("p1", "p2", 1)], "forbid": [("p2", "p1"), ("p1", "p2", 0)]}
    fit = search(events, model=model, **rules, **SHORT)
    strength = fit.edges.set_index(["source", "target"])["strength"]
    assert strength["p1", "p2"] < 0.3 and strength["p0", "p1"] > 1


def test_a_potential_and_a_new_hyperparameter_change_the_posterior(search, events, fit, edited):
    model = edited(
        ("concentration = 0.5", 'concentration = pm.LogNormal("concentration", -3, 1)'),
        added('pm.Potential("large", -50 * (strength - 4) ** 2)'),
    )
    posterior = search(events, model=model, **SHORT).trace["posterior"]
    assert fit.trace["posterior"]["strength"].mean() < 1.5
    assert 3.5 < posterior["strength"].mean() < 4.2
    assert 0.5 < posterior["concentration"].mean() < 3  # The planted topics overlap widely.


@pytest.fixture(scope="module")
def pair():
    """Its one edge favours another topic of the child than the parent's own."""
    truth = plant(2, [(0, 1, 0)], pull=2.0, seed=2)
    assert np.trace(truth.influence[0]) < 6
    return truth, truth.draw_topics(300, np.random.default_rng(0)), truth.record(300, 8)


@pytest.mark.parametrize(
    "edit",
    [
        (STRENGTH, 'pm.HalfCauchy("t", 1e-3) * pm.HalfCauchy("l", 1, dims="edge")[:, None, None]'),
        (STRENGTH, 'pm.HalfCauchy("own", 1e-4, dims="edge")[:, None, None]'),
        (INFLUENCE, 'pm.Normal("influence", 2 * np.eye(3), 0.2,'),
        ("concentration = 0.5", "concentration = 10 * np.bincount(observed) / len(observed)"),
    ],
    ids=["horseshoe", "a scale for each edge", "like favours like", "empirical Bayes"],
)
def test_a_strong_edge_survives_these_priors(search, pair, edited, edit):
    edges = search(pair[2], model=edited(edit), max_lag=0).edges
    assert links_of(edges) == {("p0", "p1", 0)} and edges["strength"][0] > 1.2


def test_deterministics_an_outcome_and_data(search, pair, edited):
    _, topics, events = pair
    speed = np.random.default_rng(0).normal(np.array([-2, 0, 2])[topics[0]]).round(2).tolist()
    model = edited(
        (INFLUENCE, 'strength * pm.Normal("influence", 0.0, 1.0,'),
        added('pm.Deterministic("stay", pm.math.softmax(persistence, axis=-1)[0, 0, 0])'),
        added('pm.Deterministic("switches", pm.math.neq(topics[0, 1:], topics[0, :-1]).sum())'),
        added('mean = pm.Normal("mean", [-1, 0, 1], pm.Data("doubt", 1.0))'),
        added(f'pm.Normal("speed", mean[topics[0]], 1, observed={speed})'),
    )
    fit = search(events, model=model, **SHORT)
    posterior, tables = fit.trace["posterior"], fit.trace["tables"]
    np.testing.assert_allclose(posterior["mean"].mean(("chain", "draw")), [-2, 0, 2], atol=0.3)
    assert posterior["switches"].mean() == pytest.approx(np.sum(np.diff(topics[0]) != 0), abs=10)
    np.testing.assert_allclose(posterior["stay"], softmax(tables["persistence"], -1)[..., 0, 0, 0])
    assert fit.edges["strength"][0] == pytest.approx(2, abs=0.5)
    assert "Metropolis correction of the topics is in use, for 'speed'" in str(fit.verdict)
    pm.set_data({"doubt": 2.0}, model=fit.model)
    with pytest.raises(UnsupportedEdit, match="'doubt' has changed"):
        fit.sample_more(2, cores=1, quiet=True)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (added('pm.Potential("lasso", -abs(influence).sum())'), "'lasso' depends on 'influence'"),
        (added('pm.Normal("y", topic_words[0, 0], observed=0.5)'), "'y' depends on 'topic_words'"),
        ((INFLUENCE, INFLUENCE.replace("Normal", "Gumbel")), "'influence' must be a Normal"),
        (("= initial, persistence,", "= initial, persistence**2,"), "'persistence' reaches Topics"),
        ((STRENGTH, 'pm.Poisson("strength", 3) + 1'), "'strength' is discrete"),
        ((STRENGTH, "abs(persistence).mean()"), "'influence' depends on the latent 'persistence'"),
        (added('pm.Normal("stickiness")'), "of its own named 'stickiness'"),
        (("= 1 / (1 + possible_parents)", "= 1.0"), "'graph' needs probabilities above 0"),
        ((STRENGTH, "-1.0"), "'influence' needs a finite mu and a positive sigma"),
        (('"words", topic_words,', '"words", topic_words**2,'), "'topic_words' must be passed"),
        (("observed=observed", "observed=observed + 1"), "'words' must observe"),
        (('pm.Normal("initial"', 'pm.Normal("start"'), "'start' must keep the name 'initial'"),
    ],
)
def test_edits_that_the_samplers_cannot_honour_are_refused(search, events, edited, edit, named):
    with pytest.raises((UnsupportedEdit, stretto.StrettoError), match=named):
        search(events, model=edited(edit))


def test_a_bare_pm_sample_picks_the_step_and_agrees_with_the_fit(fit):
    with fit.model:
        trace = pm.sample(40, tune=20, chains=1, random_seed=0, quiet=True)
    assert set(InfluenceStep.stats_dtypes_shapes) <= set(trace["sample_stats"])
    ours, theirs = (each["sample_stats"]["log_joint"] for each in (fit.trace, trace))
    assert abs(theirs.mean() - ours.mean()) < 2 * ours.std()


def test_prior_and_posterior_predictive(fit):
    options = {"random_seed": 0, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with fit.model:
        prior = pm.sample_prior_predictive(4, **options)["prior_predictive"]
        draws = fit.complete_draws(2)
        posterior = pm.sample_posterior_predictive(draws, progressbar=False, **options)

    def agreement(words):
        observed = np.bincount(draws["observed_data"]["words"])
        return np.corrcoef(observed, np.bincount(words.values.ravel(), None, len(observed)))[0, 1]

    assert agreement(posterior["posterior_predictive"]["words"]) > 0.95
    assert agreement(prior["words"]) < 0.6
