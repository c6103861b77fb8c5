"""Small files that ask for too much, or for what lies outside their folder. See docs/limits.md."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import Sketch, assert_same

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]


def refusal(tercel, path, *flags):
    """The one line that `build` says, within 1 GB."""
    tercel.cap_memory(1000)
    flags = [*flags, "-o", "model.tercel", "--device", "cpu", "--threads", "1"]
    [line] = tercel.error("build", path, *flags).splitlines()
    assert path.name in line
    return line


def save_typed(s, path, output):
    """Loading would work out the type of an untyped output, and so meet each limit twice."""
    model = onnx.load(s.save(path, output))
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    onnx.save(model, path)
    return path


def ones(s, *shape):
    return s.ConstantOfShape(shape, value=helper.make_tensor("", TensorProto.FLOAT, [1], [1]))


def loop(s, x, trips, depth=1):
    """Negates `x` in loops nested `depth` deep."""
    body = Sketch(prefix=f"body{depth}")
    _, going, carried = (body.input(np.array(value)) for value in (0, True, np.float32(0)))
    result = loop(body, carried, trips, depth - 1) if depth > 1 else body.Neg(carried)
    return s.Loop(trips, np.array(True), x, body=body.graph(body.Identity(going), result))


def loop_while_positive(s, x, step):
    body = Sketch(prefix="body")
    *_, carried = (body.input(np.array(value)) for value in (0, True, np.float32(0)))
    going = body.Greater(body.ReduceMax(carried, keepdims=0), np.float32(0))
    return s.Loop(None, np.array(True), x, body=body.graph(going, step(body, carried)))


def recurrent_layers(s, steps, layers=1, direction="forward"):
    x = s.input(s.values(1, 1, 1), [steps, 1, 1])
    shape = (2 if direction == "bidirectional" else 1, 4, 1)
    return s.Sum(
        *(
            s.LSTM(x, s.values(*shape), s.values(*shape), hidden_size=1, direction=direction)
            for _ in range(layers)
        )
    )


def sparse_constant(s, x):
    values, indices = (onnx.numpy_helper.from_array(a) for a in (np.float32([1]), np.int64([0])))
    return s.Add(x, s.Constant(sparse_value=helper.make_sparse_tensor(values, indices, [2**33])))


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda s, x: s.Relu(s.input(s.values(1), [2**31, 2**31, 4])), "2^40 elements"),
        (lambda s, x: s.input(s.values(1), [2**63 - 1, 4]), "2^40 elements"),
        (lambda s, x: s.Tile(x, [2**62]), "limit"),
        (lambda s, x: s.input(s.values(1), [1] * 33), "rank of 33 is past the limit of 32"),
        (lambda s, x: s.Unsqueeze(x, list(range(40))), "past the limit of 32"),
        (lambda s, x: s.Add(x, ones(s, 2**30, 4)), "limit of 2^28"),
        (lambda s, x: s.Range(0, 2**34, 1), "limit of 2^28"),
        (lambda s, x: s.MatMul(ones(s, 3000, 3000), ones(s, 3000, 3000)), "2^34 operations"),
        (lambda s, x: s.Conv(ones(s, 1, 1, 2000, 2000), ones(s, 1, 1, 99, 99)), "2^34 op"),
        (lambda s, x: s.Conv(ones(s, 1, 1, 2000, 2000), ones(s, 1, 1, 99, 16)), "2^34 op"),
        (lambda s, x: s.MaxPool(ones(s, 1, 1, 2000, 2000), kernel_shape=[99, 16]), "2^34 op"),
        (lambda s, x: s.MaxPool(ones(s, 1, 1, 2000, 2000), kernel_shape=[999, 999]), "2^34 op"),
        (lambda s, x: s.Concat(*[ones(s, 2**20)] * 4096, axis=0), "limit of 2^28"),
        (lambda s, x: s.Pad(x, [0, 2**33]), "limit of 2^28"),
        (lambda s, x: s.Det(ones(s, 3000, 3000)), "2^34 operations"),
        (sparse_constant, "limit of 2^28"),
        (lambda s, x: loop(s, np.float32(1), 2**62), "limit of 100000 trips"),
        (lambda s, x: loop(s, np.float32(1), None), "limit of 100000 trips"),
        (lambda s, x: loop(s, ones(s, 1000, 1000), None), "limit of 100000 trips"),
        (lambda s, x: loop(s, np.float32(1), 1000, depth=3), "2^27 operations"),
        (lambda s, x: loop_while_positive(s, ones(s, 999, 999), lambda b, y: b.Abs(y)), "2^27 op"),
        (lambda s, x: recurrent_layers(s, 10**9), "limit of 10000 steps"),
        (lambda s, x: recurrent_layers(s, 9000, layers=20), "limit of 10000 steps"),
        (lambda s, x: recurrent_layers(s, 5001, direction="bidirectional"), "limit of 10000 steps"),
    ],
)
def test_past_a_limit(tercel, build, limit):
    s = Sketch()
    path = save_typed(s, tercel.folder / "model.onnx", build(s, s.input(s.values(4))))
    assert limit in refusal(tercel, path)


@pytest.mark.parametrize(
    "build",
    [
        lambda s, x: loop(s, x, 1000, depth=3),
        lambda s, x: loop_while_positive(s, x, lambda body, y: body.Abs(y)),
    ],
)
def test_trips_are_counted_while_running(tercel, build):
    s = Sketch()
    path = save_typed(s, tercel.folder / "model.onnx", build(s, s.input(np.array(1, np.float32))))
    np.save(tercel.folder / "x.npy", np.array(1, np.float32))
    assert "limit of 100000 trips" in tercel.error("run", path, "-i", "x.npy")


def test_loops_of_constants_within_the_limits(tercel):
    s = Sketch()
    counted = loop(s, np.float32(3), 10_001)
    broken_off = loop_while_positive(s, np.float32(99), lambda body, y: body.Sub(y, np.float32(1)))
    y = s.Sum(s.input(np.float32([10])), counted, broken_off)
    assert_same(tercel.run(s.save(tercel.folder / "model.onnx", y), s.feeds), {y: np.float32([6])})


def test_a_batch_that_needs_too_many_copies_of_a_node(tercel):
    s = Sketch()
    path = s.save(tercel.folder / "model.onnx", s.Det(s.input(s.values(1, 2, 2))))
    assert "limit of 1000000 nodes" in refusal(tercel, path, "--shape", "2000000x2x2")


def function(name, *callees, **attributes):
    names = ["x", *(f"step{i}" for i in range(1, len(callees))), "y"]
    nodes = [
        helper.make_node(callee, [names[i]], [names[i + 1]], domain="local", **attributes)
        for i, callee in enumerate(callees)
    ]
    return helper.make_function("local", name, ["x"], ["y"], nodes, OPSETS)


def doubling(levels, **attributes):
    negate = helper.make_node("Neg", ["x"], ["y"], **attributes)
    last = helper.make_function("local", f"F{levels}", ["x"], ["y"], [negate], OPSETS)
    return [*(function(f"F{i}", f"F{i + 1}", f"F{i + 1}") for i in range(levels)), last]


def save_call(path, functions):
    s = Sketch()
    graph = s.graph(s.F0(s.input(np.float32([1, -2])), domain="local"))
    onnx.save(helper.make_model(graph, opset_imports=OPSETS, functions=functions), path)
    return s


@pytest.mark.parametrize(
    ("functions", "limit"),
    [
        ([function("F0", "F0")], "nested past the limit of 32"),
        ([function("F0", "F1"), function("F1", "F0")], "nested past the limit of 32"),
        ([function(f"F{i}", f"F{i + 1}") for i in range(40)], "nested past the limit of 32"),
        (doubling(30), "limit of 1000000 nodes"),
        (doubling(17, doc_string="long" * 9000), "limit of 1 GiB"),
        ([function("F0", "F1", body=Sketch().graph()), function("F1")], "given a subgraph"),
    ],
)
def test_functions_past_a_limit(tercel, functions, limit):
    save_call(tercel.folder / "model.onnx", functions)
    assert limit in refusal(tercel, tercel.folder / "model.onnx")


def test_functions_within_the_limits(tercel):
    s = save_call(tercel.folder / "model.onnx", doubling(8))
    assert_same(tercel.run("model.onnx", s.feeds), {"t0_F0_0": np.float32([1, -2])})


def field(number, contents):
    """A field of a message, written by hand where protobuf's own limits are in the way."""
    length = bytes(len(contents) >> shift & 127 | 128 for shift in (0, 7, 14, 21)) + b"\0"
    return bytes([number << 3 | 2]) + length + contents


