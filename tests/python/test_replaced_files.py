"""A model that is written over while it runs gives its old answers or an error, and no others."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_models import Sketch

SMALL, LARGE = 64, 2200  # Sides of weights that are copied, and of weights that stay mapped.


def save_scaler(tercel, name, side, factor, kind):
    """The model's file, and the one that holds its weights."""
    s = Sketch()
    x = s.input(np.ones((1, side), np.float32))
    path = s.save(tercel.folder / f"{name}.onnx", s.MatMul(x, np.eye(side, dtype="f") * factor))
    if kind == "external":
        onnx.save(onnx.load(path), path, save_as_external_data=True, location=f"{name}.data")
        return path, path.with_suffix(".data")
    if kind == "engine":
        tercel("build", path, "-o", path.with_suffix(".tercel"))
        path = path.with_suffix(".tercel")
    return path, path


@pytest.mark.parametrize("kind", ["onnx", "external", "engine"])
@pytest.mark.parametrize("side", [SMALL, LARGE])
def test_copying_over_a_model_in_use(tercel, kind, side):
    import tercel as package

    old, old_weights = save_scaler(tercel, "old", side, 2, kind)
    _, new_weights = save_scaler(tercel, "new", side, 3, kind)
    engine = package.load(old, device=tercel.device)
    assert (engine(np.ones((1, side), np.float32)) == 2).all()
    shutil.copyfile(new_weights, old_weights)
    for batch in (1, 2):  # The second is compiled from the file as it is now.
        if side == SMALL:
            assert (engine(np.ones((batch, side), np.float32)) == 2).all()
            continue
        with pytest.raises(package.Error, match="was written to"):
            engine(np.ones((batch, side), np.float32))
    if side == LARGE:
        with pytest.raises(package.Error, match="was written to"):
            engine.save(tercel.folder / "saved.tercel")
        assert not (tercel.folder / "saved.tercel").exists()


def test_renaming_over_a_model_in_use_changes_nothing(tercel):
    import tercel as package

    old, _ = save_scaler(tercel, "old", LARGE, 2, "onnx")
    new, _ = save_scaler(tercel, "new", LARGE, 3, "onnx")
    engine = package.load(old, device=tercel.device)
    new.replace(old)
    assert (engine(np.ones((1, LARGE), np.float32)) == 2).all()


def test_a_model_that_is_cut_short_kills_no_process(tercel):
    model, _ = save_scaler(tercel, "old", LARGE, 2, "onnx")
    script = f"""
import os, numpy, tercel
engine = tercel.load({str(model)!r}, device="cpu")
os.truncate({str(model)!r}, 0)
try:
    engine(numpy.ones((1, {LARGE}), "f"))
except tercel.Error as error:
    print(error)
"""
    assert "was written to" in subprocess.check_output([sys.executable, "-c", script], text=True)
