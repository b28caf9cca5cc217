import numpy as np
import pytest

import stretto
from stretto.analyses.motifs.simulate import Scenario, simulate
from stretto.inference.model_file import built_in_source, load_model
from stretto.models.motifs import MotifData


@pytest.fixture(scope="session")
def truth():
    return simulate(Scenario(events=8000, words=20, motifs=3, duration=8, size=30), seed=0)


@pytest.fixture(scope="session")
def halves(truth):
    return stretto.read_events(truth.events).split(0.5)


@pytest.fixture(scope="session")
def fit(halves):
    """Of the first half of `truth`."""
    return stretto.fit_motifs(halves[0], 12, chains=2, sweeps=4, cores=1, quiet=True)


@pytest.fixture
def edited(tmp_path):
    """The built-in model file after replacements, as a user would make them."""

    def write(*replacements):
        text = built_in_source("motifs").decode()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / "mine.py"
        path.write_text(text, encoding="utf-8")
        return load_model("motifs", path)

    return write


@pytest.fixture
def random_data():
    def draw(rng, events=60, words=4, length=5, slots=70):
        spans = rng.integers(1, 25, rng.integers(1, 4))
        document = np.append(spans.size - 1, rng.integers(spans.size, size=events - 1))
        rows = np.array([document, rng.integers(spans[document]), rng.integers(words, size=events)])
        return MotifData(*rows[:, np.lexsort(rows[::-1])], spans, range(words), length, slots)

    return draw
