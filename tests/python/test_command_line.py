"""What `run` and `bench` print, and the one message that each kind of bad input gets."""

import os
import pty
import subprocess

import numpy as np
import pytest
from conftest import PROGRAM
from onnx_models import Sketch
from pictures import Net, colour_classifier, plain_picture


@pytest.fixture
def model(tmp_path):
    net = Net([1, 3, 8, 8], "camera")
    return net.save(
        tmp_path / "model.onnx", **{"a/b:0": net("Conv", net.input, np.ones((4, 3, 1, 1)))}
    )


def refusal(tercel, *arguments, status=1):
    """The message, which must be one line, with nothing printed or written besides."""
    before = set(tercel.folder.iterdir())
    result = tercel(*arguments, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert set(tercel.folder.iterdir()) - before <= {tercel.folder / "cache"}
    return result.stderr


def test_run_writes_each_output_under_a_safe_name(tercel, model):
    np.save(tercel.folder / "x.npy", np.ones((1, 3, 8, 8), np.float32))
    [report] = tercel.json("run", model, "-i", "x.npy", "-o", "out")
    wanted = {"name": "a/b:0", "file": "out/a_b_0.npy", "shape": [1, 4, 8, 8], "dtype": "float32"}
    assert report == {"outputs": [wanted]}
    assert (np.load(tercel.folder / wanted["file"]) == 3).all()


def test_bench_reports_times_sizes_and_steps(tercel, model):
    [report] = tercel.json("bench", model, "--duration", 0, "--profile", "--batch", 2)
    latency = report["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p99"]
    assert report["items_per_s"] == pytest.approx(2000 / latency["median"])
    assert 0 < report["build_s"] < report["first_result_s"] and report["peak_rss_mb"] > 0
    assert report["weight_bytes"] == 4 * 3 * 4
    assert sum(step["gflop"] for step in report["profile"]) * 1e9 == pytest.approx(
        2 * 2 * 4 * 64 * 3
    )


def test_bench_times_a_picture(tercel, tmp_path):
    model, photo = colour_classifier(tmp_path / "model.onnx"), plain_picture(tmp_path / "photo.png")
    [report] = tercel.json("bench", model, "--picture", photo, "--duration", 0)
    assert report["picture_ms"] > 0 and report["results"] == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: b"", "empty"),
        (lambda whole: whole[: len(whole) // 2], "truncated"),
        (lambda _: b"<!DOCTYPE html><html></html>", "web page"),
        (lambda _: b"some notes about a model\n", "ONNX"),
        (lambda whole: whole.replace(b"Conv", b"Warp"), "Warp"),
    ],
)
def test_a_bad_model(tercel, model, spoil, cause):
    model.write_bytes(spoil(model.read_bytes()))
    message = refusal(tercel, "build", model, "-o", "model.tercel")
    assert str(model) in message and cause in message


def test_missing_files(tercel, model):
    assert "gone.onnx: cannot open" in refusal(tercel, "build", "gone.onnx", "-o", "model.tercel")
    assert "gone.npy: cannot open" in refusal(tercel, "run", model, "-i", "gone.npy", "-o", "out")
    assert "cannot write" in refusal(tercel, "build", model, "-o", "gone/model.tercel")


def test_a_wrong_input(tercel, model):
    np.save(tercel.folder / "x.npy", np.ones((1, 8, 8, 3), np.float32))
    message = refusal(tercel, "run", model, "-i", "data=x.npy", "-o", "out")
    assert "'data'" in message and "'camera'" in message
    message = refusal(tercel, "run", model, "-i", "camera=x.npy", "-o", "out")
    assert "1x8x8x3" in message and "1x3x8x8" in message
    assert "'camera' is missing" in refusal(tercel, "run", model, "-o", "out")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--presicion=fp16"], "did you mean --precision?"),
        (["--precision", "half"], "fp32, tf32, bf16, fp16 or int8"),
        (["--device", "gpu"], "cuda"),
        (["--batch", "0"], "from 1"),
        (["--shape", "camera=1x3xbig"], "'big'"),
        (["extra"], "unexpected argument"),
    ],
)
def test_wrong_usage(tercel, model, flags, advice):
    assert advice in refusal(tercel, "bench", model, *flags, status=2)


def test_a_mistyped_command(tercel):
    assert "did you mean detect?" in tercel.error("detcet", status=2)


def test_a_gpu_that_is_not_there(tercel, model):
    tercel.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "--device cpu" in refusal(tercel, "build", model, "-o", "m.tercel", "--device", "cuda")


def test_progress_shows_on_a_terminal_alone(tercel, tmp_path):
    model = colour_classifier(tmp_path / "model.onnx")
    photo = plain_picture(tmp_path / "photo.png", size=(2000, 2000))
    assert "\r" not in tercel("classify", model, photo, photo).stderr
    screen, terminal = pty.openpty()
    command = [tercel.path, "classify", model, *[photo] * 200]
    with subprocess.Popen(
        command, env=tercel.env, stdout=subprocess.DEVNULL, stderr=terminal
    ) as run:
        os.close(terminal)
        shown = b""
        while b"Pictures [" not in shown:
            shown += os.read(screen, 4096)  # Fails if the program ends first.
        run.terminate()
    os.close(screen)


def test_a_models_names_cannot_steer_the_terminal(tercel):
    s = Sketch()
    output = getattr(s, "Odd\x1b[2J\x9b2J")(s.input(s.values(1, 2)))
    s.save(tercel.folder / "odd.onnx", output)
    for shown in (tercel.error("run", "odd.onnx"), tercel("inspect", "odd.onnx").stdout):
        assert "Odd?[2J?2J" in shown


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("tercel dete", ["detect", "detectnet"]),
        ("tercel stream clip.mp4 --clip-b", ["--clip-before", "--clip-budget"]),
        ("tercel detect --out", ["--output"]),
        ("tercel classify resnet-", ["resnet-18", "resnet-50"]),
        ("tercel classify de", []),  # A file begins so, and is left to the shell.
    ],
)
def test_bash_completes(tercel, words, offered):
    (tercel.folder / "deer.onnx").touch()
    script = f"""source <(tercel completion)
        COMP_WORDS=({words}) COMP_CWORD={len(words.split()) - 1}
        _tercel; echo "${{COMPREPLY[@]}}" """
    path = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "TERCEL_CACHE_DIR": "cache"}
    printed = subprocess.check_output(
        ["bash", "-c", script], cwd=tercel.folder, env=path, text=True
    )
    assert printed.split() == offered
