import shutil
from pathlib import Path

import pytest

from stretto.results.output import FORMAT


@pytest.fixture
def saved(tmp_path):
    """Copy the saved fit of a kind to a folder that the test may change."""

    def copy(kind):
        source = Path(__file__).parent / "saved" / f"format-{FORMAT}-{kind}"
        return shutil.copytree(source, tmp_path / f"saved-{kind}")

    return copy
