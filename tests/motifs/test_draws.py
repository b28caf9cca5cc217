"""How long a fit samples when it is not told."""

from unittest.mock import Mock

import arviz as az
import numpy as np
import pytest

from stretto.inference.chains import Chains
from stretto.motifs.posterior import sample


def draws_taken(gap, until_draws, work, searches):
    """By chains that lie this far apart, by less as they go on, and agree in the end."""

    def until(build, earlier, wanted, **_):
        apart = np.arange(4)[:, None] * gap(wanted) * (wanted < until_draws)
        alpha = np.random.default_rng(0).normal(apart, size=(4, wanted))
        trace = az.from_dict({"posterior": {"alpha": alpha}, "sample_stats": {"log_joint": alpha}})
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


@pytest.mark.parametrize(("work", "draws"), [(20_000, 2_100), (100_000, 300)])
def test_a_cheap_fit_outlasts_a_long_excursion_of_some_chains(work, draws):
    assert draws_taken(lambda n: 1.1 * np.sqrt(300 / n), 2_100, work, True) == draws
