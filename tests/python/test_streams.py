"""`tercel stream`, and video in other commands: sources, sinks, and what goes wrong with them."""

import ctypes.util
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pictures import colour_classifier, iou
from PIL import Image
from videos import (
    GREEN,
    HEIGHT,
    RED,
    WIDTH,
    Running,
    box_at,
    frame_with,
    launch,
    needs_gstreamer,
    of_stream,
    raw_source,
    read_video,
    square_detector,
    write_video,
)

pytestmark = needs_gstreamer

ACROSS = [box_at(10 + 6 * i, 20) for i in range(24)]
DOWN = [box_at(120, 4 * i) for i in range(15)]
PASSWORD = "s3cr@t:/x"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    square_detector(folder / "squares.onnx")
    write_video(folder / "across.mp4", [frame_with((RED, box)) for box in ACROSS])
    write_video(folder / "down.mp4", [frame_with((GREEN, box)) for box in DOWN])
    return folder


@pytest.fixture
def model(files):
    return ["--model", files / "squares.onnx"]


def assert_follows(lines, class_id, boxes):
    assert [line["frame"] for line in lines] == list(range(len(boxes)))
    for line, box in zip(lines, boxes, strict=True):
        [found] = line["detections"]
        assert (found["class"], found["id"]) == (class_id, 1)
        assert found["box"] == pytest.approx(box, abs=1)


def is_near(pixel, colour):
    return np.abs(pixel.astype(int) - colour).max() < 25


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_a_model_with_its_batch_baked_in_serves_two_videos(tercel, files, threads):
    config = tercel.folder / "config.txt"
    keys = f"onnx-file={files}/squares.onnx\nbatch-size=2\nnet-scale-factor=0.00392157"
    config.write_text(f"[property]\n{keys}\n")
    videos = [files / "across.mp4", files / "down.mp4"]
    flags = ["--config", config, "--threads", threads]
    together = tercel.json("stream", *flags, *videos, "--batch-timeout", 1000)
    assert_follows(of_stream(together, 0), 0, ACROSS)
    assert_follows(of_stream(together, 1), 1, DOWN)
    for stream, video in enumerate(videos):
        alone = tercel.json("stream", *flags, video, "--batch", 1)
        assert [{**line, "stream": 0} for line in of_stream(together, stream)] == alone


@pytest.mark.parametrize(
    "layout",
    [
        "NV12,colorimetry=bt601",
        "NV12,colorimetry=bt709",
        "I420,colorimetry=bt709",
        "I420,colorimetry=1:4:0:0",  # Full range.
        "RGB",
        "BGRx",
    ],
)
def test_frames_keep_their_colours(tercel, model, layout):
    colour = (200, 40, 90)
    source = raw_source(tercel.folder / "in.rgb", [frame_with((colour, [40, 20, 160, 100]))])
    # An odd width gives the rows padding.
    caps = f"video/x-raw,format={layout}"
    pipeline = f"{source} ! videocrop right=3 ! videoconvert ! {caps} ! appsink drop=true"
    flags = ["--no-track", "--fit", "stretch", "--threshold", 0.5]
    [line] = tercel.json("stream", *model, pipeline, *flags, "-o", "drawn.png")
    [found] = line["detections"]
    assert found["score"] == pytest.approx(200 / 255, abs=0.01) and "id" not in found
    assert found["box"] == pytest.approx([40, 20, 160, 100], abs=1.5)
    drawn = np.array(Image.open(tercel.folder / "drawn.png"))
    assert drawn.shape == (HEIGHT, WIDTH - 3, 3)
    assert drawn[70, 100] == pytest.approx(colour, abs=3)


