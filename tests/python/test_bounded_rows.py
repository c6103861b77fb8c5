"""What follows a NonZero or a suppression runs on kernels, with spare rows, at any real size."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import Sketch, assert_same, onnx_runtime

COUNT = 40
EVERY_BOX = np.iinfo(np.int64).max


def where(s, flags):
    return s.Squeeze(s.Transpose(s.NonZero(flags)), [1])


def masked(s, x, flags):
    return s.GatherND(x, s.Transpose(s.NonZero(flags)))


def size(s, x):
    return s.Unsqueeze(s.Gather(s.Shape(x), 0), [0])


def filled(s, shape, value):
    return s.ConstantOfShape(shape, value=helper.make_tensor("value", 1, [1], [value]))


def batched_nms(s, boxes, scores, classes):
    """As torchvision's is exported."""
    empty, full = Sketch(prefix=f"{boxes}_empty"), Sketch(prefix=f"{boxes}_full")
    apart = full.Mul(classes, full.Add(full.ReduceMax(boxes, keepdims=0), 1.0))
    moved = full.Unsqueeze(full.Add(boxes, full.Unsqueeze(apart, [1])), [0])
    kept = full.NonMaxSuppression(moved, full.Unsqueeze(scores, [0, 1]), [EVERY_BOX], [0.4])
    return s.If(
        s.Equal(s.ReduceProd(s.Shape(boxes), keepdims=0), 0),
        then_branch=empty.graph(empty.Identity(np.zeros(0, np.int64))),
        else_branch=full.graph(full.Squeeze(full.Gather(kept, [2], axis=1), [1])),
    )


def one_stage(s, boxes, scores):
    lists = []
    for kind in range(3):
        own = s.Mul(scores, 1 - kind / 7)
        passes = s.Greater(own, 0.1 * kind)
        own = masked(s, own, passes)
        least = s.ReduceMin(s.Concat([12], size(s, own), axis=0))
        best, order = s.TopK(own, least, outputs=2)
        chosen = s.Gather(masked(s, boxes, passes), order)
        lists.append((chosen, best, filled(s, s.Shape(best), kind)))
    columns = [s.Concat(*parts, axis=0) for parts in zip(*lists, strict=True)]
    kept = s.Slice(batched_nms(s, *columns), [0], [9], [0])
    return [s.Gather(column, kept) for column in columns]


def two_stages(s, boxes, scores):
    passing = where(s, s.Greater(scores, 0.0))
    boxes, scores = s.Gather(boxes, passing), s.Gather(scores, passing)
    kept = batched_nms(s, boxes, scores, filled(s, s.Shape(scores), 0))
    regions = s.Gather(boxes, s.Slice(kept, [0], [16], [0]))
    pooled = filled(s, s.Concat(size(s, regions), [8, 2, 2], axis=0), 0)
    is_left = s.Less(s.Gather(regions, 0, axis=1), 4.0)
    for flags in (is_left, s.Not(is_left)):
        own = where(s, flags)
        images = s.Cast(filled(s, s.Shape(own), 0), to=7)
        options = {"output_height": 2, "output_width": 2, "sampling_ratio": 2}
        features = s.input(s.values(1, 8, 14, 14))
        part = s.RoiAlign(features, s.Gather(regions, own), images, **options)
        places = s.Expand(s.Reshape(own, [-1, 1, 1, 1]), s.Shape(part))
        pooled = s.ScatterElements(pooled, places, part)
    classes = s.Softmax(s.Gemm(s.Flatten(pooled), s.values(3, 32), s.values(3), transB=1))
    labels = s.Expand(np.arange(3), s.Shape(classes))
    found = where(s, s.Greater(s.Reshape(classes, [-1]), 0.3))
    return [regions, classes, s.Gather(s.Reshape(labels, [-1]), found)]


def suppression_by_class(s, boxes, scores):
    classes = s.Mul(s.Reshape(scores, [2, 1, -1]), np.float32([[1], [0.5], [-1]]))
    boxes = s.Reshape(boxes, [2, -1, 4])
    selected = s.NonMaxSuppression(boxes, classes, [4], [0.3], [0.2], center_point_box=1)
    return [selected, s.GatherND(classes, selected)]