def test_too_many_nodes(tercel):
    path = tercel.folder / "model.onnx"
    path.write_bytes(field(8, b"") + field(7, field(1, field(4, b"Relu")) * 1_000_001))
    assert "limit of 1000000 nodes" in refusal(tercel, path)


def test_subgraphs_nested_too_deep(tercel):
    graph = b""
    for _ in range(2000):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    path = tercel.folder / "model.onnx"
    path.write_bytes(field(8, b"") + field(7, graph))
    assert "nested past the limit of 32" in refusal(tercel, path)


WEIGHTS = np.float32([1, 2, 3, 4])


def save_with_external_data(path, location, **entries):
    s = Sketch()
    y = s.Add(s.input(np.zeros(4, np.float32)), WEIGHTS)
    s.weights[0].ClearField("raw_data")
    s.weights[0].data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        s.weights[0].external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(helper.make_model(s.graph(y), opset_imports=OPSETS).SerializeToString())
    return s.feeds, {y: WEIGHTS}


@pytest.mark.parametrize(
    "location",
    ["../data", "{}/data", "sub/../../data", "link", "up/data", "../model2/data", "link\0x"],
)
def test_external_data_cannot_leave_the_folder(tercel, location):
    path = tercel.folder / "model" / "model.onnx"
    save_with_external_data(path, location.format(tercel.folder))
    (tercel.folder / "model2").mkdir()
    for data in ("data", "model2/data"):
        WEIGHTS.tofile(tercel.folder / data)
    (path.parent / "link").symlink_to("../data")
    (path.parent / "up").symlink_to("..")
    assert "outside the model's folder" in refusal(tercel, path)


@pytest.mark.parametrize("entries", [{"offset": 1}, {"offset": 2**64 - 8}, {"length": 2**64 - 1}])
def test_external_data_cannot_leave_its_file(tercel, entries):
    save_with_external_data(tercel.folder / "model.onnx", "data", **entries)
    WEIGHTS.tofile(tercel.folder / "data")
    assert "too few" in refusal(tercel, tercel.folder / "model.onnx")


def test_external_data_in_hugging_faces_cache(tercel):
    feeds, expected = save_with_external_data(tercel.folder / "blobs" / "1a", "model.onnx_data")
    WEIGHTS.tofile(tercel.folder / "blobs" / "2b")
    snapshot = tercel.folder / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2b")
    assert_same(tercel.run(snapshot / "model.onnx", feeds), expected)
