"""Diagnostics, verdicts, predictive checks and comparisons, on numbers of known distribution."""

from types import SimpleNamespace

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from stretto.errors import StrettoError
from stretto.results.checks import LEVEL, Check, marking_runaways
from stretto.results.comparison import compare
from stretto.results.diagnostics import convergence_findings, diagnose
from stretto.results.plotting import to_png
from stretto.results.score import BLOCKS, Score, block_of
from stretto.results.verdict import Verdict

NOISE = np.random.default_rng(0).normal(size=(4, 400))


def judged(values):
    table = diagnose({"q": xr.DataArray(values, dims=("chain", "draw"))})
    return table.iloc[0], Verdict(convergence_findings(table, *values.shape))


def test_the_figures_are_those_of_arviz():
    row, verdict = judged(NOISE)
    assert row.r_hat == pytest.approx(float(az.rhat(NOISE)))
    assert row.ess_bulk == pytest.approx(float(az.ess(NOISE)))
    assert verdict.headline == "This fit can be trusted."


@pytest.mark.parametrize(
    "values",
    [
        NOISE + np.array([0, 0, 0, 3])[:, None],
        NOISE * np.array([1, 1, 1, 9])[:, None],
        np.repeat([[4], [4], [4], [5]], 400, axis=1),
        np.where(NOISE > 3, np.nan, NOISE),
        NOISE[:1],
        NOISE[:, :3],
    ],
    ids=["another mode", "another spread", "stuck apart", "not a number", "one chain", "short"],
)
def test_never_trusted(values):
    _, verdict = judged(values)
    assert not verdict.trusted
    assert verdict.findings[0].advice


@pytest.mark.parametrize("values", [np.full((4, 400), 0.1), 4 + (NOISE > 2.8), NOISE > 0])
def test_constant_and_two_valued_quantities_raise_no_alarm(values):
    assert judged(values)[1].headline == "This fit can be trusted."


def test_few_effective_draws_are_a_warning():
    _, verdict = judged(np.tile(np.repeat(NOISE[0, :5], 20), (4, 2)))
    assert [finding.level for finding in verdict.findings] == ["warning"]


def check_of(rows):
    return Check("counts", rows[0], rows[1:], [f"$x^${i}" for i in range(rows.shape[1])])


def correlated_counts(rng):
    return rng.poisson(rng.gamma(20, 1 / 20, (100, 1)) * np.geomspace(0.01, 50, 200))


def test_the_tail_probability_is_calibrated():
    rng = np.random.default_rng(1)
    tails = np.array([check_of(correlated_counts(rng)).tail_probability for _ in range(500)])
    assert np.mean(tails <= LEVEL) < 2 * LEVEL
    assert np.mean(tails <= 0.5) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("error", [np.eye(200)[7] * 10, np.full(200, 0.8)], ids=["one", "all"])
def test_a_check_fails_on_one_large_or_many_small_errors(error):
    rows = np.random.default_rng(2).normal(size=(100, 200))
    assert check_of(rows).passed
    rows[0] += error
    assert not check_of(rows).passed


def test_a_replicate_that_runs_away_fails_the_check_and_stays_out_of_its_figures():
    rows = np.random.default_rng(2).normal(size=(100, 3))
    sizes = np.append([500, 1_000_000], np.full(98, 600))
    check = check_of(marking_runaways(rows, sizes, 500))
    assert check.runaways == 1 and check.tail_probability > 0.1 and not check.passed
    assert check.outliers()["high"].between(1, 3).all()
    assert to_png(check.figure()).startswith(b"\x89PNG")


def test_a_check_that_could_not_fail_is_refused():
    with pytest.raises(ValueError, match="replicates"):
        check_of(np.zeros((20, 3)))


def test_a_check_of_constant_and_undefined_statistics_passes_and_draws():
    check = check_of(np.tile([1.0, np.nan], (60, 1)))
    assert check.passed
    assert to_png(check.figure()).startswith(b"\x89PNG")


def test_blocks_are_equal_stretches_across_documents():
    spans = np.array([30, 70])
    document, bins = np.repeat([0, 1], spans), np.r_[:30, :70]
    assert np.bincount(block_of(spans, document, bins)).tolist() == [100 // BLOCKS] * BLOCKS


def scoring(fitted, width=1):
    score = Score(fitted, np.full(BLOCKS, -10.0), 100)
    events = SimpleNamespace(width=width)
    return SimpleNamespace(kind="motifs", events=events, verdict=Verdict([]), score=lambda _: score)


def test_compare_ranks_fits_with_paired_errors():
    uneven = np.tile([-4.0, -6.0], BLOCKS // 2)
    table = compare({"worse": scoring(uneven - 1), "better": scoring(uneven)}, None)
    assert table.index.tolist() == ["better", "worse"]
    assert table.gain.tolist() == [100, 80]
    assert table.gain_se.tolist() == pytest.approx([20 / np.sqrt(19)] * 2)
    assert table.loc["worse", ["behind_best", "behind_best_se"]].tolist() == [20, 0]
    with pytest.raises(StrettoError, match="bin"):
        compare({"fine": scoring(uneven), "coarse": scoring(uneven, width=2)}, None)


@pytest.mark.parametrize(
    ("r_hat", "draws", "advised"),
    [(1.3, 100, True), (1.3, 1500, False), (1.1, 1500, True), (1.8, 100, False)],
)
def test_more_draws_are_advised_only_where_they_can_help(r_hat, draws, advised):
    table = pd.DataFrame({"quantity": ["alpha"], "r_hat": r_hat, "ess_bulk": 10.0})
    (finding,) = convergence_findings(table, 4, draws)
    assert ("stretto continue" in finding.advice) == advised
