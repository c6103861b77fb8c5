"""No command and no call destroys a source, another output, or someone else's picture or video."""

import io
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from pictures import Net, colour_classifier, plain_picture, rows_detector
from PIL import Image
from test_darknet import SMALL, write_network
from videos import RED, Running, box_at, frame_with, needs_gstreamer, read_video, write_video

import tercel as package
from tercel.jetson import utils


def contents(folder):
    files = (it for it in folder.rglob("*") if it.is_file() and "cache" not in it.parts)
    return {file: file.read_bytes() for file in files}


def names_in(folder):
    return sorted(it.name for it in folder.iterdir())


def refusal(tercel, command, status=1):
    """What a command says that must fail and leave every file as it was."""
    before = contents(tercel.folder)
    result = tercel(*(command.split() if isinstance(command, str) else command), status=status)
    assert contents(tercel.folder) == before
    return result.stdout + result.stderr


@pytest.fixture
def folder(tmp_path):
    net = Net([1, 3, 8, 8])
    mixed = net("Conv", net.pixels, np.eye(3).reshape(3, 3, 1, 1))
    net.save(tmp_path / "m.onnx", out=net("Flatten", net("GlobalAveragePool", mixed)))
    external = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(onnx.load(tmp_path / "m.onnx"), tmp_path / "split.onnx", **external)
    rows_detector(tmp_path / "boxes.onnx", [[4, 16, 28, 60, 0.9, 0]])
    write_network(tmp_path, SMALL)
    (tmp_path / "soft.onnx").symlink_to("m.onnx")
    os.link(tmp_path / "m.onnx", tmp_path / "hard.onnx")
    (tmp_path / "labels.json").write_text("a\nb\nc\n")
    (tmp_path / "config.json").write_text("[property]\nonnx-file=boxes.onnx\n")
    (tmp_path / "calib.cache").write_text("TRT-8601-EntropyCalibration2\nimages: 3c010a14\n")
    np.save(tmp_path / "out.npy", np.zeros((1, 3, 8, 8), np.float32))
    np.zeros((1, 3, 8, 8), np.float32).tofile(tmp_path / "in.raw")
    for name in "ab":
        plain_picture(tmp_path / f"ph/{name}.jpg")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "build m.onnx -o m.onnx",
        "build m.onnx -o soft.onnx --overwrite",
        "build soft.onnx -o hard.onnx",
        "build split.onnx -o m.data",
        "build m.onnx --labels labels.json -o labels.json",
        "convert m.onnx -o ph/../m.onnx",
        "convert net.cfg -o net.weights",
        "convert net.weights -o net.cfg",
        "inspect m.onnx --html m.onnx",
        "quantize m.onnx ph -o m.onnx",
        "quantize m.onnx ph -o ph/b.jpg --overwrite",
        "quantize m.onnx calib.cache -o calib.cache",
        "quantize m.onnx out.npy -o q.onnx --save-cache out.npy",
        "run m.onnx -i out.npy -o .",
        "bench m.onnx -i out.npy -o .",
        "trtexec --onnx=m.onnx --saveEngine=m.onnx",
        "trtexec --onnx=m.onnx --loadInputs=images:in.raw --exportOutput=in.raw",
        "trtexec --onnx=m.onnx --int8 --calib=calib.cache --exportTimes=calib.cache",
        "stream --config config.json ph -o config.json",
        "stream --model m.onnx --labels labels.json ph -o labels.json",
        "detectnet --model=boxes.onnx ph/a.jpg --input-save=ph/a.jpg --overwrite",
    ],
)
def test_an_output_never_replaces_a_source(tercel, folder, command):
    assert "would replace the source" in refusal(tercel, command)


@pytest.mark.parametrize(
    "command",
    [
        "quantize m.onnx ph -o q.onnx --save-cache ./q.onnx",
        "quantize m.onnx ph -o q.onnx --save-cache ahead",
        "trtexec --onnx=m.onnx --saveEngine=a --exportTimes=a",
        "detectnet --model=boxes.onnx ph o.png --output-save=o.png",
    ],
)
def test_two_outputs_are_never_one_file(tercel, folder, command):
    (folder / "ahead").symlink_to("q.onnx")
    assert "same file" in refusal(tercel, command)


