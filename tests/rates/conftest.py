import pytest

import stretto
from stretto.analyses.rates.simulate import record


@pytest.fixture(scope="session")
def table():
    return record(3, [(0, 1, 2.0), (1, 2, 1.0)], 5000, strength=0.6, drive=0.7)


@pytest.fixture(scope="session")
def quickly():
    def run(events, **options):
        defaults = {"max_delay": 4, "chains": 1, "draws": 20, "tune": 30, "cores": 1, "quiet": True}
        return stretto.fit_influence(events, **defaults | options)

    return run


@pytest.fixture(scope="session")
def fit(quickly, table):
    return quickly(table[["time", "process"]], chains=2, draws=50)
