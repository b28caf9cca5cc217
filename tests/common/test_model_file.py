import pickle

import pytest

from stretto.errors import StrettoError
from stretto.inference.model_file import load_model

GOOD = """import pymc as pm
def motif_model(name):
    with pm.Model() as model:
        pm.Normal(name)
    return model
"""


def test_a_model_file_travels_to_workers_as_text(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(GOOD, encoding="utf-8-sig")
    sent = pickle.dumps(load_model("motifs", path))
    path.unlink()
    assert list(pickle.loads(sent)("x").named_vars) == ["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read the model file"),
        (GOOD.replace("(name):", "(name)"), "line 2: SyntaxError"),
        (GOOD.replace("import pymc", "import pymcc"), "line 1: ModuleNotFoundError"),
        (GOOD.replace("Normal(name)", "Normall(name)"), "line 4: AttributeError"),
        (GOOD.replace("motif_model", "other"), "defines no function motif_model"),
        (GOOD.replace("return model", "pass"), "must return a pm.Model"),
    ],
)
def test_a_mistake_becomes_one_line(tmp_path, text, message):
    if text:
        (tmp_path / "mine.py").write_text(text)
    with pytest.raises(StrettoError, match=message) as error:
        load_model("motifs", tmp_path / "mine.py")("x")
    assert "mine.py" in str(error.value)
    assert "\n" not in str(error.value)
