"""Operators with seeded, odd attributes, against ONNX Runtime. All must run on fast kernels."""

import itertools

import numpy as np
import pytest
from onnx_models import Sketch, assert_runs_like_onnx_runtime


def transposed_convolutions(s):
    for rank, groups in itertools.product([1, 2, 2, 2, 2, 2], [1, 2, 6]):
        kernel, strides, dilations = (s.random.integers(1, top, rank) for top in (5, 4, 3))
        x = s.input(s.values(2, 6, *s.random.integers(4, 8, rank)))
        yield s.ConvTranspose(
            x,
            s.values(6, 3, *kernel),
            s.values(3 * groups),
            group=groups,
            strides=strides,
            dilations=dilations,
            pads=s.random.integers(0, 2, 2 * rank),
            output_padding=s.random.integers(0, strides),
        )
    for padding in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        x = s.input(s.values(1, 3, 5, 4))
        yield s.ConvTranspose(x, s.values(3, 5, 3, 4), strides=[2, 3], auto_pad=padding)


def convolutions_that_reach_past_the_picture(s):
    x = s.input(s.values(2, 4, 5, 2))
    for dilation, stride in itertools.product([1, 2, 4, 5, 6], [1, 3]):
        pads = 2 * dilation + s.random.integers(0, 3, 4)
        window = {"dilations": [dilation] * 2, "strides": [stride] * 2, "pads": pads}
        yield s.Conv(x, s.values(3, 4, 5, 4), **window)


def resizes(s):
    x = s.input(s.values(2, 3, 7, 9))
    for coordinates in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"):
        resize = {"coordinate_transformation_mode": coordinates}
        for size in ([14, 18], [5, 20], [1, 4], [7, 4], [16, 9]):
            yield s.Resize(x, None, None, [2, 3, *size], mode="linear", **resize)
        for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
            yield s.Resize(x, None, [1, 1, 2.0, 0.5], nearest_mode=rounding, **resize)
    yield s.Resize(x, None, [1, 2.0, 3, 1], mode="linear")
    yield s.Resize(s.input(s.values(2, 3, 5)), None, [1, 1, 2.0])


def paddings(s):
    x = s.input(s.values(2, 3, 7, 9))
    pads = [0, 0, 1, 2, 0, 0, 2, 0]
    for mode in ("constant", "reflect", "edge"):
        yield s.Conv(s.Pad(x, pads, mode=mode), s.values(4, 3, 3, 3), pads=[1, 0, 0, 1])
    yield s.Pad(x, [0, 1, -2, 3, 0, -1, 1, -4], 0.5)
    for fill, own, ceil in itertools.product([0.0, -np.inf], [0, 1], [0, 1]):
        window = {"kernel_shape": [4, 4], "strides": [2, 3], "pads": [own] * 4, "ceil_mode": ceil}
        yield s.Relu(s.Neg(s.MaxPool(s.Pad(s.Neg(s.Abs(x)), pads, fill), **window)))
        yield s.AveragePool(s.Pad(x, pads), count_include_pad=int(fill == 0), **window)


def one_dimensional_windows(s):
    x = s.input(s.values(2, 4, 11))
    yield s.Conv(x, s.values(6, 2, 3), s.values(6), group=2, strides=[2], auto_pad="SAME_LOWER")
    yield s.MaxPool(x, kernel_shape=[3], strides=[2], ceil_mode=1)
    yield s.AveragePool(x, kernel_shape=[4], pads=[1, 2], count_include_pad=1)