def test_every_kind_of_output(tercel, files, model):
    outputs = ["tiles.mp4", "each/%s.mkv", "all.jsonl", "kitti:boxes", "kitti-track:tracks"]
    flags = [word for output in outputs for word in ("-o", output)]
    lines = tercel.json("stream", *model, files / "across.mp4", files / "down.mp4", *flags)
    folder = tercel.folder
    assert [json.loads(line) for line in (folder / "all.jsonl").read_text().splitlines()] == lines

    frames, rate = read_video(folder / "each/1.mkv")
    assert (len(frames), rate, frames[0].shape) == (len(DOWN), 10, (HEIGHT, WIDTH, 3))
    x1, _, x2, y2 = DOWN[-1]
    assert is_near(frames[-1][y2 - 8, x1 + 15], GREEN)
    assert not is_near(frames[-1][y2 - 1, x2 - 1], GREEN), "the box is drawn"

    # A tile is 640 by 360, in which a frame is three times its size. One that has ended stays.
    frames, rate = read_video(folder / "tiles.mp4")
    assert len(frames) >= len(ACROSS) and (rate, frames[0].shape) == (10, (360, 1280, 3))
    for left, colour, (x, y, _, _) in ((20, RED, ACROSS[-1]), (660, GREEN, DOWN[-1])):
        assert is_near(frames[-1][3 * (y + 15), left + 3 * (x + 15)], colour)

    assert len(list((folder / "boxes").iterdir())) == len(ACROSS) + len(DOWN)
    [found] = of_stream(lines, 1)[3]["detections"]
    row = (folder / "boxes/00_001_000003.txt").read_text().split()
    assert row[:4] == [found["label"], "0.0", "0", "0.0"] and len(row) == 16
    numbers = [float(word) for word in row[4:8] + row[-1:]]
    assert numbers == pytest.approx([*found["box"], found["score"]], abs=0.01)
    assert (folder / "tracks/00_001_000003.txt").read_text().split() == [row[0], "1", *row[1:]]


def test_every_codec_keeps_its_colours_and_frames(tercel, model):
    colour = (200, 40, 90)
    Image.new("RGB", (800, 600), colour).save(tercel.folder / "in.png")  # Large enough for BT.709.
    for name, codec in [
        ("a.mp4", "h264"),
        ("a.avi", "mjpeg"),
        ("a.webm", "vp8"),
        ("b.webm", "vp9"),
    ]:
        tercel("stream", *model, "in.png", "--loop", 2, "-o", name, "--output-codec", codec)
        frames, _ = read_video(tercel.folder / name)
        assert len(frames) == 3 and frames[-1][300, 400] == pytest.approx(colour, abs=6), name


def test_a_killed_recording_plays(tercel, files, model):
    names = ["a.mp4", "a.mkv"]
    flags = [f"--output={name}" for name in names]
    with Running(tercel, *model, files / "down.mp4", "--loop", "-1", *flags) as run:
        run.wait_for_frames(0, 200)
    for name in names:
        assert len(read_video(tercel.folder / name)[0]) > 100


