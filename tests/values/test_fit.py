import re

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy.stats import multivariate_normal, norm

import stretto
from stretto.analyses.values.exchangeable import exchangeable
from stretto.analyses.values.simulate import record
from stretto.cli import main
from stretto.inference.model_file import built_in_source
from stretto.results.migrations.stored import RELEASED
from stretto.samplers import ValueStep
from stretto.samplers.core.slice_sampler import Hyperparameters

EDGES = [(0, 1, 0, 0.5), (1, 2, 2, -0.4)]


def quickly(table, **options):
    defaults = {"chains": 2, "draws": 50, "tune": 20, "cores": 1, "quiet": True}
    defaults |= {} if isinstance(table, stretto.Events) else {"wide": True}
    return stretto.fit_influence(table, emission="values", **defaults | options)


def found(fit):
    return set(fit.edges[["source", "target", "lag"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def fit():
    return quickly(record(4, EDGES, 400, missing=0.1), max_lag=2)


def test_finds_each_edge_through_skewed_scales_and_missing_cells(fit):
    assert found(fit) == {("p0", "p1", 0), ("p1", "p2", 2)}
    edges = fit.edges.sort_values("lag")
    assert edges["effect_low"].iloc[0] > 0 > edges["effect_high"].iloc[1]
    assert edges["settled"].iloc[1] and len(fit.pairs) == 12
    assert fit.pairs["score"].iloc[2] < 0


def test_edges_predict_new_rows(fit):
    score = fit.score(record(4, EDGES, 300, missing=0.1, seed=1))
    assert score.gain > 3 * score.gain_se


@pytest.mark.slow
def test_arviz_and_pymc_take_the_fit(fit):
    cut = quickly(fit.events, max_lag=2, forbid=[("p1", "p2"), ("p2", "p1")], chains=1)
    table = az.compare({"cut": cut.trace, "whole": fit.trace})
    assert table.index[0] == "whole" and -table["elpd_diff"]["cut"] > 2 * table["dse"]["cut"]
    assert len(az.psense_summary(fit.trace, var_names=["link_effect"])) == 2
    drawn = pm.sample_posterior_predictive(
        fit.complete_draws(1), fit.model, progressbar=False, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    scores = drawn["posterior_predictive"]["scores"].values[0, 0]
    assert np.corrcoef(np.diff(scores[:, :2], axis=0).T)[0, 1] > 0.25


def test_a_released_model_file_keeps_its_ranks_and_its_log_likelihood():
    table = record(4, EDGES, 200, missing=0.1)
    fit = quickly(table, max_lag=2, model=RELEASED / "0.2.0/values.py", chains=1)
    step, point = fit._sampler.step, fit.chains.last_points[0]
    data, state = step.data, step.state_of(point)
    ranks = (table.iloc[:, 1:].rank() - 0.5) / table.iloc[:, 1:].count()
    np.testing.assert_allclose(data.scores, norm.ppf(ranks))
    spread = np.linalg.inv(np.eye(4) - state["effect"][:, :, 0]) * np.sqrt(state["noise"])[:, None]
    level, errors = step.residuals(state)[:2]
    off, expected = np.where(step.whole, errors / np.sqrt(state["noise"])[:, None], level).T, 0.0
    for row, seen in enumerate(~np.isnan(data.scores)):
        mixing = (spread if row in data.rows else np.eye(4))[:, seen]
        expected += multivariate_normal.logpdf(off[row] @ mixing, cov=mixing.T @ mixing)
    assert fit.trace["log_likelihood"]["scores"][0, -1].sum() == pytest.approx(expected)
    assert ("p1", "p2", 2) in found(fit) and fit.components.empty


def test_scores_turn_back_into_values(fit):
    data, own = fit._sampler.step.data, fit._sampler.step.data.recording
    np.testing.assert_allclose(own.scale.values(data.scores, own.document, own.elapsed), own.values)
    assert fit.components.query("component == 'skewed scale'")["process"].tolist() == ["p0", "p3"]


def test_draws_from_the_prior_stay_within_bounds(fit):
    steps = np.diff(pm.draw(fit.model["scores"], 250, 0, mode="FAST_COMPILE"), axis=1)
    late, early = (np.median(np.abs(part), axis=1) for part in (steps[:, -50:], steps[:, 50:100]))
    assert late.max() < 1_000 and np.mean(late / early > 4) < 0.05


def test_every_move_is_counted_and_the_control_is_quiet(fit):
    statistics = fit.trace["sample_stats"].dataset.sum()
    for move in ("parents", "order", "glitch", "change_point", "cycle_birth_death", "missing"):
        assert 0 < statistics[f"{move}_accepted"] <= statistics[f"{move}_tries"]
    assert fit.control.edges < 0.5 and fit.control.threshold < fit.pairs["score"][0]
    assert (fit.edges["link_probability"] > 0.99).all()


@pytest.mark.slow
@pytest.mark.parametrize("case", ["shared shocks", "one signal in noise"])
def test_exchangeable_columns_are_linked_with_no_settled_direction(case):
    fit = quickly(exchangeable(107)[case], chains=1)  # In noise, a leads by chance.
    assert len(fit.edges) and not fit.edges["settled"].any()


@pytest.mark.slow
def test_the_command_takes_known_drivers_and_reports_a_missed_lag(tmp_path, monkeypatch):
    """All follow the clock, and the rain of one step before. Only p0 → p1 is real, at lag 3."""
    monkeypatch.setattr(stretto.ValueFit, "pictures", lambda *_: {})
    monkeypatch.setattr(stretto.ValueFit, "_page", lambda _: "")
    table, rng = record(3, [(0, 1, 3, 0.8)], 500, persistence=0), np.random.default_rng(1)
    rain = table[["time"]].assign(rain=rng.normal(size=500))
    shared = rain["rain"].shift(fill_value=0) + np.sin(table["time"] * np.pi / 3)
    table["p0"] = np.log(table["p0"])
    table.iloc[:, 1:] += shared.to_numpy()[:, None]
    table.to_csv(tmp_path / "data.csv", index=False)
    rain.to_csv(tmp_path / "rain.csv", index=False)
    monkeypatch.chdir(tmp_path)
    options = "--period 6 --covariates rain.csv --chains 1 --draws 30 --tune 20 --cores 1 --quiet"
    main(f"influence data.csv --wide --emission values {options} --out fit".split())
    fit = stretto.open_fit("fit").sample_more(5, cores=1, quiet=True)
    assert fit.pairs.query("source == 'p2' or target == 'p2'")["probability"].max() < 0.9
    (advice,) = (f.advice for f in fit.verdict.findings if "--max-lag 6" in f.advice)
    assert re.search(r"strongest at lag 3, and from \d+ to \d+\. The errors of p0 → p1", advice)


@pytest.mark.slow
def test_changed_data_and_deterministics_are_not_passed_over(tmp_path):
    text = built_in_source("values").decode().replace("0.0, 2.0,", '0.0, pm.Data("wide", 2.0),')
    total = '        pm.Deterministic("guessed", missing.sum())\n    return'
    (tmp_path / "mine.py").write_text(text.replace("    return", total), encoding="utf-8")
    fit = quickly(record(2, [], 30, missing=0.1), model=tmp_path / "mine.py", chains=1, draws=8)
    assert fit.trace["posterior"]["guessed"].std() > 0
    pm.set_data({"wide": 3.0}, model=fit.model)
    with pytest.raises(ValueError, match="'wide' has changed"):
        fit.sample_more(1, quiet=True)


@pytest.mark.parametrize(
    ("counts", "options", "hint"),
    [
        (False, {}, "--emission values"),
        (True, {}, "--max-delay"),
        (False, {"emission": "words"}, ""),
    ],
)
def test_a_wide_table_stays_with_topics_and_names_what_suits_it(monkeypatch, counts, options, hint):
    monkeypatch.setattr(stretto.InfluenceFit, "run", lambda events, *_, **__: events)
    table = record(2, [], 200)
    if counts:
        table[["p0", "p1"]] = np.random.default_rng(0).poisson(0.2, (200, 2))
    said = stretto.fit_influence(table, wide=True, **options).describe()
    assert hint in said and ("--" in said) == bool(hint)


def test_a_bare_pm_sample_picks_the_step(fit):
    with fit.model:
        assert isinstance(
            pm.sampling.mcmc.assign_step_methods(fit.model)[1].popitem()[0](), ValueStep
        )


def test_a_name_that_the_fit_uses_is_refused(tmp_path):
    text = built_in_source("values").decode().replace('"spread"', '"edges"')
    (tmp_path / "mine.py").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match="'edges'"):
        quickly(record(2, [], 30), model=tmp_path / "mine.py")


@pytest.mark.parametrize("mixing", [np.eye(3), np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1.0]])])
def test_hyperparameters_are_drawn_rightly_whether_or_not_they_share_a_term(mixing):
    with pm.Model() as model:
        x = pm.Normal("x", 0.0, 1.0, shape=3)
    hyperparameters = Hyperparameters(model, [], {"mean": (mixing @ x)[None]})
    seen, rng, point, drawn = (
        np.array([2.0, -1.0, 0.5]),
        np.random.default_rng(0),
        {"x": np.zeros(3)},
        [],
    )
    for _ in range(1500):
        point = hyperparameters.update(
            point, {"mean": lambda mean: -2 * (mean[0] - seen) ** 2}, rng
        )
        drawn.append(point["x"])
    covariance = np.linalg.inv(np.eye(3) + 4 * mixing.T @ mixing)
    assert np.mean(drawn, axis=0) == pytest.approx(covariance @ mixing.T @ seen * 4, abs=0.07)
    assert np.cov(np.transpose(drawn)) == pytest.approx(covariance, abs=0.05)
