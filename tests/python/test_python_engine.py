"""The Python package's engines."""

import gc
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from conftest import DEVICE, ROOT
from onnx_models import Sketch, assert_same, onnx_runtime

import tercel


@pytest.fixture
def affine(tmp_path):
    """y = 2 x + 1, for x of any two sizes."""
    sketch = Sketch()
    x = sketch.input(sketch.values(2, 3), ["rows", "columns"])
    path = sketch.save(tmp_path / "affine.onnx", sketch.Add(sketch.Mul(x, 2.0), 1.0))
    return tercel.load(path, device=DEVICE)


@pytest.fixture
def network(tmp_path):
    sketch = Sketch()
    x = sketch.input(sketch.values(1, 3, 48, 48))
    offset = sketch.input(sketch.values(1, 16, 1, 1))
    features = sketch.Relu(sketch.Conv(x, sketch.values(16, 3, 3, 3), pads=[1] * 4))
    outputs = sketch.Add(features, offset), sketch.GlobalAveragePool(features)
    return sketch.save(tmp_path / "network.onnx", *outputs), sketch.feeds


def test_inputs_go_by_position_by_name_or_in_a_dict(network):
    path, feeds = network
    engine, expected = tercel.load(path, device=DEVICE), onnx_runtime(path, feeds)
    assert engine.inputs[0] == ("t_in0", np.float32, (1, 3, 48, 48))
    assert [output.name for output in engine.outputs] == list(expected)
    assert_same(engine.run(feeds), expected)
    first, second = feeds.values()
    for outputs in [engine(first, second), engine(**feeds), engine(first, t_in1=second)]:
        assert_same(dict(zip(expected, outputs, strict=True)), expected)


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "change",
    [
        np.transpose,
        np.asfortranarray,
        unaligned,
        lambda x: x[::-1, ::2],
        lambda x: np.broadcast_to(x[0], (5, 6)),
        lambda x: x.astype(np.float64),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(">f4"),
        lambda x: x.astype(int).tolist(),
        lambda x: x[:0],
        memoryview,
    ],
)
def test_an_array_may_be_laid_out_in_any_way(affine, change):
    x = change(np.arange(24, dtype=np.float32).reshape(4, 6))
    np.testing.assert_array_equal(affine(x), 2 * np.array(x, np.float32) + 1, strict=True)


def test_integers_are_converted_only_if_they_keep_their_values(tmp_path):
    sketch = Sketch()
    path = sketch.save(tmp_path / "model.onnx", sketch.Neg(sketch.input(np.zeros(2, np.int32))))
    engine = tercel.load(path, device=DEVICE)
    np.testing.assert_array_equal(engine([1, 2]), np.int32([-1, -2]), strict=True)
    for wrong in [[1, 2**40], [0.5, 1]]:
        with pytest.raises(tercel.Error, match="must be int32"):
            engine(wrong)


@pytest.mark.parametrize("size", [4, 300], ids=["copied", "lent"])
def test_outputs_are_the_callers_to_keep_and_to_change(affine, size):
    inputs = [np.full((size, size), i, np.float32) for i in range(6)]
    outputs = [affine(x) for x in inputs]
    outputs.pop(0)[...] = -1
    outputs.append(affine(inputs[0]))
    del affine
    gc.collect()
    assert [np.unique(y).tolist() for y in outputs] == [[3], [5], [7], [9], [11], [1]]


def test_large_outputs_share_nothing_with_inputs_weights_or_each_other(tmp_path):
    sketch = Sketch()
    x = sketch.input(sketch.values(100, 100))
    y = sketch.Relu(x)
    outputs = [y, sketch.Reshape(y, [-1]), *map(sketch.Identity, [x, y, sketch.values(100, 100)])]
    path = sketch.save(tmp_path / "model.onnx", *outputs)
    engine, expected = tercel.load(path, device=DEVICE), onnx_runtime(path, sketch.feeds)
    for _ in range(3):
        got = engine.run(sketch.feeds)
        for name in expected:
            assert_same(got, {name: expected[name]})
            got[name][...] = 7
        del got


def test_threads_share_an_engine(network):
    path, feeds = network
    engine = tercel.load(path, device=DEVICE)
    cases = [{name: x * (i + 1) for name, x in feeds.items()} for i in range(4)]

    def work(case):
        expected = onnx_runtime(path, case)
        first = engine.run(case)
        assert_same(first, expected)
        for _ in range(300):
            assert all(map(np.array_equal, engine.run(case).values(), first.values()))

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(work, cases))


