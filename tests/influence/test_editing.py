"""An edit to the model file changes the result as it should, or is refused by name."""

import numpy as np
import pymc as pm
import pytest

import stretto
from stretto.samplers import InfluenceStep, UnsupportedEdit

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


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (added('pm.Potential("lasso", -abs(influence).sum())'), "'lasso' depends on 'influence'"),
        (added('pm.Normal("y", topic_words[0, 0], observed=0.5)'), "'y' depends on 'topic_words'"),
        ((INFLUENCE, INFLUENCE.replace("Normal", "Gumbel")), "'influence' must be a Normal"),
        (("= initial, persistence,", "= initial, persistence**2,"), "'persistence' reaches Topics"),
        ((STRENGTH, 'pm.Poisson("strength", 3) + 1'), "'strength' is discrete"),
        ((STRENGTH, "abs(persistence).mean()"), "'influence' depends on the latent 'persistence'"),
        ((STRENGTH, "-1.0"), "'influence' needs a finite mu and a positive sigma"),
        (('"words", topic_words,', '"words", topic_words**2,'), "'topic_words' must be unobserved"),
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


def test_prior_and_posterior_predictive_on_a_reopened_fit(fit, tmp_path):
    fit.save(tmp_path / "fit")
    reopened = stretto.open_fit(tmp_path / "fit")
    with reopened.model:
        prior = pm.sample_prior_predictive(4, random_seed=0)["prior_predictive"]
        draws = reopened.complete_draws(2)
        posterior = pm.sample_posterior_predictive(draws, random_seed=0, progressbar=False)

    def agreement(words):
        observed = np.bincount(draws["observed_data"]["words"])
        return np.corrcoef(observed, np.bincount(words.values.ravel(), None, len(observed)))[0, 1]

    assert agreement(posterior["posterior_predictive"]["words"]) > 0.95
    assert agreement(prior["words"]) < 0.6
