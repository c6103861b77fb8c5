"""The plan for DLA, and the rewrites that keep a model's results."""

import numpy as np
import onnx
import pytest
from onnx_models import Sketch, assert_same, onnx_runtime
from yolo_models import boxes_and_scores, conv, save_with_nms, yolov7_rows


def plan(tercel, path, chip="orin", *flags):
    return tercel.json("inspect", path, "--dla", chip, *flags)[0]["dla"]


def rules(plan):
    return {rule["id"] for fallback in plan["fallbacks"] for rule in fallback["rules"]}


def test_yolov7_falls_back_for_every_known_reason(tercel):
    path = save_with_nms(Sketch(), tercel.folder / "yolo.onnx")
    found = plan(tercel, path)
    assert found["subgraphs"] > 2
    assert rules(found) == {
        "pool-window", "shuffle", "slice-rank", "constant", "pow", "concat", "plugin",
        "broadcast", "rank", "size",
    }  # fmt: skip
    lines = tercel("inspect", path, "--dla", "orin").stdout.splitlines()
    assert len(lines) < 50
    assert any("(MaxPool) and 1 more: pooling windows" in line for line in lines)
    assert any("shuffle" in line and "(unconfirmed)" in line for line in lines)


@pytest.mark.parametrize("chip", ["orin", "xavier"])
def test_yolov7_is_rewritten_and_split(tercel, chip):
    s = Sketch()
    path = save_with_nms(s, tercel.folder / "yolo.onnx")
    tercel("convert", path, "--for-dla", chip, "--split", "-o", "dla.onnx")
    nodes = onnx.load(tercel.folder / "dla.onnx").graph.node
    convolutions = {node.name or node.output[0] for node in nodes if node.op_type == "Conv"}
    assert len(convolutions) == 4
    assert convolutions <= set(plan(tercel, "dla.onnx", chip)["subgraph_nodes"][0])
    body = plan(tercel, "dla.body.onnx", chip)
    assert (body["subgraphs"], body["fallbacks"]) == (1, [])

    expected = tercel.run(path, s.feeds)
    assert_same(tercel.run("dla.onnx", s.feeds), expected, 1e-5)
    maps = onnx_runtime(tercel.folder / "dla.body.onnx", s.feeds)
    assert_same(tercel.run("dla.head.onnx", maps), expected)


def focus(s, x):
    corners = [[0, 0], [1, 0], [0, 1], [1, 1]]
    return s.Concat(*(s.Slice(x, at, [99, 99], [2, 3], [2, 2]) for at in corners), axis=1)


def shuffle_channels(s, x):
    groups = s.Transpose(s.Reshape(x, [1, 2, 4, 22, 24]), perm=[0, 2, 1, 3, 4])
    return s.Reshape(groups, [1, 8, 22, 24])


def classifier(s, x):
    hidden = s.Relu(
        s.Gemm(s.Flatten(s.GlobalAveragePool(x)), s.values(5, 8), s.values(5), transB=1)
    )
    return s.MatMul(hidden, s.values(5, 3))


REWRITTEN = {
    "large pool": lambda s, x: s.MaxPool(x, kernel_shape=[11, 9], pads=[5, 4, 5, 4]),
    "square": lambda s, x: s.Pow(x, 2.0),
    "division": lambda s, x: s.Div(x, 3.0),
    "broadcast": lambda s, x: s.Add(x, s.values(22, 1)),
    "squeeze and excite": lambda s, x: s.Mul(x, s.Sigmoid(s.GlobalAveragePool(x))),
    "mean": lambda s, x: s.ReduceMean(x, axes=[-1, -2]),
    "global maximum": lambda s, x: s.GlobalMaxPool(s.MaxPool(x, kernel_shape=[3, 1])),
    "space to depth": lambda s, x: s.SpaceToDepth(x, blocksize=2),
    "depth to space": lambda s, x: s.DepthToSpace(x, blocksize=2, mode="CRD"),
    "focus": focus,
    "channel shuffle": shuffle_channels,
    "hard swish": lambda s, x: s.HardSwish(x),
    "hard sigmoid": lambda s, x: s.HardSigmoid(x, alpha=0.3),
    "padding": lambda s, x: s.Conv(s.Pad(x, [0, 0, 0, 1, 0, 0, 1, 2]), s.values(2, 8, 3, 3)),
    "resize to sizes": lambda s, x: s.Resize(x, None, None, [1, 8, 44, 48]),
    "classifier": classifier,
}