def test_other_threads_run_during_a_call(tmp_path):
    sketch = Sketch()
    x = sketch.input(sketch.values(400, 400))
    engine = tercel.load(sketch.save(tmp_path / "model.onnx", sketch.MatMul(x, x)), device=DEVICE)
    go, went = threading.Event(), []
    other = threading.Thread(target=lambda: went.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The interpreter then never takes the GIL from this thread.
    try:
        go.set()
        for _ in range(2000):
            if not went:
                engine(sketch.feeds[x])
        assert went
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_program_may_end_while_daemon_threads_run(affine, tmp_path):
    affine.save(tmp_path / "affine.tercel")
    script = """if True:
        import threading, tercel
        engine, started = tercel.load("affine.tercel"), threading.Event()
        def work():
            while True:
                engine([[1]])
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_an_engine_pickles_without_its_file(network, tmp_path):
    path, feeds = network
    expected = onnx_runtime(path, feeds)
    engine = tercel.load(path, device=DEVICE, threads=1, metadata={"author": "Ünal"})
    path.unlink()
    copy = pickle.loads(pickle.dumps(engine))
    assert (copy.metadata["author"], copy.device_name) == ("Ünal", engine.device_name)
    assert_same(copy.run(feeds), expected)

    engine.compile()
    engine.save(tmp_path / "saved.tercel")
    assert_same(tercel.load(tmp_path / "saved.tercel", device=DEVICE).run(feeds), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda engine: engine(), "inputs are 't_in0', but it was given none"),
        (lambda engine: engine([[1]], [[2]]), "given 2 by position"),
        (lambda engine: engine(images=[[1]]), "given 'images'"),
        (lambda engine: engine([1, 2]), "must be float32 <rows>x<columns>"),
        (lambda engine: engine(np.zeros((2, 2), np.uint8)), "was given uint8 2x2"),
        (lambda engine: engine(np.zeros((2, 2), complex)), "input 't_in0': complex"),
        (lambda engine: engine("photo.jpg"), "input 't_in0': an array of <U9"),
        (lambda engine: engine(None), "input 't_in0': an array of object"),
        (lambda engine: engine.compile({"x": (1, 1)}), "no input 'x'"),
        (lambda engine: engine.save("/nonexistent/a.tercel"), "cannot write it"),
        (lambda engine: tercel.load(b"rubbish"), "ONNX"),
        (lambda engine: tercel.load("caf\udce9.onnx"), r"caf\?.onnx"),
        (lambda engine: tercel.load(engine.to_bytes(), device="gpu"), "'gpu' is not a device"),
        (lambda engine: tercel.load(engine.to_bytes(), precision="half"), "'half' is not"),
    ],
)
def test_a_mistake_is_an_exception_that_leaves_the_engine_whole(affine, call, message):
    with pytest.raises(tercel.Error, match=message) as caught:
        call(affine)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert affine([[1]]) == 3


def test_a_mistyped_option_gets_a_suggestion():
    with pytest.raises(TypeError, match="did you mean 'threads'"):
        tercel.load("model.onnx", thread=1)


def test_repairs_are_logged(network, caplog):
    model = onnx.load(network[0])
    model.graph.node.reverse()
    tercel.load(model.SerializeToString(), device=DEVICE)
    assert "repaired" in caplog.text


def test_the_example(affine, tmp_path):
    affine.save(tmp_path / "affine.tercel")
    np.save(tmp_path / "x.npy", [[1.0, 2.0]])
    command = [sys.executable, ROOT / "examples/run_model.py", "affine.tercel", "x.npy"]
    assert "[[3. 5.]]" in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.parametrize("read", [tercel.load, tercel.read_image])
def test_an_address_in_place_of_a_file_shows_no_secret(read):
    with pytest.raises(tercel.NotFoundError, match=r"admin:\*\*\*@.*token=\*\*\*"):
        read("http://admin:hunter2@127.0.0.1:1/model.onnx?token=hunter2")


def test_untyped_outputs_have_their_true_types(tmp_path):
    s = Sketch()
    x = s.input(s.values(1, 4))
    places = s.NonZero(x)
    path = s.save(tmp_path / "model.onnx", s.ArgMax(x), places, s.Greater(places, 0))
    outputs = tercel.load(path, device=DEVICE).outputs
    assert [it.dtype for it in outputs] == [np.int64, np.int64, np.bool_]