def test_a_video_that_is_cut_short_gets_a_note(tercel, model):
    whole = tercel.folder / "whole.mkv"
    source = "videotestsrc pattern=snow num-buffers=120 ! video/x-raw,width=32,height=32"
    launch(f"{source} ! jpegenc ! matroskamux ! filesink location={whole}")
    (tercel.folder / "half.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    notes = tercel("stream", *model, whole, "half.mkv").stderr
    assert notes.count("cut short") == 1 and "half.mkv: its frames end 2." in notes


def test_a_stream_may_change_its_size_and_format(tercel, model):
    red = "videotestsrc pattern=red num-buffers=2 ! video/x-raw"
    parts = f"{red},format=NV12,width=64,height=48 ! c. {red},format=I420,width=33,height=21 ! c."
    lines = tercel.json("stream", *model, f"gst:{parts} concat name=c", "--fit", "stretch")
    boxes = [line["detections"][0]["box"] for line in lines]
    assert boxes == [[0, 0, 64, 48]] * 2 + [[0, 0, 33, 21]] * 2


def test_a_name_need_not_be_utf8(tercel, files, model):
    name = os.fsdecode(b"caf\xe9.MP4")
    shutil.copy(files / "down.mp4", tercel.folder / name)
    assert_follows(tercel.json("stream", *model, name), 1, DOWN)


def test_names_are_never_read_as_pipelines(tercel, files, model):
    name = 'a ! b "c" (1), 100% d=e.mp4'
    shutil.copy(files / "down.mp4", tercel.folder / name)
    assert_follows(tercel.json("stream", *model, name, "-o", 'out "1" a=b.mp4'), 1, DOWN)
    assert len(read_video(tercel.folder / 'out "1" a=b.mp4')[0]) == len(DOWN)
    assert_follows(tercel.json("stream", *model, (tercel.folder / name).as_uri()), 1, DOWN)
    assert "replace the source" in tercel.error("stream", *model, name, "-o", f"./{name}")


def test_a_repeated_file_goes_on_counting(tercel, files, model):
    lines = tercel.json("stream", *model, files / "down.mp4", "--loop", -1, "--frames", 40)
    assert [(it["frame"], it["seconds"]) for it in lines] == [(i, i / 10) for i in range(40)]


def test_a_video_is_turned_and_scaled(tercel, files, model):
    flags = ["--input-flip", "rotate-180", "--input-width", 400, "--input-height", 240]
    [line] = tercel.json("stream", *model, files / "across.mp4", "--frames", 1, *flags)
    assert line["detections"][0]["box"] == pytest.approx([320, 140, 380, 200], abs=3)


def test_a_phones_video_is_turned_upright(tercel, files, model):
    video = bytearray((files / "across.mp4").read_bytes())
    quarter_turn = struct.pack(">9i", 0, 1 << 16, 0, -(1 << 16), 0, 0, 0, 0, 1 << 30)
    matrix = video.index(b"tkhd") + 44
    video[matrix : matrix + len(quarter_turn)] = quarter_turn
    (tercel.folder / "turned.mp4").write_bytes(video)
    [line] = tercel.json("stream", *model, "turned.mp4", "--frames", 1)
    assert line["detections"][0]["box"] == pytest.approx(box_at(70, 10), abs=3)


def test_between_inferences_the_tracker_predicts(tercel, files, model):
    lines = tercel.json("stream", *model, files / "across.mp4", "--interval", 1)
    assert [line.get("inferred", True) for line in lines] == [True, False] * 12
    for line, box in zip(lines[9:], ACROSS[9:], strict=True):
        [found] = line["detections"]
        assert found["id"] == 1 and found["box"] == pytest.approx(box, abs=2)


def test_bad_sources_do_not_hold_up_the_others(tercel, files, model):
    (tercel.folder / "cut.mp4").write_bytes((files / "across.mp4").read_bytes()[:900])
    (tercel.folder / "empty.mp4").touch()
    bad = ["missing.mp4", "cut.mp4", "empty.mp4", "gst:nonesuch", "test://7x7", "display://0"]
    result = tercel("stream", *model, *bad, files / "down.mp4", "--json", "--batch", 4, status=1)
    assert_follows([json.loads(line) for line in result.stdout.splitlines()], 1, DOWN)
    for name in bad:
        assert result.stderr.count(f"tercel: {name}: ") == 1


def test_an_error_is_heard_however_early_a_reader_raises_it(tercel, files, model):
    """GStreamer loses one now and then, so it takes many to show."""
    (tercel.folder / "cut.mp4").write_bytes((files / "across.mp4").read_bytes()[:900])
    for _ in range(5):
        errors = tercel.error("stream", *model, *["cut.mp4"] * 60)
        assert errors.count("cut.mp4: This file contains no playable streams") == 60


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("out.xyz", ".mp4"),
        ("out.gif", ".jpg"),
        ("webrtc://@:8554/out", "gst:"),
        ("full.mp4", "space"),
    ],
)
def test_a_bad_output_is_explained(tercel, files, model, output, advice):
    (tercel.folder / "full.mp4").symlink_to("/dev/full")
    assert advice in tercel.error("stream", *model, files / "across.mp4", "-o", output)


def test_a_stalled_source_holds_nobody_up_and_ctrl_c_finishes_files(tercel, files, model):
    stalled = "gst:videotestsrc is-live=true ! valve drop=true"
    flags = ["--loop", "-1", "--batch", "2", "-o", "%s.mp4", "-o", "tiles.mp4"]
    with Running(tercel, *model, stalled, files / "down.mp4", *flags) as run:
        run.wait_for_frames(1, 40)
        run.interrupt()
    assert not of_stream(run.lines, 0)
    for name in ("1.mp4", "tiles.mp4"):
        assert len(read_video(tercel.folder / name)[0]) == len(run.lines)


def test_a_live_source_drops_its_oldest_frames_and_counts_them(tercel, model):
    slow = "gst:identity sleep-time=20000 ! fakesink"
    flags = ["--input-rate", 1000, "--frames", 300, "-o", slow, "--json"]
    result = tercel("stream", *model, "test://64x48", *flags)
    numbers = [json.loads(line)["frame"] for line in result.stdout.splitlines()]
    assert numbers == sorted(set(numbers)) and numbers[-4:] == [296, 297, 298, 299]
    assert len(numbers) < 300
    assert f"stream 0: {len(numbers)} frames, {300 - len(numbers)} dropped" in result.stderr


