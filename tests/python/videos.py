"""Generated videos of coloured squares, and a model that really finds them."""

import json
import shutil
import signal
import subprocess
import threading
import time

import cv2
import numpy as np
import pytest
from conftest import BUILD
from pictures import Net

WIDTH, HEIGHT, SIDE = 200, 120, 30
RED, GREEN = (230, 20, 20), (20, 230, 20)

MODULES = [BUILD / place / "libtercel_gstreamer.so" for place in (".", "../lib/tercel")]

needs_gstreamer = pytest.mark.skipif(
    not (shutil.which("gst-launch-1.0") and any(it.exists() for it in MODULES)),
    reason="GStreamer is not installed, or was not built with",
)


def square_detector(path):
    """Boxes all that is red as class 0 and all green as class 1, with a batch of 1 baked in.

    The score is the brightest value of the colour.
    """
    net = Net([1, 3, HEIGHT, WIDTH])
    weights = np.reshape([[1.0, -1, -1], [-1, 1, -1]], (2, 3, 1, 1))
    mask = net("Cast", net("Greater", net("Conv", net.pixels, weights), 0.2), to=1)

    def extent(axis, size):
        covered = net("ReduceMax", mask, axes=[5 - axis], keepdims=0)
        ends = np.arange(1.0, size + 1)
        furthest = [net("ReduceMax", net("Mul", covered, e), axes=[2]) for e in (ends[::-1], ends)]
        return net("Sub", float(size), furthest[0]), furthest[1]

    (x1, x2), (y1, y2) = extent(3, WIDTH), extent(2, HEIGHT)
    colours = net("Mul", net("Slice", net.pixels, [0], [2], [1]), mask)
    scores = net("Reshape", net("GlobalMaxPool", colours), [1, 2, 1])
    rows = net("Concat", x1, y1, x2, y2, scores, np.reshape([0.0, 1], (1, 2, 1)), axis=2)
    return net.save(path, output=net("Concat", rows, np.zeros((1, 298, 6)), axis=1))


def dense_model(path, task):
    """Its classes are red, green and else; its foreground is what is red, and its depth how red."""
    net = Net([1, 3, HEIGHT, WIDTH])
    if task == "segment":
        weights = np.reshape([[1.0, 0, 0], [0, 1, 0], [0, 0, 0]], (3, 3, 1, 1))
        output = net("Conv", net.pixels, weights, [0, 0, 0.5])
    else:
        output = net("Conv", net.pixels, np.reshape([100.0, 0, 0], (1, 3, 1, 1)), [-50.0])
        output = net("Sigmoid" if task == "matte" else "Relu", output)
    settings = {"tercel.task": task, "tercel.mean": "0", "tercel.std": "255"}
    return net.save(path, settings, map=output)


def pose_model(path):
    """One person in 64 by 64, whose keypoint k is at (8 + 3 k, 8 + 3 k). The seventh is hidden."""
    net = Net([1, 3, 64, 64])
    rows = np.zeros((1, 300, 57))
    keypoints = [(8 + 3 * k, 8 + 3 * k, 0.1 if k == 7 else 0.9) for k in range(17)]
    rows[0, 0] = [4, 4, 60, 60, 0.9, 0, *np.ravel(keypoints)]
    return net.save(path, {"task": "pose", "kpt_shape": "[17, 3]"}, output0=net.planted(rows))


def box_at(x, y):
    return [x, y, x + SIDE, y + SIDE]


def frame_with(*squares):
    """Each is a colour and a box."""
    frame = np.full((HEIGHT, WIDTH, 3), 60, np.uint8)
    for colour, (x1, y1, x2, y2) in squares:
        frame[y1:y2, x1:x2] = colour
    return frame


def launch(pipeline, *flags, env=None, status=0):
    result = subprocess.run(
        ["gst-launch-1.0", *flags, *pipeline.split()], capture_output=True, text=True, env=env
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def raw_source(path, frames):
    """The start of a pipeline that gives these frames, ten a second."""
    np.array(frames).tofile(path)
    parser = f"rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=10/1"
    return f"filesrc location={path} ! {parser}"


def write_video(path, frames):
    source = raw_source(path.with_suffix(".rgb"), frames)
    encoder = "videoconvert ! video/x-raw,format=I420 ! x264enc pass=quant quantizer=5"
    launch(f"{source} ! {encoder} ! mp4mux ! filesink location={path}")
    return path


def read_video(path):
    """Its RGB frames and its rate, by a decoder other than tercel's."""
    video = cv2.VideoCapture(str(path))
    frames = []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames, video.get(cv2.CAP_PROP_FPS)


def of_stream(lines, stream):
    return [line for line in lines if line["stream"] == stream]


class Running:
    """`tercel stream --json` in the background. Its lines gather in `lines`."""

    def __init__(self, tercel, *arguments):
        words = [tercel.path, "stream", "--json", "--device", tercel.device, *arguments]
        self.process = subprocess.Popen(
            words,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=tercel.env,
            cwd=tercel.folder,
        )
        self.lines = []
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.reader.join()

    def read(self):
        for line in self.process.stdout:
            self.lines.append(json.loads(line))

    def wait_for_frames(self, stream, count):
        """Until so many more have come."""
        goal = len(of_stream(self.lines, stream)) + count
        deadline = time.monotonic() + 120
        while len(of_stream(self.lines, stream)) < goal:
            assert self.process.poll() is None, self.process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def interrupt(self, number=signal.SIGINT):
        """Presses Ctrl-C, and returns what was written to standard error."""
        self.process.send_signal(number)
        assert self.process.wait(120) == 0
        self.reader.join()
        return self.process.stderr.read()
