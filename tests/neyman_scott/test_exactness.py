"""The Neyman-Scott process's moves against its joint distribution, which PyMC's generators draw."""

from copy import copy
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from scipy.special import gammaln

from stretto.analyses.motifs import joint
from stretto.models.factorials import log_rising
from stretto.models.motifs import MotifData
from stretto.models.motifs.model import motif_model
from stretto.models.motifs.neyman_scott import starts as renewal
from stretto.models.motifs.neyman_scott.process import Clusters, Timed
from stretto.samplers.core import kernels
from stretto.samplers.neyman_scott import chain as moves
from stretto.samplers.neyman_scott.log_likelihood import BlockLikelihood
from stretto.samplers.neyman_scott.step import NeymanScottStep
from stretto.samplers.neyman_scott.stretches import log_anchor

LIMIT = 4.0  # of |z|, over some hundred statistics


@pytest.fixture(scope="module")
def step():
    return NeymanScottStep(model=joint.small_model(joint.TEMPLATE))


@pytest.fixture(scope="module")
def drawn(step):
    return list(islice(joint.simulations(step.model, step, seed=7), 200))


def worst(step, drawn, move):
    return joint.z_scores(joint.changes(step, drawn, move)).abs().max()


def test_every_move_keeps_the_joint_distribution(step, drawn):
    scores = {name: worst(step, drawn, move) for name, move in joint.TESTED.items()}
    assert all(score < LIMIT for score in scores.values()), scores


def twice_the_rate(chain):
    chain.state.prior.rate[:] *= 2


def flat_hazard(chain):
    chain.state.motifs.hazard[:] = 1


def shorter_waits(chain):
    chain.state.prior.hazard[1] /= 1.5


def free_stretches(chain):
    layout = chain.state.layout = copy(chain.state.layout)
    layout.shapes = layout.shapes._replace(slack=np.inf)


def no_effect_on_starts(chain):
    chain.has_effects = False
    chain.state.motifs.tilt[:] *= -1


def no_echo(chain):
    chain.state.rates.total[:] -= 0.9 * chain.state.rates.base
    chain.state.rates.base[:] *= 0.1


def flatter_bumps(chain):
    chain.state.prior.eta[:] *= 10


def smaller_sizes(chain):
    chain.state.motifs.size_mean[:] /= 2


def fewer_echoes(chain):
    chain.state.prior.echo[1] *= 3


@pytest.mark.parametrize(
    ("fault", "move"),
    [
        (twice_the_rate, "births_and_deaths"),
        (flat_hazard, "births_and_deaths"),
        (flat_hazard, "relocate"),
        (twice_the_rate, "births_at_edges"),
        (shorter_waits, "gibbs"),
        (free_stretches, "relocate"),
        (no_effect_on_starts, "births_and_deaths"),
        (no_echo, "move_bursts"),
        (flatter_bumps, "reallocate_given_owners"),
        (flatter_bumps, "reallocate_bumps"),
        (smaller_sizes, "split_or_merge"),
        (fewer_echoes, "reallocate_echoes"),
    ],
)
def test_a_wrong_sampler_fails_that_test(step, drawn, fault, move):
    def wrong(chain, _):
        before = chain.state.copy().motifs
        fault(chain)
        joint.TESTED[move](chain, _)
        for name in {flat_hazard: ["hazard"], smaller_sizes: ["size_mean"]}.get(fault, []):
            old = before.occupancy > 0
            getattr(chain.state.motifs, name)[: old.size][old] = getattr(before, name)[old]
        chain.take(chain.inputs)
        chain.rebuild()

    assert worst(step, drawn, wrong) > LIMIT


@pytest.mark.parametrize("corrected", [True, False])
def test_moves_keep_an_outcome_only_if_they_are_corrected_for_it(step, drawn, corrected):
    rng, losses = np.random.default_rng(0), []
    for state, point in drawn[:60]:
        chain = moves.NeymanScottChain(state.copy(), step.hyperparameters.inputs(point), rng)
        chain.state.seed(rng)
        chain.draw_weights()
        behaviour = rng.normal(state.occurrences.n[0], 0.7)

        def density(now, behaviour=behaviour):
            return -0.5 * ((behaviour - now.occurrences.n[0]) / 0.7) ** 2

        chain.outcome = density if corrected else None
        chain.advance(6)
        losses.append(density(state) - density(chain.state))
    z = np.mean(losses) / np.std(losses) * np.sqrt(len(losses))
    assert np.count_nonzero(losses) > 10
    assert abs(z) < 3 if corrected else z > 3