class Camera:
    def __init__(self):
        self.port = 0
        self.start()

    def start(self):
        script = Path(__file__).with_name("rtsp_server.py")
        command = [sys.executable, script, str(self.port), "admin", PASSWORD]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def stop(self):
        self.process.kill()
        self.process.wait()

    def address(self, password=PASSWORD):
        return f"rtsp://admin:{password}@127.0.0.1:{self.port}/camera"


@pytest.fixture
def camera():
    if not ctypes.util.find_library("gstrtspserver-1.0"):
        pytest.skip("GStreamer's RTSP server is not installed")
    camera = Camera()
    yield camera
    camera.stop()


def test_a_camera_that_restarts_resumes_and_the_others_go_on(tercel, model, camera):
    steady = "gst:videotestsrc is-live=true ! video/x-raw,framerate=20/1"
    with Running(tercel, *model, camera.address(), steady, "--batch", "2") as run:
        run.wait_for_frames(0, 10)
        camera.stop()
        run.wait_for_frames(1, 30)
        camera.start()
        run.wait_for_frames(0, 10)
        notes = run.interrupt()
    lines = of_stream(run.lines, 0)
    assert all(line["detections"][0]["box"] == [0, 0, WIDTH, HEIGHT] for line in lines)
    assert max(np.diff([line["seconds"] for line in lines])) > 0.5
    shown = re.escape(camera.address("***"))
    assert re.search(f"{shown}: .*; trying again\n(.*\n)*.*{shown}: connected", notes)
    assert "s3cr" not in notes


def test_passwords_stay_out_of_errors(tercel, model, camera):
    wrong = camera.address("s3cret")
    refused = tercel.error("stream", *model, wrong)
    assert "check the user and the password" in refused
    camera.stop()
    messages = [
        refused,
        tercel.error("stream", *model, wrong + "?user=a&loginpas=s3cret", "--retries", 1),
        tercel.error("stream", *model, 'gst:nonesuch user-pw="a s3cret"'),
        tercel.error("stream", "--model", wrong, wrong),
        tercel.error("stream", *model, wrong, "-o", wrong),
        tercel.error("detectnet", *model, wrong, wrong, wrong, status=2),
        tercel("stream", *model, wrong, "--dry-run").stdout,
        tercel("stream", *model, wrong.replace("//", "/"), "--dry-run").stdout,
        tercel("stream", *model, "http://127.0.0.1/?a=s3cret", "--dry-run").stdout,
        tercel.error("stream", *model, "gst:nonesuch user-pw = s3cret"),
    ]
    assert not [message for message in messages if "s3cret" in message]


def test_without_gstreamer_pictures_work_and_videos_name_the_packages(tercel, files, model):
    tercel.path = Path(shutil.copy(tercel.path, tercel.folder))
    assert "gstreamer1.0-libav" in tercel.error("stream", *model, files / "down.mp4")
    (tercel.folder / "in").mkdir()
    for i, box in enumerate(DOWN):
        Image.fromarray(frame_with((GREEN, box))).save(tercel.folder / f"in/frame{i}.png")
    for source in ("in", "in/*.png", "in/frame%d.png"):
        assert_follows(tercel.json("stream", *model, source, "-o", "out/%03d.png"), 1, DOWN)
    tercel("detectnet", *model, "--headless", "in/frame%d.png", "out/net%03d.png")
    assert (tercel.folder / "out/014.png").exists() and (tercel.folder / "out/net014.png").exists()
    assert "replace the source" in tercel.error("stream", *model, "in", "-o", "in/frame%i.png")
    (tercel.folder / "in/frame3.png").write_text("damaged")
    result = tercel("stream", *model, "in", "--json", status=1)
    assert "frame3.png" in result.stderr and len(result.stdout.splitlines()) == len(DOWN) - 1


def test_a_classifier_names_whole_frames(tercel, files):
    flags = ["--model", colour_classifier(tercel.folder / "colours.onnx"), "--mean", 0, "--std", 1]
    lines = tercel("stream", *flags, "--fit", "stretch", files / "down.mp4").stdout.splitlines()
    assert lines == ["stream 0 frame 0: 1"]
    lines = tercel("imagenet", *flags, "--headless", files / "down.mp4").stdout.splitlines()
    assert len(lines) == len(DOWN) and "class #1" in lines[7]


