"""Videos as other programs write them give the frames that ffmpeg and players show."""

import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest
from pictures import Net, colour_classifier, rows_detector
from PIL import Image
from videos import GREEN, RED, box_at, frame_with, launch, needs_gstreamer, read_video

from tercel.jetson import utils

pytestmark = [
    needs_gstreamer,
    pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed"),
]

# Squares of 16 pixels, in whose middles no way of filtering colour makes a difference.
COLOURS = np.uint8([[(48, 48, 48), (200, 40, 90), (250, 250, 250)], [(5, 5, 5), RED, GREEN]])
CHART = COLOURS.repeat(16, 0).repeat(16, 1)


def ffmpeg(*words, given=None):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, words)]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def encode(path, flags="", frames=(CHART, CHART), rate=10):
    height, width, _ = frames[0].shape
    raw = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -"
    ffmpeg(*raw.split(), *flags.split(), path, given=np.array(frames).tobytes())
    return path


def decode(source):
    """Each frame, and its time."""
    video = utils.videoSource(str(source))
    frames = list(iter(lambda: video.Capture(timeout=60_000), None))
    assert not video.IsStreaming()
    return [np.array(it) for it in frames], [it.timestamp / 1e9 for it in frames]


FORMATS = {
    "libx264 mp4": "yuv420p yuvj420p yuvj422p yuvj444p yuv420p10le gray",
    "libx264 ts": "yuvj420p",
    "libx264 mkv -colorspace bt709": "yuv420p yuvj420p",
    "libx264 mp4 -color_range pc": "yuv420p10le",
    "libx265 mp4 -x265-params log-level=none": "yuvj420p gray",
    "libvpx-vp9 webm -color_range pc": "yuv420p yuv444p",
    "mjpeg avi": "yuvj420p yuvj422p yuvj444p",
    "ffv1 mkv": "gray gray16le yuv410p yuv411p yuv422p yuv444p yuva420p yuv422p10le yuv444p12le "
    "bgra gbrp10le",
    "prores mov": "yuv422p10le",
    "png mov": "rgb24 rgba gray pal8",
    "rawvideo avi": "yuyv422 gray bgr24 bgra",
    "wrapped_avframe y4m": "yuv420p yuvj420p",
}


@pytest.mark.parametrize(
    ("codec", "pixels"),
    [(codec, it) for codec, formats in FORMATS.items() for it in formats.split()],
)
def test_every_format_gives_ffmpegs_pixels(tmp_path, codec, pixels):
    encoder, extension, *flags = codec.split()
    video = encode(
        tmp_path / f"v.{extension}", f"-c:v {encoder} -pix_fmt {pixels} {' '.join(flags)}"
    )
    exact = "-sws_flags accurate_rnd+full_chroma_int -frames 1 -f rawvideo -pix_fmt rgb24 -"
    wanted = np.frombuffer(ffmpeg("-i", video, *exact.split()), np.uint8).reshape(CHART.shape)
    frames, _ = decode(video)
    assert frames[0][8::16, 8::16] == pytest.approx(wanted[8::16, 8::16].astype(int), abs=3)


def test_the_element_reads_full_range(tercel):
    """It draws the same as for a stream that states all of its colours."""
    colour_classifier(tercel.folder / "m.onnx")
    grey = np.full((120, 200, 3), 48, np.uint8)
    video = encode(tercel.folder / "v.mp4", "-pix_fmt yuvj420p", [grey])
    env = {**tercel.env, "GST_PLUGIN_PATH": str(tercel.path.parent / "gstreamer-1.0")}
    element = f"tercelinfer device={tercel.device} model={tercel.folder}/m.onnx draw=true"
    source, output = f"filesrc location={video} ! decodebin", tercel.folder / "out.yuv"
    drawn = []
    for stated in ("identity", "capssetter caps=video/x-raw,colorimetry=1:4:0:0"):
        launch(
            f"{source} ! {stated} ! {element} ! filesink location={output}",
            env=env,
        )
        drawn.append(output.read_bytes())
    assert drawn[0] == drawn[1] and len(set(drawn[0])) > 2


def with_projection(path, roll, yaw):
    """Puts a Projection in the place of a track's long title, inside its Video element."""
    file = path.read_bytes()
    pose = b"\x76\x75\x84" + struct.pack(">f", roll) + b"\x76\x73\x84" + struct.pack(">f", yaw)
    projection = b"\x76\x70\x8e" + pose
    title = b"\x53\x6e\x8e" + b"#" * 14
    start, video = file.index(title), file.index(b"\xb0\x81\x30\xba\x81\x20")
    longer = bytes([file[video - 1] + len(projection)])
    parts = file[:start], file[start + len(title) : video - 1], longer, projection, file[video:]
    path.write_bytes(b"".join(parts))


