"""Floats of up to 8 bits and integers of under 8, against the types of ONNX's own package."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import Sketch, assert_same, onnx_runtime

FLOATS = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT4E2M1"]
INTEGERS = ["INT4", "UINT4", "INT2", "UINT2"]


def every_value(name):
    bits = int(name.lstrip("FLOATUIN")[0])
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


@pytest.mark.parametrize("name", [*FLOATS, *INTEGERS, "FLOAT8E8M0"])
def test_every_value_is_read_and_kept_by_an_engine_file(tercel, name):
    s = Sketch(25)
    values = every_value(name)[1:]  # So that the last byte is not full.
    y = s.Mul(s.input(np.float32([1])), s.Cast(values, to=TensorProto.FLOAT))
    tercel("build", s.save(tercel.folder / "model.onnx", y), "-o", "model.tercel")
    assert_same(tercel.run("model.tercel", s.feeds), {y: values.astype(np.float32)}, 1e-37)


@pytest.mark.parametrize("name", FLOATS)
def test_floats_round_to_even_and_saturate(tercel, name):
    narrow = every_value(name)
    exact = np.unique(narrow.astype(np.float32))
    exact = exact[np.isfinite(exact)]
    ties = (exact[1:] + exact[:-1]) / 2
    x = np.float32([*exact, *ties, *ties * 1.0001, *ties * 0.9999, 1e6, -1e6, exact[-1] * 1.2])
    s = Sketch(23)
    wanted = {}
    for source in (s.input(x), x):
        for saturate in (0, 1):
            y = s.Cast(s.Cast(source, to=getattr(TensorProto, name), saturate=saturate), to=1)
            bounded = x.clip(exact[0], exact[-1]) if saturate else x
            wanted[y] = bounded.astype(narrow.dtype).astype(np.float32)
    assert_same(tercel.run(s.save(tercel.folder / "model.onnx", *wanted), s.feeds), wanted, 0)


@pytest.mark.parametrize("name", ["INT4", "UINT4", "FLOAT8E5M2"])
def test_scales_for_each_tensor_channel_and_block(tercel, name):
    s = Sketch(21)
    x, weights = s.input(9 * s.values(3, 10)), 9 * s.values(10, 4)
    dtype = every_value(name).dtype
    outputs = []
    for shape, keys in [((), {}), ((4,), {"axis": 1}), ((3, 4), {"axis": 0, "block_size": 4})]:
        if name.startswith("FLOAT") and "block_size" in keys:
            continue
        zeros = s.random.integers(0, 1 if name.startswith("FLOAT") else 4, shape).astype(dtype)
        grid = [np.float32(s.random.uniform(0.5, 1, shape)), np.asarray(zeros)]
        for source in (weights, s.input(weights)):
            steps = s.QuantizeLinear(source, *grid, **keys)
            outputs.append(s.MatMul(x, s.DequantizeLinear(steps, *grid, **keys)))
    path = s.save(tercel.folder / "model.onnx", *outputs)
    wanted = onnx_runtime(path, s.feeds)
    assert_same(tercel.run(path, s.feeds), wanted)
    assert tercel.json("bench", path, "--duration", 0.001)[0]["host_steps"] == 0 or "INT" in name
    tercel("convert", path, "-o", "converted.onnx")
    onnx.checker.check_model(tercel.folder / "converted.onnx", full_check=True)
    assert_same(onnx_runtime(tercel.folder / "converted.onnx", s.feeds), wanted)


def test_tensorrts_own_fp8_nodes(tercel):
    s = Sketch()
    x = 300 * s.values(50)
    steps = s.TRT_FP8QuantizeLinear(s.input(x), 0.5, domain="trt")
    y = s.TRT_FP8DequantizeLinear(steps, 0.5, domain="trt")
    wanted = (2 * x).clip(-448, 448).astype(every_value(FLOATS[0]).dtype).astype(np.float32) / 2
    assert_same(tercel.run(s.save(tercel.folder / "model.onnx", y), s.feeds), {y: wanted}, 0)
