"""How long a fit samples when it is not told."""

from unittest.mock import Mock

import arviz as az
import numpy as np
import pytest

from stretto.inference.chains import Chains
from stretto.motifs.posterior import sample


@pytest.mark.parametrize(("searches", "draws"), [(False, 450), (True, 150)])
def test_a_costly_fit_goes_on_for_its_hyperparameters_unless_it_began_with_a_search(
    searches, draws
):
    def until(build, earlier, wanted, **_):
        apart = np.arange(4)[:, None] * 0.36 * (wanted < 450)
        alpha = np.random.default_rng(0).normal(apart, size=(4, wanted))
        trace = az.from_dict({"posterior": {"alpha": alpha}, "sample_stats": {"log_joint": alpha}})
        return Chains(trace, [], [{}])

    run, problem = (
        Mock(settings={"draws": None}, earlier=None, sample=until),
        Mock(searches=searches),
    )
    run.events.total, problem.step.sweeps = 20_000, 8
    problem.snapshots.last = dict
    assert sample(run, problem, {}).draws == draws
