"""How long a fit samples when it is not told."""

from unittest.mock import Mock

import arviz as az
import numpy as np
import pytest

from stretto.inference.chains import Chains
from stretto.motifs.posterior import sample


def draws_taken(gap, until_draws, work, searches, stuck_motif=False):
    """By chains that lie this far apart, by less as they go on, and agree in the end."""

    def until(build, earlier, wanted, **_):
        rng, chain = np.random.default_rng(0), np.arange(4)[:, None]
        alpha = rng.normal(chain * gap(wanted) * (wanted < until_draws), size=(4, wanted))
        by_slot = rng.normal(50 + 5 * stuck_motif * chain[..., None, None], size=(4, wanted, 1, 2))
        statistics = {"log_joint": alpha, "by_slot": by_slot}
        trace = az.from_dict({"posterior": {"alpha": alpha}, "sample_stats": statistics})
        return Chains(trace, [], [{}])

    run, problem = (
        Mock(settings={"draws": None}, earlier=None, sample=until),
        Mock(searches=searches),
    )
    run.events.total, problem.step.sweeps = work, 1
    problem.snapshots.last = dict
    return sample(run, problem, {}).draws


@pytest.mark.parametrize(("searches", "draws"), [(False, 450), (True, 150)])
def test_a_costly_fit_goes_on_for_its_hyperparameters_unless_it_began_with_a_search(
    searches, draws
):
    assert draws_taken(lambda _: 0.36, 450, 160_000, searches) == draws


@pytest.mark.parametrize(
    ("work", "stuck_motif", "draws"),
    [(20_000, False, 2_100), (20_000, True, 300), (10**5, False, 300)],
)
def test_a_cheap_fit_outlasts_a_long_excursion_if_all_could_then_be_trusted(
    work, stuck_motif, draws
):
    assert draws_taken(lambda n: 1.1 * np.sqrt(300 / n), 2_100, work, True, stuck_motif) == draws