def norms_behind_transposed_layers(s):
    x = s.input(s.values(2, 6, 4, 5))
    for group, bias in [(1, []), (2, [s.values(6)]), (6, [])]:
        y = s.ConvTranspose(x, s.values(6, 6 // group, 4, 4), *bias, group=group, strides=[2, 2])
        yield s.Relu(s.BatchNormalization(y, *s.values(3, 6), s.values(6) + 2))


def norms_and_reductions(s):
    x = s.input(s.values(2, 6, 5, 7))
    yield s.InstanceNormalization(x, s.values(6), s.values(6))
    yield s.BatchNormalization(x, s.values(6), s.values(6), s.values(6), s.values(6) + 2)
    yield s.LayerNormalization(x, s.values(5, 7), s.values(5, 7), axis=2)
    yield s.LpNormalization(x, axis=1)
    yield s.LRN(x, size=3, alpha=0.5)
    yield s.LogSoftmax(x, axis=1)
    for axes, name in itertools.product([[1], [0, 2], [2, 3], [3, 0, 1]], ["Mean", "Max", "L2"]):
        yield getattr(s, f"Reduce{name}")(x, axes=axes, keepdims=len(axes) % 2)


def rearrangements(s):
    x = s.input(s.values(2, 8, 6, 4))
    for indices in (3, [-1], [0, 2, 4], [5, 5, 5, 1, 0], [[0, 1], [3, 2]]):
        yield s.Gather(x, indices, axis=2)
    yield s.DepthToSpace(x, blocksize=2, mode="CRD")
    yield s.SpaceToDepth(x, blocksize=2)
    yield s.Tile(x, [1, 2, 1, 3])
    yield s.Slice(x, [-1, 1], [-(2**63), 2**63 - 1], [1, 3], [-3, 2])


def products(s):
    x = s.input(s.values(2, 3, 5, 7))
    yield s.MatMul(x, s.values(7))
    yield s.MatMul(s.values(4, 5), x)
    yield s.Gemm(s.Flatten(x, axis=3), s.values(30, 4), s.values(7, 1), transA=1, alpha=0.5)
    yield s.Einsum(x, s.values(4, 3, 7), equation="bhqd,khd->bkq")
    yield s.Einsum(x, x, equation="...ij,...kj->...ik")


def masked_attention(s):
    """As PyTorch exports it, with a guard for rows that the mask hides altogether."""
    x = s.input(s.values(2, 3, 5, 8))
    for mask in (np.zeros((5, 5), np.float32), np.triu(np.full((5, 5), -1e9, np.float32), 1)):
        weights = s.Softmax(s.Add(s.MatMul(x, s.Transpose(x, perm=[0, 1, 3, 2])), mask))
        yield s.MatMul(s.Where(s.IsNaN(weights), 0.0, weights), x)


def recurrences(s):
    x = s.input(s.values(4, 2, 3))
    both = {"direction": "bidirectional", "hidden_size": 5}
    for name, gates, options in (("LSTM", 4, {}), ("GRU", 3, {"linear_before_reset": 1})):
        weights = s.values(2, gates * 5, 3), s.values(2, gates * 5, 5), s.values(2, gates * 10)
        yield from getattr(s, name)(
            x, *weights, None, s.values(2, 2, 5), outputs=2, clip=0.8, **both, **options
        )


def quantisation(s):
    x = s.input(s.values(2, 4, 5, 5))
    for scale, zero in ((0.01, np.uint8(100)), ([0.1, 0.2, 0.01, 0.5], np.int8([0, 3, -9, 1]))):
        yield s.DequantizeLinear(s.QuantizeLinear(x, scale, zero), scale, zero)


def volumes(s):
    for groups in (1, 1, 1, 2, 4):
        kernel, strides, dilations = (s.random.integers(1, top, 3) for top in (4, 3, 3))
        x = s.input(s.values(2, 4, *s.random.integers(5, 8, 3)))
        window = {"strides": strides, "dilations": dilations, "pads": s.random.integers(0, 3, 6)}
        y = s.Conv(x, s.values(4, 4 // groups, *kernel), s.values(4), group=groups, **window)
        yield s.Relu(s.Add(y, s.Conv(y, s.values(4, 4, 3, 1, 1), pads=[1, 0, 0] * 2)))
        yield s.ConvTranspose(x, s.values(4, 2, *kernel), strides=strides)
        window = {"kernel_shape": kernel, "strides": strides, "pads": [*(kernel // 2)] * 2}
        yield s.MaxPool(x, ceil_mode=groups % 2, **window)
        yield s.AveragePool(x, count_include_pad=groups % 2, **window)


def large_windows(s):
    x = s.input(s.values(2, 5, 24, 33))
    yield s.AveragePool(x, kernel_shape=[24, 33])
    yield s.AveragePool(x, kernel_shape=[12, 10], strides=[12, 10])
    for mode, antialias in [("cubic", 0), ("cubic", 1), ("linear", 1)]:
        yield s.Resize(x, None, None, [2, 5, 10, 40], mode=mode, antialias=antialias)


def long_lines(s):
    x = s.Add(s.input(s.values(1, 6, 130, 140)), 3.0)
    yield s.InstanceNormalization(x, s.values(6), s.values(6))
    yield s.LayerNormalization(x, s.values(130, 140), s.values(130, 140), axis=2)
    yield from (s.GlobalAveragePool(x), s.ReduceMax(x), s.ReduceMin(x, axes=[2, 3]))


def computed_weights(s):
    x = s.input(s.values(2, 4, 7, 6))
    for groups, side in [(1, 1), (1, 3), (4, 2)]:
        weights = s.input(s.values(8, 4 // groups, side, side))
        yield s.Conv(x, weights, s.input(s.values(8)), group=groups, pads=[side // 2] * 4)
    yield s.Conv(x, s.values(3, 4, 3, 3), s.input(s.values(3)))


def gathers_and_scatters(s):
    x = s.input(s.values(3, 5, 4))
    rows = s.input(np.array([[4, -1], [0, 2]]))
    places = s.input(np.array([[[0, 3], [-1, 1]], [[4, 0], [2, -2]]]))
    tuples = s.input(np.array([[2, -1], [0, 3], [1, 0]]))
    yield from (s.Gather(x, rows, axis=1), s.GatherElements(x, places, axis=1))
    yield from (s.GatherND(x, tuples), s.GatherND(x, tuples, batch_dims=1))
    yield s.ScatterND(x, tuples, s.input(s.values(3, 4)))
    yield s.ScatterND(x, [[0, 1], [2, 2]], s.input(s.values(2, 4)))
    for reduction in ("none", "add", "max"):
        yield s.ScatterElements(x, places, s.input(s.values(2, 2, 2)), axis=1, reduction=reduction)
    yield s.OneHot(rows, 5, [-1.0, 2.0], axis=1)


def rankings(s):
    x = s.Round(s.Mul(s.input(s.values(3, 40, 6)), 4.0))
    for axis in range(3):
        yield from s.TopK(x, [3], axis=axis, largest=axis % 2, outputs=2)
        yield s.ArgMax(x, axis=axis, select_last_index=axis % 2)
        yield s.ArgMin(x, axis=axis, keepdims=0)
        yield s.CumSum(s.Cast(x, to=7), axis, exclusive=axis % 2, reverse=axis // 2)


def logic(s):
    x, y = s.input(s.values(4, 9)), s.input(s.values(9))
    whole = s.Cast(s.Mul(x, 50.0), to=7)
    hidden = s.Or(s.And(s.Less(x, y), s.Not(s.Equal(whole, 3))), s.GreaterOrEqual(x, 0.8))
    yield from (hidden, s.Where(hidden, -np.inf, x), s.Where(hidden, whole, s.Neg(whole)))
    yield from (s.Mod(whole, 7), s.Div(whole, -7), s.Mod(x, 0.3, fmod=1), s.Cast(whole, to=9))
    yield s.Transpose(s.Concat(whole, s.Cast(hidden, to=7), axis=0))


def samples(s):
    x = s.input(s.values(2, 8, 7, 9))
    grid = s.input(s.values(2, 5, 6, 2) * 1.7)
    paddings = ["zeros", "border", "reflection"]
    for padding, corners in itertools.product(paddings, [0, 1]):
        yield s.GridSample(x, grid, padding_mode=padding, align_corners=corners)
    yield s.GridSample(x, grid, mode="nearest")
    regions = s.input(np.sort(s.values(5, 2, 2) * 14 + 8, axis=1).reshape(5, 4))
    images = s.input(np.array([0, 1, 1, 0, 1]))
    for mode, ratio in itertools.product(["half_pixel", "output_half_pixel"], [0, 2]):
        bins = {
            "output_height": 3,
            "output_width": 2,
            "sampling_ratio": ratio,
            "spatial_scale": 0.5,
        }
        yield s.RoiAlign(x, regions, images, coordinate_transformation_mode=mode, **bins)


@pytest.mark.parametrize(
    "family",
    [
        transposed_convolutions,
        convolutions_that_reach_past_the_picture,
        resizes,
        paddings,
        one_dimensional_windows,
        norms_behind_transposed_layers,
        norms_and_reductions,
        rearrangements,
        products,
        masked_attention,
        recurrences,
        quantisation,
        volumes,
        large_windows,
        long_lines,
        computed_weights,
        gathers_and_scatters,
        rankings,
        logic,
        samples,
    ],
)
def test_family(tercel, family):
    sketch = Sketch(opset=18 if family in (large_windows, gathers_and_scatters) else 17)
    path = assert_runs_like_onnx_runtime(tercel, sketch, list(family(sketch)))
    [report] = tercel.json("bench", path, "--duration", 0.001)
    assert report["host_steps"] == 0


def test_a_quotient_that_is_whole_stays_whole(tercel):
    s = Sketch()
    x = s.input(np.arange(0, 4100, 41, dtype=np.float32))
    assert_runs_like_onnx_runtime(tercel, s, [s.Floor(s.Div(x, 41.0))])


def test_integers_keep_all_their_bits(tercel):
    s = Sketch()
    x = s.input(np.int64([2**62 + 1, -(2**62) - 3, 2**53 + 1]))
    path = s.save(
        tercel.folder / "model.onnx", s.Add(x, 2), s.Abs(x), s.ReduceMax(x), s.Equal(x, 2**53)
    )
    assert [value.tolist() for value in tercel.run(path, s.feeds).values()] == [
        [2**62 + 3, -(2**62) - 1, 2**53 + 3],
        [2**62 + 1, 2**62 + 3, 2**53 + 1],
        [2**62 + 1],
        [False, False, False],
    ]


@pytest.mark.parametrize("threshold", [0.5, 2.0], ids=["some", "nothing"])
def test_shapes_that_depend_on_data(tercel, threshold):
    s = Sketch()
    x = s.input(s.values(6, 4))
    rows = s.NonZero(s.Greater(s.ReduceMax(x, axes=[1], keepdims=0), threshold))
    kept = s.Gather(x, s.Reshape(rows, [-1]))
    assert_runs_like_onnx_runtime(tercel, s, [s.Softmax(s.MatMul(kept, s.values(4, 3))), rows])


def test_long_rows_and_wide_fans_take_the_compilers_short_cuts(tercel):
    s = Sketch()
    x = row = views = s.input(s.values(1, 8, 2, 2))
    for _ in range(40):
        row = s.Sin(row)
        views = s.Transpose(s.Reshape(views, [1, 2, 4, 4]), perm=[0, 2, 1, 3])
    fanned = s.Tanh(x)
    fan = [s.Conv(fanned, s.values(8, 8, 1, 1)) for _ in range(300)]
    halves = [half for y in fan[:3] for half in s.Split(y, axis=1, outputs=2)]
    outputs = [s.Tanh(s.Slice(row, [1], [3], [1])), views, s.Concat(*halves, *fan, axis=1)]
    assert_runs_like_onnx_runtime(tercel, s, outputs)


def test_the_cpu_names_what_the_reference_runs_slowly(tercel):
    s = Sketch()
    path = s.save(tercel.folder / "model.onnx", s.Det(s.input(s.values(20000, 4, 4))))
    message = tercel("bench", path, "--device", "cpu", "--duration", 0).stderr
    assert message.count("leaves 1 of 1 steps to the slow reference (Det)") == 1
    assert "drop --strict" in tercel.error("bench", path, "--device", "cpu", "--strict")
