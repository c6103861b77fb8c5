"""`tercel trtexec`, with the command lines and the log lines of people's scripts."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx_models import Sketch, onnx_runtime
from yolo_models import conv, save_with_nms

INPUT = "Placeholder/inputs_x:0"


def trtexec(tercel, *flags, status=0):
    quick = ["--warmUp=0", "--duration=0", *(["--device=cpu"] if tercel.device == "cpu" else [])]
    result = tercel("trtexec", *quick, *flags, status=status)
    lines = result.stdout.splitlines()
    assert lines[0].startswith("&&&& RUNNING TensorRT.trtexec [")
    assert lines[-1] == lines[0].replace("RUNNING", "FAILED" if status else "PASSED")
    return result


def exported(tercel, name):
    return json.loads((tercel.folder / name).read_text())


@pytest.fixture
def model(tercel):
    """As TensorFlow exports: a colon in the input's name, and a Reshape that holds batch 1."""
    s = Sketch()
    x = conv(s, s.input(s.values(1, 3, 8, 8), ["n", 3, 8, 8]), 3, 2)
    path = s.save(tercel.folder / "m.onnx", s.Reshape(s.Relu(x), [1, 2, 64]))
    model = onnx.load(path)
    model.graph.input[0].name = model.graph.node[0].input[0] = INPUT
    onnx.save(model, path)
    return path


def test_summary_agrees_with_the_trace(tercel, model):
    flags = ["--iterations=10", "--streams=2", "--percentile=75", "--exportTimes=t.json"]
    log = trtexec(tercel, f"--onnx={model}", *flags).stdout
    assert all(re.match(r"\[\d\d/\d\d/\d{4}-[\d:]{8}\] \[I\] ", x) for x in log.split("\n")[1:-2])
    assert re.findall(r"\] ([\w ]+): (?:min = )?\d", log) == [
        "Throughput", "Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency",
        "Total Host Walltime", "Total GPU Compute Time",
    ]  # fmt: skip
    times = exported(tercel, "t.json")
    assert len(times) == 20 and log.count("Average on 10 runs - GPU latency") == 2
    seconds = (max(t["endD2hMs"] for t in times) - times[0]["startH2dMs"]) / 1e3
    assert float(re.search(r"Throughput: (\S+) qps", log)[1]) == pytest.approx(20 / seconds, 1e-5)
    latencies = sorted(t["h2dMs"] + t["computeMs"] + t["d2hMs"] for t in times)
    shown = re.findall(r"= (\S+) ms", re.search(r"\] Latency: .*percentile\(75%\).*", log)[0])
    wanted = [latencies[0], latencies[-1], np.mean(latencies), np.median(latencies), latencies[14]]
    assert [float(x) for x in shown] == pytest.approx(wanted, 1e-5)


def test_profile_inputs_and_exports(tercel, model):
    x = Sketch().values(2, 3, 8, 8).astype(np.float16)
    x.tofile(tercel.folder / "x.raw")
    log = trtexec(
        tercel, f"--onnx={model}", f"--minShapes={INPUT}:1x3x8x8", f"--optShapes='{INPUT}':2x3x8x8",
        "--maxShapes=Place*:4x3x8x8", f"--loadInputs={INPUT}:x.raw", "--inputIOFormats=fp16:chw",
        "--exportOutput=o.json", "--exportProfile=p.json", "--exportLayerInfo=l.json",
        "--dumpRawBindingsToFile", "--dumpProfile", "--dumpOutput", "--dumpLayerInfo",
    ).stdout  # fmt: skip
    [output] = exported(tercel, "o.json")
    alone = [onnx_runtime(model, {INPUT: np.float32([one])})[output["name"]] for one in x]
    assert output["dimensions"] == "2x2x64" and f"{output['name']}: (2x2x64)" in log
    np.testing.assert_allclose(output["values"], np.ravel(alone), atol=1e-5)
    raw = np.fromfile(tercel.folder / f"{output['name']}.output.2.2.64.Float.raw", np.float32)
    np.testing.assert_array_equal(raw, np.float32(output["values"]))
    count, *layers = exported(tercel, "p.json")
    assert f"=== Profile ({count['count']} iterations ) ===" in log
    assert sum(layer["percentage"] for layer in layers) == pytest.approx(100)
    info = exported(tercel, "l.json")
    assert [layer["Name"] for layer in info["Layers"]] == [layer["name"] for layer in layers]
    assert info["Bindings"] == [INPUT, output["name"]]