def test_an_engine_file_may_be_updated_from_itself(tercel, folder):
    tercel("build", "m.onnx", "-o", "e.tercel")
    tercel("build", "e.tercel", "-o", "e.tercel", "--batch", 2)
    tercel("trtexec", "--loadEngine=e.tercel", "--saveEngine=e.tercel", "--skipInference")
    package.load(folder / "e.tercel").save(folder / "e.tercel")
    assert "source" in refusal(tercel, "convert e.tercel -o e.tercel")
    assert "source" in refusal(tercel, "trtexec --onnx=e.tercel --int8 --saveEngine=e.tercel")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("detectnet --model=boxes.onnx ph/a.jpg ph/b.jpg", 2),
        ("detect boxes.onnx -o ph/b.jpg ph/a.jpg", 2),
        ("stream --model boxes.onnx ph/a.jpg -o ph/b.jpg", 1),
        ("build m.onnx -o ph/b.jpg", 1),
    ],
)
def test_it_takes_a_flag_to_replace_someone_elses_picture(tercel, folder, command, status):
    assert "tercel did not write" in refusal(tercel, command, status)
    before = (folder / "ph/b.jpg").read_bytes()
    tercel(*command.split(), "--overwrite")
    assert (folder / "ph/b.jpg").read_bytes() != before


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("build m.onnx -o o.tercel", 1),
        ("detect boxes.onnx ph/a.jpg -o o.png", 2),
        ("stream --model boxes.onnx ph -o o.jsonl", 1),
    ],
)
def test_it_takes_a_flag_to_replace_a_read_only_file(tercel, folder, command, status):
    tercel(*command.split())
    output = folder / command.split()[-1]
    output.chmod(0o444)
    assert "read-only" in refusal(tercel, command, status)
    inode = output.stat().st_ino
    tercel(*command.split(), "--overwrite")
    assert output.stat().st_ino != inode


@pytest.mark.parametrize(
    "command",
    [
        "detect boxes.onnx ph -o ph/drawn",
        "detect boxes.onnx ph/*.jpg -o ph/out_%i.jpg",
        "detectnet --model=boxes.onnx ph ph/drawn",
        "stream --model boxes.onnx ph -o ph/drawn/ -o ph/last.png",
    ],
)
def test_a_second_run_gives_the_same_files(tercel, folder, command):
    first = tercel(*command.split()).stdout, contents(folder)
    assert (tercel(*command.split()).stdout, contents(folder)) == first


@pytest.mark.parametrize("name", ["o.jpg", "o.png"])
def test_a_drawing_is_ours_until_it_is_edited_or_read(tercel, folder, name):
    tercel("detect", "boxes.onnx", "ph/a.jpg", "-o", name)
    assert "source" in refusal(tercel, f"detect boxes.onnx {name} ph/a.jpg -o .", 2)
    drawing = Image.open(io.BytesIO((folder / name).read_bytes()))
    assert "tercel" in str(drawing.info)
    drawing.rotate(10).save(folder / name)  # A JPEG keeps its comment.
    assert "did not write" in refusal(tercel, f"detect boxes.onnx ph/a.jpg -o {name}", 2)


@pytest.mark.parametrize("name", ["my%20dog.jpg", "a%3d.png", "50%discount.jpg", "100%.jpg"])
def test_a_percent_sign_need_not_be_a_number(tercel, folder, name):
    for command in (["detect", "boxes.onnx"], ["stream", "--model", "boxes.onnx"]):
        tercel(*command, "ph/a.jpg", "-o", f"{command[0]}/{name}")
        assert names_in(folder / command[0]) == [name]


def test_pictures_of_one_name_are_numbered_in_a_folder(tercel, folder):
    names = ["1/img.png", "2/img.png", "3/img_2.png", "4/IMG.png"]
    tercel("detect", "boxes.onnx", *(plain_picture(folder / it) for it in names), "-o", "d/")
    assert names_in(folder / "d") == ["IMG_3.png", "img.png", "img_2.png", "img_2_2.png"]


