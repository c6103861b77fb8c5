"""ONNX's own node tests, run through tercel.backend.

Each must give the right values, or be refused for a reason that is listed here. A few expect
values that their own graphs do not give: those must match ONNX Runtime, and do not count as passed.
"""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import DEVICE
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from tercel import Error, backend

SUPPORTED_TYPES = {
    getattr(TensorProto, name)
    for name in [
        "BOOL",
        "UINT8",
        "INT8",
        "UINT16",
        "INT16",
        "UINT32",
        "INT32",
        "UINT64",
        "INT64",
        "FLOAT16",
        "BFLOAT16",
        "FLOAT",
        "DOUBLE",
    ]
}
RANDOM_OPERATORS = {"Bernoulli", "RandomUniformLike"}

# What a refusal may name.
NOT_IMPLEMENTED = (
    "DequantizePacked",
    "ImageDecoder",
    "Pack",
    "TfIdfVectorizer",
    "Unpack",
)

DISPUTED = re.compile(
    # Expects log(1 + 1e-8) to be above zero in FP32, from a graph that spells out just that.
    r"logsoftmax_small_log_probability_.*_expanded"
    # Expects the rounding noise of one FP32 algorithm where the answer is zero.
    r"|dft_inverse"
    # Counts what ceil_mode adds as padding, unlike the other tests of ceil_mode and PyTorch.
    r"|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def is_in_scope(case):
    graph = case.model.graph
    return (
        all(v.type.tensor_type.elem_type in SUPPORTED_TYPES for v in [*graph.input, *graph.output])
        and all(n.domain == "" and n.op_type not in RANDOM_OPERATORS for n in nodes_of(graph))
        and not (case.name.startswith("test_training_dropout") and "zero_ratio" not in case.name)
    )


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if is_in_scope(case)]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def difference(got, expected, case):
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"{got.dtype}{got.shape} instead of {expected.dtype}{expected.shape}"
    if "float" not in expected.dtype.name:
        return None if np.array_equal(got, expected) else f"{got} instead of {expected}"
    # ONNX's own runner allows as much for BF16.
    rtol = 2**-6 if expected.dtype.name == "bfloat16" else case.rtol
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    wrong = ~np.isclose(got, expected, rtol=rtol, atol=case.atol, equal_nan=True)
    return f"{got[wrong][:4]} instead of {expected[wrong][:4]}" if wrong.any() else None


def matches_onnx_runtime(got, case):
    session = onnxruntime.InferenceSession(case.model.SerializeToString())
    names = [declared.name for declared in case.model.graph.input]
    [expected] = session.run(None, dict(zip(names, case.data_sets[0][0], strict=True)))
    return np.abs(got - expected).max() <= 1e-5 * np.abs(expected).max()


def outcome(case, fed):
    """Runs a case with its first `fed` inputs fed and the others as weights."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs, outputs = case.data_sets[0]
    for declared, value in zip(model.graph.input[fed:], inputs[fed:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(as_array(value), declared.name))
    del model.graph.input[fed:]

    try:
        got = backend.prepare(model, DEVICE).run(list(map(as_array, inputs[:fed])))
    except Error as error:
        message = str(error)
        is_known = "not supported" in message and any(name in message for name in NOT_IMPLEMENTED)
        return "refused" if is_known else f"failed: {message}"
    for value, expected in zip(got, outputs, strict=True):
        if wrong := difference(value, as_array(expected), case):
            is_disputed = DISPUTED.search(case.name) and matches_onnx_runtime(value, case)
            return "disputed" if is_disputed else wrong
    return "passed"


def check(cases, fed):
    outcomes = [outcome(case, fed) for case in cases]
    faults = [
        f"{case.name}: {found.strip()}"
        for case, found in zip(cases, outcomes, strict=True)
        if found not in ("passed", "refused", "disputed")
    ]
    print(Counter(outcomes))
    assert not faults, "\n".join(faults)
    assert outcomes.count("passed") >= 0.97 * len(cases)


def test_node_tests(cases):
    check(cases, fed=1000)


def test_node_tests_with_constant_weights_and_arguments(cases):
    """Real models state these as constants, and only then is a node lowered to fast kernels."""
    check([case for case in cases if len(case.model.graph.input) > 1], fed=1)