@pytest.mark.parametrize(
    ("roll", "yaw"), [(90, 0), (-90, 0), (180, 0), (0, 180), (90, 180), (-90, -180)]
)
def test_a_matroska_file_is_turned_as_its_projection_says(tmp_path, roll, yaw):
    video = encode(tmp_path / "v.mkv", f"-c:v ffv1 -write_crc32 0 -metadata:s:v title={'#' * 14}")
    with_projection(video, roll, yaw)
    wanted = np.rot90(CHART[:, ::-1] if yaw else CHART, roll // 90)
    for source in (video, f"gst:filesrc location={video}"):
        assert np.array_equal(decode(source)[0][0], wanted)
    if not yaw:
        player = cv2.VideoCapture(str(video))
        player.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        assert np.array_equal(player.read()[1][..., ::-1], wanted)


def test_a_matroska_file_is_turned_as_its_tag_says(tmp_path):
    video = encode(tmp_path / "v.mkv", "-c:v ffv1 -metadata:s:v ROTATE=90")
    assert np.array_equal(decode(video)[0][0], np.rot90(CHART, -1))


def test_anamorphic_video_is_written_as_it_is_shown(tercel):
    encode(tercel.folder / "v.mp4", "-vf setsar=2 -pix_fmt yuv420p")
    model = rows_detector(tercel.folder / "m.onnx", [])
    tercel("stream", "--model", model, "v.mp4", "-o", "out.mp4")
    frames, _ = read_video(tercel.folder / "out.mp4")
    assert frames[0].shape == (32, 96, 3)
    assert frames[0][8::16, 16::32] == pytest.approx(COLOURS.astype(int), abs=12)


def test_frames_that_cannot_be_converted_are_an_error_and_no_wait(tercel):
    model = rows_detector(tercel.folder / "m.onnx", [])
    source = "gst:videotestsrc ! capssetter caps=video/x-raw,format=unheard-of"
    assert "format" in tercel.error("stream", "--model", model, source)


def test_an_animated_gif_is_a_video(tmp_path):
    frames = [frame_with((RED, box_at(20 * i, 20))) for i in range(4)]
    first, *rest = map(Image.fromarray, frames)
    first.save(
        tmp_path / "a.gif", append_images=rest, save_all=True, loop=0, duration=[100, 300, 50, 100]
    )
    first.save(tmp_path / "still.gif")
    for prefix in ("", "gst:filesrc location="):
        seen, times = decode(f"{prefix}{tmp_path}/a.gif")
        assert np.array_equal(seen, frames) and times == pytest.approx([0, 0.1, 0.4, 0.45])
        assert np.array_equal(decode(f"{prefix}{tmp_path}/still.gif")[0], frames[:1])


@pytest.mark.parametrize("batch", [1, 4])
def test_tiles_of_different_rates_keep_time(tercel, batch):
    for rate in (10, 30):
        clock = [np.full((32, 48, 3), 240 * i // rate, np.uint8) for i in range(rate)]
        encode(tercel.folder / f"{rate}.mkv", "-c:v ffv1", clock, rate)
    model = rows_detector(tercel.folder / "m.onnx", [])
    tercel("stream", "--model", model, "10.mkv", "30.mkv", "--batch", batch, "-o", "tiles.avi")
    frames, rate = read_video(tercel.folder / "tiles.avi")
    assert (len(frames), rate) == (30, 30)
    assert [it[180, 320, 0] for it in frames] == pytest.approx(np.arange(30) // 3 * 24, abs=3)
    assert [it[180, 960, 0] for it in frames] == pytest.approx(np.arange(30) * 8, abs=3)


def test_a_model_is_calibrated_on_all_of_a_video(tercel):
    net = Net([1, 3, 8, 8])
    mixed = net("Conv", net.pixels, np.eye(3).reshape(3, 3, 1, 1))
    net.save(tercel.folder / "m.onnx", out=net("Flatten", net("GlobalAveragePool", mixed)))
    brightening = [np.full((16, 16, 3), i // 2, np.uint8) for i in range(441)]
    encode(tercel.folder / "v.mkv", "-c:v ffv1", brightening)
    flags = ["--mean", 0, "--std", 1, "--method", "min-max", "--duration", 0, "--save-cache", "c"]
    notes = tercel("quantize", "m.onnx", "v.mkv", "-o", "q.onnx", *flags).stderr
    assert "calibrating on 111 frames" in notes
    scales = dict(line.split(": ") for line in (tercel.folder / "c").read_text().splitlines()[1:])
    assert struct.unpack(">f", bytes.fromhex(scales["images"]))[0] * 127 == pytest.approx(
        220, abs=2
    )
    assert "source" in tercel.error("quantize", "m.onnx", "v.mkv", "-o", "v.mkv", "--overwrite")
