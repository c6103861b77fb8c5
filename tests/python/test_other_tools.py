"""Operators of ONNX Runtime and of mmdeploy, and those that ONNX has withdrawn."""

import cv2
import numpy as np
import onnx
import pytest
from onnx_models import Sketch, assert_runs_like_onnx_runtime, assert_same, onnx_runtime

MS = {"domain": "com.microsoft"}
MM = {"domain": "mmdeploy"}


def integers(s, low, high, shape, dtype=np.uint8):
    return s.random.integers(low, high, shape).astype(dtype)


def fused_layers(s):
    x, rows = s.input(s.values(2, 4, 5, 6)), s.input(s.values(3, 4))
    conv = [x, s.values(4, 4, 3, 3), s.values(4)]
    for name, settings in [("Tanh", None), ("Clip", [-1.0, 0.5]), ("HardSigmoid", [0.3, 0.4])]:
        yield s.FusedConv(*conv, x, pads=[1] * 4, activation=name, activation_params=settings, **MS)
    gemm = [rows, s.values(5, 4), s.values(5)]
    for name, second in [("Selu", "gamma"), ("ScaledTanh", "beta"), ("HardSigmoid", "beta")]:
        settings = {"activation_alpha": 0.7, f"activation_{second}": 0.4}
        yield s.FusedGemm(*gemm, transB=1, alpha=0.5, activation=name, **settings, **MS)
    y = s.input(s.values(5, 2, 4, 6))
    yield s.FusedMatMul(x, x, transA=1, alpha=0.25, **MS)
    yield s.FusedMatMul(y, y, transBatchA=1, transBatchB=1, transB=1, **MS)


def activations_and_norms(s):
    x, skip = s.input(3 * s.values(2, 5, 8)), s.input(s.values(1, 5, 8))
    yield s.Gelu(x, **MS)
    yield s.BiasGelu(x, s.values(8), **MS)
    yield s.FastGelu(x, s.values(8), **MS)
    yield s.QuickGelu(x, **MS)
    yield s.SimplifiedLayerNormalization(x, s.values(8), epsilon=0.1)
    for name, weights in [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]:
        outputs = getattr(s, name)(x, skip, *s.values(weights, 8), epsilon=0.1, outputs=4, **MS)
        yield from outputs[::3]


def attention(s):
    x, memory = s.input(s.values(2, 5, 8)), s.input(s.values(2, 3, 8))
    layer, heads = [x, s.values(8, 24), s.values(24)], {"num_heads": 2, **MS}
    yield s.Attention(*layer, **heads)
    yield s.Attention(*layer, np.int32([5, 2]), scale=0.3, **heads)
    yield s.Attention(*layer, None, None, s.values(1, 2, 5, 5), unidirectional=1, **heads)
    yield s.Attention(x, s.values(8, 20), s.values(20), qkv_hidden_sizes=[4, 4, 12], **heads)
    mask = np.int32([[1, 0, 1], [1, 1, 0]])
    yield s.MultiHeadAttention(x, memory, memory, s.values(24), mask, **heads)
    yield s.MultiHeadAttention(x, s.values(2, 2, 3, 4), s.values(2, 2, 3, 4), **heads)


