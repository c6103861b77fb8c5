"""Models from ONNX Runtime's quantiser, in each of its forms, run on integer kernels."""

import numpy as np
import onnx
import pytest
from onnx_models import Sketch, onnx_runtime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

SIGNED, UNSIGNED = QuantType.QInt8, QuantType.QUInt8


def with_float_outputs(path):
    model = onnx.load(path)
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, path)


def network(path):
    """A residual block, a depthwise layer, pools, a concatenation and a classifier."""
    s = Sketch()

    def conv(x, inputs, outputs, kernel=3, groups=1):
        depth = inputs // groups
        weights = (s.values(outputs, depth, kernel, kernel) + 0.1) / (kernel * depth**0.5)
        return s.Conv(x, weights, s.values(outputs) / 4, pads=[kernel // 2] * 4, group=groups)

    x = s.Relu(conv(s.input(s.values(1, 3, 20, 20), ["n", 3, 20, 20]), 3, 16))
    x = s.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = s.Relu(s.Add(conv(s.LeakyRelu(conv(x, 16, 16), alpha=0.1), 16, 16), x))
    x = s.Concat(conv(x, 16, 16, groups=16), conv(x, 16, 16, kernel=1), axis=1)
    features = conv(x, 32, 24)
    scores = s.Gemm(
        s.Flatten(s.GlobalAveragePool(features)), s.values(10, 24), s.values(10), transB=1
    )
    s.save(path, features, scores)
    with_float_outputs(path)
    return s


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


def assert_runs_on_integers(tercel, path, feeds, mixes_signs=False, is_dynamic=False):
    got = tercel.run(path, feeds, "--strict")
    for name, wanted in onnx_runtime(path, feeds, mixes_signs).items():
        # A sum on the border between two steps may round either way.
        assert np.linalg.norm(got[name] - wanted) <= 0.01 * np.linalg.norm(wanted), name
    [report] = tercel.json("bench", path, "--profile", "--duration", 0)
    assert report["host_steps"] == 0
    layers = [step["kernel"] for step in report["profile"] if step["gflop"] > 0]
    assert len(layers) == 7
    if "Vulkan" in report["device"] or (is_dynamic and not report["device"].startswith("CPU")):
        return  # These multiply floats.
    assert sum("integers" in kernel or "int8" in kernel for kernel in layers) == 6, layers


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator], ids=str)
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel", "options"),
    [
        (UNSIGNED, SIGNED, True, {}),
        (UNSIGNED, UNSIGNED, False, {}),
        (SIGNED, SIGNED, False, {}),
        (SIGNED, SIGNED, True, {"ActivationSymmetric": True, "DedicatedQDQPair": True}),
    ],
)
def test_static(tercel, form, activations, weights, per_channel, options):
    feeds = network(tercel.folder / "float.onnx").feeds
    path = tercel.folder / "quantized.onnx"
    quantization.quantize_static(
        tercel.folder / "float.onnx",
        path,
        Samples(feeds),
        quant_format=form,
        activation_type=activations,
        weight_type=weights,
        per_channel=per_channel,
        extra_options=options,
    )
    mixes_signs = form == QuantFormat.QOperator and activations != weights
    assert_runs_on_integers(tercel, path, feeds, mixes_signs)


@pytest.mark.parametrize("weights", [UNSIGNED, SIGNED])
def test_dynamic(tercel, weights):
    feeds = network(tercel.folder / "float.onnx").feeds
    path = tercel.folder / "quantized.onnx"
    quantization.quantize_dynamic(tercel.folder / "float.onnx", path, weight_type=weights)
    assert_runs_on_integers(tercel, path, feeds, is_dynamic=True)


def test_each_picture_of_a_dynamic_model_with_a_baked_batch_has_its_own_grids(tercel):
    s = Sketch()
    x = s.Conv(s.input(s.values(1, 16, 9, 9)), s.values(24, 16, 3, 3) + 0.3, pads=[1] * 4)
    tokens = s.Transpose(s.Reshape(s.Relu(x), np.array([1, 24, 81])), perm=[0, 2, 1])
    s.save(tercel.folder / "float.onnx", s.MatMul(tokens, s.values(24, 10)))
    with_float_outputs(tercel.folder / "float.onnx")
    path = tercel.folder / "quantized.onnx"
    quantization.quantize_dynamic(tercel.folder / "float.onnx", path, weight_type=UNSIGNED)
    [(name, picture)] = s.feeds.items()
    pictures = [picture, picture * 30 + 5, np.abs(picture) / 7]
    [got] = tercel.run(path, {name: np.concatenate(pictures)}, "--strict").values()
    for row, one in zip(got, pictures, strict=True):
        [wanted] = onnx_runtime(path, {name: one}).values()
        assert np.linalg.norm(row - wanted) <= 0.01 * np.linalg.norm(wanted)


@pytest.mark.parametrize("zero", [None, np.uint8(37), np.array([200], np.uint8)], ids=str)
@pytest.mark.parametrize("flags", [[], ["--precision=fp16"]], ids=str)
def test_sums_of_integers_with_a_known_zero_point_are_exact(tercel, zero, flags):
    s = Sketch()
    random = np.random.default_rng(0)
    x, weights = (random.integers(0, 256, n, np.uint8) for n in [(2, 6, 9, 8), (5, 6, 3, 3)])
    sums = s.ConvInteger(s.input(x), weights, zero, np.uint8(101), pads=[1, 0, 1, 2])
    s.save(tercel.folder / "sums.onnx", s.Cast(sums, to=onnx.TensorProto.FLOAT))
    got = tercel.run(tercel.folder / "sums.onnx", s.feeds, "--strict", *flags)
    for name, wanted in onnx_runtime(tercel.folder / "sums.onnx", s.feeds).items():
        np.testing.assert_array_equal(got[name], wanted)


@pytest.mark.parametrize(
    ("input_scale", "weight_scale", "weight_zero", "tolerance"),
    [
        pytest.param(0.01, 0.002, 128, 1e-3, id="ordinary"),
        pytest.param(3, 2, 128, 1e-6, id="too large for halves"),
        pytest.param(1e-6, 1e-6, 128, 1e-6, id="too fine for halves"),
        pytest.param(0.01, 0.002, 10, 1e-5, id="parts that cancel"),
    ],
)
def test_fp16_rounds_only_the_results_that_suit_it(
    tercel, input_scale, weight_scale, weight_zero, tolerance
):
    s = Sketch()
    random = np.random.default_rng(0)
    x, weights = (random.integers(0, 256, n, np.uint8) for n in [(2, 32, 9, 8), (24, 32, 1, 1)])
    y = s.Conv(
        s.DequantizeLinear(s.input(x), np.float32(input_scale), np.uint8(0)),
        s.DequantizeLinear(weights, np.float32(weight_scale), np.uint8(weight_zero)),
    )
    path = tercel.folder / "layer.onnx"
    s.save(path, s.Mul(y, s.input(s.values(2, 24, 9, 8))))
    with_float_outputs(path)
    got = tercel.run(path, s.feeds, "--strict", "--precision", "fp16")
    for name, wanted in onnx_runtime(path, s.feeds).items():
        assert np.linalg.norm(got[name] - wanted) <= tolerance * np.linalg.norm(wanted)


def test_int8_needs_a_calibrated_model(tercel):
    network(tercel.folder / "float.onnx")
    message = tercel.error("build", "float.onnx", "-o", "float.tercel", "--precision", "int8")
    assert "tercel quantize" in message
    assert "made up" in tercel("bench", "float.onnx", "--precision", "int8", "--duration", 0).stderr
