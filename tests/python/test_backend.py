"""ONNX's backend interface. test_onnx_nodes.py runs the operators through it."""

import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from conftest import DEVICE
from onnx import helper
from onnx_models import Sketch

import tercel
from tercel import backend


def test_a_script_for_onnx_tensorrt(tmp_path):
    sketch = Sketch()
    x = sketch.input(sketch.values(2, 3))
    model = onnx.load(sketch.save(tmp_path / "model.onnx", y := sketch.Relu(x)))
    engine = backend.prepare(model, device=DEVICE.upper(), max_workspace_size=1 << 30)
    value = sketch.feeds[x]
    for inputs in [value, [value], {x: value}]:
        outputs = engine.run(inputs)
        assert outputs[0] is outputs[y]
        np.testing.assert_array_equal(outputs[0], value.clip(0))


def test_one_node():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    [y] = backend.run_node(node, [np.float32([1, 5]), np.float32(2)], DEVICE)
    assert y.tolist() == [1, 2]


def test_what_cannot_run_is_said_beforehand(tmp_path):
    sketch = Sketch()
    model = onnx.load(
        sketch.save(tmp_path / "m.onnx", sketch.Novel(sketch.input(sketch.values(1))))
    )
    assert not backend.is_compatible(model)
    with pytest.raises(tercel.Error, match="Novel"):
        backend.prepare(model)
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA:99")


def test_onnxs_own_runner_takes_it():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = onnx.backend.test.BackendTest(backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(map(tests, ["test_lstm_defaults_cpu", "test_top_k_cpu"])).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (2, [], [], [])