def coordinates(s, boxes, scores):
    flags = s.Greater(s.Mul(boxes, s.Unsqueeze(scores, [1])), 1.0)
    values = masked(s, boxes, flags)
    total = s.ReduceSum(values, keepdims=0)
    return [s.NonZero(flags), s.Slice(values, [0], [5]), total, s.Shape(values)]


def positions_among_the_kept(s, boxes, scores):
    kept = masked(s, scores, s.Greater(scores, 0.0))
    return [where(s, s.Greater(kept, 0.5)), s.Range(0, s.Gather(s.Shape(kept), 0), 1)]


def detectron2(s, boxes, scores):
    regions = s.Slice(masked(s, boxes, s.Greater(scores, 0.0)), [0], [16], [0])
    pooled = filled(s, s.Concat(size(s, regions), [8, 2, 2], axis=0), 0)
    is_left = s.Less(s.Gather(regions, 0, axis=1), 4.0)
    for flags in (is_left, s.Not(is_left)):
        own = where(s, flags)
        images = s.Cast(filled(s, s.Shape(own), 0), to=7)
        features = s.input(s.values(1, 8, 14, 14))
        part = s.RoiAlign(features, s.Gather(regions, own), images, output_height=2, output_width=2)
        pooled = s.ScatterND(pooled, s.Unsqueeze(own, [-1]), part)
    classes = s.MatMul(s.Flatten(pooled), s.values(32, 3))
    moved = s.Add(s.MatMul(s.Flatten(pooled), s.values(32, 12)), s.Tile(regions, [1, 3]))
    moved = s.Reshape(s.Abs(s.Reshape(moved, [-1, 4])), [-1, 3, 4])
    passes = s.Greater(classes, 0.0)
    labels = s.Cast(s.Gather(s.Transpose(s.NonZero(passes)), 1, axis=1), to=1)
    columns = masked(s, moved, passes), masked(s, classes, passes), labels
    kept = batched_nms(s, *columns)
    return [s.Gather(column, kept) for column in columns]


def mmdeploy(s, boxes, scores):
    """Its second stage, which suppresses among what the first has left."""
    passes = s.Greater(scores, 0.0)
    classes = s.Unsqueeze(s.Mul(masked(s, scores, passes), np.float32([[1], [0.6], [0.3]])), [0])
    boxes = masked(s, boxes, passes)
    selected = s.NonMaxSuppression(s.Unsqueeze(boxes, [0]), classes, [5], [0.4], [0.1])
    labels, numbers = (s.Gather(selected, column, axis=1) for column in (1, 2))
    places = s.Add(numbers, s.Mul(labels, s.Gather(s.Shape(classes), [2])))
    found = s.Concat(s.Gather(boxes, numbers), s.Gather(s.Flatten(classes, axis=3), places), axis=1)
    found = s.Concat(found, np.zeros((1, 5), np.float32), axis=0)
    count = size(s, found)
    _, best = s.TopK(s.Gather(found, 4, axis=1), s.Where(s.Less(8, count), 8, count), outputs=2)
    return [s.Gather(found, s.Add(best, s.Mul(count, 0)))]


def lists_of_a_fixed_length(s, boxes, scores):
    """As Ultralytics and TensorFlow make them, from a suppression as dynamo exports it."""
    passes = s.Greater(scores, 0.0)
    boxes, scores = s.Compress(boxes, passes, axis=0), s.Compress(scores, passes)
    lists = s.Unsqueeze(boxes, [0]), s.Unsqueeze(scores, [0, 1])
    kept = s.Reshape(s.Slice(s.NonMaxSuppression(*lists, [EVERY_BOX], [0.4]), [2], [3], [1]), [-1])
    found = s.Gather(boxes, s.Slice(kept, [0], [6]))
    spare = s.Sub(9, size(s, found))
    padded = s.Pad(found, s.Concat([0, 0], spare, [0], axis=0), -1.0)
    joined = s.Concat(found, filled(s, s.Concat(spare, [4], axis=0), 2), axis=0)
    first = s.Slice(scores, [0], s.Min(size(s, scores), [7]))
    return [s.CumSum(s.Add(padded, joined), 0), first]