@pytest.mark.parametrize("chip", ["orin", "xavier"])
@pytest.mark.parametrize("name", REWRITTEN)
def test_rewrite_is_exact_and_enough(tercel, name, chip):
    s = Sketch()
    x = conv(s, s.input(s.values(1, 3, 22, 24)), 3, 8)
    path = s.save(tercel.folder / "model.onnx", REWRITTEN[name](s, x))
    assert plan(tercel, path, chip)["fallbacks"]
    tercel("convert", path, "--for-dla", chip, "-o", "dla.onnx")
    rewritten = tercel.folder / "dla.onnx"
    onnx.checker.check_model(rewritten, full_check=True)
    assert_same(onnx_runtime(rewritten, s.feeds), onnx_runtime(path, s.feeds), 1e-5)
    after = plan(tercel, rewritten, chip)
    assert after["subgraphs"] == 1
    left = [fallback["operator"] for fallback in after["fallbacks"]]
    assert left == (["Flatten"] if name == "classifier" else [])


def test_decoding_is_unchanged_in_onnx_runtime_at_another_batch(tercel):
    s = Sketch()
    path = s.save(tercel.folder / "model.onnx", *boxes_and_scores(s, yolov7_rows(s)))
    tercel("convert", path, "--for-dla", "orin", "--batch", 2, "-o", "dla.onnx")
    twice = {name: np.concatenate([value, value]) for name, value in s.feeds.items()}
    expected = {name: np.concatenate([y, y]) for name, y in onnx_runtime(path, s.feeds).items()}
    assert_same(onnx_runtime(tercel.folder / "dla.onnx", twice), expected, 1e-5)


@pytest.mark.parametrize(
    ("layer", "on_orin", "on_xavier"),
    [
        (lambda s, x: s.Softmax(x, axis=1), set(), {"softmax"}),
        (lambda s, x: s.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), set(), {"pool-padding"}),
        (lambda s, x: s.Slice(x, [0], [2], [1]), set(), {"slice"}),
        (lambda s, x: s.Conv(x, s.values(2, 4, 1, 1), strides=[9, 9]), {"conv"}, {"conv"}),
        (lambda s, x: s.ConvTranspose(x, s.values(4, 2, 3, 3), pads=[1] * 4), *[{"deconv"}] * 2),
        (lambda s, x: s.Clip(x, -1.0, 1.0), {"activation"}, {"activation"}),
        (lambda s, x: s.Clip(x, 0.0, 6.0), set(), set()),
        (lambda s, x: s.Erf(x), {"operator"}, {"operator"}),
    ],
)
def test_rules_by_chip(tercel, layer, on_orin, on_xavier):
    s = Sketch()
    path = s.save(tercel.folder / "model.onnx", layer(s, s.input(s.values(1, 4, 12, 12))))
    assert rules(plan(tercel, path, "orin")) == on_orin
    assert rules(plan(tercel, path, "xavier")) == on_xavier


def test_a_core_holds_few_subgraphs(tercel):
    s = Sketch()
    x = s.input(s.values(1, 4, 4, 4))
    for _ in range(10):
        x = s.Erf(s.Relu(x))
    path = s.save(tercel.folder / "model.onnx", x)
    assert [plan(tercel, path, chip)["subgraphs"] for chip in ("xavier", "orin")] == [8, 10]
    assert "xavier or orin" in tercel.error("inspect", path, "--dla", "nano", status=2)
    assert "--for-dla" in tercel.error("convert", path, "--split", "-o", "x.onnx", status=2)