def test_the_library_loses_nothing_either(folder):
    before = contents(folder)
    for model, output in [
        ("m.onnx", "hard.onnx"),
        ("split.onnx", "m.data"),
        ("net.cfg", "net.weights"),
    ]:
        with pytest.raises(package.Error, match="replace the source"):
            package.load(folder / model).save(folder / output, overwrite=True)
    photo = folder / "ph/a.jpg"
    found = package.Detector(folder / "boxes.onnx")(photo)
    for save in (found.save, lambda path: utils.videoOutput(str(path))):
        with pytest.raises(package.Error, match="did not write"):
            save(photo)
    assert contents(folder) == before

    found.save(photo, overwrite=True)
    source = utils.videoSource(str(photo))
    with pytest.raises(package.Error, match="replace the source"):
        utils.videoOutput(str(photo), argv=["", "--overwrite"])
    source.Close()
    utils.videoOutput(str(photo))


@pytest.fixture
def video(tmp_path):
    colour_classifier(tmp_path / "m.onnx")
    return write_video(tmp_path / "v.mp4", [frame_with((RED, box_at(i, 9))) for i in range(5)])


@needs_gstreamer
@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("gst:filesrc location=v.mp4", "v.mp4"),
        ('filesrc location = "./v.mp4" ! decodebin ! appsink', "v.mp4"),
        ("gst:uridecodebin uri=file://{}/v.mp4", "v.mp4"),
        ("gst:splitfilesrc location=v*.mp4", "v.mp4"),
        ("v.mp4", "gst:x264enc ! mp4mux ! filesink location=v.mp4"),
    ],
)
def test_a_pipelines_files_count(tercel, video, source, output):
    words = ["stream", "--model", "m.onnx", source.format(tercel.folder), "-o", output]
    assert "replace the source" in refusal(tercel, [*words, "--overwrite"])


@needs_gstreamer
def test_only_our_own_videos_are_replaced(tercel, video):
    names = ["50%speed.mp4", "goal ! 2.mov", "a.mkv", "a.webm", "a.avi", "a.ts"]
    pipeline = "gst:x264enc ! mp4mux ! filesink location=b.mp4"
    command = ["stream", "--model", "m.onnx", video]
    for _ in range(2):
        tercel(*command, *(f"--output={it}" for it in [*names, pipeline]))
    for name in [*names, "b.mp4"]:
        assert len(read_video(tercel.folder / name)[0]) == 5, name
    assert len(tercel.json("stream", "--model", "m.onnx", "a.ts")) == 5
    shutil.copy(video, tercel.folder / "b.mp4")
    for output in ("b.mp4", pipeline):
        assert "did not write" in refusal(tercel, [*command, "-o", output])


@pytest.fixture
def terminal():
    """Under nohup SIGHUP is ignored, which the programs that a test starts would inherit."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@needs_gstreamer
def test_a_closed_terminal_finishes_the_recording(tercel, video, terminal):
    with Running(tercel, "--model", "m.onnx", video, "--loop", "-1", "-o", "o.mp4") as run:
        run.wait_for_frames(0, 25)
        run.interrupt(signal.SIGHUP)
    assert len(read_video(tercel.folder / "o.mp4")[0]) == len(run.lines)


@needs_gstreamer
def test_a_closed_terminal_finishes_a_scripts_recordings(video, tmp_path, terminal):
    script = """if True:
        import signal, sys
        from tercel.jetson.utils import videoOutput, videoSource
        source, output = videoSource("v.mp4", sys.argv), videoOutput("o.mp4", sys.argv)
        while source.IsStreaming():
            output.Render(source.Capture(timeout=-1))
        signal.raise_signal(signal.SIGHUP)"""
    flags = ["--input-loop=2", "--input-save=in.mkv", "--output-save=copy.mp4"]
    ended = subprocess.run([sys.executable, "-c", script, *flags], cwd=tmp_path)
    assert ended.returncode == -signal.SIGHUP
    for name in ("o.mp4", "in.mkv", "copy.mp4"):
        assert len(read_video(tmp_path / name)[0]) == 10