def test_an_engine_remembers_the_profile_that_was_used(tercel, model):
    profiles = ["--profile=0", "--optShapes=*:2x3x8x8", "--profile=1", "--optShapes=*:3x3x8x8"]
    flags = [*profiles, "--useProfile=1", "--saveEngine=m.plan", "--buildOnly"]
    assert "Throughput" not in trtexec(tercel, f"--onnx={model}", *flags).stdout
    assert "float32 3x3x8x8" in trtexec(tercel, "--loadEngine=m.plan").stdout


def test_dla_needs_the_fallback(tercel):
    save_with_nms(Sketch(), tercel.folder / "y.onnx")
    flags = ["--onnx=y.onnx", "--fp16", "--saveEngine=y.engine", "--useDLACore=0"]
    assert "--allowGPUFallback" in trtexec(tercel, *flags, status=1).stderr
    assert not (tercel.folder / "y.engine").exists()
    result = trtexec(tercel, *flags, "--allowGPUFallback")
    assert "pooling windows" in result.stdout and "cannot run on DLA" in result.stderr
    assert "Throughput" in trtexec(tercel, "--loadEngine=y.engine").stdout


def test_idle_flags_get_one_note_through_a_link(tercel, model):
    link = tercel.folder / "trtexec"
    link.symlink_to(tercel.path)
    flags = [f"--onnx={model}", "--workspace=4096", "--explicitBatch", "--skipInference"]
    result = subprocess.run([link, *flags], capture_output=True, text=True, env=tercel.env)
    assert "&&&& PASSED" in result.stdout
    assert result.stderr.count("--workspace, --explicitBatch") == 1


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--saveengine=x"], 2, "did you mean --saveEngine"),
        (["--uff=x.uff"], 2, "convert the model to ONNX"),
        (["--minShapes=*:1x3x8x8"], 2, "--maxShapes"),
        (["--shapes=1x3x8x8"], 2, "NAME:VALUE"),
        (["--shapes=images:1x3x8x8"], 1, INPUT),
        ([f"--{x}Shapes=*:{n}x3x8x8" for x, n in [("min", 1), ("opt", 5), ("max", 4)]], 1, "5x3"),
        (["--loadInputs=*:m.onnx"], 1, "takes 768"),
    ],
)
def test_mistakes(tercel, model, flags, status, words):
    assert words in trtexec(tercel, f"--onnx={model}", *flags, status=status).stderr


@pytest.mark.parametrize("start", [b"ptrt", b"ftrt", b'\x08\0\0\0{"a": 1}ftrt'])
def test_a_tensorrt_engine_is_recognised(tercel, start):
    (tercel.folder / "x.engine").write_bytes(start + bytes(100))
    assert "pass the ONNX file" in trtexec(tercel, "--loadEngine=x.engine", status=1).stderr
    assert "TensorRT engine" in tercel.error("inspect", "x.engine")


def test_the_flags_of_10_3_are_taken_and_debug_tensors_saved(tercel):
    s = Sketch()
    inner = s.Neg(s.input(s.values(2, 3)))
    s.save(tercel.folder / "m.onnx", s.Relu(inner))
    [(name, x)] = s.feeds.items()
    x.tofile(tercel.folder / "x.raw")
    idle = "stripWeights stripAllWeights weightless timeRefit pi safe consistency restricted"
    flags = [f"--{flag}" for flag in [*idle.split(), "leanDLLPath=a", f"markDebug={inner}"]]
    flags += [f"--loadInputs={name}:x.raw", f"--saveDebugTensors={inner}:inner.raw"]
    trtexec(tercel, "--onnx=m.onnx", "--saveEngine=e", *flags)
    assert np.array_equal(np.fromfile(tercel.folder / "inner.raw", np.float32), -x.ravel())
    assert "opens in" in trtexec(tercel, "--loadEngine=e", "--getPlanVersionOnly").stdout
    trtexec(tercel, "--loadEngine=e", "--saveDebugTensors=none:a", status=1)


def test_an_address_in_place_of_a_file_shows_no_secret(tercel):
    address = "http://admin:hunter2@127.0.0.1:1/model.onnx?token=hunter2"
    done = tercel("trtexec", f"--onnx={address}", status=1)
    assert "token=***" in done.stdout and "hunter2" not in done.stdout + done.stderr