def test_detectnet_tracks_through_a_video(tercel, files, model):
    flags = ["--tracking", "--headless", "--input-loop=0", "--output-codec=vp8", "--bitrate=500000"]
    output = tercel("detectnet", *model, *flags, files / "across.mp4", "out.webm").stdout
    assert output.count("1 objects detected") == len(ACROSS)
    assert output.endswith(f"tracking  ID 1  status=1  frames={len(ACROSS)}  lost=0\n")
    frames, rate = read_video(tercel.folder / "out.webm")
    assert (len(frames), rate) == (len(ACROSS), 10)


def test_detectnet_takes_the_flags_of_jetson_utils(tercel, files, model):
    flags = ["--flip-method=rotate-180", "--width=400", "--height=240", "--input-latency=10"]
    copies = ["--input-save=in.mp4", "--output-save=out.mp4", "--input-loop=2", "--no-display"]
    output = tercel("detectnet", *model, *flags, *copies, files / "down.mp4").stdout
    assert output.count("1 objects detected") == 2 * len(DOWN)
    plain, drawn = (read_video(tercel.folder / name)[0] for name in ("in.mp4", "out.mp4"))
    assert len(plain) == len(drawn) == 2 * len(DOWN)
    assert is_near(plain[0][210, 130], GREEN) and not is_near(drawn[0][210, 130], GREEN)


def test_the_element_attaches_regions_and_draws(tercel, files):
    folder = tercel.folder
    env = {**tercel.env, "GST_PLUGIN_PATH": str(tercel.path.parent / "gstreamer-1.0")}
    detector = f"onnx-file={files}/squares.onnx\nnet-scale-factor=0.00392157\nworkspace-size=9"
    (folder / "first.txt").write_text(f"[property]\n{detector}\n")
    classifier = f"onnx-file={colour_classifier(folder / 'colours.onnx')}"
    (folder / "second.txt").write_text(f"[property]\n{classifier}\nnetwork-type=1\nprocess-mode=2")
    source = f"filesrc location={files}/across.mp4 ! decodebin"
    element = f"tercelinfer device={tercel.device} config-file-path={folder}"

    output = launch(f"{source} ! {element}/first.txt ! fakesink silent=false", "-v", env=env)
    assert output.count("GstVideoRegionOfInterestMeta") == len(ACROSS)
    assert output.count("workspace-size") == 1

    # Only the second draws, so its boxes are those that it read from the metadata.
    sink = f"videoconvert ! video/x-raw,format=RGB ! filesink location={folder}/out.rgb"
    launch(f"{source} ! {element}/first.txt ! {element}/second.txt draw=true ! {sink}", env=env)
    frames = np.fromfile(folder / "out.rgb", np.uint8).reshape(-1, HEIGHT, WIDTH, 3)
    for frame, (x1, _, x2, y2) in zip(frames, ACROSS, strict=True):
        assert is_near(frame[y2 - 15, x1 + 15], RED)
        assert frame[y2 - 1, x1 + 2 : x2 - 2, 2].min() > 150, "class 0 is drawn in blue"

    # This sink offers to crop, which would leave the element with whole frames.
    cropped = f"{source} ! videocrop left=100 ! {element}/first.txt ! fakevideosink sync=false"
    log = launch(cropped, env={**env, "GST_DEBUG": "videocrop:4"})
    assert "decide_allocation" in log and "using crop meta" not in log

    assert "none.txt" in launch(f"{source} ! {element}/none.txt ! fakesink", env=env, status=255)


def test_people_are_found_and_followed(tercel, data):
    name = "models/yolox-nano.onnx"
    expected = json.loads((data / "expected.json").read_text())["models"][name]["video"]
    lines = tercel.json("stream", "--model", data / name, data / expected["file"])
    assert [line["frame"] for line in lines] == list(range(301))
    people = [[it for it in line["detections"] if it["label"] == "person"] for line in lines]
    for frame, objects in expected["frames"].items():
        wanted = [it for it in objects if it["name"] == "person"]
        assert len(people[int(frame)]) == len(wanted)
        for found, it in zip(people[int(frame)], wanted, strict=True):
            assert iou(found["box"], it["box"]) > 0.95
            assert found["score"] == pytest.approx(it["score"], abs=0.02)
    first, second = ({it[0]["id"] for it in part if it} for part in (people[:215], people[215:]))
    assert len(first) == len(second) == 1 and first != second
