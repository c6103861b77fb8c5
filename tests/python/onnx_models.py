"""Builds small ONNX models, and runs them with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class Sketch:
    """A graph under construction. `sketch.Relu(x)` adds a node and gives its output's name.

    An input of a node is a name, None for one left out, or data, which becomes a weight.
    """

    def __init__(self, opset=17, seed=0, prefix="t"):
        self.opset = opset
        self.prefix = prefix
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.inputs = [], [], []
        self.feeds = {}

    def values(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def input(self, value, declared=None):
        name = f"{self.prefix}_in{len(self.inputs)}"
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, declared or value.shape))
        self.feeds[name] = value
        return name

    def name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand)
        if array.dtype == np.float64 and not isinstance(operand, np.ndarray):
            array = array.astype(np.float32)
        name = f"{self.prefix}_weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, op_type):
        def add(*operands, outputs=1, **attributes):
            names = [f"{self.prefix}{len(self.nodes)}_{op_type}_{i}" for i in range(outputs)]
            inputs = [self.name_of(operand) for operand in operands]
            self.nodes.append(helper.make_node(op_type, inputs, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def graph(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, declared, self.weights)

    def save(self, path, *outputs):
        versions = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*version) for version in versions.items()]
        onnx.save(helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=9), path)
        return path


def onnx_runtime(path, feeds, mixes_signs=False):
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if mixes_signs:
        # Without VNNI its products of unsigned and signed bytes saturate. An optimiser avoids them.
        options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_same(got, expected, tolerance=1e-4):
    """Compares outputs by name. Types, shapes and integers must be equal."""
    for name, wanted in expected.items():
        assert (got[name].dtype, got[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got[name], wanted, tolerance, tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], wanted, err_msg=name)


def assert_runs_like_onnx_runtime(tercel, sketch, outputs, *flags):
    path = sketch.save(tercel.folder / "model.onnx", *outputs)
    assert_same(tercel.run(path, sketch.feeds, *flags), onnx_runtime(path, sketch.feeds))
    return path
