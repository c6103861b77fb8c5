"""Any export runs at any batch, and each image gets the result that it would get alone."""

import numpy as np
import onnx
import pytest
from onnx_models import Sketch, assert_same, onnx_runtime


def classifier(s, x, batch):
    y = s.Relu(s.Conv(x, s.values(4, 3, 3, 3)))
    y = s.Resize(y, None, None, [batch, 4, 8, 8])
    return [s.MatMul(s.Reshape(y, [batch, 256]), s.values(256, 5) / 8)]


def sequence_first_attention(s, x, batch):
    """As PyTorch exports it: the batch moves to axis 1, and then merges with the heads."""
    tokens = s.Transpose(s.Reshape(x, [batch, 9, 12]), perm=[1, 0, 2])
    tokens = s.Concat(np.tile(s.values(1, 1, 12), (1, batch, 1)), tokens, axis=0)
    heads = s.Transpose(s.Reshape(tokens, [10, batch * 3, 4]), perm=[1, 0, 2])
    weights = s.Softmax(s.MatMul(heads, s.Transpose(heads, perm=[0, 2, 1])))
    mixed = s.Reshape(s.Transpose(s.MatMul(weights, heads), perm=[1, 0, 2]), [10, batch, 12])
    return [s.Gather(mixed, 0)]


def batch_squeezed_away(s, x, _):
    """Run as one batch without care, each of these would mix the images."""
    image = s.Squeeze(x, [0])
    best, places = s.TopK(s.Reshape(x, [-1]), [4], outputs=2)
    return [s.Softmax(image, axis=0), s.Sub(x, s.ReduceMean(x)), best, places, s.Shape(x)]


def filtered(s, x, _):
    return [s.Transpose(s.NonZero(s.Greater(x, 0.9)))]


def export(tercel, body, batch, declared=None):
    s = Sketch()
    x = s.input(images(batch), declared and [declared, 3, 6, 6])
    return s.save(tercel.folder / f"at{batch}{declared}.onnx", *body(s, x, batch))


def each_alone(tercel, body, images):
    single = export(tercel, body, 1)
    results = [onnx_runtime(single, {"t_in0": image[None]}) for image in images]
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def images(count):
    return Sketch(seed=1).values(count, 3, 6, 6)


@pytest.mark.parametrize(
    ("body", "exported", "declared", "given", "slices"),
    [
        (classifier, 1, None, 3, 1),
        (classifier, 1, "N", 3, 1),
        (classifier, 4, None, 1, 1),
        (classifier, 4, "N", 7, 1),
        (sequence_first_attention, 1, None, 3, 1),
        (sequence_first_attention, 2, None, 4, 1),
        (sequence_first_attention, 2, None, 3, 1),
        (batch_squeezed_away, 1, None, 3, 1),
        (filtered, 1, None, 3, 3),
    ],
)
def test_each_image_gets_its_own_result(tercel, body, exported, declared, given, slices):
    path = export(tercel, body, exported, declared)
    got = tercel.run(path, {"t_in0": images(given)})
    assert_same(got, each_alone(tercel, body, images(given)))
    result = tercel("bench", path, "--batch", given, "--duration", 0.001, "--json")
    assert f'"slices":{slices}' in result.stdout
    assert ("depend on the data" in result.stderr) == (slices > 1)


def test_a_model_that_is_valid_as_written_keeps_its_meaning(tercel):
    path = export(tercel, lambda s, x, _: [s.ReduceMean(x, axes=[0])], 1, "N")
    feeds = {"t_in0": images(3)}
    assert_same(tercel.run(path, feeds), onnx_runtime(path, feeds))


def test_a_picture_without_a_batch_axis_is_not_cut_into_channels(tercel):
    s = Sketch()
    path = s.save(tercel.folder / "model.onnx", s.Relu(s.input(s.values(3, 4, 4))))
    np.save(tercel.folder / "x.npy", s.values(6, 4, 4))
    message = tercel.error("run", path, "-i", "x.npy")
    assert "3x4x4" in message
    assert "6x4x4" in message


@pytest.mark.parametrize("exported", [1, 4])
def test_convert_makes_the_batch_symbolic(tercel, exported):
    [report] = tercel.json("convert", export(tercel, classifier, exported), "-o", "open.onnx")
    assert report["symbolic_batch"]
    path = tercel.folder / "open.onnx"
    onnx.checker.check_model(path, full_check=True)
    assert_same(onnx_runtime(path, {"t_in0": images(3)}), each_alone(tercel, classifier, images(3)))


def test_convert_keeps_a_batch_that_would_mix_images(tercel):
    path = export(tercel, lambda s, x, _: [s.Sub(x, s.ReduceMean(x))], 1)
    [report] = tercel.json("convert", path, "-o", "fixed.onnx")
    assert not report["symbolic_batch"]


def repeated_queries(s, x, batch):
    queries = s.Tile(s.values(1, 2, 108), [batch, 1, 1])
    return [s.MatMul(queries, s.Reshape(x, [0, 108, 1]))]


def expanded_token(s, x, batch):
    token = s.Expand(s.values(1, 1, 36), [batch, 1, 36])
    return [s.ReduceSum(s.Concat(token, s.Reshape(x, [0, 3, 36]), axis=1), [1])]


def recurrent_state(s, x, batch):
    steps = s.Transpose(s.Reshape(x, [0, 3, 36]), perm=[1, 0, 2])
    state = np.tile(s.values(1, 1, 7), (1, batch, 1))
    weights = s.values(1, 7, 36) / 4, s.values(1, 7, 7) / 4
    _, last = s.RNN(steps, *weights, None, None, state, hidden_size=7, outputs=2)
    return [s.Squeeze(last, [0])]


@pytest.mark.parametrize("body", [repeated_queries, expanded_token, recurrent_state])
@pytest.mark.parametrize("batch", [1, 3, 10])
def test_a_traced_batch_that_hides_in_a_constant(tercel, body, batch):
    alone, tied = export(tercel, body, 1), export(tercel, body, 5, "batch")
    x = images(batch)
    [name] = [value.name for value in onnx.load(alone).graph.input]
    rows = [next(iter(onnx_runtime(alone, {name: image[None]}).values())) for image in x]
    [got] = tercel.run(tied, {name: x}).values()
    np.testing.assert_allclose(got, np.concatenate(rows), rtol=1e-4, atol=1e-4)