def packed_weights(s):
    x = s.input(s.values(2, 3, 40))
    for bits in (2, 4, 8):
        codes = integers(s, 0, 256, (6, 3, 2 * bits))
        keys = {"K": 40, "N": 6, "bits": bits, "block_size": 16, **MS}
        yield s.MatMulNBits(x, codes, s.values(18) / 9, **keys)
        zeros = integers(s, 0, 256, 6 * -(-3 * bits // 8))
        yield s.MatMulNBits(x, codes, s.values(6, 3) / 9, zeros, None, s.values(6), **keys)
    keys |= {"bits": 4}
    yield s.MatMulNBits(x, integers(s, 0, 256, (6, 3, 8)), s.values(18), s.values(18), **keys)
    for kind in (0, 1):
        weights = [integers(s, 0, 256, 120), s.values(15)]
        yield s.MatMulBnb4(x, *weights, K=40, N=6, block_size=16, quant_type=kind, **MS)


@pytest.mark.parametrize("make", [fused_layers, activations_and_norms, attention, packed_weights])
def test_what_the_optimiser_leaves_runs_on_kernels(tercel, make):
    s = Sketch()
    path = assert_runs_like_onnx_runtime(tercel, s, list(make(s)))
    assert tercel.json("bench", path, "--duration", 0.001)[0]["host_steps"] == 0


def test_what_the_quantiser_leaves(tercel):
    s = Sketch()
    x, rows = s.input(integers(s, 0, 256, (2, 6, 6, 4))), s.input(s.values(2, 5, 8))
    grid = [np.float32(0.05), np.uint8(120)]
    turned = {"channels_last": 1, **MS}
    weights = [integers(s, 0, 256, (3, 4, 3, 3)), np.float32(0.002), np.uint8(128)]
    dense, scales, zeros = integers(s, 0, 256, (8, 24)), s.values(24) / 99, integers(s, 99, 150, 24)
    steps = s.input(integers(s, 0, 256, (2, 5, 8)))
    table = [integers(s, 0, 256, (5, 16)), s.input(np.int64([4, 0])), s.values(5, 2)]
    outputs = [
        s.QLinearConv(x, *grid, *weights, *grid, **turned),
        s.NhwcMaxPool(x, kernel_shape=[2, 2], **MS),
        s.QLinearAveragePool(x, *grid, *grid, kernel_shape=[3, 3], **turned),
        s.QLinearGlobalAveragePool(x, *grid, np.float32(0.013), grid[1], **turned),
        s.QLinearWhere(s.values(4) > 0, x, *grid, x, np.float32(0.15), grid[1], *grid, **MS),
        s.QuantizeLinear(rows, np.float32(1e-3), np.int16(7), **MS),
        s.DynamicQuantizeMatMul(rows, dense, scales, zeros, s.values(24), **MS),
        s.MatMulIntegerToFloat(steps, dense, grid[0], scales, grid[1], zeros, **MS),
        s.QAttention(
            steps, dense, s.values(24), 0.01, scales, None, grid[1], zeros, num_heads=2, **MS
        ),
        s.GatherBlockQuantized(*table, block_size=16, **MS),
    ]
    assert_runs_like_onnx_runtime(tercel, s, outputs)


def test_a_quantised_lstm_is_close(tercel):
    s = Sketch()
    weights = [integers(s, 0, 256, (2, depth, 12)) for depth in (5, 3)]
    grids = [s.values(2, 12) / 200, np.full((2, 12), 128, np.uint8), [0.004] * 2, np.uint8([9, 99])]
    keys = {"hidden_size": 3, "direction": "bidirectional", **MS}
    y = s.DynamicQuantizeLSTM(s.input(s.values(4, 1, 5)), *weights, *[None] * 5, *grids, **keys)
    path = s.save(tercel.folder / "model.onnx", y)
    assert_same(tercel.run(path, s.feeds), onnx_runtime(path, s.feeds), 0.01)


def assert_alike(tercel, foreign, outputs, standard, wanted):
    """Each of the outputs of one sketch is the one that ONNX Runtime gives for the other."""
    got = tercel.run(foreign.save(tercel.folder / "foreign.onnx", *outputs), foreign.feeds)
    expected = onnx_runtime(standard.save(tercel.folder / "standard.onnx", *wanted), foreign.feeds)
    assert_same(got, dict(zip(outputs, expected.values(), strict=True)))


def twins(*inputs, opset=11):
    foreign, standard = Sketch(opset), Sketch(19)
    return foreign, standard, [(foreign.input(x), standard.input(x))[0] for x in inputs]


def test_what_onnx_runtime_has_only_for_gpus(tercel):
    v = Sketch().values
    a, b, (x, skip, rows) = twins(v(2, 3, 5, 4), v(2, 4), v(2, 3, 4), opset=17)
    scale, shift, bias, filters, rows_bias = v(4), v(4), v(4), v(6, 3, 3, 4), v(2, 1, 4)
    first = b.Transpose(x, perm=[0, 3, 1, 2])
    total = b.Add(b.Add(first, b.Reshape(skip, [2, 4, 1, 1])), bias.reshape(4, 1, 1))
    normal = b.InstanceNormalization(b.Reshape(total, [2, 2, -1]), [1.0, 1.0], [0.0, 0.0])
    y = b.Add(b.Mul(b.Transpose(b.Reshape(normal, [2, 4, 3, 5]), perm=[0, 2, 3, 1]), scale), shift)
    left, right = b.Split(b.Add(rows, bias), axis=2, num_outputs=2, outputs=2)
    pairs = {
        a.SkipGroupNorm(x, scale, shift, skip, bias, groups=2, activation=1, **MS): b.Mul(
            y, b.Sigmoid(y)
        ),
        a.NhwcConv(x, filters, **MS): b.Transpose(
            b.Conv(first, filters.transpose(0, 3, 1, 2)), perm=[0, 2, 3, 1]
        ),
        a.BiasSplitGelu(rows, bias, **MS): b.Mul(left, b.Gelu(right, **MS)),
        a.BiasSoftmax(rows, rows_bias, axis=2, is_inner_broadcast=1, **MS): b.Softmax(
            b.Add(rows, rows_bias)
        ),
    }
    assert_alike(tercel, a, list(pairs), b, list(pairs.values()))


def test_a_layout_for_one_processor_is_refused_with_advice(tercel):
    s = Sketch()
    y = s.ReorderInput(s.input(s.values(1, 8, 2, 2)), domain="com.microsoft.nchwc")
    path = s.save(tercel.folder / "model.onnx", y)
    assert "ORT_ENABLE_EXTENDED" in tercel.error("bench", path)


REGIONS = np.float32([[0, 1, 2, 9, 7], [1, 0.5, 3, 30, 22], [1, 4, 4, 19, 15], [0, 0, 0, 0, 0]])


def test_mmdeploys_names_for_standard_operators(tercel):
    v = Sketch().values
    a, b, (x, grid, offsets, regions) = twins(v(2, 4, 6, 8), v(2, 3, 3, 2), v(2, 18, 6, 6), REGIONS)
    filters, scale, shift = v(5, 4, 3, 3), v(4), v(4)
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.25}
    pairs = {
        a.grid_sampler(x, grid, interpolation_mode=0, padding_mode=1, align_corners=1, **MM): (
            b.GridSample(x, grid, padding_mode="border", align_corners=1)
        ),
        a.MMCVDeformConv2d(x, offsets, filters, padding=[1, 1, 0, 0], **MM): (
            b.DeformConv(x, filters, offsets, pads=[1, 0, 1, 0])
        ),
        a.MMCVRoiAlign(x, regions, mode="avg", aligned=1, **bins, domain="mmcv"): (
            b.RoiAlign(x, REGIONS[:, 1:], np.int64(REGIONS[:, 0]), **bins)
        ),
        a.TRTInstanceNormalization(a.Mark(x, func="head", **MM), scale, shift, **MM): (
            b.InstanceNormalization(x, scale, shift)
        ),
        a.TRTBicubicInterpolate(x, scale_factor=[2.0, 1.5], **MM): (
            b.Resize(x, None, [1, 1, 2, 1.5], mode="cubic")
        ),
    }
    assert_alike(tercel, a, list(pairs), b, list(pairs.values()))
    tercel("convert", "foreign.onnx", "-o", "converted.onnx")
    converted = onnx_runtime(tercel.folder / "converted.onnx", a.feeds)
    assert_same(converted, tercel.run("foreign.onnx", a.feeds))


def test_regions_are_pooled_from_the_level_of_their_size(tercel):
    v = Sketch().values
    a, b, (regions, *levels) = twins(REGIONS, v(2, 3, 16, 16), v(2, 3, 8, 8), v(2, 3, 4, 4))
    bins = {"output_height": 2, "output_width": 2}
    keys = {"featmap_strides": [2.0, 4.0, 8.0], "finest_scale": 5, "aligned": 1, **bins, **MM}
    parts = [
        b.RoiAlign(levels[i], [row[1:]], [int(row[0])], spatial_scale=0.5 / 2**i, **bins)
        for row, i in zip(REGIONS, [0, 2, 1, 0], strict=True)
    ]
    y = a.MMCVMultiLevelRoiAlign(regions, *levels, **keys)
    assert_alike(tercel, a, [y], b, [b.Concat(*parts, axis=0)])


def test_mmdeploys_gathers_priors_and_attention(tercel):
    s = Sketch(11)
    x, picks, anchors = s.values(2, 5, 3), np.int64([[4, 0], [1, 1]]), s.values(2, 4)
    values, weights = s.values(1, 10, 2, 3), s.values(1, 4, 2, 2, 3)
    cells = [(s.random.integers(0, side, (1, 4, 2, 3)), side) for side in (3, 2, 2, 2)]
    places = np.stack([(cell + 0.5) / side for cell, side in cells], -1).astype(np.float32)
    places = places.reshape(1, 4, 2, 3, 2, 2).swapaxes(3, 4)
    rows = np.stack([cells[1][0] * 3 + cells[0][0], 6 + cells[3][0] * 2 + cells[2][0]], 3)
    sampled = values[0][rows, np.arange(2).reshape(2, 1, 1)]
    scores = np.exp(x @ x.swapaxes(1, 2) / np.sqrt(np.float32(3)))
    shifts = np.float32([[c * 8, r * 4] * 2 for r in range(2) for c in range(3)])
    given = s.input(x)
    levels = [np.int64([[2, 3], [2, 2]]), np.int64([0, 6])]
    wanted = {
        s.GatherTopk(given, s.input(picks), **MM): np.take_along_axis(x, picks[..., None], 1),
        s.GridPriorsTRT(anchors, [0, 0], [0, 0, 0], stride_h=4, stride_w=8, **MM): (
            (shifts[:, None] + anchors).reshape(-1, 4)
        ),
        s.ScaledDotProductAttentionTRT(given, given, given, outputs=2, **MM)[0]: (
            scores / scores.sum(-1, keepdims=True) @ x
        ),
        s.MMCVMultiScaleDeformableAttention(s.input(values), *levels, places, weights, **MM): (
            (sampled * weights[..., None]).sum((3, 4)).reshape(1, 4, 6)
        ),
    }
    assert_same(tercel.run(s.save(tercel.folder / "model.onnx", *wanted), s.feeds), wanted)


def test_turned_boxes_are_suppressed_by_their_true_overlap(tercel):
    s = Sketch(11)
    boxes = np.float32(s.random.uniform([0, 0, 4, 2, -2], [20, 20, 15, 8, 2], (30, 5)))
    scores = s.values(30)
    kept, shapes = [], [((x, y), (w, h), np.degrees(a)) for x, y, w, h, a in boxes.tolist()]

    def overlap(i, j):
        _, both = cv2.rotatedRectangleIntersection(shapes[i], shapes[j])
        shared = 0 if both is None else cv2.contourArea(cv2.convexHull(both))
        return shared / (boxes[[i, j], 2] @ boxes[[i, j], 3] - shared)

    for i in np.argsort(-scores):
        kept += [i] if scores[i] > -0.5 and all(overlap(i, j) <= 0.2 for j in kept) else []
    keys = {"iou_threshold": 0.2, "score_threshold": -0.5, **MM}
    listed = s.NMSRotated(s.input(boxes[None]), scores[None, None], **keys)
    keys |= {"num_classes": 1, "topk": 30, "keep_topk": 30, "outputs": 2}
    table, labels = s.TRTBatchedRotatedNMS(s.input(boxes[None, :, None]), scores[None], **keys)
    got = tercel.run(s.save(tercel.folder / "model.onnx", listed, table, labels), s.feeds)
    assert got[listed].tolist() == [[0, 0, i] for i in kept] and 5 < len(kept) < 20
    assert got[table][0, : len(kept)].tolist() == np.c_[boxes, scores][kept].tolist()
    assert got[labels][0].tolist() == [0] * len(kept) + [-1] * (30 - len(kept))


@pytest.mark.parametrize("clockwise", [0, 1])
def test_a_turned_region_is_pooled_upright(tercel, clockwise):
    s = Sketch(11)
    x = s.values(1, 2, 4, 6)
    keys = {"output_height": 6, "output_width": 4, "sampling_ratio": 1, "clockwise": clockwise}
    y = s.MMCVRoIAlignRotated(s.input(x), [[0, 3, 2, 4, 6, np.pi / 2]], aligned=1, **keys, **MM)
    got = tercel.run(s.save(tercel.folder / "model.onnx", y), s.feeds)
    assert_same(got, {y: np.rot90(x, 1 if clockwise else -1, (2, 3))})


@pytest.mark.parametrize("opset", [7, 13])
def test_withdrawn_experiments(tercel, opset):
    s = Sketch(opset)
    x, state, gates = s.values(2, 3, 5, 6), s.values(1, 2, 3), s.values(1, 2, 9)
    weights, bias, given = s.values(4, 30), s.values(4), s.input(x)
    centred = x - x.mean((2, 3), keepdims=True)
    update = 1 / (1 + np.exp(-gates[..., 3:6]))
    stepped = state * update + np.tanh(gates[..., 6:]) * (1 - update)
    norm = {"operator": "layer_norm", "normalized_shape": [5, 6], "eps": 0.0}
    normal = centred / x.std((2, 3), keepdims=True)
    wanted = {
        s.ScaledTanh(given, alpha=2.0, beta=0.5): 2 * np.tanh(x / 2),
        s.ParametricSoftplus(given, alpha=2.0, beta=0.5): 2 * np.log1p(np.exp(x / 2)),
        s.Crop(given, border=[1, 2, 3, 0]): x[..., 2:, 1:3],
        s.Crop(given, border=[1, 2, 0, 0], scale=[2, 4]): x[..., 2:4, 1:5],
        s.ConstantFill(given, value=3.0, dtype=6, extra_shape=[2]): np.full(
            (*x.shape, 2), 3, np.int32
        ),
        s.GivenTensorFill(values=[1.0, 2.0], shape=[2, 1]): np.float32([[1], [2]]),
        s.MeanVarianceNormalization(given, across_channels=0): normal,
        s.MeanVarianceNormalization(given, normalize_variance=0): centred,
        s.FC(given, weights, bias, axis=2): x.reshape(2, 3, 30) @ weights.T + bias,
        s.Upsample(given, height_scale=2.0, width_scale=1.0): x.repeat(2, 2),
        s.Embedding(s.input(np.int64([3, 1])), weights): weights[[3, 1]],
        s.GRUUnit(s.input(state), gates, np.int32([1, 2]), np.int32([1])): np.stack(
            [state[:, 0], stepped[:, 1]], 1
        ),
        s.ATen(given, x[0, 0], x[0, 1], **norm): normal * x[0, 0] + x[0, 1],
    }
    assert_same(tercel.run(s.save(tercel.folder / "model.onnx", *wanted), s.feeds), wanted)


def test_untyped_outputs_get_their_true_types(tercel):
    s = Sketch()
    x = s.input(s.values(1, 4))
    places = s.NonZero(x)
    path = s.save(tercel.folder / "model.onnx", s.ArgMax(x), places, s.Greater(places, 0))
    tercel("convert", path, "-o", "converted.onnx")
    onnx.checker.check_model(tercel.folder / "converted.onnx", full_check=True)
    assert_same(
        onnx_runtime(tercel.folder / "converted.onnx", s.feeds), onnx_runtime(path, s.feeds)
    )
