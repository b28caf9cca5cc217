import pytest

import stretto
from stretto.analyses.influence.simulate import plant
from stretto.inference.model_file import built_in_source


@pytest.fixture(scope="session")
def truth():
    return plant(3, [(0, 1, 0), (1, 2, 1)], seed=0)


@pytest.fixture(scope="session")
def events(truth):
    return truth.record(1000, seed=0)


@pytest.fixture(scope="session")
def search():
    """Fit with no posterior draws."""

    def run(events, **options):
        defaults = {"topics": 3, "draws": 0, "cores": 1, "quiet": True}
        return stretto.fit_influence(events, **defaults | options)

    return run


@pytest.fixture(scope="session")
def fit(search, events):
    return search(events, chains=2, draws=150, tune=30)


@pytest.fixture
def edited(tmp_path):
    """The built-in model file after replacements, as a user would make them."""

    def write(*replacements):
        text = built_in_source("influence").decode()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / "mine.py"
        path.write_text(text, encoding="utf-8")
        return path

    return write