def points(s, boxes, scores):
    own = where(s, s.Greater(scores, 0.0))
    grid = s.Reshape(s.Sin(s.Gather(boxes, own)), [1, 1, -1, 2])
    places = s.Unsqueeze(s.Sub(-1, own), [1])
    marked = s.ScatterND(scores, places, s.Neg(s.Gather(scores, own)))
    return [s.GridSample(s.input(s.values(1, 8, 5, 5)), grid), marked]


def pieces_for_each_image(s, boxes, scores):
    passes = s.Greater(scores, 0.0)
    counts = s.ReduceSum(s.Reshape(s.Cast(passes, to=7), [4, -1]), [1], keepdims=0)
    pieces = s.SplitToSequence(s.Sigmoid(masked(s, boxes, passes)), counts)
    return [s.Neg(s.SequenceAt(pieces, position)) for position in (0, 2, -1)]


def mixing_rows(s, boxes, scores):
    kept = masked(s, boxes, s.Greater(scores, 0.0))
    mixed = [s.CumSum(kept, 0), s.Softmax(kept, axis=0), s.Slice(kept, [-2], [EVERY_BOX])]
    return [*mixed, s.MatMul(s.Transpose(kept), kept), s.Pad(kept, [1, 0, 0, 0])]


@pytest.mark.parametrize(
    ("build", "is_all_on_kernels"),
    [
        (one_stage, True),
        (two_stages, True),
        (suppression_by_class, True),
        (coordinates, True),
        (positions_among_the_kept, True),
        (detectron2, True),
        (mmdeploy, True),
        (lists_of_a_fixed_length, True),
        (points, True),
        (pieces_for_each_image, True),
        (mixing_rows, False),
    ],
)
def test_any_number_of_rows(tercel, build, is_all_on_kernels):
    s = Sketch()
    corners = 4 + 4 * s.values(COUNT, 2)
    boxes = s.input(np.hstack([corners, corners + 4 + s.values(COUNT, 2)]))
    scores = s.input(s.values(COUNT))
    path = s.save(tercel.folder / "model.onnx", *build(s, boxes, scores))
    for shift in (0, -0.9, -2, 2):
        feeds = s.feeds | {scores: s.values(COUNT) + shift}
        got = tercel.run(path, feeds, *(["--strict"] if is_all_on_kernels else []))
        assert_same(got, onnx_runtime(path, feeds))


def test_an_index_past_the_real_rows_is_an_error(tercel):
    s = Sketch()
    x, wanted = s.input(np.float32([1, -1, 2, 3, -1, 4])), s.input(np.int64([0, -1, 9]))
    kept = s.Slice(masked(s, x, s.Greater(x, 0.0)), [0], [5])
    path = s.save(
        tercel.folder / "model.onnx", s.Gather(kept, masked(s, wanted, s.Less(wanted, 9)))
    )
    assert_same(tercel.run(path, s.feeds, "--strict"), onnx_runtime(path, s.feeds))
    for name, array in (s.feeds | {wanted: np.int64([0, 4, 9])}).items():
        np.save(tercel.folder / f"{name}.npy", array)
    assert "outside" in tercel.error(
        "run", path, *(part for n in s.feeds for part in ("-i", f"{n}={n}.npy"))
    )


@pytest.mark.parametrize("sizes", [[1, 1], [2, 2], [4, -1]])
def test_pieces_that_do_not_add_up_are_an_error(tercel, sizes):
    s = Sketch()
    scores = s.input(np.float32([1, -1, 2, 3]))
    kept = masked(s, scores, s.Greater(scores, 0.0))
    pieces = s.SplitToSequence(kept, s.input(np.int64(sizes)))
    model = s.save(tercel.folder / "model.onnx", s.SequenceAt(pieces, 0))
    for name, array in s.feeds.items():
        np.save(tercel.folder / f"{name}.npy", array)
    message = tercel.error("run", model, *(f"--input={name}={name}.npy" for name in s.feeds))
    assert "SplitToSequence" in message
