"""The cache of compiled kernels, on a small package of its own."""

import os
import subprocess
import sys

from stretto.models import compiled

CALLER = """
from .compiled import compiled
from .middle import twice

@compiled()
def kernel():
    return twice()
"""
MIDDLE = """
from numba import njit
from .constants import VALUE

@njit
def twice():
    return 2 * VALUE
"""
RUN = "from kernels.caller import kernel; print(kernel(), len(kernel.stats.cache_hits))"


def run(folder, value, **environment):
    package = folder / "kernels"
    package.mkdir(exist_ok=True)
    with open(compiled.__file__, encoding="utf-8") as own:  # noqa: PTH123
        files = {"compiled": own.read(), "caller": CALLER, "middle": MIDDLE, "__init__": ""}
    for name, text in (files | {"constants": f"VALUE = {value}"}).items():
        (package / f"{name}.py").write_text(text, encoding="utf-8")
    kept = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.run(
        [sys.executable, "-B", "-c", RUN],
        cwd=folder,
        env=kept | environment,
        capture_output=True,
        text=True,
        check=True,
    )


def test_a_kernel_is_compiled_again_when_what_it_calls_changes(tmp_path):
    outputs = [run(tmp_path, value).stdout.split() for value in (1, 1, 5)]
    assert outputs == [["2", "0"], ["2", "1"], ["10", "0"]]


def test_with_nowhere_to_cache_it_runs_and_names_the_variable(tmp_path):
    (tmp_path / "kernels").mkdir()
    (blocked := tmp_path / "kernels/__pycache__").touch()  # A file, which stops root too.
    result = run(tmp_path, 1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert result.stdout.split() == ["2", "0"]
    assert "NUMBA_CACHE_DIR" in result.stderr
