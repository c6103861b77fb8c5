"""Operators that users register, in Python and in C++."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import BUILD, DEVICE
from onnx import numpy_helper
from onnx_models import Sketch

import tercel
from tercel import TensorType


@pytest.fixture
def domain(request):
    """Registrations last, so each test has a domain of its own."""
    return request.node.name


def load(sketch, folder, *outputs):
    return tercel.load(sketch.save(folder / "model.onnx", *outputs), device=DEVICE)


def test_it_runs_between_kernels_at_any_batch_and_from_an_engine_file(domain, tmp_path):
    @tercel.operator(domain, "Roll")
    def roll(x, shift, axis=1):
        return np.roll(x, shift, axis)

    sketch = Sketch()
    weights = sketch.values(8, 3, 1, 1)
    features = sketch.Conv(sketch.input(sketch.values(1, 3, 5, 5)), weights)
    engine = load(sketch, tmp_path, sketch.Relu(sketch.Roll(features, shift=2, domain=domain)))
    for batch in [1, 3]:
        x = sketch.values(batch, 3, 5, 5)
        expected = np.roll(np.einsum("nchw,oc->nohw", x, weights[..., 0, 0]), 2, 1).clip(0)
        np.testing.assert_allclose(engine(x), expected, atol=1e-5)
    np.testing.assert_allclose(tercel.load(engine.to_bytes())(x), expected, atol=1e-5)


def test_it_gets_every_attribute_and_input_and_gives_several_outputs(domain, tmp_path):
    seen = {}

    def infer(x, left_out, weight, **attributes):
        return TensorType(np.int64, x.shape[:1]), TensorType(bool, ())

    @tercel.operator(domain, "Probe", infer)
    def probe(x, left_out, weight, **attributes):
        seen.update(attributes, left_out=left_out.size, weight=weight.tolist())
        return x.argmax(axis=1), x.sum() > 0

    attributes = {"i": 1, "f": 0.5, "s": "é", "ints": [1, 2], "floats": [0.25], "names": ["a"]}
    table = numpy_helper.from_array(np.int8([3]))
    sketch = Sketch()
    x = sketch.input(sketch.values(2, 3))
    outputs = sketch.Probe(x, None, [4], outputs=2, domain=domain, table=table, **attributes)
    best, is_positive = load(sketch, tmp_path, *outputs)([[1, 2, 3], [9, 0, 0]])
    assert (best.tolist(), is_positive.tolist()) == ([2, 0], True)
    assert seen == {**attributes, "table": 3, "left_out": 0, "weight": [4]}


def test_its_shapes_may_depend_on_the_data(domain, tmp_path):
    tercel.operator(domain, "Positives", infer=None)(lambda x: x[x > 0])
    sketch = Sketch()
    positives = sketch.Positives(sketch.input(sketch.values(3)), domain=domain)
    engine = load(sketch, tmp_path, sketch.Neg(positives))
    assert [engine(x).tolist() for x in ([1, -2, 3], [0, 0, 0])] == [[-1, -3], []]


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: x[:1], tercel.Error, "gives float32 1 as output 0, but announced float32 3"),
        (lambda x: (x, x), tercel.Error, "output 1, but announced no such output"),
        (lambda x: (), tercel.Error, "gives 0 of the 1 outputs"),
        (lambda x: None, tercel.Error, r"\(Odd\): an array of object"),
        (lambda x: x[7], IndexError, "out of bounds"),
    ],
)
def test_its_faults_reach_the_caller(domain, tmp_path, function, kind, message):
    tercel.operator(domain, "Odd")(function)
    sketch = Sketch()
    engine = load(sketch, tmp_path, sketch.Odd(sketch.input(sketch.values(3)), domain=domain))
    with pytest.raises(kind, match=message):
        engine([1, 2, 3])


def test_threads_compile_and_run_it_at_once(domain, tmp_path):
    tercel.operator(domain, "Twice")(lambda x: x * 2)
    sketch = Sketch()
    x = sketch.input(sketch.values(1), ["size"])
    engine = load(sketch, tmp_path, sketch.Twice(x, domain=domain))
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda size: engine(np.ones(size)).sum(), range(1, 100))
        assert list(totals) == list(range(2, 200, 2))


def test_it_cannot_take_the_name_of_one_of_tercels(domain):
    with pytest.raises(tercel.Error, match="has an operator named 'Identity'"):
        tercel.operator(domain, "Identity")(np.negative)


def test_the_cpp_example(tmp_path):
    sketch = Sketch()
    scaled = sketch.Scale(
        sketch.input(sketch.values(1), ["size"]), factor=1.5, domain="com.example"
    )
    path = sketch.save(tmp_path / "model.onnx", sketch.Relu(scaled))
    printed = subprocess.check_output([BUILD / "example_custom_operator", path, "2", "-4", "1"])
    assert printed.split() == [b"3", b"0", b"1.5"]
