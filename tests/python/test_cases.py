"""Awkward exports with their right answers, from the folder `cases` beside TERCEL_TEST_DATA."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import onnx_runtime

DATA = os.environ.get("TERCEL_TEST_DATA")
CASES = sorted(Path(DATA).resolve().parent.glob("cases/*/case.json")) if DATA else []


def cases_with(key):
    folders = [path.parent for path in CASES if key in json.loads(path.read_text())]
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


def load(folder):
    case = json.loads((folder / "case.json").read_text())
    return case, {name: np.load(folder / file) for name, file in case["inputs"].items()}


def assert_expected(folder, case, got):
    for name, file in case["outputs"].items():
        expected = np.load(folder / file)
        assert (got[name].dtype, got[name].shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(got[name], expected, case["rtol"], case["atol"])
        else:
            np.testing.assert_array_equal(got[name], expected)


@cases_with("outputs")
def test_runs(tercel, folder):
    case, inputs = load(folder)
    assert_expected(folder, case, tercel.run(folder / "model.onnx", inputs))


@cases_with("outputs")
def test_converts_to_valid_onnx(tercel, folder):
    case, inputs = load(folder)
    converted = tercel.folder / "converted.onnx"
    tercel("convert", folder / "model.onnx", "-o", converted)
    onnx.checker.check_model(converted, full_check=True)
    has_plugin = any(node.domain in ("TRT", "mmdeploy") for node in onnx.load(converted).graph.node)
    run = tercel.run if has_plugin else onnx_runtime
    assert_expected(folder, case, run(converted, inputs))


@cases_with("error_mentions")
def test_is_refused(tercel, folder):
    case, _ = load(folder)
    feeds = [f"--input={name}={folder / file}" for name, file in case["inputs"].items()]
    message = tercel.error("run", folder / "model.onnx", *feeds)
    assert len(message.splitlines()) == 1
    for word in case["error_mentions"]:
        assert word.lower() in message.lower()