def test_blocks_hold_the_log_likelihood_of_their_own_bins(step, drawn):
    for state, point in drawn[:10]:
        chain = moves.NeymanScottChain(state.copy(), step.hyperparameters.inputs(point), None)
        values, geometry = step.points.of(chain.state), state.layout.geometry
        names = "occurrences", "log_phi", "share", "words", "drift", "echo", "bursts"
        recording, data = step.declared.events.owner.op, geometry.data
        process = recording.process(*(values[n] for n in names), chain.inputs["background_effect"])

        tick, word = np.indices((data.clock[-1], len(data.words))).reshape(2, -1)
        document = np.searchsorted(data.clock, tick, "right") - 1
        cells = Timed(document, tick - data.clock[document], word)
        rate = process.rates(cells, Timed(data.document, data.time, data.word))
        place = (data.clock[data.document] + data.time) * len(data.words) + data.word
        n = np.bincount(place, minlength=tick.size)
        whole = rate + n * process.echo[word, 0]
        terms = np.log(rate) + (n - 1) * np.log(whole) - whole - gammaln(n + 1)

        expected = np.bincount(np.searchsorted(data.blocks, tick, "right") - 1, terms)
        assert BlockLikelihood(state.layout).log_likelihood(chain.state) == pytest.approx(
            expected, abs=1e-4
        )


def test_the_share_of_many_events_is_reached_in_a_few_sweeps():
    """A random walk alone takes hundreds, from the first value of a half."""
    rng, n = np.random.default_rng(0), 100_000
    rows = np.zeros(n, np.int32), *np.divmod(np.sort(rng.integers(3 * n, size=n)), 3)
    data = MotifData(*rows, np.array([n]), "abc", 4, 4)
    step = NeymanScottStep(model=motif_model(data))
    assert step.trial(data, step.start, rng).chain.state.background.share[0] > 0.85


@pytest.mark.parametrize("base", [0.01, 1e6, 1e8, 1e20])
def test_rising_factorials_keep_their_digits(base):
    """Rounding noise in them can hold the steadiness at an absurd value."""
    counts = np.array([0, 1, 7, 5000])
    expected = [np.log(base + np.arange(n)).sum() for n in counts]
    assert log_rising(base, counts) == pytest.approx(expected, abs=1e-6)
    assert [kernels.log_rising.py_func(base, n) for n in counts] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("spread", [0.03, 0.1, 0.6])
def test_anchored_stretches_have_a_density(step, spread):
    geometry = step.layout.geometry
    chances = geometry.stretch_probabilities(spread)
    forms = map(np.array, product(range(chances.size), repeat=3))
    total = sum(chances[f].prod() * np.exp(geometry.log_anchor(f, spread)) for f in forms)
    assert total == pytest.approx(1)


@pytest.mark.parametrize(("n", "spread"), list(product([1, 5, 3000], [0.03, 0.1, 0.6])))
def test_the_kernels_quadrature_for_the_anchor_is_the_sum_over_stretches(step, drawn, n, spread):
    state, point = drawn[0].state.copy(), drawn[0].point
    geometry, zeros = state.layout.geometry, np.zeros(n, int)
    form = np.random.default_rng(n).choice(13, n, p=geometry.stretch_probabilities(spread))
    state.write("occurrences", Clusters(zeros, zeros, zeros, form, zeros + 1.0).rows())
    state.motifs.spread[0] = spread
    moves.NeymanScottChain(state, step.hyperparameters.inputs(point), None)
    assert log_anchor(state.arrays) == pytest.approx(geometry.log_anchor(form, spread), abs=1e-5)


def test_that_quadrature_goes_on_past_a_zero_of_the_characteristic_function(step, drawn):
    state, geometry = drawn[0].state.copy(), step.layout.geometry
    inputs = step.hyperparameters.inputs(drawn[0].point)
    for n, spread in product([3, 6, 9], np.linspace(0.3, 1.5, 40)):
        form, zeros = np.full(n, 6), np.zeros(n, int)
        state.write("occurrences", Clusters(zeros, zeros, zeros, form, zeros + 1.0).rows())
        state.motifs.spread[0] = spread
        moves.NeymanScottChain(state, inputs, None)
        exact = geometry.log_anchor(form, spread)
        assert log_anchor(state.arrays) == pytest.approx(exact, abs=1e-7)


@pytest.mark.slow
def test_starts_are_drawn_with_their_hazard(step):
    """No gap is under 2 bins, and up to 8 they end at 0.5 a bin: so e^-3 of them are longer."""
    data = replace(
        step.data, spans=np.array([200_000]), covariates=None, document=0 * step.data.time
    )
    starts = replace(step.layout.geometry, data=data).starts
    hazard = np.select([starts.gaps[1:] < 2.01, starts.gaps[1:] < 8.01], [0, 5], 1)
    alpha = np.array([0.1 * data.starts[0]])
    gaps = np.diff(starts.draw(np.random.default_rng(0), alpha, np.zeros(0), hazard)[2])
    assert gaps.min() == pytest.approx(2, abs=0.01)
    assert np.mean(gaps > 8) == pytest.approx(np.exp(-3), rel=0.06)
    assert np.mean(gaps[gaps > 8] - 8) == pytest.approx(10, rel=0.06)


@pytest.mark.parametrize("excess", [[-900.0, 300.0], [5e4, 2e3]])
def test_the_saddle_point_takes_over_from_the_series_near_its_value(excess, monkeypatch):
    given = np.array([40, 25]), 3.0, np.array(excess)
    exact = renewal.log_partition(*given)
    monkeypatch.setattr(renewal, "_MOST_TERMS", 0)
    assert 0 < abs(renewal.log_partition(*given) - exact) < 0.05
