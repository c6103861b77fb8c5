"""PyTorch's and CuPy's tensors on the GPU. Skipped where there is none."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import Sketch, onnx_runtime
from videos import GREEN, RED, box_at, frame_with, square_detector

import tercel
import tercel.backend

if not tercel.backend.supports_device("CUDA"):
    pytest.skip("no GPU", allow_module_level=True)
torch = pytest.importorskip("torch")

HALF_A_SECOND = 10**9  # In the GPU's cycles.


@pytest.fixture
def network(tmp_path):
    sketch = Sketch()
    x = sketch.input(sketch.values(2, 3, 64, 64))
    features = sketch.Relu(sketch.Conv(x, sketch.values(16, 3, 3, 3), pads=[1] * 4))
    path = sketch.save(tmp_path / "network.onnx", sketch.Conv(features, sketch.values(8, 16, 1, 1)))
    [expected] = onnx_runtime(path, sketch.feeds).values()
    return tercel.load(path, device="cuda", strict=True), sketch.feeds[x], expected


def assert_close(got, expected):
    np.testing.assert_allclose(got.cpu().numpy(), expected, rtol=1e-3, atol=1e-3)


def test_tensors_come_back_as_they_went_in(network):
    engine, x, expected = network
    tensor = torch.from_numpy(x).cuda()
    shifted = torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(x.shape)
    forms = [tensor, tensor.to(memory_format=torch.channels_last), tensor.double(), shifted]
    outputs = [engine(form) for form in [*forms, tensor.clone().requires_grad_()]]
    engine(torch.zeros_like(tensor))
    for y in outputs:
        assert (y.device, y.dtype) == (tensor.device, torch.float32)
        assert_close(y, expected)
    assert isinstance(engine(tensor.cpu()), np.ndarray)


def test_nothing_passes_through_the_host(network, tmp_path):
    engine, x, _ = network
    tensor = torch.from_numpy(x).cuda()
    engine(tensor)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        engine(tensor)
        torch.cuda.synchronize()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    if not any(event.get("cat") == "kernel" for event in events):
        pytest.skip("the profiler sees no kernels here")
    copies = [event["name"] for event in events if event.get("cat") == "gpu_memcpy"]
    assert len(copies) <= 2 and all("DtoD" in name for name in copies), copies


@pytest.mark.parametrize("side", [False, True], ids=["default stream", "side stream"])
def test_a_run_takes_its_place_in_the_stream_without_waiting(network, side):
    engine, x, expected = network
    source = torch.from_numpy(x).cuda()
    stream = torch.cuda.Stream() if side else torch.cuda.default_stream()
    torch.cuda.synchronize()

    def produce_run_and_consume(cycles):
        with torch.cuda.stream(stream):
            tensor = torch.zeros_like(source)
            torch.cuda._sleep(cycles)
            tensor.copy_(source)  # The engine must wait for this,
            doubled = engine(tensor) * 2  # this must wait for the engine,
            tensor.zero_()  # and so must this.
        return doubled

    # Compiling, loading kernels and growing the pool all wait for the GPU, so they come first.
    produce_run_and_consume(1).zero_()
    with torch.cuda.stream(stream):
        engine(torch.zeros_like(source))
    torch.cuda.synchronize()

    doubled = produce_run_and_consume(HALF_A_SECOND)
    assert not stream.query()
    stream.synchronize()
    assert_close(doubled, 2 * expected)


def test_threads_with_streams_of_their_own_share_an_engine(network):
    engine, x, expected = network

    def work(factor):
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.from_numpy(x).cuda()
            # The network has no bias, so it scales as its input does.
            outputs = [engine(tensor * (factor + i % 2)) / (factor + i % 2) for i in range(200)]
            for y in outputs:
                assert_close(y, expected)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [1, 3, 5]))


def test_inputs_and_outputs_of_the_host_join_in(tmp_path):
    sketch = Sketch()
    total = sketch.Add(*(sketch.input(sketch.values(4, 5)) for _ in range(2)))
    outputs = total, sketch.NonZero(sketch.Relu(total)), sketch.Shape(total)
    path = sketch.save(tmp_path / "model.onnx", *outputs)
    first, second = sketch.feeds.values()
    got = tercel.load(path, device="cuda")(first, torch.from_numpy(second).cuda())
    for y, expected in zip(got, onnx_runtime(path, sketch.feeds).values(), strict=True):
        assert y.is_cuda
        assert_close(y, expected)


def test_an_engine_on_the_cpu_refuses_them(network):
    engine = tercel.load(network[0].to_bytes(), device="cpu")
    with pytest.raises(tercel.Error, match="does not use CUDA; move it to the host"):
        engine(torch.from_numpy(network[1]).cuda())


def test_cupy(network):
    cupy = pytest.importorskip("cupy")
    engine, x, expected = network
    for stream in [cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)]:
        with stream:
            y = engine(cupy.asfortranarray(cupy.asarray(x)))
            assert isinstance(y, cupy.ndarray)
            np.testing.assert_allclose(y.get(), expected, rtol=1e-3, atol=1e-3)


def test_pictures_on_the_gpu_are_read_where_they_lie_once_they_are_ready(tmp_path):
    model = square_detector(tmp_path / "squares.onnx")
    frame = frame_with((RED, box_at(20, 30)), (GREEN, box_at(120, 60))).repeat(2, 0).repeat(2, 1)
    planes = torch.from_numpy(frame).permute(2, 0, 1).contiguous().cuda()
    for device in ("cuda", "cpu"):
        predictor = tercel.Predictor(model, device=device, batch=2)
        expected = predictor(frame)
        with torch.cuda.stream(torch.cuda.Stream()):
            late = torch.zeros_like(planes)
            torch.cuda._sleep(HALF_A_SECOND)
            late += planes
            results = predictor([late.permute(1, 2, 0), frame])
        assert len(expected) == 2 and [it.to_dict() for it in results] == [expected.to_dict()] * 2
        np.testing.assert_array_equal(results[0].draw(), expected.draw())
