"""The bodies of If, Loop and Scan run on kernels, for any number of trips."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import Sketch, assert_same, onnx_runtime

HEIGHT, WIDTH = 40, 150
END = np.iinfo(np.int64).max


def check(tercel, s, outputs, *changes, strict=True):
    """Compares with ONNX Runtime, once for each change to the inputs."""
    path = s.save(tercel.folder / "model.onnx", *outputs)
    for change in changes or [{}]:
        feeds = s.feeds | change
        assert_same(tercel.run(path, feeds, *["--strict"] * strict), onnx_runtime(path, feeds))
    return path


def loop_body(*carried, prefix="body"):
    """A sketch, and its inputs: the trip, the condition and what is carried."""
    body = Sketch(prefix=prefix)
    inputs = [body.input(np.asarray(value)) for value in (0, True, *carried)]
    for declared in body.inputs[2:]:
        declared.type.tensor_type.ClearField("shape")
    return body, *inputs


def sizes(s, *parts):
    return s.Concat(*(s.Reshape(part, [-1]) for part in parts), axis=0)


def zeros(s, *shape):
    return s.ConstantOfShape(sizes(s, *shape), value=helper.make_tensor("", 1, [1], [0]))


def detections(s):
    """Up to 12 boxes that stand partly outside the picture, a layer's map for each, their number,
    and inputs that leave none, a few or all."""
    corners = s.values(20, 2) * [WIDTH / 2, HEIGHT / 2] + [WIDTH / 2 - 5, HEIGHT / 2 - 5]
    ends = np.maximum(corners + (s.values(20, 2) + 1) * [100, 20], 0) + 1
    scores = s.input(s.values(20))
    kept = s.Slice(s.Squeeze(s.NonZero(s.Greater(scores, 0.0)), [0]), [0], [12])
    boxes = s.Gather(s.input(np.hstack([corners, ends]).astype(np.float32)), kept)
    maps = s.Conv(s.Gather(s.input(s.values(20, 4, 9, 9)), kept), s.values(3, 4, 3, 3))
    changes = [{scores: s.feeds[scores] + shift} for shift in (-2, -0.5, 2)]
    return boxes, maps, s.Gather(s.Shape(boxes), 0), changes


def test_masks_are_pasted_as_torchvision_exports_it(tercel):
    s = Sketch()
    boxes, maps, count, changes = detections(s)
    maps, boxes = s.Pad(s.Sigmoid(maps), [0, 0, 1, 1] * 2), s.Cast(boxes, to=7)
    b, trip, going, pasted = loop_body(np.float32(0))
    box = b.Gather(boxes, trip)
    left, top, right, bottom = (b.Gather(box, [i]) for i in range(4))
    right, bottom = b.Add(right, 1), b.Add(bottom, 1)
    size = sizes(b, 1, 1, b.Sub(bottom, top), b.Sub(right, left))
    mask = b.Unsqueeze(b.Gather(b.Gather(maps, trip), 0), [0, 1])
    mask = b.Gather(b.Gather(b.Resize(mask, None, None, size, mode="linear"), 0), 0)
    for axis, (start, end, length) in enumerate([(top, bottom, HEIGHT), (left, right, WIDTH)]):
        first, last = b.Max(start, [0]), b.Min(end, [length])
        mask = b.Slice(mask, b.Sub(first, start), b.Sub(last, start), [axis])
        across = b.Gather(b.Shape(mask), 1 - axis)
        margins = [zeros(b, *[n, across][:: 1 - 2 * axis]) for n in (first, b.Sub([length], last))]
        mask = b.Slice(b.Concat(margins[0], mask, margins[1], axis=axis), [0], [length], [axis])
    body = b.graph(b.Identity(going), b.Concat(pasted, b.Unsqueeze(mask, [0]), axis=0))
    masks = s.Loop(count, True, np.zeros((0, HEIGHT, WIDTH), np.float32), body=body)
    check(tercel, s, [s.Unsqueeze(masks, [1])], *changes)


def test_keypoints_are_found_as_torchvision_exports_it(tercel):
    s = Sketch()
    boxes, maps, count, changes = detections(s)
    extents = s.Ceil(s.Sub(s.Gather(boxes, [3, 2], axis=1), s.Gather(boxes, [1, 0], axis=1)))
    b, trip, going, places, peaks = loop_body(np.float32(0), np.float32(0))
    size = sizes(b, 3, 1, b.Cast(b.Gather(extents, trip), to=7))
    heat = b.Resize(b.Unsqueeze(b.Gather(maps, trip), [1]), None, None, size, mode="cubic")
    heat = b.Gather(b.Slice(heat, [0], [END], [0]), 0, axis=1)
    best, width = b.ArgMax(b.Reshape(heat, [3, -1]), axis=1, keepdims=0), b.Gather(b.Shape(heat), 2)
    x, y = b.Mod(best, width), b.Div(best, width)
    peak = b.Gather(b.Reshape(b.Gather(b.Gather(heat, y, axis=1), x, axis=2), [-1]), [0, 13, 26])
    place = b.Reshape(b.Cast(b.Concat(x, y, axis=0), to=1), [1, 2, 3])
    peaks = b.Concat(b.Cast(peaks, to=1), b.Unsqueeze(peak, [0]), axis=0)
    body = b.graph(b.Identity(going), b.Concat(places, place, axis=0), peaks)
    nothing = [np.zeros(shape, np.float32) for shape in [(0, 2, 3), (0, 3)]]
    places, peaks = s.Loop(count, True, *nothing, body=body, outputs=2)
    left = s.Reshape(s.Gather(boxes, 0, axis=1), [-1, 1, 1])
    check(tercel, s, [s.Add(s.Transpose(places, perm=[0, 2, 1]), left), peaks], *changes)


@pytest.mark.parametrize(
    ("mode", "coordinates", "rounding"),
    [
        ("linear", "align_corners", "floor"),
        ("linear", "asymmetric", "floor"),
        ("cubic", "pytorch_half_pixel", "floor"),
        ("nearest", "asymmetric", "floor"),
        ("nearest", "asymmetric", "ceil"),
        ("nearest", "half_pixel", "round_prefer_floor"),
        ("nearest", "half_pixel", "round_prefer_ceil"),
    ],
)
def test_a_crop_of_any_size_is_resized(tercel, mode, coordinates, rounding):
    s = Sketch()
    starts, ends = s.input(np.int64([3, 1])), s.input(np.int64([19, 9]))
    crop = s.Slice(s.input(s.values(1, 2, 20, 20)), starts, ends, [2, 3])
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    outputs = [
        s.Resize(crop, None, None, [1, 2, *size], mode=mode, **options)
        for size in [(8, 16), (4, 32)]
    ]
    check(tercel, s, outputs, {}, {starts: np.int64([-2, -99]), ends: np.int64([99, -15])})


def test_sizes_that_do_not_fit_are_an_error(tercel):
    s = Sketch()
    crop = s.Slice(s.input(s.values(5, 9)), [0], s.input(np.int64([4])), [1])
    path = check(tercel, s, [s.Concat(np.zeros((2, 4), np.float32), crop, axis=0)])
    np.save(tercel.folder / "input1.npy", np.int64([5]))
    feeds = [word for i, name in enumerate(s.feeds) for word in ("-i", f"{name}=input{i}.npy")]
    assert "Concat" in tercel.error("run", path, *feeds)


@pytest.mark.parametrize("trips", [3, 300, None])
def test_a_recurrence_of_layers(tercel, trips):
    s = Sketch()
    x, count = s.input(s.values(1, 8, 6, 6)), s.input(np.array(5))
    b, _, going, state, same = loop_body(np.float32(0), np.float32(0))
    state = b.Tanh(b.Add(b.Conv(state, b.values(8, 8, 3, 3) / 20, pads=[1] * 4), same))
    body = b.graph(b.Identity(going), state, b.Identity(same), b.ReduceMax(state, keepdims=0))
    last, same, peaks = s.Loop(trips or count, True, s.Neg(x), x, body=body, outputs=3)
    outputs = [s.Mul(last, same), s.Neg(peaks) if trips else peaks]
    path = check(tercel, s, outputs)
    plan = tercel("inspect", path, "--stage", "plan", "--device", "cpu").stdout
    assert ("the host" in plan) == (trips != 3)


def test_a_loop_that_ends_by_what_it_computes(tercel):
    s = Sketch()
    x = s.input(np.float32([40, 3]))
    b, _, _, one, other = loop_body(np.float32(0), np.float32(0))
    body = b.graph(
        b.Greater(b.ReduceMax(one, keepdims=0), 1.0), b.Mul(other, 0.5), b.Identity(one), b.Neg(one)
    )
    *last, each = s.Loop(
        10, s.Greater(s.Gather(x, 0), 0.0), x, s.Sqrt(s.Abs(x)), body=body, outputs=3
    )
    changes = [{x: np.float32([first, 0.1])} for first in (0.5, 4, 1e6)]
    check(tercel, s, [*last, s.Abs(each), s.ReduceSum(each, keepdims=0)], *changes)


def test_tensorflows_map_over_images_is_unrolled(tercel):
    s = Sketch()
    x = s.input(s.values(3, 10))
    b, _, _, index, images = loop_body(0, np.float32(0))
    image, after = b.Gather(images, index), b.Add(index, 1)
    total = b.ReduceSum(b.GatherND(image, b.Transpose(b.NonZero(b.Greater(image, 0.0)))))
    body = b.graph(b.Less(after, 3), after, b.Identity(images), total)
    *_, totals = s.Loop(END, True, 0, x, body=body, outputs=3)
    check(tercel, s, [s.Neg(totals)])


@pytest.mark.parametrize("length", [4, 300])
def test_scan_in_any_direction_and_along_any_axis(tercel, length):
    s, b = Sketch(), Sketch(prefix="body")
    state, one, other = (b.input(np.zeros(3, np.float32)) for _ in range(3))
    state = b.Tanh(b.Add(b.Mul(state, one), other))
    inputs = [s.input(s.values(*shape)) for shape in [(3,), (3, length), (length, 3)]]
    outputs = s.Scan(
        *inputs,
        body=b.graph(state, b.Neg(state), b.Abs(state)),
        num_scan_inputs=2,
        scan_input_axes=[1, 0],
        scan_input_directions=[0, 1],
        scan_output_axes=[0, -1],
        scan_output_directions=[1, 0],
        outputs=3,
    )
    path = check(tercel, s, [s.Neg(output) for output in outputs])
    assert "layers are within" in tercel("check", path).stdout


def test_a_list_that_is_stacked(tercel):
    s = Sketch()
    _, maps, count, changes = detections(s)
    b, trip, going, items, total = loop_body(np.float32(0), np.float32(0))
    b.inputs[2] = helper.make_tensor_sequence_value_info(items, 1, None)
    total = b.Add(total, b.Gather(maps, trip))
    body = b.graph(b.Identity(going), b.SequenceInsert(items, b.Neg(total)), total)
    start = np.zeros((3, 7, 7), np.float32)
    items, total = s.Loop(count, True, s.SequenceEmpty(), start, body=body, outputs=2)
    stacked = s.ConcatFromSequence(items, axis=0, new_axis=1)
    check(tercel, s, [s.GlobalMaxPool(stacked), total], *changes[1:])


def test_only_the_branch_that_is_taken_runs(tercel):
    s, inside, outside = Sketch(), Sketch(prefix="inside"), Sketch(prefix="outside")
    x, index = s.input(s.values(4, 8)), s.input(np.array(2))
    row = inside.MatMul(inside.Gather(x, index), inside.values(8, 8))
    y = s.If(
        s.Less(index, 4),
        then_branch=inside.graph(row),
        else_branch=outside.graph(outside.Gather(x, 0)),
    )
    check(tercel, s, [s.Softmax(s.Reshape(y, s.Shape(y)))], {}, {index: np.array(4)})


def test_a_head_that_is_skipped_without_detections(tercel):
    s, none, some = Sketch(), Sketch(prefix="none"), Sketch(prefix="some")
    boxes, maps, count, changes = detections(s)
    means, boxes = s.If(
        s.Equal(count, 0),
        then_branch=none.graph(zeros(none, 0, 3), zeros(none, 0, 4)),
        else_branch=some.graph(some.Flatten(some.GlobalAveragePool(maps)), some.Neg(boxes)),
        outputs=2,
    )
    check(tercel, s, [s.Concat(s.Relu(means), boxes, axis=1)], *changes)


def test_a_heavy_head_runs_in_chunks(tercel):
    s = Sketch()
    scores = s.input(s.values(30))
    kept = s.Slice(s.Squeeze(s.NonZero(s.Greater(scores, 0.0)), [0]), [0], [23])
    x = s.Gather(s.input(s.values(30, 32, 32, 32)), kept)
    x = s.Relu(s.Conv(x, s.values(32, 32, 3, 3) / 17, pads=[1] * 4))
    outputs = [
        s.GlobalMaxPool(x),
        s.Mul(
            s.Flatten(s.MaxPool(x, kernel_shape=[30, 30])), s.Unsqueeze(s.Gather(scores, kept), [1])
        ),
    ]
    path = check(tercel, s, outputs, *({scores: s.feeds[scores] + n} for n in (-2, -0.5, 2)))
    assert "= Loop" in tercel("inspect", path, "--stage", "plan", "--device", "cpu").stdout


def test_a_value_that_changes_its_shape_is_left_to_the_reference(tercel):
    s = Sketch()
    b, _, going, x = loop_body(np.float32(0))
    body = b.graph(b.Identity(going), b.Concat(x, b.Neg(x), axis=0))
    y = s.Loop(s.input(np.array(3)), True, s.input(s.values(2)), body=body)
    check(tercel, s, [y], strict=False)
