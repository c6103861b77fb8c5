"""Lists of tensors inside a graph."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import Sketch, assert_runs_like_onnx_runtime, assert_same, onnx_runtime


def body_of(inner, inputs, *outputs):
    declared = [
        [helper.make_empty_tensor_value_info(it) for it in names] for names in (inputs, outputs)
    ]
    return helper.make_graph(inner.nodes, inner.prefix, *declared, inner.weights)


def loop_over(s, pieces, trips):
    """Doubles each piece into a new sequence, and also scans it."""
    inner = Sketch(prefix="inner")
    piece = inner.Mul(inner.SequenceAt(pieces, "trip"), 2.0)
    outputs = [inner.Identity("going"), inner.SequenceInsert("made", piece), inner.Neg(piece)]
    body = body_of(inner, ["trip", "going", "made"], *outputs)
    body.input[0].CopyFrom(helper.make_tensor_value_info("trip", TensorProto.INT64, []))
    body.input[1].CopyFrom(helper.make_tensor_value_info("going", TensorProto.BOOL, []))
    return s.Loop(trips, True, s.SequenceEmpty(), body=body, outputs=2)


def mapped(s, pieces, other):
    inner = Sketch(prefix="mapped")
    body = body_of(inner, ["a", "b", "c"], inner.Add(inner.Mul("a", "b"), "c"))
    for declared in [*body.input, *body.output]:
        declared.type.tensor_type.elem_type = TensorProto.FLOAT
    return s.SequenceMap(pieces, pieces, other, body=body)


def operations(s, x):
    rows = s.SplitToSequence(x, axis=-2, keepdims=0)
    uneven = s.SplitToSequence(x, 4, axis=1)
    changed = s.SequenceErase(s.SequenceInsert(s.SequenceInsert(uneven, x, -1), s.Relu(x)), 0)
    made, scanned = loop_over(s, rows, s.SequenceLength(rows))
    return [
        s.SequenceAt(rows, -1),
        s.ConcatFromSequence(changed, axis=1),
        s.ConcatFromSequence(s.SequenceErase(s.SequenceConstruct(x, x, x)), axis=-1, new_axis=1),
        s.SequenceAt(s.SplitToSequence(x, [1, 0, 5], axis=1), 2),
        s.ConcatFromSequence(made, axis=0, new_axis=1),
        scanned,
        s.ConcatFromSequence(mapped(s, rows, s.input(s.values(6))), axis=0),
    ]


def test_a_sequence_of_fixed_length_leaves_only_kernels(tercel):
    s = Sketch()
    outputs = operations(s, s.input(s.values(3, 6)))
    path = assert_runs_like_onnx_runtime(tercel, s, outputs)
    [report] = tercel.json("bench", path, "--duration", 0.001)
    assert report["host_steps"] == 0
    tercel("convert", path, "-o", "converted.onnx")
    converted = onnx_runtime(tercel.folder / "converted.onnx", s.feeds)
    assert_same(converted, onnx_runtime(path, s.feeds))


def test_a_sequence_may_depend_on_the_data(tercel):
    s = Sketch()
    x = s.Compress(s.input(s.values(4, 6)), s.input(np.bool_([1, 0, 1, 1])), axis=0)
    path = assert_runs_like_onnx_runtime(tercel, s, operations(s, x))
    tercel("build", path, "-o", "model.tercel")
    assert_same(tercel.run("model.tercel", s.feeds), onnx_runtime(path, s.feeds))


def test_a_loop_of_no_trips_gives_an_empty_tensor(tercel):
    s = Sketch()
    made, _ = loop_over(s, s.SplitToSequence(s.input(s.values(2, 3))), s.input(np.array(0)))
    y = s.ConcatFromSequence(made, axis=0)
    assert tercel.run(s.save(tercel.folder / "model.onnx", y), s.feeds)[y].size == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda s, x: s.SequenceAt(s.SplitToSequence(x), 2), "no position 2 in a sequence of 2"),
        (lambda s, x: s.SequenceAt(x, 0), "needs a sequence"),
        (lambda s, x: s.SplitToSequence(x), "not supported as outputs"),
    ],
)
def test_misuse_is_one_clear_error(tercel, make, message):
    s = Sketch()
    path = s.save(tercel.folder / "model.onnx", make(s, s.input(s.values(2, 3))))
    assert message in tercel.error("check", path)
